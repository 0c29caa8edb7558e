"""Which version of a table a program gets, when it asks the size and opens the file more than once."""

import errno
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from postgres_server import PASSWORD_ROLE
from support.checks import assert_same, fails_with
from support.jobs import JobsFolder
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

    @pytest.mark.parametrize(
        "command",
        [
            'dd if="$1" bs=1000 skip=1 status=none',
            'tail -c +1001 "$1"',
            'head -c 999999 "$1" | tail -c +1001',
        ],
    )
    def test_children_get_it_too(self, sh, path, db, command):
        path.stat()
        grow(db)

        assert_same(sh(command, path).stdout.encode(), OLD[1000:])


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

    @pytest.mark.parametrize("asks", [os.stat, lambda path: path.open().close()], ids=["stat", "open"])
    @pytest.mark.parametrize("buffer", [4096, 1 << 20])
    def test_a_range_that_follows_a_look_at_the_header(self, mounted, path, db, asks, buffer):
        def read_second_half():
            with path.open("rb", buffering=4096) as file:
                file.readline()
                file.seek(HALF)
                file.read(100)

        asks(path)
        read_range(path, 0, buffer)
        grow(db)

        self.assert_refused(mounted, read_second_half)

    def test_a_range_that_follows_one_of_a_failed_export(self, mount, postgres):
        create_numbered(postgres, 60_000)
        postgres.execute(
            """CREATE VIEW v AS SELECT label, 1 / (60000 - id) AS n, pg_sleep(id / 59999 * 0.3)::text
               FROM numbered"""
        )
        mounted = mount(postgres)
        descriptor = os.open(mounted.folder / "v.csv", os.O_RDONLY)
        os.read(descriptor, 100)
        mounted.await_logged("division by zero")
        os.close(descriptor)
        await_dropped(mounted)
        postgres.execute("DELETE FROM numbered WHERE id IN (1, 60000)")

        self.assert_refused(mounted, read_range, mounted.folder / "v.csv", 100, 100)

    def test_a_second_read_by_the_old_size(self, mounted, path, db):
        stat_and_read(path, 0, len(OLD))
        grow(db)

        self.assert_refused(mounted, read_range, path, 0, len(OLD))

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
            lambda path: stat_and_read(path, 0, 10),
            lambda path: path.open().close(),
        ],
        ids=["read", "stat and read", "stat again", "peek", "stat and peek", "open"],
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

    def test_so_does_a_job(self, sandbox, mounted, path, db):
        (sandbox.path / "new.csv").write_bytes(NEW)
        assert path.exists()
        JobsFolder(mounted).run(f"load from={sandbox.path}/new.csv to={db.folder}/numbered")

        assert_same(path.read_bytes(), NEW)

    def test_a_range_can_be_read_after_a_write_through_the_mount(self, mounted, path):
        stat_and_read(path, 0, len(OLD))
        mounted.load("numbered.csv", "9001,new\n", append=True)

        assert read_range(path, len(OLD), 100) == b"9001,new\n"

    @pytest.mark.parametrize("asks_first", [False, True])
    def test_a_look_at_the_end_can_be_repeated(self, path, db, asks_first):
        for key in range(9001, 9005):
            grow(db, key)
            if asks_first and key == 9001:
                path.stat()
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
        with fails_with(errno.EIO):
            mounted.read("b.csv")
        assert "no room to keep" in mounted.last_error()

    def test_the_flag_takes_seconds(self, mount, sqlite):
        assert "seconds" in mount.refuse(sqlite, "--keep-exports=soon").stderr


class TestBusyDatabases:
    def test_another_stat_shows_a_programs_change_while_others_keep_committing(self, mount, postgres):
        create_numbered(postgres, ROWS)
        postgres.execute(
            """CREATE TABLE noise (n integer);
               CREATE VIEW slow AS SELECT numbered.* FROM numbered, pg_sleep(0.2)"""
        )
        path = mount(postgres).folder / "slow.csv"

        with ThreadPoolExecutor(1) as pool:
            asked = pool.submit(path.exists)
            while not asked.done():
                postgres.execute("INSERT INTO noise VALUES (1)")
            grow(postgres)

            assert_same(pool.submit(stat_and_read, path, 0, len(NEW)).result(), NEW)

    def test_it_does_where_the_source_cannot_tell_what_has_changed(self, mount, new_mysql):
        mysql = new_mysql("my")
        create_numbered(mysql, ROWS)
        path = mount(mysql).folder / "numbered.csv"
        assert version(path) == version(path)
        grow(mysql)

        assert_same(stat_and_read(path, 0, len(NEW)), NEW)


class TestFailedStats:
    def test_a_program_that_takes_the_table_for_missing_may_not_replace_it(self, mount, db):
        create_numbered(db, ROWS)
        mounted = mount(db, "--max-spool=10k")
        path = mounted.folder / "numbered.csv"

        assert not os.path.exists(path)

        with fails_with(errno.EIO):
            path.write_text(numbered_csv(1))
        assert "may take it to be missing" in mounted.last_error()
        assert mounted.try_load("numbered.csv", numbered_csv(1)).status == 1
        (mounted.folder / ".new").write_text(numbered_csv(1))
        with fails_with(errno.EIO):
            (mounted.folder / ".new").rename(path)
        with path.open("a") as file:
            file.write("9001,new\n")
        assert db.count("numbered") == ROWS + 1

    def test_a_table_that_may_be_written_but_not_read_exists(self, sh, mount, postgres, password):
        create_numbered(postgres, 1)
        postgres.execute(f"GRANT INSERT ON numbered TO {PASSWORD_ROLE}")
        url = postgres.server.url(postgres.database, PASSWORD_ROLE, password)
        path = mount(f"pg={url}").path / "pg/public/@mode=append/numbered.csv"

        assert path.is_file()
        sh('echo 2,two > new; busybox cp new "$1"', path)

        assert postgres.count("numbered") == 2
        with fails_with(errno.EIO):
            path.read_bytes()
