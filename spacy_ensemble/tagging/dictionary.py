"""The analyses that each form has in the training data."""

import zlib
from dataclasses import dataclass
from typing import Self

import numpy as np
import srsly

from ..errors import InputError
from ..types import ABSENT, Column, Ints, Words, compute_offsets, index_distinct_values
from .edit_rules import EditRule, derive_edit

MAX_ENTRIES = 50_000
"""Bounds the stored size when the training data is millions of automatically labelled words."""


def _rank_by_frequency[Value](
    values: list[Value | None], counts: Ints, first: Value
) -> tuple[list[Value], Ints]:
    """Return `first` and the other `values` by total count, and each value's index; -1 for None."""
    distinct, ids = index_distinct_values(values)
    ranked = (distinct[i] for i in np.argsort(-np.bincount(ids, counts), kind="stable"))
    inventory = [first, *(value for value in ranked if value not in (None, first))]
    index: dict[Value | None, int] = {value: i for i, value in enumerate(inventory)}
    return inventory, np.array([index.get(value, -1) for value in distinct], np.int64)[ids]


@dataclass(frozen=True, eq=False)
class Dictionary:
    """The most frequent combinations of a form, its tags and its lemma.

    Attributes:
        words: The form, UPOS and FEATS of each entry, as one sentence.
        counts: (entry_count,) the number of occurrences of each entry.
        classes: (entry_count,) for each of `xpos`, `rule` and `casing`: indices into `xpos_values`,
            `rules` and `CASINGS`, or -1 where the training data has none.
        xpos_values: `ABSENT`, then the XPOS values by frequency.
        rules: The identity, then the other edit rules by frequency.
    """

    words: Words
    counts: Ints
    classes: dict[str, Ints]
    xpos_values: list[str]
    rules: list[EditRule]

    @classmethod
    def from_words(cls, words: Words) -> Self | None:
        """Count the entries of `words`. Return None if no word has XPOS or a lemma."""
        lemmas = words.lemmas or Column.make_absent(len(words))
        rows = np.flatnonzero(~(words.xpos.match_value(ABSENT) & lemmas.match_value(ABSENT)))
        entry_ids = words.forms.ids[rows]
        for column in words.upos, words.feats, words.xpos, lemmas:
            combined = entry_ids * len(column.values) + column.ids[rows]
            _, first_indices, entry_ids, counts = np.unique_all(combined)
        frequent = np.argsort(-counts, kind="stable")[:MAX_ENTRIES]
        rows, counts = rows[first_indices[frequent]], counts[frequent]
        forms = words.forms.take(rows).strings()
        order = sorted(range(len(rows)), key=forms.__getitem__)  # Sorted forms compress well.
        rows, counts = rows[order], counts[order]

        forms, upos, feats, xpos, lemma_strings = (
            column.take(rows).strings()
            for column in (words.forms, words.upos, words.feats, words.xpos, lemmas)
        )
        edits = list(map(derive_edit, forms, lemma_strings, strict=True))
        if not any(edits) and not any(xpos):
            return None
        xpos_values, xpos_ids = _rank_by_frequency([x or None for x in xpos], counts, ABSENT)
        rules, rule_ids = _rank_by_frequency([x and x[0] for x in edits], counts, EditRule())
        casings = np.array([edit[1] if edit else -1 for edit in edits])
        classes = {"xpos": xpos_ids, "rule": rule_ids, "casing": casings}
        entries = _build_entry_words(*map(Column.of, (forms, upos, feats)))
        return cls(entries, counts, classes, xpos_values, rules)

    def to_bytes(self) -> bytes:
        """Return the dictionary as compressed MessagePack data."""
        words = self.words
        state = {
            "forms": words.forms.strings(),
            "upos": [words.upos.values, words.upos.ids.tolist()],
            "feats": [words.feats.values, words.feats.ids.tolist()],
            "counts": self.counts.tolist(),
            "classes": {name: ids.tolist() for name, ids in self.classes.items()},
            "xpos": self.xpos_values,
            "rules": list(map(list, self.rules)),
        }
        return zlib.compress(srsly.msgpack_dumps(state))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Load the result of `to_bytes`. Raise `InputError` if `data` is damaged."""
        try:
            state = srsly.msgpack_loads(zlib.decompress(data))
        except zlib.error as error:
            raise InputError(f"The stored lemma dictionary is damaged ({error}).") from None
        upos, feats = (Column(state[x][0], np.array(state[x][1])) for x in ("upos", "feats"))
        words = _build_entry_words(Column.of(state["forms"]), upos, feats)
        classes = {name: np.array(ids) for name, ids in state["classes"].items()}
        rules = [EditRule(*fields) for fields in state["rules"]]
        return cls(words, np.array(state["counts"]), classes, list(state["xpos"]), rules)


def _build_entry_words(forms: Column, upos: Column, feats: Column) -> Words:
    return Words(compute_offsets([len(forms)]), forms, upos, Column.make_absent(len(forms)), feats)
