"""What every database driver must do. Each test runs on each engine, and uses no engine's own SQL."""

from collections import Counter

import pytest

from support.checks import assert_same, names_line
from support.formats import EXTENSIONS
from support.tables import (
    NUMBERED_COLUMNS,
    PEOPLE,
    create_numbered,
    create_people,
    numbered_csv,
    numbered_rows,
)

MANY = 50_000
MODES = ["replace", "truncate", "append", "upsert"]
REPLACING_MODES = ["replace", "truncate"]
HEADER = "id,name,city\n"

TEXTS = [
    "",
    " padded ",
    "a,b",
    'q"q',
    "lf\ncr\rcrlf\r\n",
    "\t",
    "\\",
    "\\N",
    "\\.",
    "\\x00",
    "NULL",
    "007",
    "é😀",
]
INTEGERS = [0, -1, 2**31, 2**53 + 1, 2**63 - 1, -(2**63)]
FLOATS = [0.0, 0.1, 1 / 3, -2.5e-7, 1e22, 1e23, 5e-324, 2.2250738585072014e-308, 1.7976931348623157e308]
BLOBS = [b"", b"\x00", b'\n,"\\', bytes(range(256))]
# Each column ends in NULLs.
HARD_VALUES = [
    (n, *(values[n] if n < len(values) else None for values in (TEXTS, INTEGERS, FLOATS, BLOBS)))
    for n in range(len(TEXTS) + 1)
]


# The ODBC drivers are not built with the sanitizers in mind.
THROUGH_ODBC = [
    pytest.param(f"odbc_{name}", marks=pytest.mark.release_only) for name in ("sqlite", "postgres", "mysql")
]
SQL_DRIVERS = ["sqlite", "postgres", "mysql", *THROUGH_ODBC]
DRIVERS = [*SQL_DRIVERS, "mongodb"]

# For tests of what only SQL has: views, formulas and constraints.
with_sql = pytest.mark.parametrize("db", SQL_DRIVERS, indirect=True)


@pytest.fixture(params=DRIVERS)
def db(request):
    return request.getfixturevalue(f"new_{request.param}")("db")


@pytest.fixture(params=DRIVERS)
def other_db(request):
    return request.getfixturevalue(f"new_{request.param}")("other")


def hard_columns(db):
    return f"id integer PRIMARY KEY, words text, whole bigint, fraction double precision, data {db.blob_type}"


class TestValues:
    @pytest.mark.parametrize("kind", EXTENSIONS)
    def test_values_survive_an_export_and_a_load(self, mount, db, kind):
        db.create("original", hard_columns(db), HARD_VALUES)
        db.create("copy", hard_columns(db))
        mounted = mount(db)

        mounted.load(f"copy.{kind}", mounted.read_bytes(f"original.{kind}"))

        assert db.contents("copy") == HARD_VALUES

    def test_values_of_megabytes_survive(self, mount, db):
        rows = [(1, 'é"\n,' * 700_000, bytes(range(256)) * 8000), (2, "small", b"\x01")]
        db.create("original", f"id integer, words text, data {db.blob_type}", rows)
        db.create("copy", f"id integer, words text, data {db.blob_type}")
        mounted = mount(db)

        for kind in ("csv", "jsonl"):
            db.clear("copy")
            mounted.load(f"copy.{kind}", mounted.read_bytes(f"original.{kind}"))
            assert_same(db.contents("copy"), rows)

    def test_hundreds_of_columns_survive(self, mount, db):
        text = ",".join(f"c{n}" for n in range(500)) + "\n" + ",".join(str(n) for n in range(500)) + "\n"
        mounted = mount(db)

        mounted.load("wide.csv", text)

        assert db.contents("wide") == [tuple(range(500))]
        assert mounted.read("wide.csv") == text

    def test_null_survives_in_a_table_of_one_column(self, mount, db):
        db.create("original", "note text", [("a",), (None,), ("",), (None,)])
        db.create("copy", "note text")
        mounted = mount(db)

        mounted.load("copy.csv", mounted.read("original.csv"))

        assert mounted.read("copy.csv") == 'note\na\n\n""\n\n'
        assert Counter(db.contents("copy")) == {("a",): 1, (None,): 2, ("",): 1}

    @pytest.mark.parametrize("mode", MODES)
    def test_names_that_need_quoting_work_in_every_mode(self, mount, db, mode):
        table = """it's "odd"; --"""
        db.create(table, """"order" integer PRIMARY KEY, "a ""b"", c" text""")
        text = 'order,"a ""b"", c"\n1,x\n'
        mounted = mount(db)

        mounted.load(f"@mode={mode}/{table}.csv", text)

        assert db.contents(table) == [(1, "x")]
        assert mounted.read(f"{table}.csv") == text

    @with_sql
    def test_generated_columns_are_exported_and_recomputed(self, mount, db):
        db.create("t", "n integer, twice integer GENERATED ALWAYS AS (n * 2) STORED")
        mounted = mount(db)

        mounted.load("t.csv", "n,twice\n4,0\n")

        assert mounted.read("t.csv") == "n,twice\n4,8\n"


class TestModes:
    @pytest.mark.parametrize("mode", REPLACING_MODES)
    def test_replacing_leaves_only_the_new_rows(self, mount, db, mode):
        create_people(db)

        mount(db).load(f"@mode={mode}/people.csv", HEADER + "3,Cy,Bergen\n4,Di,\n")

        assert db.contents("people") == [(3, "Cy", "Bergen"), (4, "Di", None)]

    def test_append_keeps_the_old_rows(self, mount, db):
        create_people(db)

        mount(db).load("@mode=append/people.csv", HEADER + "4,Di,\n")

        assert db.contents("people") == [*PEOPLE, (4, "Di", None)]

    def test_append_refuses_a_key_that_is_taken(self, mount, db):
        create_people(db)

        assert names_line(mount(db).refuse("@mode=append/people.csv", HEADER + "4,Di,\n1,Ed,\n"), 3)
        assert db.contents("people") == PEOPLE

    def test_upsert_updates_and_inserts_by_the_primary_key(self, mount, db):
        create_people(db)

        mount(db).load("@mode=upsert/people.csv", HEADER + "3,Cyd,\n4,Di,Rome\n")

        assert db.contents("people") == [*PEOPLE[:2], (3, "Cyd", None), (4, "Di", "Rome")]

    def test_upsert_leaves_columns_that_the_file_lacks(self, mount, db):
        create_people(db)

        mount(db).load("@mode=upsert/people.csv", "id,name\n1,Adele\n")

        assert db.contents("people") == [(1, "Adele", "London"), *PEOPLE[1:]]

    def test_upsert_takes_another_key(self, mount, db):
        db.create(
            "stock", "shop text, item text, n integer, UNIQUE (shop, item)", [("a", "x", 1), ("b", "x", 2)]
        )

        mount(db).load("@mode=upsert/@key=shop,item/stock.csv", "shop,item,n\nb,x,20\nc,x,30\n")

        assert db.contents("stock") == [("a", "x", 1), ("b", "x", 20), ("c", "x", 30)]

    def test_upsert_works_when_every_column_is_in_the_key(self, mount, db):
        db.create("pairs", "a integer, b integer, PRIMARY KEY (a, b)", [(1, 1)])

        mount(db).load("@mode=upsert/pairs.csv", "a,b\n1,1\n2,2\n")

        assert db.contents("pairs") == [(1, 1), (2, 2)]

    def test_upsert_without_a_key_is_refused(self, mount, db):
        db.create("t", "n integer", [(1,)])

        assert "key" in mount(db).refuse("@mode=upsert/t.csv", "n\n2\n")
        assert db.contents("t") == [(1,)]

    @pytest.mark.parametrize("mode", REPLACING_MODES)
    @with_sql
    def test_replacing_keeps_the_definition_indexes_and_views(self, mount, db, mode):
        create_people(db)
        db.execute("CREATE INDEX by_city ON people (city); CREATE VIEW names AS SELECT name FROM people")
        before = (db.column_types("people"), db.primary_key("people"), db.indexes("people"))

        mount(db).load(f"@mode={mode}/people.csv", HEADER + "4,Di,Rome\n")

        assert (db.column_types("people"), db.primary_key("people"), db.indexes("people")) == before
        assert db.contents("names") == [("Di",)]

    @pytest.mark.concurrency
    @pytest.mark.parametrize("mode", MODES)
    @pytest.mark.timeout(180)  # ODBC and MongoDB upsert row by row
    def test_a_large_load_arrives_whole(self, mount, sandbox, db, mode):
        db.create("numbered", NUMBERED_COLUMNS)
        (sandbox.path / "numbered.csv").write_text(numbered_csv(MANY))

        sandbox.run("cp", "numbered.csv", mount(db).folder / f"@mode={mode}", timeout=150)

        assert_same(db.contents("numbered"), numbered_rows(MANY))


@with_sql
class TestConstraints:
    @pytest.mark.parametrize("mode", MODES)
    def test_a_broken_check_undoes_the_load_and_the_next_one_works(self, mount, db, mode):
        db.create("t", "id integer PRIMARY KEY, size integer CONSTRAINT positive CHECK (size > 0)", [(1, 1)])
        mounted = mount("--max-connections=1", db)

        assert "positive" in mounted.refuse(f"@mode={mode}/t.csv", "id,size\n2,2\n3,-3\n")
        assert db.contents("t") == [(1, 1)]

        mounted.load(f"@mode={mode}/t.csv", "id,size\n2,2\n")
        assert (2, 2) in db.contents("t")

    @pytest.mark.parametrize("mode", MODES)
    def test_a_unique_index_holds_and_survives_a_failed_load(self, mount, db, mode):
        create_people(db)
        db.execute("CREATE UNIQUE INDEX one_name ON people (name)")

        assert "name" in mount(db).refuse(f"@mode={mode}/people.csv", HEADER + "4,Di,\n5,Di,\n")
        assert db.contents("people") == PEOPLE
        assert "one_name" in db.indexes("people")

    @pytest.mark.parametrize("mode", MODES)
    def test_a_foreign_key_holds(self, mount, db, mode):
        create_people(db)
        db.create("pets", "id integer PRIMARY KEY, owner integer REFERENCES people", [(1, 1)])

        assert "foreign key" in mount(db).refuse(f"@mode={mode}/pets.csv", "id,owner\n2,99\n").lower()
        assert db.contents("pets") == [(1, 1)]

    def test_a_row_may_refer_to_a_later_row_of_its_file(self, mount, db):
        db.create("staff", "id integer PRIMARY KEY, boss integer REFERENCES staff")

        mounted, text = mount(db), "id,boss\n1,2\n2,\n"

        if db.route:  # ODBC has no way to put a check off
            assert "foreign key" in mounted.refuse("staff.csv", text).lower()
            assert db.contents("staff") == []
        else:
            mounted.load("staff.csv", text)
            assert db.contents("staff") == [(1, 2), (2, None)]


class TestCopies:
    """cp from table to table, between every pair of engines."""

    @pytest.mark.parametrize("kind", ["csv", "jsonl"])
    def test_values_survive_a_copy_to_an_existing_table(self, mount, sh, db, other_db, kind):
        db.create("t", hard_columns(db), HARD_VALUES)
        other_db.create("t", hard_columns(other_db), [(99, "old", 0, 0.0, None)])
        mount(db, other_db)

        sh(f"cp mnt/{db.folder}/t.{kind} mnt/{other_db.folder}/")

        assert other_db.contents("t") == HARD_VALUES

    def test_a_copy_to_a_new_name_takes_the_types_and_the_key(self, mount, sh, db, other_db):
        db.create("t", "id integer PRIMARY KEY, code text, unused bigint", [(1, "10", None)])
        mount(db, other_db)

        sh(f"cp mnt/{db.folder}/t.csv mnt/{other_db.folder}/")

        assert other_db.contents("t") == [(1, "10", None)]
        assert other_db.primary_key("t") == ["id"]
        assert "int" in other_db.column_types("t")["unused"].lower()

    @pytest.mark.concurrency
    def test_a_large_table_is_copied_whole(self, mount, sh, db, other_db):
        create_numbered(db, MANY)
        mount(db, other_db)

        sh(f"cp mnt/{db.folder}/numbered.csv mnt/{other_db.folder}/")

        assert_same(other_db.contents("numbered"), numbered_rows(MANY))

    def test_a_copy_within_one_source_makes_a_second_table(self, mount, sh, db):
        create_people(db)
        mounted = mount(db)

        sh('cp "$1"/people.csv "$1"/backup.csv', mounted.folder)

        assert db.contents("backup") == db.contents("people") == PEOPLE
