"""What each table must hold, and the judgement of what it does hold. It uses nothing of spoolfs."""

import json
import random
import re
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from functools import cache
from typing import NamedTuple

Row = tuple[int, int, str | None, float]
Rows = Mapping[int, Row]

COLUMNS = ("id", "stamp", "note", "amount")
DEFINITION = "id bigint PRIMARY KEY, stamp bigint NOT NULL, note text, amount double precision NOT NULL"
CSV_HEADER = ",".join(COLUMNS) + "\n"

AWKWARD = ["plain", "a,b", 'say "so"', "two\nlines", "back\\slash", "żółć 日本語 🙂", "tab\there"]
NOTES = [None, "", *(f"{word}{'x' * length}" for word in AWKWARD for length in range(0, 140, 7))]
# No note has a digit or a brace after its line break, so a file can be cut into rows without a parser.
ROW_START = re.compile(rb"(?<=\n)(?=[0-9{])")


class Violation(Exception):
    """A promise was broken."""


class Table(NamedTuple):
    source: str
    schema: str
    name: str

    @property
    def folder(self) -> str:
        return f"{self.source}/{self.schema}"

    def __str__(self) -> str:
        return f"{self.folder}/{self.name}"


class Outcome(Enum):
    """What the user was told."""

    DONE = "acknowledged"
    REFUSED = "refused"
    UNKNOWN = "in doubt"


def make_rows(ids: range, stamp: int) -> Rows:
    """Every row bears the stamp of its write, so that no mix of two writes passes for either."""
    notes = random.Random(stamp).choices(NOTES, k=len(ids))
    return {key: (key, stamp, note, (key + stamp) % 9973 + 0.125) for key, note in zip(ids, notes)}


@cache
def spell_note(note: str | None, form: str) -> str:
    if form == "jsonl":
        return json.dumps(note, ensure_ascii=False)
    if note is None:
        return ""
    return '"' + note.replace('"', '""') + '"' if not note or re.search('[",\n]', note) else note


def spell_rows(rows: Iterable[Row], form: str) -> list[bytes]:
    pattern = '{"id":%d,"stamp":%d,"note":%s,"amount":%r}\n' if form == "jsonl" else "%d,%d,%s,%r\n"
    return [
        (pattern % (key, stamp, spell_note(note, form), amount)).encode() for key, stamp, note, amount in rows
    ]


def header_of(form: str) -> bytes:
    return CSV_HEADER.encode() if form == "csv" else b""


def spell_file(rows: Rows, form: str) -> bytes:
    return header_of(form) + b"".join(spell_rows(rows.values(), form))


def is_file_of(data: bytes, rows: Rows, form: str, whole: bool) -> bool:
    """Rows may come in any order. A read that failed may stop anywhere, but is right as far as it goes."""
    header = header_of(form)
    if not data.startswith(header):
        return not whole and header.startswith(data)
    lines = ROW_START.split(data[len(header) :]) if data != header else []
    expected = spell_rows(rows.values(), form)
    if whole:
        return sorted(lines) == sorted(expected)
    *complete, last = lines or [b""]
    rest = set(expected).difference(complete)
    return len(rest) == len(expected) - len(complete) and any(line.startswith(last) for line in rest)


def judge_file(data: bytes, versions: Sequence[Rows], form: str, whole: bool) -> None:
    if not any(is_file_of(data, rows, form, whole) for rows in versions):
        raise Violation(
            f"wrong bytes: these {len(data)} are no snapshot of the table; they end {data[-200:]!r}"
        )


def describe_difference(found: Rows, expected: Rows) -> str:
    keys = sorted(key for key in found.keys() | expected.keys() if found.get(key) != expected.get(key))
    if not keys:
        return "no row differs"
    return f"{len(keys)} rows differ, first {found.get(keys[0])} in place of {expected.get(keys[0])}"


class Model:
    def __init__(self, tables: Mapping[Table, Rows]) -> None:
        self.tables = dict(tables)

    def settle(self, change: Mapping[Table, Rows], outcome: Outcome, found: Mapping[Table, Rows]) -> bool:
        """Judges one transaction, over all its tables together. Returns whether it was committed."""
        is_new = all(found[table] == rows for table, rows in change.items())
        is_old = all(found[table] == self.tables[table] for table in change)
        if not is_new and not is_old:
            raise Violation(
                "partial or wrong load: "
                + "; ".join(
                    f"{table} against its old rows: {describe_difference(found[table], self.tables[table])}, "
                    f"and against its new: {describe_difference(found[table], rows)}"
                    for table, rows in change.items()
                )
            )
        if outcome is Outcome.DONE and not is_new:
            raise Violation("lost write: it was acknowledged, and the old rows are there")
        if outcome is Outcome.REFUSED and not is_old:
            raise Violation("false failure: it was refused, and the new rows are there")
        if is_new:
            self.tables.update(change)
        return is_new

    def compare(self, found: Mapping[Table, Rows]) -> None:
        for table, rows in self.tables.items():
            if found[table] != rows:
                raise Violation(f"{table} differs from the model: {describe_difference(found[table], rows)}")
