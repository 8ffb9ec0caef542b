"""Finding the arcs that are least probable under an ensemble, and their alternatives."""

from typing import NamedTuple

import numpy as np

from ..batching import split_parse
from ..combine.confidence import Calibration
from ..combine.tree_distribution import LabelCandidates, TreeDistribution
from ..relations import strip_subtype
from ..types import Column, Floats, Ints, Parse, Words

MAX_CANDIDATE_ARCS = 3
_MIN_CANDIDATE_PROBABILITY = 0.01  # The most probable candidate is listed regardless.


class CandidateArc(NamedTuple):
    """A 1-based head and a label for a word. The field names are keys of `review --json`."""

    head: int
    dep: str
    probability: float


class LowConfidenceArc(NamedTuple):
    """An arc to review.

    Attributes:
        word: The dependent's index in the batch.
        probability: The probability that the arc's head and relation are correct.
        candidate_arcs: The alternatives, in descending probability.
    """

    word: int
    probability: float
    candidate_arcs: list[CandidateArc]


def _compute_relation_probabilities(labels: LabelCandidates, deps: Column) -> Floats:
    """Return the (word_count,) probability of each relation in `deps`, summed over subtypes."""
    relations = Column.of(map(strip_subtype, labels.names))
    merged = LabelCandidates(relations.values, relations.ids[labels.ids], labels.scores)
    return merged.compute_probabilities(deps.map(strip_subtype).get_ids_in(relations.values))


def _compute_arc_probabilities(
    distribution: TreeDistribution, rows: Ints, heads: Ints, head_probabilities: Floats
) -> list[dict[tuple[int, str], float]]:
    """Return, for each word in `rows`, the joint probability of each candidate head and label.

    `heads` and `head_probabilities` have the shape (len(rows), head_count).
    """
    labels = distribution.score_labels(heads.ravel(), rows.repeat(heads.shape[1]))
    conditional = np.column_stack([labels.compute_probabilities(ids) for ids in labels.ids.T])
    joint = conditional * head_probabilities.reshape(-1, 1) * (labels.scores > -np.inf)
    arcs: list[dict[tuple[int, str], float]] = [{} for _ in rows]
    for index, k in zip(*joint.nonzero(), strict=True):
        arc = int(heads.flat[index]), labels.names[labels.ids[index, k]]
        arcs[index // heads.shape[1]][arc] = float(joint[index, k])
    return arcs


def find_low_confidence_arcs(
    distribution: TreeDistribution, calibration: Calibration, words: Words, parse: Parse, top: int
) -> list[LowConfidenceArc]:
    """Return the `top` least probable arcs of `parse`, in ascending probability.

    Args:
        distribution: The ensemble's distribution, over `words` with long sentences split.
        calibration: The ensemble's confidence model.
        words: The sentences.
        parse: The arcs to review, which need not form trees.
        top: The maximum number of arcs.
    """
    best, split = distribution.get_best_parse(), split_parse(parse, words, distribution.words)
    heads = np.column_stack([best.heads, split.heads, distribution.candidates])
    marginals = distribution.compute_marginals(heads)
    # The best head gets its calibrated probability. The other heads divide the remaining mass in
    # proportion to their marginals.
    calibrated = calibration.predict_confidence(distribution, best).head[:, None]
    proportions = np.minimum(marginals / np.maximum(1 - marginals[:, :1], 1e-12), 1)
    head_probabilities = np.where(heads == heads[:, :1], calibrated, proportions * (1 - calibrated))
    labels = distribution.score_labels(split.heads)
    probabilities = head_probabilities[:, 1] * _compute_relation_probabilities(labels, split.deps)
    offsets = distribution.words.sentence_offsets - words.sentence_offsets
    # An arc between two pieces of a split sentence has no probability, and is ranked last.
    probabilities[(split.heads == 0) & ((parse.heads > 0) | (offsets > 0))] = 1
    rows = np.argsort(probabilities, kind="stable")[:top]

    ranking = []
    joint = _compute_arc_probabilities(distribution, rows, heads[rows], head_probabilities[rows])
    deps = parse.deps.take(rows).strings()
    for row, dep, arcs in zip(rows.tolist(), deps, joint, strict=True):
        candidates = [
            CandidateArc(head and head + int(offsets[row]), label, probability)
            for (head, label), probability in sorted(arcs.items(), key=lambda item: -item[1])
            if (head, strip_subtype(label)) != (split.heads[row], strip_subtype(dep))
        ][:MAX_CANDIDATE_ARCS]
        candidates[1:] = [x for x in candidates[1:] if x.probability >= _MIN_CANDIDATE_PROBABILITY]
        ranking.append(LowConfidenceArc(row, float(probabilities[row]), candidates))
    return ranking
