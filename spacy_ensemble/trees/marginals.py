"""Arc marginals of a distribution in which a tree's probability is proportional to exp(score)."""

import math

import numpy as np

from ..runtime.compiler import compile_kernel, compile_without_refcounts
from ..runtime.interpretation import allow_interpretation
from ..types import Floats, Ints

_ROW_ALIGNMENT = 8  # Rows are padded to whole vectors, so that no loop has a scalar remainder.


@allow_interpretation("heads")
@compile_kernel
def compute_arc_marginals(
    candidates: Ints, scores: Floats, fixed: Ints, starts: Ints, heads: Ints
) -> Floats:
    """Return the marginal probability of each of the (word_count, any) `heads`.

    `candidates`, `scores`, `fixed` and `starts` are as in `decode_mst`.
    """
    marginals = np.empty(heads.shape)
    for s in range(len(starts) - 1):
        start, size = starts[s], starts[s + 1] - starts[s] + 1
        weights = np.zeros((size, size))
        for d in range(1, size):
            w, max_score = start + d - 1, 0.0
            if fixed[w] >= 0:
                weights[d, fixed[w]] = 1.0
                continue
            for k in range(candidates.shape[1]):
                if scores[w, k] != 0:
                    weights[d, candidates[w, k]] += scores[w, k]
                    max_score = max(max_score, weights[d, candidates[w, k]])
            unlisted_weight = math.exp(-max_score)
            for h in range(size):
                score = weights[d, h]
                weights[d, h] = math.exp(score - max_score) if score != 0 else unlisted_weight
        inverse, _ = _invert_laplacian(weights)
        for d in range(1, size):
            for k in range(heads.shape[1]):
                head = heads[start + d - 1, k]
                marginals[start + d - 1, k] = _compute_marginal(weights, inverse, d, head)
    return marginals


@compile_kernel
def apply_matrix_tree_theorem(matrix: Floats) -> float:
    """Replace scores by marginals in place, and return the log partition function.

    This is the matrix-tree theorem for single-rooted trees (Koo et al. 2007), in O(n³).

    Args:
        matrix: (n + 1, n + 1) scores by dependent and head. Row 0 is ignored.
    """
    log_scale = 0.0
    for d in range(1, len(matrix)):
        matrix[d, d] = max_score = -np.inf
        for h in range(len(matrix)):
            max_score = max(max_score, matrix[d, h])
        log_scale += max_score
        for h in range(len(matrix)):
            matrix[d, h] = np.exp(matrix[d, h] - max_score)
    inverse, log_determinant = _invert_laplacian(matrix)
    for d in range(1, len(matrix)):
        for h in range(len(matrix)):
            matrix[d, h] = _compute_marginal(matrix, inverse, d, h)
    return log_scale + log_determinant


@allow_interpretation()
@compile_without_refcounts
def _compute_marginal(weights: Floats, inverse: Floats, d: int, h: int) -> float:
    """Return the marginal of the arc from `h` to `d`, given `_invert_laplacian(weights)`."""
    diagonal = inverse[d - 1, d - 1] if d > 1 else 0.0
    factor = inverse[0, d - 1] if h == 0 else diagonal - (h > 1) * inverse[h - 1, d - 1]
    return min(max(weights[d, h] * factor, 0.0), 1.0)


@allow_interpretation()
@compile_kernel
def _invert_laplacian(weights: Floats) -> tuple[Floats, float]:
    """Return the inverse (n, at least n) of the Laplacian of `weights`, and its log |determinant|.

    It uses Gauss-Jordan elimination: for one sentence, the overhead of calling NumPy's routines
    would exceed the arithmetic.

    Args:
        weights: (n + 1, n + 1) arc weights by dependent and head. The diagonal is set to 0.
    """
    n = len(weights) - 1
    width = n + -n % _ROW_ALIGNMENT
    A = np.zeros((n, width))  # Indexed by dependent and head; column 0 holds the root's arcs.
    for d in range(n):
        weights[d + 1, d + 1] = incoming = 0.0
        for h in range(n):
            A[d, h] = -weights[d + 1, h + 1]
            incoming += weights[d + 1, h + 1]
        A[d, d] = incoming
        A[d, 0] = weights[d + 1, 0]
    pivots, row = np.empty(n, np.int64), np.empty(width)
    log_determinant = 0.0
    for k in range(n):
        pivot, largest = k, 0.0
        for i in range(k, n):
            if abs(A[i, k]) > largest:
                pivot, largest = i, abs(A[i, k])
        pivots[k], scale = pivot, 1 / A[pivot, k]
        log_determinant += np.log(largest)
        A[pivot, k] = 1.0
        for j in range(width):
            row[j] = A[pivot, j] * scale
            A[pivot, j] = A[k, j]
        for i in range(n):
            factor, A[i, k] = A[i, k], 0.0
            for j in range(width):
                A[i, j] -= factor * row[j]
        for j in range(width):
            A[k, j] = row[j]
    for k in range(n - 1, -1, -1):
        for i in range(n if pivots[k] != k else 0):
            A[i, k], A[i, pivots[k]] = A[i, pivots[k]], A[i, k]
    return A, log_determinant
