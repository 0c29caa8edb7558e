"""The databases as their own clients see them, with no spoolfs in between."""

import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import psycopg2

from postgres_server import PostgresServer
from soak.model import COLUMNS, DEFINITION, Rows, Table, Violation

POSTGRES = "pg"
# SQLite locks and recovers in another way in each journal mode.
SQLITE_MODES = {"lite": "delete", "wal": "wal"}
SCHEMAS = {POSTGRES: "public", **{source: "main" for source in SQLITE_MODES}}
NAMES = ("a", "b", "c", "d")
TABLES = [Table(source, schema, name) for source, schema in SCHEMAS.items() for name in NAMES]

# Only processes are killed, so what has been written need not have reached the disk.
SERVER_SETTINGS = {"fsync": "off", "synchronous_commit": "on", "shared_buffers": "32MB"}
OTHER_CLIENTS = "FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
LOCK_SECONDS = 60


class Databases:
    def __init__(self, folder: Path, server: PostgresServer) -> None:
        self.server = server
        self.files = {source: folder / f"{source}.sqlite" for source in SQLITE_MODES}
        self._postgres = self._connect_to_postgres()

    def close(self) -> None:
        self._postgres.close()

    def start_server(self) -> None:
        self._postgres.close()
        self.server.start()
        self._postgres = self._connect_to_postgres()

    def query(self, source: str, sql: str) -> list[Any]:
        if source == POSTGRES:
            with self._postgres.cursor() as cursor:
                cursor.execute(sql)
                return list(cursor) if cursor.description else []
        # A connection that stayed open would spare the daemon the recovery of a WAL.
        with closing(sqlite3.connect(self.files[source], LOCK_SECONDS, isolation_level=None)) as connection:
            return connection.execute(sql).fetchall()

    def create(self) -> None:
        for source, mode in SQLITE_MODES.items():
            self.query(source, f"PRAGMA journal_mode = {mode}")
        for table in TABLES:
            self.query(table.source, f"CREATE TABLE {table.name} ({DEFINITION})")

    def contents(self) -> Mapping[Table, Rows]:
        return {table: self._rows_of(table) for table in TABLES}

    def connection_states(self) -> list[str]:
        return [state for state, in self.query(POSTGRES, f"SELECT state {OTHER_CLIENTS}")]

    def terminate_backends(self) -> None:
        self.query(POSTGRES, f"SELECT pg_terminate_backend(pid) {OTHER_CLIENTS}")

    def check_files(self) -> None:
        for source in SQLITE_MODES:
            if (verdict := self.query(source, "PRAGMA integrity_check")) != [("ok",)]:
                raise Violation(f"{source} is damaged: {verdict}")

    def _rows_of(self, table: Table) -> Rows:
        found = self.query(table.source, f"SELECT {', '.join(COLUMNS)} FROM {table.name}")
        rows = {row[0]: row for row in found}
        if len(rows) != len(found):
            raise Violation(f"{table} has a key twice")
        return rows

    def _connect_to_postgres(self) -> Any:
        connection = psycopg2.connect(self.server.url("postgres"), options=f"-c lock_timeout={LOCK_SECONDS}s")
        connection.autocommit = True
        return connection
