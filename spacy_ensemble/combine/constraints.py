"""Validation of the arcs that a user fixed: they must fit into one tree."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches

import numpy as np

from ..batching import MAX_SENTENCE_LENGTH
from ..relations import UNIVERSAL_RELATIONS, UNIVERSAL_TAGS, strip_subtype
from ..trees.validity import compute_depths
from ..types import ABSENT, Bools, Column, Parse, Words


def has_constraints(words: Words) -> Bools:
    """Return (sentence_count,) whether each sentence of `words` has a fixed head or label."""
    assert words.fixed is not None
    is_fixed = (words.fixed.heads >= 0) | ~words.fixed.deps.match_value(ABSENT)
    return np.logical_or.reduceat(is_fixed, words.starts[:-1])


def find_constraint_conflicts(words: Words, fixed: Parse) -> Iterator[tuple[int, str]]:
    """Yield a row and a message for each set of fixed arcs that no tree can contain.

    Args:
        words: The sentences.
        fixed: Their fixed arcs, with -1 for a free head and `ABSENT` for a free label.
    """
    heads = fixed.heads
    head_rows = words.sentence_offsets + heads - 1

    def format_word(row: int) -> str:
        return f"{words.positions[row]} {words.forms.values[words.forms.ids[row]]!r}"

    def describe_conflict(rows: list[int], cause: str) -> tuple[int, str]:
        arcs = [
            f"{format_word(row)} ← {format_word(head_rows[row]) if heads[row] else 'root'}"
            for row in rows[:20]
        ]
        return rows[0], f"these fixed arcs {cause}: {', '.join(arcs)}"

    too_long = f"are in a sentence over the limit of {MAX_SENTENCE_LENGTH} words"
    is_too_long = words.sentence_lengths > MAX_SENTENCE_LENGTH
    for row in np.flatnonzero(is_too_long & (heads >= 0)).tolist():
        yield describe_conflict([row], too_long)
    for row in np.flatnonzero(_has_root_label(fixed) & (heads > 0)).tolist():
        yield describe_conflict([row], "have a head and the root's label")
    for sentence in np.flatnonzero(np.add.reduceat(heads == 0, words.starts[:-1]) > 1):
        start, end = words.starts[sentence : sentence + 2]
        roots = start + np.flatnonzero(heads[start:end] == 0)
        yield describe_conflict(roots.tolist(), "give one sentence several roots")
    for row in np.flatnonzero(compute_depths(np.maximum(heads, 0), words.starts) < 0).tolist():
        path: dict[int, int] = {}
        while row not in path:
            path[row] = len(path)
            row = int(head_rows[row])
        yield describe_conflict(list(path)[path[row] :], "make a cycle")


def find_unknown_labels(fixed: Parse, known_labels: Collection[str]) -> Iterator[tuple[int, str]]:
    """Yield the first row of each fixed label that is not allowed, and a cause that names it.

    Args:
        fixed: The fixed arcs, with `ABSENT` for a free label.
        known_labels: The members' labels. These, UD's relations and any subtype of either are
            allowed. If it is empty, the members' scheme is unknown, and no relation is refused.
    """
    relations = UNIVERSAL_RELATIONS | set(map(strip_subtype, known_labels))
    for row in sorted(np.unique(fixed.deps.ids, return_index=True)[1].tolist()):
        label = fixed.deps.values[fixed.deps.ids[row]]
        is_known = not known_labels or strip_subtype(label) in relations
        is_well_formed = label.split() == [label] and all(label.split(":"))
        if label not in (ABSENT, *known_labels) and not (is_known and is_well_formed):
            candidates = {x.lower(): x for x in sorted({*relations, *known_labels})}
            (nearest,) = get_close_matches(label.lower()[:100], candidates, n=1, cutoff=0)
            cause = f"the fixed label {label!r} is unknown"
            yield row, f"{cause}; the nearest known label is {candidates[nearest]!r}"


def find_unknown_tags(tags: Column, known_tags: Collection[str]) -> Iterator[tuple[int, str]]:
    """Yield the first row of each of `tags` that is not allowed, and a cause that names it.

    Args:
        tags: The fixed UPOS tags, with `ABSENT` for a free one.
        known_tags: The members' tags. These and UD's are allowed.
    """
    allowed = sorted({*UNIVERSAL_TAGS, *known_tags})
    for row in sorted(np.unique(tags.ids, return_index=True)[1].tolist()):
        if (tag := tags.values[tags.ids[row]]) not in (ABSENT, *allowed):
            yield row, f"the fixed UPOS {tag!r} is not one of {', '.join(allowed)}"


def normalize_constraints(fixed: Parse) -> Parse:
    """Return `fixed` with head 0 for each word that has the root label and a free head."""
    return Parse(np.where(_has_root_label(fixed) & (fixed.heads < 0), 0, fixed.heads), fixed.deps)


def _has_root_label(fixed: Parse) -> Bools:
    return fixed.deps.map(strip_subtype).match_value("root")
