"""Reading trees and segmentation from annotated `Doc`s and `Example`s."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from spacy import attrs
from spacy.tokens import Doc
from spacy.training import Example

from ..errors import InputError
from ..segment.segmenter import SegmentationData
from ..trees.validity import are_trees
from ..types import Bools, Column, Ints, Parse, Treebank, compute_offsets
from .doc_reader import DocBatch, read_docs
from .tokens import TokenBatch

PARAGRAPH_END_KEY = "ensemble_ends_paragraph"
"""The key in `Doc.user_data` that marks a training sentence as the last of its paragraph."""


def read_doc_trees(doc_batch: DocBatch) -> tuple[Parse, Bools]:
    """Return the current arcs of `doc_batch`, and (sentence_count,) which are labelled trees.

    The records supply the arcs within multiword tokens. A token's head or label has priority over
    its record.
    """
    tokens, words = doc_batch.tokens, doc_batch.words
    table = np.concatenate([doc.to_array([attrs.HEAD, attrs.DEP]) for doc in tokens.docs])
    token_heads = (table[:, 0].astype(np.int64) + np.arange(len(tokens)))[tokens.rows]
    token_deps = np.array(tokens.lookup_strings(table[:, 1]).strings(), object)[tokens.rows]
    is_root = token_heads == tokens.rows

    # Without a record, the words of a token attach to its first word.
    heads = doc_batch.word_starts[doc_batch.token_of_word] - words.sentence_offsets + 1
    deps = np.full(len(words), "dep", object)
    is_recorded = np.zeros(len(words), bool)
    for start, record in doc_batch.records.items():
        if "heads" in record:
            offset = doc_batch.word_starts[start]
            rows = slice(offset, offset + len(record["heads"]))
            heads[rows], deps[rows], is_recorded[rows] = record["heads"], record["deps"], True
    anchors = doc_batch.find_anchor_words(heads)
    is_same_head = is_recorded[anchors] & (
        doc_batch.compute_token_heads(heads, anchors) == token_heads
    )
    anchor_of_token = np.full(len(tokens), -len(words) - 1)  # Out of range for whitespace.
    anchor_of_token[tokens.rows] = anchors
    new_heads = np.where(
        is_root, 0, anchor_of_token[token_heads] - words.sentence_offsets[anchors] + 1
    )
    heads[anchors] = np.where(is_same_head, heads[anchors], new_heads)
    root_labels = np.where(is_same_head, deps[anchors], "root")
    deps[anchors] = np.where(is_root & (token_deps == "ROOT"), root_labels, token_deps)

    labels = Column.of(deps)
    is_labelled = ~np.logical_or.reduceat(labels.match_value(""), words.starts[:-1])
    return Parse(heads, labels), is_labelled & are_trees(heads, words.starts)


def has_foreign_tree(doc: Doc) -> bool:
    """Return whether every token of `doc` has an arc that no parser of this package recorded."""
    if not doc[0].dep or not doc.has_annotation("DEP", require_complete=True):
        return False
    if not doc.user_data:
        return True
    tokens = TokenBatch([doc])
    records = tokens.get_records(tokens.get_sentence_bounds())
    return not any("heads" in record for record in records.values())


def read_existing_parse(doc_batch: DocBatch) -> Parse | None:
    """Return the trees of `doc_batch` if another package's parser set them, and else None."""
    has_recorded_tree = any("heads" in record for record in doc_batch.records.values())
    tokens = doc_batch.tokens
    if has_recorded_tree or not len(doc_batch.words) or not tokens.dep[tokens.rows].all():
        return None
    parse = read_doc_trees(doc_batch)[0]
    return replace(parse, heads=np.maximum(parse.heads, 0))


def filter_nonempty_examples(examples: Iterable[Example]) -> list[Example]:
    """Return those `examples` whose reference has a non-whitespace token."""
    return [example for example in examples if any(t.text.strip() for t in example.reference)]


def read_treebank(examples: Sequence[Example]) -> Treebank | None:
    """Return the reference sentences of `examples` that have a complete tree, or else None."""
    if not examples:
        return None
    doc_batch = read_docs([example.reference for example in examples])
    parse, is_tree = read_doc_trees(doc_batch)
    indices = np.flatnonzero(is_tree)
    return Treebank(doc_batch.words, parse).select_sentences(indices) if len(indices) else None


def compute_character_spans(tokens: TokenBatch) -> Ints:
    """Return (len(tokens.rows), 2) the offsets of `tokens` in their text without whitespace."""
    lengths = np.array([len("".join(form.split())) for form in tokens.forms.values])
    bounds = compute_offsets(lengths[tokens.forms.ids[tokens.rows]])
    return np.column_stack([bounds[:-1], bounds[1:]])


def check_same_text(spans: Ints, gold_spans: Ints) -> None:
    """Raise `InputError` unless `spans` and `gold_spans` cover equally many characters."""
    if spans[-1, 1] != gold_spans[-1, 1]:
        raise InputError("The two Docs of an Example must have the same text, whitespace aside.")


def read_segmented(examples: Sequence[Example]) -> SegmentationData:
    """Return the predicted tokens of `examples`, with the references' sentences and words."""
    gold = read_docs([example.reference for example in examples])
    tokens = TokenBatch([example.predicted for example in examples])
    spans, gold_spans = compute_character_spans(tokens), compute_character_spans(gold.tokens)
    check_same_text(spans, gold_spans)
    sentence_starts = gold_spans[gold.tokens.as_words(gold.bounds).starts[:-1], 0]
    starts = np.unique([*np.searchsorted(spans[:, 0], sentence_starts), len(spans)])

    splits = np.full(len(spans), None, object)
    forms, rows = gold.words.forms.strings(), gold.tokens.rows
    multiword = np.flatnonzero(gold.sizes[rows] > 1)
    matches = np.minimum(np.searchsorted(spans[:, 0], gold_spans[multiword, 0]), len(spans) - 1)
    is_aligned = (spans[matches] == gold_spans[multiword]).all(axis=1)
    for token, match in zip(rows[multiword[is_aligned]], matches[is_aligned], strict=True):
        splits[match] = tuple(forms[gold.word_starts[token] : gold.word_starts[token + 1]])
    words = replace(tokens.as_words(tokens.get_sentence_bounds()), starts=starts)
    ends_paragraph = [PARAGRAPH_END_KEY in example.reference.user_data for example in examples]
    paragraph_ends = tokens.rows.searchsorted(tokens.doc_starts[1:])[ends_paragraph]
    lang = tokens.vocab.lang or "xx"
    return SegmentationData(words, splits, lang, np.isin(starts[1:], paragraph_ends))
