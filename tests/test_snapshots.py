"""A reader sees one state of a table, whatever others do to it meanwhile."""

import threading
from contextlib import closing, contextmanager

import pytest

from support.checks import assert_same
from support.formats import parse_csv
from support.tables import create_numbered, numbered_csv

pytestmark = pytest.mark.concurrency

ROWS = 20_000


@pytest.fixture(params=["sqlite", "sqlite in WAL mode", "postgres"])
def db(request):
    database = request.getfixturevalue("new_" + request.param.split()[0])("db")
    if "WAL" in request.param:
        assert database.value("PRAGMA journal_mode = WAL") == "wal"
    return database


@contextmanager
def repeating(db, action):
    """Calls action(cursor) over and over on another connection. Gives the list of its results."""
    results, failures, stop = [], [], threading.Event()

    def repeat():
        with closing(db.connect()) as connection:
            try:
                while not stop.wait(0.002):
                    results.append(action(connection.cursor()))
            except Exception as failure:
                failures.append(failure)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield results
    finally:
        stop.set()
        thread.join()
    assert not failures


def test_two_readers_each_keep_their_own_snapshot(mount, db):
    create_numbered(db, ROWS)
    path = mount(db).folder / "numbered.csv"

    with path.open("rb", 0) as first:
        start = first.read(100)
        db.execute(f"DELETE FROM numbered WHERE id > {ROWS // 2}")
        with path.open("rb", 0) as second:
            second_start = second.read(100)
            db.execute("DELETE FROM numbered")

            assert_same((start + first.readall()).decode(), numbered_csv(ROWS))
            assert_same((second_start + second.readall()).decode(), numbered_csv(ROWS // 2))


@pytest.mark.parametrize("shards", [2, 16])
def test_a_table_under_constant_updates_reads_as_one_state(mount, db, shards):
    db.create("tallies", "id integer PRIMARY KEY, tally integer")
    db.fill("tallies", ROWS, "n, 0")
    mounted = mount(db)
    spread = range(1, ROWS, ROWS // 20)
    update = f"UPDATE tallies SET tally = tally + 1 WHERE id IN {tuple(spread)}"
    states = set()

    with repeating(db, lambda cursor: cursor.execute(update) and None):
        while len(states) < 12:
            rows = parse_csv(mounted.read(f"@shards={shards}/tallies.csv"))[1:]
            tallies = {int(key): tally for key, tally in rows}

            assert len(rows) == len(tallies) == ROWS
            (state,) = {tallies[key] for key in spread}
            states.add(state)


@pytest.mark.parametrize("mode", ["replace", "truncate"])
def test_readers_of_the_mount_get_the_old_rows_or_the_new(mount, start, sandbox, db, mode):
    create_numbered(db, ROWS)
    mounted = mount(db)
    texts = [numbered_csv(ROWS // 2), numbered_csv(ROWS)]
    for name, text in zip("ab", texts):
        (sandbox.path / name).write_text(text)
    writer = start(
        'for f in a b a b a b; do cp $f "$1" || exit; done', mounted.folder / f"@mode={mode}/numbered.csv"
    )

    while writer.is_running():
        text = mounted.read("@shards=4/numbered.csv")
        assert_same(text, texts[len(text) > len(texts[0])])

    assert writer.wait().status == 0


def test_other_clients_never_see_the_table_empty_during_a_replace(mount, db):
    create_numbered(db, ROWS)
    mounted = mount(db)

    def count(cursor):
        cursor.execute("SELECT count(*) FROM numbered")
        return cursor.fetchall()[0][0]

    with repeating(db, count) as counts:
        for rows in [ROWS // 2, ROWS] * 3:
            mounted.load("numbered.csv", numbered_csv(rows))

    assert counts and set(counts) <= {ROWS, ROWS // 2}
