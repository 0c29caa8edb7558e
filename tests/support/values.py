"""Seeded generators of values that are easy to get wrong, and exact views of what a table stores."""

import math
import struct
from random import Random

from support.databases import Database, Row, quote

# Text that a reader could take for NULL, a number, a blob, a time, JSON, or a part of the file's syntax.
AWKWARD_TEXT = [
    *("", " ", "  a ", "\t", "\n", "\r", "\r\n", "a\nb", '"', '""', 'a"b', '"a"', ",", ";", "|", "a;b", "'"),
    *(
        "\\",
        "\\.",
        "\\N",
        "\\n",
        "\\x",
        "\\x00ff",
        "\\xzz",
        "NULL",
        "null",
        "NA",
        "\ufeff",
        "\ufeffa",
        "sep=;",
    ),
    *("0", "-0", "007", "+1", "1.0", "1.50", "1e5", "1e+5", ".5", "5.", " 1", "0x10", "12345678901234567890"),
    *("NaN", "Infinity", "-Infinity", "inf", "true", "FALSE", "t", "yes", "infinity", "=1+1", "v", "id"),
    *("2021-01-31", "2021-01-31T12:00:00", "2021-01-31 12:00:00+02", "31/01/2021", "03/04/2024", "12:00"),
    *("{}", "[]", "{1,2}", "[1, 2]", '{"a": 1}', '{"$blob":"00"}', '{"$text":"a"}', '{"$real":"NaN"}'),
    *("é", "日本語", "😀", "\u2028", "\u0085", "\x01\x1f\x7f", "\U0010ffff"),
]

AWKWARD_REALS = [
    *(
        0.0,
        -0.0,
        1.0,
        -1.5,
        0.1,
        0.1 + 0.2,
        1e15,
        1e16,
        1e21,
        1e22,
        1e23,
        1e-7,
        2.0**53,
        2.0**63,
        -(2.0**63),
    ),
    *(5e-324, 2.2250738585072014e-308, 1.7976931348623157e308, math.inf, -math.inf),
]


def random_text(random: Random) -> str:
    return "".join(random.choices(AWKWARD_TEXT, k=random.choice([1, 1, 1, 2, 5])))


def random_bytes(random: Random) -> bytes:
    return random.randbytes(random.choice([0, 1, 2, 40]))


def random_integer(random: Random, bits: int = 64) -> int:
    edge: int = 2 ** (random.choice([bits, random.randint(1, bits)]) - 1)
    return random.choice([-edge, edge - 1, random.randrange(-edge, edge)])


def random_real(random: Random, bits: int = 64) -> float:
    """Never NaN."""
    (real,) = struct.unpack("d" if bits == 64 else "f", random.randbytes(bits // 8))
    if bits == 64 and random.random() < 0.3:
        return random.choice(AWKWARD_REALS)
    return 0.5 if math.isnan(real) else float(real)


def random_decimal(random: Random, whole: int, scale: int) -> str:
    sign = random.choice(["", "-"])
    fraction = "".join(random.choices("0123456789", k=random.randint(0, scale)))
    return f"{sign}{random.randrange(10 ** random.randint(0, whole))}.{fraction}".rstrip(".")


def stored(db: Database, table: str) -> list[Row]:
    """The rows in a fixed order, in a form that tells 1 from 1.0 and '1', and 1.5 from 1.50."""
    if db.engine == "postgres":
        return sorted(db.rows(f"SELECT whole::text FROM {quote(table)} whole"))
    return sorted(tuple(map(repr, row)) for row in db.rows(f"SELECT * FROM {quote(table)}"))
