"""Left-to-right beam search over the n best partial parses.

The beam holds parses that have read the same words. Each pops any number of words from its stack
and then pushes the next word. A word that is pushed without a head gets a coarse score, which is
subtracted when its arc gets the exact score. No shift may follow a reduce, so each projective tree
has one derivation, and the trees in the final beam are distinct.
"""

from typing import NamedTuple

import numpy as np

from ...runtime.compiler import compile_inline, compile_kernel, compile_without_refcounts, to_int64
from ...types import Bools, Floats, Ints
from .. import systems
from ..systems import ARC_EAGER, EAGER_RIGHT, MOVE_COUNT, REDUCE, SHIFT
from .counts import lookup_probability
from .events import (
    EVENT_SIZE,
    INCOMING_LABEL,
    LEFT,
    NODE_SIZE,
    OUTCOME,
    RIGHT,
    ROOT_LABEL,
    WORD,
    copy_array,
    describe_arc,
    describe_move,
    describe_stop,
    set_label,
)
from .network import NetworkCosts, compute_move_costs, find_head
from .partial import (
    B0,
    BELOW,
    CELL_SIZE,
    LABEL,
    LAST_STEP,
    MOVE,
    PARSE_SIZE,
    PREVIOUS_STEP,
    UNATTACHED_COUNT,
    advance_parse,
    write_transition_state,
)
from .queue import SIZE, clear_queue, get_threshold, pop_worst, push_candidate
from .scorer import Scorer, compute_weighted_score
from .terms import find_keys

MAX_LABELS_PER_ARC = 4
"""The maximum number of labels that are tried on an arc."""
_MIN_LABEL_RATIO = 0.02  # A label is tried only with this fraction of the best one's probability.
PRUNING_MARGIN = 0.5
"""While the beam is full, a move that scores this far below it is not scored exactly."""
_POPS_PER_ENTRY = 6  # The budget of pops per word and beam entry. Beyond it, only the best pops.

_MOVE_BITS, _LABEL_BITS = 4, 20


class SearchModel(NamedTuple):
    """Everything that scores the parses of one batch."""

    scorer: Scorer
    costs: NetworkCosts
    weights: Floats  # (weight_count,): for the functions, and then for the network
    coarse: Floats  # (word_count + 1,): each word's score while it is unattached


class BeamWorkspace(NamedTuple):
    """Preallocated buffers for the search of sentences up to a maximum length."""

    parses: Ints  # The beam's parses, followed by those that popping derives from them.
    scores: Floats  # The scores of `parses`.
    next_parses: Ints  # The next beam.
    push_queue: Floats  # Candidate moves that push a word.
    pop_queue: Floats  # Candidate moves that pop a word.
    cells: Ints
    steps: Ints
    # (length + 1, 2, MAX_LABELS_PER_ARC + 1, 2): a cache by `s0` and side. Row 0 has the `b0` for
    # which it is valid, and the other rows have labels with their log odds.
    proposals: Floats
    roles: Ints  # This and `allowed_labels` are the results of `build_label_constraints`.
    allowed_labels: Bools
    label_probs: Floats
    event: Ints
    move_scores: Floats
    rows: Ints
    hidden: Floats

    @classmethod
    def allocate_buffers(
        cls, n: int, length: int, roles: Ints, allowed_labels: Bools, costs: NetworkCosts
    ) -> BeamWorkspace:
        """Allocate a workspace.

        Args:
            n: The beam size.
            length: The maximum sentence length.
            roles: The first result of `build_label_constraints`.
            allowed_labels: Its second result.
            costs: The batch's network scores, which determine the hidden width.
        """
        capacity = (_POPS_PER_ENTRY + 1) * n + length
        return cls(
            parses=np.empty((capacity, PARSE_SIZE), np.int32),
            scores=np.empty(capacity),
            next_parses=np.empty((n, PARSE_SIZE), np.int32),
            push_queue=np.empty((n + 1, 2)),
            pop_queue=np.empty((n + 1, 2)),
            cells=np.zeros((n * length + 1, CELL_SIZE), np.int32),
            steps=np.zeros((capacity * length + 1, 3), np.int32),
            proposals=np.zeros((length + 1, 2, MAX_LABELS_PER_ARC + 1, 2)),
            roles=roles,
            allowed_labels=allowed_labels,
            label_probs=np.zeros(allowed_labels.shape[1]),
            event=np.zeros(EVENT_SIZE, np.int32),
            move_scores=np.zeros(MOVE_COUNT),
            rows=np.empty(systems.STATE_FEATURE_COUNT, np.int64),
            hidden=np.empty(costs.output.shape[1], np.float32),
        )


@compile_kernel
def run_beam_search(
    workspace: BeamWorkspace,
    model: SearchModel,
    start: int,
    heads: Ints,
    labels: Ints,
    totals: Floats,
) -> tuple[int, int]:
    """Parse one sentence, and write its best trees, best first.

    Args:
        workspace: The buffers, which afterwards hold the search's steps.
        model: The batch's scores.
        start: The sentence's first row in the batch.
        heads: (n, length) output: the trees' heads.
        labels: (n, length) output: their label ids.
        totals: (n,) output: their scores.

    Returns:
        The number of trees and the number of steps.
    """
    n, length = heads.shape
    state, word_rows = systems.create_state(length), np.arange(start, start + length)
    size, step_count = _advance_beam(workspace, model, state, word_rows)
    clear_queue(workspace.push_queue, n)
    for i in range(size):
        final_score = _score_completion(workspace, model, i)
        push_candidate(workspace.push_queue, workspace.scores[i] + final_score, i)
    for rank in range(size - 1, -1, -1):
        totals[rank], i = pop_worst(workspace.push_queue)
        last_step = workspace.parses[i, LAST_STEP]
        _rebuild_tree(workspace.steps, last_step, heads[rank], labels[rank])
    return size, step_count


@compile_without_refcounts
def _advance_beam(
    workspace: BeamWorkspace, model: SearchModel, state: Ints, word_rows: Ints
) -> tuple[int, int]:
    """Advance the beam through the sentence. Return its final size and the number of steps."""
    parses, scores, n = workspace.parses, workspace.scores, len(workspace.next_parses)
    start, length = word_rows[0], len(word_rows)
    for i in range(PARSE_SIZE):
        parses[0, i] = 0
    parses[0, B0 + WORD] = start + 1
    scores[0], size, cell, step = 0.0, 1, 1, 1
    for word in range(start + 1, start + length + 1):
        clear_queue(workspace.push_queue, n)
        expanded, end = 0, size
        floor = scores[size - 1] - PRUNING_MARGIN if size == n else -np.inf
        while expanded < end:
            pop_budget = _POPS_PER_ENTRY * n + size - end
            clear_queue(workspace.pop_queue, max(1, min(n, pop_budget // 2)))
            for i in range(expanded, end):
                upper_bound = scores[i] + model.coarse[word] + PRUNING_MARGIN
                if upper_bound > get_threshold(workspace.push_queue):
                    _expand_parse(workspace, model, floor, state, word_rows, i)
            expanded, end = end, end + int(workspace.pop_queue[0, SIZE])
            for i in range(end - 1, expanded - 1, -1):
                scores[i], candidate = pop_worst(workspace.pop_queue)
                _apply_candidate(workspace, candidate, parses[i], cell, step)
                step += 1
        size = int(workspace.push_queue[0, SIZE])
        for i in range(size - 1, -1, -1):
            scores[i], candidate = pop_worst(workspace.push_queue)
            _apply_candidate(workspace, candidate, workspace.next_parses[i], cell, step)
            cell, step = cell + 1, step + 1
        for i in range(size):
            copy_array(workspace.next_parses[i], parses[i])
    return size, step


@compile_inline
def _expand_parse(
    workspace: BeamWorkspace, model: SearchModel, floor: float, state: Ints, word_rows: Ints, i: int
) -> None:
    """Queue the best move and label of parse `i`, and any others that score above `floor`."""
    parse, event, move_scores = workspace.parses[i], workspace.event, workspace.move_scores
    (scorer, costs, weights, coarse), start = model, word_rows[0]
    s0, b0, s1 = parse[:NODE_SIZE], parse[B0:], workspace.cells[parse[BELOW]]
    legal = allowed = write_transition_state(parse, workspace.cells, start, state)
    is_last_word = state[systems.BUFFER, 0] == 1  # After it, one word may be unattached.
    follows_reduce = workspace.steps[parse[LAST_STEP], MOVE] == REDUCE
    if follows_reduce or (is_last_word and parse[UNATTACHED_COUNT]):
        allowed &= ~(1 << SHIFT)
    if is_last_word and parse[UNATTACHED_COUNT] > 1:
        allowed &= ~(1 << EAGER_RIGHT)

    if len(costs.bias):
        score_network_moves(workspace, costs, state, word_rows, legal)
    elif s0[WORD]:
        describe_move(event, s0, b0, s1, to_int64(parse[UNATTACHED_COUNT]))
    best_move_score = -np.inf
    for move in range(EAGER_RIGHT + 1):
        if not allowed >> move & 1:
            continue
        event[OUTCOME] = move
        if len(costs.bias):
            move_scores[move] *= weights[-3]
        else:
            move_scores[move] = compute_weighted_score(scorer, weights, event) if s0[WORD] else 0.0
        best_move_score = max(best_move_score, move_scores[move])

    for move in range(EAGER_RIGHT + 1):
        score = workspace.scores[i] + move_scores[move]
        upper_bound = score + coarse[b0[WORD]] + PRUNING_MARGIN
        if not allowed >> move & 1 or upper_bound <= get_threshold(workspace.push_queue):
            continue
        slack = score - floor
        if slack < 0 and move_scores[move] < best_move_score:
            continue
        is_push = move == SHIFT or move == EAGER_RIGHT
        queue = workspace.push_queue if is_push else workspace.pop_queue
        head, dependent = (s0, b0) if is_push else (b0, s0)
        describe_stop(event, dependent, to_int64(LEFT if is_push else RIGHT))
        score += compute_weighted_score(scorer, weights, event)
        candidate = (i << _MOVE_BITS | move) << _LABEL_BITS
        if move == SHIFT or move == REDUCE:
            push_candidate(queue, score + coarse[b0[WORD]] * is_push, candidate)
            continue
        if not is_push:
            score -= coarse[s0[WORD]]
        describe_arc(event, head, dependent)
        proposed = workspace.proposals[s0[WORD] - start, int(is_push)]
        head_index = find_head(costs.heads, dependent[WORD] - 1, head[WORD] - start)
        if proposed[0, 0] != b0[WORD]:
            proposed[0, 0] = b0[WORD]
            _select_labels(workspace, model, head[WORD], dependent[WORD], head_index, proposed)
        for k in range(1, MAX_LABELS_PER_ARC + 1):
            label = int(proposed[k, 0])
            if not label or (k > 1 and slack + proposed[k, 1] < 0):
                break
            set_label(event, label)
            arc_score = compute_weighted_score(scorer, weights, event)
            arc_score += _score_network_arc(model, dependent[WORD] - 1, head_index, label)
            push_candidate(queue, score + arc_score, candidate | label)


@compile_inline
def score_network_moves(
    workspace: BeamWorkspace, costs: NetworkCosts, state: Ints, word_rows: Ints, legal: int
) -> None:
    """Write the log probabilities of the `legal` moves of `state` to `workspace.move_scores`."""
    systems.extract_state_features(state, to_int64(ARC_EAGER), word_rows, workspace.rows)
    compute_move_costs(costs, workspace.rows, legal, workspace.hidden, workspace.move_scores)


@compile_inline
def _score_network_arc(model: SearchModel, row: int, index: int, label: int) -> float:
    """Return the network's weighted score for `label` on head `index` of word `row`, or 0."""
    _, costs, weights, _ = model
    if not len(costs.bias):
        return 0.0
    return weights[-2] * costs.arcs[row, index] + weights[-1] * costs.labels[row, index, label]


@compile_without_refcounts
def _select_labels(
    workspace: BeamWorkspace, model: SearchModel, head: int, word: int, head_index: int, out: Floats
) -> None:
    """Write the best labels of the arc in `workspace.event`, by the network or by function 0."""
    probs, event, scorer, costs = workspace.label_probs, workspace.event, model.scorer, model.costs
    allowed = workspace.allowed_labels[workspace.roles[word, 0] * workspace.roles[head, 1]]
    max_prob, remaining_mass, end = 0.0, 1.0, ROOT_LABEL + 1
    while end < len(probs) and (remaining_mass >= _MIN_LABEL_RATIO * max_prob or not max_prob):
        if not allowed[end]:
            probs[end] = 0
        elif len(costs.bias):
            probs[end] = np.exp(costs.labels[word - 1, head_index, end])
        else:
            set_label(event, end)
            levels = find_keys(scorer.steps, to_int64(0), event, scorer.table, scorer.keys)
            probs[end] = lookup_probability(scorer.slots, scorer.keys, levels)
            remaining_mass -= probs[end]
        max_prob = max(max_prob, probs[end])
        end += 1
    for k in range(1, MAX_LABELS_PER_ARC + 1):
        best_label = 0
        for label in range(ROOT_LABEL + 1, end):
            if probs[label] >= _MIN_LABEL_RATIO * max_prob and probs[label] > probs[best_label]:
                best_label = label
        out[k, 0] = best_label
        out[k, 1] = np.log(probs[best_label] / max_prob) if best_label else 0.0
        probs[best_label] = 0


@compile_inline
def _apply_candidate(
    workspace: BeamWorkspace, candidate: int, out: Ints, cell: int, step: int
) -> None:
    """Write the parse that `candidate` leads to, using `step` and, for a push, `cell`."""
    label = candidate & (1 << _LABEL_BITS) - 1
    move = candidate >> _LABEL_BITS & (1 << _MOVE_BITS) - 1
    parse = workspace.parses[candidate >> _LABEL_BITS + _MOVE_BITS]
    advance_parse(parse, move, label, workspace.cells, cell, out)
    workspace.steps[step, PREVIOUS_STEP], out[LAST_STEP] = parse[LAST_STEP], step
    workspace.steps[step, MOVE], workspace.steps[step, LABEL] = move, label


@compile_without_refcounts
def _score_completion(workspace: BeamWorkspace, model: SearchModel, i: int) -> float:
    """Return the score of emptying the stack of parse `i`, and making its bottom word the root."""
    scorer, costs, weights, coarse = model
    cell, event, total = workspace.parses[i, :CELL_SIZE], workspace.event, 0.0
    while True:
        describe_stop(event, cell, to_int64(RIGHT))
        total += compute_weighted_score(scorer, weights, event)
        if not cell[INCOMING_LABEL]:
            break
        cell = workspace.cells[cell[BELOW]]
    row, label = cell[WORD] - 1, to_int64(ROOT_LABEL)
    describe_arc(event, workspace.cells[0], cell)
    set_label(event, label)
    total += compute_weighted_score(scorer, weights, event) - coarse[row + 1]
    head_index = find_head(costs.heads, row, to_int64(0))
    return total + _score_network_arc(model, row, head_index, label)


@compile_kernel
def _rebuild_tree(steps: Ints, last_step: int, heads: Ints, labels: Ints) -> None:
    """Write the tree that the derivation ending in `last_step` builds."""
    path, count = np.empty(2 * len(heads), np.int64), 0
    while last_step:
        path[count], last_step = last_step, steps[last_step, PREVIOUS_STEP]
        count += 1
    for i in range(len(heads)):
        heads[i], labels[i] = 0, ROOT_LABEL
    state = systems.create_state(len(heads))
    for i in range(count - 1, -1, -1):
        word = systems.apply_move(state, to_int64(steps[path[i], MOVE]))
        if word:
            heads[word - 1], labels[word - 1] = state[systems.HEAD, word], steps[path[i], LABEL]
