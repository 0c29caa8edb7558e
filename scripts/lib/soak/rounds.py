"""Plays one round: starts the work, strikes, puts things right, and holds the result against the model."""

import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from soak.daemon import HANG_SECONDS
from soak.faults import FAULT_CLASSES, Fault
from soak.model import Outcome, Violation
from soak.relay import Trap
from soak.resources import Usage, await_rest, measure
from soak.schedule import FILL_DISK, FILL_QUOTA, KILL_DAEMON, Round
from soak.site import Site
from soak.work import Work, prepare_work

POLL_SECONDS = 0.0005


@dataclass
class Tally:
    faults: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    work: defaultdict[str, Counter[Outcome]] = field(default_factory=lambda: defaultdict(Counter))
    doubts: Counter[bool] = field(default_factory=Counter)  # by whether they turned out committed
    rows_compared: int = 0
    longest_round: float = 0
    life: list[Usage] = field(default_factory=list)  # of the present daemon, after each round


@contextmanager
def blamed_on(work: Work) -> Iterator[None]:
    try:
        yield
    except Violation as violation:
        raise Violation(f"{work.order}: {violation} [{work.complaint()}]") from None


class Player:
    def __init__(self, site: Site) -> None:
        self.tally = Tally()
        self._site = site
        self._fresh = measure(site)
        self._seconds: defaultdict[str, deque[float]] = defaultdict(lambda: deque([0.03], maxlen=5))

    def play(self, plan: Round) -> None:
        works = [prepare_work(self._site, order) for order in plan.orders]
        fault = FAULT_CLASSES[plan.fault](self._site, plan, works)
        with self.watchdog():
            fault.prepare()
            marks = self._run_and_strike(plan, works, fault)
            fault.repair()
            for work in works:
                with blamed_on(work):
                    work.conclude(daemon_died=plan.fault == KILL_DAEMON)
            usage = await_rest(self._site, self._fresh)
            self._judge(works, fault)
        self._record(plan, works, marks, usage)
        self._site.clear_files()

    @contextmanager
    def watchdog(self) -> Iterator[None]:
        """Only the daemon's death frees a call that is stuck in the mount."""
        started = time.monotonic()
        timer = threading.Timer(HANG_SECONDS, self._site.daemon.kill)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            seconds = time.monotonic() - started
            self.tally.longest_round = max(self.tally.longest_round, seconds)
            if seconds >= HANG_SECONDS:
                raise Violation(f"hang: it had not ended after {HANG_SECONDS} seconds")

    def _run_and_strike(self, plan: Round, works: Sequence[Work], fault: Fault) -> dict[str, bool]:
        aim = works[0]

        def wait_for(condition: Callable[[], bool]) -> None:
            while aim.task.is_alive() and not condition():
                time.sleep(POLL_SECONDS)

        trap = Trap(bool(plan.commit_delivered))
        self._site.relay.trap = None if plan.commit_delivered is None else trap
        for work in reversed(works):
            work.task.start()
        wait_for(fault.is_ready)
        if plan.commit_delivered is None:
            # A spool is needed only at the start of a write.
            share = plan.share / 4 if plan.fault in (FILL_DISK, FILL_QUOTA) else plan.share
            aim.task.join(share * min(self._seconds[aim.order.kind]))
        else:
            wait_for(trap.sprung.is_set)
        mount = self._site.daemon.mount
        marks = {
            "in flight": any(fault.may_break(work) and work.task.is_at_work_in(mount) for work in works),
            "in a commit": trap.sprung.is_set(),
        }
        fault.strike()
        self._site.relay.trap = None
        trap.released.set()
        for work in works:
            work.task.join()
        return marks

    def _judge(self, works: Sequence[Work], fault: Fault) -> None:
        model = self._site.model
        before = dict(model.tables)
        found = self._site.databases.contents()
        for work in works:
            with blamed_on(work):
                if (work.task.status != 0 or work.outcome is not Outcome.DONE) and not fault.may_break(work):
                    raise Violation("it failed, though no fault touched it")
                for change, outcome in work.transactions():
                    committed = model.settle(change, outcome, found)
                    self.tally.doubts[committed] += outcome is Outcome.UNKNOWN
        model.compare(found)
        self.tally.rows_compared += sum(map(len, found.values()))
        versions = {table: (rows, model.tables[table]) for table, rows in before.items()}
        for work in works:
            with blamed_on(work):
                work.judge_output(versions)

    def _record(self, plan: Round, works: Sequence[Work], marks: dict[str, bool], usage: Usage) -> None:
        for work in works:
            self.tally.work[type(work).__name__.lower() + "s"][work.outcome] += 1
            if work.task.status == 0:
                self._seconds[work.order.kind].append(work.task.seconds)
        if plan.fault == KILL_DAEMON:
            self.tally.life.clear()
        self.tally.life.append(usage)
        if plan.fault:
            has_no_disk = plan.fault == FILL_DISK and not self._site.daemon.has_own_disk
            broke = any(work.task.status != 0 for work in works)
            counts = self.tally.faults[FILL_QUOTA if has_no_disk else plan.fault]
            counts.update(
                {name: int(mark) for name, mark in {"dealt": True, **marks, "broke work": broke}.items()}
            )
