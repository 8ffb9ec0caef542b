"""What line breaks and list markers say about sentence boundaries."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import median_low

import numpy as np

from ..types import Bools, Column, Ints, Words
from .augmentation import LINE_BREAK

_MARKER = re.compile(
    r"(?P<bullet>[-*+–—](?= )|[•·◦▪▫■□●○‣⁃►▶➤✓✔・])"
    r"|(?P<label>\(?(?:\d{1,2}(?:\.\d{1,2})*|[ivx]{1,4}|[a-zA-Z])\)|\d{1,2}(?:\.\d{1,2})*\.)(?= )"
)
_MAX_MARKER_TOKENS = 3
_WRAP_TOLERANCE = 4
"""In characters. Line lengths are computed without indentation and repeated spaces."""
_MIN_WRAP_WIDTH = 35
"""A narrower paragraph counts as wrapped only if one of its lines starts in lower case."""


def _match_marker(tokens: Words, row: int) -> tuple[str | None, int]:
    """Return the kind of list marker that starts at `row`, or None, and its number of tokens."""
    assert tokens.spaces is not None
    rows = slice(row, min(row + _MAX_MARKER_TOKENS, len(tokens) - 1))
    forms = [tokens.forms.values[i] for i in tokens.forms.ids[rows].tolist()]
    spaces = tokens.spaces[rows].tolist()
    pieces = [form + " " * has_space for form, has_space in zip(forms, spaces, strict=True)]
    if match := _MARKER.match("".join(pieces)):
        for count in range(1, len(forms) + 1):
            if "".join(forms[:count]) == match[0]:
                return match["bullet"] or match.lastgroup, count
    return None, 0


def _measure_forms(forms: Sequence[str]) -> Ints:
    return np.fromiter(map(len, forms), np.int64, len(forms))


def _find_wrapped_lines(
    first_forms: Sequence[str], lengths: Sequence[int], next_lengths: Sequence[int]
) -> list[bool]:
    """Return whether each line of a paragraph but the last ends only because it is full.

    Args:
        first_forms: The first token of each line but the first, or "" for a list marker.
        lengths: The number of characters in each line.
        next_lengths: The number of characters before the first space of each line but the first.
    """
    continued = [x for form, x in zip(first_forms, lengths, strict=False) if form[:1].islower()]
    width = median_low(continued) if continued else max(lengths)
    is_wrapped = bool(continued) or width >= _MIN_WRAP_WIDTH
    return [
        is_wrapped and length + 1 + next_length + _WRAP_TOLERANCE > width
        for length, next_length in zip(lengths, next_lengths, strict=False)
    ]


def classify_line_breaks(
    tokens: Words, line_starts: Ints, *, uses_spaces: bool
) -> tuple[list[int], list[int]]:
    """Return the `line_starts` that hard wrapping does not explain, and those of list items.

    Args:
        tokens: Each of its sentences is a paragraph.
        line_starts: The ascending rows that follow a line break and do not start a paragraph.
        uses_spaces: Whether lines are wrapped only at spaces, and not after any token.
    """
    assert tokens.spaces is not None
    lengths = tokens.forms.compute_cached(_measure_forms)[tokens.forms.ids] + tokens.spaces
    offsets = np.append(0, lengths.cumsum())
    chunk_ends = np.append(np.flatnonzero(tokens.spaces | (not uses_spaces)) + 1, len(tokens))
    first_chunk_ends = chunk_ends[chunk_ends.searchsorted(line_starts + 1)]
    chunk_lengths = offsets[first_chunk_ends] - offsets[line_starts]
    chunk_lengths -= tokens.spaces[first_chunk_ends - 1]
    bounds = line_starts.searchsorted(tokens.starts)
    intended, items = [], []
    for paragraph in np.diff(bounds).nonzero()[0].tolist():
        lines = slice(bounds[paragraph], bounds[paragraph + 1])
        rows = [tokens.starts[paragraph], *line_starts[lines].tolist()]
        markers = [_match_marker(tokens, row)[0] for row in rows]
        marker_counts, breaks = Counter(markers), list(zip(rows, markers, strict=True))[1:]
        forms = ["" if x else tokens.forms.values[tokens.forms.ids[row]] for row, x in breaks]
        line_offsets = offsets[[*rows, tokens.starts[paragraph + 1]]].tolist()
        line_lengths = [end - start - 1 for start, end in pairwise(line_offsets)]
        are_wrapped = _find_wrapped_lines(forms, line_lengths, chunk_lengths[lines].tolist())
        for (row, marker), is_wrapped in zip(breaks, are_wrapped, strict=True):
            is_item = marker is not None and (marker_counts[marker] > 1 or not is_wrapped)
            items += [row] * is_item
            intended += [row] * (is_item or not is_wrapped)
    return intended, items


def insert_line_breaks(tokens: Words, rows: Sequence[int]) -> tuple[Words, Bools]:
    """Return `tokens` with a `LINE_BREAK` before each of `rows`, and which tokens are not new."""
    assert tokens.spaces is not None
    forms = tokens.forms
    ids = np.insert(forms.ids, rows, len(forms.values))
    sources = np.insert(np.arange(len(tokens)), rows, rows)
    expanded = tokens.take(sources, tokens.starts + np.searchsorted(rows, tokens.starts))
    spaces = np.insert(tokens.spaces, rows, True)
    expanded = replace(expanded, forms=Column([*forms.values, LINE_BREAK], ids), spaces=spaces)
    return expanded, ids < len(forms.values)


def join_markers(tokens: Words, is_start: Bools) -> None:
    """Clear `is_start` (token_count,) within and after each list marker that starts a sentence."""
    rows = sorted([*tokens.starts[:-1].tolist(), *is_start.nonzero()[0].tolist()])
    for row, next_row in pairwise(rows):
        if next_row - row <= _MAX_MARKER_TOKENS:
            is_start[row + 1 : row + 1 + _match_marker(tokens, row)[1]] = False
