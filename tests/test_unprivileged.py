"""A daemon that may not inspect every process refuses the writers whose fate it cannot know.

That is any ordinary user's daemon. Under root these tests give up the right to inspect others, which has the
same effect, and then run again as an ordinary user if the machine lets one mount.
"""

import os
import pwd
import signal
import subprocess
import sys
import tempfile
from contextlib import closing

import pytest

from ssh_server import SFTP_SERVER
from support.checks import assert_same
from support.mounts import is_mounted
from support.sandbox import BINARY, ROOT
from support.ssh import start_sshd
from support.tables import NUMBERED_COLUMNS, numbered_csv, numbered_rows
from support.waiting import wait_until

pytestmark = pytest.mark.engine_neutral

OLD = [(0, "old")]
ROWS = 12_000
SAFE_WAY = "write to a name that starts with a dot"

# As setuid programs do, this keeps /proc from showing a process's descriptors and its exit status.
HIDE = "import ctypes, os, shutil, sys; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)"
HIDDEN_COPY = f"""python3 -c '{HIDE}; shutil.copyfile("new", sys.argv[1])'"""


@pytest.fixture
def mounted(sandbox, mount, db):
    db.create("numbered", NUMBERED_COLUMNS, OLD)
    (sandbox.path / "new").write_text(numbered_csv(ROWS))
    if os.geteuid() == 0:
        sandbox.launcher = ["setpriv", "--bounding-set=-sys_ptrace"]
    # With this option, root mounts through fusermount3 too.
    return mount(db, "-o", "auto_unmount") if os.geteuid() == 0 else mount(db)


@pytest.fixture(params=[SFTP_SERVER, "internal-sftp"], ids=["sftp-server", "internal-sftp"])
def sshd(request, sandbox, mounted):
    with closing(start_sshd(sandbox, request.param)) as server:
        yield server


@pytest.mark.release_only
@pytest.mark.timeout(300)
def test_all_this_holds_for_an_ordinary_user():
    if os.geteuid() != 0:
        pytest.skip("the other tests of this file are already running as one")
    # sshd needs an account with a shell, which `nobody` lacks.
    account = pwd.getpwnam("postgres")
    become = ["setpriv", f"--reuid={account.pw_uid}", f"--regid={account.pw_gid}", "--clear-groups"]
    for test, path in [("-w", "/dev/fuse"), ("-x", BINARY), ("-r", __file__)]:
        if subprocess.run([*become, "test", test, path]).returncode != 0:
            pytest.skip(f"an ordinary user cannot mount here, having no access to {path}")

    with tempfile.TemporaryDirectory() as home:
        os.chown(home, account.pw_uid, account.pw_gid)
        environment = {"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home, "SPOOLFS_BINARY": BINARY}
        command = [*become, sys.executable, "-B", "-m", "pytest", "-p", "no:cacheprovider", __file__]

        assert subprocess.run(command, cwd=ROOT, env=environment).returncode == 0


@pytest.mark.parametrize(
    "script",
    ['cp new "$1"', '{ head -n 5 new; tail -n +6 new; } > "$1"', 'rsync -a new "$1"'],
    ids=["cp", "group", "rsync"],
)
def test_the_users_own_tools_load_once(sh, mounted, db, script):
    sh(script, mounted.folder / "numbered.csv")

    assert_same(db.contents("numbered"), numbered_rows(ROWS))
    assert mounted.loads() == 1


def test_a_crash_leaves_no_dead_mount(mounted):
    mounted.send_signal(signal.SIGKILL)

    wait_until(lambda: not is_mounted(mounted.path), "the mount is gone")


def test_the_users_own_killed_writer_loads_nothing(start, mounted, db):
    writer = start('exec cat > "$1"', mounted.folder / "numbered.csv")
    writer.feed(numbered_csv(5))
    mounted.await_spooled(len(numbered_csv(5)))

    writer.signal(signal.SIGKILL)

    mounted.assert_left_alone(db, "numbered", OLD)


@pytest.mark.parametrize(
    "script",
    [
        HIDDEN_COPY + ' "$1"',
        f"""python3 -c '{HIDE}; os.write(1, b"id,label")' > "$1" """,
        f"""{{ echo id,label; python3 -c '{HIDE}; os.write(1, b"1,one")'; }} > "$1" """,
        f"""(echo id,label; exec python3 -c '{HIDE}; os.close(os.dup(1)); os.write(1, b"1,one")') > "$1" """,
    ],
    ids=["it opens", "it inherits", "it is one of a group", "it is the last holder"],
)
def test_a_hidden_writer_is_refused_and_told_the_safe_way(sh, mounted, db, script):
    assert sh(script, mounted.folder / "numbered.csv", check=False).status != 0

    assert SAFE_WAY in mounted.last_error()
    mounted.assert_left_alone(db, "numbered", OLD)


def test_a_hidden_last_holder_that_is_killed_loads_nothing(sh, mounted, db):
    script = f"""(echo id,label; exec python3 -c '{HIDE}; os.kill(os.getpid(), 9)') > "$1" """

    sh(script, mounted.folder / "numbered.csv", check=False)

    mounted.assert_left_alone(db, "numbered", OLD)


def test_the_safe_way_works_for_a_hidden_writer(sh, mounted, db):
    sh(HIDDEN_COPY + ' "$1/.new" && mv "$1/.new" "$1/numbered.csv"', mounted.folder)

    assert_same(db.contents("numbered"), numbered_rows(ROWS))


def test_a_hidden_reader_gets_the_exact_bytes(sandbox, sh, mounted):
    mounted.load("numbered.csv", numbered_csv(ROWS))

    sh(
        f"""python3 -c '{HIDE}; shutil.copyfile(sys.argv[1], "copy")' "$1" """,
        mounted.folder / "numbered.csv",
    )

    assert_same((sandbox.path / "copy").read_text(), numbered_csv(ROWS))


@pytest.mark.parametrize(
    "put, get",
    [
        ('scp -F ssh/config new "here:$1"', 'scp -F ssh/config "here:$1" copy'),
        ('sftp -F ssh/config -b - here <<< "put new $1"', 'sftp -F ssh/config "here:$1" copy'),
    ],
    ids=["scp", "sftp"],
)
def test_sftp_loads_once_and_reads_back(sandbox, sh, mounted, db, sshd, put, get):
    sh(f"{put} && {get}", mounted.folder / "numbered.csv")

    assert mounted.loads() == 1
    assert_same(db.contents("numbered"), numbered_rows(ROWS))
    assert_same((sandbox.path / "copy").read_text(), numbered_csv(ROWS))


@pytest.mark.parametrize(
    "script",
    [
        'exec scp -l 800 -F ssh/config new "here:$1"',
        'exec sftp -l 800 -F ssh/config -b - here <<< "put new $1"',
    ],
    ids=["scp", "sftp"],
)
def test_sftp_whose_client_dies_loads_nothing(sandbox, start, mounted, db, sshd, script):
    (sandbox.path / "new").write_text("id,label\n1," + "x" * 8_000_000)
    client = start(script, mounted.folder / "numbered.csv")
    mounted.await_spooled(1000)

    client.signal(signal.SIGKILL)

    mounted.assert_left_alone(db, "numbered", OLD)
    assert "nothing was loaded" in mounted.last_error()
