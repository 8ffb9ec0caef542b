"""Cross-validation: an ensemble for each fold of a treebank, trained on the other folds."""

from collections.abc import Iterator

import numpy as np
from thinc.api import Config, fix_random_seed

from ..errors import InputError
from ..layers.features import hash_sentences
from ..pipes.ensemble import EnsembleParser
from ..trees.validity import are_trees
from ..types import Ints, Treebank
from .job import build_schedule
from .loop import run_jobs
from .setup import create_pipeline, get_seed
from .train import compute_held_out_count
from .trainer import get_trainer


def _train_members(
    ensemble: EnsembleParser, train: Treebank, dev: Treebank, epochs: int | None
) -> None:
    """Train and fit `ensemble` without a segmenter, since its input will be words."""
    fix_random_seed(get_seed(ensemble.nlp))
    trainer = get_trainer(ensemble)
    trainer.remove_segmenter()
    names = [*ensemble.engine.embedded.members, *trainer.parser_names]
    training_data = dict.fromkeys(names, trainer.add_input_features(train))
    dev_data = dict.fromkeys(names, trainer.add_input_features(dev))
    trainer.initialize_parts(training_data)
    schedule = build_schedule(ensemble.nlp, len(train.words), epochs)
    run_jobs(trainer.make_jobs(training_data, dev_data, schedule))
    trainer.fit_combiner(dev)


def train_folds(
    config: Config, treebank: Treebank, fold_count: int, epochs: int | None, vectors: str | None
) -> Iterator[tuple[Ints, EnsembleParser]]:
    """Yield each fold's sentence indices, and an ensemble that trained on no copy of them.

    Args:
        config: A pipeline that ends in an `ensemble_parser` whose members are all embedded.
        treebank: The sentences. Those that are not trees are in a fold, but are not trained on.
        fold_count: The number of folds.
        epochs: The number of epochs, or None to derive it from the size of the training data.
        vectors: A spaCy pipeline whose word vectors the members read.
    """
    unique_hashes, groups = np.unique(hash_sentences(treebank.words), return_inverse=True)
    is_tree = are_trees(treebank.gold.heads, treebank.words.starts)
    for fold in range(fold_count):
        is_in_fold = groups % fold_count == fold
        is_usable = is_tree & ~is_in_fold
        usable_groups = np.unique(groups[is_usable])
        if len(usable_groups) < 2 or len(unique_hashes) < fold_count:
            raise InputError("there are too few trees to cross-validate: specify --model")
        is_dev = np.isin(groups, usable_groups[: compute_held_out_count(len(usable_groups))])
        train = treebank.select_sentences(np.flatnonzero(is_usable & ~is_dev))
        dev = treebank.select_sentences(np.flatnonzero(is_usable & is_dev))
        _, parser = create_pipeline(config, vectors).pipeline[-1]
        if not isinstance(parser, EnsembleParser) or (
            len(parser.engine.embedded.members) < len(parser.members)
        ):
            raise InputError("cross-validation needs an ensemble_parser with embedded members")
        _train_members(parser, train, dev, epochs)
        yield np.flatnonzero(is_in_fold), parser
