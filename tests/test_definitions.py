"""t.ddl and t.schema, what a copy keeps of a definition, and the keys that follow a load."""

import json
import sqlite3

import psycopg2
import pytest

from support.checks import assert_same

VIOLATION = (sqlite3.IntegrityError, psycopg2.IntegrityError)

SHOP = """
    CREATE TABLE customers (id integer PRIMARY KEY);
    CREATE TABLE orders (
        id integer PRIMARY KEY,
        customer integer NOT NULL REFERENCES customers (id) ON DELETE CASCADE,
        code varchar(8) UNIQUE,
        state text NOT NULL DEFAULT 'it''s new' CHECK (state IN ('it''s new', 'paid')),
        quantity integer DEFAULT -1 CONSTRAINT sane CHECK (quantity BETWEEN -1 AND 99),
        urgent boolean DEFAULT FALSE,
        placed timestamp DEFAULT CURRENT_TIMESTAMP,
        doubled integer GENERATED ALWAYS AS (quantity * 2) STORED
    );
    CREATE INDEX orders_by_day ON orders (placed DESC, lower(code));
    CREATE UNIQUE INDEX orders_one_paid ON orders (customer) WHERE state = 'paid';
"""

RICH_POSTGRES = """
    CREATE TYPE mood AS ENUM ('sad', 'it''s fine');
    CREATE DOMAIN percent AS integer DEFAULT 0 CHECK (VALUE BETWEEN 0 AND 100);
    CREATE SEQUENCE tickets START 10 INCREMENT 5;
    CREATE TABLE events (
        id bigint GENERATED ALWAYS AS IDENTITY (START WITH 7),
        ticket integer DEFAULT nextval('tickets'),
        day date NOT NULL,
        "Feeling" mood DEFAULT 'sad',
        done percent,
        tags text[] DEFAULT '{}',
        note text COLLATE "C" CHECK (note ~ '^[a-z]'),
        span interval(2),
        PRIMARY KEY (id, day),
        UNIQUE (ticket, day) DEFERRABLE INITIALLY DEFERRED
    ) PARTITION BY RANGE (day);
    CREATE TABLE events_2021 PARTITION OF events FOR VALUES FROM ('2021-01-01') TO ('2022-01-01')
        PARTITION BY HASH (day);
    CREATE TABLE events_2021_a PARTITION OF events_2021 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    CREATE TABLE events_rest PARTITION OF events DEFAULT;
    CREATE INDEX events_tags ON events USING gin (tags);
    CREATE INDEX events_notes ON events (note) INCLUDE (done) WHERE note IS NOT NULL;
"""

RICH_SQLITE = """
    CREATE TABLE [odd "one"] (
        id INTEGER PRIMARY KEY AUTOINCREMENT, -- a comment, with a comma
        `a b` NVARCHAR(10) COLLATE NOCASE DEFAULT 'word' UNIQUE,
        loose,
        big UNSIGNED BIG INT CHECK (typeof(big) = 'integer') DEFAULT (abs(random()) % 10),
        picture BLOB DEFAULT x'00',
        parent REFERENCES [odd "one"] (id) DEFERRABLE INITIALLY DEFERRED
    );
    CREATE INDEX odd_index ON [odd "one"] (substr(`a b`, 2) COLLATE RTRIM) WHERE loose GLOB 'a*';
    CREATE TABLE tight (k TEXT PRIMARY KEY, v ANY, n INT) STRICT, WITHOUT ROWID;
"""


def carry(mounted, source, target, table):
    text = mounted.read(mounted.folder_of(source) / f"{table}.ddl")
    mounted.load(mounted.folder_of(target) / f"{table}.ddl", text)
    return text


def test_a_definition_behaves_alike_wherever_it_is_written(mount, db, other_db):
    db.execute(SHOP)
    mounted = mount(db, other_db)

    for table in ("customers", "orders"):
        carry(mounted, db, other_db, table)

    assert "left out" not in mounted.log()
    assert other_db.primary_key("orders") == ["id"]
    assert {"orders_by_day", "orders_one_paid"} <= set(other_db.indexes("orders"))
    if other_db.engine == "sqlite":
        other_db.execute("PRAGMA foreign_keys = ON")
    other_db.execute("INSERT INTO customers VALUES (1); INSERT INTO orders (id, customer) VALUES (1, 1)")
    defaults = "SELECT state, quantity, urgent, placed IS NOT NULL, doubled FROM orders"
    assert other_db.rows(defaults) == [("it's new", -1, False, True, -2)]
    other_db.execute("INSERT INTO orders (id, customer, code, state) VALUES (2, 1, 'a', 'paid')")
    for values in (
        *("1, 1, 'b', 'it''s new', 1", "3, NULL, 'b', 'it''s new', 1", "3, 9, 'b', 'it''s new', 1"),
        *("3, 1, 'a', 'it''s new', 1", "3, 1, 'b', 'lost', 1", "3, 1, 'b', 'it''s new', 100"),
        "3, 1, 'b', 'paid', 1",
    ):
        with pytest.raises(VIOLATION):
            other_db.execute(f"INSERT INTO orders (id, customer, code, state, quantity) VALUES ({values})")
    other_db.execute("DELETE FROM customers")
    assert other_db.count("orders") == 0


def dump_schema(sh, db):
    lines = sh('pg_dump --schema-only "$1"', db.source).stdout.splitlines()
    return [line for line in lines if not line.startswith("\\")]


def test_a_postgres_definition_is_made_again_as_pg_dump_sees_it(mount, sh, postgres, new_postgres):
    other = new_postgres("other")
    postgres.execute(SHOP + RICH_POSTGRES)
    mounted = mount(postgres, other)

    for table in ("customers", "orders", "events"):
        assert carry(mounted, postgres, other, table) == mounted.read(
            mounted.folder_of(other) / f"{table}.ddl"
        )

    assert_same(dump_schema(sh, other), dump_schema(sh, postgres))


def test_a_sqlite_definition_is_made_again_as_the_pragmas_see_it(mount, sqlite, new_sqlite):
    other = new_sqlite("other")
    sqlite.execute(RICH_SQLITE)
    mounted = mount(sqlite, other)

    for table in sqlite.tables():
        assert carry(mounted, sqlite, other, table) == mounted.read(mounted.folder_of(other) / f"{table}.ddl")
        for pragma in ("table_xinfo", "table_list", "index_list", "foreign_key_list"):
            query = f"SELECT * FROM pragma_{pragma}(?)"
            assert other.rows(query, table) == sqlite.rows(query, table)
    assert other.count("sqlite_sequence") == 0


def test_the_log_names_what_sqlite_cannot_take(mount, postgres, sqlite):
    postgres.execute(RICH_POSTGRES)
    postgres.execute(
        """CREATE TRIGGER quiet BEFORE UPDATE ON events FOR EACH ROW
           EXECUTE FUNCTION suppress_redundant_updates_trigger()"""
    )
    mounted = mount(postgres, sqlite)

    carry(mounted, postgres, sqlite, "events")

    left_out = "".join(line for line in mounted.log().splitlines() if "left out" in line)
    for name in ("quiet", "partitioning", "events_tags", "events_note_check", "percent", "ticket", "INCLUDE"):
        assert name in left_out
    assert sqlite.primary_key("events") == ["id", "day"]
    with pytest.raises(VIOLATION):
        sqlite.execute("INSERT INTO events (id, day, Feeling) VALUES (1, '2021-01-31', 'angry')")


def test_the_log_names_what_postgres_cannot_take(mount, postgres, sqlite):
    sqlite.execute(RICH_SQLITE)
    mounted = mount(postgres, sqlite)

    for table in sqlite.tables():
        carry(mounted, sqlite, postgres, table)

    left_out = "".join(line for line in mounted.log().splitlines() if "left out" in line)
    for name in ("NOCASE", "typeof", 'default of column "big"', 'default of column "picture"', "odd_index"):
        assert name in left_out
    assert postgres.rows('INSERT INTO "odd ""one""" DEFAULT VALUES RETURNING id, "a b"') == [(1, "word")]


def test_an_expression_that_would_change_its_meaning_in_sqlite_is_left_out(mount, postgres, sqlite):
    postgres.execute(
        """CREATE UNLOGGED TABLE t (
               wide numeric DEFAULT 1.50 CONSTRAINT small CHECK (wide < 10),
               price numeric(5,2),
               total numeric(9,2) GENERATED ALWAYS AS (price * 3) STORED);
           INSERT INTO t VALUES (9, 0.1)"""
    )
    mounted = mount(postgres, sqlite)

    carry(mounted, postgres, sqlite, "t")
    mounted.load(mounted.folder_of(sqlite) / "t.csv", mounted.read("t.csv"))

    sqlite.execute("INSERT INTO t DEFAULT VALUES")
    assert sqlite.contents("t") == [("1.50", None, None), ("9", 0.1, 0.3)]
    for name in ('check "small"', 'generates column "total"', "UNLOGGED"):
        assert name in mounted.log()


def test_a_key_keeps_a_collation_of_its_own(mount, sqlite):
    sqlite.create("t", "a TEXT, b TEXT, PRIMARY KEY (a COLLATE NOCASE), UNIQUE (b COLLATE NOCASE)")
    mounted = mount(sqlite)

    mounted.load("twin.ddl", mounted.read("t.ddl"))

    for rows in ("('x', '1'), ('X', '2')", "('1', 'x'), ('2', 'X')"):
        with pytest.raises(VIOLATION):
            sqlite.execute(f"INSERT INTO twin VALUES {rows}")


def test_a_foreign_key_to_a_missing_table_is_left_out_of_postgres_and_logged(mount, db, new_postgres):
    other = new_postgres("other")
    db.execute(SHOP)
    mounted = mount(db, other)

    carry(mounted, db, other, "orders")

    assert 'has no table "customers"' in mounted.log()
    assert other.tables() == ["orders"]


def test_identical_types_are_reused_and_different_ones_refused(mount, postgres):
    postgres.execute(RICH_POSTGRES)
    mounted = mount(postgres)
    text = mounted.read("events.ddl")

    mounted.load("twin.ddl", text)
    message = mounted.refuse("other.ddl", text.replace("'sad', ", "'sad', 'glad', "))

    assert postgres.column_types("twin") == postgres.column_types("events")
    assert "twin_2021_a" in postgres.tables() and "other" not in postgres.tables()
    assert 'type "mood" already exists' in message


def test_a_definition_written_by_hand_takes_the_file_s_name(mount, db):
    mounted = mount(db)

    mounted.load(
        "notes.ddl",
        "\ufeffcreate table anything (\r\n  id serial primary key, -- the key\r\n"
        "  body text not null default '',\r\n  at timestamptz default now()\r\n)",
    )

    db.execute("INSERT INTO notes DEFAULT VALUES")
    assert db.rows("SELECT id, body, at IS NOT NULL FROM notes") == [(1, "", True)]


def test_a_ddl_file_runs_no_other_statement(mount, db):
    db.create("kept", "v integer", [(1,)])
    mounted = mount(db)

    for text, cause in [
        ("CREATE TABLE t (v integer);\nDROP TABLE kept;", "line 2"),
        ("CREATE TABLE t (v integer); CREATE TABLE u (v integer);", "a second table"),
        ("CREATE TABLE t AS SELECT * FROM kept;", "runs a query"),
        ("CREATE TABLE t (v integer); CREATE INDEX i ON kept (v);", "not defined above"),
        ("CREATE TABLE t (v integer CHECK (v > 0); DELETE FROM kept; --));", "line 1"),
    ]:
        assert cause in mounted.refuse("t.ddl", text)

    assert (db.tables(), db.indexes("kept"), db.count("kept")) == (["kept"], [], 1)


def test_the_schema_file_has_the_definition_as_json(mount, db):
    db.execute(SHOP)

    schema = json.loads(mount(db).read("orders.schema"))

    columns = {column["name"]: column for column in schema["columns"]}
    assert list(columns) == list(db.column_types("orders"))
    assert (columns["code"]["type"], columns["code"]["nullable"]) == ("varchar(8)", True)
    assert not columns["state"]["nullable"] and columns["state"]["default"].startswith("'it''s new'")
    assert "quantity * 2" in columns["doubled"]["generated"]
    assert schema["primary_key"] == ["id"]
    assert sorted(item["kind"] for item in schema["constraints"]) == [
        "check",
        "check",
        "primary key",
        "unique",
    ]
    (foreign,) = schema["foreign_keys"]
    assert (foreign["referenced_table"], foreign["on_delete"]) == ("customers", "CASCADE")
    indexes = {index["name"]: index["unique"] for index in schema["indexes"]}
    assert indexes == {"orders_by_day": False, "orders_one_paid": True}


NUMBERED = {
    "sqlite": ["id INTEGER PRIMARY KEY", "id INTEGER PRIMARY KEY AUTOINCREMENT"],
    "postgres": [
        "id serial PRIMARY KEY",
        "id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
        "id integer GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY",
        "id integer DEFAULT nextval('loose') PRIMARY KEY",
    ],
}


def create_numbered_tables(db):
    if db.engine == "postgres":
        db.execute("CREATE SEQUENCE loose")
    for index, key in enumerate(NUMBERED[db.engine]):
        db.create(f"t{index}", f"{key}, v text")
    return db.tables()


def next_key(db, table):
    return db.value(f"INSERT INTO {table} (v) VALUES ('new') RETURNING id")


def test_the_next_insert_gets_a_fresh_key_after_a_load_in_any_mode(mount, db):
    tables = create_numbered_tables(db)
    mounted = mount(db)

    for table in tables:
        for key, mode in zip((10, 20, 30, 40), ("replace", "truncate", "append", "upsert")):
            mounted.load(f"@mode={mode}/{table}.csv", f"id,v\n{key},a\n{key - 5},b\n")
            assert next_key(db, table) == key + 1, (table, mode)


def test_a_copy_keeps_its_key_and_numbers_on_from_the_last_row(mount, sh, db, other_db):
    tables = create_numbered_tables(db)
    mounted = mount(db, other_db)

    for table in tables:
        mounted.load(f"{table}.csv", "id,v\n41,a\n")
        sh('cp "$1" "$2"', mounted.folder / f"{table}.csv", mounted.folder_of(other_db))
        assert other_db.primary_key(table) == ["id"]
        assert next_key(other_db, table) == next_key(db, table) == 42


def test_a_sequence_never_goes_back_and_may_count_down(mount, postgres):
    postgres.create("up", "id serial, v text")
    postgres.create("down", "id integer GENERATED BY DEFAULT AS IDENTITY (INCREMENT -1), v text")
    postgres.execute("SELECT setval('up_id_seq', 100)")
    mounted = mount(postgres)

    mounted.load("up.csv", "id,v\n5,a\n")
    mounted.load("down.csv", "id,v\n-5,a\n")

    assert (next_key(postgres, "up"), next_key(postgres, "down")) == (101, -6)


def test_a_load_into_a_partition_advances_the_whole_table_s_sequence(mount, postgres):
    postgres.execute(
        """CREATE TABLE t (id integer GENERATED ALWAYS AS IDENTITY, v text) PARTITION BY LIST (v);
           CREATE TABLE rest PARTITION OF t DEFAULT"""
    )

    mount(postgres).load("t/rest.csv", "id,v\n5,a\n")

    assert next_key(postgres, "t") == 6
