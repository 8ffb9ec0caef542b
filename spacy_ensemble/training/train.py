"""Training a pipeline on treebank files, and saving it."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
from spacy.language import Language
from spacy.training import Example
from thinc.api import fix_random_seed

from ..batching import MAX_SENTENCE_LENGTH
from ..engine import Decoding
from ..enhanced.conllu import learn_conventions
from ..errors import InputError
from ..evaluation.scores import AttachmentScorer
from ..evaluation.tables import build_score_table
from ..formats.sentence import Sentence
from ..pipes.base import ParserPipe
from ..pipes.ensemble import EnsembleParser
from ..pipes.examples import read_treebank
from ..pipes.lexicalizer import TranslationLexicalizer
from ..tagging.columns import add_member_tags
from ..types import Parse, Treebank, Words
from .job import TrainingJob, build_schedule
from .loop import run_jobs
from .options import SupervisedOptions
from .output import check_output_directory, describe_inputs, open_training_output
from .setup import choose_preset, create_pipeline_from_options, get_seed
from .trainer import get_trainer
from .treebanks import build_examples, read_batches, train_tokenizer

logger = logging.getLogger(__name__)

HELD_OUT_FRACTION = 0.1
MAX_HELD_OUT_SENTENCES = 600
TOO_LONG_MESSAGE = f"No training sentence is within the limit of {MAX_SENTENCE_LENGTH} words."


def compute_held_out_count(sentence_count: int) -> int:
    """Return how many of `sentence_count` unique sentences to hold out as dev data."""
    return min(max(1, round(HELD_OUT_FRACTION * sentence_count)), MAX_HELD_OUT_SENTENCES)


def _get_text(example: Example) -> str:
    return example.reference.text.strip()


def split_train_dev(examples: Sequence[Example], seed: int) -> tuple[list[Example], list[Example]]:
    """Split `examples` by `seed` into train and dev, keeping all copies of a sentence together."""
    texts = list(map(_get_text, examples))
    unique_texts = list(dict.fromkeys(texts))
    if len(unique_texts) < 2:
        raise InputError("Training needs at least two different sentences, as one is held out.")
    order = np.random.default_rng(seed).permutation(len(unique_texts))
    dev_texts = {unique_texts[i] for i in order[: compute_held_out_count(len(unique_texts))]}
    train: list[Example] = []
    dev: list[Example] = []
    for example, text in zip(examples, texts, strict=True):
        (dev if text in dev_texts else train).append(example)
    return train, dev


def train_pipeline(
    nlp: Language, train: Sequence[Example], dev: Sequence[Example], epochs: int | None = None
) -> None:
    """Train every member and segmenter of `nlp`, and fit every ensemble.

    Args:
        nlp: Its config supplies the seed, dropout and optimizer, and receives the step count.
        train: The training examples, whose size determines the batch size.
        dev: Examples that are not in `train`. It may be empty.
        epochs: The number of epochs, or None to derive it from the size of `train`.
    """
    for name, component in nlp.pipeline:
        if not isinstance(component, ParserPipe | TranslationLexicalizer):
            raise InputError(f"{name!r} is not a parser of this package: train with `spacy train`.")
    lengths = [len(example.reference) for example in train]
    if min(lengths) > MAX_SENTENCE_LENGTH:
        raise InputError(TOO_LONG_MESSAGE)
    fix_random_seed(get_seed(nlp))
    schedule = build_schedule(nlp, sum(lengths), epochs)
    jobs: list[TrainingJob] = []
    for _, component in nlp.pipeline:
        if isinstance(component, ParserPipe):
            trainer = get_trainer(component)
            training_data = trainer.build_training_data(train)
            trainer.initialize_parts(training_data)
            dev_data = trainer.build_training_data(dev)
            jobs += trainer.make_jobs(training_data, dev_data, schedule, seed_offset=len(jobs))
    run_jobs(jobs)
    nlp.config["training"]["max_steps"] = schedule.step_count
    for _, component in nlp.pipeline:
        if dev and isinstance(component, EnsembleParser):
            component.fit(dev)


def collect_parses(component: ParserPipe, words: Words) -> dict[str, Parse]:
    """Return the parse of `words` by each member of `component` and each combination method."""
    engine, context = component.engine, component.build_context()
    translated = context.translate(words)
    parses = engine.run_members(translated, context)
    if not isinstance(component, EnsembleParser):
        return {name: add_member_tags(x, [x], translated) for name, x in parses.items()}
    return parses | {
        method: engine.combine_and_repair(parses, words, translated, Decoding(method, None, False))
        for method in dict.fromkeys(["vote", "switch", "reparse", component.method])
    }


def compute_dev_scores(component: ParserPipe, treebank: Treebank) -> dict[str, dict[str, float]]:
    """Return the metrics on `treebank` of each member and method of `component`, by name."""
    gold = replace(treebank.gold, tags=treebank.words.tags)
    return {
        name: AttachmentScorer().add_batch(gold, parse).compute_scores()
        for name, parse in collect_parses(component, treebank.words).items()
    }


TrainingFunction = Callable[[Language, list[Example], list[Example]], None]
"""Trains a pipeline, given the pipeline, the training examples and the dev examples."""


def _train_and_score(
    nlp: Language,
    train: list[Example],
    dev: list[Example],
    fit: TrainingFunction,
    *,
    no_dev: bool,
    is_fine_tuning: bool,
) -> dict[str, dict[str, float]]:
    """Call `fit` with dev examples that are not in `train`, and return the dev scores."""
    train_texts = set(map(_get_text, train))
    held_out = [example for example in dev if _get_text(example) not in train_texts]
    if not held_out and not no_dev:
        if dev:
            logger.info("Ignoring --dev: all of its sentences are in the training data.")
        train, held_out = split_train_dev(train, get_seed(nlp))
        dev = held_out
        logger.info(f"Holding out {len(dev):,} sentences as dev data.")
    logger.info(f"Training on {len(train):,} sentences.")
    if not is_fine_tuning:
        train_tokenizer(nlp, train, held_out)
    fit(nlp, train, held_out)
    treebank, parser = read_treebank(dev), nlp.pipeline[-1][1]
    if treebank and isinstance(parser, ParserPipe):
        return compute_dev_scores(parser, treebank)
    return {}


def train_and_save(
    options: SupervisedOptions,
    fit: TrainingFunction,
    trained_nlp: Language | None = None,
    prepare: Callable[[list[list[Sentence]]], object] | None = None,
) -> None:
    """Train a pipeline with checkpoints, save it, and print its dev scores.

    Args:
        options: The treebanks, the config and an output that `check_output_directory` accepts.
        fit: Trains the pipeline.
        trained_nlp: The pipeline to fine-tune. By default, a new one is built from `options`.
        prepare: Receives the training sentences before training starts, and returns what `fit`
            reads besides the treebanks, for the checkpoint's fingerprint.
    """
    train_batches = read_batches(options.train, options)
    nlp = trained_nlp or create_pipeline_from_options(choose_preset(options, chain(*train_batches)))
    dev_batches = read_batches([options.dev], options)
    inputs = describe_inputs(nlp, [*train_batches, [], *dev_batches])
    inputs += [options.epochs, options.no_dev, trained_nlp, prepare and prepare(train_batches)]
    if conventions := learn_conventions(chain(*train_batches)):
        for _, component in nlp.pipeline:
            if isinstance(component, EnsembleParser):
                component.engine.enhanced_conventions = conventions
    with open_training_output(options.output, inputs) as output_directory:
        with nlp.memory_zone():  # Keeps the treebank's words out of the saved vocabulary.
            train, dev = build_examples(nlp, train_batches), build_examples(nlp, dev_batches)
            del train_batches, dev_batches
            scores = _train_and_score(
                nlp, train, dev, fit, no_dev=options.no_dev, is_fine_tuning=trained_nlp is not None
            )
        nlp.meta["performance"] = {
            f"{name}_{metric}": value
            for name, metrics in scores.items()
            for metric, value in metrics.items()
        }
        nlp.to_disk(output_directory)
    if scores:
        print(build_score_table("dev", scores), end="")
    logger.info(f"Saved {options.output}")


def run_training(options: SupervisedOptions) -> None:
    """Run the `train` command with `options`."""
    check_output_directory(options.output)
    train_and_save(options, partial(train_pipeline, epochs=options.epochs))
