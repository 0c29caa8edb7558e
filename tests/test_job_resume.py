"""Jobs that commit table by table or shard by shard, and go on after an interruption."""

import os
import signal

import pytest

from support.checks import assert_same
from support.jobs import by_table, job_in_background, locked, refuse_job, run_job, try_job, wait_for_backend
from support.waiting import wait_until

ROWS = 4000
pytestmark = pytest.mark.concurrency


def own_tables(db):
    return [table for table in db.tables() if table.startswith("_spoolfs_")]


def block(db, table, value):
    """Makes the table refuse one id, until `unblock`."""
    db.create("blocked", "id integer", [(value,)])
    if db.engine == "sqlite":
        db.execute(
            f"""CREATE TRIGGER guard BEFORE INSERT ON {table} WHEN NEW.id IN blocked
                BEGIN SELECT raise(ABORT, 'blocked'); END"""
        )
    else:
        db.execute(
            f"""CREATE FUNCTION guard() RETURNS trigger LANGUAGE plpgsql AS
                $$BEGIN IF NEW.id IN (TABLE blocked) THEN RAISE 'blocked'; END IF; RETURN NEW; END$$;
                CREATE TRIGGER guard BEFORE INSERT ON {table} FOR EACH ROW EXECUTE FUNCTION guard()"""
        )


def unblock(db):
    db.execute("DELETE FROM blocked")


@pytest.fixture
def big(db):
    db.create("t", "id integer PRIMARY KEY, note text")
    db.fill("t", ROWS, "n, 'two\nlines ' || n")
    return db


@pytest.fixture
def big_file(sandbox):
    path = sandbox.path / "t.csv"
    path.write_text("id,note\n" + "".join(f'{n},"two\nlines {n}"\n' for n in range(1, ROWS + 1)))
    return path


@pytest.mark.parametrize("key", ["PRIMARY KEY", ""], ids=["keyed", "keyless"])
def test_shards_load_side_by_side_into_a_new_table(sandbox, db, other_db, key):
    db.create("t", f"id integer {key}, note text")
    db.fill("t", ROWS, "n * 3 - 100, 'note ' || n")

    for mode in ("create", "replace"):
        report = run_job(
            sandbox,
            db,
            other_db,
            "from=db",
            "to=other",
            "commit=shard",
            "shards=5",
            "workers=3",
            "validate=checksum",
        )
        assert by_table(report, "mode") == {"t": mode} and report["rows_loaded"] == ROWS

    assert_same(other_db.contents("t"), db.contents("t"))
    assert other_db.engine == "sqlite" or other_db.value("SELECT count(DISTINCT xmin::text) FROM t") == 5
    assert other_db.primary_key("t") == db.primary_key("t") and other_db.tables() == ["t"]


def test_a_sequence_ends_past_the_keys_of_every_shard(sandbox, postgres, big_file):
    postgres.create("t", "id serial PRIMARY KEY, note text")

    run_job(sandbox, postgres, "from=./t.csv", "to=pg", "commit=shard", "shards=8", "workers=4")

    assert postgres.value("INSERT INTO t (note) VALUES ('') RETURNING id") == ROWS + 1


@pytest.mark.parametrize("origin", ["db", "./t.csv"])
@pytest.mark.parametrize("mode", ["append", "replace"])
def test_resume_loads_no_shard_twice(sandbox, big, big_file, other_db, origin, mode):
    other_db.create("t", "id integer, note text")
    block(other_db, "t", ROWS - 5)
    job = (
        big,
        other_db,
        f"from={origin}",
        "to=other",
        "commit=shard",
        f"mode={mode}",
        "workers=1",
        "shards=4",
    )

    first = try_job(sandbox, *job)
    assert (
        by_table(first, "state") == {"t": "partial"}
        and 0 < first["rows_loaded"] == other_db.count("t") < ROWS
    )
    unblock(other_db)
    second = run_job(sandbox, *job, "resume=yes", "shards=7", "workers=2")

    assert first["rows_loaded"] + second["rows_loaded"] == ROWS
    assert_same(other_db.contents("t"), big.contents("t"))
    assert own_tables(other_db) == []


def test_resume_refuses_a_changed_file_and_changed_keys(sandbox, db, big_file):
    db.create("t", "id integer, note text")
    block(db, "t", ROWS)
    job = (db, "from=./t.csv", "to=db", "commit=shard", "mode=append", "workers=1", "shards=4", "resume=yes")
    loaded = try_job(sandbox, *job)["rows_loaded"]
    unblock(db)

    for key in ("skip=1", "date_format=%d", "strict=no", "param.x=1", "commit=table"):
        assert "a key of the job has changed" in refuse_job(sandbox, *job, key)
    os.utime(big_file, (1, 1))
    assert "t.csv or a key" in refuse_job(sandbox, *job)
    assert db.count("t") == loaded


def test_shards_without_a_key_start_over_or_refuse_to_resume(sandbox, db, other_db):
    for side in (db, other_db):
        side.create("t", "id integer, note text")
    db.fill("t", ROWS, "n, 'note ' || n")
    block(other_db, "t", ROWS)
    job = (db, other_db, "from=db", "to=other", "commit=shard", "workers=1", "shards=4")

    refuse_job(sandbox, *job, "mode=append")
    assert "not ranges of a key" in refuse_job(sandbox, *job, "mode=append", "resume=yes")
    refuse_job(sandbox, *job)
    unblock(other_db)
    run_job(sandbox, *job, "resume=yes")

    assert_same(other_db.contents("t"), db.contents("t"))


@pytest.mark.parametrize(
    "again", [["commit=shard", "resume=yes"], ["commit=shard"], [], ["create=no"]], ids=str
)
def test_a_table_that_an_interrupted_run_made_still_gets_its_key(sandbox, sqlite, postgres, again):
    sqlite.create("t", "id integer PRIMARY KEY, v integer")
    sqlite.fill("t", ROWS, f"n, iif(n = {ROWS}, 'word', n)")
    job = (sqlite, postgres, "from=shop", "to=pg", "workers=1", "shards=4")
    assert "word" in refuse_job(sandbox, *job, "commit=shard")
    sqlite.execute("UPDATE t SET v = 0 WHERE v = 'word'")

    run_job(sandbox, *job, *again)

    assert postgres.count("t") == ROWS and postgres.primary_key("t") == ["id"] and postgres.tables() == ["t"]


def test_resume_after_a_kill_skips_the_tables_that_were_committed(sandbox, mount, sqlite, postgres):
    for side in (sqlite, postgres):
        side.create("a", "v integer")
        side.create("b", "v integer")
    sqlite.execute("INSERT INTO a VALUES (1); INSERT INTO b VALUES (2)")
    job = (
        sqlite,
        postgres,
        "from=shop",
        "to=pg",
        "commit=table",
        "mode=append",
        "workers=1",
        "before=INSERT INTO a VALUES (0)",
    )

    with locked(postgres, "b"), job_in_background(sandbox, *job) as process:
        wait_until(lambda: postgres.count("a") == 2, "the first table commits")
        wait_for_backend(postgres, "wait_event_type = 'Lock'")
        process.send_signal(signal.SIGKILL)
    assert len(own_tables(postgres)) == 1 and mount(postgres).list() == ["a.csv", "b.csv"]
    report = run_job(sandbox, *job, "resume=yes")

    assert by_table(report, "state") == {"a": "skipped", "b": "committed"}
    assert (postgres.contents("a"), postgres.contents("b"), own_tables(postgres)) == (
        [(0,), (1,)],
        [(2,)],
        [],
    )


def test_marks_belong_to_their_tables_however_the_job_is_spelled(sandbox, sqlite, new_sqlite, other_db):
    twin = new_sqlite("twin")
    for table in "pqz":
        for side in (sqlite, twin):
            side.create(table, "id integer", [(1,)])
        other_db.create(table, "id integer")
    block(other_db, "q", 1)
    job = (sqlite, twin, other_db, "commit=table", "mode=append", "workers=1")

    refuse_job(sandbox, *job, "from=shop", "to=other", "include=p,q")
    unblock(other_db)
    run_job(sandbox, *job, "from=shop", "to=other", "include=z")
    assert "unfinished job from shop/main/p" in refuse_job(
        sandbox, *job, "from=twin", "to=other", "resume=yes"
    )
    run_job(sandbox, *job, "from=twin", "to=other", "include=p,z")
    run_job(sandbox, *job, "from=shop/main/[pq]", f"to={other_db.folder}/", "resume=yes")

    assert [other_db.count(table) for table in "pqz"] == [2, 1, 2] and own_tables(other_db) == []


@pytest.mark.parametrize(
    "name, text, cause",
    [
        ("t.csv", "id\n" + "1\n" * 50, "would erase it"),
        ("t.csv", "id,nose\n" + "1,a\n" * 50, "nose"),
        ("t.jsonl", "\n" * 50, "the file is empty"),
    ],
    ids=["missing column", "unknown column", "no rows"],
)
def test_shards_refuse_what_a_whole_load_would_before_they_empty_the_table(sandbox, big, name, text, cause):
    (sandbox.path / name).write_text(text)

    assert cause in refuse_job(sandbox, big, f"from=./{name}", "to=db", "commit=shard", "shards=2")
    assert big.count("t") == ROWS and own_tables(big) == []


def test_a_table_that_refers_to_itself_reloads_under_commit_shard(sandbox, sqlite, other_db):
    sqlite.create("t", "id integer PRIMARY KEY, boss integer REFERENCES t (id)")
    sqlite.fill("t", 100, "n, 101 - n")

    for _ in range(2):
        run_job(sandbox, sqlite, other_db, "from=shop", "to=other", "commit=shard", "shards=4")

    assert other_db.contents("t") == sqlite.contents("t")


def test_a_new_foreign_key_does_not_wait_for_a_trigger_of_the_same_job(sandbox, sqlite, postgres):
    for side in (sqlite, postgres):
        side.create("parent", "id integer PRIMARY KEY, v integer", [(1, 0)])
        side.create("audited", "v integer", [(1,)])
    sqlite.create("child", "parent integer REFERENCES parent (id)")
    sqlite.fill("child", 50000, "1")
    postgres.execute(
        """CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS
               'BEGIN UPDATE parent SET v = v + 1; PERFORM pg_sleep(0.5); RETURN NEW; END';
           CREATE TRIGGER audit BEFORE INSERT ON audited FOR EACH ROW EXECUTE FUNCTION audit()"""
    )

    run_job(
        sandbox,
        sqlite,
        postgres,
        "from=shop",
        "to=pg",
        "exclude=parent",
        "commit=table",
        "workers=2",
        "lock_timeout=5s",
    )

    assert postgres.count("child") == 50000
