"""Checks, error tables, audits and .violations."""

import csv
import io
import json

import pytest

from support.jobs import refuse_job, rejects_of, run_job

ORDERS = """id,customer,code,amount
1,1,a,10
2,1,b,-5
3,9,c,10
4,1,,10
5,1,a,10
6,1,f,5000
7,1,g,many
8,1,h,
1,1,i,10
"""
FAULTS = {
    3: "positive",
    4: "known",
    5: "orders_code_not_null",
    6: "one_code",
    7: "small",
    8: "type",
    10: "orders_pkey",
}
POSITIVE = "check.positive=amount > 0"


@pytest.fixture
def shop(db):
    db.create("customers", "id integer PRIMARY KEY", [(1,)])
    db.create(
        "orders",
        """id integer PRIMARY KEY, customer integer CONSTRAINT known REFERENCES customers,
           code text NOT NULL CONSTRAINT one_code UNIQUE,
           amount integer CONSTRAINT small CHECK (amount < 1000)""",
    )
    return db


def keys_for(sandbox, db, text, table="orders"):
    (sandbox.path / "in.csv").write_text(text)
    return db, "from=./in.csv", f"to={db.folder}/{table}"


def ids(db, table="orders"):
    return [row[0] for row in db.contents(table)]


def rules_by_line(sandbox, report):
    return {reject["line"]: reject["rule"] for reject in rejects_of(sandbox, report)}


@pytest.mark.parametrize("mode", ["replace", "truncate", "append", "upsert", "sync"])
def test_each_bad_row_is_set_aside_with_its_rule(sandbox, shop, mode):
    report = run_job(sandbox, *keys_for(sandbox, shop, ORDERS), POSITIVE, "max_errors=7", f"mode={mode}")

    assert ids(shop) == [1, 8]
    assert (report["rows_read"], report["rows_loaded"], report["rows_rejected"]) == (9, 2, 7)
    assert rules_by_line(sandbox, report) == FAULTS
    first = rejects_of(sandbox, report)[0]
    assert first["values"] == ["2", "1", "b", "-5"] and "amount > 0" in first["reason"]
    assert shop.tables() == ["customers", "orders"]


@pytest.mark.parametrize("mode", ["append", "sync"])
def test_one_bad_row_too_many_loads_nothing(sandbox, shop, mode):
    error = refuse_job(sandbox, *keys_for(sandbox, shop, ORDERS), POSITIVE, "max_errors=6", f"mode={mode}")

    assert "max_errors=6" in error and ids(shop) == []


@pytest.mark.parametrize("mode", ["append", "sync"])
def test_without_max_errors_the_first_bad_row_is_named(sandbox, shop, mode):
    rows = "id,customer,code,amount\n1,1,a,1\n2,{},b,1\n3,1,c,-1\n"

    error = refuse_job(sandbox, *keys_for(sandbox, shop, rows.format(1)), POSITIVE, f"mode={mode}")
    assert 'line 4: amount = "-1" breaks check "positive"' in error
    error = refuse_job(sandbox, *keys_for(sandbox, shop, rows.format(9)), POSITIVE, f"mode={mode}")
    assert 'line 3: customer = "9" breaks foreign key "known"' in error
    assert ids(shop) == []


def test_a_fault_in_merged_files_is_placed_in_its_file(sandbox, shop):
    for name, rows in (("a", "1,1,a,1\n2,1,b,1\n"), ("b", "3,1,c,-1\n4,1,d,1\n"), ("c", "5,1,e,1\n")):
        (sandbox.path / f"{name}.csv").write_text("id,customer,code,amount\n" + rows)
    keys = (shop, "from=./*.csv", f"to={shop.folder}/orders", POSITIVE)

    assert "b.csv: line 2: " in refuse_job(sandbox, *keys)
    run_job(sandbox, *keys, "max_errors=1")
    assert ids(shop) == [1, 2, 4, 5]


def test_checks_hold_between_tables_and_take_parameters(sandbox, db, other_db):
    db.create("t", "id integer PRIMARY KEY, v integer")
    db.fill("t", 50_000, "n, n % 10000")
    keys = ("check.low=t.v < :most", "param.most=9999", "max_errors=5")

    report = run_job(sandbox, db, other_db, f"from={db.folder}/t", f"to={other_db.folder}", *keys)

    assert report["rows_rejected"] == 5 and other_db.value("SELECT max(v) FROM t") == 9998
    assert other_db.count("t") == 49_995


@pytest.mark.parametrize("condition", ['"amuont" > 0', "1 = 1); DROP TABLE customers; --"])
def test_a_check_that_cannot_run_fails_the_job(sandbox, shop, condition):
    error = refuse_job(sandbox, *keys_for(sandbox, shop, ORDERS), f"check.odd={condition}", "max_errors=99")

    assert "check.odd: " in error and ids(shop) == [] and ids(shop, "customers") == [1]


def test_a_value_that_the_table_has_is_taken_unless_its_row_changes(sandbox, shop):
    shop.execute("INSERT INTO orders VALUES (1, 1, 'a', 1), (2, 1, 'b', 1)")
    keys = keys_for(sandbox, shop, "id,customer,code,amount\n1,1,a,2\n3,1,b,1\n4,1,d,1\n")

    report = run_job(sandbox, *keys, "mode=upsert", "max_errors=5")

    assert rules_by_line(sandbox, report) == {3: "one_code"}
    assert shop.contents("orders") == [(1, 1, "a", 2), (2, 1, "b", 1), (4, 1, "d", 1)]


@pytest.mark.parametrize("mode", ["replace", "truncate"])
def test_unique_indexes_on_expressions_and_parts_are_rules(sandbox, db, mode):
    db.create("t", "id integer, name text")
    db.execute("CREATE UNIQUE INDEX folded ON t (lower(name) DESC) WHERE id < 10")

    keys = keys_for(sandbox, db, "id,name\n1,a\n2,A\n11,a\n3,\n4,\n", "t")
    report = run_job(sandbox, *keys, "max_errors=5", f"mode={mode}")

    assert rules_by_line(sandbox, report) == {3: "folded"} and ids(db, "t") == [1, 3, 4, 11]


def test_the_descendants_of_an_orphan_are_orphans(sandbox, db):
    db.create("t", "id integer PRIMARY KEY, boss integer REFERENCES t")

    report = run_job(
        sandbox, *keys_for(sandbox, db, "id,boss\n1,2\n2,\n3,4\n4,5\n5,99\n", "t"), "max_errors=3"
    )

    assert ids(db, "t") == [1, 2] and set(rules_by_line(sandbox, report).values()) == {"t_boss_fkey"}


def test_the_keys_of_new_tables_set_rows_aside(sandbox, sqlite, other_db):
    sqlite.create("parent", "id integer PRIMARY KEY", [(1,)])
    sqlite.create("child", "id integer PRIMARY KEY, parent integer REFERENCES parent", [(1, 1), (2, 7)])

    for _ in ("created", "replaced together"):
        run_job(sandbox, sqlite, other_db, "from=shop/main", f"to={other_db.folder}", "max_errors=1")
        assert other_db.contents("child") == [(1, 1)]


def test_what_only_the_server_can_judge_is_set_aside_too(sandbox, postgres):
    postgres.execute("CREATE TYPE mood AS ENUM ('glad')")
    postgres.create("t", "id integer PRIMARY KEY, m mood", [(2, None), (9, None)])
    keys = keys_for(sandbox, postgres, "id,m\n1,glad\n2,sad\n3,glad\n", "t")

    report = run_job(sandbox, *keys, "mode=sync", "max_errors=2", "check.low=id < 3")

    assert rules_by_line(sandbox, report) == {3: "database", 4: "low"}
    assert postgres.contents("t") == [(1, "glad"), (2, None)]


class TestErrorTable:
    KEYS = (POSITIVE, "max_errors=9", "errors_to=bad", "mode=upsert")

    def test_it_gets_the_run_rule_reason_and_row(self, sandbox, shop):
        run_job(sandbox, *keys_for(sandbox, shop, ORDERS + "9,1\n"), *self.KEYS)

        rows = sorted(
            shop.rows('SELECT run, "rule", reason, "row" FROM bad'),
            key=lambda row: int(row[2][5:7].strip(":,")),
        )
        assert [row[1] for row in rows] == [*FAULTS.values(), "format"]
        assert rows[0][0] == "run/1" and rows[0][2].startswith("line 3: ")
        assert json.loads(rows[2][3]) == {"id": "4", "customer": "1", "code": None, "amount": "10"}

    def test_it_commits_only_with_the_load(self, sandbox, shop):
        refuse_job(sandbox, *keys_for(sandbox, shop, ORDERS), *self.KEYS, "expect_rows=1")

        assert shop.tables() == ["customers", "orders"]

    def test_rows_are_recycled_once_they_pass(self, sandbox, shop):
        header = "id,customer,code,amount\n"
        run_job(sandbox, *keys_for(sandbox, shop, header + "1,9,a,1\n2,8,b,1\n3,1,c,x\n"), *self.KEYS)
        shop.execute(
            """INSERT INTO customers VALUES (9); UPDATE bad SET "row" = replace("row", '"x"', '7')"""
        )

        keys = keys_for(sandbox, shop, header + "4,1,d,1\n")
        run_job(sandbox, *keys, *self.KEYS, "recycle=yes", "expect_rows=1")

        assert shop.contents("orders") == [(1, 9, "a", 1), (3, 1, "c", 7), (4, 1, "d", 1)]
        assert shop.rows('SELECT run, "rule" FROM bad') == [("run/2", "known")]

    def test_a_newer_row_wins_over_a_recycled_one(self, sandbox, shop):
        header = "id,customer,code,amount\n"
        run_job(sandbox, *keys_for(sandbox, shop, header + "1,9,old,1\n"), *self.KEYS)
        shop.execute("INSERT INTO customers VALUES (9)")

        run_job(sandbox, *keys_for(sandbox, shop, header + "1,1,new,1\n"), *self.KEYS, "recycle=yes")

        assert shop.contents("orders") == [(1, 1, "new", 1)] and shop.count("bad") == 0

    def test_a_newer_row_wins_over_one_that_never_fitted(self, sandbox, shop):
        header = "id,customer,code,amount\n"
        run_job(sandbox, *keys_for(sandbox, shop, header + "1,1,old,x\n"), *self.KEYS)

        run_job(sandbox, *keys_for(sandbox, shop, header + "1,1,new,1\n"), *self.KEYS, "recycle=yes")

        assert shop.contents("orders") == [(1, 1, "new", 1)] and shop.count("bad") == 0

    def test_old_and_new_rows_with_one_fault_are_all_kept(self, sandbox, shop):
        for first in (1, 4):
            text = "id,customer,code,amount\n" + "".join(f"{first + i},1,,1\n" for i in range(3))
            run_job(sandbox, *keys_for(sandbox, shop, text), *self.KEYS, "recycle=yes")

        assert shop.count("bad") == 6

    def test_recycled_rows_do_not_raise_max_errors(self, sandbox, db):
        db.create("t", "id integer")
        keys = ("errors_to=bad", "max_errors=2", "mode=append", "recycle=yes")
        run_job(sandbox, *keys_for(sandbox, db, "id\n1\n2\n", "t"), *keys, "check.no=id < 0")

        assert "max_errors=2" in refuse_job(sandbox, *keys_for(sandbox, db, "id\na\nb\nc\n", "t"), *keys)

    @pytest.mark.parametrize("first, second", [("audit=yes", "mode=append"), ("mode=sync", "mode=sync")])
    def test_no_row_comes_from_an_audit_or_joins_a_complete_input(self, sandbox, db, first, second):
        db.create("t", "id integer PRIMARY KEY")
        keys = ("errors_to=bad", "max_errors=2")
        run_job(sandbox, *keys_for(sandbox, db, "id\n1\n", "t"), *keys, first, "check.no=id < 0")

        run_job(sandbox, *keys_for(sandbox, db, "id\n2\n", "t"), *keys, second, "recycle=yes")

        assert ids(db, "t") == [2]

    def test_a_row_that_a_trigger_refused_is_kept_as_it_came(self, sandbox, postgres):
        postgres.execute(
            """CREATE TABLE t (day date);
               CREATE FUNCTION no() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'no'; END$$;
               CREATE TRIGGER no BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION no()"""
        )
        keys = ("errors_to=bad", "max_errors=2", "mode=append", "date_format=%Y-%d-%m", "recycle=yes")
        run_job(sandbox, *keys_for(sandbox, postgres, "day\n2020-03-04\n", "t"), *keys)
        postgres.execute("DROP TRIGGER no ON t")

        run_job(sandbox, *keys_for(sandbox, postgres, "day\n", "t"), *keys)

        assert postgres.value("SELECT day::text FROM t") == "2020-04-03"

    def test_the_same_bad_input_does_not_make_it_grow(self, sandbox, shop):
        keys = keys_for(sandbox, shop, "id,customer,code,amount\n1,9,a,1\n2,1,b,x\n")
        for _ in range(3):
            run_job(sandbox, *keys, *self.KEYS, "recycle=yes")

        assert shop.count("bad") == 2

    def test_recycled_values_are_exact(self, sandbox, sqlite, new_sqlite):
        rows = [(1, "12"), (2, 12), (3, 0.1), (4, b"\x00\xff"), (5, "a\x00b"), (6, None), (7, "\\x00")]
        target = new_sqlite("other")
        sqlite.create("t", "id integer PRIMARY KEY, v", rows)
        keys = (sqlite, target, "from=shop/main/t", "to=other/main", "errors_to=bad", "max_errors=9")

        run_job(sandbox, *keys, "check.never=id < 0")
        run_job(sandbox, *keys, "where=0", "mode=append", "recycle=yes")

        assert repr(target.contents("t")) == repr(rows)

    def test_recycled_rows_keep_their_spelling(self, sandbox, db):
        db.create("t", "id integer, day date, amount real")
        keys = ("errors_to=bad", "max_errors=9", "mode=append", "decimal=,", "date_format=%d/%m/%Y")

        run_job(
            sandbox, *keys_for(sandbox, db, "id;day;amount\n1;02/03/2020;1,5\n", "t"), *keys, "check.no=id<0"
        )
        run_job(sandbox, *keys_for(sandbox, db, "id;day;amount\n", "t"), *keys, "recycle=yes")

        assert db.rows("SELECT CAST(day AS text), amount FROM t") == [("2020-03-02", 1.5)]


class TestAudit:
    def test_it_writes_nothing_but_rejects(self, sandbox, shop):
        shop.execute("INSERT INTO orders VALUES (100, 1, 'z', 1)")

        report = run_job(
            sandbox, *keys_for(sandbox, shop, ORDERS), POSITIVE, "audit=yes", "after=DROP TABLE x"
        )

        assert rules_by_line(sandbox, report) == FAULTS
        assert (report["rows_read"], report["rows_loaded"], report["tables"][0]["state"]) == (9, 0, "audited")
        assert ids(shop) == [100] and shop.tables() == ["customers", "orders"]

    def test_it_creates_no_table_but_the_error_table(self, sandbox, db):
        keys = keys_for(sandbox, db, "id,amount\n1,1\n2,-1\n", "fresh")

        run_job(sandbox, *keys, POSITIVE, "audit=yes", "errors_to=bad")

        assert db.tables() == ["bad"] and db.rows('SELECT "rule" FROM bad') == [("positive",)]

    def test_without_a_target_it_only_reads(self, sandbox, db):
        db.create("t", "id integer, amount integer", [(1, 1), (2, -1), (3, None), (-4, -4), (-5, 5)])
        keys = (db, "--read-only", f"from={db.folder}/t", "audit=yes", POSITIVE, "check.id=id > 0")

        report = run_job(sandbox, *keys)

        found = [(reject["rule"], reject["values"][0]) for reject in rejects_of(sandbox, report)]
        assert found == [("positive", "2"), ("positive", "-4"), ("id", "-5")]
        assert (report["rows_read"], report["rows_rejected"]) == (5, 3)
        assert "max_errors=2" in refuse_job(sandbox, *keys, "max_errors=2")


def test_violations_lists_the_rows_that_break_constraints(mount, db):
    db.create("parent", "id integer PRIMARY KEY", [(1,)])
    rows = [(1, "x", 1, 1), (2, "y", 7, 1), (3, "z", None, -1)]
    rules = ["CONSTRAINT known FOREIGN KEY (p) REFERENCES parent", "CONSTRAINT positive CHECK (v > 0)"]
    columns = "a integer, b text, p integer, v integer, PRIMARY KEY (a, b)"
    if db.engine == "sqlite":
        db.execute("PRAGMA ignore_check_constraints = ON")
        db.create("t", ", ".join([columns, *rules]), rows)
    else:
        db.create("t", columns, rows)
        db.execute(";".join(f"ALTER TABLE t ADD {rule} NOT VALID" for rule in rules))
    mounted = mount(db, "--read-only")

    header, *found = csv.reader(io.StringIO(mounted.read(mounted.folder / "t.violations")))

    assert header == ["rule", "key", "reason"]
    assert sorted(row[:2] for row in found) == [["known", "2, y"], ["positive", "3, z"]]
    assert 'p = 7 breaks foreign key "known": no row of "parent" has it' in [row[2] for row in found]
    assert mounted.read(mounted.folder / "parent.violations") == "rule,key,reason\n"
    assert mounted.list(mounted.folder) == ["parent.csv", "t.csv"]


def test_violations_finds_what_a_check_calls_in_its_own_schema(mount, postgres):
    postgres.execute(
        """CREATE SCHEMA s; CREATE FUNCTION s.ok(int) RETURNS bool LANGUAGE sql AS 'SELECT $1 > 0';
           CREATE TABLE s.t (v int); INSERT INTO s.t VALUES (0);
           ALTER TABLE s.t ADD CONSTRAINT fine CHECK (s.ok(v)) NOT VALID"""
    )
    mounted = mount(postgres)

    assert mounted.read(mounted.path / "pg/s/t.violations").splitlines()[1].startswith('fine,"(0,1)",')
