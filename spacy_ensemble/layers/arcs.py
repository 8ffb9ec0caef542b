"""Scores for every arc of a sentence, of first or second order.

Word `d` scores head `h` with a dot product of their projections (Dozat and Manning 2017), plus
a score that `d` gives to the distance. Second-order factors have low rank:

    grandparent(g → h → d) = Σ_k top[g, k] middle[h, k] bottom[d, k]
    siblings(h → s, h → d) = Σ_k parent[h, k] child[s, k] child[d, k]

The best non-projective tree under such factors is NP-hard to find. Mean-field inference (Wang and
Tu 2020) folds them into the arc scores: each round adds to an arc the expected score of the
factors that it would complete, in O(n² rank). Training differentiates through the rounds.
"""

from collections.abc import Callable
from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np
from thinc.api import Model

from ..runtime.compiler import compile_without_refcounts
from ..runtime.interpretation import allow_interpretation
from ..types import Floats, Ints, Words
from .distance import DISTANCE_BUCKET_COUNT, compute_distance_buckets
from .linear import build_linear, reject_backprop, resize_linear
from .softmax import MASKED_SCORE, compute_softmax
from .weights import add_grads, get_param, set_params


def build_arc_scorer(width: int, *, rank: int = 0, rounds: int = 0) -> Model:
    """Return a model from `(X, words)` to scores (word_count, max_length + 1) for each head.

    It is fastest when sentences of equal length are adjacent.

    Args:
        width: The size of the dependent and head projections.
        rank: The rank of the second-order factors.
        rounds: The number of mean-field iterations. If this or `rank` is 0, the model is of
            first order.
    """
    return Model(
        "arcs",
        _forward,
        init=_init_params,
        dims={"nI": None},
        params={"root": None},
        layers=[build_linear("project")],
        attrs={"width": width, "rank": rank if rounds else 0, "rounds": rounds},
    )


def _init_params(model: Model, X: Any = None, Y: Any = None) -> None:
    column_count = 2 * model.attrs["width"] + DISTANCE_BUCKET_COUNT + 5 * model.attrs["rank"]
    resize_linear(model.layers[0], model.get_dim("nI"), column_count)
    set_params(model, root=np.random.normal(0, 0.1, column_count))


@lru_cache(maxsize=512)
def _compute_distance_table(size: int) -> Ints:
    """Return (size, size) the distance bucket of each dependent and head."""
    positions = np.arange(size)
    return compute_distance_buckets(positions[:, None], positions).astype(np.uint8)


@allow_interpretation("buckets")
@compile_without_refcounts
def _add_distances(scores: Floats, P: Floats, distance_offset: int, buckets: Ints) -> None:
    """Add each dependent's score for its distance to each head, and mask self-loops."""
    for s in range(scores.shape[0]):
        for d in range(scores.shape[1]):
            for h in range(scores.shape[2]):
                scores[s, d, h] += P[s, d, distance_offset + buckets[d, h]]
            scores[s, d, d] = MASKED_SCORE


def _score_first_order(P: Floats, width: int) -> tuple[Floats, Callable[[Floats, Floats], None]]:
    """Score the projections `P` (sentence_count, n + 1, column_count), whose row 0 is the root.

    Return scores (sentence_count, n + 1, n + 1), and a callback that writes into `dP`.
    """
    dependent, head = P[..., :width], P[..., width : 2 * width]
    distance = slice(2 * width, 2 * width + DISTANCE_BUCKET_COUNT)
    buckets = _compute_distance_table(P.shape[1])
    scores = dependent @ head.mT
    _add_distances(scores, P, distance.start, buckets)

    def backprop(d_scores: Floats, dP: Floats) -> None:
        dP[..., :width] = d_scores @ head
        dP[..., width : 2 * width] = d_scores.mT @ dependent
        one_hot = np.eye(DISTANCE_BUCKET_COUNT, dtype=P.dtype)[buckets]
        dP[..., distance] = (d_scores.transpose(1, 0, 2) @ one_hot).transpose(1, 0, 2)

    return scores, backprop


def _compute_mean_field_messages(scores: Floats, factors: Floats) -> tuple[Floats, Callable]:
    """Return each arc's expected second-order score under softmax(`scores`), and the callback."""
    top, middle, bottom, parent, child = factors  # Each (sentence_count, n + 1, rank).
    Q = compute_softmax(scores)
    Q[:, 0] = 0  # The root has no head.
    above, below, children = Q @ top, Q.mT @ bottom, Q.mT @ child
    as_dependent = np.concatenate([bottom, middle * below, child], axis=2)
    as_head = np.concatenate([middle * above, top, parent * children], axis=2)
    self_sibling = (child * child) @ parent.mT  # An arc is not its own sibling.
    messages = as_dependent @ as_head.mT
    messages -= Q * self_sibling

    def backprop(d_messages: Floats) -> tuple[Floats, Floats]:
        d_bottom, d_lower, d_child = np.split(d_messages @ as_head, 3, axis=2)
        d_upper, d_top, d_siblings = np.split(d_messages.mT @ as_dependent, 3, axis=2)
        d_above, d_below, d_children = d_upper * middle, d_lower * middle, d_siblings * parent
        d_self_sibling = -d_messages * Q
        d_factors = [
            d_top + Q.mT @ d_above,
            d_lower * below + d_upper * above,
            d_bottom + Q @ d_below,
            d_siblings * children + d_self_sibling.mT @ (child * child),
            d_child + Q @ d_children + 2 * child * (d_self_sibling @ parent),
        ]
        dQ = d_above @ top.mT + bottom @ d_below.mT + child @ d_children.mT
        dQ -= d_messages * self_sibling
        dQ *= Q
        return dQ - Q * dQ.sum(axis=2, keepdims=True), np.array(d_factors)

    return messages, backprop


def _score_equal_lengths(model: Model, P: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
    """Score sentences of one length, which need no padding and no masks."""
    rank = model.attrs["rank"]
    local, backprop_local = _score_first_order(P, model.attrs["width"])
    scores, callbacks = local, []
    if rank:
        by_role = P[..., -5 * rank :].reshape(*P.shape[:2], 5, rank).transpose(2, 0, 1, 3)
        factors = np.ascontiguousarray(by_role)
        for _ in range(model.attrs["rounds"]):
            messages, callback = _compute_mean_field_messages(scores, factors)
            scores = local + messages
            callbacks.append(callback)

    def backprop(d_scores: Floats) -> Floats:
        dP = np.zeros_like(P)
        d_local = d_scores
        for callback in reversed(callbacks):
            d_scores, d_factors = callback(d_scores)
            d_local = d_local + d_scores
            dP[..., -5 * rank :] += d_factors.transpose(1, 2, 0, 3).reshape(*P.shape[:2], -1)
        backprop_local(d_local, dP)
        return dP

    return scores, backprop


def _find_equal_length_runs(words: Words) -> list[tuple[slice, int, int]]:
    """Return the rows, sentence count and length of each run of equally long sentences."""
    runs, start = [], 0
    for length, sentences in groupby(words.lengths.tolist()):
        sentence_count = len(list(sentences))
        runs.append((slice(start, start + sentence_count * length), sentence_count, length))
        start += sentence_count * length
    return runs


def _forward(model: Model, inputs: tuple[Floats, Words], is_train: bool) -> tuple[Floats, Callable]:
    X, words = inputs
    projected, backprop_projection = model.layers[0](X, is_train)
    root, runs = get_param(model, "root"), words.compute_cached(_find_equal_length_runs)
    scores = np.empty((len(X), max(n for _, _, n in runs) + 1), projected.dtype)
    scores.fill(MASKED_SCORE)
    groups = []
    for rows, sentence_count, n in runs:
        P = np.empty((sentence_count, n + 1, len(root)), projected.dtype)
        P[:, 0], P[:, 1:] = root, projected[rows].reshape(len(P), n, -1)
        group_scores, callback = _score_equal_lengths(model, P)
        scores[rows, : n + 1] = group_scores[:, 1:].reshape(-1, n + 1)
        if is_train:
            groups.append((rows, group_scores.shape, callback))

    def backprop(d_scores: Floats) -> Floats:
        d_projected, d_root = np.empty_like(projected), np.zeros_like(root)
        for rows, (sentence_count, size, _), callback in groups:
            d_group = np.zeros((sentence_count, size, size), d_scores.dtype)
            d_group[:, 1:] = d_scores[rows, :size].reshape(sentence_count, size - 1, size)
            dP = callback(d_group)
            d_root += dP[:, 0].sum(axis=0)
            d_projected[rows] = dP[:, 1:].reshape(-1, len(root))
        add_grads(model, root=d_root)
        return backprop_projection(d_projected)

    return scores, backprop if is_train else reject_backprop
