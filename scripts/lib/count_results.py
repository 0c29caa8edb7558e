"""Adds up pytest's JUnit reports into one line: "N passed, N failed, N skipped"."""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome_of(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in tags else "passed"


def count(report: Path) -> Counter[str]:
    if not report.exists():
        print(f"{report.stem}: the build or the test run did not finish, which counts as a failure")
        return Counter(failed=1)

    # A test that fails and then fails its teardown is reported twice.
    cases = ElementTree.parse(report).iter("testcase")
    return Counter({(case.get("classname"), case.get("name")): outcome_of(case) for case in cases}.values())


def main() -> int:
    total = sum((count(Path(argument)) for argument in sys.argv[1:]), Counter[str]())
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return 1 if total["failed"] or not total else 0


if __name__ == "__main__":
    sys.exit(main())
