"""Jobs with steps, and jobs that read pipes."""

import pytest

from support.checks import assert_same
from support.hosts import host
from support.jobs import JobsFolder, changes_of, refuse_job, rejects_of, run_job
from support.pipes import Pipes, pipe_text
from support.tables import PEOPLE, create_numbered, create_people


def test_steps_run_between_any_two_databases(sandbox, db, other_db):
    create_people(db)
    steps = ["filter id <> 2", "rename name who", "set twice = id * 2", "set half = id / 2.0", "drop city"]

    report = run_job(
        sandbox,
        *(db, other_db, f"from={db.folder}/people", f"to={other_db.folder}/t", "validate=checksum"),
        *(f"step={step}" for step in steps),
    )

    assert report["rows_loaded"] == 2
    assert other_db.contents("t") == [(1, "Ada", 2, 0.5), (3, "Cy", 6, 1.5)]
    assert other_db.primary_key("t") == ["id"]


def test_a_range_fills_a_table_with_values_that_validate(sandbox, db):
    steps = ["step=set r = random()", "step=set at = strftime('%f', 'now')"]

    run_job(sandbox, db, "from=range:1..20000", f"to={db.folder}/t", *steps, "validate=checksum")

    assert db.rows("SELECT count(DISTINCT n), count(DISTINCT r), count(DISTINCT at) FROM t") == [
        (20000, 20000, 1)
    ]


def test_steps_clean_a_file_on_its_way_in(sandbox, db):
    db.create("t", "id integer PRIMARY KEY, first text, last text")
    (sandbox.path / "in.csv").write_text("id,name\n1, Ada Byron \n2,Bo\n3,Cy Young\n")
    keys = [db, "from=./in.csv", f"to={db.folder}/t", "step=trim", 'step=split name on " " into first,last']

    assert 'line 3, name = "Bo" has 1 parts' in refuse_job(sandbox, *keys, "step=drop name")
    assert db.contents("t") == []

    report = run_job(sandbox, *keys, "step=drop name", "max_errors=1")
    assert db.contents("t") == [(1, "Ada", "Byron"), (3, "Cy", "Young")]
    assert [(reject["line"], reject["values"]) for reject in rejects_of(sandbox, report)] == [
        (3, ["2", "Bo"])
    ]


def test_a_job_reads_a_pipe_and_adds_its_own_steps(mount, db):
    create_people(db)
    pipes = Pipes(mount(db))
    jobs = JobsFolder(pipes.mounted)
    pipes.write("loud", f"{db.folder}/people", "set name = upper(name)")
    jobs.tell("j.job", f"from = .pipes/loud\nto = {db.folder}\nstep = filter name <> 'BO'\n")

    report = jobs.run("j step='drop city'")

    assert report["state"] == "done", report["error"]
    assert db.contents("loud") == [(1, "ADA"), (3, "CY")]


def test_a_run_reads_a_pipe_from_a_local_file(sandbox):
    (sandbox.path / "odd.pipe").write_text(pipe_text("range:1..9", "filter n % 2"))

    run_job(sandbox, "from=./odd.pipe", "to=./odd.csv", "order=n:desc", "limit=2")

    assert (sandbox.path / "odd.csv").read_text() == "n\n9\n7\n"


@pytest.mark.concurrency
@pytest.mark.parametrize("keys", [["shards=4"], ["shards=4", "commit=shard", "mode=append"]])
def test_steps_run_on_every_shard(sandbox, db, other_db, keys):
    create_numbered(db, 20_000)
    other_db.create("t", "id integer PRIMARY KEY")
    steps = ["step=filter id % 2", "step=set id = -id", "step=keep id"]

    run_job(sandbox, db, other_db, f"from={db.folder}/numbered", f"to={other_db.folder}/t", *steps, *keys)

    assert_same(other_db.contents("t"), [(n,) for n in range(-19_999, 0, 2)])


@pytest.mark.concurrency
def test_a_sort_orders_all_the_parts_of_an_export(sandbox, db):
    create_numbered(db, 9000)
    keys = [db, f"from={db.folder}/numbered", "to=./out/", "step=keep id", "step=sort id:desc", "shards=3"]

    assert "needs all rows" in refuse_job(sandbox, *keys, "split=shard")
    run_job(sandbox, *keys, "split_rows=4000")

    parts = [path.read_text().split()[1:] for path in sorted((sandbox.path / "out").glob("*.csv"))]
    assert_same([int(n) for part in parts for n in part], list(range(9000, 0, -1)))


def test_steps_apply_to_each_table_of_a_schema(sandbox, db, other_db):
    create_people(db, "a")
    create_people(db, "b")

    report = run_job(sandbox, db, other_db, f"from={db.folder}", f"to={other_db.folder}", "step=keep id")

    assert len([line for line in report["left_out"] if "foreign keys" in line]) == 2
    assert other_db.contents("a") == other_db.contents("b") == [(1,), (2,), (3,)]


def test_a_step_that_fails_leaves_the_table_as_it_was(sandbox, db):
    create_people(db)
    steps = ["step=rename n id", "step=set name = json(iif(id < 9000, 1, 'x'))", "step=set city = NULL"]

    assert "step 2" in refuse_job(sandbox, db, "from=range:1..9000", f"to={db.folder}/people", *steps)
    assert db.contents("people") == PEOPLE


def test_a_cursor_follows_the_source_and_not_the_result(sandbox, db, other_db):
    create_people(db)
    keys = [db, other_db, f"from={db.folder}/people", f"to={other_db.folder}/t", "cursor=id", "mode=append"]
    steps = ["step=set id = id * 100", "step=keep id"]

    for step in ("limit 1", "distinct name"):
        assert "reads only some rows" in refuse_job(sandbox, *keys, f"step={step}")
    run_job(sandbox, *keys, *steps)
    db.execute("INSERT INTO people VALUES (4, 'Di', NULL)")

    assert run_job(sandbox, *keys, *steps)["rows_loaded"] == 1
    assert other_db.contents("t") == [(100,), (200,), (300,), (400,)]


def test_a_replica_loses_a_row_that_a_filter_no_longer_passes(sandbox, mount, db, other_db):
    create_people(db)
    journal = f"db/.journals/{db.schema}.people"
    (mount(db).path / journal).mkdir()
    keys = [db, other_db, f"from={journal}", f"to={other_db.folder}/t", "mode=changes"]
    steps = ["step=filter city IS NOT NULL", "step=set name = upper(name)"]

    run_job(sandbox, *keys, *steps)
    db.execute("UPDATE people SET city = CASE id WHEN 2 THEN 'Rome' END WHERE id < 3")

    assert changes_of(run_job(sandbox, *keys, *steps)) == (1, 0, 1)
    assert other_db.contents("t") == [(2, "BO", "Rome"), (3, "CY", "Oslo")]


def test_a_dry_run_tries_the_steps_and_changes_nothing(sandbox, db):
    create_people(db)
    keys = [db, f"from={db.folder}/people", f"to={db.folder}/t", "dry_run=yes"]

    assert 'no column "nope"' in refuse_job(sandbox, *keys, "step=keep nope")
    run_job(sandbox, *keys, "step=keep id")
    assert db.tables() == ["people"]


@pytest.mark.concurrency
def test_pipes_travel_with_a_remote_job(sandbox, mount, sqlite, postgres):
    create_people(sqlite)
    with host(sandbox, "far", sqlite, postgres):
        pipes = Pipes(mount(sqlite))
        pipes.write("more", "range:7..8", "rename n id")
        pipes.write("ids", "shop/main/people", "keep id", "concat .pipes/more")

        report = JobsFolder(pipes.mounted).run("j from=.pipes/ids to=pg/public host=far")

    assert report["state"] == "done", report["error"]
    assert postgres.contents("ids") == [(1,), (2,), (3,), (7,), (8,)]


@pytest.mark.parametrize("exists", [True, False])
def test_a_step_leaves_the_values_of_json_lines_as_they_are(sandbox, postgres, exists):
    values = ["null", '"123"', '"s"', "true", "1.50", '{"a": 1}']
    lines = [f'{{"id": {n}, "o": {value}, "b": "\\\\x00"}}' for n, value in enumerate(values)]
    (sandbox.path / "in.jsonl").write_text("\n".join([*lines, '{"id": 9}\n']))

    for table, steps in {"plain": [], "stepped": ["step=filter id >= 0"]}.items():
        if exists:
            postgres.create(table, "id integer, o jsonb, b bytea")
        run_job(sandbox, postgres, "from=./in.jsonl", f"to=pg/public/{table}", "validate=checksum", *steps)

    assert postgres.rows("SELECT t::text FROM stepped t") == postgres.rows("SELECT t::text FROM plain t")


def test_a_column_of_mixed_kinds_becomes_text(sandbox, postgres):
    postgres.create("t", "n text", [("null",), ("abc",)])

    run_job(sandbox, postgres, "from=pg/public/t", "to=pg/public/u", "step=concat range:1..1")

    assert postgres.rows("SELECT n FROM u") == [("null",), ("abc",), ("1",)]


def test_a_pipe_and_its_job_keep_their_own_keys(sandbox, postgres):
    postgres.create("t", "v numeric(5,2)")
    (sandbox.path / "in.csv").write_text("v\n1.239\n")
    (sandbox.path / "p.pipe").write_text(pipe_text("./in.csv", strict="no"))
    keys = [postgres, "from=./p.pipe", "to=pg/public/t"]

    assert "1.239" in refuse_job(sandbox, *keys)
    assert "p.pipe reads its files" in refuse_job(sandbox, *keys, "delimiter=;")


def test_a_pipe_over_a_journal_keeps_a_replica(sandbox, mount, sqlite, postgres):
    create_people(sqlite)
    (mount(sqlite).path / "shop/.journals/main.people").mkdir()
    (sandbox.path / "p.pipe").write_text(pipe_text("shop/.journals/main.people", "keep id"))

    run_job(sandbox, sqlite, postgres, "from=./p.pipe", "to=pg/public", "mode=changes")

    assert postgres.contents("p") == [(1,), (2,), (3,)]
