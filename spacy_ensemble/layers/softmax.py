"""Softmax, cross-entropy and top-k selection."""

from collections.abc import Callable
from typing import Any

import numpy as np
from thinc.api import Model

from ..runtime.compiler import compile_without_refcounts
from ..runtime.interpretation import allow_interpretation
from ..types import Floats, Ints, Options

MASKED_SCORE = -1e9
"""The score of a choice that is not allowed."""


def compute_softmax(scores: Floats) -> Floats:
    """Return the softmax of `scores` over the last axis."""
    probabilities = np.empty(scores.shape, scores.dtype)
    rows = probabilities.reshape(-1, scores.shape[-1])
    _subtract_maximum(np.ascontiguousarray(scores).reshape(rows.shape), rows)
    np.exp(rows, out=rows)
    _normalize_rows(rows)
    return probabilities


@allow_interpretation("out")
@compile_without_refcounts
def _subtract_maximum(scores: Floats, out: Floats) -> None:
    for i in range(scores.shape[0]):
        largest = scores[i, 0]
        for j in range(scores.shape[1]):
            largest = max(largest, scores[i, j])
        for j in range(scores.shape[1]):
            # The floor keeps later products clear of subnormal numbers, which are very slow.
            difference = scores[i, j] - largest
            out[i, j] = (
                max(difference, np.float32(-30))
                if difference > np.float32(MASKED_SCORE / 2)
                else difference
            )


@compile_without_refcounts
def _normalize_rows(rows: Floats) -> None:
    for i in range(rows.shape[0]):
        total = 0.0  # In float64, so that padding a row with zeros does not change its sum.
        for j in range(rows.shape[1]):
            total += rows[i, j]
        inverse = rows.dtype.type(1 / total)
        for j in range(rows.shape[1]):
            rows[i, j] *= inverse


def compute_cross_entropy(scores: Floats, targets: Ints | Options) -> tuple[float, Floats]:
    """Return the summed cross-entropy loss, and its gradient with the shape of `scores`.

    Args:
        scores: (row_count, class_count) logits.
        targets: (row_count,) class indices, or a distribution per row. Negative indices are
            skipped.
    """
    gradient = compute_softmax(scores)
    if isinstance(targets, Options):
        weights = targets.probabilities * (targets.values >= 0)
        cells = np.arange(len(scores))[:, None], np.maximum(targets.values, 0)
        loss = -float((weights * np.log(gradient[cells] + 1e-30)).sum())
        gradient *= weights.sum(axis=1, keepdims=True)
        np.subtract.at(gradient, cells, weights)
        return loss, gradient
    rows = np.flatnonzero(targets >= 0)
    loss = -float(np.log(gradient[rows, targets[rows]]).sum())
    gradient[rows, targets[rows]] -= 1
    gradient[targets < 0] = 0
    return loss, gradient


def backprop_scorer(
    scorer: Model,
    inputs: Any,
    targets: Ints | Options,
    compute_loss: Callable = compute_cross_entropy,
    weight: float = 1.0,
) -> tuple[float, Floats]:
    """Run `scorer` forward and backward. Return the mean loss, and the gradient for its input.

    Args:
        scorer: A model that returns (word_count, class_count) scores.
        inputs: The model's input.
        targets: (word_count,) class indices, or a distribution per word.
        compute_loss: Maps scores and `targets` to the summed loss and its gradient.
        weight: A factor for the loss and the gradient.
    """
    scores, backprop = scorer.begin_update(inputs)
    loss, d_scores = compute_loss(scores, targets)
    return loss * weight / len(scores), backprop(d_scores * (weight / len(scores)))


def select_top_k(probabilities: Floats, k: int) -> Options:
    """Return the `k` best classes in each row of `probabilities` (row_count, class_count).

    They are in descending order, and `k` is at most 6. Probabilities up to 1e-4 are omitted.
    """
    assert k <= 6
    rows, shape = probabilities.astype(np.float32, copy=False), (len(probabilities), k)
    values, bits = np.empty(shape, np.int64), np.empty(shape, np.int32)
    _insert_top_k(rows, rows.view(np.int32), values, bits, np.empty(rows.shape[1] + 1, np.int64))
    return Options(values, bits.view(np.float32))


@allow_interpretation("values")
@compile_without_refcounts
def _insert_top_k(probabilities: Floats, bits: Ints, values: Ints, top: Ints, keys: Ints) -> None:
    """Write the bits of each row's largest probabilities to `top`, and their classes to `values`.

    Positive floats sort as their `bits` do, so one integer key holds a probability and its class,
    and the insertion needs no branch. `keys` (class_count + 1,) is scratch space.
    """
    for i in range(probabilities.shape[0]):
        count = 0
        for j in range(probabilities.shape[1]):
            keys[count] = (np.int64(bits[i, j]) << 32) - j
            count += probabilities[i, j] > np.float32(1e-4)
        a = b = c = d = e = f = 0
        for k in range(count):
            key = keys[k]
            a, key = max(a, key), min(a, key)
            b, key = max(b, key), min(b, key)
            c, key = max(c, key), min(c, key)
            d, key = max(d, key), min(d, key)
            e, f = max(e, key), max(f, min(e, key))
        for k in range(values.shape[1]):
            key = (a, b, c, d, e, f)[k]
            values[i, k], top[i, k] = -key & 0xFFFFFFFF, (key + 0xFFFFFFFF) >> 32
