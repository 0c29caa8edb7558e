"""What every store must do, through jobs, against a real server of each kind."""

import random
import signal

import pytest

from support import stores
from support.checks import assert_same
from support.formats import EXTENSIONS
from support.jobs import job_in_background, refuse_job, run_job
from support.tables import NUMBERED_COLUMNS, create_numbered, numbered_csv, numbered_rows
from support.waiting import wait_until

MEGABYTE = 1 << 20
ALL = list(stores.SERVERS)
WRITABLE = [scheme for scheme in ALL if scheme not in stores.READ_ONLY]
LISTABLE = [scheme for scheme in ALL if scheme not in stores.UNLISTABLE]
CUTTABLE = [scheme for scheme in ALL if scheme not in ("local", "ftps")]
AWKWARD_NAME = """-it's a "$(name)" & 100%41 é;`x`+\\.csv"""


def over(schemes):
    return pytest.mark.parametrize("store", schemes, indirect=True)


@pytest.fixture
def store(request, sandbox):
    with stores.serve(sandbox, request.param) as served:
        yield served


@pytest.fixture(scope="module")
def noise():
    """More than two blocks of any store."""
    return random.Random(1).randbytes(17 * MEGABYTE + 123)


def assert_no_debris(store, names):
    assert store.names() == names
    assert store.unfinished_uploads() == 0


@over(ALL)
def test_a_file_loads_into_a_new_table(sandbox, sqlite, store):
    (store.folder / "my rows.csv").write_text(numbered_csv(30_000))

    run_job(sandbox, sqlite, f"from={store.url}/my rows.csv", "to=shop/main")
    assert_same(sqlite.contents("my rows"), numbered_rows(30_000))


@over(ALL)
def test_a_missing_file_is_named(sandbox, sqlite, store):
    reason = refuse_job(sandbox, sqlite, f"from={store.url}/absent.csv", "to=shop/main")

    assert f"no file or folder {store.url}/absent.csv" in reason


@over(ALL)
def test_bytes_arrive_unchanged(sandbox, store, noise):
    (store.folder / "noise.parquet").write_bytes(noise)
    (store.folder / "empty.csv").touch()

    run_job(sandbox, f"from={store.url}/noise.parquet,{store.url}/empty.csv", "to=./here/")
    assert_same((sandbox.path / "here/noise.parquet").read_bytes(), noise)
    assert (sandbox.path / "here/empty.csv").read_bytes() == b""


@over(WRITABLE)
def test_bytes_leave_unchanged_under_any_name(sandbox, store, noise):
    files = {"noise.bin": noise, "empty.csv": b"", AWKWARD_NAME: b"a;b\r\n1;2"}
    (sandbox.path / "here").mkdir()
    for name, data in files.items():
        (sandbox.path / "here" / name).write_bytes(data)

    for _ in ("new", "over the old"):
        run_job(sandbox, "from=./here", f"to={store.url}/new/folder/")
    run_job(sandbox, f"from={store.url}/new/folder/{AWKWARD_NAME}", "to=./back.csv")

    assert_no_debris(store, sorted(f"new/folder/{name}" for name in files))
    for name, data in files.items():
        assert_same((store.folder / "new/folder" / name).read_bytes(), data)
    assert (sandbox.path / "back.csv").read_bytes() == files[AWKWARD_NAME]


@over(WRITABLE)
def test_a_table_goes_there_and_back_in_every_format(sandbox, sqlite, store):
    create_numbered(sqlite, 500)

    for number, extension in enumerate(EXTENSIONS):
        run_job(sandbox, sqlite, "from=shop/main/numbered", f"to={store.url}/t.{extension}")
        run_job(sandbox, sqlite, f"from={store.url}/t.{extension}", f"to=shop/main/t{number}")
        assert sqlite.contents(f"t{number}") == numbered_rows(500)


@over(WRITABLE)
def test_a_split_file_replaces_a_longer_one(sandbox, sqlite, store):
    create_numbered(sqlite, 100)

    for rows in (25, 50):
        run_job(sandbox, sqlite, "from=shop/main/numbered", f"to={store.url}/t.csv", f"split_rows={rows}")
    assert_no_debris(store, ["t-00001.csv", "t-00002.csv"])
    run_job(sandbox, sqlite, "from=shop/main/numbered", f"to={store.url}/t.csv", "compare=yes")


@pytest.mark.concurrency
@over(LISTABLE)
def test_a_schema_is_backed_up_and_restored_and_globs_merge(sandbox, sqlite, new_sqlite, store):
    for name in ("a", "b", "c"):
        sqlite.create(name, NUMBERED_COLUMNS, [(ord(name), name)])
    restored = new_sqlite("restored")

    run_job(sandbox, sqlite, "from=shop/main", f"to={store.url}/backup/", "workers=3")
    run_job(sandbox, restored, f"from={store.url}/backup", "to=restored/main", "workers=3")
    run_job(sandbox, f"from={store.url}/back*/[ab].csv", f"to={store.url}/merged.csv")

    assert [restored.primary_key(name) for name in restored.tables()] == [["id"]] * 3
    assert restored.contents("c") == [(99, "c")]
    assert (store.folder / "merged.csv").read_text() == "id,label\n97,a\n98,b\n"


@over(stores.UNLISTABLE)
def test_a_glob_is_refused_where_nothing_can_be_listed(sandbox, sqlite, store):
    (store.folder / "t.csv").write_text(numbered_csv(1))

    assert "cannot list" in refuse_job(sandbox, sqlite, f"from={store.url}/*.csv", "to=shop/main")


@over([scheme for scheme in CUTTABLE if scheme in LISTABLE])
def test_a_glob_misses_no_file_when_its_listing_is_cut_short(sandbox, store):
    for number in range(3000):
        (store.folder / f"m{number:0200}").touch()
    for name in "az":
        (store.folder / f"{name}.csv").write_text(f"name\n{name}\n")
    store.cutter.cuts = [500_000]

    run_job(sandbox, f"from={store.url}/*.csv", "to=./merged.csv")

    assert (sandbox.path / "merged.csv").read_text() == "name\na\nz\n"
    assert not store.cutter.cuts


@over(WRITABLE)
def test_a_failure_leaves_the_old_file_and_no_debris(sandbox, sqlite, store):
    sqlite.create("t", "id integer, label text")
    sqlite.fill("t", 90_000, f"n, '{'x' * 100}'")
    (store.folder / "t.csv").write_text("old")

    assert "expect_rows" in refuse_job(
        sandbox, sqlite, "from=shop/main/t", f"to={store.url}/t.csv", "expect_rows=1"
    )
    assert (store.folder / "t.csv").read_text() == "old"
    assert_no_debris(store, ["t.csv"])


# Near the end of a block, the sender has handed over all of it, and only waits for the answer.
at_each_stage_of_a_block = pytest.mark.parametrize(
    "cut", [10 * MEGABYTE, 16 * MEGABYTE - 5000], ids=["middle", "end"]
)


@over([scheme for scheme in CUTTABLE if scheme in WRITABLE])
@at_each_stage_of_a_block
def test_an_upload_is_not_seen_until_complete_and_a_cancel_removes_it(sandbox, store, noise, cut):
    (sandbox.path / "noise.bin").write_bytes(noise)
    store.cutter.cuts, store.cutter.holds = [cut], True

    with job_in_background(sandbox, "from=./noise.bin", f"to={store.url}/noise.bin") as job:
        wait_until(lambda: store.cutter.is_holding, "the upload is half way")
        assert "noise.bin" not in store.names()
        job.send_signal(signal.SIGINT)
        assert job.wait(20) == 1
    assert_no_debris(store, [])


@over(CUTTABLE)
def test_a_download_outlasts_dropped_connections(sandbox, store, noise):
    (store.folder / "noise.bin").write_bytes(noise)
    store.cutter.cuts = [12 * MEGABYTE, 2 * MEGABYTE]

    result = sandbox.spoolfs("run", f"from={store.url}/noise.bin", "to=./noise.bin")
    assert "trying again" in result.stdout
    assert_same((sandbox.path / "noise.bin").read_bytes(), noise)


@over([scheme for scheme in CUTTABLE if scheme in WRITABLE])
@at_each_stage_of_a_block
def test_an_upload_outlasts_dropped_connections(sandbox, store, noise, cut):
    (sandbox.path / "noise.bin").write_bytes(noise)
    store.cutter.cuts = [cut, 2 * MEGABYTE]

    result = sandbox.spoolfs("run", "from=./noise.bin", f"to={store.url}/noise.bin")
    assert_same((store.folder / "noise.bin").read_bytes(), noise)
    assert "trying again" in result.stdout
    assert_no_debris(store, ["noise.bin"])


@over(CUTTABLE)
def test_a_download_that_always_breaks_off_loads_nothing(sandbox, sqlite, store):
    sqlite.create("t", NUMBERED_COLUMNS, [(0, "old")])
    (store.folder / "t.csv").write_text(numbered_csv(600_000))
    store.cutter.cuts = [7 * MEGABYTE] + [1] * 100

    assert "gave up after 5 tries" in refuse_job(sandbox, sqlite, f"from={store.url}/t.csv", "to=shop/main")
    assert sqlite.contents("t") == [(0, "old")]


@over(CUTTABLE)
def test_a_file_that_changes_during_a_download_fails_it(sandbox, store, noise):
    (store.folder / "noise.bin").write_bytes(noise)
    store.cutter.cuts, store.cutter.holds = [12 * MEGABYTE], True

    with job_in_background(sandbox, f"from={store.url}/noise.bin", "to=./noise.bin") as job:
        wait_until(lambda: store.cutter.is_holding, "the download is half way")
        (store.folder / "noise.bin").write_bytes(noise[1:])
        store.cutter.cut_all()
        assert "changed while it was read" in job.communicate(timeout=20)[1]
    assert not (sandbox.path / "noise.bin").exists()


@pytest.mark.release_only
@over(WRITABLE)
def test_memory_does_not_grow_with_the_file(sandbox, store):
    sandbox.run("truncate", "--size=150M", "large.bin")

    for origin, target in (
        ("./large.bin", f"{store.url}/large.bin"),
        (f"{store.url}/large.bin", "./back.bin"),
    ):
        sandbox.run("/usr/bin/time", "-f%M", "-opeak", "spoolfs", "run", f"from={origin}", f"to={target}")
        assert int((sandbox.path / "peak").read_text()) * 1024 < 64_000_000
    sandbox.run("cmp", "large.bin", "back.bin")
