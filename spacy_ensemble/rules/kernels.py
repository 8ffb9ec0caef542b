"""Counting a sentence's rule violations, and the greedy search for the changes that remove them."""

from typing import NamedTuple

import numpy as np

from ..runtime.compiler import compile_without_refcounts
from ..runtime.interpretation import allow_interpretation
from ..types import Floats, Ints
from .guidelines import KINDS, RELATIONS, SHAPES, encode_bits

# The columns of a rule table: a mask of forbidden bits for each kind, then the relation's own bit.
WORD_COLUMN, _HEAD, _CHILDREN, _SIBLINGS, _ARC, RELATION_COLUMN = range(len(KINDS) + 1)
# The columns of `counters`.
_OWNED, _INVOLVED, _CHILD_BITS, _REPEATED_CHILD_BITS, _COUNTER_COUNT = range(5)

_HEAD_FOLLOWS, _CROSSING, _GAP, _NOMINAL_HEAD = (encode_bits([x], SHAPES) for x in SHAPES)
_NOMINAL, _NEGATOR, _POSSESSIVE = (encode_bits([x]) for x in ("nominal", "negator", "possessive"))
_ADVMOD, _PUNCT, _POSSESSIVE_CHILDREN, _CLAUSE_CHILDREN, _NOMINAL_RELATIONS = (
    encode_bits(names.split(), RELATIONS)
    for names in (
        "advmod",
        "punct",
        "appos acl nmod",
        "cop nsubj csubj outer",
        "nsubj outer obj iobj obl vocative dislocated expl nmod",
    )
)
_DET = encode_bits(["det"], RELATIONS)
_MIN_COST = 1e-3


class AnnotatedTrees(NamedTuple):
    """A batch of trees in the form that the kernels read and change.

    Attributes:
        starts: (sentence_count + 1,) sentence offsets.
        head_rows: (word_count,) the row of each word's head, or -1 for a root.
        labels: (word_count,) indices into `table`.
        properties: (word_count,) bit sets over `PROPERTIES`.
        table: (label_count, RELATION_COLUMN + 1) the rules.
    """

    starts: Ints
    head_rows: Ints
    labels: Ints
    properties: Ints
    table: Ints


class Edits(NamedTuple):
    """The arcs and tags that some words may get. Option 0 is the present one, and costs nothing.

    Attributes:
        rows: (editable_count,) the words, in ascending order.
        head_rows: (editable_count, arc_count) each arc option's head.
        labels: (editable_count, arc_count) its label.
        arc_costs: (editable_count, arc_count) its loss of score, or inf if it is not allowed.
        properties: (editable_count, tag_count) each tag option's bit set.
        tag_costs: (editable_count, tag_count) its loss of score, or inf.
        choices: (editable_count, 2) zeros, which become the indices of the chosen arc and tags.
    """

    rows: Ints
    head_rows: Ints
    labels: Ints
    arc_costs: Floats
    properties: Ints
    tag_costs: Floats
    choices: Ints


@allow_interpretation()
@compile_without_refcounts
def _dominates(head_rows: Ints, ancestor: int, word: int) -> bool:
    while word >= 0 and word != ancestor:
        word = head_rows[word]
    return word == ancestor


@allow_interpretation()
@compile_without_refcounts
def _check_sentence(trees: AnnotatedTrees, start: int, end: int, counters: Ints) -> int:
    """Return the number of violations in the rows from `start` to `end`, and write `counters`."""
    _, head_rows, labels, properties, table = trees
    for w in range(start, end):
        for column in range(_COUNTER_COUNT):
            counters[w, column] = 0
    for w in range(start, end):
        head = head_rows[w]
        if head >= 0:
            relation = table[labels[w], RELATION_COLUMN]
            counters[head, _REPEATED_CHILD_BITS] |= counters[head, _CHILD_BITS] & relation
            counters[head, _CHILD_BITS] |= relation

    total = 0
    for w in range(start, end):
        label, head = labels[w], head_rows[w]
        relation, shapes = table[label, RELATION_COLUMN], table[label, _ARC]
        count = int(properties[w] & table[label, WORD_COLUMN] != 0)
        if head >= 0:
            head_relation = table[labels[head], RELATION_COLUMN]
            children = counters[head, _CHILD_BITS]
            siblings = children & ~relation | counters[head, _REPEATED_CHILD_BITS]
            count += siblings & table[label, _SIBLINGS] != 0
            count += shapes & _HEAD_FOLLOWS != 0 and head > w
            if shapes & _GAP and head < w - 1:
                count += head_rows[w - 1] != head or labels[w - 1] != label
            if shapes & _CROSSING and abs(head - w) > 1:
                low, high = min(head, w), max(head, w)
                for other in range(start, end):
                    other_head = head_rows[other]
                    if low < other < high:
                        is_crossing = (other_head < low or other_head > high) and (
                            (other_head > w) == (w > head) or not _dominates(head_rows, head, other)
                        )
                    else:
                        is_beyond = other > w if w > head else other < w
                        is_crossing = is_beyond and low < other_head < high
                    count += is_crossing
                    counters[other, _INVOLVED] += is_crossing

            head_count = int(properties[head] & table[label, _HEAD] != 0)
            if shapes & _NOMINAL_HEAD and properties[head] & _NOMINAL:
                is_clause = children & _CLAUSE_CHILDREN != 0
                head_count += head_relation & _NOMINAL_RELATIONS != 0 and not is_clause
            count += head_count
            counters[head, _INVOLVED] += head_count

            if relation & table[labels[head], _CHILDREN]:
                is_negation = relation == _ADVMOD and properties[w] & _NEGATOR != 0
                is_possessive = head_relation == _DET and properties[head] & _POSSESSIVE != 0
                if not (
                    (is_negation and head_relation != _PUNCT)
                    or (is_possessive and relation & _POSSESSIVE_CHILDREN != 0)
                ):
                    total += 1
                    counters[head, _OWNED] += 1
                    counters[head, _INVOLVED] += 1
                    counters[w, _INVOLVED] += 1
        total += count
        counters[w, _OWNED] += count
        counters[w, _INVOLVED] += count
    return total


@allow_interpretation("counters")
@compile_without_refcounts
def _check_sentences(trees: AnnotatedTrees, counters: Ints) -> None:
    for s in range(len(trees.starts) - 1):
        _check_sentence(trees, trees.starts[s], trees.starts[s + 1], counters)


def count_violations(trees: AnnotatedTrees) -> tuple[Ints, Ints]:
    """Count the violations in `trees`.

    Returns:
        (word_count,) those of the rules of each word's relation; and (word_count,) all those that a
        change to the word may remove.
    """
    counters = np.empty((len(trees.labels), _COUNTER_COUNT), np.int64)
    _check_sentences(trees, counters)
    return counters[:, _OWNED], counters[:, _INVOLVED]


@allow_interpretation()
@compile_without_refcounts
def _apply_edit(trees: AnnotatedTrees, edits: Edits, i: int, arc: int, tag: int) -> None:
    w = edits.rows[i]
    trees.head_rows[w], trees.labels[w] = edits.head_rows[i, arc], edits.labels[i, arc]
    trees.properties[w] = edits.properties[i, tag]


def choose_edits(trees: AnnotatedTrees, edits: Edits) -> None:
    """Write `edits.choices`, and apply them to `trees`, which stay trees.

    Each step changes one word's arc, tags or both, at the lowest cost per violation removed. A
    sentence is finished when no change lowers its count.
    """
    counters = np.empty((len(trees.labels), _COUNTER_COUNT), np.int64)
    _search_edits(trees, edits, counters, np.empty(len(counters), np.int64))


@allow_interpretation("counters")
@compile_without_refcounts
def _search_edits(trees: AnnotatedTrees, edits: Edits, counters: Ints, involved: Ints) -> None:
    last = 0
    for s in range(len(trees.starts) - 1):
        start, end, first = trees.starts[s], trees.starts[s + 1], last
        while last < len(edits.rows) and edits.rows[last] < end:
            last += 1
        total = _check_sentence(trees, start, end, counters)
        while total:
            for w in range(start, end):
                involved[w] = counters[w, _INVOLVED]
            best_ratio, best, best_arc, best_tag = np.inf, -1, 0, 0
            for i in range(first, last):
                w, old_arc, old_tag = edits.rows[i], edits.choices[i, 0], edits.choices[i, 1]
                old_cost = edits.arc_costs[i, old_arc] + edits.tag_costs[i, old_tag]
                for tag in range(edits.tag_costs.shape[1] if involved[w] else 0):
                    for arc in range(edits.arc_costs.shape[1]):
                        cost = edits.arc_costs[i, arc] + edits.tag_costs[i, tag] - old_cost
                        cost = max(cost, _MIN_COST)
                        if cost >= best_ratio * involved[w]:
                            continue
                        label = edits.labels[i, arc]
                        is_mismatch = edits.properties[i, tag] & trees.table[label, WORD_COLUMN]
                        if is_mismatch and (tag != old_tag or label != edits.labels[i, old_arc]):
                            continue  # This would trade violations for one that may be permanent.
                        if _dominates(trees.head_rows, w, edits.head_rows[i, arc]):
                            continue
                        _apply_edit(trees, edits, i, arc, tag)
                        removed = total - _check_sentence(trees, start, end, counters)
                        if removed > 0 and cost < best_ratio * removed:
                            best_ratio, best, best_arc, best_tag = cost / removed, i, arc, tag
                _apply_edit(trees, edits, i, old_arc, old_tag)
            if best < 0:
                break
            _apply_edit(trees, edits, best, best_arc, best_tag)
            edits.choices[best, 0], edits.choices[best, 1] = best_arc, best_tag
            total = _check_sentence(trees, start, end, counters)
