"""A linear classifier of token boundaries, and its training as an averaged margin perceptron."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any

import numpy as np

from ..runtime.compiler import compile_without_refcounts
from ..types import Floats, Ints, compute_offsets
from .augmentation import Token
from .boundary_features import (
    CERTAIN,
    FEATURE_COUNT,
    MAX_WORD_LENGTH,
    PADDING,
    add_words,
    score_boundaries,
)
from .characters import CLASS_SHIFT, SPACE, encode_characters

_WEIGHT_COUNT = 1 << 19
_DICTIONARY_LENGTH = 1 << 20
_MAX_DICTIONARY_WORDS = 60_000
_FOLD_COUNT = 8
_EPOCH_COUNT = 8
_MARGIN = 12.0
_BLOCK_SENTENCE_COUNT = 64
_FEATURE_DROPOUT = 0.2
_ADDRESS = re.compile(
    r"""(?<![\w.+-])(?:(?:[a-z]{2,8}://|www\.)[^\0- <>"\x7f-\xa0\u1680\u2000-\U0010ffff]*[\w/]"""
    r"|[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8})",
    re.ASCII,
)
_ADDRESS_HINTS = "://", "www.", "@"
_PENN_BRACKET = re.compile(r"-[LR][RSC]B-")


def _pad_text(text: str) -> str:
    return PADDING + text + PADDING[::-1]


@dataclass
class BoundaryModel:
    """Splits text into tokens. The arguments of `score_boundaries` describe the attributes."""

    weights: Floats
    dictionary: Ints
    joins_spaces: bool = False

    @classmethod
    def make_untrained(cls) -> BoundaryModel:
        """Return a model without weights or words, which splits at punctuation."""
        return cls(np.zeros(_WEIGHT_COUNT, np.float32), np.zeros(_DICTIONARY_LENGTH, np.uint8))

    def split_text(self, text: str) -> tuple[list[str], list[bool]]:
        """Return the tokens of `text`, and whether a space follows each.

        As in spaCy, whitespace other than one space after a token is a token.
        """
        if not text:
            return [], []
        codes, chars = encode_characters(_pad_text(text))
        is_space = chars >> CLASS_SHIFT == SPACE
        is_repeated = np.zeros(len(chars), bool)
        np.logical_and(is_space[1:], is_space[:-1], out=is_repeated[1:])
        is_kept, buffer = ~is_repeated, np.empty((1, FEATURE_COUNT), np.uint32)
        scores = score_boundaries(
            chars[is_kept], self.dictionary, 0xFF, self.joins_spaces, self.weights, buffer
        )
        is_start = np.zeros(len(chars), bool)
        is_start[is_kept] = scores > 0
        for match in _PENN_BRACKET.finditer(text):
            start, end = len(PADDING) + match.start(), len(PADDING) + match.end()
            is_start[start + 1 : end], is_start[start], is_start[end] = False, True, True
        if any(hint in text for hint in _ADDRESS_HINTS):
            for match in _ADDRESS.finditer(text):
                is_start[len(PADDING) + match.start() + 1 : len(PADDING) + match.end()] = False
        is_trailing = (codes == ord(" ")) & is_kept
        is_start[1:] |= is_space[:-1] & (is_space[1:] == is_trailing[:-1])
        inner = slice(len(PADDING), len(PADDING) + len(text) + 1)
        is_start, is_trailing = (is_start & ~is_trailing)[inner], is_trailing[inner]
        is_start[0] = is_start[-1] = True
        bounds = is_start.nonzero()[0]
        spaces = is_trailing[bounds[1:] - 1]
        spans = zip(bounds.tolist(), (bounds[1:] - spaces).tolist(), strict=False)
        return [text[start:end] for start, end in spans], spaces.tolist()

    def to_state(self) -> dict[str, Any]:
        """Return the model as MessagePack data, with its weights rounded to int8."""
        scale = float(np.abs(self.weights).max() / 127) or 1.0
        return {
            "scale": scale,
            "weights": zlib.compress(np.rint(self.weights / scale).astype(np.int8).tobytes()),
            "dictionary": zlib.compress(np.packbits(self.dictionary > 0).tobytes()),
            "joins_spaces": self.joins_spaces,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> BoundaryModel:
        """Return the model whose `to_state` gave `state`."""
        codes = np.frombuffer(zlib.decompress(state["weights"]), np.int8).reshape(_WEIGHT_COUNT)
        bits = np.frombuffer(zlib.decompress(state["dictionary"]), np.uint8)
        dictionary = np.unpackbits(bits).reshape(_DICTIONARY_LENGTH)
        return cls(codes * np.float32(state["scale"]), dictionary, bool(state["joins_spaces"]))


def _build_dictionary(folds: Sequence[Iterable[str]]) -> Ints:
    """Return a dictionary in which the most frequent words of `folds[i]` have bit `i`."""
    counts: Counter[str] = Counter()
    masks: dict[str, int] = {}
    for index, forms in enumerate(folds):
        fold_counts = Counter(form for form in forms if len(form) <= MAX_WORD_LENGTH)
        counts += fold_counts
        masks |= {form: masks.get(form, 0) | 1 << index for form in fold_counts}
    words = [word for word, _ in counts.most_common(_MAX_DICTIONARY_WORDS)]
    dictionary = np.zeros(_DICTIONARY_LENGTH, np.uint8)
    chars, starts = encode_characters("".join(words))[1], compute_offsets(list(map(len, words)))
    add_words(chars, starts, np.array([masks[word] for word in words], np.uint8), dictionary)
    return dictionary


def _encode_block(sentences: Iterable[list[Token]], rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Return the characters of `sentences` as one text, and 1 where a token starts, else -1."""
    pieces = [PADDING]
    for sentence in sentences:
        pieces += [token.form + " " * token.has_space for token in sentence]
        if rng.random() < 0.15:  # The end of one text, and the start of another.
            pieces[-1] = pieces[-1].rstrip()
            pieces += " \0 "
    pieces[-1] = pieces[-1].rstrip()
    chars = encode_characters("".join(pieces) + PADDING[::-1])[1]
    labels = np.full(len(chars), -1, np.int8)
    labels[compute_offsets(list(map(len, pieces)))] = 1
    return chars, labels


@compile_without_refcounts
def _update_weights(
    rows: Ints,
    features: Ints,
    priors: Floats,
    labels: Ints,
    time: float,
    weights: Floats,
    weighted_updates: Floats,
) -> None:
    """Make a perceptron update at each of `rows` whose margin is below `_MARGIN`.

    `weighted_updates` accumulates each update times `time`, the fraction of training that is done,
    so subtracting it from the final `weights` gives their average.
    """
    for i in rows:
        score = priors[i]
        for feature in features[i]:
            score += weights[feature]
        if score * labels[i] < _MARGIN:
            for feature in features[i]:
                weights[feature] += labels[i]
                weighted_updates[feature] += labels[i] * time


def train_boundary_model(
    sentences: Sequence[list[Token]],
    variants: Sequence[list[Token]],
    abbreviations: Sequence[str],
    rng: np.random.Generator,
) -> BoundaryModel:
    """Train a model on consecutive `sentences`, whose forms have no whitespace but single spaces.

    While a sentence is scored, the dictionary has only the words of the other folds. Otherwise
    every word would be known, and the model would not learn to find new ones.

    Args:
        sentences: The gold tokens, which also fill the dictionary.
        variants: An augmented copy of each of `sentences`.
        abbreviations: More words for the dictionary.
        rng: The generator for the order of the sentences.
    """
    fold_size = -(-len(sentences) // _FOLD_COUNT)
    folds = list(batched(sentences, fold_size, strict=False))
    forms = [[*abbreviations, *(x.form for tokens in fold for x in tokens)] for fold in folds]
    model = BoundaryModel.make_untrained()
    model.dictionary = _build_dictionary(forms)
    model.joins_spaces = any(" " in form for fold in forms for form in fold)
    blocks = [
        (0xFF ^ 1 << index, *_encode_block(block, rng))
        for source in (sentences, variants)
        for index, fold in enumerate(batched(source, fold_size, strict=False))
        for block in batched(fold, _BLOCK_SENTENCE_COUNT, strict=False)
    ]
    weights, weighted_updates = np.zeros((2, _WEIGHT_COUNT), np.float32)
    order = np.concatenate([rng.permutation(len(blocks)) for _ in range(_EPOCH_COUNT)])
    for step, index in enumerate(order.tolist()):
        other_folds, chars, labels = blocks[index]
        features = np.empty((len(chars), FEATURE_COUNT), np.uint32)
        priors = score_boundaries(
            chars, model.dictionary, other_folds, model.joins_spaces, model.weights, features
        )
        rows = rng.permutation(np.flatnonzero(np.abs(priors) < CERTAIN))
        features = features.compress(rng.random(FEATURE_COUNT) >= _FEATURE_DROPOUT, axis=1)
        time = step / len(order)
        _update_weights(rows, features, priors, labels, time, weights, weighted_updates)
    model.weights = (weights - weighted_updates) * np.float32(1 - _FEATURE_DROPOUT)
    return BoundaryModel.from_state(model.to_state())
