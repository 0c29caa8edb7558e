"""What incremental loads cost as the table grows, and how much a sync writes."""

import json
import sqlite3
import statistics
import subprocess
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from benchmark.measure import CommandFailed, mounted
from benchmark.site import Site
from benchmark.workloads import Command, Work

CHANGES = 1000
Counts = tuple[int, int, int]


@dataclass(frozen=True)
class Pair:
    """Two databases of one engine, mounted as a and b."""

    site: Site
    engine: str
    schema: str
    sources: list[str]

    @property
    def mount_point(self) -> Path:
        return self.site.folder / "mnt"

    def change_source(self, script: str) -> None:
        if self.schema == "public":
            self.site.server.psql("source", f"BEGIN; {script}; COMMIT; CHECKPOINT")
            return
        with closing(sqlite3.connect(self.site.folder / "a.db")) as source:
            source.executescript(f"BEGIN; {script}; COMMIT")

    def make_table(self, table: str, rows: int) -> None:
        self.change_source(
            f"""CREATE TABLE {table} (id integer PRIMARY KEY, version integer, note text);
                WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < {rows})
                INSERT INTO {table} SELECT n, 0, 'the note of row ' || n FROM c; ANALYZE {table}"""
        )

    def change_rows(self, table: str, rows: int, count: int, turn: int) -> Counts:
        """Rows that are spread evenly over the table: a tenth deleted, a tenth added and the rest updated."""
        ids = [1 + turn + index * (rows // count) for index in range(count)]
        tenth = count // 10
        deleted, added, updated = (
            ", ".join(map(str, part)) for part in (ids[:tenth], ids[tenth : 2 * tenth], ids[2 * tenth :])
        )
        self.change_source(
            f"""DELETE FROM {table} WHERE id IN ({deleted});
                INSERT INTO {table} SELECT -id, 0, note FROM {table} WHERE id IN ({added});
                UPDATE {table} SET version = version + 1 WHERE id IN ({updated})"""
        )
        return tenth, count - 2 * tenth, tenth

    def run(self, line: str, expected: Counts | None = None) -> float:
        jobs = self.mount_point / ".jobs"
        subprocess.run(["sync", "--file-system", self.site.folder], check=True)
        start = time.perf_counter()
        (jobs / "start").write_text(f"job {line}\n")
        (jobs / "job/follow").read_text()
        seconds = time.perf_counter() - start
        result = json.loads((jobs / "job/result.json").read_text())
        counts = tuple(result.get(f"rows_{what}") for what in ("inserted", "updated", "deleted"))
        if result["state"] != "done" or (expected and counts != expected):
            raise CommandFailed(f"{line}: {result['error'] or counts}")
        return seconds

    def copying(self, table: str, target: str = "") -> str:
        return f"from=a/{self.schema}/{table} to=b/{self.schema}/{target or table}"


def time_journals(pair: Pair, sizes: list[int], runs: int) -> list[float]:
    following = {
        rows: f"from=a/.journals/{pair.schema}.j{rows} to=b/{pair.schema} mode=changes" for rows in sizes
    }
    for rows in sizes:
        pair.make_table(f"j{rows}", rows)
        (pair.mount_point / f"a/.journals/{pair.schema}.j{rows}").mkdir()
    for rows in sizes:
        pair.run(following[rows])
    times: dict[int, list[float]] = {rows: [] for rows in sizes}
    for turn in range(runs):
        for rows in sizes:
            times[rows].append(pair.run(following[rows], pair.change_rows(f"j{rows}", rows, CHANGES, turn)))
    for rows in sizes:
        pair.run(f"{pair.copying(f'j{rows}')} compare=yes")
    return [statistics.median(times[rows]) for rows in sizes]


def time_sync(pair: Pair, rows: int, runs: int) -> tuple[float, float, int]:
    """The times of a replace and a sync, and what a journal on the target sees one more sync write."""
    pair.make_table("s", rows)
    replace, sync = pair.copying("s", "r"), f"{pair.copying('s')} mode=sync"
    for line in (replace, sync):
        pair.run(line)
    replacing, syncing = [], []
    for turn in range(runs):
        expected = pair.change_rows("s", rows, rows // 100, turn)
        replacing.append(pair.run(replace))
        syncing.append(pair.run(sync, expected))
    journal = pair.mount_point / f"b/.journals/{pair.schema}.s"
    journal.mkdir()
    pair.run(sync, pair.change_rows("s", rows, rows // 100, runs))
    pair.run(f"{pair.copying('s')} compare=yes")
    written = len((journal / "changes.jsonl").read_text().splitlines())
    return statistics.median(replacing), statistics.median(syncing), written


def run_incremental(site: Site, rows: int, runs: int) -> None:
    sizes = [rows // 10, rows * 10]
    if sizes[0] < CHANGES * (runs + 1):
        raise CommandFailed(f"--incremental needs --rows of at least {10 * CHANGES * (runs + 1)}")
    pairs = [
        Pair(
            site, "PostgreSQL", "public", [f"a={site.server.url('source')}", f"b={site.server.url('target')}"]
        ),
        Pair(site, "SQLite", "main", ["--create", "a=a.db", "b=b.db"]),
    ]
    print(
        f"| engine | {CHANGES:,} changes to {sizes[0]:,} rows, s | to {sizes[1]:,} | times as long", end=" | "
    )
    print(f"replace {rows:,} rows, s | sync them | rows that the sync wrote |\n{'| --- ' * 7}|")
    for pair in pairs:
        with mounted(site, Work(Command("", None), pair.sources)):
            small, large = time_journals(pair, sizes, runs)
            replacing, syncing, written = time_sync(pair, rows, runs)
        figures = f"{small:.3f} | {large:.3f} | {large / small:.1f} | {replacing:.2f} | {syncing:.2f}"
        print(f"| {pair.engine} | {figures} | {written:,} |", flush=True)
