"""What the mount shows: sources, schemas, tables, views, partitions and their names."""

import errno
import os
from contextlib import suppress

import pytest

from support.checks import NOT_WRITABLE, fails_with
from support.formats import EXTENSIONS, parse_csv
from support.tables import PEOPLE, PEOPLE_CSV, create_people
from support.waiting import wait_until

ENCODED_NAMES = [
    ("a/b", "a%2Fb"),
    ("100%", "100%25"),
    (".hidden", "%2Ehidden"),
    ("@limit=1", "%40limit=1"),
    ("tab\there", "tab%09here"),
    ("two words", "two words"),
    ('say "hi"', 'say "hi"'),
    ("v1.2@home", "v1.2@home"),
    ("report.csv", "report.csv"),
    ("Größe", "Größe"),
    ("select", "select"),
]


def visible(names):
    return [name for name in names if not name.startswith(".")]


def test_the_root_lists_sources_and_jobs(mount, db):
    mounted = mount(db)

    assert mounted.list(mounted.path) == [".jobs", ".pipes", "db"]


def test_a_source_lists_its_schemas_but_not_the_system_ones(mount, db):
    mounted = mount(db)

    assert mounted.list(mounted.path / "db") == [".journals", ".queries", ".services", db.schema]


def test_the_log_and_last_error_are_there_from_the_start(mount, sqlite):
    mounted = mount(sqlite)

    assert {"log", "last-error"} <= set(mounted.list(mounted.path / ".jobs"))
    assert mounted.last_error() == ""


def test_a_schema_lists_each_table_and_view_once(mount, db):
    create_people(db)
    db.execute("CREATE VIEW names AS SELECT name FROM people; CREATE INDEX by_city ON people (city)")

    assert mount(db).list() == ["names.csv", "people.csv"]


def test_sqlite_keeps_its_internal_tables_out_of_the_listing(mount, sqlite):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT); INSERT INTO t VALUES (1); ANALYZE")

    assert mount(sqlite).list() == ["t.csv"]


def test_formats_that_are_not_listed_open_by_name(mount, db):
    create_people(db)
    mounted = mount(db)

    assert [kind for kind in EXTENSIONS if (mounted.folder / f"people.{kind}").is_file()] == EXTENSIONS


@pytest.mark.parametrize(
    "path", ["nowhere", "shop/nowhere", "shop/main/nobody.csv", "shop/main/people", "shop/main/people.xml"]
)
def test_a_name_that_stands_for_nothing_does_not_exist(mount, sqlite, path):
    create_people(sqlite)
    mounted = mount(sqlite)

    with fails_with(errno.ENOENT):
        (mounted.path / path).stat()


def test_awkward_table_names_are_encoded_and_read(mount, db):
    for table, _ in ENCODED_NAMES:
        db.create(table, "name text", [(table,)])
    mounted = mount(db)

    assert mounted.list() == sorted(f"{stem}.csv" for _, stem in ENCODED_NAMES)
    for table, stem in ENCODED_NAMES:
        assert parse_csv(mounted.read(f"{stem}.csv")) == [["name"], [table]]


def test_an_encoded_file_name_creates_the_decoded_table(mount, db):
    mounted = mount(db)

    for _, stem in ENCODED_NAMES:
        mounted.load(f"{stem}.csv", "id\n1\n")

    assert db.tables() == sorted(table for table, _ in ENCODED_NAMES)


def test_postgres_tables_that_differ_only_in_case_are_separate_files(mount, postgres):
    postgres.create("Item", "id integer", [(1,)])
    postgres.create("item", "id integer", [(2,)])
    mounted = mount(postgres)

    assert (mounted.read("Item.csv"), mounted.read("item.csv")) == ("id\n1\n", "id\n2\n")


def test_each_postgres_schema_holds_its_own_tables(mount, postgres):
    postgres.create("t", "id integer", [(1,)])
    postgres.execute('CREATE SCHEMA "eu/west"; CREATE TABLE "eu/west".t AS SELECT 2 AS id')
    mounted = mount(postgres.argument)

    assert visible(mounted.list("pg")) == ["eu%2Fwest", "public"]
    assert mounted.read("pg/public/t.csv") == "id\n1\n"
    assert mounted.read("pg/eu%2Fwest/t.csv") == "id\n2\n"


def test_mkdir_creates_a_postgres_schema(mount, postgres):
    mounted = mount(postgres.argument)

    (mounted.path / "pg/archive").mkdir()
    mounted.load("pg/archive/people.csv", PEOPLE_CSV)

    assert postgres.rows("SELECT * FROM archive.people ORDER BY id") == PEOPLE


def test_listings_follow_changes_made_outside(mount, db):
    create_people(db, "old")
    mounted = mount(db)
    assert mounted.list() == ["old.csv"]

    db.execute("ALTER TABLE old RENAME TO renamed")

    wait_until(lambda: mounted.list() == ["renamed.csv"], "the listing shows the new name")
    assert mounted.read("renamed.csv") == PEOPLE_CSV


def test_columns_are_fetched_at_each_open(mount, db):
    db.create("t", "id integer", [(1,)])
    mounted = mount(db)
    assert mounted.read("t.csv") == "id\n1\n"

    db.execute("ALTER TABLE t ADD COLUMN size integer DEFAULT 7")

    assert mounted.read("t.csv") == "id,size\n1,7\n"


def test_a_view_cannot_be_written(mount, db):
    create_people(db)
    db.execute("CREATE VIEW everyone AS SELECT * FROM people")
    mounted = mount(db)

    with fails_with(*NOT_WRITABLE):
        (mounted.folder / "everyone.csv").write_text("id,name,city\n")

    assert db.contents("people") == PEOPLE


def test_only_a_populated_materialized_view_is_listed(mount, postgres):
    postgres.execute(
        """CREATE MATERIALIZED VIEW filled AS SELECT 1 AS id;
           CREATE MATERIALIZED VIEW pending AS SELECT 1 AS id WITH NO DATA"""
    )
    mounted = mount(postgres)

    assert mounted.list() == ["filled.csv"]
    assert mounted.read("filled.csv") == "id\n1\n"


def test_a_table_file_keeps_its_inode_number(mount, db):
    create_people(db, "a")
    create_people(db, "b")
    folder = mount(db).folder

    assert (folder / "a.csv").stat().st_ino == (folder / "a.csv").stat().st_ino
    assert (folder / "a.csv").stat().st_ino != (folder / "b.csv").stat().st_ino


def test_a_long_listing_exports_nothing(mount, sh, postgres):
    # Reading this view would either advance the sequence or, in a read-only transaction, fail.
    postgres.execute("CREATE SEQUENCE reads; CREATE VIEW tripwire AS SELECT nextval('reads')")
    mounted = mount(postgres)

    listing = sh("ls -l mnt/pg/public && find mnt/pg/public -type f -size +0").stdout

    assert listing.count("tripwire.csv") == 2
    assert not postgres.value("SELECT is_called FROM reads")
    assert mounted.last_error() == ""


@pytest.mark.release_only
def test_a_long_listing_of_5000_tables_exports_nothing(mount, sh, sqlite):
    # Reading one of these views fails, which last-error would show.
    overflowing = "SELECT abs(-9223372036854775807 - 1) AS n"
    tables = [f"CREATE TABLE t{n} (id INTEGER)" for n in range(5000)]
    views = [f"CREATE VIEW v{n} AS {overflowing}" for n in range(10)]
    sqlite.execute(";".join(["BEGIN", *tables, *views, "COMMIT"]))
    mounted = mount(sqlite)

    assert sh("ls -l mnt/shop/main").stdout.count(".csv\n") == 5010
    assert mounted.last_error() == ""
    assert mounted.open_spools() == 0


def test_a_source_that_is_down_fails_alone_and_comes_back(mount, sqlite, disposable_postgres):
    create_people(sqlite)
    create_people(disposable_postgres)
    mounted = mount(sqlite.argument, disposable_postgres.argument)
    assert mounted.read("pg/public/people.csv") == PEOPLE_CSV

    def postgres_reads():
        with suppress(OSError):
            return mounted.read("pg/public/people.csv") == PEOPLE_CSV

    disposable_postgres.server.stop()

    with pytest.raises(OSError):
        mounted.read("pg/public/people.csv")
    assert mounted.list() == [".jobs", ".pipes", "pg", "shop"]
    assert mounted.read("shop/main/people.csv") == PEOPLE_CSV

    disposable_postgres.server.start()

    wait_until(postgres_reads, "the source reconnects")


class TestPartitions:
    HEADER = "id,year,region\n"

    @pytest.fixture
    def mounted(self, mount, postgres):
        postgres.execute(
            """CREATE TABLE sale (id integer, year integer, region text) PARTITION BY LIST (year);
               CREATE TABLE y2021 PARTITION OF sale FOR VALUES IN (2021);
               CREATE TABLE y2022 PARTITION OF sale FOR VALUES IN (2022) PARTITION BY LIST (region);
               CREATE TABLE eu PARTITION OF y2022 FOR VALUES IN ('eu');
               CREATE TABLE us PARTITION OF y2022 FOR VALUES IN ('us');
               INSERT INTO sale VALUES (1, 2021, 'eu'), (2, 2022, 'eu'), (3, 2022, 'us')"""
        )
        return mount(postgres)

    def test_partitions_are_listed_under_their_parent_only(self, mounted):
        assert mounted.list() == ["sale", "sale.csv"]
        assert mounted.list("sale") == ["y2021.csv", "y2022", "y2022.csv"]
        assert mounted.list("sale/y2022") == ["eu.csv", "us.csv"]

    def test_each_level_reads_the_rows_beneath_it(self, mounted):
        def ids(name):
            return sorted(int(row[0]) for row in parse_csv(mounted.read(name))[1:])

        assert ids("sale.csv") == [1, 2, 3]
        assert ids("sale/y2022.csv") == [2, 3]
        assert ids("sale/y2022/us.csv") == [3]

    def test_option_directories_work_among_partitions(self, mounted):
        assert mounted.read("@columns=id/sale/y2021.csv") == "id\n1\n"
        assert mounted.read("sale/@columns=id/y2021.csv") == "id\n1\n"

    @pytest.mark.parametrize("mode", ["replace", "truncate"])
    def test_writing_a_partition_leaves_its_siblings_alone(self, mounted, postgres, mode):
        mounted.load(f"@mode={mode}/sale/y2022/eu.csv", self.HEADER + "7,2022,eu\n")

        assert postgres.contents("sale") == [(1, 2021, "eu"), (3, 2022, "us"), (7, 2022, "eu")]

    @pytest.mark.parametrize("mode", ["replace", "truncate"])
    def test_writing_the_parent_routes_rows_to_partitions(self, mounted, postgres, mode):
        mounted.load(f"@mode={mode}/sale.csv", self.HEADER + "7,2021,us\n8,2022,us\n")

        assert [postgres.count(table) for table in ("y2021", "eu", "us")] == [1, 0, 1]

    def test_a_row_outside_the_partition_is_refused(self, mounted, postgres):
        assert "y2021" in mounted.refuse("sale/y2021.csv", self.HEADER + "7,1999,eu\n")
        assert postgres.contents("y2021") == [(1, 2021, "eu")]

    def test_a_walk_reaches_every_partition(self, mounted):
        files = [name for _, _, names in os.walk(mounted.folder) for name in names]

        assert sorted(files) == ["eu.csv", "sale.csv", "us.csv", "y2021.csv", "y2022.csv"]
