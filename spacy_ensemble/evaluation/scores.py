"""Attachment scores as the CoNLL 2018 shared task defines them.

Punctuation is scored, and label subtypes are ignored.
"""

from collections import Counter
from typing import Any, Self

import numpy as np

from ..relations import CONTENT_RELATIONS, match_labeled_arcs, strip_subtype
from ..trees.validity import are_trees
from ..types import Bools, Column, Floats, Ints, Parse, Words
from .calibration import compute_calibration_metrics
from .columns import ColumnScorer, match_any

MetricsByName = dict[str, dict[str, Any]]

_PUNCTUATION_TAGS = {"PUNCT", "."}
_PUNCTUATION_LABELS = {"punct", "p", "pu", "punc"}


def _match_content_relations(deps: Column) -> Bools:
    return match_any(deps.map(strip_subtype), CONTENT_RELATIONS)


def compute_f_score(correct_count: int, system_count: int, gold_count: int) -> dict[str, float]:
    """Return the `precision`, `recall` and `f` for the counts."""
    return {
        "precision": correct_count / max(system_count, 1),
        "recall": correct_count / max(gold_count, 1),
        "f": 2 * correct_count / max(system_count + gold_count, 1),
    }


def _count_relations(parse: Parse, mask: Bools | None = None) -> Counter[str]:
    """Count the labels of `parse` without their subtypes, only where `mask` holds if given."""
    relations = parse.deps.map(strip_subtype)
    counts = np.bincount(relations.ids if mask is None else relations.ids[mask]).tolist()
    return +Counter(dict(zip(relations.values, counts, strict=False)))


def score_by_label(gold: Parse, parse: Parse, is_correct: Bools) -> MetricsByName:
    """Return the precision, recall and F of each relation, in descending gold frequency.

    `is_correct` has an entry for each word of `gold`, whose words may differ from those of `parse`.
    """
    gold_counts, system_counts = _count_relations(gold), _count_relations(parse)
    correct_counts = _count_relations(gold, is_correct)
    return {
        label: {"words": gold_counts[label]}
        | compute_f_score(correct_counts[label], system_counts[label], gold_counts[label])
        for label in sorted(gold_counts | system_counts, key=lambda x: (-gold_counts[x], x))
    }


class AttachmentScorer:
    """Accumulates attachment scores over batches of words."""

    def __init__(self) -> None:
        self._correct_counts: Counter[str] = Counter()
        self._total_counts: Counter[str] = Counter()  # Gold words plus system words, by metric.
        self._non_tree_count: int | None = None
        # For each batch with confidence: head confidence and correctness, then the same for arcs.
        self._confidence_batches: list[tuple[Floats, Bools, Floats, Bools]] = []
        self._column_scorer = ColumnScorer()

    def add_batch(self, gold: Parse, system: Parse, words: Words | None = None) -> Self:
        """Add two parses of the same words, and return this scorer.

        Args:
            gold: The reference parse. The tag columns that both parses have are scored.
            system: The predicted parse. Its calibrated confidence, if any, is scored too.
            words: If given, also count `las_full`, the scores without punctuation, and `non_trees`.
        """
        is_attached, is_labeled = gold.heads == system.heads, match_labeled_arcs(gold, system)
        if (confidence := system.calibrated) is not None:
            batch = confidence.head, is_attached, confidence.dep, is_labeled
            self._confidence_batches.append(batch)
        self._add_matches("uas", is_attached)
        self._add_matches("las", is_labeled)
        is_content = _match_content_relations(gold.deps)
        content_count = is_content.sum() + _match_content_relations(system.deps).sum()
        self._add_matches("clas", is_labeled & is_content, int(content_count))
        self._column_scorer.add_batch(gold.tags, system.tags)
        if words is not None:
            has_same_subtype = gold.deps.match_column(system.deps) | (gold.heads == 0)
            self._add_matches("las_full", is_labeled & has_same_subtype)
            is_punct = match_any(gold.deps.map(strip_subtype).map(str.lower), _PUNCTUATION_LABELS)
            is_punct |= match_any(words.upos, _PUNCTUATION_TAGS)
            self._add_matches("uas_no_punct", is_attached[~is_punct])
            self._add_matches("las_no_punct", is_labeled[~is_punct])
            is_tree = are_trees(system.heads, words.starts)
            self._non_tree_count = (self._non_tree_count or 0) + int((~is_tree).sum())
        return self

    def add_aligned(self, gold: Parse, system: Parse, gold_rows: Ints, system_rows: Ints) -> Self:
        """Add two parses of different tokenizations, and return this scorer.

        An unaligned word is an error in UAS, LAS and CLAS.

        Args:
            gold: The reference parse.
            system: The predicted parse. A head has the same number in both if it is the same word.
            gold_rows: (pair_count,) the indices of the aligned words in `gold`.
            system_rows: (pair_count,) the indices of the same words in `system`.
        """
        for parse, rows in (gold, gold_rows), (system, system_rows):
            is_content = np.delete(_match_content_relations(parse.deps), rows)
            count = len(is_content)
            self._total_counts.update(uas=count, las=count, clas=int(is_content.sum()))
        return self.add_batch(gold.take(gold_rows), system.take(system_rows))

    def _add_matches(self, metric: str, is_correct: Bools, total_count: int | None = None) -> None:
        self._correct_counts[metric] += int(np.count_nonzero(is_correct))
        self._total_counts[metric] += 2 * len(is_correct) if total_count is None else total_count

    def compute_scores(self) -> dict[str, Any]:
        """Return F-scores from 0 to 1 by metric, and `confidence` and `non_trees` if counted.

        A tag column that is empty or equal to the gold column has no score: its metric is None if
        `add_batch` was given `words`, as reports have fixed keys, and is otherwise omitted. Arcs
        with NaN confidence are excluded from `confidence`.
        """
        scores: dict[str, Any] = dict.fromkeys(("uas", "las", "clas"))  # The order of the report.
        scores |= self._column_scorer.compute_scores()
        scores |= {
            metric: 2 * self._correct_counts[metric] / max(total_count, 1)
            for metric, total_count in self._total_counts.items()
        }
        if self._confidence_batches:
            arrays = map(np.concatenate, zip(*self._confidence_batches, strict=True))
            head, is_attached, dep, is_labeled = arrays
            has_head, has_dep = ~np.isnan(head), ~np.isnan(dep)
            if has_head.any() and has_dep.any():
                scores["confidence"] = {
                    "head": compute_calibration_metrics(head[has_head], is_attached[has_head]),
                    "dep": compute_calibration_metrics(dep[has_dep], is_labeled[has_dep]),
                }
        if self._non_tree_count is None:
            return {metric: score for metric, score in scores.items() if score is not None}
        return scores | {"non_trees": self._non_tree_count}
