"""A classifier for thousands of classes that scores only a few candidates for each word.

A context is a part of a word's spelling together with some of its tags. The candidates are the
classes that the word's contexts have in the dictionary. A candidate's score is the sum of:

- for each context, a weight that depends on the counts of the candidate and of the other classes;
- the product of the candidate's embedding and the word's vector from the encoder;
- for an edit rule, weights that depend on the counts of the resulting lemma and of its morphemes.

Training subtracts each word from the counts (leave-one-out), so that the weights suit new text.
"""

import zlib
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..layers.features import (
    FORM_SLOT,
    MAX_AFFIX_LENGTH,
    SHAPE_SLOT,
    SPELLING_SLOTS,
    compute_spelling_keys,
    encode_code_points,
)
from ..layers.linear import reject_backprop
from ..layers.rows import backprop_sum_rows
from ..layers.softmax import MASKED_SCORE, compute_cross_entropy
from ..layers.weights import Layer, add_grads, get_inference_cache, get_param, set_params
from ..runtime.compiler import compile_without_refcounts, to_int64
from ..types import Floats, Ints, Words
from .dictionary import Dictionary
from .edit_rules import LEMMA_BUCKET_COUNT, WILDCARD, EditRule, fold_case, hash_lemma

VECTOR_WIDTH = 32
_MAX_CANDIDATES = 12
_MAX_CONTEXT_CLASSES = 16
_MAX_VECTORS = 1024  # The rarer classes share the last one.
_MAX_LEMMA_HASHES = 8
_DECISIVE_ODDS = 40  # A few errors in the training data do not make a form ambiguous.
_BIN_STARTS = 1, 2, 3, 5, 9, 21, 61
_BIN_COUNT = len(_BIN_STARTS) + 1
_COUNT_BINS = np.searchsorted(_BIN_STARTS, np.arange(_BIN_STARTS[-1] + 1), side="right")
_CLASS_BITS, _BUCKET_BITS = 20, 18
_BUCKET_SHIFT = 64 - _CLASS_BITS - _BUCKET_BITS
_NO_TARGETS = np.zeros(0, np.int64)

_EXACT, _NO_SPELLING = SPELLING_SLOTS, SPELLING_SLOTS + 1
_PREFIX, _SUFFIX = 1, 1 + MAX_AFFIX_LENGTH  # The slot of an affix, minus its length.
_NO_TAGS, _UPOS, _FEATS = range(3)
_FORM_CONTEXTS = [(_EXACT, _FEATS), (FORM_SLOT, _UPOS)]
_AFFIX_CONTEXTS = [
    (_SUFFIX + 5, _UPOS),
    (_SUFFIX + 4, _UPOS),
    (_SUFFIX + 3, _UPOS),
    (_SUFFIX + 2, _FEATS),
    (_SUFFIX + 2, _UPOS),
    (_SUFFIX + 1, _FEATS),
    (_PREFIX + 5, _UPOS),
    (_PREFIX + 2, _UPOS),
    (_SUFFIX + 1, _UPOS),
    (SHAPE_SLOT, _FEATS),
    (_NO_SPELLING, _UPOS),
]
CONTEXTS = {
    "xpos": [*_FORM_CONTEXTS, *_AFFIX_CONTEXTS],
    "rule": [*_FORM_CONTEXTS, (FORM_SLOT, _NO_TAGS), *_AFFIX_CONTEXTS],
    "casing": [*_FORM_CONTEXTS, (_EXACT, _NO_TAGS), (SHAPE_SLOT, _UPOS)],
}
"""Each classifier's contexts, the most specific first. They index stored weights.

All those of XPOS include the UPOS, so the result is a pair that the treebank has.
"""


class WordInputs(NamedTuple):
    """The arrays from which the contexts of words are computed."""

    spelling_keys: Ints
    """(word_count, SPELLING_SLOTS + 2) with 0 for an affix that a word is too short for."""
    tag_keys: Ints
    """(word_count, 3) keys for no tags, for the UPOS, and for the UPOS with FEATS."""
    form_ids: Ints
    """(word_count,) indices into `code_starts`."""
    codes: Ints
    """The concatenated code points of the forms, after `fold_case`."""
    code_starts: Ints


def _hash_strings(values: Sequence[str]) -> Ints:
    checksums = [1 + zlib.crc32(value.encode("utf-8", "surrogatepass")) for value in values]
    return np.array(checksums, np.uint64) * np.uint64(0x9E3779B97F4A7C15)


_hash_tags = lru_cache(maxsize=16)(_hash_strings)


def _encode_folded_forms(forms: Sequence[str]) -> tuple[Ints, Ints]:
    return encode_code_points(list(map(fold_case, forms)))


def encode_words(words: Words) -> WordInputs:
    """Return the classifiers' input for the forms, UPOS and FEATS of `words`."""
    forms = words.forms
    exact = forms.compute_cached(_hash_strings)[forms.ids]
    upos, feats = (_hash_tags(tuple(x.values))[x.ids] for x in (words.upos, words.feats))
    spelling_keys = np.ones((len(words), SPELLING_SLOTS + 2), np.uint64)
    spelling_keys[:, :_EXACT] = forms.compute_cached(compute_spelling_keys).take(forms.ids, axis=0)
    spelling_keys[:, _EXACT] = exact + spelling_keys[:, FORM_SLOT]
    tag_keys = np.zeros((len(words), 3), np.uint64)
    tag_keys[:, _UPOS], tag_keys[:, _FEATS] = upos, upos + 3 * feats
    codes, code_starts = forms.compute_cached(_encode_folded_forms)
    return WordInputs(spelling_keys, tag_keys, forms.ids, codes, code_starts)


class _ContextTable(NamedTuple):
    """The classes of each context, sorted by the context's key and then by descending count."""

    keys: Ints
    """(row_count + 1,) ending with a sentinel."""
    rows: Ints
    """(row_count, 3) the class, its count, and the count of all classes in the context."""
    bucket_starts: Ints
    """The first row for each value of a key's high bits."""


def _build_context_table(dictionary: Dictionary, name: str, inputs: WordInputs) -> _ContextTable:
    """Count occurrences for a context with the whole form, and entries for the other contexts."""
    slots, conditions = np.array(CONTEXTS[name]).T
    classes, spelling_keys = dictionary.classes[name][:, None], inputs.spelling_keys[:, slots]
    is_present = (spelling_keys != 0) & (classes >= 0)
    context_keys = (spelling_keys ^ inputs.tag_keys[:, conditions]) >> _CLASS_BITS
    pair_keys = (context_keys << _CLASS_BITS | classes.astype(np.uint64))[is_present]
    weights = np.where(np.isin(slots, [_EXACT, FORM_SLOT]), dictionary.counts[:, None], 1)
    pair_keys, pair_ids = np.unique_inverse(pair_keys)
    counts = np.bincount(pair_ids, weights[is_present]).astype(np.int64)
    keys, classes = np.divmod(pair_keys, 1 << _CLASS_BITS)
    context_ids = np.cumsum(np.diff(keys, prepend=keys[:1]) != 0)
    totals = np.bincount(context_ids, counts)[context_ids]
    order = np.argsort((context_ids << 32) - counts, kind="stable")
    order = order[np.arange(len(keys)) - keys.searchsorted(keys) < _MAX_CONTEXT_CLASSES]
    keys = np.append(keys[order], np.uint64(2**64 - 1))
    rows = np.column_stack([classes, counts, totals])[order].astype(np.int32)
    bucket_keys = np.arange(1 << _BUCKET_BITS, dtype=np.uint64) << _BUCKET_SHIFT
    return _ContextTable(keys, rows, keys.searchsorted(bucket_keys).astype(np.int32))


class _RuleTable(NamedTuple):
    """The edit rules as `hash_lemma` takes them, and the dictionary's lemmas."""

    codes: Ints
    starts: Ints
    lemma_counts: Ints
    """The number of entries with a lemma or morpheme, by bucket. It is empty without rules."""


def _build_rule_table(dictionary: Dictionary, name: str, inputs: WordInputs) -> _RuleTable:
    rules = dictionary.rules if name == "rule" else [EditRule(WILDCARD)]
    codes, starts = encode_code_points([field for rule in rules for field in rule])
    table = _RuleTable(codes, starts, np.zeros(LEMMA_BUCKET_COUNT * (name == "rule"), np.uint8))
    if name == "rule":
        hashes = np.empty((_MAX_LEMMA_HASHES, 2), np.int64)
        _count_lemmas(*inputs[1:], dictionary.classes[name], *table, hashes)
    return table


class CandidateClassifier(Layer):
    """Maps `WordInputs` and (word_count, VECTOR_WIDTH) vectors to each word's best class.

    A word without candidates gets class 0. Training goes through `backprop_classes`.

    Args:
        name: The classes to choose: a key of `CONTEXTS`.
    """

    def __init__(self, name: str) -> None:
        params = {"vectors": None, "count_weights": None}
        super().__init__(name, _predict_classes, ["vectors"], params=params)
        self._contexts = np.array(CONTEXTS[name])
        self._tables: tuple[Ints, ...] = ()

    def set_dictionary(self, dictionary: Dictionary, inputs: WordInputs) -> None:
        """Count the contexts of `dictionary`, whose words `inputs` encodes."""
        self._tables = (
            *_build_context_table(dictionary, self.name, inputs),
            *_build_rule_table(dictionary, self.name, inputs),
        )

    def reset_weights(self, class_count: int) -> None:
        """Initialize the weights, so that the most frequent class of specific contexts wins."""
        counts = np.array([0, *_BIN_STARTS], np.float32)[:, None]
        weights = np.zeros((len(self._contexts) + 2, _BIN_COUNT, _BIN_COUNT))
        weights[:-2] = counts / (counts + counts.T + 1)
        weights[: len(_FORM_CONTEXTS)] *= 6
        vectors = np.zeros((min(class_count, _MAX_VECTORS), VECTOR_WIDTH))
        set_params(self, vectors=vectors, count_weights=weights.reshape(len(weights), -1))

    def score_candidates(
        self, inputs: WordInputs, H: Floats, vectors: Floats, targets: Ints
    ) -> tuple[Ints, Ints, Floats, Ints]:
        """Return the best classes, and the other outputs of `_score_candidates`."""
        shape = max(len(targets), 1), _MAX_CANDIDATES
        scores = np.empty(shape, np.float32)
        features = np.empty((*shape, len(self._contexts) + _MAX_LEMMA_HASHES), np.int64)
        if len(targets):
            scores[:], features[:] = MASKED_SCORE, -1
        outputs = np.empty(len(H), np.int64), np.empty(shape, np.int64), scores, features
        weights = get_param(self, "count_weights").ravel()
        hashes = np.empty((2, _MAX_LEMMA_HASHES, 2), np.int64)
        arguments: list[Any] = [*inputs, self._contexts, *self._tables]
        arguments += [weights, vectors, H, targets, hashes, *outputs]
        _score_candidates(*arguments)
        return outputs

    def backprop_classes(
        self, inputs: WordInputs, H: Floats, targets: Ints, scale: float
    ) -> tuple[float, Floats]:
        """Accumulate gradients. Return `scale` times the summed loss, and the gradient for `H`.

        A word is skipped if its entry in `targets` is -1, or is not among its candidates.
        """
        vectors, weights = get_param(self, "vectors"), get_param(self, "count_weights")
        _, classes, scores, features = self.score_candidates(inputs, H, vectors, targets)
        is_target = (classes == targets[:, None]) & (scores > MASKED_SCORE)
        rows = np.flatnonzero(is_target.any(axis=1) & (scores[:, 1] > MASKED_SCORE))
        loss, d_scores = compute_cross_entropy(scores[rows], is_target[rows].argmax(axis=1))
        d_scores *= scale
        indices, ranks = np.nonzero(scores[rows] > MASKED_SCORE)
        cells, d_cells = (rows[indices], ranks), d_scores[indices, ranks][:, None]
        vector_ids = np.minimum(classes[cells], len(vectors) - 1)
        d_weights, d_vectors, dH = map(np.zeros_like, (weights, vectors, H))
        backprop_sum_rows(d_weights.reshape(-1, 1), features[cells], d_cells)
        backprop_sum_rows(d_vectors, vector_ids[:, None], d_cells * H[cells[0]])
        backprop_sum_rows(dH, cells[0][:, None], d_cells * vectors[vector_ids])
        add_grads(self, vectors=d_vectors, count_weights=d_weights)
        return loss * scale, dH


def _predict_classes(
    model: CandidateClassifier, X: tuple[WordInputs, Floats], is_train: bool
) -> tuple[Ints, Callable]:
    vectors = get_inference_cache(model, lambda x: x.quantize_param("vectors").to_floats())
    return model.score_candidates(*X, vectors, _NO_TARGETS)[0], reject_backprop


@compile_without_refcounts
def _get_feature(level: int, count: int, other_count: int) -> int:
    """Return the index of the weight for two counts in row `level` of `count_weights`."""
    row = level * _BIN_COUNT + _COUNT_BINS[min(max(count, 0), len(_COUNT_BINS) - 1)]
    return row * _BIN_COUNT + _COUNT_BINS[min(other_count, len(_COUNT_BINS) - 1)]


@compile_without_refcounts
def _count_lemmas(
    tag_keys: Ints,
    form_ids: Ints,
    codes: Ints,
    code_starts: Ints,
    rules: Ints,
    rule_codes: Ints,
    rule_starts: Ints,
    lemma_counts: Ints,
    hashes: Ints,
) -> None:
    """Add the lemmas that `rules` (word_count,) give to `lemma_counts`. A rule of -1 is skipped."""
    for word in range(len(rules)):
        if rules[word] >= 0:
            form = codes[code_starts[form_ids[word]] : code_starts[form_ids[word] + 1]]
            salt = tag_keys[word, _UPOS]
            for i in range(hash_lemma(form, salt, rule_codes, rule_starts, rules[word], hashes)):
                lemma_counts[hashes[i, 0]] = min(lemma_counts[hashes[i, 0]], 254) + 1


@compile_without_refcounts
def _score_candidates(
    spelling_keys: Ints,
    tag_keys: Ints,
    form_ids: Ints,
    codes: Ints,
    code_starts: Ints,
    contexts: Ints,
    table_keys: Ints,
    table_rows: Ints,
    bucket_starts: Ints,
    rule_codes: Ints,
    rule_starts: Ints,
    lemma_counts: Ints,
    weights: Floats,
    vectors: Floats,
    H: Floats,
    targets: Ints,
    hashes: Ints,
    best: Ints,
    classes: Ints,
    scores: Floats,
    features: Ints,
) -> None:
    """Find and score each word's candidates, and write its best class to `best` (word_count,).

    Args:
        targets: In training, (word_count,) the classes to subtract from the counts; else empty.
        hashes: (2, hash_count, 2) scratch space for the lemmas of a candidate and of the target.
        classes: (word_count, max_candidate_count) written: the candidates. In inference, this
            array and the next two have one row, which is scratch space.
        scores: Written: their scores. A word that the first context decides has none.
        features: (word_count, max_candidate_count, context_count + hash_count) written: the
            indices of the `weights` in each score.
    """
    is_training, has_rules = len(targets) > 0, len(lemma_counts) > 0
    for word in range(len(best)):
        out, target = (word, targets[word]) if is_training else (0, -1)
        form = codes[code_starts[form_ids[word]] : code_starts[form_ids[word] + 1]]
        salt = tag_keys[word, _UPOS]
        best[word] = candidate_count = 0
        target_count = 0  # The count of `target` in the first context: 0 if the word is unknown.
        for level in range(len(contexts)):
            slot = contexts[level, 0]
            is_form = slot == _EXACT or slot == FORM_SLOT
            if spelling_keys[word, slot] == 0:
                continue
            key = spelling_keys[word, slot] ^ tag_keys[word, contexts[level, 1]]
            key >>= np.uint64(_CLASS_BITS)
            end = np.int64(bucket_starts[key >> np.uint64(_BUCKET_SHIFT)])
            while table_keys[end] < key:
                end += 1
            start = end
            while table_keys[end] == key:
                if level == 0 and table_rows[end, 0] == target:
                    target_count = table_rows[end, 1]
                end += 1
            is_counted = target_count == 1 or (target_count > 1 and is_form)
            for row in range(start, end):
                candidate = to_int64(table_rows[row, 0])
                count = table_rows[row, 1] - (is_counted and candidate == target)
                other_count = table_rows[row, 2] - is_counted - count
                if count == 0:
                    continue
                if level == 0 and count > _DECISIVE_ODDS * other_count:
                    best[word], candidate_count = candidate, -1
                    break
                rank = 0
                while rank < candidate_count and classes[out, rank] != candidate:
                    rank += 1
                if rank == classes.shape[1]:
                    continue
                if rank == candidate_count:
                    hash_count = target_hash_count = 0
                    if has_rules:
                        hash_count = hash_lemma(
                            form, salt, rule_codes, rule_starts, candidate, hashes[0]
                        )
                        if hash_count == 0:
                            continue
                        if target_count == 1:
                            target_hash_count = hash_lemma(
                                form, salt, rule_codes, rule_starts, target, hashes[1]
                            )
                    score, vector = np.float32(0), min(candidate, len(vectors) - 1)
                    for j in range(H.shape[1]):
                        score += H[word, j] * vectors[vector, j]
                    for i in range(hash_count):
                        lemma_count = to_int64(lemma_counts[hashes[0, i, 0]])
                        for j in range(target_hash_count):
                            lemma_count -= hashes[1, j, 0] == hashes[0, i, 0]
                        feature = _get_feature(len(contexts) + (i > 0), lemma_count, to_int64(0))
                        feature += min(hashes[0, i, 1], _BIN_COUNT - 1)
                        features[out, rank, len(contexts) + i] = feature
                        score += weights[feature]
                    classes[out, rank], scores[out, rank] = candidate, score
                    candidate_count += 1
                features[out, rank, level] = feature = _get_feature(level, count, other_count)
                scores[out, rank] += weights[feature]
            if candidate_count < 0:
                break
        best_rank = 0
        for rank in range(candidate_count):
            if scores[out, rank] > scores[out, best_rank] or rank == 0:
                best[word], best_rank = classes[out, rank], rank
