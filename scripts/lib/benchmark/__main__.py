"""The command line of scripts/bench."""

import argparse
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from benchmark import report
from benchmark.incremental import run_incremental
from benchmark.latency import run_latency
from benchmark.mariadb import run_mariadb
from benchmark.measure import CommandFailed, measure, measure_alone, time_first_byte
from benchmark.pipes import run_pipes
from benchmark.serial_share import measure_serial_share
from benchmark.shapes import SHAPES
from benchmark.site import SERVER_SETTINGS, Site
from benchmark.workloads import Workload, all_workloads, streaming_workloads
from postgres_server import PostgresServer
from ssh_server import SshServer

GROWTH = 10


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
    parser.add_argument("--only", metavar="REGEX", default="", help="only work whose name has a match")
    parser.add_argument("--floors", action="store_true", help="only work that has a floor")
    parser.add_argument(
        "--growth", action="store_true", help=f"time spoolfs alone, and on {GROWTH} times the rows"
    )
    parser.add_argument("--incremental", action="store_true", help="time journals and mode=sync instead")
    parser.add_argument("--pipes", action="store_true", help="time pipes instead, on the mixed shape")
    parser.add_argument("--mariadb", action="store_true", help="time MariaDB instead, on the mixed shape")
    parser.add_argument("--latency", action="store_true", help="time close, cat | head and ls -l instead")
    parser.add_argument("--shape", choices=SHAPES, default="mixed", metavar="SHAPE", help="default mixed")
    parser.add_argument("--keep", metavar="DIR", type=Path, help="keep the generated data here, and reuse it")
    return parser.parse_args()


def compare(site: Site, workloads: list[Workload], runs: int) -> list[str]:
    """Prints a row for each workload, and returns what failed."""
    failures = []
    for workload in workloads:
        if workload.needs and not shutil.which(workload.needs):
            report.print_unmeasured(workload, "not installed")
            continue
        try:
            report.print_measurement(workload, measure(site, workload, runs))
        except CommandFailed as failure:
            report.print_unmeasured(workload, "FAILED")
            failures.append(f"{workload.name}: {failure}")
    return failures


@contextmanager
def prepared_site(arguments: argparse.Namespace, rows: int) -> Iterator[Site]:
    print("Preparing the data...", file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="bench-") as folder, PostgresServer(SERVER_SETTINGS) as server:
        with closing(SshServer(Path(folder) / "ssh", {"HOME": folder})) as sshd:
            site = Site(Path(folder), server, sshd, SHAPES[arguments.shape], rows)
            site.prepare((arguments.keep or site.folder).resolve() / f"{arguments.shape}-{site.rows}")
            yield site


def is_wanted(name: str, arguments: argparse.Namespace) -> bool:
    return re.search(arguments.only, name, re.IGNORECASE) is not None


def choose_workloads(site: Site, arguments: argparse.Namespace) -> list[Workload]:
    needs_floor = arguments.floors or arguments.growth
    named = (workload for workload in all_workloads(site) if is_wanted(workload.name, arguments))
    return [workload for workload in named if workload.floor or not needs_floor]


def run_beside_peers(site: Site, arguments: argparse.Namespace) -> list[str]:
    workloads = choose_workloads(site, arguments)
    streams = {name: work for name, work in streaming_workloads(site).items() if is_wanted(name, arguments)}
    if not workloads and not streams:
        return [f"no work's name matches {arguments.only!r}"]

    report.print_heading(site, arguments.runs)
    failures = compare(site, workloads, arguments.runs)
    print()
    for name, work in streams.items():
        first_byte = time_first_byte(site, work, arguments.runs)
        report.print_streaming(name, first_byte, measure_serial_share(site, work, first_byte, arguments.runs))
    return failures


def run_growth(arguments: argparse.Namespace) -> None:
    counts, measured = [], []
    for rows in (arguments.rows, GROWTH * arguments.rows):
        with prepared_site(arguments, rows) as site:
            counts.append(site.rows * site.shape.table_count)
            workloads = choose_workloads(site, arguments)
            measured.append({each.name: measure_alone(site, each.ours, arguments.runs) for each in workloads})
    report.print_growth(counts, *measured)


def main() -> int:
    arguments = parse_arguments()
    failures = []
    try:
        if arguments.growth:
            run_growth(arguments)
        elif arguments.incremental:
            with prepared_site(arguments, 1) as site:
                run_incremental(site, arguments.rows, arguments.runs)
        elif arguments.latency:
            arguments.shape = "mixed"
            with prepared_site(arguments, arguments.rows) as site:
                run_latency(site, arguments.runs, lambda name: is_wanted(name, arguments))
        elif arguments.pipes or arguments.mariadb:
            arguments.shape = "mixed"
            with prepared_site(arguments, arguments.rows) as site:
                (run_pipes if arguments.pipes else run_mariadb)(site, arguments.runs)
        else:
            with prepared_site(arguments, arguments.rows) as site:
                failures = run_beside_peers(site, arguments)
    except CommandFailed as failed:
        failures.append(str(failed))
    for failure in failures:
        print(failure, file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
