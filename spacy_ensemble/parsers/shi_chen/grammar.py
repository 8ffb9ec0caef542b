"""The trained parameters of a parser, and the encoding of words and trees for them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ...errors import InputError
from ...types import Column, Floats, Ints, Parse, Treebank, Words
from .attributes import extract_tag
from .classes import classify_words
from .counts import estimate_probabilities
from .events import ROOT_LABEL
from .functions import Function, attributes
from .network import COST_NAMES, CostNetwork
from .relabel import TagGuesser, Valency, refine_de_labels, refine_de_tags
from .terms import FeaturePlan
from .trees import Trees


@dataclass
class Grammar:
    """The functions of a parser, with their probabilities and weights.

    Attributes:
        functions: The probability functions.
        function_model_names: Each function's model.
        labels: The refined labels by id: none, the root's, the others, and the unknown label.
        classes: For each attribute that comes from a file, its value by word.
        refines_de: Whether the tags and labels of 的 are refined.
        network: The source of `parsing_cost`, or None for counts.
        weights: (weight_count,) for the functions, and then for the network's `COST_NAMES`.
        head_gaps: By tag, the mean of what the head adds to each function's value for an arc.
        unattached_bias: The constant term of an unattached word's coarse score.
        slots: The hash table of probabilities.
        guesser: Predicts missing XPOS and FEATS.
        valency: Refines the tags of verbs, or None.
    """

    functions: list[Function]
    function_model_names: list[str]
    labels: list[str]
    classes: dict[str, dict[str, str]]
    refines_de: bool
    network: CostNetwork | None
    weights: Floats
    head_gaps: dict[str, list[float]] = field(default_factory=dict)
    unattached_bias: float = 0.0
    slots: Ints = field(default_factory=lambda: np.zeros(1, np.int64))
    guesser: TagGuesser = field(default_factory=lambda: TagGuesser({}))
    valency: Valency | None = None

    @cached_property
    def plan(self) -> FeaturePlan:
        """The functions in array form."""
        return FeaturePlan.from_functions(self.functions)

    @cached_property
    def _attributes(self) -> dict[str, Callable[[Words], Column]]:
        registered = attributes.get_all()
        required = dict(self.plan.columns).keys() - self.classes.keys()
        for name in sorted(required - registered.keys()):
            raise InputError(
                f"No word attribute {name!r} is registered. Import the code that registers it, "
                f"or choose from {', '.join(registered)}."
            )
        return {name: registered[name] for name in required}

    @property
    def names(self) -> list[str]:
        """The name of each weight."""
        return [*map(str, self.functions), *(COST_NAMES if self.network else ())]

    def fit_counts(self, treebank: Treebank) -> None:
        """Estimate the tag guesser, the valencies and the probabilities from `treebank`."""
        self.guesser = TagGuesser.train(treebank.words)
        if self.valency is not None:
            self.valency = Valency.train(treebank)
        _, table = self.extract_attributes(treebank.words, treebank.gold)
        trees = self.encode_trees(*treebank)
        events, _ = trees.extract_events(trees.derive_moves().moves)
        self.slots = estimate_probabilities(self.plan, events, table)

    def extract_attributes(
        self, words: Words, training_parse: Parse | None = None
    ) -> tuple[Column, Ints]:
        """Return the refined tags of `words`, and their attribute table.

        Args:
            words: The sentences.
            training_parse: Their gold parse, if they are the training data. See
                `Valency.refine_tags`.

        Raises:
            InputError: If an attribute is not registered, or does not return one value per word.
        """
        words = self.guesser.fill_tags(words)
        if self.valency is not None:
            words = self.valency.refine_tags(words, training_parse)
        if self.refines_de:
            words = refine_de_tags(words)
        columns = {name: classify_words(words, classes) for name, classes in self.classes.items()}
        for name, attribute in self._attributes.items():
            columns[name] = words.compute_cached(attribute)
            if not isinstance(columns[name], Column) or len(columns[name]) != len(words):
                raise InputError(f"Attribute {name!r} must return a Column of all the words.")
        return words.compute_cached(extract_tag), self.plan.build_attribute_table(words, columns)

    def encode_trees(self, words: Words, parse: Parse) -> Trees:
        """Return `parse` of `words` with this grammar's label ids."""
        deps = refine_de_labels(words, parse) if self.refines_de else parse.deps
        labels = deps.get_ids_in(self.labels)
        labels = np.where(labels < 0, parse.deps.get_ids_in(self.labels), labels)
        labels = np.where(labels > ROOT_LABEL, labels, len(self.labels) - 1)
        labels[parse.heads == 0] = ROOT_LABEL
        return Trees(words, parse.heads.astype(np.int64), labels)

    def to_state(self) -> dict[str, Any]:
        """Return the grammar as plain data."""
        return {
            "functions": list(map(list, self.functions)),
            "owners": self.function_model_names,
            "labels": self.labels,
            "classes": self.classes,
            "refines_de": self.refines_de,
            "network": self.network and self.network.to_state(),
            "weights": self.weights.tolist(),
            "gaps": self.head_gaps,
            "wait": self.unattached_bias,
            "slots": self.slots,
            "guesser": self.guesser.state,
            "valency": self.valency and self.valency.counts,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Grammar:
        """Build a grammar from the result of `to_state`."""
        return cls(
            functions=[Function(*function) for function in state["functions"]],
            function_model_names=list(state["owners"]),
            labels=list(state["labels"]),
            classes=state["classes"],
            refines_de=state["refines_de"],
            network=state["network"] and CostNetwork.from_state(state["network"]),
            weights=np.array(state["weights"]),
            head_gaps=state["gaps"],
            unattached_bias=state["wait"],
            slots=np.array(state["slots"]),
            guesser=TagGuesser(state["guesser"]),
            valency=None if state["valency"] is None else Valency(state["valency"]),
        )
