"""The results of evaluating some systems against a gold file."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..types import Parse, Treebank


class Report(NamedTuple):
    """The results of an evaluation, with the parses that the HTML report draws.

    Attributes:
        results: What `--json` prints, but with scores from 0 to 1. docs/combining.md has the keys.
        treebank: The words and their gold trees, if the systems were analyzed.
        members: The parses that were combined, by name.
    """

    results: dict[str, Any]
    treebank: Treebank | None = None
    members: Mapping[str, Parse] = {}


def to_percentages(value: Any) -> Any:
    """Return `value` with every nested float as a percentage, rounded to two decimals.

    Calibration metrics remain fractions.
    """
    if isinstance(value, dict):
        is_calibration = isinstance(value.get("reliability"), list)  # Keys may be file names.
        return value if is_calibration else {key: to_percentages(x) for key, x in value.items()}
    if isinstance(value, list):
        return list(map(to_percentages, value))
    # Adding 0.0 turns -0.0 into 0.0.
    return round(100 * value, 2) + 0.0 if isinstance(value, float) else value
