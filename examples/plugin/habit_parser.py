"""A member that gives each word the arc that its form most frequently had in training."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from spacy_ensemble.types import Column, Parse, Treebank, Words


class Habits:
    """A most-frequent-arc baseline.

    Args:
        unknown: The label for a form that was not in the training data.
    """

    def __init__(self, unknown: str = "dep") -> None:
        self.unknown = unknown
        self.arcs: dict[str, tuple[int, str]] = {}
        """For each form, the offset of its head, which is 0 for the root, and its label."""

    def train(self, treebank: Treebank) -> None:
        """Store the most frequent head offset and label of each form in `treebank`."""
        words, gold = treebank
        offsets = np.where(gold.heads, gold.heads - words.positions, 0).tolist()
        arc_counts: dict[str, Counter[tuple[int, str]]] = defaultdict(Counter)
        for form, *arc in zip(words.forms.strings(), offsets, gold.deps.strings(), strict=True):
            arc_counts[form][tuple(arc)] += 1
        self.arcs = {form: counts.most_common(1)[0][0] for form, counts in arc_counts.items()}

    def parse(self, words: Words) -> Parse:
        """Return a head and a label for each of `words`. The arcs need not form trees."""
        arcs = [self.arcs.get(form, (-1, self.unknown)) for form in words.forms.strings()]
        offsets, labels = zip(*arcs, strict=True)
        heads = np.clip(words.positions + offsets, 1, words.sentence_lengths)
        return Parse(np.where(heads == words.positions, 0, heads), Column.of(labels))

    def to_state(self) -> dict[str, Any]:
        """Return the MessagePack data to save with the pipeline."""
        return {"arcs": self.arcs}

    def from_state(self, state: dict[str, Any]) -> None:
        """Restore the `state` that `to_state` returned."""
        self.arcs = state["arcs"]
