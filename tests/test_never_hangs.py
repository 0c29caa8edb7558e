"""Whatever waits holds up nothing else, and can be interrupted."""

import os
import signal
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from support.checks import assert_same
from support.tables import (
    NUMBERED_COLUMNS,
    PEOPLE,
    PEOPLE_CSV,
    create_numbered,
    create_people,
    numbered_csv,
    numbered_rows,
)
from support.waiting import wait_until

pytestmark = pytest.mark.concurrency

ROWS = 3000
NEW_CSV = "id,name,city\n4,Di,Rome\n"
NEW = [(4, "Di", "Rome")]
# Far below every limit that the daemon sets on a wait, so only an interrupt can end one this soon.
PROMPTLY = 8

CROWD = """for n in $(seq 32); do
               cp "$1/numbered.csv" "read$n" &
               cat new > "$1/written$((n % 8)).csv" &
           done
           echo started
           for job in $(jobs -p); do wait "$job" || failed=1; done
           exit ${failed-0}"""


def prepare_crowd(sandbox, db):
    create_numbered(db, ROWS)
    for n in range(4):
        db.create(f"written{n}", NUMBERED_COLUMNS)
    (sandbox.path / "new").write_text(numbered_csv(ROWS))


def assert_crowd_succeeds(sandbox, crowd, mounted, db):
    assert crowd.wait().status == 0, mounted.log()
    for n in range(1, 33):
        assert_same((sandbox.path / f"read{n}").read_text(), numbered_csv(ROWS))
    for n in range(8):
        assert_same(db.contents(f"written{n}"), numbered_rows(ROWS))


def count_connections(mounted, db):
    if db.engine == "postgres":
        return db.daemon_sessions()
    count = 0
    for descriptor in Path(f"/proc/{mounted.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            count += os.readlink(descriptor) == str(db.path)
    return count


def test_64_readers_and_writers_stay_within_max_connections(sandbox, mount, start, db):
    prepare_crowd(sandbox, db)
    mounted = mount(db, "--max-connections=3")
    crowd = start(CROWD, mounted.folder)
    counts = set()

    wait_until(lambda: counts.add(count_connections(mounted, db)) or not crowd.is_running(), "all end", 50)

    assert 1 <= max(counts) <= 3
    assert_crowd_succeeds(sandbox, crowd, mounted, db)
    assert mounted.loads() == 32


def assert_the_rest_answers(sh, mounted, healthy):
    script = 'ls -l "$1" "$1/.jobs" "$2"; cat "$1/.jobs/log"; cp "$2/people.csv" "$2/twin.csv"'
    sh("set -e; " + script, mounted.path, mounted.folder_of(healthy), timeout=PROMPTLY)
    assert healthy.contents("twin") == PEOPLE


def test_a_crowd_that_waits_for_a_lock_holds_up_nothing_else(sandbox, sh, mount, start, db, new_sqlite):
    healthy = new_sqlite("healthy")
    create_people(healthy)
    prepare_crowd(sandbox, db)
    mounted = mount(db, healthy, "--max-connections=4")
    assert "numbered.csv" in mounted.list()

    with db.locked("numbered"):
        crowd = start(CROWD, mounted.folder)
        crowd.await_output("started")
        assert_the_rest_answers(sh, mounted, healthy)
        assert "numbered.csv" in sh('ls -l "$1"', mounted.folder, timeout=3 * PROMPTLY).stdout
        assert crowd.is_running()
        assert count_connections(mounted, db) <= 4

    assert_crowd_succeeds(sandbox, crowd, mounted, db)


def test_a_crowd_on_a_frozen_server_holds_up_nothing_else(
    sandbox, sh, mount, start, disposable_postgres, sqlite
):
    db = disposable_postgres
    create_people(sqlite)
    prepare_crowd(sandbox, db)
    mounted = mount(db, sqlite)
    assert "numbered.csv" in mounted.list()

    with db.server.frozen():
        crowd = start(CROWD, mounted.folder)
        crowd.await_output("started")
        assert_the_rest_answers(sh, mounted, sqlite)
        crowd.signal(signal.SIGKILL)
        wait_until(lambda: not crowd.has_survivors(), "the whole crowd has died", PROMPTLY)

    assert_same(mounted.read("numbered.csv"), numbered_csv(ROWS))
    assert mounted.loads() == 1


def test_a_crowd_on_a_server_that_is_down_fails_alone(sandbox, sh, mount, start, disposable_postgres, sqlite):
    create_people(sqlite)
    prepare_crowd(sandbox, disposable_postgres)
    mounted = mount(disposable_postgres, sqlite)
    disposable_postgres.server.stop()

    crowd = start(CROWD, mounted.folder)

    assert_the_rest_answers(sh, mounted, sqlite)
    assert crowd.wait(PROMPTLY).status == 1
    assert "server is running" in mounted.log()


@pytest.mark.parametrize("connections", [1, 2, 8])
def test_copies_within_one_source_do_not_deadlock(sh, mount, db, connections):
    create_numbered(db, 20_000)
    mounted = mount(db, f"--max-connections={connections}")
    script = """set -e; cd "$1"
                cp numbered.csv a.csv; cat numbered.csv > b.csv; rsync numbered.csv c.csv
                cp a.csv b.csv & cp b.csv a.csv; wait $!
                cp numbered.csv @mode=truncate/numbered.csv
                cp numbered.csv @mode=upsert/numbered.csv
                cat numbered.jsonl | cat > numbered.jsonl"""

    sh(script, mounted.folder)

    for table in ["numbered", "a", "b", "c"]:
        assert_same(db.contents(table), numbered_rows(20_000))
    assert mounted.loads() == 8


def test_copies_that_cross_between_two_sources_do_not_deadlock(sh, mount, db, other_db):
    for database in (db, other_db):
        create_numbered(database, 20_000)
    mounted = mount(db, other_db, "--max-connections=1")
    script = 'for n in 1 2 3; do cp "$1" "$2" & cp "$2" "$1" && wait $! || exit; done'

    sh(script, mounted.folder / "numbered.csv", mounted.folder_of(other_db) / "numbered.csv")

    for database in (db, other_db):
        assert_same(database.contents("numbered"), numbered_rows(20_000))


# Each waits for as long as another client has `people` locked.
BLOCKED = {
    "read": 'exec cat "$1/people.csv"',
    "fstat": 'exec tail -c 9 "$1/people.csv"',
    "sendfile": 'exec busybox cat "$1/people.csv"',
    "close": 'exec cp new "$1/people.csv"',
    "copy": 'exec cp "$1/people.csv" "$1/twin.csv"',
    "rename": 'cp new "$1/.new"; exec mv "$1/.new" "$1/people.csv"',
}


@pytest.fixture
def locked_mount(sandbox, mount, db):
    """Gives the mount, and the function that ends the lock."""
    create_people(db)
    (sandbox.path / "new").write_text(NEW_CSV)
    mounted = mount(db)
    assert mounted.list() == ["people.csv"]
    with ExitStack() as lock:
        lock.enter_context(db.locked("people"))
        yield mounted, lock.close


@pytest.mark.parametrize("call", BLOCKED)
def test_a_blocked_call_can_be_interrupted(start, locked_mount, db, call):
    mounted, unlock = locked_mount
    for number in (signal.SIGINT, signal.SIGKILL):
        program = start(BLOCKED[call], mounted.folder)
        program.await_blocked_in_mount()

        program.signal(number)

        assert program.wait(PROMPTLY).status == -number
    unlock()
    assert db.contents("people") == PEOPLE
    assert db.tables() == ["people"]


@pytest.mark.parametrize("call", ["read", "fstat", "sendfile", "close", "rename"])
def test_a_harmless_signal_cancels_nothing(start, locked_mount, db, call):
    mounted, unlock = locked_mount
    program = start("trap '' HUP; " + BLOCKED[call], mounted.folder)
    for number in (signal.SIGWINCH, signal.SIGHUP, signal.SIGSTOP, signal.SIGCONT):
        program.await_blocked_in_mount()
        program.signal(number)
    program.await_blocked_in_mount()

    unlock()

    result = program.wait()
    assert result.status == 0
    if call in ("close", "rename"):
        assert db.contents("people") == NEW
    else:
        assert result.stdout == (PEOPLE_CSV[-9:] if call == "fstat" else PEOPLE_CSV)


def test_a_child_that_ends_during_the_shells_close_cancels_nothing(start, locked_mount, db):
    mounted, unlock = locked_mount
    shell = start('cat <&0 & echo 4,Di,Rome >> "$1/people.csv"; wait', mounted.folder)
    shell.await_blocked_in_mount()

    shell.end_input()
    shell.await_blocked_in_mount()
    unlock()

    assert shell.wait().status == 0
    assert db.contents("people") == PEOPLE + NEW


def test_a_call_to_a_frozen_server_can_be_interrupted(sandbox, mount, start, disposable_postgres):
    db = disposable_postgres
    create_people(db)
    (sandbox.path / "new").write_text(NEW_CSV)
    mounted = mount(db)
    others = ['exec ls "$1"', 'exec cat "$1/people.ddl"', 'exec mkdir "$1/../fresh"']

    for script in [*others, *BLOCKED.values()]:
        assert mounted.list()[-1] == "people.csv"
        with db.server.frozen():
            program = start(script, mounted.folder)
            program.await_blocked_in_mount()
            program.signal(signal.SIGINT)
            assert program.wait(PROMPTLY).status == -signal.SIGINT

    assert mounted.read("people.csv") == PEOPLE_CSV


def test_the_daemon_stops_while_its_server_is_frozen(sandbox, spoolfs, mount, start, disposable_postgres):
    db = disposable_postgres
    create_people(db)
    (sandbox.path / "new").write_text(NEW_CSV)
    mounted = mount(db)
    assert mounted.list() == ["people.csv"]

    with db.server.frozen():
        programs = [start(BLOCKED[call], mounted.folder) for call in ("read", "close")]
        for program in programs:
            program.await_blocked_in_mount()
        spoolfs("unmount", mounted.path)
        assert mounted.has_exited(PROMPTLY)
        assert [program.wait(PROMPTLY).status for program in programs] == [1, 1]

    assert db.contents("people") == PEOPLE
