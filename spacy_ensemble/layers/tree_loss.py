"""A structured loss: the negative log probability of the gold tree among all trees."""

import numpy as np

from ..runtime.compiler import compile_kernel
from ..trees.marginals import apply_matrix_tree_theorem
from ..types import Floats, Ints, Options

_MIN_RELATIVE_SCORE = -25.0  # Relative to a word's best arc. It keeps the Laplacian invertible.


def compute_tree_loss(
    scores: Floats, starts: Ints, targets: Ints | Options
) -> tuple[float, Floats]:
    """Return the summed loss, and its gradient with the shape of `scores`.

    Args:
        scores: (word_count, max_length + 1) the score of each head; column 0 is the root.
        starts: (sentence_count + 1,) sentence offsets.
        targets: (word_count,) gold heads, or a distribution over each word's heads.
    """
    if not isinstance(targets, Options):
        targets = Options(targets[:, None], np.ones((len(targets), 1), scores.dtype))
    gradient = np.zeros_like(scores)
    log_partition = _compute_marginals(scores, starts, gradient)
    cells = np.arange(len(scores))[:, None], targets.values
    np.subtract.at(gradient, cells, targets.probabilities)
    return log_partition - float((scores[cells] * targets.probabilities).sum()), gradient


@compile_kernel
def _compute_marginals(scores: Floats, starts: Ints, out: Floats) -> float:
    """Write the arc marginals to `out`, and return the summed log partition function."""
    log_partition = 0.0
    for s in range(len(starts) - 1):
        start, size = starts[s], starts[s + 1] - starts[s] + 1
        matrix = np.zeros((size, size))
        for d in range(1, size):
            row = scores[start + d - 1]
            min_score = row.max() + _MIN_RELATIVE_SCORE
            for h in range(size):
                matrix[d, h] = max(row[h], min_score)
        log_partition += apply_matrix_tree_theorem(matrix)
        for d in range(1, size):
            for h in range(size):
                # Subnormal numbers would slow the products that follow.
                out[start + d - 1, h] = matrix[d, h] if matrix[d, h] > 1e-12 else 0.0
    return log_partition
