"""Parsed `Doc`s as CoNLL-U sentences and as JSON."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np
from spacy.tokens import Doc

from ..enhanced.conllu import build_sentence_graph
from ..enhanced.graph import Conventions
from ..formats.layouts import CONLLU
from ..formats.sentence import EMPTY, Row, Sentence, as_cell
from ..formats.writer import iter_rows
from ..relations import normalize_root_label
from ..segment.clitics import CLITIC_LANGUAGE, find_clitics
from .doc_reader import read_docs
from .examples import read_doc_trees
from .records import Record


class ExportedSentence(NamedTuple):
    """A CoNLL-U sentence, with its position in a batch of `Doc`s and its stored record."""

    doc_index: int
    token_indices: list[int]
    """The index in the `Doc` of each token of `sentence`, or of its first part."""
    sentence: Sentence
    record: Record


def to_sentences(
    docs: Sequence[Doc], continued: Container[int] = (), *, join_clitics: bool = True
) -> Iterator[ExportedSentence]:
    """Yield each sentence of `docs` that has words. An incomplete tree is written as `_`.

    Args:
        continued: The indices of the `Doc`s that the next one continues. A space is assumed after
            every other `Doc`.
        join_clitics: Write the tokens of an English contraction as one multiword token.
    """
    doc_indices = [index for index, doc in enumerate(docs) if len(doc)]
    batch = read_docs(docs) if doc_indices else None
    if batch is None or not len(batch.words):
        return
    tokens, words = batch.tokens, batch.words
    parse, is_complete = read_doc_trees(batch)
    parse = replace(parse, deps=parse.deps.map(normalize_root_label))
    rows = list(iter_rows(words, CONLLU, parse, np.repeat(is_complete, words.lengths)))
    spaces = tokens.spaces.copy()
    spaces[tokens.doc_starts[1:] - 1] |= np.array([index not in continued for index in doc_indices])
    is_clitic = [False] * (len(tokens) + 1)
    if join_clitics and tokens.vocab.lang == CLITIC_LANGUAGE:
        has_boundary = spaces.copy()
        has_boundary[batch.bounds[1:] - 1] = True
        is_punctuation = tokens.lookup_strings(tokens.dep).match_value("punct")
        is_clitic[:-1] = find_clitics(tokens.forms, has_boundary, is_punctuation).tolist()
    forms, word_starts = tokens.forms.map(as_cell).strings(), batch.word_starts.tolist()
    batch_indices = tokens.get_doc_indices(batch.bounds[:-1]).tolist()
    sentence_spans = pairwise(batch.bounds.tolist())
    for batch_index, (start, end) in zip(batch_indices, sentence_spans, strict=True):
        sentence = Sentence(CONLLU, [], [], rows[word_starts[start] : word_starts[end]])
        token_indices = [
            i for i in range(start, end) if word_starts[i] < word_starts[i + 1] and not is_clitic[i]
        ]
        for i in token_indices:
            token_end = is_clitic.index(False, i + 1)
            token_rows = rows[word_starts[i] : word_starts[token_end]]
            if len(token_rows) > 1:
                form = "".join(forms[i:token_end])
                range_row = [f"{token_rows[0][0]}-{token_rows[-1][0]}", form, *[EMPTY] * 8]
                sentence.ranges[word_starts[i] - word_starts[start]] = len(token_rows), range_row
                token_rows = [range_row, *token_rows]
            if not spaces[token_end - 1]:
                token_rows[0][9] = "SpaceAfter=No"
            sentence.rows += token_rows
        if token_indices:
            doc_start = int(tokens.doc_starts[batch_index])
            token_indices = [i - doc_start for i in token_indices]
            record = batch.records.get(start, {})
            yield ExportedSentence(doc_indices[batch_index], token_indices, sentence, record)


def to_json(
    docs: Sequence[Doc], *, confidence: bool = False, conventions: Conventions | None = None
) -> list[dict[str, Any]]:
    """Return `Doc.to_json` for each of `docs`, with each token's syntactic `words` added.

    Args:
        confidence: Add `head_confidence` and `dep_confidence` to each word.
        conventions: Add `enhanced_deps` by these conventions to each word.
    """
    json_docs = [doc.to_json() for doc in docs]
    for json_doc in json_docs:
        for token in json_doc["tokens"]:
            token["words"] = []
    for doc_index, token_indices, sentence, record in to_sentences(docs, join_clitics=False):
        words = list(map(_convert_row_to_json, sentence.words))
        for name in ("head_confidence", "dep_confidence") if confidence else ():
            for word, value in zip(words, record[name], strict=True):
                word[name] = round(value, 4)
        if conventions is not None:
            for word, arcs in zip(words, build_sentence_graph(sentence, conventions), strict=True):
                word["enhanced_deps"] = arcs
        word_iterator = iter(words)
        for index, token in zip(token_indices, sentence.tokens, strict=True):
            json_docs[doc_index]["tokens"][index]["words"] = list(islice(word_iterator, token.size))
    return json_docs


def _convert_row_to_json(row: Row) -> dict[str, Any]:
    word: dict[str, Any] = dict(
        zip(("id", "text", "lemma", "upos", "xpos", "feats"), row, strict=False)
    )
    head = None if row[6] == EMPTY else int(row[6])
    return word | {"id": int(row[0]), "head": head, "dep": row[7]}
