"""Editing a table in place: a save loads once, and never erases what others wrote meanwhile."""

import errno

import pytest

from support.checks import fails_with
from support.tables import PEOPLE, PEOPLE_CSV, create_people
from support.waiting import wait_until

pytestmark = pytest.mark.engine_neutral

EDITED = [(1, "Eve", "London"), *PEOPLE[1:]]
OTHERS_ROW = (9, "Zed", "Bern")
VIM = "vim -u NONE -i NONE -N -e"


@pytest.fixture
def mounted(mount, db):
    create_people(db)
    return mount(db)


def add_others_row(db):
    db.rows("INSERT INTO people VALUES (?, ?, ?)", *OTHERS_ROW)


@pytest.mark.parametrize(
    "script",
    [
        'sed -i s/Ada/Eve/ "$1"',
        'busybox sed -i s/Ada/Eve/ "$1"',
        'perl -pi -e s/Ada/Eve/ "$1"',
        'sed s/Ada/Eve/ "$1" > "$1.new" && mv "$1.new" "$1"',
        """python3 -c 'import sys
with open(sys.argv[1], "r+") as file:
    text = file.read(); file.seek(0); file.write(text.replace("Ada", "Eve")); file.truncate()' "$1" """,
    ],
    ids=["sed -i", "busybox sed -i", "perl -pi", "mv", "python r+"],
)
def test_an_edit_in_place_loads_once(sh, mounted, db, script):
    sh(script, mounted.folder / "people.csv")

    assert db.contents("people") == EDITED
    assert mounted.loads() == 1
    assert mounted.list() == ["people.csv"]


def test_sort_may_name_its_input_as_its_output(sh, mounted, db):
    sh('sort -n -o "$1" "$1"', mounted.folder / "people.csv")

    assert db.contents("people") == PEOPLE
    assert mounted.loads() == 1


def test_sed_cannot_rename_the_table_to_a_backup(sh, mounted, db):
    assert sh('sed -i.bak s/Ada/Eve/ "$1"', mounted.folder / "people.csv", check=False).status != 0

    mounted.assert_left_alone(db, "people", PEOPLE)


@pytest.mark.parametrize(
    "settings", ["backupcopy=auto", "backupcopy=yes", "nowritebackup", "backup noswapfile"]
)
def test_vim_saves_again_and_again(sh, mounted, db, settings):
    commands = f"set backupskip= {settings}\n%s/Ada/Ida/\nw\n%s/Ida/Eve/\nwq\n"

    sh(f'printf %s "$2" | {VIM} -s "$1"', mounted.folder / "people.csv", commands)

    assert db.contents("people") == EDITED
    assert mounted.loads() == 2


@pytest.mark.parametrize("settings", ["backupcopy=auto", "backupcopy=yes", "nowritebackup"])
@pytest.mark.parametrize("save", ["w", "w!"])
def test_vim_does_not_erase_what_others_wrote(sandbox, start, mounted, db, settings, save):
    vim = start(f'exec {VIM} -s "$1"', mounted.folder / "people.csv")
    vim.feed(f"set backupskip= {settings}\n%s/Ada/Eve/\nw ready\n")
    wait_until((sandbox.path / "ready").exists, "vim has read the table")
    add_others_row(db)

    vim.feed(f"{save}\nq!\n")

    assert vim.finish().status != 0
    assert db.contents("people") == [*PEOPLE, OTHERS_ROW]
    assert "someone else has changed the table" in mounted.log()


def test_vim_saves_once_it_has_read_the_table_again(sandbox, start, mounted, db):
    vim = start(f'exec {VIM} -s "$1"', mounted.folder / "people.csv")
    vim.feed("w ready\n")
    wait_until((sandbox.path / "ready").exists, "vim has read the table")
    add_others_row(db)

    vim.feed("e!\n%s/Ada/Eve/\nwq\n")

    assert vim.finish().status == 0
    assert db.contents("people") == [*EDITED, OTHERS_ROW]


@pytest.mark.parametrize(
    "change",
    [
        "INSERT INTO people VALUES (9, 'Zed', 'Bern')",
        "UPDATE people SET name = 'Al' WHERE id = 2",
        "DELETE FROM people",
    ],
    ids=["insert", "update", "delete"],
)
@pytest.mark.parametrize(
    "read, saved", [("people.csv", "people.csv"), ("people.jsonl", "@mode=truncate/people.csv")]
)
def test_a_replace_after_someone_elses_change_is_stale(mounted, db, change, read, saved):
    mounted.read(read)
    db.execute(change)
    theirs = db.contents("people")

    with fails_with(errno.ESTALE):
        (mounted.folder / saved).write_text(PEOPLE_CSV.replace("Ada", "Eve"))

    mounted.assert_left_alone(db, "people", theirs)


def test_a_save_by_rename_after_someone_elses_change_is_stale(mounted, db):
    (mounted.folder / ".draft").write_text(mounted.read("people.csv").replace("Ada", "Eve"))
    add_others_row(db)

    with fails_with(errno.ESTALE):
        (mounted.folder / ".draft").rename(mounted.folder / "people.csv")

    assert db.contents("people") == [*PEOPLE, OTHERS_ROW]


def test_a_change_to_another_table_makes_nothing_stale(mounted, db):
    text = mounted.read("people.csv")
    create_people(db, "others")

    (mounted.folder / "people.csv").write_text(text.replace("Ada", "Eve"))

    assert db.contents("people") == EDITED


def test_an_append_is_never_stale(mounted, db):
    mounted.read("people.csv")
    add_others_row(db)

    with (mounted.folder / "people.csv").open("a") as file:
        file.write("4,Di,Rome\n")

    assert db.contents("people") == [*PEOPLE, (4, "Di", "Rome"), OTHERS_ROW]
