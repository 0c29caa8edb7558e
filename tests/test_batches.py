"""A job with service= is a batch, whose parameters the service's views can read."""

import json
from contextlib import ExitStack

import pytest

from support.hosts import host
from support.jobs import JobsFolder, job_in_background, locked, refuse_job, run_job
from support.services import Service
from support.waiting import wait_until

pytestmark = pytest.mark.concurrency

STORED = {
    "postgres": "spoolfs_batch() AS batch, spoolfs_param('region') AS region",
    "sqlite": """(SELECT id FROM _spoolfs_batch) AS batch,
                 (SELECT value FROM _spoolfs_params WHERE name = 'region') AS region""",
}


@pytest.fixture
def service(mount, db):
    service = Service(mount(db), db)
    db.execute(f"CREATE VIEW v AS SELECT {STORED[db.engine]}")
    return service


def test_a_view_sees_its_own_batch_and_nobody_else_does(service, db):
    jobs = JobsFolder(service.mounted)
    line = f"j from={db.folder}/v to={db.folder}/t mode=append"
    db.create("t", "batch integer, region text")

    for keys in (
        """service=products param.region='o'"'"'k "é"'""",
        "param.region=unseen",
        "service=products",
    ):
        report = jobs.run(f"{line} {keys}")
        assert report["state"] == "done", report["error"]

    assert db.rows("SELECT * FROM t") == [(1, 'o\'k "é"'), (None, None), (2, None)]
    assert db.rows("SELECT * FROM v") == [(None, None)]
    assert service.mounted.read("v.csv") == "batch,region\n,\n"
    first, second = service.rows("batches")
    assert json.loads(first["parameters"]) == {"region": 'o\'k "é"'}
    assert [second[key] for key in ("batch", "job", "run", "state", "step", "percent")] == [
        2,
        "j",
        3,
        "done",
        "done",
        100,
    ]
    assert 0 <= second["elapsed"] < 30


def test_the_functions_work_in_a_job_on_either_database(service, db, sandbox):
    (sandbox.path / "q.sql").write_text(
        "SELECT spoolfs_batch() AS b, spoolfs_param('a') AS a, spoolfs_param('z') AS z"
    )

    run_job(sandbox, db, "from=./q.sql", "to=./out.csv", "service=products", "param.a=x")

    assert (sandbox.path / "out.csv").read_text() == "b,a,z\n1,x,\n"


def test_every_shard_and_every_step_sees_the_batch(service, db, sandbox):
    db.create("big", "id integer PRIMARY KEY")
    db.fill("big", 20_000, "n")
    keys = [db, f"from={db.folder}/big", "service=products", "param.region=north"]

    run_job(
        sandbox,
        *keys,
        "to=./out/",
        "split=shard",
        "shards=4",
        "workers=4",
        "where=EXISTS (SELECT 1 FROM v WHERE batch = 1)",
    )
    run_job(sandbox, *keys, "to=./one.csv", "limit=1", f"step=zip {db.folder}/v")

    assert sum(len(path.read_text().split()) - 1 for path in (sandbox.path / "out").glob("*.csv")) == 20_000
    assert (sandbox.path / "one.csv").read_text() == "id,batch,region\n1,2,north\n"


def test_the_shares_of_several_hosts_are_one_batch(sandbox, mount, postgres, new_postgres):
    target = new_postgres("target")
    service = Service(mount(target), target)
    postgres.create("t", "id integer PRIMARY KEY")
    postgres.fill("t", 20_000, "n")
    target.create("t", "id integer, tag text DEFAULT spoolfs_batch() || spoolfs_param('region')")
    keys = ["from=pg/public/t", "to=target/public/t", "commit=shard", "shards=4", "service=products"]

    with ExitStack() as stack:
        for name in "ab":
            stack.enter_context(host(sandbox, name, postgres, target))
        run_job(sandbox, *keys, "host=a,b", "param.region=north")

    assert target.rows("SELECT tag, count(*) FROM t GROUP BY 1") == [("1north", 20_000)]
    assert [row["state"] for row in service.rows("batches")] == ["done"]


def test_batches_that_overlap_keep_apart_and_show_their_progress(mount, db, new_postgres):
    target = new_postgres("target")
    service = Service(mount(db, target), db)
    jobs = JobsFolder(service.mounted)
    db.execute(f"CREATE VIEW v AS SELECT {STORED[db.engine]}")
    if db.engine == "sqlite":
        db.execute("PRAGMA journal_mode = WAL")
    target.create("t", "batch integer, region text")

    with locked(target, "t"):
        for count, name in enumerate("ab", 1):
            jobs.start(
                f"{name} from={db.folder}/v to=target/public/t mode=append "
                f"service=products param.region={name}"
            )
            wait_until(
                lambda: sum(row["elapsed"] > 0 for row in service.rows("batches")) == count, "it shows"
            )
        assert [row["state"] for row in service.rows("batches")] == ["running"] * 2
    assert [jobs.finish(name)["state"] for name in "ab"] == ["done"] * 2

    assert target.contents("t") == [(1, "a"), (2, "b")]


def test_another_process_shows_its_step_until_it_is_killed(mount, postgres, sandbox):
    service = Service(mount(postgres), postgres)
    postgres.execute("CREATE VIEW slow AS SELECT pg_sleep(30)::text AS v")

    with job_in_background(sandbox, postgres, "from=pg/public/slow", "to=./out.csv", "service=products"):
        wait_until(
            lambda: any(row["step"].startswith("writing") for row in service.rows("batches")), "it shows"
        )

    assert service.rows("batches")[0]["state"] == "unknown"


def test_a_failed_batch_keeps_its_error(service, db, sandbox):
    keys = [db, f"from={db.folder}/v", "to=./out.csv"]

    assert 'no service "other"' in refuse_job(sandbox, *keys, "service=other")
    assert "read-only" in refuse_job(sandbox, *keys, "service=products", "--read-only")
    refuse_job(sandbox, *keys, "service=products", "expect_rows=5")

    (batch,) = service.rows("batches")
    assert batch["state"] == "failed" and "expect_rows" in batch["error"]
