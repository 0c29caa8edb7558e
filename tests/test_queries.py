""".queries: a saved SELECT reads like a table."""

import errno

import pytest

from support.checks import NOT_WRITABLE, assert_same, fails_with
from support.formats import decompress, parse_jsonl
from support.tables import PEOPLE, create_numbered, create_people, numbered_csv

QUERY = "SELECT id, name FROM people WHERE city IS NOT NULL ORDER BY id DESC\n"
RESULT = "id,name\n3,Cy\n1,Ada\n"


@pytest.fixture
def mounted(mount, db):
    """Names are relative to the .queries folder, which holds housed.sql."""
    create_people(db)
    mounted = mount(db)
    mounted.folder = mounted.path / "db/.queries"
    mounted.load("housed.sql", QUERY)
    return mounted


def test_a_result_appears_beside_its_query(mounted):
    assert {"housed.sql", "housed.csv"} <= set(mounted.list())
    assert mounted.read("housed.sql") == QUERY
    assert mounted.read("housed.csv") == RESULT


def test_a_result_reads_in_every_format(mounted):
    assert mounted.read("housed.tsv") == RESULT.replace(",", "\t")
    assert parse_jsonl(mounted.read("housed.jsonl")) == [{"id": 3, "name": "Cy"}, {"id": 1, "name": "Ada"}]
    assert decompress(mounted.read_bytes("housed.csv.zst")).decode() == RESULT


def test_a_query_written_by_the_shell_is_ready_at_once(mounted, sh):
    script = "cd mnt/db/.queries && echo 'SELECT count(*) AS n FROM people' > n.sql && cat n.csv"

    assert sh(script).stdout == "n\n3\n"


def test_a_query_runs_again_at_each_open(mounted, db):
    assert mounted.read("housed.csv") == RESULT

    db.execute("DELETE FROM people WHERE id = 3")

    assert mounted.read("housed.csv") == "id,name\n1,Ada\n"


def test_rewriting_a_query_changes_its_result(mounted):
    mounted.load("housed.sql", "SELECT 1 AS one")

    assert mounted.read("housed.csv") == "one\n1\n"


def test_semicolons_comments_and_with_are_accepted(mounted):
    for query in [
        "SELECT 'a;b' AS v;\n",
        "-- a note\nSELECT 'a;b' AS v -- another; with no line feed",
        "/* a note; */ WITH one AS (SELECT 'a;b' AS v)\nSELECT * FROM one ;\n\n",
    ]:
        mounted.load("q.sql", query)
        assert mounted.read("q.csv") == 'v\n"a;b"\n', query


def test_removing_a_query_removes_its_result(mounted):
    (mounted.folder / "housed.sql").unlink()

    assert mounted.list() == []
    with fails_with(errno.ENOENT):
        mounted.read("housed.csv")


def test_a_result_cannot_be_written(mounted, db):
    with fails_with(*NOT_WRITABLE):
        (mounted.folder / "housed.csv").write_text("id,name\n")

    assert db.contents("people") == PEOPLE


def test_a_broken_query_is_explained(mounted):
    # It may be caught when it is written or when it is read.
    with pytest.raises(OSError):
        (mounted.folder / "broken.sql").write_text("SELECT * FROM no_such_table")
        mounted.read("broken.csv")

    assert "no_such_table" in mounted.last_error()


@pytest.mark.parametrize("query", ["DELETE FROM people RETURNING id", "SELECT 1; DELETE FROM people"])
def test_a_query_cannot_write(mounted, db, query):
    with pytest.raises(OSError):
        (mounted.folder / "harmful.sql").write_text(query)
        mounted.read("harmful.csv")

    assert db.contents("people") == PEOPLE


def test_a_result_copies_into_a_table(mounted, sh, db):
    sh(f"cp mnt/db/.queries/housed.csv mnt/{db.folder}/")

    assert db.contents("housed") == [(1, "Ada"), (3, "Cy")]


def test_queries_outlive_the_mount(mounted, mount, db):
    mounted.close()

    assert mount(db.argument, name="mnt").read("db/.queries/housed.csv") == RESULT


def test_each_source_has_its_own_queries(mount, new_sqlite):
    mounted = mount(new_sqlite("a").argument, new_sqlite("b").argument)

    mounted.load("a/.queries/one.sql", "SELECT 1 AS one")

    assert mounted.list("b/.queries") == []


def test_a_large_result_reads_whole(mount, db):
    create_numbered(db, 50_000)
    mounted = mount(db.argument)

    mounted.load("db/.queries/all.sql", "SELECT * FROM numbered ORDER BY id")

    assert_same(mounted.read("db/.queries/all.csv"), numbered_csv(50_000))
