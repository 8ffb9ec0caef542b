"""The probability of each link between the words of two sentences.

The models are IBM's Model 1 with a preference for the diagonal (Dyer, Chahuneau and Smith 2013)
and the HMM (Vogel, Ney and Tillmann 1996). In both, each of `n` words comes from one of the other
sentence's `m` words, with probability `emit[n, m]`, or from none, with probability `null[n]`.
"""

import math

import numpy as np

from ..runtime.compiler import compile_kernel
from ..types import Floats, Ints

NULL_PROBABILITY = 0.15
"""The prior probability that a word translates nothing."""
DIAGONAL_TENSION = 3.0
"""How strongly Model 1 prefers the diagonal."""


def compute_jump_weights(longest: int) -> Floats:
    """The HMM's weights for steps from `-longest` to `longest`. The likeliest is one forward."""
    steps = np.arange(-longest, longest + 1)
    return 0.03 + 1.0 / (1.0 + np.abs(steps - 1)) ** 2


@compile_kernel
def compute_diagonal_posteriors(emit: Floats, null: Floats) -> Floats:
    n, m = emit.shape
    posteriors = np.empty((n, m))
    for i in range(n):
        priors = total = 0.0
        for j in range(m):
            prior = math.exp(-DIAGONAL_TENSION * abs((i + 0.5) / n - (j + 0.5) / m))
            posteriors[i, j] = prior * emit[i, j]
            priors += prior
            total += posteriors[i, j]
        total += priors * null[i] * NULL_PROBABILITY / (1 - NULL_PROBABILITY)
        for j in range(m):
            posteriors[i, j] /= total
    return posteriors


@compile_kernel
def compute_hmm_posteriors(emit: Floats, null: Floats, jumps: Floats) -> Floats:
    """Forward-backward. State `k` says that the last link was to word `k - 1`; 0 is the start."""
    n, m = emit.shape
    zero = len(jumps) // 2
    move = np.empty((m + 1, m))
    for k in range(m + 1):
        total = 0.0
        for j in range(m):
            total += jumps[zero + j + 1 - k]
        for j in range(m):
            move[k, j] = (1 - NULL_PROBABILITY) * jumps[zero + j + 1 - k] / total

    forward, linked, scales = np.zeros((n + 1, m + 1)), np.zeros((n, m)), np.empty(n)
    forward[0, 0] = 1.0
    for i in range(n):
        for k in range(m + 1):
            forward[i + 1, k] = forward[i, k] * NULL_PROBABILITY * null[i]
            for j in range(m):
                linked[i, j] += forward[i, k] * move[k, j]
        scales[i] = NULL_PROBABILITY * null[i]
        for j in range(m):
            linked[i, j] *= emit[i, j]
            forward[i + 1, j + 1] += linked[i, j]
            scales[i] += linked[i, j]
        for k in range(m + 1):
            forward[i + 1, k] /= scales[i]

    backward, ahead = np.ones(m + 1), np.empty(m)
    for i in range(n - 1, -1, -1):
        for j in range(m):
            linked[i, j] *= backward[j + 1] / scales[i]
            ahead[j] = emit[i, j] * backward[j + 1]
        for k in range(m + 1):
            total = backward[k] * NULL_PROBABILITY * null[i]
            for j in range(m):
                total += move[k, j] * ahead[j]
            backward[k] = total / scales[i]
    return linked


@compile_kernel
def multiply_posteriors(
    cells: Ints,
    numerators: Floats,
    denominators: tuple[Floats, Floats],
    nulls: tuple[Floats, Floats],
    starts: tuple[Ints, Ints],
    jumps: Floats,
    agreed: Floats,
) -> None:
    """Set `agreed` to the product of both directions' posteriors (Liang, Taskar and Klein 2006).

    `cells` has each sentence pair's matrix of indices into `numerators`, and `agreed` has that
    layout. A word's probability given another is their numerator over the other's denominator.
    Each tuple has the left sentences' value, then the right's: each token's denominator, its
    probability given no word, and where the sentences start among the tokens.
    With no `jumps`, the model is Model 1.
    """
    at = 0
    for pair in range(len(starts[0]) - 1):
        left_null = nulls[0][starts[0][pair] : starts[0][pair + 1]]
        right_null = nulls[1][starts[1][pair] : starts[1][pair + 1]]
        n, m = len(left_null), len(right_null)
        left, right = np.empty((n, m)), np.empty((m, n))
        for i in range(n):
            for j in range(m):
                numerator = numerators[cells[at + i * m + j]]
                left[i, j] = numerator / denominators[1][starts[1][pair] + j]
                right[j, i] = numerator / denominators[0][starts[0][pair] + i]
        if len(jumps):
            left = compute_hmm_posteriors(left, left_null, jumps)
            right = compute_hmm_posteriors(right, right_null, jumps)
        else:
            left = compute_diagonal_posteriors(left, left_null)
            right = compute_diagonal_posteriors(right, right_null)
        for i in range(n):
            for j in range(m):
                agreed[at + i * m + j] = left[i, j] * right[j, i]
        at += n * m
