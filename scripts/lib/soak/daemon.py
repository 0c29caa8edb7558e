"""The daemon under test, with its mount point, its state and its spool folder."""

import os
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from postgres_server import environment_without_postgres_settings
from soak.model import Violation

MAX_CONNECTIONS = 8
MAX_SPOOL_BYTES = 24 << 20
SPOOL_DISK_BYTES = 32 << 20
HANG_SECONDS = 90


def wait_until(condition: Callable[[], object], complaint: Callable[[], str]) -> None:
    # Sooner than the watchdog, which could not say what was being waited for.
    deadline = time.monotonic() + HANG_SECONDS / 2
    while not condition():
        if time.monotonic() > deadline:
            raise Violation(complaint())
        time.sleep(0.003)


def is_mounted(path: Path) -> bool:
    listed = str(path).replace(" ", r"\040")
    return f" {listed} " in Path("/proc/self/mounts").read_text(errors="replace")


class Daemon:
    def __init__(self, binary: Path, folder: Path, sources: Sequence[str]) -> None:
        self.mount = folder / "mnt"
        self.spool = folder / "spool"
        self.log = folder / "daemon.log"
        self.mount.mkdir()
        self.spool.mkdir()
        (folder / "config").touch()
        self._command = [
            *("setpriv", "--pdeathsig=KILL", str(binary), "mount", "-f", "--verbose", "--quiet"),
            *(f"--config={folder}/config", f"--state={folder}/state", f"--spool={self.spool}"),
            *(f"--max-spool={MAX_SPOOL_BYTES}", f"--max-connections={MAX_CONNECTIONS}"),
            *(str(self.mount), *sources),
        ]
        self._process: subprocess.Popen[bytes] | None = None
        # Only a file system of its own may be filled, and only root can mount one.
        small_disk = ["mount", "-t", "tmpfs", "-o", f"size={SPOOL_DISK_BYTES}", "soak", str(self.spool)]
        self.has_own_disk = os.geteuid() == 0 and subprocess.run(small_disk).returncode == 0

    @property
    def pid(self) -> int:
        assert self._process
        return self._process.pid

    def start(self) -> None:
        wait_until(lambda: not is_mounted(self.mount), lambda: "hang: a dead mount stays")
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment_without_postgres_settings(),
            )
        wait_until(self._has_mounted, lambda: "hang: the mount does not appear")
        # It answers only when it has finished starting.
        os.listdir(self.mount)

    def check_alive(self) -> None:
        if self._process and self._process.poll() is not None:
            raise Violation(f"crash: the daemon ended with {self._process.returncode}")

    def kill(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            process.wait()

    def unmount(self) -> None:
        assert self._process
        if subprocess.run(["fusermount3", "-u", self.mount]).returncode != 0 or self._process.wait() != 0:
            raise Violation("the daemon did not end cleanly")

    def close(self) -> None:
        self.kill()
        subprocess.run(["fusermount3", "-u", "-z", "-q", self.mount], stderr=subprocess.DEVNULL)
        if self.has_own_disk:
            subprocess.run(["umount", "--lazy", self.spool])

    def _has_mounted(self) -> bool:
        self.check_alive()
        return is_mounted(self.mount)
