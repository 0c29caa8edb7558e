"""Work that takes moments: a small write on a crowded machine, a table's first line, and a long listing."""

import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmark.measure import CommandFailed, environment, mounted
from benchmark.site import Site
from benchmark.workloads import SQLITE_SOURCE, Command, Work

IDLE_PROCESSES = 10_000
LISTED_TABLES = 5_000
WRITES_PER_RUN = 20
SMALL_FILE = b"id,label\n1,one\n"


def print_row(work: str, peer: str, peer_seconds: float, our_seconds: float) -> None:
    names = " | ".join(name.replace("|", r"\|") for name in (work, peer))
    figures = f"{peer_seconds * 1000:.1f} | {our_seconds * 1000:.1f} | {our_seconds / peer_seconds:.2f}"
    print(f"| {names} | {figures} |", flush=True)


def serving(source: str) -> Work:
    return Work(Command("", None), [f"a={source}"])


@contextmanager
def idle_processes(count: int) -> Iterator[None]:
    """Each waits for the end of one pipe, so none outlives this process."""
    gate, keeper = os.pipe()
    children: list[int] = []
    with ExitStack() as cleanup:
        cleanup.callback(lambda: [os.waitpid(child, 0) for child in children])
        cleanup.callback(os.close, keeper)
        cleanup.callback(os.close, gate)
        cat = shutil.which("cat") or "cat"
        for _ in range(count):
            children.append(
                os.posix_spawn(cat, ["cat"], os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, gate, 0)])
            )
        yield


def time_close(table: Path) -> float:
    file = os.open(table, os.O_WRONLY | os.O_TRUNC)
    os.write(file, SMALL_FILE)
    start = time.perf_counter()
    os.close(file)
    return time.perf_counter() - start


def time_close_and_rename(table: Path) -> float:
    scratch = table.with_name(".scratch")
    file = os.open(scratch, os.O_WRONLY | os.O_CREAT)
    os.write(file, SMALL_FILE)
    start = time.perf_counter()
    os.close(file)
    scratch.rename(table)
    return time.perf_counter() - start


def time_writes(site: Site, runs: int) -> None:
    ways = {"close": time_close, "close and rename": time_close_and_rename}
    table = site.folder / "mnt/a/public/small.csv"

    def medians() -> list[float]:
        return [statistics.median(way(table) for _ in range(runs * WRITES_PER_RUN)) for way in ways.values()]

    site.server.psql("target", "CREATE TABLE small (id integer, label text)")
    with mounted(site, serving(site.server.url("target"))):
        before = medians()
        with idle_processes(IDLE_PROCESSES):
            crowded = medians()
        after = medians()
    if site.server.psql("target", "SELECT label FROM small").split() != ["one"]:
        raise CommandFailed("the small file was not loaded")
    for name, *alone, ours in zip(ways, before, after, crowded):
        print_row(
            f"{name}, beside {IDLE_PROCESSES:,} idle processes",
            "the same, alone",
            statistics.mean(alone),
            ours,
        )


def time_scripts(site: Site, scripts: list[str], runs: int, is_right: Callable[[str], bool]) -> list[float]:
    """In turns, and without pipefail: head ends its producer."""
    times: list[list[float]] = [[] for _ in scripts]
    for _ in range(runs):
        for script, seconds in zip(scripts, times):
            start = time.perf_counter()
            done = subprocess.run(
                ["bash", "-c", script], capture_output=True, text=True, cwd=site.folder, env=environment(site)
            )
            seconds.append(time.perf_counter() - start)
            if done.returncode != 0 or not is_right(done.stdout):
                raise CommandFailed(f"{script}: {done.stdout[:200]} {done.stderr[-1000:]}")
    return [statistics.median(seconds) for seconds in times]


def time_first_line(site: Site, runs: int) -> None:
    header = ",".join(column.name for column in site.shape.columns)
    psql = rf"{site.psql_command('source')} -c '\copy t TO STDOUT (FORMAT csv, HEADER)'"
    sqlite = f"sqlite3 -csv -header {SQLITE_SOURCE} 'SELECT * FROM t'"
    for name, source, schema, peer_name, peer in [
        ("PostgreSQL", site.server.url("source"), "public", r"psql \copy", psql),
        ("SQLite", SQLITE_SOURCE, "main", "sqlite3 -csv", sqlite),
    ]:
        scripts = [f"{peer} | head -1", f"cat mnt/a/{schema}/t.csv | head -1"]
        with mounted(site, serving(source)):
            times = time_scripts(site, scripts, runs, lambda output: output.strip() == header)
        print_row(f"cat | head -1, {name}", f"{peer_name} | head -1", *times)


def time_listing(site: Site, runs: int) -> None:
    tables = [f"t{number}" for number in range(LISTED_TABLES)]
    creates = [f"CREATE TABLE {table} (id integer);" for table in tables]
    (site.folder / "plain").mkdir()
    for table in tables:
        (site.folder / f"plain/{table}.csv").write_text("id\n")
    site.server.psql("postgres", "CREATE DATABASE many")
    # Not in one transaction, which would run out of locks.
    site.server.psql("many", "\n".join(["SET synchronous_commit = off;", *creates]))
    script = "\n".join(["BEGIN;", *creates, "COMMIT;"])
    subprocess.run(["sqlite3", "-bail", site.folder / "many.db"], input=script, text=True, check=True)

    for name, source, schema in [
        ("PostgreSQL", site.server.url("many"), "public"),
        ("SQLite", "many.db", "main"),
    ]:
        scripts = ["ls -l plain", f"ls -l mnt/a/{schema}"]
        with mounted(site, serving(source)):
            times = time_scripts(site, scripts, runs, lambda output: output.count(".csv\n") == LISTED_TABLES)
        print_row(f"ls -l of {LISTED_TABLES:,} tables, {name}", "ls -l of a plain folder", *times)


def run_latency(site: Site, runs: int, is_wanted: Callable[[str], bool]) -> None:
    print("| work | peer | peer ms | spoolfs ms | times as long |")
    print("| --- " * 2 + "| --: " * 3 + "|")
    for name, work in {"close": time_writes, "cat | head": time_first_line, "ls -l": time_listing}.items():
        if is_wanted(name):
            work(site, runs)
