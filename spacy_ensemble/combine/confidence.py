"""Calibrated confidence in heads, arcs and trees, by logistic regression on their marginals."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..relations import match_labeled_arcs, strip_subtype
from ..runtime.compiler import compile_inline, compile_without_refcounts
from ..runtime.interpretation import allow_interpretation
from ..runtime.newton import minimize_regularized_loss
from ..types import ABSENT, Bools, Confidence, Floats, Ints, Options, Parse
from .tree_distribution import TreeDistribution

FEATURE_COUNT = 19
_KNOTS = 2.0, 4.0  # The knots of the piecewise linear function of the log odds.
_MARGINAL, _LABEL = 1, 2
_TREE_EPSILONS = 1e-300, 1e-9
_MAX_FIT_WORDS = 200_000
_MAX_CONFIDENCE = 1 - 1e-4  # The cap for any arc that the user did not fix.


@dataclass(frozen=True, eq=False)
class Calibration:
    """Coefficients for P(head is correct), P(label is correct | head is) and P(tree is correct).

    Attributes:
        arcs: (FEATURE_COUNT, 2) the coefficients for the head and for the label.
        relations: Each relation's offsets to those two log odds.
        tree: (2,) the intercept, and the coefficient of the log odds that all arcs are correct
            if they are independent.
    """

    arcs: Floats
    relations: dict[str, list[float]]
    tree: Floats
    _offset_tables: dict[tuple[str, ...], Floats] = field(default_factory=dict, repr=False)

    @classmethod
    def make_identity(cls) -> Calibration:
        """Return the calibration that leaves the distribution's probabilities unchanged."""
        arcs = np.zeros((FEATURE_COUNT, 2))
        arcs[_MARGINAL, 0] = arcs[_LABEL, 1] = 1
        return cls(arcs, {}, np.array([0.0, 1.0]))

    @classmethod
    def fit(cls, distribution: TreeDistribution, gold: Parse) -> Calibration:
        """Fit the coefficients to the errors of the best parse of `distribution` against `gold`."""
        prior, parse = cls.make_identity(), distribution.get_best_parse()
        relations = parse.deps.map(strip_subtype)
        is_correct = match_labeled_arcs(gold, parse)
        rows = np.arange(0, len(is_correct), len(is_correct) // _MAX_FIT_WORDS + 1)
        is_attached = (gold.heads == parse.heads)[rows]
        one_hot = np.eye(len(relations.values))[relations.ids[rows]]
        X = np.hstack([_extract_features(distribution, parse)[rows], one_hot])
        prior_mean = np.vstack([prior.arcs, np.zeros((one_hot.shape[1], 2))])
        head = fit_logistic_regression(X, is_attached, prior_mean[:, 0])
        label_targets = is_correct[rows][is_attached]
        label = fit_logistic_regression(X[is_attached], label_targets, prior_mean[:, 1])
        coefficients = np.column_stack([head, label])
        offsets = dict(zip(relations.values, coefficients[FEATURE_COUNT:].tolist(), strict=True))
        fitted = cls(coefficients[:FEATURE_COUNT], offsets, prior.tree)

        starts = distribution.words.starts[:-1]
        arc_confidence = fitted.predict_confidence(distribution, parse).dep
        products = np.multiply.reduceat(arc_confidence, starts).tolist()
        logits = [_compute_logit(product, *_TREE_EPSILONS) for product in products]
        X = np.column_stack([np.ones(len(starts)), logits])
        is_exact_match = np.logical_and.reduceat(is_correct, starts)
        return replace(fitted, tree=fit_logistic_regression(X, is_exact_match, prior.tree))

    def predict_confidence(self, distribution: TreeDistribution, parse: Parse) -> Confidence:
        """Return the confidence in `parse`, which may be any trees over `distribution.words`.

        Fixed heads and labels have confidence 1.
        """
        words, labels = distribution.words, tuple(parse.deps.values)
        if (offsets := self._offset_tables.get(labels)) is None:
            self._offset_tables.clear()
            rows = [self.relations.get(strip_subtype(label), (0.0, 0.0)) for label in labels]
            offsets = self._offset_tables[labels] = np.array(rows)
        is_fixed = np.zeros((2, len(words)), bool)
        if words.fixed is not None:
            is_fixed[:] = words.fixed.heads >= 0, ~words.fixed.deps.match_value(ABSENT)
        X, biases = _extract_features(distribution, parse), offsets.take(parse.deps.ids, axis=0)
        out = np.empty((3, len(words)))
        _apply_regressions(X, self.arcs, biases, self.tree, is_fixed, words.starts, out)
        return Confidence(out[0], out[1], out[2])

    def to_state(self) -> dict[str, Any]:
        """Return the coefficients as plain data."""
        return {"arcs": self.arcs.tolist(), "relations": self.relations, "tree": self.tree.tolist()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Calibration:
        """Build a calibration from the result of `to_state`."""
        return cls(np.array(state["arcs"]), dict(state["relations"]), np.array(state["tree"]))


def _compute_sigmoid(x: Floats) -> Floats:
    return 1 / (1 + np.exp(np.minimum(-x, 700)))


@allow_interpretation()
@compile_without_refcounts
def _compute_logit(p: float, epsilon: float, complement_epsilon: float) -> float:
    return math.log((p + epsilon) / (1 + complement_epsilon - p))


@allow_interpretation("X")
@compile_without_refcounts
def _apply_regressions(
    X: Floats,  # (word_count, FEATURE_COUNT)
    arcs: Floats,  # (FEATURE_COUNT, 2)
    biases: Floats,  # (word_count, 2)
    tree: Floats,  # (2,)
    is_fixed: Bools,  # (2, word_count): for the head, and for the label
    starts: Ints,
    out: Floats,  # (3, word_count), written: the fields of `Confidence`
) -> None:
    for s in range(len(starts) - 1):
        product = minimum = 1.0
        for w in range(starts[s], starts[s + 1]):
            probability = 1.0
            for k in range(2):
                if not is_fixed[k, w]:
                    logit = biases[w, k]
                    for j in range(FEATURE_COUNT):
                        logit += X[w, j] * arcs[j, k]
                    probability *= min(1 / (1 + math.exp(min(-logit, 700.0))), _MAX_CONFIDENCE)
                out[k, w] = probability
            product, minimum = product * probability, min(minimum, probability)
        logit = tree[0] + tree[1] * _compute_logit(product, *_TREE_EPSILONS)
        probability = min(1 / (1 + math.exp(min(-logit, 700.0))), minimum)
        for w in range(starts[s], starts[s + 1]):
            out[2, w] = 1.0 if minimum == 1 else probability


def _stack_top_probabilities(member_options: list[Options | None]) -> Floats:
    """Return (member_count, word_count) for the members that have options; (0, 0) for none."""
    rows = [options.probabilities[:, 0] for options in member_options if options]
    return np.array(rows, np.float32) if rows else np.empty((0, 0), np.float32)


def _extract_features(distribution: TreeDistribution, parse: Parse) -> Floats:
    """Return the (word_count, FEATURE_COUNT) features of the arcs of `parse`."""
    heads, members = parse.heads, distribution.parses
    is_best = heads is distribution.best_heads
    labels = distribution.best_labels if is_best else distribution.score_labels(heads)
    ids = np.ascontiguousarray(parse.deps.get_ids_in(labels.names))
    confidence = [np.ones(len(heads)) if x.confidence is None else x.confidence for x in members]
    X = np.zeros((len(heads), FEATURE_COUNT))
    _extract_arc_features(
        heads,
        ids,
        distribution.words.starts,
        distribution.compute_marginals(heads.reshape(-1, 1)).ravel(),
        labels.compute_probabilities(ids),
        np.array([member.heads for member in members]),
        np.array([member.deps.get_ids_in(labels.names) for member in members]),
        np.array(confidence, np.float32),
        _stack_top_probabilities([member.head_options for member in members]),
        _stack_top_probabilities([member.dep_options for member in members]),
        distribution.weights.member_fractions,
        X,
    )
    return X


@allow_interpretation()
@compile_inline
def _compute_mean_log_complement(probabilities: Floats, w: int) -> float:
    """Return the mean of log(1 - p) over column `w` of `probabilities`, or 0 if it has no rows."""
    total = 0.0
    for m in range(len(probabilities)):
        complement = np.float32(1.0001) - min(probabilities[m, w], np.float32(1))
        total += math.log(np.float64(complement)) / len(probabilities)
    return total


@allow_interpretation("heads")
@compile_without_refcounts
def _extract_arc_features(
    heads: Ints,
    label_ids: Ints,
    starts: Ints,
    marginals: Floats,
    label_probabilities: Floats,
    member_heads: Ints,  # (member_count, word_count)
    member_label_ids: Ints,
    confidence: Floats,  # (member_count, word_count): each member's confidence in its head
    top_heads: Floats,  # The members' top probabilities, not capped as the marginals' odds are
    top_labels: Floats,
    member_fractions: Floats,  # (member_count,)
    X: Floats,  # (word_count, FEATURE_COUNT) zeros
) -> None:
    """Write `X`. Stored calibrations index its columns."""
    for s in range(len(starts) - 1):
        start, end = starts[s], starts[s + 1]
        expected_errors = 0.0
        for w in range(start, end):
            p, q = marginals[w], label_probabilities[w]
            X[w, 0] = 1
            X[w, _MARGINAL] = _compute_logit(p, 1e-6, 1e-6)
            X[w, _LABEL] = _compute_logit(q, 1e-6, 1e-6)
            X[w, 3], X[w, 4] = 1 - p, 1 - q
            for m in range(len(member_fractions)):
                is_same_head = member_heads[m, w] == heads[w]
                X[w, 5] += member_fractions[m] * (not is_same_head)
                X[w, 6] += member_fractions[m] * (member_label_ids[m, w] != label_ids[w])
                complement = 1.0001 - np.float64(confidence[m, w]) * is_same_head
                X[w, 7] += member_fractions[m] * math.log(complement)
            expected_errors += 1 - p * q
            if heads[w]:
                head = start + heads[w] - 1
                X[w, 8] = math.log(abs(head - w))
                X[w, 9] = np.sqrt(1 - marginals[head] * label_probabilities[head])
                X[head, 10] = max(X[head, 10], np.sqrt(1 - p * q))
            X[w, 17] = _compute_mean_log_complement(top_heads, w)
            X[w, 18] = _compute_mean_log_complement(top_labels, w)
        log_length, error_rate = math.log(end - start), np.sqrt(expected_errors / (end - start))
        for w in range(start, end):
            X[w, 11], X[w, 12] = log_length, error_rate
            for k in range(2):
                X[w, 13 + k] = max(X[w, _MARGINAL] - _KNOTS[k], 0.0)
                X[w, 15 + k] = max(X[w, _LABEL] - _KNOTS[k], 0.0)


def fit_logistic_regression(
    X: Floats, targets: Bools, prior: Floats, precision: float = 4.0
) -> Floats:
    """Return the maximum a posteriori coefficients of a logistic regression.

    Args:
        X: (example_count, feature_count) the features.
        targets: (example_count,) the outcomes.
        prior: (feature_count,) the mean of the Gaussian prior.
        precision: The inverse of the prior's variance.
    """

    def compute_loss(weights: Floats) -> float:
        logits = X @ weights
        return (np.logaddexp(0, logits) - targets * logits).sum()

    def compute_derivatives(weights: Floats) -> tuple[Floats, Floats]:
        p = _compute_sigmoid(X @ weights)
        return X.T @ (p - targets), (X.T * (p * (1 - p))) @ X

    return minimize_regularized_loss(
        compute_loss, compute_derivatives, prior, precision, tolerance=1e-7
    )
