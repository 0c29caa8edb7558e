"""How much of an export more cores cannot speed up: its start, and handing the spool to the one reader."""

import os
import statistics
import subprocess
import time
from pathlib import Path

from benchmark.measure import mounted
from benchmark.site import Site
from benchmark.workloads import Work


def busy_seconds() -> float:
    """Of all processors, so that the server's share counts too."""
    user, nice, system, _, _, interrupts, soft = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + interrupts + soft) / os.sysconf("SC_CLK_TCK")


def time_whole_work(path: Path) -> float:
    before = busy_seconds()
    subprocess.run(["cat", path], stdout=subprocess.DEVNULL, check=True)
    return busy_seconds() - before


def time_handing_over(path: Path) -> float:
    # Python's open asks for the size, and so returns only when the export is over.
    with open(path, "rb") as file:
        start = time.perf_counter()
        subprocess.run(["cat"], stdin=file, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - start


def measure_serial_share(site: Site, work: Work, first_byte: float, runs: int) -> float:
    path = site.folder / work.command.script.split()[-1]
    with mounted(site, work):
        serial = first_byte + statistics.median(time_handing_over(path) for _ in range(runs))
        return serial / max(serial, statistics.median(time_whole_work(path) for _ in range(runs)))
