"""Optional input features for the tags and arcs that a user fixed, and their use in training.

Their keys have rows in the ordinary embedding table. A table without those rows ignores them.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..relations import strip_subtype
from ..types import ABSENT, Column, Ints, Parse, Treebank, Words
from .features import FORM_SLOT, compute_spelling_keys

_MAX_OFFSET = 3  # Longer arcs share a feature with those of this length.
_OFFSET_NAMES = [*map(str, range(-_MAX_OFFSET, _MAX_OFFSET + 1)), ABSENT]  # 0 is the root's.
_TAG_SENTENCE_RATE, _ARC_SENTENCE_RATE = 0.05, 0.04
_SUBSTITUTION_RATE = 0.15


def _hash_values(feature: str, values: Sequence[str]) -> Ints:
    """Return a key for each of `values`, or 0 for `ABSENT`. No form has the same key."""
    keys = compute_spelling_keys([f"\t{feature}\t{value}" for value in values])[:, FORM_SLOT]
    return keys * np.array([value != ABSENT for value in values])


def compute_constraint_keys(words: Words) -> Ints:
    """Return (word_count, slot_count) keys for `words.fixed_upos` and `words.fixed`, or 0.

    An arc gives its relation and its offset to its dependent, and under other keys to its head. A
    head with several fixed dependents gets those of the last.
    """
    keys = np.zeros((len(words), 5), np.uint64)
    if (tags := words.fixed_upos) is not None:
        keys[:, 0] = _hash_values("upos", tags.values)[tags.ids]
    if words.fixed is not None:
        heads, relations = words.fixed.heads, words.fixed.deps.map(strip_subtype)
        offsets = (heads - words.positions).clip(-_MAX_OFFSET, _MAX_OFFSET) * (heads > 0)
        offset_names = Column(_OFFSET_NAMES, np.where(heads < 0, -1, offsets + _MAX_OFFSET))
        rows = np.flatnonzero(heads > 0)
        head_rows = (words.sentence_offsets + heads - 1)[rows]
        for slot, column in (1, relations), (3, offset_names):
            hash_values = partial(_hash_values, values=column.values)
            keys[:, slot] = hash_values(f"dependent {slot}")[column.ids]
            keys[head_rows, slot + 1] = hash_values(f"head {slot}")[column.ids[rows]]
    return keys


def sample_constraints(batch: Treebank, rng: np.random.Generator) -> Words:
    """Return the words of `batch` with gold tags or arcs fixed in a few sentences.

    Some fixed words are replaced by other words of the batch. Without such contradictions, the
    network would learn to trust a familiar form more than the constraint.
    """
    words, gold = batch
    modes, rates = rng.random((2, len(words.lengths))).repeat(words.lengths, axis=1)
    draws = rng.random((4, len(words)))
    has_tag = (modes < _TAG_SENTENCE_RATE) & (draws[0] < 1.5 * rates)
    has_arc = (modes > 1 - _ARC_SENTENCE_RATE) & (draws[0] < rates**2 + 0.1) & batch.loss_mask
    absent = Column.make_absent(len(words))
    heads = np.where(has_arc & (draws[1] < 0.8), gold.heads, -1)
    fixed = Parse(heads, gold.deps.where(has_arc & (draws[1] > 0.3), absent))

    # Sampling among distinct forms favors open classes, where tags are ambiguous.
    distinct_rows = np.unique(words.forms.ids, return_index=True)[1]
    substitutes = distinct_rows[(draws[2] * len(distinct_rows)).astype(np.int64)]
    is_replaced = (has_tag | has_arc) & (draws[3] < _SUBSTITUTION_RATE)
    inputs = words.take(np.where(is_replaced, substitutes, np.arange(len(words))), words.starts)
    return replace(inputs, fixed=fixed, fixed_upos=words.upos.where(has_tag, absent))
