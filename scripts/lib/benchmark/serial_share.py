"""How much of an export more cores cannot speed up."""

import os
import statistics
import time
from pathlib import Path
from typing import BinaryIO

from benchmark.measure import mounted
from benchmark.site import Site
from benchmark.workloads import Work


def busy_seconds() -> float:
    """Of all processors, so that the server's share counts too."""
    user, nice, system, _, _, interrupts, soft = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + interrupts + soft) / os.sysconf("SC_CLK_TCK")


def drain(file: BinaryIO) -> None:
    while file.read(256 * 1024):
        pass


def measure_serial_share(site: Site, work: Work, path: str, runs: int) -> float:
    """Two parts of an export use one core: the start, and handing the spool to the reader.

    The first is the wait for a byte. The second is a further pass over the open file, which exports nothing.
    """
    shares = []
    with mounted(site, work):
        for _ in range(runs):
            busy, start = busy_seconds(), time.perf_counter()
            with open(site.folder / path, "rb", buffering=0) as file:
                file.read(1)
                serial = time.perf_counter() - start
                drain(file)
                busy, start = busy_seconds() - busy, time.perf_counter()
                file.seek(0)
                drain(file)
                serial += time.perf_counter() - start
            shares.append(min(serial / busy, 1) if busy else 1)
    return statistics.median(shares)
