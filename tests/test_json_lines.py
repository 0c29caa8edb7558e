"""JSON Lines as other programs write it, and the forms that spoolfs gives values."""

import pytest

from support.checks import names_line


def test_keys_may_be_missing_and_in_any_order(mount, db):
    db.create("t", "id integer, name text, city text")
    text = '\ufeff{"name":"Ada","id":1}\r\n\n { "city" : "Oslo" , "\\u0069d" : 2, "name" : null } \n{"ID":3}'

    mount(db).load("t.jsonl", text)

    assert db.contents("t") == [(1, "Ada", None), (2, None, "Oslo"), (3, None, None)]


def test_a_key_that_no_row_has_leaves_its_column_to_the_default(mount, db):
    db.create("t", "id integer, never text DEFAULT 'd', once text DEFAULT 'd'")

    mount(db).load("t.jsonl", '{"id":1}\n{"id":2,"once":"x"}\n')

    assert db.contents("t") == [(1, "d", None), (2, "d", "x")]


def test_escapes_big_integers_and_nested_values_are_exact(mount, db):
    db.create("t", "word text, id bigint, huge text, nested json")
    nested = '{"b": [1.10, {"c": null}], "a": 12345678901234567890123}'
    word = r'"\ud83d\ude00\/\"\n\u00e9"'

    mount(db).load("t.jsonl", f'{{"word":{word},"id":{2**53 + 1},"huge":{10**30},"nested":{nested}}}\n')

    assert db.rows("SELECT word, id, huge, CAST(nested AS text) FROM t") == [
        ('😀/"\né', 9007199254740993, str(10**30), nested)
    ]


@pytest.mark.parametrize("table", ["t", "new"])
def test_a_broken_line_is_an_error_and_never_dropped(mount, db, table):
    db.create("t", "id integer, v text", [(0, "old")])
    mounted = mount(db)

    for line, cause in [
        ('{"id":2,"v":"a', "never closed"),
        ('{"id":2,"v":"\\ud83d"}', "half of a surrogate pair"),
        ('{"id":2,"id":3}', "this key twice"),
        ('{"id":NaN}', "need double quotes"),
        ('{"id":02}', "leading zero"),
        ('{"id":2,}', "a key in double quotes is missing"),
        ("{'id':2}", "a key in double quotes is missing"),
        ('{"id":2}{"id":3}', "each object on its own line"),
        ("2", "one JSON object"),
    ]:
        message = mounted.refuse(f"{table}.jsonl", f'{{"id":1}}\n{line}\n{{"id":4}}\n')
        assert names_line(message, 2) and cause in message

    assert (db.tables(), db.contents("t")) == (["t"], [(0, "old")])


def test_an_unknown_key_is_an_error_however_late_it_comes(mount, db):
    db.create("t", "id integer")

    message = mount(db).refuse("t.jsonl", '{"id":1}\n' * 50_000 + '{"id":1,"extra":null}\n')

    assert names_line(message, 50_001) and '"extra": the table has no such column' in message
    assert db.count("t") == 0


@pytest.mark.parametrize("table", ["t", "new"])
def test_a_json_document_is_refused_with_the_jq_line_that_converts_it(mount, db, table):
    db.create("t", "id integer")
    mounted = mount(db)

    for text in ('[{"id":1},{"id":2}]', '[\n  {"id": 1}\n]\n'):
        assert "jq -c '.[]'" in mounted.refuse(f"{table}.jsonl", text)
    assert "jq -c '.[]'" in mounted.refuse(f"{table}.json", '[{"id":1}]')
    assert "jq -c . " in mounted.refuse(f"{table}.jsonl", '{\n  "id": 1\n}\n')


def test_postgres_values_have_their_json_forms(mount, postgres):
    postgres.execute(
        """CREATE TABLE t AS SELECT 1.50 AS n, 'NaN'::float8 AS f, true AS b, '\\x00'::bytea AS x,
           '{{1,NULL}}'::int[] AS a, 'null'::jsonb AS j, NULL::jsonb AS absent, NULL::text AS t"""
    )

    assert mount(postgres).read("t.jsonl") == (
        '{"n":1.50,"f":"NaN","b":true,"x":"\\\\x00","a":[[1,null]],"j":null,"t":null}\n'
    )


def test_sqlite_values_that_their_column_does_not_explain_are_tagged(mount, sqlite):
    sqlite.create("t", "r REAL, b TEXT, i INTEGER, t BLOB", [(1.0, b"\x00", float("inf"), "\\x00")])

    assert mount(sqlite).read("t.jsonl") == (
        '{"r":1.0,"b":{"$blob":"00"},"i":{"$real":"Infinity"},"t":{"$text":"\\\\x00"}}\n'
    )
