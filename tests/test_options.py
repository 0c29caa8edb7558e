"""Option directories and --set."""

import errno

import pytest

from support.checks import NOT_WRITABLE, fails_with
from support.formats import parse_csv, parse_jsonl
from support.tables import PEOPLE, PEOPLE_CSV, create_people

ONE_MORE = "id,name,city\n4,Di,Rome\n"
SELECTING = ["columns=id", "where=id > 1", "order=id", "limit=1"]


@pytest.fixture
def mounted(mount, db):
    create_people(db)
    return mount(db)


@pytest.fixture
def shop(mount, sqlite):
    """For what does not depend on the engine."""
    create_people(sqlite)
    return mount(sqlite)


def ids(text):
    return [int(row[0]) for row in parse_csv(text)[1:]]


class TestDirectories:
    def test_an_option_directory_lists_the_same_tables_and_is_not_listed(self, shop):
        assert shop.list("@limit=1") == shop.list("@limit=1/@columns=id") == shop.list() == ["people.csv"]

    def test_options_stack_in_any_order(self, mounted):
        expected = "name\nCy\nBo\n"

        assert mounted.read("@order=id:desc/@limit=2/@columns=name/people.csv") == expected
        assert mounted.read("@columns=name/@limit=2/@order=id:desc/people.csv") == expected

    def test_an_unknown_key_fails_and_the_valid_ones_are_listed(self, shop):
        with fails_with(errno.EINVAL):
            shop.read("@colour=blue/people.csv")

        assert all(word in shop.last_error() for word in ("colour", "limit", "mode", "delimiter"))

    @pytest.mark.parametrize(
        "option, named",
        [
            ("mode=sideways", "upsert"),
            ("format=xml", "jsonl"),
            ("limit=ten", "limit"),
            ("limit=-1", "limit"),
            ("limit=99999999999999999999", "limit"),
            ("shards=many", "shards"),
            ("header=perhaps", "auto"),
            ("limit", "limit"),
        ],
    )
    def test_a_bad_value_fails_and_is_explained(self, shop, option, named):
        with fails_with(errno.EINVAL):
            shop.read(f"@{option}/people.csv")

        assert named in shop.last_error()

    def test_format_chooses_what_is_listed(self, shop):
        assert shop.list("@format=jsonl") == ["people.jsonl"]
        assert shop.list("@format=csv.zst") == ["people.csv.zst"]
        assert shop.read("@format=jsonl/people.csv") == PEOPLE_CSV


class TestSelecting:
    def test_columns_picks_and_orders_the_columns(self, mounted):
        assert mounted.read("@columns=city,id/people.csv") == "city,id\nLondon,1\n,2\nOslo,3\n"
        assert parse_jsonl(mounted.read("@columns=id/people.jsonl")) == [{"id": 1}, {"id": 2}, {"id": 3}]

    @pytest.mark.parametrize("limit, expected", [(0, []), (2, [1, 2]), (10, [1, 2, 3])])
    def test_limit_caps_the_rows_across_shards(self, mounted, limit, expected):
        assert ids(mounted.read(f"@shards=3/@limit={limit}/people.csv")) == expected

    def test_order_sorts_by_several_columns_across_shards(self, mount, db):
        db.create("t", "id integer PRIMARY KEY, kind integer")
        db.fill("t", 3000, "n, n % 3")

        read = ids(mount(db).read("@shards=3/@order=kind:desc,id/t.csv"))

        assert read == sorted(range(1, 3001), key=lambda n: (-(n % 3), n))

    def test_where_filters_in_the_sources_sql(self, mounted):
        assert ids(mounted.read("@shards=3/@where=city IS NULL OR id = 3/people.csv")) == [2, 3]

    def test_only_an_encoded_slash_is_decoded_in_a_value(self, mounted):
        assert ids(mounted.read("@where=id = 6 %2F 2/people.csv")) == [3]
        assert ids(mounted.read("@where=name LIKE '%da'/people.csv")) == [1]

    def test_views_can_be_selected_from(self, mount, db):
        create_people(db)
        db.execute("CREATE VIEW everyone AS SELECT * FROM people")

        assert mount(db).read("@where=id > 1/@order=id:desc/@columns=id/everyone.csv") == "id\n3\n2\n"

    @pytest.mark.parametrize("option", ["columns=id,age", "order=age", "where=age > 1"])
    def test_an_unknown_column_is_named(self, mounted, option):
        with pytest.raises(OSError):
            mounted.read(f"@{option}/people.csv")

        assert "age" in mounted.last_error().replace(f"@{option}", "")

    @pytest.mark.parametrize("option", SELECTING)
    def test_a_part_of_a_table_cannot_be_saved_over_the_whole(self, shop, sqlite, option):
        for mode in ("w", "a"):
            with fails_with(*NOT_WRITABLE), open(shop.folder / f"@{option}/people.csv", mode) as file:
                file.write(ONE_MORE)

        assert sqlite.contents("people") == PEOPLE


class TestDialects:
    def test_delimiter_applies_both_ways(self, mounted, db):
        assert mounted.read("@delimiter=|/people.csv") == PEOPLE_CSV.replace(",", "|")

        mounted.load("@delimiter=|/people.csv", "id|name|city\n4|Di, Jr|Rome\n")

        assert db.contents("people") == [(4, "Di, Jr", "Rome")]

    def test_header_no_applies_both_ways(self, mounted, db):
        assert mounted.read("@header=no/people.csv") == PEOPLE_CSV.partition("\n")[2]

        mounted.load("@header=no/people.csv", "4,Di,Rome\n")

        assert db.contents("people") == [(4, "Di", "Rome")]

    def test_null_applies_both_ways_and_quotes_protect_the_same_text(self, mounted, db):
        text = 'id,name,city\n4,"NA",NA\n'

        mounted.load("@null=NA/people.csv", text)

        assert db.contents("people") == [(4, "NA", None)]
        assert mounted.read("@null=NA/people.csv") == text

    def test_skip_passes_over_leading_lines(self, shop, sqlite):
        shop.load("@skip=2/people.csv", "Staff report\nMarch, 2024\n" + ONE_MORE)

        assert sqlite.contents("people") == [(4, "Di", "Rome")]

    def test_create_no_refuses_a_new_table(self, mounted, db):
        mounted.refuse("@create=no/peple.csv", ONE_MORE)

        assert db.tables() == ["people"]


class TestSet:
    def test_set_applies_to_the_whole_mount_and_may_be_repeated(self, mount, db):
        create_people(db)
        mounted = mount("--set", "mode=append", "--set", "format=jsonl", db)

        mounted.load("people.csv", ONE_MORE)

        assert db.count("people") == 4
        assert mounted.list() == ["people.jsonl"]

    def test_an_option_directory_overrides_set(self, mount, sqlite):
        create_people(sqlite)

        mount("--set", "mode=append", sqlite).load("@mode=replace/people.csv", ONE_MORE)

        assert sqlite.count("people") == 1

    @pytest.mark.parametrize("option", [*SELECTING, "colour=blue", "mode=sideways", "mode"])
    def test_a_key_that_selects_or_is_wrong_is_refused(self, mount, sqlite, option):
        result = mount.refuse("--set", option, sqlite)

        assert result.status == 2
        assert option.partition("=")[0] in result.stderr
