"""mode=sync, mode=history, cursor= and strategy=."""

import pytest

from support.jobs import JobsFolder, changes_of, command_for, refuse_job, run_job

ROWS = [(1, "a"), (2, "b"), (3, None)]


def from_text(sandbox, db, text, table="t"):
    (sandbox.path / "in.csv").write_text(text)
    return db, "from=./in.csv", f"to={db.folder}/{table}"


def log_writes(db):
    db.create("writes", "id integer")
    if db.engine == "sqlite":
        for event, row in (("INSERT", "NEW"), ("UPDATE", "NEW"), ("DELETE", "OLD")):
            db.execute(
                f"""CREATE TRIGGER on_{event} AFTER {event} ON t
                    BEGIN INSERT INTO writes VALUES ({row}.id); END"""
            )
    else:
        db.execute(
            """CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
               $$BEGIN INSERT INTO writes VALUES (coalesce(NEW.id, OLD.id)); RETURN NULL; END$$;
               CREATE TRIGGER noted AFTER INSERT OR UPDATE OR DELETE ON t
               FOR EACH ROW EXECUTE FUNCTION note()"""
        )


@pytest.fixture
def keyed(db):
    db.create("t", "id integer PRIMARY KEY, v text", ROWS)
    return db


class TestSync:
    def test_only_the_rows_that_differ_are_written(self, sandbox, keyed):
        log_writes(keyed)
        keys = from_text(sandbox, keyed, "id,v\n2,B\n3,\n4,d\n5,e\n")

        assert changes_of(run_job(sandbox, *keys, "mode=sync", "validate=checksum")) == (2, 1, 1)
        assert changes_of(run_job(sandbox, *keys, "mode=sync")) == (0, 0, 0)

        assert keyed.contents("t") == [(2, "B"), (3, None), (4, "d"), (5, "e")]
        assert keyed.contents("writes") == [(1,), (2,), (4,), (5,)]
        assert keyed.tables() == ["t", "writes"]

    def test_it_is_an_option_directory(self, mount, keyed):
        mounted = mount(keyed)
        path = mounted.folder / "@mode=sync/t.csv"

        mounted.load(path, "id,v\n1,a\n2,x\n")
        assert "(sync): 0 inserted, 1 updated, 1 deleted" in mounted.log()
        mounted.load(path, "9,i\n", append=True)
        assert "the file is empty" in mounted.refuse(path, "")

        assert keyed.contents("t") == [(1, "a"), (2, "x"), (9, "i")]

    def test_a_new_table_gets_its_key(self, sandbox, db):
        keys = from_text(sandbox, db, "a,b,v\n1,1,x\n1,2,y\n")

        assert "set key=" in refuse_job(sandbox, *keys, "mode=sync")
        assert changes_of(run_job(sandbox, *keys, "mode=sync", "key=a,b")) == (2, 0, 0)
        assert db.primary_key("t") == ["a", "b"]

    @pytest.mark.parametrize("bound", ["1", "60%"])
    def test_max_delete_counts_deletes_and_not_shrinkage(self, sandbox, keyed, bound):
        keys = from_text(sandbox, keyed, "id,v\n1,a\n7,g\n8,h\n9,i\n")

        assert "2 of the table's 3 rows" in refuse_job(sandbox, *keys, "mode=sync", f"max_delete={bound}")
        assert keyed.contents("t") == ROWS
        run_job(sandbox, *keys, "mode=sync", "max_delete=2")

    @pytest.mark.parametrize("mode", ["sync", "history"])
    def test_duplicate_keys_are_named(self, sandbox, db, mode):
        run_job(sandbox, *from_text(sandbox, db, "id,v\n1,a\n"), f"mode={mode}", "key=id")

        keys = from_text(sandbox, db, "id,v\n41,a\n52,b\n41,c\n52,b\n41,d\n")
        error = refuse_job(sandbox, *keys, f"mode={mode}")

        assert 'line 4: id = "41" is a duplicate key' in error and '; so are ("52");' in error

    def test_a_null_key_is_refused(self, sandbox, db):
        db.create("t", "k text, v text")

        assert "line 2: k = NULL" in refuse_job(
            sandbox, *from_text(sandbox, db, "k,v\n,a\n"), "mode=sync", "key=k"
        )

    @pytest.mark.parametrize("bad, kept", [("2,-1", [1, 2]), ("2,word", [1, 2]), ("2,1,1", [1, 2, 3])])
    def test_a_row_that_is_set_aside_is_not_deleted(self, sandbox, db, bad, kept):
        db.create("t", "id integer PRIMARY KEY, v integer CHECK (v > 0)", [(1, 1), (2, 1), (3, 1)])

        run_job(sandbox, *from_text(sandbox, db, f"id,v\n1,1\n{bad}\n"), "mode=sync", "max_errors=1")

        assert db.contents("t") == [(key, 1) for key in kept]

    def test_no_delete_cascades(self, sandbox, keyed):
        keyed.create("child", "parent integer REFERENCES t ON DELETE CASCADE", [(3,)])

        error = refuse_job(sandbox, *from_text(sandbox, keyed, "id,v\n1,a\n"), "mode=sync")

        assert "(id)=(3)" in error and '"child"' in error
        assert keyed.contents("t") == ROWS and keyed.count("child") == 1

    @pytest.mark.parametrize("commit", ["job", "table"])
    def test_parents_and_children_go_together(self, sandbox, db, other_db, commit):
        db.create("parent", "id integer PRIMARY KEY", [(1,), (2,)])
        db.create("child", "id integer PRIMARY KEY, p integer REFERENCES parent", [(1, 1), (2, 2)])
        keys = (db, other_db, f"from={db.folder}", f"to={other_db.folder}", "mode=sync", f"commit={commit}")
        run_job(sandbox, *keys)
        db.execute(
            """INSERT INTO parent VALUES (3); UPDATE child SET p = 3 WHERE p = 2;
               DELETE FROM parent WHERE id = 2"""
        )

        assert changes_of(run_job(sandbox, *keys)) == (1, 1, 1)
        assert other_db.contents("child") == [(1, 1), (2, 3)]

    def test_rows_can_change_bosses(self, sandbox, db):
        db.create(
            "t", "id integer PRIMARY KEY, boss integer REFERENCES t ON DELETE CASCADE", [(1, None), (2, 1)]
        )

        assert changes_of(run_job(sandbox, *from_text(sandbox, db, "id,boss\n2,3\n3,\n"), "mode=sync")) == (
            1,
            1,
            1,
        )
        assert "boss" in refuse_job(sandbox, *from_text(sandbox, db, "id,boss\n2,3\n"), "mode=sync")
        assert db.contents("t") == [(2, 3), (3, None)]

    def test_rows_can_trade_unique_values(self, sandbox, db):
        db.create("t", "id integer PRIMARY KEY, v text UNIQUE", ROWS)

        assert changes_of(run_job(sandbox, *from_text(sandbox, db, "id,v\n1,b\n2,a\n3,\n"), "mode=sync")) == (
            0,
            2,
            0,
        )
        assert db.contents("t") == [(1, "b"), (2, "a"), (3, None)]

    def test_sqlite_values_differ_by_class_and_case(self, sandbox, sqlite):
        sqlite.create("t", "id text COLLATE NOCASE PRIMARY KEY, v", [("a", 1), ("b", 1), ("c", "1")])

        report = run_job(sandbox, *from_text(sandbox, sqlite, 'id,v\nA,1\nb,1.0\nc,"1"\n'), "mode=sync")

        assert changes_of(report) == (0, 2, 0)
        assert repr(sqlite.contents("t")) == repr([("A", 1), ("b", 1.0), ("c", "1")])

    def test_sqlite_conflict_clauses_drop_no_row(self, sandbox, sqlite):
        sqlite.create("t", "id integer PRIMARY KEY, v text UNIQUE ON CONFLICT REPLACE")

        assert "line 3" in refuse_job(sandbox, *from_text(sandbox, sqlite, "id,v\n1,a\n2,a\n"), "mode=sync")

    def test_postgres_identities_odd_types_and_heirs(self, sandbox, postgres):
        postgres.execute(
            """CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, j json, n numeric,
                               twice int GENERATED ALWAYS AS (id * 2) STORED);
               INSERT INTO t (j, n) VALUES ('{}', 1.0), ('[]', 2);
               CREATE TABLE heir () INHERITS (t); INSERT INTO heir VALUES (50, '1', 1)"""
        )

        report = run_job(
            sandbox, *from_text(sandbox, postgres, "id,j,n\n1,{},1.00\n2,[],2\n7,3,3\n"), "mode=sync"
        )

        assert changes_of(report) == (1, 1, 0) and postgres.count("heir") == 1
        assert postgres.value("INSERT INTO t (n) VALUES (0) RETURNING id") == 8

    @pytest.mark.parametrize("key", ["002", ""])
    def test_a_key_that_cannot_be_read_stops_deletes(self, sandbox, keyed, key):
        run_job(sandbox, *from_text(sandbox, keyed, f"id,v\n1,a\n{key},b\n3,\n"), "mode=sync", "max_errors=5")

        assert sorted(keyed.contents("t")) == ROWS

    def test_a_key_that_the_table_has_twice_is_named(self, sandbox, db):
        db.create("t", "id integer, v text", [(7, "a"), (7, "b")])

        assert "(id)=(7)" in refuse_job(
            sandbox, *from_text(sandbox, db, "id,v\n7,c\n"), "mode=sync", "key=id"
        )

    @pytest.mark.parametrize("mode", ["sync", "upsert"])
    def test_a_new_table_refuses_duplicate_keys(self, sandbox, db, mode):
        message = refuse_job(sandbox, *from_text(sandbox, db, "id\n1\n77\n77\n"), f"mode={mode}", "key=id")

        assert "77" in message.replace(str(sandbox.path), "") and db.tables() == []

    def test_an_orphan_of_its_own_table_is_set_aside(self, sandbox, db):
        db.create("t", "id integer PRIMARY KEY, boss integer REFERENCES t")

        run_job(sandbox, *from_text(sandbox, db, "id,boss\n1,\n2,99\n3,1\n"), "mode=sync", "max_errors=1")

        assert db.contents("t") == [(1, None), (3, 1)]

    def test_a_refused_sync_moves_no_sequence(self, sandbox, postgres):
        postgres.execute("CREATE TABLE t (id serial PRIMARY KEY); INSERT INTO t DEFAULT VALUES")

        refuse_job(sandbox, *from_text(sandbox, postgres, "id\n900\n"), "mode=sync", "max_delete=0")

        assert postgres.value("SELECT nextval('t_id_seq')") == 2

    def test_a_trigger_that_swallows_rows_fails_it(self, sandbox, keyed):
        if keyed.engine == "sqlite":
            keyed.execute("CREATE TRIGGER no BEFORE UPDATE ON t BEGIN SELECT raise(IGNORE); END")
        else:
            keyed.execute(
                """CREATE FUNCTION no() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
                   CREATE TRIGGER no BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION no()"""
            )
        keys = from_text(sandbox, keyed, "id,v\n1,x\n")

        assert "kept 1 of the 3 changes out" in refuse_job(sandbox, *keys, "mode=sync")
        run_job(sandbox, *keys, "mode=sync", "triggers=no")
        assert keyed.contents("t") == [(1, "x")]


class TestHistory:
    VERSIONS = "SELECT id, v, CASE WHEN valid_to IS NULL THEN 1 ELSE 0 END FROM t ORDER BY id, valid_from"

    def test_every_version_is_kept(self, sandbox, keyed, other_db):
        keys = (keyed, other_db, f"from={keyed.folder}/t", f"to={other_db.folder}", "mode=history")
        run_job(sandbox, *keys)
        keyed.execute("UPDATE t SET v = 'A' WHERE id = 1; DELETE FROM t WHERE id = 2")
        assert changes_of(run_job(sandbox, *keys)) == (1, 1, 1)
        assert changes_of(run_job(sandbox, *keys)) == (0, 0, 0)
        keyed.execute("INSERT INTO t VALUES (2, 'b')")
        run_job(sandbox, *keys)

        assert other_db.rows(self.VERSIONS) == [
            (1, "a", 0),
            (1, "A", 1),
            (2, "b", 0),
            (2, "b", 1),
            (3, None, 1),
        ]
        (_, ended), (began, _) = other_db.rows("SELECT valid_from, valid_to FROM t WHERE id = 1 ORDER BY 1")
        assert ended == began and other_db.primary_key("t") == ["id", "valid_from"]

    def test_it_is_an_option_directory(self, mount, db):
        mounted = mount(db)
        mounted.load(mounted.folder / "@mode=history/@key=id/t.csv", "id,v\n1,a\n2,b\n")
        mounted.load(mounted.folder / "@mode=history/t.jsonl", '{"id":1,"v":"x"}\n')
        mounted.load(mounted.folder / "@mode=history/t.csv", "id,v\n3,c\n", append=True)

        assert db.rows(self.VERSIONS) == [(1, "a", 0), (1, "x", 1), (2, "b", 0), (3, "c", 1)]

    def test_a_table_without_its_columns_is_refused(self, sandbox, keyed):
        assert "valid_from and valid_to" in refuse_job(
            sandbox, *from_text(sandbox, keyed, "id,v\n1,a\n"), "mode=history"
        )

    def test_versions_from_the_future_are_refused(self, sandbox, db):
        db.create(
            "t", "id integer, valid_from timestamp, valid_to timestamp", [(1, "2000-01-01", "9999-12-31")]
        )

        assert "clock" in refuse_job(sandbox, *from_text(sandbox, db, "id\n1\n"), "mode=history", "key=id")


class TestCursor:
    @pytest.mark.parametrize("key", ["PRIMARY KEY", ""], ids=["keyed", "keyless"])
    def test_rows_that_share_the_mark_come_once(self, sandbox, db, other_db, key):
        early, late = "2020-01-01 10:00:00", "2020-01-01 10:00:00.5"
        db.create("t", f"id integer {key}, at timestamp", [(1, early), (2, late), (3, None)])
        keys = (db, other_db, f"from={db.folder}/t", f"to={other_db.folder}", "cursor=at")
        run_job(sandbox, *keys)
        db.rows(
            "INSERT INTO t VALUES (4, ?), (?, ?), (6, '2021-01-01 00:00:00')", late, 5 if key else 2, late
        )

        report = run_job(sandbox, *keys)
        assert (report["rows_read"], changes_of(report)) == (4 if key else 3, (3, 0, 0))
        report = run_job(sandbox, *keys)
        assert (report["rows_read"], changes_of(report)) == (1 if key else 0, (0, 0, 0))
        assert [row[0] for row in other_db.contents("t")] == [row[0] for row in db.contents("t")]

    def test_the_mark_commits_with_the_load(self, sandbox, db, other_db):
        db.create("t", "id integer PRIMARY KEY, version integer", [(1, 8), (2, 9)])
        keys = (db, other_db, f"from={db.folder}/t", f"to={other_db.folder}", "cursor=version")
        run_job(sandbox, *keys)
        db.execute("UPDATE t SET version = 10 WHERE id = 1; INSERT INTO t VALUES (3, 11)")

        refuse_job(sandbox, *keys, "after=SELECT nonsense")
        assert changes_of(run_job(sandbox, *keys, "--state=elsewhere")) == (1, 1, 0)
        assert other_db.contents("t") == db.contents("t")

    def test_it_starts_over_for_an_empty_table_or_other_rows(self, sandbox, keyed, other_db):
        keys = (keyed, other_db, f"from={keyed.folder}/t", f"to={other_db.folder}", "cursor=id")
        run_job(sandbox, *keys, "where=id > 1")
        assert changes_of(run_job(sandbox, *keys)) == (1, 0, 0)
        other_db.execute("DELETE FROM t")
        assert changes_of(run_job(sandbox, *keys)) == (3, 0, 0)

    def test_a_query_may_have_one(self, sandbox, keyed, other_db):
        (sandbox.path / "q.sql").write_text("SELECT id * 1.5 AS x, v FROM t")
        keys = (keyed, other_db, "from=./q.sql", "source=db", f"to={other_db.folder}", "cursor=x")
        run_job(sandbox, *keys)
        keyed.execute("INSERT INTO t VALUES (10, 'j')")

        assert run_job(sandbox, *keys)["rows_read"] == 1 and other_db.count("q") == 4

    def test_a_strategy_gets_each_row_once(self, sandbox, keyed, other_db):
        keys = (keyed, other_db, f"from={keyed.folder}/t", f"to={other_db.folder}", "cursor=id")
        other_db.create("t", "id integer, v text")
        for _ in range(3):
            run_job(sandbox, *keys, "strategy=.jobs/strategies/append.sql")

        assert other_db.contents("t") == ROWS

    def test_inputs_that_share_a_table_keep_their_own_rows(self, sandbox, db, other_db):
        for name in "ab":
            db.create(name, "day integer, v text", [(1, "x")])

        def load_both():
            for name in "ab":
                run_job(
                    sandbox, db, other_db, f"from={db.folder}/{name}", f"to={other_db.folder}/t", "cursor=day"
                )
            return sorted(other_db.contents("t"))

        assert load_both() == [(1, "x")] * 2
        db.execute("INSERT INTO a VALUES (1, 'x'); INSERT INTO b VALUES (2, 'y')")
        assert load_both() == [(1, "x")] * 3 + [(2, "y")]
        other_db.execute("DELETE FROM t")
        assert load_both() == [(1, "x")] * 3 + [(2, "y")]

    def test_it_does_not_start_over_where_that_would_repeat_rows(self, sandbox, db, other_db):
        db.create("t", "day integer", [(1,), (2,)])
        keys = (db, other_db, f"from={db.folder}/t", f"to={other_db.folder}", "cursor=day")
        run_job(sandbox, *keys)

        assert "twice" in refuse_job(sandbox, *keys, "where=day > 0") and other_db.count("t") == 2

    @pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
    def test_a_bad_row_at_the_mark_is_corrected_and_loads_once(self, sandbox, db, other_db, key):
        db.create("t", f"id integer {key}, v integer", [(1, 1), (2, -5)])
        keys = (db, other_db, f"from={db.folder}/t", f"to={other_db.folder}", "cursor=id", "check.n=v > 0")
        keys += ("max_errors=5", "errors_to=bad", "recycle=yes")
        run_job(sandbox, *keys)
        other_db.execute("""UPDATE bad SET "row" = replace("row", '-5', '7')""")
        for _ in range(2):
            run_job(sandbox, *keys)

        assert other_db.contents("t") == [(1, 1), (2, 7)] and other_db.count("bad") == 0

    @pytest.mark.parametrize("key", ["mode=sync", "mode=replace", "limit=1", "commit=shard"])
    def test_keys_that_would_lose_rows_are_refused(self, sandbox, sqlite, key):
        sqlite.create("t", "id integer PRIMARY KEY", [(1,)])

        assert "cursor" in refuse_job(sandbox, sqlite, "from=shop/main/t", "to=shop/main/u", "cursor=id", key)


class TestTemplates:
    ADDING = """-- {{nonsense}} in a comment; and a semicolon
        UPDATE {{target}} AS t SET {{#values}}{{name}} = t.{{name}} + s.{{name}} * :factor{{/values}}
        FROM {{staging}} AS s WHERE {{#keys AND}}t.{{name}} = s.{{name}}{{/keys}};
        INSERT INTO {{target}} ({{columns}}) SELECT {{columns}} FROM {{staging}}
        WHERE ({{keys}}) NOT IN (SELECT {{keys}} FROM {{target}}) AND '{{x}};' <> ''
    """

    def test_a_write_that_cannot_be_counted_is_refused(self, sandbox, keyed):
        (sandbox.path / "s.sql").write_text(
            "WITH d AS (DELETE FROM {{target}} AS t WHERE {{gone}} RETURNING 1) SELECT * FROM d"
        )

        message = refuse_job(sandbox, *from_text(sandbox, keyed, "id,v\n1,a\n"), "strategy=./s.sql")

        assert "statement of its own" in message and keyed.count("t") == 3

    def test_names_are_quoted(self, sandbox, db):
        db.create(
            'a "b"',
            '"k 1" integer, "select" integer, "x""y" integer, PRIMARY KEY ("k 1", "select")',
            [(1, 1, 5)],
        )
        (sandbox.path / "add.sql").write_text(self.ADDING)
        keys = from_text(sandbox, db, 'k 1,select,"x""y"\n1,1,2\n1,2,3\n', 'a "b"')

        assert changes_of(run_job(sandbox, *keys, "strategy=./add.sql", "param.factor=10")) == (1, 1, 0)
        assert sorted(db.contents('a "b"')) == [(1, 1, 25), (1, 2, 3)]

    def test_a_built_in_one_can_be_copied_and_changed(self, sandbox, mount, keyed):
        jobs = JobsFolder(mount(keyed))
        assert sorted(path.name for path in (jobs.path / "strategies").iterdir()) == [
            "append.sql",
            "history.sql",
            "sync.sql",
        ]
        soft = jobs.read("strategies/sync.sql").replace(
            "DELETE FROM {{target}} AS t", "UPDATE {{target}} AS t SET v = 'gone'"
        )
        (sandbox.path / "soft.sql").write_text(soft)
        (sandbox.path / "in.csv").write_text("id,v\n1,x\n2,b\n")

        report = jobs.run(
            f"soft from={sandbox.path}/in.csv to={keyed.folder}/t strategy={sandbox.path}/soft.sql"
        )

        assert changes_of(report) == (0, 1, 1) and keyed.contents("t") == [(1, "x"), (2, "b"), (3, "gone")]

    @pytest.mark.parametrize("key", ["mode=sync", "strategy=sync"])
    def test_a_dry_run_shows_the_sql(self, sandbox, keyed, key):
        result = sandbox.run(*command_for(*from_text(sandbox, keyed, "id,v\n1,x\n"), key, "dry_run=yes"))

        assert 'SET "v" = s."v"' in result.stdout and "{{" not in result.stdout
        assert keyed.contents("t") == ROWS

    @pytest.mark.parametrize(
        "text, problem",
        [
            ("SELECT 1;\nSELECT {{colums}}", "line 2: {{colums}} means nothing"),
            ("SELECT {{#keys}}{{name}}", "is never closed"),
            ("-- nothing", "no statement"),
            ("DELETE FROM {{target}}; COMMIT", "statement 2: "),
            ("DELETE FROM {{target}}; SELECT nonsense FROM {{staging}}", "statement 2: "),
        ],
    )
    def test_a_bad_one_changes_nothing(self, sandbox, keyed, text, problem):
        (sandbox.path / "bad.sql").write_text(text)

        assert problem in refuse_job(sandbox, *from_text(sandbox, keyed, "id,v\n1,x\n"), "strategy=./bad.sql")
        assert keyed.contents("t") == ROWS
