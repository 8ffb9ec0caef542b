"""Three transition systems over one state representation: legal moves, transitions and features.

`s0, s1, ...` are the stack from its top, and `b0, b1` the front of the buffer. Words are numbered
from 1 in reading order, and 0 is no word. There is no root on the stack: the root is the word that
is left without a head.

| System | Moves | Source |
|---|---|---|
| arc_eager | shift, reduce, b0 → s0, s0 → b0 | Nivre 2003 |
| swap | shift, swap, s0 → s1, s1 → s0 | Nivre 2009 |
| attardi | shift, s0 → sk and sk → s0 for k up to 3 | Attardi 2006 |
"""

import numpy as np

from ..runtime.compiler import compile_kernel, compile_without_refcounts
from ..runtime.interpretation import allow_interpretation
from ..types import Ints

SYSTEMS = ("arc_eager", "swap", "attardi")
ARC_EAGER, SWAP_SYSTEM, ATTARDI = range(3)

# A left move of degree k is LEFT + k - 1, and makes s0 the head of sk. Right moves mirror them.
SHIFT, REDUCE, SWAP, EAGER_LEFT, EAGER_RIGHT, LEFT, RIGHT = 0, 1, 2, 3, 4, 5, 8
MOVE_COUNT = 11

# A state is an array with these rows. The first two have their size in column 0 and their top at
# that index; the others are indexed by word.
STACK, BUFFER, HEAD, LEFT_CHILD_COUNT, RIGHT_CHILD_COUNT, LEFTMOST, RIGHTMOST = range(7)

WORD_SLOT_COUNT = 6
"""The number of word features of a state."""
COUNT_FEATURE_COUNT = 8
"""The number of small integer features of a state."""
STATE_FEATURE_COUNT = WORD_SLOT_COUNT + COUNT_FEATURE_COUNT
_BUCKET_COUNT = 8
FEATURE_ROW_COUNT = WORD_SLOT_COUNT + COUNT_FEATURE_COUNT * _BUCKET_COUNT
"""Table rows that belong to no word: one per empty slot, and one per bucket of each count."""


@allow_interpretation()
@compile_kernel
def create_state(length: int) -> Ints:
    """Return the (7, length + 1) initial state for a sentence of `length` words."""
    state = np.zeros((7, length + 1), np.int64)
    state[BUFFER, 0] = length
    for i in range(1, length + 1):
        state[BUFFER, i] = length + 1 - i
    return state


@allow_interpretation()
@compile_without_refcounts
def peek_word(container: Ints, depth: int | np.int64) -> int:
    """Return the word at `depth` in `container` (the stack or the buffer), or 0.

    Callers wrap a constant depth in `np.int64`, or Numba would compile a copy for each value.
    """
    return container[container[0] - depth] if depth < container[0] else 0


@allow_interpretation()
@compile_without_refcounts
def get_legal_moves(state: Ints, system: int) -> int:
    """Return a bit mask of the moves that `system` allows in `state`. It is 0 when parsing ends."""
    stack = state[STACK]
    legal = 1 << SHIFT if state[BUFFER, 0] else 0
    if system == ARC_EAGER:
        if legal and stack[0]:
            legal |= 1 << EAGER_RIGHT
            legal |= 1 << (REDUCE if state[HEAD, stack[stack[0]]] else EAGER_LEFT)
        return legal
    for k in range(min(3 if system == ATTARDI else 1, stack[0] - 1)):
        legal |= 1 << (LEFT + k) | 1 << (RIGHT + k)
    if system == SWAP_SYSTEM and stack[0] > 1 and stack[stack[0] - 1] < stack[stack[0]]:
        legal |= 1 << SWAP
    return legal


@allow_interpretation()
@compile_without_refcounts
def apply_move(state: Ints, move: int) -> int:
    """Apply a legal `move` to `state` in place, and return the word that got a head, or 0."""
    stack, buffer = state[STACK], state[BUFFER]
    top = stack[0]
    s0, b0 = stack[top], buffer[buffer[0]]
    head = dependent = 0
    if move == SHIFT or move == EAGER_RIGHT:
        if move == EAGER_RIGHT:
            head, dependent = s0, b0
        stack[top + 1] = b0
        stack[0] += 1
        buffer[0] -= 1
    else:
        removed_index = top
        if move == EAGER_LEFT:
            head, dependent = b0, s0
        elif move == SWAP:
            removed_index = top - 1
            buffer[0] += 1
            buffer[buffer[0]] = stack[removed_index]
        elif move >= RIGHT:
            head, dependent = stack[top - 1 - (move - RIGHT)], s0
        elif move >= LEFT:
            removed_index = top - 1 - (move - LEFT)
            head, dependent = s0, stack[removed_index]
        for i in range(removed_index, top):
            stack[i] = stack[i + 1]
        stack[0] -= 1
    if dependent:
        state[HEAD, dependent] = head
        state[LEFT_CHILD_COUNT if dependent < head else RIGHT_CHILD_COUNT, head] += 1
        state[LEFTMOST if dependent < head else RIGHTMOST, head] = dependent
    return dependent


@allow_interpretation()
@compile_without_refcounts
def extract_state_features(state: Ints, system: int, word_rows: Ints, out: Ints) -> None:
    """Write the features of `state` as row indices into the move scorer's table.

    Args:
        state: The parser state.
        system: An index into `SYSTEMS`.
        word_rows: `word_rows[w - 1]` is the encoder's row for word `w`.
        out: (STATE_FEATURE_COUNT,) the output.
    """
    for k in range(3):
        out[k] = peek_word(state[STACK], k)
    for k in range(2):
        out[3 + k] = peek_word(state[BUFFER], k)
    s0, s1, b0 = out[0], out[1], out[3]
    # The two words that the next arc of degree 1 would join.
    left, right = (s0, b0) if system == ARC_EAGER else (s1, s0)
    out[5] = state[LEFTMOST, right]
    if system == ATTARDI:
        out[4] = peek_word(state[STACK], np.int64(3))
    for k in range(WORD_SLOT_COUNT):
        out[k] = FEATURE_ROW_COUNT + word_rows[out[k] - 1] * WORD_SLOT_COUNT + k if out[k] else k

    distance = right - left if left and right else 0
    counts = out[WORD_SLOT_COUNT:]
    counts[0] = (
        7 if distance < 0 else min(distance, 3) + (distance > 4) + (distance > 8) + (distance > 16)
    )
    counts[1], counts[2] = state[LEFT_CHILD_COUNT, left], state[RIGHT_CHILD_COUNT, left]
    counts[3], counts[4] = state[LEFT_CHILD_COUNT, right], state[RIGHT_CHILD_COUNT, right]
    counts[5] = (state[HEAD, s0] > 0) + 2 * (state[HEAD, s1] > 0) + 4 * (0 < b0 < s0)
    counts[6], counts[7] = state[STACK, 0], state[BUFFER, 0]
    for k in range(COUNT_FEATURE_COUNT):
        counts[k] = WORD_SLOT_COUNT + k * _BUCKET_COUNT + min(counts[k], _BUCKET_COUNT - 1)
