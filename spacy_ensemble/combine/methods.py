"""Mazzei's (2014) two ways to combine parses, and reparsing (Sagae and Lavie 2006)."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import catalogue
import numpy as np

from ..errors import InputError
from ..tagging.columns import find_plurality, select_plurality_tags, stack_columns
from ..trees.spanning import decode_mst
from ..trees.validity import are_trees
from ..types import Bools, Column, Parse, Words
from .candidate_features import build_head_features, get_relation_ids
from .tree_distribution import TreeDistribution
from .weights import Weights

Method = Callable[[Sequence[Parse], Words, Weights], Parse]
methods = catalogue.create("spacy_ensemble", "methods", entry_points=True)
"""The registry of methods. Each must return one tree per sentence."""


@cache
def find_method(name: str) -> Method:
    """Return the method that is registered as `name`, or raise an InputError."""
    if name not in methods:
        raise InputError(f"Unknown method {name!r}: choose from {', '.join(methods.get_all())}.")
    return methods.get(name)


def with_majority_tags(combined: Parse, parses: Sequence[Parse], weights: Weights) -> Parse:
    """Return `combined` with the plurality tags of `parses`. `weights.ranking` breaks ties."""
    tags = select_plurality_tags([parses[member].tags for member in weights.ranking])
    return replace(combined, tags=tags) if tags else combined


def compute_majority_vote(parses: Sequence[Parse], weights: Weights) -> Parse:
    """Return COM1 as published: each word's most frequent head and label among `parses`.

    The result need not be a tree. `weights.ranking` breaks ties. If any member has no subtypes,
    relations are voted on first, and subtypes only among the members that won.
    """
    ranked = [parses[member] for member in weights.ranking]
    heads = np.array([parse.heads for parse in ranked])
    labels, deps = stack_columns([parse.deps for parse in ranked])
    has_subtypes = all(any(":" in label for label in parse.deps.values) for parse in parses)
    arcs = heads * len(labels) + (deps if has_subtypes else get_relation_ids(tuple(labels))[deps])
    rows = np.arange(heads.shape[1])
    is_winning = arcs == arcs[find_plurality(arcs), rows]
    winner = (((deps[:, None] == deps) & is_winning).sum(axis=1) * is_winning).argmax(axis=0), rows
    return Parse(heads[winner], Column(labels, deps[winner]))


def select_arcs(mask: Bools, if_true: Parse, if_false: Parse) -> Parse:
    """Return the arcs of `if_true` where `mask` (word_count,) is true, else those of `if_false`."""
    heads = np.where(mask, if_true.heads, if_false.heads)
    return Parse(heads, if_true.deps.where(mask, if_false.deps))


def repair_trees(parse: Parse, parses: Sequence[Parse], words: Words, weights: Weights) -> Parse:
    """Return the trees that differ from `parse` in the fewest heads.

    Args:
        parse: The heads and labels to repair.
        parses: The members' parses. Their scores break ties, and label the new arcs.
        words: The sentences.
        weights: The members' weights.
    """
    if are_trees(parse.heads, words.starts).all():
        return parse
    features = build_head_features(parses)
    scores = features.compute_scores(weights.with_ties_broken.heads)
    retention_bonus = 1 + np.add.reduceat(scores.sum(axis=1), words.starts[:-1])
    scores = np.column_stack([scores, retention_bonus.repeat(words.lengths)])
    heads = decode_mst(np.column_stack([features.candidates, parse.heads]), scores, words.starts)
    names, ids, _ = TreeDistribution(parses, words, weights).score_labels(heads)
    return Parse(heads, parse.deps.where(heads == parse.heads, Column(names, ids[:, 0])))


@methods.register("vote")
def combine_by_voting(parses: Sequence[Parse], words: Words, weights: Weights) -> Parse:
    """Return COM1 of `parses`, repaired where it is not a tree."""
    return repair_trees(compute_majority_vote(parses, weights), parses, words, weights)


@methods.register("switch")
def combine_by_switching(parses: Sequence[Parse], words: Words, weights: Weights) -> Parse:
    """Return COM2: COM1 where that is a tree, and elsewhere the best member's repaired parse."""
    voted, best = compute_majority_vote(parses, weights), parses[weights.ranking[0]]
    is_tree = np.repeat(are_trees(voted.heads, words.starts), words.lengths)
    return repair_trees(select_arcs(is_tree, voted, best), parses, words, weights)


@methods.register("reparse")
def combine_by_reparsing(parses: Sequence[Parse], words: Words, weights: Weights) -> Parse:
    """Return the best single-rooted trees of `words` under the weighted scores of `parses`."""
    return TreeDistribution(parses, words, weights).get_best_parse()
