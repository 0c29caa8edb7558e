"""A load whose database or daemon fails under it is undone, or its true outcome is reported."""

import os
import signal
from contextlib import closing

import pytest

from support.mounts import is_mounted
from support.proxy import CommitCutter
from support.tables import PEOPLE, PEOPLE_CSV, create_people
from support.waiting import wait_until

pytestmark = pytest.mark.concurrency

NEW_CSV = "id,name,city\n4,Di,Rome\n5,Ed,slow\n"
NEW = [(4, "Di", "Rome"), (5, "Ed", "slow")]
SLEEPING = "wait_event = 'PgSleep'"


def stall_loads(db, at_commit=False):
    """A load of NEW_CSV then stops in mid-statement, with the old rows deleted and a new one in."""
    if db.engine == "sqlite":
        db.execute(
            """CREATE VIEW forever AS
               WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n FROM c) SELECT n FROM c;
               CREATE TRIGGER stall AFTER INSERT ON people WHEN new.city = 'slow'
               BEGIN SELECT count(*) FROM forever; END"""
        )
    else:
        db.execute(
            f"""CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN PERFORM pg_sleep(3600); RETURN NULL; END';
                CREATE CONSTRAINT TRIGGER stall AFTER INSERT ON people {'INITIALLY DEFERRED' * at_commit}
                FOR EACH ROW WHEN (new.city = 'slow') EXECUTE FUNCTION stall()"""
        )


@pytest.fixture
def stalled_load(sandbox, mount, start):
    """Gives a mount, and a cp that is waiting in close for a statement that never ends."""

    def begin(db, folder="", **how):
        create_people(db)
        stall_loads(db, **how)
        mounted = mount(db)
        (sandbox.path / "new").write_text(NEW_CSV)
        writer = start('exec cp new "$1"', mounted.folder / folder / "people.csv")
        if db.engine == "sqlite":
            wait_until(db.path.with_suffix(".db-journal").exists, "the load has changed the table")
        else:
            wait_until(lambda: db.daemon_sessions(SLEEPING), "the load is in its trigger")
        return mounted, writer

    return begin


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda n: n.name)
def test_a_signal_cancels_a_load_in_mid_statement(stalled_load, db, number):
    mounted, writer = stalled_load(db)

    writer.signal(number)

    assert writer.wait().status == -number
    assert "interrupted by a signal" in mounted.last_error()
    mounted.assert_left_alone(db, "people", PEOPLE)
    assert mounted.read("people.csv") == PEOPLE_CSV


def test_a_signal_cancels_a_commit_that_is_still_checking(stalled_load, postgres):
    mounted, writer = stalled_load(postgres, at_commit=True)

    writer.signal(signal.SIGINT)

    assert writer.wait().status == -signal.SIGINT
    assert "interrupted by a signal" in mounted.last_error()
    mounted.assert_left_alone(postgres, "people", PEOPLE)


def test_other_clients_see_the_old_rows_during_a_replace(stalled_load, db):
    mounted, _ = stalled_load(db)

    assert db.contents("people") == PEOPLE
    assert mounted.read("people.csv") == PEOPLE_CSV


@pytest.mark.parametrize("folder", ["", "@mode=truncate"], ids=["replace", "truncate"])
@pytest.mark.parametrize("crash", [False, True], ids=["restart", "crash"])
def test_a_restart_of_postgres_undoes_the_load(stalled_load, disposable_postgres, crash, folder):
    db = disposable_postgres
    mounted, writer = stalled_load(db, folder)

    db.server.restart(immediately=crash)

    db.reconnect()
    assert writer.wait().status == 1
    assert "connection" in mounted.last_error()
    mounted.assert_left_alone(db, "people", PEOPLE)
    mounted.load("people.csv", "id,name,city\n4,Di,Rome\n")
    assert db.contents("people") == NEW[:1]


def test_a_killed_daemon_loads_nothing_and_its_mount_point_serves_again(stalled_load, mount, db):
    mounted, writer = stalled_load(db)

    mounted.send_signal(signal.SIGKILL)

    assert writer.wait().status == 1
    wait_until(lambda: not is_mounted(mounted.path), "the mount is gone")
    again = mount(db, name=mounted.path.name, foreground=False)
    again.assert_left_alone(db, "people", PEOPLE)
    assert again.read("people.csv") == PEOPLE_CSV


def test_a_killed_daemon_leaves_an_ordinary_folder(sandbox, mount, sqlite):
    # On one processor with the daemon at a low priority, whoever clears up looks before it is quite dead.
    sandbox.launcher = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    for _ in range(12):
        mounted = mount(sqlite)
        assert mounted.list() == []
        sandbox.run("renice", "19", *os.listdir(f"/proc/{mounted.pid}/task"), check=False)

        mounted.send_signal(signal.SIGKILL)

        wait_until(lambda: not is_mounted(mounted.path), "the mount is gone")
        assert mounted.list(mounted.path) == []


@pytest.mark.parametrize("way", ["spoolfs unmount", "SIGTERM"])
def test_stopping_the_daemon_rolls_back_a_load(stalled_load, spoolfs, db, way):
    mounted, writer = stalled_load(db)

    if way == "SIGTERM":
        mounted.send_signal(signal.SIGTERM)
    else:
        spoolfs("unmount", mounted.path)

    assert mounted.has_exited()
    assert writer.wait().status == 1
    assert not is_mounted(mounted.path)
    with db.locked("people"):
        pass
    assert db.contents("people") == PEOPLE


def test_stopping_the_daemon_fails_a_writer_that_has_not_closed(mount, start, spoolfs, db):
    create_people(db)
    mounted = mount(db)
    writer = start('exec cat > "$1"', mounted.folder / "people.csv")
    writer.feed(NEW_CSV)
    mounted.await_spooled(len(NEW_CSV))

    spoolfs("unmount", mounted.path)

    assert writer.finish().status == 1
    assert db.contents("people") == PEOPLE


@pytest.mark.parametrize("against_readers", [False, True], ids=["by a writer", "against readers too"])
def test_a_lock_held_past_lock_timeout_fails_the_load(mount, db, against_readers):
    create_people(db)
    mounted = mount(db, "--set=lock_timeout=200ms")
    assert mounted.list() == ["people.csv"]

    with db.locked("people", against_readers):
        assert "lock_timeout" in mounted.refuse("people.csv", NEW_CSV)

    mounted.assert_left_alone(db, "people", PEOPLE)
    mounted.load("people.csv", NEW_CSV)
    assert db.contents("people") == NEW


@pytest.mark.timeout(20)
@pytest.mark.parametrize("name", ["people.csv", "people.ddl", "people.schema"])
def test_a_lock_held_past_lock_timeout_fails_a_read(sh, mount, db, name):
    create_people(db)
    db.execute("CREATE INDEX by_name ON people (lower(name))")
    mounted = mount(db, "--set=lock_timeout=200ms")
    assert mounted.list() == ["people.csv"]
    unlocked = mounted.read(name)

    with db.locked("people"):
        result = sh('cat "$1"', mounted.folder / name, check=False)

    assert result.stdout == unlocked if result.status == 0 else "lock_timeout" in mounted.last_error()


def test_a_sqlite_reader_that_outstays_lock_timeout_fails_the_commit(mount, sqlite):
    create_people(sqlite)
    mounted = mount(sqlite, "--set=lock_timeout=200ms")

    with closing(sqlite.connect()) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM people")
        assert "lock_timeout" in mounted.refuse("people.csv", NEW_CSV)

    mounted.assert_left_alone(sqlite, "people", PEOPLE)


class TestConnectionLostDuringCommit:
    def load_through(self, mount, db, **how):
        create_people(db)
        with closing(CommitCutter(db, **how)) as proxy:
            mounted = mount(proxy.argument)
            result = mounted.try_load(mounted.folder_of(db) / "people.csv", NEW_CSV)
            assert proxy.has_cut
        return mounted, result

    def test_a_commit_that_arrived_is_a_success(self, mount, postgres):
        mounted, result = self.load_through(mount, postgres, delivers=True)

        assert result.status == 0
        assert mounted.loads() == 1
        assert postgres.contents("people") == NEW

    def test_a_commit_that_never_arrived_is_a_failure(self, mount, postgres):
        mounted, result = self.load_through(mount, postgres, delivers=False)

        assert result.status == 1
        assert "nothing was changed" in mounted.last_error()
        mounted.assert_left_alone(postgres, "people", PEOPLE)

    def test_with_nobody_to_ask_the_outcome_is_unknown_and_the_question_is_given(self, mount, postgres):
        mounted, result = self.load_through(mount, postgres, delivers=True, stays_down=True)

        assert result.status == 1
        reason, _, question = mounted.last_error().partition("run ")
        assert "the outcome is unknown" in reason
        assert postgres.value(question) == "committed"
