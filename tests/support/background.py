"""Programs that run beside a test, which feeds, signals and awaits them."""

import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from support.commands import TIME_LIMIT_SECONDS, Result, decode
from support.sandbox import Sandbox
from support.waiting import wait_until


class Background:
    """A bash script in a process group of its own, with a pipe for its input."""

    def __init__(self, sandbox: Sandbox, script: str, *arguments: object) -> None:
        self._stdout = tempfile.TemporaryFile(dir=sandbox.path)
        self._stderr = tempfile.TemporaryFile(dir=sandbox.path)
        self._process = subprocess.Popen(
            [*sandbox.launcher, "bash", "-c", script, "bash", *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=self._stdout,
            stderr=self._stderr,
            cwd=sandbox.path,
            env=sandbox.env,
            start_new_session=True,
        )
        self.pid = self._process.pid

    def feed(self, text: str) -> None:
        assert self._process.stdin
        self._process.stdin.write(text.encode())
        self._process.stdin.flush()

    def end_input(self) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.close()

    def signal(self, number: signal.Signals) -> None:
        """Reaches the whole group, as a key pressed at a terminal does."""
        os.killpg(self.pid, number)

    def is_running(self) -> bool:
        return self._process.poll() is None

    def has_survivors(self) -> bool:
        """Whether any of the group lives. A zombie holds no files, and in a container may never be reaped."""
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                state, _, group = stat.read_text(errors="replace").rpartition(")")[2].split()[:3]
                if int(group) == self.pid and state != "Z":
                    return True
        return False

    def await_output(self, text: str) -> None:
        descriptor = self._stdout.fileno()
        wait_until(lambda: text in decode(os.pread(descriptor, 1 << 20, 0)), f"the program prints {text!r}")

    def await_blocked_in_mount(self) -> None:
        """For a script that ends in `exec`. Returns once one request has gone unanswered for a while."""
        looks: list[str] = []

        def is_stuck() -> bool:
            assert self.is_running(), f"the program ended: {self.wait()}"
            process = Path(f"/proc/{self.pid}")
            switches = (process / "status").read_text().partition("voluntary_ctxt_switches")[2]
            looks.append((process / "wchan").read_text() + switches)
            return looks[-1].startswith(("request_wait_answer", "fuse_")) and looks[-20:] == looks[-1:] * 20

        wait_until(is_stuck, "the program waits for the mount")

    def wait(self, timeout: float = TIME_LIMIT_SECONDS) -> Result:
        status = self._process.wait(timeout)
        self._stdout.seek(0)
        self._stderr.seek(0)
        return Result(status, decode(self._stdout.read()), decode(self._stderr.read()))

    def finish(self) -> Result:
        self.end_input()
        return self.wait()

    def close(self) -> None:
        with suppress(ProcessLookupError):
            self.signal(signal.SIGKILL)
        self.finish()
        wait_until(lambda: not self.has_survivors(), "the program's children have ended")
        self._stdout.close()
        self._stderr.close()
