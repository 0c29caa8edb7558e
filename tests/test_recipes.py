"""The commands of docs/recipes.md, run as they are written, when all goes well and when it does not."""

import fcntl
import os
import shutil
from contextlib import closing

import pytest

from postgres_server import free_port
from support.manual import Page, Reader, failed
from support.sandbox import ROOT
from support.waiting import wait_until

RECIPES = Page((ROOT / "docs/recipes.md").read_text())

MIGRATE = "Migrate SQLite to PostgreSQL"
BACK_UP = "Back up a schema, and restore it"
FIX = "Fix a small table"
DROP = "Load a nightly drop folder"
SAMPLE = "Sample production into SQLite"
REPLICA = "Keep a replica"
CRON = "Wait for a job in cron"

SALES = """
    CREATE TABLE customers (id integer PRIMARY KEY, name text NOT NULL, phone text);
    CREATE TABLE orders (
        id integer PRIMARY KEY, customer_id integer NOT NULL REFERENCES customers, product text NOT NULL
    );
    CREATE INDEX orders_product ON orders (product);
    INSERT INTO customers SELECT n, 'Zoë ' || n, (ARRAY['007', '+44 20', NULL])[1 + n % 3]
        FROM generate_series(1, 300) n;
    INSERT INTO orders SELECT n, 1 + n % 300, 'thread, "red"' FROM generate_series(1, 1500) n;
"""
ORDERS_HEADER = "id,customer_id,product\n"


@pytest.fixture
def reader(sandbox, postgres_admin):
    with closing(Reader(sandbox, postgres_admin)) as reader:
        reader.sales.execute(SALES)
        yield reader


@pytest.fixture
def sales(reader):
    return reader.sales


def everything(db):
    return {table: db.contents(table) for table in ("customers", "orders")}


def foreign_keys(db):
    return db.rows("SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE contype = 'f'")


def test_every_block_is_run():
    assert RECIPES.unclaimed() == []


@RECIPES.runs(MIGRATE)
def test_migration(reader):
    reader.shop.execute("CREATE INDEX by_product ON orders (product); CREATE VIEW latest AS SELECT 1")

    printed = reader.run(*RECIPES.blocks[MIGRATE]).stdout

    shop = reader.postgres("shop")
    for query in (
        "SELECT id, name, city, CAST(joined AS text) FROM customers ORDER BY id",
        "SELECT id, customer_id, product, total, CAST(placed AS text) FROM orders ORDER BY id",
    ):
        assert shop.rows(query) == reader.shop.rows(query)
    assert shop.indexes("orders") == ["by_product", "orders_pkey"]
    assert foreign_keys(shop) == [("FOREIGN KEY (customer_id) REFERENCES customers(id)",)]
    assert shop.value("INSERT INTO customers (name, joined) VALUES ('new', now()) RETURNING id") == 6
    assert any(line.startswith("left out") and "latest" in line for line in printed.splitlines())


def test_a_migration_with_one_bad_value_leaves_no_table(reader):
    reader.shop.execute("UPDATE orders SET total = 'unknown' WHERE id = 9000")

    assert "unknown" in reader.fail(*RECIPES.blocks[MIGRATE]).stderr
    assert reader.postgres("shop").tables() == []


def test_a_migration_spares_a_database_that_exists(reader, sh):
    sh("createdb shop")
    shop = reader.postgres("shop")

    reader.fail(*RECIPES.blocks[MIGRATE])

    assert shop.tables() == []


@pytest.fixture
def vault(sandbox, sshd):
    """The folder `backups` on the host `vault`, whose sessions start in a folder of the test."""
    home = sandbox.path / "vault"
    home.mkdir()
    shell = sandbox.path / "vault-ssh"
    shell.write_text(
        f'#!/bin/sh\n[ "$1" = vault ] && shift && exec ssh -F "{sshd.folder}/config" here "cd {home} && $*"\n'
    )
    shell.chmod(0o755)
    sandbox.env["RSYNC_RSH"] = str(shell)
    return home / "backups"


@RECIPES.runs(BACK_UP)
def test_backup_and_restore(sandbox, reader, sales, vault):
    back_up, restore = RECIPES.blocks[BACK_UP]
    reader.run(back_up)
    next(vault.iterdir()).rename(vault / "sales-20000101T000000Z")
    sales.execute("DELETE FROM orders WHERE id > 1400")
    reader.run(back_up)
    shutil.rmtree(sandbox.path / "backups")

    reader.run(restore)

    restored = reader.postgres("restored")
    assert everything(restored) == everything(sales)
    assert restored.column_types("orders") == sales.column_types("orders")
    assert restored.indexes("orders") == sales.indexes("orders")
    assert foreign_keys(restored) == foreign_keys(sales)

    restored.clear("orders")
    reader.fail(restore)
    assert restored.count("orders") == 0


def test_a_failed_backup_is_not_sent(sandbox, reader, vault):
    sandbox.env["PGUSER"] = "no_such_role"

    assert "no_such_role" in reader.fail(RECIPES.blocks[BACK_UP][0]).stderr
    assert not vault.exists()


def test_a_backup_that_lost_a_table_is_not_restored(reader, vault):
    back_up, restore = RECIPES.blocks[BACK_UP]
    reader.run(back_up)
    for path in vault.glob("*/orders.*"):
        path.unlink()

    assert "orders" in reader.fail(restore).stderr
    assert "restored" not in reader.databases()


def type_into_vim(reader, keys):
    """The real vim, which takes its commands from a file in place of the keyboard."""
    (reader.bin / "keys").write_text(keys)
    vim = reader.bin / "vim"
    vim.write_text(f'#!/bin/sh\nexec {shutil.which("vim")} -u NONE -i NONE -N -es "$@" < "{reader.bin}/keys"')
    vim.chmod(0o755)


def save_from_spreadsheet(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8-sig", newline="\r\n")


@RECIPES.runs(FIX)
def test_fixing_a_table(sandbox, reader, sales):
    mount, edit, copy_out, copy_back = RECIPES.blocks[FIX]
    expected = everything(sales)
    expected["customers"][6:8] = [(7, "Edited", "+44 20"), (8, "Saved", None)]
    first_version = sales.value("SELECT xmin::text FROM customers WHERE id = 1")
    reader.run(mount)

    type_into_vim(reader, "%s/^7,[^,]*/7,Edited/\nwq\n")
    reader.run(edit)
    reader.run(copy_out)
    save_from_spreadsheet(sandbox.path / "customers.csv", "Zoë 8,", "Saved,")
    reader.run(copy_back)

    assert everything(sales) == expected
    assert sales.rows("SELECT id FROM customers WHERE xmin::text <> ? ORDER BY id", first_version) == [
        (7,),
        (8,),
    ]


@pytest.mark.parametrize(
    "keys, reason, name",
    [
        ("g/^301,/d", "max_delete", "Idle"),
        (
            "%s/Idle/Mine/\n!psql sales -c \"UPDATE customers SET name = 'Theirs' WHERE id = 301\"",
            "changed",
            "Theirs",
        ),
    ],
    ids=["lost row", "changed meanwhile"],
)
def test_an_editor_erases_nothing(sandbox, reader, sales, keys, reason, name):
    mount, edit, _, _ = RECIPES.blocks[FIX]
    sales.execute("INSERT INTO customers VALUES (301, 'Idle')")
    reader.run(mount)
    type_into_vim(reader, f"{keys}\nw!\nq!\n")

    reader.fail(edit)

    assert reason in (sandbox.path / "mnt/.jobs/last-error").read_text()
    assert sales.value("SELECT name FROM customers WHERE id = 301") == name


@pytest.mark.parametrize("mishap", ["lost row", "changed meanwhile"])
def test_a_spreadsheet_erases_nothing(sandbox, reader, sales, mishap):
    mount, _, copy_out, copy_back = RECIPES.blocks[FIX]
    sales.execute("INSERT INTO customers VALUES (301, 'Idle')")
    reader.run(mount)
    reader.run(copy_out)
    if mishap == "lost row":
        save_from_spreadsheet(sandbox.path / "customers.csv", "301,Idle,\n", "")
    else:
        sales.execute("UPDATE customers SET name = 'Theirs' WHERE id = 301")
    before = everything(sales)

    reader.fail(copy_back)

    assert everything(sales) == before


@pytest.fixture
def drop(sandbox):
    (sandbox.path / "drop").mkdir()
    return sandbox.path / "drop"


def names_in(folder):
    return sorted(os.listdir(folder))


@RECIPES.runs(DROP)
def test_drop_folder(sandbox, reader, sales, drop):
    (load,) = RECIPES.blocks[DROP]
    reader.run(load)
    (drop / "day 1.csv").write_text(ORDERS_HEADER + "1,1,older\n2001,1,new\n")
    (drop / "day 2, [late].csv").write_text(ORDERS_HEADER + "1,1,newer\n")
    (drop / "day 3.csv.part").write_text(ORDERS_HEADER + "2002,1,hal")

    reader.run(load)

    assert sales.rows("SELECT * FROM orders WHERE id NOT BETWEEN 2 AND 1500 ORDER BY id") == [
        (1, 1, "newer"),
        (2001, 1, "new"),
    ]
    assert sales.count("orders") == 1501
    assert names_in(drop) == ["day 3.csv.part"]

    (drop / "day 1.csv").write_text(ORDERS_HEADER)
    reader.run(load)
    assert names_in(sandbox.path / "done") == ["day 1.csv", "day 1.csv.~1~", "day 2, [late].csv"]


@pytest.mark.parametrize(
    "text",
    [ORDERS_HEADER + "2002,1,good\n2003,one,bad\n", ORDERS_HEADER + "2002,999,orphan\n", "a,b\n1,2\n", ""],
    ids=["bad value", "orphan", "wrong header", "empty"],
)
def test_a_failed_drop_file_stays_with_those_after_it(sandbox, reader, sales, drop, text):
    (drop / "1.csv").write_text(ORDERS_HEADER + "2001,1,first\n")
    (drop / "2.csv").write_text(text)
    (drop / "3.csv").write_text(ORDERS_HEADER + "2004,1,last\n")

    assert reader.fail(*RECIPES.blocks[DROP]).stderr

    assert sales.rows("SELECT id FROM orders WHERE id > 1500") == [(2001,)]
    assert names_in(drop) == ["2.csv", "3.csv"]
    assert names_in(sandbox.path / "done") == ["1.csv"]


def test_drop_files_wait_for_a_server_that_is_down(sandbox, reader, drop):
    (drop / "1.csv").write_text(ORDERS_HEADER + "2001,1,first\n")
    sandbox.env["PGPORT"] = str(free_port())

    reader.fail(*RECIPES.blocks[DROP])

    assert names_in(drop) == ["1.csv"]


def test_two_loads_of_a_drop_folder_do_not_overlap(reader, sales, drop, request):
    (drop / "1.csv").write_text(ORDERS_HEADER + "2001,1,first\n")
    other_run = os.open(drop, os.O_RDONLY)
    request.addfinalizer(lambda: os.close(other_run))
    fcntl.flock(other_run, fcntl.LOCK_EX)

    reader.fail(*RECIPES.blocks[DROP])

    assert sales.count("orders") == 1500


@RECIPES.runs(SAMPLE)
def test_samples(reader, sales):
    before = everything(sales)

    for block in RECIPES.blocks[SAMPLE] * 2:
        reader.run(block)

    sample = everything(reader.sqlite("sample.sqlite"))
    assert sample["customers"] == before["customers"]
    assert len(sample["orders"]) == 1000 and set(sample["orders"]) < set(before["orders"])
    assert everything(reader.sqlite("related.sqlite")) == {
        "customers": [row for row in before["customers"] if row[0] in (100, 200, 300)],
        "orders": [row for row in before["orders"] if row[1] in (100, 200, 300)],
    }
    assert everything(sales) == before


@RECIPES.runs(REPLICA)
def test_replica(sandbox, spoolfs, reader, sales):
    keep, end = RECIPES.blocks[REPLICA]
    relations = "SELECT oid FROM pg_class ORDER BY oid"
    relations_before = sales.rows(relations)
    reader.run(keep)
    replica = reader.sqlite("replica.sqlite")
    wait_until(lambda: "orders" in replica.tables(), "the first copy is made")
    assert everything(replica) == everything(sales)

    spoolfs("unmount", "mnt")
    sales.execute(
        """INSERT INTO customers VALUES (301, 'New');
           UPDATE orders SET customer_id = 301 WHERE customer_id = 1;
           DELETE FROM customers WHERE id = 1"""
    )
    spoolfs("mount", "mnt", "pg=postgresql:///sales", "copy=replica.sqlite")
    wait_until(lambda: everything(replica) == everything(sales), "the replica has caught up")
    assert (sandbox.path / "mnt/.jobs/replica/wait").read_text() == "done\n"

    reader.run(end)
    assert sales.rows("SELECT tgname FROM pg_trigger WHERE NOT tgisinternal") == []
    assert sales.rows(relations) == relations_before


@RECIPES.runs(CRON)
def test_cron_waits_in_silence(sandbox, sh, reader, sales):
    save, line = RECIPES.blocks[CRON]
    reader.run(save)

    for orders in (1500, 1400):
        sales.execute(f"DELETE FROM orders WHERE id > {orders}")

        result = reader.run_in_cron(line)

        assert (result.status, result.stdout, result.stderr) == (0, "", "")
        assert int(sh("zstd -dc ~/exports/orders.csv.zst | wc -l").stdout) == 1 + orders


def test_cron_hears_of_every_failure(sandbox, spoolfs, reader, sales):
    save, line = RECIPES.blocks[CRON]
    reader.run(save)
    assert reader.run_in_cron(line).status == 0

    shutil.rmtree(sandbox.home / "exports")
    (sandbox.home / "exports").write_text("in the way")
    assert "exports" in failed(reader.run_in_cron(line)).stdout

    (sandbox.home / "exports").unlink()
    with sales.locked("orders"):
        (sandbox.home / "mnt/.jobs/start").write_text("export\n")
        assert failed(reader.run_in_cron(line)).stderr

    spoolfs("unmount", sandbox.home / "mnt")
    assert failed(reader.run_in_cron(line)).stderr
    assert names_in(sandbox.home / "mnt") == []
