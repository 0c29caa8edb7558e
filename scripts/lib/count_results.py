"""Ends a test run: names each failure in pytest's JUnit reports, then prints "N passed, N failed, N skipped".

The failures are repeated here because the builds that follow one push it out of a log's last lines.
"""

import sys
from collections import Counter
from pathlib import Path
from textwrap import indent
from xml.etree import ElementTree

LINES_OF_A_FAILURE = 25


def problems_of(case: ElementTree.Element) -> list[ElementTree.Element]:
    return [child for child in case if child.tag in ("failure", "error")]


def outcome_of(case: ElementTree.Element) -> str:
    if problems_of(case):
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


def print_problems(build: str, case: ElementTree.Element) -> None:
    for problem in problems_of(case):
        print(f"FAILED in {build}: {case.get('classname')} {case.get('name')}")
        print(indent("\n".join((problem.text or "").splitlines()[-LINES_OF_A_FAILURE:]), "    "))


def count(report: Path) -> Counter[str]:
    if not report.exists():
        print(f"{report.stem}: the build or the test run did not finish, which counts as a failure")
        return Counter(failed=1)

    cases = list(ElementTree.parse(report).iter("testcase"))
    for case in cases:
        print_problems(report.stem, case)
    # A test that fails and then fails its teardown is reported twice.
    return Counter({(case.get("classname"), case.get("name")): outcome_of(case) for case in cases}.values())


def main() -> int:
    total = sum((count(Path(argument)) for argument in sys.argv[1:]), Counter[str]())
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return 1 if total["failed"] or not total else 0


if __name__ == "__main__":
    sys.exit(main())
