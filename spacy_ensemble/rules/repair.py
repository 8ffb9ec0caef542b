"""Repairing the sentences of a parse that break rules, with their confidence and n-best lists."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..batching import MAX_SENTENCE_LENGTH
from ..combine.combiner import Combiner, build_tree_distribution
from ..combine.tree_distribution import TreeDistribution
from ..trees.validity import are_trees
from ..types import Alternative, Column, Confidence, Ints, Parse, Words
from .edits import list_arc_options, list_tag_options
from .kernels import Edits, choose_edits, count_violations
from .rule_set import RuleSet


def repair_parse(
    rules: RuleSet,
    parse: Parse,
    words: Words,
    member_parses: Sequence[Parse],
    combiner: Combiner,
    nbest: int | None = None,
) -> Parse:
    """Return `parse` with the cheapest changes to heads, labels and tags that satisfy `rules`.

    Fixed arcs and tags are never changed, nor are sentences over the length limit.

    Args:
        rules: The rules.
        parse: Trees with tags. Without a `tag_scorer`, UPOS and FEATS cannot change.
        words: Its words as the members saw them, with their constraints.
        member_parses: The parses that were combined, in one label set.
        combiner: Scores the arcs, and calibrates the confidence in the repaired trees.
        nbest: The requested length of the lists in `parse.nbest`.
    """
    _, involved = count_violations(rules.encode_trees(words, parse, parse.tags))
    if not np.count_nonzero(involved):
        return parse
    involved *= words.sentence_lengths <= MAX_SENTENCE_LENGTH
    if not len(sentences := np.flatnonzero(np.add.reduceat(involved, words.starts[:-1]))):
        return parse
    rows = words.get_rows(sentences)
    distribution = build_tree_distribution(
        [replace(member, tags={}).take(rows) for member in member_parses],
        words.select_sentences(sentences),
        combiner.weights,
    )
    original = Parse(parse.heads, parse.deps, tags=parse.tags, tag_scorer=parse.tag_scorer)
    original = original.take(rows)
    repaired = _edit_words(rules, original, distribution, np.flatnonzero(involved[rows]))

    parse = replace(
        parse,
        heads=_put_rows(parse.heads, rows, repaired.heads),
        deps=parse.deps.put(rows, repaired.deps),
        tags={name: column.put(rows, repaired.tags[name]) for name, column in parse.tags.items()},
    )
    if parse.calibrated is not None:
        confidence = combiner.calibration.predict_confidence(distribution, repaired)
        pairs = zip(parse.calibrated, confidence, strict=True)
        parse = replace(parse, calibrated=Confidence(*(_put_rows(x, rows, y) for x, y in pairs)))
    if nbest and parse.nbest is not None:
        lists = _repair_nbest_lists(distribution, original, repaired, nbest)
        word_lists = np.fromiter(lists, object).repeat(distribution.words.lengths)
        parse = replace(parse, nbest=_put_rows(parse.nbest, rows, word_lists))
    return parse


def _put_rows(array: np.ndarray, rows: Ints, values: np.ndarray) -> np.ndarray:
    array = array.copy()
    array[rows] = values
    return array


def _edit_words(rules: RuleSet, parse: Parse, distribution: TreeDistribution, rows: Ints) -> Parse:
    """Return `parse` after the search has changed the words at `rows`."""
    words, indices = distribution.words, np.arange(len(rows))
    heads, labels, arc_costs = list_arc_options(distribution, parse, rows)
    tags, tag_ids, tag_costs = list_tag_options(rules, parse, words, rows)
    deps = Column(labels.values, parse.deps.get_ids_in(labels.values))
    trees = rules.encode_trees(words, Parse(parse.heads, deps), parse.tags)
    head_rows = np.where(heads > 0, words.sentence_offsets[rows, None] + heads - 1, -1)
    properties = rules.encode_tags(tags)[tag_ids]
    choices = np.zeros((len(rows), 2), np.int64)
    options = rows, head_rows, labels.ids, arc_costs, properties, tag_costs, choices
    choose_edits(trees, Edits(*map(np.ascontiguousarray, options)))
    chosen_tags = tag_ids[indices, choices[:, 1]]
    return Parse(
        _put_rows(parse.heads, rows, heads[indices, choices[:, 0]]),
        Column(labels.values, trees.labels),
        tags={name: x.put(rows, tags[name].take(chosen_tags)) for name, x in parse.tags.items()},
    )


def _repair_nbest_lists(
    distribution: TreeDistribution, original: Parse, repaired: Parse, k: int
) -> list[list[Alternative]]:
    """Return each sentence's `k` best trees, as changes to `repaired`.

    A tree with all the arcs of `original` that were repaired gets the same repair, unless that
    makes a cycle. Trees that become equal are merged, and their probabilities are added.
    """
    words, lists = distribution.words, []
    is_changed = (original.heads != repaired.heads) | ~original.deps.match_column(repaired.deps)
    old_arcs = list(zip(original.heads.tolist(), original.deps.strings(), strict=True))
    # At most two trees become equal, so 2 * k trees leave at least k.
    for s, trees in enumerate(distribution.decode_k_best(2 * k, repaired)):
        start, end = words.starts[s : s + 2].tolist()
        changed_words = np.flatnonzero(is_changed[start:end]).tolist()
        removed_arcs = {(word, *old_arcs[start + word]) for word in changed_words}
        probabilities: dict[tuple, float] = defaultdict(float)
        for probability, changes in trees:
            arcs = tuple(changes)
            if removed_arcs.issubset(arcs):
                remaining = tuple(arc for arc in arcs if arc not in removed_arcs)
                heads = repaired.heads[start:end].copy()
                for word, head, _ in remaining:
                    heads[word] = head
                arcs = remaining if are_trees(heads, np.array([0, end - start]))[0] else arcs
            probabilities[arcs] += probability
        (first, first_probability), *others = probabilities.items()
        others.sort(key=lambda pair: -pair[1])
        ranked = [(first, first_probability), *others][:k]
        lists.append([(min(p, first_probability, 1.0), list(arcs)) for arcs, p in ranked])
    return lists
