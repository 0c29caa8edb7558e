"""The systemd user unit. Its commands are run as systemd would run them."""

import re
import shlex
import shutil
import socket
import subprocess

import pytest

from support.mounts import is_mounted
from support.sandbox import BINARY, ROOT
from support.tables import PEOPLE_CSV, create_people

UNIT = (ROOT / "packaging/spoolfs.service.in").read_text().replace("@PROGRAM@", str(BINARY))


def setting(name):
    return re.findall(rf"^{name}=-?(.*)", UNIT, re.MULTILINE)[0]


def command(name, sandbox):
    return [word.replace("%h", str(sandbox.home)) for word in shlex.split(setting(name))]


@pytest.mark.release_only
@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="there is no systemd here")
def test_systemd_finds_no_fault(sandbox):
    (sandbox.path / "spoolfs.service").write_text(UNIT)

    assert sandbox.run("systemd-analyze", "--user", "--man=no", "verify", "./spoolfs.service").stderr == ""


@pytest.mark.parametrize("abstract", [False, True])
def test_it_mounts_says_so_and_stops_cleanly(sandbox, sqlite, abstract):
    create_people(sqlite)
    config = sandbox.home / "config/spoolfs/config"
    config.parent.mkdir(parents=True)
    config.write_text(f"[source shop]\npath = {sqlite.path}\n")
    folder = sandbox.home / "spoolfs"
    sandbox.run(*command("ExecStartPre", sandbox))

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        # An empty name asks the kernel for an abstract one.
        manager.bind("" if abstract else str(sandbox.path / "n"))
        manager.settimeout(20)
        address = "@" + manager.getsockname()[1:].decode() if abstract else manager.getsockname()
        launch = ["setpriv", "--pdeathsig=KILL", *command("ExecStart", sandbox)]
        with subprocess.Popen(launch, env={**sandbox.env, "NOTIFY_SOCKET": address}) as daemon:
            try:
                assert manager.recv(100) == b"READY=1"
                assert sandbox.run("cat", folder / "shop/main/people.csv").stdout == PEOPLE_CSV
                daemon.terminate()
                assert daemon.wait(20) == 0
            finally:
                daemon.kill()

    assert not is_mounted(folder)


def test_it_is_not_restarted_when_there_is_no_source(sandbox):
    result = sandbox.run(*command("ExecStart", sandbox), check=False)

    assert result.status == int(setting("RestartPreventExitStatus"))
