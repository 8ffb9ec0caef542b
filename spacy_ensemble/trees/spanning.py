"""Decoding of the best single-rooted tree under first-order scores."""

import numpy as np

from ..runtime.compiler import compile_kernel, compile_without_refcounts
from ..runtime.interpretation import allow_interpretation
from ..types import Floats, Ints
from .validity import are_trees


def decode_mst(candidates: Ints, scores: Floats, starts: Ints, fixed: Ints | None = None) -> Ints:
    """Decode each sentence's maximum spanning tree. Ties go to the tree with the shortest arcs.

    Args:
        candidates: (word_count, k) candidate heads: 1-based, with 0 for the root.
        scores: (word_count, k) their scores. A repeated head gets the sum, and an unlisted head 0.
        starts: (sentence_count + 1,) sentence offsets.
        fixed: (word_count,) required heads, with -1 for a free head.

    Returns:
        (word_count,) the heads.
    """
    scores = scores.astype(np.float64, copy=False)  # The kernels are compiled for one type.
    heads = decode_greedy(candidates, scores)
    if fixed is not None:
        np.copyto(heads, fixed, where=fixed >= 0)
    for s in (~are_trees(heads, starts)).nonzero()[0]:
        rows = slice(starts[s], starts[s + 1])
        fixed_heads = np.full(len(heads[rows]), -1) if fixed is None else fixed[rows]
        matrix = build_score_matrix(candidates[rows], scores[rows], fixed_heads)
        heads[rows] = find_spanning_tree(matrix)
    return heads


@allow_interpretation("candidates")
@compile_kernel
def build_score_matrix(candidates: Ints, scores: Floats, fixed: Ints) -> Floats:
    """Return one sentence's (n + 1, n + 1) scores by dependent and head.

    `candidates`, `scores` and `fixed` are the sentence's rows of the arguments of `decode_mst`.
    """
    size = len(candidates) + 1
    matrix = np.zeros((size, size))
    for word in range(1, size):
        for head in range(size):
            is_allowed = fixed[word - 1] < 0 or fixed[word - 1] == head
            matrix[word, head] = -1e-12 * abs(word - head) if is_allowed else -np.inf
        for k in range(candidates.shape[1]):
            matrix[word, candidates[word - 1, k]] += scores[word - 1, k]
    return matrix


def decode_greedy(candidates: Ints, scores: Floats) -> Ints:
    """Return (word_count,) each word's best head, or -1 if no listed head scores above 0.

    `candidates` and `scores` are as in `decode_mst`. The result need not be a tree.
    """
    heads = np.empty(len(candidates), np.int64)
    _select_best_heads(candidates, scores, np.zeros(len(candidates) + 1), heads)
    return heads


@allow_interpretation("heads")
@compile_without_refcounts
def _select_best_heads(candidates: Ints, scores: Floats, totals: Floats, heads: Ints) -> None:
    """Write `heads`. `totals` is scratch space: a zero for each possible head."""
    for w in range(len(heads)):
        for k in range(candidates.shape[1]):
            if scores[w, k] != 0:  # Padding would make a chain of dependent additions.
                totals[candidates[w, k]] += scores[w, k]
        heads[w], best_score = -1, 0.0
        for k in range(candidates.shape[1]):
            head = candidates[w, k]
            if totals[head] > best_score:
                heads[w], best_score = head, totals[head]
            totals[head] = 0.0


def find_spanning_tree(matrix: Floats) -> Ints:
    """Return the (n,) heads of the best single-rooted tree.

    Every root arc gets a penalty that exceeds what any tree can gain from a second root.

    Args:
        matrix: (n + 1, n + 1) scores by dependent and head, with -inf for a forbidden arc. At
            least one tree must have no forbidden arc.

    Raises:
        FloatingPointError: If a score is NaN or +inf.

    >>> find_spanning_tree(np.array([[0.0, 0, 0], [5, 0, 1], [4, 3, 0]])).tolist()
    [0, 1]
    """
    allowed_scores = matrix[matrix != -np.inf]
    score_range = allowed_scores.max() - allowed_scores.min()
    if not score_range < np.inf:
        raise FloatingPointError("Arc scores are not finite: the model's weights are damaged.")
    size = len(matrix)
    incoming = np.empty((2 * size, size))
    incoming[:size] = matrix
    incoming[:size, 0] -= 1 + 3 * score_range
    return run_chu_liu_edmonds(incoming)[0][1:]


@allow_interpretation("incoming")
@compile_kernel
def run_chu_liu_edmonds(incoming: Floats) -> tuple[Ints, Ints, Ints]:
    """Run the Chu-Liu-Edmonds algorithm, in Tarjan's O(n²) form for dense graphs.

    A node is a word or a contracted cycle.

    Args:
        incoming: (2 * size, size) the score of the best arc into each node from each word. The rows
            from `size` on are scratch space for cycles.

    Returns:
        Each word's head (size,); the source word of each node's best arc (node_count,); and the
        cycle that each node was contracted into, or 0 (node_count,).
    """
    size = incoming.shape[1]
    entry_word = np.empty((2 * size, size), np.int64)  # The word at which each arc enters a node.
    outermost = np.empty(size, np.int64)  # The outermost node that contains each word.
    cycle_ids = np.zeros(2 * size, np.int64)  # The cycle that each node was contracted into.
    best_source = np.zeros(2 * size, np.int64)  # The source word of each node's best arc.
    for word in range(size):
        outermost[word] = word
        for head in range(size):
            entry_word[word, head] = word

    node, node_count = 1, size
    while node < node_count:
        for head in range(size):
            if outermost[head] != node and incoming[node, head] > incoming[node, best_source[node]]:
                best_source[node] = head
        ancestor = outermost[best_source[node]]
        while 0 < ancestor < node:
            ancestor = outermost[best_source[ancestor]]
        if ancestor == node:
            while cycle_ids[ancestor] == 0:
                cycle_ids[ancestor] = node_count
                for head in range(size):
                    gain = incoming[ancestor, head] - incoming[ancestor, best_source[ancestor]]
                    if ancestor == node or gain > incoming[node_count, head]:
                        incoming[node_count, head] = gain
                        entry_word[node_count, head] = entry_word[ancestor, head]
                ancestor = outermost[best_source[ancestor]]
            for word in range(size):
                if cycle_ids[outermost[word]] == node_count:
                    outermost[word] = node_count
            node_count += 1
        node += 1

    # Expand from the outside in. An arc into a cycle replaces those of the nodes that it enters.
    heads = np.zeros(size, np.int64)
    is_replaced = np.zeros(node_count, np.int64)
    for node in range(node_count - 1, 0, -1):
        if not is_replaced[node]:
            inner = entry_word[node, best_source[node]]
            heads[inner] = best_source[node]
            while inner != node:
                is_replaced[inner] = 1
                inner = cycle_ids[inner]
    return heads, best_source[:node_count], cycle_ids[:node_count]
