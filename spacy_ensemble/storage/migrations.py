"""Upgrades of stored component state. No other module knows an earlier format."""

from collections.abc import Callable
from typing import Any

import numpy as np

State = dict[str, Any]

_FORMAT_2_FEATURE_COUNT = 19


def _get_pretrained_state(state: State) -> State:
    """Return the pretrained encoder's state, which is empty if there is none or it is unused."""
    return state.get("learned", {}).get("(pretrained)", {})


def _migrate_to_format_2(state: State) -> None:
    """Give the calibration features that format 2 added coefficients of zero."""
    if combiner := state.get("fit", {}).get("combiner"):
        rows = list(combiner["calibration"]["arcs"])
        combiner["calibration"]["arcs"] = rows + [[0.0, 0.0]] * (
            _FORMAT_2_FEATURE_COUNT - len(rows)
        )


def _migrate_to_format_3(state: State) -> None:
    """Give a pretrained encoder no `space` piece to skip, and no float32 columns."""
    if pretrained := _get_pretrained_state(state):
        pretrained.setdefault("space", None)
        for matrix in pretrained["weights"].values():
            if isinstance(matrix, dict):
                matrix.setdefault("columns", np.zeros(0, np.int64))
                matrix.setdefault("exact", np.zeros((len(matrix["codes"]), 0), np.float32))


def _migrate_to_format_4(state: State) -> None:
    """Give a pretrained encoder no `word_prefix`, and each wrapper's state version 1."""
    if pretrained := _get_pretrained_state(state):
        pretrained.setdefault("word_prefix", "")
    for part in state.get("learned", {}).values():
        if isinstance(part, dict) and part.keys() == {"files"}:
            part["version"] = 1


def _migrate_to_format_5(state: State) -> None:
    """Give a component no dictionary and no tree rules, and hide layout from its segmenter."""
    if "learned" in state:
        state.setdefault("rules", None)
    if segmenter := state.get("learned", {}).get("(segmenter)"):
        segmenter.setdefault("reads_layout", False)
    for part in state.get("learned", {}).values():
        if isinstance(part, dict) and {"tags", "word_classes", "weights"} <= part.keys():
            part["dictionary"] = None


_UPGRADES: list[Callable[[State], None]] = [
    _migrate_to_format_2,
    _migrate_to_format_3,
    _migrate_to_format_4,
    _migrate_to_format_5,
]
FORMAT_VERSION = len(_UPGRADES) + 1
"""The format that this release writes."""


def migrate_state(state: State) -> State:
    """Upgrade the contents of a component's `model` or `fit` file in place, and return them."""
    for upgrade in _UPGRADES[state["format"] - 1 :]:
        upgrade(state)
    state["format"] = FORMAT_VERSION
    return state
