"""Partial parses of constant size, whose stacks are persistent linked lists.

A cell is a node and the index of the cell below it; cell 0 is empty. A parse is its top cell, three
counters, and the node of `b0`. A step is the index of the previous step, a move and a label.
"""

from ...runtime.compiler import compile_inline, to_int64
from ...types import Ints
from .. import systems
from ..systems import ARC_EAGER, EAGER_LEFT, EAGER_RIGHT, SHIFT
from .events import (
    COUNT,
    INCOMING_LABEL,
    LEFT,
    NODE_SIZE,
    OUTERMOST,
    RIGHT,
    WORD,
    attach_dependent,
    copy_array,
    reset_node,
)

BELOW, CELL_SIZE = NODE_SIZE, NODE_SIZE + 1
DEPTH, UNATTACHED_COUNT, LAST_STEP, B0 = range(CELL_SIZE, CELL_SIZE + 4)
PARSE_SIZE = B0 + NODE_SIZE
PREVIOUS_STEP, MOVE, LABEL = range(3)


@compile_inline
def advance_parse(parse: Ints, move: int, label: int, cells: Ints, cell: int, out: Ints) -> None:
    """Write the result of applying `move` with `label` to `parse`.

    Args:
        parse: (PARSE_SIZE,) the partial parse.
        move: An arc-eager move.
        label: The new arc's label, or 0 if the move makes no arc.
        cells: (cell_count, CELL_SIZE) the stacks' cells.
        cell: The index of a free cell, which a push fills.
        out: (PARSE_SIZE,) the output.
    """
    copy_array(parse, out)
    out[UNATTACHED_COUNT] += (move == SHIFT) - (move == EAGER_LEFT)
    if move == SHIFT or move == EAGER_RIGHT:
        copy_array(parse, cells[cell])
        if label:
            attach_dependent(cells[cell], parse[B0 + WORD], label)
        copy_array(parse[B0:], out[:NODE_SIZE])
        reset_node(out[B0:], parse[B0 + WORD] + 1)
        out[INCOMING_LABEL], out[BELOW] = label, cell
        out[DEPTH] += 1
    else:
        if label:
            attach_dependent(out[B0:], parse[WORD], label)
        copy_array(cells[parse[BELOW]], out[:CELL_SIZE])
        out[DEPTH] -= 1


@compile_inline
def write_transition_state(parse: Ints, cells: Ints, start: int, state: Ints) -> int:
    """Write the fields of `state` that `extract_state_features` reads; return the legal moves.

    Args:
        parse: (PARSE_SIZE,) the partial parse.
        cells: (cell_count, CELL_SIZE) the stacks' cells.
        start: The sentence's first row in the batch.
        state: The output, from `systems.create_state`.
    """
    depth, b0 = parse[DEPTH], parse[B0 + WORD] - start
    state[systems.STACK, 0], state[systems.BUFFER, 0] = depth, state.shape[1] - b0
    state[systems.LEFT_CHILD_COUNT, b0] = parse[B0 + LEFT + COUNT]
    state[systems.RIGHT_CHILD_COUNT, b0] = 0
    state[systems.LEFTMOST, b0] = max(parse[B0 + LEFT + OUTERMOST] - start, 0)
    cell = parse[:CELL_SIZE]
    for k in range(min(depth, 3)):
        word = state[systems.STACK, depth - k] = cell[WORD] - start
        state[systems.HEAD, word] = cell[INCOMING_LABEL]  # Only its truth value is read.
        state[systems.LEFT_CHILD_COUNT, word] = cell[LEFT + COUNT]
        state[systems.RIGHT_CHILD_COUNT, word] = cell[RIGHT + COUNT]
        cell = cells[cell[BELOW]]
    return systems.get_legal_moves(state, to_int64(ARC_EAGER))
