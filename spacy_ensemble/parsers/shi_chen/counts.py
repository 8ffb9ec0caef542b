"""Probabilities from counts, by deleted interpolation (Jelinek and Mercer 1980).

    p_k(o | c_k) = λ(c_k) count(c_k, o) / count(c_k) + (1 - λ(c_k)) p_{k-1}(o | c_{k-1})

One open-addressing hash table holds `1 - λ` for each context, and the first summand for each pair
of a context and an outcome. A slot has 32 bits of the key, and the value as a fraction of 2**32.
"""

import numpy as np

from ...runtime.compiler import compile_inline, compile_kernel, compile_without_refcounts
from ...types import Floats, Ints
from .events import KIND
from .terms import MAX_TERMS, FeaturePlan, find_keys, hash_combine

MIN_PROBABILITY = 1e-5
"""The probability to which the empty context backs off."""
_MIN_CONTEXT_COUNT = 3  # Less frequent contexts are dropped.
_LOW_BITS = 0xFFFFFFFF
_SIZE_BUCKETS, _RATIO_BUCKETS = 10, 12
_PRIOR_EVENTS = 3.0  # Pseudo-counts that shrink a small bucket's λ towards the Witten-Bell value.


def estimate_probabilities(plan: FeaturePlan, events: Ints, table: Ints) -> Ints:
    """Estimate all functions of `plan`, and return the slots of the hash table.

    Args:
        plan: The functions.
        events: (event_count, EVENT_SIZE) the training events.
        table: The words' attributes, from `FeaturePlan.build_attribute_table`.
    """
    entries: list[tuple[Ints, Floats]] = []
    for f in range(len(plan.steps)):
        scores_kind = np.array([f in row[1 : row[0] + 1] for row in plan.functions_by_kind])
        contexts, pairs = _collect_keys(plan.steps, f, events, scores_kind[events[:, KIND]], table)
        backoff = np.full(contexts.shape[1], MIN_PROBABILITY)
        for level in zip(contexts, pairs, strict=True):
            backoff = _estimate_level(*level, backoff, entries)
    keys, values = map(np.concatenate, zip(*entries, strict=True))
    slots = np.zeros(2 * len(keys) + 1, np.int64)
    _insert_entries(slots, keys, np.clip(np.round(values * 2.0**32), 1, _LOW_BITS).astype(np.int64))
    return slots


def _estimate_level(
    contexts: Ints, pairs: Ints, backoff: Floats, entries: list[tuple[Ints, Floats]]
) -> Floats:
    """Append one level's keys and values to `entries`, with λ fitted by leave-one-out.

    Args:
        contexts: (event_count,) each event's context key.
        pairs: (event_count,) each event's key for its context and outcome.
        backoff: (event_count,) the leave-one-out probabilities at the level below.
        entries: The output.

    Returns:
        (event_count,) the leave-one-out probabilities at this level.
    """
    pair_keys, pair_of_event, counts = np.unique(pairs, return_inverse=True, return_counts=True)
    example = np.empty(len(pair_keys), np.int64)
    example[pair_of_event] = np.arange(len(pairs))
    pair_contexts = contexts[example]
    keys, context, type_counts = np.unique(pair_contexts, return_inverse=True, return_counts=True)
    totals = np.bincount(context, counts)

    remaining = totals[context] - 1  # The context's count without the deleted event.
    usable = np.flatnonzero(remaining >= _MIN_CONTEXT_COUNT)
    probabilities, frequencies = backoff[example], counts[usable]
    estimates, lower_order = (frequencies - 1) / remaining[usable], probabilities[usable]
    buckets = _assign_buckets(remaining[usable], type_counts[context[usable]] - (frequencies == 1))
    lambdas = prior = np.tile(1 / (1 + 3 / 2 ** (np.arange(_RATIO_BUCKETS) / 2)), _SIZE_BUCKETS)
    sizes = np.bincount(buckets, frequencies, len(prior)) + _PRIOR_EVENTS
    for _ in range(12):  # Expectation maximization.
        weighted = lambdas[buckets] * estimates
        probabilities[usable] = weighted + (1 - lambdas[buckets]) * lower_order
        expected = np.bincount(buckets, frequencies * weighted / probabilities[usable], len(prior))
        lambdas = (expected + _PRIOR_EVENTS * prior) / sizes

    lambdas = lambdas[_assign_buckets(totals, type_counts)]
    is_frequent = totals >= _MIN_CONTEXT_COUNT
    summands, is_stored = (lambdas / totals)[context] * counts, is_frequent[context]
    entries.append((keys[is_frequent], 1 - lambdas[is_frequent]))
    entries.append((pair_keys[is_stored], summands[is_stored]))
    return probabilities[pair_of_event]


def _assign_buckets(totals: Floats, type_counts: Ints) -> Ints:
    """Return bucket ids. Contexts with similar frequencies and outcome counts have one λ."""
    size = np.minimum(np.log2(totals), _SIZE_BUCKETS - 1).astype(np.int64)
    ratio = np.minimum(2 * np.log2(totals / type_counts), _RATIO_BUCKETS - 1).astype(np.int64)
    return size * _RATIO_BUCKETS + ratio


@compile_kernel
def _collect_keys(steps: Ints, f: int, events: Ints, mask: Ints, table: Ints) -> tuple[Ints, Ints]:
    """Return (level_count, event_count) context and pair keys where function `f` applies."""
    keys = np.empty(MAX_TERMS + 2, np.int64)
    contexts = np.empty((MAX_TERMS + 1, len(events)), np.int64)
    pairs = np.empty((MAX_TERMS + 1, len(events)), np.int64)
    count, depth = 0, 1
    for e in range(len(events)):
        level_count = find_keys(steps, f, events[e], table, keys) if mask[e] else 0
        for k in range(level_count):
            contexts[k, count], pairs[k, count] = keys[k + 1], hash_combine(keys[k + 1], keys[0])
        count += level_count > 0
        depth = max(depth, level_count)
    return contexts[:depth, :count], pairs[:depth, :count]


@compile_inline
def _find_slot(slots: Ints, key: int) -> int:
    """Return the index of the slot that holds `key`, or of the empty slot where it belongs."""
    index = (key >> 32 & _LOW_BITS) * len(slots) >> 32
    while slots[index] and (slots[index] >> 32 ^ key) & _LOW_BITS:
        index = index + 1 if index + 1 < len(slots) else 0
    return index


@compile_without_refcounts
def _insert_entries(slots: Ints, keys: Ints, values: Ints) -> None:
    for i in range(len(keys)):
        slots[_find_slot(slots, keys[i])] = keys[i] << 32 | values[i]


@compile_inline
def lookup_probability(slots: Ints, keys: Ints, level_count: int) -> float:
    """Return the interpolated probability of the event that `keys` describes.

    Args:
        slots: The hash table.
        keys: The output of `find_keys`.
        level_count: The number of context levels to use.
    """
    probability, summand = MIN_PROBABILITY, 1
    for k in range(1, level_count + 1):
        backoff_weight = slots[_find_slot(slots, keys[k])] & _LOW_BITS
        if not backoff_weight:
            break
        if summand:
            summand = slots[_find_slot(slots, hash_combine(keys[k], keys[0]))] & _LOW_BITS
        probability = (summand + backoff_weight * probability) * 2.0**-32
    return probability
