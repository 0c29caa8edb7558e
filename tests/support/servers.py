"""Runs a server that is not installed everywhere, for the length of a test."""

import os
import shutil
import signal
import socket
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from postgres_server import HOST
from support.sandbox import ROOT
from support.waiting import wait_until

SERVERS = ROOT / "build/servers"


def find_server(name: str) -> str:
    """Skips the test if it is missing, except under `scripts/test --all`."""
    path = shutil.which(
        name,
        path=f"{SERVERS}/conda/bin:{SERVERS}/mongo/bin:{SERVERS}/usr/sbin:{os.environ['PATH']}:/usr/sbin",
    )
    assert path or not os.environ.get("SPOOLFS_TEST_ALL"), f"{name} is not installed"
    return path or pytest.skip(f"{name} is not installed: run scripts/test --all")


def is_listening(port: int) -> bool:
    with suppress(OSError), socket.create_connection((HOST, port)):
        return True
    return False


@contextmanager
def running(
    command: Sequence[object], ready: int | Path, log: Path, env: Mapping[str, str]
) -> Iterator[None]:
    """`ready` is the port that it listens on, or a socket that it makes."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            ["setpriv", "--pdeathsig=KILL", *map(str, command)],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=log.parent,
            env=env,
            start_new_session=True,
        )
    try:
        wait_until(
            lambda: process.poll() is not None
            or (ready.exists() if isinstance(ready, Path) else is_listening(ready)),
            f"{command[0]} starts",
        )
        assert process.poll() is None, log.read_text()
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
