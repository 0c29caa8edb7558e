"""Tools that look at their target, remove it or name it wrongly, and what is left of a write that fails."""

import errno
import os
import re
import time
from pathlib import Path

import pytest

from support.checks import fails_with
from support.tables import PEOPLE, PEOPLE_CSV, create_people
from support.waiting import wait_until

pytestmark = pytest.mark.engine_neutral

NEW = "id,name,city\n4,Di,Rome\n"
DI = (4, "Di", "Rome")
STAMP = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ "


@pytest.fixture
def mounted(sandbox, mount, db):
    create_people(db)
    (sandbox.path / "new").mkdir()
    (sandbox.path / "new/people.csv").write_text(NEW)
    os.utime(sandbox.path / "new/people.csv", (0, 0))
    return mount(db)


@pytest.mark.parametrize(
    "script",
    [
        'cp -u new/people.csv "$1/people.csv"',
        'cp new/people.csv "$1" --update',
        'cp -aut "$1" new/people.csv',
        'cp -ru new/. "$1"',
        'ln -s "$1" link; cp -u new/people.csv link/',
        'cd "$1"; cp -u "$OLDPWD/new/people.csv" .',
        'busybox cp -u new/people.csv "$1"',
        'mv -u new/people.csv "$1"',
        'rsync -u new/people.csv "$1"',
        'rsync -au new/ "$1"',
        'rsync -au -e "ssh -F ssh/config" new/ "here:$1"',
        'rsync -au -e "ssh -F ssh/config" "here:$PWD/new/" "$1"',
        'rsync -au "here:$PWD/new/" "$1" -e "ssh -F ssh/config" --exclude x',
        'cp new/people.csv "$1/newer.csv"; cp -u "$1/newer.csv" "$1/people.csv"',
        'cp new/people.csv "$1/newer.csv"; rsync -u "$1/newer.csv" "$1/people.csv"',
    ],
)
def test_an_update_never_skips_a_load(sh, mounted, db, sshd, script):
    sh(script, mounted.folder)

    assert db.contents("people") == [DI]


@pytest.mark.parametrize(
    "script",
    [
        'cp -u "$1/people.csv" new',
        'cd "$1"; cp -u people.csv ../../../new',
        'rsync -u "$1/people.csv" new',
        'rsync -u -e "ssh -F ssh/config" "here:$1/people.csv" new',
        'rsync -u -e "ssh -F ssh/config" "$1/people.csv" "here:$PWD/new"',
        'rsync -u -e "ssh -F ssh/config" "$1/people.csv" "here:$PWD/new" --exclude x',
    ],
)
def test_an_update_out_of_the_mount_still_sees_a_newer_table(sandbox, sh, mounted, sshd, script):
    sh(script, mounted.folder)

    assert (sandbox.path / "new/people.csv").read_text() == PEOPLE_CSV


PACK = "tar -cf all.tar -C new people.csv; zip -qj all.zip new/people.csv; "
UNLINKERS = [
    'tar -xf all.tar -C "$1"',
    'bsdtar -xf all.tar -C "$1"',
    'busybox tar -xf all.tar -C "$1"',
    'busybox unzip -o all.zip -d "$1"',
    'cd new; echo people.csv | cpio -pu "$1"',
    'install new/people.csv "$1"',
    'mv new/people.csv "$1"',
]


@pytest.mark.parametrize("script", UNLINKERS)
def test_a_tool_that_unlinks_first_replaces_the_rows(sh, mounted, db, script):
    sh(PACK + script, mounted.folder)

    assert (db.contents("people"), db.primary_key("people")) == ([DI], ["id"])
    assert (mounted.loads(), mounted.last_error()) == (1, "")


@pytest.mark.parametrize("script", UNLINKERS)
def test_if_it_brings_a_bad_file_the_table_is_as_it_was(sandbox, sh, mounted, db, script):
    (sandbox.path / "new/people.csv").write_text(NEW + "five,Ed,Oslo\n")

    assert sh(PACK + script, mounted.folder, check=False).status != 0

    assert "line 3" in mounted.log()
    assert (sandbox.path / "new/people.csv").exists()
    mounted.assert_left_alone(db, "people", PEOPLE)


def test_a_removal_that_no_write_follows_is_reported(sh, mounted, db):
    script = 'mkdir -p odd/people.csv; tar -cf all.tar -C odd people.csv; tar -xf all.tar -C "$1"'

    assert sh(script, mounted.folder, check=False).status != 0

    mounted.await_logged("tar removed the file and has not written it again")
    mounted.assert_left_alone(db, "people", PEOPLE)


@pytest.mark.parametrize("name", ["people.csv.1", "people", "people.bak"])
@pytest.mark.parametrize("tool", ["cp", "mv", "install", "rsync"])
def test_a_copy_under_a_name_that_would_never_load_is_refused(sandbox, sh, mounted, tool, name):
    assert sh(f'{tool} new/people.csv "$1"', mounted.folder / name, check=False).status != 0

    assert "would never be loaded" in mounted.last_error()
    assert mounted.list() == ["people.csv"]
    assert (sandbox.path / "new/people.csv").exists()


@pytest.mark.parametrize("name", [".people", "people.tmp", "people.csv.part"])
def test_a_copy_under_a_temporary_name_loads_when_it_is_renamed(sh, mounted, db, name):
    sh('cp new/people.csv "$1/$2" && mv "$1/$2" "$1/people.csv"', mounted.folder, name)

    assert db.contents("people") == [DI]


def test_a_scratch_file_that_is_left_alone_is_logged_once(mounted):
    with (mounted.folder / ".swap").open("w"):
        (mounted.folder / "people.csv.1").write_text(NEW)
        mounted.await_logged("people.csv.1: this is a scratch file, and has not been loaded")
        (mounted.folder / ".later").write_text(NEW)
        mounted.await_logged(".later: this is a scratch file")

        assert mounted.log().count("this is a scratch file") == 2


class TestRefusedBytes:
    def kept(self, mounted):
        return Path(re.search(r"kept for a day in (.*)\)$", mounted.last_error())[1])

    def test_they_can_be_mended_and_copied_back(self, sh, mounted, db):
        mounted.refuse("people.csv", NEW + "4,Ed,Oslo\n")
        kept = self.kept(mounted)

        assert kept.read_text() == NEW + "4,Ed,Oslo\n"
        assert (kept.stat().st_mode & 0o777, kept.parent.stat().st_mode & 0o777) == (0o600, 0o700)
        sh('sed -i s/4,Ed/5,Ed/ "$1" && cp "$1" "$2"', kept, mounted.folder / "people.csv")
        assert db.contents("people") == [DI, (5, "Ed", "Oslo")]

    @pytest.mark.parametrize("redirect", [">", ">>"])
    @pytest.mark.parametrize("echo", ["echo", "/bin/echo"])
    def test_what_a_writer_goes_on_writing_is_kept_too(self, sh, mounted, redirect, echo):
        lines = ["id,name,city", "four,Di,Rome", "5,Ed,Oslo", "5,Ed,Oslo", "6,Flo,Bern"]
        script = f'set +e; for line in "${{@:2}}"; do {echo} $line; done {redirect} "$1"'

        sh(script, mounted.folder / "people.csv", *lines, check=False)

        assert self.kept(mounted).read_text().split() == lines
        assert "only a part if the writer stopped" in mounted.last_error()

    def test_a_buffer_that_is_flushed_again_is_kept_once(self, mounted):
        with fails_with(errno.EINVAL), (mounted.folder / "people.csv").open("w") as file:
            file.write(NEW + "five,Ed,Oslo\n")
            file.flush()

        assert self.kept(mounted).read_text() == NEW + "five,Ed,Oslo\n"

    def test_they_go_after_a_day(self, mount, mounted, db):
        mounted.refuse("people.csv", "id\nold\n")
        old = self.kept(mounted)
        mounted.refuse("people.csv", "id\nnew\n")
        new = self.kept(mounted)
        os.utime(old, (0, time.time() - 25 * 3600))
        mounted.close()

        mount(db, name="mnt")

        wait_until(lambda: not old.exists(), "the old file is removed")
        assert new.exists()


@pytest.mark.parametrize(
    "name, action, code, reason",
    [
        ("people.parquet", Path.read_bytes, errno.ENOENT, "read it as .csv"),
        ("people.parquet", Path.stat, errno.ENOENT, "read it as .csv"),
        ("people.csv.gz", Path.read_bytes, errno.ENOENT, "read it as .csv"),
        ("people.odd", Path.read_bytes, errno.ENOENT, "read it as .csv"),
        ("nobody.csv", Path.read_bytes, errno.ENOENT, "no such table"),
        ("link.csv", lambda path: path.symlink_to("people.csv"), errno.EPERM, "not links"),
        ("pipe", os.mkfifo, errno.EPERM, "not links"),
        ("people.csv", Path.unlink, errno.EPERM, "never removed"),
    ],
)
def test_an_errno_has_its_time_and_its_reason(mounted, name, action, code, reason):
    with fails_with(code):
        action(mounted.folder / name)

    assert re.fullmatch(f"{STAMP}[^ ]*/{name}: .*{reason}.*\n", mounted.last_error())


def test_a_probe_or_a_new_table_is_no_error(mounted):
    assert not (mounted.folder / "fresh.csv").exists()
    mounted.load("fresh.csv", NEW)
    (mounted.folder / "people.csv.partial").write_text(NEW)

    assert mounted.last_error() == ""
