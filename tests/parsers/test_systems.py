"""The transition systems and their oracles."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_ensemble.parsers import systems
from spacy_ensemble.parsers.oracle import derive_transitions
from spacy_ensemble.trees.validity import find_non_projective_arcs
from spacy_ensemble.types import compute_offsets

from ..helpers import enumerate_trees, is_tree, make_words, tree_strategy

ARC_EAGER, SWAP, ATTARDI = range(3)


def apply_oracle_moves(heads, system):
    """Return the heads that the oracle's moves build, and assert that each move is legal."""
    words = make_words(len(heads))
    _, legal, moves = derive_transitions(np.array(heads), words, np.arange(len(heads)), system)
    assert legal[np.arange(len(moves)), moves].all()
    state = systems.create_state(len(heads))
    for move in moves:
        systems.apply_move(state, move)
    assert not systems.get_legal_moves(state, system)
    return state[systems.HEAD, 1:].tolist()


def is_projective(heads):
    return not find_non_projective_arcs(np.array(heads), compute_offsets([len(heads)])).any()


@pytest.mark.parametrize("system", range(3))
def test_oracle_builds_or_lifts_every_short_tree(system):
    for heads in enumerate_trees(5):
        actual_heads = apply_oracle_moves(heads, system)
        assert is_tree(actual_heads)
        if system == SWAP or is_projective(heads):
            assert actual_heads == list(heads)
        if system == ARC_EAGER:
            assert is_projective(actual_heads)


@given(tree_strategy(25))
def test_swap_builds_any_tree(heads):
    assert apply_oracle_moves(heads, SWAP) == heads


@given(tree_strategy(15), st.sampled_from([ARC_EAGER, ATTARDI]))
def test_unreachable_arc_is_lifted_to_ancestor(heads, system):
    for word, head in enumerate(apply_oracle_moves(heads, system)):
        ancestor = heads[word]
        while ancestor not in (head, 0):
            ancestor = heads[ancestor - 1]
        assert ancestor == head


@pytest.mark.parametrize("heads", [[3, 0, 2], [2, 0, 2, 1], [0, 1, 1, 1, 2], [4, 0, 2, 2]])
def test_attardi_builds_non_projective_arcs(heads):
    assert not is_projective(heads)
    assert apply_oracle_moves(heads, ATTARDI) == heads


@given(st.integers(1, 15), st.integers(0, 2), st.randoms())
def test_random_legal_moves_terminate_without_cycle(length, system, random):
    state = systems.create_state(length)
    while legal := systems.get_legal_moves(state, system):
        systems.apply_move(
            state, random.choice([m for m in range(systems.MOVE_COUNT) if legal >> m & 1])
        )
    heads = state[systems.HEAD, 1:].tolist()
    if system == ARC_EAGER:  # Arc-eager may leave several roots.
        heads = [0, *(head + 1 for head in heads)]
    assert is_tree(heads)
