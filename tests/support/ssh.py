"""An sshd for one test. Its sessions have the test's home folder, but a config file of their own."""

from pathlib import Path

from ssh_server import SFTP_SERVER, SshServer
from support.sandbox import Sandbox

PASSED_ON = ("HOME", "G_SLICE", "G_DEBUG", "ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS")


def start_sshd(sandbox: Sandbox, sftp: str = SFTP_SERVER, settings: str = "", name: str = "ssh") -> SshServer:
    environment = {variable: sandbox.env[variable] for variable in PASSED_ON}
    environment["XDG_CONFIG_HOME"] = str(sandbox.path / name)
    return SshServer(sandbox.path / name, environment, sandbox.launcher, sftp, settings)


def add_to_config(home: Path | str, text: str) -> None:
    """`home` is an XDG_CONFIG_HOME: the sandbox's, or the folder of a server."""
    path = Path(home) / "spoolfs/config"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as config:
        config.write(text + "\n")
