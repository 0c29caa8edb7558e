"""What steps cost, beside Miller and beside the same read without them; and the memory of a large sort."""

import filecmp
import math
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import zip_longest
from pathlib import Path

from benchmark.measure import CommandFailed, time_beside, time_command
from benchmark.results import read_csv
from benchmark.site import Site
from benchmark.workloads import SQLITE_SOURCE, Command, Work

STEPS = ["filter quantity >= 10", "set total = price * quantity", "set shout = upper(status) || '!'"]
MILLER = (
    "mlr --icsv --ocsv filter '$quantity >= 10' "
    """then put '$total = $price * $quantity; $shout = toupper($status) . "!"' data/t.csv"""
)
SORTED_TIMES = 10


def save_pipe(site: Site, name: str, source: str, steps: list[str]) -> None:
    """Into the state folder, since each measurement has a fresh mount."""
    folder = site.folder / "state/pipes"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.pipe").write_text("\nstep = ".join([f"from = {source}", *steps]) + "\n")


def computed(path: Path) -> Iterator[tuple[str, float, str]]:
    return ((str(row[0]), float(str(row[-2])), str(row[-1])) for row in read_csv(path))


def check_computed(ours: Path, theirs: Path) -> None:
    for left, right in zip_longest(computed(ours), computed(theirs)):
        if not left or not right or left[::2] != right[::2] or not math.isclose(left[1], right[1]):
            raise CommandFailed(f"the pipe gave {left}, and Miller {right}")


def time_steps(site: Site, runs: int) -> None:
    origins = {
        "PostgreSQL": ("a/public/t", "a/public/t.csv", site.server.url("source")),
        "SQLite": ("a/main/t", "a/main/t.csv", SQLITE_SOURCE),
        "a CSV file": (f"{site.data}/t.csv", ".pipes/plain.csv", SQLITE_SOURCE),
    }
    print("| from | mlr s | plain read s | pipe s | ratio to mlr | to the plain read | peak MB |")
    print("| --- " + "| --: " * 6 + "|")
    for name, (origin, plain, source) in origins.items():
        save_pipe(site, "plain", origin, [])
        save_pipe(site, "p", origin, STEPS)
        peers = {
            "mlr": Command(f"{MILLER} > out/t.csv", None),
            "plain": Command(f"cat mnt/{plain} > out/t.csv", None),
        }
        ours = Work(Command("cat mnt/.pipes/p.csv > out/t.csv", None), [f"a={source}"])
        (miller, read, piped), peak = time_beside(site, ours, peers, runs)
        result = (site.out / "t.csv").rename(site.folder / "piped.csv")
        time_command(site, peers["mlr"])
        check_computed(result, site.out / "t.csv")
        figures = " | ".join(f"{each:.2f}" for each in (miller, read, piped, miller / piped, read / piped))
        print(f"| {name} | {figures} | {peak / 1e6:.0f} |", flush=True)


def time_sort(site: Site, rows: int, runs: int) -> None:
    with closing(sqlite3.connect(site.folder / "long.db")) as source:
        source.executescript(
            f"""CREATE TABLE t (id integer PRIMARY KEY, rank integer, note text);
                WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < {rows})
                INSERT INTO t SELECT n, n * 2654435761 % 4294967296, 'the_note_of_row_' || n FROM c"""
        )
    save_pipe(site, "p", "a/main/t", ["sort rank:desc"])
    peer = Command("sqlite3 -csv -header long.db 'SELECT * FROM t ORDER BY rank DESC, id' > out/t.csv", None)
    ours = Work(Command("cat mnt/.pipes/p.csv > out/t.csv", None), ["a=long.db"])
    (theirs, piped), peak = time_beside(site, ours, {"sqlite3": peer}, runs)
    result = (site.out / "t.csv").rename(site.folder / "piped.csv")
    time_command(site, peer)
    if not filecmp.cmp(result, site.out / "t.csv", shallow=False):
        raise CommandFailed("the pipe and sqlite3 sorted the rows differently")
    print(f"\n| rows sorted | sqlite3 s | pipe s | ratio | peak MB |\n{'| --: ' * 5}|")
    print(f"| {rows:,} | {theirs:.2f} | {piped:.2f} | {theirs / piped:.2f} | {peak / 1e6:.0f} |")


def run_pipes(site: Site, runs: int) -> None:
    time_steps(site, runs)
    time_sort(site, SORTED_TIMES * site.rows, runs)
