"""MariaDB, the ODBC drivers and MongoDB, behind the interface of the other databases."""

import re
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
    """spoolfs then reaches it through Debian's ODBC driver, and the test through its own client as before."""
    if isinstance(db, SqliteDatabase):
        keys = f"Driver=SQLite3;Database={db.path}"
    elif isinstance(db, PostgresDatabase):
        keys = f"Driver=PostgreSQL Unicode;Server={HOST};Port={db.server.port};Database={db.database};UID=postgres"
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


@contextmanager
def mongo_server(folder: Path, port: int, is_replica_set: bool) -> Iterator[None]:
    command = [find_server("mongod"), "--dbpath", folder, "--bind_ip", HOST, "--port", port, "--nounixsocket"]
    command += ["--wiredTigerCacheSizeGB", "0.25", *(["--replSet", "one"] if is_replica_set else [])]
    with running(command, port, folder / "log", {"PATH": "/usr/bin"}), closing(
        Mongo(port, "none").client
    ) as client:
        if is_replica_set:
            client.admin.command(
                "replSetInitiate", {"_id": "one", "members": [{"_id": 0, "host": f"{HOST}:{port}"}]}
            )
            wait_until(lambda: client.admin.command("hello")["isWritablePrimary"], "it is the primary")
        yield
