"""The mapping from feature keys to the rows of an embedding table, and the table's growth."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from thinc.api import Model

from ..runtime.compiler import compile_without_refcounts
from ..runtime.interpretation import allow_interpretation
from ..types import Ints, Words
from .features import (
    FORM_SLOT,
    ORIGINAL_SLOTS,
    compute_original_keys,
    compute_spelling_keys,
    compute_word_keys,
    unescape_words,
)
from .weights import Layer, get_param, set_params

EMBEDDING_PARAM = "E"
"""The name of the parameter that holds an embedding table."""
_BUCKET_SHIFT = 48


class EmbeddingTable(Layer):
    """A layer with a row for each known feature key, then a row for each slot's unknown features.

    Args:
        forward: Thinc's forward function.
        max_features: The maximum number of keys that one corpus adds.
        ignored_slots: The feature slots that are treated as absent.
        use_tags: Whether the features include UPOS, XPOS and FEATS.
        word_dropout_alpha: If not 0, the keys' frequencies are stored, for word dropout.
        **options: The other arguments of `Model`.
    """

    def __init__(
        self,
        forward: Callable,
        max_features: int,
        ignored_slots: list[int],
        use_tags: bool,
        word_dropout_alpha: float,
        **options: Any,
    ) -> None:
        super().__init__(
            "embed", forward, [EMBEDDING_PARAM], params={EMBEDDING_PARAM: None}, **options
        )
        self.max_features, self.ignored_slots = max_features, ignored_slots
        self.use_tags, self.word_dropout_alpha = use_tags, word_dropout_alpha
        self.attrs["keys"] = np.zeros(0, np.uint64)
        self.attrs["counts"] = np.zeros(0, np.uint16) if word_dropout_alpha else None
        self._bucket_index = self.known_keys.copy(), np.zeros(0, np.int32)

    @property
    def known_keys(self) -> Ints:
        """(key_count,) the sorted keys that have a row."""
        return self.attrs["keys"]

    @property
    def slot_count(self) -> int:
        """The number of feature slots, each of which has a row for unknown features."""
        return self.get_param_shape(EMBEDDING_PARAM)[0] - len(self.known_keys)

    def compute_keys(self, words: Words) -> Ints:
        """Return (word_count, slot_count) the keys of the features of `words` that are embedded."""
        words = unescape_words(words, self.known_keys)
        keys = compute_word_keys(words, use_tags=self.use_tags)
        if self.ignored_slots:
            keys = keys.copy()
            keys[:, self.ignored_slots] = 0
        if words.originals is not None and self.slot_count > keys.shape[1]:
            keys = np.hstack([keys, words.compute_cached(compute_original_keys)])
        return keys

    def find_rows(self, keys: Ints) -> Ints:
        """Return the table row of each of `keys` (word_count, slot_count), or -1 for key 0."""
        if self._bucket_index[0] is not self.known_keys:
            bounds = np.arange(1 << (64 - _BUCKET_SHIFT), dtype=np.uint64) << _BUCKET_SHIFT
            bucket_starts = self.known_keys.searchsorted(bounds).astype(np.int32)
            self._bucket_index = self.known_keys, bucket_starts
        rows = np.empty(keys.shape, np.int64)
        _find_rows(keys, *self._bucket_index, rows)
        return rows

    def add_keys(self, new_keys: Ints, corpus_keys: Ints) -> Ints:
        """Add `new_keys` to the known keys. The caller must then resize the table.

        Args:
            new_keys: (new_key_count,) keys, which may be known already.
            corpus_keys: (word_count, slot_count) the keys in which frequencies are counted.

        Returns:
            (old_key_count,) the new row of each key that was known before.
        """
        old_keys = self.known_keys
        self.attrs["keys"] = np.union1d(old_keys, new_keys)
        moved_rows = self.known_keys.searchsorted(old_keys)
        if self.word_dropout_alpha:
            rows = self.find_rows(corpus_keys)
            counts = np.bincount(rows[rows >= 0], minlength=len(self.known_keys) + 1)
            old_counts = self.attrs["counts"][: len(old_keys)]
            counts[moved_rows] = np.maximum(counts[moved_rows], old_counts)
            self.attrs["counts"] = np.minimum(counts, 2**16 - 1).astype(np.uint16)
        return moved_rows


@allow_interpretation("rows")
@compile_without_refcounts
def _find_rows(keys: Ints, known_keys: Ints, bucket_starts: Ints, rows: Ints) -> None:
    """Search linearly from `bucket_starts[high bits of the key]`, an index into `known_keys`."""
    for word in range(keys.shape[0]):
        for slot in range(keys.shape[1]):
            key = keys[word, slot]
            row = np.int64(bucket_starts[key >> np.uint64(_BUCKET_SHIFT)])
            while row < len(known_keys) and known_keys[row] < key:
                row += 1
            is_known = row < len(known_keys) and known_keys[row] == key
            rows[word, slot] = row if is_known else len(known_keys) + slot if key else -1


def select_frequent_keys(keys: Ints, max_count: int) -> Ints:
    """Return up to `max_count` most frequent nonzero `keys`, of those that occur at least twice."""
    distinct_keys, counts = np.unique(keys[keys != 0], return_counts=True)
    order = np.argsort(-counts, kind="stable")[:max_count]
    return distinct_keys[order[counts[order] > 1]]


def _find_tables(networks: Iterable[Model]) -> list[EmbeddingTable]:
    return [x for network in networks for x in network.walk() if isinstance(x, EmbeddingTable)]


def _find_lexical_tables(networks: Iterable[Model]) -> list[EmbeddingTable]:
    return [table for table in _find_tables(networks) if FORM_SLOT not in table.ignored_slots]


def add_original_form_features(networks: Iterable[Model], words: Words) -> None:
    """Add zero rows for the untranslated forms of `words` to the lexical tables in `networks`."""
    for table in _find_lexical_tables(networks):
        old_E, old_slots = get_param(table, EMBEDDING_PARAM), np.arange(table.slot_count)
        new_keys = select_frequent_keys(compute_original_keys(words), table.max_features // 2)
        moved_rows = table.add_keys(new_keys, compute_word_keys(words, use_tags=False))
        key_count = len(table.known_keys)
        slot_count = compute_word_keys(words, use_tags=table.use_tags).shape[1] + ORIGINAL_SLOTS
        E = np.zeros((key_count + slot_count, old_E.shape[1]), old_E.dtype)
        E[[*moved_rows, *key_count + old_slots]] = old_E
        set_params(table, E=E)


def add_features(networks: Iterable[Model], words: Words) -> None:
    """Add rows for the most frequent features of `words` to the lexical tables in `networks`.

    A new row is a copy of its slot's row for unknown features, so the outputs do not change.
    """
    for table in _find_lexical_tables(networks):
        old_E, slot_count = get_param(table, EMBEDDING_PARAM), table.slot_count
        keys = table.compute_keys(words)
        old_rows = table.find_rows(keys)
        moved_rows = table.add_keys(select_frequent_keys(keys, table.max_features), keys)
        E = np.empty((len(table.known_keys) + slot_count, old_E.shape[1]), old_E.dtype)
        rows, occurrences = np.unique(table.find_rows(keys), return_index=True)
        E[rows] = old_E[old_rows.ravel()[occurrences]]
        E[moved_rows], E[-slot_count:] = old_E[:-slot_count], old_E[-slot_count:]
        set_params(table, E=E)


def get_known_keys(network: Model) -> Ints:
    """Return the sorted keys that have a row in any embedding table of `network`."""
    known_keys = [table.known_keys for table in _find_tables([network])]
    return np.sort(np.concatenate([np.zeros(0, np.uint64), *known_keys]))


def filter_embedded_forms(network: Model, forms: Sequence[str]) -> list[str]:
    """Return the `forms` that have a row in any embedding table of `network`."""
    if not forms:
        return []
    is_known = np.isin(compute_spelling_keys(forms)[:, FORM_SLOT], get_known_keys(network))
    return [forms[i] for i in np.flatnonzero(is_known).tolist()]
