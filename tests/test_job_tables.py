"""Jobs between tables: what they select, create, replace and validate."""

import json

import pytest

from support.jobs import by_table, refuse_job, run_job, try_job

SHOP = """
    CREATE TABLE zone (id integer PRIMARY KEY, name varchar(20) NOT NULL DEFAULT 'none', UNIQUE (name));
    CREATE TABLE buyer (id integer PRIMARY KEY, zone integer REFERENCES zone (id),
                        boss integer REFERENCES buyer (id));
    CREATE TABLE asked (id integer PRIMARY KEY,
                        buyer integer NOT NULL REFERENCES buyer (id) ON DELETE CASCADE,
                        total numeric(8, 2) CHECK (total >= 0));
    CREATE INDEX asked_by_buyer ON asked (buyer);
    CREATE VIEW large AS SELECT * FROM asked WHERE total > 10;
    INSERT INTO zone VALUES (1, 'north'), (2, 'south');
    INSERT INTO buyer VALUES (2, 2, NULL), (1, 1, 2);
    INSERT INTO asked VALUES (1, 1, 5.25), (2, 2, 20.5), (3, 2, NULL);
"""
TABLES = ["asked", "buyer", "zone"]


@pytest.fixture
def copy(sandbox, db, other_db):
    db.execute(SHOP)
    return lambda *keys, how=run_job: how(
        sandbox, db, other_db, "from=" + db.folder, "to=" + other_db.folder, *keys
    )


def everything(db):
    return {table: db.contents(table) for table in db.tables()}


def refuses(db, statement):
    if db.engine == "sqlite":
        db.execute("PRAGMA foreign_keys = ON")
    with pytest.raises(Exception, match="(?i)constraint"):
        db.execute(statement)
    return True


@pytest.mark.parametrize("commit", ["job", "table", "shard"])
def test_a_schema_arrives_with_its_keys_checks_defaults_and_indexes(copy, db, other_db, commit):
    report = copy("validate=checksum", f"commit={commit}")

    assert everything(other_db) == everything(db)
    assert by_table(report, "rows_loaded") == {"asked": 3, "buyer": 2, "zone": 2}
    assert set(by_table(report, "mode").values()) == {"create"}
    assert report["left_out"] == ['view "large"']
    assert "asked_by_buyer" in other_db.indexes("asked")
    assert refuses(other_db, "INSERT INTO asked VALUES (9, 9, 1)")
    assert refuses(other_db, "INSERT INTO asked VALUES (9, 1, -1)")
    assert refuses(other_db, "INSERT INTO zone VALUES (9, 'north')")
    other_db.execute("INSERT INTO zone (id) VALUES (9)")
    assert other_db.value("SELECT name FROM zone WHERE id = 9") == "none"


@pytest.mark.parametrize("keys", [["commit=job"], ["commit=table"], ["mode=truncate"]], ids=str)
def test_running_again_replaces_tables_that_refer_to_each_other(copy, db, other_db, keys):
    copy()
    db.execute(
        "DELETE FROM asked WHERE buyer = 1; DELETE FROM buyer WHERE id = 1; DELETE FROM zone WHERE id = 1"
    )

    copy(*keys)

    assert everything(other_db) == everything(db)
    assert refuses(other_db, "INSERT INTO asked VALUES (9, 1, 1)")


@pytest.mark.parametrize("commit", ["job", "table"])
def test_a_cycle_that_is_not_deferrable_is_created_replaced_and_appended_to(
    sandbox, postgres, other_db, commit
):
    postgres.execute(
        """CREATE TABLE hen (id int PRIMARY KEY, egg int NOT NULL);
           CREATE TABLE egg (id int PRIMARY KEY, hen int NOT NULL REFERENCES hen);
           INSERT INTO hen VALUES (1, 1); INSERT INTO egg VALUES (1, 1);
           ALTER TABLE hen ADD FOREIGN KEY (egg) REFERENCES egg"""
    )
    job = (postgres, other_db, "from=pg/public", "to=other", f"commit={commit}")
    move = (
        "WITH moved AS (UPDATE hen SET id = id + 1, egg = egg + 1) UPDATE egg SET id = id + 1, hen = hen + 1"
    )

    run_job(sandbox, *job)
    postgres.execute(move)
    run_job(sandbox, *job)
    postgres.execute(move)
    run_job(sandbox, *job, "mode=append")

    assert everything(other_db) == {"egg": [(2, 2), (3, 3)], "hen": [(2, 2), (3, 3)]}
    assert refuses(other_db, "INSERT INTO hen VALUES (7, 7)") and refuses(
        other_db, "INSERT INTO egg VALUES (7, 7)"
    )


def test_a_broken_key_in_the_last_table_leaves_every_table_as_it_was(sandbox, sqlite, other_db):
    sqlite.execute(SHOP)
    job = (sqlite, other_db, "from=shop/main", "to=other")
    run_job(sandbox, *job)
    before = everything(other_db)
    sqlite.execute("INSERT INTO zone VALUES (3, 'east'); INSERT INTO asked VALUES (4, 77, 1)")

    report = try_job(sandbox, *job)

    assert report["state"] == "failed" and "77" in report["error"] and "asked" in report["error"]
    assert report["rows_loaded"] == 0 and set(by_table(report, "state").values()) == {"pending"}
    assert everything(other_db) == before


def test_include_and_exclude_take_globs_and_a_key_to_a_missing_table_is_listed(copy, other_db):
    report = copy("include=a*,b*", "exclude=buy?r")

    assert other_db.tables() == ["asked"]
    assert len(report["left_out"]) == 1 and "neither in the job nor in the target" in report["left_out"][0]


def test_compare_finds_a_changed_cell_a_missing_row_and_a_missing_table(copy, other_db):
    loaded = copy("validate=checksum")
    assert by_table(copy("compare=yes"), "checksum") == by_table(loaded, "checksum")

    other_db.execute("UPDATE zone SET name = 'North' WHERE id = 1; DELETE FROM asked WHERE id = 3")
    report = copy("compare=yes", how=try_job)

    assert report["state"] == "failed"
    assert by_table(report, "state") == {"asked": "different", "buyer": "equal", "zone": "different"}
    assert by_table(report, "detail")["asked"] == "the source has 3 rows, and the target 2"
    other_db.execute("DROP TABLE asked")
    assert "no such table" in by_table(copy("compare=yes", how=try_job), "detail")["asked"]
    assert other_db.tables() == ["buyer", "zone"]


@pytest.mark.parametrize(
    "validate, action",
    [("checksum", "NEW.v := 'x'; RETURN NEW"), ("count", "RETURN NULL")],
    ids=["changed", "lost"],
)
def test_validation_fails_before_the_commit(sandbox, sqlite, postgres, validate, action):
    sqlite.create("t", "v text", [("new",)])
    postgres.create("t", "v text", [("old",)])
    postgres.execute(
        f"""CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN {action}; END$$;
            CREATE TRIGGER meddle BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION meddle()"""
    )
    job = (sqlite, postgres, "from=shop/main/t", "to=pg/public", f"validate={validate}")

    assert "trigger" in refuse_job(sandbox, *job)
    assert postgres.contents("t") == [("old",)]
    run_job(sandbox, *job, "triggers=no")
    assert postgres.contents("t") == [("new",)]


def test_what_is_left_out_is_listed(sandbox, postgres, sqlite):
    postgres.execute(
        """CREATE TABLE t (id serial PRIMARY KEY, v text DEFAULT md5('x') CHECK (v ~ '^[a-z0-9]+$'),
                           tags int[]);
           CREATE INDEX by_tags ON t USING gin (tags); CREATE SEQUENCE tickets; CREATE VIEW seen AS TABLE t;
           CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
           CREATE TRIGGER stamped BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION stamp()"""
    )

    left_out = run_job(sandbox, postgres, sqlite, "from=pg", "to=shop")["left_out"]

    words = [
        'view "seen"',
        'function "stamp"',
        'trigger "stamped"',
        "by_tags",
        "tickets",
        "t_v_check",
        "default",
    ]
    assert [sum(word in line for line in left_out) for word in words] == [1] * len(words), left_out
    assert len(left_out) == len(words)


def test_partitions_are_copied_once_and_can_be_named(sandbox, postgres, new_postgres):
    postgres.execute(
        """CREATE TABLE sale (id serial, year int, place text) PARTITION BY LIST (year);
           CREATE TABLE y1 PARTITION OF sale FOR VALUES IN (1);
           CREATE TABLE y2 PARTITION OF sale FOR VALUES IN (2) PARTITION BY LIST (place);
           CREATE TABLE eu PARTITION OF y2 FOR VALUES IN ('eu');
           INSERT INTO sale (year, place) VALUES (1, 'us'), (2, 'eu'), (2, 'eu')"""
    )
    other = new_postgres("other")

    assert by_table(
        run_job(sandbox, postgres, other, "from=pg/public", "to=other/public"), "rows_loaded"
    ) == {"sale": 3}
    run_job(
        sandbox, postgres, other, "from=pg/public/sale/y2/eu", "to=other/public/sale/y2/eu", "mode=append"
    )
    run_job(sandbox, postgres, other, "from=pg/public/sale/*", "to=other/public/flat")

    assert [other.count(table) for table in ("sale", "y1", "eu", "flat")] == [5, 1, 4, 3]
    assert other.value("INSERT INTO sale (year) VALUES (1) RETURNING id") == 4


def test_a_whole_source_keeps_its_schemas_and_the_keys_between_them(sandbox, postgres, new_postgres, sqlite):
    postgres.execute(
        """CREATE SCHEMA hr; CREATE TABLE hr.staff (id int PRIMARY KEY); INSERT INTO hr.staff VALUES (1);
           CREATE TABLE desk (staff int REFERENCES hr.staff); INSERT INTO desk VALUES (1)"""
    )
    other = new_postgres("other")

    run_job(sandbox, postgres, other, "from=pg", "to=other")
    run_job(sandbox, postgres, sqlite, "from=pg", "to=shop")

    assert other.value("SELECT count(*) FROM hr.staff") == sqlite.count("staff") == 1
    assert refuses(other, "INSERT INTO desk VALUES (2)") and refuses(sqlite, "INSERT INTO desk VALUES (2)")


@pytest.mark.parametrize("connections", [1, 8])
def test_a_copy_within_one_source_selects_and_renames(sandbox, db, connections):
    db.execute(SHOP)

    run_job(
        sandbox,
        db,
        f"--max-connections={connections}",
        f"from={db.folder}/@columns=id,total/asked.csv",
        f"to={db.folder}/Some Asked",
        "where=total > CAST(:least AS integer)",
        "param.least=10",
        "names=snake",
    )

    assert db.contents("some_asked") == [(2, 20.5)]
    assert db.primary_key("some_asked") == ["id"]


def test_query_files_name_their_targets_and_take_parameters(sandbox, db, other_db):
    db.execute(SHOP)
    folder = sandbox.path / "queries"
    folder.mkdir()
    (folder / f"{other_db.schema}.named.sql").write_text("SELECT id FROM zone WHERE name = :name;\n")
    (folder / "totals.sql").write_text("SELECT buyer, count(*) AS n FROM asked GROUP BY buyer")
    job = (db, other_db, "from=./queries", "to=other")

    assert "source=NAME" in refuse_job(sandbox, *job)
    assert "param.name=" in refuse_job(sandbox, *job, "source=db")
    run_job(sandbox, *job, "source=db", "param.name=south")
    assert everything(other_db) == {"named": [(2,)], "totals": [(1, 1), (2, 2)]}
    run_job(sandbox, *job, "source=db", "param.name=' OR ''='")
    assert other_db.count("named") == 0


def test_hooks_run_inside_the_transaction(copy, other_db):
    other_db.create("audit", "note text")
    before = "before=INSERT INTO audit VALUES (:who)"

    assert "after: " in copy(before, "param.who=a", "after=SELECT * FROM nowhere", how=refuse_job)
    assert "before: " in copy("before=COMMIT", how=refuse_job)
    assert everything(other_db) == {"audit": []}
    copy(before, "param.who=it's", "after=INSERT INTO audit SELECT name FROM zone WHERE id = 1")
    assert other_db.contents("audit") == [("it's",), ("north",)]


def test_a_pragma_in_a_hook_hides_no_foreign_key(sandbox, sqlite):
    sqlite.execute(
        "create table parent (id integer primary key); create table child (p references parent (id));"
        "insert into parent values (1); insert into child values (1);"
    )
    (sandbox.path / "parent.csv").write_text("id\n2\n")
    job = ("from=./parent.csv", f"to={sqlite.folder}/parent", "mode=replace")

    assert "child" in refuse_job(sandbox, sqlite, *job, "before=PRAGMA case_sensitive_like = ON")
    assert sqlite.contents("parent") == [(1,)]


def test_before_may_drop_the_table_that_is_then_made_anew(sandbox, db, other_db):
    db.create("t", "a integer, b text", [(1, "x")])
    other_db.create("t", "old integer")

    run_job(sandbox, db, other_db, f"from={db.folder}/t", "to=other", "before=DROP TABLE t")

    assert other_db.contents("t") == [(1, "x")]


def test_a_dry_run_prints_the_plan_and_a_trial_rolls_back(sandbox, db, other_db):
    db.execute(SHOP)
    other_db.create("zone", "id integer PRIMARY KEY, name text", [(5, "kept")])
    job = [f"--source={db.argument}", f"--source={other_db.argument}", "from=db", "to=other", "dry_run=yes"]

    plan = sandbox.spoolfs("run", *job).stdout
    trial = json.loads(sandbox.spoolfs("run", "--json", *job, "limit=1").stdout)

    assert "zone: planned: would replace the table's rows" in plan and "asked: planned: would create" in plan
    assert plan.index("/zone:") < plan.index("/buyer:") < plan.index("CREATE INDEX")
    assert by_table(trial, "rows_read") == dict.fromkeys(TABLES, 1) and trial["rows_loaded"] == 0
    assert everything(other_db) == {"zone": [(5, "kept")]}


def test_keep_spool_keeps_the_exported_files(copy, sandbox, other_db):
    copy("keep_spool=./kept", "include=zone")

    assert (sandbox.path / f"kept/{other_db.schema}.zone.csv").read_text() == "id,name\n1,north\n2,south\n"
    assert other_db.count("zone") == 2


@pytest.mark.parametrize(
    "keys, cause",
    [
        ("from=nowhere/main to=pg/public", 'there is no source "nowhere"; the sources are shop, pg'),
        ("from=shop/main/missing to=pg/public", "names no table"),
        ("from=shop/other to=pg/public", "its schemas are main"),
        ("from=./missing.csv to=pg/public", "there is no file or folder"),
        ("from=shop/main", "needs from= and to="),
        ("from=shop/main to=pg/public mood=append", 'unknown option "mood"'),
        ("from=shop to=pg exclude=zoen", 'exclude= names "zoen"'),
        ("from=shop to=pg include=zone include=buyer", "include is given twice"),
        ("from=shop/main to=pg/public create=no", "create=no"),
        ("from=shop/main to=pg/public --read-only=pg", "read-only"),
        ("from=shop/main to=pg/public resume=yes", "commit=table"),
        ("from=shop/main to=pg/public split_rows=5", "for jobs that write files"),
        ("from=shop/main to=shop/main/large", "view"),
        ("from=shop/main to=pg/public.orders", "write pg/public/orders"),
        ("from=shop/main to=pg/public order=id.desc", "COLUMN:desc"),
        ("from=shop/main to=./out mode=append", "for jobs that load tables"),
        ("from=shop/main to=./out.parquet", "does not end in .csv"),
        ("from=shop to=pg source=postgresql://me:hunter2@localhost/db", "no source"),
        ("from=shop/main to=postgresql://me:hunter2@localhost/db", "make it a source"),
    ],
)
def test_a_job_that_cannot_work_says_why_and_changes_nothing(sandbox, sqlite, postgres, keys, cause):
    sqlite.execute(SHOP)

    message = refuse_job(sandbox, sqlite, postgres, *keys.split())

    assert cause in message and "hunter2" not in message
    assert postgres.tables() == [] and not list(sandbox.path.glob("out*"))


def test_before_may_make_the_table_that_create_no_forbids(sandbox, sqlite, other_db):
    sqlite.create("t", "v integer", [(1,)])

    run_job(
        sandbox,
        sqlite,
        other_db,
        "from=shop",
        "to=other",
        "create=no",
        "commit=table",
        "before=CREATE TABLE t (v integer)",
    )

    assert other_db.contents("t") == [(1,)]


def test_a_trial_leaves_sequences_alone(sandbox, sqlite, postgres):
    sqlite.create("t", "id integer", [(5000,)])
    postgres.create("t", "id serial")

    run_job(sandbox, sqlite, postgres, "from=shop", "to=pg", "dry_run=yes", "limit=5")

    assert postgres.value("INSERT INTO t DEFAULT VALUES RETURNING id") == 1


def test_the_remedies_for_sqlites_loose_values_work(sandbox, sqlite, postgres):
    sqlite.create("t", "at datetime, n integer, s text", [(1700000000, "NA", "NA")])
    job = (sqlite, postgres, "from=shop", "to=pg")

    assert "set timestamp_format" in refuse_job(sandbox, *job)
    assert "set null=" in refuse_job(sandbox, *job, "timestamp_format=%s")
    run_job(sandbox, *job, "timestamp_format=%s", "null=NA")

    assert postgres.rows("SELECT at::text, n, s FROM t") == [("2023-11-14 22:13:20", None, "NA")]


def test_sqlite_says_how_it_bound_a_number_unless_it_is_cast(sandbox, sqlite):
    sqlite.create("t", "day text", [("2021-01-01",)])
    job = ["run", f"--source={sqlite.argument}", "from=shop/main/t", "to=./t.csv", "param.y=2021"]

    assert "CAST(:y AS TEXT)" in sandbox.spoolfs(*job, "where=substr(day, 1, 4) = :y").stdout
    assert sandbox.spoolfs(*job, "where=substr(day, 1, 4) = CAST(:y AS TEXT)").stdout.endswith(
        "t.csv: wrote 1 rows\ndone\n"
    )


def test_a_function_that_a_table_needs_is_asked_for(sandbox, postgres):
    postgres.execute("CREATE FUNCTION one() RETURNS int RETURN 1; CREATE TABLE t (v int DEFAULT one())")
    postgres.execute("CREATE SCHEMA old; ALTER FUNCTION one SET SCHEMA old; ALTER TABLE t SET SCHEMA old")

    assert "in the target first" in refuse_job(sandbox, postgres, "from=pg/old", "to=pg/new")
