"""A private sshd on loopback, with keys of its own, that admits only the user who runs the tests."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from postgres_server import HOST, free_port
from support.sandbox import Sandbox
from support.waiting import wait_until

SFTP_SERVER = "/usr/lib/openssh/sftp-server"
# Under root, sshd does not start without this empty folder, which its service would otherwise make.
SEPARATION_FOLDER = Path("/run/sshd")


class SshServer:
    """Clients reach it as the host "here", given `-F ssh/config` in the sandbox."""

    def __init__(self, sandbox: Sandbox, sftp: str = SFTP_SERVER) -> None:
        folder = sandbox.path / "ssh"
        folder.mkdir()
        for key in ("host", "user"):
            sandbox.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key)
        if os.geteuid() == 0:
            SEPARATION_FOLDER.mkdir(exist_ok=True)

        self.port = free_port()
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
        (folder / "sshd_config").write_text(
            f"""ListenAddress {HOST}:{self.port}
                HostKey {folder}/host
                AuthorizedKeysFile {folder}/user.pub
                AuthenticationMethods publickey
                StrictModes no
                PidFile none
                PermitUserRC no
                DisableForwarding yes
                SetEnv HOME={sandbox.home}
                Subsystem sftp {sftp}
            """
        )
        program = shutil.which("sshd", path=f"/usr/sbin:{os.environ['PATH']}") or "sshd"
        log = folder / "log"
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                [
                    *sandbox.launcher,
                    "setpriv",
                    "--pdeathsig=TERM",
                    program,
                    "-De",
                    "-f",
                    folder / "sshd_config",
                ],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        wait_until(lambda: "listening" in log.read_text() or self._process.poll() is not None, "sshd starts")
        assert self._process.poll() is None, log.read_text()

    def close(self) -> None:
        self._process.terminate()
        self._process.wait()
        wait_until(lambda: not self._has_sessions(), "the programs that sshd started have ended")

    def _has_sessions(self) -> bool:
        """They may outlive their client and sshd by a moment, and keep the mount busy."""
        for environment in Path("/proc").glob("[0-9]*/environ"):
            with suppress(OSError):
                if f" {HOST} {self.port}\0".encode() in environment.read_bytes():
                    return True
        return False
