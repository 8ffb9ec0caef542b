"""Static oracles: the moves with which each transition system builds a gold tree."""

from typing import NamedTuple

import numpy as np

from ..runtime.compiler import compile_kernel
from ..trees.validity import find_non_projective_arcs
from ..types import Bools, Ints, Words
from . import systems
from .systems import BUFFER, HEAD, LEFT, RIGHT, STACK, STATE_FEATURE_COUNT, peek_word


class Derivation(NamedTuple):
    """The states and moves that build a batch of trees."""

    states: Ints  # (step_count, STATE_FEATURE_COUNT), from `extract_state_features`
    legal: Bools  # (step_count, MOVE_COUNT)
    moves: Ints  # (step_count,)


def derive_transitions(heads: Ints, words: Words, word_rows: Ints, system: int) -> Derivation:
    """Derive the oracle's moves for a batch of trees.

    If `system` cannot build a tree, its shortest non-projective arc is lifted to the grandparent
    (Nivre and Nilsson 2005) until it can.

    Args:
        heads: (word_count,) the gold heads, in reading order.
        words: The sentences.
        word_rows: (word_count,) the encoder's row for each word, in reading order.
        system: An index into `systems.SYSTEMS`.

    Raises:
        ValueError: If the heads of a sentence are not a single-rooted tree.
    """
    heads = heads.copy()
    capacity = 3 * len(heads)
    while True:
        steps = np.empty((capacity, STATE_FEATURE_COUNT + 2), np.int64)
        built_heads = np.zeros(len(heads), np.int64)
        count = _run_oracle(heads, words.starts, word_rows, system, steps, built_heads)
        if count > capacity:
            capacity = count
        elif (built_heads == heads).all():
            legal = (steps[:count, -2, None] >> np.arange(systems.MOVE_COUNT) & 1).astype(bool)
            return Derivation(steps[:count, :-2].copy(), legal, steps[:count, -1])
        else:
            _lift_shortest_arcs(
                heads, words, np.logical_or.reduceat(built_heads != heads, words.starts[:-1])
            )


def _lift_shortest_arcs(heads: Ints, words: Words, is_failed: Bools) -> None:
    """Lift the shortest non-projective arc of each sentence in `is_failed`, in place."""
    is_non_projective = find_non_projective_arcs(heads, words.starts)
    spans = np.where(is_non_projective, abs(heads - words.positions), len(heads))
    for s in np.flatnonzero(is_failed):
        start = words.starts[s]
        row = start + spans[start : words.starts[s + 1]].argmin()
        if spans[row] == len(heads):
            raise ValueError("A transition parser can only learn from trees with one root.")
        heads[row] = heads[start + heads[row] - 1]


@compile_kernel
def _run_oracle(
    heads: Ints, starts: Ints, word_rows: Ints, system: int, steps: Ints, built_heads: Ints
) -> int:
    """Write the derivations to `steps` and their trees to `built_heads`; return the step count.

    A step is a state's features, its legal moves and the gold move. Steps that do not fit in
    `steps` are counted but not written.
    """
    count = 0
    for s in range(len(starts) - 1):
        start, length = starts[s], starts[s + 1] - starts[s]
        gold = np.zeros(length + 1, np.int64)
        for word in range(1, length + 1):
            gold[word] = heads[start + word - 1]
        order = _compute_projective_order(gold)
        component = np.zeros(length + 1, np.int64)
        # The lazy swap oracle needs the trees that a run with no swaps builds, so it runs twice.
        for is_final_pass in range(0 if system == systems.SWAP_SYSTEM else 1, 2):
            state = systems.create_state(length)
            pending = np.zeros(length + 1, np.int64)  # Each word's unattached dependents.
            for word in range(1, length + 1):
                pending[gold[word]] += 1
            while True:
                legal = systems.get_legal_moves(state, system)
                move = _get_gold_move(state, system, gold, pending, order, component)
                if not legal >> move & 1 or (move == systems.SWAP and not is_final_pass):
                    break
                if is_final_pass and count < len(steps):
                    systems.extract_state_features(state, system, word_rows[start:], steps[count])
                    steps[count, -2], steps[count, -1] = legal, move
                count += is_final_pass
                dependent = systems.apply_move(state, move)
                if dependent:
                    pending[gold[dependent]] -= 1
            for word in range(1, length + 1):
                built_heads[start + word - 1] = state[HEAD, word]
                component[word] = word
                while state[HEAD, component[word]]:
                    component[word] = state[HEAD, component[word]]
    return count


@compile_kernel
def _get_gold_move(
    state: Ints, system: int, gold: Ints, pending: Ints, order: Ints, component: Ints
) -> int:
    stack = state[STACK]
    top = np.int64(0)
    s0, b0 = peek_word(stack, top), peek_word(state[BUFFER], top)
    if system == systems.ARC_EAGER:
        if s0 and gold[s0] == b0:
            return systems.EAGER_LEFT
        if s0 and gold[b0] == s0:
            return systems.EAGER_RIGHT
        for k in range(1, stack[0]):
            if gold[b0] == peek_word(stack, k) or gold[peek_word(stack, k)] == b0:
                return systems.REDUCE
        return systems.SHIFT
    for k in range(min(3 if system == systems.ATTARDI else 1, stack[0] - 1)):
        sk = peek_word(stack, k + 1)
        if gold[sk] == s0 and not pending[sk]:
            return LEFT + k
        if gold[s0] == sk and not pending[s0]:
            return RIGHT + k
    is_inverted = stack[0] > 1 and order[s0] < order[peek_word(stack, top + 1)]
    # Nivre, Kuhlmann and Hall 2009: finish a projective component before moving it.
    if system == systems.SWAP_SYSTEM and is_inverted and (not b0 or component[s0] != component[b0]):
        return systems.SWAP
    return systems.SHIFT


@compile_kernel
def _compute_projective_order(gold: Ints) -> Ints:
    """Return each word's index in an in-order traversal of the tree, in which no arcs cross."""
    size = np.zeros(len(gold), np.int64)
    for word in range(1, len(gold)):
        while word:
            size[word] += 1
            word = gold[word]
    filled = np.zeros(len(gold), np.int64)  # Words laid out so far in each subtree.
    offset = np.zeros(len(gold), np.int64)  # Where each subtree starts within its head's.
    order = np.zeros(len(gold), np.int64)
    for word in range(1, len(gold)):
        order[word] = filled[word]
        filled[word] += 1
        offset[word] = filled[gold[word]]
        filled[gold[word]] += size[word]
    for word in range(1, len(gold)):
        ancestor = word
        while ancestor:
            order[word] += offset[ancestor]
            ancestor = gold[ancestor]
    return order
