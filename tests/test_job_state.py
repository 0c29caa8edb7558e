"""What is kept of jobs: over a remount, a crash, and beside other processes."""

import errno
import json
import os
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from support.checks import fails_with
from support.jobs import JobsFolder, by_table, command_for, job_in_background, locked, wait_for_backend
from support.waiting import wait_until

COPY = "from=shop/main/t to=pg/public"


@pytest.fixture
def both(sqlite, postgres):
    sqlite.create("t", "v integer", [(1,)])
    postgres.create("t", "v integer", [(0,)])
    return sqlite, postgres


def crash(mounted):
    mounted.send_signal(signal.SIGKILL)
    mounted.close()


def test_definitions_and_history_survive_a_remount(mount, both):
    first = mount(*both, name="mnt")
    JobsFolder(first).tell("move.job", "from = shop/main/t\nto = pg/public\n")
    report = JobsFolder(first).run("move")
    first.close()

    jobs = JobsFolder(mount(*both, name="mnt"))

    assert jobs.finish("move") == report and jobs.read("move/wait") == "done\n"
    assert jobs.run("move")["id"] == 2 and sorted(os.listdir(jobs.path / "move/runs")) == ["1", "2"]


@pytest.mark.parametrize("ending, state", [(signal.SIGKILL, "failed"), (signal.SIGTERM, "cancelled")])
def test_a_run_that_is_cut_off_commits_nothing(mount, both, postgres, ending, state):
    first = mount(*both, name="mnt")
    JobsFolder(first).start(f"move {COPY} after='SELECT pg_sleep(600)'")
    wait_for_backend(postgres, "wait_event = 'PgSleep'")
    first.send_signal(ending)
    assert first.has_exited()
    first.close()

    report = JobsFolder(mount(*both, name="mnt")).finish("move")

    assert (report["state"], report["rows_loaded"]) == (state, 0) and postgres.contents("t") == [(0,)]


@pytest.mark.parametrize(
    "fate, state, table",
    [("commits", "done", "committed"), ("aborts", "failed", "pending"), ("lasts", "unknown", "unknown")],
)
def test_a_crash_during_commit_is_settled_against_the_target(mount, both, postgres, fate, state, table):
    postgres.execute(
        f"""CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
                PERFORM set_config('client_connection_check_interval', '0', false), pg_advisory_xact_lock(1);
                {"RAISE 'no';" if fate == "aborts" else ""} RETURN NULL; END$$;
            CREATE TABLE gate (v int);
            CREATE CONSTRAINT TRIGGER stall AFTER INSERT ON gate INITIALLY DEFERRED
                FOR EACH ROW EXECUTE FUNCTION stall();
            SELECT pg_advisory_lock(1)"""
    )
    first = mount(*both, name="mnt")
    JobsFolder(first).start(f"move {COPY} after='SET CONSTRAINTS ALL DEFERRED; INSERT INTO gate VALUES (1)'")
    wait_for_backend(postgres, "wait_event = 'advisory' AND query = 'COMMIT'")
    crash(first)
    if fate != "lasts":
        postgres.execute("SELECT pg_advisory_unlock(1)")

    report = JobsFolder(mount(*both, name="mnt")).finish("move")

    assert (report["state"], by_table(report, "state")) == (state, {"t": table})
    assert postgres.contents("t") == [(1 if fate == "commits" else 0,)]
    if fate == "lasts":
        postgres.execute("SELECT pg_advisory_unlock(1)")
        mount.mounts[-1].close()
        later = JobsFolder(mount(*both, name="mnt")).finish("move")
        assert (later["state"], later["rows_loaded"], later["error"]) == ("done", 1, None)


@pytest.mark.concurrency
def test_a_mount_sees_cancels_and_outlives_the_runs_of_other_processes(sandbox, mount, both, postgres):
    mounted = mount(*both)
    jobs = JobsFolder(mounted)
    (sandbox.path / "move.job").write_text("from = shop/main/t\nto = pg/public\n")

    for state in ("cancelled", "failed"):
        with locked(postgres, "t"), job_in_background(
            sandbox, *both, "--state", mounted.state, "move.job"
        ) as process:
            wait_until(lambda: ",running," in jobs.read("list.csv"), "the mount sees the run")
            with fails_with(errno.EBUSY):
                jobs.start(f"move {COPY}")
            jobs.tell("cancel", "move\n") if state == "cancelled" else process.kill()

            assert jobs.finish("move")["state"] == state


@pytest.mark.concurrency
def test_many_processes_share_one_state_folder_whose_history_is_bounded(sandbox, mount, sqlite):
    sqlite.create("t", "v integer", [(1,)])
    command = command_for(sqlite, "--state=mnt-state", "--quiet", "from=shop", "to=./out", "dry_run=yes")

    sandbox.sh('seq 56 | xargs -P 8 -I {} "$@"', *command)

    jobs = JobsFolder(mount(sqlite))
    assert sorted(map(int, os.listdir(jobs.path / "run/runs"))) == list(range(7, 57))
    assert {jobs.read(f"run/runs/{number}/state") for number in range(7, 57)} == {"done\n"}


def restore_state(sandbox, script):
    (sandbox.path / "mnt-state").mkdir()
    with closing(sqlite3.connect(sandbox.path / "mnt-state/jobs.db")) as state:
        state.executescript(script)


def test_a_newer_state_file_is_refused_and_left_alone(sandbox, mount, sqlite):
    restore_state(sandbox, "PRAGMA user_version = 1000")
    before = (sandbox.path / "mnt-state/jobs.db").read_bytes()

    assert "format version 1000" in mount.refuse(sqlite).stderr
    assert (sandbox.path / "mnt-state/jobs.db").read_bytes() == before


def test_a_state_file_of_version_1_opens_whole(sandbox, mount, both):
    restore_state(sandbox, (Path(__file__).parent / "fixtures/jobs-version-1.sql").read_text())

    jobs = JobsFolder(mount(*both))

    assert jobs.read("move.job") == "# a saved job\nfrom = shop/main/t\nto = pg/public\nmax_errors = 1\n"
    report = json.loads(jobs.read("move/runs/1/result.json"))
    assert (report["state"], report["rows_loaded"], report["rows_rejected"]) == ("done", 1, 1)
    assert report["left_out"] == ['view "seen"'] and report["tables"][0]["checksum"]
    assert json.loads(jobs.read("move/runs/1/rejects.jsonl"))["values"] == ["word"]
    assert " done rows=1 " in jobs.read("move/runs/1/status") and "loaded 1 rows" in jobs.read(
        "move/runs/1/log"
    )
    assert jobs.finish("move")["state"] == "failed" and "was cut off" in jobs.read("move/log")
    assert jobs.run("move")["id"] == 3 and jobs.state("move") == "done"


@pytest.mark.release_only
def test_an_idle_mount_never_wakes(mount, both):
    mounted = mount(*both)
    JobsFolder(mounted).tell("daily.job", "from = shop/main/t\nto = pg/public\nevery = 24h\n")
    JobsFolder(mounted).run("daily")

    def stays_asleep():
        def switches():
            return [line for line in mounted.thread_files("status").splitlines() if "ctxt" in line]

        before = switches()
        time.sleep(1.1)
        return switches() == before

    wait_until(stays_asleep, "no thread runs for a second")
