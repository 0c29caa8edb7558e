"""Every tool that writes a table loads it exactly once, or fails."""

import errno
import os

import pytest

from support.checks import assert_same, fails_with
from support.tables import (
    NUMBERED_COLUMNS,
    PEOPLE,
    PEOPLE_COLUMNS,
    PEOPLE_CSV,
    create_numbered,
    create_people,
    numbered_csv,
    numbered_rows,
)

pytestmark = pytest.mark.engine_neutral

ROWS = 12_000
OLD = [(0, "old")]

# Each writes the file ./new to "$1".
WRITERS = {
    "cp": 'cp new "$1"',
    "cp -p": 'cp -p new "$1"',
    "cp -a": 'cp -a new "$1"',
    "redirect": 'cat new > "$1"',
    "group": '{ head -n 5 new; tail -n +6 new; } > "$1"',
    "subshell": '(head -n 5 new; tail -n +6 new) > "$1"',
    "dash group": """dash -c '{ head -n 5 new; tail -n +6 new; } > "$1"' dash "$1" """,
    "loop": 'for first in $(seq 1 1000 12001); do sed -n "$first,+999p" new; done > "$1"',
    "loop of builtins": """{ head -n 50 new | while read -r line; do echo "$line"; done
                              tail -n +51 new; } > "$1" """,
    "descriptor": 'exec 3> "$1"; head -n 5 new >&3; tail -n +6 new >&3; exec 3>&-',
    "child that closes last": '{ head -n 5 new; { sleep 0.1; tail -n +6 new; } & } > "$1"; wait',
    "/dev/stdout": '{ head -n 5 new; tail -n +6 new >> /dev/stdout; } > "$1"',
    "bystander's SIGPIPE": '{ yes | head -n 1 > /dev/null; cat new; } > "$1"',
    "tee": 'tee "$1" < new > /dev/null',
    "dd": 'dd if=new of="$1" bs=4000 status=none',
    "dd conv=fsync": 'dd if=new of="$1" bs=1M conv=fsync status=none',
    "sort -o": 'sort -n -o "$1" new',
    "awk": """awk -v file="$1" '{ print > file }' new""",
    "zstd": 'zstd -qc new > "$1.zst"',
    "busybox cat": 'busybox cat new > "$1"',
    "rsync": 'rsync new "$1"',
    "rsync -a": 'rsync -a new "$1"',
    "rsync -P": 'rsync -aP new "$1"',
    "rsync --inplace": 'rsync --inplace new "$1"',
    "scratch file": 'cat new > "${1%/*}/.tmp" && mv "${1%/*}/.tmp" "$1"',
    "python open": """python3 -c 'import sys
with open(sys.argv[1], "w") as file: file.writelines(open("new"))' "$1" """,
    "python copyfile": """python3 -c 'import shutil, sys; shutil.copyfile("new", sys.argv[1])' "$1" """,
    "python copy2": """python3 -c 'import shutil, sys; shutil.copy2("new", sys.argv[1])' "$1" """,
    "threads alive at exit": """python3 -c 'import os, threading
for _ in range(8): threading.Thread(target=threading.Event().wait).start()
print(open("new").read(), end="", flush=True); os._exit(0)' > "$1" """,
    "python with a child": """python3 -c 'import subprocess, sys
with open(sys.argv[1], "w", 1) as file:
    for number, line in enumerate(open("new")):
        file.write(line)
        if number == 5: subprocess.run("true")' "$1" """,
}

REMOTE_WRITERS = {
    "rsync": 'rsync -a -e "ssh -F ssh/config" new "here:$1"',
    "scp": 'scp -F ssh/config new "here:$1"',
    "scp -p": 'scp -p -F ssh/config new "here:$1"',
    "scp -O": 'scp -O -F ssh/config new "here:$1"',
    "sftp": 'echo "put new $1" | sftp -F ssh/config -b - here',
    "ssh cat": 'ssh -F ssh/config here "cat > $1" < new',
    "scp into the mount": 'scp -F ssh/config "here:$PWD/new" "$1"',
    "scp -O into the mount": 'scp -O -F ssh/config "here:$PWD/new" "$1"',
    "sftp into the mount": 'echo "get $PWD/new $1" | sftp -F ssh/config -b - here',
}


@pytest.fixture
def mounted(sandbox, mount, db):
    db.create("numbered", NUMBERED_COLUMNS, OLD)
    (sandbox.path / "new").write_text(numbered_csv(ROWS))
    return mount(db)


def assert_loads_once(sh, mounted, db, script):
    for loads, table in enumerate(["numbered", "fresh"], 1):
        sh(script, mounted.folder / f"{table}.csv")

        assert_same(db.contents(table), numbered_rows(ROWS))
        assert mounted.loads() == loads
    assert mounted.last_error() == ""
    assert mounted.list() == ["fresh.csv", "numbered.csv"]


@pytest.mark.parametrize("tool", WRITERS)
def test_a_writer_loads_once(sh, mounted, db, tool):
    assert_loads_once(sh, mounted, db, WRITERS[tool])


@pytest.mark.parametrize("tool", REMOTE_WRITERS)
def test_a_writer_over_ssh_loads_once(sh, mounted, db, sshd, tool):
    assert_loads_once(sh, mounted, db, REMOTE_WRITERS[tool])


@pytest.mark.parametrize(
    "tool",
    [
        "cp",
        "redirect",
        "tee",
        "dd",
        "sort -o",
        "rsync",
        "rsync --inplace",
        "python open",
        "scp",
        "scp -O",
        "sftp",
    ],
)
def test_a_writer_hears_that_the_database_refused_the_load(sandbox, sh, mounted, db, request, tool):
    (sandbox.path / "new").write_text("id,label\n1,once\n1,twice\n")
    if tool not in WRITERS:
        request.getfixturevalue("sshd")

    result = sh({**REMOTE_WRITERS, **WRITERS}[tool], mounted.folder / "numbered.csv", check=False)

    assert result.status != 0
    assert "line 3" in mounted.last_error()
    mounted.assert_left_alone(db, "numbered", OLD)


def test_cp_is_not_blamed_for_a_file_that_it_only_inherits(sandbox, sh, mounted, db):
    (sandbox.path / "new").write_text("id,label\n1,one\n")
    (sandbox.path / "list").write_text("just as long..\nand more\n")

    sh('{ read -r line; cp new "$1"; } < list', mounted.folder / "numbered.csv")

    assert db.contents("numbered") == [(1, "one")]


def test_a_shorter_file_replaces_a_longer_table(sandbox, sh, mounted, db, sshd):
    for script in [WRITERS["rsync --inplace"], REMOTE_WRITERS["scp"], REMOTE_WRITERS["scp -O"]]:
        mounted.load("numbered.csv", numbered_csv(ROWS))
        (sandbox.path / "new").write_text(numbered_csv(2))

        sh(script, mounted.folder / "numbered.csv")

        assert db.contents("numbered") == numbered_rows(2)


def test_rsync_over_ssh_builds_on_the_old_rows_and_loads_the_whole(sandbox, sh, mounted, db, sshd):
    mounted.load("numbered.csv", numbered_csv(ROWS - 1))

    sh(REMOTE_WRITERS["rsync"], mounted.folder / "numbered.csv")

    assert_same(db.contents("numbered"), numbered_rows(ROWS))


class TestAppending:
    @pytest.mark.concurrency
    def test_appenders_at_once_each_load_their_rows_once(self, sh, mounted, db):
        script = """for first in $(seq 2 1000 12001); do sed -n "$first,+999p" new >> "$1" & done
                    for job in $(jobs -p); do wait "$job" || exit; done"""

        sh(script, mounted.folder / "numbered.csv")

        assert_same(db.contents("numbered"), OLD + numbered_rows(ROWS))
        assert mounted.loads() == 12

    @pytest.mark.parametrize(
        "script",
        [
            'echo 1,one >> "$1"',
            'echo 1,one | tee -a "$1"',
            'echo 1,one | dd of="$1" oflag=append conv=notrunc',
            """python3 -c 'import sys; open(sys.argv[1], "a", encoding="utf-8-sig").write("1,one")' "$1" """,
            """python3 -c 'import sys; open(sys.argv[1], "a+").write("1,one")' "$1" """,
        ],
        ids=["echo", "tee -a", "dd", "python", "python a+"],
    )
    def test_an_appender_keeps_the_old_rows(self, sh, mounted, db, script):
        sh(script, mounted.folder / "numbered.csv")

        assert db.contents("numbered") == [*OLD, (1, "one")]


class TestGaps:
    @pytest.mark.parametrize(
        "script",
        [
            'dd if=new of="$1" bs=4096 seek=1',
            'dd if=new of="$1" conv=notrunc',
            'truncate -s 100 "$1"',
            'echo "reput new $1" | sftp -F ssh/config -b - here',
        ],
        ids=["dd seek", "dd notrunc", "truncate", "sftp reput"],
    )
    def test_a_write_of_only_a_part_is_refused(self, sh, mounted, db, sshd, script):
        mounted.load("numbered.csv", numbered_csv(ROWS // 4))

        assert sh(script, mounted.folder / "numbered.csv", check=False).status != 0

        mounted.assert_left_alone(db, "numbered", numbered_rows(ROWS // 4))

    @pytest.mark.parametrize("options", ["--inplace --no-whole-file", "--append", "--size-only"])
    def test_rsync_finds_nothing_to_build_on_and_sends_everything(self, sh, mounted, db, options):
        mounted.load("numbered.csv", numbered_csv(ROWS // 4))

        sh(f'rsync {options} new "$1"', mounted.folder / "numbered.csv")

        assert_same(db.contents("numbered"), numbered_rows(ROWS))

    def test_a_hole_is_named(self, mounted, db):
        descriptor = os.open(mounted.folder / "numbered.csv", os.O_WRONLY | os.O_TRUNC)
        os.pwrite(descriptor, b"id,label\n", 0)
        os.pwrite(descriptor, b"2,two\n", 15)

        with fails_with(errno.EINVAL):
            os.close(descriptor)

        assert "gap at byte 9" in mounted.last_error()
        mounted.assert_left_alone(db, "numbered", OLD)

    def test_pieces_may_come_in_any_order(self, mounted, db):
        descriptor = os.open(mounted.folder / "numbered.csv", os.O_WRONLY | os.O_TRUNC)
        for piece, offset in [(b"2,two\n", 15), (b"id,label\n", 0), (b"1,one\n", 9)]:
            os.pwrite(descriptor, piece, offset)
        os.close(descriptor)

        assert db.contents("numbered") == [(1, "one"), (2, "two")]


class TestBetweenSchemas:
    @pytest.mark.parametrize("mounts", [1, 2], ids=["one mount", "two mounts"])
    @pytest.mark.parametrize("script", ['cp "$1"/*.csv "$2"/', 'rsync -a "$1"/ "$2"/'], ids=["cp", "rsync"])
    def test_every_table_arrives_and_follows_a_change(self, sh, mount, db, other_db, mounts, script):
        create_people(db)
        create_numbered(db, ROWS)
        other_db.create("people", PEOPLE_COLUMNS, [(9, "Old", None)])
        source = mount(db, other_db) if mounts == 1 else mount(db)
        target = source if mounts == 1 else mount(other_db)

        sh(script, source.folder, target.folder_of(other_db))

        assert other_db.contents("people") == PEOPLE
        assert_same(other_db.contents("numbered"), numbered_rows(ROWS))
        assert target.loads() == 2

        db.execute("UPDATE people SET name = 'Eve' WHERE id = 1")
        sh(script, source.folder, target.folder_of(other_db))

        assert other_db.contents("people") == [(1, "Eve", "London"), *PEOPLE[1:]]

    def test_cat_of_a_table_with_more_after_it_loads_all(self, sh, mount, db):
        create_people(db)
        mounted = mount(db)

        sh('cd "$1"; { cat people.csv; echo 4,Di,Rome; } > more.csv', mounted.folder)

        assert mounted.read("more.csv") == PEOPLE_CSV + "4,Di,Rome\n"


@pytest.mark.parametrize("option", ["--delay-updates", "--partial-dir=.partial"])
def test_rsync_may_stage_in_a_hidden_folder(mount, sh, sandbox, sqlite, option):
    sqlite.create("t", "id integer", [(1,)])
    mounted = mount(sqlite)
    (sandbox.path / "t.csv").write_text("id\n2\n")
    (sandbox.path / "u.csv").write_text("id\n3\n")

    sh('rsync -a "$1" t.csv u.csv "$2"/', option, mounted.folder)
    assert (sqlite.contents("t"), sqlite.contents("u")) == ([(2,)], [(3,)])
    assert mounted.list() == ["t.csv", "u.csv"]
