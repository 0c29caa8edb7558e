"""Waits for a condition, so that no test needs to sleep for a guessed time."""

import time
from collections.abc import Callable


def wait_until(condition: Callable[[], object], description: str, timeout: float = 20) -> None:
    deadline = time.monotonic() + timeout
    pause = 0.001
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {description}"
        time.sleep(pause)
        pause = min(pause * 1.3, 0.05)
