""".pipes: a saved source with steps reads like a table."""

import errno
import json
import os
import time

import pytest

from support.checks import NOT_WRITABLE, assert_same, fails_with, names_line
from support.formats import decompress
from support.pipes import Pipes, pipe_text
from support.tables import create_numbered, create_people
from support.waiting import wait_until

FLATS = r"""# Flats that are for sale.
from = {folder}/listings
step = filter price > 0
step = split details on "," into floor,street,built
step = extract year from built "\d{{4}}"
step = cast year integer
step = set per_m2 = round(price / area, 2)
# step = limit 1
step = drop details,built
step = sort per_m2:desc
"""
ENDLESS = "range:1..1000000000000"


@pytest.fixture
def pipes(mount, sqlite):
    create_people(sqlite)
    return Pipes(mount(sqlite))


def test_a_pipe_cleans_a_table(mount, db):
    rows = [(1, 100, 30, "2,Elm St,built 1990"), (2, 0, 9, "bad"), (3, 250, 40, "5,Oak Rd,new")]
    db.create("listings", "id integer, price integer, area real, details text", rows)
    pipes = Pipes(mount(db))

    pipes.mounted.load(pipes.path / "flats.pipe", FLATS.format(folder=db.folder))

    assert pipes.mounted.list(pipes.path) == ["flats.csv", "flats.pipe"]
    assert pipes.read("flats.pipe") == FLATS.format(folder=db.folder)
    assert [json.loads(line) for line in pipes.read("flats.jsonl").splitlines()] == [
        {"id": 3, "price": 250, "area": 40, "floor": "5", "street": "Oak Rd", "year": None, "per_m2": 6.25},
        {"id": 1, "price": 100, "area": 30, "floor": "2", "street": "Elm St", "year": 1990, "per_m2": 3.33},
    ]


def test_a_result_reads_in_every_format_and_spelling(pipes, sh):
    pipes.write("p", "range:-1..0", "set half = n / 2.0")

    assert pipes.read("p.tsv") == "n\thalf\n-1\t-0.5\n0\t0.0\n"
    assert decompress((pipes.path / "p.jsonl.zst").read_bytes()) == pipes.read("p.jsonl").encode()
    assert pipes.read("@delimiter=;/@decimal=,/@limit=1/p.csv") == "n;half\n-1;-0,5\n"
    assert pipes.read("@where=n = 0/@columns=half/p.csv") == "half\n0.0\n"
    assert sh("tail -n 1 mnt/.pipes/p.csv").stdout == "0,0.0\n"


def test_a_pipe_reads_queries_files_and_pipes(pipes, sandbox):
    pipes.mounted.load(pipes.mounted.path / "shop/.queries/q.sql", "SELECT name FROM people WHERE id > :n")
    for name, text in {"a.csv": "code;v\n007;1,50\n", "b.csv": "code;v\n8;10\n"}.items():
        (sandbox.path / name).write_text(text)

    assert pipes.run("shop/.queries/q", "set name = upper(name)", **{"param.n": 2}) == "name\nCY\n"
    assert pipes.run(f"{sandbox.path}/[ab].csv", "filter v > 2", decimal=",") == "code,v\n8,10\n"
    assert pipes.run(f"{sandbox.path}/a.csv", "keep code") == "code\n007\n"
    pipes.write("inner", "shop/main/people", "rename name who", where="id < 3")
    assert pipes.run(".pipes/inner", "keep who") == "who\nAda\nBo\n"


def test_a_pipe_follows_its_source_and_its_edits(pipes, sqlite, sh):
    assert pipes.run("shop/main/people", "keep id") == "id\n1\n2\n3\n"

    sqlite.execute("DELETE FROM people WHERE id = 1")
    assert pipes.read("p.csv") == "id\n2\n3\n"
    sh("echo 'step = limit 1' >> mnt/.pipes/p.pipe")
    assert pipes.read("p.csv") == "id\n2\n"
    sh("sed -i 's/keep id/keep name/' mnt/.pipes/p.pipe")
    assert pipes.read("p.csv") == "name\nBo\n"


def test_a_refused_edit_leaves_the_pipe_as_it_was(pipes):
    pipes.write("p", "range:1..1")

    assert names_line(pipes.refuse("shop/main/nobody"), 1)
    assert "needs a source" in pipes.mounted.refuse(pipes.path / "p.pipe", "step = limit 1\n")
    assert "only reads" in pipes.refuse("range:1..1", to="shop/main/people")
    assert "range:" in pipes.refuse("range:1..x")
    assert pipes.read("p.csv") == "n\n1\n"


@pytest.mark.parametrize("source, step", [(".pipes/b", "limit 1"), ("range:1..1", "concat .pipes/b")])
def test_a_cycle_is_refused(pipes, source, step):
    pipes.write("p", "range:1..1")
    pipes.write("b", ".pipes/p")

    assert "p.pipe reads b.pipe reads p.pipe" in pipes.refuse(source, step)


def test_a_pipe_outlives_its_mount_and_goes_with_its_file(pipes, mount, sqlite):
    pipes.write("p", "range:1..1")
    pipes.mounted.close()
    pipes = Pipes(mount(sqlite, name="mnt"))

    assert pipes.read("p.csv") == "n\n1\n"
    with fails_with(*NOT_WRITABLE):
        (pipes.path / "p.csv").write_text("n\n2\n")
    with fails_with(errno.EPERM):
        (pipes.path / "p.csv").unlink()
    (pipes.path / "p.pipe").unlink()
    assert pipes.mounted.list(pipes.path) == []


def test_a_pipe_keeps_to_the_allowed_paths(mount, sqlite, sandbox):
    (sandbox.path / "allowed").mkdir()
    (sandbox.path / "n.csv").write_text("n\n1\n")
    pipes = Pipes(mount(sqlite, f"--allow-path={sandbox.path}/allowed"))

    assert "--allow-path" in pipes.refuse(f"{sandbox.path}/n.csv")
    assert "--allow-path" in pipes.refuse("range:1..1", f"concat {sandbox.path}/n.csv")


def test_a_bad_row_beyond_the_sample_fails_the_read(pipes, sh):
    pipes.write("p", "range:1..9000", "set v = iif(n % 4000, n, 'x' || n)", "cast v integer")

    assert sh("cat mnt/.pipes/p.csv > /dev/null", check=False).status == 1

    message = pipes.mounted.last_error()
    assert names_line(message, 3) and 'row 4000, v = "x4000"' in message


@pytest.mark.parametrize("last", ["keep n", "sort n", "distinct n"])
def test_bad_rows_go_to_the_rejects(pipes, last):
    steps = ["set v = iif(n % 4000, n, 'x' || n)", "cast v integer", last]

    assert pipes.run("range:1..9000", *steps, max_errors=2).count("\n") == 1 + 8998

    rejects = [json.loads(line) for line in pipes.read("../.jobs/rejects.jsonl").splitlines()]
    assert [reject["values"] for reject in rejects] == [["4000", "x4000"], ["8000", "x8000"]]
    with fails_with(errno.EIO):
        pipes.read("@max_errors=1/p.csv")


@pytest.mark.concurrency
def test_head_of_an_endless_pipe_answers_and_the_pipe_then_rests(pipes, sh):
    pipes.write("p", ENDLESS, "filter n % 2 = 0", "set square = n * n")

    for command in ("head -n 3", "cat", "sed 3q", "grep -m 3 .", "awk 1", "cut -b 1-", "jq -rR ."):
        assert sh(f"{command} mnt/.pipes/p.csv | head -n 3", check=False).stdout == "n,square\n2,4\n4,16\n"

    sizes = [-1]

    def is_at_rest():
        time.sleep(0.3)
        sizes.append(pipes.mounted.spooled())
        return sizes[-1] == sizes[-2]

    # Python's own open asks for the size.
    descriptor = os.open(pipes.path / "p.csv", os.O_RDONLY)
    try:
        assert os.read(descriptor, 2) == b"n,"
        wait_until(is_at_rest, "the spool stops growing")
    finally:
        os.close(descriptor)
    assert sizes[-1] < 64 << 20
    wait_until(lambda: pipes.mounted.open_spools() == 0, "the spools are closed")


@pytest.mark.concurrency
@pytest.mark.parametrize("step", ["filter n < 0", "sort n:desc", "distinct"])
def test_a_reader_that_gives_up_ends_the_work(pipes, sh, step):
    pipes.write("p", ENDLESS, step)

    assert sh("timeout 0.5 wc -l < mnt/.pipes/p.csv", check=False).status == 124

    wait_until(lambda: pipes.mounted.open_spools() == 0, "the spools are closed")


def test_a_limit_ends_an_endless_source(pipes):
    assert pipes.run(ENDLESS, "filter n % 5000 = 0", "limit 2") == "n\n5000\n10000\n"
    assert pipes.run(ENDLESS, "offset 999999999999") == "n\n1000000000000\n"
    assert pipes.run(ENDLESS, "find n:999999999998") == "n\n999999999998\n"


@pytest.mark.concurrency
@pytest.mark.parametrize("extension", ["csv", "jsonl.zst"])
def test_the_bytes_are_the_same_for_any_shard_count(mount, db, extension):
    create_numbered(db, 30_000)
    pipes = Pipes(mount(db))
    pipes.write(
        "p", f"{db.folder}/numbered", "filter id % 3", r'replace label " x+" with ""', "set d = id * 2"
    )

    one, many = (pipes.path / f"@shards={count}/p.{extension}" for count in (1, 5))

    assert_same(many.read_bytes(), one.read_bytes())
    assert_same(
        pipes.read("p.csv"),
        "id,label,d\n" + "".join(f"{n},row {n},{2 * n}\n" for n in range(30_001) if n % 3),
    )


def test_cp_loads_a_table_from_its_own_pipe(mount, db, sh):
    create_people(db)
    pipes = Pipes(mount(db, "--max-connections=1"))
    pipes.write("p", f"{db.folder}/people", "set name = upper(name)", "filter id < 3")

    sh(f"cp mnt/.pipes/p.csv mnt/{db.folder}/people.csv")

    assert db.contents("people") == [(1, "ADA", "London"), (2, "BO", None)]


def test_a_pipe_never_stores_a_password(pipes):
    secret = "sftp://me:sesame@127.0.0.1:1/a.csv"

    for text in (pipe_text(secret), pipe_text("range:1..1", f"concat {secret}")):
        assert "password" in pipes.mounted.refuse(pipes.path / "p.pipe", text)
    assert "sesame" not in pipes.mounted.log()


def test_head_does_not_wait_for_rows_that_it_does_not_need(pipes, sh):
    pipes.write("p", ENDLESS, "filter n < 3")

    assert sh("head -n 3 mnt/.pipes/p.csv").stdout == "n\n1\n2\n"


def test_cp_makes_a_table_with_the_types_of_a_pipe(mount, db, other_db, sh):
    db.create("t", "id integer PRIMARY KEY, code text", [(1, "10001"), (2, "1.10")])
    Pipes(mount(db, other_db)).write("p", f"{db.folder}/t", "set twice = id * 2")

    sh(f"cp mnt/.pipes/p.csv mnt/{other_db.folder}/")

    assert other_db.contents("p") == [(1, "10001", 2), (2, "1.10", 4)]
    assert other_db.primary_key("p") == ["id"]
