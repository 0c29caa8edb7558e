"""Runs each of the C unit tests in tests/unit/ as a test of its own, so that there is one count."""

import subprocess

import pytest

from support.sandbox import BINARY

UNIT_TESTS = BINARY.with_name("unit-tests")


def list_unit_tests():
    if not UNIT_TESTS.exists():
        return []
    listing = subprocess.run([UNIT_TESTS, "-l"], capture_output=True, text=True, timeout=30).stdout
    # Some versions of GLib print the paths as TAP comments.
    lines = [line.removeprefix("# ") for line in listing.splitlines()]
    return [line for line in lines if line.startswith("/")]


def as_parameter(path):
    threaded = "thread" in path or "concurren" in path
    return pytest.param(path, id=path, marks=[pytest.mark.concurrency] if threaded else [])


def test_the_unit_tests_are_built_and_listed():
    assert list_unit_tests()


@pytest.mark.parametrize("path", [as_parameter(path) for path in list_unit_tests()])
def test_unit(sandbox, path):
    result = sandbox.run(UNIT_TESTS, "--tap", "-p", path, check=False)

    assert result.status == 0, result.stdout + result.stderr
    passes = [line for line in result.stdout.splitlines() if line.startswith("ok ")]
    assert passes, result.stdout
    if all("# SKIP" in line for line in passes):
        pytest.skip(passes[0].partition("# SKIP")[2].strip())
