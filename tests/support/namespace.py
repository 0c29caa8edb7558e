"""A private view of the machine, in which a test may change system folders."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from support.sandbox import Sandbox

UNSHARE = ["unshare", "--mount", "--pid", "--kill-child", "--mount-proc"]

# Copies of other tests' mounts would keep their daemons alive. Everything inside ends when the input does.
HOLD = """
set -e
umount --all --lazy --no-canonicalize --types fuse.spoolfs || true
mount -t tmpfs layers "$0"
for folder; do
    mkdir -p "$0/upper$folder" "$0/work$folder"
    mount -t overlay overlay -o "lowerdir=$folder,upperdir=$0/upper$folder,workdir=$0/work$folder" "$folder"
done
echo ready
read -r _
"""


def may_unshare() -> bool:
    return os.geteuid() == 0 and subprocess.run([*UNSHARE, "true"], capture_output=True).returncode == 0


@contextmanager
def private_system(sandbox: Sandbox, *writable: str) -> Iterator[None]:
    """The sandbox's commands run inside. Their mounts, daemons and changes to these folders go at the end."""
    if not may_unshare():
        pytest.skip("only root can have a mount namespace")
    layers = sandbox.path / "layers"
    layers.mkdir()
    command = [*UNSHARE, "sh", "-c", HOLD, str(layers), *(os.path.realpath(name) for name in writable)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        assert holder.stdout and holder.stdout.readline() == "ready\n", "cannot overlay the system's folders"
        spaces = f"/proc/{holder.pid}/ns"
        sandbox.launcher = [
            *("nsenter", f"--mount={spaces}/mnt", f"--pid={spaces}/pid_for_children"),
            *("env", f"--chdir={sandbox.path}", f"LIBMOUNT_UTAB={layers}/utab"),
        ]
        try:
            yield
        finally:
            sandbox.launcher = []
