"""The faults: how each strikes, what work it may break, and how the site is put right."""

import os
import signal
from collections.abc import Sequence
from contextlib import suppress

from soak import schedule
from soak.daemon import MAX_SPOOL_BYTES
from soak.databases import POSTGRES
from soak.schedule import Round
from soak.site import Site
from soak.task import Task
from soak.work import Job, Work

SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
PAGE_BYTES = 4096


class Fault:
    """By itself, no fault at all."""

    def __init__(self, site: Site, plan: Round, works: Sequence[Work]) -> None:
        self.site = site
        self.plan = plan
        self.aim = works[0]

    def may_break(self, work: Work) -> bool:
        return False

    def prepare(self) -> None:
        """Comes before the work starts."""

    def is_ready(self) -> bool:
        return self.aim.task.is_at_work_in(self.site.daemon.mount)

    def strike(self) -> None:
        pass

    def repair(self) -> None:
        """Comes when all the work has ended."""


class KillProgram(Fault):
    def may_break(self, work: Work) -> bool:
        return work is self.aim

    def strike(self) -> None:
        self.aim.task.send_signal(SIGNALS[self.plan.choice % len(SIGNALS)])


class KillDaemon(Fault):
    def may_break(self, work: Work) -> bool:
        return True

    def strike(self) -> None:
        self.site.daemon.kill()

    def repair(self) -> None:
        self.site.daemon.start()


class ServerFault(Fault):
    def may_break(self, work: Work) -> bool:
        return work.order.uses(POSTGRES)


class CrashServer(ServerFault):
    def strike(self) -> None:
        self.site.databases.server.stop(immediately=True)
        # Half the time it is back while the daemon still asks what became of a commit.
        if self.plan.choice % 2:
            self.site.databases.start_server()

    def repair(self) -> None:
        if not self.plan.choice % 2:
            self.site.databases.start_server()


class DropConnections(ServerFault):
    def strike(self) -> None:
        self.site.relay.drop_all()


class EndBackends(ServerFault):
    def strike(self) -> None:
        self.site.databases.terminate_backends()


class CancelJob(Fault):
    def may_break(self, work: Work) -> bool:
        return work is self.aim

    def prepare(self) -> None:
        assert isinstance(self.aim, Job)
        line = self.site.files / "cancel"
        line.write_text(f"{self.aim.name}\n")
        self._run = self.aim.jobs / self.aim.name
        self._canceller = Task([["cp", line, self.aim.jobs / "cancel"]])

    def is_ready(self) -> bool:
        return self._run.exists()

    def strike(self) -> None:
        self._canceller.start()
        # It may be waiting for a commit that is being held.
        self._canceller.join(0.1)

    def repair(self) -> None:
        self._canceller.join()


class FillSpool(Fault):
    """Takes all the room that there is, and keeps it until the work has ended."""

    def may_break(self, work: Work) -> bool:
        return True

    def prepare(self) -> None:
        daemon = self.site.daemon
        self._on_disk = self.plan.fault == schedule.FILL_DISK and daemon.has_own_disk
        self._hog = daemon.spool / "hog" if self._on_disk else daemon.mount / "wal/main/.hog"
        self._hog.touch()
        self._size = 0
        # Most of it is taken beforehand, so that the rest goes in a moment.
        self._grow(MAX_SPOOL_BYTES // 2)

    def strike(self) -> None:
        step = MAX_SPOOL_BYTES // 2
        while step >= PAGE_BYTES:
            with suppress(OSError):
                while True:
                    self._grow(step)
            step //= 2

    def repair(self) -> None:
        self._hog.unlink()

    def _grow(self, more: int) -> None:
        if self._on_disk:
            with self._hog.open("r+b") as hog:
                os.posix_fallocate(hog.fileno(), self._size, more)
        else:
            os.truncate(self._hog, self._size + more)
        self._size += more


FAULT_CLASSES: dict[str | None, type[Fault]] = {
    None: Fault,
    schedule.KILL_WRITER: KillProgram,
    schedule.KILL_READER: KillProgram,
    schedule.KILL_DAEMON: KillDaemon,
    schedule.CRASH_SERVER: CrashServer,
    schedule.DROP_CONNECTIONS: DropConnections,
    schedule.END_BACKENDS: EndBackends,
    schedule.CANCEL_JOB: CancelJob,
    schedule.FILL_DISK: FillSpool,
    schedule.FILL_QUOTA: FillSpool,
}
