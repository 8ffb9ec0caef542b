"""`noun_chunks` for Universal Dependencies trees, which some languages' iterators cannot read."""

from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass
from typing import Any

from spacy.tokens import Doc, Span, Token
from spacy.vocab import Vocab

from ..relations import UNIVERSAL_RELATIONS

Chunk = tuple[int, int, int]

_RELATIONS = UNIVERSAL_RELATIONS | {"ROOT"}
_OTHER_SCHEMES = {"en", "de"}  # Their own iterators expect ClearNLP and TIGER labels.
_MODIFIERS = {"det", "amod", "nummod", "compound", "flat", "nmod:poss", "nmod:desc", "goeswith"}
_NAME_PARTS = {"flat", "goeswith"}


def _has_relation(token: Token, relations: Set[str]) -> bool:
    return token.dep_ in relations or token.dep_.partition(":")[0] in relations


def _iter_base_phrases(tokens: Doc | Span) -> Iterator[Chunk]:
    """Yield each nominal with its premodifiers and the rest of its name, but no preposition."""
    doc = tokens.doc
    label = doc.vocab.strings.add("NP")
    previous_end, last = tokens[0].i, tokens[-1].i
    for word in tokens:
        if word.pos_ not in ("NOUN", "PROPN", "PRON") or _has_relation(
            word, _MODIFIERS | {"fixed"}
        ):
            continue
        start = min(
            (x.left_edge.i for x in word.lefts if _has_relation(x, _MODIFIERS)), default=word.i
        )
        end = max((x.i for x in word.rights if _has_relation(x, _NAME_PARTS)), default=word.i) + 1
        start = max(start, min(previous_end, word.i))
        if previous_end <= start and end <= last + 1:
            previous_end = end
            yield start, end, label


def _has_ud_tree(tokens: Doc | Span) -> bool:
    """Whether all labels are UD's. A span may be too short to tell, so its sentence counts too."""
    return all(_has_relation(token, _RELATIONS) for token in tokens) and all(
        _has_relation(token, _RELATIONS) for token in tokens[0].sent
    )


@dataclass
class NounChunks:
    """An iterator for UD trees, which passes any other `Doc` to the language's `fallback`."""

    fallback: Callable[[Doc | Span], Iterator[Chunk]] | None

    def __call__(self, tokens: Doc | Span) -> Iterator[Chunk]:
        if not len(tokens):
            return iter(())
        if _has_ud_tree(tokens):
            return _iter_base_phrases(tokens)
        if self.fallback is None:
            raise ValueError("noun_chunks needs a parse with Universal Dependencies labels.")
        return self.fallback(tokens)


def install_noun_chunks(vocab: Vocab) -> None:
    """Set the iterator on `vocab`, from which `Doc`s get it in every process."""
    iterator: Any = vocab.get_noun_chunks
    if not isinstance(iterator, NounChunks) and (iterator is None or vocab.lang in _OTHER_SCHEMES):
        vocab.get_noun_chunks = NounChunks(iterator)  # type: ignore[assignment]


def set_noun_chunk_iterators(docs: Iterable[Doc], vocab: Vocab) -> None:
    """Give parsed `docs` the UD-aware iterator. `vocab`, the pipeline's, has it already."""
    for doc in docs:
        if doc.vocab is not vocab:
            install_noun_chunks(doc.vocab)
        if isinstance(doc.vocab.get_noun_chunks, NounChunks):
            doc.noun_chunks_iterator = doc.vocab.get_noun_chunks
