"""Journals, and the jobs that follow them."""

import errno
import json
import random
import shutil
import signal
import threading
import time
from contextlib import closing

import pytest

from support.checks import fails_with
from support.jobs import JobsFolder, changes_of, refuse_job, run_job
from support.waiting import wait_until

ROWS = [(1, "a"), (2, "b"), (3, "c")]


class Journal:
    def __init__(self, sandbox, mounted, db, table="t"):
        self.sandbox, self.mounted, self.db = sandbox, mounted, db
        self.name = f"{db.name}/.journals/{db.schema}.{table}"
        self.path = mounted.path / self.name
        self.path.mkdir()

    def changes(self):
        rows = [json.loads(line) for line in (self.path / "changes.jsonl").read_text().splitlines()]
        numbers = [row.pop("_seq") for row in rows]
        assert numbers == sorted(set(numbers))
        return [tuple(row.values()) for row in rows]

    def keys(self, target, table="t"):
        return self.db, target, f"from={self.name}", f"to={target.folder}/{table}", "mode=changes"

    def follow(self, target, *keys, table="t"):
        return run_job(self.sandbox, *self.keys(target, table), *keys)


@pytest.fixture
def journal(sandbox, mount, db):
    db.create("t", "id integer PRIMARY KEY, v text", ROWS)
    return Journal(sandbox, mount(db), db)


def objects(db):
    if db.engine == "sqlite":
        return db.rows("SELECT name FROM sqlite_master ORDER BY 1")
    return db.rows(
        """SELECT relname FROM pg_class UNION ALL SELECT proname FROM pg_proc
           UNION ALL SELECT tgname FROM pg_trigger ORDER BY 1"""
    )


def test_changes_are_listed_in_order(journal, db):
    db.execute(
        "INSERT INTO t VALUES (4, 'd'); UPDATE t SET v = NULL WHERE id = 1; DELETE FROM t WHERE id = 2"
    )
    db.execute("UPDATE t SET id = 30 WHERE id = 3")

    assert journal.changes() == [
        ("insert", 4, "d"),
        ("update", 1, None),
        ("delete", 2, "b"),
        ("delete", 3, "c"),
        ("insert", 30, "c"),
    ]
    assert (journal.path / "changes.csv").read_text().startswith("_op,_seq,id,v\ninsert,")
    assert journal.mounted.list(journal.path.parent) == [f"{db.schema}.t"]
    assert journal.mounted.list(journal.mounted.folder) == ["t.csv"]


def test_rmdir_removes_all_that_was_installed(sandbox, mount, db, other_db):
    db.create("t", "id integer PRIMARY KEY, v text", ROWS)
    mounted = mount(db)
    before, definition = objects(db), mounted.read(mounted.folder / "t.ddl")
    journal = Journal(sandbox, mounted, db)
    journal.follow(other_db)
    assert mounted.read(mounted.folder / "t.ddl") == definition

    journal.path.rmdir()

    assert objects(db) == before and mounted.list(journal.path.parent) == []
    assert "no journal" in refuse_job(sandbox, *journal.keys(other_db))


def test_a_journal_needs_a_table_with_a_key(mount, db):
    db.create("loose", "id integer")
    mounted = mount(db)

    with fails_with(errno.EINVAL):
        (mounted.path / f"db/.journals/{db.schema}.loose").mkdir()
    assert "primary key" in mounted.last_error()
    with fails_with(errno.ENOENT):
        (mounted.path / f"db/.journals/{db.schema}.absent").mkdir()
    assert db.tables() == ["loose"]


def test_a_job_copies_the_table_and_then_only_what_changed(journal, db, other_db):
    assert changes_of(journal.follow(other_db)) == (3, 0, 0)
    assert journal.follow(other_db)["rows_read"] == 0
    db.execute("UPDATE t SET id = 10 WHERE id = 1; UPDATE t SET v = 'x' WHERE id = 2")
    db.execute("INSERT INTO t VALUES (5, 'e'); DELETE FROM t WHERE id = 5")

    report = journal.follow(other_db)

    assert (report["rows_read"], changes_of(report)) == (2, (1, 1, 1))
    assert other_db.contents("t") == db.contents("t") and journal.changes() == []


def test_entries_stay_until_every_subscriber_has_seen_them(journal, db, other_db):
    for table in ("t", "u", "w"):
        journal.follow(other_db, table=table)
    db.execute("DELETE FROM t WHERE id = 1")

    for table in ("t", "u"):
        assert changes_of(journal.follow(other_db, table=table)) == (0, 0, 1)
    assert journal.changes() == [("delete", 1, "a")]
    *_, last = sorted((journal.path / "subscribers").iterdir())
    assert last.read_text() == "pending=1\n"
    last.unlink()

    assert journal.changes() == []
    assert changes_of(journal.follow(other_db, table="w")) == (0, 0, 1)


def test_a_row_that_leaves_a_filter_is_deleted(journal, db, other_db):
    journal.follow(other_db, "where=v < :top", "param.top=x")
    db.execute("UPDATE t SET v = 'z' WHERE id = 1")

    assert changes_of(journal.follow(other_db, "where=v < :top", "param.top=x")) == (0, 0, 1)
    assert changes_of(journal.follow(other_db)) == (1, 0, 0)


def test_transactions_that_commit_out_of_order_lose_nothing(sandbox, mount, postgres, other_db):
    postgres.create("t", "id integer PRIMARY KEY, v text", ROWS)
    journal = Journal(sandbox, mount(postgres), postgres)
    journal.follow(other_db)
    with closing(postgres.connect()) as slow:
        slow.cursor().execute("BEGIN; UPDATE t SET v = 'slow' WHERE id = 1")
        postgres.execute("UPDATE t SET v = 'quick' WHERE id = 2")
        assert journal.follow(other_db)["rows_read"] == 1
        slow.cursor().execute("COMMIT")

    assert journal.follow(other_db)["rows_read"] == 1
    assert other_db.contents("t") == postgres.contents("t")


@pytest.mark.parametrize(
    "options", ["@mode=replace", "@mode=truncate", "@triggers=no", "@mode=sync/@triggers=no"]
)
def test_a_table_that_is_loaded_through_the_mount_is_followed(journal, db, other_db, options):
    journal.follow(other_db)

    journal.mounted.load(journal.mounted.folder / options / "t.csv", "id,v\n2,x\n4,d\n")

    assert ("delete", 1, "a") in journal.changes()
    assert changes_of(journal.follow(other_db)) == (1, 1, 2)
    assert other_db.contents("t") == [(2, "x"), (4, "d")]


@pytest.mark.parametrize(
    "script",
    [
        "DROP TABLE t; CREATE TABLE t (id integer PRIMARY KEY, v text); INSERT INTO t VALUES (2, 'new')",
        """ALTER TABLE t RENAME TO old; CREATE TABLE t (v text, id integer PRIMARY KEY);
           INSERT INTO t VALUES ('new', 2)""",
    ],
    ids=["dropped", "swapped"],
)
def test_a_table_that_is_replaced_is_followed(journal, db, other_db, script):
    journal.follow(other_db)
    db.execute(script)
    with fails_with(errno.ESTALE):
        journal.changes()

    assert changes_of(journal.follow(other_db)) == (0, 1, 2)
    db.execute("UPDATE t SET v = 'newer'")
    assert len(journal.changes()) == 1 and changes_of(journal.follow(other_db)) == (0, 1, 0)
    assert other_db.contents("t") == [(2, "newer")]


def test_an_added_column_stops_no_writer_and_is_not_passed_over(sandbox, journal, db, other_db):
    journal.follow(other_db)
    db.execute("ALTER TABLE t ADD extra integer DEFAULT 7; UPDATE t SET v = 'x' WHERE id = 1")

    assert 'no column "extra"' in refuse_job(sandbox, *journal.keys(other_db))
    other_db.execute("ALTER TABLE t ADD extra integer")
    journal.follow(other_db)
    assert other_db.contents("t") == db.contents("t")


@pytest.mark.parametrize(
    "script",
    [
        "TRUNCATE low",
        "ALTER TABLE t DETACH PARTITION low",
        "ALTER TABLE t DISABLE TRIGGER USER; DELETE FROM t WHERE id = 1; ALTER TABLE t ENABLE TRIGGER USER",
        "SET session_replication_role = replica; DELETE FROM t WHERE id = 1",
        "UPDATE t SET id = 101 WHERE id = 1",
    ],
)
def test_nothing_slips_past_a_postgres_journal(sandbox, mount, postgres, sqlite, script):
    postgres.execute(
        """CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
           CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (100);
           CREATE TABLE high PARTITION OF t DEFAULT;
           INSERT INTO t VALUES (1, 'a'), (200, 'b')"""
    )
    journal = Journal(sandbox, mount(postgres), postgres)
    journal.follow(sqlite)
    postgres.execute(script)

    journal.follow(sqlite)

    assert sqlite.contents("t") == postgres.contents("t")


def test_a_writers_settings_change_no_key(sandbox, mount, postgres, new_postgres):
    replica = new_postgres("replica")
    postgres.create("t", "day date, x float8, b bytea, j json, a int[], PRIMARY KEY (day, x, b)")
    postgres.execute("INSERT INTO t VALUES ('2000-01-01', 0, '')")
    journal = Journal(sandbox, mount(postgres), postgres)
    journal.follow(replica)
    with closing(postgres.connect()) as writer:
        writer.cursor().execute(
            r"""SET DateStyle = 'SQL, DMY'; SET extra_float_digits = -5; SET bytea_output = escape;
                INSERT INTO t VALUES ('2020-03-02', 0.1::float8 + 0.2, '\xff00', '"\u0000"', '[0:0]={1}')"""
        )

    assert journal.follow(replica)["rows_read"] == 1
    assert replica.rows("SELECT t::text FROM t ORDER BY 1") == postgres.rows(
        "SELECT t::text FROM t ORDER BY 1"
    )


def test_sqlite_rows_that_or_replace_deletes_are_listed(sandbox, mount, sqlite, other_db):
    sqlite.create("t", "id integer PRIMARY KEY, v text", ROWS)
    sqlite.execute("CREATE UNIQUE INDEX folded ON t (lower(v))")
    journal = Journal(sandbox, mount(sqlite), sqlite)
    journal.follow(other_db)

    sqlite.execute("INSERT OR IGNORE INTO t VALUES (3, 'z'); REPLACE INTO t VALUES (4, 'A')")
    sqlite.execute("UPDATE OR REPLACE t SET v = 'B' WHERE id = 3; REPLACE INTO t VALUES (4, 'A')")

    assert journal.changes() == [
        ("delete", 1, "a"),
        ("insert", 4, "A"),
        ("delete", 2, "b"),
        ("update", 3, "B"),
        ("delete", 4, "A"),
        ("insert", 4, "A"),
    ]
    journal.follow(other_db)
    assert other_db.contents("t") == sqlite.contents("t")


@pytest.mark.parametrize("restored", ["shop", "other"])
def test_a_database_that_is_restored_from_a_backup_is_compared_whole(
    sandbox, mount, sqlite, new_sqlite, restored
):
    replica = new_sqlite("other")
    sqlite.create("t", "id integer PRIMARY KEY, v text", ROWS)
    journal = Journal(sandbox, mount(sqlite), sqlite)
    journal.follow(replica)
    path = sandbox.path / f"{restored}.db"
    shutil.copy(path, sandbox.path / "backup")
    sqlite.execute("UPDATE t SET v = 'x' WHERE id = 1")
    journal.follow(replica)
    shutil.copy(sandbox.path / "backup", path)
    sqlite.execute("UPDATE t SET v = 'y' WHERE id = 2")

    journal.follow(replica)

    assert replica.contents("t") == sqlite.contents("t")


def test_a_run_that_the_source_could_not_record_loses_nothing(journal, db, other_db):
    journal.follow(other_db)
    db.execute("UPDATE t SET v = 'x' WHERE id = 1")
    with db.locked("_spoolfs_journals", against_readers=False):
        assert changes_of(journal.follow(other_db, "--set=lock_timeout=100ms")) == (0, 1, 0)
    db.execute("DELETE FROM t WHERE id = 2")

    assert changes_of(journal.follow(other_db)) == (0, 0, 1)
    assert other_db.contents("t") == db.contents("t") and journal.changes() == []


def test_related_tables_are_followed_in_one_transaction(sandbox, journal, db, other_db):
    db.create("child", "id integer PRIMARY KEY, p integer REFERENCES t", [(1, 1), (2, 2)])
    Journal(sandbox, journal.mounted, db, "child")
    keys = (db, other_db, "from=db/.journals", f"to={other_db.folder}", "mode=changes")
    run_job(sandbox, *keys)
    db.execute("DELETE FROM child WHERE p = 1; DELETE FROM t WHERE id = 1")
    db.execute("INSERT INTO t VALUES (4, 'd'); INSERT INTO child VALUES (3, 4)")

    assert changes_of(run_job(sandbox, *keys)) == (2, 0, 2)
    assert other_db.contents("child") == db.contents("child")


def test_a_rejected_row_keeps_its_old_version_until_it_is_deleted(journal, db, other_db):
    keys = ("check.short=length(v) < 3", "max_errors=5", "errors_to=bad", "recycle=yes")
    journal.follow(other_db, *keys)
    db.execute("UPDATE t SET v = 'long' WHERE id = 1")
    journal.follow(other_db, *keys)
    assert other_db.contents("t") == ROWS and other_db.count("bad") == 1

    db.execute("DELETE FROM t WHERE id = 1")
    journal.follow(other_db, *keys[1:])

    assert other_db.contents("t") == ROWS[1:] and other_db.count("bad") == 0


def write_at_random(db, seed, stopping, failures):
    """Each writer has its own keys, so that none waits for another."""
    dice = random.Random(seed)
    try:
        with closing(db.connect()) as connection:
            cursor = connection.cursor()
            while not stopping.is_set():
                cursor.execute("BEGIN IMMEDIATE" if db.engine == "sqlite" else "BEGIN")
                for _ in range(dice.randint(1, 5)):
                    one, other = (seed * 1000 + dice.randrange(300) for _ in range(2))
                    value = f"'{dice.random()}'"
                    is_free = f"NOT EXISTS (SELECT 1 FROM t WHERE id = {other})"
                    statements = [
                        f"INSERT INTO t VALUES ({one}, {value}) ON CONFLICT (id) DO UPDATE SET v = {value}",
                        f"UPDATE t SET id = {other} WHERE id = {one} AND {is_free}",
                        f"DELETE FROM t WHERE id = {one}",
                    ]
                    cursor.execute(dice.choices(statements, (3, 1, 1))[0])
                time.sleep(dice.random() / (500 if db.engine == "sqlite" else 10))
                cursor.execute("ROLLBACK" if dice.random() < 0.1 else "COMMIT")
                time.sleep(0.02)
    except Exception as failure:
        failures.append(failure)


@pytest.mark.concurrency
@pytest.mark.timeout(180)
def test_a_replica_survives_concurrent_writers_and_kills(sandbox, mount, db, other_db):
    db.create("t", "id integer PRIMARY KEY, v text", ROWS)
    mounted = mount(db, other_db, "--state=state")
    journal = Journal(sandbox, mounted, db)
    definition = f"from = {journal.name}\nto = {other_db.folder}\nmode = changes\nevery = 50ms\n"
    (mounted.path / ".jobs/replica.job").write_text(definition)
    stopping, failures = threading.Event(), []
    writers = [threading.Thread(target=write_at_random, args=(db, n, stopping, failures)) for n in (1, 2, 3)]
    for writer in writers:
        writer.start()
    try:
        for kill in range(8):
            time.sleep(0.2 + random.random() / 2)
            mounted.send_signal(signal.SIGKILL)
            assert mounted.has_exited()
            mounted = mount(db, other_db, "--state=state", name=f"mnt{kill}")
        # A run after a kill may compare the whole table, which would hide a change that was lost.
        jobs = JobsFolder(mounted)
        first = json.loads(jobs.read("replica/result.json"))["id"]
        wait_until(
            lambda: json.loads(jobs.read("replica/result.json"))["id"] > first + 10, "ten more runs", 60
        )
    finally:
        stopping.set()
        for writer in writers:
            writer.join()

    assert not failures and db.count("t") > 20
    wait_until(lambda: other_db.contents("t") == db.contents("t"), "the replica has caught up", 60)
    assert "whole table" not in jobs.read(f"replica/runs/{first + 10}/log")
    run_job(sandbox, db, other_db, f"from={db.folder}/t", f"to={other_db.folder}", "compare=yes")


def test_rows_that_a_check_kept_out_arrive_once_it_is_gone(journal, other_db):
    journal.follow(other_db, "check.small=id < 2", "max_errors=5")

    journal.follow(other_db)

    assert other_db.contents("t") == ROWS


def test_a_table_follows_one_journal(sandbox, journal, db, other_db):
    db.create("u", "id integer PRIMARY KEY, v text", [(9, "z")])
    second = Journal(sandbox, journal.mounted, db, "u")
    journal.follow(other_db)

    assert "a table of its own" in refuse_job(sandbox, *second.keys(other_db))
    assert other_db.contents("t") == ROWS


def test_sqlite_rows_displaced_by_rowid_or_hidden_by_a_trigger(sandbox, mount, sqlite, other_db):
    sqlite.create("t", "k text PRIMARY KEY, v integer", [("a", 1), ("b", 2)])
    journal = Journal(sandbox, mount(sqlite), sqlite)
    sqlite.execute("CREATE TRIGGER stop AFTER UPDATE ON t BEGIN SELECT raise(IGNORE); END")
    journal.follow(other_db)

    sqlite.execute("REPLACE INTO t (rowid, k, v) VALUES (1, 'z', 5); UPDATE t SET v = 3 WHERE k = 'b'")

    assert changes_of(journal.follow(other_db)) == (1, 1, 1)
    assert sorted(other_db.contents("t")) == [("b", 3), ("z", 5)]


class TestPostgresTypes:
    def test_a_key_that_changes_only_its_spelling(self, sandbox, mount, postgres, sqlite):
        postgres.execute(
            "CREATE TABLE t (k numeric PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 500)"
        )
        journal = Journal(sandbox, mount(postgres), postgres)
        journal.follow(sqlite)
        postgres.execute("UPDATE t SET k = k * 1.0; UPDATE t SET k = k")

        journal.follow(sqlite)

        assert sorted(sqlite.contents("t")) == sorted(postgres.rows("SELECT k::text FROM t"))

    def test_a_target_that_takes_two_keys_for_one(self, sandbox, mount, postgres, sqlite):
        postgres.create("t", "k text PRIMARY KEY", [("a",)])
        sqlite.create("t", "k text PRIMARY KEY COLLATE NOCASE")
        journal = Journal(sandbox, mount(postgres), postgres)
        journal.follow(sqlite)
        postgres.execute("INSERT INTO t VALUES ('A')")

        assert "collation" in refuse_job(sandbox, *journal.keys(sqlite))

    def test_a_type_that_changes_under_its_entries(self, sandbox, mount, postgres, sqlite):
        postgres.execute(
            """CREATE DOMAIN amount AS int; CREATE TYPE pair AS (a int);
               CREATE TABLE t (id int PRIMARY KEY, n amount, p pair); INSERT INTO t VALUES (1, -1, ROW(1))"""
        )
        journal = Journal(sandbox, mount(postgres), postgres)
        journal.follow(sqlite)

        postgres.execute("UPDATE t SET n = 5; ALTER DOMAIN amount ADD CHECK (VALUE > 0)")
        journal.follow(sqlite)
        postgres.execute("ALTER TYPE pair ADD ATTRIBUTE b int")
        journal.follow(sqlite)

        assert sqlite.contents("t") == [(1, 5, "(1,)")]

    def test_an_identity_that_changes(self, sandbox, mount, postgres):
        postgres.execute(
            """CREATE TABLE t (k text PRIMARY KEY, n int GENERATED ALWAYS AS IDENTITY);
               INSERT INTO t VALUES ('a'); CREATE TABLE copy (LIKE t INCLUDING ALL)"""
        )
        journal = Journal(sandbox, mount(postgres), postgres)
        keys = (postgres, f"from={journal.name}", f"to={postgres.folder}/copy", "mode=changes")
        run_job(sandbox, *keys)
        postgres.execute("UPDATE t SET n = DEFAULT")

        run_job(sandbox, *keys)

        assert postgres.contents("copy") == [("a", 2)]

    def test_an_unlogged_table_is_refused(self, sandbox, mount, postgres):
        postgres.execute("CREATE UNLOGGED TABLE t (id int PRIMARY KEY)")

        with fails_with(errno.EINVAL):
            Journal(sandbox, mount(postgres), postgres)
