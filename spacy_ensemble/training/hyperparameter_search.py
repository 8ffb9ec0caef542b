"""Hyperparameter search guided by data analysis, as in MaltOptimizer (Ballesteros and Nivre 2012).

A trial trains one member briefly and scores it on the dev trees. Optuna proposes the trials.
"""

import hashlib
import logging
import time
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from thinc.api import Config, fix_random_seed

from ..errors import InputError, import_extra
from ..formats.files import open_atomic_file
from ..layers.features import hash_sentences
from ..pipes.ensemble import EnsembleParser
from ..transfer.lexicon import Lexicon
from ..trees.validity import find_non_projective_arcs
from ..types import ABSENT, Treebank
from .adapt import initialize_with_target_trees
from .job import TrainingSchedule, build_schedule
from .journal import open_journal_backend
from .loop import start_jobs
from .options import SearchOptions
from .setup import create_pipeline, get_seed, read_config
from .trainer import get_trainer
from .treebanks import build_treebank, read_batches, read_optional_treebank

logger = logging.getLogger(__name__)

Hyperparameters = dict[str, Any]
_TARGET_TRIAL_COUNT = 12  # Trials are shortened so that about this many fit the first run's budget.
_WORDS_PER_SECOND = 20_000
_MAX_NON_PROJECTIVE_FRACTION = 0.15  # Of the sentences, for arc-eager to be in the search space.
_ENCODER_KEYS = "embed_width", "hidden_width", "max_features", "use_xpos", "delexicalized"


class SearchData(NamedTuple):
    """The contents of the files that `SearchOptions` names."""

    train: Treebank
    dev: Treebank
    lexicon: Lexicon | None
    trees: Treebank | None

    def compute_digest(self) -> str:
        """Return a SHA-256 digest of the lexicon, sentences, trees and tags."""
        digest = hashlib.sha256(repr(self.lexicon and self.lexicon.entries).encode())
        for words, gold in filter(None, (self.train, self.dev, self.trees)):
            for column in hash_sentences(words), gold.heads, gold.deps.ids, words.upos.ids:
                digest.update(column.tobytes())
        return digest.hexdigest()


def build_search_space(data: SearchData, *, use_tags: bool) -> dict[str, list[Any]]:
    """Return each hyperparameter's candidates, default first, and log the analysis of `data`.

    XPOS is a candidate feature only with `use_tags`.
    """
    words, gold = data.train
    is_crossing = find_non_projective_arcs(gold.heads, words.starts)
    non_projective_fraction = np.logical_or.reduceat(is_crossing, words.starts[:-1]).mean()
    logger.info(
        f"{len(words):,} words in {len(words.lengths):,} sentences, "
        f"{non_projective_fraction:.0%} non-projective.\n"
        f"{(gold.heads > words.positions).mean():.0%} of words precede their head."
    )
    space: dict[str, list[Any]] = {
        "system": ["graph", "swap", "attardi"],
        "direction": ["forward", "backward"],
        "embed_width": [96, 64, 128],
        "hidden_width": [128, 96, 160] if len(words) < 100_000 else [160, 128, 192],
        "max_features": [40000, 3000, 10000],
    }
    if non_projective_fraction < _MAX_NON_PROJECTIVE_FRACTION:
        space["system"].append("arc_eager")
    xpos_columns = words.xpos, data.dev.words.xpos
    if use_tags and not any(column.match_value(ABSENT).all() for column in xpos_columns):
        space["use_xpos"] = [data.lexicon is None, data.lexicon is not None]
        logger.info("The training and dev trees have XPOS.")
    if data.lexicon is not None:
        space |= {"variation": [0.5, 0.0, 0.25, 0.75], "delexicalized": [False, True]}
        logger.info("The dev trees are translated.")
    return space


def _build_member_config(settings: Hyperparameters) -> dict[str, Any]:
    encoder = {
        "@architectures": "spacy_ensemble.Encoder.v1",
        "use_tags": "${vars.use_tags}",
        "use_vectors": "${vars.use_vectors}",
        **{key: settings[key] for key in _ENCODER_KEYS if key in settings},
    }
    parser_type = "Graph" if settings["system"] == "graph" else "Transition"
    member_keys = ["variation"] if parser_type == "Graph" else ["variation", "system", "direction"]
    return {
        "@misc": f"spacy_ensemble.{parser_type}Parser.v1",
        **{key: settings[key] for key in member_keys if key in settings},
        "model": {"@architectures": f"spacy_ensemble.{parser_type}Network.v1", "encoder": encoder},
    }


def _replace_members(config: Config, members: dict[str, Hyperparameters]) -> Config:
    """Return a copy of `config` whose ensemble has `members`, and no shared encoder."""
    config = config.copy()
    component = config["components"]["ensemble_parser"]
    component["members"] = {name: _build_member_config(members[name]) for name in members}
    component.pop("shared", None)
    return config


class HyperparameterSearch:
    """An Optuna study that resumes from its journal file.

    Args:
        config: The preset whose members are searched for.
        data: The treebanks and the lexicon.
        journal_path: The file that stores the trials.
        vectors: A spaCy pipeline whose word vectors the members read.

    Raises:
        InputError: If the journal is from a search with other `data` or another `config`.
    """

    def __init__(
        self, config: Config, data: SearchData, journal_path: Path, vectors: str | None = None
    ) -> None:
        self.optuna = optuna = import_extra("optuna", "optimize")
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        variables = config.get("vars", {})
        if "ensemble_parser" not in config["components"] or "use_tags" not in variables:
            raise InputError("the preset needs an ensemble_parser and the default preset's [vars]")
        self.config, self.data, self.vectors = config, data, vectors
        storage = optuna.storages.JournalStorage(open_journal_backend(optuna, journal_path))
        self.study = optuna.create_study(
            study_name="members-1", storage=storage, direction="maximize", load_if_exists=True
        )
        fingerprint = data.compute_digest() + hashlib.sha256(config.to_bytes()).hexdigest()
        if self.study.user_attrs.get("job", fingerprint) != fingerprint:
            raise InputError(
                f"{journal_path} is a search with other data or settings: delete it to restart"
            )
        self.study.set_user_attr("job", fingerprint)
        self.space = build_search_space(data, use_tags=variables["use_tags"])

    @property
    def completed_trials(self) -> list[Any]:
        """The trials that have a score, best first."""
        trials = [trial for trial in self.study.trials if trial.value is not None]
        return sorted(trials, key=lambda trial: -trial.value)

    def _score(self, settings: Hyperparameters, max_words: int, deadline: float) -> float | None:
        """Return a member's dev LAS after training on `max_words`, or None past `deadline`."""
        nlp = create_pipeline(_replace_members(self.config, {"trial": settings}), self.vectors)
        ensemble = nlp.get_pipe("ensemble_parser")
        assert isinstance(ensemble, EnsembleParser)
        trainer = get_trainer(ensemble)
        trainer.remove_segmenter()
        fix_random_seed(get_seed(nlp))
        train, dev, lexicon, trees = self.data
        training_data = {"trial": trainer.add_input_features(train)}
        training_data = initialize_with_target_trees(ensemble, training_data, lexicon, trees)
        step_count, batch_words = build_schedule(nlp, len(training_data["trial"].words), None)
        schedule = TrainingSchedule(max(1, min(step_count, max_words // batch_words)), batch_words)
        with start_jobs(trainer.make_jobs(training_data, {}, schedule)) as fractions:
            if any(time.monotonic() > deadline for _ in fractions):
                return None
        dev = trainer.add_input_features(trainer.translate_treebank(dev))
        return ensemble.engine.trainable_parts["trial"].compute_accuracy(dev)

    def run_trials(self, seconds: float) -> None:
        """Run trials until those of this run and earlier runs have taken `seconds` in total."""
        study = self.study
        if "words" not in study.user_attrs:  # All trials must train on equally many words.
            study.set_user_attr("words", int(seconds * _WORDS_PER_SECOND / _TARGET_TRIAL_COUNT))
            defaults = {name: values[0] for name, values in self.space.items()}
            for system in self.space["system"]:
                study.enqueue_trial(defaults | {"system": system})
        elapsed = sum(trial.user_attrs["seconds"] for trial in self.completed_trials)
        deadline = time.monotonic() + seconds - elapsed
        while (start_time := time.monotonic()) < deadline:
            seed = len(study.trials)
            study.sampler = self.optuna.samplers.TPESampler(n_startup_trials=6, seed=seed)
            trial = study.ask()
            settings = {k: trial.suggest_categorical(k, values) for k, values in self.space.items()}
            score = self._score(settings, study.user_attrs["words"], deadline)
            if score is None:
                study.tell(trial, state=self.optuna.trial.TrialState.FAIL)
                study.enqueue_trial(settings)
                break
            trial.set_user_attr("seconds", time.monotonic() - start_time)
            study.tell(trial, score)
            description = " ".join(f"{name}={value}" for name, value in settings.items())
            logger.info(f"LAS {100 * score:5.2f}  {description}")

    def build_best_config(self, member_count: int) -> Config:
        """Return the preset with the best `member_count` trials that differ in system or direction.

        If there are too few, the best trial's settings are used with the remaining systems.
        """
        candidates = [trial.params for trial in self.completed_trials]
        if not candidates:
            raise InputError("no trial finished in time: increase --minutes")
        for direction, system in product(self.space["direction"], self.space["system"]):
            candidates.append(candidates[0] | {"system": system, "direction": direction})
        members: dict[str, Hyperparameters] = {}
        for settings in candidates:
            system = settings["system"]
            name = system if system == "graph" else f"{system}_{settings['direction']}"
            if len(members) < member_count:
                members.setdefault(name, settings)
        return _replace_members(self.config, members)


def run_search(options: SearchOptions) -> None:
    """Run the `optimize` command with `options`."""
    if not 0 < options.minutes < 1e6:
        raise InputError("--minutes must be a number above 0")
    data = SearchData(
        build_treebank(read_batches(options.train, options)),
        build_treebank(read_batches([options.dev], options)),
        Lexicon.read(options.lexicon, options.encoding) if options.lexicon else None,
        read_optional_treebank(options.trees, options),
    )
    journal_path = options.output.with_name(options.output.name + ".trials")
    search = HyperparameterSearch(read_config(options), data, journal_path, options.vectors)
    if search.completed_trials:
        logger.info(
            f"Resuming after the {len(search.completed_trials)} trial(s) in {journal_path}."
        )
    search.run_trials(60 * options.minutes)
    config = search.build_best_config(options.members)
    with open_atomic_file(options.output) as file:
        file.write(config.to_bytes(interpolate=False) + b"\n")
    trial_count = len(search.completed_trials)
    logger.info(f"Saved {options.output}, from {trial_count} trial(s). Pass it to --preset.")
