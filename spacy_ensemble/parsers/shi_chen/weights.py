"""Estimation of weights that make the best partial parses of each beam the most probable."""

from typing import NamedTuple

import numpy as np

from ...runtime.newton import minimize_regularized_loss
from ...types import Floats, Ints, compute_offsets

_PRIOR_PRECISION = 200.0


class BeamHistory(NamedTuple):
    """Concatenated beams. The partial parses of one beam have read the same words."""

    sizes: Ints  # (beam_count,)
    errors: Floats  # (parse_count,)
    values: Floats  # (parse_count, weight_count)


def fit_weights(histories: list[BeamHistory], initial: Floats, prior: Floats) -> Floats:
    """Maximize the probability of the parses with the fewest errors in each beam.

    Args:
        histories: The beams.
        initial: (weight_count,) the starting point.
        prior: (weight_count,) the mean of the Gaussian prior, which regularizes small samples.

    Returns:
        (weight_count,) the weights.
    """
    sizes, errors, values = map(np.concatenate, zip(*histories, strict=True))
    starts = compute_offsets(sizes)[:-1]
    values = values - values[starts].repeat(sizes, axis=0)

    def compute_log_softmax(scores: Floats) -> Floats:
        scores = scores - np.maximum.reduceat(scores, starts).repeat(sizes)
        return scores - np.log(np.add.reduceat(np.exp(scores), starts)).repeat(sizes)

    is_oracle = errors == np.minimum.reduceat(errors, starts).repeat(sizes)

    def compute_loss(weights: Floats) -> float:
        probabilities = np.exp(compute_log_softmax(values @ weights))
        oracle_mass = np.add.reduceat(probabilities * is_oracle, starts)
        return -np.log(oracle_mass + 1e-300).sum()

    def compute_derivatives(weights: Floats) -> tuple[Floats, Floats]:
        weighted = values * np.exp(compute_log_softmax(values @ weights))[:, None]
        targets = np.exp(compute_log_softmax(np.where(is_oracle, values @ weights, -np.inf)))
        means = np.add.reduceat(weighted, starts)
        return means.sum(axis=0) - targets @ values, weighted.T @ values - means.T @ means

    return minimize_regularized_loss(
        compute_loss,
        compute_derivatives,
        prior,
        _PRIOR_PRECISION,
        tolerance=1e-4 * len(sizes),
        initial=initial,
        max_iterations=30,
        max_step_trials=5,
    )
