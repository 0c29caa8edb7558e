"""The fixtures that every test file can ask for. Their workings are in support/."""

import itertools
import os
import shutil
import signal
import threading
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from mariadb_server import MariadbServer
from postgres_server import PASSWORD_ROLE, PostgresServer, free_port
from support.background import Background
from support.databases import PostgresDatabase, SqliteDatabase
from support.more_databases import MariadbDatabase, Mongo, MongoDatabase, mongo_server, through_odbc
from support.mounts import MountFactory
from support.sandbox import ROOT, Sandbox, binary_is_sanitized
from support.servers import find_server
from support.ssh import start_sshd

# These have every feature. Each, and each that only the contract suite lists, has a `new_ENGINE` fixture.
ENGINES = ["sqlite", "postgres"]

THROWAWAY_SERVER = {
    "fsync": "off",
    "synchronous_commit": "off",
    "full_page_writes": "off",
    "wal_level": "minimal",
    "max_wal_senders": "0",
    "autovacuum": "off",
    "shared_buffers": "32MB",
    "max_locks_per_transaction": "256",
}

database_numbers = itertools.count(1)


def pytest_configure():
    os.umask(0o022)
    # Under nohup, the writers that tests hang up on would inherit its deafness.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    for name in [name for name in os.environ if name.startswith("PG")]:
        del os.environ[name]


def runs_under_sanitizers(item):
    engine = item.callspec.params.get("db") if hasattr(item, "callspec") else None
    is_repeat = item.get_closest_marker("engine_neutral") and engine in ENGINES[1:]
    return not (is_repeat or item.get_closest_marker("release_only"))


def pytest_collection_modifyitems(config, items):
    if binary_is_sanitized():
        left_out = [item for item in items if not runs_under_sanitizers(item)]
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]


@pytest.fixture
def sandbox(tmp_path):
    """The test's folder and environment. A sanitizer's report on anything run in it fails the test."""
    sandbox = Sandbox(tmp_path)
    yield sandbox
    if reports := sandbox.sanitizer_reports():
        pytest.fail("\n".join(reports), pytrace=False)


@pytest.fixture
def sh(sandbox):
    return sandbox.sh


@pytest.fixture
def spoolfs(sandbox):
    return sandbox.spoolfs


@pytest.fixture
def mount(sandbox, request):
    factory = MountFactory(sandbox)

    # The time limit is a signal, and a call stuck in the mount sees no signal until its daemon is gone.
    marker = request.node.get_closest_marker("timeout")
    time_limit = float(marker.args[0] if marker else request.config.getini("timeout"))
    watchdog = threading.Timer(time_limit + 1, factory.kill_all)
    watchdog.daemon = True
    watchdog.start()

    yield factory

    with ExitStack() as cleanup:
        cleanup.callback(watchdog.cancel)
        for mounted in factory.mounts:
            cleanup.callback(mounted.close)


@pytest.fixture
def start(sandbox, mount):
    """Runs scripts beside the test: start(SCRIPT, ARGUMENT...). They end before the mounts do."""
    with ExitStack() as cleanup:
        yield lambda *arguments: cleanup.enter_context(closing(Background(sandbox, *arguments)))


@pytest.fixture
def sshd(sandbox, mount):
    """A private ssh server, which ends before the mounts do."""
    with closing(start_sshd(sandbox)) as server:
        yield server


@pytest.fixture(scope="session")
def postgres_server():
    """Shared by the tests of one worker: never stop or freeze it."""
    with PostgresServer(THROWAWAY_SERVER) as server:
        yield server


@pytest.fixture(scope="session")
def postgres_admin(postgres_server):
    with closing(PostgresDatabase("admin", postgres_server, "postgres")) as admin:
        yield admin


@pytest.fixture(scope="session")
def password(postgres_admin):
    """The password of PASSWORD_ROLE, an ordinary role that the shared server does not take on trust."""
    secret = "open-sesame-7391"
    postgres_admin.execute(f"CREATE ROLE {PASSWORD_ROLE} LOGIN PASSWORD '{secret}'")
    return secret


@pytest.fixture
def new_postgres(postgres_admin):
    """Makes empty databases on the shared server: new_postgres(SOURCE_NAME)."""
    with ExitStack() as cleanup:

        def create(name):
            database = f"test_{next(database_numbers)}"
            postgres_admin.execute(f"CREATE DATABASE {database}")
            cleanup.callback(postgres_admin.execute, f"DROP DATABASE {database} WITH (FORCE)")
            return cleanup.enter_context(closing(PostgresDatabase(name, postgres_admin.server, database)))

        yield create


@pytest.fixture
def new_sqlite(tmp_path):
    """Makes databases in the test's folder: new_sqlite(SOURCE_NAME), or with copy_of=PATH."""
    with ExitStack() as cleanup:

        def create(name, copy_of=None):
            path = tmp_path / f"{name}.db"
            if copy_of:
                shutil.copyfile(copy_of, path)
            return cleanup.enter_context(closing(SqliteDatabase(name, path)))

        yield create


@pytest.fixture(scope="session")
def mariadb_server():
    """Shared by the tests of one worker. The ODBC drivers are installed along with it."""
    find_server("mariadbd")
    with MariadbServer(
        "--innodb-flush-log-at-trx-commit=0",
        "--character-set-server=utf8mb4",
        "--default-time-zone=+05:00",
        "--debug-no-sync",
        "--innodb-file-per-table=0",
        "--innodb-log-file-size=32M",
    ) as server:
        yield server


@pytest.fixture
def new_mysql(mariadb_server):
    with ExitStack() as cleanup:

        def create(name):
            database = f"test_{next(database_numbers)}"
            mariadb_server.run(f"CREATE DATABASE {database}")
            cleanup.callback(mariadb_server.run, f"SET foreign_key_checks = 0; DROP DATABASE {database}")
            return cleanup.enter_context(closing(MariadbDatabase(name, mariadb_server, database)))

        yield create


@pytest.fixture(scope="session")
def replica_set(tmp_path_factory):
    """The port of a MongoDB that the tests of one worker share."""
    port = free_port()
    with mongo_server(tmp_path_factory.mktemp("mongo"), port, True):
        yield port


@pytest.fixture
def new_mongodb(replica_set):
    with ExitStack() as cleanup:
        yield lambda name: cleanup.enter_context(
            closing(MongoDatabase(name, Mongo(replica_set, f"test_{next(database_numbers)}")))
        )


@pytest.fixture
def odbc_drivers(sandbox, mariadb_server):
    """Debian's list, less the log that PostgreSQL's driver would leave in /tmp for each process."""
    listed = Path("/etc/odbcinst.ini").read_text()
    (sandbox.home / "odbcinst.ini").write_text(listed.replace("CommLog=1", "CommLog=0"))
    sandbox.env["ODBCSYSINI"] = str(sandbox.home)


@pytest.fixture
def new_odbc_sqlite(new_sqlite, odbc_drivers):
    return lambda name: through_odbc(new_sqlite(name))


@pytest.fixture
def new_odbc_postgres(new_postgres, odbc_drivers):
    return lambda name: through_odbc(new_postgres(name))


@pytest.fixture
def new_odbc_mysql(new_mysql):
    return lambda name: through_odbc(new_mysql(name))


@pytest.fixture
def sqlite(new_sqlite):
    return new_sqlite("shop")


@pytest.fixture
def postgres(new_postgres):
    return new_postgres("pg")


@pytest.fixture
def disposable_postgres():
    """A database on a server of its own, `.server`, which the test may stop, restart or freeze."""
    with PostgresServer({**THROWAWAY_SERVER, "synchronous_commit": "on"}) as server:
        with closing(PostgresDatabase("pg", server, "postgres")) as database:
            yield database


@pytest.fixture(params=ENGINES)
def db(request):
    """An empty database of each engine in turn, mounted as "db"."""
    return request.getfixturevalue(f"new_{request.param}")("db")


@pytest.fixture(params=ENGINES)
def other_db(request):
    """A second database, mounted as "other". With `db`, it gives every pair of engines."""
    return request.getfixturevalue(f"new_{request.param}")("other")


@pytest.fixture(scope="session")
def sample_data():
    folder = Path(os.environ.get("SPOOLFS_SAMPLE_DATA", ROOT.parent / "shared/data"))
    if not folder.is_dir():
        pytest.skip("no public sample data: set SPOOLFS_SAMPLE_DATA")
    return folder.resolve()
