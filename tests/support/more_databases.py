"""MariaDB, the ODBC drivers and MongoDB, behind the interface of the other databases."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import pymongo
import pymysql
from pymysql.constants import CLIENT

from mariadb_server import MariadbServer
from postgres_server import HOST
from support.databases import Database, PostgresDatabase, Row, SqliteDatabase, quote
from support.servers import find_server, running
from support.waiting import wait_until


class MariadbDatabase(Database):
    """It takes the standard SQL that the contract suite is written in."""

    engine = "mysql"
    blob_type = "longblob"

    def __init__(self, name: str, server: MariadbServer, database: str) -> None:
        self.server, self.schema = server, database
        super().__init__(name, server.url(database))

    def connect(self) -> Any:
        connection = pymysql.connect(
            host=HOST,
            port=self.server.port,
            user="root",
            database=self.schema,
            autocommit=True,
            sql_mode="ANSI_QUOTES,STRICT_ALL_TABLES,PIPES_AS_CONCAT",
            client_flag=CLIENT.MULTI_STATEMENTS,
        )
        connection.cursor().execute("SET max_recursive_iterations = 10000000, time_zone = '+00:00'")
        return connection

    def execute(self, script: str) -> None:
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(script)
            while cursor.nextset():
                pass

    def rows(self, query: str, *parameters: object) -> list[Row]:
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(query.replace("%", "%%").replace("?", "%s"), parameters)
            return list(cursor.fetchall())

    def create(self, table: str, columns: str, rows: Any = ()) -> None:
        columns = re.sub(r"\btext\b", "varchar(99)" if "UNIQUE" in columns else "longtext", columns)
        columns = re.sub(
            r"(CONSTRAINT \w+ CHECK)", r", \1", re.sub(r"(REFERENCES \w+)(?! ?\(|\w)", r"\1 (id)", columns)
        )
        super().create(table, columns, rows)

    def fill(self, table: str, count: int, values: str) -> None:
        self.execute(
            f"INSERT INTO {quote(table)} SELECT {values} FROM (SELECT seq AS n FROM seq_1_to_{count}) numbers"
        )

    def tables(self) -> list[str]:
        return sorted(name for name, kind in self.rows("SHOW FULL TABLES") if kind != "VIEW")

    def column_types(self, table: str) -> dict[str, str]:
        return {row[0]: row[1] for row in self.rows(f"SHOW COLUMNS FROM {quote(table)}")}

    def primary_key(self, table: str) -> list[str]:
        return [row[4] for row in self.rows(f"SHOW INDEX FROM {quote(table)}") if row[2] == "PRIMARY"]

    def indexes(self, table: str) -> list[str]:
        return sorted({row[2] for row in self.rows(f"SHOW INDEX FROM {quote(table)}")})

    def lock_statements(self, table: str, against_readers: bool) -> list[str]:
        return [f"LOCK TABLES {quote(table)} {'WRITE' if against_readers else 'READ'}"]


def through_odbc(db: Database) -> Database:
    """spoolfs then reaches it through Debian's ODBC driver, and the test through its own client."""
    if isinstance(db, SqliteDatabase):
        keys = f"Driver=SQLite3;Database={db.path}"
    elif isinstance(db, PostgresDatabase):
        keys = f"Driver=PostgreSQL Unicode;Server={HOST};Port={db.server.port};Database={db.database}"
        keys += ";UID=postgres"
    else:
        assert isinstance(db, MariadbDatabase)
        keys = f"Driver=MariaDB Unicode;Server={HOST};Port={db.server.port};Database={db.schema};UID=root"
    db.route = f"odbc:{keys}"
    return db


class Mongo:
    """A database on a server, with its client's view as `collections`."""

    def __init__(self, port: int, database: str) -> None:
        self.client: Any = pymongo.MongoClient(HOST, port, directConnection=True, tz_aware=True)
        self.collections = self.client[database]
        self.argument = f"docs=mongodb://{HOST}:{port}/{database}?directConnection=true"
        self.folder = f"docs/{database}"

    def documents(self, collection: str) -> list[Any]:
        return list(self.collections[collection].find(sort=[("_id", 1)]))

    def close(self) -> None:
        self.client.drop_database(self.collections)
        self.client.close()


class MongoDatabase(Database):
    """Collections as tables, for the part of the contract suite that needs no SQL. It borrows SQLite to read
    definitions and make rows, and keeps each definition where the driver does."""

    engine = "mongodb"
    blob_type = "bytea"

    def __init__(self, name: str, mongo: Mongo) -> None:
        self.mongo, self.schema = mongo, mongo.collections.name
        self.names: dict[str, list[str]] = {}  # a replace from JSON Lines leaves no definition
        super().__init__(name, mongo.argument.partition("=")[2])

    def connect(self) -> Any:
        return sqlite3.connect(":memory:")

    def create(self, table: str, columns: str, rows: Any = ()) -> None:
        definition = f"spoolfs 1\nCREATE TABLE rows ({columns});"
        collection = self.mongo.collections.create_collection(
            table, validator={"$jsonSchema": {"description": definition}}
        )
        if key := self.primary_key(table):
            collection.create_index([(name, 1) for name in key], unique=True)
        self.names[table] = list(self.column_types(table))
        self._insert(table, rows)

    def fill(self, table: str, count: int, values: str) -> None:
        numbers = f"WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT {count})"
        self._insert(table, list(self.connection.execute(f"{numbers} SELECT {values} FROM numbers")))

    def contents(self, table: str) -> list[Row]:
        names = self.names.get(table) or list(self.column_types(table))
        documents = list(self.mongo.collections[table].find({}, {"_id": False}, sort=[(names[0], 1)]))
        assert all(set(document) <= set(names) for document in documents)
        return [tuple(document.get(name) for name in names) for document in documents]

    def clear(self, table: str) -> None:
        self.mongo.collections[table].delete_many({})

    def tables(self) -> list[str]:
        return sorted(self.mongo.collections.list_collection_names())

    def column_types(self, table: str) -> dict[str, str]:
        return {name: kind for name, kind, _ in self._columns(table)}

    def primary_key(self, table: str) -> list[str]:
        return [name for name, _, is_key in self._columns(table) if is_key]

    def indexes(self, table: str) -> list[str]:
        return sorted(self.mongo.collections[table].index_information())

    def execute(self, script: str) -> None:
        raise NotImplementedError("MongoDB has no SQL")

    def rows(self, query: str, *parameters: object) -> list[Row]:
        raise NotImplementedError("MongoDB has no SQL")

    def lock_statements(self, table: str, against_readers: bool) -> list[str]:
        raise NotImplementedError("MongoDB has no locks")

    def close(self) -> None:
        super().close()
        self.mongo.close()

    def _columns(self, table: str) -> list[Row]:
        kept = self.mongo.collections[table].options()["validator"]["$jsonSchema"]["description"]
        self.connection.executescript("DROP TABLE IF EXISTS rows;" + kept.partition("\n")[2])
        return list(self.connection.execute("SELECT name, type, pk FROM pragma_table_info('rows')"))

    def _insert(self, table: str, rows: Any) -> None:
        if documents := [dict(zip(self.names[table], row)) for row in rows]:
            self.mongo.collections[table].insert_many(documents)


@contextmanager
def mongo_server(folder: Path, port: int, is_replica_set: bool) -> Iterator[None]:
    command = [find_server("mongod"), "--dbpath", folder, "--bind_ip", HOST, "--port", port, "--nounixsocket"]
    command += ["--wiredTigerCacheSizeGB", "2", *(["--replSet", "one"] if is_replica_set else [])]
    # It would call statfs on every mount each second, which wakes other tests' daemons and keeps them busy.
    command += ["--setParameter", "diagnosticDataCollectionEnabled=false"]
    with running(command, port, folder / "log", {"PATH": "/usr/bin"}), closing(
        Mongo(port, "none").client
    ) as client:
        if is_replica_set:
            client.admin.command(
                "replSetInitiate", {"_id": "one", "members": [{"_id": 0, "host": f"{HOST}:{port}"}]}
            )
            wait_until(lambda: client.admin.command("hello")["isWritablePrimary"], "it is the primary")
        yield
