"""The base class of the graph and transition parsers, which differ only in finding heads."""

from abc import abstractmethod
from typing import Any

import numpy as np
from thinc.api import Model

from ..errors import InputError
from ..layers.dropout import Dropout
from ..layers.labels import build_label_scorer
from ..layers.softmax import backprop_scorer, compute_cross_entropy, compute_softmax, select_top_k
from ..layers.tree_loss import compute_tree_loss
from ..relations import match_labeled_arcs
from ..runtime.compiler import compile_without_refcounts
from ..runtime.interpretation import allow_interpretation
from ..types import Column, Floats, Ints, Options, Parse, Treebank, Words
from .encoder_model import EncoderModel, EncoderNetwork
from .member import run_member

HEAD_OPTION_COUNT = 5
LABEL_OPTION_COUNT = 3
_MIN_LABELED_ARC_PROBABILITY = np.float32(0.01)
_DEPENDENT, _HEAD, _RANK = range(3)  # The rows of the array that `_list_arcs` writes.


def build_parser_network(encoder: Model, label_width: int, *scorers: Model) -> Model:
    """Return a network of `encoder`, a label scorer of `label_width` units, and `scorers`."""
    return EncoderNetwork(encoder, build_label_scorer(label_width), *scorers)


class NeuralParser(EncoderModel):
    """A member that encodes the words, finds heads with `find_heads`, and labels those arcs.

    Every such member also learns a probability for each possible arc, for the ensemble to weight.

    Args:
        model: The network from `build_parser_network`, with a scorer called `arcs`.
        variation: The probability that a training sentence is reordered, for transfer.
        tree_share: The fraction of the arc loss that is normalized over trees instead of per word.
        dropout_scale: Multiplies the pipeline's dropout rate, unless the encoder is an upper one.
    """

    def __init__(
        self,
        model: Model,
        variation: float = 0.0,
        tree_share: float = 0.0,
        dropout_scale: float = 1.0,
    ) -> None:
        super().__init__(model, variation)
        self.tree_loss_weight, self.dropout_scale = tree_share, dropout_scale

    def backprop(self, batch: Treebank, dropout: Dropout) -> float:
        return super().backprop(batch, Dropout(dropout.rate * self.dropout_scale, dropout.rng))

    @abstractmethod
    def find_heads(
        self, X: Floats, words: Words, arcs: Floats, options: Options
    ) -> tuple[Ints, Floats]:
        """Decode a tree for each sentence.

        Args:
            X: (word_count, width) the encoder's last output.
            words: The sentences.
            arcs: (word_count, max_length + 1) the probability of each head for each word.
            options: (word_count, HEAD_OPTION_COUNT) the most probable heads.

        Returns:
            (word_count,) heads, and (word_count,) the probability of each of those arcs.
        """

    def backprop_search(self, X: Floats, batch: Treebank, dropout: Dropout) -> tuple[float, Any]:
        """Do what `backprop_top` does, for scorers that only a subclass has."""
        return 0.0, 0.0

    def parse(self, words: Words) -> Parse:
        """Return the parse of `words`, with scores and predicted tags.

        Raises:
            InputError: The parser is untrained or has an upper encoder, or `words` lack an input.
        """
        if self.is_upper:
            raise InputError("A member with an UpperEncoder parses only through its ensemble.")
        return self._parse_in_batches(words, lambda X, batch: [self.parse_encoded(X, batch)])[0]

    def parse_encoded(self, X: Floats, words: Words) -> Parse:
        """Return the parse of `words`, given the encoder's last output `X` (word_count, width)."""
        arcs = compute_softmax(self.model.get_ref("arcs").predict((X, words)))
        head_options = select_top_k(arcs, HEAD_OPTION_COUNT)
        heads, confidence = self.find_heads(X, words, arcs, head_options)
        dep_options, option_deps = self._predict_labels(X, words, heads, head_options)
        deps = Column(self.labels, dep_options.values[:, 0])
        return Parse(heads, deps, confidence, head_options, dep_options, option_deps=option_deps)

    def _predict_labels(
        self, X: Floats, words: Words, heads: Ints, options: Options
    ) -> tuple[Options, Options]:
        """Return the best labels for the arcs in `heads`, and for probable arcs in `options`."""
        arcs = np.empty((3, len(heads) + options.values.size), np.int64)
        arc_count = _list_arcs(heads, options.values, options.probabilities, arcs)
        inputs = X, words, arcs[_DEPENDENT, :arc_count], arcs[_HEAD, :arc_count], None
        scores = self.model.get_ref("labels").predict(inputs)
        ids, probabilities = select_top_k(compute_softmax(scores), LABEL_OPTION_COUNT)
        shape = *options.values.shape, LABEL_OPTION_COUNT
        option_deps = Options(np.zeros(shape, np.int16), np.zeros(shape, np.float32))
        _scatter_labels(arcs, ids, probabilities, *option_deps)
        return Options(ids[: len(heads)], probabilities[: len(heads)]), option_deps

    def backprop_top(self, X: Floats, batch: Treebank, dropout: Dropout) -> tuple[float, Floats]:
        words, gold = batch
        search_loss, d_search = self.backprop_search(X, batch, dropout)
        labels = self.get_label_ids(batch)
        label_targets: Ints | Options = labels - 1
        if gold.dep_options:
            ids = Column(gold.deps.values, gold.dep_options.values).get_ids_in(self.labels)
            ids = np.where(labels[:, None] > 0, ids - 1, -1)
            label_targets = Options(ids, gold.dep_options.probabilities)
        inputs = X, words, np.arange(len(words)), gold.heads, dropout
        arc_loss, d_arcs = self._backprop_arcs(X, batch)
        label_loss, d_labels = backprop_scorer(self.model.get_ref("labels"), inputs, label_targets)
        return search_loss + arc_loss + label_loss, d_search + d_arcs + d_labels

    def _backprop_arcs(self, X: Floats, batch: Treebank) -> tuple[float, Floats]:
        words, gold = batch
        targets = gold.head_options or np.where(batch.loss_mask, gold.heads, -1)
        weight = self.tree_loss_weight if batch.loss_mask.all() else 0.0

        def compute_mixed_loss(scores: Floats, targets: Ints | Options) -> tuple[float, Floats]:
            local, d_local = compute_cross_entropy(scores, targets)
            tree, d_tree = compute_tree_loss(scores, words.starts, targets)
            return local + weight * (tree - local), d_local + weight * (d_tree - d_local)

        compute_loss = compute_mixed_loss if weight else compute_cross_entropy
        return backprop_scorer(self.model.get_ref("arcs"), (X, words), targets, compute_loss)

    def compute_accuracy(self, treebank: Treebank) -> float:
        """Return the labeled attachment score on `treebank`, from 0 to 1."""
        return float(match_labeled_arcs(treebank.gold, run_member(self, treebank.words)).mean())


@allow_interpretation("heads")
@compile_without_refcounts
def _list_arcs(heads: Ints, option_heads: Ints, probabilities: Floats, arcs: Ints) -> int:
    """List the arcs in `heads`, then the other probable arcs, and return their count.

    Args:
        heads: (word_count,) the chosen heads.
        option_heads: (word_count, k) the most probable heads.
        probabilities: (word_count, k) their probabilities.
        arcs: (3, capacity) written: each arc's word, head and, if not chosen, rank in the options.
    """
    count = len(heads)
    for word in range(len(heads)):
        arcs[_DEPENDENT, word] = word
        arcs[_HEAD, word] = heads[word]
        for rank in range(option_heads.shape[1]):
            head = option_heads[word, rank]
            if probabilities[word, rank] > _MIN_LABELED_ARC_PROBABILITY and head != heads[word]:
                arcs[_DEPENDENT, count] = word
                arcs[_HEAD, count] = head
                arcs[_RANK, count] = rank
                count += 1
    return count


@allow_interpretation("ids")
@compile_without_refcounts
def _scatter_labels(
    arcs: Ints, ids: Ints, probabilities: Floats, option_ids: Ints, option_probabilities: Floats
) -> None:
    """Convert the scorer's classes to label indices in place, and copy those of unchosen arcs.

    Args:
        arcs: (3, capacity) from `_list_arcs`.
        ids: (arc_count, k) the best classes. The root's label, 0, is not among the classes.
        probabilities: (arc_count, k) their probabilities.
        option_ids: (word_count, HEAD_OPTION_COUNT, k) written for the unchosen arcs.
        option_probabilities: Likewise.
    """
    for arc in range(len(ids)):
        for k in range(ids.shape[1]):
            ids[arc, k] += 1
            if arcs[_HEAD, arc] == 0:
                ids[arc, k] = 0
                probabilities[arc, k] = 1 / LABEL_OPTION_COUNT
            if arc >= len(option_ids):
                word, rank = arcs[_DEPENDENT, arc], arcs[_RANK, arc]
                option_ids[word, rank, k] = ids[arc, k]
                option_probabilities[word, rank, k] = probabilities[arc, k]
