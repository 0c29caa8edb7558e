"""flock locks the table, whichever of its files is named. Record locks fail."""

import errno
import fcntl
import signal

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


def test_a_record_lock_is_refused(mounted):
    with (mounted.folder / "people.csv").open() as file, fails_with(errno.ENOLCK):
        fcntl.lockf(file, fcntl.LOCK_SH)
