"""Training, running and storing an encoder together with the layers that read it."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from thinc.api import Model

from ..batching import MAX_SENTENCE_LENGTH, split_into_batches
from ..errors import InputError
from ..layers.base_encoder import Encoder
from ..layers.constraint_features import sample_constraints
from ..layers.dropout import Dropout
from ..layers.weights import clear_inference_cache, from_state, to_state
from ..tagging.morphology import MorphologyTagger
from ..tagging.scorer import TagScorer
from ..tagging.taggers import TAGGER_FACTORIES
from ..types import Floats, Ints, Parse, Tags, Treebank, Words, concatenate_tags
from .augmentation import augment_word_order, drop_random_feats
from .auxiliary_losses import AuxiliaryLosses
from .member import require_tags

BATCH_WORDS = 2000
"""Words per forward pass in inference: enough for efficient products, and within the CPU cache."""


class EncoderNetwork(Model):
    """An encoder with its scorers, auxiliary losses and taggers. Calling it runs the encoder.

    Args:
        encoder: The encoder. An upper encoder has no auxiliary losses.
        *scorers: Models that read the encoder's last output. Each becomes a ref under its name,
            gets the dimension `nI`, and is initialized with `X=words` and `Y=labels`.

    Raises:
        InputError: `encoder` is not an `Encoder`.
    """

    def __init__(self, encoder: Model, *scorers: Model) -> None:
        if not isinstance(encoder, Encoder):
            raise InputError("`encoder` must be a spacy_ensemble Encoder or UpperEncoder.")
        self.encoder, self.scorers = encoder, scorers
        self.auxiliary = AuxiliaryLosses(encoder) if encoder.embedding else None
        self.taggers = [make_tagger(encoder) for make_tagger in TAGGER_FACTORIES]
        for scorer in scorers:
            scorer.set_dim("nI", encoder.get_dim("nO"))
        layers = [encoder, *scorers, *([self.auxiliary.model] if self.auxiliary else [])]
        layers += [layer for tagger in self.taggers for layer in tagger.layers]
        super().__init__("parser", _forward, layers=layers, refs={x.name: x for x in layers})


def _forward(model: EncoderNetwork, inputs: Any, is_train: bool) -> tuple[Any, Callable]:
    return model.encoder(inputs, is_train)


class EncoderModel(ABC):
    """Trains and stores an `EncoderNetwork`. A subclass defines the loss on the last output.

    Args:
        model: The `EncoderNetwork`.
        variation: The probability that a training sentence is reordered, for transfer.

    Attributes:
        parser_count: The number of parsers that read the encoder. It multiplies the other losses.
        labels: The dependency labels. The first is the root's, which no other word gets.
        is_upper: Whether the encoder reads the ensemble's shared encoder instead of the words.
        has_pooled_tags: Whether its `MemberGroup` chooses UPOS and FEATS, from the `tag_scorer`.

    Raises:
        InputError: `model` is not an `EncoderNetwork`.
    """

    parser_count = 1
    has_pooled_tags = False

    def __init__(self, model: Model, variation: float = 0.0) -> None:
        if not isinstance(model, EncoderNetwork):
            raise InputError("`model` must be a spacy_ensemble GraphNetwork or TransitionNetwork.")
        self.model, self.reorder_probability = model, variation
        self.labels: list[str] = []
        embedding = model.encoder.embedding
        self.is_upper = embedding is None
        self.use_tags = embedding is not None and embedding.use_tags
        self.use_vectors = embedding is not None and embedding.use_vectors
        self.use_pretrained = embedding is not None and embedding.use_pretrained

    @property
    def morphology(self) -> MorphologyTagger:
        """The tagger for UPOS and FEATS, which runs first."""
        assert isinstance(self.model.taggers[0], MorphologyTagger)
        return self.model.taggers[0]

    @property
    def reads_constraints(self) -> bool:
        """Whether fixed tags and arcs are inputs of the encoder."""
        embedding = self.model.encoder.embedding
        return embedding is not None and bool(self.labels) and embedding.reads_constraints

    @abstractmethod
    def backprop_top(self, X: Floats, batch: Treebank, dropout: Dropout) -> tuple[float, Floats]:
        """Backpropagate the parsing loss of `batch` down to the encoder's last output.

        Args:
            X: (word_count, width) that output.
            batch: The gold trees.
            dropout: The source of dropout masks.

        Returns:
            The mean loss, and the gradient for `X`.
        """

    def initialize(self, treebank: Treebank) -> None:
        """Collect the inventories of `treebank`, and initialize the weights randomly."""
        words, gold = treebank
        self._validate_input(words)
        root_counts = Counter(gold.deps.take(np.flatnonzero(gold.heads == 0)).strings())
        root_label = root_counts.most_common(1)[0][0]
        arc_labels = set(gold.deps.take(np.flatnonzero(gold.heads > 0)).strings()) - {root_label}
        self.labels = [root_label, *sorted(arc_labels or {"dep"})]
        # An encoder that reads tags gets fixed tags as ordinary ones, and has none to predict.
        inputs = words if self.use_tags else replace(words, fixed=gold, fixed_upos=words.upos)
        for layer in self.model.encoder, *self.model.scorers:
            layer.init(layer, X=inputs, Y=self.labels)
        for tagger in self.model.taggers:
            tagger.initialize(words)
        if self.model.auxiliary:
            self.model.auxiliary.initialize(words, len(self.labels))

    def _validate_input(self, words: Words) -> None:
        if self.use_tags:
            require_tags(words, "This model was trained with --use-tags")

    def _parse_in_batches(
        self, words: Words, parse_encoded: Callable[[Floats, Words], list[Parse]]
    ) -> list[Parse]:
        """Return the parses that `parse_encoded` makes of the last output, with predicted tags."""
        if not self.labels:
            raise InputError("This parser is untrained: call nlp.initialize(), or load weights.")
        self._validate_input(words)
        tagger_inputs, is_pooled = [], self.has_pooled_tags and self.morphology.is_active
        other_taggers = [tagger for tagger in self.model.taggers[1:] if tagger.is_active]

        def parse_batch(batch: Words) -> tuple[list[Parse], Tags]:
            outputs = self.model.predict((batch, None))
            tagger_inputs.append(outputs[_get_tagger_input_index(outputs)])
            tags = {} if is_pooled else self.morphology.predict(tagger_inputs[-1], batch)
            if other_taggers and not self.morphology.is_active:
                tags = {"upos": batch.upos, "feats": batch.feats}
            return parse_encoded(outputs[-1], batch), tags

        if len(words.lengths) <= 1:
            (parses, tags), rows = parse_batch(words), np.arange(len(words))
        else:
            batches, rows = words.compute_cached(_batch_by_length)
            parse_parts, tag_parts = zip(*map(parse_batch, batches), strict=True)
            parses = [Parse.from_parts(x).take(rows) for x in zip(*parse_parts, strict=True)]
            tags = {k: column.take(rows) for k, column in concatenate_tags(tag_parts).items()}
        get_input = cache(lambda: np.concatenate(tagger_inputs))
        scorer = TagScorer(self.morphology, other_taggers, get_input, rows)
        tag_scorer = scorer if tags or is_pooled else None
        return [replace(x, tags=tags, tag_scorer=tag_scorer) for x in parses]

    def get_label_ids(self, batch: Treebank) -> Ints:
        """Return (word_count,) the gold labels of `batch` as indices into `labels`, or -1.

        -1 marks a label that is unknown, or masked out of the loss.
        """
        ids = np.where(batch.gold.heads == 0, 0, batch.gold.deps.get_ids_in(self.labels))
        return np.where(batch.loss_mask, ids, -1)

    def backprop(self, batch: Treebank, dropout: Dropout) -> float:
        """Accumulate the gradient of the mean loss of `batch` under `dropout`. Return that loss."""
        lengths = batch.words.lengths
        order = np.argsort(lengths, kind="stable")
        order = order[lengths[order] <= MAX_SENTENCE_LENGTH]
        if not len(order):
            return 0.0
        batch = batch.select_sentences(order)
        if self.reorder_probability:
            batch = augment_word_order(batch, self.reorder_probability, dropout.rng)
            batch = drop_random_feats(batch, dropout.rng) if self.use_tags else batch
        self._validate_input(batch.words)
        clear_inference_cache(self.model)
        inputs = sample_constraints(batch, dropout.rng) if self.reads_constraints else batch.words
        outputs, backprop_encoder = self.model.begin_update((inputs, dropout))
        d_outputs: list[Any] = [0.0] * len(outputs)
        with ThreadPoolExecutor(1) as pool:  # The two calls share no parameter and no generator.
            other_results = pool.submit(self._backprop_other_losses, outputs, batch)
            total_loss, d_outputs[-1] = self.backprop_top(outputs[-1], batch, dropout)
        for index, loss, gradient in other_results.result():
            total_loss += loss
            d_outputs[index] += gradient
        backprop_encoder(d_outputs)
        return total_loss

    def _backprop_other_losses(
        self, outputs: list[Floats], batch: Treebank
    ) -> list[tuple[int, float, Floats | float]]:
        """Return (index into `outputs`, loss, gradient) for the auxiliary losses and taggers."""
        assert self.model.auxiliary, "An upper encoder trains only through its SharedEncoder."
        label_ids, weight = self.get_label_ids(batch), self.parser_count
        index = _get_tagger_input_index(outputs)
        return [
            (0, *self.model.auxiliary.backprop(outputs[0], batch, label_ids, weight)),
            *(
                (index, *x.backprop(outputs[index], batch.words, weight))
                for x in self.model.taggers
            ),
        ]

    def to_state(self) -> dict[str, Any]:
        """Return the inventories and weights as MessagePack data; empty if uninitialized."""
        if not self.labels:
            return {}
        state: dict[str, Any] = {"labels": self.labels}
        for tagger in self.model.taggers:
            state |= tagger.to_state()
        word_classes = self.model.auxiliary.word_classes if self.model.auxiliary else []
        return state | {"word_classes": word_classes, "weights": to_state(self.model)}

    def from_state(self, state: dict[str, Any]) -> None:
        """Restore a `state` that `to_state` returned."""
        if state:
            for tagger in self.model.taggers:  # A tagger's inventory may determine its layers.
                tagger.from_state(state)
            from_state(self.model, state["weights"])
            self.labels = list(state["labels"])
            if self.model.auxiliary:
                self.model.auxiliary.word_classes = list(state["word_classes"])


def _batch_by_length(words: Words) -> tuple[list[Words], Ints]:
    """Return batches of sentences sorted by length, and each word's row in their concatenation."""
    order = np.argsort(words.lengths, kind="stable")
    rows = np.empty(len(words), np.int64)
    rows[words.get_rows(order)] = np.arange(len(words))
    batches = split_into_batches(order, words.lengths, BATCH_WORDS)
    return [words.select_sentences(sentences) for sentences in batches], rows


def _get_tagger_input_index(outputs: list[Floats]) -> int:
    """Return the index of the output below the top layer, which can then build on the tags."""
    return max(len(outputs) - 2, 0)
