"""Data augmentation that imitates word-by-word translations from other languages."""

from dataclasses import replace

import numpy as np

from ..relations import strip_subtype
from ..trees.validity import compute_depths
from ..types import ABSENT, Column, Floats, Ints, Treebank

# Groups of UD and Stanford labels whose dependents change sides together, with the probability.
_FLIP_PROBABILITIES = {
    "amod": 0.6,
    "obj dobj iobj obl advmod xcomp acomp attr adpmod": 0.5,
    "aux auxpass cop": 0.25,
    "nsubj nsubjpass": 0.15,
    "nmod": 0.03,
    "case": 0.02,
}
_COMPLEMENTS, _AUXILIARIES, _SUBJECTS = 1, 2, 3
_GROUP_BY_LABEL = {
    label: i for i, labels in enumerate(_FLIP_PROBABILITIES) for label in labels.split()
}
_WORD_REPLACEMENT_RATE, _FEATS_DROP_RATE = 0.2, 0.5


def augment_word_order(batch: Treebank, probability: float, rng: np.random.Generator) -> Treebank:
    """Return the trees of `batch`, with some sentences reordered and some words replaced.

    Args:
        batch: The training sentences. Those that are actual translations do not change.
        probability: The probability that a sentence is reordered.
        rng: The random generator.
    """
    words, gold = batch
    is_native = words.originals.match_value(ABSENT) if words.originals else True
    is_reordered = (rng.random(len(words.lengths)) < probability).repeat(words.lengths) & is_native
    head_rows = np.where(gold.heads > 0, words.sentence_offsets + gold.heads - 1, -1)
    positions = linearize_trees(
        gold.heads, words.starts, _sample_sibling_keys(batch, head_rows, rng)
    )
    positions = np.where(is_reordered, positions, words.positions)
    rows = np.argsort(words.sentence_offsets + positions)
    heads = np.where(head_rows < 0, 0, positions[head_rows])

    # A translation seldom agrees with its neighbours, and tag sets differ in their features.
    categories = words.upos.ids * len(gold.deps.values) + gold.deps.ids
    substitutes = np.empty(len(words), np.int64)
    substitutes[np.argsort(categories, kind="stable")] = np.lexsort(
        (rng.random(len(words)), categories)
    )
    is_replaced = is_native & (rng.random(len(words)) < _WORD_REPLACEMENT_RATE)
    sources = np.where(is_replaced, substitutes, np.arange(len(words)))
    tags = {name: column.take(sources) for name, column in words.tags.items()}
    words = replace(words.replace_tags(tags), forms=words.forms.take(sources))
    gold = replace(gold, heads=heads, head_options=None)
    return Treebank(words.take(rows, words.starts), gold.take(rows))


def drop_random_feats(batch: Treebank, rng: np.random.Generator) -> Treebank:
    """Return `batch` without the FEATS of some sentences and words, which `rng` selects."""
    words = batch.words
    keep_mask = (rng.random(len(words.lengths)) > _FEATS_DROP_RATE).repeat(words.lengths)
    keep_mask &= rng.random(len(words)) > _FEATS_DROP_RATE / 2
    feats = words.feats.where(keep_mask, Column.make_absent(len(words)))
    return batch._replace(words=replace(words, feats=feats))


def _sample_sibling_keys(batch: Treebank, head_rows: Ints, rng: np.random.Generator) -> Floats:
    """Return (word_count,) each word's sort key among its siblings. The head has the key 0."""
    words, gold = batch
    keys = (words.positions - gold.heads).astype(np.float64)
    groups = np.array([_GROUP_BY_LABEL.get(strip_subtype(x).lower(), -1) for x in gold.deps.values])
    groups = groups[gold.deps.ids]
    # The order in a noun phrase holds for a sentence, and that in a clause for one head.
    in_clause = (groups >= _COMPLEMENTS) & (groups <= _SUBJECTS)
    draws = rng.random((len(words), len(_FLIP_PROBABILITIES)))
    group_draws = draws[np.where(in_clause, head_rows, words.sentence_offsets), groups]
    probabilities = np.array(list(_FLIP_PROBABILITIES.values()))
    is_flipped = (groups >= 0) & (group_draws < probabilities[groups])
    jitter = rng.random(len(words)) / 2
    left_keys = np.where(groups == _COMPLEMENTS, jitter - 1, jitter - 0.5)
    other_keys = np.where(is_flipped & (groups > _COMPLEMENTS), jitter, keys)
    keys = np.where(is_flipped & (keys > 0), left_keys, other_keys)
    # Where the complements of a verb precede it, an inverted subject precedes them.
    verb_last = draws[head_rows, _COMPLEMENTS] < probabilities[_COMPLEMENTS]
    has_auxiliary = np.isin(head_rows, head_rows[(groups == _AUXILIARIES) & ~is_flipped])
    keys[is_flipped & (groups == _SUBJECTS) & verb_last & has_auxiliary] = -0.9999
    return keys


def linearize_trees(heads: Ints, starts: Ints, keys: Floats) -> Ints:
    """Return (word_count,) each word's 1-based position in a projective order of its tree.

    Args:
        heads: (word_count,) 1-based heads; 0 is the root.
        starts: (sentence_count + 1,) sentence offsets.
        keys: (word_count,) each word's sort key among its siblings, where their head has the key 0.
    """
    word_count, depth = len(heads), compute_depths(heads, starts)
    word_rows = np.arange(word_count)
    head_rows = np.where(heads > 0, starts[:-1].repeat(np.diff(starts)) + heads - 1, word_rows)
    levels = [np.flatnonzero(depth == level) for level in range(2, depth.max() + 1)]
    sizes = np.ones(word_count, np.int64)
    for rows in reversed(levels):
        np.add.at(sizes, head_rows[rows], sizes[rows])
    # A family has an entry for the head itself, and one for each dependent's whole subtree.
    family_ids = np.concatenate([word_rows, head_rows])
    widths = np.concatenate([np.ones(word_count, np.int64), sizes * (heads > 0)])
    order = np.lexsort((np.concatenate([np.zeros(word_count), keys]), family_ids))
    offsets = np.empty(2 * word_count, np.int64)
    offsets[order] = widths[order].cumsum() - widths[order]
    offsets -= (sizes.cumsum() - sizes)[family_ids]
    left_edges = np.zeros(word_count, np.int64)
    for rows in levels:
        left_edges[rows] = left_edges[head_rows[rows]] + offsets[word_count + rows]
    return left_edges + offsets[:word_count] + 1
