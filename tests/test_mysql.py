"""What is particular to MariaDB and MySQL."""

import json
import os
import signal
import threading
from contextlib import closing

import pytest

from mariadb_server import MariadbServer
from support.checks import assert_same, names_line
from support.jobs import by_table, job_in_background, refuse_job, run_job
from support.more_databases import MariadbDatabase
from support.tables import PEOPLE, PEOPLE_CSV, create_numbered, create_people, numbered_csv
from support.waiting import wait_until

ODD_COLUMNS = """id integer PRIMARY KEY, big bigint unsigned, flag tinyint(1), bits bit(64),
    mood enum('it''s','b'),
    some set('a','b'), doc json, day date, at datetime(6), instant timestamp(3) NULL, span time, f float,
    padded int(5) zerofill, y year, b binary(2), old varchar(9) CHARACTER SET latin1"""
ODD_CSV = """id,big,flag,bits,mood,some,doc,day,at,instant,span,f,padded,y,b,old
1,18446744073709551615,5,18446744073709551615,it's,"a,b",[1.50],0000-00-00,2020-01-02 03:04:05.5,\
2020-01-02 03:04:05+00,-838:00:00,0.12345679,42,1999,\\x00ff,é
2,,,,,,,,,,,,,,,
"""


@pytest.fixture
def my(new_mysql):
    return new_mysql("my")


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_its_own_types_survive(mount, my, sh, kind):
    my.create("t", ODD_COLUMNS)
    mounted = mount(my)

    mounted.load("t.csv", ODD_CSV)
    mounted.load(f"t.{kind}", mounted.read(f"t.{kind}"))
    sh(f"cp {mounted.folder}/t.{kind} {mounted.folder}/u.{kind}")

    assert mounted.read("t.csv") == mounted.read("u.csv") == ODD_CSV
    assert my.column_types("u") == my.column_types("t")


def test_a_timestamp_is_in_utc_whatever_the_server_is_in(mount, my):
    my.create("t", "at timestamp NULL")

    mount(my).load("t.csv", "at\n2020-01-01 12:00:00+02\n")

    assert my.value("SELECT unix_timestamp(at) FROM t") == 1577872800


@pytest.mark.parametrize(
    "column, value",
    [
        ("tinyint", "200"),
        ("int unsigned", "-1"),
        ("tinytext", "x" * 300),
        ("varchar(9) CHARACTER SET latin1", "東"),
        ("varchar(9) CHARACTER SET utf8mb3", "😀"),
        ("enum('a','b')", "2"),
        ("enum('a','b')", "A"),
        ("set('a','b')", '"b,a"'),
        ("year", "70"),
        ("binary(4)", "\\x01"),
        ("bit(2)", "9"),
        ("float(5,2)", "1.125"),
        ("timestamp NULL", "1950-01-01 00:00:00+00"),
        ("timestamp NOT NULL", ""),
        ("int NOT NULL", ""),
        ("tinyint(1)", "maybe"),
    ],
)
def test_a_value_that_the_server_would_change_fails_the_load(mount, my, column, value):
    my.create("t", f"id integer, v {column}")

    assert "2" in mount(my).refuse("t.csv", f"id,v\n1,{value}\n")
    assert my.count("t") == 0


def test_a_table_without_transactions_is_read_but_not_loaded(mount, my):
    create_people(my)
    my.execute("ALTER TABLE people ENGINE=MyISAM")
    mounted = mount(my)

    assert mounted.read("@shards=3/people.csv") == PEOPLE_CSV
    assert "ENGINE=InnoDB" in mounted.refuse("people.csv", "id,name,city\n")


def test_partitions_are_folders(mount, my, sandbox):
    my.execute(
        """CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id) SUBPARTITION BY HASH (id)
           (PARTITION low VALUES LESS THAN (10) (SUBPARTITION even, SUBPARTITION odd),
            PARTITION high VALUES LESS THAN MAXVALUE (SUBPARTITION a, SUBPARTITION b));
           INSERT INTO t VALUES (1), (2), (11)"""
    )
    mounted = mount(my)

    assert mounted.list() == ["t", "t.csv"] and mounted.list("t/low") == ["even.csv", "odd.csv"]
    assert mounted.read("t/low/odd.csv") == "id\n1\n"
    mounted.refuse("t/low.csv", "id\n12\n")
    mounted.load("t/low.csv", "id\n3\n")
    run_job(sandbox, my, "from=range:20..20", "step=rename n id", f"to={my.folder}/t/high")
    assert mounted.read("t.csv") == "id\n3\n20\n"


@pytest.mark.concurrency
def test_shards_share_one_snapshot_under_writers(mount, my):
    my.create("t", "id integer PRIMARY KEY, n integer")
    my.fill("t", 30_000, "n, 0")
    mounted = mount(my)
    stop = threading.Event()

    def move():
        with closing(my.connect()) as connection:
            while not stop.wait(0.001):
                connection.cursor().execute("UPDATE t SET n = n + IF(id = 1, 1, -1) WHERE id IN (1, 30000)")

    writer = threading.Thread(target=move)
    writer.start()
    try:
        for _ in range(8):
            lines = mounted.read("@shards=4/t.csv").split()[1:]
            assert len(lines) == 30_000 and sum(int(line.partition(",")[2]) for line in lines) == 0
    finally:
        stop.set()
        writer.join()


def test_selections_and_queries(mount, my, sandbox):
    create_people(my)
    mounted = mount(my)
    (sandbox.path / "q.sql").write_text("SELECT name FROM people WHERE name <> :n ORDER BY id DESC")

    assert mounted.read("@where=`city` IS NULL/@columns=id/people.csv") == "id\n2\n"
    assert mounted.read("@find=name:Cy/@columns=id/people.csv") == "id\n3\n"
    assert mounted.read("@order=id:desc/@offset=2/@columns=id/people.csv") == "id\n1\n"
    run_job(sandbox, my, "from=./q.sql", "to=./q.csv", "param.n=B'o\\")
    assert (sandbox.path / "q.csv").read_text() == "name\nCy\nBo\nAda\n"
    for where in ("1 /*! ) INTO OUTFILE 'x' */", "1 # )", "1); DROP TABLE people; --"):
        refuse_job(sandbox, my, f"from={my.folder}/people", "to=./x.csv", f"where={where}")


def test_a_replace_never_cascades(mount, my):
    create_people(my)
    my.create("pets", "id integer, owner integer REFERENCES people (id) ON DELETE CASCADE", [(1, 1)])
    mounted = mount(my)

    assert "together in a job" in mounted.refuse("people.csv", "id,name,city\n2,Bo,\n")
    mounted.load("people.csv", "id,name,city\n1,Adele,\n")

    assert my.contents("pets") == [(1, 1)]


def test_bad_rows_are_set_aside(mount, my):
    create_people(my)

    mount(my).load("@max_errors=2/people.csv", "id,name,city\n1,a,\n1,b,\n2,,\n3,c,\n")

    assert my.contents("people") == [(1, "a", None), (3, "c", None)]


@pytest.fixture
def schema(sqlite):
    create_people(sqlite)
    sqlite.create(
        "pets", "id integer PRIMARY KEY, owner integer REFERENCES people, n integer DEFAULT 4 CHECK (n > 0)"
    )
    sqlite.execute("INSERT INTO pets VALUES (1, 3, 1); CREATE INDEX by_n ON pets (n)")
    return sqlite


@pytest.mark.parametrize("commit", ["job", "table", "shard"])
def test_a_schema_arrives_with_its_keys_and_is_replaced_together(sandbox, schema, my, commit):
    keys = [
        schema,
        my,
        "from=shop/main",
        f"to={my.folder}",
        f"commit={commit}",
        "shards=2",
        "validate=checksum",
    ]

    for _ in range(2):
        assert run_job(sandbox, *keys)["left_out"] == []

    assert my.tables() == ["people", "pets"] and my.contents("people") == PEOPLE
    definition = my.rows("SHOW CREATE TABLE pets")[0][1]
    assert all(part in definition for part in ('REFERENCES "people"', "DEFAULT 4", "CHECK", '"by_n"'))


def test_a_schema_that_fails_leaves_nothing(sandbox, schema, my):
    schema.execute("INSERT INTO pets VALUES (2, 99, 1)")

    assert "foreign key" in refuse_job(sandbox, schema, my, "from=shop/main", f"to={my.folder}")
    assert my.tables() == []

    create_people(my)
    assert "commit=table" in refuse_job(sandbox, schema, my, "from=shop/main", f"to={my.folder}")


@pytest.mark.concurrency
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_job_that_is_cut_off_shows_no_table(sandbox, my, ending):
    with job_in_background(
        sandbox, my, "from=range:1..1000000000", "step=cast n integer", f"to={my.folder}/t"
    ) as job:
        wait_until(my.tables, "the hidden table is made")
        job.send_signal(ending)
        job.wait(20)
    assert "t" not in my.tables()

    wait_until(
        lambda: my.value("SELECT count(*) FROM information_schema.processlist WHERE db = database()") == 1,
        "it has gone",
    )
    run_job(sandbox, my, "from=range:1..2", f"to={my.folder}/u")
    assert my.tables() == ["u"]


@pytest.mark.concurrency
def test_a_cancel_ends_a_wait_for_a_lock(sandbox, my):
    create_people(my)

    with my.locked("people"), job_in_background(
        sandbox, my, "--json", f"from={my.folder}/people", "to=./p.csv"
    ) as job:
        wait_until(
            lambda: my.value(
                "SELECT count(*) FROM information_schema.processlist WHERE state LIKE 'Waiting%'"
            ),
            "it waits",
        )
        job.send_signal(signal.SIGINT)
        assert json.loads(job.communicate(timeout=10)[0])["state"] == "cancelled"


def test_it_reconnects_after_a_restart(mount, mariadb_server):
    with MariadbServer() as server:
        server.run("CREATE DATABASE d")
        with closing(MariadbDatabase("my", server, "d")) as my:
            create_numbered(my, 100)
            mounted = mount(my)
            assert_same(mounted.read("numbered.csv"), numbered_csv(100))

        server.stop()
        server.start()

        assert_same(mounted.read("numbered.csv"), numbered_csv(100))


@pytest.mark.parametrize(
    "key", ["mode=sync", "cursor=id", "check.c=id > 0", "errors_to=e", "after=DROP TABLE people"]
)
def test_what_it_lacks_is_refused_by_name(sandbox, my, sqlite, key):
    create_people(sqlite)
    create_people(my)

    message = refuse_job(sandbox, sqlite, my, "from=shop/main/people", f"to={my.folder}", "max_errors=1", key)

    assert key.partition("=")[0] in message and ("mysql driver has no" in message or "may commit" in message)


def test_a_line_is_named_far_into_a_file(mount, my):
    my.create("numbered", "id integer PRIMARY KEY, label tinytext")

    assert names_line(mount(my).refuse("numbered.csv", numbered_csv(100_000) + f"0,{'x' * 300}\n"), 100_002)


def test_chinook_goes_round_all_three_with_equal_checksums(sandbox, sample_data, new_sqlite, my, postgres):
    first, last = new_sqlite("first", copy_of=next((sample_data / "chinook").glob("*.sqlite"))), new_sqlite(
        "last"
    )
    places = [first, my, postgres, last]

    reports = [
        run_job(sandbox, origin, target, f"from={origin.folder}", f"to={target.folder}", "validate=checksum")
        for origin, target in zip(places, places[1:])
    ]

    sums = [by_table(report, "checksum") for report in reports]
    assert len(sums[0]) == 11 and sums[0] == sums[1] == sums[2]
    run_job(sandbox, first, last, "from=first/main", "to=last/main", "compare=yes")


def test_the_year_zero_stays(mount, my):
    my.create("t", "y year")

    mount(my).load("t.csv", "y\n0\n")

    assert my.rows("SELECT y + 0 FROM t") == [(0,)]


def test_a_parameter_is_text_unless_it_counts_rows(sandbox, my):
    my.create("t", "code varchar(9)", [("7",), ("007",), ("7x",)])
    (sandbox.path / "q.sql").write_text("SELECT code FROM t WHERE code = :n LIMIT :n")

    run_job(sandbox, my, "from=./q.sql", "to=./q.csv", "param.n=7")

    assert (sandbox.path / "q.csv").read_text() == "code\n7\n"


def test_a_result_that_the_server_cuts_is_refused(sandbox, my):
    (sandbox.path / "q.sql").write_text("SELECT GROUP_CONCAT(REPEAT('x', 1000)) AS x FROM seq_1_to_2000")

    assert "group_concat_max_len" in refuse_job(sandbox, my, "from=./q.sql", "to=./q.csv")
    assert not (sandbox.path / "q.csv").exists()


def test_a_cut_result_is_noticed_among_many_warnings(sandbox, my):
    (sandbox.path / "q.sql").write_text(
        "SELECT REPEAT('x', IF(seq = 100, 99999999, 1)) AS x FROM seq_1_to_100 WHERE CONCAT('a', seq) + 0 = 0"
    )

    assert "max_allowed_packet" in refuse_job(sandbox, my, "from=./q.sql", "to=./q.csv")


@pytest.mark.parametrize(
    "query, rows",
    [
        ("SELECT id FROM t WHERE id = :big + 0", [2**53 + 1]),
        ("SELECT id FROM t ORDER BY id LIMIT 1, :one", [2**53 + 1]),
        ("SELECT t.limit AS id FROM t ORDER BY 1 DESC", [2, 1]),
        ("SELECT id FROM t ORDER BY 1 DESC OFFSET 1 ROWS FETCH FIRST 5 ROWS ONLY", [2**53]),
    ],
)
def test_a_query_means_what_it_would_in_the_server_s_own_client(sandbox, my, query, rows):
    my.create("t", 'id bigint, "limit" integer', [(2**53, 1), (2**53 + 1, 2)])
    (sandbox.path / "q.sql").write_text(query)

    run_job(sandbox, my, "from=./q.sql", "to=./q.csv", f"param.big={2**53 + 1}", "param.one=1")

    assert (sandbox.path / "q.csv").read_text().split() == ["id", *map(str, rows)]


def test_an_offset_that_the_server_would_ignore_is_refused(sandbox, my):
    (sandbox.path / "q.sql").write_text("SELECT seq FROM seq_1_to_3 ORDER BY 1 OFFSET 1 ROWS")

    assert "LIMIT" in refuse_job(sandbox, my, "from=./q.sql", "to=./q.csv")


def test_the_url_s_socket_wins_over_an_option_file(sandbox, my):
    create_people(my)
    socket = os.path.join(*my.rows("SELECT @@datadir, @@socket")[0])
    (sandbox.path / "my.cnf").write_text(f"[client]\nsocket = {sandbox.path}/other.sock\n")
    url = f"mysql://root@localhost/{my.schema}?socket={socket}&defaults-file={sandbox.path}/my.cnf"

    assert (
        run_job(sandbox, f"--source=s={url}", f"from=s/{my.schema}/people", "to=./p.csv")["state"] == "done"
    )


def test_a_finished_job_leaves_no_mark_when_its_table_of_progress_cannot_be_dropped(sandbox, schema, my):
    keys = [schema, my, "from=shop/main", f"to={my.folder}", "commit=table", "mode=upsert", "lock_timeout=1s"]
    run_job(sandbox, *keys)
    refuse_job(sandbox, *keys, "after=SELECT * FROM missing")
    with closing(my.connect()) as dump:
        dump.cursor().execute("START TRANSACTION")
        assert dump.cursor().execute("SELECT * FROM _spoolfs_progress")

        run_job(sandbox, *keys)

        assert my.contents("_spoolfs_progress") == []
