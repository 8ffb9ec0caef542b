"""Edit rules and casings, which together turn a form into its lemma."""

from collections.abc import Callable
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from ..layers.features import update_hash
from ..runtime.compiler import compile_without_refcounts
from ..types import Ints

WILDCARD = "\0"
KEEP_CASE = 0
CASINGS: tuple[Callable[[str], str], ...] = str, str.lower, str.capitalize, str.upper
"""The functions that are applied to the result of a rule. The first is `KEEP_CASE`."""
LEMMA_BUCKET_COUNT = 1 << 20
_MAX_ALIGNED_LENGTH = 100  # Alignment takes quadratic time.
_SEPARATORS = tuple(map(ord, "+#_"))  # Treebanks put these between the morphemes of a lemma.


class EditRule(NamedTuple):
    """Replaces the two ends of a form, and keeps the stem between them.

    The old affixes are in lowercase, and match either case. A `WILDCARD` in `old_suffix` matches
    any character, and the corresponding one in `new_suffix` copies it. The default is the identity.
    """

    old_prefix: str = ""
    new_prefix: str = ""
    old_suffix: str = ""
    new_suffix: str = ""


def fold_case(form: str) -> str:
    """Return `form` in lowercase NFC, with one character for each character of its NFC."""
    return normalize("NFC", form).replace("İ", "i").lower()


def _align(form: str, lemma: str) -> EditRule:
    """Return a rule that turns `form` into `lemma`, and copies the substrings that they share."""
    blocks = SequenceMatcher(None, form, lemma, autojunk=False).get_matching_blocks()[:-1]
    if len(blocks) > 1:
        first, second = blocks[:2]
        has_infix = second.b == first.b + first.size and second.a >= first.a + first.size + 2
        if has_infix and second.size >= 3:  # "aufgemacht" gets a rule for the prefix "aufge".
            del blocks[0]
    if not blocks:
        return EditRule("", "", form, lemma)
    (form_start, lemma_start, stem_length), *copies = blocks
    pattern, template = list(form), list(lemma)
    for form_index, lemma_index, size in copies:
        pattern[form_index : form_index + size] = WILDCARD * size
        template[lemma_index : lemma_index + size] = WILDCARD * size
    suffixes = pattern[form_start + stem_length :], template[lemma_start + stem_length :]
    return EditRule(form[:form_start], lemma[:lemma_start], *map("".join, suffixes))


@lru_cache(maxsize=1 << 17)
def derive_edit(form: str, lemma: str) -> tuple[EditRule, int] | None:
    """Return the rule and the index into `CASINGS` that turn `form` into `lemma`.

    Return None if `lemma` is absent or `_`, or if the pair is too long or has a `WILDCARD`.
    """
    text, lemma = form + lemma, normalize("NFC", lemma)
    if lemma.strip() in ("", "_") or WILDCARD in text or len(text) > 2 * _MAX_ALIGNED_LENGTH:
        return None
    source, target = fold_case(form), fold_case(lemma)
    rule = EditRule() if source == target else _align(source, target)
    for casing in *range(1, len(CASINGS)), KEEP_CASE:  # First those that any spelling can take.
        if apply_edit(form, rule, casing) == lemma:
            return rule, casing
    return EditRule("", "", source, lemma), KEEP_CASE


@lru_cache(maxsize=1 << 14)
def _build_template(old_suffix: str, new_suffix: str) -> str:
    """Return `new_suffix` as a format string, whose arguments are the matched characters."""
    indices = (index for index, char in enumerate(old_suffix) if char == WILDCARD)
    escaped = new_suffix.replace("{", "{{").replace("}", "}}")
    return "".join(f"{{{next(indices)}}}" if char == WILDCARD else char for char in escaped)


def apply_edit(form: str, rule: EditRule, casing: int) -> str:
    """Return the lemma for `form`, which `rule` must match. `casing` indexes `CASINGS`."""
    old_prefix, new_prefix, old_suffix, new_suffix = rule
    form = normalize("NFC", form)
    stem_end = len(form) - len(old_suffix)
    if WILDCARD in new_suffix:
        new_suffix = _build_template(old_suffix, new_suffix).format(*form[stem_end:])
    return CASINGS[casing](new_prefix + form[len(old_prefix) : stem_end] + new_suffix)


@compile_without_refcounts
def _find_wildcard(rule_codes: Ints, index: int) -> int:
    while rule_codes[index]:
        index += 1
    return index


@compile_without_refcounts
def hash_lemma(
    form: Ints, salt: np.uint64, rule_codes: Ints, rule_starts: Ints, rule: int, hashes: Ints
) -> int:
    """Hash the result of a rule, without building the string.

    Args:
        form: The code points of the form, after `fold_case`.
        salt: The initial value for the hash of the whole lemma.
        rule_codes: The concatenated code points of the four fields of all rules.
        rule_starts: (4 * rule_count + 1,) the offsets of those fields.
        rule: The rule's index.
        hashes: (max_count, 2) written: the bucket and the length of the whole lemma, then of each
            of its morphemes. The last row takes all remaining morphemes as one.

    Returns:
        The number of rows written: 0 if the rule does not match, or the lemma would be empty.
    """
    old_prefix, new_prefix = rule_starts[4 * rule], rule_starts[4 * rule + 1]
    old_suffix, new_suffix = rule_starts[4 * rule + 2], rule_starts[4 * rule + 3]
    stem_start, stem_end = new_prefix - old_prefix, len(form) - (new_suffix - old_suffix)
    prefix_end = old_suffix - new_prefix
    suffix_start = prefix_end + stem_end - stem_start
    length = suffix_start + rule_starts[4 * rule + 4] - new_suffix
    if stem_end < stem_start or length == 0:
        return 0
    for i in range(stem_start):
        if rule_codes[old_prefix + i] != form[i]:
            return 0
    for i in range(new_suffix - old_suffix):
        if rule_codes[old_suffix + i] and rule_codes[old_suffix + i] != form[stem_end + i]:
            return 0
    lemma_key, morpheme_key = salt, np.uint64(1)
    row, morpheme_start, source = 1, 0, old_suffix - 1
    for i in range(length):
        if i < prefix_end:
            code = rule_codes[new_prefix + i]
        elif i < suffix_start:
            code = form[stem_start + i - prefix_end]
        else:
            code = rule_codes[new_suffix + i - suffix_start]
            if code == 0:
                if stem_end == stem_start:  # Only a rule for a whole word needs no stem.
                    return 0
                source = _find_wildcard(rule_codes, source + 1)
                code = form[stem_end + source - old_suffix]
        lemma_key = update_hash(lemma_key, code)
        is_separator = code == _SEPARATORS[0] or code == _SEPARATORS[1] or code == _SEPARATORS[2]
        if is_separator and i and row + 1 < len(hashes):
            row, morpheme_start, morpheme_key = row + 1, i + 1, np.uint64(1)
        else:
            morpheme_key = update_hash(morpheme_key, code)
        hashes[row, 0] = morpheme_key % np.uint64(LEMMA_BUCKET_COUNT)
        hashes[row, 1] = i + 1 - morpheme_start
    hashes[0, 0], hashes[0, 1] = lemma_key % np.uint64(LEMMA_BUCKET_COUNT), length
    return row + 1
