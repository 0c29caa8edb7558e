"""The commands of README.md, run as they are written."""

import json
from contextlib import closing
from types import SimpleNamespace

import pytest

from support.manual import Page, Reader
from support.mounts import is_mounted
from support.sandbox import ROOT

README = Page((ROOT / "README.md").read_text())
FIRST_SCREEN = 30


@pytest.fixture
def reader(sandbox, postgres_admin):
    with closing(Reader(sandbox, postgres_admin)) as reader:
        yield reader


@README.runs("spoolfs", but=0)
def test_the_tour(sandbox, sh, reader):
    sales = reader.sales
    (sandbox.path / "new.csv").write_text("10001,2,loom,950.5,2025-01-01 09:00:00\n")

    printed = reader.run(README.blocks["spoolfs"][1]).stdout.splitlines()

    assert printed[0] == printed[10] == "id,customer_id,product,total,placed"
    assert printed[-1] == "done"
    assert sorted(int(line.split(",")[0]) for line in printed[11:-1]) == [
        key for (key,) in sales.rows("SELECT id FROM orders WHERE total > 100 ORDER BY id")
    ]

    query = "SELECT id, customer_id, product, total FROM {} ORDER BY id"
    orders = reader.shop.rows(query.format("orders"))
    assert sales.rows(query.format("orders")) == [*orders, (10001, 2, "loom", 950.5)]
    exported = sh("zstd -dc orders.jsonl.zst").stdout.splitlines()
    assert sorted(json.loads(line)["id"] for line in exported) == list(range(1, 10002))

    assert sales.rows(query.format("shop.orders")) == orders
    assert sales.value("SELECT count(*) FROM shop.customers") == 5
    assert sales.value("SELECT conrelid::regclass::text FROM pg_constraint WHERE contype = 'f'") == (
        "shop.orders"
    )
    assert not is_mounted(sandbox.path / "mnt")


def test_every_block_is_run_but_the_one_that_builds_and_tests():
    """test_quickstart.py runs the first of these commands, and the second runs this test."""
    commands = [[line.partition("#")[0].strip() for line in b.splitlines()] for b in README.unclaimed()]

    assert commands == [["scripts/quickstart", "scripts/test --all"]]


def test_the_first_screen_gets_it_running():
    first_screen = Page("\n".join(README.text.splitlines()[:FIRST_SCREEN]))

    assert first_screen.blocks == README.blocks


def test_every_page_is_in_the_table():
    pages = [f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md")]

    assert [page for page in pages if f"| [{page}]({page}) |" not in README.text] == []


def test_a_block_that_no_test_runs_is_noticed():
    page = Page("# A\n\n    one\n\n    # two\n\ntext\n\n```sh\n# three\n```\n\n## B\n\n\tfour")
    lazy_test = page.runs("A")(lambda reader: None)

    assert page.blocks == {"A": ["one\n\n# two\n", "# three\n"], "B": ["four\n"]}
    assert page.unclaimed() == ["four\n"]
    with pytest.raises(AssertionError, match="three"):
        lazy_test(reader=SimpleNamespace(succeeded={"one\n\n# two\n"}))
