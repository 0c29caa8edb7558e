"""scripts/quickstart, run on the binary under test."""

import pytest

from support.mounts import is_mounted
from support.sandbox import ROOT

pytestmark = pytest.mark.release_only


@pytest.fixture
def demo(sandbox):
    folder = sandbox.path / "my demo"
    yield folder
    if is_mounted(folder / "mnt"):
        sandbox.run("fusermount3", "-u", "-z", folder / "mnt")


def commands_under(heading, output):
    block = output.partition(f"{heading}\n\n")[2].partition("\n\n")[0]
    assert block.strip(), output
    return block


def test_quickstart_shows_a_read_and_a_copy(sandbox, sh, demo):
    output = sandbox.run(ROOT / "scripts/quickstart", demo).stdout

    assert "id,customer_id,product,total,placed\n" in output
    assert is_mounted(demo / "mnt")
    assert sh('sqlite3 "$1" "SELECT count(*) FROM orders_copy"', demo / "shop.db").stdout == "10000\n"


def test_what_quickstart_suggests_works(sandbox, sh, demo):
    output = sandbox.run(ROOT / "scripts/quickstart", demo).stdout

    assert "thimble" in sh("set -e\n" + commands_under("Try next:", output)).stdout
    assert sh('sqlite3 "$1" "SELECT count(*) FROM customers"', demo / "shop.db").stdout == "6\n"

    sh(commands_under("To unmount:", output))
    assert not is_mounted(demo / "mnt")


def test_quickstart_can_be_run_again(sandbox, demo):
    sandbox.run(ROOT / "scripts/quickstart", demo)
    sandbox.run(ROOT / "scripts/quickstart", demo)

    assert "orders_copy.csv" in [path.name for path in (demo / "mnt/shop/main").iterdir()]
