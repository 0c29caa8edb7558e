"""The command line of scripts/bench."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from benchmark import report
from benchmark.measure import CommandFailed, can_run_jobs, measure, time_first_byte
from benchmark.shapes import SHAPES
from benchmark.site import SERVER_SETTINGS, Site
from benchmark.workloads import Workload, all_workloads, first_byte_workloads
from postgres_server import PostgresServer


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    shapes = "".join(f"\n  {name:11}{shape.description}" for name, shape in SHAPES.items())
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description="Times spoolfs beside each database's own client, and checks that the results agree.",
        epilog=f"shapes:{shapes}\n\nWorks in $TMPDIR, or /var/tmp. $SPOOLFS_BINARY picks another build.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "--rows", type=positive, default=1_000_000, help="default 1000000; shapes with larger rows take fewer"
    )
    parser.add_argument("--runs", type=positive, default=5, help="runs of each command; default 5")
    parser.add_argument("--only", metavar="SUBSTRING", default="", help="only work with this in its name")
    parser.add_argument("--shape", choices=SHAPES, default="mixed", metavar="SHAPE", help="default mixed")
    parser.add_argument("--keep", metavar="DIR", type=Path, help="keep the generated data here, and reuse it")
    return parser.parse_args()


def why_unavailable(workload: Workload) -> str | None:
    if workload.needs and not shutil.which(workload.needs):
        return "not installed"
    if workload.ours.is_job and not can_run_jobs():
        return "not available"
    return None


def compare(site: Site, workloads: list[Workload], runs: int) -> list[str]:
    """Prints a row for each workload, and returns what failed."""
    failures = []
    for workload in workloads:
        if reason := why_unavailable(workload):
            report.print_unmeasured(workload, reason)
            continue
        try:
            report.print_measurement(workload, measure(site, workload, runs))
        except CommandFailed as failure:
            report.print_unmeasured(workload, "FAILED")
            failures.append(f"{workload.name}: {failure}")
    return failures


def run(site: Site, arguments: argparse.Namespace) -> list[str]:
    only = arguments.only.lower()
    workloads = [workload for workload in all_workloads(site) if only in workload.name.lower()]
    first_bytes = {name: work for name, work in first_byte_workloads(site).items() if only in name.lower()}
    if not workloads and not first_bytes:
        return [f"no work has {arguments.only!r} in its name"]

    print("Preparing the data...", file=sys.stderr)
    site.prepare((arguments.keep or site.folder).resolve() / f"{arguments.shape}-{site.rows}")
    report.print_heading(site, arguments.runs)
    failures = compare(site, workloads, arguments.runs)
    print()
    for name, work in first_bytes.items():
        try:
            report.print_first_byte(name, time_first_byte(site, work, arguments.runs))
        except CommandFailed as failure:
            failures.append(f"{name}: {failure}")
    return failures


def main() -> int:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="bench-") as folder, PostgresServer(SERVER_SETTINGS) as server:
        failures = run(Site(Path(folder), server, SHAPES[arguments.shape], arguments.rows), arguments)
    for failure in failures:
        print(failure, file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
