"""A private sshd on loopback, with keys of its own, that admits only the user who runs it."""

import os
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from postgres_server import HOST, free_port

SFTP_SERVER = "/usr/lib/openssh/sftp-server"
# Under root, sshd does not start without this empty folder, which its service would otherwise make.
SEPARATION_FOLDER = Path("/run/sshd")
WAIT_SECONDS = 20


class SshServer:
    """OpenSSH's clients reach it as the host "here", given `-F FOLDER/config`."""

    def __init__(
        self,
        folder: Path,
        environment: Mapping[str, str],
        launcher: Sequence[str] = (),
        sftp: str = SFTP_SERVER,
        settings: str = "",
    ) -> None:
        self.folder = folder
        self.port = free_port()
        folder.mkdir()
        for key, kind in (("host", "ed25519"), ("host-ecdsa", "ecdsa"), ("user", "ed25519")):
            subprocess.run(
                [*launcher, "ssh-keygen", "-q", "-t", kind, "-N", "", "-f", folder / key], check=True
            )
        if os.geteuid() == 0:
            SEPARATION_FOLDER.mkdir(exist_ok=True)
        self._write_configuration(environment, sftp, settings)

        program = shutil.which("sshd", path=f"/usr/sbin:{os.environ['PATH']}") or "sshd"
        log = folder / "log"
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                [*launcher, "setpriv", "--pdeathsig=TERM", program, "-De", "-f", folder / "sshd_config"],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        deadline = time.monotonic() + WAIT_SECONDS
        while "listening" not in log.read_text():
            assert self._process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.005)

    def host_group(self, name: str, port: int | None = None) -> str:
        """For the config file of spoolfs. Another port is that of a proxy."""
        with (self.folder / "known_hosts").open("a") as known:
            known.write(f"[{HOST}]:{port} {(self.folder / 'host.pub').read_text()}" if port else "")
        return (
            f"[host {name}]\naddress = {HOST}\nport = {port or self.port}\n"
            f"identity = {self.folder}/user\nknown_hosts = {self.folder}/known_hosts\n"
        )

    def close(self) -> None:
        self._process.terminate()
        self._process.wait()
        deadline = time.monotonic() + WAIT_SECONDS
        while self.programs():
            assert time.monotonic() < deadline, "the programs that sshd started go on"
            time.sleep(0.02)

    def programs(self) -> list[Path]:
        """The /proc folders of what its sessions run. They may outlive their client and sshd by a moment."""
        found = []
        for environment in Path("/proc").glob("[0-9]*/environ"):
            with suppress(OSError):
                if f" {HOST} {self.port}\0".encode() in environment.read_bytes():
                    found.append(environment.parent)
        return found

    def _write_configuration(self, environment: Mapping[str, str], sftp: str, settings: str) -> None:
        folder = self.folder
        (folder / "known_hosts").write_text(f"[{HOST}]:{self.port} {(folder / 'host.pub').read_text()}")
        (folder / "config").write_text(
            f"""Host here
                HostName {HOST}
                Port {self.port}
                IdentityFile {folder}/user
                IdentitiesOnly yes
                IdentityAgent none
                UserKnownHostsFile {folder}/known_hosts
                BatchMode yes
                KexAlgorithms curve25519-sha256
            """
        )
        variables = " ".join(f'"{name}={value}"' for name, value in environment.items())
        (folder / "sshd_config").write_text(
            f"""ListenAddress {HOST}:{self.port}
                HostKey {folder}/host
                HostKey {folder}/host-ecdsa
                AuthorizedKeysFile {folder}/user.pub
                AuthenticationMethods publickey
                StrictModes no
                PidFile none
                PermitUserRC no
                DisableForwarding yes
                SetEnv {variables}
                Subsystem sftp {sftp}
                {settings}
            """
        )
