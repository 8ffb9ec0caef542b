"""Training two directional word-alignment models jointly, by expectation maximization."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from ..types import Column, Floats, compute_offsets
from .cooccurrence import Cooccurrences
from .lexicon import Lexicon
from .posteriors import compute_jump_weights, multiply_posteriors
from .translator import normalize_text, strip_diacritics

MAX_ALIGNMENT_LENGTH = 200
"""The maximum length of an aligned sentence, in tokens."""

_MODEL_1_ITERATIONS = 3
_ITERATIONS = 5  # The iterations after those of Model 1 use the HMM.
_BATCH_CELLS = 250_000
_STEM_LENGTH = 5
_COGNATE_PREFIX_LENGTH = 4
_SMOOTHING = 1e-4
_COUNT_EXPONENT = 0.85  # At 1, the plain product, an article converges to a single translation.

Tokens = Sequence[str]


def strip_clitic_hyphen(word: str) -> str:
    """Return the clitic in `word` without its hyphen, as "il" for "-t-il", or else `word`."""
    return word.rpartition("-")[2] if word[:1] == "-" and word[-1].isalpha() else word


def _extract_stem(word: str) -> str:
    """Return a case-folded prefix of `word`, so that inflected forms pool their counts."""
    return strip_clitic_hyphen(normalize_text(word)).casefold()[:_STEM_LENGTH]


class _StemCorpus:
    """One language's sentences: each token's stem in `ids`, and the sentences' `starts`."""

    def __init__(self, sentences: Sequence[Tokens]) -> None:
        words = Column.of(word for sentence in sentences for word in sentence)
        stems = Column.of(map(_extract_stem, words.values))
        self.id_by_stem = {stem: i for i, stem in enumerate(stems.values)}
        self.ids = stems.ids.astype(np.int32)[words.ids]
        self.starts = compute_offsets([len(sentence) for sentence in sentences])

    def estimate_null_emissions(self, link_counts: Floats) -> Floats:
        """Return each token's probability given the null word, from each stem's `link_counts`."""
        unlinked_counts = np.maximum(np.bincount(self.ids) - link_counts, 0) + 0.01
        return (unlinked_counts / unlinked_counts.sum())[self.ids]


def _compute_prior_counts(
    left: _StemCorpus, right: _StemCorpus, cooccurrences: Cooccurrences, lexicon: Lexicon | None
) -> Floats:
    """Return a pseudo-count per stem pair: 0.5 for cognates, plus 1 for entries of `lexicon`."""
    stems = [*left.id_by_stem, *right.id_by_stem]
    prefixes = Column.of(strip_diacritics(stem)[:_COGNATE_PREFIX_LENGTH] for stem in stems)
    left_prefixes, right_prefixes = np.split(prefixes.ids.astype(np.int32), [len(left.id_by_stem)])
    is_cognate = left_prefixes[cooccurrences.rows] == right_prefixes[cooccurrences.columns]
    listed_pairs = [
        (row, column)
        for word, candidates in (lexicon.entries if lexicon else {}).items()
        if " " not in word and (row := left.id_by_stem.get(_extract_stem(word))) is not None
        for text, _, _ in candidates
        if " " not in text and (column := right.id_by_stem.get(_extract_stem(text))) is not None
    ]
    prior = is_cognate * np.float16(0.5)  # Multiples of 0.5 are exact in float16.
    prior[cooccurrences.find_indices(listed_pairs)] += 1
    return prior


def iter_link_scores(
    pairs: Sequence[tuple[Tokens, Tokens]], lexicon: Lexicon | None
) -> Iterator[Floats]:
    """Train on `pairs`, with `lexicon` as a prior, and yield the scores of each pair's links.

    Every sentence must have 1 to `MAX_ALIGNMENT_LENGTH` tokens. Posteriors are held in memory for
    about `_BATCH_CELLS` cells at a time.

    Yields:
        (left_length * right_length,) products of the two directions' posteriors, row-major.
    """
    left, right = map(_StemCorpus, zip(*pairs, strict=True))
    cooccurrences = Cooccurrences((left.ids, right.ids), (left.starts, right.starts))
    cell_starts = cooccurrences.cell_starts
    prior = _compute_prior_counts(left, right, cooccurrences, lexicon)
    batch_starts = cell_starts.searchsorted(np.arange(0, cell_starts[-1], _BATCH_CELLS))
    batch_bounds = np.unique([*batch_starts, len(cell_starts) - 1]).tolist()

    counts: Floats = np.zeros(len(prior))
    for iteration in range(_ITERATIONS):
        left_sums, right_sums = cooccurrences.sum_by_stem(counts)
        nulls = left.estimate_null_emissions(left_sums), right.estimate_null_emissions(right_sums)
        numerators = counts
        numerators += prior if iteration else np.multiply(prior, 0.01, dtype=np.float64)
        left_sums, right_sums = cooccurrences.sum_by_stem(numerators)
        numerators += _SMOOTHING
        denominators = (
            (left_sums + _SMOOTHING * len(right.id_by_stem))[left.ids],
            (right_sums + _SMOOTHING * len(left.id_by_stem))[right.ids],
        )
        is_hmm = iteration >= _MODEL_1_ITERATIONS
        jumps = compute_jump_weights(MAX_ALIGNMENT_LENGTH) if is_hmm else np.empty(0)
        counts = np.zeros(len(prior))
        for start, end in pairwise(batch_bounds):
            cells = cooccurrences.cells[cell_starts[start] : cell_starts[end]]
            starts = left.starts[start : end + 1], right.starts[start : end + 1]
            products = np.empty(len(cells))
            multiply_posteriors(cells, numerators, denominators, nulls, starts, jumps, products)
            if iteration + 1 < _ITERATIONS:
                np.add.at(counts, cells, products**_COUNT_EXPONENT)
            else:
                yield from np.split(products, cell_starts[start + 1 : end] - cell_starts[start])
