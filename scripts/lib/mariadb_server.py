"""A private MariaDB on loopback, for the tests and the benchmark. Works as root or not."""

import getpass
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from postgres_server import HOST, START_SECONDS, free_port

SERVER = "/usr/sbin/mariadbd"


class MariadbServer:
    """It exists and runs for the length of a `with` block, and trusts every client."""

    def __init__(self, *settings: str) -> None:
        self.port = free_port()
        self._folder = Path(tempfile.mkdtemp(prefix="mariadb-"))
        self._settings = [
            "--no-defaults",
            f"--datadir={self._folder}",
            # A server that starts deletes the temporary tables of any other that shares this folder.
            f"--tmpdir={self._folder}",
            f"--user={getpass.getuser()}",
            *settings,
        ]
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> "MariadbServer":
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        if self._process:
            self._process.kill()
        self.stop()
        shutil.rmtree(self._folder, ignore_errors=True)

    def url(self, database: str) -> str:
        return f"mysql://root@{HOST}:{self.port}/{database}"

    def client_command(self, database: str = "") -> list[str]:
        login = ["--no-defaults", f"--host={HOST}", f"--port={self.port}", "--user=root"]
        return ["mariadb", *login, "--default-character-set=utf8mb4", "--local-infile", "--batch", database]

    def run(self, script: str, database: str = "") -> str:
        done = subprocess.run(
            [*self.client_command(database), "-N"], input=script, capture_output=True, text=True
        )
        if done.returncode != 0:
            raise RuntimeError(f"mariadb failed: {done.stderr}")
        return done.stdout

    def start(self) -> None:
        log = self._folder / "server.log"
        place = [f"--bind-address={HOST}", f"--port={self.port}", "--socket=socket", f"--log-error={log}"]
        self._process = subprocess.Popen(
            ["setpriv", "--pdeathsig=KILL", SERVER, *self._settings, *place, "--skip-grant-tables"],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        deadline = time.monotonic() + START_SECONDS
        while subprocess.run([*self.client_command(), "-e", "DO 1"], capture_output=True).returncode != 0:
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"MariaDB did not start:\n{log.read_text()}")
            time.sleep(0.05)

    def stop(self) -> None:
        if self._process:
            self._process.terminate()
            self._process.wait()
            self._process = None
