"""Work that has ended, or a daemon that has died, takes up no room."""

import os
from contextlib import suppress
from pathlib import Path

import pytest

from support.tables import NUMBERED_COLUMNS, numbered_csv


def test_a_spool_never_has_a_name_that_a_crash_could_leave(mount, sqlite):
    sqlite.create("numbered", NUMBERED_COLUMNS)
    mounted = mount(sqlite)
    try:
        os.close(os.open(mounted.spool, os.O_TMPFILE | os.O_RDWR))
    except OSError:
        pytest.skip("this file system has no nameless files")
    os.utime(mounted.spool, (0, 0))

    mounted.load("numbered.csv", numbered_csv(100))
    mounted.read("numbered.csv")

    assert mounted.spool.stat().st_mtime == 0


def test_a_daemon_has_nothing_in_shared_memory_that_a_crash_could_leave(mount, sqlite):
    maps = Path(f"/proc/{mount(sqlite).pid}/maps").read_text().splitlines()

    assert [line for line in maps if " /dev/shm/mongoc" in line and not line.endswith("(deleted)")] == []


@pytest.mark.parametrize("is_refused", [False, True])
def test_sqlite_keeps_no_temporary_file_after_a_staged_load(mount, sqlite, is_refused):
    sqlite.create("numbered", NUMBERED_COLUMNS)
    mounted = mount(sqlite)
    text = "id,label\n" + "".join(f"{n},{'x' * 1000}\n" for n in range(5000)) + "1,again\n" * is_refused

    for _ in range(2):
        assert bool(mounted.try_load("@mode=sync/numbered.csv", text).status) == is_refused

        for descriptor in Path(f"/proc/{mounted.pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                assert "etilqs_" not in os.readlink(descriptor)
