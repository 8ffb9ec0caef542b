"""Candidate heads and labels of each word, scored by the members' weighted features.

A candidate's score is a weighted sum of features. Each member contributes two features for heads
and two for labels.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..relations import strip_subtype
from ..runtime.compiler import compile_inline, compile_without_refcounts, to_int64
from ..runtime.interpretation import allow_interpretation
from ..types import (
    PROBABILITY_SCALE,
    Column,
    Floats,
    Ints,
    Options,
    Parse,
    merge_column_values,
)

LABELS_PER_ARC = 4
UNLISTED_LABEL_COUNT = 30
"""The assumed number of labels that no member lists. Each has a score of 0."""
_UNLISTED_ARC_FRACTION = 1e-4  # Of the total weight, for an arc that no member lists.
_NO_OTHER_ARCS = (
    np.zeros((0, 0), np.int64),
    np.zeros((0, 0, 0), np.int16),
    np.zeros((0, 0, 0), np.float32),
)


class CandidateFeatures(NamedTuple):
    """Each word's candidates, with one feature value each. Candidates may repeat."""

    candidates: Ints  # (word_count, k)
    values: Floats  # (word_count, k)
    feature_ids: Ints  # (k,): each column's feature, out of 2 * member_count

    def compute_scores(self, weights: Floats) -> Floats:
        """Return (word_count, k) scores under the (member_count, 2) `weights`."""
        return self.values * weights.ravel()[self.feature_ids]


def _make_one_hot_options(values: Ints) -> Options:
    """Return options in which each of `values` has probability 1."""
    return Options(values[:, None], np.ones((len(values), 1), np.float32))


def _iter_head_features(parses: Sequence[Parse]) -> Iterator[Options]:
    for parse in parses:
        yield parse.head_options or _make_one_hot_options(parse.heads)
        if parse.confidence is None:
            yield _make_one_hot_options(parse.heads)
        else:
            yield Options(parse.heads[:, None], parse.confidence[:, None])


def build_head_features(parses: Sequence[Parse]) -> CandidateFeatures:
    """Return two features per parse: each head's probability, and the chosen head's confidence."""
    candidates, values = zip(*_iter_head_features(parses), strict=True)
    feature_ids = np.arange(len(values)).repeat([part.shape[1] for part in values])
    return CandidateFeatures(np.hstack(candidates), np.hstack(values), feature_ids)


def has_head_probabilities(parses: Sequence[Parse]) -> bool:
    """Return whether any of `parses` has a distribution over heads."""
    return any(parse.head_options is not None for parse in parses)


def compute_arc_scores(parses: Sequence[Parse], weights: Floats) -> tuple[Ints, Floats]:
    """Score each word's distinct candidate heads. Any other head has a score of 0.

    Plain votes are summed. A sum of probabilities is a mixture, so the score is its logarithm.

    Args:
        parses: The members' parses.
        weights: (member_count, 2) weights of the head features.

    Returns:
        The candidates and their scores, both (word_count, k).
    """
    features = list(_iter_head_features(parses))
    shape = len(parses[0].heads), sum(x.values.shape[1] for x in features)
    candidates, sums = np.zeros(shape, np.int64), np.zeros(shape)
    flat_weights = weights.ravel().tolist()
    for feature, weight in zip(features, flat_weights, strict=True):
        _add_votes(*feature, weight, candidates, sums)
    if has_head_probabilities(parses):
        _convert_to_log_odds(sums, _UNLISTED_ARC_FRACTION * sum(flat_weights))
    return candidates, sums


@allow_interpretation()
@compile_inline
def _add_vote(candidate: int, score: float, row: int, distinct: Ints, sums: Floats) -> None:
    """Add `score` to `candidate` in `row` of `distinct` and `sums`, which are zero-padded."""
    if score != 0:
        index = 0
        while sums[row, index] != 0 and distinct[row, index] != candidate:
            index += 1
        distinct[row, index] = candidate
        sums[row, index] += score


@allow_interpretation("sums")
@compile_without_refcounts
def _add_votes(heads: Ints, values: Floats, weight: float, distinct: Ints, sums: Floats) -> None:
    for w in range(len(heads)):
        for k in range(heads.shape[1]):
            _add_vote(heads[w, k], np.float64(values[w, k]) * weight, w, distinct, sums)


@allow_interpretation("sums")
@compile_without_refcounts
def _convert_to_log_odds(sums: Floats, unlisted_sum: float) -> None:
    for w in range(len(sums)):
        for k in range(sums.shape[1]):
            if sums[w, k] == 0:
                break
            sums[w, k] = math.log1p(sums[w, k] / unlisted_sum)


def build_label_features(
    parses: Sequence[Parse], heads: Ints
) -> tuple[Sequence[str], CandidateFeatures]:
    """Build two features per member: label log probabilities for this arc, and for another arc.

    The first applies where the member labelled the arc, and the second elsewhere. A member's root
    label counts only for a root, and its other labels only for other words.

    Args:
        parses: The members' parses.
        heads: (word_count,) the heads of the arcs to label.

    Returns:
        The label names, and features whose candidates index them.
    """
    labels = merge_column_values([parse.deps for parse in parses])
    relations = get_relation_ids(tuple(labels))
    chosen_options = [x.dep_options or _make_one_hot_options(x.deps.ids) for x in parses]
    shape = len(heads), 2 * sum(x.values.shape[1] for x in chosen_options)
    candidates, values = np.zeros(shape, np.int64), np.zeros(shape, np.float32)
    feature_ids: list[int] = []
    for member, (parse, options) in enumerate(zip(parses, chosen_options, strict=True)):
        label_ids = Column(parse.deps.values, np.arange(len(parse.deps.values))).get_ids_in(labels)
        other_arcs, width = _NO_OTHER_ARCS, options.values.shape[1]
        if parse.head_options and parse.option_deps:
            if parse.option_deps.values.shape != (*parse.head_options.values.shape, width):
                raise InputError("option_deps must have dep_options' width for each head option.")
            other_arcs = parse.head_options.values, *parse.option_deps
        arcs = parse.heads, *options, *other_arcs
        _score_labels(heads, *arcs, label_ids, relations, len(feature_ids), candidates, values)
        feature_ids += [2 * member] * width + [2 * member + 1] * width
    return labels, CandidateFeatures(candidates, values, np.array(feature_ids))


@allow_interpretation("heads")
@compile_without_refcounts
def _score_labels(
    heads: Ints,
    chosen_heads: Ints,  # (word_count,) the member's heads
    chosen_ids: Ints,  # (word_count, k) its label options for those arcs
    chosen_probabilities: Floats,
    other_heads: Ints,  # (word_count, head_count) its head options
    other_ids: Ints,  # (word_count, head_count, k) its label options for those arcs
    other_probabilities: Floats,
    label_ids: Ints,  # The common id of each of the member's labels
    relations: Ints,
    first_column: int,  # The first of the member's 2 * k columns in `candidates` and `values`
    candidates: Ints,
    values: Floats,
) -> None:
    """Write one member's label features for the arcs from `heads`.

    For an arc that it did not label, they come from its own arc to the same word. Each relation's
    log score, as in `Options.compute_log_scores`, is divided among its subtypes.
    """
    width = chosen_ids.shape[1]
    for w in range(len(heads)):
        rank, column = -1, first_column
        if chosen_heads[w] != heads[w]:
            for r in range(other_heads.shape[1]):
                if other_heads[w, r] == heads[w] and other_probabilities[w, r, 0] > 0:
                    rank = r
            if rank < 0:
                if heads[w] == 0 or chosen_heads[w] == 0:
                    continue
                column += width
        probabilities = chosen_probabilities[w] if rank < 0 else other_probabilities[w, rank]
        for k in range(width):
            label = chosen_ids[w, k] if rank < 0 else other_ids[w, rank, k]
            candidates[w, column + k] = label_ids[label]
        for k in range(width):
            if probabilities[k] > 0:
                relation, total = relations[candidates[w, column + k]], np.float64(0)
                for j in range(width):
                    total += probabilities[j] * (relations[candidates[w, column + j]] == relation)
                log_score = math.log(1 + total * PROBABILITY_SCALE)
                values[w, column + k] = log_score / total * probabilities[k]


@lru_cache(maxsize=16)
def get_relation_ids(labels: tuple[str, ...]) -> Ints:
    """Return (label_count,) ids that are equal for `labels` that differ only in subtype."""
    return Column.of(map(strip_subtype, labels)).ids


def rank_labels(
    parses: Sequence[Parse], heads: Ints, weights: Floats, best_parse: Parse
) -> tuple[Sequence[str], Ints, Floats]:
    """Rank the labels of each arc by the members' weighted scores.

    A label's score is the sum over its relation's subtypes, minus its gap to the best subtype.

    Args:
        parses: The members' parses.
        heads: (word_count,) the heads of the arcs to label.
        weights: (member_count, 2) weights of the label features.
        best_parse: The best member's parse, which supplies the fallback root label.

    Returns:
        The label names, and (word_count, LABELS_PER_ARC) label ids and scores, best first.
    """
    labels, features = build_label_features(parses, heads)
    shape, scratch_shape = (len(heads), LABELS_PER_ARC), (1, len(features.feature_ids) + 1)
    ids, scores = np.zeros(shape, np.int64), np.empty(shape)
    scratch = np.empty(scratch_shape, np.int64), np.zeros(scratch_shape)
    relations = get_relation_ids(tuple(labels))
    if _insert_top_labels(*features, weights.ravel(), relations, *scratch, ids, scores):
        has_no_label = scores[:, 0] == -np.inf
        # No member made the word a root, or all of them did: their labels do not fit this arc.
        root_rows = np.flatnonzero(best_parse.heads == 0)[:1]
        root_label = [*best_parse.deps.take(root_rows).strings(), "root"][0]
        labels = [*labels, *(x for x in dict.fromkeys(["dep", root_label]) if x not in labels)]
        fallback_ids = labels.index("dep"), labels.index(root_label)
        ids[has_no_label, 0] = np.where(heads[has_no_label], *fallback_ids)
        scores[has_no_label, 0] = 0
    return labels, ids, scores


@allow_interpretation("ids")
@compile_without_refcounts
def _insert_top_labels(
    candidates: Ints,
    values: Floats,
    feature_ids: Ints,
    weights: Floats,
    relations: Ints,
    distinct: Ints,  # (1, k + 1) scratch space
    sums: Floats,  # (1, k + 1) scratch space: zeros
    ids: Ints,
    scores: Floats,
) -> int:
    """Write `ids` and `scores`, and return the number of words that have no candidate."""
    unlabeled_count = 0
    for word in range(len(candidates)):
        for k in range(candidates.shape[1]):
            score = weights[feature_ids[k]] * values[word, k]
            _add_vote(candidates[word, k], score, to_int64(0), distinct, sums)
        count = 0
        while sums[0, count] != 0:
            count += 1
        for index in range(LABELS_PER_ARC):
            scores[word, index] = -np.inf
        for k in range(count):
            total = best = 0.0
            for j in range(count):
                if relations[distinct[0, j]] == relations[distinct[0, k]]:
                    total, best = total + sums[0, j], max(best, sums[0, j])
            label, score = distinct[0, k], total - best + sums[0, k]
            for index in range(LABELS_PER_ARC):
                if score > scores[word, index]:
                    ids[word, index], label = label, ids[word, index]
                    scores[word, index], score = score, scores[word, index]
        for k in range(count):
            sums[0, k] = 0
        unlabeled_count += scores[word, 0] == -np.inf
    return unlabeled_count
