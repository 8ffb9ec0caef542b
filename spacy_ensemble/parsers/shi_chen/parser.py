"""The member: its settings, its n-best trees, and the scoring of given trees."""

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from spacy.util import registry

from ...batching import MAX_SENTENCE_LENGTH
from ...errors import InputError
from ...layers.softmax import compute_softmax, select_top_k
from ...trees.validity import are_trees
from ...types import Column, Floats, Ints, Parse, Treebank, Words
from ..neural import HEAD_OPTION_COUNT, LABEL_OPTION_COUNT
from .batch import Batch, split_sentence_indices
from .classes import classify_words, read_classes
from .functions import Function
from .grammar import Grammar
from .models import LABEL, PARSING_COST, find_model
from .network import COST_NAMES
from .relabel import RELABELLINGS, Valency, strip_refinement
from .terms import FeaturePlan
from .training import filter_trainable_trees, find_labels, read_trees, require_upos, train_grammar

MAX_BEAM_SIZE = 1000
DEFAULT_MODELS = ("P1", "P2'", "P2", "P3", "P4", "P5")
_COST_MODEL_NAME = "parsing_cost"
_INITIAL_WEIGHT = 0.15


class NBest(NamedTuple):
    """A sentence's distinct trees, best first.

    Attributes:
        heads: (tree_count, word_count) 1-based heads, with 0 for the root.
        deps: (tree_count, word_count) indices into the parser's `labels`.
        scores: (tree_count,) `parsing_cost + lm`.
    """

    heads: Ints
    deps: Ints
    scores: Floats

    @property
    def probabilities(self) -> Floats:
        """(tree_count,) probabilities, normalized over these trees and not calibrated."""
        return compute_softmax(self.scores)


class ShiChenParser:
    """A beam parser that keeps the `n` best partial parses under `parsing_cost + lm`.

    After training, only `n` has an effect: the stored state has the other settings and the contents
    of the files.

    Args:
        n: The beam size, from 1 to `MAX_BEAM_SIZE`.
        models: The registered models that make up `lm`.
        relabel: The relabellings to apply, out of `RELABELLINGS`.
        language: The language code that selects the functions of P5.
        frames: The path of a word-to-class file for P3.
        classes: The path of a word-to-class file for P4.
        parsing_cost: The path or name of a pipeline with a trained `transition_parser`, or None for
            a cost from counts.
        held_out: The path of a CoNLL file to fit the weights to. By default, a part of the training
            data. `parsing_cost` requires it.

    Raises:
        InputError: If a setting is invalid.
    """

    use_tags = True
    _n: int

    def __init__(
        self,
        n: int = 50,
        models: Sequence[str] = DEFAULT_MODELS,
        relabel: Sequence[str] = RELABELLINGS,
        language: str = "xx",
        frames: str | None = None,
        classes: str | None = None,
        parsing_cost: str | None = None,
        held_out: str | None = None,
    ) -> None:
        for name, value in ("models", models), ("relabel", relabel):
            if isinstance(value, str):
                raise InputError(f'{name} must be a list of names, such as ["{value}"].')
        for name in set(relabel) - set(RELABELLINGS):
            choices = ", ".join(RELABELLINGS)
            raise InputError(f"Unknown relabelling {name!r}: choose from {choices}.")
        if parsing_cost and not held_out:
            raise InputError(
                "parsing_cost needs held_out: a CoNLL file that its parser was not trained on, "
                "such as the dev file. On its training data, its weight would be overestimated."
            )
        self.n = n
        self.models, self.relabel, self.language = models, relabel, language
        self.files = {"semantic_frame": frames, "semantic_class": classes}
        self.parsing_cost, self.held_out = parsing_cost, held_out
        self._grammar: Grammar | None = None

    @property
    def n(self) -> int:
        """The beam size, which may be changed after training."""
        return self._n

    @n.setter
    def n(self, n: int) -> None:
        if not isinstance(n, Integral) or not 1 <= n <= MAX_BEAM_SIZE:
            raise InputError(f"n must be an integer from 1 to {MAX_BEAM_SIZE}, but it is {n!r}.")
        self._n = int(n)

    @property
    def grammar(self) -> Grammar:
        """The trained parameters."""
        if self._grammar is None:
            raise InputError("This parser is untrained: call nlp.initialize(), or load its counts.")
        return self._grammar

    @property
    def labels(self) -> list[str]:
        """The labels. The first is the root's, which no other word gets."""
        refined = self._grammar.labels[1:-1] if self._grammar else []
        return list(dict.fromkeys(map(strip_refinement, refined)))

    def _collect_functions(self) -> list[tuple[str, Function]]:
        """Return each function with its model's name, except those that need a missing file."""
        cost_functions = [LABEL] if self.parsing_cost else [LABEL, *PARSING_COST]
        named_functions = [(_COST_MODEL_NAME, function) for function in cost_functions]
        unavailable = {name for name, path in self.files.items() if not path}
        for model in dict.fromkeys(self.models):
            for name, functions in find_model(model, self.language).items():
                if not all(isinstance(function, Function) for function in functions):
                    raise InputError(f"The model {name!r} must return a list of Functions.")
                for function in functions:
                    if unavailable.isdisjoint(dict(FeaturePlan.from_functions([function]).columns)):
                        named_functions.append((model, function))
        return named_functions

    def train(self, treebank: Treebank) -> None:
        """Estimate the probabilities from `treebank`, and fit the weights to held-out trees."""
        model_names, functions = map(list, zip(*self._collect_functions(), strict=True))
        treebank = filter_trainable_trees(treebank, "the treebank")
        classes = {}
        for name, path in self.files.items():
            if path:
                classes[name] = read_classes(path)
                if classify_words(treebank.words, classes[name]).match_value("").all():
                    raise InputError(f"{path}: no word in its first column is in the treebank")
        network, weights = None, np.full(len(functions), _INITIAL_WEIGHT)
        if self.parsing_cost:
            network = registry.misc.get("spacy_ensemble.load_cost_network.v1")(self.parsing_cost)
            weights = np.append(weights / 3, np.full(len(COST_NAMES), 0.5))
        refines_de = "de" in self.relabel
        labels = find_labels(treebank, refines_de)
        grammar = Grammar(functions, model_names, labels, classes, refines_de, network, weights)
        grammar.valency = Valency({}) if "valency" in self.relabel else None
        train_grammar(grammar, treebank, read_trees(self.held_out) if self.held_out else None)
        self._grammar = grammar

    def _iter_batches(self, words: Words) -> Iterator[tuple[Ints, Batch]]:
        """Yield the rows and the `Batch` of each batch of `words`."""
        grammar = self.grammar
        require_upos(words)
        if words.lengths.max(initial=0) > MAX_SENTENCE_LENGTH:
            raise InputError(
                f"A sentence has more than {MAX_SENTENCE_LENGTH} words: call split_long_sentences."
            )
        for sentences in split_sentence_indices(words):
            yield words.get_rows(sentences), Batch(grammar, words.select_sentences(sentences))

    def nbest(self, words: Words) -> Iterator[NBest]:
        """Yield the final beam of each sentence of `words`: up to `n` projective trees."""
        plain_ids = Column.of(map(strip_refinement, self.grammar.labels)).get_ids_in(self.labels)
        for _, batch in self._iter_batches(words):
            for heads, labels, scores in batch.search_nbest(self.n):
                yield NBest(heads, plain_ids[labels], scores)

    def parse(self, words: Words) -> Parse:
        """Return each sentence's best tree, with head and label options from its n-best list."""
        labels = self.labels
        return Parse.from_parts([_build_best_parse(trees, labels) for trees in self.nbest(words)])

    @property
    def model_names(self) -> list[str]:
        """The columns of `model_scores`: `parsing_cost`, and the models that have functions."""
        return list(dict.fromkeys(self.grammar.function_model_names))

    def function_values(self, words: Words, parse: Parse) -> Floats:
        """Return (sentence_count, weight_count) the log probabilities of `parse` of `words`.

        The trees may be non-projective. `grammar.names` names the columns, and `grammar.weights`
        has their weights.

        Raises:
            InputError: If `parse` is not one tree per sentence.
        """
        if len(parse.heads) != len(words) or not are_trees(parse.heads, words.starts).all():
            raise InputError("Only trees can be scored: one root in each sentence, and no cycle.")
        values = [
            batch.compute_feature_values(self.grammar.encode_trees(batch.words, parse.take(rows)))
            for rows, batch in self._iter_batches(words)
        ]
        return np.concatenate(values)

    def model_scores(self, words: Words, parse: Parse) -> Floats:
        """Return (sentence_count, model_count) each model's weighted score for `parse` of `words`.

        A row sums to the tree's score. `model_names` names the columns.
        """
        grammar = self.grammar
        model_names = grammar.function_model_names + [_COST_MODEL_NAME] * len(COST_NAMES)
        is_in_model = np.array(model_names)[: len(grammar.weights), None] == self.model_names
        return self.function_values(words, parse) * grammar.weights @ is_in_model

    def to_state(self) -> dict[str, Any]:
        """Return the grammar as plain data, or an empty dict before training."""
        return self._grammar.to_state() if self._grammar else {}

    def from_state(self, state: dict[str, Any]) -> None:
        """Load the result of `to_state`."""
        if state:
            self._grammar = Grammar.from_state(state)


def _build_best_parse(trees: NBest, labels: list[str]) -> Parse:
    """Return the first of `trees`, with options that are marginalized over all of them."""
    length = trees.heads.shape[1]
    probabilities = trees.probabilities[:, None].repeat(length, axis=1)

    def sum_by_value(values: Ints, weights: Floats, size: int) -> Floats:
        cells = (values + np.arange(length) * size).ravel()
        return np.bincount(cells, weights.ravel(), length * size).reshape(length, size)

    agreeing = probabilities * (trees.heads == trees.heads[0])
    confidence = agreeing.sum(axis=0)
    heads = sum_by_value(trees.heads, probabilities, length + 1).astype(np.float32)
    deps = sum_by_value(trees.deps, agreeing / confidence, len(labels)).astype(np.float32)
    options = select_top_k(heads, HEAD_OPTION_COUNT), select_top_k(deps, LABEL_OPTION_COUNT)
    best_deps = Column(labels, trees.deps[0])
    return Parse(trees.heads[0], best_deps, confidence.astype(np.float32), *options)
