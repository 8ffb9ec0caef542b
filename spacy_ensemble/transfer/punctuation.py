"""Attaching punctuation by the guidelines of Universal Dependencies.

Treebanks have their own conventions for this, which should not transfer to another language.
"""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..batching import MAX_SENTENCE_LENGTH
from ..relations import strip_subtype
from ..types import Treebank

_CLOSING_MARKS = dict(zip('([{«“„¿¡"', ')]}»”“?!"', strict=True)) | {"``": "''"}
_MIN_UD_FRACTION = 0.8


def attach_punctuation(treebank: Treebank) -> Treebank:
    """Return `treebank` with a new head for each `punct` word that is neither a root nor a head.

    A sentence of more than `MAX_SENTENCE_LENGTH` words keeps its heads. If there is a loss mask,
    `punct` arcs are added to it, as they no longer depend on a parser's confidence.
    """
    words, gold = treebank
    forms, deps = words.forms.strings(), gold.deps.map(strip_subtype).strings()
    heads = gold.heads.tolist()
    for start, end in pairwise(words.starts.tolist()):
        if end - start <= MAX_SENTENCE_LENGTH:
            heads[start:end] = _attach_marks(forms[start:end], heads[start:end], deps[start:end])
    loss_mask = None if gold.loss_mask is None else gold.loss_mask | gold.deps.match_value("punct")
    return Treebank(words, replace(gold, heads=np.array(heads), loss_mask=loss_mask))


def has_ud_punctuation(treebank: Treebank) -> bool:
    """Return whether `attach_punctuation` keeps more than 80% of the `punct` arcs of `treebank`."""
    is_mark = treebank.gold.deps.map(strip_subtype).match_value("punct")
    is_unchanged = attach_punctuation(treebank).gold.heads == treebank.gold.heads
    return is_unchanged[is_mark].sum() > _MIN_UD_FRACTION * is_mark.sum()


def _attach_marks(forms: Sequence[str], heads: list[int], deps: Sequence[str]) -> list[int]:
    """Return one sentence's 1-based heads. Paired marks attach to the phrase that they enclose."""
    parents, governors = [head - 1 for head in heads], set(heads)
    marks = {
        i for i, dep in enumerate(deps) if dep == "punct" and heads[i] and i + 1 not in governors
    }
    words = [i for i in range(len(forms)) if i not in marks]
    new_heads = list(heads)
    opening_marks: list[int] = []
    for mark in sorted(marks):
        index = bisect(words, mark)
        if index in (0, len(words)):
            new_heads[mark] = parents.index(-1) + 1
        else:
            new_heads[mark] = _find_delimited_phrase(parents, words[index - 1], words[index]) + 1
        if opening_marks and forms[mark] == _CLOSING_MARKS[forms[opening_marks[-1]]]:
            start = opening_marks.pop()
            roots = [i for i in words if start < i < mark and not start < parents[i] < mark]
            if roots:
                new_heads[start], new_heads[mark] = roots[0] + 1, roots[-1] + 1
        elif forms[mark] in _CLOSING_MARKS:
            opening_marks.append(mark)
    return new_heads


def _find_delimited_phrase(parents: Sequence[int], before: int, after: int) -> int:
    """Return the head of the dependent phrase that a mark between `before` and `after` delimits.

    All indices are 0-based, and the root's parent is -1.
    """
    left, right = before, after
    while -1 < parents[left] <= before and not _is_descendant(parents, after, parents[left]):
        left = parents[left]
    while parents[right] >= after and not _is_descendant(parents, before, parents[right]):
        right = parents[right]
    if _is_descendant(parents, after, left):
        return right
    if _is_descendant(parents, before, right):
        return left
    # The phrases are siblings, and the mark delimits the one that is farther from their head.
    return left if parents[left] >= after else right


def _is_descendant(parents: Sequence[int], word: int, ancestor: int) -> bool:
    """Return whether `word` is `ancestor`, or is in its subtree."""
    while word not in (ancestor, -1):
        word = parents[word]
    return word == ancestor
