"""Exact k-best decoding of single-rooted trees, unlabelled and labelled."""

import numpy as np

from ..runtime.compiler import compile_kernel
from ..types import Floats, Ints
from .spanning import run_chu_liu_edmonds


@compile_kernel
def decode_k_best_trees(matrix: Floats, best_heads: Ints, k: int) -> tuple[Ints, Floats]:
    """Find the `k` best trees by the ranking of Camerini, Fratta and Maffioli (1980), in O(k n²).

    The trees are partitioned, and tree `i` is the best of subset `i`. The subset whose second-best
    tree scores highest is split on an arc that this tree lacks.

    Args:
        matrix: (n + 1, n + 1) scores by dependent and head, with -inf for a forbidden arc.
        best_heads: (n,) a best tree, which becomes the first result.
        k: The maximum number of trees.

    Returns:
        The heads (tree_count, n) and the scores (tree_count,), best first.
    """
    size = len(matrix)
    low, high = 0.0, 0.0
    for value in matrix.ravel():
        if value > -np.inf:
            low, high = min(low, value), max(high, value)
    root_penalty = 1 + 2 * size * (high - low)  # Exceeds any difference between two trees.
    trees, scores = np.zeros((k, size), np.int64), np.zeros(k)
    is_required = np.zeros((k, size), np.bool_)  # The words whose arc a subset requires.
    # Subset i excludes the arc into banned_word[i] that tree parent[i] has.
    parent, banned_word = np.zeros(k, np.int64), np.zeros(k, np.int64)
    # Each subset's score gap to its second-best tree, and a word whose arc that tree changes.
    gap, changed_word = np.zeros(k), np.zeros(k, np.int64)
    incoming = np.empty((2 * size, size))
    for word in range(1, size):
        trees[0, word] = best_heads[word - 1]
    count = split = 0
    while count < k:
        for subset in (count, split):
            for word in range(size):
                for head in range(size):
                    is_allowed = not is_required[subset, word] or head == trees[subset, word]
                    incoming[word, head] = matrix[word, head] if is_allowed else -np.inf
                incoming[word, 0] -= root_penalty
            ancestor = subset
            while ancestor:
                word = banned_word[ancestor]
                incoming[word, trees[parent[ancestor], word]] = -np.inf
                ancestor = parent[ancestor]
            gap[subset], changed_word[subset], heads = _find_second_best(incoming)
            for word in range(1, size):
                if subset == count and count != split:
                    trees[subset, word] = heads[word]
                elif heads[word] != trees[subset, word]:  # A tie: this is the second-best tree.
                    gap[subset], changed_word[subset] = 0.0, word
        for word in range(1, size):
            scores[count] += matrix[word, trees[count, word]]
        count += 1
        split = -1
        for subset in range(count):
            if gap[subset] < root_penalty / 2 and (
                split < 0 or scores[subset] - gap[subset] > scores[split] - gap[split]
            ):
                split = subset
        if split < 0 or count == k:
            break
        parent[count], banned_word[count] = split, changed_word[split]
        for word in range(size):
            is_required[count, word] = is_required[split, word]
            trees[count, word] = trees[split, word]
        is_required[split, changed_word[split]] = True
    return trees[:count, 1:], scores[:count]


@compile_kernel
def _find_second_best(incoming: Floats) -> tuple[float, int, Ints]:
    """Return the gap to the second-best tree, a word whose arc it changes, and the best heads.

    That tree replaces the arc into one node (a word or a cycle) by an arc from a non-descendant.
    """
    heads, best_source, cycle_ids = run_chu_liu_edmonds(incoming)
    size = len(heads)
    dominates = np.zeros((size, size), np.bool_)  # [a, b]: b is a, or a descendant of a.
    entry = np.zeros(len(best_source), np.int64)  # The word at which the tree enters each node.
    entry_counts = np.zeros(len(best_source), np.int64)  # Each node's words with an external head.
    for word in range(1, size):
        ancestor = word
        while ancestor:
            dominates[ancestor, word] = True
            ancestor = heads[ancestor]
        node, head_node = word, heads[word]
        while node:
            while 0 < head_node < node:
                head_node = cycle_ids[head_node]
            if head_node == node:
                break
            entry[node] = word
            entry_counts[node] += 1
            node = cycle_ids[node]
    min_gap, changed_word = np.inf, 0
    for node in range(1, len(best_source)):
        if entry_counts[node] and heads[entry[node]] == best_source[node]:
            for head in range(size):
                gap = incoming[node, best_source[node]] - incoming[node, head]
                is_alternative = head != best_source[node] and not dominates[entry[node], head]
                if 0 <= gap < min_gap and is_alternative:
                    min_gap, changed_word = gap, entry[node]
    for word in range(1, size):  # The arc may also keep its head and enter at another word.
        node, path_score = word, 0.0
        while node:
            path_score += incoming[node, best_source[node]]
            gap = path_score - incoming[word, best_source[node]]
            if gap < min_gap and entry[node] != word and heads[entry[node]] == best_source[node]:
                min_gap, changed_word = gap, entry[node]
            node = cycle_ids[node]
    return min_gap, changed_word, heads


@compile_kernel
def decode_k_best_labelings(scores: Floats, losses: Floats, k: int) -> tuple[Ints, Ints, Floats]:
    """Find the `k` best labelled trees. The best stays first, and the others are unordered.

    Args:
        scores: (tree_count,) each tree's score with its best labels, best first.
        losses: (tree_count, n, label_count) each label's gap to its arc's best label, ascending.
        k: The maximum number of results.

    Returns:
        Each result's tree index (count,), label ranks (count, n) and score (count,).
    """
    count, n = len(scores), losses.shape[1]
    tree_ids, ranks, totals = np.arange(k), np.zeros((k, n), np.int64), np.full(k, -np.inf)
    for i in range(count):
        totals[i] = scores[i]
    worst = min(count, k - 1)
    for word in range(n):
        for i in range(count):
            for rank in range(1, losses.shape[2]):
                if ranks[i, word]:
                    break
                total = totals[i] - losses[tree_ids[i], word, rank]
                if total <= totals[worst]:
                    break
                tree_ids[worst], totals[worst] = tree_ids[i], total
                for w in range(n):
                    ranks[worst, w] = ranks[i, w]
                ranks[worst, word] = rank
                count = min(count + 1, k)
                worst = min(count, k - 1)
                for j in range(1, k if count == k else 0):
                    if totals[j] < totals[worst]:
                        worst = j
    return tree_ids[:count], ranks[:count], totals[:count]
