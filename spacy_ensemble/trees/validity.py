"""Tree validity and projectivity.

`heads` is (word_count,): 1-based, with 0 for the root. `starts` is (sentence_count + 1,), the
sentence offsets.
"""

import numpy as np

from ..runtime.compiler import compile_lazily
from ..types import Bools, Ints

_ROOT_COUNTS = np.array([2, 0, 1, 0])  # By depth, from -1.


@compile_lazily
def compute_depths(heads: Ints, starts: Ints) -> Ints:
    """Return (word_count,) depths: 1 for a root, and -1 if `heads` never reach a root."""
    depth = np.zeros(len(heads), np.int64)
    path = np.empty(len(heads), np.int64)
    for s in range(len(starts) - 1):
        start, length = starts[s], starts[s + 1] - starts[s]
        for word in range(1, length + 1):
            path_length = 0
            while 0 < word <= length and depth[start + word - 1] == 0:
                depth[start + word - 1] = -1
                path[path_length] = start + word - 1
                path_length += 1
                word = heads[start + word - 1]
            base_depth = 0 if word == 0 else depth[start + word - 1] if 0 < word <= length else -1
            if base_depth >= 0:
                for step in range(path_length):
                    depth[path[step]] = base_depth + path_length - step
    return depth


def are_trees(heads: Ints, starts: Ints) -> Bools:
    """Return (sentence_count,) whether `heads` have exactly one root, which every word reaches."""
    # A word that reaches no root counts as two roots.
    root_counts = _ROOT_COUNTS.take(compute_depths(heads, starts) + 1, mode="clip")
    return np.add.reduceat(root_counts, starts[:-1]) == 1


@compile_lazily
def find_non_projective_arcs(heads: Ints, starts: Ints) -> Bools:
    """Return (word_count,) whether each arc spans a word that its head does not dominate.

    `heads` must form trees.
    """
    is_non_projective = np.zeros(len(heads), np.bool_)
    for s in range(len(starts) - 1):
        offset = starts[s] - 1
        for word in range(1, starts[s + 1] - offset):
            head = heads[offset + word]
            for between in range(min(head, word) + 1, max(head, word)):
                while between != head and between != 0:
                    between = heads[offset + between]
                if between != head:
                    is_non_projective[offset + word] = True
                    break
    return is_non_projective
