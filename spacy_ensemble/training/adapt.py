"""Cross-lingual adaptation: from a source-language treebank to a target-language pipeline."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from spacy.language import Language
from spacy.training import Example
from thinc.api import fix_random_seed

from ..engine import SEGMENTER
from ..errors import InputError
from ..evaluation.tables import build_score_table
from ..formats.inputs import convert_text_or_conll
from ..layers.embedding_table import add_original_form_features
from ..pipes.ensemble import EnsembleParser
from ..pipes.lexicalizer import use_lexicon
from ..pipes.loading import load_pipeline
from ..segment.rules import SplitRules
from ..transfer.alignment import induce, read_parallel
from ..transfer.coverage import format_coverage
from ..transfer.lexicon import Lexicon
from ..types import Treebank, Words
from ..wrappers.command import allow_commands
from .job import build_schedule
from .loop import run_jobs
from .options import AdaptationOptions
from .output import check_output_directory, describe_inputs, open_training_output
from .self_training import merge_treebanks, run_self_training
from .setup import copy_for_language, create_pipeline_from_options, get_seed, get_trainable_ensemble
from .target_data import TargetLanguageData, build_segmentation_data, is_tagged, tokenize_sentences
from .train import compute_dev_scores
from .trainer import TrainingData, get_trainer
from .treebanks import build_examples, build_treebank, read_batches, read_optional_treebank

logger = logging.getLogger(__name__)

_MIN_SEGMENTER_SENTENCES, _MAX_SEGMENTER_SENTENCES = 300, 20_000


def initialize_with_target_trees(
    ensemble: EnsembleParser,
    training_data: TrainingData,
    lexicon: Lexicon | None,
    trees: Treebank | None,
) -> TrainingData:
    """Initialize `ensemble` with random weights, and give its pipeline `lexicon`, if any.

    Returns:
        The source treebank's `training_data`, with the translated target `trees` added.
    """
    trainer = get_trainer(ensemble)
    trainer.initialize_parts(training_data)
    source = training_data[trainer.parser_names[0]]
    trainer.record_vocabulary(source.words)
    if lexicon is not None:
        use_lexicon(ensemble.nlp, lexicon)
    if trees is not None:
        trees = trainer.translate_treebank(trees)
        mixture = merge_treebanks(trainer, source, trees)
        training_data = training_data | dict.fromkeys(trainer.parser_names, mixture)
        trainer.initialize_parts(training_data)
        trainer.record_vocabulary(source.words)
        if lexicon is not None:
            add_original_form_features(trainer.parser_models, trees.words)
    return training_data


def _check_lexicon(ensemble: EnsembleParser, target: TargetLanguageData) -> None:
    """Translate samples of `target`, so that a wrong lexicon is reported before training."""
    tokenized = tokenize_sentences(target.raw_sentences[:500], split_contractions=False)
    samples = [Words.from_forms(list(filter(None, tokenized)) or [["."]]), *target.words]
    samples += [treebank.words for treebank in (target.trees, target.dev) if treebank]
    for words in samples[:2]:
        ensemble.build_context().translate(words)


def _train_source_model(
    ensemble: EnsembleParser,
    examples: Sequence[Example],
    lexicon: Lexicon,
    target: TargetLanguageData,
    epochs: int | None,
) -> None:
    """Train from random weights on the source `examples` and the translated target trees."""
    trainer = get_trainer(ensemble)
    names, training_data = trainer.parser_names, trainer.build_training_data(examples)
    training_data |= dict.fromkeys(names, target.normalize_punctuation(training_data[names[0]]))
    training_data = initialize_with_target_trees(ensemble, training_data, lexicon, target.trees)
    _check_lexicon(ensemble, target)
    dev = target.dev and target.trees and trainer.translate_treebank(target.dev)
    schedule = build_schedule(ensemble.nlp, len(training_data[names[0]].words), epochs)
    run_jobs(trainer.make_jobs(training_data, dict.fromkeys(names, dev), schedule))


def _finish_adaptation(
    ensemble: EnsembleParser, lexicon: Lexicon, target: TargetLanguageData
) -> None:
    """Freeze the vocabulary, and fit the segmenter and the combiner to the target language."""
    trainer, vocabulary = get_trainer(ensemble), ensemble.engine.get_vocabulary(lexicon)
    trainer.freeze_vocabulary(vocabulary)
    raw_sentences = target.raw_sentences[:_MAX_SEGMENTER_SENTENCES]
    sentences = [" ".join(sentence.split()) for sentence in raw_sentences if sentence.strip()]
    if (segmenter := ensemble.engine.segmenter) and len(sentences) >= _MIN_SEGMENTER_SENTENCES:
        segmentation = build_segmentation_data(
            ensemble.nlp, sentences, split_contractions=bool(vocabulary.contractions)
        )
        segmenter.initialize(segmentation)
        word_count = len(segmentation.words)
        schedule = build_schedule(ensemble.nlp, word_count, min(max(3, 500_000 // word_count), 30))
        run_jobs(trainer.make_jobs({SEGMENTER: segmentation}, {}, schedule))
    elif segmenter:
        segmenter.rules = SplitRules()
    if target.dev:
        trainer.fit_combiner(target.dev)


def _load_source_models(options: AdaptationOptions, lang: str) -> dict[bool, EnsembleParser]:
    """Return the ensembles of `options.model` in pipelines for `lang`, keyed by `use_tags`."""
    ensembles = {}
    for path in options.model:
        ensemble = get_trainable_ensemble(copy_for_language(load_pipeline(path)[0], lang))
        if options.allow_commands:
            allow_commands(ensemble.nlp)
        ensembles[ensemble.engine.embedded.use_tags] = ensemble
    return ensembles


def _read_target_data(nlp: Language, options: AdaptationOptions) -> TargetLanguageData:
    target = TargetLanguageData(
        read_optional_treebank(options.trees, options),
        read_optional_treebank([options.dev], options),
        [pair for path in options.parallel for pair in read_parallel(path, options.encoding)],
    )
    add_paragraphs = partial(target.add_paragraphs, nlp)
    for path in options.text:
        convert_text_or_conll(
            path,
            options.text_format,
            options.encoding,
            convert_paragraphs=target.add_lines
            if options.text_format == "lines"
            else add_paragraphs,
            convert_sentences=target.add_conll_sentences,
        )
    return target


def run_adaptation(options: AdaptationOptions) -> None:
    """Run the `adapt` command with `options`."""
    if not options.lang or not (options.lexicon or options.parallel):
        raise InputError("specify the target language's --lang, and --lexicon or --parallel")
    check_output_directory(options.output)
    source_models = _load_source_models(options, options.lang)
    nlp = create_pipeline_from_options(options)
    target = _read_target_data(nlp, options)
    paths = options.lexicon
    lexicon = Lexicon.read(paths, options.encoding) if paths else induce(target.pairs)
    source_batches = read_batches(options.source, options)
    inputs = describe_inputs(nlp, source_batches)
    inputs += [options.epochs, options.rounds, target, lexicon.entries]
    inputs += [ensemble.nlp for ensemble in source_models.values()]

    final_uses_tags = options.use_tags or True in source_models
    has_untagged_text = bool(target.raw_sentences) or not all(map(is_tagged, target.words))
    with open_training_output(options.output, inputs) as output_directory:
        fix_random_seed(get_seed(nlp))
        ensembles = []
        # Untagged text needs a model that reads no tags, in addition to the final one.
        for use_tags in sorted({final_uses_tags, final_uses_tags and not has_untagged_text}):
            if ensemble := source_models.get(use_tags):
                use_lexicon(ensemble.nlp, lexicon)
                _check_lexicon(ensemble, target)
            else:
                nlp = create_pipeline_from_options(replace(options, use_tags=use_tags))
                ensemble = get_trainable_ensemble(nlp)
                logger.info(f"Training a source model {'with' if use_tags else 'without'} tags.")
                examples = build_examples(nlp, source_batches)
                _train_source_model(ensemble, examples, lexicon, target, options.epochs)
            ensembles.append(ensemble)
        has_unused_trees = target.trees and final_uses_tags in source_models
        if target.words or has_untagged_text or has_unused_trees:
            source = build_treebank(source_batches)
            run_self_training(ensembles, source, lexicon, target, options.rounds)
        adapted = ensembles[-1]
        _finish_adaptation(adapted, lexicon, target)
        adapted.nlp.to_disk(output_directory)
    if target.dev:
        print(build_score_table("dev", compute_dev_scores(adapted, target.dev)), end="")
    if adapted.lexicalizer and any(adapted.lexicalizer.coverage.values()):
        logger.info(format_coverage(adapted.lexicalizer.coverage))
    logger.info(f"Saved {options.output}")
