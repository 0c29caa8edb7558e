"""What each step does to rows."""

import random

import pytest

from support.checks import assert_same, names_line
from support.formats import parse_jsonl
from support.pipes import Pipes
from support.tables import create_people


@pytest.fixture
def pipes(mount, db):
    create_people(db)
    return Pipes(mount(db))


@pytest.fixture
def on_texts(mount, sqlite):
    """Runs steps on a text column `v` with the given values, and gives the rows as JSON has them."""
    pipes = Pipes(mount(sqlite))

    def run(values, *steps):
        sqlite.create("t", "v text", [(value,) for value in values])
        pipes.write("p", "shop/main/t", *steps)
        return [tuple(row.values()) for row in parse_jsonl(pipes.read("p.jsonl"))]

    return run


@pytest.mark.parametrize(
    "steps, result",
    [
        ([], "id,name,city\n1,Ada,London\n2,Bo,\n3,Cy,Oslo\n"),
        (["filter city <> 'Oslo'"], "id,name,city\n1,Ada,London\n"),
        (["filter id > 9"], "id,name,city\n"),
        (["filter id = '2' -- a remark"], "id,name,city\n2,Bo,\n"),
        (["keep city,ID"], "city,id\nLondon,1\n,2\nOslo,3\n"),
        (["drop name, city"], "id\n1\n2\n3\n"),
        (['rename name "full name"', 'keep "full name"'], "full name\nAda\nBo\nCy\n"),
        (
            ["set id = id * 1.5", "set x = id || name", "keep id,x"],
            "id,x\n1.5,1.5Ada\n3.0,3.0Bo\n4.5,4.5Cy\n",
        ),
        (["set name = NULL", "set one = 1", "drop id,city"], "name,one\n,1\n,1\n,1\n"),
        (["sort city:desc", "keep id"], "id\n3\n1\n2\n"),
        (["sort city", "keep id"], "id\n2\n1\n3\n"),
        (["set odd = id % 2", "distinct odd", "keep id"], "id\n1\n2\n"),
        (["offset 1", "limit 1", "keep id"], "id\n2\n"),
        (["limit 0"], "id,name,city\n"),
        (["find name:Bo", "keep id"], "id\n2\n"),
        (["keep id", "rename id n", "concat range:8..9"], "n\n1\n2\n3\n8\n9\n"),
        (["keep name", "zip range:10..1000000"], "name,n\nAda,10\nBo,11\nCy,12\n"),
    ],
)
def test_a_step_on_a_table(pipes, db, steps, result):
    assert pipes.run(f"{db.folder}/people", *steps) == result


@pytest.mark.parametrize(
    "step, values, rows",
    [
        ("trim", [" a b\t\n", "\u00a0é\u2003", "  ", None], [("a b",), ("é",), ("",), (None,)]),
        (r'replace v "(\d+)-(\d+)" with "\2/\1"', ["1-2 3-4", "é", None], [("2/1 4/3",), ("é",), (None,)]),
        ('replace v """" with ""', ['a"b', '"'], [("ab",), ("",)]),
        (r'extract v from v "\d{4}"', ["in 1990 or 2001", "never", None], [("1990",), (None,), (None,)]),
        (r'extract v,w from v "(é+)(x)?"', ["aééx", "é"], [("éé", "x"), ("é", None)]),
        ('split v on "::" into v,w', ["a::b", "::", "", None], [("a", "b"), ("", ""), *[(None, None)] * 2]),
        (r'split v on "\t" into v,w', ["a\tb"], [("a", "b")]),
        (
            "html_decode",
            ["&lt;&eacute;&#233;&#xE9;&amp;amp;", "AT&T &nope; &#0; &", "&#150;"],
            [("<ééé&amp;",), ("AT&T &nope; &#0; &",), ("–",)],
        ),
        ("html_encode v", ["<a b='é'>&\""], [("&lt;a b=&#39;é&#39;&gt;&amp;&quot;",)]),
        ("cast v integer", [" 007 ", "-9223372036854775808", ""], [(7,), (-(2**63),), (None,)]),
        ("cast v boolean", ["true", "0"], [(True,), (False,)]),
        ('cast v date "%d/%m/%Y"', ["03/04/2024"], [("2024-04-03",)]),
        ("cast v json", ['{"a": [1]}'], [({"a": [1]},)]),
        ("sort v", ["b", "", "é", "B", None, "a\0b", "a"], [(None,), *zip(["", "B", "a", "a\0b", "b", "é"])]),
        ("distinct", ["1.1", "1.10", None, "", "1.1", None], [("1.1",), ("1.10",), (None,), ("",)]),
    ],
)
def test_a_step_on_text(on_texts, step, values, rows):
    assert on_texts(values, step) == rows


@pytest.mark.parametrize(
    "step, reason",
    [
        ("shuffle", "the steps are filter, set"),
        ("keep id,nope", 'no column "nope"; the columns here are'),
        ("keep id,id", "twice"),
        ("drop id,name,city", "no column would be left"),
        ("rename id name", 'a column "name" already'),
        ("rename id", "rename OLD NEW"),
        ("filter nope > 1", "no such column: nope"),
        ('filter name = "Ada"', "single quotes"),
        ("filter id >", "syntax error"),
        ("filter 1); DROP TABLE people; --", "parenthes"),
        ("filter id > :least", "param.least"),
        ("set total = sum(id)", "one row at a time"),
        ("set x = json(name)", 'name = "Ada" cannot be evaluated'),
        ("set x = CAST(x'ff' AS TEXT)", "not UTF-8"),
        ("cast name integer", 'name = "Ada"'),
        ("cast name money", "the types are"),
        ("trim id", "is not text"),
        ('replace name "(" with ""', "regular expression"),
        ('extract a,b from name "x"', "needs a group"),
        ('split name on "," into a,b', "has 1 parts, not 2"),
        ("limit -1", "a number of rows"),
        ("concat range:1..2", "make them alike"),
        ("lookup range:1..2 on id", "COLUMN=ITS_COLUMN"),
        ("zip db/nowhere/t", "nowhere"),
    ],
)
@pytest.mark.engine_neutral
def test_a_bad_step_is_refused_by_its_line(pipes, db, step, reason):
    message = pipes.refuse(f"{db.folder}/people", "limit 9", step)

    assert names_line(message, 3) and reason in message, message
    assert pipes.mounted.list(pipes.path) == []


@pytest.mark.parametrize("step", ["filter id > 0", "sort id", "distinct", "lookup range:1..2 on id=n"])
@pytest.mark.parametrize("extension", ["csv", "jsonl"])
def test_untouched_values_pass_exactly(pipes, db, step, extension):
    if db.engine == "postgres":
        db.execute(
            r"""CREATE TABLE t AS SELECT 1 AS id, 12345678901234567890.1234567890123 AS a, 0.1::real AS b,
                'NaN'::float8 AS c, '\x00ff'::bytea AS d, '{1,NULL}'::int[] AS e, '{"a": 1.50}'::json AS f,
                '2020-01-01 00:00+02'::timestamptz AS g, '' AS h, true AS i, '1 day'::interval AS j;
                INSERT INTO t (id) VALUES (2)"""
        )
    else:
        db.execute(
            """CREATE TABLE t (id integer, a, b text); INSERT INTO t VALUES (1, 1, '1'), (2, '1', ''),
               (3, 1.0, NULL), (4, x'00', '\\x00'), (5, 9e999, ' ')"""
        )
    pipes.write("p", f"{db.folder}/t", step)

    assert pipes.read(f"p.{extension}") == pipes.mounted.read(f"t.{extension}")


def test_an_expression_does_not_round_unasked(mount, postgres):
    postgres.execute("CREATE TABLE t AS SELECT 0.12345678901234567890123 AS v, 7::numeric AS whole")
    pipes = Pipes(mount(postgres))

    assert "strict=no" in pipes.refuse("pg/public/t", "set v = v + 0")
    assert pipes.run("pg/public/t", "set v = round(v, 2)", "keep v", strict="no") == "v\n0.12\n"
    assert pipes.run("pg/public/t", "set w = v", "keep w") == "w\n0.12345678901234567890123\n"
    assert pipes.run("pg/public/t", "set half = whole / 2", "keep half") == "half\n3.5\n"


def test_numbers_and_times_sort_by_value(mount, postgres):
    postgres.execute(
        """CREATE TABLE t AS SELECT n AS id, (random() - 0.5)::numeric * 10 ^ (n % 30) AS exact,
           (random() - 0.5) * 10 ^ (n % 30) AS float, (n * 7919 % 1000) - 500 AS whole,
           timestamp '0001-01-01' + (n * 7919 % 1000 - 200) * interval '20 years' AS moment
           FROM generate_series(1, 1000) n"""
    )
    pipes = Pipes(mount(postgres))

    for order in ("exact", "float", "whole:desc", "moment"):
        expected = pipes.mounted.read(f"@order={order}/@columns=id/t.csv")
        assert_same(pipes.run("pg/public/t", f"sort {order}", "keep id"), expected)


@pytest.mark.concurrency
def test_a_sort_that_spills_is_stable(mount, sqlite):
    count = 200_000
    pipes = Pipes(mount(sqlite))
    steps = ["set k = n * 7919 % 100", "set pad = printf('%100d', n)", "sort k:desc", "drop pad,k"]

    result = pipes.run(f"range:1..{count}", *steps)

    expected = sorted(range(1, count + 1), key=lambda n: -(n * 7919 % 100))
    assert_same(result, "n\n" + "".join(f"{n}\n" for n in expected))


@pytest.mark.parametrize("step", ["sort n:desc", "distinct", "lookup .pipes/wide on n"])
def test_what_spills_counts_against_the_spool(mount, sqlite, step):
    pipes = Pipes(mount(sqlite, "--max-spool=4M"))
    pipes.write("wide", "range:1..300000", "set wide = printf('%200d', n)")
    pipes.write("p", "range:1..1" if "lookup" in step else ".pipes/wide", step, "filter n = 1")

    with pytest.raises(OSError, match="No space left"):
        pipes.read("p.csv")
    assert "--max-spool" in pipes.mounted.last_error()


def test_a_lookup_is_a_left_join_across_databases(mount, db, other_db):
    generator = random.Random(1)
    left = [(n, generator.choice([None, *range(12)])) for n in range(60)]
    right = [(generator.choice([None, *range(8)]), f"r{n}") for n in range(20)]
    db.create("l", "id integer, k integer", left)
    other_db.create("r", "code bigint, label text", right)
    pipes = Pipes(mount(db, other_db, "--max-connections=1"))

    pipes.write("p", f"{db.folder}/l", f"lookup {other_db.folder}/r on k=code")

    expected = [
        (n, key, label)
        for n, key in left
        for label in [label for code, label in right if key is not None and code == key] or [None]
    ]
    assert [tuple(row.values()) for row in parse_jsonl(pipes.read("p.jsonl"))] == expected


def test_a_source_joins_itself_on_one_connection(mount, db):
    create_people(db)
    pipes = Pipes(mount(db, "--max-connections=1"))
    people = f"{db.folder}/people"

    assert 'a column "name" already' in pipes.refuse(people, f"lookup {people} on id")
    joined = pipes.run(people, "keep id", f"lookup {db.folder}/@columns=id,city/people on id")
    assert joined == "id,city\n1,London\n2,\n3,Oslo\n"


def test_concat_matches_columns_by_name(pipes, db, sandbox):
    (sandbox.path / "more.csv").write_text("city,name,id\nRome,Di,4\n")

    result = pipes.run(f"{db.folder}/people", f"concat {sandbox.path}/more.csv", "filter id > 2")

    assert result == "id,name,city\n3,Cy,Oslo\n4,Di,Rome\n"


@pytest.mark.parametrize("rows, difference", [(2, "ends after 2 rows"), (4, "goes on after 3 rows")])
def test_zip_refuses_sources_that_are_out_of_step(pipes, db, rows, difference):
    pipes.write("other", f"range:1..{rows}")
    pipes.write("p", f"{db.folder}/people", "zip .pipes/other")

    with pytest.raises(OSError):
        pipes.read("p.csv")
    assert difference in pipes.mounted.last_error()
