"""Runs whole commands against the clock, the peer and spoolfs in turns."""

import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from benchmark import results
from benchmark.site import Site
from benchmark.workloads import Command, Work, Workload
from postgres_server import environment_without_postgres_settings, program

MOUNT_SECONDS = 30


class CommandFailed(Exception):
    pass


@dataclass(frozen=True)
class Measurement:
    peer_seconds: float
    our_seconds: float
    peak_bytes: int

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.our_seconds


def binary() -> str:
    return os.environ["SPOOLFS_BINARY"]


def environment(site: Site) -> dict[str, str]:
    """Keeps the user's own settings out of the commands, and their state and spools in the site."""
    homes = ("HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME")
    return {
        **environment_without_postgres_settings(),
        **{name: str(site.folder) for name in homes},
        "PATH": f"{os.environ['PATH']}:{Path(program('psql')).parent}",
        "TZ": "UTC",
    }


@contextmanager
def mounted(site: Site, work: Work) -> Iterator[int]:
    """Yields the pid of a fresh daemon, so that its peak memory belongs to one piece of work."""
    mount_point = site.folder / "mnt"
    mount_point.mkdir(exist_ok=True)
    daemon = subprocess.Popen(
        [binary(), "mount", "-f", "--quiet", "--state", "state", "--spool", ".", "mnt", *work.sources],
        cwd=site.folder,
        env=environment(site),
    )
    try:
        deadline = time.monotonic() + MOUNT_SECONDS
        while not mount_point.is_mount():
            if daemon.poll() is not None or time.monotonic() > deadline:
                raise CommandFailed("spoolfs mount failed")
            time.sleep(0.01)
        yield daemon.pid
    except CommandFailed as failure:
        last_error = mount_point / ".jobs/last-error"
        raise CommandFailed(
            f"{failure} {last_error.read_text() if os.path.exists(last_error) else ''}"
        ) from None
    finally:
        subprocess.run(["fusermount3", "-u", "-z", "-q", mount_point])
        daemon.terminate()
        daemon.wait()


def time_command(site: Site, command: Command) -> float:
    # A file, because a script for a thousand tables is too long for an argument.
    script = site.folder / "command.sh"
    script.write_text(command.script)
    site.reset()

    start = time.perf_counter()
    done = subprocess.run(
        ["bash", "-e", "-o", "pipefail", script],
        input=command.stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        cwd=site.folder,
        env=environment(site),
    )
    seconds = time.perf_counter() - start

    if done.returncode != 0:
        raise CommandFailed(f"{command.script[:200].strip()}: {done.stdout[-1000:].strip()}")
    return seconds


def time_in_turns(site: Site, sides: dict[str, Command], runs: int) -> list[float]:
    """Each result is checked against the input, and so against the others, after the first run."""
    times: list[list[float]] = [[] for _ in sides]
    for run in range(runs):
        for (name, command), seconds in zip(sides.items(), times):
            seconds.append(time_command(site, command))
            if run == 0 and command.result:
                try:
                    results.check(site, command.result)
                except results.WrongResult as wrong:
                    raise CommandFailed(f"wrong result from {name}: {wrong}") from None
    return [statistics.median(seconds) for seconds in times]


def time_beside(site: Site, ours: Work, peers: dict[str, Command], runs: int) -> tuple[list[float], int]:
    """The times, ours last, and our peak memory."""
    sides = {**peers, "spoolfs": ours.command}
    if ours.is_job:
        peaks = site.folder / "peak-kilobytes"
        peaks.unlink(missing_ok=True)
        times = time_in_turns(site, sides, runs)
        return times, 1024 * max(int(line) for line in peaks.read_text().split())
    with mounted(site, ours) as pid:
        times = time_in_turns(site, sides, runs)
        return times, 1024 * int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0])


def measure(site: Site, workload: Workload, runs: int) -> Measurement:
    (peer, ours), peak = time_beside(site, workload.ours, {workload.peer_name: workload.peer}, runs)
    return Measurement(peer, ours, peak)


def measure_alone(site: Site, ours: Work, runs: int) -> tuple[float, int]:
    """The time and the peak memory. The result is not checked, which would take longer than the work."""
    (seconds,), peak = time_beside(site, replace(ours, command=replace(ours.command, result=None)), {}, runs)
    return seconds, peak


def time_first_byte(site: Site, work: Work, runs: int) -> float:
    times = []
    with mounted(site, work):
        for _ in range(runs):
            site.reset()
            start = time.perf_counter()
            with subprocess.Popen(
                work.command.script.split(), stdout=subprocess.PIPE, cwd=site.folder
            ) as reader:
                assert reader.stdout
                if not reader.stdout.read(1):
                    raise CommandFailed(f"{work.command.script} gave nothing")
                times.append(time.perf_counter() - start)
    return statistics.median(times)
