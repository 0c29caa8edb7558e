"""Draws each round from the seed: its work, its fault and the moment. No result steers it."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from soak.databases import NAMES, POSTGRES, SCHEMAS, TABLES
from soak.model import Table

WRITES = ("replace", "truncate", "upsert", "sync", "append", "dd", "rename", "copy")
JOBS = ("load job", "pair job", "table job", "shard job", "export job")
READS = ("read", "sharded read")
# These take their rows from a table.
COPIES = ("copy", "pair job", "table job", "shard job")
TASKS_IN_A_ROUND = 4

KILL_WRITER = "kill a writer"
KILL_READER = "kill a reader"
KILL_DAEMON = "kill the daemon"
CRASH_SERVER = "crash the server"
DROP_CONNECTIONS = "drop connections"
END_BACKENDS = "terminate backends"
CANCEL_JOB = "cancel a job"
FILL_DISK = "fill the spool folder"
FILL_QUOTA = "use up --max-spool"

# How often each comes in one shuffled deck, and the work that it is aimed at.
FAULTS = {
    KILL_WRITER: (4, WRITES),
    KILL_READER: (1, READS),
    KILL_DAEMON: (6, WRITES + JOBS * 2 + READS),
    CRASH_SERVER: (2, WRITES + JOBS + READS),
    DROP_CONNECTIONS: (3, WRITES + JOBS + READS),
    END_BACKENDS: (1, WRITES + JOBS + READS),
    CANCEL_JOB: (3, JOBS),
    FILL_DISK: (2, WRITES + READS),
    FILL_QUOTA: (1, WRITES + READS),
}
SERVER_FAULTS = (CRASH_SERVER, DROP_CONNECTIONS, END_BACKENDS)
# A new daemon would hide a leak, so one daemon serves all the rest of the run.
SHARE_WITH_DAEMON_KILLS = 0.4


@dataclass(frozen=True)
class Order:
    kind: str
    stamp: int
    reads: tuple[Table, ...]
    writes: tuple[Table, ...]
    form: str
    rows: int

    def uses(self, source: str) -> bool:
        return any(table.source == source for table in self.reads + self.writes)

    def __str__(self) -> str:
        tables = " to ".join("+".join(map(str, side)) for side in (self.reads, self.writes) if side)
        return f"{self.kind} {self.stamp} ({tables})"


@dataclass(frozen=True)
class Round:
    orders: Sequence[Order]  # the fault is aimed at the first
    fault: str | None = None
    share: float = 0  # of the time that such work takes, after which the fault comes
    commit_delivered: bool | None = None  # if set, it comes in a COMMIT instead
    choice: int = 0  # picks a signal


def draw_order(chance: random.Random, kinds: Sequence[str], stamp: int) -> Order:
    kind = chance.choice(kinds)
    names = sorted(chance.sample(NAMES, 2 if kind in ("pair job", "table job") else 1))
    here, there = (
        tuple(Table(source, SCHEMAS[source], name) for name in names)
        for source in chance.sample(list(SCHEMAS), 2)
    )
    only_reads = kind in (*READS, "export job")
    reads = here if only_reads else there if kind in COPIES else ()
    form = "csv" if kind == "append" else chance.choice(("csv", "jsonl"))
    return Order(kind, stamp, reads, () if only_reads else here, form, chance.randrange(300, 3000))


def clashes(one: Order, other: Order) -> bool:
    """The model must know what a write leaves. Readers may race a write, unless it promises no atomicity."""
    exposed = other.reads if other.writes or one.kind == "shard job" else ()
    return any(table in other.writes + exposed for table in one.writes)


def draw_round(chance: random.Random, number: int, fault: str | None) -> Round:
    orders: list[Order] = []
    while len(orders) < TASKS_IN_A_ROUND:
        kinds = FAULTS[fault][1] if fault and not orders else WRITES + JOBS + READS * 3
        order = draw_order(chance, kinds, number * 100 + len(orders))
        misses = not orders and fault in SERVER_FAULTS and not order.uses(POSTGRES)
        if not misses and not any(clashes(order, other) or clashes(other, order) for other in orders):
            orders.append(order)
    # A commit is too brief for a clock to find.
    commits = any(table.source == POSTGRES for table in orders[0].writes)
    delivered = chance.choice((None, None, False, True)) if commits and fault else None
    if fault in (FILL_DISK, FILL_QUOTA):
        delivered = None
    return Round(orders, fault, chance.random() * 0.9, delivered, chance.randrange(1000))


def first_round() -> Round:
    return Round([Order("replace", stamp, (), (table,), "csv", 2000) for stamp, table in enumerate(TABLES)])


def draw_rounds(seed: int, faults: int) -> Iterator[Round]:
    """Each deck begins with a round that has no fault, in which all work must succeed."""
    chance = random.Random(seed)
    deck: list[str | None] = []
    number = dealt = 0
    yield first_round()
    while dealt < faults:
        if not deck:
            deck = [fault for fault, (count, _) in FAULTS.items() for _ in range(count)]
            chance.shuffle(deck)
            deck.append(None)
        fault = deck.pop()
        may_kill_daemon = dealt < faults * SHARE_WITH_DAEMON_KILLS
        if fault != KILL_DAEMON or may_kill_daemon:
            number += 1
            dealt += fault is not None
            yield draw_round(chance, number, fault)
