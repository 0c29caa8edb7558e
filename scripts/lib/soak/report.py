"""The figures of a soak, as Markdown tables."""

from collections.abc import Iterable, Sequence

from soak.model import Outcome
from soak.resources import ROUNDS_TO_JUDGE_MEMORY, Usage, quarters_of
from soak.rounds import Tally
from soak.schedule import FAULTS

MARKS = ("dealt", "in flight", "in a commit", "broke work")


def print_table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print()
    for row in (heading, ["---"] * len(heading), *rows):
        print("|", " | ".join(f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row), "|")


def print_report(tally: Tally, seconds: float) -> None:
    faults = {name: [tally.faults[name][mark] for mark in MARKS] for name in FAULTS if name in tally.faults}
    totals = [sum(column) for column in zip(*faults.values())]
    print_table(["fault", *MARKS], [[name, *counts] for name, counts in {**faults, "all": totals}.items()])
    print_table(
        ["work", *(outcome.value for outcome in Outcome)],
        [[name, *(counts[outcome] for outcome in Outcome)] for name, counts in sorted(tally.work.items())],
    )
    quarters = quarters_of(tally.life)
    print_table(
        [f"the last daemon, over {len(tally.life):,} rounds"]
        + [f"quarter {number + 1}" for number in range(len(quarters))]
        + ["most"],
        [
            [name.replace("_", " "), *(part[place] for part in quarters), max(values)]
            for place, (name, values) in enumerate(zip(Usage._fields, zip(*tally.life)))
        ],
    )
    print(
        f"\nOf the transactions in doubt, {tally.doubts[True]} were committed and {tally.doubts[False]} not."
    )
    print(f"{tally.rows_compared:,} rows were compared in {seconds:.0f} s.", end=" ")
    print(f"The longest round took {tally.longest_round:.1f} s.")
    if len(tally.life) < ROUNDS_TO_JUDGE_MEMORY:
        print(f"Memory and threads are judged only over {ROUNDS_TO_JUDGE_MEMORY} rounds of one daemon.")
