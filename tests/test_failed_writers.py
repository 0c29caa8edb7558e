"""A writer that dies or fails part way loads nothing, leaves nothing behind, and the log says why."""

import os
import pty
import re
import select
import signal

import pytest

from support.tables import (
    NUMBERED_COLUMNS,
    PEOPLE,
    create_numbered,
    create_people,
    numbered_csv,
    numbered_rows,
)
from support.waiting import wait_until

pytestmark = pytest.mark.engine_neutral

OLD = [(0, "old")]
WHOLE_ROWS = numbered_csv(100)

# Each copies its input to "$1".
WRITERS = {
    "cp": 'exec cp /dev/stdin "$1"',
    "cat": 'exec cat > "$1"',
    "cat >>": 'exec cat >> "$1"',
    "tee": 'exec tee "$1"',
    "threads": """exec python3 -c 'import os, signal, threading
signal.signal(signal.SIGINT, signal.SIG_DFL)
threading.Thread(target=lambda: [os.write(1, data) for data in iter(lambda: os.read(0, 9999), b"")]).start()
threading.Event().wait()' > "$1" """,
    "group": '{ cat; echo 101,more; } > "$1"',
}


@pytest.fixture
def mounted(mount, db):
    db.create("numbered", NUMBERED_COLUMNS, OLD)
    return mount(db)


@pytest.mark.parametrize("tool", WRITERS)
def test_a_killed_writer_loads_nothing(start, mounted, db, tool):
    failures = 0
    for number in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        for text in (WHOLE_ROWS, WHOLE_ROWS[:-9]):
            writer = start(WRITERS[tool], mounted.folder / "numbered.csv")
            writer.feed(text)
            mounted.await_spooled(len(text))

            writer.signal(number)

            assert writer.wait().status == -number
            mounted.assert_left_alone(db, "numbered", OLD)
            # The signal may come while the last write is still being judged.
            assert re.search(f"killed by signal {number.value}|interrupted by a signal", mounted.last_error())
            failures += 1
            assert mounted.log().count("failed:") == failures


def test_a_killed_writer_creates_no_table(start, mounted, db):
    writer = start(WRITERS["cp"], mounted.folder / "fresh.csv")
    writer.feed(WHOLE_ROWS)
    mounted.await_spooled(len(WHOLE_ROWS))

    writer.signal(signal.SIGKILL)

    writer.wait()
    assert db.tables() == ["numbered"]
    wait_until(lambda: not (mounted.folder / "fresh.csv").exists(), "the name is gone")


@pytest.mark.parametrize(
    "script, reason",
    [
        ('cat missing > "$1"', "exited with status 1|the file is empty"),
        (': > "$1"', "the file is empty"),
        ('(echo id,label; echo 1,one; exit 3) > "$1"', "exited with status 3"),
        ("""{ echo id,label; bash -c 'echo 1,one; exit 3'; echo 2,two; } > "$1" """, "exited with status 3"),
        ("""{ echo id,label; bash -c 'kill -KILL $$'; echo 2,two; } > "$1" """, "killed by signal 9"),
        (
            """python3 -c 'print("id,label\\n1,one", flush=True); raise OSError' > "$1" """,
            "exited with status 1",
        ),
    ],
    ids=["cat missing", "no command", "subshell", "one of a group", "a killed bystander", "python"],
)
def test_a_writer_that_fails_loads_nothing(sh, mounted, db, script, reason):
    sh(script, mounted.folder / "numbered.csv", check=False)

    mounted.assert_left_alone(db, "numbered", OLD)
    assert re.search(reason, mounted.last_error())


@pytest.mark.parametrize(
    "script",
    [
        'exec scp -l 800 -F ssh/config new "here:$1"',
        'exec scp -O -l 800 -F ssh/config new "here:$1"',
        'exec sftp -l 800 -F ssh/config -b <(echo "put new $1") here',
        'exec rsync --bwlimit=200 -e "ssh -F ssh/config" new "here:$1"',
        'exec rsync --bwlimit=200 --inplace -e "ssh -F ssh/config" new "here:$1"',
        'exec rsync --bwlimit=200 --partial -e "ssh -F ssh/config" new "here:$1"',
    ],
    ids=["scp", "scp -O", "sftp", "rsync", "rsync --inplace", "rsync --partial"],
)
def test_a_transfer_whose_client_dies_loads_nothing(sandbox, start, mounted, db, sshd, script):
    # Wherever this is cut, what has arrived would load.
    (sandbox.path / "new").write_text("id,label\n1," + "x" * 8_000_000)
    client = start(script, mounted.folder / "numbered.csv")
    mounted.await_spooled(1000)

    client.signal(signal.SIGKILL)

    mounted.assert_left_alone(db, "numbered", OLD)
    assert "numbered.csv" in mounted.log()
    assert mounted.loads() == 0


@pytest.mark.parametrize("options", ["-a", "-aP", "--inplace"])
def test_an_interrupted_rsync_loads_nothing(sandbox, start, mounted, db, options):
    (sandbox.path / "new").write_text("id,label\n1," + "x" * 8_000_000)
    client = start(f'exec rsync {options} --bwlimit=1000 new "$1"', mounted.folder / "numbered.csv")
    mounted.await_spooled(1000)

    client.signal(signal.SIGINT)

    assert client.wait().status != 0
    mounted.assert_left_alone(db, "numbered", OLD)
    assert "numbered.csv" in mounted.log()


@pytest.mark.parametrize("script", ['exec dd of="$1" bs=1', 'exec dd bs=1 > "$1"'], ids=["of=", "redirect"])
def test_an_interrupted_dd_loads_nothing(start, mounted, db, script):
    writer = start(script, mounted.folder / "numbered.csv")
    writer.feed("id,label\n1,one\n")
    mounted.await_spooled(15)

    writer.signal(signal.SIGINT)

    assert writer.wait().status != 0
    assert re.search("dd was cut off|interrupted by a signal", mounted.last_error())
    mounted.assert_left_alone(db, "numbered", OLD)


@pytest.mark.parametrize(
    "script",
    [
        'cat new missing > "$1/.tmp" && mv "$1/.tmp" "$1/numbered.csv"',
        'zstd -qc new | head -c -4 | cat > "$1/numbered.csv.zst"',
        'cat new missing > "$1/@expect_rows=200/numbered.csv"',
    ],
    ids=["scratch file", "zstd", "expect_rows"],
)
def test_the_safe_ways_catch_a_failure_that_closes_cleanly(sandbox, sh, mounted, db, script):
    (sandbox.path / "new").write_text(WHOLE_ROWS)

    assert sh(script, mounted.folder, check=False).status != 0

    assert db.contents("numbered") == OLD


def test_ctrl_c_at_a_terminal_loads_nothing_and_says_so(start, mounted, db):
    terminal, line = pty.openpty()
    script = 'exec < "$2" 2> "$2"; exec cat > "$1"'
    writer = start(script, mounted.folder / "numbered.csv", os.ttyname(line))
    os.write(terminal, b"id,label\n1,one\n")
    mounted.await_spooled(15)

    os.write(terminal, b"\x03")

    assert writer.wait().status == -signal.SIGINT
    os.close(line)
    os.close(terminal)
    mounted.assert_left_alone(db, "numbered", OLD)
    assert re.search("killed by signal 2|interrupted by a signal", mounted.last_error())


def test_a_writers_terminal_is_told_why_with_control_characters_escaped(sandbox, start, mounted):
    terminal, line = pty.openpty()
    (sandbox.path / "new").write_text("id,\x1b[2Jlabel\n1,one\n")

    writer = start('exec cp new "$1" 2> "$2"', mounted.folder / "numbered.csv", os.ttyname(line))

    assert writer.wait().status == 1
    shown = b""
    while select.select([terminal], [], [], 0.1)[0]:
        shown += os.read(terminal, 4096)
    os.close(line)
    os.close(terminal)
    assert b"spoolfs: db/" in shown and b"[2Jlabel" in shown and b"\x1b" not in shown


@pytest.mark.parametrize("options", ["", "-n", "-r"])
def test_sorting_a_table_onto_itself_loses_no_row(sh, mount, db, options):
    create_people(db)
    mounted = mount(db)

    status = sh(f'sort {options} "$1" > "$1"', mounted.folder / "people.csv", check=False).status

    assert (status == 0) == (options != ""), "only a sort that leaves the header first can load"
    mounted.assert_left_alone(db, "people", PEOPLE)


@pytest.mark.release_only
def test_a_bad_last_row_in_a_million_loads_nothing(mounted, db):
    reason = mounted.refuse("numbered.csv", "id,label\n" + "".join(f"{n},x\n" for n in [*range(999_999), 7]))

    assert "line 1000001" in reason
    mounted.assert_left_alone(db, "numbered", OLD)


@pytest.mark.parametrize(
    "script",
    [
        'cp new "$1"',
        'rsync new "$1"',
        '{ cat new; true; } > "$1" && false',
        'cat new > "${1%/*}/.t"; mv "${1%/*}/.t" "$1" || { rm "${1%/*}/.t"; false; }',
    ],
    ids=["cp", "rsync", "an ignored error", "an ignored error in a scratch file"],
)
def test_a_full_spool_loads_nothing(sandbox, sh, mount, db, script):
    db.create("numbered", NUMBERED_COLUMNS, OLD)
    mounted = mount(db, "--max-spool=300K")
    (sandbox.path / "new").write_text("id,label\n1," + "x" * 1_000_000)

    assert sh(script, mounted.folder / "numbered.csv", check=False).status != 0

    assert "the spool is full" in mounted.log()
    mounted.assert_left_alone(db, "numbered", OLD)
    mounted.load("numbered.csv", WHOLE_ROWS)
    assert db.contents("numbered") == numbered_rows(100)


def test_a_spool_folder_that_takes_no_more_loads_nothing(sandbox, mount, postgres):
    postgres.create("numbered", NUMBERED_COLUMNS, OLD)
    mounted = mount(postgres)
    sandbox.run("prlimit", f"--pid={mounted.pid}", "--fsize=300000")

    assert "cannot write to the spool folder" in mounted.refuse("numbered.csv", numbered_csv(20_000))

    mounted.assert_left_alone(postgres, "numbered", OLD)


@pytest.mark.concurrency
@pytest.mark.parametrize("mounts", [1, 2], ids=["one mount", "two mounts"])
def test_a_source_that_fails_in_mid_copy_loads_nothing(sh, mount, db, other_db, mounts):
    rows = 100_000
    create_numbered(db, rows)
    db.execute(
        f"CREATE VIEW doomed AS SELECT * FROM numbered WHERE abs(-9223372036854775807 - id / {rows}) > 0"
    )
    other_db.create("numbered", NUMBERED_COLUMNS, OLD)
    source = mount(db, other_db) if mounts == 1 else mount(db)
    target = source if mounts == 1 else mount(other_db)

    for script in ['cp "$1" "$2"', 'cat "$1" > "$2"', 'dd if="$1" of="$2" bs=64K', 'rsync "$1" "$2"']:
        paths = source.folder / "doomed.csv", target.folder_of(other_db) / "numbered.csv"
        assert sh(script, *paths, check=False).status != 0

        target.assert_left_alone(other_db, "numbered", OLD)
        assert target.loads() == 0
    assert "overflow" in source.log() or "out of range" in source.log()


def test_cp_from_a_file_system_that_breaks_loads_nothing(mount, start, mounted, db, new_postgres):
    origin = new_postgres("origin")
    origin.execute(
        """CREATE VIEW slow AS SELECT n AS id, 'x' || pg_sleep(n / 200000 * 3600) AS label
           FROM generate_series(1000, 200000) AS n"""
    )
    source = mount(origin)
    copier = start('exec cp "$1" "$2"', source.folder / "slow.csv", mounted.folder / "numbered.csv")
    mounted.await_spooled(1_000_000)

    source.send_signal(signal.SIGKILL)

    assert copier.wait().status == 1
    assert "cp did not read its source to the end" in mounted.last_error()
    mounted.assert_left_alone(db, "numbered", OLD)


@pytest.mark.parametrize(
    "script",
    [
        'rm -f "$1/people.csv"',
        'rm -rf "$1"',
        'find "$1" -type f -delete',
        'mv "$1/people.csv" "$1/others.csv"',
        'mv "$1/people.csv" "$1/.hidden"',
        'mv "$1/people.csv" moved.csv',
        'mv "$1" "$1-moved"',
        'tar --remove-files -cf all.tar -C "$1" people.csv',
        'mkdir empty; rsync -a --delete empty/ "$1/"',
        'mkdir empty; rsync -a --delete empty/ "$1/@list=tables/"',
        'git init -q --bare store; cd "$1"; git --git-dir="$OLDPWD/store" --work-tree=. clean -fdx',
    ],
)
def test_no_tool_removes_a_table(sh, mount, db, script):
    create_people(db)
    mounted = mount(db, "--allow-drop")

    assert sh(script, mounted.folder, check=False).status != 0

    assert db.tables() == ["people"]
    mounted.assert_left_alone(db, "people", PEOPLE)
    assert "never" in mounted.log()


@pytest.mark.parametrize("start_of_script", ["/bin/echo id,label", "echo id,label"])
def test_a_failed_script_loads_nothing_however_many_children_wrote(sh, mounted, db, start_of_script):
    script = f"{start_of_script}; for n in $(seq 40); do /bin/echo $n,row; done; exit 1"

    sh("""dash -c 'dash -c "$1" > "$2"; true' dash "$1" "$2" """, script, mounted.folder / "numbered.csv")
    mounted.await_logged("exited with status 1")
    mounted.assert_left_alone(db, "numbered", OLD)


RACING_WRITERS = """
import os, sys
for _ in range(40):
    table = os.open(sys.argv[1], os.O_WRONLY | os.O_APPEND)
    (written, tell), (gate, opener) = os.pipe(), os.pipe()
    for status in (0, 1):
        if not os.fork():
            os.close(opener)
            os.write(table, b"%d,row\\n" % (status + 1))
            os.write(tell, b".")
            os.read(gate, 1)
            os._exit(status)
        os.read(written, 1)
    for descriptor in (table, opener, gate, written, tell):
        os.close(descriptor)
    os.wait(), os.wait()
"""


def test_a_writer_that_fails_as_another_ends_loads_nothing(sandbox, mounted, db):
    sandbox.run("python3", "-c", RACING_WRITERS, mounted.folder / "numbered.csv")

    mounted.assert_left_alone(db, "numbered", OLD)
