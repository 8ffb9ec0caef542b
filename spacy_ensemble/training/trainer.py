"""`Trainer`: from `Example`s to training data, initial weights and jobs for one component.

Every parse imports this module, so it must not import `loop` or `checkpoint`, which load slowly.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from spacy.training import Example
from spacy.util import registry
from thinc.api import Model

from ..engine import SEGMENTER
from ..errors import InputError
from ..layers.dropout import Dropout
from ..layers.features import hash_sentences
from ..parsers.member import OfflineTrainable, prefix_member_errors
from ..pipes.base import ParserPipe
from ..pipes.examples import filter_nonempty_examples, read_segmented, read_treebank
from ..transfer.vocabulary import Vocabulary
from ..types import Treebank, Words
from .job import TrainingJob, TrainingSchedule
from .substitution import add_substitution

TrainingData = dict[str, Any]
"""By part name: a `Treebank` for each parser, and a `SegmentationData` for the segmenter."""
_FINE_TUNING_RATE_SCALE = 0.5
# The segmenter is much smaller than the parsers that `[training]` is tuned for.
_SEGMENTER_STEP_FRACTION, _SEGMENTER_RATE_SCALE, _SEGMENTER_DROPOUT_SCALE = 0.4, 2, 0.5


def _scale_learning_rate(optimizer_config: dict[str, Any], scale: float) -> None:
    """Multiply the `rate` of the `learn_rate` schedule, if there is one, by `scale`."""
    match optimizer_config:
        case {"learn_rate": {"rate": rate} as schedule}:
            schedule["rate"] = rate * scale


class Trainer:
    """Trains the engine of `component`. Only a trainer changes an engine's parts and metadata.

    Attributes:
        rng: The generator for dropout in `update`, and for sampling training data.
    """

    def __init__(self, component: ParserPipe) -> None:
        self.component = component
        self.rng = np.random.default_rng(0)

    @property
    def parser_names(self) -> list[str]:
        """The names of the gradient-trained parts that parse: all but the segmenter."""
        return [name for name in self.component.engine.trainable_parts if name != SEGMENTER]

    @property
    def parser_models(self) -> list[Model]:
        """The Thinc models of the parts in `parser_names`."""
        parts = self.component.engine.trainable_parts
        return [parts[name].model for name in self.parser_names]

    def translate_treebank(self, treebank: Treebank) -> Treebank:
        """Return `treebank` with its words as the pipeline's lexicalizer, if any, gives them."""
        return treebank._replace(words=self.component.build_context().translate(treebank.words))

    def add_input_features(self, treebank: Treebank, *, cache: bool = False) -> Treebank:
        """Return `treebank` with the pretrained features and vectors that the members read.

        Args:
            treebank: Translated sentences.
            cache: Whether to keep pretrained features for later calls with the same sentences.
        """
        engine, context = self.component.engine, self.component.build_context()
        words = engine.add_input_features(treebank.words, context, is_training=cache)
        return treebank._replace(words=words)

    def build_training_data(self, examples: Iterable[Example]) -> TrainingData:
        """Convert `examples` for each trainable part. It is empty if none has a complete tree."""
        engine, examples = self.component.engine, filter_nonempty_examples(examples)
        names = [*engine.trainable_parts, *engine.get_parts(OfflineTrainable)]
        treebank = read_treebank(examples) if names else None
        if treebank is None:
            return {}
        treebank = self.add_input_features(self.translate_treebank(treebank), cache=True)
        return {name: read_segmented(examples) if name == SEGMENTER else treebank for name in names}

    def initialize_parts(self, training_data: TrainingData) -> None:
        """Set inventories and random weights from `training_data`, and train offline members."""
        engine = self.component.engine
        if engine.trainable_parts and not training_data:
            raise InputError(
                f"{self.component.name!r} cannot be initialized: no example has a sentence in "
                f"which every word has a head and a label. Pass examples to nlp.initialize()."
            )
        for name, part in engine.trainable_parts.items():
            part.initialize(training_data[name])
        for name, member in engine.get_parts(OfflineTrainable).items() if training_data else ():
            with prefix_member_errors(engine.get_display_name(name)):
                member.train(training_data[name])
        if treebanks := [data for data in training_data.values() if isinstance(data, Treebank)]:
            self.record_training_metadata(treebanks[0].words)
            engine.learn_rules(treebanks[0])
        self.rng = np.random.default_rng(np.random.randint(2**31))
        engine.is_initialized = True

    def record_training_metadata(self, words: Words, earlier_hashes: Iterable[int] = ()) -> None:
        """Store what the engine must know of its training sentences, `words`.

        Args:
            words: The treebank's sentences.
            earlier_hashes: The hashes of sentences from earlier training, which are kept.
        """
        engine = self.component.engine
        engine.is_trained_on_translations = words.originals is not None
        if engine.embedded.augments_word_order and not engine.is_trained_on_translations:
            self.record_vocabulary(words)
        engine.training_hashes = np.union1d(
            hash_sentences(words), np.fromiter(earlier_hashes, np.uint32)
        )

    def record_vocabulary(self, words: Words) -> None:
        """Store the forms and tags of `words`, by which a lexicalizer chooses translations."""
        engine = self.component.engine
        engine.vocabulary = engine.add_contractions(Vocabulary.from_words(words))

    def freeze_vocabulary(self, vocabulary: Vocabulary) -> None:
        """Record that the members were trained on translations chosen with `vocabulary`."""
        engine = self.component.engine
        engine.vocabulary, engine.is_trained_on_translations = vocabulary, True

    def remove_segmenter(self) -> None:
        """Drop the segmenter, for an engine that will only be given words."""
        engine = self.component.engine
        engine.set_parts(engine.embedded, None)

    def make_jobs(
        self,
        training_data: TrainingData,
        dev_data: TrainingData,
        schedule: TrainingSchedule,
        *,
        seed_offset: int = 0,
        is_fine_tuning: bool = False,
    ) -> list[TrainingJob]:
        """Return a job for each gradient-trained part in `training_data`.

        The optimizer, dropout rate and seed come from `[training]` in the pipeline's config.
        `vars.substitution` is the rate of subtree substitution.

        Args:
            training_data: The data to train on, by part name.
            dev_data: The data that selects the best weights. Parts may be missing.
            schedule: The members' schedule. The segmenter runs a fraction of its steps.
            seed_offset: The index of the first job's random stream.
            is_fine_tuning: Whether the weights are trained already, which lowers the learning rate.
        """
        engine, config = self.component.engine, self.component.nlp.config
        jobs: list[TrainingJob] = []
        for name, part in engine.trainable_parts.items():
            if name not in training_data:
                continue
            step_fraction = _SEGMENTER_STEP_FRACTION if name == SEGMENTER else 1
            step_count = max(1, round(schedule.step_count * step_fraction))
            job_config = config.merge({"training": {"max_steps": step_count}})
            settings = job_config.interpolate()["training"]
            if name == SEGMENTER:
                _scale_learning_rate(settings["optimizer"], _SEGMENTER_RATE_SCALE)
                settings["dropout"] *= _SEGMENTER_DROPOUT_SCALE
            if is_fine_tuning:
                _scale_learning_rate(settings["optimizer"], _FINE_TUNING_RATE_SCALE)
            seed = [settings["seed"], seed_offset + len(jobs)]
            substitution_rate = config.get("vars", {}).get("substitution", 0)
            job = TrainingJob(
                engine.get_display_name(name),
                part,
                add_substitution(training_data[name], substitution_rate, seed),
                dev_data.get(name),
                registry.resolve({"optimizer": settings["optimizer"]})["optimizer"],
                Dropout(settings["dropout"], np.random.default_rng(seed)),
                step_count,
                schedule.batch_words,
            )
            jobs.append(job)
        return jobs

    def initialize(self, examples: Iterable[Example]) -> None:
        """Start from the inventories of `examples`, random weights and an unfitted combiner."""
        self.component.engine.fitted_combiner = None
        self.initialize_parts(self.build_training_data(examples))

    def update(self, examples: list[Example], dropout_rate: float) -> float:
        """Add the gradient of the loss on `examples` to the parts' models, and return that loss."""
        parts = self.component.engine.trainable_parts
        training_data = self.build_training_data(examples) if parts else {}
        dropout = Dropout(dropout_rate, self.rng)
        losses = (part.backprop(training_data[name], dropout) for name, part in parts.items())
        return sum(losses) if training_data else 0.0

    def fit(self, examples: Iterable[Example]) -> None:
        """Fit the combiner to the complete trees of `examples`."""
        dev = read_treebank(filter_nonempty_examples(examples))
        if dev is None:
            raise InputError(
                f"{self.component.name!r} cannot be fitted: no example has a complete tree."
            )
        self.fit_combiner(dev)

    def fit_combiner(self, dev: Treebank) -> None:
        """Fit the combiner to `dev`, which the members did not train on."""
        self.component.engine.fit_combiner(dev, self.component.build_context())


def get_trainer(component: ParserPipe) -> Trainer:
    """Return the trainer that the factory gave to `component`."""
    assert isinstance(component.trainer, Trainer)
    return component.trainer
