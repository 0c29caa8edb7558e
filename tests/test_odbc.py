"""What is particular to ODBC, through Debian's drivers for three databases."""

import json

import pytest

from support.checks import assert_same
from support.jobs import refuse_job, run_job
from support.more_databases import through_odbc
from support.tables import PEOPLE, PEOPLE_CSV, create_people

pytestmark = pytest.mark.release_only


@pytest.fixture(params=["sqlite", "postgres", "mysql"])
def odbc(request):
    return request.getfixturevalue(f"new_odbc_{request.param}")("db")


def test_a_data_source_is_found_by_its_name(mount, sqlite, sandbox):
    create_people(sqlite)
    (sandbox.path / "odbc.ini").write_text(f"[stock]\nDriver = SQLite3\nDatabase = {sqlite.path}\n")
    sandbox.env["ODBCINI"] = str(sandbox.path / "odbc.ini")

    assert mount("odbc:stock").read("stock/main/people.csv") == PEOPLE_CSV
    result = mount.refuse("odbc:Driver=None;PWD=sesame")
    assert "odbc.ini" in result.stderr and "sesame" not in result.stderr


def test_typed_values_go_there_and_back(sandbox, new_postgres, odbc):
    pg = new_postgres("pg")
    pg.execute(
        """CREATE TABLE t (id integer PRIMARY KEY, n numeric(12,3), f float8, b boolean, d date, t time,
           at timestamp, instant timestamptz, v varchar(20));
           INSERT INTO t SELECT n, n / 8.0, 1.0 / n, n % 2 = 0, date '2020-01-01' + n, time '10:00:00.25',
           timestamp '2020-01-01 00:00:00.000001', timestamptz '2020-01-01 12:00+02', 'é' || n
           FROM generate_series(1, 2500) n;
           INSERT INTO t (id) VALUES (0); CREATE TABLE back (LIKE t)"""
    )

    run_job(sandbox, pg, odbc, "from=pg/public/t", f"to={odbc.folder}", "validate=checksum")
    run_job(sandbox, pg, odbc, f"from={odbc.folder}/t", "to=pg/public/back", "validate=checksum")

    assert_same(pg.contents("back"), pg.contents("t"))


def test_selections_and_queries(mount, odbc, sandbox):
    create_people(odbc)
    mounted = mount(odbc)
    (sandbox.path / "q.sql").write_text("SELECT id FROM people WHERE name = :name")

    assert mounted.read("@where=city IS NULL/@columns=id/people.csv") == "id\n2\n"
    assert mounted.read("@find=name:Cy/@columns=id/people.csv") == "id\n3\n"
    assert mounted.read("@order=id:desc/@offset=1/@limit=1/@columns=id/people.csv") == "id\n2\n"
    run_job(sandbox, odbc, "from=./q.sql", "to=./q.csv", "param.name=Bo")
    assert (sandbox.path / "q.csv").read_text() == "id\n2\n"


def test_a_replace_that_would_cascade_is_refused(mount, odbc):
    create_people(odbc)
    odbc.create("pets", "id integer, owner integer REFERENCES people (id) ON DELETE CASCADE", [(1, 1)])

    assert "mode=upsert" in mount(odbc).refuse("people.csv", PEOPLE_CSV)
    assert odbc.contents("pets") == [(1, 1)]


def test_a_new_table_whose_load_fails_is_not_left(sandbox, odbc, new_sqlite):
    source = new_sqlite("shop")
    create_people(source)
    keys = [source, odbc, "from=shop/main/people", f"to={odbc.folder}"]

    refuse_job(sandbox, *keys, "expect_rows=9")
    assert odbc.tables() == []
    assert "odbc driver has no mode=sync" in refuse_job(sandbox, *keys, "mode=sync")
    run_job(sandbox, *keys)
    assert odbc.contents("people") == PEOPLE


def test_it_reconnects_after_a_restart(mount, disposable_postgres, odbc_drivers):
    create_people(disposable_postgres)
    mounted = mount(through_odbc(disposable_postgres))
    assert mounted.read("people.csv") == PEOPLE_CSV

    disposable_postgres.server.restart()

    assert mounted.read("people.csv") == PEOPLE_CSV


def test_mariadb_s_own_types_are_read_as_what_they_are(mount, new_odbc_mysql):
    db = new_odbc_mysql("db")
    db.create(
        "t", "b bit(1), f float, at timestamp NULL", [(1, 16777216, "2020-01-02 03:04:05"), (0, 0.1, None)]
    )
    db.create("partly", "a integer, b integer INVISIBLE")
    mounted = mount(db)

    assert mounted.read("t.csv") == "b,f,at\nt,16777216,2020-01-02 03:04:05+00\nf,0.1,\n"
    assert "invisible" in mounted.refuse("partly.csv", "a\n1\n")


def test_text_among_sqlite_s_numbers_is_read_as_it_is(mount, new_odbc_sqlite):
    db = new_odbc_sqlite("db")
    db.create("t", "f real", [("n/a",), (1 / 3,)])

    assert mount(db).read("t.csv") == "f\nn/a\n0.3333333333333333\n"


def test_a_namesake_in_another_schema_is_not_cascaded_into(mount, new_odbc_postgres):
    db = new_odbc_postgres("db")
    create_people(db)
    db.execute(
        """CREATE SCHEMA old; CREATE TABLE old.people (id integer REFERENCES public.people ON DELETE CASCADE);
           INSERT INTO old.people VALUES (1)"""
    )

    assert "foreign key" in mount(db).refuse("people.csv", PEOPLE_CSV)
    assert db.rows("SELECT * FROM old.people") == [(1,)]


@pytest.mark.parametrize("kind", ["float(5,2)", "enum('a', 'b')", "set('a', 'b')", "year", "binary(4)"])
def test_a_column_that_mariadb_would_coerce_needs_its_own_driver(mount, new_odbc_mysql, kind):
    db = new_odbc_mysql("db")
    db.create("t", f"id integer, v {kind}")
    mounted = mount(db)

    assert "mysql://" in mounted.refuse("t.csv", "id,v\n1,\n")
    mounted.load("@mode=append/t.csv", "id\n1\n")
    mounted.load("@strict=no/@mode=append/t.csv", "id,v\n2,\n")
    assert db.contents("t") == [(1, None), (2, None)]


@pytest.mark.parametrize("ending, rows", [("", "3\n2\n1\n"), (" LIMIT 2", "3\n2\n")])
def test_a_query_keeps_its_order(sandbox, odbc, ending, rows):
    create_people(odbc)
    (sandbox.path / "q.sql").write_text(f"SELECT id FROM people ORDER BY id DESC{ending}")

    run_job(sandbox, odbc, "from=./q.sql", "to=./q.csv")

    assert (sandbox.path / "q.csv").read_text() == "id\n" + rows


def test_sqlite_s_values_are_not_cut(mount, new_odbc_sqlite):
    db = new_odbc_sqlite("db")
    db.create("t", "words text, n integer", [("a\0b", 1 / 3), ("", 2**63 - 1)])

    first, second = map(json.loads, mount(db).read("t.jsonl").splitlines())

    assert (first, second) == ({"words": "a\0b", "n": 1 / 3}, {"words": "", "n": 2**63 - 1})


def test_a_sqlite_file_in_utf_16_is_refused(mount, sh, sandbox, mariadb_server):
    sh("sqlite3 wide.db 'PRAGMA encoding = \"UTF-16\"; CREATE TABLE t (a text)'")

    assert "UTF-16" in mount.refuse(f"wide=odbc:Driver=SQLite3;Database={sandbox.path}/wide.db").stderr
