"""Pseudo-labels for self-training: the ensemble's trees, biased toward the translations' trees."""

from collections.abc import Sequence

import numpy as np

from ..combine.tree_distribution import TreeDistribution
from ..types import Column, Ints, Parse, Treebank, Words

_ARC_BONUS = 4.0  # Added to the log odds of a projected arc whose confidence is 1.
_LABEL_BONUS = 2.5
MIN_TRUSTED_PROBABILITY = 0.75
"""An arc is learned only if its marginal probability exceeds this."""


def find_aligned_rows(
    words: Words, translations: Words, links: Sequence[Sequence[tuple[int, int]]]
) -> Ints:
    """Convert each sentence pair's `links`, as `align` returns them, to rows.

    Returns:
        (word_count,) for each of `words`, the linked row in `translations`, or -1.
    """
    rows = np.full(len(words), -1)
    for start, other_start, pairs in zip(words.starts, translations.starts, links, strict=False):
        for i, j in pairs:
            rows[start + i] = other_start + j
    return rows


def project_parse(words: Words, translations: Words, parse: Parse, aligned_rows: Ints) -> Parse:
    """Project the tags, and the arcs whose two ends are aligned (Hwa et al. 2005).

    Args:
        words: The sentences to project onto.
        translations: Their translations.
        parse: The parse of `translations`, with tags and calibrated confidence.
        aligned_rows: (word_count,) the result of `find_aligned_rows`.

    Returns:
        A partial parse of `words`. A word with no projected arc has head 0 and confidence 0, and
        an unaligned word also has absent tags and no `translated` form.
    """
    assert parse.calibrated is not None and parse.tags
    is_aligned, absent = aligned_rows >= 0, Column.make_absent(len(words))
    positions = np.full(len(translations), -1)
    positions[aligned_rows[is_aligned]] = words.positions[is_aligned]
    head_rows = translations.sentence_offsets + parse.heads - 1
    heads = np.where(parse.heads > 0, positions[head_rows], 0)[aligned_rows]
    has_arc = is_aligned & (heads >= 0)
    forms = translations.forms.take(aligned_rows).where(is_aligned, absent)
    tags = {name: x.take(aligned_rows).where(is_aligned, absent) for name, x in parse.tags.items()}
    deps, confidence = parse.deps.take(aligned_rows), parse.calibrated.head[aligned_rows] * has_arc
    return Parse(heads * has_arc, deps, confidence, tags=tags, translated=forms)


def generate_pseudo_labels(
    trees: TreeDistribution, tagged: Parse, projected: Parse | None
) -> Treebank:
    """Decode training trees, with a loss mask that selects the probable arcs.

    Args:
        trees: The ensemble's distribution over the trees of some words.
        tagged: A parse that supplies the words' tags.
        projected: The result of `project_parse`, if any. Its arcs and labels get a bonus.
    """
    words, tags = trees.words, tagged.tags
    if projected is None:
        heads, deps = trees.best_heads, trees.get_best_parse().deps
    else:
        assert projected.confidence is not None
        trees = trees.with_head_bonuses(projected.heads, _ARC_BONUS * projected.confidence)
        heads, (names, ids, scores) = trees.best_heads, trees.best_labels
        agreement = (projected.heads == heads) * projected.confidence
        is_projected_label = ids == projected.deps.get_ids_in(names)[:, None]
        bonuses = _LABEL_BONUS * agreement[:, None] * is_projected_label
        deps = Column(names, ids[np.arange(len(ids)), (scores + bonuses).argmax(axis=1)])
        # Where the translation has the same labelled arc, its UPOS is very probably correct.
        has_same_arc = (agreement > 0) & deps.match_column(projected.deps)
        is_retagged = has_same_arc & ~projected.tags["upos"].match_column(tags["upos"])
        tags = {name: projected.tags[name].where(is_retagged, x) for name, x in tags.items()}
    loss_mask = trees.compute_marginals(heads[:, None].copy())[:, 0] > MIN_TRUSTED_PROBABILITY
    return Treebank(words.replace_tags(tags), Parse(heads, deps, loss_mask=loss_mask))
