"""Building an untrained pipeline from a preset, a language and config overrides."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import spacy
from spacy import util
from spacy.language import Language
from spacy.training.initialize import load_vectors_into_model
from thinc.api import Config, ConfigValidationError

from ..consent import mark_config_untrusted
from ..errors import InputError
from ..formats.sentence import Sentence
from ..parsers.member import GradientTrainable
from ..pipes.ensemble import EnsembleParser
from ..pipes.lexicalizer import TranslationLexicalizer
from ..wrappers.command import allow_commands
from .options import TrainingOptions

logger = logging.getLogger(__name__)

_PACKAGE = Path(__file__).parent.parent
# A wheel has the presets inside the package; a source checkout has them beside it.
PRESET_DIRECTORY = (
    _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
)
_LEARNED_TOKENIZER = "spacy_ensemble.Tokenizer.v1"
SMALL_TREEBANK_TOKENS = 150_000
"""Below this token count, the `small` preset's accuracy justifies its lower speed."""


def find_preset(preset: str) -> Path:
    """Return the config file for `preset`, which is a preset's name or a path."""
    paths = {path.stem: path for path in sorted(PRESET_DIRECTORY.glob("*.cfg"))}
    if preset not in paths and not Path(preset).is_file():
        raise InputError(f"{preset!r} is neither a config file nor a preset ({', '.join(paths)}).")
    return paths.get(preset, Path(preset))


def choose_preset(options: TrainingOptions, sentences: Iterable[Sentence]) -> TrainingOptions:
    """Return `options` with `default` or `small` as the preset, by the size of `sentences`.

    The preset changes only if it is None, or a directory with default.cfg and small.cfg.
    """
    directory = Path(options.preset or PRESET_DIRECTORY)
    if not all((directory / f"{name}.cfg").is_file() for name in ("default", "small")):
        return options
    token_count = sum(len(sentence.tokens) for sentence in sentences)
    overrides_recurrences = any(key.startswith("vars.recurrence_") for key in options.overrides)
    is_small = token_count < SMALL_TREEBANK_TOKENS and not overrides_recurrences
    name = "small" if is_small else "default"
    preset = str(directory / f"{name}.cfg") if options.preset else name
    if is_small:
        logger.info(
            f"The treebank has under {SMALL_TREEBANK_TOKENS:,} tokens: using --preset {preset}."
        )
    return replace(options, preset=preset)


def _set_language(config: Config, lang: str) -> None:
    """Set the language for `lang`, and its rule-based tokenizer unless `config` has a learned one.

    Generic ones are used if spaCy cannot load them.
    """
    settings = config["nlp"]
    is_learned = settings.get("tokenizer", {}).get("@tokenizers") == _LEARNED_TOKENIZER
    settings["lang"] = "xx"
    if not is_learned:
        settings["tokenizer"] = {"@tokenizers": "spacy.Tokenizer.v1"}
    try:
        settings["lang"] = util.get_lang_class(lang).lang
    except ImportError, ValueError:
        logger.info(f"spaCy has no class for {lang!r}: using the multi-language class, 'xx'.")
        return
    try:
        if not is_learned:
            settings["tokenizer"] = spacy.blank(lang).config["nlp"]["tokenizer"]
    except ImportError:
        logger.info(
            f"spaCy's tokenizer for {lang!r} is not installed: raw text will be split at spaces."
        )


@contextmanager
def _convert_config_errors(preset: str | None) -> Iterator[None]:
    try:
        yield
    except (ConfigValidationError, ValueError) as error:
        raise InputError(f"{preset}: {' '.join(str(error).split())}") from None


def read_config(options: TrainingOptions) -> Config:
    """Return the config of `options.preset`, with the other `options` applied."""
    path = find_preset(options.preset or "default")
    flags = {"vars.use_tags": options.use_tags, "vars.use_vectors": options.vectors}
    overrides: dict[str, object] = {key: True for key, value in flags.items() if value}
    if options.seed is not None:
        overrides["system.seed"] = options.seed % 2**32
    with _convert_config_errors(options.preset):
        config = util.load_config(path, overrides | options.overrides)
    is_saved_pipeline = any(
        (file.parent / "meta.json").is_file() for file in (path, path.resolve())
    )
    if is_saved_pipeline and not options.allow_commands:
        mark_config_untrusted(config)
    if options.lang:
        _set_language(config, options.lang)
    return config


def create_pipeline(config: Config, vectors: str | None) -> Language:
    """Build the pipeline of `config`, with the pipeline `vectors`' vectors or else the config's."""
    nlp = util.load_model_from_config(config, auto_fill=True)
    if vectors := vectors or nlp.config.interpolate()["initialize"]["vectors"]:
        load_vectors_into_model(nlp, vectors)
    return nlp


def create_pipeline_from_options(options: TrainingOptions) -> Language:
    """Build the untrained pipeline that `options` describe."""
    config = read_config(options)
    with _convert_config_errors(options.preset):
        nlp = create_pipeline(config, options.vectors)
    if options.allow_commands:
        allow_commands(nlp)
    return nlp


def copy_for_language(nlp: Language, lang: str) -> Language:
    """Return a copy of the trained pipeline `nlp` with the tokenizer of `lang`."""
    config = nlp.config.copy()
    del config["nlp"]["tokenizer"]
    _set_language(config, lang)
    copy = create_pipeline(config, None)
    copy.vocab.vectors = nlp.vocab.vectors
    return copy.from_bytes(nlp.to_bytes(exclude=["vocab", "tokenizer", "meta"]))


def get_seed(nlp: Language) -> int:
    """Return `training.seed` from the config of `nlp`."""
    return nlp.config.interpolate()["training"]["seed"]


def get_trainable_ensemble(nlp: Language) -> EnsembleParser:
    """Return the ensemble of `nlp`.

    Raises:
        InputError: Unless it is the only component besides lexicalizers, and it has embedded
            members that all train by gradient.
    """
    match [pipe for _, pipe in nlp.pipeline if not isinstance(pipe, TranslationLexicalizer)]:
        case [EnsembleParser() as ensemble]:
            members = ensemble.engine.embedded.members.values()
            if members and all(isinstance(member, GradientTrainable) for member in members):
                return ensemble
    raise InputError("this needs a pipeline of one ensemble_parser with embedded neural members")
