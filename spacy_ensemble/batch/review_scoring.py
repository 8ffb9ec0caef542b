"""Scoring the arcs of a CoNLL file with ensembles that were not trained on them."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..combine.labels import check_schemes, reconcile_labels
from ..evaluation.files import ConllReader
from ..evaluation.review import find_low_confidence_arcs
from ..evaluation.review_queue import build_review_entry
from ..formats.arrays import batch_sentences, find_word, read_forms, read_parse, read_words
from ..formats.sentence import Sentence
from ..layers.features import hash_sentences
from ..pipes.ensemble import EnsembleParser
from ..pipes.loading import as_ensemble, load_pipeline, read_input_words
from ..training.cross_validation import train_folds
from ..training.options import ReviewOptions
from ..training.setup import choose_preset, read_config
from ..types import Parse, Treebank

logger = logging.getLogger(__name__)

_MAX_TRAINING_OVERLAP = 0.2  # Of the file's words. Not 0, as short sentences recur by chance.


def _read_arcs(sentences: Sequence[Sentence]) -> Parse:
    return read_parse(sentences, predicted=sentences[0].has_prediction)


def _compute_training_overlap(sentences: Iterable[Sentence], ensemble: EnsembleParser) -> float:
    """Return the fraction of words that are in sentences that `ensemble` was trained on."""
    batches = map(read_forms, batch_sentences(sentences))
    arrays = [(hash_sentences(words), words.lengths) for words in batches]
    hashes, lengths = map(np.concatenate, zip(*arrays, strict=True))
    return float(lengths[np.isin(hashes, ensemble.engine.training_hashes)].sum() / lengths.sum())


def _assign_ensembles(
    reader: ConllReader, options: ReviewOptions
) -> Iterator[tuple[Iterable[Sentence], EnsembleParser]]:
    """Yield parts of the input, each with an ensemble that was not trained on that part."""
    vectors, config = options.vectors, None
    if options.model:
        nlp, parser = load_pipeline(options.model, should_allow_commands=options.allow_commands)
        ensemble = as_ensemble(parser)
        overlap = _compute_training_overlap(reader.read_sentences(options.input), ensemble)
        if overlap < _MAX_TRAINING_OVERLAP:
            yield reader.read_sentences(options.input), ensemble
            return
        logger.info(
            f"{options.model} was trained on {overlap:.0%} of the input's words, and would "
            f"reproduce their errors."
        )
        if ensemble.engine.embedded.members and nlp.config["components"][ensemble.name]["members"]:
            config = nlp.config.copy()  # Without the lexicalizer and the other components.
            config["nlp"]["pipeline"], config["nlp"]["disabled"] = [ensemble.name], []
        vectors = options.model if ensemble.engine.embedded.use_vectors else None
    sentences = list(reader.read_sentences(options.input))
    config = config or read_config(choose_preset(options, sentences))
    logger.info(f"Cross-validating in {options.folds} folds.")
    treebank = Treebank(read_words(sentences), _read_arcs(sentences))
    for indices, ensemble in train_folds(config, treebank, options.folds, options.epochs, vectors):
        yield [sentences[index] for index in indices], ensemble


def score_arcs(reader: ConllReader, options: ReviewOptions) -> Iterator[dict[str, Any]]:
    """Yield review entries for the `options.top` least probable arcs of each batch, unsorted.

    Args:
        reader: Reads `options.input`.
        options: Its `model` scores the arcs, unless it is None or was trained on the input. Then
            the input is cross-validated.
    """
    for sentences, ensemble in _assign_ensembles(reader, options):
        for batch in batch_sentences(sentences, ensemble.batch_words):
            words, arcs = read_input_words(ensemble, batch), _read_arcs(batch)
            distribution = ensemble.engine.build_distribution(words, ensemble.build_context())
            parses = {"the model": distribution.get_best_parse(), options.input: arcs}
            parses = reconcile_labels(parses)
            check_schemes(parses, words.forms, "Omit --model to cross-validate.")
            arcs = replace(arcs, deps=parses[options.input].deps)
            for row, probability, candidates in find_low_confidence_arcs(
                distribution, ensemble.engine.combiner.calibration, words, arcs, options.top
            ):
                yield build_review_entry(*find_word(batch, row), probability, candidates)
