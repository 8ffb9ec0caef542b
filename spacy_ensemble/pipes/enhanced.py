"""The enhanced graph of a parsed sentence, computed from its record when it is read.

This module loads with spaCy, so it imports nothing heavy.
"""

from typing import Any, Protocol

from spacy.tokens import Doc, Token
from spacy.vocab import Vocab

from ..enhanced.graph import BasicSentence, Conventions, Graph, build_graph
from .records import Record, get_sentence_record, make_record_key

GRAPH_FIELD = "enhanced"
"""The field of a record in which `parse --enhanced` stores the graph of the parse."""
_SOURCE_KEY = "ensemble_enhanced_conventions"


class ConventionSource(Protocol):
    """A component that has the enhanced conventions of its treebank."""

    @property
    def enhanced_conventions(self) -> Conventions: ...


def set_convention_source(vocab: Vocab, source: ConventionSource) -> None:
    """Make the `Doc`s of `vocab` follow the conventions of `source`, which may load them later."""
    vocab.cfg[_SOURCE_KEY] = source


def get_conventions(vocab: Vocab) -> Conventions:
    """Return the conventions of the last ensemble that used `vocab`, or else the defaults."""
    source = vocab.cfg.get(_SOURCE_KEY)
    return source.enhanced_conventions if source else Conventions()


def _build_record_graph(record: Record, conventions: Conventions) -> Graph:
    """Return the enhanced graph of the current tree of `record`."""
    forms = record["forms"]
    lemmas = record.get("lemmas") or forms
    sentence = BasicSentence(forms, lemmas, record["feats"], record["heads"], record["deps"])
    return build_graph(sentence, conventions)


def store_graphs(doc: Doc, conventions: Conventions) -> None:
    """Add each sentence's graph to its record, so that reading it does not need the pipeline."""
    for sentence in doc.sents:
        if (record := get_sentence_record(sentence)) and "heads" in record:
            key = make_record_key(sentence.start_char, sentence.end_char)
            doc.user_data[key] = {**record, GRAPH_FIELD: _build_record_graph(record, conventions)}


class _GraphCache:
    """Caches the graph of the last sentence, so that a loop over its tokens is linear."""

    last_sentence: tuple[Any, ...] = (None, None, [], [])

    @classmethod
    def get_graph(cls, record: Record, conventions: Conventions) -> tuple[Graph, list[int]]:
        """Return the graph of `record`, and the index in the sentence of each word's token."""
        cached_record, cached_conventions, graph, token_indices = cls.last_sentence
        if cached_record is not record or cached_conventions != conventions:
            is_stored = GRAPH_FIELD in record and "parsed" not in record  # See `Tree.apply`.
            graph = record[GRAPH_FIELD] if is_stored else _build_record_graph(record, conventions)
            token_indices = [i for i, size in enumerate(record["sizes"]) for _ in range(size)]
            cls.last_sentence = record, conventions, graph, token_indices
        return graph, token_indices


def find_enhanced_deps(token: Token, record: Record, rows: range) -> list[tuple[Token, str]] | None:
    """Return the (head, relation) pairs of `token`, whose words are the `rows` of `record`.

    A root is its own head. A multiword token has the arcs of its words to other tokens.
    """
    if not rows:
        return [] if record else None
    graph, token_indices = _GraphCache.get_graph(record, get_conventions(token.vocab))
    sentence_start = token.i - token_indices[rows.start]
    arcs = {
        (token_indices[head - 1 if head else row], relation)
        for row in rows
        for head, relation in graph[row]
        if head - 1 not in rows
    }
    return [(token.doc[sentence_start + index], relation) for index, relation in sorted(arcs)]
