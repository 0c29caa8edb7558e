"""The search of /proc for a file's other holders: it misses none, and when it fails, nothing is loaded."""

import errno
import os
import resource
import socket
from contextlib import contextmanager

import pytest

from benchmark.latency import idle_processes
from support.checks import fails_with
from support.tables import NUMBERED_COLUMNS
from support.waiting import wait_until

OLD = [(0, "old")]
FIRST, SECOND = "id,label\n1,one\n", "2,two\n"
BOTH = [(1, "one"), (2, "two")]
SPARE = range(4)


@pytest.fixture
def mounted(mount, sqlite):
    sqlite.create("numbered", NUMBERED_COLUMNS, OLD)
    mounted = mount(sqlite)
    # With its connections open, a load needs no more descriptors.
    mounted.load("numbered.csv", "id,label\n0,old\n")
    wait_until(lambda: mounted.open_spools() == 0, "the spools are closed")
    return mounted


@contextmanager
def short_of_descriptors(mounted, spare):
    used = {int(name) for name in os.listdir(f"/proc/{mounted.pid}/fd")}
    free = [number for number in range(len(used) + spare + 1) if number not in used]
    limits = resource.prlimit(mounted.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(mounted.pid, resource.RLIMIT_NOFILE, (free[spare], limits[1]))
    try:
        yield
    finally:
        resource.prlimit(mounted.pid, resource.RLIMIT_NOFILE, limits)


def assert_blames_the_limit(mounted):
    assert "could not look in /proc (Too many open files)" in mounted.log()
    assert "ulimit -n" in mounted.log()


# The child is silent until the parent has closed the file. The argument is code for the parent to run first.
PARENT_AND_CHILD = """exec python3 -c '
import os, socket, sys
exec(sys.argv[2])
file = os.open(sys.argv[1], os.O_WRONLY | os.O_TRUNC | os.O_CREAT)
gate, opener = os.pipe()
if not os.fork():
    os.close(opener)
    os.read(gate, 1)
    os.write(file, b"2,two\\n")
    os.close(file)
    os._exit(0)
os.write(file, b"id,label\\n1,one\\n")
input()
os.close(file)
open("closed", "w")
input()
os.close(opener)
sys.exit(os.wait()[1] != 0)' "$@"
"""


@pytest.mark.parametrize("spare", SPARE)
@pytest.mark.parametrize("setup", ["", "pair = socket.socketpair()"], ids=["heirs", "all processes"])
def test_a_search_that_fails_never_loads_a_part(sandbox, start, mounted, sqlite, setup, spare):
    writer = start(PARENT_AND_CHILD, mounted.folder / "numbered.csv", setup)
    mounted.await_spooled(len(FIRST))

    with short_of_descriptors(mounted, spare):
        writer.feed("\n")
        wait_until(lambda: (sandbox.path / "closed").exists() or not writer.is_running(), "it has closed")
    assert sqlite.contents("numbered") == OLD

    if (sandbox.path / "closed").exists():
        writer.feed("\n")
        assert writer.wait().status == 0
        assert sqlite.contents("numbered") == BOTH
    else:
        assert spare < 2 and writer.wait().status != 0
        assert_blames_the_limit(mounted)
        mounted.assert_left_alone(sqlite, "numbered", OLD)


@pytest.mark.parametrize("spare", SPARE)
def test_a_death_that_cannot_be_seen_loads_nothing(start, mounted, sqlite, spare):
    script = """{ echo id,label; bash -c 'echo 1,one; read; exit 3'; : > died; read; echo 2,two; } > "$1" """
    writer = start(script, mounted.folder / "numbered.csv")
    mounted.await_spooled(len(FIRST))

    with short_of_descriptors(mounted, spare):
        writer.feed("\n")
        wait_until((mounted.path.parent / "died").exists, "the child has died")
    writer.feed("\n")

    writer.wait()
    mounted.assert_left_alone(sqlite, "numbered", OLD)
    assert ("exited with status 3" if spare else "could not look in /proc") in mounted.log()


@pytest.mark.parametrize("spare", SPARE)
def test_a_scratch_file_that_is_open_is_never_loaded(sh, start, mounted, sqlite, spare):
    writer = start('exec cat > "$1/.part"', mounted.folder)
    writer.feed(FIRST)
    mounted.await_spooled(len(FIRST))

    with short_of_descriptors(mounted, spare), fails_with(errno.EIO, errno.EBUSY):
        os.rename(mounted.folder / ".part", mounted.folder / "numbered.csv")

    assert sqlite.contents("numbered") == OLD
    assert ("could not look in /proc" if spare < 2 else "still open for writing") in mounted.log()
    writer.feed(SECOND)
    writer.finish()
    sh('mv "$1/.part" "$1/numbered.csv"', mounted.folder)
    assert sqlite.contents("numbered") == BOTH


# It takes a failed read for the end of its source.
CARELESS_COPIER = """exec python3 -c '
import os, sys
file = os.open(sys.argv[2], os.O_WRONLY | os.O_TRUNC)
source = os.open(sys.argv[1], os.O_RDONLY)
os.write(file, b"id,label\\n1,one\\n")
input()
try:
    os.read(source, 100)
except OSError:
    os.mkdir("unread")
input()
os.close(file)' "$@"
"""


@pytest.mark.parametrize("spare", SPARE)
@pytest.mark.parametrize("mounts", [1, 2], ids=["one mount", "two mounts"])
def test_a_failed_read_stops_its_copy_with_no_descriptor_to_spare(
    sandbox, start, mount, mounted, sqlite, mounts, spare
):
    sqlite.execute("CREATE VIEW doomed AS SELECT abs(-9223372036854775807 - 1 + id) AS id FROM numbered")
    source = mounted if mounts == 1 else mount(sqlite)
    copier = start(CARELESS_COPIER, source.folder / "doomed.csv", mounted.folder / "numbered.csv")
    mounted.await_spooled(len(FIRST))

    with short_of_descriptors(source, spare):
        copier.feed("\n")
        wait_until((sandbox.path / "unread").exists, "the read has failed")
    copier.feed("\n")

    assert copier.wait().status != 0
    assert sqlite.contents("numbered") == OLD


OPEN = "import os, socket, sys; file = os.open(sys.argv[1], os.O_WRONLY | os.O_TRUNC)"
WRITE = f"os.write(file, {FIRST.encode()})"
SEND = "line = socket.socket(socket.AF_UNIX); line.connect('line'); socket.send_fds(line, [b'.'], [file])"
AWAIT = "line.recv(1)"


@pytest.mark.parametrize(
    "steps",
    [
        [WRITE, SEND, AWAIT, "os.close(file)"],
        [WRITE, SEND, AWAIT, "line.close()", "os._exit(0)"],
        [SEND, AWAIT, WRITE, "line.close()", "os.close(file)"],
        [SEND, AWAIT, "line.close()", "os.close(file)"],
    ],
    ids=["socket still open", "exits", "socket open at the write", "writes nothing"],
)
def test_a_descriptor_handed_to_an_older_process_is_waited_for(
    sandbox, start, mounted, sqlite, monkeypatch, steps
):
    monkeypatch.chdir(sandbox.path)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("line")
        listener.listen()
        sender = start(
            'exec python3 -c "$2" "$1"', mounted.folder / "numbered.csv", "\n".join([OPEN, *steps])
        )
        with listener.accept()[0] as line, open(socket.recv_fds(line, 1, 1)[1][0], "w") as file:
            line.send(b".")
            assert sender.wait().status == 0
            assert sqlite.contents("numbered") == OLD
            file.write(SECOND if WRITE in steps else FIRST + SECOND)

    assert sqlite.contents("numbered") == BOTH


def test_an_older_process_that_opens_the_descriptor_again_is_waited_for(start, mounted, sqlite):
    writer = start('exec cat > "$1"', mounted.folder / "numbered.csv")
    writer.feed(FIRST)
    mounted.await_spooled(len(FIRST))

    with open(f"/proc/{writer.pid}/fd/1", "a") as file:
        assert writer.finish().status == 0
        assert sqlite.contents("numbered") == OLD
        file.write(SECOND)

    assert sqlite.contents("numbered") == BOTH


# Prints the shortest time that the ending of a write takes.
TIMED_WRITES = """
import os, sys, time
times = []
for _ in range(30):
    file = os.open(sys.argv[1], os.O_WRONLY | os.O_TRUNC | os.O_CREAT)
    os.write(file, b"id,label\\n1,one\\n")
    start = time.perf_counter()
    os.close(file)
    if sys.argv[1] != sys.argv[2]:
        os.rename(sys.argv[1], sys.argv[2])
    times.append(time.perf_counter() - start)
print(min(times))
"""


@pytest.mark.release_only
def test_idle_processes_do_not_slow_a_write(sandbox, mount, postgres):
    postgres.create("numbered", NUMBERED_COLUMNS, OLD)
    table = mount(postgres).folder / "numbered.csv"

    def time_writes():
        names = [table, table.with_name(".scratch")]
        return [float(sandbox.run("python3", "-c", TIMED_WRITES, name, table).stdout) for name in names]

    before = time_writes()
    with idle_processes(2_000):
        crowded = time_writes()
    after = time_writes()

    for ours, *alone in zip(crowded, before, after):
        assert ours < 2 * max(alone)
