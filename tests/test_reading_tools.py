"""Every tool that reads a table gets the bytes that cat gets, or fails."""

import hashlib
import os

import pytest

from support.checks import assert_same
from support.formats import parse_jsonl
from support.tables import PEOPLE_CSV, create_numbered, create_people, numbered_csv

pytestmark = pytest.mark.engine_neutral

ROWS = 12_000
TEXT = numbered_csv(ROWS)

# Each leaves a copy of the file "$1" in ./copy.
COPIERS = {
    "cat": 'cat "$1" > copy',
    "redirect": 'cat < "$1" > copy',
    "cp": 'cp "$1" copy',
    "cp -a": 'cp -a "$1" copy',
    "install": 'install "$1" copy',
    "tar": 'tar -cf all.tar -C "${1%/*}" "${1##*/}" && tar -xOf all.tar > copy',
    "tar --sparse": 'tar -Scf all.tar -C "${1%/*}" "${1##*/}" && tar -xOf all.tar > copy',
    "zip": 'zip -qj all.zip "$1" && busybox unzip -p all.zip > copy',
    "rsync -a": 'rsync -a "$1" copy',
    "zstd": 'zstd -q "$1" -o copy.zst && zstd -qd copy.zst',
    "gzip": 'gzip -c "$1" | gzip -d > copy',
    "dd": 'dd if="$1" of=copy bs=1000 status=none',
    "tac": 'tac "$1" | tac > copy',
    "split": 'split -n 3 "$1" part. && cat part.* > copy',
    "busybox cat": 'busybox cat "$1" > copy',
    "busybox cp": 'busybox cp "$1" copy',
    # These take a file's size before they open it, and never ask again.
    "busybox tar": 'busybox tar -cf all.tar "$1" && tar -xOf all.tar > copy',
    "bsdtar": 'bsdtar -cf all.tar "$1" && tar -xOf all.tar > copy',
    "cpio": 'echo "$1" | cpio -o > all.cpio && cpio -i --to-stdout < all.cpio > copy',
    "git add": """git init -q --bare store && export GIT_DIR=store &&
        git --work-tree="${1%/*}" add "$1" && git show ":${1##*/}" > copy""",
    "python tarfile": 'python3 -m tarfile -c all.tar "$1" && tar -xOf all.tar > copy',
    "stat and head": 'size=$(stat -c %s "$1") && head -c "$size" "$1" > copy',
    "python open": """python3 -c 'import sys; print(open(sys.argv[1]).read(), end="")' "$1" > copy""",
    "python copyfile": """python3 -c 'import shutil, sys; shutil.copyfile(sys.argv[1], "copy")' "$1" """,
}

REMOTE_COPIERS = {
    "rsync": 'rsync -a -e "ssh -F ssh/config" "here:$1" copy',
    "scp": 'scp -F ssh/config "here:$1" copy',
    "scp -O": 'scp -O -F ssh/config "here:$1" copy',
    "sftp": 'echo "get $1 copy" | sftp -F ssh/config -b - here',
    "scp from the mount": 'scp -F ssh/config "$1" "here:$PWD/copy"',
    "scp -O from the mount": 'scp -O -F ssh/config "$1" "here:$PWD/copy"',
}

# Each prints the same for a table as for a file on disk.
FILTERS = [
    'tail -n 3 "$1"',
    'tail -c 100 "$1"',
    'head -c -100 "$1"',
    'wc "$1" | xargs | cut -d " " -f 1-3',
    'wc -c "$1" | cut -d " " -f 1',
    'wc -c < "$1"',
    'cmp "$1" plain',
    'cmp -s "$1" plain',
    'diff "$1" plain',
    'diff -q "$1" plain',
    'sort -r "$1"',
    'grep -c , "$1"',
    'dd if="$1" bs=4096 skip=100 status=none',
    'busybox tail -c 100 "$1"',
]


@pytest.fixture
def mounted(mount, db):
    create_people(db)
    create_numbered(db, ROWS)
    # Its text is far longer than its storage, so its estimate is too low, where that of `people` is too high.
    db.execute("CREATE VIEW doubled AS SELECT * FROM numbered UNION ALL SELECT * FROM numbered")
    return mount(db)


EXPECTED = {"people.csv": PEOPLE_CSV, "numbered.csv": TEXT, "doubled.csv": TEXT + TEXT.partition("\n")[2]}


def assert_copies(sandbox, mounted, script):
    for name, text in EXPECTED.items():
        sandbox.sh("rm -f copy* part.* all.*; " + script, mounted.folder / name)
        assert_same((sandbox.path / "copy").read_text(), text)


@pytest.mark.parametrize("tool", COPIERS)
def test_a_copy_is_exact(sandbox, mounted, tool):
    assert_copies(sandbox, mounted, COPIERS[tool])


@pytest.mark.parametrize("tool", REMOTE_COPIERS)
def test_a_copy_over_ssh_is_exact(sandbox, mounted, sshd, tool):
    assert_copies(sandbox, mounted, REMOTE_COPIERS[tool])


def test_filters_print_what_they_print_for_a_file_on_disk(sandbox, sh, mounted):
    for name, text in EXPECTED.items():
        (sandbox.path / "plain").write_text(text)
        for script in FILTERS:
            assert_same(sh(script, mounted.folder / name).stdout, sh(script, "plain").stdout)


def test_diff_sees_a_difference_at_the_end(sandbox, sh, mounted):
    (sandbox.path / "plain").write_text(TEXT[:-2] + "y\n")

    assert sh('diff -q "$1" plain', mounted.folder / "numbered.csv", check=False).status == 1


@pytest.mark.concurrency
def test_sendfile_never_pads_a_file(sh, mounted):
    script = 'for n in $(seq 20); do busybox cat "$1" > copy; wc -c < copy; done | sort -u'

    assert sh(script, mounted.folder / "numbered.csv").stdout == f"{len(TEXT)}\n"


def test_sha256sum_sums_the_whole_table(sh, mounted):
    printed = sh('sha256sum "$1"', mounted.folder / "numbered.csv").stdout

    assert printed.split()[0] == hashlib.sha256(TEXT.encode()).hexdigest()


def test_jq_reads_every_row(sh, mounted):
    printed = sh('jq -c . "$1"', mounted.folder / "numbered.jsonl").stdout

    assert_same(parse_jsonl(printed), parse_jsonl(mounted.read("numbered.jsonl")))
    assert printed.count("\n") == ROWS


@pytest.mark.parametrize(
    "script",
    [
        'cp -r "$1" out',
        'cp -a "$1" out',
        'rsync -a "$1/" out',
        'mkdir out && tar -cf all.tar -C "$1" . && tar -xf all.tar -C out',
        """python3 -c 'import shutil, sys; shutil.copytree(sys.argv[1], "out")' "$1" """,
        """python3 -m zipfile -c all.zip "$1"/* && python3 -m zipfile -e all.zip out""",
        'scp -r -F ssh/config "here:$1" out',
    ],
    ids=["cp -r", "cp -a", "rsync -a", "tar", "copytree", "zipfile", "scp -r"],
)
def test_a_schema_copies_whole(sandbox, sh, mounted, sshd, script):
    sh(script, mounted.folder)

    assert sorted(os.listdir(sandbox.path / "out")) == sorted(EXPECTED)
    for name, text in EXPECTED.items():
        assert_same((sandbox.path / "out" / name).read_text(), text)


@pytest.mark.parametrize("options", ["-a", "-ac", "-au", "-a --no-whole-file", "-a --inplace"])
def test_each_rsync_picks_up_a_changed_row_of_the_same_length(sandbox, sh, mounted, db, options):
    for name in ["Ada", "Eve", "Ida", "Ada"]:
        db.rows("UPDATE people SET name = ? WHERE id = 1", name)
        db.execute("UPDATE people SET name = name")

        sh(f'rsync {options} "$1" copy', mounted.folder / "people.csv")

        assert sorted((sandbox.path / "copy").read_text().split()) == sorted(
            PEOPLE_CSV.replace("Ada", name).split()
        )


@pytest.mark.parametrize("command", ["rsync -ac", "rsync --size-only", "rsync --append", "cp -u"])
def test_a_second_copy_picks_up_a_table_that_only_grew(sandbox, sh, mounted, db, command):
    sh(f'{command} "$1" copy && touch -d "-1 minute" copy', mounted.folder / "people.csv")
    db.execute("INSERT INTO people VALUES (4, 'Di', 'Rome')")

    sh(f'{command} "$1" copy', mounted.folder / "people.csv")

    assert (sandbox.path / "copy").read_text() == PEOPLE_CSV + "4,Di,Rome\n"


@pytest.mark.parametrize("tool", [*COPIERS, "scp", "scp -O", "sftp"])
def test_no_tool_takes_a_failed_export_for_a_whole_one(sh, mount, sqlite, request, tool):
    create_numbered(sqlite, ROWS)
    sqlite.execute(f"CREATE VIEW doomed AS SELECT *, abs(-9223372036854775807 - id / {ROWS}) FROM numbered")
    mounted = mount(sqlite)
    if tool not in COPIERS:
        request.getfixturevalue("sshd")

    result = sh({**REMOTE_COPIERS, **COPIERS}[tool], mounted.folder / "doomed.csv", check=False)

    assert result.status != 0
    assert "overflow" in mounted.last_error()
