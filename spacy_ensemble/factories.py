"""The components' factories and default settings.

spaCy imports this module whenever a pipeline is created, so components are imported only when
a factory is called. docs/components.md and docs/wrappers.md describe each factory's settings.
"""

from collections.abc import Callable
from typing import Any

from spacy.language import Language
from spacy.util import registry
from thinc.api import Model

from .pipes import extensions

extensions.register_extensions()

DEFAULT_ENCODER_CONFIG = {
    "@architectures": "spacy_ensemble.Encoder.v1",
    "embed_width": 96,
    "hidden_width": 160,
    "depth": 2,
    "use_tags": False,
    "use_vectors": False,
}
DEFAULT_SEGMENTER_CONFIG = {
    "@misc": "spacy_ensemble.Segmenter.v1",
    "encoder": {
        "@architectures": "spacy_ensemble.Encoder.v2",
        "embed_width": 64,
        "width": 64,
        "depth": 2,
        "rarity": 2.0,
    },
}
_PARSER_META: dict[str, Any] = {
    "assigns": [
        "token.head",
        "token.dep",
        "token.is_sent_start",
        "doc.sents",
        "token.pos",
        "token.morph",
        "token.tag",
        "token.lemma",
    ],
    "default_score_weights": {"dep_uas": 0.0, "dep_las": 1.0},
}


def make_tokenizer() -> Callable[[Language], Any]:
    """Return the factory of `spacy_ensemble.Tokenizer.v1`, which takes the pipeline."""
    from .segment.learned_tokenizer import LearnedTokenizer

    return LearnedTokenizer


def _build_component(
    nlp: Language, name: str, member_class: str, *arguments: Any, segmenter: Any = None
) -> Any:
    """Return a component for the member registered as `spacy_ensemble.{member_class}.v1`."""
    from .pipes.member import MemberPipe
    from .training.trainer import Trainer

    member = registry.misc.get(f"spacy_ensemble.{member_class}.v1")(*arguments)
    return MemberPipe(nlp, name, member, segmenter, Trainer)


@Language.factory(
    "graph_parser",
    default_config={
        "model": {
            "@architectures": "spacy_ensemble.GraphNetwork.v1",
            "encoder": DEFAULT_ENCODER_CONFIG,
        },
        "segmenter": DEFAULT_SEGMENTER_CONFIG,
    },
    **_PARSER_META,
)
def make_graph_parser(nlp: Language, name: str, model: Model, segmenter: Any) -> Any:
    """Create a graph-based parser with the network `model`, and a `segmenter` or None."""
    return _build_component(nlp, name, "GraphParser", model, segmenter=segmenter)


@Language.factory(
    "transition_parser",
    default_config={
        "system": "arc_eager",
        "direction": "forward",
        "model": {
            "@architectures": "spacy_ensemble.TransitionNetwork.v1",
            "encoder": DEFAULT_ENCODER_CONFIG,
        },
        "segmenter": DEFAULT_SEGMENTER_CONFIG,
    },
    **_PARSER_META,
)
def make_transition_parser(
    nlp: Language, name: str, system: str, direction: str, model: Model, segmenter: Any
) -> Any:
    """Create a parser with a transition `system` that reads in `direction`, scored by `model`."""
    return _build_component(
        nlp, name, "TransitionParser", model, system, direction, segmenter=segmenter
    )


@Language.factory(
    "shi_chen_parser",
    default_config={
        "n": 50,
        "models": ["P1", "P2'", "P2", "P3", "P4", "P5"],
        "relabel": ["valency", "de"],
        "language": None,
        "frames": None,
        "classes": None,
        "parsing_cost": None,
        "held_out": None,
        "segmenter": None,
    },
    **_PARSER_META,
)
def make_shi_chen_parser(
    nlp: Language,
    name: str,
    n: int,
    models: list[str],
    relabel: list[str],
    language: str | None,
    frames: str | None,
    classes: str | None,
    parsing_cost: str | None,
    held_out: str | None,
    segmenter: Any,
) -> Any:
    """Create Shi and Chen's parser. The settings are those of `ShiChenParser`."""
    language = language or str(nlp.lang)
    settings = n, models, relabel, language, frames, classes, parsing_cost, held_out
    return _build_component(nlp, name, "ShiChenParser", *settings, segmenter=segmenter)


@Language.factory(
    "ensemble_parser",
    default_config={
        "members": None,
        "method": "reparse",
        "nbest": None,
        "label_map": None,
        "pretrained": None,
        "shared": None,
        "segmenter": DEFAULT_SEGMENTER_CONFIG,
    },
    **_PARSER_META,
)
def make_ensemble_parser(
    nlp: Language,
    name: str,
    members: Any,
    method: str,
    nbest: int | None,
    label_map: Any,
    segmenter: Any,
    pretrained: Any,
    shared: Any,
) -> Any:
    """Create an ensemble. The settings are described at `build_ensemble_engine`."""
    from .pipes.ensemble import EnsembleParser, build_ensemble_engine
    from .training.trainer import Trainer

    engine = build_ensemble_engine(
        name,
        members,
        segmenter=segmenter,
        shared=shared,
        pretrained=pretrained,
        label_map=label_map,
    )
    return EnsembleParser(nlp, name, engine, Trainer, method=method, nbest=nbest)


@Language.factory("translation_lexicalizer", default_config={"lexicon": None, "translator": None})
def make_translation_lexicalizer(
    nlp: Language, name: str, lexicon: str | list[str] | None, translator: Any
) -> Any:
    """Create a lexicalizer from the word lists `lexicon`, or from a `translator`."""
    from .pipes.lexicalizer import TranslationLexicalizer

    return TranslationLexicalizer(nlp, name, lexicon=lexicon, translator=translator)


@Language.factory("spacy_parser", default_config={"use_tags": False}, **_PARSER_META)
def make_spacy_parser(nlp: Language, name: str, pipeline: str, use_tags: bool) -> Any:
    """Wrap a spaCy `pipeline`. The settings are those of `SpacyParser`."""
    return _build_component(nlp, name, "SpacyParser", pipeline, use_tags)


@Language.factory("udpipe_parser", default_config={"use_tags": False}, **_PARSER_META)
def make_udpipe_parser(nlp: Language, name: str, model: str, use_tags: bool) -> Any:
    """Wrap a UDPipe `model`. The settings are those of `UDPipeParser`."""
    return _build_component(nlp, name, "UDPipeParser", model, use_tags)


@Language.factory(
    "stanza_parser",
    default_config={"model": None, "use_tags": False, "options": None},
    **_PARSER_META,
)
def make_stanza_parser(
    nlp: Language,
    name: str,
    lang: str,
    model: str | None,
    use_tags: bool,
    options: dict[str, Any] | None,
) -> Any:
    """Wrap Stanza's parser for `lang`. The settings are those of `StanzaParser`."""
    return _build_component(nlp, name, "StanzaParser", lang, model, use_tags, options)


@Language.factory(
    "command_parser",
    default_config={"format": "conllu", "model": None, "use_tags": False, "timeout": None},
    **_PARSER_META,
)
def make_command_parser(
    nlp: Language,
    name: str,
    command: str | list[str],
    format: str,
    model: str | None,
    use_tags: bool,
    timeout: float | None,
) -> Any:
    """Wrap a `command`. The settings are those of `CommandParser`."""
    return _build_component(nlp, name, "CommandParser", command, format, model, use_tags, timeout)


def _register_java_factory(factory: str, member_class: str) -> Any:
    """Register `factory` for `member_class`. All Java tools take the same settings."""
    defaults: dict[str, Any] = {
        "jar": None,
        "model": None,
        "options": [],
        "java": "java",
        "timeout": None,
        "ignored_columns": [],
    }

    @Language.factory(factory, default_config=defaults, **_PARSER_META)
    def make_java_parser(
        nlp: Language,
        name: str,
        jar: str | None,
        model: str | None,
        options: list[str],
        java: str | list[str],
        timeout: float | None,
        ignored_columns: list[str],
    ) -> Any:
        settings = jar, model, options, java, timeout, ignored_columns
        return _build_component(nlp, name, member_class, *settings)

    return make_java_parser


make_malt_parser = _register_java_factory("malt_parser", "MaltParser")
make_mate_parser = _register_java_factory("mate_parser", "MateParser")


@Language.factory(
    "desr_parser", default_config={"program": "desr", "timeout": None}, **_PARSER_META
)
def make_desr_parser(
    nlp: Language, name: str, model: str, program: str | list[str], timeout: float | None
) -> Any:
    """Wrap a DeSR `model`. The settings are those of `DesrParser`."""
    return _build_component(nlp, name, "DesrParser", model, program, timeout)
