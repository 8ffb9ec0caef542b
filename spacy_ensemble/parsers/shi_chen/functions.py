"""Probability functions as plain data, and the registries of models and word attributes."""

from typing import NamedTuple

import catalogue

models = catalogue.create("spacy_ensemble", "shi_chen_models", entry_points=True)
"""The registry of models. Each entry takes no arguments and returns a list of `Function`s. P5
consists of all entries named `P5.<language>.<anything>`."""

attributes = catalogue.create("spacy_ensemble", "shi_chen_attributes", entry_points=True)
"""The registry of word attributes. Each entry maps `Words` to a `Column` with one string per word,
which is empty where the word has no value."""


class Function(NamedTuple):
    """A feature template: P(outcome | context), estimated from counts by deleted interpolation.

    Each field is a space-separated list. docs/shi-chen.md lists the terms.

        Function("arc", "label dep.tag", "side head.tag, distance, head.form")

    Attributes:
        events: The kinds of event to score: `arc`, `stop`, both, or `move`.
        outcome: The terms to predict.
        context: Comma-separated levels of terms. Each extends those before it, and backs off to
            them.
        when: Terms that must be non-empty for an event to be scored.
    """

    events: str
    outcome: str
    context: str
    when: str = ""

    def __str__(self) -> str:
        return f"P({self.outcome} | {self.context})" + (f" if {self.when}" if self.when else "")
