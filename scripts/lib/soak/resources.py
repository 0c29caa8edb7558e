"""What the daemon holds between rounds, and the judgement of whether that grows."""

import os
import re
import statistics
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from soak.daemon import MAX_CONNECTIONS, wait_until
from soak.model import Violation
from soak.site import Site

# Each connection has the file and its WAL, and they share the WAL's index.
MAX_FILES_OF_A_DATABASE = 2 * MAX_CONNECTIONS + 1
# The allocator keeps some of what is freed, and a connection that joins a pool brings its cache.
MEMORY_SLACK_KIB = 4096
# In a shorter life the pools and caches are still filling.
ROUNDS_TO_JUDGE_MEMORY = 400


class Usage(NamedTuple):
    memory_kib: int
    threads: int
    connections: int  # as the server counts them
    busy_connections: int
    sockets: int
    database_files: int  # of the SQLite source that has the most
    spool_files: int
    other_descriptors: int


def open_files(site: Site) -> list[str]:
    targets = []
    for descriptor in Path(f"/proc/{site.daemon.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            targets.append(os.readlink(descriptor))
    return targets


def measure(site: Site) -> Usage:
    site.daemon.check_alive()
    targets = open_files(site)

    def count(prefix: object) -> int:
        return sum(target.startswith(str(prefix)) for target in targets)

    status = dict(re.findall(r"(\w+):\s+(\d+)", Path(f"/proc/{site.daemon.pid}/status").read_text()))
    states = site.databases.connection_states()
    files = [count(path) for path in site.databases.files.values()]
    sockets, spools = count("socket:"), count(site.daemon.spool)
    return Usage(
        memory_kib=int(status["RssAnon"]),
        threads=int(status["Threads"]),
        connections=len(states),
        busy_connections=sum(state != "idle" for state in states),
        sockets=sockets,
        database_files=max(files),
        spool_files=spools + len(os.listdir(site.daemon.spool)),
        other_descriptors=len(targets) - sockets - spools - sum(files),
    )


def is_at_rest(usage: Usage, fresh: Usage) -> bool:
    """Pools may be full. All else is as in a daemon that has done nothing."""
    return (
        usage.busy_connections == 0
        and usage.connections <= usage.sockets <= MAX_CONNECTIONS
        and usage.database_files <= MAX_FILES_OF_A_DATABASE
        and usage.spool_files <= fresh.spool_files
        and usage.other_descriptors <= fresh.other_descriptors
    )


def await_rest(site: Site, fresh: Usage) -> Usage:
    """The kernel tells of a file's release, and the server notices a lost client, a little later."""
    usage = fresh

    def has_come_to_rest() -> bool:
        nonlocal usage
        usage = measure(site)
        return is_at_rest(usage, fresh)

    wait_until(
        has_come_to_rest,
        lambda: f"leak: the daemon rests at {usage}, and began at {fresh}: {open_files(site)}",
    )
    return usage


def quarters_of(life: Sequence[Usage]) -> list[Usage]:
    """The median of each measure, in each quarter of a daemon's life."""
    parts = [life[len(life) * n // 4 : len(life) * (n + 1) // 4] for n in range(4)]
    return [Usage._make(statistics.median_low(values) for values in zip(*part)) for part in parts if part]


def judge_growth(life: Sequence[Usage]) -> None:
    if len(life) < ROUNDS_TO_JUDGE_MEMORY:
        return
    _, early, _, late = quarters_of(life)
    if (
        late.memory_kib > early.memory_kib + MEMORY_SLACK_KIB
        or late.threads > early.threads + MAX_CONNECTIONS
    ):
        raise Violation(f"growth: from {early} in the second quarter to {late} in the last")
