"""The input features of a word: 64-bit keys for its spelling and its tags.

Stored models hold these keys, so any change to how they are computed is a new format version.
Key 0 means that the word lacks the feature.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from hashlib import blake2b
from itertools import compress
from unicodedata import normalize

import numpy as np

from ..runtime.compiler import compile_without_refcounts
from ..runtime.interpretation import allow_interpretation
from ..types import ABSENT, Column, Ints, Words, compute_offsets

MAX_AFFIX_LENGTH = 5
"""Prefixes and suffixes have from one to this many characters."""
FORM_SLOT, SHAPE_SLOT = 0, 1
SPELLING_SLOTS = 2 + 2 * MAX_AFFIX_LENGTH
ORIGINAL_SLOTS = 1 + MAX_AFFIX_LENGTH
XPOS_SLOT = SPELLING_SLOTS + 1
MAX_FEATS = 10
"""The maximum number of morphological features per word."""

_QUOTES = dict(zip("‘’“”", "''\"\"", strict=True))
_INVISIBLE = dict.fromkeys("\ufeff\u200b\u2060\u00ad")
_TYPOGRAPHY_TABLE = str.maketrans(_QUOTES | _INVISIBLE)

_NO_KEYS = np.zeros(0, np.uint64)
_PENN_BRACKETS = dict(zip("-lrb- -rrb- -lsb- -rsb- -lcb- -rcb-".split(), "()[]{}", strict=True))
_PENN_TOKENS = _PENN_BRACKETS | {"``": '"', "''": '"'}
_PENN_ESCAPED_CHARACTER = re.compile(r"\\([/*])")
_PENN_ESCAPE = re.compile(r"-[LRlr][RSCrsc][Bb]-|``|''|\\[/*]")


def _normalize_typography(form: str) -> str:
    """Return `form` in NFC, with ASCII quotes and without invisible characters."""
    return form if form.isascii() else normalize("NFC", form).translate(_TYPOGRAPHY_TABLE)


def normalize_form(form: str) -> str:
    """Return `form` in lowercase NFC, with ASCII quotes and without invisible characters."""
    return _normalize_typography(form).lower()


def _unescape_form(form: str) -> str:
    return _PENN_TOKENS.get(form.lower()) or _PENN_ESCAPED_CHARACTER.sub(r"\1", form)


def _find_escaped_forms(forms: Sequence[str]) -> list[str]:
    return list(filter(_PENN_ESCAPE.search, forms)) if _PENN_ESCAPE.search(" ".join(forms)) else []


@dataclass(frozen=True)
class _Unescaper:
    """Unescapes all but `kept_forms`. Equal instances share an entry in a `Column`'s cache."""

    kept_forms: frozenset[str]

    def __call__(self, forms: Sequence[str]) -> Column:
        values = [form if form in self.kept_forms else _unescape_form(form) for form in forms]
        return Column(values, np.arange(len(values)))


def unescape_words(words: Words, known_keys: Ints = _NO_KEYS) -> Words:
    """Return `words` with the Penn Treebank's escapes, such as `-LRB-`, as their characters.

    Args:
        known_keys: (key_count,) a model's sorted feature keys. An escape that is among them is
            kept, and so are all escapes if a bracket's is: that model was trained on escapes.
    """
    if not (escaped_forms := words.forms.compute_cached(_find_escaped_forms)):
        return words
    forms = [*_PENN_BRACKETS, *escaped_forms]
    keys = compute_spelling_keys(forms)[:, FORM_SLOT]
    is_known = known_keys.searchsorted(keys, "right") > known_keys.searchsorted(keys)
    if is_known[: len(_PENN_BRACKETS)].any():
        return words
    unescaped = words.forms.compute_cached(_Unescaper(frozenset(compress(forms, is_known))))
    return replace(words, forms=unescaped.take(words.forms.ids))


def encode_code_points(strings: Sequence[str]) -> tuple[Ints, Ints]:
    """Return the concatenated code points of `strings`, and each string's offset."""
    text = bytearray("".join(strings), "utf-32-le", "surrogatepass")
    return np.frombuffer(text, np.uint32), compute_offsets(list(map(len, strings)))


def compute_spelling_keys(forms: Sequence[str]) -> Ints:
    """Return (len(forms), SPELLING_SLOTS) keys: normalized form, shape, prefixes and suffixes."""
    normalized = list(map(_normalize_typography, forms))
    codes, starts = encode_code_points(normalized)
    chars = codes.view("<U1")
    # The classes are 0 for other, 1 for lowercase, 2 for uppercase and 3 for digits.
    char_classes = np.where(np.strings.isalpha(chars), 1 + np.strings.isupper(chars), 0)
    char_classes[np.strings.isdigit(chars)] = 3
    keys = np.zeros((len(forms), SPELLING_SLOTS), np.uint64)
    _hash_spellings(
        *encode_code_points(list(map(str.lower, normalized))), char_classes, starts, keys
    )
    return keys


@allow_interpretation()
@compile_without_refcounts
def update_hash(key: np.uint64, value: np.uint32) -> np.uint64:
    """Return the hash `key`, extended by `value`."""
    key = (key ^ np.uint64(value)) * np.uint64(0x9E3779B97F4A7C15)
    return key ^ (key >> np.uint64(29))


@allow_interpretation("keys")
@compile_without_refcounts
def _hash_spellings(
    codes: Ints, starts: Ints, char_classes: Ints, class_starts: Ints, keys: Ints
) -> None:
    """Write `keys`. Lowercasing can change a length, so `char_classes` has separate offsets."""
    for w in range(len(keys)):
        start, end = starts[w], starts[w + 1]
        word, shape = np.uint64(1 << 32), np.uint64(2 << 32)
        prefix, suffix = np.uint64(3 << 32), np.uint64(4 << 32)
        for i in range(start, end):
            word = update_hash(word, codes[i])
        for k in range(min(MAX_AFFIX_LENGTH, end - start - 1)):
            prefix, suffix = (
                update_hash(prefix, codes[start + k]),
                update_hash(suffix, codes[end - 1 - k]),
            )
            keys[w, 2 + k], keys[w, 2 + MAX_AFFIX_LENGTH + k] = prefix, suffix
        run_length = 0  # In a shape, a run of letters counts up to 2 and one of digits up to 4.
        for i in range(class_starts[w], class_starts[w + 1]):
            run_length = (
                run_length + 1
                if i > class_starts[w] and char_classes[i] == char_classes[i - 1]
                else 1
            )
            if run_length <= (4 if char_classes[i] == 3 else 2):
                shape = update_hash(shape, np.uint32(char_classes[i] + 1))
        keys[w, FORM_SLOT], keys[w, SHAPE_SLOT] = word, shape


@lru_cache(maxsize=8192)
def _hash_feature(column: str, value: str) -> int:
    if value in (ABSENT, "_"):
        return 0
    return int.from_bytes(blake2b(f"{column}:{value}".encode(), digest_size=8).digest(), "little")


_SPACING_KEYS = np.array([[_hash_feature("spaces", str(i))] for i in range(4)], np.uint64)


def _hash_upos(values: Sequence[str]) -> Ints:
    return np.array([[_hash_feature("upos", value)] for value in values], np.uint64)


def _hash_xpos(values: Sequence[str]) -> Ints:
    return np.array([[_hash_feature("xpos", value)] for value in values], np.uint64)


def _hash_feats(values: Sequence[str]) -> Ints:
    keys = np.zeros((len(values), MAX_FEATS), np.uint64)
    for row, value in zip(keys, values, strict=True):
        pairs = sorted(value.split("|"))[:MAX_FEATS]
        row[: len(pairs)] = [_hash_feature("feats", pair) for pair in pairs]
    return keys


def _compute_untagged_keys(words: Words) -> Ints:
    keys = words.forms.compute_cached(compute_spelling_keys).take(words.forms.ids, axis=0)
    if words.spaces is None:
        return keys
    spacing = words.spaces + 2  # Plus 1 for a space after the word, and 2 for one before it.
    spacing[1:] -= 2 * (~words.spaces[:-1] & (words.positions[1:] > 1))
    return np.concatenate([keys, _SPACING_KEYS[spacing]], axis=1)


def _compute_tagged_keys(words: Words) -> Ints:
    columns = (words.upos, _hash_upos), (words.xpos, _hash_xpos), (words.feats, _hash_feats)
    tag_keys = [column.compute_cached(hash_values)[column.ids] for column, hash_values in columns]
    return np.hstack([_compute_untagged_keys(words), *tag_keys])


def compute_original_keys(words: Words) -> Ints:
    """Return (word_count, ORIGINAL_SLOTS) keys: form, shape and suffixes of `words.originals`."""
    assert words.originals is not None
    slots = [FORM_SLOT, SHAPE_SLOT, *range(2 + MAX_AFFIX_LENGTH, SPELLING_SLOTS - 1)]
    keys = words.originals.compute_cached(compute_spelling_keys)[:, slots]
    keys[[not form for form in words.originals.values]] = 0
    return keys[words.originals.ids] * np.uint64(0xD6E8FEB86659FD93)


def compute_word_keys(words: Words, *, use_tags: bool) -> Ints:
    """Return (word_count, slot_count) the feature keys of `words`.

    The slots are spelling, then spacing if `words` have it, then with `use_tags` UPOS, XPOS and
    FEATS.
    """
    return words.compute_cached(_compute_tagged_keys if use_tags else _compute_untagged_keys)


def hash_sentences(words: Words) -> Ints:
    """Return (sentence_count,) 32-bit hashes of the untranslated forms of `words`."""
    forms = words.originals or unescape_words(words).forms
    form_keys = forms.compute_cached(compute_spelling_keys)[forms.ids, FORM_SLOT]
    terms = form_keys * (2 * words.positions + 1).astype(np.uint64)
    return (np.add.reduceat(terms, words.starts[:-1]) >> np.uint64(32)).astype(np.uint32)
