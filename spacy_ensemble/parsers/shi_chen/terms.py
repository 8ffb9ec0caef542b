"""Compilation of the terms of functions into arrays, and the hash keys of their counts."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from zlib import crc32

import numpy as np

from ...errors import InputError
from ...runtime.compiler import compile_inline, compile_without_refcounts, to_int64
from ...types import Column, Ints, Words
from . import events
from .events import FIRST_NODE, KINDS, NEAR, SECOND_NODE, WORD
from .functions import Function

MAX_TERMS = 24
"""The maximum number of terms in one function."""

_NODES = {"head": FIRST_NODE, "dep": SECOND_NODE, "s0": FIRST_NODE, "b0": SECOND_NODE}
_SIDES = {"left": events.LEFT, "right": events.RIGHT}
_SUMMARY_FIELDS = {
    "count": events.COUNT,
    "previous": events.LAST_LABEL,
    "earlier": events.PREVIOUS_LABEL,
    "frame": events.FRAME,
}
_INTEGER_FIELDS = {
    "label": events.OUTCOME,
    "move": events.OUTCOME,
    "side": events.SIDE,
    "distance": events.DISTANCE,
    "repeats": events.REPEATS,
    "waiting": events.UNATTACHED_COUNT,
    "s1.label": events.S1_LABEL,
    **{name: NEAR + field for name, field in _SUMMARY_FIELDS.items()},
    **{f"{node}.label": offset + events.INCOMING_LABEL for node, offset in _NODES.items()},
    **{
        f"{node}.{side}.{name}": offset + start + field
        for node, offset in _NODES.items()
        for side, start in _SIDES.items()
        for name, field in _SUMMARY_FIELDS.items()
    },
}
_WORD_FIELDS = {
    "s1": events.S1,
    "sibling": NEAR + events.OUTERMOST,
    **{node: offset + WORD for node, offset in _NODES.items()},
    **{
        f"{node}.{side}": offset + start + events.OUTERMOST
        for node, offset in _NODES.items()
        for side, start in _SIDES.items()
    },
}
_HEAD_WORD, _DEP_WORD = FIRST_NODE + WORD, SECOND_NODE + WORD
_GROUP_FIELDS = [
    {events.REPEATS, *range(NEAR, SECOND_NODE)} - {_HEAD_WORD},
    {events.S1, events.S1_LABEL, events.UNATTACHED_COUNT, *range(SECOND_NODE, events.EVENT_SIZE)}
    - {_DEP_WORD},
]
GROUP_COUNT = 2 ** len(_GROUP_FIELDS)

# A step of a function reads one term: a field of the event, or a column of its word's attributes.
_FIELD, _COLUMN, _ROLE = range(3)
_NO_COLUMN, _BETWEEN = -1, -1
_END, _REQUIRE, _OUTCOME, _CONTEXT, _LEVEL = range(5)


class FeaturePlan(NamedTuple):
    """A list of functions in the array form that the kernels read.

    A counted list is an array whose first entry is the number of items that follow.

    Attributes:
        steps: (function_count, MAX_TERMS + 1, 3) the field, column and role of each term.
        functions_by_kind: (kind_count, function_count + 1) a counted list of the functions that
            score each kind of event.
        groups: (kind_count, GROUP_COUNT, 2, capacity) counted lists of each group's functions and
            of the fields that they read. The functions of a group read the same parts of a
            partial parse, so their sum can be reused wherever those parts are equal.
        headless_levels: (function_count,) the number of context levels that are available before
            a word has a head.
        columns: Each attribute that is read, with its word's offset, or None for a cumulative
            count.
    """

    steps: Ints
    functions_by_kind: Ints
    groups: Ints
    headless_levels: Ints
    columns: list[tuple[str, int | None]]

    @classmethod
    def from_functions(cls, functions: Sequence[Function]) -> FeaturePlan:
        """Compile `functions`, or raise an InputError that names an invalid one."""
        steps = np.zeros((len(functions), MAX_TERMS + 1, 3), np.int32)
        functions_by_kind = np.zeros((len(KINDS), len(functions) + 1), np.int64)
        capacity = max(len(functions), events.EVENT_SIZE) + 1
        groups = np.zeros((len(KINDS), GROUP_COUNT, 2, capacity), np.int64)
        headless_levels = np.zeros(len(functions), np.int64)
        columns: list[tuple[str, int | None]] = []
        for f, function in enumerate(functions):
            function_steps = np.array(_compile_terms(function, columns))
            steps[f, : len(function_steps)] = function_steps
            fields, roles = function_steps[:, _FIELD], function_steps[:, _ROLE]
            inputs = {*fields.tolist(), *((_HEAD_WORD, _DEP_WORD) if _BETWEEN in fields else ())}
            group = sum(bool(inputs & part) << i for i, part in enumerate(_GROUP_FIELDS))
            for kind in {KINDS.index(name) for name in function.events.split()}:
                _extend_counted_list(functions_by_kind[kind], {f})
                _extend_counted_list(groups[kind, group, 0], {f})
                _extend_counted_list(groups[kind, group, 1], inputs - {_BETWEEN})
            is_available = np.logical_and.accumulate(fields == _DEP_WORD)
            has_outcome = is_available[roles < _CONTEXT].all()
            headless_levels[f] = has_outcome + np.count_nonzero(roles[is_available] == _LEVEL)
        return cls(steps, functions_by_kind, groups, headless_levels, columns)

    def build_attribute_table(self, words: Words, attributes: Mapping[str, Column]) -> Ints:
        """Return (word_count + 1, column_count) checksums of the `attributes` of `words`.

        An empty value is 0, and row 0 stands for no word.
        """
        table = np.zeros((len(words) + 1, len(self.columns)), np.int32)
        for c, (name, offset) in enumerate(self.columns):
            values = attributes[name].compute_cached(_compute_checksums)[attributes[name].ids]
            if offset is None:
                table[1:, c] = np.cumsum(values != 0)
            else:
                positions = words.positions + offset
                is_inside = (positions > 0) & (positions <= words.sentence_lengths)
                table[1:, c] = np.roll(values, -offset) * is_inside
        return table


def _extend_counted_list(counted_list: Ints, items: set[int]) -> None:
    """Add `items` to a counted list, in place."""
    items = items | set(counted_list[1 : counted_list[0] + 1].tolist())
    counted_list[: len(items) + 1] = [len(items), *sorted(items)]


def _compute_checksums(values: Sequence[str]) -> Ints:
    checksums = [crc32(value.encode(errors="surrogatepass")) for value in values]
    return np.array(checksums, np.uint32).view(np.int32)


def _compile_terms(
    function: Function, columns: list[tuple[str, int | None]]
) -> list[tuple[int, int, int]]:
    """Return the (field, column, role) of each term of `function`, adding to `columns`."""
    kinds = set(function.events.split())
    if not (kinds == {"move"} or set() < kinds <= {"arc", "stop"}):
        raise InputError(f"{function}: events must be arc, stop, both, or move.")
    terms = [(term, _REQUIRE) for term in function.when.split()]
    terms += [(term, _OUTCOME) for term in function.outcome.split()]
    for level in filter(None, map(str.split, function.context.split(","))):
        terms += [(term, _CONTEXT) for term in level[:-1]] + [(level[-1], _LEVEL)]
    if not function.outcome.split() or len(terms) > MAX_TERMS:
        raise InputError(f"{function} needs an outcome, and may have at most {MAX_TERMS} terms.")
    steps = []
    for term, role in terms:
        if term in _INTEGER_FIELDS:
            steps.append((_INTEGER_FIELDS[term], _NO_COLUMN, role))
            continue
        match = re.fullmatch(r"([\w.]+)([+-]\d)?\.(\w+)", term)
        if not match or not (match[1] in _WORD_FIELDS or term == f"between.{match[3]}"):
            raise InputError(
                f"{function}: unknown term {term!r}. An attribute follows `between` or one of "
                f"{', '.join(_WORD_FIELDS)}; the other terms are {', '.join(_INTEGER_FIELDS)}."
            )
        column = match[3], int(match[2] or 0) if match[1] in _WORD_FIELDS else None
        if column not in columns:
            columns.append(column)
        steps.append((_WORD_FIELDS.get(match[1], _BETWEEN), columns.index(column), role))
    return steps


@compile_without_refcounts
def hash_combine(key: int, value: int) -> int:
    """Hash `key` with `value`, in unsigned arithmetic so that overflow is defined."""
    mixed = (np.uint64(key) + np.uint64(value)) * np.uint64(0x5851F42D4C957F2D)
    return to_int64(mixed ^ mixed >> np.uint64(32))


@compile_inline
def find_keys(steps: Ints, f: int, event: Ints, table: Ints, keys: Ints) -> int:
    """Write the hash keys of `event` under a function.

    Args:
        steps: `FeaturePlan.steps`.
        f: The function's index.
        event: (EVENT_SIZE,) the event.
        table: The words' attribute table.
        keys: (MAX_TERMS + 2,) output: the outcome's key, and then each context level's, starting
            with the empty context.

    Returns:
        The number of levels, or 0 if the function does not apply.
    """
    outcome, context, level_count = hash_combine(f, f + 1), hash_combine(-f, -2), 1
    keys[1] = context
    for t in range(MAX_TERMS):
        field, column, role = steps[f, t, _FIELD], steps[f, t, _COLUMN], steps[f, t, _ROLE]
        if role == _END:
            break
        if field == _BETWEEN:
            low = min(event[_HEAD_WORD], event[_DEP_WORD])
            high = max(event[_HEAD_WORD], event[_DEP_WORD])
            value = min(table[high - 1, column] - table[low, column], 2) if low else 0
        else:
            value = event[field] if column == _NO_COLUMN else table[event[field], column]
        if role >= _CONTEXT:
            context = hash_combine(context, to_int64(value))
            keys[level_count + 1] = context
            level_count += role == _LEVEL
        elif role == _OUTCOME:
            outcome = hash_combine(outcome, to_int64(value))
        elif not value:
            return 0
    keys[0] = outcome
    return level_count
