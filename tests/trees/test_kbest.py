"""K-best trees and arc marginals, against enumeration."""

import itertools
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spacy_ensemble.trees.kbest import decode_k_best_labelings, decode_k_best_trees
from spacy_ensemble.trees.marginals import apply_matrix_tree_theorem
from spacy_ensemble.trees.spanning import find_spanning_tree

from ..helpers import enumerate_trees


@cache
def get_all_trees(length):
    return np.array(list(enumerate_trees(length)))


@st.composite
def matrix_strategy(draw):
    """Draw a score matrix with many ties or none, in which some arcs of one tree are fixed."""
    n, rng = draw(st.integers(1, 5)), np.random.default_rng(draw(st.integers(0, 10**6)))
    shape = n + 1, n + 1
    matrix = rng.integers(0, 3, shape) * 1.0 if draw(st.booleans()) else rng.normal(0, 3, shape)
    for word, head in enumerate(rng.choice(get_all_trees(n)), 1):
        if rng.random() < 0.15:
            matrix[word, np.arange(n + 1) != head] = -np.inf
    return matrix


def compute_tree_scores(trees, matrix):
    return matrix[np.arange(1, len(matrix)), trees].sum(axis=1)


@settings(max_examples=400)
@given(matrix_strategy(), st.sampled_from([1, 2, 10, 700]))
def test_k_best_trees_match_enumeration(matrix, k):
    all_trees = get_all_trees(len(matrix) - 1)
    expected = np.sort(compute_tree_scores(all_trees, matrix))[::-1]
    expected = expected[expected > -np.inf][:k]
    best = find_spanning_tree(matrix)
    trees, scores = decode_k_best_trees(matrix, best, k)
    assert trees[0].tolist() == best.tolist()
    assert scores == pytest.approx(expected) == compute_tree_scores(trees, matrix)
    distinct_trees = set(map(tuple, trees.tolist()))
    assert len(distinct_trees) == len(trees) and distinct_trees <= set(
        map(tuple, all_trees.tolist())
    )


@given(matrix_strategy())
def test_marginals_match_enumeration(matrix):
    trees = get_all_trees(len(matrix) - 1)
    odds = np.exp(compute_tree_scores(trees, matrix))
    expected = [np.bincount(heads, odds, len(matrix)) / odds.sum() for heads in trees.T]
    assert apply_matrix_tree_theorem(matrix) == pytest.approx(np.log(odds.sum()), abs=1e-6)
    assert matrix[1:] == pytest.approx(np.array(expected), abs=1e-6)


def test_marginals_are_normalized_in_long_sentence_with_cycles():
    matrix, words = np.zeros((401, 401)), np.arange(1, 401)
    matrix[words, ((words - 1) ^ 1) + 1] = 16
    apply_matrix_tree_theorem(matrix)
    assert matrix[1:].sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert matrix[1:, 0].sum() == pytest.approx(1, abs=1e-5)


@given(st.integers(0, 10**6), st.integers(1, 90))
def test_k_best_labelings_match_enumeration(seed, k):
    rng = np.random.default_rng(seed)
    scores = np.sort(rng.normal(size=min(k, 3)))[::-1].copy()
    losses = np.sort(rng.choice([0, 0.3, 1.1, 2, np.inf], (len(scores), 3, 3)), axis=2)
    losses[:, :, 0] = 0
    all_scores = [
        score - tree_losses[range(3), ranks].sum()
        for score, tree_losses in zip(scores, losses, strict=True)
        for ranks in itertools.product(range(3), repeat=3)
    ]
    trees, ranks, totals = decode_k_best_labelings(scores, losses, k)
    assert sorted(totals) == pytest.approx(sorted(x for x in all_scores if x > -np.inf)[-k:])
    assert (trees[0], *ranks[0]) == (0, 0, 0, 0)
    assert len({(tree, *tree_ranks) for tree, tree_ranks in zip(trees, ranks, strict=True)}) == len(
        trees
    )
    assert totals == pytest.approx(scores[trees] - losses[trees[:, None], range(3), ranks].sum(1))
