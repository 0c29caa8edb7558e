"""Booleans, numbers and times as people write them: read where the meaning is certain, and never guessed."""

import pytest

from support.checks import names_line


def load_column(db, mounted, declared, fields, folder="", delimiter=","):
    """Gives the stored values as text."""
    table = f"t{len(db.tables())}"
    db.create(table, f"id integer, v {declared}")
    lines = [f"{index}{delimiter}{field}\n" for index, field in enumerate(fields)]
    mounted.load(f"{folder}{table}.csv", f"id{delimiter}v\n" + "".join(lines))
    return [text for (text,) in db.rows(f"SELECT CAST(v AS text) FROM {table} ORDER BY id")]


def refuse_field(db, mounted, declared, field, folder="", delimiter=","):
    table = f"t{len(db.tables())}"
    db.create(table, f"id integer, v {declared}")
    message = mounted.refuse(f"{folder}{table}.csv", f"id{delimiter}v\n1{delimiter}{field}\n")
    assert names_line(message, 2) and db.count(table) == 0
    return message


def test_booleans(mount, db):
    mounted = mount(db)
    false, true = ("false", "true") if db.engine == "postgres" else ("0", "1")

    assert load_column(db, mounted, "boolean", ["TRUE", "yes", "1", "t", "Y", "on", " True"]) == [true] * 7
    assert load_column(db, mounted, "boolean", ["False", "NO", "0", "f", "n", "off"]) == [false] * 6
    assert "is not a boolean" in refuse_field(db, mounted, "boolean", "maybe")


def test_dates_whose_meaning_is_certain(mount, db):
    mounted = mount(db)
    dates = ["2021/1/31", "31.01.2021", "1/31/2021", "31-Jan-2021", "31 January 2021", "Jan 31 2021"]
    times = ["2021-01-31T21:30:00", "1/31/2021 9:30 PM", "31.01.2021 21:30"]

    assert load_column(db, mounted, "date", dates) == ["2021-01-31"] * len(dates)
    assert load_column(db, mounted, "timestamp", times) == ["2021-01-31 21:30:00"] * len(times)


def test_an_ambiguous_date_is_never_guessed(mount, db):
    mounted = mount(db)

    for field in ("03/04/2024", "3.4.2024", "31/01/21", "01-Feb-03"):
        assert "date_format=" in refuse_field(db, mounted, "date", field)
    assert "timestamp_format=" in refuse_field(db, mounted, "timestamp", "03/04/2024 12:00")
    assert load_column(db, mounted, "date", ["03/04/2024"], "@date_format=%d%2F%m%2F%Y/") == ["2024-04-03"]
    assert load_column(db, mounted, "date", ["03/04/2024"], "@date_format=%m%2F%d%2F%Y/") == ["2024-03-04"]


def test_a_pattern_of_digits_alone_gives_dates_and_not_numbers(mount, db):
    mounted = mount(db)

    assert load_column(db, mounted, "date", ["20210131"], "@date_format=%Y%m%d/") == ["2021-01-31"]
    assert load_column(db, mounted, "date", ["01022021"], "@date_format=%d%m%Y/") == ["2021-02-01"]
    mounted.load("@date_format=%Y%m%d/t0.jsonl", '{"id":1,"v":20220228}\n')
    assert db.value("SELECT CAST(v AS text) FROM t0") == "2022-02-28"


def test_a_pattern_takes_only_what_it_describes(mount, db):
    mounted = mount(db)

    for declared, option, field in [
        ("date", "date_format=%d.%m.%Y", "03.04.24"),
        ("date", "date_format=%d.%m.%Y", "30.02.2024"),
        ("date", "date_format=%Y%m%d", "2021111"),
        ("timestamptz", "timestamptz_format=%d.%m.%Y %R %Z", "31.01.2021 12:00 EST"),
    ]:
        assert f"does not match {option}" in refuse_field(db, mounted, declared, field, f"@{option}/")


def test_seconds_since_1970_are_reckoned_in_utc(mount, sandbox, db):
    sandbox.env["TZ"] = "EST5EDT"
    mounted = mount(db)
    folder = "@timestamp_format=%s/"

    times = load_column(db, mounted, "timestamp", ["1612094400", "1636264800"], folder)

    assert times == ["2021-01-31 12:00:00", "2021-11-07 06:00:00"]
    assert mounted.read(f"{folder}t0.csv") == "id,v\n0,1612094400\n1,1636264800\n"


def test_what_a_pattern_cannot_say_is_written_in_iso_form(mount, db):
    db.create("t", "v date", [("0024-03-04",), ("2024-03-04",), ("infinity",)])
    mounted = mount(db)

    text = mounted.read("@date_format=%d.%m.%Y/t.csv")
    mounted.load("@date_format=%d.%m.%Y/t.csv", text)

    assert text == "v\n0024-03-04\n04.03.2024\ninfinity\n"
    assert mounted.read("t.csv") == "v\n0024-03-04\n2024-03-04\ninfinity\n"


def test_a_time_without_a_zone_is_in_utc(mount, postgres):
    postgres.execute(f"ALTER DATABASE {postgres.database} SET TimeZone = 'Asia/Tokyo'")
    postgres.create("t", "v timestamptz")
    mounted = mount(postgres)

    mounted.load("t.csv", "v\n2021-01-31 12:00\n2021-01-31T12:00:00Z\n2021-01-31 17:45:00+0545\n")

    assert mounted.read("t.csv") == "v\n" + "2021-01-31 12:00:00+00\n" * 3


def test_decimal_commas_in_a_semicolon_file(mount, db):
    mounted = mount(db)

    loaded = load_column(db, mounted, "numeric", ["1,5", "-0,125", "1234,567", "7"], delimiter=";")
    mounted.load("new.csv", "id;v\n1;1,5\n")

    assert loaded == ["1.5", "-0.125", "1234.567", "7"]
    assert db.contents("new") == [(1, 1.5)]


def test_an_ambiguous_number_is_never_guessed(mount, db):
    mounted = mount(db)

    for field, delimiter in [('"356,064"', ","), ("356,064", ";"), ("356.064", ";"), ("356,064", "\t")]:
        message = refuse_field(db, mounted, "numeric", field, delimiter=delimiter)
        assert "decimal=" in message and "thousands=" in message
    assert load_column(db, mounted, "numeric", ['"356,064"'], "@thousands=,/") == ["356064"]
    assert load_column(db, mounted, "numeric", ['"356,064"'], "@decimal=,/") == ["356.064"]
    assert load_column(db, mounted, "numeric", ["1.356,5"], "@thousands=./", ";") == ["1356.5"]


def test_a_thousands_mark_must_stand_between_groups(mount, db):
    mounted = mount(db)

    assert (
        load_column(db, mounted, "bigint", ['"1,234,567"', '"12,34,567"'], "@thousands=,/") == ["1234567"] * 2
    )
    for field in ('"1,5"', '"1234,567"'):
        assert "decimal=" in refuse_field(db, mounted, "numeric", field, "@thousands=,/")


def test_numbers_load_in_any_exact_form_but_keep_no_leading_zeros(mount, db):
    mounted = mount(db)

    assert load_column(db, mounted, "integer", ["+100", " 100 ", "100.0", "1E+02", '"100"']) == ["100"] * 5
    assert "leading zeros" in refuse_field(db, mounted, "integer", "007")
    assert load_column(db, mounted, "integer", ["007"], "@strict=no/") == ["7"]
    assert "null=" in refuse_field(db, mounted, "integer", "NA")
    assert load_column(db, mounted, "integer", ["NA"], "@null=NA/") == [None]


def test_the_log_names_a_sqlite_column_that_keeps_a_value_of_another_type(mount, sqlite):
    sqlite.create("t", "serial DATE, day DATE, price REAL, fine DATE")
    mounted = mount(sqlite)

    mounted.load("t.jsonl", '{"serial":45355,"day":"03/04/2024","price":"n/a","fine":"2024-03-04"}\n')

    assert sqlite.contents("t") == [(45355, "03/04/2024", "n/a", "2024-03-04")]
    for name in sqlite.column_types("t"):
        assert (f'column "{name}" got values that are not of its type' in mounted.log()) == (name != "fine")


def test_money_is_read_as_a_number_and_its_commas_are_not_passed_over(mount, postgres):
    mounted = mount(postgres)

    loaded = load_column(postgres, mounted, "money", ["12,50", "-$1,234.50", "3"], delimiter=";")

    assert loaded == ["$12.50", "-$1,234.50", "$3.00"]
    for declared, field in [("money", '"12,50"'), ("money", '"$12,50"'), ("money[]", '"{""12,50""}"')]:
        assert "is not a" in refuse_field(postgres, mounted, declared, field)
    assert "would be rounded" in refuse_field(postgres, mounted, "money", "1.239")


def test_no_postgres_type_cuts_or_rounds_a_value(mount, postgres):
    mounted = mount(postgres)

    for declared, field in [
        *(("real", "16777217"), ("real", "1e-50"), ("double precision", "0.12345678901234567890")),
        *(("time(0)", "12:00:00.5"), ("interval(1)", "1.25 seconds"), ("timetz", "12:00:00.1234567+00")),
        *(("numeric(5,2)[]", "{1.239}"), ("varchar(2)[]", '"{""ab ""}"'), ("date[]", "{2021-01-31 12:00}")),
        *(("char(2)", "abc"), ("bit(2)", "101"), ("smallint", "32768")),
    ]:
        assert '"v"' in refuse_field(postgres, mounted, declared, field)


@pytest.mark.parametrize("pattern", ["%Y-%m-%d %H:%M %p", "%Y-%m-%d %I:%M", "%Y-%m-%d %H:%m", "%F %d"])
def test_a_pattern_that_contradicts_itself_is_refused(mount, sqlite, pattern):
    sqlite.create("t", "at DATETIME")

    reason = mount(sqlite).refuse(f"@timestamp_format={pattern}/t.csv", "at\n2024-03-15 10:11\n")
    assert "bad value" in reason


@pytest.mark.parametrize("zone", ["GMT+2", "UTC-05:00"])
def test_an_offset_after_a_zones_name_is_not_dropped(mount, postgres, zone):
    postgres.create("t", "at timestamptz")

    reason = mount(postgres).refuse(
        "@timestamptz_format=%d.%m.%Y %R %Z/t.csv", f"at\n31.01.2021 12:00 {zone}\n"
    )
    assert "does not match" in reason


@pytest.mark.parametrize("text", ["+15551234567", "1e5", "1.10"])
def test_sqlite_does_not_turn_text_into_another_number(mount, sqlite, text):
    sqlite.create("t", "code STRING")

    assert "would be stored as a number" in mount(sqlite).refuse("t.csv", f'code\n"{text}"\n')
