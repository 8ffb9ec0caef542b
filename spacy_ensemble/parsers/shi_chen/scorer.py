"""The log probabilities of events, and their weighted sums."""

from typing import NamedTuple

import numpy as np

from ...runtime.compiler import compile_inline, compile_kernel, compile_without_refcounts, to_int64
from ...types import Floats, Ints
from .counts import lookup_probability
from .events import ARC, EVENT_SIZE, KIND, SECOND_NODE, WORD
from .terms import GROUP_COUNT, MAX_TERMS, FeaturePlan, find_keys, hash_combine

_CACHE_SIZE = 1 << 13


class Scorer(NamedTuple):
    """The functions and their probabilities, for one batch of words.

    Attributes:
        steps: `FeaturePlan.steps`.
        functions_by_kind: `FeaturePlan.functions_by_kind`.
        groups: `FeaturePlan.groups`.
        slots: The hash table of probabilities.
        table: The words' attribute table.
        keys: Scratch space for `find_keys`.
        cache: (_CACHE_SIZE, 2) a direct-mapped cache of keys and scores. The parses of one beam
            have many events in common.
    """

    steps: Ints
    functions_by_kind: Ints
    groups: Ints
    slots: Ints
    table: Ints
    keys: Ints
    cache: Floats

    @classmethod
    def from_plan(cls, plan: FeaturePlan, slots: Ints, table: Ints) -> Scorer:
        """Build a scorer with an empty cache from `plan`, its `slots` and the words' `table`."""
        scratch = np.empty(MAX_TERMS + 2, np.int64), np.zeros((_CACHE_SIZE, 2))
        return cls(plan.steps, plan.functions_by_kind, plan.groups, slots, table, *scratch)


@compile_inline
def _compute_log_probability(scorer: Scorer, f: int, event: Ints) -> float:
    """Return the log probability of `event` under function `f`, or 0 if that does not apply."""
    levels = find_keys(scorer.steps, f, event, scorer.table, scorer.keys)
    if not levels:
        return 0.0
    key = hash_combine(scorer.keys[levels], scorer.keys[0])
    entry = scorer.cache[key & _CACHE_SIZE - 1]
    if entry[0] != key:
        entry[0], entry[1] = key, np.log(lookup_probability(scorer.slots, scorer.keys, levels))
    return entry[1]


@compile_inline
def compute_weighted_score(scorer: Scorer, weights: Floats, event: Ints) -> float:
    """Return the sum of the log probabilities of `event`, weighted by `weights`.

    The sums are cached, so one `scorer` must be used with only one set of weights.
    """
    kind, groups, total = event[KIND], scorer.groups, 0.0
    for group in range(GROUP_COUNT):
        if not groups[kind, group, 0, 0]:
            continue
        key = (kind * GROUP_COUNT + group + 1) << 32
        for i in range(1, groups[kind, group, 1, 0] + 1):
            key = hash_combine(key, to_int64(event[groups[kind, group, 1, i]]))
        entry = scorer.cache[key & _CACHE_SIZE - 1]
        if entry[0] != key:
            score = 0.0
            for i in range(1, groups[kind, group, 0, 0] + 1):
                f = groups[kind, group, 0, i]
                score += weights[f] * _compute_log_probability(scorer, f, event)
            entry[0], entry[1] = key, score
        total += entry[1]
    return total


@compile_without_refcounts
def add_event(scorer: Scorer, event: Ints, values: Floats) -> None:
    """Add each function's log probability of `event` to `values` (function_count,)."""
    for i in range(1, scorer.functions_by_kind[event[KIND], 0] + 1):
        f = scorer.functions_by_kind[event[KIND], i]
        values[f] += _compute_log_probability(scorer, f, event)


@compile_without_refcounts
def add_values(scorer: Scorer, events: Ints, rows: Ints, values: Floats) -> None:
    """Add the log probabilities of `events[i]` to `values[rows[i]]`, for each `i`."""
    for e in range(len(events)):
        add_event(scorer, events[e], values[rows[e]])


@compile_kernel
def compute_headless_values(scorer: Scorer, levels: Ints) -> Floats:
    """Return (word_count, function_count) each arc's log probabilities, from its dependent alone.

    `levels` is `FeaturePlan.headless_levels`.
    """
    values = np.zeros((len(scorer.table) - 1, len(levels)))
    event = np.zeros(EVENT_SIZE, np.int32)
    for row in range(len(values)):
        event[SECOND_NODE + WORD] = row + 1
        for i in range(1, scorer.functions_by_kind[ARC, 0] + 1):
            f = scorer.functions_by_kind[ARC, i]
            if levels[f] and find_keys(scorer.steps, f, event, scorer.table, scorer.keys):
                values[row, f] = np.log(lookup_probability(scorer.slots, scorer.keys, levels[f]))
    return values
