"""Between PostgreSQL tables of equal types, rows pass as COPY sends them. Otherwise every value is judged."""

import pytest

from support.jobs import by_table, refuse_job, run_job

BINARY = "id bigint, price numeric(9, 2), ratio real, note text, raw bytea, seen timestamptz, doc jsonb"
TEXT = BINARY + ", span interval, tags text[]"
VALUES = "n, n / 7.0, 1.0 / n, nullif(repeat(E'é\\t\\\\.', n % 9), ''), '\\xffff', 'infinity', 'null'"


@pytest.fixture
def target(new_postgres):
    return new_postgres("target")


def everything(db):
    return db.rows("SELECT t::text FROM t ORDER BY id")


@pytest.mark.parametrize("rows", [0, 1, 20_000])
@pytest.mark.parametrize(
    "columns, more", [(BINARY, ""), (TEXT, ", '1 day', '{a,NULL}'")], ids=["binary", "text"]
)
def test_equal_tables_arrive_exactly(sandbox, mount, sh, postgres, target, rows, columns, more):
    postgres.create("t", columns)
    target.create("t", columns)
    postgres.execute(f"INSERT INTO t SELECT {VALUES}{more} FROM generate_series(1, {rows}) n")

    report = run_job(sandbox, postgres, target, "from=pg/public/t", "to=target/public/t")
    assert by_table(report, "rows_loaded") == {"t": rows}
    assert everything(target) == everything(postgres)

    target.execute("TRUNCATE t")
    sh('cp "$1"/pg/public/t.csv "$1"/target/public/', mount(postgres, target).path)
    assert everything(target) == everything(postgres)


def test_the_source_is_read_in_binary_only_where_types_agree(sandbox, postgres, target):
    postgres.execute("CREATE VIEW t AS SELECT 1 AS id, current_query() AS statement")
    for id_type, is_binary in (("integer", True), ("bigint", False)):
        target.execute(f"DROP TABLE IF EXISTS t; CREATE TABLE t (statement text, id {id_type})")
        run_job(sandbox, postgres, target, "from=pg/public/t", "to=target/public/t")
        assert target.value("SELECT statement FROM t WHERE id = 1").endswith("(FORMAT binary)") == is_binary


def test_a_narrower_column_is_still_judged(sandbox, postgres, target):
    postgres.create("t", "price numeric(9, 3)", [("1.239",)])
    target.create("t", "price numeric(9, 2)")

    assert "would be rounded" in refuse_job(
        sandbox, postgres, target, "from=pg/public/t", "to=target/public/t"
    )


def test_a_refused_row_is_named(sandbox, postgres, target):
    postgres.create("t", "id integer")
    postgres.fill("t", 50_000, "n")
    target.create("t", "id integer CHECK (id <> 45000)", [(7,)])

    assert "row 45000" in refuse_job(sandbox, postgres, target, "from=pg/public/t", "to=target/public/t")
    assert target.contents("t") == [(7,)]
