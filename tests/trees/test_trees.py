"""Tree validity and spanning trees, against enumeration and NetworkX."""

import networkx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_ensemble.trees.spanning import decode_mst, find_spanning_tree
from spacy_ensemble.trees.validity import are_trees, compute_depths, find_non_projective_arcs
from spacy_ensemble.types import compute_offsets

from ..helpers import enumerate_trees, is_tree, tree_strategy

TREES = {n: np.array(list(enumerate_trees(n))) for n in range(1, 6)}


def compute_tree_score(matrix, heads):
    return matrix[np.arange(1, len(matrix)), heads].sum(axis=-1)


@given(
    st.lists(
        st.integers(1, 5).flatmap(lambda n: st.lists(st.integers(0, n), min_size=n, max_size=n)),
        min_size=1,
    )
)
def test_are_trees_matches_networkx(sentences):
    actual = are_trees(
        np.concatenate(sentences), compute_offsets([len(heads) for heads in sentences])
    )
    assert actual.tolist() == [is_tree(heads) for heads in sentences]


def test_out_of_range_heads_have_negative_depth():
    depths = compute_depths(np.array([0, 9, 2, -1, 1]), compute_offsets([5]))
    assert depths.tolist() == [1, -1, -1, -1, 2]


@given(tree_strategy())
def test_depths_and_non_projective_arcs_match_networkx(heads):
    graph = networkx.DiGraph((head, word) for word, head in enumerate(heads, 1))
    arrays = np.array(heads), compute_offsets([len(heads)])
    for word, head in enumerate(heads, 1):
        between = set(range(min(word, head) + 1, max(word, head)))
        assert find_non_projective_arcs(*arrays)[word - 1] == bool(
            between - networkx.descendants(graph, head)
        )
        assert compute_depths(*arrays)[word - 1] == networkx.shortest_path_length(graph, 0, word)


@pytest.mark.parametrize("length", TREES)
def test_spanning_tree_matches_enumeration(length):
    rng = np.random.default_rng(length)
    for trial in range(300):
        shape = length + 1, length + 1
        matrix = rng.normal(size=shape) if trial % 2 else rng.integers(3, size=shape) * 1.0
        heads = find_spanning_tree(matrix)
        assert is_tree(heads)
        assert compute_tree_score(matrix, heads) == pytest.approx(
            compute_tree_score(matrix, TREES[length]).max()
        )


@pytest.mark.parametrize("seed", range(4))
def test_spanning_tree_matches_networkx_on_long_sentences(seed):
    matrix = np.random.default_rng(seed).normal(size=(31, 31))
    matrix += 3 * matrix.T  # Many cycles, which nest.
    graph = networkx.DiGraph()
    for word, head in np.ndindex(matrix.shape):
        if word and word != head:
            graph.add_edge(head, word, weight=matrix[word, head] + 1000 * (head > 0))
    expected = networkx.maximum_spanning_arborescence(graph).size("weight") - 1000 * 29
    assert compute_tree_score(matrix, find_spanning_tree(matrix)) == pytest.approx(expected)


def test_decode_mst_sums_repeated_candidates():
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 6, 200)
    starts = compute_offsets(lengths)
    candidates = np.vstack([rng.integers(n + 1, size=(n, 3)) for n in lengths])
    scores = rng.normal(1, 1, candidates.shape)
    heads = decode_mst(candidates, scores, starts)
    for start, n in zip(starts, lengths, strict=False):
        rows, matrix = slice(start, start + n), np.zeros((n + 1, n + 1))
        np.add.at(matrix, (np.arange(1, n + 1)[:, None], candidates[rows]), scores[rows])
        assert is_tree(heads[rows])
        assert compute_tree_score(matrix, heads[rows]) == pytest.approx(
            compute_tree_score(matrix, TREES[n]).max()
        )


def test_spanning_tree_rejects_nan_scores():
    with pytest.raises(FloatingPointError):
        find_spanning_tree(np.full((3, 3), np.nan))
