"""The quality of confidence estimates: calibration, and error detection."""

from typing import Any

import numpy as np

from ..types import Bools, Floats

BIN_COUNT = 10
LOW_CONFIDENCE_FRACTION = 0.1


def compute_calibration_metrics(confidence: Floats, is_correct: Bools) -> dict[str, Any]:
    """Measure how well `confidence` predicts `is_correct`.

    Args:
        confidence: (word_count,) predicted probabilities.
        is_correct: (word_count,) whether each prediction is correct.

    Returns:
        The expected `calibration_error`; the `auc`, which is None unless there are both correct
        and incorrect predictions; the fraction of `errors_in_lowest_tenth`, which is None without
        errors; and the `reliability` diagram, with a row for each non-empty bin.
    """
    bins = np.minimum((confidence * BIN_COUNT).astype(int), BIN_COUNT - 1)
    sizes, expected, observed = (
        np.bincount(bins, weights, BIN_COUNT) for weights in (None, confidence, is_correct)
    )
    # Words with equal confidence are tied, and share a rank.
    ranks = np.unique(confidence, return_inverse=True)[1]
    errors, hits = np.bincount(ranks, ~is_correct), np.bincount(ranks, is_correct)
    pair_count = errors.sum() * hits.sum()
    concordant_count = (hits * (errors.cumsum() - errors / 2)).sum()
    cutoff = LOW_CONFIDENCE_FRACTION * len(is_correct)
    detected_count = np.interp(cutoff, [0, *(errors + hits).cumsum()], [0, *errors.cumsum()])
    return {
        "calibration_error": float(abs(expected - observed).sum() / len(is_correct)),
        "auc": float(concordant_count / pair_count) if pair_count else None,
        "errors_in_lowest_tenth": float(detected_count / errors.sum()) if errors.any() else None,
        "reliability": [
            {"words": int(size), "confidence": float(mass / size), "accuracy": float(count / size)}
            for size, mass, count in zip(sizes, expected, observed, strict=True)
            if size
        ],
    }
