"""Runs jobs, with `spoolfs run` and through a mount."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from support.databases import Database, quote
from support.mounts import Mount
from support.sandbox import BINARY, Sandbox
from support.waiting import wait_until

Report = dict[str, Any]


def command_for(*arguments: object) -> list[str]:
    """Arguments are databases, and any other words for `spoolfs run`."""
    words = [f"--source={item.argument}" if isinstance(item, Database) else str(item) for item in arguments]
    return [str(BINARY), "run", *words]


def try_job(sandbox: Sandbox, *arguments: object) -> Report:
    result = sandbox.run(*command_for("--json", *arguments), check=False)
    assert result.stdout, result.stderr
    report: Report = json.loads(result.stdout)
    assert result.status == (0 if report["state"] == "done" else 1), result.stderr
    return report


def run_job(sandbox: Sandbox, *arguments: object) -> Report:
    report = try_job(sandbox, *arguments)
    assert report["state"] == "done", report["error"]
    return report


def refuse_job(sandbox: Sandbox, *arguments: object) -> str:
    result = sandbox.run(*command_for(*arguments), check=False)
    assert result.status in (1, 2), f"exited with {result.status}: {result.stdout}{result.stderr}"
    return result.stderr


def by_table(report: Report, field: str) -> dict[str, Any]:
    return {table["to"].rpartition("/")[2]: table[field] for table in report["tables"]}


@contextmanager
def job_in_background(sandbox: Sandbox, *arguments: object) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(
        command_for(*arguments),
        cwd=sandbox.path,
        env=sandbox.env,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def locked(db: Database, table: str) -> Iterator[None]:
    """Keeps writers out of a table, so that a job stays at a known point."""
    with closing(db.connect()) as connection:
        cursor = connection.cursor()
        cursor.execute(
            "BEGIN IMMEDIATE" if db.engine == "sqlite" else f"BEGIN; LOCK {quote(table)} IN SHARE MODE"
        )
        yield
        cursor.execute("ROLLBACK")


def wait_for_backend(db: Database, condition: str) -> None:
    query = f"SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND {condition}"
    wait_until(lambda: db.value(query), f"a backend has {condition}")


class JobsFolder:
    def __init__(self, mounted: Mount) -> None:
        self.path = mounted.path / ".jobs"

    def tell(self, name: str, text: str) -> None:
        with open(self.path / name, "wb", buffering=0) as control:
            control.write(text.encode())

    def start(self, line: str) -> None:
        self.tell("start", line + "\n")

    def read(self, name: str) -> str:
        return (self.path / name).read_text()

    def state(self, job: str) -> str:
        return self.read(f"{job}/state").strip()

    def finish(self, job: str) -> Report:
        self.read(f"{job}/follow")
        report: Report = json.loads(self.read(f"{job}/result.json"))
        return report

    def run(self, line: str) -> Report:
        self.start(line)
        return self.finish(line.split()[0])


def rejects_of(sandbox: Sandbox, report: Report) -> list[Report]:
    """The rows that a `spoolfs run` set aside."""
    (path,) = sandbox.path.glob(f"**/{report['job']}-{report['id']}.rejects.jsonl")
    return [json.loads(line) for line in path.read_text().splitlines()]


def changes_of(report: Report) -> tuple[int, int, int]:
    return report["rows_inserted"], report["rows_updated"], report["rows_deleted"]
