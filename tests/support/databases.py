"""One small interface over every database, through the database's own client library."""

import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import psycopg2

from postgres_server import PostgresServer

Row = tuple[Any, ...]


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Database(ABC):
    """Every statement commits at once. Parameters are written `?` on every engine."""

    engine: str
    schema: str  # the default schema
    blob_type: str
    route: str | None = None  # how spoolfs reaches it, if not as its own client does

    def __init__(self, name: str, source: str) -> None:
        self.name = name  # the source's folder in the mount
        self.source = source  # a path or a URL
        self.connection = self.connect()

    @property
    def argument(self) -> str:
        return f"{self.name}={self.route or self.source}"

    @property
    def folder(self) -> str:
        return f"{self.name}/{self.schema}"

    @abstractmethod
    def connect(self) -> Any:
        """A further DB-API connection in autocommit mode, which the caller closes."""

    @abstractmethod
    def execute(self, script: str) -> None:
        """Runs one or more statements."""

    @abstractmethod
    def rows(self, query: str, *parameters: object) -> list[Row]:
        """Runs one statement; binary values come back as bytes."""

    @abstractmethod
    def tables(self) -> list[str]:
        """The default schema's tables, sorted, without views."""

    @abstractmethod
    def column_types(self, table: str) -> dict[str, str]:
        """Declared types by column name, in the table's order."""

    @abstractmethod
    def primary_key(self, table: str) -> list[str]:
        """The key's columns, in the table's order."""

    @abstractmethod
    def indexes(self, table: str) -> list[str]:
        """Index names, sorted."""

    @abstractmethod
    def lock_statements(self, table: str, against_readers: bool) -> list[str]:
        """They begin a transaction that keeps writers from the table, and fail after a long wait."""

    @contextmanager
    def locked(self, table: str, against_readers: bool = True) -> Iterator[None]:
        """Another client holds the table for the length of the block."""
        with closing(self.connect()) as connection:
            for statement in self.lock_statements(table, against_readers):
                connection.cursor().execute(statement)
            yield

    def value(self, query: str, *parameters: object) -> Any:
        ((value,),) = self.rows(query, *parameters)
        return value

    def count(self, table: str) -> int:
        return int(self.value(f"SELECT count(*) FROM {quote(table)}"))

    def contents(self, table: str) -> list[Row]:
        """All rows, ordered by the first column."""
        return self.rows(f"SELECT * FROM {quote(table)} ORDER BY 1")

    def create(self, table: str, columns: str, rows: Sequence[Row] = ()) -> None:
        self.execute(f"CREATE TABLE {quote(table)} ({columns})")
        for row in rows:
            self.rows(f"INSERT INTO {quote(table)} VALUES ({', '.join('?' * len(row))})", *row)

    def clear(self, table: str) -> None:
        self.execute(f"DELETE FROM {quote(table)}")

    def fill(self, table: str, count: int, values: str) -> None:
        """Inserts `count` rows. `values` is a select list over n, which counts from 1."""
        self.execute(
            f"""WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})
                INSERT INTO {quote(table)} SELECT {values} FROM numbers"""
        )

    def close(self) -> None:
        self.connection.close()


class SqliteDatabase(Database):
    engine = "sqlite"
    schema = "main"
    blob_type = "BLOB"

    def __init__(self, name: str, path: Path) -> None:
        self.path = path
        super().__init__(name, str(path))
        # SQLite leaves a new file empty until something is written.
        if path.stat().st_size == 0:
            self.execute("VACUUM")

    def connect(self) -> Any:
        connection = sqlite3.connect(self.path, isolation_level=None, timeout=30, check_same_thread=False)
        connection.execute("PRAGMA synchronous = OFF")
        return connection

    def execute(self, script: str) -> None:
        self.connection.executescript(script)

    def rows(self, query: str, *parameters: object) -> list[Row]:
        return list(self.connection.execute(query, parameters))

    def tables(self) -> list[str]:
        names = self.rows("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'")
        return sorted(name for (name,) in names)

    def column_types(self, table: str) -> dict[str, str]:
        return {row[0]: row[1] for row in self.rows("SELECT name, type FROM pragma_table_xinfo(?)", table)}

    def primary_key(self, table: str) -> list[str]:
        return [name for (name,) in self.rows("SELECT name FROM pragma_table_xinfo(?) WHERE pk", table)]

    def indexes(self, table: str) -> list[str]:
        return sorted(name for (name,) in self.rows("SELECT name FROM pragma_index_list(?)", table))

    def lock_statements(self, table: str, against_readers: bool) -> list[str]:
        return ["BEGIN EXCLUSIVE" if against_readers else "BEGIN IMMEDIATE"]


class PostgresDatabase(Database):
    engine = "postgres"
    schema = "public"
    blob_type = "bytea"

    def __init__(self, name: str, server: PostgresServer, database: str) -> None:
        self.server = server
        self.database = database
        super().__init__(name, server.url(database))

    def connect(self) -> Any:
        connection = psycopg2.connect(self.source)
        connection.autocommit = True
        return connection

    def reconnect(self) -> None:
        """For after a restart of the server."""
        self.connection.close()
        self.connection = self.connect()

    def execute(self, script: str) -> None:
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(script)

    def rows(self, query: str, *parameters: object) -> list[Row]:
        if parameters:
            query = query.replace("%", "%%").replace("?", "%s")
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(query, parameters or None)
            rows = cursor.fetchall() if cursor.description else []
        return [tuple(bytes(item) if isinstance(item, memoryview) else item for item in row) for row in rows]

    def tables(self) -> list[str]:
        return sorted(
            name for (name,) in self.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        )

    def column_types(self, table: str) -> dict[str, str]:
        query = """SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
                   WHERE attrelid = ?::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
        return {row[0]: row[1] for row in self.rows(query, quote(table))}

    def primary_key(self, table: str) -> list[str]:
        query = """SELECT attname FROM pg_index
                   JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)
                   WHERE indrelid = ?::regclass AND indisprimary ORDER BY attnum"""
        return [name for (name,) in self.rows(query, quote(table))]

    def indexes(self, table: str) -> list[str]:
        return sorted(
            name for (name,) in self.rows("SELECT indexname FROM pg_indexes WHERE tablename = ?", table)
        )

    def lock_statements(self, table: str, against_readers: bool) -> list[str]:
        mode = "ACCESS EXCLUSIVE" if against_readers else "EXCLUSIVE"
        return ["SET lock_timeout = '30s'", "BEGIN", f"LOCK {quote(table)} IN {mode} MODE"]

    def daemon_sessions(self, condition: str = "true") -> int:
        """How many of spoolfs's connections meet a condition on pg_stat_activity."""
        query = """SELECT count(*) FROM pg_stat_activity
                   WHERE datname = current_database() AND application_name = 'spoolfs' AND """
        return int(self.value(query + condition))
