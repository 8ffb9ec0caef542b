"""Running a spaCy tokenizer in linear time, with the same boundaries in any normalization form."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from unicodedata import is_normalized, normalize

import numpy as np
from spacy.attrs import IDX, LENGTH, NORM, SPACY
from spacy.language import Language
from spacy.tokenizer import Tokenizer
from spacy.tokens import Doc
from spacy.vocab import Vocab

from ..types import Ints, compute_offsets

_MAX_UNCHECKED_LENGTH = 100
"""A string without whitespace up to this length is tokenized without being cut."""
_MAX_AFFIX_COUNT = 32
"""spaCy rescans the entire string for each affix, so a piece has at most this many per side."""
_AFFIX_WINDOW = 16
_LONG_STRING = re.compile(rf"(?<!\S)\S{{{_MAX_UNCHECKED_LENGTH + 1},}}")
# spaCy's URL and ellipsis patterns backtrack quadratically, except on word characters.
_BOUNDED_PIECE = re.compile(r"\w{2000,}|.{1,2000}\w{0,100}")


def tokenize_text(nlp: Language, text: str) -> Doc:
    """Return a `Doc` of exactly `text`, with the tokens that `nlp` finds in its NFC form."""
    return tokenize_pieces(nlp.vocab, nlp.tokenizer, text)


def install_make_doc(nlp: Language, component_type: type) -> None:
    """Make `nlp(text)` tokenize like `tokenize_text`. `nlp.tokenizer` is not modified.

    It has no effect while `nlp` has a trainable component that is not a `component_type`, because
    such a component expects the tokens that it was trained on.
    """
    vars(nlp).setdefault("make_doc", partial(_make_doc, nlp, component_type))


def _make_doc(nlp: Language, component_type: type, text: str) -> Doc:
    """Implement the `make_doc` of `install_make_doc`. Third-party components are probed."""
    if len(text) > nlp.max_length or any(
        getattr(component, "is_trainable", False) and not isinstance(component, component_type)
        for _, component in nlp.components
    ):
        return type(nlp).make_doc(nlp, text)
    return tokenize_pieces(nlp.vocab, nlp.tokenizer, text, partial(type(nlp).make_doc, nlp))


def tokenize_pieces(
    vocab: Vocab,
    tokenizer: Callable[[str], Doc],
    text: str,
    make_doc: Callable[[str], Doc] | None = None,
) -> Doc:
    """Run `tokenizer` on pieces of the NFC form of `text`, and map the tokens back to `text`.

    If `make_doc` is given, it calls `tokenizer`, and is called in its place.
    """
    make_doc = make_doc or tokenizer
    is_composed = is_normalized("NFC", text)
    composed_text = text if is_composed else normalize("NFC", text)
    cuts = list(_find_cuts(tokenizer, composed_text))
    if is_composed and not cuts:
        return make_doc(text)
    tables = []
    for start, end in pairwise([0, *cuts, len(composed_text)]):
        piece = make_doc(composed_text[start:end])
        if not isinstance(tokenizer, Tokenizer) and piece.text != composed_text:
            return make_doc(text)  # This tokenizer alters its input, so offsets cannot be mapped.
        tables.append(piece.to_array([IDX, LENGTH, SPACY, NORM]))
        tables[-1][:, 0] += start
    table = np.concatenate(tables)
    spans = table[:, :2].cumsum(axis=1).astype(np.int64)
    if not is_composed:
        decomposed_spans = _compute_decomposed_offsets(composed_text)[spans]
        spans = _compute_decomposed_offsets(text).searchsorted(decomposed_spans)
    # A character that NFC expands can contain a token boundary, which leaves one token empty.
    is_nonempty = spans[:, 0] < spans[:, 1]
    spans, table = spans[is_nonempty], table[is_nonempty]
    words = [text[start:end] for start, end in spans.tolist()]
    has_space = spans[:, 1] < np.append(spans[1:, 0], len(text))
    doc = Doc(vocab, words=words, spaces=has_space.tolist())
    if isinstance(tokenizer, Tokenizer):
        return doc.from_array([NORM], table[:, 3:].copy())  # type: ignore[arg-type]
    # Other tokenizers, such as the Korean and Japanese ones, also tag. Their text is not cut.
    names = ["NORM", "TAG", "POS", "MORPH", "LEMMA"]
    return doc.from_array(names, piece.to_array(names)[is_nonempty])  # type: ignore[arg-type]


def _compute_decomposed_offsets(text: str) -> Ints:
    """Return the NFD offset of each character and of the end. Equivalent texts share these."""
    lengths = {character: len(normalize("NFD", character)) for character in set(text)}
    return compute_offsets(np.fromiter(map(lengths.__getitem__, text), np.int64, len(text)))


def _find_cuts(tokenizer: object, text: str) -> Iterator[int]:
    """Yield ascending offsets that divide `text` into pieces that tokenize in linear time."""
    if (
        not isinstance(tokenizer, Tokenizer)
        or max(map(len, text.split()), default=0) <= _MAX_UNCHECKED_LENGTH
    ):
        return
    for string in _LONG_STRING.finditer(text):
        for piece in _BOUNDED_PIECE.finditer(text, *string.span()):
            if piece.start() > string.start():
                yield piece.start()
            yield from _find_affix_cuts(tokenizer, text, *piece.span())


def _find_affix_cuts(tokenizer: Tokenizer, text: str, start: int, end: int) -> list[int]:
    """Return the offset of every `_MAX_AFFIX_COUNT`th affix boundary inside `text[start:end]`."""
    prefix_ends, suffix_starts = [], []
    while length := tokenizer.find_prefix(text[start : min(start + _AFFIX_WINDOW, end)]):
        if start + length >= end:
            break
        start += length
        prefix_ends.append(start)
    while length := tokenizer.find_suffix(text[max(start, end - _AFFIX_WINDOW) : end]):
        if end - length <= start:
            break
        end -= length
        suffix_starts.append(end)
    selection = slice(_MAX_AFFIX_COUNT - 1, None, _MAX_AFFIX_COUNT)
    return prefix_ends[selection] + suffix_starts[selection][::-1]
