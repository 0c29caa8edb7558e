"""A SQLite table that is written to a file and loaded back has every value in its own storage class."""

from random import Random

import pytest

from support.checks import assert_same
from support.databases import quote
from support.values import (
    AWKWARD_REALS,
    AWKWARD_TEXT,
    random_bytes,
    random_integer,
    random_real,
    random_text,
    stored,
)

FORMATS = ["csv", "tsv", "jsonl"]

DECLARED = [
    *("", "INTEGER", "REAL", "TEXT", "BLOB", "NUMERIC", "DECIMAL(5,2)", "VARCHAR(2)", "BOOLEAN", "DATE"),
    *("TIME", "DATETIME", "TIMESTAMPTZ", "JSON", "JSON TEXT", "UUID", "STRING"),
]

EDGES = [
    *(
        None,
        0,
        1,
        2,
        -1,
        2**53 + 1,
        2**63 - 1,
        -(2**63),
        b"",
        b"\x00",
        b"1",
        b"\xff\xfe",
        "\x00",
        "a\x00b",
    ),
    *AWKWARD_REALS,
    *AWKWARD_TEXT,
]


def random_value(random):
    return random.choice([random_integer, random_real, random_text, random_bytes, lambda _: None])(random)


def fill(db, table, rows):
    db.connection.execute("BEGIN")
    db.connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
    db.connection.execute("COMMIT")


def assert_round_trip(db, mounted, table, folder="", formats=FORMATS):
    expected = stored(db, table)
    files = {kind: mounted.read_bytes(f"{folder}{table}.{kind}") for kind in formats}
    for kind, text in files.items():
        db.execute(f"DELETE FROM {table}")
        mounted.load(f"{folder}{table}.{kind}", text)
        assert_same(stored(db, table), expected)


@pytest.mark.parametrize("declared", DECLARED)
def test_any_value_survives_in_a_column_of_any_type(mount, sqlite, declared):
    sqlite.create("t", f"v {declared}", [(value,) for value in EDGES])

    assert_round_trip(sqlite, mount(sqlite), "t")


@pytest.mark.parametrize("folder", ["", "@null=NULL/@delimiter=|/@trim=yes/", "@delimiter=;/@decimal=,/"])
def test_generated_tables_survive(mount, sqlite, folder):
    mounted = mount(sqlite)

    for seed in range(10):
        random = Random(f"{folder}{seed}")
        types = random.choices(DECLARED, k=random.randint(1, 6))
        sqlite.create(f"t{seed}", ", ".join(f"c{index} {name}" for index, name in enumerate(types)))
        fill(sqlite, f"t{seed}", [[random_value(random) for _ in types] for _ in range(400)])
        # Text such as 1,5 among numbers has a test of its own.
        assert_round_trip(sqlite, mounted, f"t{seed}", f"@strict=no/{folder}")
        assert_round_trip(sqlite, mounted, f"t{seed}", folder, ["jsonl"])


@pytest.mark.parametrize("declared, text", [("INTEGER", "356,064"), ("REAL", "1,5"), ("DATE", "May 1, 2021")])
def test_stray_text_that_a_spreadsheet_would_mean_as_a_value_needs_strict_no(mount, sqlite, declared, text):
    sqlite.create("t", f"v {declared}", [(text,)])
    mounted = mount(sqlite)

    assert "strict=no to keep it as text" in mounted.refuse("t.csv", mounted.read("t.csv"))

    assert_round_trip(sqlite, mounted, "t", "@strict=no/", ["csv"])
    assert_round_trip(sqlite, mounted, "t", "", ["tsv", "jsonl"])


@pytest.mark.parametrize("folder", ["@decimal=,/", "@thousands=,/", "@thousands=./@delimiter=;/"])
def test_numbers_survive_another_spelling_in_a_column_of_any_type(mount, sqlite, folder):
    sqlite.create("t", ", ".join(f"c{index} {name}" for index, name in enumerate(DECLARED)))
    fill(sqlite, "t", [[value] * len(DECLARED) for value in [1234, -1234567.5, 1.234, *AWKWARD_REALS]])

    assert_round_trip(sqlite, mount(sqlite), "t", folder, ["csv"])


def test_a_strict_table_survives(mount, sqlite):
    random = Random(1)
    sqlite.execute("CREATE TABLE t (i INTEGER, r REAL, t TEXT, b BLOB, a ANY) STRICT")
    makers = [random_integer, random_real, random_text, random_bytes]
    fill(sqlite, "t", [[*(make(random) for make in makers), value] for value in EDGES * 3])
    fill(sqlite, "t", [[None, None, text, None, None] for text in [*AWKWARD_TEXT, "a\x00b", None]])

    assert_round_trip(sqlite, mount(sqlite), "t")


def test_a_table_without_rowid_survives_with_keys_of_every_class(mount, sqlite):
    sqlite.execute("CREATE TABLE t (k PRIMARY KEY, v) WITHOUT ROWID")
    fill(sqlite, "t", [[key, key] for key in dict.fromkeys(EDGES) if key is not None])

    assert_round_trip(sqlite, mount(sqlite), "t")


def test_generated_columns_are_exported_and_recomputed(mount, sqlite):
    sqlite.execute("CREATE TABLE t (twice AS (n * 2), n INTEGER, word TEXT AS ('#' || n) STORED)")
    fill(sqlite, "t", [[1], [None], [2.5]])
    mounted = mount(sqlite)

    assert mounted.read("t.csv") == "twice,n,word\n2,1,#1\n,,\n5.0,2.5,#2.5\n"
    assert_round_trip(sqlite, mounted, "t")


def test_a_copy_to_a_new_name_keeps_every_type_and_value(mount, sh, sqlite):
    sqlite.create("t", ", ".join(f"c{index} {name}" for index, name in enumerate(DECLARED)))
    fill(sqlite, "t", [[value] * len(DECLARED) for value in [*EDGES, "356,064", "May 1, 2021"]])
    mount(sqlite)

    sh("cd mnt/shop/main && cp t.csv direct.csv && cat t.jsonl > spooled.jsonl")

    for copy in ("direct", "spooled"):
        assert sqlite.column_types(copy) == sqlite.column_types("t")
        assert_same(stored(sqlite, copy), stored(sqlite, "t"))


def test_a_utf16_database_has_utf8_files(mount, new_sqlite, tmp_path, sh):
    sh("""sqlite3 wide "PRAGMA encoding = 'UTF-16be'; CREATE TABLE t (v); INSERT INTO t VALUES ('é😀')" """)
    wide = new_sqlite("shop", copy_of=tmp_path / "wide")
    mounted = mount(wide)

    assert mounted.read("t.csv") == "v\né😀\n"
    assert_round_trip(wide, mounted, "t")


def test_awkward_column_names_survive(mount, db):
    together = list({name.lower(): name for name in AWKWARD_TEXT if name}.values())
    alone = [[name] for name in (" ", "\n", '"', "a;b", "\ufeffa", "sep=;", "1", "\\.", "NULL")]
    mounted = mount(db)

    for index, names in enumerate([together, *alone]):
        rows = [names, [None] * len(names), ["007"] * len(names)]
        db.create(f"t{index}", ", ".join(f"{quote(name)} text" for name in names), rows)
        assert_round_trip(db, mounted, f"t{index}", formats=["csv", "jsonl"])
