"""A file that makes a table: each column gets a type that every one of its values survives."""

import json

from support.checks import assert_same
from support.formats import parse_csv, parse_jsonl

# A column's fields; then its type in PostgreSQL and in SQLite.
TYPED = [
    (["1", "-9223372036854775808"], "bigint", "INTEGER"),
    (["1.5", "-0.25"], "numeric", "REAL"),
    (["1e-07", "2.5"], "double precision", "REAL"),
    (["1", "12345678901234567890"], "numeric", "TEXT"),
    (["0.1", "0.12345678901234567890"], "numeric", "TEXT"),
    (["0.5", "9007199254740993"], "numeric", "TEXT"),
    (["2021-01-31", "0001-01-01"], "date", "DATE"),
    (["2021-01-31 12:00:00", "2021-01-31 12:00:00.5"], "timestamp without time zone", "DATETIME"),
    (["2021-01-31 12:00:00+00", ""], "timestamp with time zone", "TIMESTAMPTZ"),
    (["\\x00ff", "\\x"], "bytea", "BLOB"),
]

TEXT = [
    *(["1", odd] for odd in ["007", "+1", "1e5", "-0", ".5", "5.", " 1", "0x10", "NaN", "NA", "1_000", "١"]),
    *(["2021-01-31", odd] for odd in ["2021-02-30", "2021-01-31 12:00:00", "03/04/2024", "infinity"]),
    ["2021-01-31 12:00:00", "2021-01-31 12:00:00+02"],
    ["2021-01-31 12:00:00", "2021-01-31 12:00:00.1234567"],
    *(["1e5", "2e5"], ["1.5", "1e999"], ["356,064", "1"], ["yes", "no"], ["t", "f"], ["true", "1"], ["", ""]),
]


def as_csv(columns):
    rows = [[f"c{index}" for index in range(len(columns))], *zip(*columns)]
    return "".join(",".join(f'"{field}"' if "," in field else field for field in row) + "\n" for row in rows)


def types_of(db, table="t"):
    return list(db.column_types(table).values())


def test_each_column_gets_a_type_that_gives_its_fields_back(mount, db):
    columns = [case[0] for case in TYPED] + TEXT
    mounted = mount(db)

    mounted.load("t.csv", as_csv(columns))

    expected = [case[1 if db.engine == "postgres" else 2] for case in TYPED]
    assert types_of(db) == expected + ["text" if db.engine == "postgres" else "TEXT"] * len(TEXT)
    assert parse_csv(mounted.read("t.csv")) == parse_csv(as_csv(columns))


def test_true_and_false_make_a_boolean_column(mount, db):
    mount(db).load("t.csv", "id,v\n1,TRUE\n2,false\n3,\n")

    assert types_of(db)[1].lower() == "boolean"
    assert db.contents("t") == [(1, True), (2, False), (3, None)]


def test_quotes_keep_digits_as_text_unless_the_file_quotes_everything(mount, db):
    mounted = mount(db)

    mounted.load("some.csv", 'id,code\n1,"2"\n')
    mounted.load("all.csv", '"id","code"\n"1","007"\n"","8"\n')

    assert db.contents("some") == [(1, "2")]
    assert set(db.contents("all")) == {(1, "007"), (None, "8")}


def test_the_last_row_counts_as_much_as_the_first(mount, db):
    text = "id,word,zero\n" + "".join(f"{n},{n},{n}\n" for n in range(60_000)) + "60000,none,01\n"
    mounted = mount(db)

    mounted.load("t.csv", text)

    assert [name.lower() for name in types_of(db)[1:]] == ["text", "text"]
    assert_same(parse_csv(mounted.read("t.csv")), parse_csv(text))


def test_json_keys_that_first_appear_late_become_columns(mount, db):
    mount(db).load("t.jsonl", '{"id":0}\n' * 60_000 + '{"late":true,"id":1}\n')

    assert list(db.column_types("t")) == ["id", "late"]
    assert db.rows("SELECT id, count(*), count(late) FROM t GROUP BY id ORDER BY id") == [
        (0, 60_000, 0),
        (1, 1, 1),
    ]


def test_json_values_keep_their_kinds(mount, db):
    rows = [
        {
            "int": 1,
            "real": 0.5,
            "flag": True,
            "digits": "12",
            "nested": {"a": [1, None]},
            "mixed": 1,
            "odd": 1,
        },
        {
            "int": 2**63 - 1,
            "real": 1e300,
            "flag": False,
            "digits": "",
            "nested": [],
            "mixed": "1",
            "odd": True,
        },
    ]
    text = "".join(json.dumps(row) + "\n" for row in rows)
    mounted = mount(db)

    mounted.load("t.jsonl", text)

    assert parse_jsonl(mounted.read("t.jsonl")) == parse_jsonl(text)


def test_empty_and_repeated_names_get_usable_ones_and_the_file_reloads(mount, db):
    text = ",a, a ,a_3,\n1,2,3,4,5\n"
    mounted = mount(db)

    for _ in range(2):
        mounted.load("t.csv", text)
        assert db.contents("t") == [(1, 2, 3, 4, 5)]

    assert list(db.column_types("t")) == ["column_1", "a", "a_3_", "a_3", "column_5"]
    assert 'column 1 has no name, and is named "column_1"' in mounted.log()
    assert 'column 3 repeats the name "a", and is named "a_3_"' in mounted.log()


def test_names_that_differ_in_case_are_kept_apart(mount, db):
    mounted = mount(db)

    for name, text in (("t.csv", "id,ID\n1,2\n"), ("u.jsonl", '{"id":1,"ID":2}\n')):
        for _ in range(2):
            mounted.load(name, text)
            assert db.contents(name[0]) == [(1, 2)]


def test_the_log_points_to_an_option_only_where_one_would_help(mount, db):
    mounted = mount(db)

    mounted.load(
        "t.csv",
        "grouped,day,address,phone,mixed\n"
        '"1,234.5",03/04/2024,192.168.0.1,555 12 34,2021-01-31\n'
        "2,13/04/2024,10.0.0.1,555 1234,2021-01-31 12:00:00\n",
    )

    log = mounted.log()
    assert 'column "grouped" is kept as text; to load numbers, set decimal or thousands' in log
    assert 'column "day" is kept as text; to load dates, set date_format' in log
    assert 'column "mixed" is kept as text, since no other type holds all its values' in log
    assert "address" not in log and "phone" not in log


def test_options_turn_such_columns_into_numbers_and_dates(mount, db):
    mount(db).load("@thousands=,/@date_format=%d%2F%m%2F%Y/t.csv", 'n,day\n"1,234",03/04/2024\n')

    assert db.rows("SELECT n, CAST(day AS text) FROM t") == [(1234, "2024-04-03")]


def test_a_point_in_doubt_matters_only_in_a_column_of_numbers(mount, db):
    mounted = mount(db)

    mounted.load("text.csv", "id;section\n1;1.234\n2;preface\n")
    message = mounted.refuse("number.csv", "id;count;section\n1;1.234;1.5\n2;5;preface\n")

    assert db.contents("text") == [(1, "1.234"), (2, "preface")]
    assert "line 2" in message and "decimal=. or thousands=." in message
    assert db.tables() == ["text"]


def test_a_first_line_of_values_is_not_taken_for_a_header(mount, db):
    mounted = mount(db)

    assert "header=no" in mounted.refuse("t.csv", "1,2021-01-31\n2,2021-02-01\n")
    mounted.load("@header=no/t.csv", "1,a\n")

    assert list(db.column_types("t")) == ["column_1", "column_2"]
