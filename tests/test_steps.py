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
        (r'replace name "(a)" with "\3"', "no group 3"),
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


@pytest.fixture
def on_file(mount, sqlite, sandbox):
    """Runs steps on a file with the given lines, and gives the lines that result."""
    pipes = Pipes(mount(sqlite))
    (sandbox.path / "side.csv").write_text("v,w\n1.1,1.234\n1.10,2\n")

    def run(lines, *steps, **keys):
        (sandbox.path / "in.csv").write_text("\n".join(lines.split()) + "\n")
        steps = [step.replace("SIDE", f"{sandbox.path}/side.csv") for step in steps]
        return " ".join(pipes.run(f"{sandbox.path}/in.csv", *steps, **keys).split())

    return run


@pytest.mark.parametrize(
    "lines, step, result",
    [
        ("v 94105 00501 10001 9", "sort v", "v 9 00501 10001 94105"),
        ("v 1.10 1.1 2", "find v:1.1", "v 1.1"),
        ("v 1.10 1.1 2", "filter v = '1.10'", "v 1.10"),
        ("v 1.10 1.1 2", "filter v = 1.1", "v 1.10 1.1"),
        ("v 1.10 1.1 2", "filter v LIKE '%0' AND coalesce(v, 0) < 2", "v 1.10"),
        ("v 1.50", "set v = 'x' || v || length(v) || (v * 2)", "v x1.5043.0"),
        ("v 1.10 1.1", "lookup SIDE on v", "v,w 1.10,2 1.1,1.234"),
        ("date 2024-01-01T23:30:00-02", "set date = date(date)", "date 2024-01-02"),
    ],
)
def test_a_field_is_a_number_only_where_it_is_used_as_one(on_file, lines, step, result):
    assert on_file(lines, step) == result


def test_steps_read_fields_as_the_pipe_spells_them(on_file):
    lines = "v;d 10,5;01/02/2021 9,5;02/01/2020"
    keys = {"decimal": ",", "thousands": ".", "date_format": "%d/%m/%Y"}

    assert on_file(lines, "sort v", "keep v", **keys) == "v 9.5 10.5"
    assert on_file(lines, "sort d", "set m = strftime('m%m', d)", "keep m", **keys) == "m m01 m02"
    assert on_file(lines, "drop v", "zip SIDE", "set w = w * 2", "keep w", **keys) == "w 2.468 4.0"


def test_postgres_types_are_compared_by_value_or_refused(mount, postgres):
    postgres.execute(
        """CREATE TABLE t AS SELECT m::money, timestamptz '2022-01-29 01:58:52.2+00' AS at,
           interval '1 day' AS i, 12345678901234567890 + m AS n FROM unnest('{1000, -3, 20}'::int[]) m"""
    )
    pipes = Pipes(mount(postgres))

    assert (
        pipes.run("pg/public/t", "sort m", "filter m < 100", "set m = m * 2", "keep m") == "m\n-6.0\n40.0\n"
    )
    assert pipes.run("pg/public/t", "find m:20", "set d = date(at)", "keep d") == "d\n2022-01-29\n"
    assert "only its database" in pipes.refuse("pg/public/t", "sort i")
    assert "strict=no" in pipes.refuse("pg/public/t", "filter n = 12345678901234567887")


@pytest.mark.parametrize(
    "text, typed",
    [
        ("2020-01-02T04:04:05+01", "timestamp '2020-01-02 03:04:05'"),
        ("ab", "'ab'::char(4)"),
        ("A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid"),
        ("7.0", "7"),
        ("true", "true"),
    ],
)
def test_a_lookup_reads_text_as_the_type_of_the_other_key(mount, sqlite, postgres, text, typed):
    sqlite.create("t", "k text", [(text,)])
    postgres.execute(f"CREATE TABLE t AS SELECT {typed} AS k, 'found' AS v")

    assert (
        Pipes(mount(sqlite, postgres)).run("shop/main/t", "lookup pg/public/t on k", "keep v") == "v\nfound\n"
    )


def test_the_other_source_has_its_own_max_errors(mount, sqlite, sandbox):
    (sandbox.path / "side.csv").write_text("n,v\n1,a\n2,b,c\n")
    pipes = Pipes(mount(sqlite))
    pipes.write("side", f"{sandbox.path}/side.csv", max_errors=1)

    assert "line 3" in pipes.refuse("range:1..2", f"lookup {sandbox.path}/side.csv on n", max_errors=1)
    assert pipes.run("range:1..2", "lookup .pipes/side on n") == "n,v\n1,a\n2,\n"
    assert "1 bad rows were set aside" in pipes.mounted.log()
