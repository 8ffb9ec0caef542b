"""Confidence and n-best lists of sentences that were split into pieces for being too long.

`pieces` is the result of `split_long_sentences(words)`, and `parse` is a parse of `pieces`.
"""

from collections.abc import Iterator
from heapq import nlargest
from itertools import pairwise

import numpy as np

from ..batching import join_split_parse, split_long_sentences
from ..types import Alternative, Column, Confidence, Ints, Parse, Words

NBestLists = list[list[Alternative]]


def join_confidence(scores: Confidence, parse: Parse, words: Words, pieces: Words) -> Confidence:
    """Return `scores` with 0 for the arcs that join `pieces`, and for their sentences' trees."""
    if pieces is words:
        return scores
    is_parsed = (parse.heads > 0) | (pieces.sentence_offsets == words.sentence_offsets)
    is_unsplit = pieces.sentence_lengths == words.sentence_lengths
    return Confidence(scores.head * is_parsed, scores.dep * is_parsed, scores.tree * is_unsplit)


def join_nbest_lists(
    lists: NBestLists, parse: Parse, words: Words, pieces: Words, k: int
) -> NBestLists:
    """Return each sentence's `k` best combinations of one tree from each of its pieces' `lists`."""
    if pieces is words:
        return lists
    joined_lists = []
    for s, (start, end) in enumerate(pairwise(pieces.starts.searchsorted(words.starts).tolist())):
        if end - start == 1:
            joined_lists.append(lists[start])
            continue
        rows, sentence = words.get_rows(np.array([s])), words.select_sentences(np.array([s]))
        sentence_parse = Parse(parse.heads, parse.deps).take(rows)
        trees = _select_best_combinations(lists[start:end], pieces.starts[start:end] - rows[0], k)
        joined_lists.append(list(_iter_joined_changes(sentence_parse, trees, sentence)))
    return joined_lists


def _select_best_combinations(lists: NBestLists, offsets: Ints, k: int) -> list[Alternative]:
    """Return the `k` most probable combinations of trees of pieces that start at `offsets`."""
    combinations: list[Alternative] = [(0.0, [])]  # With log probabilities.
    for trees, offset in zip(lists, offsets.tolist(), strict=True):
        shifted = [
            (np.log(p + 1e-300), [(offset + word, head, dep) for word, head, dep in arcs])
            for p, arcs in trees
        ]
        extended = (
            (score + tree_score, changes + tree_changes)
            for rank, (score, changes) in enumerate(combinations, 1)
            for tree_score, tree_changes in shifted[: k // rank]  # k pairs dominate any later one.
        )
        combinations = nlargest(k, extended, key=lambda pair: pair[0])
    return [(float(np.exp(score)), changes) for score, changes in combinations]


def _iter_joined_changes(
    parse: Parse, trees: list[Alternative], sentence: Words
) -> Iterator[Alternative]:
    """Convert changes to the `parse` of a sentence's pieces into changes to the joined tree."""
    pieces = split_long_sentences(sentence)
    base = join_split_parse(parse, sentence, pieces)
    for probability, changes in trees:
        heads, deps = parse.heads.copy(), parse.deps.strings()
        for word, head, dep in changes:
            heads[word], deps[word] = head, dep
        tree = join_split_parse(Parse(heads, Column.of(deps)), sentence, pieces)
        rows = np.flatnonzero((tree.heads != base.heads) | ~tree.deps.match_column(base.deps))
        arcs = rows.tolist(), tree.heads[rows].tolist(), tree.deps.take(rows).strings()
        yield probability, list(zip(*arcs, strict=True))
