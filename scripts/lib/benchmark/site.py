"""Where the measurements happen: the databases, the input files and a folder for output."""

import csv
import shlex
import shutil
import sqlite3
import subprocess
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from benchmark.shapes import Kind, Shape
from postgres_server import PostgresServer
from ssh_server import SshServer

# Durability keeps its defaults. These only keep background work out of the timed part, and scans in order.
SERVER_SETTINGS = {"max_wal_size": "8GB", "autovacuum": "off", "synchronize_seqscans": "off"}

# Makes COPY pass JSON through untouched: neither character can occur in it.
RAW_LINES = r"(FORMAT csv, QUOTE E'\x01', DELIMITER E'\x02')"

csv.field_size_limit(1 << 30)


def sqlite_value(kind: Kind, field: str) -> object:
    if field == "":
        return None
    if kind is Kind.BOOLEAN:
        return field == "t"
    return float(field) if kind in (Kind.FLOAT, Kind.DECIMAL) else field


class Site:
    """Commands run in `folder`, where these names mean the following.

    data/TABLE.csv, data/TABLE.jsonl   the rows, as input for loads
    data/source.db                     the same rows in SQLite
    target.db                          empty tables
    out/                               what exports write
    hosts                              a config file in which "here" is the sshd

    PostgreSQL has the rows in the database "source", and empty tables in "target" and "indexed".
    """

    def __init__(
        self, folder: Path, server: PostgresServer, sshd: SshServer, shape: Shape, rows: int
    ) -> None:
        self.folder = folder
        self.server = server
        self.sshd = sshd
        self.shape = shape
        self.rows = shape.rows_per_table(rows)
        self.data = folder / "data"
        self.out = folder / "out"

    def for_each_table(self, template: str) -> str:
        return "".join(template.replace("TABLE_NAME", table) + "\n" for table in self.shape.tables)

    def psql_command(self, database: str) -> str:
        return shlex.join(self.server.psql_command(database))

    def prepare(self, store: Path) -> None:
        """Generates the input files in `store`, unless an earlier run has left them there."""
        store.mkdir(parents=True, exist_ok=True)
        self.data.symlink_to(store)
        (self.folder / "hosts").write_text(self.sshd.host_group("here"))
        self.out.mkdir()
        self._create_tables()

        complete = store / "complete"
        recipe = repr((self.shape, self.rows))
        if complete.exists() and complete.read_text() == recipe:
            self._in_source(rf"\copy TABLE_NAME FROM '{self.data}/TABLE_NAME.csv' (FORMAT csv, HEADER)")
        else:
            complete.unlink(missing_ok=True)
            self._generate_files()
            self._generate_sqlite()
            complete.write_text(recipe)
        self._in_source("ALTER TABLE TABLE_NAME ADD PRIMARY KEY (id);")
        self.server.psql("source", "VACUUM (FREEZE, ANALYZE)")

    def reset(self) -> None:
        """Empties every target, and flushes the last run's writes so that the next does not pay for them."""
        shutil.rmtree(self.out)
        self.out.mkdir()
        for database in ("target", "indexed"):
            self.server.psql(database, f"TRUNCATE {', '.join(self.shape.tables)}")
        with closing(sqlite3.connect(self.folder / "target.db")) as target:
            target.executescript(f"BEGIN; {self.for_each_table('DELETE FROM TABLE_NAME;')} COMMIT; VACUUM")
        self.server.psql("target", "CHECKPOINT")
        subprocess.run(["sync", "--file-system", self.folder], check=True)

    def _in_source(self, template: str) -> None:
        self.server.psql("source", f"BEGIN;\n{self.for_each_table(template)}COMMIT;")

    def _create_tables(self) -> None:
        tables = self.for_each_table(f"CREATE TABLE TABLE_NAME ({self.shape.postgres_columns()});")
        for database in ("source", "target", "indexed"):
            self.server.psql("postgres", f"CREATE DATABASE {database}")
            self.server.psql(database, tables)
        for column in self.shape.columns[:3]:
            self.server.psql("indexed", self.for_each_table(f"CREATE INDEX ON TABLE_NAME ({column.name});"))

        tables = self.for_each_table(f"CREATE TABLE TABLE_NAME ({self.shape.sqlite_columns()});")
        with closing(sqlite3.connect(self.folder / "target.db")) as target:
            target.executescript(f"BEGIN; {tables} COMMIT")

    def _generate_files(self) -> None:
        values = ", ".join(column.expression for column in self.shape.columns)
        self._in_source(
            f"INSERT INTO TABLE_NAME SELECT {values} FROM generate_series(1::bigint, {self.rows}) n;"
        )
        self._in_source(rf"\copy TABLE_NAME TO '{self.data}/TABLE_NAME.csv' (FORMAT csv, HEADER)")
        self._in_source(
            rf"\copy (SELECT row_to_json(r) FROM TABLE_NAME r) TO '{self.data}/TABLE_NAME.jsonl' {RAW_LINES}"
        )

    def _generate_sqlite(self) -> None:
        path = self.data / "source.db"
        path.unlink(missing_ok=True)
        placeholders = ", ".join("?" * len(self.shape.columns))
        with closing(sqlite3.connect(path)) as source:
            source.execute("BEGIN")
            for table in self.shape.tables:
                source.execute(f"CREATE TABLE {table} ({self.shape.sqlite_columns()}, PRIMARY KEY (id))")
                source.executemany(f"INSERT INTO {table} VALUES ({placeholders})", self._sqlite_rows(table))
            source.commit()

    def _sqlite_rows(self, table: str) -> Iterable[list[object]]:
        kinds = [column.kind for column in self.shape.columns]
        with open(self.data / f"{table}.csv", newline="", encoding="utf-8") as file:
            next(file)
            for row in csv.reader(file):
                yield [sqlite_value(kind, field) for kind, field in zip(kinds, row)]
