"""The events of complete trees, which training counts and whose scores the search sums."""

from typing import NamedTuple

import numpy as np

from ...runtime.compiler import compile_kernel, compile_without_refcounts, to_int64
from ...types import Ints, Words
from .. import systems
from ..oracle import Derivation, derive_transitions
from .events import (
    EVENT_SIZE,
    INCOMING_LABEL,
    LEFT,
    NODE_SIZE,
    OUTCOME,
    RIGHT,
    WORD,
    attach_dependent,
    describe_arc,
    describe_move,
    describe_stop,
    set_label,
)


class Trees(NamedTuple):
    """One tree per sentence of a batch. `labels` are indices into `Grammar.labels`."""

    words: Words
    heads: Ints
    labels: Ints

    def derive_moves(self) -> Derivation:
        """Return the arc-eager derivations of the trees, with non-projective arcs lifted."""
        rows = np.arange(len(self.heads))
        return derive_transitions(self.heads, self.words, rows, systems.ARC_EAGER)

    def extract_events(self, moves: Ints) -> tuple[Ints, Ints]:
        """Return the events of the trees and of their derivations' `moves`.

        Returns:
            The events (event_count, EVENT_SIZE), starting with each word's arc in order; and each
            event's sentence index (event_count,).
        """
        count, starts = len(self.heads), self.words.starts
        events = np.empty((3 * count + len(moves), EVENT_SIZE), np.int32)
        sentence_ids = np.resize(np.arange(len(starts) - 1).repeat(self.words.lengths), len(events))
        _write_arc_and_stop_events(starts, self.heads, self.labels, events)
        end = _write_move_events(starts, self.labels, moves, 3 * count, events, sentence_ids)
        return events[:end], sentence_ids[:end]


@compile_kernel
def _create_nodes(start: int, end: int) -> Ints:
    """Return an empty node, followed by a node for each word of the rows `start:end`."""
    nodes = np.zeros((end - start + 1, NODE_SIZE), np.int32)
    for word in range(1, len(nodes)):
        nodes[word, WORD] = start + word
    return nodes


@compile_kernel
def _write_arc_and_stop_events(starts: Ints, heads: Ints, labels: Ints, events: Ints) -> None:
    """Write the arc events, then the left STOPs, then the right STOPs.

    Each head takes its left dependents and then its right ones, from the inside out. As in the
    search, a word whose head is to its left gets its label before its right dependents, and any
    other word is complete before it gets its head.
    """
    for s in range(len(starts) - 1):
        offset, length = starts[s] - 1, starts[s + 1] - starts[s]
        nodes = _create_nodes(starts[s], starts[s + 1])
        for word in range(1, length + 1):
            for earlier in range(word - 1, 0, -1):
                row = offset + earlier
                if heads[row] == word:
                    _write_arc_event(events[row], nodes[word], nodes[earlier], labels[row])
            describe_stop(events[len(heads) + offset + word], nodes[word], to_int64(LEFT))
            head, label = heads[offset + word], labels[offset + word]
            if 0 < head < word:
                _write_arc_event(events[offset + word], nodes[head], nodes[word], label)
                nodes[word, INCOMING_LABEL] = label
        for word in range(1, length + 1):
            row = offset + word
            describe_stop(events[2 * len(heads) + row], nodes[word], to_int64(RIGHT))
            if not heads[row]:
                _write_arc_event(events[row], nodes[0], nodes[word], labels[row])


@compile_without_refcounts
def _write_arc_event(event: Ints, head: Ints, dependent: Ints, label: int) -> None:
    describe_arc(event, head, dependent)
    set_label(event, label)
    attach_dependent(head, dependent[WORD], label)


@compile_kernel
def _write_move_events(
    starts: Ints, labels: Ints, moves: Ints, count: int, events: Ints, sentence_ids: Ints
) -> int:
    """Write an event for each move with a non-empty stack, from `count` on. Return the end."""
    step, top = 0, to_int64(0)
    for s in range(len(starts) - 1):
        nodes = _create_nodes(starts[s], starts[s + 1])
        state = systems.create_state(starts[s + 1] - starts[s])
        stack, buffer, unattached_count = state[systems.STACK], state[systems.BUFFER], 0
        while buffer[0]:
            move = moves[step]
            step += 1
            s0, s1 = systems.peek_word(stack, top), systems.peek_word(stack, top + 1)
            if s0:
                b0 = systems.peek_word(buffer, top)
                describe_move(events[count], nodes[s0], nodes[b0], nodes[s1], unattached_count)
                events[count, OUTCOME], sentence_ids[count] = move, s
                count += 1
            unattached_count += (move == systems.SHIFT) - (move == systems.EAGER_LEFT)
            word = systems.apply_move(state, move)
            if word:
                label = labels[starts[s] + word - 1]
                attach_dependent(nodes[state[systems.HEAD, word]], nodes[word, WORD], label)
                nodes[word, INCOMING_LABEL] = label
    return count
