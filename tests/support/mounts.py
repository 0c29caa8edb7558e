"""Starts and ends daemons, and offers the few things that most tests do with a mount."""

import os
import re
import select
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from support.checks import assert_same
from support.commands import Result, decode
from support.databases import Database, Row
from support.sandbox import BINARY, Sandbox
from support.waiting import wait_until

EXIT_SECONDS = 20


def is_mounted(path: Path) -> bool:
    """Asks the kernel, not the daemon, which may be dead or stuck."""
    listed = str(path).replace(" ", r"\040")
    return f" {listed} " in Path("/proc/self/mounts").read_text(errors="replace")


def find_daemon(mount_point: Path) -> int | None:
    """A daemon that has left its parent is known by its program and by the mount point in its arguments."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.readlink(process / "exe") == str(BINARY):
                if bytes(mount_point) in (process / "cmdline").read_bytes().split(b"\0"):
                    return int(process.name)
    return None


class Mount:
    """Names given to read, load and the rest are relative to `folder`, unless they are absolute paths."""

    def __init__(self, sandbox: Sandbox, name: str, arguments: tuple[object, ...]) -> None:
        self.path = sandbox.path / name
        self.state = sandbox.path / f"{name}-state"
        self.spool = sandbox.path / f"{name}-spool"
        for folder in (self.path, self.state, self.spool):
            folder.mkdir(exist_ok=True)

        databases = [argument for argument in arguments if isinstance(argument, Database)]
        self.folder = self.folder_of(databases[0]) if databases else self.path
        self.pid = 0
        self._sandbox = sandbox
        self._stderr = sandbox.path / f"{name}-stderr"
        self._arguments = [
            *("--state", str(self.state), "--spool", str(self.spool), str(self.path)),
            *(item.argument if isinstance(item, Database) else str(item) for item in arguments),
        ]
        self._child: subprocess.Popen[bytes] | None = None
        self._pidfd: int | None = None  # set from start to close; unlike a pid, it is never reused
        self._expected_status = 0

    def folder_of(self, database: Database) -> Path:
        return self.path / database.folder

    def list(self, name: str | Path = "") -> list[str]:
        return sorted(os.listdir(self.folder / name))

    def read(self, name: str | Path) -> str:
        return decode(self.read_bytes(name))

    def read_bytes(self, name: str | Path) -> bytes:
        return (self.folder / name).read_bytes()

    def try_load(self, name: str | Path, data: str | bytes, append: bool = False) -> Result:
        """Writes with cp, or with `cat >>`: both report an error from close."""
        upload = self._sandbox.path / "upload"
        upload.write_bytes(data.encode() if isinstance(data, str) else data)
        if append:
            return self._sandbox.sh('exec cat "$1" >> "$2"', upload, self.folder / name, check=False)
        return self._sandbox.run("cp", upload, self.folder / name, check=False)

    def load(self, name: str | Path, data: str | bytes, append: bool = False) -> None:
        result = self.try_load(name, data, append)
        assert result.status == 0, f"{result.stderr}last-error: {self.last_error()}"

    def refuse(self, name: str | Path, data: str | bytes, append: bool = False) -> str:
        """Writes data that must be refused, and returns the reason from last-error."""
        assert self.try_load(name, data, append).status != 0, f"the write to {name} succeeded"
        return self.last_error()

    def last_error(self) -> str:
        return self.read(self.path / ".jobs/last-error")

    def log(self) -> str:
        return self.read(self.path / ".jobs/log")

    def stderr(self) -> str:
        return self._stderr.read_text(errors="replace") if self._stderr.exists() else ""

    def peak_memory(self) -> int:
        """The most bytes that the daemon has had resident."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024

    def thread_files(self, name: str) -> str:
        """That file in /proc of each of the daemon's threads, any of which may end meanwhile."""
        texts = []
        for thread in Path(f"/proc/{self.pid}/task").iterdir():
            with suppress(FileNotFoundError, ProcessLookupError):
                texts.append((thread / name).read_text())
        return "\n".join(texts)

    def open_spools(self) -> int:
        return len(self._spool_sizes())

    def spooled(self) -> int:
        return sum(self._spool_sizes())

    def await_spooled(self, size: int) -> None:
        wait_until(lambda: self.spooled() >= size, f"{size} bytes have reached the mount")

    def await_logged(self, text: str) -> None:
        wait_until(lambda: text in self.log(), f"the log says {text!r}")

    def loads(self) -> int:
        """How many loads have been committed."""
        return len(re.findall(r": loaded \d+ rows", self.log()))

    def assert_left_alone(self, db: Database, table: str, rows: Sequence[Row]) -> None:
        """What must hold after any load that did not succeed."""
        wait_until(lambda: self.open_spools() == 0, "the spools are closed")
        with db.locked(table):
            assert not os.listdir(self.spool)
        assert_same(db.contents(table), rows)

    def start_in_foreground(self) -> None:
        # The death signal ends the daemon even if the test run is killed outright.
        launcher = [*self._sandbox.launcher, "setpriv", "--pdeathsig=KILL"]
        with self._stderr.open("ab") as stderr:
            child = subprocess.Popen(
                [*launcher, str(BINARY), "mount", "-f", *self._arguments],
                stdin=subprocess.DEVNULL,
                stdout=stderr,
                stderr=stderr,
                cwd=self._sandbox.path,
                env=self._sandbox.env,
            )
        self._child = child
        self._watch(child.pid)
        wait_until(lambda: is_mounted(self.path) or child.poll() is not None, "the mount appears")
        assert child.poll() is None, f"spoolfs mount exited with {child.returncode}: {self.stderr()}"

    def start_in_background(self) -> Result:
        result = self._sandbox.spoolfs("mount", *self._arguments, check=False)
        if result.status == 0 and (pid := find_daemon(self.path)):
            self._watch(pid)
        return result

    def send_signal(self, number: signal.Signals) -> None:
        if number == signal.SIGKILL:
            self._expected_status = -signal.SIGKILL
        if self._pidfd is not None:
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(self._pidfd, number)

    def has_exited(self, within: float = EXIT_SECONDS) -> bool:
        return self._pidfd is None or bool(select.select([self._pidfd], [], [], within)[0])

    def close(self) -> None:
        """Unmounts, and fails unless the daemon then ends cleanly. Closing twice does no harm."""
        problems = []
        if is_mounted(self.path):
            result = self._sandbox.run("fusermount3", "-u", self.path, check=False)
            if result.status != 0 and is_mounted(self.path):
                problems.append(f"could not unmount: {result.stderr}")
                self._sandbox.run("fusermount3", "-u", "-z", self.path, check=False)
                self.send_signal(signal.SIGKILL)
        if not self.has_exited():
            problems.append("the daemon outlived its mount")
            self.send_signal(signal.SIGKILL)
        if self._child and self._child.wait() != self._expected_status:
            problems.append(f"the daemon exited with {self._child.returncode}")

        if self._pidfd is not None:
            os.close(self._pidfd)
            self._sandbox.note_stderr(self.stderr())
        self._child = self._pidfd = None
        assert not problems, "\n".join([*problems, self.stderr()])

    def _spool_sizes(self) -> Sequence[int]:
        """Spool files are unlinked, so only the daemon's descriptors show them."""
        sizes = []
        for descriptor in Path(f"/proc/{self.pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                if os.readlink(descriptor).startswith(f"{self.spool}/"):
                    sizes.append(descriptor.stat().st_size)
        return sizes

    def _watch(self, pid: int) -> None:
        self.pid = pid
        self._pidfd = os.pidfd_open(pid)


class MountFactory:
    """Arguments are databases, and any other words for `spoolfs mount`.

    The first mount point is `mnt` in the test's folder, the next `mnt2`. Giving the `name` of a closed
    mount brings back its mount point and its state folder.
    """

    def __init__(self, sandbox: Sandbox) -> None:
        self.mounts: list[Mount] = []
        self._sandbox = sandbox

    def __call__(self, *arguments: object, name: str | None = None, foreground: bool = True) -> Mount:
        mount = self._prepare(name, arguments)
        if foreground:
            mount.start_in_foreground()
        else:
            result = mount.start_in_background()
            assert result.status == 0, f"spoolfs mount exited with {result.status}: {result.stderr}"
        return mount

    def refuse(self, *arguments: object) -> Result:
        """Runs a `spoolfs mount` that must fail and leave nothing mounted."""
        mount = self._prepare(None, arguments)
        result = mount.start_in_background()
        assert result.status != 0, "spoolfs mount succeeded"
        assert not is_mounted(mount.path)
        return result

    def kill_all(self) -> None:
        for mount in self.mounts:
            mount.send_signal(signal.SIGKILL)

    def _prepare(self, name: str | None, arguments: tuple[object, ...]) -> Mount:
        numbered = f"mnt{len(self.mounts) + 1}" if self.mounts else "mnt"
        self.mounts.append(Mount(self._sandbox, name or numbered, arguments))
        return self.mounts[-1]
