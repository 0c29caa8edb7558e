"""The mount and unmount commands: arguments, exit codes and messages."""

import os
import re
import signal
import socket
import stat

import pytest

from postgres_server import HOST, PASSWORD_ROLE, SUPERUSER
from support.checks import NOT_WRITABLE, fails_with
from support.mounts import is_mounted
from support.tables import PEOPLE, PEOPLE_CSV, create_people

FAILED = 1
WRONG_USAGE = 2


def test_version_is_printed(spoolfs):
    assert re.match(r"spoolfs \d+\.\d+", spoolfs("--version").stdout)


def test_help_names_the_commands(spoolfs):
    assert {"mount", "unmount"} <= set(re.findall(r"\w+", spoolfs("--help").stdout))


def test_help_for_mount_names_its_options(spoolfs):
    named = set(re.findall(r"--[a-z-]+", spoolfs("mount", "--help").stdout))

    assert named >= {
        "--read-only",
        "--create",
        "--set",
        "--state",
        "--spool",
        "--max-connections",
        "--config",
    }


@pytest.mark.parametrize(
    "arguments", ["", "frobnicate", "--frobnicate", "mount", "unmount", "mount --frobnicate mnt shop.db"]
)
def test_wrong_usage_exits_with_2_and_a_message(spoolfs, arguments):
    result = spoolfs(*arguments.split(), check=False)

    assert result.status == WRONG_USAGE
    assert result.stderr


@pytest.mark.parametrize("option", ["--max-connections=many", "--max-connections=0", "--max-spool=big"])
def test_a_bad_option_value_is_wrong_usage(mount, sqlite, option):
    result = mount.refuse(option, sqlite)

    assert result.status == WRONG_USAGE
    assert option.partition("=")[0].lstrip("-") in result.stderr


def test_mount_returns_once_the_mount_answers(mount, db):
    create_people(db)

    assert mount(db, foreground=False).read("people.csv") == PEOPLE_CSV


def test_a_daemon_in_the_background_resolves_relative_paths(mount, sqlite):
    create_people(sqlite)
    mounted = mount("shop=./shop.db", foreground=False)

    mounted.load("shop/main/people.csv", "id,name,city\n9,Zed,Rome\n")

    assert sqlite.contents("people") == [(9, "Zed", "Rome")]


@pytest.mark.parametrize("foreground", [True, False], ids=["foreground", "background"])
def test_unmount_removes_the_mount_and_ends_the_daemon(mount, spoolfs, sqlite, foreground):
    mounted = mount(sqlite, foreground=foreground)
    assert not mounted.has_exited(within=0)

    spoolfs("unmount", "mnt")

    assert not is_mounted(mounted.path)
    assert mounted.has_exited()


def test_unmounting_what_is_not_mounted_fails(spoolfs, tmp_path):
    (tmp_path / "plain").mkdir()

    result = spoolfs("unmount", "plain", check=False)

    assert result.status == FAILED
    assert "plain" in result.stderr


def test_sigterm_unmounts(mount, sqlite):
    mounted = mount(sqlite)
    mounted.list()

    mounted.send_signal(signal.SIGTERM)

    assert mounted.has_exited()
    assert not is_mounted(mounted.path)


def test_a_missing_mount_point_is_named(spoolfs, sqlite):
    result = spoolfs("mount", "no-such-folder", sqlite.argument, check=False)

    assert result.status == FAILED
    assert "no-such-folder" in result.stderr


def test_a_source_is_named_after_its_file_or_database(mount, sqlite, postgres):
    assert mount(sqlite.source, postgres.source).list() == sorted(
        [".jobs", ".pipes", "shop", postgres.database]
    )


def test_an_equals_sign_in_a_url_does_not_start_a_name(mount, postgres):
    assert postgres.database in mount(f"{postgres.source}?connect_timeout=10").list()


def test_one_mount_serves_several_sources(mount, sqlite, postgres):
    create_people(sqlite)
    create_people(postgres)
    mounted = mount(sqlite.argument, postgres.argument)

    assert mounted.read("shop/main/people.csv") == PEOPLE_CSV
    assert mounted.read("pg/public/people.csv") == PEOPLE_CSV


def test_two_sources_cannot_share_a_name(mount, new_sqlite):
    result = mount.refuse(f"twin={new_sqlite('a').source}", f"twin={new_sqlite('b').source}")

    assert "twin" in result.stderr


def test_a_missing_sqlite_file_fails_and_points_to_create(mount, tmp_path):
    result = mount.refuse("typo.db")

    assert result.status == FAILED
    assert "typo.db" in result.stderr and "--create" in result.stderr
    assert not (tmp_path / "typo.db").exists()


def test_create_makes_a_missing_sqlite_file(mount, sh):
    mount("--create", "fresh.db").load("fresh/main/people.csv", PEOPLE_CSV)

    assert sh("sqlite3 fresh.db 'SELECT count(*) FROM people'").stdout == "3\n"


def test_a_file_that_is_no_database_fails_and_is_left_alone(mount, tmp_path):
    notes = tmp_path / "notes.db"
    notes.write_text("not a database\n" * 100)

    result = mount.refuse(notes)

    assert result.status == FAILED
    assert "notes.db" in result.stderr
    assert notes.read_text() == "not a database\n" * 100


def test_an_unknown_url_scheme_is_named_beside_the_known_ones(mount):
    result = mount.refuse(f"x=gopher://{HOST}/x")

    assert "gopher" in result.stderr and "postgresql" in result.stderr


def test_a_server_that_refuses_the_connection_fails_the_mount(mount):
    # Bound but not listening: the port refuses connections, and nobody else can take it.
    with socket.socket() as reserved:
        reserved.bind((HOST, 0))
        port = reserved.getsockname()[1]

        result = mount.refuse(f"postgresql://{SUPERUSER}@{HOST}:{port}/shop")

    assert result.status == FAILED
    assert str(port) in result.stderr


def test_a_missing_database_is_named(mount, postgres_server):
    result = mount.refuse(postgres_server.url("no_such_database"))

    assert result.status == FAILED
    assert "no_such_database" in result.stderr


@pytest.mark.usefixtures("password")
def test_a_wrong_password_fails_without_being_shown(mount, postgres):
    result = mount.refuse(postgres.server.url(postgres.database, PASSWORD_ROLE, "wrong-guess-55"))

    assert result.status == FAILED
    assert "password" in result.stderr
    assert "wrong-guess-55" not in result.stdout + result.stderr


@pytest.mark.parametrize("place", ["url", "environment", "pgpass"])
def test_a_password_comes_from_the_usual_places(mount, sandbox, postgres, password, place):
    create_people(postgres)
    postgres.execute(f"GRANT SELECT ON people TO {PASSWORD_ROLE}")
    if place == "environment":
        sandbox.env["PGPASSWORD"] = password
    if place == "pgpass":
        pgpass = sandbox.home / ".pgpass"
        pgpass.write_text(f"{HOST}:*:*:{PASSWORD_ROLE}:{password}\n")
        pgpass.chmod(0o600)
    url = postgres.server.url(postgres.database, PASSWORD_ROLE, password if place == "url" else None)

    assert mount(f"pg={url}").read("pg/public/people.csv") == PEOPLE_CSV


@pytest.mark.parametrize("name", ["people.csv", "new.csv"])
def test_read_only_reads_but_does_not_write(mount, db, name):
    create_people(db)
    mounted = mount("--read-only", db)

    with fails_with(*NOT_WRITABLE):
        (mounted.folder / name).write_text("id,name,city\n9,Zed,Rome\n")

    assert mounted.read("people.csv") == PEOPLE_CSV
    assert db.tables() == ["people"]


def test_read_only_with_a_name_binds_that_source_alone(mount, sqlite, postgres):
    create_people(sqlite)
    create_people(postgres)
    mounted = mount("--read-only=shop", sqlite.argument, postgres.argument)

    mounted.refuse("shop/main/people.csv", "id,name,city\n")
    mounted.load("pg/public/people.csv", "id,name,city\n")

    assert sqlite.contents("people") == PEOPLE
    assert postgres.contents("people") == []


def test_read_only_with_an_unknown_name_is_refused(mount, sqlite):
    assert "shpo" in mount.refuse("--read-only=shpo", sqlite).stderr


def test_fuse_options_are_passed_on(mount, sh, sqlite):
    mounted = mount("-o", "noexec", sqlite)

    assert "noexec" in sh('findmnt --noheadings --output OPTIONS "$1"', mounted.path).stdout


def test_files_belong_to_the_user_with_a_umask_of_022(mount, sqlite):
    create_people(sqlite)
    mounted = mount(sqlite)

    table = (mounted.folder / "people.csv").stat()

    assert (table.st_uid, stat.filemode(table.st_mode)) == (os.getuid(), "-rw-r--r--")
    assert stat.filemode(mounted.folder.stat().st_mode) == "drwxr-xr-x"
