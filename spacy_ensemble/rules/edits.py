"""The other arcs and tags that a word could have, with their costs under the model's scores."""

from itertools import starmap

import numpy as np

from ..combine.tree_distribution import TreeDistribution
from ..types import ABSENT, Column, Floats, Ints, Parse, Tags, Words, concatenate_tags
from .kernels import WORD_COLUMN
from .rule_set import RuleSet

_LISTED_HEAD_COUNT = 4
_TAG_CLASS_COUNT = 4
_FALLBACK_LABELS = "punct", "dep"  # One of these suits any UPOS.
_MAX_TAG_COST = 7.0
_LEMMA_COST = 4.0
_DISTANCE_COST = 1e-3


def list_arc_options(
    distribution: TreeDistribution, parse: Parse, rows: Ints
) -> tuple[Ints, Column, Floats]:
    """List arcs for the words at `rows`. The first is that of `parse`, and the rest go by cost.

    The heads are the most probable ones, and as a last resort the grandparent and the adjacent
    words. The root keeps its arc, and so does a word whose arc is fixed.

    Returns:
        The heads, the labels and the costs, each (len(rows), option_count).
    """
    words, old_heads = distribution.words, parse.heads[rows, None]
    candidates, scores = distribution.candidates[rows], distribution.scores[rows]
    positions, offsets = words.positions[rows, None], words.sentence_offsets[rows, None]
    listed = np.take_along_axis(candidates, np.argsort(-scores, 1, kind="stable"), 1)
    nearby = [parse.heads[offsets + old_heads - 1], positions - 1, positions + 1]
    heads = np.hstack([old_heads, listed[:, :_LISTED_HEAD_COUNT], *nearby])
    is_allowed = (heads > 0) & (heads <= words.sentence_lengths[rows, None]) & (old_heads > 0)
    is_allowed &= ~np.tril(heads[:, :, None] == heads[:, None], -1).any(axis=2)
    is_allowed &= (heads == old_heads) | (distribution.fixed[rows, None] < 0)
    head_scores = ((heads[:, :, None] == candidates[:, None]) * scores[:, None]).sum(axis=2)
    head_scores -= _DISTANCE_COST * abs(heads - positions)

    cells = is_allowed.nonzero()
    names, ids, label_scores = distribution.score_labels(heads[cells], rows[cells[0]])
    labels = list(dict.fromkeys([*names, *parse.deps.values, *_FALLBACK_LABELS]))
    fallback_scores = np.zeros((len(ids), len(_FALLBACK_LABELS)))
    if words.fixed is not None:
        fallback_scores[~words.fixed.deps.take(rows[cells[0]]).match_value(ABSENT)] = -np.inf
    fallback_ids = np.tile([labels.index(x) for x in _FALLBACK_LABELS], (len(ids), 1))
    shape = *heads.shape, ids.shape[1] + len(_FALLBACK_LABELS)
    label_ids, costs = np.zeros(shape, np.int64), np.full(shape, np.inf)
    label_ids[cells] = np.hstack([Column(names, ids).get_ids_in(labels), fallback_ids])
    costs[cells] = label_scores[:, :1] - np.hstack([label_scores, fallback_scores])
    costs += (head_scores[:, :1] - head_scores)[:, :, None]

    order = np.argsort(costs.reshape(len(rows), -1), axis=1, kind="stable")
    old_values = old_heads, parse.deps.get_ids_in(labels)[rows], np.zeros(len(rows))
    heads, label_ids, costs = (
        np.column_stack([old, np.take_along_axis(new.reshape(len(rows), -1), order, 1)])
        for old, new in zip(old_values, (heads.repeat(shape[2]), label_ids, costs), strict=True)
    )
    return heads, Column(labels, label_ids), costs


def list_tag_options(
    rules: RuleSet, parse: Parse, words: Words, rows: Ints
) -> tuple[Tags, Ints, Floats]:
    """List tags for the words at `rows`. The first option is that of `parse`.

    The others have another UPOS or FEATS, and then a corrected lemma.

    Returns:
        The tags of all options; (len(rows), option_count) indices into them; and costs of the same
        shape, with inf for an unused option.
    """
    tags = _take_tags(parse.tags, rows)
    ids, costs = np.arange(len(rows))[:, None], np.zeros((len(rows), 1))
    scorer = parse.tag_scorer
    if scorer is not None and len(scorer.morphology.pairs["upos"]):
        pair_ids, pair_costs = _rank_pairs(rules, parse, words, rows)
        cells = np.isfinite(pair_costs).nonzero()
        if len(option_rows := rows[cells[0]]):
            options = _take_tags(scorer.morphology.pairs, pair_ids[cells])
            option_words = words.take(option_rows, np.array([0, len(option_rows)])).replace_tags(
                options
            )
            options |= scorer.take(option_rows).predict_dependent_tags(option_words)
            # A column that only another package's member predicts stays as it is.
            tags = concatenate_tags([tags, _take_tags(parse.tags, option_rows) | options])
            pair_ids[cells] = len(rows) + np.arange(len(option_rows))
            ids = np.hstack([ids, np.where(pair_costs < np.inf, pair_ids, 0)])
            costs = np.hstack([costs, pair_costs])
    if "lemmas" in tags:
        strings = zip(tags["upos"].strings(), tags["lemmas"].strings(), strict=True)
        parts, cost_parts = [tags], [costs]
        for lemmas in zip(*starmap(rules.list_lemma_corrections, strings), strict=True):
            parts.append(tags | {"lemmas": Column.of(lemmas)})
            is_same = parts[-1]["lemmas"].match_column(tags["lemmas"])
            cost_parts.append(np.where(is_same[ids], np.inf, costs + _LEMMA_COST))
        ids = np.hstack([ids + i * len(tags["upos"]) for i in range(len(parts))])
        tags, costs = concatenate_tags(parts), np.hstack(cost_parts)
    return tags, ids, costs


def _rank_pairs(rules: RuleSet, parse: Parse, words: Words, rows: Ints) -> tuple[Ints, Floats]:
    """Return (len(rows), _TAG_CLASS_COUNT) other (UPOS, FEATS) pairs, and their costs or inf.

    Each is the best of a class that `rules` distinguish from the others. If the present tags do
    not suit the word's label, the first pair does, however improbable it is.
    """
    pairs, indices = parse.tag_scorer.morphology.pairs, np.arange(len(rows))
    scores = parse.tag_scorer.take(rows).score_pairs(
        words.fixed_upos and words.fixed_upos.take(rows)
    )
    classes = rules.encode_tags(pairs)
    old_classes = rules.encode_tags({name: parse.tags[name].take(rows) for name in pairs})
    # A fixed tag that the treebank lacks leaves every score at -inf.
    gaps = np.nan_to_num(scores.max(axis=1, keepdims=True), neginf=0) - scores
    masks = rules.build_table(parse.deps.values)[parse.deps.ids[rows], WORD_COLUMN]
    suitable_gaps = np.where(classes & masks[:, None], np.inf, gaps)
    pair_ids = [best := suitable_gaps.argmin(axis=1)]
    costs = [np.where(old_classes & masks, suitable_gaps[indices, best], np.inf)]
    excluded_classes = old_classes
    for _ in range(_TAG_CLASS_COUNT - 1):
        np.putmask(gaps, classes == excluded_classes[:, None], np.inf)
        pair_ids.append(best := gaps.argmin(axis=1))
        costs.append(np.where(gaps[indices, best] < _MAX_TAG_COST, gaps[indices, best], np.inf))
        excluded_classes = classes[best]
    return np.column_stack(pair_ids), np.column_stack(costs).astype(np.float64)


def _take_tags(tags: Tags, rows: Ints) -> Tags:
    return {name: column.take(rows) for name, column in tags.items()}
