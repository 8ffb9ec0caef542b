"""The feature values and error counts of every partial parse that was in a beam.

Weights that are fitted to complete trees alone underweight `parsing_cost`, and the search then
prunes the gold tree early. They are therefore fitted to the beam after each word.
"""

import numpy as np

from ...runtime.compiler import compile_kernel, compile_without_refcounts, to_int64
from ...types import Floats, Ints
from .. import systems
from ..systems import EAGER_LEFT, EAGER_RIGHT, SHIFT
from .events import (
    INCOMING_LABEL,
    LEFT,
    NODE_SIZE,
    OUTCOME,
    RIGHT,
    WORD,
    describe_arc,
    describe_move,
    describe_stop,
    set_label,
)
from .network import find_head
from .partial import (
    B0,
    BELOW,
    CELL_SIZE,
    LABEL,
    MOVE,
    PARSE_SIZE,
    PREVIOUS_STEP,
    UNATTACHED_COUNT,
    advance_parse,
    write_transition_state,
)
from .scorer import add_event
from .search import BeamWorkspace, SearchModel, score_network_moves


@compile_kernel
def trace_search(
    workspace: BeamWorkspace,
    model: SearchModel,
    start: int,
    step_count: int,
    gold_heads: Ints,
    is_gold_label: Ints,
) -> tuple[Ints, Floats, Floats]:
    """Replay the steps of the latest search in `workspace`, and return their errors and values.

    Args:
        workspace: The buffers that `run_beam_search` filled.
        model: The batch's scores, with unweighted `coarse` values (word_count + 1, weight_count).
        start: The sentence's first row in the batch.
        step_count: The number of steps that the search took.
        gold_heads: (length,) the sentence's gold heads.
        is_gold_label: (length, label_count) whether a label is correct for a word.

    Returns:
        For each step: the word that it pushed, or 0; the number of wrong or unreachable arcs,
        plus a constant per beam; and the feature values (step_count, weight_count).
    """
    length, costs, coarse = len(gold_heads), model.costs, model.coarse
    pushed_words, errors = np.zeros(step_count, np.int64), np.zeros(step_count)
    values = np.zeros((step_count, coarse.shape[1]))
    parses = np.zeros((step_count, PARSE_SIZE), np.int32)
    cells = np.zeros((step_count, CELL_SIZE), np.int32)
    state, word_rows = systems.create_state(length), np.arange(start, start + length)
    wrong_arcs = np.zeros(step_count, np.int64)
    # [head, word]: the number of the head's gold dependents after the word.
    later_dependents = np.zeros((length + 1, length + 1), np.int64)
    for word in range(1, length + 1):
        for earlier in range(word):
            later_dependents[gold_heads[word - 1], earlier] += 1
    parses[0, B0 + WORD] = start + 1
    for step in range(1, step_count):
        previous, move = workspace.steps[step, PREVIOUS_STEP], to_int64(workspace.steps[step, MOVE])
        parse, label = parses[previous], to_int64(workspace.steps[step, LABEL])
        s0, b0 = parse[WORD] - start, parse[B0 + WORD] - start
        for f in range(values.shape[1]):
            values[step, f] = values[previous, f]
            values[step, f] += coarse[start + b0, f] if move == SHIFT else 0
            values[step, f] -= coarse[start + s0, f] if move == EAGER_LEFT else 0
        if len(costs.bias):
            legal = write_transition_state(parse, cells, start, state)
            score_network_moves(workspace, costs, state, word_rows, legal)
            values[step, -3] += workspace.move_scores[move]
        _add_step(model, workspace.event, parse, cells, move, label, start, values[step])
        advance_parse(parse, move, label, cells, step, parses[step])

        head, word = (b0, s0) if move == EAGER_LEFT else (s0, b0)
        is_wrong = label and not (gold_heads[word - 1] == head and is_gold_label[word - 1, label])
        errors[step] = wrong_arcs[step] = wrong_arcs[previous] + (1 if is_wrong else 0)
        pushed_words[step] = b0 if move == SHIFT or move == EAGER_RIGHT else 0
        cell = parses[step, :CELL_SIZE]
        while pushed_words[step] and cell[WORD]:
            word = cell[WORD] - start
            is_head_unreachable = cell[INCOMING_LABEL] == 0 and 0 < gold_heads[word - 1] <= b0
            errors[step] += is_head_unreachable - later_dependents[word, b0]
            cell = cells[cell[BELOW]]
    return pushed_words, errors, values


@compile_without_refcounts
def _add_step(
    model: SearchModel,
    event: Ints,
    parse: Ints,
    cells: Ints,
    move: int,
    label: int,
    start: int,
    values: Floats,
) -> None:
    """Add the log probabilities of the events of one move to `values`."""
    scorer, costs = model.scorer, model.costs
    s0, b0, is_push = parse[:NODE_SIZE], parse[B0:], move == SHIFT or move == EAGER_RIGHT
    head, dependent = (s0, b0) if is_push else (b0, s0)
    if s0[WORD]:
        describe_move(event, s0, b0, cells[parse[BELOW]], to_int64(parse[UNATTACHED_COUNT]))
        event[OUTCOME] = move
        add_event(scorer, event, values)
    describe_stop(event, dependent, to_int64(LEFT if is_push else RIGHT))
    add_event(scorer, event, values)
    if label:
        describe_arc(event, head, dependent)
        set_label(event, label)
        add_event(scorer, event, values)
    if label and len(costs.bias):
        row = dependent[WORD] - 1
        head_index = find_head(costs.heads, row, head[WORD] - start)
        values[-2] += costs.arcs[row, head_index]
        values[-1] += costs.labels[row, head_index, label]
