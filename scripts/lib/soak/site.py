"""Everything that a soak runs on, set up and taken down together."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from postgres_server import HOST, SUPERUSER, PostgresServer
from soak.daemon import Daemon
from soak.databases import POSTGRES, SERVER_SETTINGS, TABLES, Databases
from soak.model import Model
from soak.relay import Relay


@dataclass
class Site:
    files: Path  # the inputs and outputs of one round
    databases: Databases
    relay: Relay
    daemon: Daemon
    model: Model

    def clear_files(self) -> None:
        shutil.rmtree(self.files)
        self.files.mkdir()


@contextmanager
def open_site(binary: Path) -> Iterator[Site]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="soak-"))).resolve()
        (folder / "files").mkdir()
        server = stack.enter_context(PostgresServer(SERVER_SETTINGS))
        databases = stack.enter_context(closing(Databases(folder, server)))
        databases.create()
        relay = stack.enter_context(closing(Relay(server.port)))
        sources = [
            f"{POSTGRES}=postgresql://{SUPERUSER}@{HOST}:{relay.port}/postgres",
            *(f"{source}={path}" for source, path in databases.files.items()),
        ]
        daemon = stack.enter_context(closing(Daemon(binary, folder, sources)))
        daemon.start()
        yield Site(folder / "files", databases, relay, daemon, Model({table: {} for table in TABLES}))
