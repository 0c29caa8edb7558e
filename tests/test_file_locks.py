"""flock and fcntl lock the table, whichever of its files is named."""

import errno
import fcntl
import os
import signal
import struct

import pytest

from support.checks import fails_with
from support.tables import PEOPLE, create_people

pytestmark = [pytest.mark.concurrency, pytest.mark.engine_neutral]


@pytest.fixture
def mounted(mount, db):
    create_people(db)
    create_people(db, "others")
    return mount(db)


def hold(start, path, option="-x"):
    holder = start(f'exec flock {option} "$1" -c "echo held; cat"', path)
    holder.await_output("held")
    return holder


def can_lock(sh, path, option="-x"):
    return sh(f'flock -n {option} "$1" true', path, check=False).status == 0


def test_a_lock_covers_every_file_of_its_table_and_no_other(sh, start, mounted, db):
    holder = hold(start, mounted.folder / "people.csv")

    for name in ["people.csv", "people.jsonl", "@mode=append/people.csv"]:
        assert not can_lock(sh, mounted.folder / name)
        assert not can_lock(sh, mounted.folder / name, "-s")
    assert can_lock(sh, mounted.folder / "others.csv")
    holder.finish()
    assert can_lock(sh, mounted.folder / "people.csv")
    assert db.contents("people") == PEOPLE


def test_shared_locks_admit_each_other_alone(sh, start, mounted):
    hold(start, mounted.folder / "people.csv", "-s")

    assert can_lock(sh, mounted.folder / "people.csv", "-s")
    assert not can_lock(sh, mounted.folder / "people.csv")


def test_a_waiter_can_time_out_be_killed_or_take_over(sh, start, mounted):
    path = mounted.folder / "people.csv"
    holder = hold(start, path)
    assert sh('flock -w 0.1 "$1" true', path, check=False).status == 1
    killed, patient = (start('exec flock "$1" true', path) for _ in range(2))
    killed.await_blocked_in_mount()
    patient.await_blocked_in_mount()

    killed.signal(signal.SIGKILL)
    assert killed.wait().status == -signal.SIGKILL
    holder.signal(signal.SIGKILL)

    assert patient.wait().status == 0


def test_locked_updates_lose_none(sh, mount, db):
    db.create("counter", "n integer", [(0,)])
    mounted = mount(db)
    step = 'n=$(tail -n 1 "$0"); printf "n\\n%d\\n" $((n + 1)) > "$0"'

    sh(
        'for n in $(seq 12); do flock "$1" bash -c "$2" "$1" & done; wait',
        mounted.folder / "counter.csv",
        step,
    )

    assert db.contents("counter") == [(12,)]


def test_a_scratch_file_serves_as_a_lock_file(sh, start, mounted):
    hold(start, mounted.folder / ".lock")

    assert not can_lock(sh, mounted.folder / ".lock")


LOCKER = """exec python3 -u -c '
import fcntl, os, sys
file = os.open(sys.argv[1], os.O_RDWR)
for line in sys.stdin:
    exec(line)
    print("did", line)
' "$1" """


def do(locker, statement):
    locker.feed(statement + "\n")
    locker.await_output(f"did {statement}")


def can_lock_bytes(file, kind, start, length):
    try:
        fcntl.lockf(file, kind | fcntl.LOCK_NB, length, start)
    except BlockingIOError:
        return False
    fcntl.lockf(file, fcntl.LOCK_UN)
    return True


def test_record_locks_exclude_each_other_by_range_and_kind(start, mounted, db):
    locker = start(LOCKER, mounted.folder / "people.csv")
    do(locker, "fcntl.lockf(file, fcntl.LOCK_EX, 30, 10); fcntl.lockf(file, fcntl.LOCK_SH, 0, 100)")
    do(locker, "fcntl.lockf(file, fcntl.LOCK_UN, 10, 20)")

    with (mounted.folder / "people.jsonl").open("r+") as file:
        readable = [
            at for at in (9, 10, 19, 20, 29, 30, 39, 40) if can_lock_bytes(file, fcntl.LOCK_SH, at, 1)
        ]
        assert readable == [9, 20, 29, 40]
        assert can_lock_bytes(file, fcntl.LOCK_SH, 2**40, 0)
        assert not can_lock_bytes(file, fcntl.LOCK_EX, 2**40, 0)
        assert "another program has a lock" in mounted.last_error()
        asked = struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, 25, 10, 0)
        assert struct.unpack("hhqqi4x", fcntl.fcntl(file, fcntl.F_GETLK, asked))[:4] == (
            fcntl.F_WRLCK,
            0,
            30,
            10,
        )
    assert db.contents("people") == PEOPLE


@pytest.mark.parametrize("ending", ["os.close(os.open(sys.argv[1], os.O_RDONLY))", "os.close(file)"])
def test_any_close_ends_a_record_lock_and_wakes_its_waiter(start, mounted, ending):
    holder, waiter = (start(LOCKER, mounted.folder / "people.csv") for _ in range(2))
    do(holder, "fcntl.lockf(file, fcntl.LOCK_EX)")
    do(waiter, "pass")
    waiter.feed("fcntl.lockf(file, fcntl.LOCK_EX)\n")
    waiter.await_blocked_in_mount()

    do(holder, ending)

    waiter.await_output("did fcntl.lockf")


def test_a_lock_of_an_open_file_lasts_until_that_is_closed(mounted):
    whole = struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0)
    with (mounted.folder / "people.csv").open("r+") as second:
        with (mounted.folder / "people.csv").open("r+") as first:
            fcntl.fcntl(first, fcntl.F_OFD_SETLK, whole)
            with fails_with(errno.EAGAIN):
                fcntl.fcntl(second, fcntl.F_OFD_SETLK, whole)
        fcntl.fcntl(second, fcntl.F_OFD_SETLKW, whole)
