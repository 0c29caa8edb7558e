"""A program that the mount does not know gets an ordinary file. One that only lists costs no export."""

import os
import secrets
import shutil
import signal
import subprocess
import threading
from contextlib import closing

import pytest

from support.checks import assert_same
from support.sandbox import ROOT
from support.tables import create_numbered, numbered_csv
from support.waiting import wait_until

ROWS = {"low": 60_000, "high": 20}
WAYS = ["size", "end", "shared", "private", "sendfile", "ranges", "threads"]


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    program = tmp_path_factory.mktemp("read_ways") / "program"
    subprocess.run(["cc", "-pthread", "-o", program, ROOT / "tests/support/read_ways.c"], check=True)
    return program


@pytest.fixture
def stranger(sandbox, compiled):
    return shutil.copy(compiled, sandbox.path / secrets.token_hex(4))


@pytest.fixture
def skewed(postgres):
    """The estimate of the view "low" is a thousand times too low, and that of "high" as much too high."""
    create_numbered(postgres, ROWS["low"], "high")
    postgres.execute(
        f"""CREATE TABLE whole AS TABLE high; CREATE VIEW low AS TABLE whole;
            ANALYZE high; DELETE FROM high WHERE id > {ROWS["high"]}"""
    )
    return postgres


@pytest.mark.concurrency
@pytest.mark.parametrize("options", [[], ["-o", "page_cache"], ["-o", "default_permissions"]], ids=" ".join)
def test_each_way_to_read_gets_every_byte(sandbox, sh, mount, skewed, stranger, options):
    mounted = mount(skewed, *options)

    for table, rows in ROWS.items():
        for way in WAYS:
            sh('"$1" "$2" "$3" > copy', stranger, way, mounted.folder / f"{table}.csv")
            assert_same((sandbox.path / "copy").read_text(), numbered_csv(rows))


@pytest.mark.parametrize("options", [[], ["-o", "page_cache"]], ids=" ".join)
def test_any_file_can_be_mapped(sh, mount, sqlite, stranger, options):
    create_numbered(sqlite, 3)
    mounted = mount(sqlite, *options)
    (mounted.folder / ".draft").write_text("a scratch file")
    (mounted.folder / "../.queries/q.sql").write_text("SELECT 1 AS n\n")

    for name in [".draft", "numbered.ddl", "../.queries/q.sql", "../.queries/q.csv", "numbered.csv"]:
        mapped = sh('"$1" shared "$2" > copy && cat copy', stranger, mounted.folder / name).stdout
        assert mapped == mounted.read(name)


@pytest.mark.parametrize("name", ["ls", "find", "bash", "cat", "sed"])
def test_a_known_name_earns_no_estimate(sandbox, sh, mount, skewed, compiled, name):
    shutil.copy(compiled, sandbox.path / name)

    sh(f'./{name} size "$1" > copy', mount(skewed).folder / "low.csv")

    assert_same((sandbox.path / "copy").read_text(), numbered_csv(ROWS["low"]))


@pytest.mark.concurrency
@pytest.mark.parametrize("way", ["size", "shared", "ranges"])
def test_a_table_that_keeps_changing_is_read_in_one_version(sandbox, sh, mount, postgres, stranger, way):
    postgres.create("busy", "id integer, label text")
    postgres.fill("busy", 3000, "n, ''")
    mounted = mount(postgres)
    done = threading.Event()

    def update():
        with closing(postgres.connect()) as connection:
            while not done.wait(0.002):
                connection.cursor().execute(
                    "UPDATE busy SET label = left(label || 'x', (length(label) + 1) % 9)"
                )

    updater = threading.Thread(target=update)
    updater.start()
    try:
        for _ in range(10):
            sh('"$1" "$2" "$3" > copy', stranger, way, mounted.folder / "busy.csv")
            rows = [line.split(",") for line in (sandbox.path / "copy").read_text().splitlines()[1:]]
            assert sorted(int(row[0]) for row in rows) == list(range(1, 3001))
            assert len({row[1] for row in rows}) == 1
    finally:
        done.set()
        updater.join()


@pytest.fixture
def stuck(mount, postgres):
    postgres.execute("CREATE VIEW stuck AS SELECT pg_sleep(3600)::text AS pause")
    return mount(postgres)


@pytest.mark.parametrize(
    "script",
    [
        'ls -lR "$1"',
        'find "$1" -size +0 -newer /bin/sh',
        'du -a "$1"',
        'for file in "$1"/*; do [ -s "$file" ] && /usr/bin/test -f "$file"; done',
        """dash -c '[ -s "$0/stuck.csv" ]' "$1" """,
        'busybox ls -l "$1"',
        'realpath "$1/stuck.csv"',
    ],
)
def test_a_program_that_lists_exports_nothing(sh, stuck, script):
    sh(script, stuck.folder)

    assert stuck.open_spools() == 0


@pytest.mark.concurrency
def test_the_wait_for_a_size_can_be_interrupted(start, stuck, postgres):
    sleeping = (
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'"
    )
    asker = start('exec stat "$1"', stuck.folder / "stuck.csv")
    wait_until(lambda: postgres.value(sleeping) == 1, "the export has begun")
    assert os.listdir(stuck.folder) == ["stuck.csv"]

    asker.signal(signal.SIGINT)

    assert asker.wait().status == -signal.SIGINT
    wait_until(lambda: postgres.value(sleeping) == 0, "the export is cancelled")
