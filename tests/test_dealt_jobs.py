"""Several hosts, or the tasks of a Slurm job array, share a job's tables and shards."""

import json
import signal
from contextlib import ExitStack, closing

import pytest

from support.hosts import host
from support.jobs import by_table, job_in_background, locked, refuse_job, run_job, try_job, wait_for_backend
from support.slurm import one_node_cluster
from support.ssh import add_to_config
from support.tables import NUMBERED_COLUMNS, create_numbered, numbered_csv, numbered_rows
from support.waiting import wait_until

pytestmark = [pytest.mark.concurrency, pytest.mark.timeout(120)]

SCHEMA = ["from=pg/public", "to=target/public"]
GATE = """CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NEW; END';
          CREATE TRIGGER gate BEFORE INSERT ON numbered FOR EACH ROW WHEN (NEW.id = 1)
          EXECUTE FUNCTION gate();
          SELECT pg_advisory_lock(1)"""


@pytest.fixture
def target(new_postgres):
    return new_postgres("target")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with one_node_cluster(tmp_path_factory.mktemp("slurm")) as slurm:
        yield slurm


@pytest.fixture
def slurm(sandbox, cluster, postgres, target):
    sandbox.env["SLURM_CONF"] = cluster.env["SLURM_CONF"]
    return [sandbox, postgres, target, "executor=slurm"]


@pytest.fixture
def hosts(sandbox, postgres, target):
    with ExitStack() as stack:
        yield [stack.enter_context(host(sandbox, name, postgres, target)) for name in "ab"]


@pytest.fixture(params=["hosts", "slurm"])
def dealt(request, sandbox):
    """The first arguments of a job whose work is dealt."""
    found = request.getfixturevalue(request.param)
    return found if request.param == "slurm" else [sandbox, "host=a,b", "workers=1"]


def all_tables(db):
    return db.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1")


def test_one_transaction_cannot_be_shared(dealt):
    assert "commit=table or commit=shard" in refuse_job(*dealt, *SCHEMA)


def test_tables_arrive_in_order_with_their_keys_and_hooks(dealt, postgres, target):
    create_numbered(postgres, 500)
    for name in "abc":
        postgres.create(name, "id integer REFERENCES numbered", [(ord(name),)])
    hooks = ["before=CREATE TABLE log AS SELECT 0 AS n", "after=UPDATE log SET n = (SELECT count(*) FROM c)"]

    report = run_job(*dealt, *SCHEMA, "commit=table", "validate=checksum", *hooks)

    assert by_table(report, "rows_loaded") == {"a": 1, "b": 1, "c": 1, "numbered": 500}
    assert set(by_table(report, "state").values()) == {"committed"} and all(
        by_table(report, "checksum").values()
    )
    assert target.value("SELECT count(*) FROM pg_constraint WHERE contype = 'f'") == 3
    assert target.contents("log") == [(1,)] and len(all_tables(target)) == 5
    run_job(*dealt, *SCHEMA, "compare=yes")


@pytest.mark.parametrize("key", ["PRIMARY KEY", ""], ids=["by key", "by page"])
def test_shards_see_the_snapshot_from_the_start_of_the_job(dealt, postgres, target, key):
    postgres.create("t", f"id integer {key}, label text")
    postgres.fill("t", 5000, "n, 'before'")
    target.create("t", "id integer, label text", [(0, "old")])

    with ExitStack() as gate:
        gate.enter_context(locked(target, "t"))
        with job_in_background(
            *dealt, "--json", *SCHEMA, "commit=shard", "shards=4", "validate=checksum"
        ) as job:
            wait_for_backend(target, "wait_event_type = 'Lock'")
            postgres.execute("UPDATE t SET label = 'after'")
            gate.close()
            output, log = job.communicate(timeout=60)

    assert json.loads(output)["rows_loaded"] == 5000, log
    assert "of 4 tasks" in log or ("dealt to a" in log and "dealt to b" in log)
    assert target.rows("SELECT count(DISTINCT id), count(*), max(label), min(label) FROM t") == [
        (5000, 5000, "before", "before")
    ]


def test_the_shards_of_a_file_report_their_rejects(sandbox, dealt, target):
    target.create("numbered", NUMBERED_COLUMNS)
    (sandbox.path / "numbered.csv").write_text(numbered_csv(3000) + "oops,row\n")
    job = [*dealt, f"from={sandbox.path}/numbered.csv", "to=target/public", "commit=shard", "shards=3"]

    assert "line 3002" in refuse_job(*job)
    report = run_job(*job, "max_errors=1")
    assert (report["rows_loaded"], report["rows_rejected"]) == (3000, 1)
    assert target.contents("numbered") == numbered_rows(3000)
    (rejects,) = sandbox.home.glob("state/spoolfs/run/*.rejects.jsonl")
    assert json.loads(rejects.read_text())["line"] == 3002


def test_tables_go_to_files(sandbox, dealt, postgres):
    for name in "abc":
        postgres.create(name, NUMBERED_COLUMNS, numbered_rows(2))

    report = run_job(*dealt, "from=pg/public", f"to={sandbox.path}/out/", "commit=table")
    assert report["rows_loaded"] == 6 and len(list((sandbox.path / "out").iterdir())) == 6
    assert (sandbox.path / "out/c.csv").read_text() == numbered_csv(2)


def test_a_cancelled_job_lists_what_committed_and_resumes(dealt, postgres, target):
    create_numbered(postgres, 4000)
    target.create("numbered", "id integer, label text")
    target.execute(GATE)
    job = [*dealt, *SCHEMA, "commit=shard", "shards=4", "mode=append"]

    with job_in_background(*job, "--json") as running:
        wait_until(lambda: target.count("numbered") == 3000, "three shards have committed", timeout=60)
        running.send_signal(signal.SIGINT)
        report = json.loads(running.communicate(timeout=60)[0])
    target.execute("SELECT pg_advisory_unlock(1)")

    assert (report["state"], report["rows_loaded"], target.count("numbered")) == ("cancelled", 3000, 3000)
    assert run_job(*job, "resume=yes")["rows_loaded"] == 1000
    assert target.contents("numbered") == numbered_rows(4000)


def test_a_lost_host_fails_the_job_and_loads_nothing_later(sandbox, hosts, postgres, target):
    create_numbered(postgres, 10)
    postgres.create("first", "id integer", [(1,)])
    target.create("numbered", NUMBERED_COLUMNS)
    target.execute(GATE)

    with job_in_background(sandbox, "--json", *SCHEMA, "host=a,b", "commit=table", "mode=append") as job:
        wait_for_backend(target, "wait_event = 'advisory'")
        next(each for each in reversed(hosts) if each.runs()).cutter.cut_all()
        report = json.loads(job.communicate(timeout=60)[0])
    target.execute("SELECT pg_advisory_unlock(1)")

    wait_until(lambda: not any(each.runs() for each in hosts), "the hosts have stopped")
    assert report["state"] in ("failed", "unknown") and "dropped the connection" in report["error"]
    assert target.count("numbered") == 0


def test_a_host_with_another_database_loads_nothing(sandbox, postgres, target, new_postgres):
    for name in "ab":
        postgres.create(name, "id integer", [(1,)])
    with closing(new_postgres("target")) as other, host(sandbox, "a", postgres, target):
        with host(sandbox, "b", postgres, other):
            report = try_job(sandbox, *SCHEMA, "host=a,b", "commit=table")
        assert "on b: " in report["error"] and "the same sources" in report["error"]
        assert all_tables(other) == []


class TestSlurm:
    @pytest.fixture
    def held(self, slurm, postgres, target):
        """A job of two shards, of which the second has committed and the first waits in its COPY."""
        create_numbered(postgres, 100)
        target.create("numbered", "id integer, label text")
        target.execute(GATE)
        with job_in_background(*slurm, "--json", *SCHEMA, "commit=shard", "shards=2", "mode=append") as job:
            wait_until(lambda: target.count("numbered") == 50, "a shard has committed", timeout=60)
            wait_for_backend(target, "wait_event = 'advisory'")
            yield job

    def test_tasks_that_are_requeued_load_once(self, cluster, held, target):
        array = cluster.queue()[0].partition("_")[0]
        wait_until(lambda: len(cluster.queue()) == 1, "the task that committed has ended")

        for task in (f"{array}_0", f"{array}_1"):
            cluster.run("scontrol", "requeue", task)
        wait_until(
            lambda: cluster.run("squeue", "-h", "-r", "-o%t").split() == ["PD", "PD"], "both are pending"
        )
        cluster.run("scontrol", "update", f"JobId={array}_1", "StartTime=now")
        wait_until(lambda: len(cluster.queue()) == 1, "the task that had committed has run again", timeout=60)
        target.execute("SELECT pg_advisory_unlock(1)")
        cluster.run("scontrol", "update", f"JobId={array}_0", "StartTime=now")

        assert json.loads(held.communicate(timeout=60)[0])["rows_loaded"] == 100
        assert target.contents("numbered") == numbered_rows(100)

    def test_twins_that_run_at_once_or_too_late_load_nothing(self, sandbox, start, held, target):
        (brief,) = sandbox.home.glob("state/spoolfs/run/slurm-*/0.brief")
        (sandbox.path / "brief").write_bytes(brief.read_bytes())
        twin = start("exec spoolfs run --serve < brief")
        wait_until(lambda: target.daemon_sessions("wait_event = 'advisory'") == 2, "both are loading")

        target.execute("SELECT pg_advisory_unlock(1)")
        twin.wait()
        assert json.loads(held.communicate(timeout=60)[0])["rows_loaded"] == 100
        assert "no mark of this job" in sandbox.sh("spoolfs run --serve < brief", check=False).stderr
        assert target.contents("numbered") == numbered_rows(100)

    def test_a_cancel_empties_the_queue(self, sandbox, cluster, held):
        held.send_signal(signal.SIGINT)

        assert held.wait(60) == 1
        assert cluster.queue() == [] and not list(sandbox.home.glob("state/spoolfs/run/slurm-*"))

    def test_a_task_that_slurm_ends_fails_the_job(self, cluster, held):
        cluster.run("scancel", "--name=spoolfs")

        report = json.loads(held.communicate(timeout=60)[0])
        assert (report["state"], report["rows_loaded"]) == ("failed", 50)
        assert "Slurm ended task" in report["error"] and "resume=yes" in report["error"]


def test_slurm_is_never_handed_a_password_and_must_be_there(sandbox, postgres, target):
    create_numbered(postgres, 1)
    job = [*SCHEMA, "commit=table", "executor=slurm"]
    guarded = "--source=pg=" + postgres.server.url(postgres.database, password="sesame")

    assert ".pgpass" in refuse_job(sandbox, guarded, target, *job)
    sandbox.env["PATH"] = str(sandbox.home)
    assert "needs Slurm's commands" in refuse_job(sandbox, postgres, target, *job)


def test_max_errors_bounds_all_shards_together(sandbox, hosts, target):
    target.create("t", "id integer")
    (sandbox.path / "t.csv").write_text("id\n" + ("1\n" * 500 + "x\n" + "1\n" * 500) * 4)
    job = [
        f"from={sandbox.path}/t.csv",
        "to=target/public",
        "host=a,b",
        "commit=shard",
        "shards=4",
        "max_errors=1",
    ]

    for resuming in ("no", "yes"):
        assert "max_errors=1" in refuse_job(sandbox, *job, f"resume={resuming}")
        assert target.count("t") < 1500


def test_hosts_that_would_load_differently_are_refused(sandbox, hosts, postgres, target):
    for name in "tu":
        postgres.create(name, "id integer", [(1,)])
        target.create(name, "id integer", [(0,)])
    add_to_config(hosts[1].server.folder, "mode = append")

    assert "the same keys" in refuse_job(sandbox, *SCHEMA, "host=a,b", "workers=1", "commit=table")
    assert target.contents("u") == [(0,)]


def test_a_shard_that_commits_while_its_job_is_resumed_is_not_loaded_again(sandbox, hosts, target):
    target.create("t", "id integer CONSTRAINT early CHECK (id < 1000)")
    (sandbox.path / "t.csv").write_text("id\n" + "".join(f"{n}\n" for n in range(1, 1001)))
    job = [
        f"from={sandbox.path}/t.csv",
        "to=target/public",
        "commit=shard",
        "shards=2",
        "mode=append",
        "workers=1",
    ]
    refuse_job(sandbox, target, *job)
    target.execute("ALTER TABLE t DROP CONSTRAINT early")
    loaded = target.count("t")

    with closing(target.connect()) as late_task:
        late_task.cursor().execute(
            """BEGIN; LOCK _spoolfs_progress IN EXCLUSIVE MODE;
               INSERT INTO _spoolfs_progress SELECT target, owner, 'shard 1', detail, 0, 0
               FROM _spoolfs_progress WHERE kind = 'shard 0'"""
        )
        with job_in_background(sandbox, *job, "host=a,b", "resume=yes") as resumed:
            wait_for_backend(target, "wait_event_type = 'Lock'")
            late_task.cursor().execute("COMMIT")
            assert "another run is loading the same rows" in resumed.communicate(timeout=60)[1]

    assert 0 < loaded == target.count("t")
