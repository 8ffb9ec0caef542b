"""`parsing_cost` from a trained `transition_parser`: its moves, its arcs and their labels."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeGuard

import numpy as np
from spacy.util import registry

from ...layers.moves import compute_move_tables
from ...layers.softmax import compute_softmax, select_top_k
from ...runtime.compiler import compile_kernel, compile_without_refcounts, to_int64
from ...types import Bools, Column, Floats, Ints, Words
from ..oracle import Derivation
from ..systems import ARC_EAGER, EAGER_RIGHT, MOVE_COUNT, SHIFT
from ..transition import TransitionParser, score_moves
from .events import ROOT_LABEL
from .trees import Trees

COST_NAMES = ("network: moves", "network: heads", "network: labels")
"""The names of the values that follow those of the functions."""
_HEAD_COUNT = 6  # Per word. Any other arc gets `_MIN_PROBABILITY` and the labels of the best arc.
_MIN_PROBABILITY = 1e-5


class NetworkCosts(NamedTuple):
    """The network's scores for a batch of words. Without a network, the arrays are empty."""

    features: Floats  # The first four fields are the tables of `score_moves`.
    slots: Floats
    output: Floats
    bias: Floats
    heads: Ints  # (word_count, _HEAD_COUNT)
    arcs: Floats  # (word_count, _HEAD_COUNT + 1): log probabilities
    labels: Floats  # (word_count, _HEAD_COUNT + 1, label_count): log probabilities
    unattached: Floats  # (word_count,): the log probability that the head is not to the left

    @classmethod
    def make_empty(cls) -> NetworkCosts:
        """Return the costs of a parser that has no network."""
        table, row = np.zeros((0, 0), np.float32), np.zeros(0, np.float32)
        heads, labels = np.zeros((0, 0), np.int64), np.zeros((0, 0, 0), np.float32)
        return cls(table, table, table, row, heads, table, labels, row)

    def compute_feature_values(self, trees: Trees, derivation: Derivation) -> Floats:
        """Return (sentence_count, 3) the `COST_NAMES` values of `trees` and their `derivation`."""
        moves = _compute_derivation_costs(self, *derivation)
        pushes = np.flatnonzero(np.isin(derivation.moves, [SHIFT, EAGER_RIGHT]))
        step_offsets = pushes[trees.words.starts[:-1]]  # A derivation first pushes its first word.
        is_listed = self.heads == trees.heads[:, None]
        head_indices = np.where(is_listed.any(axis=1), is_listed.argmax(axis=1), _HEAD_COUNT)
        rows = np.arange(len(head_indices))
        arcs = self.arcs[rows, head_indices], self.labels[rows, head_indices, trees.labels]
        sums = [np.add.reduceat(x, trees.words.starts[:-1], dtype=float) for x in arcs]
        return np.column_stack([np.add.reduceat(moves, step_offsets), *sums])


class CostNetwork:
    """A copy of a trained transition parser, which is stored with the parser that uses it.

    Args:
        config: The config of the parser's `model`.
        parser_state: The result of the parser's `to_state`.
    """

    def __init__(self, config: dict[str, Any], parser_state: dict[str, Any]) -> None:
        self._state = {"config": config, "learned": parser_state}
        self.parser = TransitionParser(registry.resolve({"model": config})["model"])
        self.parser.from_state(parser_state)

    def to_state(self) -> dict[str, Any]:
        """Return the config and the weights as plain data."""
        return self._state

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> CostNetwork:
        """Build a network from the result of `to_state`."""
        return cls(state["config"], state["learned"])

    def compute_costs(self, words: Words, labels: Sequence[str]) -> NetworkCosts:
        """Score the moves, arcs and labels of `words`. `labels` has the plain label of each id."""
        get_layer = self.parser.model.get_ref
        X = self.parser.model.predict((words, None))[-1]
        arcs = compute_softmax(get_layer("arcs").predict((X, words)))
        heads, top_arcs = select_top_k(arcs, _HEAD_COUNT)
        ids = Column.of(labels).get_ids_in(self.parser.labels[1:])
        dependents = np.arange(len(words)).repeat(_HEAD_COUNT)
        scores = get_layer("labels").predict((X, words, dependents, heads.ravel(), None))
        top_labels = compute_softmax(scores)[:, ids] * (ids >= 0)
        label_probs = np.zeros((len(words), _HEAD_COUNT + 1, len(labels)), np.float32)
        label_probs[:, :_HEAD_COUNT] = top_labels.reshape(*heads.shape, -1)
        label_probs[:, _HEAD_COUNT], label_probs[:, :, ROOT_LABEL] = label_probs[:, 0], 1
        is_to_right = np.arange(arcs.shape[1]) > words.positions[:, None]
        unattached = arcs[:, 0] + (arcs * is_to_right).sum(1)
        probabilities = np.pad(top_arcs, [(0, 0), (0, 1)]), label_probs, unattached
        log_probs = (np.log(x + np.float32(_MIN_PROBABILITY)) for x in probabilities)
        tables = compute_move_tables(get_layer("moves"), X)
        return NetworkCosts(*tables, np.where(top_arcs > 0, heads, -1), *log_probs)


def is_cost_parser(member: Any) -> TypeGuard[TransitionParser]:
    """Return whether `member` is a trained forward arc-eager parser that runs on words alone."""
    return (
        isinstance(member, TransitionParser)
        and member.system == ARC_EAGER
        and bool(member.labels)
        and not (member.backward or member.use_vectors or member.use_pretrained or member.is_upper)
    )


@compile_without_refcounts
def find_head(heads: Ints, row: int, head: int) -> int:
    """Return the index of `head` in `heads[row]`, or the index for unlisted heads."""
    for k in range(heads.shape[1]):
        if heads[row, k] == head:
            return k
    return _HEAD_COUNT


@compile_without_refcounts
def compute_move_costs(
    costs: NetworkCosts, rows: Ints, legal: int, hidden: Floats, out: Floats
) -> None:
    """Call `score_moves` with the tables of `costs`, writing the log probabilities to `out`."""
    score_moves(costs.features, costs.slots, costs.output, costs.bias, rows, legal, hidden, out)


@compile_kernel
def _compute_derivation_costs(
    costs: NetworkCosts, states: Ints, legal: Bools, moves: Ints
) -> Floats:
    """Return (step_count,) the log probability of each of `moves` in its state."""
    hidden, out = np.empty(costs.output.shape[1], np.float32), np.zeros(MOVE_COUNT)
    log_probs = np.empty(len(moves))
    for step in range(len(moves)):
        legal_mask = 0
        for move in range(MOVE_COUNT):
            legal_mask |= to_int64(legal[step, move]) << move
        compute_move_costs(costs, states[step], legal_mask, hidden, out)
        log_probs[step] = out[moves[step]]
    return log_probs
