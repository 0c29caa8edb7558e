"""Real databases and published files. These tests skip when the public sample data is absent."""

import json
from decimal import Decimal

import pytest

from support.checks import assert_same
from support.databases import quote
from support.formats import decompress, parse_csv, parse_jsonl
from support.jobs import by_table, run_job, try_job
from support.values import stored


@pytest.fixture
def chinook(sample_data, new_sqlite):
    return new_sqlite("chinook", copy_of=sample_data / "chinook/Chinook_Sqlite.sqlite")


@pytest.fixture
def pagila(sample_data, postgres):
    for part in ("schema", "data"):
        postgres.server.psql(postgres.database, (sample_data / f"pagila/pagila-{part}.sql").read_text())
    return postgres


def sorted_rows(db, table):
    return db.rows(f"SELECT * FROM {quote(table)} ORDER BY 1, 2")


def assert_row_count(mounted, stem, expected):
    assert len(parse_csv(mounted.read(f"{stem}.csv"))) - 1 == expected, stem
    assert len(parse_jsonl(mounted.read(f"{stem}.jsonl"))) == expected, stem


def test_every_chinook_table_reads_with_its_row_count(mount, chinook):
    mounted = mount(chinook)

    assert mounted.list() == sorted(f"{table}.csv" for table in chinook.tables())
    assert len(mounted.list()) == 11
    for table in chinook.tables():
        assert_row_count(mounted, table, chinook.count(table))


def test_chinook_copies_into_postgres_and_back(mount, sh, chinook, postgres, new_sqlite):
    back = new_sqlite("back")
    mount(chinook, postgres, back)

    sh("cp mnt/chinook/main/*.csv mnt/pg/public/ && cp mnt/pg/public/*.csv mnt/back/main/")

    assert postgres.tables() == back.tables() == chinook.tables()
    assert postgres.value('SELECT sum("Total") FROM "Invoice"') == Decimal("2328.60")
    for table in chinook.tables():
        assert_same(stored(back, table), stored(chinook, table))
        assert back.primary_key(table) == chinook.primary_key(table)


def test_every_pagila_table_view_and_partition_reads_with_its_row_count(mount, pagila):
    mounted = mount(pagila)
    readable = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'public'"
    files = list(mounted.folder.rglob("*.csv"))

    assert sorted(file.stem for file in files) == sorted(name for (name,) in pagila.rows(readable))
    assert mounted.folder / "payment/payment_p2022_01.csv" in files
    for file in files:
        assert_row_count(mounted, file.with_suffix(""), pagila.count(file.stem))
    assert decompress(mounted.read_bytes("rental.csv.zst")).count(b"\n") == pagila.count("rental") + 1


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_pagila_values_survive_an_export_and_a_load(mount, pagila, kind):
    # Between them: an enum, a domain, an array, tsvector, bytea, char(n), numeric and timestamptz.
    tables = ["film", "staff", "language", "customer", "payment"]
    for table in tables:
        pagila.execute(f"CREATE TABLE {table}_copy (LIKE {table})")
    mounted = mount(pagila)

    for table in tables:
        mounted.load(f"{table}_copy.{kind}", mounted.read_bytes(f"{table}.{kind}"))
        assert_same(sorted_rows(pagila, f"{table}_copy"), sorted_rows(pagila, table))


def test_csv_spectrum_parses_as_published(mount, db, sample_data):
    cases = {path.stem: json.loads(path.read_text()) for path in sample_data.glob("csv-spectrum/json/*.json")}
    for name, expected in cases.items():
        db.create(name, ", ".join(f"{quote(column)} text" for column in expected[0]))
    mounted = mount(db)

    assert len(cases) == 11
    for name, expected in cases.items():
        mounted.load(f"{name}.csv", (sample_data / f"csv-spectrum/csvs/{name}.csv").read_bytes())
        assert db.rows(f"SELECT * FROM {quote(name)}") == [tuple(row.values()) for row in expected], name


def test_csv_spectrum_makes_tables_that_read_back_as_published(mount, db, sample_data):
    mounted = mount(db)

    for path in sample_data.glob("csv-spectrum/json/*.json"):
        expected = json.loads(path.read_text())
        mounted.load(f"{path.stem}.csv", (sample_data / f"csv-spectrum/csvs/{path.stem}.csv").read_bytes())
        rows = [list(expected[0]), *(list(row.values()) for row in expected)]
        assert parse_csv(mounted.read(f"{path.stem}.csv")) == rows, path.stem
    assert len(db.tables()) == 11


def test_country_codes_read_back_as_they_were_written(mount, db, sample_data):
    published = (sample_data / "published/country-codes.csv").read_bytes()
    mounted = mount(db)

    mounted.load("countries.csv", published)

    assert db.count("countries") == 249
    assert_same(parse_csv(mounted.read("countries.csv")), parse_csv(published.decode()))


def test_a_file_with_a_bom_crlf_and_unnamed_columns_loads_and_reloads(mount, db, sample_data):
    published = (sample_data / "published/cabinet-turnover.csv").read_bytes()
    mounted = mount(db)

    for _ in range(2):
        mounted.load("cabinet.csv", published)
        assert db.count("cabinet") == 379

    assert list(db.column_types("cabinet"))[:2] == ["president", "position"]


def test_published_jsonl_reads_back_as_it_was_written(mount, db, sample_data):
    published = (sample_data / "published/gsm8k-test.jsonl").read_text()
    mounted = mount(db)

    mounted.load("problems.jsonl", published)

    assert_same(parse_jsonl(mounted.read("problems.jsonl")), parse_jsonl(published))


def foreign_keys(db):
    if db.engine == "postgres":
        return db.value(
            """SELECT count(*) FROM pg_constraint JOIN pg_class c ON c.oid = conrelid
               WHERE contype = 'f' AND convalidated AND NOT relispartition"""
        )
    assert db.rows("PRAGMA foreign_key_check") == []
    return db.value("SELECT count(*) FROM sqlite_master m, pragma_foreign_key_list(m.name) WHERE seq = 0")


def test_a_job_takes_chinook_to_postgres_and_back(sandbox, chinook, postgres, new_sqlite):
    back = new_sqlite("back")

    there = run_job(sandbox, chinook, postgres, "from=chinook/main", "to=pg/public", "validate=checksum")
    again = run_job(sandbox, postgres, back, "from=pg/public", "to=back/main", "validate=checksum")

    assert (
        by_table(there, "checksum") == by_table(again, "checksum")
        and there["left_out"] == again["left_out"] == []
    )
    assert foreign_keys(chinook) == foreign_keys(postgres) == foreign_keys(back) == 11
    for table in chinook.tables():
        assert_same(sorted_rows(back, table), sorted_rows(chinook, table))
    postgres.execute('UPDATE "Track" SET "Bytes" = "Bytes" + 1 WHERE "TrackId" = 77')
    states = by_table(try_job(sandbox, chinook, postgres, "from=chinook", "to=pg", "compare=yes"), "state")
    assert [table for table, state in states.items() if state != "equal"] == ["Track"]


def test_a_job_takes_pagila_to_either_database_twice(sandbox, pagila, other_db):
    job = (pagila, other_db, "from=pg/public", f"to={other_db.folder}")

    created, replaced = (run_job(sandbox, *job, "validate=checksum") for _ in range(2))

    exported = run_job(sandbox, pagila, "from=pg/public", "to=./backup", "validate=checksum")
    sums = by_table(created, "checksum")
    assert (
        sums == by_table(replaced, "checksum") == by_table(run_job(sandbox, *job, "compare=yes"), "checksum")
    )
    assert list(sums.values()) == list(by_table(exported, "checksum").values())
    assert by_table(created, "rows_loaded") == {table: pagila.count(table) for table in sums}
    assert len(sums) == 15 and foreign_keys(other_db) == foreign_keys(pagila)
    assert (
        'view "film_list"' in created["left_out"]
        and 'table "actor": trigger "last_updated"' in created["left_out"]
    )
