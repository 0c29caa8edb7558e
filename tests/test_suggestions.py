"""TABLE.suggest proposes a pipe."""

import json
import random

import pytest

from support.pipes import Pipes

PROSE = [
    "It was late, and the shop had closed.",
    "Nobody came, so we went home early that day.",
    "The flat is bright, with a view of the river.",
    "After some thought, she signed the lease.",
]


def suggest_for(mount, db, values):
    db.create("t", "v text", [(value,) for value in values])
    pipes = Pipes(mount(db))
    return pipes, pipes.mounted.read("t.suggest")


def first_row(pipes, sh, db):
    sh(f"cp mnt/{db.folder}/t.suggest mnt/.pipes/t.pipe")
    return list(json.loads(pipes.read("t.jsonl").splitlines()[0]).values())[1:]


def test_a_suggestion_is_ready_to_save(mount, db, sh):
    values = [
        f"{n}|{n}.25|{1950 + n}|2024-01-{n:02}|10:{n:02}:00|a{n}@example.org|https://example.org/{n}|{n} m2"
        for n in range(1, 21)
    ]
    pipes, text = suggest_for(mount, db, values)

    for kind in (
        "an integer",
        "a decimal",
        "a year",
        "a date",
        "a time",
        "an e-mail",
        "a URL",
        "with a unit",
    ):
        assert any(line.startswith("# 100% of") and kind in line for line in text.splitlines()), text
    assert first_row(pipes, sh, db) == [
        *(1, 1.25, 1951, "2024-01-01", "10:01:00"),
        *("a1@example.org", "https://example.org/1", "1 m2", 1),
    ]
    assert pipes.mounted.list() == ["t.csv"]


def test_rows_that_do_not_fit_lower_the_rate_and_are_allowed_for(mount, sqlite, sh):
    pipes, text = suggest_for(mount, sqlite, [*(f"Elm St, {n}" for n in range(49)), "unknown"])

    assert '# 98% of v: 2 parts between ","' in text
    assert first_row(pipes, sh, sqlite) == ["Elm St", 0]
    assert pipes.read("t.csv").count("\n") == 1 + 49


@pytest.mark.parametrize(
    "values",
    [
        random.Random(1).choices(PROSE, k=50),
        ["Ada Byron", "Bo Diddley", "Cy Young", "Di Prima"],
        ["007", "012", "345", "0800"],
        [*map(str, range(10001, 10030)), "00501"],
        [f"{n},00{n} km" for n in range(1, 9)],
        [f"1/2{n}/77" for n in range(9)],
        [None, None, None],
        [],
    ],
    ids=["prose", "names", "codes", "one code", "thousands", "short years", "nulls", "empty"],
)
def test_nothing_is_proposed_for_text_without_parts(mount, sqlite, values):
    assert "step =" not in suggest_for(mount, sqlite, values)[1]


def test_odd_names_are_quoted(mount, sqlite, sh):
    sqlite.create("my table", '"a ""b"", c" text', [(f"{n};{n}",) for n in range(5)])
    pipes = Pipes(mount(sqlite))

    sh('cp "mnt/shop/main/my table.suggest" mnt/.pipes/t.pipe')

    assert pipes.read("t.csv").splitlines()[2] == "1;1,1,1"
