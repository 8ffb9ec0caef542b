"""From `Doc`s to words. Only this module drops whitespace and expands multiword tokens."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from spacy.tokens import Doc
from spacy.vocab import Vocab

from ..segment.segmenter import SegmentFunction, Splits
from ..trees.validity import compute_depths
from ..types import (
    ABSENT,
    Column,
    Ints,
    Words,
    compute_offsets,
    concatenate_ranges,
    deduplicate_sorted,
)
from .records import Record
from .tokens import TokenBatch


@dataclass
class DocBatch:
    """The words of some `Doc`s, and how they map to the tokens."""

    tokens: TokenBatch
    bounds: Ints
    """(sentence_count + 1,) token offsets of the sentences. One of whitespace has no words."""
    sizes: Ints
    """(token_count,) the number of words in each token."""
    words: Words
    records: dict[int, Record]
    """The records of earlier components, by the index of the sentence's first token."""

    @cached_property
    def word_starts(self) -> Ints:
        """(token_count + 1,) the word offset of each token, and the end."""
        return compute_offsets(self.sizes)

    @cached_property
    def token_of_word(self) -> Ints:
        """(word_count,) the index of each word's token."""
        return np.arange(len(self.sizes)).repeat(self.sizes)

    def find_anchor_words(self, heads: Ints) -> Ints:
        """Return, for each non-whitespace token, its minimum-depth word (leftmost on ties).

        Args:
            heads: (word_count,) 1-based head indices; 0 is the root.
        """
        first_words = self.word_starts[self.tokens.rows]
        if len(first_words) == len(heads):
            return first_words
        ranks = compute_depths(heads, self.words.starts) * len(heads) + np.arange(len(heads))
        return np.minimum.reduceat(ranks, first_words) % len(heads)

    def compute_token_heads(self, heads: Ints, anchors: Ints) -> Ints:
        """Return the head token of each non-whitespace token. A root is its own head.

        Args:
            heads: (word_count,) 1-based head indices; 0 is the root.
            anchors: The result of `find_anchor_words` for `heads`.
        """
        head_words = np.where(
            heads > 0, self.words.sentence_offsets + heads - 1, np.arange(len(heads))
        )
        return self.token_of_word[head_words[anchors]]


def read_docs(
    docs: Sequence[Doc],
    segment: SegmentFunction | None = None,
    *,
    split_multiword_tokens: bool = True,
) -> DocBatch:
    """Find the sentences and words of `docs`.

    Boundaries that are set are kept, and so are the words of a sentence that has a record. A blank
    line ends a sentence.

    Args:
        docs: At least one has a token.
        segment: Predicts the remaining boundaries and multiword tokens. With None there are none.
        split_multiword_tokens: If false, `segment` predicts only boundaries.
    """
    tokens = TokenBatch(docs)
    bounds = tokens.get_sentence_bounds()
    records = tokens.get_records(bounds)
    for token, (head, _) in tokens.fixed.items() if segment else ():
        if head is not None:  # No sentence may start under a fixed arc.
            spanned = tokens.sent_start[min(token, head) + 1 : max(token, head) + 1]
            spanned[spanned == 0] = -1
    line_starts = None
    if len(tokens.rows) < len(tokens):
        line_starts = _split_at_whitespace(tokens)
        bounds = tokens.get_sentence_bounds()
    surface = tokens.as_words(bounds)
    is_recorded = np.zeros(len(tokens), bool)
    for start, record in records.items():
        is_recorded[start : start + len(record["sizes"])] = True
    splits: Splits = {}
    if segment is not None and len(surface):
        is_unrecorded = ~is_recorded[tokens.rows]
        may_start = is_unrecorded & (tokens.sent_start[tokens.rows] == 0) & (surface.positions > 1)
        may_split = is_unrecorded & split_multiword_tokens
        starts, splits = segment(surface, may_start, may_split, line_starts)
        if starts.any():
            tokens.sent_start[tokens.rows[starts]] = 1
            bounds = tokens.get_sentence_bounds()

    sizes = (~tokens.is_whitespace).astype(np.int64)
    if not splits and not records:
        starts = deduplicate_sorted(tokens.rows.searchsorted(bounds))
        return DocBatch(tokens, bounds, sizes, replace(surface, starts=starts, spaces=None), {})
    sizes[tokens.rows[list(splits)]] = [len(words) for words in splits.values()]
    sizes[is_recorded] = list(chain.from_iterable(record["sizes"] for record in records.values()))
    word_starts = compute_offsets(sizes)
    source_tokens = np.repeat(np.arange(len(surface)), sizes[tokens.rows])
    words = replace(surface, spaces=None).take(
        source_tokens, deduplicate_sorted(word_starts[bounds])
    )

    if splits:
        split_tokens = tokens.rows[list(splits)]
        rows = concatenate_ranges(word_starts[split_tokens], sizes[split_tokens])
        forms = _replace_rows(words.forms, rows, list(chain.from_iterable(splits.values())))
        is_single_word, absent = np.repeat(sizes == 1, sizes), Column.make_absent(len(words))
        tags = {name: column.where(is_single_word, absent) for name, column in words.tags.items()}
        words = replace(words.replace_tags(tags), forms=forms)
    if records:
        words = _restore_recorded_words(
            words, np.flatnonzero(np.repeat(is_recorded, sizes)), sizes, records
        )
    return DocBatch(tokens, bounds, sizes, words, records)


def _split_at_whitespace(tokens: TokenBatch) -> Ints | None:
    """Start a sentence after each blank line, and at each token of a sentence with no words.

    Returns:
        The indices into `tokens.rows` that follow a line break within a sentence, if there are any.
    """
    bounds = tokens.get_sentence_bounds()
    has_no_words = np.logical_and.reduceat(tokens.is_whitespace, bounds[:-1])
    breaks = np.array([_count_line_breaks(form) for form in tokens.forms.values])[tokens.forms.ids]
    break_counts = np.diff(np.cumsum(breaks)[tokens.rows])
    after_blank_line = tokens.rows[1:][break_counts > 1]
    sentences = np.searchsorted(bounds, tokens.rows, side="right")
    is_sentence_internal = np.isin(
        after_blank_line, tokens.rows[1:][sentences[1:] == sentences[:-1]]
    )
    tokens.sent_start[
        after_blank_line[is_sentence_internal & (tokens.sent_start[after_blank_line] == 0)]
    ] = 1
    tokens.sent_start[np.repeat(has_no_words, np.diff(bounds))] = 1
    is_internal = np.diff(np.cumsum(tokens.sent_start == 1)[tokens.rows]) == 0
    line_starts = np.flatnonzero(is_internal & (break_counts > 0)) + 1
    return line_starts if len(line_starts) else None


def _count_line_breaks(form: str) -> int:
    if not form.isspace():
        return 0
    return max(form.count("\n"), form.count("\r")) + 2 * form.count("\u2029")


def _replace_rows(column: Column, rows: Ints, strings: Sequence[str]) -> Column:
    replacements = Column.of(strings)
    ids = column.ids.copy()
    ids[rows] = len(column.values) + replacements.ids
    return Column([*column.values, *replacements.values], ids)


def _restore_recorded_words(
    words: Words, rows: Ints, sizes: Ints, records: dict[int, Record]
) -> Words:
    """Take the words at `rows` from `records`. The tags of a single-word token have priority."""
    is_single_word = np.repeat(sizes == 1, sizes)
    columns: dict[str, Any] = {}
    token_columns = {"forms": words.forms, "lemmas": Column.make_absent(len(words)), **words.tags}
    for name, column in token_columns.items():
        parts = (record.get(name) or [ABSENT] * len(record["forms"]) for record in records.values())
        stored = _replace_rows(column, rows, list(chain.from_iterable(parts)))
        columns[name] = column.where(is_single_word & ~column.match_value(ABSENT), stored)
    if columns["lemmas"].match_value(ABSENT).all():
        del columns["lemmas"]
    return Words(words.starts, **columns)


def with_vectors(words: Words, vocab: Vocab) -> Words:
    """Return `words` with the vectors of their forms in `vocab`: else in lower case, else zeros."""
    vectors = np.zeros((len(words.forms.values), vocab.vectors_length), np.float32)
    if vocab.vectors.mode == "floret":
        vectors[:] = vocab.vectors.get_batch(words.forms.values)
    elif vocab.vectors_length:
        rows = vocab.vectors.find(keys=words.forms.values)
        lowercase_rows = vocab.vectors.find(keys=[form.lower() for form in words.forms.values])
        rows = np.where(rows >= 0, rows, lowercase_rows)
        vectors[rows >= 0] = vocab.vectors.data[rows[rows >= 0]]
    return replace(words, vectors=vectors)
