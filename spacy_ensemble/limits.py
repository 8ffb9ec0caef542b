"""Limits that are checked before anything heavy is loaded."""

from .errors import InputError

MAX_NBEST = 1000
"""The largest `nbest`."""
GC_THRESHOLD = 50_000
"""Allocations between garbage collections in a command's processes. CoNLL rows have no reference
cycles, and at Python's default threshold the collector would traverse each batch many times."""


def check_nbest(nbest: int | None) -> None:
    """Raise `InputError` unless `nbest` is None or from 1 to `MAX_NBEST`."""
    if nbest is not None and not 1 <= nbest <= MAX_NBEST:
        raise InputError(f"nbest is {nbest:,}, but it must be from 1 to {MAX_NBEST:,}.")
