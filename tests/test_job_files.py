"""Jobs that read or write local files: converting, merging, splitting, backing up and restoring."""

import os

import pytest

from support.formats import decompress, parse_csv, parse_jsonl
from support.jobs import by_table, command_for, refuse_job, run_job, try_job


def write(sandbox, files):
    for name, text in files.items():
        (sandbox.path / name).parent.mkdir(exist_ok=True)
        (sandbox.path / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def texts(folder):
    return {name: (folder / name).read_text() for name in sorted(os.listdir(folder))}


@pytest.fixture
def numbers(db):
    db.create("t", "id integer PRIMARY KEY, note text")
    db.fill("t", 1000, "n, 'line one\nline ' || n")
    return db


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.jsonl", "t.csv.zst"])
def test_a_file_has_the_bytes_that_the_mount_gives(sandbox, mount, numbers, name):
    report = run_job(sandbox, numbers, f"from={numbers.folder}/t", f"to=./new/{name}", "validate=checksum")

    unpack = decompress if name.endswith(".zst") else bytes
    assert unpack((sandbox.path / "new" / name).read_bytes()) == unpack(mount(numbers).read_bytes(name))
    assert os.listdir(sandbox.path / "new") == [name] and report["rows_loaded"] == 1000


@pytest.mark.parametrize("source, target", [("t.csv", "copy.txt"), ("t.dat", "copy.csv")])
def test_a_name_that_tells_no_format_keeps_the_bytes(sandbox, source, target):
    write(sandbox, {source: b"id;note\r\n1;a\r\n"})

    run_job(sandbox, f"from=./{source}", f"to=./{target}")

    assert (sandbox.path / target).read_bytes() == b"id;note\r\n1;a\r\n"


def test_files_convert_without_a_database(sandbox):
    write(sandbox, {"in.csv": 'id;code;name\n1;007;Zoë\n2;;"a;b"\n'.encode("latin-1")})

    run_job(sandbox, "from=./in.csv", "to=./out.jsonl", "encoding=latin1")
    run_job(sandbox, "from=./out.jsonl", "to=./out.csv")

    assert parse_jsonl((sandbox.path / "out.jsonl").read_text()) == [
        {"id": 1, "code": "007", "name": "Zoë"},
        {"id": 2, "code": None, "name": "a;b"},
    ]
    assert parse_csv((sandbox.path / "out.csv").read_text()) == parse_csv("id,code,name\n1,007,Zoë\n2,,a;b\n")


def test_files_merge_under_one_header_in_the_order_of_their_numbers(sandbox, db):
    write(
        sandbox, {"in/d2.csv": "a,b\n1,x\n", "in/d10.csv": "b,a\ny,2", "in/d11.csv": "", "in/.d1.csv": "no"}
    )

    run_job(sandbox, "from=./in/*.csv", "to=./all.csv")
    run_job(sandbox, db, "from=./in/d10.csv,./in/d2.csv", f"to={db.folder}/t")

    assert (sandbox.path / "all.csv").read_text() == "a,b\n1,x\n2,y\n"
    assert db.rows("SELECT a, b FROM t ORDER BY a") == [(1, "x"), (2, "y")]


def test_a_merge_refuses_other_columns_and_its_own_result(sandbox):
    write(sandbox, {"in/1.csv": "a,b\n1,x\n", "in/2.csv": "a,c\n2,y\n"})

    assert "2.csv has the columns" in refuse_job(sandbox, "from=./in", "to=./all.csv")
    assert "both the result and" in refuse_job(sandbox, "from=./in", "to=./in/2.csv")
    assert not (sandbox.path / "all.csv").exists()


@pytest.mark.parametrize("keys", ["split_rows=300", "split_bytes=5K", "split=shard shards=4"])
def test_a_split_cuts_between_rows_and_loads_back_as_one_table(sandbox, numbers, other_db, keys):
    run_job(sandbox, numbers, f"from={numbers.folder}/t", "to=./parts/", "validate=checksum", *keys.split())

    parts = texts(sandbox.path / "parts")
    assert list(parts) == [f"t-{number + 1:05}.csv" for number in range(len(parts))] and len(parts) >= 4
    assert all(text.startswith("id,note\n") for text in parts.values())
    counts = [len(parse_csv(text)) - 1 for text in parts.values()]
    assert keys != "split_rows=300" or counts == [300, 300, 300, 100]
    assert keys != "split_bytes=5K" or all(5090 < len(text) <= 5120 for text in list(parts.values())[:-1])
    run_job(sandbox, numbers, f"from={numbers.folder}/t", "to=./parts/", "compare=yes")
    run_job(sandbox, other_db, "from=./parts", "to=other")
    assert other_db.contents("t") == numbers.contents("t")


def test_a_smaller_split_leaves_no_part_of_the_earlier_one(sandbox, numbers):
    for rows in (100, 500):
        run_job(sandbox, numbers, f"from={numbers.folder}/t", "to=./parts/t.csv", f"split_rows={rows}")

    assert list(texts(sandbox.path / "parts")) == ["t-00001.csv", "t-00002.csv"]


def test_a_failure_leaves_the_files_as_they_were(sandbox):
    write(sandbox, {"in/a.csv": "v\n1\n", "in/b.csv": "v,w\n1,2\n3\n", "out/a.tsv": "old"})

    message = refuse_job(sandbox, "from=./in", "to=./out", "format=tsv")

    assert "b.csv" in message and "line 3" in message
    assert texts(sandbox.path / "out") == {"a.tsv": "old"}


@pytest.mark.parametrize("form", ["csv", "jsonl.zst"])
def test_a_schema_is_backed_up_to_a_folder_and_restored(sandbox, db, other_db, form):
    db.execute(
        """CREATE TABLE "p.q-00001" (id integer PRIMARY KEY, v text);
           INSERT INTO "p.q-00001" VALUES (1, ''), (2, NULL);
           CREATE TABLE child (p integer REFERENCES "p.q-00001" (id)); INSERT INTO child VALUES (2);
           CREATE TABLE none (v integer); CREATE INDEX by_p ON child (p)"""
    )
    run_job(sandbox, db, f"from={db.folder}", "to=./backup", f"format={form}", "validate=checksum")
    assert len(os.listdir(sandbox.path / "backup")) == 6

    run_job(sandbox, other_db, "from=./backup", f"to={other_db.folder}")
    other_db.execute(
        """INSERT INTO none VALUES (1); INSERT INTO "p.q-00001" VALUES (3, 'x');
           INSERT INTO child VALUES (3)"""
    )
    run_job(sandbox, other_db, "from=./backup", f"to={other_db.folder}", "validate=checksum")

    assert {t: other_db.contents(t) for t in other_db.tables()} == {t: db.contents(t) for t in db.tables()}
    assert other_db.indexes("child") == ["by_p"]
    run_job(sandbox, other_db, "from=./backup", f"to={other_db.folder}", "compare=yes")
    run_job(sandbox, db, f"from={db.folder}", "to=./backup", f"format={form}", "compare=yes")
    db.execute("UPDATE child SET p = 1")
    report = try_job(sandbox, db, f"from={db.folder}", "to=./backup", f"format={form}", "compare=yes")
    assert by_table(report, "state")[f"child.{form}"] == "different"


def test_a_restore_fires_no_triggers(sandbox, sqlite):
    sqlite.execute(
        """CREATE TABLE t (v); INSERT INTO t VALUES (1);
           CREATE TRIGGER doubling AFTER INSERT ON t BEGIN UPDATE t SET v = v * 2; END"""
    )
    run_job(sandbox, sqlite, "from=shop", "to=./backup")

    run_job(sandbox, sqlite, "from=./backup", "to=shop")

    assert sqlite.contents("t") == [(1,)]


def test_a_file_names_its_own_schema_and_table(sandbox, postgres):
    write(sandbox, {"in/hr.staff.csv": "v\n1\n", "in/public.desk.jsonl": '{"v": 2}\n', "in/notes.md": "x"})

    report = run_job(sandbox, postgres, "from=./in", "to=pg")

    assert postgres.rows("SELECT * FROM hr.staff, public.desk") == [(1, 2)]
    assert len(report["left_out"]) == 1 and "notes.md" in report["left_out"][0]


def test_two_files_for_one_table_are_refused(sandbox, db):
    write(sandbox, {"in/t.csv": "v\n1\n", "in/t-00001.csv": "v\n1\n"})

    assert "would both go to" in refuse_job(sandbox, db, "from=./in", "to=db")
    assert db.tables() == []


def test_an_empty_file_does_not_empty_a_table(sandbox, numbers):
    write(sandbox, {"t.csv": ""})

    assert "the file is empty" in refuse_job(sandbox, numbers, "from=./t.csv", "to=db")
    assert numbers.count("t") == 1000


def test_a_bad_row_is_named_by_file_and_line(sandbox, numbers):
    write(sandbox, {"t.txt": "id,note\n1,a\n2,b\n1,c\n"})

    assert "set format=" in refuse_job(sandbox, numbers, "from=./t.txt", "to=db")
    message = refuse_job(sandbox, numbers, "from=./t.txt", "to=db", "format=csv")

    assert "t.txt" in message and "line 4" in message
    assert numbers.count("t") == 1000


def test_allow_path_bounds_what_is_read_and_written(sandbox, db):
    write(sandbox, {"open/a.csv": "v\n1\n", "opener/b.csv": "v\n2\n"})
    (sandbox.path / "open/link").symlink_to(sandbox.path / "opener")

    for keys in (
        "from=./opener/b.csv to=db",
        "from=./open/link/b.csv to=db",
        "from=./open/*/b.csv to=db",
        "from=./open/../opener to=db",
        "from=./open/a.csv to=./open/link/new/c.csv",
    ):
        assert "--allow-path" in refuse_job(sandbox, db, "--allow-path=open", *keys.split()), keys
    run_job(sandbox, db, "--allow-path=open", "from=./open", "to=db")

    assert db.tables() == ["a"] and os.listdir(sandbox.path / "opener") == ["b.csv"]


def test_a_dated_file_is_no_part_and_a_missing_part_is_refused(sandbox, db):
    db.create("sales", "v integer", [(1,)])
    write(sandbox, {"in/sales-20240101.csv": "v\n2\n", "in/sales-90210.csv": "v\n3\n"})
    write(sandbox, {"gap/sales-00001.csv": "v\n2\n", "gap/sales-00003.csv": "v\n3\n"})

    run_job(sandbox, db, "from=./in", "to=db")

    assert "part 2 is missing" in refuse_job(sandbox, db, "from=./gap", "to=db")
    assert db.contents("sales") == [(1,)] and db.tables() == ["sales", "sales-20240101", "sales-90210"]


@pytest.mark.parametrize(
    "form, key", [("csv", "mode=replace"), ("jsonl", "max_delete=0"), ("jsonl", "expect_rows=1000")]
)
def test_a_backup_that_was_cut_to_nothing_is_refused(sandbox, numbers, form, key):
    run_job(sandbox, numbers, "from=db", "to=./backup", f"format={form}")
    write(sandbox, {f"backup/t.{form}": ""})

    refuse_job(sandbox, numbers, "from=./backup", "to=db", key)

    assert numbers.count("t") == 1000


@pytest.mark.parametrize(
    "obstacle, key", [("t.ddl/x", "format=csv"), ("t-00001.csv", "format=csv"), ("t.csv", "split_rows=600")]
)
def test_what_is_in_the_way_of_a_file_is_found_before_any_is_written(sandbox, numbers, obstacle, key):
    (sandbox.path / "out").mkdir()
    write(sandbox, {f"out/{obstacle}": "old"})

    assert "remove it" in refuse_job(sandbox, numbers, "from=db", "to=./out", key)
    assert os.listdir(sandbox.path / "out") == [obstacle.partition("/")[0]]


def test_tables_whose_types_differ_are_not_merged(sandbox, postgres):
    postgres.create("a", "v jsonb", [("1",)])
    postgres.create("b", "v text", [("12",)])

    assert "another type in pg/public/b" in refuse_job(sandbox, postgres, "from=pg", "to=./all.jsonl")


def test_max_errors_keeps_rows_that_refer_to_later_ones(sandbox, db):
    db.create("t", "id integer PRIMARY KEY, boss integer REFERENCES t (id), v integer CHECK (v > 0)")
    write(sandbox, {"t.csv": "id,boss,v\n1,4,1\n2,4,1\n3,,-1\n4,,1\n"})

    report = run_job(sandbox, db, "from=./t.csv", "to=db", "max_errors=9")

    assert report["rows_rejected"] == 1 and [row[0] for row in db.contents("t")] == [1, 2, 4]
    write(sandbox, {"t.csv": "id,boss,v\n7,8,1\n"})
    refuse_job(sandbox, db, "from=./t.csv", "to=db", "mode=append")


def test_a_backup_with_a_table_too_many_or_too_few_is_told_of(sandbox, numbers):
    numbers.create("gone", "v integer")
    run_job(sandbox, numbers, "from=db", "to=./backup")
    numbers.execute("DROP TABLE gone")

    assert (
        "gone.ddl: is not from this run"
        in sandbox.run(*command_for(numbers, "from=db", "to=./backup")).stdout
    )
    run_job(sandbox, numbers, "from=./backup", "to=db", "exclude=gone.csv")
    (sandbox.path / "backup/gone.csv").unlink()
    assert "gone.ddl has no data file" in refuse_job(sandbox, numbers, "from=./backup", "to=db")
    run_job(sandbox, numbers, "from=./backup", "to=db", "exclude=gone")
    assert numbers.tables() == ["t"]


def test_run_says_where_the_rejected_rows_are_and_writes_through_a_link(sandbox):
    write(sandbox, {"in.csv": "a,b\n1,2\n3\n", "real/out.csv": "old"})
    (sandbox.path / "out.csv").symlink_to("real/out.csv")

    path = sandbox.spoolfs("run", "from=./in.csv", "to=./out.csv", "max_errors=1").stderr.split()[-1]

    assert [reject["line"] for reject in parse_jsonl((sandbox.path / path).read_text())] == [3]
    assert texts(sandbox.path / "real") == {"out.csv": "a,b\n1,2\n"}
