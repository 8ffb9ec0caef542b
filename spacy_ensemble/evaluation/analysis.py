"""Mazzei's (2014) analysis of several parsers, and the gain from combining them."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import compress, pairwise, starmap
from typing import Any

import numpy as np

from ..batching import split_into_batches
from ..combine.combiner import combine_without_confidence
from ..combine.methods import compute_majority_vote, find_method
from ..combine.weights import Weights
from ..enhanced.triples import Triple, extract_triples
from ..relations import match_labeled_arcs
from ..types import Bools, Ints, Parse, Treebank, Words
from .members import DevParses
from .scores import AttachmentScorer, MetricsByName, compute_f_score, score_by_label

BOOTSTRAP_SAMPLE_COUNT = 2000
_BATCH_WORDS = 50_000
# The inclusive maximum length of each bucket.
_ARC_BUCKETS = {"root": 0, "1": 1, "2": 2, "3-6": 6, "7+": np.inf}
_SENTENCE_BUCKETS = {"1-10": 10, "11-20": 20, "21-40": 40, "41+": np.inf}


def _iter_batches(words: Words, parses: list[Parse]) -> Iterator[tuple[Words, list[Parse]]]:
    """Yield consecutive batches of `words` and `parses`, to bound the size of temporaries."""
    for sentences in split_into_batches(np.arange(len(words.lengths)), words.lengths, _BATCH_WORDS):
        rows = words.get_rows(sentences)
        yield words.select_sentences(sentences), [parse.take(rows) for parse in parses]


def _combine_in_batches(members: list[Parse], words: Words, weights: Weights, method: str) -> Parse:
    parts = [
        combine_without_confidence(parses, batch, weights, find_method(method))
        for batch, parses in _iter_batches(words, members)
    ]
    return Parse.from_parts(parts)


def _score_by_length(is_correct: Bools, lengths: Ints, bounds: dict[str, float]) -> MetricsByName:
    """Return the word count and the LAS of each non-empty bucket of `lengths`."""
    bucket_ids = np.searchsorted(list(bounds.values()), lengths)
    return {
        name: {"words": len(matches), "las": float(matches.mean())}
        for index, name in enumerate(bounds)
        if len(matches := is_correct[bucket_ids == index])
    }


def _iter_triples(words: Words, parse: Parse, relations: Collection[str]) -> Iterator[set[Triple]]:
    """Yield the triples of each sentence."""
    for batch, (arcs,) in _iter_batches(words, [parse]):
        forms, heads, deps = batch.forms.strings(), arcs.heads.tolist(), arcs.deps.strings()
        for rows in starmap(slice, pairwise(batch.starts.tolist())):
            yield set(extract_triples(forms[rows], heads[rows], deps[rows], relations))


def _score_triples(
    treebank: Treebank, parses: Mapping[str, Parse], relations: Collection[str]
) -> MetricsByName:
    correct_counts: Counter[str] = Counter()
    system_counts: Counter[str] = Counter()
    words, gold = treebank
    gold_count = 0
    streams = (_iter_triples(words, parse, relations) for parse in (gold, *parses.values()))
    for expected, *predictions in zip(*streams, strict=True):
        gold_count += len(expected)
        for name, predicted in zip(parses, predictions, strict=True):
            correct_counts[name] += len(predicted & expected)
            system_counts[name] += len(predicted)
    return {x: compute_f_score(correct_counts[x], system_counts[x], gold_count) for x in parses}


def compute_detailed_scores(
    treebank: Treebank, parses: Mapping[str, Parse], relations: Collection[str]
) -> MetricsByName:
    """Score each of `parses` against `treebank`, with breakdowns and the triples of `relations`."""
    words, gold = treebank
    arc_lengths = np.where(gold.heads, abs(gold.heads - words.positions), 0)
    sentence_lengths = words.sentence_lengths
    triple_scores = _score_triples(treebank, parses, relations)
    scores: MetricsByName = {}
    for name, parse in parses.items():
        is_correct = match_labeled_arcs(gold, parse)
        scores[name] = AttachmentScorer().add_batch(gold, parse, words).compute_scores() | {
            "triples": triple_scores[name],
            "by_label": score_by_label(gold, parse, is_correct),
            "by_arc_length": _score_by_length(is_correct, arc_lengths, _ARC_BUCKETS),
            "by_sentence_length": _score_by_length(is_correct, sentence_lengths, _SENTENCE_BUCKETS),
        }
    return scores


def compute_agreement_patterns(gold: Parse, members: Mapping[str, Parse]) -> list[dict[str, Any]]:
    """Compute Mazzei's Tables 2 and 3: how `members` partition by head and relation at each word.

    Returns:
        A row for each partition, most frequent first: its `groups` of member names, its count of
        `words`, their `share` of all words, and each member's `las` on them against `gold`.
    """
    parses = members.values()
    agrees = np.array([[match_labeled_arcs(one, other) for other in parses] for one in parses])
    # A pattern gives, for each member, the index of the first member that agrees with it.
    patterns, pattern_ids = np.unique(agrees.argmax(axis=0).T, axis=0, return_inverse=True)
    counts = np.bincount(pattern_ids)
    las_by_member = {
        name: np.bincount(pattern_ids, match_labeled_arcs(gold, parse)) / counts
        for name, parse in members.items()
    }
    return [
        {
            "groups": [list(compress(members, patterns[i] == x)) for x in np.unique(patterns[i])],
            "words": int(counts[i]),
            "share": float(counts[i] / len(pattern_ids)),
            "las": {name: float(las[i]) for name, las in las_by_member.items()},
        }
        for i in np.argsort(-counts, kind="stable")
    ]


def compute_oracle_scores(gold: Parse, members: list[Parse]) -> dict[str, float]:
    """Return the `uas` and `las` if a word is correct wherever any of `members` matches `gold`."""
    is_attached = np.any([parse.heads == gold.heads for parse in members], axis=0)
    is_labeled = np.any([match_labeled_arcs(gold, parse) for parse in members], axis=0)
    return {"uas": float(is_attached.mean()), "las": float(is_labeled.mean())}


def bootstrap_las_delta(treebank: Treebank, parse: Parse, baseline: Parse) -> dict[str, float]:
    """Compare the LAS of `parse` and `baseline` on `treebank`, by a paired bootstrap of sentences.

    Returns:
        The difference in `las`, and the `low` and `high` bounds of its 95% interval.
    """
    words, gold = treebank
    deltas = match_labeled_arcs(gold, parse).astype(int) - match_labeled_arcs(gold, baseline)
    sentences = np.column_stack([np.add.reduceat(deltas, words.starts[:-1]), words.lengths])
    # Sentences with equal delta and length are exchangeable, so a resample needs only their counts.
    distinct_rows, counts = np.unique(sentences, axis=0, return_counts=True)
    rng = np.random.default_rng(0)
    resamples = rng.multinomial(len(sentences), counts / counts.sum(), BOOTSTRAP_SAMPLE_COUNT)
    delta_sums, word_counts = (resamples @ distinct_rows).T
    low, high = np.percentile(delta_sums / word_counts, [2.5, 97.5]).tolist()
    return {"las": float(deltas.mean()), "low": low, "high": high}


def _fit_weights(dev: DevParses | None, indices: list[int]) -> Weights:
    """Return the weights of the members at `indices`: fitted to `dev`, or uniform without it."""
    if dev is None:
        return Weights.make_uniform(len(indices))
    return Weights.fit([dev.parses[index] for index in indices], dev.treebank)


def _compute_ablation_deltas(
    treebank: Treebank, members: Mapping[str, Parse], dev: DevParses | None, combined: Parse
) -> dict[str, float]:
    """Return the LAS that `combined` loses when `reparse` is refitted without each member."""
    words, gold = treebank
    parses, deltas = list(members.values()), {}
    combined_las = match_labeled_arcs(gold, combined).mean()
    for excluded_index, name in enumerate(members):
        indices = [index for index in range(len(parses)) if index != excluded_index]
        weights = _fit_weights(dev, indices)
        ablated = _combine_in_batches([parses[i] for i in indices], words, weights, "reparse")
        deltas[name] = float(combined_las - match_labeled_arcs(gold, ablated).mean())
    return deltas


def analyze_systems(
    treebank: Treebank,
    systems: Mapping[str, Parse],
    members: Mapping[str, Parse],
    dev: DevParses | None,
    relations: Collection[str],
) -> dict[str, Any]:
    """Score each system in detail and, given two or more `members`, analyze their combinations.

    Args:
        treebank: The words and their gold trees.
        systems: The parses to score, by name.
        members: The `systems` with reconciled labels, or empty if they cannot be combined.
        dev: The data to fit the members' weights to, or None for uniform weights.
        relations: The relations that make triples.

    Returns:
        The value of `Report.results`.
    """
    scores = compute_detailed_scores(treebank, systems, relations)
    if len(members) < 2:
        return {"systems": scores}
    members = {k: replace(x, tags={}) for k, x in members.items()}  # `combine` votes on no tags.
    parses, names = list(members.values()), list(members)
    weights = _fit_weights(dev, list(range(len(parses))))
    combined = {"com1": compute_majority_vote(parses, weights)}  # As published, without repair.
    for method in "vote", "switch", "reparse":
        combined[method] = _combine_in_batches(parses, treebank.words, weights, method)
    best_name = max(systems, key=lambda name: scores[name]["las"])
    return {
        "systems": scores,
        "combinations": compute_detailed_scores(treebank, combined, relations),
        "ranking": [names[index] for index in weights.ranking],
        "agreement": compute_agreement_patterns(treebank.gold, members),
        "oracle": compute_oracle_scores(treebank.gold, parses),
        "worth": _compute_ablation_deltas(treebank, members, dev, combined["reparse"]),
        "best_member": best_name,
        "gain": {
            method: bootstrap_las_delta(treebank, parse, members[best_name])
            for method, parse in combined.items()
        },
    }
