"""Takes the command blocks out of a Markdown page, and runs them as a reader would."""

import functools
import os
import re
import select
import signal
import textwrap
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from postgres_server import HOST, SUPERUSER
from support.commands import Result
from support.databases import PostgresDatabase, SqliteDatabase
from support.mounts import EXIT_SECONDS, is_mounted
from support.sandbox import BINARY, ROOT, Sandbox

Test = Callable[..., None]

HEADING_OR_BLOCK = re.compile(
    r"""^\#+\ (?P<heading>.*)
      | ^\ *(?P<fence>```|~~~).*\n (?P<fenced>(?:.*\n)*?) \ *(?P=fence)
      | (?P<indented>^(?:\ {4}|\t).*\n (?:\n*(?:\ {4}|\t).*\n)*)""",
    re.MULTILINE | re.VERBOSE,
)


class Page:
    def __init__(self, text: str) -> None:
        self.text = text
        self.blocks: dict[str, list[str]] = {}  # by the heading that they are under
        self._claimed: set[str] = set()

        heading = ""
        for match in HEADING_OR_BLOCK.finditer(text + "\n"):
            if match["heading"]:
                heading = match["heading"]
            else:
                block = match["indented"] or match["fenced"]
                self.blocks.setdefault(heading, []).append(textwrap.dedent(block))

    def runs(self, heading: str, but: int | None = None) -> Callable[[Test], Test]:
        """Marks a test that fails unless its `reader` has run each block under the heading with success."""
        blocks = [block for number, block in enumerate(self.blocks[heading]) if number != but]
        self._claimed.update(blocks)

        def decorate(test: Test) -> Test:
            @functools.wraps(test)
            def checked(**fixtures: Any) -> None:
                test(**fixtures)
                missed = [block for block in blocks if block not in fixtures["reader"].succeeded]
                assert not missed, f"never ran: {missed}"

            return checked

        return decorate

    def unclaimed(self) -> list[str]:
        return [block for blocks in self.blocks.values() for block in blocks if block not in self._claimed]


class Reader:
    """Someone with an empty home folder, `shop.sqlite`, and an empty PostgreSQL database `sales`."""

    def __init__(self, sandbox: Sandbox, admin: PostgresDatabase) -> None:
        self.succeeded: set[str] = set()
        self._sandbox = sandbox
        self._admin = admin
        self._databases_before = self.databases()
        self._connections = ExitStack()

        self.bin = sandbox.path / "build"
        self.bin.mkdir()
        (self.bin / "spoolfs").symlink_to(BINARY)
        sandbox.env.update(
            PATH=f"{self.bin}:{sandbox.env['PATH']}",
            PGHOST=HOST,
            PGPORT=str(admin.server.port),
            PGUSER=SUPERUSER,
        )

        self.shop = self.sqlite("shop.sqlite")
        self.shop.execute((ROOT / "scripts/lib/sample_shop.sql").read_text())
        admin.execute("CREATE DATABASE sales")
        self.sales = self.postgres("sales")

    def databases(self) -> set[str]:
        return {name for (name,) in self._admin.rows("SELECT datname FROM pg_database")}

    def postgres(self, name: str) -> PostgresDatabase:
        return self._connections.enter_context(closing(PostgresDatabase(name, self._admin.server, name)))

    def sqlite(self, name: str) -> SqliteDatabase:
        return self._connections.enter_context(closing(SqliteDatabase(name, self._sandbox.path / name)))

    def run(self, block: str) -> Result:
        result = self._sandbox.run("bash", "-e", "-c", block)
        self.succeeded.add(block)
        return result

    def fail(self, block: str) -> Result:
        """Without -e, as when it is pasted into a terminal: the block itself has to stop."""
        return failed(self._sandbox.run("bash", "-c", block, check=False))

    def run_in_cron(self, line: str) -> Result:
        """As cron does: in sh, in the home folder, with next to no environment."""
        match = re.fullmatch(r"(?:[\d*,/-]+ ){5}([^%\n]+)\n", line)
        assert match, f"not a crontab line: {line}"
        home = self._sandbox.home
        bare = ["env", "-i", "-C", home, f"HOME={home}", "PATH=/usr/bin:/bin"]
        result = self._sandbox.run(*bare, "/bin/sh", "-c", match[1], check=False)
        if result.status == 0:
            self.succeeded.add(line)
        return result

    def close(self) -> None:
        with ExitStack() as cleanup:
            for name in self.databases() - self._databases_before:
                cleanup.callback(self._admin.execute, f"DROP DATABASE {name} WITH (FORCE)")
            cleanup.callback(self._connections.close)
            for daemon in self._open_daemons():
                cleanup.callback(await_exit, daemon)
            for folder in (self._sandbox.path / "mnt", self._sandbox.home / "mnt"):
                if is_mounted(folder):
                    cleanup.callback(self._sandbox.run, "fusermount3", "-u", "-z", folder)

    def _open_daemons(self) -> list[int]:
        """A pidfd for each spoolfs that the blocks left running, known by this test's home folder."""
        home = b"HOME=" + bytes(self._sandbox.home)
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if os.readlink(process / "exe") == str(BINARY):
                    if home in (process / "environ").read_bytes().split(b"\0"):
                        found.append(os.pidfd_open(int(process.name)))
        return found


def failed(result: Result) -> Result:
    assert result.status != 0, f"it succeeded: {result}"
    return result


def await_exit(pidfd: int) -> None:
    ended = select.select([pidfd], [], [], EXIT_SECONDS)[0]
    if not ended:
        signal.pidfd_send_signal(pidfd, signal.SIGKILL)
    os.close(pidfd)
    assert ended, "the daemon outlived its mount"
