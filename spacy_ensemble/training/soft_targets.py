"""An ensemble's arc probabilities as training targets (Kuncoro et al. 2016)."""

from dataclasses import replace

import numpy as np

from ..combine.combiner import build_tree_distribution
from ..combine.labels import check_schemes, reconcile_labels
from ..engine import Decoding
from ..pipes.ensemble import EnsembleParser
from ..types import Column, Ints, Options, Parse, Treebank, Words

GOLD_WEIGHT = 0.5
"""The weight of the gold arc in a word's target. The remainder is the teacher's."""
_MAX_HEADS = 5


def label_words(teacher: EnsembleParser, words: Words, gold: Parse | None = None) -> Treebank:
    """Return trees whose `head_options` and `dep_options` are the teacher's distributions.

    Args:
        teacher: Supplies the most probable heads and labels, and the tags that `words` lack.
        words: The sentences, none of which is longer than `MAX_SENTENCE_LENGTH`.
        gold: The trees of `words`. By default, the teacher's best trees.
    """
    decoding = Decoding("reparse", compute_confidence=False)
    best, member_parses = teacher.engine.parse(words, teacher.build_context(), decoding)
    parses = teacher.engine.normalize_labels(member_parses, words)
    distribution = build_tree_distribution(parses, words, teacher.weights)
    tree = gold or best

    candidates = distribution.candidates
    marginals = distribution.compute_marginals(candidates) * (distribution.scores > 0)
    order = np.argsort(-marginals, axis=1, kind="stable")[:, :_MAX_HEADS]
    top_heads = Options(*(np.take_along_axis(array, order, 1) for array in (candidates, marginals)))

    labels = distribution.score_labels(tree.heads)
    label_names = list(dict.fromkeys([*labels.names, *tree.deps.values]))
    deps = Column(label_names, tree.deps.get_ids_in(label_names))
    top_labels = Options(labels.ids, np.exp(labels.scores - labels.scores[:, :1]))

    parse = Parse(tree.heads, deps, None, _normalize(top_heads), _normalize(top_labels))
    return Treebank(words.replace_tags(best.tags), parse)


def check_teacher_scheme(labelled: Treebank) -> None:
    """Raise `InputError` if the teacher's labels for the gold trees `labelled` differ in scheme."""
    words, gold = labelled
    assert gold.dep_options is not None
    columns = {
        "the teacher": Column(gold.deps.values, gold.dep_options.values[:, 0]),
        "the treebank": gold.deps,
    }
    parses = {name: Parse(gold.heads, Column.of(deps.strings())) for name, deps in columns.items()}
    check_schemes(reconcile_labels(parses), words.forms, "Give the teacher a label_map.")


def build_soft_targets(labelled: Treebank, tree_weight: float) -> Treebank:
    """Mix the distributions in `labelled` with its trees, whose arcs get `tree_weight`."""
    parse = labelled.gold
    assert parse.head_options is not None and parse.dep_options is not None
    targets = replace(
        parse,
        head_options=_interpolate_targets(parse.heads, parse.head_options, tree_weight),
        dep_options=_interpolate_targets(parse.deps.ids, parse.dep_options, tree_weight),
    )
    return labelled._replace(gold=targets)


def _normalize(options: Options) -> Options:
    totals = np.maximum(options.probabilities.sum(axis=1, keepdims=True), 1e-30)
    return options._replace(probabilities=options.probabilities / totals)


def _interpolate_targets(hard_targets: Ints, options: Options, hard_weight: float) -> Options:
    """Return (word_count, k + 1) distributions with `hard_weight` on the (word_count,) targets.

    The remaining probability is divided in proportion to the (word_count, k) `options`.
    """
    scaled = _normalize(options).probabilities * (1 - hard_weight)
    remainder = np.maximum(1 - scaled.sum(axis=1), 0)
    probabilities = np.column_stack([remainder, scaled]).astype(np.float32)
    return Options(np.column_stack([hard_targets, options.values]), probabilities)
