"""The two tables that most tests start from, and what they look like as CSV."""

from support.databases import Database

PEOPLE_COLUMNS = "id integer PRIMARY KEY, name text NOT NULL, city text"
PEOPLE = [(1, "Ada", "London"), (2, "Bo", None), (3, "Cy", "Oslo")]
PEOPLE_CSV = "id,name,city\n1,Ada,London\n2,Bo,\n3,Cy,Oslo\n"

NUMBERED_COLUMNS = "id integer PRIMARY KEY, label text"
_PADDING = "x" * 40


def create_people(db: Database, table: str = "people") -> None:
    db.create(table, PEOPLE_COLUMNS, PEOPLE)


def create_numbered(
    db: Database, count: int, table: str = "numbered", columns: str = NUMBERED_COLUMNS
) -> None:
    """Rows take about 55 bytes each, so 50,000 of them span many batches, pages and FUSE requests."""
    db.create(table, columns)
    db.fill(table, count, f"n, 'row ' || n || ' {_PADDING}'")


def numbered_rows(count: int) -> list[tuple[int, str]]:
    return [(n, f"row {n} {_PADDING}") for n in range(1, count + 1)]


def numbered_csv(count: int) -> str:
    return "id,label\n" + "".join(f"{n},{label}\n" for n, label in numbered_rows(count))
