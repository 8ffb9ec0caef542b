"""Stored labels and gold trees as a shuffled sequence of windows that fit in memory."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Lock

import numpy as np

from ..types import Column, Treebank
from .label_store import LabelStore, Shard, drop_unused_values
from .soft_targets import build_soft_targets

WINDOW_WORDS = 500_000
"""The approximate maximum size of a window, and of the text in a sample."""
_SLICES_PER_SHARD = 4  # They are shuffled separately, so a window draws on more shards.
_TEXT_WORDS_PER_GOLD_WORD = 4
_MAX_GOLD_REPEATS = 10

ShardSlice = tuple[Shard, int]
"""Every `_SLICES_PER_SHARD`th sentence of a shard, from the given index."""


def choose_gold_repeats(gold_word_count: int, text_word_count: int) -> int:
    """Return how often an epoch repeats the gold trees, so that they are a fifth of its words."""
    repeats = round(text_word_count / (_TEXT_WORDS_PER_GOLD_WORD * gold_word_count))
    return min(max(repeats, 1), _MAX_GOLD_REPEATS)


@dataclass
class TreebankStream:
    """Training data for a student. A window depends only on its index and on the public fields.

    An epoch has each sentence of `shards` once, and each sentence of `gold` `gold_repeats` times.
    Both are shuffled, and divided evenly among the epoch's windows.

    Attributes:
        gold: The gold trees, with soft targets.
        shards: The labelled text.
        gold_repeats: The number of passes over `gold` in an epoch.
        seed: The seed of the shuffling.
        _store: The store that has `shards`.
        _add_features: Returns sentences with the inputs that the student reads.
    """

    gold: Treebank
    shards: list[Shard]
    gold_repeats: int
    seed: int
    _store: LabelStore
    _add_features: Callable[[Treebank], Treebank]
    _lock: Lock = field(default_factory=Lock)

    @cached_property
    def text_word_count(self) -> int:
        """The number of words in `shards`."""
        return sum(shard.word_count for shard in self.shards)

    @cached_property
    def epoch_word_count(self) -> int:
        """The number of words in an epoch."""
        return self.gold_repeats * len(self.gold.words) + self.text_word_count

    @cached_property
    def windows_per_epoch(self) -> int:
        """The number of windows in an epoch."""
        return math.ceil(self.epoch_word_count / WINDOW_WORDS)

    def _shuffle_slices(self, rng: np.random.Generator) -> list[ShardSlice]:
        slices = [
            (shard, start)
            for shard in self.shards
            for start in range(min(_SLICES_PER_SHARD, shard.sentence_count))
        ]
        return [slices[i] for i in rng.permutation(len(slices))]

    def _read_slice(self, shard: Shard, start: int) -> Treebank:
        """Return the slice with only its own values, and `ABSENT` in the columns that it lacks."""
        sentences = np.arange(start, shard.sentence_count, _SLICES_PER_SHARD)
        words, parse = self._store.read_treebank(shard).select_sentences(sentences)
        tags = dict.fromkeys(self.gold.words.tags, Column.make_absent(len(words)))
        tags |= {name: drop_unused_values(column) for name, column in words.tags.items()}
        words = replace(words.replace_tags(tags), forms=drop_unused_values(words.forms))
        return build_soft_targets(Treebank(words, parse), tree_weight=0.0)

    def _load_mixture(self, gold: Treebank, slices: Iterable[ShardSlice]) -> Treebank:
        with self._lock:  # Each job has its own thread, and a pipeline is not thread-safe.
            parts = [gold, *(self._read_slice(*shard_slice) for shard_slice in slices)]
            mixture = Treebank.from_parts(parts)
            del parts
            return self._add_features(mixture)

    def load_window(self, index: int) -> Treebank:
        """Return the window with `index`, which counts on through all epochs."""
        epoch, position = divmod(index, self.windows_per_epoch)
        rng = np.random.default_rng([self.seed, epoch])
        slices = self._shuffle_slices(rng)[position :: self.windows_per_epoch]
        # Each window gets at least one gold sentence, so none is empty.
        sentence_count = len(self.gold.words.lengths)
        draw_count = max(self.gold_repeats * sentence_count, self.windows_per_epoch)
        sentences = np.resize(rng.permutation(sentence_count), draw_count)
        sentences = np.array_split(sentences, self.windows_per_epoch)[position]
        return self._load_mixture(self.gold.select_sentences(sentences), slices)

    def load_sample(self) -> Treebank:
        """Return all gold trees and a random part of the text, for inventories and embeddings."""
        stride = math.ceil(self.text_word_count / WINDOW_WORDS)
        slices = self._shuffle_slices(np.random.default_rng(self.seed))
        return self._load_mixture(self.gold, slices[:: max(stride, 1)])
