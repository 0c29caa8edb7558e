"""host=NAME runs a job on another machine, and reports as a local run does."""

import json
import os
import signal

import pytest

from support.hosts import host
from support.jobs import (
    JobsFolder,
    changes_of,
    job_in_background,
    locked,
    refuse_job,
    rejects_of,
    run_job,
    try_job,
    wait_for_backend,
)
from support.sandbox import BINARY
from support.tables import NUMBERED_COLUMNS, create_numbered, numbered_rows
from support.waiting import wait_until

pytestmark = pytest.mark.concurrency

COPY = ["from=shop/main", "to=pg/public", "host=far"]
OLD = [(0, "old")]


@pytest.fixture
def far(sandbox, mount, sqlite, postgres):
    create_numbered(sqlite, 1000)
    with host(sandbox, "far", sqlite, postgres) as running:
        yield running


def test_a_remote_run_reports_as_a_local_one(mount, far, sqlite, postgres, new_sqlite):
    sqlite.execute(
        "CREATE VIEW v AS SELECT 1; UPDATE numbered SET label = 'a\tb\\é' || char(10) WHERE id = 7"
    )
    postgres.create("numbered", "id integer PRIMARY KEY CHECK (id <> 7), label text")
    here, there = JobsFolder(mount(sqlite, postgres)), JobsFolder(mount(new_sqlite("unrelated")))
    line = "j from=shop/main to=pg/public max_errors=1 validate=checksum"

    local = here.run(line)
    postgres.execute("TRUNCATE numbered")
    remote = there.run(line + " host=far")

    assert remote["state"] == "done" and postgres.count("numbered") == 999
    for field in ("tables", "left_out", "rows_loaded", "rows_rejected"):
        assert remote[field] == local[field]
    assert there.read("j/rejects.jsonl") == here.read("j/rejects.jsonl")
    assert json.loads(there.read("j/rejects.jsonl"))["values"] == ["7", "a\tb\\é\n"]
    logs = [[entry.split(" ", 1)[1] for entry in jobs.read("j/log").splitlines()] for jobs in (here, there)]
    assert logs[0] == logs[1]
    assert " done rows=1000 percent=100" in there.read("j/status")


def test_a_saved_query_travels_with_the_job(mount, far, sqlite, postgres):
    mounted = mount(sqlite)
    (mounted.path / "shop/.queries/few.sql").write_text("SELECT id FROM numbered WHERE id <= :most")

    report = JobsFolder(mounted).run("j from=shop/.queries/few to=pg/public param.most=2 host=far")
    assert report["state"] == "done", report["error"]
    assert postgres.contents("few") == [(1,), (2,)]


@pytest.mark.parametrize("ending", ["cancel", "lost connection", "killed client", "killed server"])
def test_a_run_that_is_cut_off_rolls_back(sandbox, far, postgres, ending):
    postgres.create("numbered", NUMBERED_COLUMNS, OLD)

    with job_in_background(sandbox, "--json", *COPY, "after=SELECT pg_sleep(60)") as job:
        wait_for_backend(postgres, "wait_event = 'PgSleep'")
        (server,) = far.runs()
        assert (server / "cmdline").read_bytes().split(b"\0") == [bytes(BINARY), b"run", b"--serve", b""]
        if ending == "lost connection":
            far.cutter.cut_all()
        elif ending == "killed server":
            os.kill(int(server.name), signal.SIGKILL)
        else:
            job.send_signal(signal.SIGINT if ending == "cancel" else signal.SIGKILL)
        output = job.communicate(timeout=20)[0]

    if ending != "killed client":
        assert json.loads(output)["state"] == ("cancelled" if ending == "cancel" else "failed")
    wait_until(lambda: not far.runs(), "the remote run has ended")
    with locked(postgres, "numbered"):
        assert postgres.contents("numbered") == OLD


def test_a_connection_lost_during_the_commit_ends_unknown(sandbox, far, postgres):
    postgres.execute(
        """CREATE TABLE gate (id integer);
           CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN PERFORM pg_sleep(3); RETURN NULL; END';
           CREATE CONSTRAINT TRIGGER linger AFTER INSERT ON gate
           DEFERRABLE FOR EACH ROW EXECUTE FUNCTION linger()"""
    )
    after = "after=SET CONSTRAINTS ALL DEFERRED; INSERT INTO gate VALUES (1)"

    with job_in_background(sandbox, "--json", *COPY, after) as job:
        wait_for_backend(postgres, "wait_event = 'PgSleep' AND query = 'COMMIT'")
        far.cutter.cut_all()
        report = json.loads(job.communicate(timeout=20)[0])
    assert (job.returncode, report["state"], report["tables"][0]["state"]) == (3, "unknown", "unknown")


def test_sources_are_the_hosts_own_and_read_only_still_binds(sandbox, far, postgres, new_sqlite):
    reason = refuse_job(sandbox, new_sqlite("mine"), "from=mine/main", "to=pg/public", "host=far")

    assert "on far: " in reason and "its own config file" in reason
    assert "read-only" in refuse_job(sandbox, "--read-only", *COPY)
    assert postgres.tables() == []
    run_job(sandbox, *COPY)
    assert postgres.contents("numbered") == numbered_rows(1000)


@pytest.mark.parametrize(
    "script, advice",
    [
        (None, "install it"),
        ("echo 'spoolfs: Unknown option --serve' >&2; exit 2", "install that version"),
        (r"printf 'spoolfs-protocol\t=999\n'; cat >/dev/null", "does not match"),
        (f"echo welcome; printf 'no newline'; exec {BINARY} \"$@\"", "no file or folder"),
    ],
    ids=["missing", "older", "newer", "after a noisy shell"],
)
def test_the_remote_program_is_checked(sandbox, script, advice):
    program = sandbox.path / "it's remote"
    if script:
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)

    with host(sandbox, "far", program=program):
        report = try_job(sandbox, f"from={sandbox.path}/absent.csv", f"to={sandbox.path}/t.csv", "host=far")
    assert report["state"] == "failed" and advice in report["error"]


def test_defaults_here_bind_the_host(sandbox, far, postgres):
    postgres.create("numbered", NUMBERED_COLUMNS, OLD)

    assert "expect_rows=1" in refuse_job(sandbox, "--set=expect_rows=1", *COPY)
    run_job(sandbox, "--set=mode=append", *COPY)

    assert postgres.count("numbered") == 1001


def test_a_sync_with_an_error_table_reports_as_a_local_one(sandbox, far, postgres):
    postgres.create("numbered", NUMBERED_COLUMNS, OLD)

    report = run_job(sandbox, *COPY, "mode=sync", "check.low=id < 1000", "max_errors=1", "errors_to=bad")

    assert changes_of(report) == (999, 0, 1) and rejects_of(sandbox, report)[0]["rule"] == "low"
    assert postgres.rows("SELECT run, rule FROM bad") == [("run/1", "low")]


def test_rejects_that_are_alike_all_come_back(sandbox, far, postgres):
    postgres.create("t", "id integer")
    for name in "ab":
        (sandbox.path / f"{name}.csv").write_text("id\nn/a\n")

    report = run_job(
        sandbox, f"from={sandbox.path}/*.csv", "to=pg/public/t", "host=far", "commit=shard", "max_errors=2"
    )

    assert len(rejects_of(sandbox, report)) == 2
