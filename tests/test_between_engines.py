"""The type map of docs/types.md, and what happens to a value or a name that the other engine cannot hold."""

from random import Random

import pytest

from support.checks import assert_same
from support.jobs import refuse_job, run_job
from support.values import random_bytes, random_decimal, random_integer, random_real, random_text, stored

# A PostgreSQL type and a literal of it; then the type and the value in SQLite.
TO_SQLITE = [
    ("boolean", "t", "BOOLEAN", 1),
    ("smallint", "-32768", "INTEGER", -32768),
    ("bigint", "9223372036854775807", "INTEGER", 2**63 - 1),
    ("numeric(15,2)", "9999999999999.99", "NUMERIC(15,2)", 9999999999999.99),
    ("numeric(16,2)", "99999999999999.99", "TEXT", "99999999999999.99"),
    ("numeric", "1.50", "TEXT", "1.50"),
    ("real", "0.1", "REAL", 0.1),
    ("double precision", "-Infinity", "REAL", float("-inf")),
    ("text", "007", "TEXT", "007"),
    ("text", "\\x41", "TEXT", "\\x41"),
    ("varchar(5)", "", "VARCHAR(5)", ""),
    ("char(3)", "a", "VARCHAR(3)", "a  "),
    ("bytea", "\\x00ff", "BLOB", b"\x00\xff"),
    ("date", "0044-03-15 BC", "DATE", "0044-03-15 BC"),
    ("date", "-infinity", "DATE", "-infinity"),
    ("time", "24:00", "TIME", "24:00:00"),
    ("timestamp", "2021-01-31 12:00:00.5", "DATETIME", "2021-01-31 12:00:00.5"),
    ("timestamptz", "2021-01-31 12:00+02", "TIMESTAMPTZ", "2021-01-31 10:00:00+00"),
    ("uuid", "0" * 32, "TEXT", "00000000-0000-0000-0000-000000000000"),
    ("json", "1.0", "JSON TEXT", "1.0"),
    ("jsonb", '{"a":null}', "JSON TEXT", '{"a": null}'),
    ("integer[]", "{1,NULL}", "TEXT", "{1,NULL}"),
    ("interval", "1 day", "TEXT", "1 day"),
    ("bit(3)", "001", "TEXT", "001"),
    ("money", "1234.5", "TEXT", "$1,234.50"),
]

# A declared type and a value in SQLite; then the type and the text of the value in PostgreSQL.
TO_POSTGRES = [
    ("TINYINT", 2**40, "bigint", "1099511627776"),
    ("FLOAT", 0.1 + 0.2, "double precision", "0.30000000000000004"),
    ("NUMERIC(10,2)", 0.99, "numeric(10,2)", "0.99"),
    ("DECIMAL", 1e-7, "numeric", "0.0000001"),
    ("BOOLEAN", 0, "boolean", "false"),
    ("CLOB", "\\x41", "text", "\\x41"),
    ("NVARCHAR(3)", "日本語", "character varying(3)", "日本語"),
    ("CHAR(3)", "a ", "character varying(3)", "a "),
    ("BLOB", b"", "bytea", "\\x"),
    ("DATE", "2021-01-31", "date", "2021-01-31"),
    ("TIME", "12:00:00", "time without time zone", "12:00:00"),
    ("DATETIME", "2021-01-31T12:00:00", "timestamp without time zone", "2021-01-31 12:00:00"),
    ("TIMESTAMPTZ", "infinity", "timestamp with time zone", "infinity"),
    ("UUID", "a" * 32, "uuid", "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa"),
    ("JSON", '{"b":1, "a":2}', "json", '{"b":1, "a":2}'),
    ("", 7, "bigint", "7"),
    ("", 1e-7, "double precision", "1e-07"),
    ("", "7", "text", "7"),
    ("", b"7", "bytea", "\\x37"),
]

COPIES = ["cp {0}.csv {1}.csv", "cat {0}.csv > {1}.csv", "cat {0}.jsonl > {1}.jsonl"]


def create_one_row(db, cases):
    columns = ", ".join(f"c{index} {case[0]}" for index, case in enumerate(cases))
    db.create("t", columns, [tuple(case[1] for case in cases)])


@pytest.mark.parametrize("copy", COPIES)
def test_the_type_map_from_postgres(mount, sh, postgres, sqlite, copy):
    create_one_row(postgres, TO_SQLITE)
    postgres.execute("CREATE TABLE back (LIKE t)")
    mount(postgres, sqlite)

    sh(copy.format("mnt/pg/public/t", "mnt/shop/main/t"))
    sh(copy.format("mnt/shop/main/t", "mnt/pg/public/back"))

    assert list(sqlite.column_types("t").values()) == [case[2] for case in TO_SQLITE]
    expected = [repr(case[3]) for case in TO_SQLITE]
    if "jsonl" in copy:
        expected[expected.index("'{1,NULL}'")] = "'[1,null]'"
    assert stored(sqlite, "t") == [tuple(expected)]
    assert stored(postgres, "back") == stored(postgres, "t")


@pytest.mark.parametrize("copy", COPIES)
def test_the_type_map_from_sqlite(mount, sh, postgres, sqlite, copy):
    create_one_row(sqlite, TO_POSTGRES)
    mount(postgres, sqlite)

    sh(copy.format("mnt/shop/main/t", "mnt/pg/public/t"))

    texts = ", ".join(f"c{index}::text" for index in range(len(TO_POSTGRES)))
    assert postgres.rows(f"SELECT {texts} FROM t") == [tuple(case[3] for case in TO_POSTGRES)]
    assert list(postgres.column_types("t").values()) == [case[2] for case in TO_POSTGRES]


@pytest.mark.parametrize("copy", COPIES)
def test_generated_rows_go_to_postgres_and_come_back_unchanged(mount, sh, postgres, sqlite, copy):
    random = Random(copy)
    makers = [random_integer, random_real, random_text, random_bytes, lambda _: random_decimal(random, 11, 4)]
    rows = [[None if random.random() < 0.1 else make(random) for make in makers] for _ in range(1000)]
    sqlite.create("t", "i INTEGER, r REAL, t TEXT, b BLOB, n NUMERIC(15,4)", rows)
    mount(postgres, sqlite)

    sh(copy.format("mnt/shop/main/t", "mnt/pg/public/t"))
    sh(copy.format("mnt/pg/public/t", "mnt/shop/main/back"))

    assert sqlite.column_types("back") == sqlite.column_types("t")
    assert_same(stored(sqlite, "back"), stored(sqlite, "t"))


def refuse_copy(sh, mounted, source, target):
    assert sh(f"cp mnt/{source}.csv mnt/{target}.csv", check=False).status != 0, source
    return mounted.last_error()


def test_a_value_that_postgres_cannot_hold_fails_with_its_place_and_a_remedy(mount, sh, postgres, sqlite):
    cases = [
        ("INTEGER", "many", "is not a number; correct it"),
        ("INTEGER", 1.5, "is not a whole number; make the column numeric"),
        ("REAL", b"\x01", "is not a number; correct it"),
        ("TEXT", "a\x00b", "holds a NUL character, which this database's text cannot; remove it"),
        ("TEXT", b"\x01", "is binary, and the column holds text; use a binary column"),
        ("BLOB", "\\x41", "is not binary; "),
        ("VARCHAR(2)", "ab ", "is too long for varchar(2); widen"),
        ("NUMERIC(5,2)", 1.239, "would be rounded by numeric(5,2); widen"),
        ("NUMERIC(5,2)", 1000, "has too many digits for numeric(5,2); widen"),
        ("BOOLEAN", 2, "is not a boolean; write"),
        ("DATE", "2021-01-31 12:00", "is more precise than date; change"),
        ("DATE", "2021-02-30", "is not a valid date; write"),
        ("DATETIME", 1612094400, "set timestamp_format"),
        ("DATETIME", "2021-01-31 12:00+02", "would lose its time zone in timestamp; use timestamptz"),
        ("DATETIME", "2021-01-31 12:00:00.1234567", "is more precise than timestamp; change"),
        ("JSON", "{", "is not JSON"),
    ]
    mounted = mount(postgres, sqlite)

    for index, (declared, value, cause) in enumerate(cases):
        sqlite.create(f"t{index}", f"id INTEGER, v {declared}", [(1, None), (2, value)])
        message = refuse_copy(sh, mounted, f"shop/main/t{index}", f"pg/public/t{index}")
        assert 'row 2, column "v"' in message and cause in message
    assert postgres.tables() == []


def test_a_value_that_sqlite_cannot_hold_fails_with_its_place_and_a_remedy(mount, sh, postgres, sqlite):
    cases = [
        ("double precision", "NaN", "REAL", "would become NULL, as this database has no NaN; make"),
        ("numeric", "0.12345678901234567890", "NUMERIC", "would be rounded by a 64-bit float; use"),
        ("numeric", "9223372036854775809", "INTEGER", "would be rounded by a 64-bit float; use"),
        ("bigint", "9007199254740993", "REAL", "would be rounded by a 64-bit float; use"),
        ("text", "007", "NUMERIC", "would lose its leading zeros; make"),
        ("text", "007", "STRING", "would lose its leading zeros; make"),
        ("text", "many", "INTEGER", "is not a number; "),
    ]
    mounted = mount(postgres, sqlite)

    for index, (source, value, declared, cause) in enumerate(cases):
        postgres.create(f"t{index}", f"id integer, v {source}", [(1, None), (2, value)])
        sqlite.create(f"t{index}", f"id INTEGER, v {declared}")
        message = refuse_copy(sh, mounted, f"pg/public/t{index}", f"shop/main/t{index}")
        assert 'row 2, column "v"' in message and cause in message
        assert sqlite.count(f"t{index}") == 0


def test_strict_no_lets_the_database_round(mount, sh, postgres, sqlite):
    sqlite.create("t", "n NUMERIC(5,2), i INTEGER, d DATE", [(1.239, 1.6, "2021-01-31 12:00")])
    mount(postgres, sqlite)

    sh("cp mnt/shop/main/t.csv mnt/pg/public/@strict=no/t.csv")

    assert stored(postgres, "t") == [("(1.24,2,2021-01-31)",)]


def test_an_untyped_column_that_mixes_classes_becomes_text_and_the_log_says_so(mount, sh, postgres, sqlite):
    sqlite.create("t", "v", [(1,), (2.5,), ("a",)])
    mounted = mount(postgres, sqlite)

    sh("cp mnt/shop/main/t.csv mnt/pg/public/")

    assert postgres.contents("t") == [("1",), ("2.5",), ("a",)]
    assert 'column "v" mixes kinds of values' in mounted.log()


def test_a_name_that_would_be_cut_is_refused(mount, sh, postgres, sqlite):
    long = "é" * 32
    sqlite.create("t", f'"{long}" TEXT')
    sqlite.create(long, "v TEXT")
    mounted = mount(postgres, sqlite)

    for table, what in (("t", "column"), (long, "table")):
        message = refuse_copy(sh, mounted, f"shop/main/{table}", f"pg/public/{table}")
        assert f'{what} "{long}" is over 63 bytes' in message and "shorten it" in message
    assert postgres.tables() == []


def test_names_that_collide_are_refused(mount, sh, postgres, sqlite):
    postgres.create("t", '"Total" integer, total integer')
    sqlite.create("u", '"unit price" REAL, UnitPrice REAL')
    mounted = mount(postgres, sqlite)

    assert '"Total" and "total" collide' in refuse_copy(sh, mounted, "pg/public/t", "shop/main/t")
    assert '"UnitPrice" collide' in refuse_copy(sh, mounted, "shop/main/u", "pg/public/@names=snake/u")
    assert (postgres.tables(), sqlite.tables()) == (["t"], ["u"])


def test_tables_whose_names_collide_do_not_replace_each_other(mount, sh, postgres, sqlite):
    postgres.create("Orders", "v integer", [(1,)])
    postgres.create("orders", "v integer", [(2,)])
    mounted = mount(postgres, sqlite)

    sh("cp mnt/pg/public/Orders.csv mnt/shop/main/")

    assert 'collides with that of table "Orders"' in refuse_copy(
        sh, mounted, "pg/public/orders", "shop/main/orders"
    )
    assert sqlite.contents("Orders") == [(1,)]


def test_a_generated_value_that_the_other_engine_would_reckon_differently_is_kept(
    mount, sh, postgres, sqlite
):
    postgres.execute(
        """CREATE TABLE t (id int, day date, word text, code char(4),
               due date GENERATED ALWAYS AS (day + 30) STORED,
               loud text GENERATED ALWAYS AS (upper(word COLLATE "C")) STORED,
               size int GENERATED ALWAYS AS (length(code)) STORED,
               half int GENERATED ALWAYS AS (id * 1.5) STORED,
               twice int GENERATED ALWAYS AS (id * 2) STORED);
           INSERT INTO t VALUES (3, '2021-01-01', 'a', 'ab')"""
    )
    mounted = mount(postgres, sqlite)

    sh('cp "$1"/t.ddl "$1"/t.csv "$2"', mounted.folder, mounted.folder_of(sqlite))
    assert sqlite.rows("SELECT due, loud, size, half, twice FROM t") == [("2021-01-31", "A", 2, 5, 6)]
    assert sqlite.rows("SELECT name FROM pragma_table_xinfo('t') WHERE hidden") == [("twice",)]
    assert 'generates column "due"' in mounted.log()


@pytest.mark.parametrize(
    "origin, target, exact, inexact",
    [
        ("double precision", "bigint", 10**18, 2**60),
        ("bigint", "double precision", 10**18, 1152921504606847000),
    ],
)
def test_a_float_and_an_integer_must_be_the_same_number(
    sandbox, db, postgres, origin, target, exact, inexact
):
    db.create("t", f"v {origin}", [(exact,)])
    postgres.create("t", f"v {target}")
    job = (sandbox, db, postgres, f"from={db.folder}/t", "to=pg/public")

    run_job(*job)
    db.rows("UPDATE t SET v = ?", inexact)

    assert "strict=no" in refuse_job(*job) and postgres.contents("t") == [(exact,)]
