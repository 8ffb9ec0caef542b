"""Events: the decisions that are scored, each with the context in which it is made.

A node is a word with a summary of its dependents so far. An event is a decision with two nodes: the
head and the dependent for an arc or a STOP, and `s0` and `b0` for a move. Both are flat integer
arrays. Words are 1-based rows of the batch, and 0 is no word. Labels are numbered by frequency,
from 2.
"""

from ...runtime.compiler import compile_inline, compile_without_refcounts, to_int64
from ...types import Ints

KINDS = ("arc", "stop", "move")
ARC, STOP, MOVE = range(3)
NO_LABEL, ROOT_LABEL = 0, 1
_LAST_BIT = 30  # In a bit set of labels, all labels from this id on use this bit.

# A node's fields: its word, its label, and a summary for each side. Then a summary's fields.
WORD, INCOMING_LABEL, LEFT, RIGHT, NODE_SIZE = 0, 1, 2, 8, 14
COUNT, OUTERMOST, LAST_LABEL, PREVIOUS_LABEL, FRAME, REPEATED = range(6)

# An event's fields. NEAR is a copy of the head's summary for the side of the decision.
KIND, OUTCOME, SIDE, DISTANCE, REPEATS, S1, S1_LABEL, UNATTACHED_COUNT, NEAR = range(9)
FIRST_NODE = NEAR + RIGHT - LEFT
SECOND_NODE = FIRST_NODE + NODE_SIZE
EVENT_SIZE = SECOND_NODE + NODE_SIZE


@compile_inline
def copy_array(source: Ints, target: Ints) -> None:
    """Fill `target` from the start of `source`. A slice assignment takes seconds to compile."""
    for i in range(len(target)):
        target[i] = source[i]


@compile_without_refcounts
def reset_node(node: Ints, word: int) -> None:
    """Reset `node` to `word` with no arcs."""
    for i in range(NODE_SIZE):
        node[i] = 0
    node[WORD] = word


@compile_without_refcounts
def attach_dependent(head: Ints, word: int, label: int) -> None:
    """Add `word` with `label` to the node `head`, as its outermost dependent on that side."""
    side = LEFT if word < head[WORD] else RIGHT
    bit = 1 << min(label, _LAST_BIT)
    head[side + COUNT] += 1
    head[side + OUTERMOST] = word
    head[side + PREVIOUS_LABEL] = head[side + LAST_LABEL]
    head[side + LAST_LABEL] = label
    head[side + REPEATED] |= head[side + FRAME] & bit
    head[side + FRAME] |= bit


@compile_inline
def _write_event(event: Ints, kind: int, side: int, first_node: Ints, second_node: Ints) -> None:
    for i in range(NEAR):
        event[i] = 0
    for i in range(RIGHT - LEFT):
        event[NEAR + i] = first_node[side + i]
    for i in range(NODE_SIZE):
        event[FIRST_NODE + i], event[SECOND_NODE + i] = first_node[i], second_node[i]
    first_word, second_word = first_node[WORD], second_node[WORD]
    distance = abs(first_word - second_word) if first_word and second_word else 0
    event[KIND], event[SIDE] = kind, side
    event[DISTANCE] = min(distance, 3) + (distance > 4) + (distance > 7) + (distance > 14)


@compile_inline
def describe_arc(event: Ints, head: Ints, dependent: Ints) -> None:
    """Write the arc from the node `head` to the node `dependent` to `event`, without a label.

    The root's head is a node with no word.
    """
    side = to_int64(LEFT if dependent[WORD] < head[WORD] else RIGHT)
    _write_event(event, to_int64(ARC), side, head, dependent)


@compile_inline
def set_label(event: Ints, label: int) -> None:
    """Set the outcome of the arc `event` to `label`, and record whether the head repeats it."""
    bit = min(label, _LAST_BIT)
    event[OUTCOME] = label
    event[REPEATS] = (event[NEAR + FRAME] >> bit & 1) + (event[NEAR + REPEATED] >> bit & 1)


@compile_inline
def describe_stop(event: Ints, head: Ints, side: int) -> None:
    """Write to `event` that the node `head` takes no more dependents on `side`."""
    _write_event(event, to_int64(STOP), side, head, head)
    for i in range(NODE_SIZE):
        event[SECOND_NODE + i] = 0


@compile_inline
def describe_move(event: Ints, s0: Ints, b0: Ints, s1: Ints, unattached_count: int) -> None:
    """Write a parser state to `event`, without its move.

    Args:
        event: The output.
        s0: The node on top of the stack.
        b0: The node at the front of the buffer.
        s1: The node below `s0`.
        unattached_count: The number of words on the stack that have no head.
    """
    _write_event(event, to_int64(MOVE), to_int64(RIGHT), s0, b0)
    event[S1], event[S1_LABEL] = s1[WORD], s1[INCOMING_LABEL]
    event[UNATTACHED_COUNT] = min(unattached_count, 4)
