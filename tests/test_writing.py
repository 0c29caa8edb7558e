"""Writing a table's file: what loads, what is refused, and the tables that new names create."""

import errno
import os
from datetime import date, datetime
from decimal import Decimal

import pytest

from support.checks import assert_same, fails_with, names_line
from support.formats import compress
from support.tables import (
    NUMBERED_COLUMNS,
    PEOPLE,
    PEOPLE_CSV,
    create_numbered,
    create_people,
    numbered_csv,
    numbered_rows,
)

MANY = 50_000
HEADER = "id,name,city\n"
DI = (4, "Di", "Rome")


@pytest.fixture
def mounted(mount, db):
    """A mount of a database that holds the table `people`."""
    create_people(db)
    return mount(db)


class TestExistingTables:
    @pytest.mark.parametrize("compressed", [False, True], ids=["plain", "zst"])
    @pytest.mark.parametrize(
        "kind, text",
        [
            ("csv", HEADER + "4,Di,Rome\n"),
            ("tsv", "id\tname\tcity\n4\tDi\tRome\n"),
            ("jsonl", '{"id": 4, "name": "Di", "city": "Rome"}\n'),
        ],
        ids=["csv", "tsv", "jsonl"],
    )
    def test_each_format_replaces_the_rows(self, mounted, db, kind, text, compressed):
        if compressed:
            mounted.load(f"people.{kind}.zst", compress(text.encode()))
        else:
            mounted.load(f"people.{kind}", text)

        assert db.contents("people") == [DI]

    def test_common_variations_of_csv_load(self, mounted, db):
        variations = {
            "no final line feed": HEADER + "4,Di,Rome",
            "CRLF": "id,name,city\r\n4,Di,Rome\r\n",
            "a byte order mark": "\ufeff" + HEADER + "4,Di,Rome\n",
            "everything quoted": '"id","name","city"\n"4","Di","Rome"\n',
            "columns in another order": "city,id,name\nRome,4,Di\n",
            "names in another case": "ID,Name,CITY\n4,Di,Rome\n",
            "semicolons": "id;name;city\n4;Di;Rome\n",
        }
        for variation, text in variations.items():
            db.execute("DELETE FROM people")
            mounted.load("people.csv", text)
            assert db.contents("people") == [DI], variation

    def test_an_empty_field_is_null_and_two_quotes_are_the_empty_string(self, mounted, db):
        mounted.load("people.csv", HEADER + '1,a,\n2,b,""\n')

        assert db.contents("people") == [(1, "a", None), (2, "b", "")]

    def test_jsonl_keys_come_in_any_order_with_any_escapes(self, mounted, db):
        mounted.load(
            "people.jsonl",
            '{"id":1,"name":"\\u00e9\\ud83d\\ude00\\n\\"\\/","city":null}\n'
            ' { "city" : "Oslo" , "name" : "Bo" , "id" : 2 } \r\n'
            '{"id":3,"name":"Cy"}',
        )

        assert db.contents("people") == [(1, 'é😀\n"/', None), (2, "Bo", "Oslo"), (3, "Cy", None)]

    def test_a_backslash_and_a_dot_do_not_end_the_data(self, mount, db):
        db.create("t", "note text")

        mount(db).load("t.csv", "note\na\n\\.\nb\n")

        assert sorted(db.contents("t")) == [("\\.",), ("a",), ("b",)]

    def test_several_zstd_frames_load_as_one_text(self, mounted, db):
        mounted.load("people.csv.zst", compress(b"id,name,city\n4,D") + compress(b"i,Rome\n"))

        assert db.contents("people") == [DI]

    def test_a_column_left_out_takes_its_default(self, mount, db):
        db.create("t", "id integer, size integer DEFAULT 7")

        mount(db).load("t.csv", "id\n1\n")

        assert db.contents("t") == [(1, 7)]

    def test_a_header_alone_empties_the_table(self, mounted, db):
        mounted.load("people.csv", HEADER)

        assert db.contents("people") == []

    def test_zero_bytes_are_an_error_if_the_table_has_rows(self, mounted, db):
        assert "people" in mounted.refuse("people.csv", "")
        assert db.contents("people") == PEOPLE

    def test_zero_bytes_are_accepted_if_the_table_is_empty(self, mounted, db):
        db.execute("DELETE FROM people")

        assert mounted.try_load("people.csv", "").status == 0

    def test_nothing_loads_and_nothing_is_locked_until_the_close(self, mounted, db):
        with open(mounted.folder / "people.csv", "wb", buffering=0) as file:
            file.write(b"id,name,city\n4,Di")
            file.write(b",Rome\n")
            assert db.contents("people") == PEOPLE
            db.execute("UPDATE people SET city = city")

        assert db.contents("people") == [DI]

    def test_a_file_written_a_byte_at_a_time_loads(self, mounted, db):
        with open(mounted.folder / "people.csv", "wb", buffering=0) as file:
            for byte in '\ufeffid,name,city\r\n4,"é ""q""\r\n",Rome\r\n'.encode():
                file.write(bytes([byte]))

        assert db.contents("people") == [(4, 'é "q"\r\n', "Rome")]

    def test_a_load_is_logged(self, mounted):
        mounted.load("people.csv", HEADER + "4,Di,Rome\n")

        assert "people" in mounted.log()
        assert mounted.last_error() == ""

    def test_a_load_is_seen_by_the_next_read(self, mounted):
        assert mounted.read("people.csv") == PEOPLE_CSV

        mounted.load("people.csv", HEADER + "4,Di,Rome\n")

        assert mounted.read("people.csv") == HEADER + "4,Di,Rome\n"


class TestAppending:
    @pytest.mark.parametrize(
        "name, text",
        [
            ("people.csv", "4,Di,Rome\n"),
            ("people.csv", "city,name,id\nRome,Di,4\n"),
            ("people.jsonl", '{"id": 4, "name": "Di", "city": "Rome"}\n'),
            ("@mode=replace/people.csv", "4,Di,Rome\n"),
            ("@mode=truncate/people.csv", "4,Di,Rome\n"),
        ],
        ids=["no header", "a header", "jsonl", "under replace", "under truncate"],
    )
    def test_appending_keeps_the_old_rows(self, mounted, db, name, text):
        mounted.load(name, text, append=True)

        assert db.contents("people") == [*PEOPLE, DI]

    def test_appending_upserts_under_that_mode(self, mounted, db):
        mounted.load("@mode=upsert/people.csv", "3,Cy,Bergen\n4,Di,Rome\n", append=True)

        assert db.contents("people") == [*PEOPLE[:2], (3, "Cy", "Bergen"), DI]

    def test_a_first_line_that_is_half_a_header_is_refused(self, mounted, db):
        assert names_line(mounted.refuse("people.csv", "4,name,Rome\n", append=True), 1)
        assert db.contents("people") == PEOPLE


BAD_FILES = {
    "an unknown column": ("csv", "id,name,town\n4,Di,Rome\n", 1, "town"),
    "a missing column": ("csv", "id,city\n4,Rome\n", None, "name"),
    "a column named twice": ("csv", "id,name,city,city\n4,Di,Rome,Oslo\n", 1, "city"),
    "no header": ("csv", "4,Di,Rome\n", None, "header"),
    "a short row": ("csv", HEADER + "4,Di,Rome\n5,Ed\n", 3, ""),
    "a long row": ("csv", HEADER + "4,Di,Rome,Italy\n", 2, ""),
    "a word for a number": ("csv", HEADER + "4,Di,Rome\nfive,Ed,Oslo\n", 3, '"id"'),
    "a fault after a quoted line break": ("csv", HEADER + '4,"D\ni",Rome\nfive,Ed,Oslo\n', 4, "five"),
    "a quote left open": ("csv", HEADER + '4,Di,"Rome\n', 2, ""),
    "the header again": ("csv", HEADER + "4,Di,Rome\n" + HEADER, 3, ""),
    "invalid UTF-8": ("csv", HEADER.encode() + b"4,Andr\xe9,Rome\n", 2, "encoding"),
    "a null in a required column": ("csv", HEADER + "4,Di,Rome\n5,,Oslo\n", 3, "name"),
    "a repeated key": ("csv", HEADER + "4,Di,Rome\n4,Ed,Oslo\n", 3, "id"),
    "broken JSON": ("jsonl", '{"id": 4, "name": "Di", "city": null}\n{"id": 5, "name": \n', 2, ""),
    "a JSON line that is no object": ("jsonl", '[4, "Di", "Rome"]\n', 1, ""),
    "an unknown JSON key": ("jsonl", '{"id": 4, "name": "Di", "city": null, "age": 3}\n', 1, "age"),
}


class TestBadInput:
    @pytest.mark.parametrize("fault", BAD_FILES)
    def test_a_bad_file_is_explained_and_changes_nothing(self, mounted, db, fault):
        kind, data, line, named = BAD_FILES[fault]

        error = mounted.refuse(f"people.{kind}", data)

        assert f"{db.folder}/people.{kind}" in error
        assert line is None or names_line(error, line), error
        assert named in error
        assert db.contents("people") == PEOPLE

    def test_the_log_keeps_every_failure_and_last_error_the_latest(self, mounted):
        mounted.refuse("people.csv", HEADER + "first,Di,Rome\n")
        mounted.refuse("people.csv", HEADER + "second,Di,Rome\n")

        assert "first" in mounted.log() and "second" in mounted.log()
        assert "first" not in mounted.last_error() and "second" in mounted.last_error()

    def test_a_wrong_header_fails_the_write_itself(self, mounted, sh, db):
        # The shell ignores what close returns.
        result = sh(
            r"""printf 'id,name,town\n4,Di,Rome\n' > "$1" """, mounted.folder / "people.csv", check=False
        )

        assert result.status != 0
        assert "town" in mounted.last_error()
        assert db.contents("people") == PEOPLE

    @pytest.mark.parametrize("missing_bytes", [1, 4, 2000])
    def test_truncated_zstd_changes_nothing(self, mount, db, missing_bytes):
        create_numbered(db, 3)
        cut = compress(numbered_csv(MANY).encode())[:-missing_bytes]

        assert "numbered.csv.zst" in mount(db).refuse("numbered.csv.zst", cut)
        assert db.contents("numbered") == numbered_rows(3)

    def test_plain_text_under_a_zst_name_is_refused(self, mounted, db):
        assert "people.csv.zst" in mounted.refuse("people.csv.zst", HEADER + "4,Di,Rome\n")
        assert db.contents("people") == PEOPLE

    @pytest.mark.concurrency
    def test_a_bad_last_row_of_a_large_file_is_found_by_its_line(self, mount, db):
        create_numbered(db, 3)

        error = mount(db).refuse("numbered.csv", numbered_csv(MANY) + "oops,last\n")

        assert names_line(error, MANY + 2), error
        assert db.contents("numbered") == numbered_rows(3)

    def test_postgres_does_not_round_or_cut_a_value_to_fit(self, mount, postgres):
        cases = [
            ("numeric(5, 2)", "1.239"),
            ("numeric(5, 2)", "1000"),
            ("smallint", "32768"),
            ("bigint", "9223372036854775808"),
            ("integer", "1.5"),
            ("varchar(3)", "four"),
            ("date", "2023-02-29"),
            ("boolean", "maybe"),
            ("text", "nul\0byte"),
            ("jsonb", "{"),
        ]
        for index, (column_type, _) in enumerate(cases):
            postgres.create(f"t{index}", f"amount {column_type}")
        mounted = mount(postgres)

        for index, (column_type, field) in enumerate(cases):
            error = mounted.refuse(f"t{index}.csv", f"amount\n{field}\n")
            assert f"t{index}.csv" in error and "amount" in error and names_line(error, 2), column_type
            assert postgres.count(f"t{index}") == 0

    def test_an_ambiguous_date_is_refused_and_the_remedy_named(self, mount, postgres):
        postgres.create("orders", "placed date")

        error = mount(postgres).refuse("orders.csv", "placed\n03/04/2024\n")

        assert names_line(error, 2) and '"placed"' in error and "date_format" in error


class TestNewTables:
    MIXED = (
        "id,price,ratio,active,day,at,note\n"
        "1,12.50,1.5e-7,true,2021-01-31,2021-01-31 12:00:00,hello\n"
        "2,,,,,,\n"
        "3,0.25,2e30,false,2024-02-29,2021-02-01T08:30:00.5,7\n"
    )
    INFERRED = {
        "postgres": [
            "bigint",
            "numeric",
            "double precision",
            "boolean",
            "date",
            "timestamp without time zone",
            "text",
        ],
        "sqlite": ["INTEGER", "REAL", "REAL", "BOOLEAN", "DATE", "DATETIME", "TEXT"],
    }
    LAST_ROW = {
        "postgres": (
            3,
            Decimal("0.25"),
            2e30,
            False,
            date(2024, 2, 29),
            datetime(2021, 2, 1, 8, 30, 0, 500000),
            "7",
        ),
        "sqlite": (3, 0.25, 2e30, 0, "2024-02-29", "2021-02-01 08:30:00.5", "7"),
    }

    def test_a_new_name_creates_a_table_that_is_listed_at_once(self, mount, db):
        mounted = mount(db)
        assert mounted.list() == []

        mounted.load("people.csv", PEOPLE_CSV)

        assert db.contents("people") == PEOPLE
        assert mounted.list() == ["people.csv"]
        assert mounted.read("people.csv") == PEOPLE_CSV

    def test_types_are_inferred_from_csv(self, mount, db):
        mount(db).load("t.csv", self.MIXED)

        assert list(db.column_types("t").values()) == self.INFERRED[db.engine]
        assert db.contents("t")[1:] == [(2, *[None] * 6), self.LAST_ROW[db.engine]]

    def test_a_file_that_made_a_table_loads_again(self, mount, db):
        mounted = mount(db)
        mounted.load("t.csv", self.MIXED)
        first = db.contents("t")

        mounted.load("t.csv", self.MIXED)

        assert db.contents("t") == first

    def test_types_and_columns_are_inferred_from_every_line_of_jsonl(self, mount, db):
        mount(db).load("t.jsonl", '{"id": 1, "code": "7"}\n{"id": 2, "code": "8", "active": true}\n')

        inferred = self.INFERRED[db.engine]
        assert db.column_types("t") == {"id": inferred[0], "code": inferred[6], "active": inferred[3]}
        assert db.contents("t") == [(1, "7", None), (2, "8", True)]

    def test_the_last_row_has_a_say_in_the_type(self, mount, db):
        mount(db).load("t.csv", "code\n" + "1\n" * MANY + "n/a\n")

        assert db.column_types("t")["code"].lower() == "text"
        assert db.count("t") == MANY + 1

    def test_digits_that_a_number_would_lose_are_kept(self, mount, db):
        mount(db).load("t.csv", "zip,serial\n00501,123456789012345678901234567890\n")

        assert [str(value) for value in db.contents("t")[0]] == ["00501", "123456789012345678901234567890"]

    def test_a_header_alone_creates_an_empty_table(self, mount, db):
        mount(db).load("t.csv", "a,b\n")

        assert list(db.column_types("t")) == ["a", "b"]
        assert db.count("t") == 0

    def test_a_failed_load_creates_no_table(self, mount, db):
        mounted = mount(db)

        assert names_line(mounted.refuse("t.csv", "a,b\n1,2\n3\n"), 3)
        assert db.tables() == []

    @pytest.mark.parametrize("kind", ["parquet", "xlsx", "csv.gz", "txt"])
    def test_a_format_that_cannot_load_fails_at_create(self, mount, sqlite, kind):
        mounted = mount(sqlite)

        with pytest.raises(OSError):
            os.close(os.open(mounted.folder / f"t.{kind}", os.O_WRONLY | os.O_CREAT))

        assert "jsonl" in mounted.last_error()


class TestOtherOperations:
    def test_a_scratch_file_loads_only_when_renamed_onto_a_table(self, mounted, db):
        mounted.load(".draft", HEADER + "4,Di,Rome\n")
        assert mounted.read(".draft") == HEADER + "4,Di,Rome\n"
        assert (db.tables(), db.contents("people")) == (["people"], PEOPLE)

        (mounted.folder / ".draft").rename(mounted.folder / "people.csv")

        assert db.contents("people") == [DI]
        assert mounted.list() == ["people.csv"]

    def test_a_table_is_neither_removed_nor_renamed(self, mounted, db):
        with fails_with(errno.EPERM):
            (mounted.folder / "people.csv").unlink()
        with fails_with(errno.EPERM):
            (mounted.folder / "people.csv").rename(mounted.folder / "folk.csv")

        assert (db.tables(), db.contents("people")) == (["people"], PEOPLE)

    def test_changing_modes_and_times_is_accepted_and_ignored(self, mounted, sh, db):
        sh('chmod 600 "$1" && chown "$UID" "$1" && touch "$1"', mounted.folder / "people.csv")

        assert db.contents("people") == PEOPLE


@pytest.mark.concurrency
class TestLargeLoads:
    def test_quoted_line_breaks_survive_wherever_the_file_is_split(self, mount, db):
        db.create("t", NUMBERED_COLUMNS)
        rows = [(n, f'{n},"looks\n{n + 1},like a row"\n' * 3) for n in range(MANY)]
        text = "id,label\n" + "".join(f'{n},"' + label.replace('"', '""') + '"\n' for n, label in rows)

        mount(db).load("t.csv", text)

        assert_same(db.contents("t"), rows)

    def test_several_tables_load_at_once(self, mount, sh, db, tmp_path):
        (tmp_path / "rows.csv").write_text(numbered_csv(MANY))

        sh('seq 4 | xargs -P 4 -I{} cp rows.csv "$1"/t{}.csv', mount(db).folder)

        assert [db.count(f"t{number}") for number in range(1, 5)] == [MANY] * 4
