"""Prints the table in Markdown, a row at a time as each is measured."""

import os
import platform
import sqlite3
import subprocess
from pathlib import Path

from benchmark.measure import Measurement, binary
from benchmark.site import Site
from benchmark.workloads import Workload

HEADINGS = ["work", "peer", "peer s", "spoolfs s", "ratio", "floor", "aim", "peak MB", "verdict"]
WIDTHS = [39, 22, 7, 9, 6, 5, 4, 7, 13]
NUMERIC_COLUMNS = range(2, 8)
FIRST_BYTE_AIM_SECONDS = 0.1


def print_row(cells: list[str]) -> None:
    padded = [
        cell.rjust(width) if index in NUMERIC_COLUMNS else cell.replace("|", r"\|").ljust(width)
        for index, (cell, width) in enumerate(zip(cells, WIDTHS))
    ]
    print(f"| {' | '.join(padded)} |", flush=True)


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def print_heading(site: Site, runs: int) -> None:
    tables = site.shape.tables
    megabytes = sum((site.data / f"{table}.csv").stat().st_size for table in tables) / 1e6
    spoolfs = subprocess.run([binary(), "--version"], capture_output=True, text=True).stdout.partition("\n")[
        0
    ]
    postgres = site.server.psql("postgres", "SHOW server_version").split()[0]

    print(f"Data: {site.shape.description}; {site.rows * len(tables):,} rows; {megabytes:,.0f} MB as CSV.")
    print(f"Machine: {len(os.sched_getaffinity(0))} cores of {processor()}.")
    print(f"Versions: {spoolfs}, PostgreSQL {postgres}, SQLite {sqlite3.sqlite_version}.")
    print(f"Times are medians of {runs} runs in turns; the ratio is the peer's time divided by ours.\n")
    print_row(HEADINGS)
    print_row(["-" * width for width in WIDTHS])


def verdict(workload: Workload, ratio: float) -> str:
    if workload.floor is None or workload.aim is None:
        return ""
    if ratio < workload.floor:
        return "BELOW FLOOR"
    return "past aim" if ratio >= workload.aim else "past floor"


def targets(workload: Workload) -> list[str]:
    return ["" if target is None else f"{target:g}" for target in (workload.floor, workload.aim)]


def print_measurement(workload: Workload, measured: Measurement) -> None:
    figures = [f"{figure:.2f}" for figure in (measured.peer_seconds, measured.our_seconds, measured.ratio)]
    peak = f"{measured.peak_bytes / 1e6:.0f}"
    print_row(
        [
            workload.name,
            workload.peer_name,
            *figures,
            *targets(workload),
            peak,
            verdict(workload, measured.ratio),
        ]
    )


def print_unmeasured(workload: Workload, reason: str) -> None:
    print_row([workload.name, workload.peer_name, "", "", "", *targets(workload), "", reason])


def print_streaming(name: str, first_byte: float, serial_share: float) -> None:
    print(
        f"{name}: the first byte takes {first_byte * 1000:.0f} ms",
        f"(aim: {FIRST_BYTE_AIM_SECONDS * 1000:.0f});",
        f"{serial_share:.0%} of the work is serial.",
        flush=True,
    )


def print_growth(
    rows: list[int], small: dict[str, tuple[float, int]], large: dict[str, tuple[float, int]]
) -> None:
    print(f"| work | s for {rows[0]:,} rows | s for {rows[1]:,} | times as long | peak MB | then |")
    print("| --- " * 6 + "|")
    for name, (seconds, peak) in small.items():
        later, later_peak = large[name]
        figures = (
            f"{seconds:.2f} | {later:.2f} | {later / seconds:.1f} | {peak / 1e6:.0f} | {later_peak / 1e6:.0f}"
        )
        print(f"| {name} | {figures} |")
