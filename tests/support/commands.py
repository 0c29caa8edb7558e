"""Runs programs with a time limit."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

TIME_LIMIT_SECONDS = 45.0


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str


def decode(output: bytes) -> str:
    """Keeps line ends and invalid bytes as they are, which text mode would not."""
    return output.decode("utf-8", "surrogateescape")


def run(
    command: Sequence[object],
    *,
    cwd: Path,
    env: Mapping[str, str],
    check: bool = True,
    timeout: float = TIME_LIMIT_SECONDS,
) -> Result:
    words = [str(word) for word in command]
    process = subprocess.Popen(
        words,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=cwd,
        env=env,
        start_new_session=True,
    )
    try:
        stdout, stderr = process.communicate(timeout=timeout)
    except BaseException:
        # No waiting here: a process stuck in the mount cannot die until the daemon answers or ends.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        raise

    result = Result(process.returncode, decode(stdout), decode(stderr))
    if check and result.status != 0:
        raise AssertionError(f"{words} exited with {result.status}: {result.stderr}")
    return result
