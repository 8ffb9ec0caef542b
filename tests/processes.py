"""Waiting for conditions that other processes bring about."""

import time
from pathlib import Path

_TIMEOUT_SECONDS = 300


def wait_until(condition):
    """Poll until `condition()` is true. The timeout only ends a test that would otherwise hang."""
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def has_exited(pid):
    """Return whether the process `pid` is a zombie or no longer exists."""
    try:
        return "zombie" in Path(f"/proc/{pid}/status").read_text()
    except FileNotFoundError, ProcessLookupError:
        return True
