"""Applying one of a sentence's best trees to its `Doc`."""

from collections.abc import Sequence

import numpy as np
from spacy.tokens import Span

from ..errors import InputError
from ..trees.validity import are_trees
from ..types import Column, Parse
from .doc_reader import read_docs
from .doc_writer import write_tokens
from .examples import read_doc_trees
from .records import get_sentence_record, make_record_key


def apply_tree(sentence: Span, heads: Sequence[int], deps: Sequence[str]) -> None:
    """Set `heads` and `deps`, one for each syntactic word, as the tree of `sentence`."""
    record = get_sentence_record(sentence)
    if record is None or len(record.get("heads", ())) != len(heads):
        raise InputError(f"This tree is not one of the sentence {sentence.text[:80]!r}.")
    doc_batch = read_docs([sentence.doc])
    parse, start = read_doc_trees(doc_batch)[0], doc_batch.word_starts[sentence.start]
    rows, labels = slice(start, start + len(heads)), parse.deps.strings()
    parse.heads[rows], labels[rows] = heads, deps
    if not are_trees(np.array(heads), np.array([0, len(heads)])).all():
        raise InputError(f"The heads {list(heads)} are no tree.")
    write_tokens(doc_batch, Parse(parse.heads, Column.of(labels)))
    sentence.doc.user_data[make_record_key(sentence.start_char, sentence.end_char)] = {
        "parsed": {"heads": record["heads"], "deps": record["deps"]},
        **record,
        "heads": tuple(heads),
        "deps": tuple(deps),
    }
