"""A PostgreSQL table that is written to a file and loaded back equals the original."""

import json
import uuid
from contextlib import closing
from random import Random

import pytest

from support.checks import assert_same
from support.databases import PostgresDatabase
from support.values import (
    AWKWARD_TEXT,
    random_bytes,
    random_decimal,
    random_integer,
    random_real,
    random_text,
    stored,
)

FORMATS = ["csv", "tsv", "jsonl"]

USER_TYPES = """
    CREATE TYPE mood AS ENUM ('', 'NULL', 'a,b', '007', ' sad ');
    CREATE TYPE pair AS (number integer, word text);
    CREATE DOMAIN price AS numeric(12,2) CHECK (VALUE <> 13.13);
    CREATE DOMAIN counts AS integer[];
"""


def random_date(random):
    year = random.choice([1, 1582, 1900, 2000, 2024, random.randint(1, 4700)])
    return f"{year:04}-{random.randint(1, 12):02}-{random.randint(1, 28):02}"


def random_time(random):
    return f"{random.randrange(24)}:{random.randrange(60)}:{random.randrange(60)}.{random.randrange(10**6)}"


def random_timestamp(random):
    zone = random.choice(["", "+05:45", "-11", " America/New_York"])
    return f"{random_date(random)} {random_time(random)}{zone}{random.choice(['', '', ' BC'])}"


def random_document(random, depth=0):
    kind = random.randrange(6 if depth < 3 else 4)
    if kind == 4:
        return [random_document(random, depth + 1) for _ in range(random.randrange(3))]
    if kind == 5:
        return {random_text(random): random_document(random, depth + 1) for _ in range(random.randrange(3))}
    return [None, random.random() < 0.5, random_integer(random, 80), random_text(random)][kind]


DOCUMENTS = ["null", '"null"', '""', "1.0", "1e400", "-0", "{}", "[]", '{"a":1, "a":2}', '{"$blob":"00"}']
ENDLESS = ["NaN", "Infinity", "-Infinity"]
MOMENTS = ["infinity", "-infinity", "4713-01-01 00:00:00 BC", "294276-12-31 23:59:59.999999", "2024-02-29"]

# For each type, its edge cases as literals, and a maker of random ones.
TYPES = {
    "smallint": (["-32768", "32767"], lambda random: random_integer(random, 16)),
    "integer": (["-2147483648", "2147483647"], lambda random: random_integer(random, 32)),
    "bigint": ([-(2**63), 2**63 - 1], random_integer),
    "numeric": (
        [*ENDLESS, "0.000", "1" * 100, "0." + "0" * 99 + "1", "1e1000"],
        lambda random: random_decimal(random, 60, 60),
    ),
    "numeric(9,4)": (["NaN", "99999.9999"], lambda random: random_decimal(random, 5, 4)),
    "numeric(3,-2)": (["99900", "-100", "0"], None),
    "numeric(2,5)": (["0.00099", "0"], None),
    "real": ([*ENDLESS, "-0", "1e-45", "3.4028235e38", "16777216"], lambda random: random_real(random, 32)),
    "double precision": ([*ENDLESS, "-0", "5e-324", "1e23", "9007199254740993"], random_real),
    "text": (AWKWARD_TEXT, random_text),
    "varchar(3)": (["", "日本語", "a  "], None),
    "char(4)": (["", "a", " é "], None),
    "bytea": (["\\x", "\\x00", "\\x5c2e"], lambda random: "\\x" + random_bytes(random).hex()),
    "boolean": (["t", "f"], None),
    "date": (["infinity", "-infinity", "4714-11-24 BC", "0001-02-29 BC", "5874897-12-31"], random_date),
    "time": (["00:00", "24:00", "23:59:59.999999"], random_time),
    "timetz": (["24:00-15:59", "12:00:00.5+05:30:15"], None),
    "timestamp": (MOMENTS, random_timestamp),
    "timestamp(2)": (MOMENTS[:3], random_timestamp),
    "timestamptz": ([*MOMENTS[:2], "1883-01-01 12:00 America/New_York"], random_timestamp),
    "interval": (["0", "-1 year 2 mons -3 days 04:05:06.000007", "178000000 years", "1000000 hours"], None),
    "uuid": ([uuid.UUID(int=0)], lambda random: uuid.UUID(int=random.getrandbits(128))),
    "json": ([*DOCUMENTS, '"\\u0000"'], lambda random: json.dumps(random_document(random))),
    "jsonb": (DOCUMENTS, lambda random: json.dumps(random_document(random))),
    "mood": (["", "NULL", "a,b", "007", " sad "], None),
    "price": (["0", "-1.5"], lambda random: random_decimal(random, 10, 1)),
    "counts": (["{}", "{1,NULL}", "{{1,2},{3,4}}", "[0:1]={5,6}"], None),
    "pair": (["(,)", '(1,"")', '(2,"a ""b"", \\\\c")'], None),
    "int4range": (["empty", "(,)", "[1,5)"], None),
    "numrange": (["[1.50,2.123456789]"], None),
    "tstzrange": (['["2021-01-31 12:00:00.000001+02",infinity)'], None),
    "datemultirange": (["{}", "{[2021-01-01,2021-02-01),[2022-01-01,)}"], None),
    "inet": (["192.168.0.1/24", "::1"], None),
    "macaddr": (["08:00:2b:01:02:03"], None),
    "bit(4)": (["0000", "0101"], None),
    "varbit": (["", "001"], None),
    "money": (["-92233720368547758.08", "1234.5", "0"], None),
    "point": (["(0.1,-1e300)"], None),
    "box": (["(1,2),(3,4)"], None),
    "tsvector": (["", "'a b':1A 'it''s':2"], None),
    "xml": (["", "<a b='c'>\n&amp;</a>"], None),
    '"char"': (["", "a", "\\377"], None),
    "name": (["", "x" * 63], None),
    "oid": (["4294967295"], None),
}


def values_of(type_name, random, count):
    edges, make = TYPES[type_name]
    literals = [*edges, *(make(random) for _ in range(count if make else 0))]
    return [*map(str, literals), None]


def create_table(db, table, columns):
    """`columns` has a type and a list of literals for each. The shorter lists start again."""
    db.create(table, ", ".join(f"c{index} {type_name}" for index, (type_name, _) in enumerate(columns)))
    count = max(len(values) for _, values in columns)
    row = f"({', '.join('?' * len(columns))})"
    cells = [values[number % len(values)] for number in range(count) for _, values in columns]
    db.rows(f"INSERT INTO {table} VALUES {', '.join([row] * count)}", *cells)


def assert_round_trip(db, mounted, table, folder=""):
    db.execute(f"CREATE TABLE {table}_copy (LIKE {table})")
    expected = stored(db, table)
    for kind in FORMATS:
        mounted.load(f"{folder}{table}_copy.{kind}", mounted.read_bytes(f"{folder}{table}.{kind}"))
        assert_same(stored(db, f"{table}_copy"), expected)
        db.execute(f"TRUNCATE {table}_copy")


@pytest.fixture
def typed(postgres):
    postgres.execute(USER_TYPES)
    return postgres


def test_each_type_survives_as_a_table_s_only_column(mount, typed):
    mounted = mount(typed)

    for index, type_name in enumerate(TYPES):
        create_table(typed, f"t{index}", [(type_name, values_of(type_name, Random(index), 200))])
        assert_round_trip(typed, mounted, f"t{index}")


def test_arrays_of_each_type_survive_nested_and_with_nulls(mount, typed):
    create_table(typed, "elements", [(name, values_of(name, Random(1), 20)) for name in TYPES])
    arrays = [
        f"ARRAY[c{index}, NULL]::{name}[] AS flat{index},"
        f" ARRAY[[c{index}], [NULL]]::{name}[] AS nested{index},"
        f" '{{}}'::{name}[] AS empty{index}, array_fill(c{index}, '{{2}}', '{{-1}}') AS shifted{index}"
        for index, name in enumerate(TYPES)
        if name != "counts"
    ]
    typed.execute(f"CREATE TABLE arrays AS SELECT {', '.join(arrays)} FROM elements")

    assert_round_trip(typed, mount(typed), "arrays")


@pytest.mark.parametrize("folder", ["", "@strict=no/", "@null=NULL/@delimiter=;/@decimal=,/@trim=yes/"])
def test_generated_tables_survive(mount, typed, folder):
    mounted = mount(typed)

    for seed in range(8):
        random = Random(f"{folder}{seed}")
        names = random.sample(list(TYPES), random.randint(2, 8))
        create_table(typed, f"t{seed}", [(name, values_of(name, random, 100)) for name in names])
        assert_round_trip(typed, mounted, f"t{seed}", folder)


def test_a_copy_to_a_new_name_keeps_every_type_and_value(mount, sh, typed):
    create_table(typed, "t", [(name, values_of(name, Random(2), 50)) for name in TYPES])
    mount(typed)

    sh("cd mnt/pg/public && cp t.csv direct.csv && cat t.jsonl > spooled.jsonl")

    for copy in ("direct", "spooled"):
        assert typed.column_types(copy) == typed.column_types("t")
        assert_same(stored(typed, copy), stored(typed, "t"))


def test_json_keeps_its_white_space_in_csv_and_its_meaning_in_jsonl(mount, postgres):
    document = ' {"a":\n\t[1,\r\n2]} '
    postgres.create("t", "v json", [(document,)])
    mounted = mount(postgres)

    mounted.load("t.csv", mounted.read("t.csv"))
    assert postgres.value("SELECT v::text FROM t") == document

    mounted.load("t.jsonl", mounted.read("t.jsonl"))
    assert postgres.value("SELECT v FROM t") == {"a": [1, 2]}


def test_server_settings_and_the_environment_change_nothing(mount, sandbox, typed):
    create_table(typed, "t", [(name, values_of(name, Random(3), 20)) for name in TYPES])
    usual = mount(typed)
    expected = {kind: usual.read(f"t.{kind}") for kind in FORMATS}
    for setting in (
        *("DateStyle = 'SQL, DMY'", "TimeZone = 'Asia/Kathmandu'", "IntervalStyle = sql_standard"),
        *("extra_float_digits = -10", "bytea_output = escape", "client_encoding = LATIN1"),
        *("standard_conforming_strings = off", "array_nulls = off", "xmloption = document"),
    ):
        typed.execute(f"ALTER DATABASE {typed.database} SET {setting}")
    sandbox.env.update(TZ="Pacific/Chatham", LC_ALL="de_DE.UTF-8", PGCLIENTENCODING="SJIS", PGTZ="Japan")

    unusual = mount(typed)

    for kind in FORMATS:
        assert_same(unusual.read(f"t.{kind}"), expected[kind])
    assert_round_trip(typed, unusual, "t")


@pytest.fixture
def latin1(postgres_admin):
    postgres_admin.execute("CREATE DATABASE latin1 ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
    with closing(PostgresDatabase("pg", postgres_admin.server, "latin1")) as database:
        yield database
    postgres_admin.execute("DROP DATABASE latin1 WITH (FORCE)")


def test_files_are_utf8_whatever_the_server_s_encoding(mount, latin1):
    latin1.create("t", '"größe" text', [("café",)])
    mounted = mount(latin1)

    assert mounted.read("t.csv") == "größe\ncafé\n"
    mounted.load("t.csv", "größe\nnaïve\n")
    message = mounted.refuse("t.csv", "größe\nfine\n日本\n")

    assert "line 3" in message and "LATIN1" in message
    assert latin1.contents("t") == [("naïve",)]
