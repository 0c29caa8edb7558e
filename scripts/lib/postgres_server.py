"""A private PostgreSQL on loopback, for the tests and the benchmark. Works as root or not."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

HOST = "127.0.0.1"
SUPERUSER = "postgres"
# The one role that must give a password. It does not exist until someone creates it.
PASSWORD_ROLE = "guarded"

ACCESS_RULES = f"""\
host all {PASSWORD_ROLE} {HOST}/32 scram-sha-256
host all all {HOST}/32 trust
"""
START_SECONDS = 60


def program(name: str) -> str:
    """Finds a program of the newest PostgreSQL. Debian keeps them off PATH, or behind a slow wrapper."""
    servers = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    newest = max(servers, key=lambda initdb: float(initdb.parents[1].name), default=None)
    return str(newest.with_name(name)) if newest else name


def environment_without_postgres_settings() -> dict[str, str]:
    """The user's PGHOST, PGSERVICE and the like must not steer a client to another server."""
    return {name: value for name, value in os.environ.items() if not name.startswith("PG")}


def free_port() -> int:
    """Left in TIME_WAIT: for a minute the kernel deals it to nobody else, yet a server may ask for it."""
    with socket.create_server((HOST, 0)) as probe, socket.create_connection(probe.getsockname()):
        probe.accept()[0].close()
        return int(probe.getsockname()[1])


def server_account() -> pwd.struct_passwd | None:
    """PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return None
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")


class PostgresServer:
    """A cluster in a temporary folder, which exists and runs for the length of a `with` block."""

    def __init__(self, settings: Mapping[str, str]) -> None:
        self.port = 0
        self._settings = {
            "listen_addresses": HOST,
            "unix_socket_directories": "",
            "timezone": "UTC",
            **settings,
        }
        self._account = server_account()
        self._folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        self._data = self._folder / "data"
        self._log = self._folder / "log"
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> "PostgresServer":
        try:
            self._create_cluster()
            self.port = free_port()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop(immediately=True)
        shutil.rmtree(self._folder, ignore_errors=True)

    def url(self, database: str, user: str = SUPERUSER, password: str | None = None) -> str:
        login = user if password is None else f"{user}:{password}"
        return f"postgresql://{login}@{HOST}:{self.port}/{database}"

    def psql_command(self, database: str) -> list[str]:
        return [program("psql"), "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", self.url(database)]

    def psql(self, database: str, script: str) -> str:
        """Runs a script and returns its rows, unaligned and without headings."""
        done = subprocess.run(
            [*self.psql_command(database), "--no-align", "--tuples-only"],
            input=script,
            capture_output=True,
            encoding="utf-8",
            env=environment_without_postgres_settings(),
        )
        if done.returncode != 0:
            raise RuntimeError(f"psql failed: {done.stderr}")
        return done.stdout

    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def start(self) -> None:
        """A server that was stopped comes back on the same port."""
        settings = [f"--{name}={value}" for name, value in self._settings.items()]
        self._process = self._spawn("postgres", "-p", str(self.port), *settings)
        deadline = time.monotonic() + START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            if self._is_ready(self._process.pid):
                return
            time.sleep(0.01)
        self.stop(immediately=True)
        raise RuntimeError(f"PostgreSQL did not start:\n{self.log()}")

    def stop(self, immediately: bool = False) -> None:
        """Cuts off all clients. `immediately` is as good as a crash: the next start runs recovery."""
        if self._process:
            self._process.send_signal(signal.SIGQUIT if immediately else signal.SIGINT)
            self._process.wait()
            self._process = None

    def restart(self, immediately: bool = False) -> None:
        self.stop(immediately)
        self.start()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Within the block, connections stay open and nothing answers."""
        assert self._process, "the server is not running"
        postmaster = self._process.pid
        os.kill(postmaster, signal.SIGSTOP)
        # Each backend leads its own process group, so they take a signal each.
        backends = [
            int(pid) for pid in Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text().split()
        ]
        try:
            self._signal_each(backends, signal.SIGSTOP)
            yield
        finally:
            self._signal_each([*backends, postmaster], signal.SIGCONT)

    @staticmethod
    def _signal_each(pids: list[int], number: signal.Signals) -> None:
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def _spawn(self, name: str, *arguments: str) -> "subprocess.Popen[bytes]":
        # The death signal stops the server even if this process is killed outright.
        launcher = ["setpriv", "--pdeathsig=QUIT"]
        if self._account:
            launcher += [
                f"--reuid={self._account.pw_uid}",
                f"--regid={self._account.pw_gid}",
                "--clear-groups",
            ]
        with self._log.open("ab") as log:
            return subprocess.Popen(
                [*launcher, program(name), "-D", str(self._data), *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self._folder,
                env=environment_without_postgres_settings(),
                start_new_session=True,
            )

    def _create_cluster(self) -> None:
        if self._account:
            os.chown(self._folder, self._account.pw_uid, self._account.pw_gid)
        initdb = self._spawn(
            "initdb", f"--username={SUPERUSER}", "--encoding=UTF8", "--locale=C", "--no-sync"
        )
        if initdb.wait() != 0:
            raise RuntimeError(f"initdb failed:\n{self.log()}")
        (self._data / "pg_hba.conf").write_text(ACCESS_RULES)

    def _is_ready(self, pid: int) -> bool:
        """Reads the pid file, as pg_ctl does: a probe of the port could reach someone else's server."""
        try:
            lines = (self._data / "postmaster.pid").read_text().split()
        except FileNotFoundError:
            return False
        return lines[:1] == [str(pid)] and lines[-1] == "ready"
