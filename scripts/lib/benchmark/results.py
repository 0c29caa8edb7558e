"""Reads what a command produced, and checks it against the input by value: tools spell values differently."""

import csv
import json
import math
import sqlite3
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import zip_longest
from pathlib import Path

from benchmark.shapes import Kind
from benchmark.site import Site

Row = Sequence[object]
Rows = Iterator[Row]
# Yields the rows of every table in turn, in about the order of their ids.
Reader = Callable[[Site], Rows]

# The sqlite3 shell prints 15 significant digits.
FLOAT_TOLERANCE = 1e-14
TRUTH = {"t": True, "true": True, "1": True, "f": False, "false": False, "0": False}


class WrongResult(Exception):
    pass


def read_csv(path: Path) -> Rows:
    with open(path, newline="", encoding="utf-8") as file:
        next(file, None)
        yield from csv.reader(file)


def csv_files(site: Site) -> Rows:
    for table in site.shape.tables:
        yield from read_csv(site.out / f"{table}.csv")


def jsonl_files(site: Site) -> Rows:
    decoder = json.JSONDecoder(parse_float=str, parse_int=str)
    for table in site.shape.tables:
        with open(site.out / f"{table}.jsonl", encoding="utf-8") as file:
            for line in file:
                yield list(decoder.decode(line).values())


def sqlite_target(site: Site) -> Rows:
    with closing(sqlite3.connect(site.folder / "target.db")) as target:
        for table in site.shape.tables:
            yield from target.execute(f"SELECT * FROM {table} ORDER BY id")


def postgres_database(database: str) -> Reader:
    def read(site: Site) -> Rows:
        query = "SELECT * FROM TABLE_NAME ORDER BY id"
        export = rf"\copy ({query}) TO '{site.out}/TABLE_NAME.csv' (FORMAT csv, HEADER)"
        site.server.psql(database, site.for_each_table(export))
        return csv_files(site)

    return read


def duckdb_file(site: Site) -> Rows:
    export = site.for_each_table("COPY (FROM TABLE_NAME ORDER BY id) TO 'TABLE_NAME.csv' (HEADER);")
    subprocess.run(["duckdb", "-bail", "duck.db"], input=export, text=True, cwd=site.out, check=True)
    return csv_files(site)


def plain_time(text: str) -> str:
    text = text.replace("T", " ").removesuffix("+00:00").removesuffix("+00")
    return text.rstrip("0").rstrip(".") if "." in text else text


def same_value(kind: Kind, expected: str, actual: object) -> bool:
    text = "" if actual is None else str(actual)
    if text == expected:
        return True
    if not text or not expected:
        return False
    if kind in (Kind.FLOAT, Kind.DECIMAL):
        return math.isclose(float(text), float(expected), rel_tol=FLOAT_TOLERANCE)
    if kind is Kind.BOOLEAN:
        return TRUTH.get(text.lower()) == TRUTH[expected]
    if kind in (Kind.TIMESTAMP, Kind.TIMESTAMPTZ):
        return plain_time(text) == plain_time(expected)
    return False


def check_row(site: Site, expected: Row, actual: Row) -> None:
    if expected == actual:
        return
    if len(expected) != len(actual):
        raise WrongResult(f"id {expected[0]} has {len(actual)} fields, not {len(expected)}")
    for column, wanted, found in zip(site.shape.columns, expected, actual):
        if wanted != found and not same_value(column.kind, str(wanted), found):
            raise WrongResult(
                f"id {expected[0]}, column {column.name} is {found!r:.200}, not {wanted!r:.200}"
            )


def sum_lines(path: Path) -> int:
    with open(path, "rb") as file:
        return sum(map(hash, file))


def has_the_lines_of_the_input(site: Site) -> bool:
    names = [f"{table}.csv" for table in site.shape.tables]
    return all((site.out / n).exists() and sum_lines(site.out / n) == sum_lines(site.data / n) for n in names)


def check(site: Site, reader: Reader) -> None:
    """PostgreSQL stores a few rows out of order, so a row waits here until the one with its id turns up."""
    rows = reader(site)
    if has_the_lines_of_the_input(site):
        return
    inputs = (row for table in site.shape.tables for row in read_csv(site.data / f"{table}.csv"))
    awaited: dict[str, Row] = {}
    arrived: dict[str, Row] = {}
    for expected, actual in zip_longest(inputs, rows):
        if expected is None or not actual:
            raise WrongResult("there are too many rows" if expected is None else "rows are missing")
        expected_id, actual_id = str(expected[0]), str(actual[0])
        awaited[expected_id], arrived[actual_id] = expected, actual
        for key in {expected_id, actual_id}:
            if key in awaited and key in arrived:
                check_row(site, awaited.pop(key), arrived.pop(key))
    if awaited:
        raise WrongResult(f"id {next(iter(awaited))} is missing")
