"""Runs a user's commands one after another, beside other tasks, and sees how far they have come."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

Command = Sequence[str | Path]


class Task(threading.Thread):
    def __init__(self, commands: Sequence[Command]) -> None:
        super().__init__(daemon=True)
        self.status: int | None = None
        self.stdout = b""
        self.stderr = ""
        self.seconds = 0.0
        self._commands = commands
        self._process: subprocess.Popen[bytes] | None = None

    def run(self) -> None:
        started = time.monotonic()
        for command in self._commands:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={"PATH": os.environ["PATH"], "LC_ALL": "C"},
            )
            self.stdout, stderr = self._process.communicate()
            self.stderr = stderr.decode(errors="replace").strip()
            self.status = self._process.returncode
            if self.status != 0:
                break
        self.seconds = time.monotonic() - started

    def send_signal(self, number: signal.Signals) -> None:
        if self._process:
            self._process.send_signal(number)

    def is_at_work_in(self, mount: Path) -> bool:
        """Whether it has a file of the mount open, or waits for its answer, as a close does for a load."""
        if not self._process or self._process.returncode is not None:
            return False
        about = Path(f"/proc/{self._process.pid}")
        with suppress(OSError):
            return (about / "wchan").read_text() == "request_wait_answer" or any(
                os.readlink(descriptor).startswith(f"{mount}/") for descriptor in (about / "fd").iterdir()
            )
        return False
