"""The limits in docs/formats.md: what is just within one loads, and what is past it is refused."""

import subprocess

import pytest

from support.checks import names_line
from support.formats import compress

MEBIBYTE = 1 << 20


def wide_csv(count):
    return ",".join(f"c{index}" for index in range(count)) + "\n" + ",".join("1" * count) + "\n"


def wide_jsonl(count):
    return "{" + ",".join(f'"c{index}":1' for index in range(count)) + "}\n"


@pytest.mark.parametrize("kind, make", [("csv", wide_csv), ("jsonl", wide_jsonl)])
def test_columns(mount, db, kind, make):
    # A row of 1,600 bigints would not fit in a PostgreSQL page.
    limit, fitting = (1600, 1000) if db.engine == "postgres" else (2000, 2000)
    mounted = mount(db)

    for count in (limit + 1, 32_000):
        assert f"over the database's limit of {limit}" in mounted.refuse(f"t.{kind}", make(count))
    assert "over 32000" in mounted.refuse(f"t.{kind}", make(300_000))
    mounted.load(f"t.{kind}", make(fitting))

    assert mounted.read(f"t.{kind}") == make(fitting)


def test_json_depth(mount, db):
    mounted = mount(db)
    deepest = "[" * 1000 + "]" * 1000

    mounted.load("t.jsonl", f'{{"v":{deepest}}}\n')

    assert mounted.read("t.jsonl") == f'{{"v":{deepest}}}\n'
    for value in (f"[{deepest}]", "[" * 1_000_000):
        assert "nested over 1000 deep" in mounted.refuse("t.jsonl", f'{{"v":{value}}}\n')


def test_zstd_window(mount, db):
    mounted = mount(db)

    def with_window(bits):
        command = ["zstd", "--stdout", f"--long={bits}"]
        return subprocess.run(command, input=b"v\n1\n", capture_output=True, check=True, timeout=30).stdout

    assert "window is over 128 MiB" in mounted.refuse("t.csv.zst", with_window(28))
    mounted.load("t.csv.zst", with_window(27))

    assert db.contents("t") == [(1,)]


@pytest.mark.parametrize(
    "kind, start, end", [("csv", 'id,v\n1,"', '"\n'), ("jsonl", '{"id":1,"v":"', '"}\n')]
)
def test_a_field_far_larger_than_a_batch(mount, db, kind, start, end):
    escaped = '""\n,a' if kind == "csv" else '\\"\\n,a'
    text = start + escaped * (2 * MEBIBYTE) + end
    mounted = mount(db)

    mounted.load(f"t.{kind}", text)

    assert db.value("SELECT length(v) FROM t") == 8 * MEBIBYTE
    assert mounted.read(f"t.{kind}") == text, "the export differs"


def endless(start):
    """8 GiB of text in a small file: frames may follow one another."""
    return compress(start) + compress(b"x" * (16 * MEBIBYTE)) * 512


@pytest.mark.release_only
@pytest.mark.parametrize("kind, start", [("csv", b'v\n"'), ("jsonl", b'\n{"v":"')])
def test_a_row_over_a_gibibyte_is_refused_in_bounded_memory(mount, sqlite, kind, start):
    sqlite.create("t", "v text")
    mounted = mount(sqlite)

    message = mounted.refuse(f"t.{kind}.zst", endless(start))

    assert names_line(message, 2) and "over the limit of 1 GiB" in message
    assert mounted.peak_memory() < 1200 * MEBIBYTE


@pytest.mark.release_only
def test_a_first_line_without_an_end_is_refused_in_bounded_memory(mount, sqlite):
    mounted = mount(sqlite)

    assert "over 16 MiB" in mounted.refuse("t.csv.zst", endless(b"a,b;c"))
    assert mounted.peak_memory() < 300 * MEBIBYTE


def test_a_number_with_a_huge_exponent_is_refused_without_being_spelled_out(mount, db):
    db.create("t", "v numeric")
    mounted = mount(db)

    for number in ("1e999999999999999999999", "1e-999999999", "9" * 200_000):
        assert names_line(mounted.refuse("t.csv", f"v\n{number}\n"), 2)


def test_a_deeply_nested_definition_is_refused(mount, db):
    check = "(" * 100_000 + "v" + ")" * 100_000

    message = mount(db).refuse("t.ddl", f"CREATE TABLE t (v boolean CHECK {check})")

    assert len(message) < 1000 and db.tables() == []
