"""N-best lists and fixed arcs in CoNLL files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..relations import normalize_root_label
from ..types import Alternative, Parse
from .arrays import decode_cell, read_column, read_heads
from .confidence import drop_confidence
from .layouts import CONLLU
from .sentence import EMPTY, Sentence
from .stale import build_rank_comments, format_basic_deps


def read_fixed_arcs(sentences: Sequence[Sentence]) -> Parse:
    """Return the heads and labels in `sentences`, with -1 and `ABSENT` for those that are `_`."""
    deps = read_column(sentences, "deprel").map(decode_cell)
    return Parse(read_heads(sentences, partial=True), deps)


def iter_nbest_sentences(sentence: Sentence, trees: Sequence[Alternative]) -> Iterator[Sentence]:
    """Yield a copy of the CoNLL-U `sentence` for each of `trees`.

    A copy has `rank` and `probability` comments, and no confidence on the arcs that differ.
    """
    assert sentence.layout is CONLLU
    row_indices = {id(row): i for i, row in enumerate(sentence.rows)}
    for rank, (probability, changes) in enumerate(trees, 1):
        rows, words = list(sentence.rows), list(sentence.words)
        for index, head, dep in changes:
            old_row = words[index]
            row = [*old_row[:6], str(head), normalize_root_label(dep), *old_row[8:]]
            words[index] = rows[row_indices[id(old_row)]] = row
            if old_row[8] != EMPTY:
                row[8] = format_basic_deps(row)
        drop_confidence(replace(sentence, words=[words[index] for index, _, _ in changes]))
        comments = build_rank_comments(sentence.comments, rank, probability)
        yield replace(sentence, comments=comments, rows=rows, words=words)
