"""Reading a table's file: the bytes of each format, sizes, seeking, streaming and failures."""

import errno
import os
from decimal import Decimal

import pytest

from support.checks import assert_same, fails_with
from support.formats import EXTENSIONS, decompress, parse_csv, parse_jsonl
from support.tables import PEOPLE_CSV, create_numbered, create_people, numbered_csv
from support.waiting import wait_until

MANY = 50_000


def field_of(mounted, name):
    """The only field of a one-row, one-column table, as it is written."""
    return mounted.read(name).partition("\n")[2].removesuffix("\n")


class TestFormats:
    def test_csv_tells_null_from_the_empty_string(self, mount, db):
        db.create("t", "id integer, note text", [(1, None), (2, "")])

        assert mount(db).read("t.csv") == 'id,note\n1,\n2,""\n'

    def test_csv_quotes_only_what_needs_it(self, mount, db):
        notes = ["plain é", "a,b", 'say "hi"', "two\nlines", "cr\rhere", "back\\slash"]
        db.create("t", "note text", [(note,) for note in notes])

        expected = 'note\nplain é\n"a,b"\n"say ""hi"""\n"two\nlines"\n"cr\rhere"\nback\\slash\n'
        assert mount(db).read("t.csv") == expected

    def test_awkward_column_names_are_quoted(self, mount, db):
        db.create("t", '"a,b" integer, "say ""hi""" integer', [(1, 2)])
        mounted = mount(db)

        assert mounted.read("t.csv") == '"a,b","say ""hi"""\n1,2\n'
        assert parse_jsonl(mounted.read("t.jsonl")) == [{"a,b": 1, 'say "hi"': 2}]

    def test_tsv_is_csv_with_tabs(self, mount, db):
        db.create("t", "id integer, note text", [(1, "a,b"), (2, "a\tb"), (3, None), (4, "")])

        assert mount(db).read("t.tsv") == 'id\tnote\n1\ta,b\n2\t"a\tb"\n3\t\n4\t""\n'

    def test_binary_is_hexadecimal(self, mount, db):
        db.create("t", f"data {db.blob_type}", [(b"\x00\xff\n",)])
        mounted = mount(db)

        assert mounted.read("t.csv") == "data\n\\x00ff0a\n"
        assert parse_jsonl(mounted.read("t.jsonl")) == [{"data": "\\x00ff0a"}]

    def test_floats_take_the_shortest_form_that_reads_back_equal(self, mount, db):
        db.create("t", "x double precision", [(0.1,), (0.1 + 0.2,), (-1234.5,), (1 / 3,)])

        assert mount(db).read("t.csv") == "x\n0.1\n0.30000000000000004\n-1234.5\n0.3333333333333333\n"

    def test_jsonl_has_one_object_a_row_with_keys_in_column_order(self, mount, db):
        db.create("t", "id bigint, note text", [(2**63 - 1, 'é "q" \\ \n\t\x01'), (2, None), (3, "42")])

        rows = parse_jsonl(mount(db).read("t.jsonl"))

        assert [list(row.items()) for row in rows] == [
            [("id", 2**63 - 1), ("note", 'é "q" \\ \n\t\x01')],
            [("id", 2), ("note", None)],
            [("id", 3), ("note", "42")],
        ]

    def test_an_empty_table_is_a_header_or_nothing(self, mount, db):
        db.create("t", "id integer, note text")
        mounted = mount(db)

        assert mounted.read("t.csv") == "id,note\n"
        assert mounted.read("t.jsonl") == ""
        assert decompress(mounted.read_bytes("t.jsonl.zst")) == b""

    @pytest.mark.parametrize("kind", ["csv", "tsv", "jsonl"])
    def test_zst_holds_the_same_text_in_fewer_bytes(self, mount, db, kind):
        create_numbered(db, MANY)
        mounted = mount(db)

        plain, packed = mounted.read_bytes(f"numbered.{kind}"), mounted.read_bytes(f"numbered.{kind}.zst")

        assert plain.count(b"\n") >= MANY
        assert_same(decompress(packed), plain)
        assert len(packed) < len(plain) / 4


class TestPostgresValues:
    def read_values(self, mount, postgres, cases, kind):
        for index, (expression, _) in enumerate(cases):
            postgres.execute(f"CREATE TABLE t{index} AS SELECT {expression} AS v")
        mounted = mount(postgres)
        if kind == "csv":
            return [(case[0], field_of(mounted, f"t{index}.csv")) for index, case in enumerate(cases)]
        return [(case[0], parse_jsonl(mounted.read(f"t{n}.jsonl"))[0]["v"]) for n, case in enumerate(cases)]

    def test_csv_spells_each_type(self, mount, postgres):
        cases = [
            ("true", "t"),
            ("false", "f"),
            ("(-32768)::smallint", "-32768"),
            ("12345678901234567890.123456789000", "12345678901234567890.123456789000"),
            ("1.5::numeric(6, 2)", "1.50"),
            ("0.1::real", "0.1"),
            ("'NaN'::float8", "NaN"),
            ("'-Infinity'::float8", "-Infinity"),
            ("date '2021-01-31'", "2021-01-31"),
            ("date 'infinity'", "infinity"),
            ("time '12:00:01.5'", "12:00:01.5"),
            ("timestamp '2021-01-31 12:00'", "2021-01-31 12:00:00"),
            ("timestamp '2021-01-31 12:00:00.25'", "2021-01-31 12:00:00.25"),
            ("timestamptz '2021-01-31 12:00+02'", "2021-01-31 10:00:00+00"),
            ("'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
            ("ARRAY[1, NULL, 3]", '"{1,NULL,3}"'),
            ("""'{"a": 1}'::jsonb""", '"{""a"": 1}"'),
        ]

        assert self.read_values(mount, postgres, cases, "csv") == cases

    def test_jsonl_uses_the_types_that_json_has(self, mount, postgres):
        cases = [
            ("12345678901234567890.123456789", Decimal("12345678901234567890.123456789")),
            ("0.1::float8", Decimal("0.1")),
            ("'NaN'::float8", "NaN"),
            ("'NaN'::numeric", "NaN"),
            ("'Infinity'::float8", "Infinity"),
            ("'-Infinity'::real", "-Infinity"),
            ("date '2021-01-31'", "2021-01-31"),
            ("ARRAY[[1, 2], [3, NULL]]", [[1, 2], [3, None]]),
            ("""ARRAY['a,b', 'say "hi"', 'NULL', '', NULL]""", ["a,b", 'say "hi"', "NULL", "", None]),
            ("'{}'::integer[]", []),
            ("""'{"a": [1, {"b": null}]}'::jsonb""", {"a": [1, {"b": None}]}),
            ("""E'{"a":\\n 1}'::json""", {"a": 1}),
        ]

        assert self.read_values(mount, postgres, cases, "jsonl") == cases

    def test_jsonl_has_real_booleans(self, mount, postgres):
        postgres.create("t", "yes boolean, no boolean", [(True, False)])

        (row,) = parse_jsonl(mount(postgres).read("t.jsonl"))

        assert row["yes"] is True and row["no"] is False

    def test_in_a_json_column_sql_null_is_an_omitted_key(self, mount, postgres):
        postgres.create("t", "id integer, doc jsonb", [(1, None), (2, "null")])

        assert parse_jsonl(mount(postgres).read("t.jsonl")) == [{"id": 1}, {"id": 2, "doc": None}]

    def test_the_servers_display_settings_change_nothing(self, mount, postgres):
        postgres.execute(
            """CREATE TABLE t AS SELECT date '2021-01-31' AS day, timestamptz '2021-01-31 12:00+00' AS at,
                   0.1::float8 + 0.2::float8 AS x, bytea 'ab' AS data, interval '1 day 2 hours' AS span,
                   'é€'::text AS word"""
        )
        plain = mount(postgres).read("t.csv")
        for setting in [
            "DateStyle = 'German'",
            "TimeZone = 'Asia/Tokyo'",
            "extra_float_digits = -3",
            "bytea_output = 'escape'",
            "IntervalStyle = 'sql_standard'",
            "client_encoding = 'LATIN9'",
        ]:
            postgres.execute(f"ALTER DATABASE {postgres.database} SET {setting}")

        assert mount(postgres).read("t.csv") == plain
        assert "2021-01-31,2021-01-31 12:00:00+00,0.30000000000000004,\\x6162," in plain

    def test_a_dropped_column_is_left_out(self, mount, postgres):
        postgres.create("t", "a integer, b integer, c integer", [(1, 2, 3)])
        postgres.execute("ALTER TABLE t DROP COLUMN b")

        assert mount(postgres).read("t.csv") == "a,c\n1,3\n"


class TestSqliteValues:
    def test_text_that_would_read_back_as_a_number_or_a_blob_is_quoted(self, mount, sqlite):
        sqlite.create("t", "v", [(7,), ("7",), (1.5,), ("1.5",), (b"\x01",), ("\\x01",), ("word",)])

        assert mount(sqlite).read("t.csv") == 'v\n7\n"7"\n1.5\n"1.5"\n\\x01\n"\\x01"\nword\n'

    def test_reals_keep_their_decimal_point_in_jsonl(self, mount, sqlite):
        sqlite.create("t", "x REAL", [(2.0,)])

        assert [str(row["x"]) for row in parse_jsonl(mount(sqlite).read("t.jsonl"))] == ["2.0"]

    def test_a_blob_that_its_column_does_not_explain_is_a_tagged_object(self, mount, sqlite):
        sqlite.create("t", "note TEXT", [(b"\x01",)])

        assert isinstance(parse_jsonl(mount(sqlite).read("t.jsonl"))[0]["note"], dict)

    def test_reading_leaves_the_database_file_as_it_was(self, mount, sqlite):
        create_people(sqlite)
        before = sqlite.path.read_bytes()
        mounted = mount(sqlite)

        assert mounted.read("people.csv") == PEOPLE_CSV
        mounted.close()

        assert sqlite.path.read_bytes() == before


@pytest.mark.concurrency
class TestShards:
    def assert_any_shard_count_reads(self, mounted, name, expected):
        for shards in (1, 2, 7):
            assert_same(mounted.read(f"@shards={shards}/{name}"), expected)

    @pytest.mark.parametrize("kind", ["csv", "jsonl", "csv.zst"])
    def test_the_bytes_do_not_depend_on_the_shard_count(self, mount, db, kind):
        create_numbered(db, 3 * MANY)
        mounted = mount(db)

        self.assert_any_shard_count_reads(mounted, f"numbered.{kind}", mounted.read(f"numbered.{kind}"))

    def test_a_table_without_a_key_reads_whole(self, mount, db):
        create_numbered(db, MANY, columns="id integer, label text")

        self.assert_any_shard_count_reads(mount(db), "numbered.csv", numbered_csv(MANY))

    def test_more_shards_than_rows_lose_nothing(self, mount, db):
        create_people(db)

        self.assert_any_shard_count_reads(mount(db), "people.csv", PEOPLE_CSV)

    def test_a_view_reads_whole(self, mount, db):
        create_numbered(db, MANY)
        db.execute("CREATE VIEW ordered AS SELECT * FROM numbered ORDER BY id")

        self.assert_any_shard_count_reads(mount(db), "ordered.csv", numbered_csv(MANY))

    def test_keys_at_the_ends_of_their_range_are_read(self, mount, sqlite):
        keys = [-(2**63), -1, 0, 1, 2**62, 2**63 - 1]
        sqlite.create("t", "id INTEGER PRIMARY KEY", [(key,) for key in keys])

        self.assert_any_shard_count_reads(
            mount(sqlite), "t.csv", "id\n" + "".join(f"{key}\n" for key in keys)
        )

    def test_a_table_without_rowid_reads_whole(self, mount, sqlite):
        sqlite.execute("CREATE TABLE t (kind TEXT, id INTEGER, PRIMARY KEY (kind, id)) WITHOUT ROWID")
        sqlite.fill("t", MANY, "'k' || (n % 3), n")
        expected = "".join(f"{kind},{n}\n" for kind, n in sqlite.rows("SELECT * FROM t ORDER BY 1, 2"))

        self.assert_any_shard_count_reads(mount(sqlite), "t.csv", "kind,id\n" + expected)

    def test_a_column_named_rowid_is_not_taken_for_the_rowid(self, mount, sqlite):
        sqlite.create("t", "rowid TEXT, id INTEGER")
        sqlite.fill("t", MANY, "CASE WHEN n % 2 THEN 'odd' END, n")
        expected = "".join(f"{'odd' if n % 2 else ''},{n}\n" for n in range(1, MANY + 1))

        self.assert_any_shard_count_reads(mount(sqlite), "t.csv", "rowid,id\n" + expected)

    def test_a_database_in_wal_mode_reads_whole(self, mount, sqlite):
        sqlite.execute("PRAGMA journal_mode = WAL")
        create_numbered(sqlite, MANY)

        self.assert_any_shard_count_reads(mount(sqlite), "numbered.csv", numbered_csv(MANY))

    def test_a_partitioned_table_reads_each_row_once(self, mount, postgres):
        postgres.execute(
            """CREATE TABLE t (id integer) PARTITION BY HASH (id);
               CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
               CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1)"""
        )
        postgres.fill("t", MANY, "n")
        mounted = mount(postgres)
        whole = mounted.read("t.csv")

        assert_same(sorted(map(int, whole.split()[1:])), list(range(1, MANY + 1)))
        self.assert_any_shard_count_reads(mounted, "t.csv", whole)

    def test_one_connection_is_enough_for_any_shard_count(self, mount, db):
        create_numbered(db, MANY)

        self.assert_any_shard_count_reads(
            mount("--max-connections=1", db), "numbered.csv", numbered_csv(MANY)
        )

    def test_several_readers_at_once_get_the_same_bytes(self, mount, sh, db, tmp_path):
        create_numbered(db, MANY)

        sh('seq 6 | xargs -P 6 -I{} cp "$1" copy{}', mount(db).folder / "numbered.csv")

        for number in range(1, 7):
            assert_same((tmp_path / f"copy{number}").read_text(), numbered_csv(MANY))


class TestOpenFiles:
    @pytest.mark.parametrize("kind", EXTENSIONS)
    def test_an_open_file_has_its_exact_size(self, mount, db, kind):
        create_numbered(db, 5000)

        with open(mount(db).folder / f"numbered.{kind}", "rb") as file:
            assert os.fstat(file.fileno()).st_size == len(file.read()) > 0

    def test_a_file_that_is_not_open_has_its_exact_size_and_no_holes(self, sh, mount, db):
        create_people(db)
        db.create("nothing", "id integer")
        mounted = mount(db)

        for name in ("people.csv", "nothing.jsonl"):
            size, blocks = map(int, sh('stat -c "%s %b" "$1"', mounted.folder / name).stdout.split())
            assert len(mounted.read_bytes(name)) == size <= blocks * 512 < size + 512

    @pytest.mark.concurrency
    def test_reads_may_come_in_any_order(self, mount, db):
        create_numbered(db, MANY)
        expected = numbered_csv(MANY).encode()
        end = len(expected)

        with open(mount(db).folder / "@shards=4/numbered.csv", "rb", buffering=0) as file:
            for offset in (end // 2, 0, end - 10, end // 4 - 1, end, end + 1000, 1):
                assert_same(os.pread(file.fileno(), 1 << 20, offset), expected[offset : offset + (1 << 20)])

    def test_seeking_from_the_end_finds_the_last_row(self, mount, db):
        create_numbered(db, MANY)

        with open(mount(db).folder / "numbered.csv", "rb") as file:
            file.seek(-100, os.SEEK_END)
            assert file.read().decode() == numbered_csv(MANY)[-100:]

    @pytest.mark.concurrency
    def test_an_open_file_keeps_its_snapshot_and_the_next_sees_the_change(self, mount, db):
        create_numbered(db, MANY)
        mounted = mount(db)

        with open(mounted.folder / "numbered.csv", "rb", buffering=0) as file:
            start = file.read(100)
            db.execute("DELETE FROM numbered WHERE id > 2")

            assert mounted.read("numbered.csv") == numbered_csv(2)
            assert_same((start + file.readall()).decode(), numbered_csv(MANY))

    def test_spools_are_unlinked_and_go_with_the_last_close(self, mount, db):
        create_numbered(db, MANY)
        mounted = mount(db)

        with open(mounted.folder / "numbered.csv", "rb") as file:
            file.read()
            assert mounted.open_spools() > 0
            assert [path for path in mounted.spool.rglob("*") if path.is_file()] == []

        wait_until(lambda: mounted.open_spools() == 0, "the spools are closed")

    @pytest.mark.concurrency
    def test_rows_stream_before_the_export_ends_and_closing_cancels_it(self, mount, sh, postgres):
        postgres.execute(
            """CREATE VIEW endless AS SELECT n, pg_sleep(n / 400000 * 3600)::text AS pause
               FROM generate_series(1, 400000) AS n"""
        )
        mount(postgres)
        busy = """SELECT count(*) FROM pg_stat_activity
                  WHERE datname = current_database() AND state <> 'idle' AND pid <> pg_backend_pid()"""

        first = sh("set +o pipefail; cat mnt/pg/public/endless.csv | head -n 2").stdout

        assert parse_csv(first) == [["n", "pause"], ["1", ""]]
        wait_until(lambda: postgres.value(busy) == 0, "the export is cancelled")


class TestFailures:
    @pytest.mark.parametrize("kind", ["csv", "csv.zst"])
    def test_an_export_that_fails_part_way_is_an_error_not_a_short_file(self, mount, db, kind):
        create_numbered(db, MANY)
        overflow = f"abs(-9223372036854775807 - id / {MANY})"
        db.execute(f"CREATE VIEW doomed AS SELECT id, {overflow} AS n FROM numbered")
        mounted = mount(db)

        with fails_with(errno.EIO):
            mounted.read(f"doomed.{kind}")

        assert "doomed" in mounted.last_error()
        assert "doomed" in mounted.log()
        assert len(mounted.read("numbered.csv").splitlines()) == MANY + 1

    def test_a_full_spool_is_an_error_not_a_short_file(self, mount, db):
        create_numbered(db, MANY)
        create_people(db)
        mounted = mount("--max-spool=1M", db)

        with fails_with(errno.ENOSPC):
            mounted.read("numbered.csv")

        assert "spool" in mounted.last_error()
        wait_until(lambda: mounted.open_spools() == 0, "the spools are closed")
        assert mounted.read("people.csv") == PEOPLE_CSV


@pytest.mark.concurrency
def test_cat_gets_every_byte_while_the_spool_is_used_again(mount, sh, sandbox, db):
    db.create("t", "id integer PRIMARY KEY, label text")
    db.fill("t", 60_000, f"n, n || '{'x' * 200}'")
    mounted = mount(db)
    whole = mounted.read_bytes("t.csv")

    sh(
        'cat "$1/@shards=60/t.csv" > plain; cat "$1/@shards=60/t.csv.zst" | zstd -d > unpacked',
        mounted.folder,
    )
    assert_same((sandbox.path / "plain").read_bytes(), whole)
    assert_same((sandbox.path / "unpacked").read_bytes(), whole)
