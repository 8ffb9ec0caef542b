"""Knowledge distillation: training a student pipeline on a teacher ensemble's soft targets."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from spacy.language import Language
from spacy.training import Example
from thinc.api import fix_random_seed

from ..errors import InputError
from ..formats.sentence import Sentence
from ..layers.embedding_table import add_features
from ..pipes.examples import read_treebank
from ..pipes.loading import load_pipeline
from ..types import Treebank, Words
from .job import TrainingSchedule, build_schedule
from .labelling import StoredLabels, describe_teacher, store_labels
from .loop import run_jobs
from .options import DEFAULT_LABEL_DIRECTORY, DistillationOptions
from .output import check_output_directory
from .setup import get_seed, get_trainable_ensemble, read_config
from .soft_targets import GOLD_WEIGHT, build_soft_targets
from .stream import TreebankStream, choose_gold_repeats
from .text_examples import sample_text_examples
from .train import TOO_LONG_MESSAGE, train_and_save
from .trainer import Trainer, get_trainer
from .treebanks import train_tokenizer

logger = logging.getLogger(__name__)

WORD_BUDGET = 40_000_000
"""The default number of epochs is lowered so that a student trains on about this many words."""
MAX_CACHED_WORDS = 1_000_000
"""Up to this size, a text's pretrained features stay in memory between epochs."""


def _list_sentences(words: Words) -> list[tuple[str, ...]]:
    forms = words.forms.strings()
    return [tuple(forms[start:end]) for start, end in pairwise(words.starts.tolist())]


def _load_gold_targets(labels: StoredLabels, train: Sequence[Example]) -> Treebank:
    """Return the soft targets of `train`. The stored treebanks also have the held-out sentences."""
    parts = list(map(labels.store.read_treebank, labels.gold_shards))
    if parts and (training_trees := read_treebank(train)):
        labelled = Treebank.from_parts(parts)
        sentences = set(_list_sentences(training_trees.words))
        indices = np.flatnonzero([x in sentences for x in _list_sentences(labelled.words)])
        if len(indices):
            return build_soft_targets(labelled.select_sentences(indices), GOLD_WEIGHT)
    raise InputError(TOO_LONG_MESSAGE)


def _build_stream(
    trainer: Trainer, labels: StoredLabels, gold: Treebank, gold_repeats: int | None
) -> TreebankStream:
    """Return the mixture of `gold` and the text in `labels`, with the student's input features."""
    store, _, shards = labels
    text_word_count = sum(shard.word_count for shard in shards)
    should_cache = text_word_count <= MAX_CACHED_WORDS

    def add_input_features(treebank: Treebank) -> Treebank:
        return trainer.add_input_features(trainer.translate_treebank(treebank), cache=should_cache)

    repeats = gold_repeats or choose_gold_repeats(len(gold.words), text_word_count)
    logger.info(
        f"An epoch has {text_word_count:,} words of text, and {repeats} × {len(gold.words):,} "
        f"words with gold trees."
    )
    seed = get_seed(trainer.component.nlp)
    return TreebankStream(gold, shards, repeats, seed, store, add_input_features)


def distill_ensemble(
    labels: StoredLabels,
    options: DistillationOptions,
    nlp: Language,
    train: Sequence[Example],
    dev: Sequence[Example],
) -> None:
    """Train a student on a teacher's stored labels.

    Args:
        labels: The teacher's labels for the text, and for a superset of `train`.
        options: Supplies `epochs`, `gold_repeats` and `teach_segmentation`.
        nlp: The student. If it is trained already, it is fine-tuned and keeps its segmenter.
        train: Examples with gold trees.
        dev: Examples that are not in `train`. It may be empty.
    """
    student = get_trainable_ensemble(nlp)
    trainer, engine = get_trainer(student), student.engine
    is_trained, earlier_hashes = engine.is_initialized, engine.training_hashes
    fix_random_seed(get_seed(nlp))
    gold = _load_gold_targets(labels, train)
    examples = list(train)
    if options.teach_segmentation:
        examples += sample_text_examples(nlp, labels)
        train_tokenizer(nlp, examples, dev)
    training_data = trainer.build_training_data(examples)
    training_words = training_data[trainer.parser_names[0]].words
    stream = _build_stream(trainer, labels, gold, options.gold_repeats)
    if is_trained:
        add_features(trainer.parser_models, stream.load_sample().words)
    else:
        trainer.initialize_parts(
            training_data | dict.fromkeys(trainer.parser_names, stream.load_sample())
        )
    trainer.record_training_metadata(training_words, earlier_hashes)
    engine.learn_rules(gold)
    if engine.embedded.use_pretrained and stream.text_word_count <= MAX_CACHED_WORDS:
        # Rounding depends on the batch, so a resumed run must fill the cache in the same order.
        for index in range(stream.windows_per_epoch):
            stream.load_window(index)

    dev_data = trainer.build_training_data(dev)
    schedule = build_schedule(nlp, stream.epoch_word_count, options.epochs, WORD_BUDGET)
    parser_data = dict.fromkeys(trainer.parser_names, stream)
    jobs = trainer.make_jobs(parser_data, dev_data, schedule, is_fine_tuning=is_trained)
    if not is_trained:  # The segmenter's data does not grow with the text, and nor do its steps.
        other_data = {name: x for name, x in training_data.items() if name not in parser_data}
        limit = build_schedule(nlp, sum(len(example.reference) for example in examples), None)
        schedule = TrainingSchedule(*map(min, schedule, limit, strict=True))
        jobs += trainer.make_jobs(other_data, dev_data, schedule, seed_offset=len(jobs))
    run_jobs(jobs)
    if dev:
        student.fit(dev)


def _load_student(options: DistillationOptions) -> Language:
    """Load `options.model`, with the preset's optimizer, dropout and seed."""
    nlp, _ = load_pipeline(options.model, should_allow_commands=options.allow_commands)
    config = read_config(options)
    for key in "optimizer", "dropout":
        nlp.config["training"][key] = config["training"][key]
    nlp.config["training"]["seed"] = config.interpolate()["training"]["seed"]
    return nlp


def _resolve_label_directory(options: DistillationOptions) -> Path:
    output = options.output.resolve()
    directory = options.labels or output.with_name(DEFAULT_LABEL_DIRECTORY)
    if directory.resolve().is_relative_to(output):
        raise InputError(f"the labels in {directory} must be outside --output; change --labels")
    return directory


def run_distillation(options: DistillationOptions) -> None:
    """Run the `distill` command with `options`."""
    check_output_directory(options.output)
    directory, teacher = _resolve_label_directory(options), describe_teacher(options)
    options = replace(options, lang=options.lang or teacher.lang)
    labels: StoredLabels

    def label_inputs(train_batches: list[list[Sentence]]) -> object:
        nonlocal labels
        labels = store_labels(teacher, train_batches, directory, options)
        return [
            teacher.digest,
            labels.text_shards,
            options.gold_repeats,
            options.teach_segmentation,
        ]

    def fit(nlp: Language, train: list[Example], dev: list[Example]) -> None:
        distill_ensemble(labels, options, nlp, train, dev)

    train_and_save(options, fit, _load_student(options) if options.model else None, label_inputs)
