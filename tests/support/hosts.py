"""Hosts for jobs to run on. Each is an sshd whose spoolfs has sources that the test's own commands lack."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ssh_server import SshServer
from support.cutter import Cutter
from support.databases import Database
from support.sandbox import BINARY, Sandbox
from support.ssh import add_to_config, start_sshd


@dataclass
class Host:
    server: SshServer
    cutter: Cutter

    def runs(self) -> list[Path]:
        """The /proc folders of its spoolfs processes."""
        found = []
        for process in self.server.programs():
            with suppress(OSError):
                if os.readlink(process / "exe") == str(BINARY):
                    found.append(process)
        return found


@contextmanager
def host(sandbox: Sandbox, name: str, *sources: Database, program: object = BINARY) -> Iterator[Host]:
    with closing(start_sshd(sandbox, name=f"ssh-{name}")) as server, closing(Cutter(server.port)) as cutter:
        add_to_config(
            sandbox.env["XDG_CONFIG_HOME"], server.host_group(name, cutter.port) + f"spoolfs = {program}"
        )
        for source in sources:
            add_to_config(server.folder, f"[source {source.name}]\nurl = {source.source}")
        yield Host(server, cutter)
