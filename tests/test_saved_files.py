"""CSV as people and spreadsheets save it loads like the clean file, or fails with a cause and a remedy."""

import pytest

from support.checks import names_line

COLUMNS = "id integer PRIMARY KEY, name text, city text"
CLEAN = 'id,name,city\n1,Zoë "Z" Roe,"a, b; c|d"\n2,Bo,\n'
ROWS = [(1, 'Zoë "Z" Roe', "a, b; c|d"), (2, "Bo", None)]


def delimited(mark):
    return CLEAN.replace(", ", "\0").replace(",", mark).replace("\0", ", ")


SAME = {
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed_line_ends": CLEAN.replace("\n", "\r\n", 1),
    "no_final_newline": CLEAN.rstrip("\n"),
    "blank_lines": "\n\r\n" + CLEAN.replace("\n", "\n\n") + " \n",
    "sep_line": "\ufeffsep=;\r\n" + delimited(";"),
    "semicolons": delimited(";"),
    "tabs": delimited("\t"),
    "bars": delimited("|"),
    "space_after_each_comma": 'id, "name", city\n1, Zoë "Z" Roe, "a, b; c|d"\n2, Bo, \n',
    "spaced_names": CLEAN.replace("id,name,city", " id, name ,city "),
}


def test_each_way_of_saving_loads_like_the_clean_file(mount, db):
    db.create("t", COLUMNS)
    mounted = mount(db)

    for name, text in SAME.items():
        db.execute("DELETE FROM t")
        mounted.load("t.csv", text)
        mounted.load(f"{name}.csv", text)
        assert db.contents("t") == db.contents(name) == ROWS, name
        assert list(db.column_types(name)) == ["id", "name", "city"], name


def test_names_match_in_any_order_and_case(mount, db):
    db.create("t", "id integer, unit_price integer, name text")

    mount(db).load("t.csv", "NAME,Unit Price,Id\na,2,1\n")

    assert db.contents("t") == [(1, 2, "a")]


def test_spaces_are_trimmed_unasked_only_under_a_header_that_has_them(mount, db):
    mounted = mount(db)

    mounted.load("bare.csv", "a,b\nx, y\n")
    mounted.load("@trim=no/kept.csv", "a, b\nx, y\n")
    assert "trim=no" not in mounted.log()
    mounted.load("spaced.csv", "a, b\nx, y\n")

    assert db.contents("bare") == db.contents("kept") == [("x", " y")]
    assert db.contents("spaced") == [("x", "y")]
    assert "to keep the spaces, set trim=no" in mounted.log()


def test_unnamed_columns_at_the_right_are_passed_over_while_they_are_empty(mount, db):
    db.create("t", COLUMNS)
    mounted = mount(db)
    text = CLEAN.replace("\n", ",,\r\n")

    mounted.load("t.csv", text)
    message = mounted.refuse("t.csv", text + "3,Cy,Oslo,note,\n")

    assert db.contents("t") == ROWS
    assert names_line(message, 4) and "the header does not name" in message
    assert "ends after 3 of its 5 fields" in mounted.refuse("t.csv", text + "3,Oslo,\n")


def test_line_breaks_inside_quotes_are_kept_as_they_are(mount, db):
    mount(db).load("t.csv", 'id,v\r\n1,"a\r\n\r\nb\rc\n"\r\n')

    assert db.contents("t") == [(1, "a\r\n\r\nb\rc\n")]


@pytest.mark.parametrize("table", ["t", "new"])
def test_a_title_above_the_header_is_refused_until_it_is_skipped(mount, db, table):
    db.create("t", COLUMNS)
    mounted = mount(db)

    for title, text in [
        ("Staff\n", CLEAN),
        ("Staff,,\n,,\n", CLEAN),
        ("Staff,2024,\n", CLEAN),
        ("Staff\n\n", delimited(";")),
        ("\nStaff\nAs of May\n", delimited("\t")),
    ]:
        lines = title.count("\n")
        assert "skip=" in mounted.refuse(f"{table}.csv", title + text), title
        mounted.load(f"@skip={lines}/{table}.csv", title + text)
        assert db.contents(table) == ROWS
        db.execute("DROP TABLE IF EXISTS new")


def test_one_column_that_holds_delimiters_loads_from_its_own_export(mount, db):
    values = [("a\tb",), ("c,d",), ("e;f",), ("g|h",)]
    db.create("t", "v text", values)
    mounted = mount(db)

    for kind in ("csv", "tsv"):
        mounted.load(f"{kind}.{kind}", mounted.read(f"t.{kind}"))
        assert db.contents(kind) == values


def test_one_column_with_bare_delimiters_needs_a_table_or_a_word(mount, db):
    db.create("t", "v text")
    mounted = mount(db)

    mounted.load("t.csv", "v\na;b|c\n")
    assert "header=yes" in mounted.refuse("new.csv", "v\na;b|c\n")
    mounted.load("@header=yes/new.csv", "v\na;b|c\n")

    assert db.contents("t") == db.contents("new") == [("a;b|c",)]
    assert "delimiter=" in mounted.refuse("t.csv", "v\n1,5\n")


def test_rows_of_empty_fields_are_rows_of_nulls_and_the_log_counts_them(mount, db):
    db.create("two", "a integer, b text")
    db.create("one", "a text")
    mounted = mount(db)

    mounted.load("two.csv", "a,b\n,\n1,x\n\n,\n")
    mounted.load("one.csv", 'a\n\n""\n\n\n')

    assert db.rows("SELECT * FROM two") == [(None, None), (1, "x"), (None, None)]
    assert db.rows("SELECT * FROM one") == [(None,), ("",), (None,), (None,)]
    assert "2 empty rows were loaded" in mounted.log() and "3 empty rows were loaded" in mounted.log()


def test_empty_rows_that_the_table_cannot_hold_are_skipped_only_at_the_end(mount, db):
    db.create("t", COLUMNS)
    mounted = mount(db)

    mounted.load("t.csv", CLEAN + ",,\r\n\n,,")

    assert db.contents("t") == ROWS
    assert "skipped 2 empty rows at the end" in mounted.log()
    assert names_line(mounted.refuse("t.csv", CLEAN + ",,\n3,Cy,\n"), 4)


def test_an_empty_last_row_is_kept_when_the_key_is_left_to_the_table(mount, db):
    db.create("t", f"id {'serial' if db.engine == 'postgres' else 'INTEGER'} PRIMARY KEY, a text, b text")

    mount(db).load("t.csv", "a,b\nx,y\n,\n")

    assert db.contents("t") == [(1, "x", "y"), (2, None, None)]


@pytest.mark.parametrize("table", ["t", "new"])
def test_a_broken_row_is_an_error_and_never_dropped(mount, db, table):
    db.create("t", COLUMNS, ROWS)
    mounted = mount(db)

    for row, cause in [
        ('3,"Cy,Oslo\n4,Di,Rome\n', "never closed"),
        ('3,"Cy,Oslo\n4,"Di",Rome\n', "text follows the closing quote"),
        ('3,"Cy \\"C\\"",Oslo\n', "write a quote as two"),
        ("3,Cy\n", "ends after 2 of its 3 fields"),
        ("Total\n", "ends after 1 of its 3 fields"),
        ("3,Cy,Oslo,\n", "has 4 fields, not 3"),
        ("id,name,city\n", "the header is repeated"),
        ("\ufeffid,name,city\r\n", "the header is repeated"),
    ]:
        message = mounted.refuse(f"{table}.csv", CLEAN + row)
        assert names_line(message, 4) and cause in message

    assert (db.tables(), db.contents("t")) == (["t"], ROWS)


@pytest.mark.parametrize(
    "encoding, line", [("windows-1252", 2), ("UTF-16", 1), ("UTF-16LE", 1), ("UTF-16BE", 1)]
)
def test_text_that_is_not_utf8_names_its_line_and_loads_with_encoding(mount, db, encoding, line):
    db.create("t", COLUMNS)
    mounted = mount(db)
    jsonl = '{"id":2,"name":"Bo"}\n{"id":1,"name":"Zoë \\"Z\\" Roe","city":"a, b; c|d"}\n'

    for name, text in (("t.csv", CLEAN), ("new.csv", CLEAN), ("t.jsonl", jsonl), ("fresh.jsonl", jsonl)):
        message = mounted.refuse(name, text.encode(encoding))
        assert names_line(message, line) and "encoding=" in message
        mounted.load(f"@encoding={encoding}/{name}", text.encode(encoding))
        assert db.contents(name.split(".")[0]) == ROWS


def test_quotes_and_line_ends_may_fall_anywhere_in_a_large_file(mount, db):
    rows = [(n, '"\r\n,'[n % 4 :] * (n % 7) + "é") for n in range(60_000)]
    quoted = ((n, text.replace('"', '""')) for n, text in rows)

    mount(db).load("t.csv", "id,v\r\n" + "".join(f'{n},"{text}"\r\n' for n, text in quoted))

    assert db.contents("t") == rows


@pytest.mark.parametrize("row", ['""Bob" 2', '"'])
def test_a_broken_row_among_quoted_ones_is_no_blank_line(mount, db, row):
    db.create("t", "id integer, name text")

    assert names_line(mount(db).refuse("t.csv", f'"id","name"\n"1","a"\n{row}'), 3)


def test_spare_columns_may_be_quoted(mount, db):
    db.create("t", "id integer, name text")

    mount(db).load("t.csv", '"id","name",""\n"1","a",""\n')
    assert db.contents("t") == [(1, "a")]


def test_a_second_header_is_found_in_any_order_and_case_and_such_rows_survive(mount, db):
    rows = [("City", "NAME"), ("city", "name"), ("name", "name"), ("sep=", None)]
    db.create("t", "name text, city text", rows)
    mounted = mount(db)

    for header in ("Name,City", "city,name"):
        assert "header is repeated" in mounted.refuse("t.csv", f"name,city\nAl,Rome\n{header}\nBo,Oslo\n")
    mounted.load("t.csv", mounted.read("t.csv"))
    assert db.rows("SELECT * FROM t") == rows
    mounted.load("@header=no/t.csv", mounted.read("@header=no/@order=name:desc/t.csv"))
    assert db.count("t") == len(rows)


def test_an_appended_row_is_not_taken_for_a_header(mount, db):
    db.create("numbered", "column_1 text, column_2 text")
    db.create("people", "first text, last text")
    db.create("tags", "tag text")
    mounted = mount(db)

    mounted.load("numbered.csv", ",\n3,4\n", append=True)
    assert db.rows("SELECT * FROM numbered") == [(None, None), ("3", "4")]
    assert "header=no" in mounted.refuse("people.csv", "Last,\n", append=True)
    assert "header=no" in mounted.refuse("tags.csv", "#tag\n", append=True)


@pytest.mark.parametrize(
    "data, remedy",
    [
        ("Artikel;Preis, EUR\nTee;1,50\n", "delimiter="),
        ("id\tName, First\n1\tDoe, Jo\n", "delimiter="),
        ('{"v":"a"}\n{"v":"b"}\n', ".jsonl"),
        (b"\x28\xb5\x2f\xfd\x00\x00", ".zst"),
    ],
)
def test_a_new_table_is_not_made_from_a_guess(mount, sqlite, data, remedy):
    assert remedy in mount(sqlite).refuse("new.csv", data)
    assert sqlite.tables() == []


def test_a_header_that_was_sorted_down_is_not_blamed_on_a_title(mount, sqlite):
    sqlite.create("t", "id integer, name text")

    assert "move it to the top" in mount(sqlite).refuse("t.csv", "1,a\nid,name\n")


def test_an_encoding_gives_up_its_last_letter(mount, sqlite):
    mount(sqlite).load("@encoding=windows-1258/t.csv", "city\nHanoi")

    assert sqlite.contents("t") == [("Hanoi",)]
