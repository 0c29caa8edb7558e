"""Which version of a table a program gets, when it asks the size and opens the file more than once."""

import errno
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from support.checks import assert_same, fails_with
from support.tables import create_numbered, numbered_csv
from support.waiting import wait_until

pytestmark = pytest.mark.concurrency

ROWS = 3000
OLD = numbered_csv(ROWS).encode()
NEW = OLD + b"9001,new\n"
HALF = len(OLD) // 2


@pytest.fixture
def mounted(mount, db):
    create_numbered(db, ROWS)
    return mount(db)


@pytest.fixture
def path(mounted):
    return mounted.folder / "numbered.csv"


@pytest.fixture
def worker():
    """Calls a function on another thread, which is the same each time."""
    with ThreadPoolExecutor(1) as pool:
        yield lambda *call: pool.submit(*call).result()


def grow(db, key=9001):
    db.execute(f"INSERT INTO numbered VALUES ({key}, 'new')")


def read_range(path, offset, length):
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.pread(descriptor, length, offset)
    finally:
        os.close(descriptor)


def stat_and_read(path, offset, length):
    path.stat()
    return read_range(path, offset, length)


def version(path):
    about = path.stat()
    return about.st_size, about.st_mtime_ns, about.st_ctime_ns, about.st_ino


def await_dropped(mounted):
    wait_until(lambda: mounted.open_spools() == 0, "the kept export is dropped")


class TestSizeAndTime:
    def test_they_stay_still_while_the_table_does(self, sh, mounted, path, db):
        first = version(path)
        db.create("other", "id integer", [(1,)])
        assert path.read_bytes() == OLD
        await_dropped(mounted)

        assert version(path) == first
        assert sh('stat -c "%s %Y" "$1"', path).stdout == f"{len(OLD)} {first[1] // 10**9}\n"
        with path.open() as file:
            assert os.fstat(file.fileno()).st_mtime_ns == first[1]

    def test_the_time_moves_on_with_each_change_of_the_same_length(self, path, db):
        times = [path.stat().st_mtime]
        for label in ["one", "two", "one"]:
            db.rows("UPDATE numbered SET label = ? WHERE id = 1", label)
            times.append(path.stat().st_mtime)

        assert times == sorted(set(times))

    def test_a_saved_query_that_is_rewritten_shows_at_once(self, sh, mounted):
        query = mounted.folder / "../.queries/q.sql"
        for number in [1, 22, 333]:
            sh('echo "SELECT $2 AS n" > "$1"', query, number)
            assert query.with_suffix(".csv").read_text() == f"n\n{number}\n"
            assert query.with_suffix(".csv").stat().st_size == len(f"n\n{number}\n")


class TestOneVersion:
    def test_the_open_after_a_stat_gives_those_bytes(self, path, db):
        assert path.stat().st_size == len(OLD)
        grow(db)

        assert_same(path.read_bytes(), OLD)
        assert_same(path.read_bytes(), NEW)

    def test_a_view_that_differs_each_time_is_exported_once(self, mount, worker, postgres):
        postgres.execute("CREATE VIEW dice AS SELECT random() FROM generate_series(1, 1000)")
        path = mount(postgres).folder / "dice.csv"
        first = version(path)

        assert version(path) == first
        parts = [worker(read_range, path, start, 5000) for start in range(0, first[0], 5000)]
        assert len(b"".join(parts)) == first[0]
        assert b"".join(parts).count(b"\n") == 1001
        assert path.read_bytes() != b"".join(parts)

    def test_other_programs_share_the_export_of_a_table_that_is_unchanged(self, sh, mounted, path):
        with path.open() as file:
            file.read(1)
            spools = mounted.open_spools()
            sh('stat "$1"; python3 -c "import os, sys; os.stat(sys.argv[1])" "$1"', path)

            assert mounted.open_spools() == spools

    @pytest.mark.parametrize("read", [read_range, stat_and_read])
    @pytest.mark.parametrize("order", [1, -1])
    def test_workers_get_the_version_whose_size_was_told(self, path, db, worker, read, order):
        starts = range(0, path.stat().st_size, 20_000)
        parts = {}
        for start in starts[::order]:
            grow(db, 9001 + start)
            parts[start] = worker(read, path, start, 20_000)

        assert_same(b"".join(parts[start] for start in starts), OLD)

    def test_children_get_it_too(self, sh, path, db):
        path.stat()
        grow(db)

        assert_same(sh('dd if="$1" bs=1000 skip=1 status=none', path).stdout.encode(), OLD[1000:])


class TestNoMixture:
    def assert_refused(self, mounted, *call):
        with fails_with(errno.EIO, errno.ESTALE):
            call[0](*call[1:])
        assert "copy it with cp first" in mounted.last_error()

    @pytest.mark.parametrize("first, second", [(0, HALF), (HALF, 0), (HALF, 100)])
    def test_ranges_that_were_planned_without_a_stat(self, mounted, path, db, first, second):
        read_range(path, first, 100)
        db.execute("DELETE FROM numbered WHERE id = 1")

        self.assert_refused(mounted, read_range, path, second, 100)

    def test_ranges_of_a_table_that_has_not_changed_are_not_refused(self, path, db):
        parts = []
        for start in range(0, len(OLD), 20_000):
            db.create(f"other{start}", "id integer", [(1,)])
            parts.append(read_range(path, start, 20_000))

        assert_same(b"".join(parts), OLD)

    def test_a_stat_before_each_range(self, mounted, path, db):
        stat_and_read(path, 0, HALF)
        grow(db)

        self.assert_refused(mounted, stat_and_read, path, HALF, HALF)

    def test_a_second_round_by_the_old_size(self, mounted, path, db):
        stat_and_read(path, 0, len(OLD))
        grow(db)

        self.assert_refused(mounted, read_range, path, HALF, HALF)

    def test_workers_of_a_thread_that_heard_two_sizes(self, mounted, path, db, worker):
        path.stat()
        grow(db)
        path.stat()

        self.assert_refused(mounted, worker, stat_and_read, path, 0, len(OLD))

    def test_the_commands_of_a_script(self, start, mounted, path, db):
        script = start('size=$(stat -c %s "$1"); echo asked; cat; dd if="$1" skip=1; exit $?', path)
        script.await_output("asked")
        grow(db)

        assert script.finish().status == 1
        assert "several parts" in mounted.last_error()

    @pytest.mark.parametrize("beyond", [0, 5000])
    def test_a_read_that_stops_at_a_size_that_has_lapsed(self, mount, db, beyond):
        create_numbered(db, ROWS)
        mounted = mount(db, "--keep-exports=1")
        path = mounted.folder / "numbered.csv"
        size = path.stat().st_size
        await_dropped(mounted)
        grow(db)

        self.assert_refused(mounted, read_range, path, 0, size + beyond)

        assert_same(path.read_bytes(), NEW)


class TestOwnChanges:
    @pytest.mark.parametrize(
        "look",
        [
            lambda path: path.read_bytes(),
            lambda path: (path.stat(), path.read_bytes()),
            lambda path: (path.stat(), path.read_bytes(), path.stat()),
            lambda path: read_range(path, 0, 10),
            lambda path: path.open().close(),
        ],
        ids=["read", "stat and read", "stat again", "peek", "open"],
    )
    def test_a_program_reads_its_change(self, path, db, look):
        look(path)
        grow(db)

        assert_same(path.read_bytes(), NEW)

    @pytest.mark.parametrize("length", [0, 10, len(OLD)])
    def test_a_new_stat_begins_anew(self, path, db, worker, length):
        stat_and_read(path, 0, length)
        grow(db)

        assert path.stat().st_size == len(NEW)
        assert_same(read_range(path, 0, HALF) + worker(read_range, path, HALF, len(NEW)), NEW)

    def test_a_write_through_the_mount_outranks_a_stat(self, mounted, path):
        assert path.exists()
        mounted.load("numbered.csv", "9001,new\n", append=True)

        assert_same(path.read_bytes(), NEW)

    def test_a_look_at_the_end_can_be_repeated(self, path, db):
        for key in range(9001, 9004):
            grow(db, key)
            with path.open("rb") as file:
                file.seek(-9, os.SEEK_END)
                assert file.read() == b"%d,new\n" % key

    def test_a_save_does_not_vouch_for_another_reader_of_the_same_export(self, start, mounted, path, db):
        editor = """exec python3 -u -c '
import sys
text = open(sys.argv[1]).read(); print("read"); sys.stdin.read()
with open(sys.argv[1], "w") as file: file.write(text + sys.argv[2])' "$1" "$2" """
        with closing(path.open()) as file:
            file.read()
            first, second = (start(editor, path, f"{key},new\n") for key in (9001, 9002))
            first.await_output("read")
            second.await_output("read")

        assert first.finish().status == 0
        assert second.finish().status == 1
        assert_same(path.read_bytes(), NEW)


class TestKeeping:
    def test_an_export_is_kept_while_its_open_is_awaited_and_then_expires(self, mount, db):
        create_numbered(db, ROWS)
        mounted = mount(db, "--keep-exports=3")
        (mounted.folder / "numbered.csv").stat()

        assert mounted.spooled() == len(OLD)
        await_dropped(mounted)
        grow(db)
        assert_same(mounted.read_bytes("numbered.csv"), NEW)

    def test_kept_exports_count_against_the_limit_and_give_way(self, mount, db):
        for name in "abcd":
            create_numbered(db, ROWS, name)
        limit = len(OLD) * 5 // 2
        mounted = mount(db, f"--max-spool={limit}")

        for name in "abcd":
            assert (mounted.folder / f"{name}.csv").stat().st_size == len(OLD)
            assert mounted.spooled() <= limit
        db.execute("DELETE FROM b")

        assert_same(mounted.read_bytes("a.csv"), OLD)
        with fails_with(errno.ESTALE):
            mounted.read("b.csv")
        assert "no room to keep" in mounted.last_error()

    def test_the_flag_takes_seconds(self, mount, sqlite):
        assert "seconds" in mount.refuse(sqlite, "--keep-exports=soon").stderr


class TestBursts:
    def test_a_run_of_stats_costs_one_export_where_others_keep_committing(self, mount, postgres, worker):
        postgres.execute(
            """CREATE TABLE noise (n integer);
               CREATE VIEW slow AS SELECT count(*) AS n, pg_sleep(0.3)::text AS pause FROM noise"""
        )
        path = mount(postgres).folder / "slow.csv"

        with ThreadPoolExecutor(1) as pool:
            asked = pool.submit(lambda: {version(path) for _ in range(20)})
            while not asked.done():
                postgres.execute("INSERT INTO noise VALUES (1)")

            (told,) = asked.result()
            assert len(worker(stat_and_read, path, 0, 1000)) == told[0]

    def test_it_costs_two_where_the_source_cannot_tell(self, mount, new_mysql):
        mysql = new_mysql("my")
        create_numbered(mysql, ROWS)
        mounted = mount(mysql)
        path = mounted.folder / "numbered.csv"
        path.stat()
        grow(mysql)

        assert {path.stat().st_size for _ in range(20)} == {len(NEW)}
        assert mounted.spooled() <= len(OLD) + 2 * len(NEW)
