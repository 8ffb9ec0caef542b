"""Scores for the columns other than HEAD and DEPREL, as the official `udeval` defines them."""

from collections import Counter, defaultdict
from collections.abc import Collection

import numpy as np

from ..formats.sentence import EMPTY
from ..types import ABSENT, Bools, Column, Tags

MISSING_TAGS = {ABSENT, EMPTY}
METRICS = {"upos": "upos", "xpos": "xpos", "feats": "ufeats", "lemmas": "lemmas", "deps": "elas"}
"""The metric for each key of `Tags`. `deps` is CoNLL-U's DEPS, which only files supply."""
_UNIVERSAL_FEATURES = {
    *"Abbr Animacy Aspect Case Definite Degree Evident Foreign Gender Mood NumType Number".split(),
    *"Person Polarity Polite Poss PronType Reflex Tense VerbForm Voice".split(),
}


def match_any(column: Column, values: Collection[str]) -> Bools:
    """Return (word_count,) whether each word's string in `column` is among `values`."""
    return np.array([value in values for value in column.values], bool)[column.ids]


def _keep_universal_features(feats: str) -> str:
    return "|".join(sorted(x for x in feats.split("|") if x.split("=")[0] in _UNIVERSAL_FEATURES))


def _list_enhanced_arcs(deps: str) -> set[str]:
    """Return the arcs in the cell `deps`, except those from empty nodes."""
    return {arc for arc in deps.split("|") if ":" in arc and arc.partition(":")[0].isdecimal()}


def _count_enhanced_arcs(gold: Column, system: Column) -> Counter[str]:
    counts: Counter[str] = Counter()
    if not match_any(system, MISSING_TAGS).all():
        for cells, count in Counter(zip(gold.strings(), system.strings(), strict=True)).items():
            gold_arcs, system_arcs = map(_list_enhanced_arcs, cells)
            counts["correct"] += count * len(gold_arcs & system_arcs)
            counts["errors"] += count * len(gold_arcs ^ system_arcs)
            counts["gold_values"] += count * len(gold_arcs)
            counts["system_values"] += count * len(system_arcs)
    counts["total"] = counts["gold_values"] + counts["system_values"]
    return counts


def _count_tags(name: str, gold_tags: Tags, system: Column) -> Counter[str]:
    gold = gold_tags[name]
    has_gold, has_system = (~match_any(column, MISSING_TAGS) for column in (gold, system))
    is_annotated = has_gold
    if name == "feats":  # With a UPOS, an empty FEATS means that the word has no features.
        is_annotated = has_gold | ~match_any(gold_tags["upos"], MISSING_TAGS)
        gold, system = gold.map(_keep_universal_features), system.map(_keep_universal_features)
    is_correct = gold.match_column(system) | (~has_gold & (~has_system | (name == "lemmas")))
    masks = {
        "correct": is_correct,
        "errors": is_annotated & ~is_correct,
        "gold_values": has_gold,
        "system_values": has_system,
    }
    return Counter({key: int(mask.sum()) for key, mask in masks.items()} | {"total": 2 * len(gold)})


class ColumnScorer:
    """Accumulates the scores in `METRICS` over batches of words."""

    def __init__(self) -> None:
        self._counts: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add_batch(self, gold: Tags, system: Tags) -> None:
        """Add the columns that both `gold` and `system` have, for the same words."""
        for name in gold.keys() & system.keys():
            if name == "deps":
                self._counts[name] += _count_enhanced_arcs(gold[name], system[name])
            else:
                self._counts[name] += _count_tags(name, gold, system[name])

    def compute_scores(self) -> dict[str, float | None]:
        """Return F-scores from 0 to 1: None for a column that is empty on one side, or copied."""
        scores: dict[str, float | None] = {}
        for name, metric in METRICS.items():
            counts = self._counts[name]
            is_scored = counts["gold_values"] and counts["system_values"] and counts["errors"]
            scores[metric] = 2 * counts["correct"] / counts["total"] if is_scored else None
        return scores
