"""The members' weights, and their estimation from held-out trees."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..relations import match_labeled_arcs
from ..runtime.newton import minimize_regularized_loss
from ..trees.spanning import decode_greedy
from ..types import Bools, Floats, Ints, Parse, Treebank
from .candidate_features import (
    UNLISTED_LABEL_COUNT,
    CandidateFeatures,
    build_head_features,
    build_label_features,
    compute_arc_scores,
    has_head_probabilities,
    rank_labels,
)

_MIN_RELATIVE_STD = 0.15
_DUPLICATE_AGREEMENT = 0.995  # Members that agree on this fraction of arcs split one prior weight.
_MAX_FIT_WORDS = 50_000  # A larger sample does not improve so few weights.


@dataclass(frozen=True)
class Weights:
    """The members' weights in a combination.

    Attributes:
        ranking: The members' indices, best first, for breaking ties.
        heads: (member_count, 2) weights of the features of `build_head_features`.
        labels: (member_count, 2) weights of the features of `build_label_features`.
        inverse_temperature: The factors that turn head scores and label scores into unnormalized
            log probabilities, or None before fitting.
    """

    ranking: list[int]
    heads: Floats
    labels: Floats
    inverse_temperature: tuple[float, float] | None = None

    @classmethod
    def make_uniform(cls, member_count: int) -> Weights:
        """Return equal weights for `member_count` members, ranked in their given order."""
        fraction = np.full((member_count, 1), 1 / member_count)
        return cls(list(range(member_count)), fraction * [2.0, 1.5], fraction * [1.0, 0.1])

    @classmethod
    def fit(cls, parses: Sequence[Parse], dev: Treebank) -> Weights:
        """Fit weights to the members' `parses` of `dev`.

        They are fitted jointly, so that members with correlated errors split their weight.
        """
        (words, gold), prior = dev, cls.make_uniform(len(parses))
        errors = [np.count_nonzero(~match_labeled_arcs(gold, parse)) for parse in parses]
        ranking = sorted(prior.ranking, key=errors.__getitem__)
        # A uniform prior suits only members that are equally accurate and not duplicates.
        std = min(_MIN_RELATIVE_STD + (max(errors) + 1) / (min(errors) + 1) - 1, 2.0)
        agreement = np.array([[match_labeled_arcs(a, b).mean() for b in parses] for a in parses])
        scales = 1 / (agreement >= _DUPLICATE_AGREEMENT).sum(axis=1, keepdims=True)
        scales /= scales.mean()

        features = build_head_features(parses)
        votes = np.column_stack([parse.heads for parse in parses])
        head_weights = fit_conditional_logit(features, gold.heads, votes, scales * prior.heads, std)
        # A label matters only on an arc whose head the ensemble predicts correctly.
        scores = features.compute_scores(head_weights)
        heads = decode_greedy(features.candidates, scores)
        is_attached = heads == gold.heads
        names, features = build_label_features(parses, gold.heads)
        targets = np.where(is_attached, gold.deps.get_ids_in(names), -1)
        votes = np.column_stack([parse.deps.get_ids_in(names) for parse in parses])
        label_weights = fit_conditional_logit(features, targets, votes, scales * prior.labels, std)

        perturbed = cls(ranking, head_weights, label_weights).with_ties_broken
        candidates, scores = compute_arc_scores(parses, perturbed.heads)
        unlisted_counts = np.maximum(words.sentence_lengths - (scores > 0).sum(axis=1), 0)
        scores, is_gold = np.where(scores > 0, scores, -np.inf), candidates == gold.heads[:, None]
        head_factor = _fit_inverse_temperature(scores, is_gold, unlisted_counts)
        names, ids, scores = rank_labels(parses, heads, perturbed.labels, parses[ranking[0]])
        is_gold = (ids == gold.deps.get_ids_in(names)[:, None])[is_attached]
        unlisted_counts = np.full(len(is_gold), UNLISTED_LABEL_COUNT)
        label_factor = _fit_inverse_temperature(scores[is_attached], is_gold, unlisted_counts)
        return cls(ranking, head_weights, label_weights, (head_factor, label_factor))

    def get_head_inverse_temperature(self, parses: Sequence[Parse]) -> float:
        """Return the factor for the head scores of `parses`.

        Before fitting, it is a default that gives a unanimous arc a probability of about 0.96.
        """
        default = 0.8 if has_head_probabilities(parses) else 1.8
        return self.inverse_temperature[0] if self.inverse_temperature else default

    @property
    def label_inverse_temperature(self) -> float:
        """The factor for label scores, which is 1 before fitting."""
        return self.inverse_temperature[1] if self.inverse_temperature else 1.0

    @cached_property
    def member_fractions(self) -> Floats:
        """(member_count,) each member's fraction of the total weight for heads."""
        totals = self.with_ties_broken.heads.sum(axis=1)
        return totals / totals.sum()

    @cached_property
    def with_ties_broken(self) -> Weights:
        """The weights plus an epsilon that is larger for members with a better rank."""
        epsilon = 1e-7 * 0.5 ** np.argsort(self.ranking)[:, None]
        return Weights(self.ranking, self.heads + epsilon, self.labels + epsilon)

    def to_state(self) -> dict[str, Any]:
        """Return the weights as plain data."""
        return {
            "ranking": self.ranking,
            "heads": self.heads.tolist(),
            "labels": self.labels.tolist(),
            "sharpness": self.inverse_temperature,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Weights:
        """Build weights from the result of `to_state`."""
        heads, labels = np.array(state["heads"]), np.array(state["labels"])
        inverse_temperature = state["sharpness"] and tuple(state["sharpness"])
        return cls(list(state["ranking"]), heads, labels, inverse_temperature)


def _fit_inverse_temperature(scores: Floats, is_gold: Bools, unlisted_counts: Ints) -> float:
    """Return the factor for `scores` (word_count, k) that maximizes the likelihood of `is_gold`.

    Each word also has `unlisted_counts` candidates with a score of 0. Scaled scores are at most 16,
    which keeps the marginals exact in floating point.
    """
    if not len(scores):
        return 1.0
    step = len(scores) // _MAX_FIT_WORDS + 1
    scores, is_gold, unlisted_counts = scores[::step], is_gold[::step], unlisted_counts[::step]
    gold_score = np.where(is_gold & (scores > 0), scores, 0).sum()
    factors = np.geomspace(2, 16, 40) / max(scores.max(), 1e-9)
    log_totals = [np.log(np.exp(x * scores).sum(axis=1) + unlisted_counts).sum() for x in factors]
    return float(factors[np.argmin(log_totals - factors * gold_score)])


def fit_conditional_logit(
    features: CandidateFeatures, targets: Ints, votes: Ints, prior: Floats, relative_std: float
) -> Floats:
    """Fit non-negative weights of a conditional logit model that selects among the members' votes.

    Only words on which the members disagree and one is correct are used: no weights can change
    the result on the others, and fitting to them lowers accuracy.

    Args:
        features: The candidates' features.
        targets: (word_count,) the correct candidates.
        votes: (word_count, member_count) each member's candidate.
        prior: (member_count, 2) the mean of the Gaussian prior, which regularizes small samples.
        relative_std: The prior's standard deviation, as a fraction of its largest mean.

    Returns:
        (member_count, 2) the weights.
    """
    is_correct = votes == targets[:, None]
    rows = np.flatnonzero(is_correct.any(axis=1) & ~is_correct.all(axis=1))
    rows = rows[:: len(rows) // _MAX_FIT_WORDS + 1]
    votes, is_correct = votes[rows], is_correct[rows]
    is_distinct = (votes[:, :, None] == votes[:, None]).argmax(axis=2) == np.arange(votes.shape[1])
    support = (votes[:, :, None] == features.candidates[rows, None]) * features.values[rows, None]
    X = support @ np.eye(prior.size)[features.feature_ids]  # (word, member, feature)
    flat_X, observed = X.reshape(-1, prior.size), X[is_distinct & is_correct].sum(axis=0)

    def compute_odds(weights: Floats) -> Floats:
        return np.exp(np.minimum(X @ weights, 500)) * is_distinct

    def compute_loss(weights: Floats) -> float:
        return np.log(compute_odds(weights).sum(axis=1)).sum() - observed @ weights

    def compute_derivatives(weights: Floats) -> tuple[Floats, Floats]:
        odds = compute_odds(weights)
        probabilities = odds / odds.sum(axis=1)[:, None]
        expected = np.einsum("wk,wkf->wf", probabilities, X)
        hessian = (flat_X.T * probabilities.ravel()) @ flat_X - expected.T @ expected
        return expected.sum(axis=0) - observed, hessian

    precision = 1 / (relative_std * prior.max()) ** 2
    return minimize_regularized_loss(
        compute_loss, compute_derivatives, prior.ravel(), precision, tolerance=1e-6, lower_bound=0
    ).reshape(prior.shape)
