"""The greedy transition-based parser: MaltParser's and DeSR's families."""

import math
from typing import Any

import numpy as np
from thinc.api import Model

from ..errors import InputError
from ..layers.arcs import build_arc_scorer
from ..layers.dropout import Dropout
from ..layers.moves import build_move_scorer, compute_move_tables
from ..layers.softmax import MASKED_SCORE, compute_cross_entropy
from ..runtime.compiler import compile_kernel, compile_without_refcounts
from ..runtime.interpretation import allow_interpretation
from ..trees.spanning import decode_mst
from ..types import Floats, Ints, Options, Treebank, Words
from .neural import NeuralParser, build_parser_network
from .oracle import derive_transitions
from .systems import (
    ARC_EAGER,
    FEATURE_ROW_COUNT,
    HEAD,
    MOVE_COUNT,
    STATE_FEATURE_COUNT,
    SYSTEMS,
    WORD_SLOT_COUNT,
    apply_move,
    create_state,
    extract_state_features,
    get_legal_moves,
)

DIRECTIONS = ("forward", "backward")
_RETENTION_BONUS = 1e4  # Exceeds any sum of log scores, so that decoding keeps the moves' arcs.


def build_transition_network(
    encoder: Model, state_width: int = 64, arc_width: int = 64, label_width: int = 96
) -> Model:
    """Build the network of a `TransitionParser`.

    Args:
        encoder: The layer that encodes words.
        state_width: The hidden width of the move scorer.
        arc_width: The hidden width of the arc scorer.
        label_width: The hidden width of the label scorer.
    """
    moves = build_move_scorer(
        state_width, slots=WORD_SLOT_COUNT, features=FEATURE_ROW_COUNT, moves=MOVE_COUNT
    )
    return build_parser_network(encoder, label_width, build_arc_scorer(arc_width), moves)


class TransitionParser(NeuralParser):
    """A parser that reads in one direction, and applies the best legal move at each step.

    Args:
        model: A network from `build_transition_network`.
        system: One of `SYSTEMS`.
        direction: One of `DIRECTIONS`.
        variation: The probability of word order augmentation, as in `NeuralParser`.
        tree_share: The weight of the tree loss, as in `NeuralParser`.
        dropout_scale: Multiplies the dropout rate, as in `NeuralParser`.

    Raises:
        InputError: If `system` or `direction` is unknown.
    """

    def __init__(
        self,
        model: Model,
        system: str = "arc_eager",
        direction: str = "forward",
        variation: float = 0.0,
        tree_share: float = 0.0,
        dropout_scale: float = 1.0,
    ) -> None:
        super().__init__(model, variation, tree_share, dropout_scale)
        for name, value, choices in (
            ("system", system, SYSTEMS),
            ("direction", direction, DIRECTIONS),
        ):
            if value not in choices:
                raise InputError(f"Unknown {name} {value!r}: choose from {', '.join(choices)}.")
        self.system = SYSTEMS.index(system)
        self.backward = direction == "backward"

    def _get_reading_order(self, words: Words) -> Ints:
        """Return the words' rows in reading order. The permutation is its own inverse."""
        if not self.backward:
            return np.arange(len(words))
        return words.starts[1:].repeat(words.lengths) - words.positions

    def _reorder_heads(self, heads: Ints, words: Words, order: Ints) -> Ints:
        """Convert `heads` from text order to reading order, or the reverse."""
        if not self.backward:
            return heads
        return np.where(heads, words.sentence_lengths + 1 - heads, 0)[order]

    def find_heads(
        self, X: Floats, words: Words, arcs: Floats, options: Options
    ) -> tuple[Ints, Floats]:
        order = self._get_reading_order(words)
        built_heads, confidence = np.zeros(len(words), np.int64), np.zeros(len(words), np.float32)
        tables = compute_move_tables(self.model.get_ref("moves"), X)
        _decode_transitions(*tables, words.starts, order, self.system, built_heads, confidence)
        heads = built_heads = self._reorder_heads(built_heads, words, order)
        if np.count_nonzero(built_heads == 0) > len(words.lengths):
            # Arc-eager can leave several words without a head. The arc scores attach them.
            scores = np.column_stack(
                [options.compute_log_scores(), _RETENTION_BONUS * (built_heads > 0)]
            )
            heads = decode_mst(np.column_stack([options.values, built_heads]), scores, words.starts)
        return heads, np.where(
            built_heads > 0, confidence[order], arcs[np.arange(len(heads)), heads]
        )

    def backprop_search(self, X: Floats, batch: Treebank, dropout: Dropout) -> tuple[float, Any]:
        words, gold = batch
        order = self._get_reading_order(words)
        heads = self._reorder_heads(gold.heads, words, order)
        states, legal, moves = derive_transitions(heads, words, order, self.system)
        if not batch.loss_mask.all():
            # A move is learned only if the arcs of both words that it could join are.
            pair = states[:, [0, 3] if self.system == ARC_EAGER else [0, 1]] - FEATURE_ROW_COUNT
            is_learned = (pair < 0) | batch.loss_mask[np.maximum(pair, 0) // WORD_SLOT_COUNT]
            moves = np.where(is_learned.all(axis=1), moves, -1)
        scores, backprop = self.model.get_ref("moves").begin_update((X, states, dropout))
        scores[~legal] = MASKED_SCORE
        loss, d_scores = compute_cross_entropy(scores, moves)
        return loss / len(words), backprop(d_scores / len(words))


@allow_interpretation("heads")
@compile_kernel
def _decode_transitions(
    features: Floats,  # (FEATURE_ROW_COUNT, width)
    slots: Floats,  # (word_count * WORD_SLOT_COUNT, width)
    output: Floats,  # (MOVE_COUNT, width)
    bias: Floats,
    starts: Ints,
    word_rows: Ints,
    system: int,
    heads: Ints,  # (word_count,) output, in reading order
    confidence: Floats,  # (word_count,) output: the probability of each arc's move
) -> None:
    rows = np.empty(STATE_FEATURE_COUNT, np.int64)
    hidden, log_probs = np.empty(output.shape[1], np.float32), np.zeros(MOVE_COUNT)
    for s in range(len(starts) - 1):
        start = starts[s]
        state = create_state(starts[s + 1] - start)
        legal = get_legal_moves(state, system)
        while legal:
            extract_state_features(state, system, word_rows[start:], rows)
            best_move = score_moves(features, slots, output, bias, rows, legal, hidden, log_probs)
            dependent = apply_move(state, best_move)
            if dependent:
                heads[start + dependent - 1] = state[HEAD, dependent]
                confidence[start + dependent - 1] = math.exp(log_probs[best_move])
            legal = get_legal_moves(state, system)


@compile_without_refcounts
def score_moves(
    features: Floats,
    slots: Floats,
    output: Floats,
    bias: Floats,
    rows: Ints,
    legal: int,
    hidden: Floats,
    log_probs: Floats,
) -> int:
    """Write the legal moves' log probabilities, and return the best move.

    Args:
        features: (FEATURE_ROW_COUNT, width) the table of features that belong to no word.
        slots: (word_count * WORD_SLOT_COUNT, width) the table of words in slots.
        output: (MOVE_COUNT, width) the output weights.
        bias: (MOVE_COUNT,) the output bias.
        rows: (STATE_FEATURE_COUNT,) the state, from `extract_state_features`.
        legal: The bit mask of legal moves.
        hidden: (width,) scratch space.
        log_probs: (MOVE_COUNT,) the output. Entries of illegal moves are undefined.
    """
    for j in range(len(hidden)):
        hidden[j] = 0
    for row in rows:
        table = features if row < FEATURE_ROW_COUNT else slots
        index = row if row < FEATURE_ROW_COUNT else row - FEATURE_ROW_COUNT
        for j in range(len(hidden)):
            hidden[j] += table[index, j]
    best_move = -1
    for move in range(MOVE_COUNT):
        if legal >> move & 1:
            score = bias[move]
            for j in range(len(hidden)):
                score += output[move, j] * max(hidden[j], np.float32(0))
            log_probs[move] = score
            if best_move < 0 or score > log_probs[best_move]:
                best_move = move
    max_score, total = log_probs[best_move], np.float32(0)
    for move in range(MOVE_COUNT):
        if legal >> move & 1:
            total += np.exp(np.float32(log_probs[move] - max_score))
    total = np.log(total)
    for move in range(MOVE_COUNT):
        log_probs[move] = log_probs[move] - max_score - total
    return best_move
