"""Independent readers and writers of the file formats, to judge spoolfs by."""

import csv
import io
import json
import subprocess
from decimal import Decimal
from typing import Any

EXTENSIONS = ["csv", "tsv", "jsonl", "csv.zst", "tsv.zst", "jsonl.zst"]

csv.field_size_limit(1 << 30)


def parse_csv(text: str, delimiter: str = ",") -> list[list[str]]:
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True))


def parse_jsonl(text: str) -> list[Any]:
    """Fractions become Decimal, so that no digit is lost. Only LF ends a line."""
    *lines, rest = text.split("\n")
    assert rest == "", "the last line has no line feed"
    return [json.loads(line, parse_float=Decimal, parse_constant=_reject_constant) for line in lines]


def _reject_constant(word: str) -> None:
    raise AssertionError(f"{word} is not JSON")


def compress(data: bytes) -> bytes:
    return _zstd(data)


def decompress(data: bytes) -> bytes:
    return _zstd(data, "--decompress")


def _zstd(data: bytes, *options: str) -> bytes:
    return subprocess.run(
        ["zstd", "--stdout", *options], input=data, stdout=subprocess.PIPE, check=True
    ).stdout
