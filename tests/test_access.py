"""Names never become SQL, reading never writes, passwords stay unseen, and other users keep to their part."""

import os
import pwd
from pathlib import Path

import pytest

from postgres_server import PASSWORD_ROLE
from support.databases import quote
from support.formats import parse_csv
from support.tables import PEOPLE, PEOPLE_CSV, create_people

NEW_CSV = "id,name,city\n4,Di,Rome\n"

SQL_LIKE_NAMES = [
    'x"; DROP TABLE people; --',
    "x'); DROP TABLE people; --",
    "x`; DROP TABLE people; --",
    "x]; DROP TABLE people; --",
    "x\\'; DROP TABLE people; --",
    "$$ :name $1 ? {a,b}",
]


@pytest.fixture
def mounted(mount, db):
    create_people(db)
    return mount(db, "--allow-drop")


def assert_untouched(db):
    assert db.tables() == ["people"]
    assert db.contents("people") == PEOPLE


class TestNames:
    @pytest.mark.parametrize("name", SQL_LIKE_NAMES)
    def test_a_name_that_looks_like_sql_is_only_a_name(self, sh, mounted, db, name):
        column = name.replace(",", "") + " %s %n"
        header = f"id,{quote(column)}\n"

        mounted.load(f"{name}.csv", header + "1,a\n")
        db.execute(f"CREATE UNIQUE INDEX {quote(name + 'i')} ON {quote(name)} ({quote(column)})")
        for folder in ["", "@mode=truncate", f"@mode=upsert/@key={column}"]:
            mounted.load(Path(folder, f"{name}.csv"), header + "2,b\n")
        assert "line 2" in mounted.refuse(f"{name}.csv", "3,c\n4,b\n", append=True)
        text = mounted.read(f"@columns={column}/@order={column}:desc/{name}.csv")
        assert parse_csv(text) == [[column], ["b"]]
        assert parse_csv(mounted.read(f"@shards=3/{name}.csv")) == [["id", column], ["2", "b"]]
        sh('cp "$1.ddl" saved && rm "$1.ddl" && cp saved "$1.ddl"', mounted.folder / name)

        assert list(db.column_types(name)) == ["id", column]
        db.execute(f"DROP TABLE {quote(name)}")
        assert_untouched(db)

    @pytest.mark.parametrize("name", SQL_LIKE_NAMES)
    def test_a_schemas_name_is_only_a_name(self, mount, postgres, name):
        create_people(postgres)
        mounted = mount(postgres)

        (mounted.path / "pg" / name).mkdir()
        mounted.load(mounted.path / "pg" / name / "people.csv", NEW_CSV)

        assert postgres.rows(f"SELECT name FROM {quote(name)}.people") == [("Di",)]
        assert_untouched(postgres)

    def test_an_options_value_is_never_sql(self, sh, mounted, db):
        for key in ["columns", "order", "limit", "shards", "lock_timeout"]:
            for value in ["1; DELETE FROM people", "(SELECT 1)", 'id" FROM people; --']:
                assert sh('cat "$1"', mounted.folder / f"@{key}={value}/people.csv", check=False).status == 1
        mounted.refuse("@mode=upsert/@key=id) DO NOTHING; DELETE FROM people; --/people.csv", NEW_CSV)

        assert_untouched(db)


WRITING_CONDITIONS = [
    "1=1; DELETE FROM people",
    "1=1); DELETE FROM people; --",
    "1=1) UNION SELECT 7, 'x', 'y' WHERE (1=1",
    "1=1)) TO STDOUT; COMMIT; DELETE FROM people; COPY (SELECT (1",
    "name = '\\'); DELETE FROM people; --'",
    "name = E'\\'' ); DELETE FROM people; --'",
    "name = $a$ ( $a$); DELETE FROM people; SELECT ($a$ ) $a$",
    "1=1 --\r); DELETE FROM people; SELECT (1",
    "1=1 %2F* %2F* *%2F ); DELETE FROM people; SELECT ( -- *%2F AND (",
    "id IN (WITH gone AS (DELETE FROM people RETURNING id) SELECT id FROM gone)",
]

WRITING_QUERIES = [
    "WITH gone AS (DELETE FROM people RETURNING id) SELECT * FROM gone",
    "WITH one AS (SELECT 1) DELETE FROM people",
    "SELECT * INTO twin FROM people",
    "SELECT 1) AS q; DELETE FROM people; SELECT * FROM (SELECT 1",
    "SELECT 1 --\r; DELETE FROM people",
    "COMMIT; DELETE FROM people",
    "PRAGMA user_version = 7",
    "VACUUM INTO 'leak.db'",
    "ATTACH 'leak.db' AS leak",
]


class TestReadingNeverWrites:
    def test_where_is_one_condition(self, sh, mounted, db):
        for condition in WRITING_CONDITIONS:
            result = sh('cat "$1"', mounted.folder / f"@where={condition}/people.csv", check=False)

            # To SQLite, a carriage return does not end a comment.
            assert result.status == 1 or (result.stdout == PEOPLE_CSV and "\r" in condition), condition
            assert_untouched(db)

    def test_a_query_is_one_select(self, sandbox, mounted, db):
        for query in WRITING_QUERIES:
            if mounted.try_load(mounted.path / "db/.queries/q.sql", query).status == 0:
                assert "\r" in query and mounted.read(mounted.path / "db/.queries/q.csv").endswith("\n1\n")
            assert_untouched(db)
        assert not (sandbox.path / "leak.db").exists()

    @pytest.mark.parametrize(
        "call",
        [
            "wipe()",
            "nextval('tickets')",
            "length(set_config('transaction_read_only', 'off', true)) + wipe()",
            "lo_create(0)::int",
        ],
    )
    @pytest.mark.parametrize("script", ['cat "$1"', 'cp "$1" "$2"'], ids=["read", "copy"])
    def test_a_function_changes_nothing(self, sh, mount, postgres, call, script):
        create_people(postgres)
        postgres.execute(
            """CREATE SEQUENCE tickets; CREATE SCHEMA copies;
               CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM people; SELECT 1'"""
        )
        mounted = mount(postgres)
        paths = mounted.folder / f"@where={call} > 0/people.csv", mounted.path / "pg/copies/people.csv"

        sh(script, *paths, check=False)

        assert_untouched(postgres)
        assert postgres.rows(
            "SELECT is_called, (SELECT count(*) FROM pg_largeobject_metadata) FROM tickets"
        ) == [(False, 0)]

    def test_a_function_leaves_nothing_behind_in_a_pooled_connection(self, mount, postgres):
        create_people(postgres)
        mounted = mount(postgres, "--max-connections=1")
        setting = "set_config('session_replication_role', 'replica', false) IS NOT NULL"

        assert mounted.read(f"@where={setting}/people.csv") == PEOPLE_CSV

        assert (
            mounted.read("@where=current_setting('session_replication_role') = 'origin'/people.csv")
            == PEOPLE_CSV
        )


READ_ONLY_BREACHES = [
    "cp new people.csv",
    "cat new >> people.csv",
    "cp new @mode=upsert/people.csv",
    "cp new @mode=truncate/people.csv",
    "cp new @read_only=no/people.csv",
    "cp people.csv twin.csv",
    "cp people.jsonl twin.jsonl",
    "cp people.ddl twin.ddl",
    "rsync new people.csv",
    "cp new .scratch",
    "cp new ../../other/main/.scratch && mv ../../other/main/.scratch people.csv",
    "sed -i s/Ada/Eve/ people.csv",
    "truncate -s 0 people.csv",
    "exec 3<> people.csv",
    "rm -f people.ddl",
    "mkdir ../schema",
]


def test_read_only_holds_on_every_path(sandbox, sh, mount, db, new_sqlite):
    create_people(db)
    (sandbox.path / "new").write_text(NEW_CSV)
    mounted = mount(db, new_sqlite("other"), "--read-only=db", "--allow-drop")
    schemas = mounted.list("..")

    for script in READ_ONLY_BREACHES:
        script = script.replace(" new ", ' "$OLDPWD/new" ')
        assert sh(f'cd "$1" && {script}', mounted.folder, check=False).status != 0, script
        assert_untouched(db)
    assert mounted.list("..") == schemas

    job = 'echo "job from=$PWD/new format=csv to=$1/people" > mnt/.jobs/start && cat mnt/.jobs/job/wait'
    assert sh(job, db.folder, check=False).status != 0
    assert "read-only" in mounted.last_error()
    assert_untouched(db)


@pytest.mark.parametrize("foreground", [True, False], ids=["foreground", "background"])
@pytest.mark.parametrize(
    "form", ["{login}@{rest}", "{user}@{rest}?password={password}"], ids=["login", "keyword"]
)
def test_a_password_shows_nowhere(sandbox, sh, mount, postgres, postgres_admin, password, foreground, form):
    create_people(postgres)
    postgres.execute(f"GRANT SELECT ON people TO {PASSWORD_ROLE}")
    rest = postgres.source.partition("@")[2]
    url = form.format(login=f"{PASSWORD_ROLE}:{password}", user=PASSWORD_ROLE, rest=rest, password=password)
    mounted = mount(f"pg=postgresql://{url}", "--verbose", foreground=foreground)
    mounted.load("pg/.queries/q.sql", "SELECT 1")
    mounted.refuse("pg/public/people.csv", NEW_CSV)
    postgres_admin.execute(f"ALTER DATABASE {postgres.database} ALLOW_CONNECTIONS false")
    postgres.rows(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = ?", PASSWORD_ROLE
    )
    assert sh("cat mnt/pg/public/people.csv", check=False).status == 1

    helpers = mounted.thread_files("children").split()
    titles = [Path(f"/proc/{pid}/cmdline") for pid in [mounted.pid, *helpers]]
    kept = [
        path for folder in (mounted.state, sandbox.home, mounted.path / ".jobs") for path in folder.rglob("*")
    ]
    readable = [path for path in kept if path.is_file() and path.stat().st_mode & 0o400]
    assert "not currently accepting" in mounted.log()
    assert password not in mounted.stderr()
    for path in [*titles, *readable, Path("/proc/self/mountinfo")]:
        assert password.encode() not in path.read_bytes(), path


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
class TestOtherUsers:
    @pytest.fixture
    def stranger(self, sandbox):
        """Runs a script in the test's folder as `nobody`, and says whether it worked."""
        account = pwd.getpwnam("nobody")
        become = ["setpriv", f"--reuid={account.pw_uid}", f"--regid={account.pw_gid}", "--clear-groups"]
        sandbox.path.chmod(0o755)
        (sandbox.path / "new").write_text(NEW_CSV)
        return lambda script: sandbox.run(*become, "bash", "-c", script, check=False).status == 0

    def test_by_default_they_see_nothing(self, mounted, db, stranger):
        assert stranger("cat new")
        assert not stranger("ls mnt")
        assert not stranger(f"cat mnt/{db.folder}/people.csv")

    def test_allow_other_lets_them_read_and_no_more(self, mount, db, stranger):
        create_people(db)
        mount(db, "-o", "allow_other")

        assert stranger(f"grep Ada mnt/{db.folder}/people.csv")
        for script in [
            "cp new {}/people.csv",
            "cp new {}/twin.csv",
            "rsync new {}/people.csv",
            "mkdir {}/../s",
        ]:
            assert not stranger(script.format(f"mnt/{db.folder}")), script
        assert_untouched(db)

    def test_even_those_who_may_write_run_no_sql(self, mount, db, stranger):
        create_people(db)
        mounted = mount(db, "--allow-drop", "-o", "allow_other,umask=000")
        mounted.load(mounted.path / "db/.queries/q.sql", "SELECT 1")
        # The kernel now has the owner's folder in its cache.
        assert mounted.list("@where=id=1") == ["people.csv"]

        for script in [
            "cat {}/@where=id=1/people.csv",
            "cat mnt/db/.queries/q.csv",
            "cat mnt/db/.queries/q.sql",
            "cp new mnt/db/.queries/mine.sql",
            "cat mnt/.jobs/log",
            "sed s/people/twin/ {0}/people.ddl | cp /dev/stdin {0}/twin.ddl",
            "cat {0}/people.ddl > {0}/.t && mv {0}/.t {0}/twin.ddl",
            "rm {}/people.ddl",
        ]:
            assert not stranger(script.format(f"mnt/{db.folder}")), script
        assert_untouched(db)
        assert stranger(f"cp new mnt/{db.folder}/people.csv")
        assert db.contents("people") == [(4, "Di", "Rome")]
