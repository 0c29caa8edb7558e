"""A Slurm cluster of one node, on loopback, with its own munge."""

import getpass
import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from postgres_server import HOST, free_port
from support.servers import find_server, running
from support.waiting import wait_until

# Slurm listens either everywhere, or at the address of the machine's own name.
AS_LOCALHOST = [
    *("unshare", "--uts"),
    *(("--map-current-user", "--keep-caps") if os.geteuid() else ()),
    *("sh", "-c", 'hostname localhost && exec "$@"', "sh"),
]


class Slurm:
    def __init__(self, folder: Path) -> None:
        self.env = {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": os.environ["PATH"]}

    def run(self, *command: str) -> str:
        return subprocess.run(
            command, env=self.env, capture_output=True, text=True, check=True, timeout=30
        ).stdout

    def queue(self) -> list[str]:
        return self.run("squeue", "--noheader", "--array", "--format=%i").split()


def write_configuration(folder: Path, controller: int, node: int) -> None:
    (folder / "slurm.conf").write_text(
        f"""ClusterName=test
            SlurmctldHost=localhost({HOST})
            SlurmctldPort={controller}
            SlurmdPort={node}
            CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
            SlurmUser={getpass.getuser()}
            SlurmdUser={getpass.getuser()}
            AuthInfo=socket={folder}/munge,cred_expire=5
            StateSaveLocation={folder}/state
            SlurmdSpoolDir={folder}/spool
            SlurmctldPidFile={folder}/slurmctld.pid
            SlurmdPidFile={folder}/slurmd.pid
            MailProg=/bin/true
            ProctrackType=proctrack/pgid
            SelectType=select/cons_tres
            SelectTypeParameters=CR_CPU
            SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
            SlurmdParameters=config_overrides
            NodeName=localhost NodeAddr={HOST} CPUs=4
            PartitionName=all Nodes=ALL Default=YES
        """
    )


@contextmanager
def one_node_cluster(folder: Path) -> Iterator[Slurm]:
    munged, slurmctld, slurmd = (find_server(name) for name in ("munged", "slurmctld", "slurmd"))
    controller, node = free_port(), free_port()
    write_configuration(folder, controller, node)
    (folder / "key").write_bytes(os.urandom(64))
    (folder / "key").chmod(0o600)
    slurm = Slurm(folder)
    files = {"key-file": "key", "socket": "munge", "pid-file": "munge.pid", "seed-file": "seed"}
    munge = [
        munged,
        "--foreground",
        "--force",
        *(f"--{option}={folder}/{name}" for option, name in files.items()),
    ]
    with ExitStack() as servers:
        servers.enter_context(running(munge, folder / "munge", folder / "munged.log", slurm.env))
        for program, port in ((slurmctld, controller), (slurmd, node)):
            log = folder / f"{Path(program).name}.log"
            servers.enter_context(running([*AS_LOCALHOST, program, "-D"], port, log, slurm.env))
        wait_until(
            lambda: slurm.run("sinfo", "--noheader", "--format=%t").strip() == "idle", "the node is up"
        )
        yield slurm
        slurm.run("scancel", "--name=spoolfs")
        wait_until(lambda: not slurm.queue(), "the queue is empty")
