"""Jobs on different tables share a few hidden ones, and do not fail each other over them."""

from contextlib import ExitStack

import pytest

from support.jobs import job_in_background, locked
from support.waiting import wait_until

pytestmark = pytest.mark.concurrency


@pytest.fixture
def start_job(sandbox, sqlite, postgres):
    for table in "abcd":
        sqlite.create(table, "id integer PRIMARY KEY", [(1,), (2,)])
        postgres.create(table, "id integer PRIMARY KEY")
    places = [sqlite, postgres, f"from={sqlite.folder}", f"to={postgres.folder}"]
    with ExitStack() as cleanup:
        yield lambda *keys: cleanup.enter_context(job_in_background(sandbox, *places, *keys))


def await_waiting(postgres, count):
    query = """SELECT count(*) FROM pg_stat_activity
               WHERE datname = current_database() AND wait_event_type = 'Lock'"""
    wait_until(lambda: postgres.value(query) == count, f"{count} backends wait for a lock")


def assert_all_loaded(postgres, jobs):
    for job in jobs:
        output = job.communicate()
        assert job.returncode == 0, output
    assert [postgres.count(table) for table in "abcd"] == [2] * 4
    assert "_spoolfs_progress" not in postgres.tables()


@pytest.mark.parametrize(
    "keys",
    [("commit=table", "before=SELECT 1"), ("cursor=id", "mode=append"), ("errors_to=bad", "max_errors=1")],
    ids=["progress", "positions", "errors_to"],
)
def test_two_jobs_that_both_find_a_shared_table_missing_succeed(start_job, postgres, keys):
    with locked(postgres, "a"):
        first = start_job("include=a,b", *keys)
        await_waiting(postgres, 1)
        second = start_job("include=c,d", *keys)
        await_waiting(postgres, 2)

    assert_all_loaded(postgres, [first, second])


def test_two_jobs_whose_last_transactions_load_and_overlap_succeed(start_job, postgres):
    postgres.create("gate", "id integer")
    keys = ("commit=table", "workers=1", "after=DELETE FROM gate")
    with locked(postgres, "gate"):
        with locked(postgres, "b"), locked(postgres, "d"):
            jobs = [start_job("include=a,b", *keys)]
            await_waiting(postgres, 1)
            jobs.append(start_job("include=c,d", *keys))
            await_waiting(postgres, 2)
        loading = (
            "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation IN ('b'::regclass, 'd'::regclass)"
        )
        wait_until(lambda: not postgres.value(loading), "both have their tables")
        await_waiting(postgres, 2)

    assert_all_loaded(postgres, jobs)


def test_a_job_starts_while_the_progress_table_is_dropped(start_job, postgres):
    postgres.create(
        "_spoolfs_progress", "target text, owner text, kind text, detail text, loaded int, rejected int"
    )
    with ExitStack() as cleanup:
        dropper = postgres.connect()
        cleanup.callback(dropper.close)
        dropper.cursor().execute("BEGIN; DROP TABLE _spoolfs_progress")
        job = start_job()
        await_waiting(postgres, 1)
        dropper.cursor().execute("COMMIT")

    assert_all_loaded(postgres, [job])
