"""Self-training: fine-tuning source models on their own confident arcs in the target language."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..batching import split_into_batches
from ..combine.combiner import build_tree_distribution
from ..combine.methods import with_majority_tags
from ..errors import InputError
from ..layers.embedding_table import add_original_form_features
from ..pipes.ensemble import EnsembleParser
from ..transfer.lexicon import Lexicon
from ..transfer.projection import generate_pseudo_labels, project_parse
from ..types import ABSENT, Column, Parse, Treebank, Words
from .job import build_schedule
from .loop import run_jobs
from .target_data import (
    MAX_SELF_TRAINING_LENGTH,
    AlignedWords,
    TargetLanguageData,
    align_sentence_pairs,
    is_tagged,
    tokenize_sentences,
)
from .trainer import Trainer, get_trainer

logger = logging.getLogger(__name__)

_BATCH_WORDS = 20_000
_MIN_EPOCHS, _MAX_EPOCHS = 2, 15  # In each round.
_MAX_TEXT_WORDS = 1_000_000
_GOLD_WORD_FRACTION = 0.3  # Gold trees are repeated to this fraction of the pseudo-labeled words.


def merge_treebanks(trainer: Trainer, source: Treebank, target: Treebank) -> Treebank:
    """Return untranslated `source` and translated `target`, with the features of `trainer`."""
    words = replace(source.words, originals=Column.make_absent(len(source.words)))
    return trainer.add_input_features(Treebank.from_parts([Treebank(words, source.gold), target]))


def _project_translations(ensemble: EnsembleParser, pairs: AlignedWords) -> Parse:
    """Parse the source side of `pairs`, and project the trees onto the target side."""
    words, translations, links = pairs
    logger.info(f"Parsing the translations of {len(words.lengths):,} sentences.")
    engine, context = ensemble.engine, ensemble.build_context().without_translation()
    lengths, parses = translations.lengths, []
    for sentences in split_into_batches(np.arange(len(lengths)), lengths, _BATCH_WORDS):
        batch = translations.select_sentences(sentences)
        member_parses = engine.run_members(batch, context)
        parses.append(engine.combine_parses(member_parses, batch, ensemble.decoding))
    return project_parse(words, translations, Parse.from_parts(parses), links)


def _generate_labeled_batches(
    ensemble: EnsembleParser, words: Words, projected: Parse | None
) -> Iterator[Treebank]:
    """Yield batches of the untranslated `words`, with pseudo-labeled trees and tags."""
    engine, context = ensemble.engine, ensemble.build_context()
    eligible = np.flatnonzero(words.lengths <= MAX_SELF_TRAINING_LENGTH)
    eligible = eligible[words.lengths[eligible].cumsum() <= _MAX_TEXT_WORDS]
    for sentences in split_into_batches(eligible, words.lengths, _BATCH_WORDS):
        batch = words.select_sentences(sentences)
        inputs = context.translate(batch)
        projection = projected and projected.take(words.get_rows(sentences))
        if projection and (aligned_forms := projection.translated):
            # An aligned word is a translation in context, so it replaces the lexicon's.
            forms = aligned_forms.where(~aligned_forms.match_value(ABSENT), inputs.forms)
            inputs = replace(inputs, forms=forms)
        parses = engine.normalize_labels(engine.run_members(inputs, context), batch)
        distribution = build_tree_distribution(parses, batch, ensemble.weights)
        best = with_majority_tags(distribution.get_best_parse(), parses, ensemble.weights)
        if is_tagged(batch):
            best = replace(best, tags={"upos": batch.upos, "feats": batch.feats})
        yield generate_pseudo_labels(distribution, best, projection)


def _run_fine_tuning(
    ensemble: EnsembleParser, source: Treebank, labeled: list[Treebank], target: TargetLanguageData
) -> None:
    """Train on `labeled` and the target trees, with a sample of `source` against label drift."""
    trainer = get_trainer(ensemble)
    batches = [trainer.translate_treebank(target.normalize_punctuation(x)) for x in labeled]
    if target.trees:
        word_count = sum(len(batch.words) for batch in batches)
        copy_count = max(1, round(_GOLD_WORD_FRACTION * word_count / len(target.trees.words)))
        batches += [trainer.translate_treebank(target.trees)] * copy_count
    translated = Treebank.from_parts(batches)
    add_original_form_features(trainer.parser_models, translated.words)
    order = trainer.rng.permutation(len(source.words.lengths))
    sample_size = 1 + source.words.lengths[order].cumsum().searchsorted(len(translated.words) / 2)
    sample = target.normalize_punctuation(source.select_sentences(order[:sample_size]))
    mixture = merge_treebanks(trainer, sample, translated)
    epochs = max(_MIN_EPOCHS, min(_MAX_EPOCHS, 150_000 // len(mixture.words)))
    schedule = build_schedule(ensemble.nlp, len(mixture.words), epochs)
    training_data = dict.fromkeys(trainer.parser_names, mixture)
    run_jobs(trainer.make_jobs(training_data, {}, schedule, is_fine_tuning=True))


def run_self_training(
    ensembles: Sequence[EnsembleParser],
    source: Treebank,
    lexicon: Lexicon,
    target: TargetLanguageData,
    round_count: int,
) -> None:
    """Alternate between labeling the target text and fine-tuning on its confident arcs.

    Args:
        ensembles: Trained source models. The first labels untagged text, so it must then read no
            tags. The last labels tagged text, and is the only one tuned in the final round.
        source: The source treebank.
        lexicon: Translates the target language into the source language.
        target: The text to label, and gold trees to add to it.
        round_count: The number of rounds.
    """
    untagged_ensemble, final_ensemble = ensembles[0], ensembles[-1]
    split_contractions = bool(untagged_ensemble.engine.get_vocabulary(lexicon).contractions)
    texts: list[tuple[Words, Parse | None]] = [(words, None) for words in target.words]
    tokenized = tokenize_sentences(target.sentences, split_contractions=split_contractions)
    if sentences := list(filter(None, tokenized)):
        texts.append((Words.from_forms(sentences), None))
    if pairs := align_sentence_pairs(target.pairs, lexicon, split_contractions=split_contractions):
        texts.append((pairs.words, _project_translations(untagged_ensemble, pairs)))

    for round_number in range(1, round_count + 1):
        labeled: list[Treebank] = []
        for words, projected in texts:
            labeler = final_ensemble if is_tagged(words) else untagged_ensemble
            labeled += _generate_labeled_batches(labeler, words, projected)
        if not labeled and not target.trees:
            raise InputError(f"the text has no sentence of up to {MAX_SELF_TRAINING_LENGTH} words")
        arc_count = sum(int(batch.loss_mask.sum()) for batch in labeled)
        logger.info(f"Round {round_number} of {round_count}: {arc_count:,} confident arcs.")
        for ensemble in [final_ensemble] if round_number == round_count else ensembles:
            _run_fine_tuning(ensemble, source, labeled, target)
