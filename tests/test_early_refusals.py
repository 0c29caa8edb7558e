"""Many programs ignore what close returns, so what can be known sooner fails the open or the write.

Bash's printf is such a program: its status comes from the open and the writes alone."""

import errno
import itertools
import os
import subprocess
import time
from contextlib import closing

import pytest

from mariadb_server import MariadbServer
from support.checks import fails_with, names_line
from support.more_databases import MariadbDatabase
from support.services import Service
from support.tables import PEOPLE, create_people

role_numbers = itertools.count(1)

ITEMS = "id integer PRIMARY KEY, code text UNIQUE, n integer NOT NULL"


@pytest.fixture(params=["sqlite", "postgres", "mysql"])
def db(request):
    return request.getfixturevalue(f"new_{request.param}")("db")


class Shell:
    """Writes with a builtin, line by line."""

    def __init__(self, sh, mounted):
        self.sh, self.mounted = sh, mounted

    def status(self, name, text, redirect):
        script = f'printf %s "$1" {redirect} "$2"'
        return self.sh(script, text, self.mounted.folder / name, check=False).status

    def refuse(self, name, text, redirect=">>"):
        assert self.status(name, text, redirect) != 0, f"{text!r} passed: {self.mounted.last_error()}"
        return self.mounted.last_error()

    def save(self, name, text, redirect=">"):
        before = self.mounted.last_error()
        assert self.status(name, text, redirect) == 0, self.mounted.last_error()
        assert self.mounted.last_error() == before

    def load(self, name, text, redirect=">>"):
        loads = self.mounted.loads()
        self.save(name, text, redirect)
        assert self.mounted.loads() == loads + 1


@pytest.fixture
def shell_on(sh, mount):
    return lambda *arguments: Shell(sh, mount(*arguments))


@pytest.fixture
def items(db, shell_on):
    db.create("t", ITEMS, [(1, "a", 0)])
    return shell_on(db)


def refuse_open(mounted, name, flags, number=errno.EACCES):
    with fails_with(number):
        os.close(os.open(mounted.folder / name, os.O_WRONLY | os.O_CREAT | flags))
    return mounted.last_error()


class GrantingMariadb(MariadbServer):
    """It has the tables of users, which FLUSH PRIVILEGES puts in force."""

    def start(self):
        install = ["mariadb-install-db", *self._settings, "--auth-root-authentication-method=normal"]
        subprocess.run([*install, "--skip-test-db"], check=True, capture_output=True)
        super().start()
        self.run("FLUSH PRIVILEGES")


@pytest.fixture(scope="module")
def granting_mariadb(mariadb_server):
    with GrantingMariadb("--innodb-flush-log-at-trx-commit=0", "--innodb-log-file-size=8M") as server:
        yield server


@pytest.fixture
def guarded_postgres(postgres):
    postgres.role = f"clerk_{next(role_numbers)}"
    postgres.execute(f"CREATE ROLE {postgres.role} LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    postgres.route = postgres.server.url(postgres.database, postgres.role)
    return postgres


@pytest.fixture
def guarded_mysql(granting_mariadb):
    name = f"clerk{next(role_numbers)}"
    granting_mariadb.run(f"CREATE DATABASE {name}; CREATE USER {name}")
    with closing(MariadbDatabase("my", granting_mariadb, name)) as db:
        db.role, db.route = name, db.source.replace("root@", f"{name}@")
        yield db


@pytest.fixture(params=["postgres", "mysql"])
def guarded(request):
    """A database with table t, which spoolfs reaches as `role`, who has no privileges yet."""
    db = request.getfixturevalue(f"guarded_{request.param}")
    db.create("t", "id integer PRIMARY KEY, v integer", [(1, 0)])
    return db


def grant(db, privileges, table="t"):
    db.execute(f"GRANT {privileges} ON {table} TO {db.role}")


class TestAccess:
    def test_a_role_that_only_reads_cannot_open_a_table_for_writing(self, guarded, shell_on):
        grant(guarded, "SELECT")
        shell = shell_on(guarded)

        for flags in (os.O_APPEND, os.O_TRUNC):
            assert "INSERT" in refuse_open(shell.mounted, "t.csv", flags)
        assert "ask for that privilege" in shell.refuse("t.csv", "9,9\n")
        assert shell.mounted.read("t.csv") == "id,v\n1,0\n"

    def test_a_role_that_inserts_can_append_and_touch_but_not_replace(self, guarded, shell_on, sh):
        grant(guarded, "SELECT, INSERT")
        shell = shell_on(guarded)

        shell.load("t.csv", "2,0\n")
        sh('touch "$1"', shell.mounted.folder / "t.csv")
        assert "DELETE" in refuse_open(shell.mounted, "t.csv", os.O_TRUNC)
        refuse_open(shell.mounted, "@mode=upsert/t.csv", os.O_APPEND)
        assert guarded.count("t") == 2

        grant(guarded, "DELETE")
        shell.load("t.csv", "id,v\n3,0\n", ">")

    def test_grants_on_columns_count(self, guarded, shell_on):
        grant(guarded, "SELECT, INSERT (id)")
        shell = shell_on(guarded)

        shell.load("t.csv", "id\n2\n")
        assert "INSERT" in shell.refuse("t.csv", "id,v\n3,0\n")
        assert guarded.contents("t") == [(1, 0), (2, None)]

    def test_an_upsert_needs_update_on_what_it_changes(self, guarded, shell_on):
        grant(guarded, "SELECT, INSERT, DELETE")
        if guarded.engine == "mysql":
            grant(guarded, "CREATE TEMPORARY TABLES", f"{guarded.schema}.*")
        shell = shell_on(guarded)

        assert "UPDATE" in shell.refuse("@mode=upsert/t.csv", "1,5\n")

        grant(guarded, "UPDATE")
        shell.load("@mode=upsert/t.csv", "1,5\n")

    @pytest.mark.parametrize("name", ["new.csv", "new.ddl"])
    def test_a_new_table_needs_create(self, guarded, mount, name):
        grant(guarded, "SELECT")

        assert "CREATE" in refuse_open(mount(guarded), name, os.O_TRUNC)

    def test_privileges_that_come_through_a_role_count(self, guarded, shell_on):
        group = f"{guarded.role}_group"
        guarded.execute(f"CREATE ROLE {group}; GRANT SELECT, INSERT ON t TO {group}")
        guarded.execute(f"GRANT {group} TO {guarded.role}")
        if guarded.engine == "mysql":
            guarded.execute(f"SET DEFAULT ROLE {group} FOR {guarded.role}")

        shell_on(guarded).load("t.csv", "2,0\n")

    def test_a_read_only_server_fails_the_open(self, guarded, mount):
        grant(guarded, "ALL")
        if guarded.engine == "mysql":
            guarded.execute("SET GLOBAL read_only = 1")
        else:
            guarded.execute(f"ALTER ROLE {guarded.role} SET default_transaction_read_only = on")
        try:
            assert "read-only" in refuse_open(mount(guarded), "t.csv", os.O_APPEND, errno.EROFS)
        finally:
            if guarded.engine == "mysql":
                guarded.execute("SET GLOBAL read_only = 0")

    def test_truncate_needs_its_privilege_unless_the_table_is_referenced(self, guarded_postgres, shell_on):
        db = guarded_postgres
        db.create("t", "id integer PRIMARY KEY", [(1,)])
        grant(db, "SELECT, INSERT, UPDATE, DELETE")
        shell = shell_on(db)
        assert "TRUNCATE" in refuse_open(shell.mounted, "@mode=truncate/t.csv", os.O_TRUNC)

        db.create("child", "id integer REFERENCES t")
        grant(db, "SELECT", "child")
        shell.load("@mode=truncate/t.csv", "id\n2\n", ">")

    def test_replacing_a_referenced_table_needs_update(self, guarded_postgres, shell_on):
        db = guarded_postgres
        db.create("t", "id integer PRIMARY KEY")
        db.create("child", "id integer REFERENCES t")
        grant(db, "SELECT, INSERT, DELETE", "t, child")
        shell = shell_on(db)

        shell.load("t.csv", "id\n1\n", ">")
        assert "UPDATE" in shell.refuse("t.csv", "id\n2\n", ">")

    def test_a_role_that_cannot_read_can_still_append(self, guarded_postgres, shell_on):
        guarded_postgres.create("t", "id integer PRIMARY KEY")
        grant(guarded_postgres, "INSERT")

        shell_on(guarded_postgres).load("t.csv", "1\n")

    @pytest.mark.parametrize("closed", ["file", "folder"])
    def test_a_sqlite_file_that_cannot_be_written_fails_the_open(self, new_sqlite, mount, sandbox, closed):
        (sandbox.path / "data").mkdir()
        db = new_sqlite("data/shop")
        db.name = "shop"
        create_people(db)
        (db.path if closed == "file" else db.path.parent).chmod(0o555)
        if os.geteuid() == 0:
            sandbox.launcher = [*sandbox.launcher, "setpriv", "--bounding-set=-dac_override"]

        assert "shop.db" in refuse_open(mount(db), "people.csv", os.O_APPEND, errno.EROFS)

    def test_a_view_fails_the_open(self, db, mount):
        db.execute("CREATE VIEW v AS SELECT 1 AS n")

        assert "view" in refuse_open(mount(db), "v.csv", os.O_APPEND)

    def test_what_mariadb_cannot_load_fails_the_open(self, new_mysql, mount):
        db = new_mysql("my")
        db.execute("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE old (id int) ENGINE=MyISAM")
        mounted = mount(db)

        assert "InnoDB" in refuse_open(mounted, "old.csv", os.O_APPEND, errno.EINVAL)
        assert "mode=sync" in refuse_open(mounted, "@mode=sync/t.csv", os.O_TRUNC, errno.ENOTSUP)


class TestNulls:
    @pytest.mark.parametrize(
        "name, text, line",
        [
            ("t.csv", "2,b,\n", 1),
            ("t.csv", "n,id\n5,2\n,3\n", 3),
            ("t.tsv", "2\tb\t\n", 1),
            ("t.tsv", "id\tn\n2\t\n", 2),
            ("t.jsonl", '{"id": 2, "n": null}\n', 1),
            ("t.jsonl", '{"id": 2, "n": 1}\n{"id": 3}\n', 2),
            ("t.jsonl", '{"id": 2}', 1),
            ("t.csv", "id,code\n2,b\n", 2),
            ("@mode=upsert/t.csv", "1,a,\n", 1),
        ],
    )
    def test_a_null_in_a_not_null_column_fails_the_write(self, items, db, name, text, line):
        reason = items.refuse(name, text)

        assert names_line(reason, line) and 'column "n"' in reason and "NOT NULL" in reason
        assert db.count("t") == 1

    def test_a_column_that_is_left_out_may_have_a_default_or_a_value_to_keep(self, db, shell_on):
        numbered = {"sqlite": "integer", "postgres": "serial", "mysql": "integer AUTO_INCREMENT"}[db.engine]
        db.create("t", f"id {numbered} PRIMARY KEY, d integer NOT NULL DEFAULT 7, n integer NOT NULL")
        shell = shell_on(db)

        shell.load("t.csv", "n\n1\n1\n")
        shell.load("t.jsonl", '{"n": 2}\n{"n": 2}\n')
        shell.load("t.csv", "d,n\n" if db.engine == "mysql" else "d\n")
        assert [row[1:] for row in db.contents("t")] == [(7, 1), (7, 1), (7, 2), (7, 2)]
        # MariaDB refuses an upsert that leaves such a column out, whatever its rows.
        if db.engine == "mysql":
            return

        shell.load("@mode=upsert/t.csv", "id,d\n1,8\n")
        shell.load("@mode=upsert/t.jsonl", '{"id": 2, "d": 9}\n')

        assert db.contents("t") == [(1, 8, 1), (2, 9, 1), (3, 7, 2), (4, 7, 2)]

    def test_a_key_that_only_a_later_line_has_is_null_in_the_earlier(self, db, shell_on):
        db.create("t", "n integer, d integer NOT NULL DEFAULT 7")
        shell = shell_on(db)
        text = '{"n": 1}\n{"n": 2, "d": 3}\n'

        assert names_line(shell.refuse("t.jsonl", text), 1)
        shell.mounted.refuse("t.jsonl", text, append=True)

    def test_a_history_takes_json_lines(self, sqlite, shell_on):
        shell = shell_on(sqlite)
        for value in (1, 2):
            shell.load("@mode=history/@key=id/t.jsonl", f'{{"id": 1, "v": {value}}}\n', ">")

        assert sqlite.count("t") == 2

    def test_mariadb_fills_in_an_enum_and_under_strict_no_a_null(self, new_mysql, shell_on):
        db = new_mysql("my")
        db.execute("CREATE TABLE t (id int AUTO_INCREMENT KEY, e enum('a', 'b') NOT NULL, n int NOT NULL)")
        shell = shell_on(db)

        shell.load("t.csv", "n\n1\n")
        shell.load("@strict=no/t.csv", "id,e,n\n,b,\n,b,\n")
        shell.load("t.csv", "0,a,0\n")
        assert "already exists" in shell.refuse("t.csv", "0,a,0\n")


class TestTypes:
    TYPES = """CREATE TYPE "Mo od" AS ENUM ('ok', 'it''s, "so"', 'NULL', '');
               CREATE DOMAIN feeling AS "Mo od"; CREATE DOMAIN given AS integer NOT NULL;
               CREATE DOMAIN inherited AS given; CREATE DOMAIN positive AS integer CHECK (VALUE > 0);
               CREATE DOMAIN present AS text CHECK (VALUE IS NOT NULL);
               CREATE DOMAIN recent AS timestamptz CHECK (VALUE > '2020-01-01 00:00Z');
               CREATE DOMAIN pair AS bytea CHECK (length(VALUE) = 2)"""

    @pytest.fixture
    def shell(self, postgres, shell_on):
        postgres.execute(self.TYPES)
        return shell_on(postgres)

    @pytest.mark.parametrize(
        "kind, good, bad",
        [
            ('"Mo od"', '"it\'s, ""so"""', "OK"),
            ('"Mo od"', '""', "ok "),
            ("feeling", "NULL", "sad"),
            ('"Mo od"[]', "{ok}", "{sad}"),
            ("given", "1", ""),
            ("inherited", "1", ""),
            ("given[]", "", "{NULL}"),
            ("positive", "", "0"),
            ("present", "it's \\", ""),
            ("recent", "2020-01-01 00:00:00.000001+00", "2020-01-01 01:00:00+01"),
            ("pair", "\\x005c", "\\x00"),
            ("inet", "10.0.0.1", "10.0.0.256"),
            ("interval", "1 day", "soon"),
        ],
    )
    def test_a_value_that_its_type_refuses_fails_the_write(self, postgres, shell, kind, good, bad):
        postgres.execute(f'CREATE TABLE t (id integer PRIMARY KEY, "V v" {kind})')

        for name, redirect in [("t.csv", ">"), ("t.csv", ">>"), ("@mode=upsert/t.csv", ">")]:
            text = f"id,V v\n1,{good}\n2,{bad}\n"
            reason = shell.refuse(name, text, redirect)
            assert names_line(reason, 3) and 'column "V v"' in reason
        assert postgres.count("t") == 0
        shell.load("t.csv", f"1,{good}\n")
        shell.load("@max_errors=1/t.csv", f"2,{good}\n3,{bad}\n")
        assert postgres.count("t") == 2

    @pytest.mark.parametrize(
        "kind, good, line", [("feeling", "ok", 5000), ("inet", "::1", 1000), ("inet", "::1", 334)]
    )
    def test_a_late_value_is_found(self, postgres, shell, kind, good, line):
        postgres.create("t", f"v {kind}")

        assert names_line(shell.refuse("t.csv", f"{good}\n" * (line - 1) + f"bad\n{good}\nworse\n"), line)

    def test_a_column_that_is_left_out_is_not_null(self, postgres, shell):
        postgres.create("t", "id integer, g given DEFAULT 1, p present DEFAULT 'x'")

        shell.load("t.csv", "id\n1\n")
        shell.load("t.jsonl", '{"id": 2}\n')
        for column in "gp":
            assert f'column "{column}"' in shell.refuse("t.jsonl", f'{{"id": 3, "{column}": null}}\n')

    def test_no_trigger_mends_a_value_of_the_wrong_type(self, postgres, shell):
        postgres.execute(
            """CREATE TABLE t (f feeling, g given);
               CREATE FUNCTION mend() RETURNS trigger LANGUAGE plpgsql AS
                   'BEGIN NEW.f = ''ok''; NEW.g = 1; RETURN NEW; END';
               CREATE TRIGGER mend BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION mend()"""
        )

        for text in ("sad,1\n", "ok,\n"):
            shell.refuse("t.csv", text)
            # Without its line feed, the row is left to the load.
            shell.mounted.refuse("t.csv", text.strip(), append=True)

    def test_a_check_that_depends_on_more_than_the_value_is_left_to_the_load(self, postgres, shell):
        postgres.execute(
            """CREATE FUNCTION is_new(n integer) RETURNS boolean LANGUAGE plpgsql AS
                   'BEGIN RETURN NOT EXISTS (SELECT FROM t WHERE v = n); END';
               CREATE DOMAIN fresh AS integer CHECK (is_new(VALUE));
               CREATE TABLE t (v fresh); INSERT INTO t VALUES (1)"""
        )

        shell.load("t.csv", "v\n1\n", ">")


class TestRepeats:
    @pytest.mark.parametrize("mode", ["replace", "append", "upsert"])
    @pytest.mark.parametrize(
        "db, kind, first, same, others",
        [
            ("postgres", "numeric", "1.0", "1.00", ["10", "0.1", "-1", "1.000000000000000000001"]),
            ("postgres", "numeric", "100", "1e2", ["1", "0", "NaN"]),
            ("postgres", "char(3)", "a", "a ", [" a", "A"]),
            ("postgres", "float8", "0", "-0", ["1e-300", "NaN", "1e300", "Infinity"]),
            ("sqlite", "", "1", "1.0", ["1.5", '"1"', "9007199254740993", "9007199254740992.0"]),
        ],
        indirect=["db"],
    )
    def test_a_key_repeats_in_any_spelling(self, db, shell_on, mode, kind, first, same, others):
        db.create("t", f"k {kind} PRIMARY KEY")
        shell = shell_on(db)
        name, text = f"@mode={mode}/t.csv", "\n".join(["k", first, *others, ""])

        reason = shell.refuse(name, f"{text}{same}\n", ">")

        assert "duplicate" in reason and "line 2 has it too" in reason
        shell.mounted.refuse(name, text + same)
        shell.load(name, text, ">")

    @pytest.mark.parametrize("db", ["sqlite", "postgres"], indirect=True)
    def test_each_spelling_of_a_text_is_a_key(self, db, shell_on):
        db.create("t", "k varchar(9) PRIMARY KEY")
        shell = shell_on(db)

        shell.load("t.csv", "k\n1\n1.0\n1.00\na\na \n0\n-0\n")
        shell.load("t.jsonl", '{"k": 2}\n{"k": 2.0}\n')

    def test_nulls_repeat_if_they_are_not_distinct(self, postgres, shell_on):
        postgres.create("t", "a integer, b serial, UNIQUE (a, b), UNIQUE NULLS NOT DISTINCT (a, b)")
        postgres.execute("ALTER TABLE t ALTER b DROP NOT NULL")
        shell = shell_on(postgres)

        assert "NULL, NULL is a duplicate" in shell.refuse("t.csv", "a,b\n,\n1,\n,\n")
        assert "duplicate" in shell.refuse("t.jsonl", '{"a": null, "b": 7}\n' * 2)
        shell.load("t.csv", "a,b\n,\n1,\n,9\n")
        shell.load("t.jsonl", '{"a": 5}\n' * 2)

    @pytest.mark.parametrize("mode", ["replace", "truncate", "append", "upsert"])
    @pytest.mark.parametrize("row, column, value", [("7,z,0", "id", "7"), ("9,x,0", "code", "x")])
    def test_a_repeated_key_fails_the_write(self, items, db, mode, row, column, value):
        reason = items.refuse(f"@mode={mode}/t.csv", f"id,code,n\n7,x,0\n8,y,0\n{row}\n", ">")

        assert f'line 4, column "{column}": "{value}" is a duplicate' in reason and "line 2" in reason
        assert db.contents("t") == [(1, "a", 0)]

    def test_keys_are_compared_by_value_and_as_a_whole(self, db, shell_on):
        db.create("t", "a integer, b integer, PRIMARY KEY (a, b)")
        shell = shell_on(db)

        assert 'columns "a", "b": "1", "2"' in shell.refuse("t.csv", "1,2\n2,1\n1.0,2\n")
        shell.load("t.csv", "1,2\n2,1\n1,1\n")

    @pytest.mark.parametrize("mode", ["upsert", "sync"])
    def test_the_key_of_a_mode_may_not_repeat_or_be_null(self, postgres, shell_on, mode):
        postgres.create("t", "a integer, b integer")
        shell = shell_on(postgres)

        for table in ("t", "new"):
            assert "duplicate" in shell.refuse(f"@mode={mode}/@key=a/{table}.csv", "a,b\n1,1\n1,2\n", ">")
        assert "NULL" in shell.refuse(f"@mode={mode}/@key=a/t.csv", "a,b\n,1\n", ">")
        shell.load("@key=a/t.csv", "a,b\n1,1\n1,2\n")

    def test_nulls_in_a_unique_key_are_no_repeats(self, items):
        items.load("t.csv", "2,,0\n3,,0\n")

    def test_max_errors_sets_the_rows_aside(self, items, db):
        items.load("@max_errors=3/t.csv", "2,b,0\n2,c,0\n3,d,\n1,e,0\n")

        assert db.count("t") == 2

    @pytest.mark.parametrize("db", ["sqlite", "postgres"], indirect=True)
    def test_partial_and_expression_indexes_are_left_to_the_load(self, db, shell_on):
        db.create("t", "a integer, b integer", [(1, 0)])
        db.execute("CREATE UNIQUE INDEX p ON t (a) WHERE b > 5; CREATE UNIQUE INDEX e ON t (a, (b + 1))")

        shell_on(db).load("t.csv", "1,1\n1,2\n")

    def test_a_load_overrides_on_conflict_and_so_does_the_write(self, sqlite, shell_on):
        sqlite.create("t", "a UNIQUE ON CONFLICT IGNORE, b NOT NULL ON CONFLICT REPLACE DEFAULT 1")
        shell = shell_on(sqlite)

        for text in ("a,b\n1,1\n1,2\n", "a,b\n1,\n"):
            shell.mounted.refuse("t.csv", text)
            shell.refuse("t.csv", text, ">")

    @pytest.mark.release_only
    def test_a_repeat_is_found_after_a_million_rows_in_little_memory(self, sqlite, mount):
        sqlite.create("t", "id integer PRIMARY KEY")
        mounted = mount(sqlite)
        with open(mounted.folder / "t.csv", "wb", buffering=0) as file:
            file.write(b"id\n")
            for first in range(1, 1_200_000, 10_000):
                file.write("".join(f"{n}\n" for n in range(first, first + 10_000)).encode())
            with fails_with(errno.EINVAL):
                file.write(b"1000000\n")
            reason = mounted.last_error()
            with fails_with(errno.EINVAL):
                file.close()

        assert names_line(reason, 1_200_002) and names_line(reason, 1_000_001)
        assert mounted.peak_memory() < 64 << 20


class TestLookups:
    @pytest.mark.parametrize(
        "name, text",
        [
            ("t.csv", "9\n"),
            ("t.csv", "9\r\n"),
            ("t.csv", "id\n9\n"),
            ("t.tsv", "9\n"),
            ("t.tsv", "id\n8\n9\n"),
            ("t.jsonl", '{"id": 9}\n'),
            ("t.jsonl", '{"id": 9}'),
        ],
    )
    def test_a_key_that_exists_fails_the_write(self, db, shell_on, name, text):
        db.create("t", "id integer PRIMARY KEY", [(9,)])

        reason = shell_on(db).refuse(name, text)

        assert 'column "id": "9"' in reason and "already exists" in reason and "mode=upsert" in reason
        assert names_line(reason, len(text.splitlines()))

    def test_a_last_line_without_a_line_feed_may_yet_grow(self, db, mount):
        db.create("t", "id integer PRIMARY KEY", [(9,)])
        mounted = mount(db)
        for name, pieces in [("t.csv", ["9", "5"]), ("t.jsonl", ['{"id": 9', "6}", "\n", '{"id": 97}'])]:
            with open(mounted.folder / name, "ab", buffering=0) as file:
                for piece in pieces:
                    file.write(piece.encode())

        assert db.contents("t") == [(9,), (95,), (96,), (97,)]

    def test_a_key_may_exist_if_its_row_is_replaced_or_updated(self, items):
        assert 'column "code": "a"' in items.refuse("t.csv", "2,a,0\n")
        items.load("@mode=upsert/t.csv", "1,a,1\n")
        items.load("t.csv", "id,code,n\n1,a,2\n", ">")

    def test_the_thousandth_row_of_one_write_is_looked_up(self, items):
        rows = "".join(f"{n},,0\n" for n in [*range(2, 1001), 1])
        descriptor = os.open(items.mounted.folder / "t.csv", os.O_WRONLY | os.O_APPEND)
        with fails_with(errno.EINVAL):
            os.write(descriptor, rows.encode())
        with fails_with(errno.EINVAL):
            os.close(descriptor)

        assert names_line(items.mounted.last_error(), 1000)

    def test_a_missing_parent_fails_the_write(self, db, shell_on):
        db.create("parent", "a integer, b varchar(9), PRIMARY KEY (a, b)", [(1, "it's")])
        db.create("t", "x integer, y varchar(9), FOREIGN KEY (x, y) REFERENCES parent (a, b)")
        shell = shell_on(db)

        reason = shell.refuse("t.csv", "1,it's\n2,it's\n")

        assert names_line(reason, 2) and "foreign key" in reason and '"parent"' in reason
        shell.load("t.csv", "1,it's\n2,\n")

    @pytest.mark.parametrize("column", ["integer DEFAULT adopt()", "adopted"])
    def test_a_default_may_add_the_parent(self, postgres, shell_on, column):
        postgres.execute(
            f"""CREATE TABLE p (id serial PRIMARY KEY);
                CREATE FUNCTION adopt() RETURNS integer LANGUAGE sql AS
                    'INSERT INTO p DEFAULT VALUES RETURNING id';
                CREATE DOMAIN adopted AS integer DEFAULT adopt();
                CREATE TABLE t (id integer UNIQUE REFERENCES p, d {column}, n serial,
                    u uuid DEFAULT gen_random_uuid())"""
        )
        shell = shell_on(postgres)

        shell.load("t.csv", "id\n1\n")
        shell.load("t.jsonl", '{"id": 2}\n')
        assert "already exists" in shell.refuse("t.csv", "id\n1\n")
        assert "foreign key" in shell.refuse("t.csv", "id,d\n3,0\n")

    def test_a_row_may_refer_to_a_later_one(self, db, shell_on):
        db.create("t", "id integer PRIMARY KEY, boss integer, FOREIGN KEY (boss) REFERENCES t (id)")

        shell_on(db).load("t.csv", "1,2\n2,\n")

    def test_the_collation_and_affinity_are_sqlites(self, sqlite, shell_on):
        sqlite.execute(
            """CREATE TABLE p (n INTEGER UNIQUE, s TEXT COLLATE NOCASE UNIQUE, d TEXT UNIQUE);
               INSERT INTO p VALUES (1, 'a', '5');
               CREATE TABLE t (n TEXT REFERENCES p (n), s TEXT REFERENCES p (s), d INT REFERENCES p (d));
               CREATE TABLE u (s TEXT COLLATE NOCASE); INSERT INTO u VALUES ('a');
               CREATE UNIQUE INDEX exact ON u (s COLLATE BINARY)"""
        )
        shell = shell_on(sqlite)

        shell.load("t.csv", "01,A,5\n")
        shell.load("u.csv", "A\n")
        assert "already exists" in shell.refuse("p.csv", "2,A,6\n")

    def test_the_types_and_collations_are_postgresqls(self, postgres, shell_on):
        postgres.execute(
            """CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
               CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN small AS integer;
               CREATE TABLE p (c char(3) UNIQUE, s text COLLATE loose UNIQUE, n numeric UNIQUE,
                   m mood UNIQUE, z timestamptz UNIQUE, b bytea UNIQUE, a integer[] UNIQUE);
               INSERT INTO p VALUES ('x', 'a', 1.0, 'ok', '2024-01-01 00:00Z', '\\x00ff', '{1,2}');
               CREATE TABLE t (c text REFERENCES p (c), s text COLLATE "C" REFERENCES p (s),
                   n small REFERENCES p (n), m mood REFERENCES p (m), z timestamptz REFERENCES p (z),
                   b bytea REFERENCES p (b), a integer[] REFERENCES p (a));
               CREATE TABLE u (s text COLLATE loose, v integer); INSERT INTO u VALUES ('a', 1);
               CREATE UNIQUE INDEX ON u (s COLLATE "C") INCLUDE (v)"""
        )
        shell = shell_on(postgres)
        values = ["x ", "A", "1", "ok", "2024-01-01 02:00:00+02", "\\x00ff", '"{1,2}"']

        shell.load("@header=no/t.csv", ",".join(values) + "\n")
        shell.load("u.csv", "A,1\n")
        assert "already exists" in shell.refuse("u.csv", "a,2\n")
        for column, value in zip("csnmzba", values):
            assert "already exists" in shell.refuse("p.csv", f"{column}\n{value}\n")
        for column, value in zip("csnb", ["y", "b", "2", "\\x00"]):
            assert "foreign key" in shell.refuse("t.csv", f"{column}\n{value}\n")

    def test_partitions_count_as_their_table(self, postgres, shell_on):
        postgres.execute(
            """CREATE TABLE p (id integer PRIMARY KEY, up integer REFERENCES p) PARTITION BY LIST (id);
               CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1); CREATE TABLE p2 PARTITION OF p DEFAULT;
               INSERT INTO p VALUES (1), (2);
               CREATE TABLE t (id integer REFERENCES p DEFERRABLE INITIALLY DEFERRED) PARTITION BY LIST (id);
               CREATE TABLE t1 PARTITION OF t DEFAULT"""
        )
        shell = shell_on(postgres)

        for name in ("t.csv", "t/t1.csv"):
            shell.load(name, "1\n2\n")
            assert "foreign key" in shell.refuse(name, "3\n")
        shell.load("p/p2.csv", "3,4\n4,1\n")
        assert "already exists" in shell.refuse("p.csv", "2,\n")

    def test_a_parent_that_the_role_cannot_see_may_be_there(self, guarded, shell_on):
        guarded.create("child", "id integer, FOREIGN KEY (id) REFERENCES t (id)")
        grant(guarded, "ALL", "child")
        shell = shell_on(guarded)
        shell.load("child.csv", "1\n")

        if guarded.engine == "postgres":
            grant(guarded, "SELECT")
            guarded.execute("ALTER TABLE t ENABLE ROW LEVEL SECURITY")
            shell.load("child.csv", "1\n")

    def test_a_foreign_key_that_is_switched_off_is_no_demand(self, postgres, shell_on):
        postgres.create("p", "id integer PRIMARY KEY")
        postgres.create("t", "id integer REFERENCES p")
        postgres.execute("ALTER TABLE t DISABLE TRIGGER ALL")

        shell_on(postgres).load("t.csv", "1\n")

    def test_a_locked_table_does_not_hold_the_write_up(self, items, db):
        items.mounted.list()
        with db.locked("t"):
            started = time.monotonic()
            descriptor = os.open(items.mounted.folder / "t.csv", os.O_WRONLY | os.O_APPEND)
            os.write(descriptor, b"2,b,0\n")
            assert time.monotonic() - started < 10
        os.close(descriptor)

        assert db.count("t") == 2

    def test_judging_leaves_no_trace_and_holds_no_lock(self, postgres, shell_on):
        postgres.create("t", "id serial PRIMARY KEY, code text UNIQUE", [(0, "a")])
        shell = shell_on(postgres)
        state = "SELECT txid_current_snapshot()::text, last_value, is_called FROM t_id_seq"
        before = postgres.rows(state)

        shell.refuse("t.csv", "code\nb\na\n")
        with open(shell.mounted.folder / "t.csv", "ab", buffering=0) as file:
            file.write(b"code\nb\n")
            assert postgres.value("SELECT count(*) FROM pg_locks WHERE relation = 't'::regclass") == 0
            assert postgres.daemon_sessions("xact_start IS NOT NULL") == 0
            assert postgres.rows(state) == before


class TestTriggers:
    MENDERS = {
        "postgres": """CREATE FUNCTION mend() RETURNS trigger LANGUAGE plpgsql AS
                           'BEGIN NEW.n = 0; NEW.id = (SELECT max(id) + 1 FROM t); RETURN NEW; END';
                       CREATE TRIGGER mend BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION mend()""",
        "mysql": "CREATE TRIGGER mend BEFORE INSERT ON t FOR EACH ROW SET NEW.n = 0, NEW.id = RAND() * 1e9",
        "sqlite": "CREATE TRIGGER mend BEFORE INSERT ON t BEGIN DELETE FROM t WHERE id = NEW.id; END",
    }

    def test_a_trigger_may_mend_a_row(self, items, db):
        db.execute(self.MENDERS[db.engine])

        items.load("t.csv", "1,b,0\n1,c,0\n" if db.engine == "sqlite" else "1,b,\n1,c,\n")
        if db.engine != "mysql":
            assert "already exists" in items.refuse("@triggers=no/t.csv", "1,d,0\n")

    @pytest.mark.parametrize("privileges", ["SELECT, INSERT", "SELECT, INSERT, TRIGGER"])
    def test_mariadb_shows_its_triggers_to_any_writer(self, guarded_mysql, shell_on, privileges):
        guarded_mysql.create("t", ITEMS, [(1, "a", 0)])
        grant(guarded_mysql, privileges)
        shell = shell_on(guarded_mysql)
        assert "already exists" in shell.refuse("t.csv", "1,b,0\n")

        guarded_mysql.execute(self.MENDERS["mysql"])
        shell.load("t.csv", "1,b,\n")

    def test_a_trigger_on_updates_does_not_excuse_an_append(self, items, db):
        db.execute(self.MENDERS[db.engine].replace("INSERT", "UPDATE"))

        assert "already exists" in items.refuse("t.csv", "1,b,0\n")

    def test_a_later_trigger_may_add_a_parent_but_not_mend_a_key(self, postgres, shell_on):
        postgres.execute(
            """CREATE TABLE p (id integer PRIMARY KEY);
               CREATE TABLE t (id integer PRIMARY KEY REFERENCES p DEFERRABLE);
               CREATE FUNCTION adopt() RETURNS trigger LANGUAGE plpgsql AS
                   'BEGIN INSERT INTO p VALUES (NEW.id); RETURN NULL; END';
               CREATE TRIGGER adopt AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION adopt()"""
        )
        shell = shell_on(postgres)

        shell.load("t.csv", "1\n")
        assert "already exists" in shell.refuse("t.csv", "1\n")


class TestAppending:
    @pytest.mark.parametrize("ending", ["csv", "jsonl"])
    def test_a_slip_in_the_name_makes_no_table(self, db, shell_on, ending):
        for table in ("patient", "payment", "payments_old"):
            db.create(table, "id integer, v text")
        shell = shell_on(db)

        reason = refuse_open(shell.mounted, f"paymnet.{ending}", os.O_APPEND, errno.ENOENT)

        assert f"did you mean payment.{ending}" in reason and "use > or cp" in reason
        assert "the nearest is" in shell.refuse("zzz.csv", "4,d\n")
        assert len(db.tables()) == 3 and len(shell.mounted.list()) == 3

    def test_an_empty_schema_has_no_table_to_suggest(self, sqlite, shell_on):
        shell = shell_on(sqlite)

        assert "never creates" in shell.refuse("t.csv", "a,b\n")
        assert "never creates" in shell.refuse("t.ddl", "CREATE TABLE t (a integer);\n")
        shell.load("t.csv", "a,b\n1,2\n", ">")
        shell.load("t.csv", "3,4\n")

    def test_a_table_that_is_dropped_meanwhile_is_not_made_again(self, sqlite, mount):
        create_people(sqlite)
        mounted = mount(sqlite)
        descriptor = os.open(mounted.folder / "people.csv", os.O_WRONLY | os.O_APPEND)
        os.write(descriptor, b"id,name,city\n4,Di,Rome\n")
        sqlite.execute("DROP TABLE people")

        with fails_with(errno.ENOENT):
            os.close(descriptor)
        assert sqlite.tables() == []


def write_in_pieces(path, text):
    with open(path, "wb", buffering=0) as file:
        for byte in text.encode():
            file.write(bytes([byte]))


class TestQueries:
    OLD = "SELECT 1 AS one\n"

    @pytest.fixture
    def shell(self, db, shell_on):
        create_people(db)
        shell = shell_on(db)
        shell.mounted.folder = shell.mounted.path / "db/.queries"
        shell.save("q.sql", self.OLD)
        self.people = f"{db.schema}.people"
        return shell

    def test_what_no_more_text_could_mend_fails_the_write(self, shell, db):
        for text in [
            "selec 2\n",
            "selec 2",
            "SELECT * form people\n",
            f"SELECT id,\n, name\nFROM {self.people}\n",
            f"SELECT * FROM {db.schema}.nowhere\n",
            "SELECT nothing_such(1)\n",
            f"DELETE FROM {self.people}\n",
            f"WITH a AS (SELECT 1) DELETE FROM {self.people}\n",
            f"SELECT id,\nnaem\nFROM {self.people};",
            "SELECT 1 +;\n",
            "SELECT 1;\nSELECT 2\n",
        ]:
            shell.refuse("q.sql", text, ">")
            assert shell.mounted.read("q.sql") == self.OLD
        assert db.contents("people") == PEOPLE

    def test_a_missing_column_fails_a_single_line_that_has_its_from(self, shell):
        reason = shell.refuse("q.sql", f"SELECT naem FROM {self.people}\n", ">")

        assert "naem" in reason and "in one piece" in reason

    def test_an_append_is_judged_with_what_it_adds_to(self, shell):
        shell.save("q.sql", ", 2 AS two\n", ">>")
        shell.refuse("q.sql", ", , 3\n")

        assert shell.mounted.read("q.csv") == "one,two\n1,2\n"

    def test_a_good_query_may_arrive_in_any_pieces(self, shell, db):
        queries = [
            f"-- it's; a note\nSELECT name, 'é;\n' AS s, 1e+2 AS n /* ; */ FROM {self.people} ;",
            f"SELECT p.*\nFROM {self.people} p WHERE name NOT LIKE 'x' AND id NOT IN (SELECT 9)",
            f"SELECT a.id, b.name FROM {self.people} a\nLEFT JOIN {self.people} b ON a.id = b.id",
            f"WITH a AS (SELECT id FROM {self.people}), b AS (SELECT * FROM a) SELECT id FROM b",
            f"SELECT id FROM {self.people} UNION SELECT id\nFROM {self.people} ORDER BY id",
            f"SELECT\nrow_number() OVER w AS n FROM {self.people} WHERE id > 0 WINDOW w AS (ORDER BY id)",
        ]
        if db.engine == "postgres":
            queries += [
                "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY id NULLS FIRST) FROM people",
                "SELECT * FROM generate_series (1, 2), public . people",
                "SELECT now()::timestamp WITH TIME ZONE, $$;$$ AS s, 1 IS DISTINCT FROM id\nFROM people",
            ]
        for query in queries:
            for text in (query + "\n", query.replace(" ", "\n").replace("it's;\na\nnote", "")):
                write_in_pieces(shell.mounted.folder / "q.sql", text)
                assert shell.mounted.read("q.sql") == text


class TestPipes:
    OLD = "from = range:1..2\n"
    FROM = "from = shop/main/people\n"

    @pytest.fixture
    def shell(self, sqlite, shell_on):
        create_people(sqlite)
        shell = shell_on(sqlite)
        shell.mounted.folder = shell.mounted.path / ".pipes"
        shell.save("p.pipe", self.OLD)
        return shell

    def test_what_no_more_lines_could_mend_fails_the_write(self, shell):
        for text, cause in [
            ("nonsense\n", "KEY = VALUE"),
            ("form = range:1..2\n", "form"),
            ("step = kepe id\n", "no such step"),
            ("from = shpo/main/people\n", "shpo"),
            ("from = shop/main/nobody\n", "nobody"),
            ("from = /no/such/file.csv\n", "file.csv"),
            ("from = .pipes/p\n", "itself"),
            (self.FROM + "to = shop/main\n", "only reads"),
            (self.FROM + "step = keep naem\n", "line 2"),
            (self.FROM + "step = filter id >\n", "line 2"),
        ]:
            assert cause in shell.refuse("p.pipe", text, ">")
            assert shell.mounted.read("p.pipe") == self.OLD

    def test_a_later_line_may_mend_an_earlier(self, shell, sandbox):
        (sandbox.path / "in.csv").write_text("title\na:b\n1:2\n")
        for text in [
            "step = keep id\n" + self.FROM,
            self.FROM + "step = filter id > :least\nparam.least = 1\n",
            self.FROM + "where = id > :least\nparam.least = 1\n",
            self.FROM + "where = 'id > 1\nAND id < 3'\n",
            self.FROM + "step = cast name integer\nmax_errors = 9\n",
            self.FROM + "step = concat shop/main/@columns=id/people\ncolumns = id\n",
            f"from = {sandbox.path}/in.csv\nstep = keep b\nskip = 1\ndelimiter = :\n",
        ]:
            write_in_pieces(shell.mounted.folder / "p.pipe", text)
            assert shell.mounted.read("p.pipe") == text


class TestDefinitions:
    def test_a_bad_ddl_fails_its_write(self, sqlite, shell_on):
        shell = shell_on(sqlite)
        for text in [
            "nonsense\n",
            "CREATE TABLE t (a integer,, b text)\n",
            "CREATE TABLE t (\na integer,\nPRIMARY KEY (b)\n)\n",
            "CREATE TABLE t (a integer;",
        ]:
            assert "line" in shell.refuse("t.ddl", text, ">")
        assert sqlite.tables() == []

    def test_a_good_ddl_may_arrive_in_any_pieces(self, postgres, shell_on):
        shell = shell_on(postgres)
        text = """CREATE TYPE mood AS ENUM ('a;b'); CREATE TABLE IF NOT EXISTS t (
                  id integer GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY, m mood NOT NULL DEFAULT 'a;b',
                  z timestamp with time zone, up integer REFERENCES t (id) ON DELETE SET NULL,
                  CHECK (id > 0)); CREATE UNIQUE INDEX i ON t (z) WHERE up IS NOT NULL;"""

        write_in_pieces(shell.mounted.folder / "t.ddl", "\n".join(text.split()))

        shell.save("t.ddl", shell.mounted.read("t.ddl"))
        assert "the table exists" in shell.refuse("t.ddl", "CREATE TABLE t (other integer);\n", ">")

    def test_a_bad_manifest_fails_its_write(self, sqlite, shell_on):
        shell = shell_on(sqlite)
        service = Service(shell.mounted, sqlite)
        service.deploy_example()
        manifest = service.path / "manifest.json"

        for text in ["nonsense\n", "{}\n", '{"format": 1,\n}\n']:
            assert "manifest" in shell.refuse(manifest, text, ">")
        shell.save(manifest, service.read("manifest.json"))
