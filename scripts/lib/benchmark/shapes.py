"""The shapes of data to measure, so that nothing is tuned to one of them.

Values are functions of the row number n: the same on every run, and free of what a peer cannot carry
(the sqlite3 shell has no CSV form for blobs, and does not tell NULL from the empty string on import).
"""

from dataclasses import dataclass
from enum import Enum


class Kind(Enum):
    """A column's type in PostgreSQL and in SQLite."""

    INTEGER = ("integer", "INTEGER")
    BIGINT = ("bigint", "INTEGER")
    DECIMAL = ("numeric(12, 2)", "NUMERIC(12, 2)")
    FLOAT = ("double precision", "REAL")
    BOOLEAN = ("boolean", "BOOLEAN")
    DATE = ("date", "DATE")
    TIMESTAMP = ("timestamp", "DATETIME")
    TIMESTAMPTZ = ("timestamptz", "DATETIME")
    UUID = ("uuid", "TEXT")
    TEXT = ("text", "TEXT")


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    expression: str  # PostgreSQL's SQL, over n


@dataclass(frozen=True)
class Shape:
    description: str
    columns: list[Column]  # the first is an ascending key named id; the first three can be indexed
    row_weight: int = 1  # how many of --rows one row counts for, to keep the shapes' sizes alike
    table_count: int = 1

    @property
    def tables(self) -> list[str]:
        return ["t"] if self.table_count == 1 else [f"t{number:04}" for number in range(self.table_count)]

    def rows_per_table(self, requested: int) -> int:
        return max(requested // (self.row_weight * self.table_count), 1)

    def postgres_columns(self) -> str:
        return ", ".join(f"{column.name} {column.kind.value[0]}" for column in self.columns)

    def sqlite_columns(self) -> str:
        return ", ".join(f"{column.name} {column.kind.value[1]}" for column in self.columns)


def scattered(salt: int, bound: int) -> str:
    """A whole number below `bound` that looks random."""
    return f"((hashint8extended(n, {salt}) & 9223372036854775807) % {bound})"


def one_of(salt: int, *words: str) -> str:
    listed = ", ".join(f"'{word}'" for word in words)
    return f"(ARRAY[{listed}])[1 + {scattered(salt, len(words))}]"


def prose(salt: int) -> str:
    sentence = one_of(
        salt,
        'She said "déjà vu", and left. ',
        "Größe, Maß und Gewicht stimmen überein. ",
        "A plain sentence with nothing to escape. ",
        "東京から大阪まで。 ",
        "El niño pidió piña, café y azúcar. ",
    )
    return f"repeat({sentence}, 1 + {scattered(salt + 100, 8)}::integer) || n"


ID = Column("id", Kind.BIGINT, "n")

MIXED = [
    ID,
    Column("customer", Kind.INTEGER, scattered(1, 100_000)),
    Column("email", Kind.TEXT, f"'user' || {scattered(2, 10_000_000)} || '@example.com'"),
    Column("quantity", Kind.INTEGER, scattered(3, 100)),
    Column("account", Kind.BIGINT, scattered(4, 10**15)),
    Column("price", Kind.DECIMAL, f"{scattered(5, 1_000_000)} / 100.0"),
    Column("discount", Kind.DECIMAL, f"CASE WHEN n % 4 = 0 THEN {scattered(6, 5000)} / 100.0 END"),
    Column("weight", Kind.FLOAT, f"{scattered(7, 1_000_000)} / 1000::float8"),
    Column("score", Kind.FLOAT, f"{scattered(8, 10**12)} / 999999999989::float8"),
    Column("paid", Kind.BOOLEAN, f"{scattered(9, 3)} > 0"),
    Column("due", Kind.DATE, f"date '2015-01-01' + {scattered(10, 3650)}::integer"),
    Column("placed", Kind.TIMESTAMP, f"timestamp '2020-01-01' + {scattered(11, 10**8)} * interval '1 s'"),
    Column(
        "seen", Kind.TIMESTAMPTZ, f"timestamptz '2020-01-01Z' + {scattered(12, 10**11)} * interval '1 ms'"
    ),
    Column("token", Kind.UUID, "md5(n::text)::uuid"),
    Column("status", Kind.TEXT, one_of(13, "new", "packed", "shipped", "returned")),
    Column("note", Kind.TEXT, one_of(14, "leave at the door", "ring twice, then wait", 'the "blue" café')),
]

SHAPES = {
    "mixed": Shape("16 columns of mixed types", MIXED),
    "narrow": Shape(
        "three columns of numbers",
        [ID, Column("sensor", Kind.INTEGER, scattered(1, 1000)), MIXED[7]],
    ),
    "text": Shape(
        "wide text with quotes and accents",
        [ID, *(Column(f"text{number}", Kind.TEXT, prose(number)) for number in range(5))],
        row_weight=4,
    ),
    "columns": Shape(
        "200 columns",
        [ID, *(Column(f"c{n}", MIXED[1 + n % 15].kind, MIXED[1 + n % 15].expression) for n in range(199))],
        row_weight=12,
    ),
    "megabytes": Shape(
        "values of a megabyte",
        [
            *MIXED[:3],
            Column(
                "body",
                Kind.TEXT,
                "(SELECT string_agg(md5(n || '-' || part), ' ') FROM generate_series(1, 31775) AS part)",
            ),
        ],
        row_weight=5000,
    ),
    "skewed": Shape(
        "mixed, with all keys but one in a corner of their range",
        [Column("id", Kind.BIGINT, "CASE WHEN n = 1 THEN -1000000000000000 ELSE n END"), *MIXED[1:]],
    ),
    "tables": Shape("1,000 tiny tables", MIXED, row_weight=100, table_count=1000),
}
