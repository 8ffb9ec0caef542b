"""Dividing a long text into parts that are parsed separately, and joining their `Doc`s."""

import re
from collections.abc import Iterator, Sequence

from spacy.language import Language
from spacy.tokens import Doc

from ..pipes.base import ParserPipe
from ..pipes.doc_reader import read_docs
from ..pipes.lexicalizer import TranslationLexicalizer
from ..segment.segmenter import SegmentFunction
from ..segment.tokenizer import tokenize_text

MAX_PART_LENGTH = 50_000
"""In characters. The memory that parsing needs is proportional to the length of a `Doc`."""
_SEARCH_LENGTH = 3000
"""A sentence start is searched for in this many final characters of a part, and then in all."""
_CONTEXT_TOKENS = 20
"""The segmenter's decisions this close to an edge of the searched text lack context."""
_THROUGH_LAST_WHITESPACE = re.compile(r".*\s(?=\S)", re.DOTALL)


def split_text(nlp: Language, text: str) -> Iterator[str]:
    """Yield parts that concatenate to `text`, and that end where `nlp` ends a sentence.

    The text is not split if `nlp` has a third-party component, which may need all of it.
    """
    start = 0
    if len(text) > MAX_PART_LENGTH and (segment := _get_segment_function(nlp)):
        while len(text) - start > MAX_PART_LENGTH:
            end = start + _find_part_end(nlp, segment, text[start : start + MAX_PART_LENGTH])
            yield text[start:end]
            start = end
    yield text[start:]


def _get_segment_function(nlp: Language) -> SegmentFunction | None:
    components = [x for _, x in nlp.pipeline if not isinstance(x, TranslationLexicalizer)]
    parsers = [component for component in components if isinstance(component, ParserPipe)]
    if not parsers or len(parsers) < len(components):
        return None
    return parsers[0].engine.segment


def _find_part_end(nlp: Language, segment: SegmentFunction, text: str) -> int:
    """Return the offset of a late sentence start, or else of a late word or token start."""
    for offset in max(0, len(text) - _SEARCH_LENGTH), 0:
        doc = tokenize_text(nlp, text[offset:])
        starts = [
            offset + doc[index].idx
            for index in read_docs([doc], segment, split_multiword_tokens=False).bounds.tolist()
            if _CONTEXT_TOKENS <= index < len(doc) - _CONTEXT_TOKENS and not doc[index].is_space
        ]
        if starts:
            return max(starts, key=lambda start: (text[start - 1].isspace(), start))
    match = _THROUGH_LAST_WHITESPACE.match(text)
    if match and match.end() > len(text) // 2:
        return match.end()
    return doc[-1].idx or len(text)


def join_docs(parts: Sequence[Doc]) -> Doc:
    """Return one `Doc` with the text, annotations and records of consecutive parsed `parts`."""
    if len(parts) == 1:
        return parts[0]
    return Doc.from_docs(list(parts), ensure_whitespace=False, exclude=["tensor"])  # type: ignore[call-arg]
