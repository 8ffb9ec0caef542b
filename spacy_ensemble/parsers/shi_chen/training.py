"""Training: probabilities from counts, and weights from held-out sentences."""

from collections import Counter

import numpy as np

from ...batching import MAX_SENTENCE_LENGTH
from ...errors import InputError
from ...formats.arrays import read_gold, read_words
from ...formats.reader import read_conll
from ...trees.validity import are_trees
from ...types import Column, Floats, Treebank, Words
from ..member import require_tags
from .batch import Batch, split_sentence_indices
from .grammar import Grammar
from .relabel import refine_de_labels, strip_refinement
from .weights import BeamHistory, fit_weights

HELD_OUT_INTERVAL = 10
"""By default, one sentence in this many is held out."""
MAX_HELD_OUT_WORDS = 20_000
"""More held-out words barely improve the weights."""
FIT_ROUNDS = 2
FIT_BEAM_SIZE = 16
"""The beam size with which the weights are fitted."""


def require_upos(words: Words) -> None:
    """Raise an InputError if any of `words` lacks a UPOS tag."""
    require_tags(words, "shi_chen_parser reads tags")


def filter_trainable_trees(treebank: Treebank, source_name: str) -> Treebank:
    """Return the sentences of `treebank` that are trees and within the length limit.

    Raises:
        InputError: If there are none, with `source_name` in the message; or if UPOS is missing.
    """
    words, gold = treebank
    is_trainable = are_trees(gold.heads, words.starts) & (words.lengths <= MAX_SENTENCE_LENGTH)
    if not is_trainable.any():
        raise InputError(
            f"{source_name} has no tree with one root and up to {MAX_SENTENCE_LENGTH} words"
        )
    treebank = treebank.select_sentences(np.flatnonzero(is_trainable))
    require_upos(treebank.words)
    return treebank


def read_trees(path: str) -> Treebank:
    """Read the trainable trees of the CoNLL file at `path`, or raise an InputError."""
    sentences = list(read_conll(path))
    if not sentences:
        raise InputError(f"{path}: the file has no trees")
    return filter_trainable_trees(Treebank(read_words(sentences), read_gold(sentences)), path)


def find_labels(treebank: Treebank, refines_de: bool) -> list[str]:
    """Return `Grammar.labels` for `treebank`, with the refined labels of 的 if `refines_de`."""
    words, gold = treebank
    deps = refine_de_labels(words, gold) if refines_de else gold.deps
    root = Counter(deps.take(np.flatnonzero(gold.heads == 0)).strings()).most_common(1)[0][0]
    counts = Counter(deps.take(np.flatnonzero(gold.heads)).strings())
    labels = [label for label, _ in counts.most_common() if strip_refinement(label) != root]
    labels = list(dict.fromkeys([*labels, *map(strip_refinement, labels)]))
    return ["", root, *(labels or ["dep"]), ""]


def train_grammar(grammar: Grammar, treebank: Treebank, held_out: Treebank | None) -> None:
    """Train `grammar` in place: probabilities on `treebank`, and weights on `held_out`.

    If `held_out` is None, a part of `treebank` is held out until the weights are fitted.
    """
    if held_out is not None:
        grammar.fit_counts(treebank)
        _fit_held_out_weights(grammar, held_out)
        return
    sentences = np.arange(len(treebank.words.lengths))
    interval = max(HELD_OUT_INTERVAL, -(-len(treebank.words) // MAX_HELD_OUT_WORDS))
    # Hold out contiguous blocks, as adjacent sentences have one source and the same rare words.
    block_size = min(max(len(sentences) // 100, 1), 20)
    is_held_out = sentences // block_size % interval == 1
    if is_held_out.any():
        grammar.fit_counts(treebank.select_sentences(sentences[~is_held_out]))
        _fit_held_out_weights(grammar, treebank.select_sentences(sentences[is_held_out]))
    grammar.fit_counts(treebank)


def _fit_held_out_weights(grammar: Grammar, held_out: Treebank) -> None:
    """Alternate search and fitting. Each fit uses the beams of all rounds so far."""
    batches = split_sentence_indices(held_out.words)
    golds = [grammar.encode_trees(*held_out.select_sentences(batch)) for batch in batches]
    pairs = [(Batch(grammar, gold.words), gold) for gold in golds]
    tags = Column.from_parts([batch.tags for batch, _ in pairs])
    gaps = np.concatenate([batch.compute_head_gaps(gold) for batch, gold in pairs])
    grammar.head_gaps = _compute_means_by_tag(tags, gaps)
    bias_index = len(grammar.functions)
    prior = weights = np.insert(grammar.weights, bias_index, grammar.unattached_bias)
    histories: list[BeamHistory] = []
    for _ in range(FIT_ROUNDS):
        for batch, gold in pairs:
            histories += batch.collect_beams(FIT_BEAM_SIZE, gold)
        weights = fit_weights(histories, weights, prior)
        grammar.unattached_bias = float(weights[bias_index])
        grammar.weights = np.delete(weights, bias_index)


def _compute_means_by_tag(tags: Column, gaps: Floats) -> dict[str, list[float]]:
    """Return each tag's mean of `gaps`, shrunk towards the overall mean, whose key is ""."""
    mean = gaps.mean(axis=0)
    sums = np.tile(mean, (len(tags.values), 1))
    np.add.at(sums, tags.ids, gaps)
    means = sums / (np.bincount(tags.ids, minlength=len(sums))[:, None] + 1)
    return {"": mean.tolist(), **dict(zip(tags.values, means.tolist(), strict=True))}
