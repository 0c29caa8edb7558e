"""The files of .jobs, and `spoolfs run` as a command."""

import csv
import errno
import json
import os
import pty
import re
import signal
import subprocess

import pytest

from support.checks import fails_with
from support.jobs import JobsFolder, command_for, job_in_background, locked, wait_for_backend
from support.waiting import wait_until

STATUS = re.compile(r"\d{4}-\d\d-\d\dT[\d:]{8}Z (\w+) rows=(\d+) percent=(\d+|-) rate=\d+ eta=(\d+|-)")
COPY = "from=shop/main/t to=other"
SLOW = "SELECT n, repeat('x', 2000) AS v, pg_sleep(0.004)::text AS nap FROM generate_series(1, 600) n"


@pytest.fixture
def target(sqlite, other_db):
    sqlite.create("t", "v integer", [(1,), (2,)])
    other_db.create("t", "v integer", [(0,)])
    return other_db


@pytest.fixture
def mounted(mount, sqlite, target):
    return mount(sqlite, target)


@pytest.fixture
def jobs(mounted):
    return JobsFolder(mounted)


def test_a_job_is_started_awaited_and_reported_from_a_shell(sh, jobs, mounted, target):
    result = sh(
        f"""echo 'move {COPY} where="v > 0" validate=checksum' > mnt/.jobs/start && cat mnt/.jobs/move/wait"""
    )

    report = json.loads(jobs.read("move/result.json"))
    assert result.stdout == "done\n" and target.contents("t") == [(1,), (2,)]
    assert (report["job"], report["id"], report["state"], report["error"]) == ("move", 1, "done", None)
    assert report["queued"] <= report["started"] <= report["ended"]
    (table,) = report["tables"]
    assert re.fullmatch("[0-9a-f]{16}", table.pop("checksum"))
    assert table == {
        "from": "shop/main/t",
        "to": f"{target.folder}/t",
        "mode": "replace",
        "state": "committed",
        "rows_read": 2,
        "rows_loaded": 2,
        "rows_rejected": 0,
        "detail": None,
    }
    lines = [STATUS.fullmatch(line).groups() for line in jobs.read("move/status").splitlines()]
    assert lines[0][0] == "queued" and lines[-1] == ("done", "2", "100", "0")
    assert "loaded 2 rows (replace)" in jobs.read("move/log") and "job move: done" in mounted.log()
    assert (
        sorted(os.listdir(jobs.path / "move"))
        == "follow log rejects.jsonl result.json runs spec state status wait".split()
    )


def test_a_failed_job_fails_wait_and_says_why(sh, jobs, mounted):
    jobs.start("move from=shop/main/missing to=other")

    assert sh("cat mnt/.jobs/move/wait", check=False).status == 1
    assert jobs.state("move") == "failed" and "shop/main/missing" in mounted.last_error()
    (row,) = csv.DictReader(jobs.read("list.csv").splitlines())
    assert (row["job"], row["saved"], row["state"]) == ("move", "no", "failed") and "names no table" in row[
        "error"
    ]


@pytest.mark.parametrize(
    "line, cause",
    [
        (f"move {COPY} speed=9", 'unknown option "speed"'),
        (COPY, "cannot name a job"),
        (f"log {COPY}", "another name"),
        ("move", "there is no job move"),
        ("move from=./t.csv to=other", "no working folder"),
        ("move from=gone/main to=other", 'no source "gone"'),
        (f'move {COPY} where="v', "quote is not closed"),
        (f"move {COPY} needs=other", "there is no job other"),
    ],
)
def test_a_bad_line_fails_the_echo(sh, mount, sqlite, new_sqlite, line, cause):
    mounted = mount(sqlite, new_sqlite("other"))

    assert sh('echo "$1" > mnt/.jobs/start', line, check=False).status == 1
    assert cause in mounted.last_error() and not (mounted.path / ".jobs/move").exists()


def test_a_definition_is_checked_saved_overridden_and_removed(sh, jobs, mounted, target):
    text = "# nightly\r\nfrom = shop/main/t\r\nwhere = 'v' <> ''\r\nafter = 'DELETE FROM t\nWHERE v = 1'\n"
    assert sh("echo 'frm = shop' > mnt/.jobs/copy.job", check=False).status == 1
    assert "line 1" in mounted.last_error() and not (jobs.path / "copy.job").exists()

    jobs.tell("copy.job", text)
    assert (jobs.path / "copy.job").read_bytes() == text.encode() and not (jobs.path / "copy").exists()
    assert jobs.run("copy to=other mode=append")["state"] == "done"
    sh("cd mnt/.jobs && cp copy/spec again.job && sed -i s/append/replace/ again.job && rm copy.job")

    assert target.contents("t") == [(0,), (2,)]
    assert jobs.run("again")["state"] == "done" and target.contents("t") == [(2,)]
    assert [name for name in os.listdir(jobs.path) if name.endswith(".job")] == ["again.job"]


def test_paths_in_the_mount_and_saved_queries_can_be_named(jobs, mounted, target, sandbox):
    mounted.load(
        mounted.path / "shop/.queries/twice.sql", "SELECT v * 2 AS v FROM t WHERE v = CAST(:v AS integer)"
    )

    assert jobs.run("a from=shop/.queries to=other param.v=2")["error"] is None
    assert jobs.run(f"b from={mounted.path}/shop/main/t.csv to={sandbox.path}/t.jsonl")["error"] is None

    assert target.contents("twice") == [(4,)] and (sandbox.path / "t.jsonl").read_text().count("\n") == 2


@pytest.mark.concurrency
def test_cancel_ends_a_lock_wait_and_a_running_job_cannot_be_started(jobs, target):
    with locked(target, "t"):
        jobs.start(f"move {COPY} lock_timeout=0")
        with fails_with(errno.EBUSY):
            jobs.start(f"move {COPY}")
        wait_until(lambda: '"pending"' in jobs.read("move/result.json"), "the job has its plan")
        jobs.tell("cancel", "move")

        assert jobs.finish("move")["state"] == "cancelled"
    with fails_with(errno.ESRCH):
        jobs.tell("cancel", "move\n")
    assert target.contents("t") == [(0,)]


def test_cancel_ends_a_long_statement_and_rolls_back(jobs, target):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
    jobs.start(f"move {COPY} after='{endless if target.engine == 'sqlite' else 'SELECT pg_sleep(600)'}'")
    wait_until(lambda: "rows=2" in jobs.read("move/status"), "the rows are in")

    jobs.tell("cancel", "move\n")

    assert jobs.finish("move")["state"] == "cancelled" and target.contents("t") == [(0,)]


@pytest.mark.concurrency
def test_status_lines_reach_tail_and_follow_while_rows_move(mount, sandbox, postgres, sqlite):
    mounted = mount(postgres, sqlite)
    jobs = JobsFolder(mounted)
    mounted.load(mounted.path / "pg/.queries/slow.sql", SLOW)
    jobs.start("move from=pg/.queries/slow to=shop")

    tailed = sandbox.sh(
        "cat mnt/.jobs/move/follow > followed & tail -n +1 -s 0.1 --pid=$! -f mnt/.jobs/move/status; wait"
    ).stdout

    assert tailed == (sandbox.path / "followed").read_text() == jobs.read("move/status")
    counts = {int(rows) for state, rows, _, _ in STATUS.findall(tailed) if state == "running"}
    assert len(counts - {0, 600}) >= 2 and sqlite.count("slow") == 600


def test_rows_that_the_database_refuses_are_set_aside(jobs, sandbox, target):
    target.create("u", "id integer PRIMARY KEY, v integer CHECK (v > 0)")
    (sandbox.path / "u.csv").write_text("id,v\n1,1\n2,-2\n1,3\n4,word\n5,5\n")
    job = f"move from={sandbox.path}/u.csv to=other"

    assert "max_errors=2" in jobs.run(f"{job} max_errors=2")["error"] and target.count("u") == 0
    report = jobs.run(f"{job} max_errors=3 validate=checksum")

    assert (report["rows_read"], report["rows_loaded"], report["rows_rejected"]) == (5, 2, 3)
    rejects = sorted(
        (json.loads(line) for line in jobs.read("move/rejects.jsonl").splitlines()), key=lambda r: r["line"]
    )
    assert [(r["line"], r["values"]) for r in rejects] == [
        (3, ["2", "-2"]),
        (4, ["1", "3"]),
        (5, ["4", "word"]),
    ]
    assert all(r["reason"] for r in rejects) and target.contents("u") == [(1, 1), (5, 5)]
    assert json.loads(jobs.read("move/runs/1/result.json"))["state"] == "failed"


def test_needs_run_first_and_once_and_a_failure_stops_the_rest(jobs, mounted, target, sh):
    step = "from = shop/main/t\nto = other\nlimit = 0\nmode = append\nafter = UPDATE t SET v = v * 10 + {}\n"
    jobs.tell("all.job", "needs = left,right\n")
    jobs.tell("left.job", step.format(2) + "needs = first\n")
    jobs.tell("right.job", step.format(3) + "needs = first\n")
    jobs.tell("first.job", step.format(1))

    assert jobs.run("all")["state"] == "done" and target.contents("t") == [(123,)]
    assert sh("echo 'needs = all' >> mnt/.jobs/first.job", check=False).status == 1
    assert "first needs all needs left needs first" in mounted.last_error()
    jobs.tell("left.job", "from = shop/main/missing\nto = other\n")
    assert "it needs job left, which ended failed" in jobs.run("all")["error"]
    assert target.contents("t") == [(123,)]


@pytest.mark.concurrency
def test_every_repeats_a_job_without_overlap(jobs, target):
    def runs():
        return len(os.listdir(jobs.path / "tick/runs")) if (jobs.path / "tick").exists() else 0

    with locked(target, "t"):
        jobs.tell("tick.job", "from = shop/main/t\nto = other\nmode = append\nevery = 1ms\n")
        jobs.tell("clock.job", "from = shop/main/t\nto = other\ndry_run = yes\nevery = 1ms\n")
        wait_until(lambda: (jobs.path / "clock/runs/4").exists(), "several intervals pass")
        assert runs() == 1
    wait_until(lambda: runs() >= 3, "the job repeats")
    (jobs.path / "tick.job").unlink()
    wait_until(
        lambda: jobs.state("tick") == "done" and target.count("t") == 1 + 2 * runs(), "the last run ends"
    )


def test_notify_and_email_get_the_result(sandbox, mount, sqlite, new_sqlite):
    sendmail = sandbox.path / "bin/sendmail"
    sendmail.parent.mkdir()
    sendmail.write_text(f'#!/bin/sh\n{{ echo "$@"; cat; }} > {sandbox.path}/mail\n')
    sendmail.chmod(0o755)
    sandbox.env["PATH"] = f"{sendmail.parent}:{sandbox.env['PATH']}"
    jobs = JobsFolder(mount(sqlite, new_sqlite("other")))

    report = jobs.run(
        f"move {COPY} email=ops@example.com notify='cat > {sandbox.path}/told; echo oops; exit 3'"
    )

    assert json.loads((sandbox.path / "told").read_text()) == report
    head, _, body = (sandbox.path / "mail").read_text().partition("\n\n")
    assert head.startswith("-i ops@example.com\nTo: ops@example.com\nSubject: spoolfs job move: failed")
    assert json.loads(body) == report
    assert "notify: oops" in jobs.read("move/log") and "notify failed" in jobs.read("move/log")


def test_run_takes_a_job_file_with_its_needs_and_prints_plain_lines(sandbox, sqlite, target):
    (sandbox.path / "etl").mkdir()
    (sandbox.path / "etl/export.job").write_text("from = shop/main/t\nto = ./t.csv\n")
    (sandbox.path / "etl/load.job").write_text("needs = export\nfrom = ./t.csv\nto = other\n")

    result = sandbox.run(*command_for(sqlite, target, "etl/load.job", "mode=append"))

    assert result.stdout.splitlines()[-2:] == [f"{target.folder}/t: loaded 2 rows (append)", "done"]
    assert "\r" not in result.stderr and target.count("t") == 3
    assert sandbox.spoolfs("run", "speed=9", check=False).status == 2


def test_run_draws_a_bar_on_a_terminal(sandbox, sqlite, target):
    screen, terminal = pty.openpty()
    subprocess.run(
        command_for(sqlite, target, *COPY.split()),
        env=sandbox.env,
        stderr=terminal,
        stdout=subprocess.DEVNULL,
        timeout=30,
        check=True,
    )
    shown = os.read(screen, 10000)
    os.close(terminal)
    os.close(screen)

    assert b"\r[" + b"#" * 24 + b"] 100%  2 rows" in shown


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_run_rolls_back_when_it_is_interrupted(sandbox, sqlite, postgres, number):
    sqlite.create("t", "v integer", [(1,)])

    with job_in_background(
        sandbox, sqlite, postgres, "--json", "from=shop", "to=pg", "after=SELECT pg_sleep(600)"
    ) as process:
        wait_for_backend(postgres, "wait_event = 'PgSleep'")
        process.send_signal(number)
        output, _ = process.communicate(timeout=20)

    assert process.returncode == 1 and json.loads(output)["state"] == "cancelled" and postgres.tables() == []


@pytest.mark.parametrize("ending", ["\\n", ""], ids=["newline", "close"])
def test_a_line_that_comes_in_pieces_is_one_job(sh, jobs, target, ending):
    sh(f"{{ printf 'move {COPY}'; /bin/true; /bin/printf ' mode=append{ending}'; }} > mnt/.jobs/start")

    assert jobs.finish("move")["id"] == 1 and target.contents("t") == [(0,), (1,), (2,)]


def test_a_need_is_not_met_by_a_run_with_other_keys(jobs, target):
    jobs.tell("load.job", "from = shop/main/t\nto = other\nmode = append\n")
    with locked(target, "t"):
        jobs.start("load limit=0")
        jobs.start("all needs=load")

    assert jobs.finish("all")["state"] == "done" and target.count("t") == 3
