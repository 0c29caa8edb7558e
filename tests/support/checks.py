"""Assertions that many tests share."""

import errno
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

# The ways in which a file system says "you may not write here".
NOT_WRITABLE = (errno.EROFS, errno.EACCES, errno.EPERM)


@contextmanager
def fails_with(*numbers: int) -> Iterator[None]:
    expected = " or ".join(errno.errorcode[number] for number in numbers)
    try:
        yield
    except OSError as error:
        assert error.errno in numbers, f"expected {expected}, got {error!r}"
    else:
        raise AssertionError(f"expected {expected}, but it worked")


def names_line(message: str, line: int) -> bool:
    return re.search(rf"\bline {line}\b", message) is not None


def assert_same(actual: Sequence[object], expected: Sequence[object]) -> None:
    """For long texts and lists, on which pytest's own diff takes minutes."""
    if actual == expected:
        return
    differences = (index for index, (left, right) in enumerate(zip(actual, expected)) if left != right)
    first = next(differences, min(len(actual), len(expected)))
    reach = 40 if isinstance(expected, (str, bytes)) else 1
    around = slice(max(first - reach, 0), first + reach + 1)
    raise AssertionError(
        f"first difference at {first}, with lengths {len(actual)} and {len(expected)}:\n"
        f"  actual   {actual[around]!r:.500}\n  expected {expected[around]!r:.500}"
    )
