"""Data augmentation by subtree substitution.

A phrase is replaced by one from another sentence that has the same grammatical function. The
result is grammatical but new, so a parser cannot memorize its training sentences.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..evaluation.columns import match_any
from ..layers.features import FORM_SLOT, compute_spelling_keys
from ..trees.validity import compute_depths
from ..types import Ints, Treebank, compute_offsets, concatenate_ranges

MAX_SUBTREE_SIZE = 12
_CONTENT_TAGS = {"ADJ", "NOUN", "NUM", "PROPN", "VERB"}
_MARKER_TAGS = {"ADP", "CCONJ", "CONJ", "PART", "PUNCT", "SCONJ"}


def add_substitution(data: Any, rate: float, seed: Sequence[int]) -> Any:
    """Return a `SubtreeSampler` of `data`, or `data` itself if substitution does not apply.

    It applies to a `Treebank` of whole gold trees, without features of a word's context.
    """
    if not (rate and isinstance(data, Treebank)):
        return data
    words, gold = data
    is_plain = gold.head_options is None and words.context is None and words.originals is None
    return SubtreeSampler(data, rate, seed) if is_plain and data.loss_mask.all() else data


@dataclass
class SubtreeSampler:
    """`WindowedData`: copies of `treebank` in which subtrees are replaced by others of their class.

    A class consists of the contiguous subtrees of content words that agree in the root's label and
    tags, its function words and punctuation, the side and UPOS of its head, and whether they start
    the sentence.

    Attributes:
        treebank: The gold trees.
        rate: The probability that a subtree is replaced.
        seed: With a window's index, the seed of its random choices.
    """

    treebank: Treebank
    rate: float
    seed: Sequence[int]

    def __post_init__(self) -> None:
        words, gold = self.treebank
        rows = np.arange(len(words))
        self._head_rows = np.where(gold.heads > 0, words.sentence_offsets + gold.heads - 1, rows)
        self._first_rows, last_rows, self._sizes = rows.copy(), rows.copy(), np.ones_like(rows)
        depths = compute_depths(gold.heads, words.starts)
        by_depth = np.argsort(-depths, kind="stable")
        by_depth = by_depth[gold.heads[by_depth] > 0]
        for level in np.split(by_depth, np.flatnonzero(np.diff(depths[by_depth])) + 1):
            heads = self._head_rows[level]
            np.minimum.at(self._first_rows, heads, self._first_rows[level])
            np.maximum.at(last_rows, heads, last_rows[level])
            np.add.at(self._sizes, heads, self._sizes[level])
        is_contiguous = last_rows - self._first_rows + 1 == self._sizes
        is_eligible = is_contiguous & (self._sizes <= MAX_SUBTREE_SIZE) & (gold.heads > 0)
        roots = np.flatnonzero(is_eligible & match_any(words.upos, _CONTENT_TAGS))
        _, class_ids, counts = np.unique(
            self._compute_signatures()[roots], axis=0, return_inverse=True, return_counts=True
        )
        self._roots_by_class = roots[np.argsort(class_ids, kind="stable")]
        self._class_starts, self._class_sizes = np.zeros((2, len(rows)), np.int64)
        self._class_starts[roots] = compute_offsets(counts)[class_ids]
        self._class_sizes[roots] = counts[class_ids]

    def _compute_signatures(self) -> Ints:
        """Return (word_count, 8) the values that determine the class of each word's subtree."""
        (words, gold), heads = self.treebank, self._head_rows
        form_keys = words.forms.compute_cached(compute_spelling_keys)[words.forms.ids, FORM_SLOT]
        marker_keys = np.zeros(len(words), np.int64)
        np.add.at(
            marker_keys, heads, form_keys.view(np.int64) * match_any(words.upos, _MARKER_TAGS)
        )
        columns = [x.ids for x in (gold.deps, words.upos, words.xpos, words.feats)]
        is_first = self._first_rows == words.sentence_offsets
        sides = gold.heads > words.positions
        return np.column_stack([*columns, marker_keys, words.upos.ids[heads], sides, is_first])

    def load_window(self, index: int) -> Treebank:
        """Return every sentence once, with the random substitutions of the epoch `index`."""
        (words, gold), rng = self.treebank, np.random.default_rng([*self.seed, index])
        roots = np.flatnonzero((rng.random(len(words)) < self.rate) & (self._class_sizes > 1))
        covered = concatenate_ranges(self._first_rows[roots], self._sizes[roots])
        cover_counts = np.bincount(covered, minlength=len(words))
        roots = roots[cover_counts[roots] == 1]  # The others are inside a replaced subtree.
        ranks = rng.integers(self._class_sizes[roots])
        donors = self._roots_by_class[self._class_starts[roots] + ranks]

        # Each word becomes a range of rows: itself, a donor's subtree, or nothing.
        first_rows, sizes = np.arange(len(words)), (cover_counts == 0).astype(np.int64)
        first_rows[roots], sizes[roots] = self._first_rows[donors], self._sizes[donors]
        offsets, rows = compute_offsets(sizes), concatenate_ranges(first_rows, sizes)
        anchors = offsets[:-1].copy()  # The new row of each word, or of the donor's root.
        anchors[roots] += donors - first_rows[roots]

        heads = np.arange(len(rows)) + self._head_rows[rows] - rows
        heads[anchors[sizes > 0]] = anchors[self._head_rows[sizes > 0]]
        new_words = words.take(rows, offsets[words.starts])
        heads = np.where(gold.heads[rows] > 0, heads - new_words.sentence_offsets + 1, 0)
        return Treebank(new_words, replace(gold.take(rows), heads=heads))
