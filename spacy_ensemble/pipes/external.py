"""The parses of members that are components earlier in an ensemble's pipeline."""

from itertools import takewhile

from ..errors import InputError
from ..types import Parse, Words
from ..wrappers.spacy import run_pipeline
from .base import ParserPipe
from .doc_reader import DocBatch
from .examples import read_existing_parse
from .member import MemberPipe
from .member_records import read_member
from .records import EXISTING_PARSE_KEY


def get_component_parse(
    ensemble: ParserPipe, doc_batch: DocBatch | None, name: str, words: Words
) -> Parse:
    """Return the parse of the component `name`.

    Args:
        ensemble: The component of which it is a member.
        doc_batch: The `Doc`s on which it has left its parse. With None, it is run on `words`.
        name: A member component of this package, or a stock parser.
        words: The words as the members see them.
    """
    nlp = ensemble.nlp
    components = dict(nlp.pipeline)
    if isinstance(component := components.get(name), MemberPipe) and doc_batch is None:
        return component.engine.run_members(words, component.build_context())[name]
    stock_parsers = [
        key
        for key in takewhile(lambda key: components[key] is not ensemble, components)
        if "token.dep" in nlp.get_pipe_meta(key).assigns
        and not isinstance(components[key], ParserPipe)
    ]
    if name not in stock_parsers:
        parse = read_member(doc_batch, name) if doc_batch else None
    elif name != stock_parsers[-1]:
        raise InputError(
            f"{stock_parsers[-1]!r} overwrites the tree of {name!r}: use a spacy_parser."
        )
    elif doc_batch is None:
        parse = run_pipeline(nlp, name, words, use_tags=False)
    else:
        parse = read_existing_parse(doc_batch) or read_member(doc_batch, EXISTING_PARSE_KEY)
    if parse is None:
        raise InputError(
            f"The member {name!r} of {ensemble.name!r} has left no parse. It must come earlier "
            f"in the pipeline and be enabled, with no retokenizing in between."
        )
    return parse
