"""A database that cannot be opened is a failure with a cause, and never passes for a missing table."""

import errno

import pytest

from support.checks import fails_with
from support.tables import PEOPLE_CSV, create_people


def assert_fails_aloud(mounted, *words):
    # No listing that is still kept has this name, so the database is asked at once.
    with fails_with(errno.EIO):
        (mounted.folder / "other.csv").stat()
    assert all(word in mounted.last_error() for word in words), mounted.last_error()
    with fails_with(errno.EIO):
        mounted.read("people.csv")


def mount_people(mount, db):
    create_people(db)
    mounted = mount(db)
    assert mounted.read("people.csv") == PEOPLE_CSV
    return mounted


@pytest.mark.parametrize(
    "change, undo, words",
    [
        ("{} ALLOW_CONNECTIONS false", "{} ALLOW_CONNECTIONS true", ["not currently", "ALLOW_CONNECTIONS"]),
        ("{0} RENAME TO {0}_old", "{0}_old RENAME TO {0}", ["does not exist", "createdb"]),
    ],
    ids=["closed", "renamed"],
)
def test_postgres(mount, postgres, postgres_admin, change, undo, words):
    mounted = mount_people(mount, postgres)
    postgres_admin.rows(
        "SELECT pg_terminate_backend(pid, 20000) FROM pg_stat_activity WHERE datname = ?", postgres.database
    )

    postgres_admin.execute(f"ALTER DATABASE {change.format(postgres.database)}")
    try:
        assert_fails_aloud(mounted, *words)
    finally:
        postgres_admin.execute(f"ALTER DATABASE {undo.format(postgres.database)}")

    assert mounted.read("people.csv") == PEOPLE_CSV


def test_sqlite(mount, sqlite):
    mounted = mount_people(mount, sqlite)

    moved = sqlite.path.rename(sqlite.path.with_name("moved.db"))
    assert_fails_aloud(mounted, f"{sqlite.path} does not exist")
    moved.rename(sqlite.path)

    assert mounted.read("people.csv") == PEOPLE_CSV


def test_mysql(mount, new_mysql):
    my = new_mysql("my")
    mounted = mount_people(mount, my)
    others = "SELECT id FROM information_schema.processlist WHERE db = database() AND id <> connection_id()"
    for (session,) in my.rows(others):
        my.execute(f"KILL {session}")

    my.execute(f"DROP DATABASE {my.schema}")
    try:
        assert_fails_aloud(mounted, "Unknown database")
    finally:
        my.execute(f"CREATE DATABASE {my.schema}")
