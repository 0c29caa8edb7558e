"""Turns an order into a user's commands and the change that they ask for, and reads the answer."""

import errno
import json
import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from soak.model import Model, Outcome, Rows, Table, Violation, judge_file, make_rows, spell_file
from soak.schedule import COPIES, JOBS, READS, Order
from soak.site import Site
from soak.task import Command, Task

Change = Mapping[Table, Rows]

# These commit more than once, and promise that a second run completes the first.
RESUMABLE = ("table job", "shard job")
RUN_OUTCOMES = {
    "done": Outcome.DONE,
    "failed": Outcome.REFUSED,
    "cancelled": Outcome.REFUSED,
    "unknown": Outcome.UNKNOWN,
}
TABLE_OUTCOMES = {"committed": Outcome.DONE, "pending": Outcome.REFUSED, "unknown": Outcome.UNKNOWN}


class Work:
    def __init__(self, site: Site, order: Order) -> None:
        self.site = site
        self.order = order
        self.file = site.files / f"{order.stamp}.{order.form}"
        self.change = self._prepare_change()
        self.task = Task(self.commands())
        self.outcome = Outcome.UNKNOWN

    def commands(self) -> Sequence[Command]:
        raise NotImplementedError

    def conclude(self, daemon_died: bool) -> None:
        """Sets the outcome, once the task has ended and the mount answers again."""
        self.outcome = Outcome.DONE if self.task.status == 0 else Outcome.REFUSED

    def transactions(self) -> Sequence[tuple[Change, Outcome]]:
        return [(self.change, self.outcome)] if self.change else []

    def judge_output(self, versions: Mapping[Table, Sequence[Rows]]) -> None:
        """`versions` has what each table held before the round, and after it."""

    def complaint(self) -> str:
        return f"status {self.task.status} {self.task.stderr}"

    def path_of(self, table: Table, option: str = "") -> Path:
        return self.site.daemon.mount / table.folder / option / f"{table.name}.{self.order.form}"

    def _prepare_change(self) -> Change:
        order, tables = self.order, self.site.model.tables
        if order.kind in COPIES or not order.writes:
            return {target: tables[origin] for origin, target in zip(order.reads, order.writes)}
        first = order.stamp * 10_000 if order.kind == "append" else order.stamp % 997
        rows = make_rows(range(first, first + order.rows), order.stamp)
        self.file.write_bytes(spell_file(rows, order.form))
        table = order.writes[0]
        return {table: {**tables[table], **rows} if order.kind in ("append", "upsert") else rows}


class Read(Work):
    def commands(self) -> Sequence[Command]:
        option = "@shards=3" if self.order.kind == "sharded read" else ""
        return [["cat", self.path_of(self.order.reads[0], option)]]

    def judge_output(self, versions: Mapping[Table, Sequence[Rows]]) -> None:
        judge_file(self.task.stdout, versions[self.order.reads[0]], self.order.form, self.task.status == 0)


class Write(Work):
    """Only programs that report an error from close, since no other can acknowledge a write."""

    def commands(self) -> Sequence[Command]:
        kind, table = self.order.kind, self.order.writes[0]
        target = self.path_of(table)
        if kind == "append":
            return [["sh", "-c", 'exec cat "$0" >> "$1"', self.file, target]]
        if kind == "dd":
            return [["dd", f"if={self.file}", f"of={target}", "bs=2048", "status=none"]]
        if kind == "rename":
            return [["cp", self.file, self._draft()], ["mv", self._draft(), target]]
        if kind == "copy":
            return [["cp", self.path_of(self.order.reads[0]), target]]
        return [["cp", self.file, self.path_of(table, f"@mode={kind}")]]

    def conclude(self, daemon_died: bool) -> None:
        super().conclude(daemon_died)
        was_killed = (self.task.status or 0) < 0
        if self.task.status and (was_killed or daemon_died or os.strerror(errno.ECOMM) in self.task.stderr):
            self.outcome = Outcome.UNKNOWN
        # As on any disk, a scratch file that was not renamed is its user's to remove.
        if self.order.kind == "rename" and self.task.status:
            self._draft().unlink(missing_ok=True)

    def _draft(self) -> Path:
        return self.site.daemon.mount / self.order.writes[0].folder / f".draft{self.order.stamp}"


class Job(Work):
    def __init__(self, site: Site, order: Order) -> None:
        self.name = f"job{order.stamp}"
        self.jobs = site.daemon.mount / ".jobs"
        self.result: dict[str, Any] = {"state": "failed", "error": "it never started", "tables": []}
        super().__init__(site, order)

    def commands(self, *more_keys: str) -> Sequence[Command]:
        line = self.file.with_suffix(".start")
        line.write_text(shlex.join([self.name, *self._keys(), *more_keys]) + "\n")
        return [["cp", line, self.jobs / "start"], ["cat", self.jobs / self.name / "wait"]]

    def conclude(self, daemon_died: bool) -> None:
        folder = self.jobs / self.name
        if folder.exists():
            self.result = json.loads((folder / "result.json").read_text())
        if (
            self.result["state"] not in RUN_OUTCOMES
            or self.task.status == 0
            and self.result["state"] != "done"
        ):
            raise Violation(f"wait gave {self.complaint()}, and the run is {self.result['state']}")
        self.outcome = RUN_OUTCOMES[self.result["state"]]
        if self.order.kind == "table job" and self.outcome is not Outcome.DONE:
            self._judge_each_table()
        if self.order.kind in RESUMABLE and self.outcome is not Outcome.DONE:
            self._resume()

    def transactions(self) -> Sequence[tuple[Change, Outcome]]:
        return [(self.change, Outcome.DONE)] if self.order.kind in RESUMABLE else super().transactions()

    def judge_output(self, versions: Mapping[Table, Sequence[Rows]]) -> None:
        if self.order.kind != "export job":
            return
        if self.file.exists():
            judge_file(self.file.read_bytes(), versions[self.order.reads[0]], self.order.form, True)
        if self.outcome is (Outcome.REFUSED if self.file.exists() else Outcome.DONE):
            raise Violation(f"the export was {self.outcome.value}, and its file says otherwise")

    def complaint(self) -> str:
        return f"{super().complaint()}: {self.result['error']}"

    def _keys(self) -> list[str]:
        kind, reads, writes = self.order.kind, self.order.reads, self.order.writes
        if kind == "export job":
            return [f"from={reads[0]}", f"to={self.file}"]
        if kind == "load job":
            return [f"from={self.file}", f"to={writes[0]}", "validate=checksum"]
        if kind == "shard job":
            return [f"from={reads[0]}", f"to={writes[0]}", "commit=shard", "shards=3"]
        return [
            *(f"from={reads[0].folder}", f"to={writes[0].folder}"),
            "include=" + ",".join(table.name for table in reads),
            "commit=table" if kind == "table job" else "commit=job",
        ]

    def _judge_each_table(self) -> None:
        states = {entry["to"]: entry["state"] for entry in self.result["tables"]}
        found = self.site.databases.contents()
        model = Model(self.site.model.tables)
        for table, rows in self.change.items():
            model.settle({table: rows}, TABLE_OUTCOMES[states.get(str(table), "pending")], found)

    def _resume(self) -> None:
        again = Task(self.commands("resume=yes"))
        again.run()
        if again.status != 0:
            raise Violation(f"it could not be resumed: {(self.jobs / 'last-error').read_text()}")


def prepare_work(site: Site, order: Order) -> Work:
    return (Job if order.kind in JOBS else Read if order.kind in READS else Write)(site, order)
