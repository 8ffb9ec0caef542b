"""Language-independent word attributes, and helpers for writing attributes.

An attribute maps `Words` to a `Column` with one string per word. The empty string means "none".
"""

from collections.abc import Collection
from unicodedata import east_asian_width

import numpy as np

from ...layers.features import normalize_form
from ...types import Bools, Column, Ints, Words
from .functions import attributes

_OPEN_CLASSES = {"NOUN", "PROPN", "VERB", "ADJ", "NUM", "X", "SYM"}


def is_in(column: Column, values: Collection[str]) -> Bools:
    """Return (word_count,) whether each entry of `column` is one of `values`."""
    return np.isin(column.ids, [i for i, value in enumerate(column.values) if value in values])


def mask_column(column: Column, mask: Bools) -> Column:
    """Return `column` where `mask` is true, and the empty string elsewhere."""
    return column.where(mask, Column.make_absent(len(column)))


def join_columns(left: Column, right: Column) -> Column:
    """Return the column of "a/b", for each entry a of `left` and b of `right`."""
    pairs, ids = np.unique(left.ids * len(right.values) + right.ids, return_inverse=True)
    parts = zip(*np.divmod(pairs, len(right.values)), strict=True)
    return Column([f"{left.values[a]}/{right.values[b]}" for a, b in parts], ids)


def find_next_rows(words: Words, mask: Bools) -> Ints:
    """Return (word_count,) the next row in each word's sentence where `mask` is true.

    Where there is none, the result is the sentence's end offset.
    """
    marked = np.append(np.flatnonzero(mask), len(words))
    following = marked[np.searchsorted(marked, np.arange(len(words)), side="right")]
    return np.minimum(following, _get_sentence_ends(words))


def find_next_values(words: Words, column: Column, mask: Bools) -> Column:
    """Return the `column` entry of the next word in each sentence where `mask` is true, or ""."""
    rows = find_next_rows(words, mask)
    return mask_column(column.take(rows % len(words)), rows < _get_sentence_ends(words))


def _get_sentence_ends(words: Words) -> Ints:
    return words.sentence_offsets + words.sentence_lengths


def _count_verbs_until(words: Words, ends: Ints) -> Column:
    totals = np.cumsum(words.upos.match_value("VERB"))
    return Column(["", "1", "2"], np.minimum(totals[ends - 1] - totals, 2))


def _get_affix_length(form: str) -> int:
    return 1 if form and east_asian_width(form[-1]) == "W" else 3


@attributes.register("form")
def extract_form(words: Words) -> Column:
    """Return each word's normalized form."""
    return words.forms.map(normalize_form)


@attributes.register("upos")
def extract_upos(words: Words) -> Column:
    """Return each word's UPOS."""
    return words.upos


@attributes.register("tag")
def extract_tag(words: Words) -> Column:
    """Return each word's UPOS joined with its XPOS, which the relabellings refine."""
    return join_columns(words.upos, words.xpos)


@attributes.register("feats")
def extract_feats(words: Words) -> Column:
    """Return each word's morphological features."""
    return words.feats


@attributes.register("prefix")
def extract_prefix(words: Words) -> Column:
    """Return each form's first three characters, or one in a wide script such as Chinese."""
    return words.compute_cached(extract_form).map(lambda text: text[: _get_affix_length(text)])


@attributes.register("suffix")
def extract_suffix(words: Words) -> Column:
    """Return each form's last three characters, or one in a wide script such as Chinese."""
    return words.compute_cached(extract_form).map(lambda text: text[-_get_affix_length(text) :])


@attributes.register("cue")
def extract_cue(words: Words) -> Column:
    """Return the form of each function word, and the tag of each open-class word."""
    tags, forms = words.compute_cached(extract_tag), words.compute_cached(extract_form)
    return tags.where(is_in(words.upos, _OPEN_CLASSES), forms)


@attributes.register("verb")
def extract_verb(words: Words) -> Column:
    """Return the UPOS of each verb."""
    return mask_column(words.upos, words.upos.match_value("VERB"))


@attributes.register("punct")
def extract_punct(words: Words) -> Column:
    """Return the form of each punctuation mark."""
    return mask_column(words.forms, words.upos.match_value("PUNCT"))


@attributes.register("next_punct")
def extract_next_punct(words: Words) -> Column:
    """Return the form of the next punctuation mark after each word."""
    return find_next_values(words, words.forms, words.upos.match_value("PUNCT"))


@attributes.register("verbs_ahead")
def count_verbs_before_punct(words: Words) -> Column:
    """Count the verbs between each word and the next punctuation mark, up to 2."""
    return _count_verbs_until(words, find_next_rows(words, words.upos.match_value("PUNCT")))


@attributes.register("verbs_left")
def count_remaining_verbs(words: Words) -> Column:
    """Count the verbs after each word in its sentence, up to 2."""
    return _count_verbs_until(words, _get_sentence_ends(words))
