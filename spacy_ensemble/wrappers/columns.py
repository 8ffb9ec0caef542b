"""The optional input columns of a wrapped model: XPOS, LEMMA and FEATS."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..formats.sentence import EMPTY
from ..types import ABSENT, Bools, Column, Words

OPTIONAL_COLUMNS = {"xpos": "xpos", "lemma": "lemmas", "feats": "feats"}
"""The key in `Words.tags` for each CoNLL column name."""
_MIN_SENTENCE_LENGTH = 5
"""A shorter sentence can have no value in a column that its treebank annotates."""
_MIN_FEATURELESS_WORDS = 100
"""FEATS of `_` is a value, unless a batch of this many words has no other."""
_MIN_REQUIRED_COVERAGE = 0.99
"""The fraction of training sentences with a column from which a model requires that column."""


def get_column(words: Words, name: str) -> Column:
    """Return the optional column `name` of `words`, with `ABSENT` values if they lack it."""
    return words.tags.get(OPTIONAL_COLUMNS[name]) or Column.make_absent(len(words))


def _find_values(column: Column) -> Bools:
    return ~(column.match_value(ABSENT) | column.match_value(EMPTY))


def find_unannotated_words(words: Words, name: str) -> Bools:
    """Return a `(word_count,)` mask of the `words` whose sentence lacks the column `name`."""
    column = get_column(words, name)
    if len(words) >= _MIN_FEATURELESS_WORDS and not _find_values(column).any():
        return np.ones(len(words), bool)
    is_absent = column.match_value(ABSENT)
    return np.logical_and.reduceat(is_absent, words.starts[:-1]).repeat(words.lengths)


def find_missing_columns(words: Words, names: Collection[str] = OPTIONAL_COLUMNS) -> list[str]:
    """Return those of the columns `names` that any sentence of `words` lacks."""
    return [x for x in OPTIONAL_COLUMNS if x in names and find_unannotated_words(words, x).any()]


def fill_columns(words: Words, tagged: Words, names: Iterable[str]) -> Words:
    """Copy the columns `names` from `tagged` into the sentences of `words` that lack them."""
    for name in names:
        is_missing = find_unannotated_words(words, name)
        column = get_column(tagged, name).where(is_missing, get_column(words, name))
        words = words.replace_tags({OPTIONAL_COLUMNS[name]: column})
    return words


@dataclass(frozen=True)
class ColumnUsage:
    """How a model uses the optional columns. The default passes the input on unchanged."""

    required: Collection[str] = ()
    """Columns that the input must have."""
    unused: Collection[str] = ()
    """Columns that were empty in training. They are cleared, as their values are unknown."""
    fills_xpos: bool = False
    """Whether UPOS replaces an XPOS that is missing or unused."""

    @classmethod
    def from_training_words(cls, words: Words, ignored: Collection[str] = ()) -> ColumnUsage:
        """Return the usage of a model that is trained on `words` without the columns `ignored`."""
        required, unused = [], []
        for name in OPTIONAL_COLUMNS:
            if name in ignored or not _find_values(get_column(words, name)).any():
                unused.append(name)
                continue
            is_annotated = ~find_unannotated_words(words, name)[words.starts[:-1]]
            if is_annotated.mean() >= _MIN_REQUIRED_COVERAGE:
                required.append(name)
        return cls(required, unused, fills_xpos=True)

    def check_words(self, words: Words) -> None:
        """Raise `InputError` if `words` lack a required column."""
        names: list[str] = []
        start = end = 0
        for name in find_missing_columns(words, self.required):
            mask = find_unannotated_words(words, name)
            if not mask.all():
                mask &= words.sentence_lengths >= _MIN_SENTENCE_LENGTH
            if mask.any():
                if not names:
                    start = int(mask.argmax())
                    end = start + min(8, words.sentence_lengths[start])
                names.append(name.upper())
        if names:
            text = " ".join(words.forms.take(np.arange(start, end)).strings())
            raise InputError(
                f"the model reads {' and '.join(names)}, which the input lacks (in {text!r}). "
                f"Annotate the input, or train the model without the missing columns."
            )

    def convert_words(self, words: Words) -> Words:
        """Return `words` with the columns that the model expects."""
        absent = Column.make_absent(len(words))
        words = words.replace_tags({OPTIONAL_COLUMNS[name]: absent for name in self.unused})
        if self.fills_xpos:
            xpos = words.upos.where(words.xpos.match_value(ABSENT), words.xpos)
            words = replace(words, xpos=xpos)
        return words
