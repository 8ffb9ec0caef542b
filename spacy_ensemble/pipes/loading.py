"""Loading a pipeline, and reading a file's words for it."""

from collections.abc import Sequence
from pathlib import Path

import spacy
from spacy.language import Language

from ..errors import InputError
from ..formats.arrays import read_words
from ..formats.sentence import Sentence
from ..types import Words
from ..wrappers.command import allow_commands
from .base import ParserPipe
from .ensemble import EnsembleParser

BUILTIN_MODEL_NAME = "en"


def load_pipeline(
    model: str | None, *, should_allow_commands: bool = False
) -> tuple[Language, ParserPipe]:
    """Return a pipeline and its last parser.

    Args:
        model: A directory or a package name. None or `en` is the built-in English pipeline.
        should_allow_commands: Whether its commands and services have consent.
    """
    if model is None or (model == BUILTIN_MODEL_NAME and not Path(model).exists()):
        nlp = spacy.blank("en")
        nlp.add_pipe("ensemble_parser")
    else:
        try:
            nlp = spacy.load(model)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot load {model}: {' '.join(str(error).split())}") from None
    parsers = [component for _, component in nlp.pipeline if isinstance(component, ParserPipe)]
    if not parsers:
        raise InputError(f"{model} has no component of spacy_ensemble")
    if should_allow_commands:
        allow_commands(nlp)
    return nlp, parsers[-1]


def as_ensemble(parser: ParserPipe) -> EnsembleParser:
    """Return `parser` if it is an ensemble, and else append an ensemble of it to its pipeline."""
    if isinstance(parser, EnsembleParser):
        return parser
    ensemble = parser.nlp.add_pipe("ensemble_parser", "alone", config={"members": [parser.name]})
    assert isinstance(ensemble, EnsembleParser)
    return ensemble


def read_input_words(parser: ParserPipe, sentences: Sequence[Sentence]) -> Words:
    """Return the words of `sentences`, or raise if they lack tags that `parser` reads."""
    for sentence in sentences if parser.engine.embedded.use_tags else ():
        tags = sentence.get_annotation("upos", predicted=True)
        if "_" in tags:
            cause = "UPOS is _, but the model reads tags (--use-tags), and needs every word's"
            raise sentence.make_error(cause, tags.index("_"))
    return read_words(sentences, predicted=True)
