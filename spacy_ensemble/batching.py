"""Dividing sentences into batches, and over-long sentences into pieces."""

from dataclasses import replace

import numpy as np

from .types import Column, Ints, Options, Parse, Words, concatenate_ranges

MAX_SENTENCE_LENGTH = 500
"""A sentence with more words than this is parsed in pieces, and is not trained on."""


def split_into_batches(order: Ints, lengths: Ints, batch_words: int) -> list[Ints]:
    """Divide sentences into consecutive batches of about `batch_words` words.

    Args:
        order: The indices of the sentences to divide.
        lengths: (sentence_count,) the word count of every sentence.
        batch_words: The target size.

    Returns:
        The sentence indices of each batch.
    """
    ends = np.cumsum(lengths[order])
    batch_count = round(ends[-1] / batch_words) if len(order) else 0
    if batch_count > 1:
        boundaries = np.searchsorted(
            ends, np.arange(1, batch_count) * ends[-1] / batch_count, side="right"
        )
        return [batch for batch in np.split(order, boundaries) if len(batch)]
    return [order] if len(order) else []


def split_long_sentences(words: Words, max_length: int = MAX_SENTENCE_LENGTH) -> Words:
    """Return `words` with each sentence longer than `max_length` divided into equal pieces."""
    if words.lengths.max() <= max_length:
        return words
    piece_counts = -(-words.lengths // max_length)
    sentences = np.repeat(np.arange(len(piece_counts)), piece_counts)
    piece_indices = concatenate_ranges(np.zeros_like(piece_counts), piece_counts)
    offsets = piece_indices * words.lengths[sentences] // piece_counts[sentences]
    return replace(words, starts=np.append(words.starts[sentences] + offsets, len(words)))


def split_parse(parse: Parse, words: Words, pieces: Words) -> Parse:
    """Convert a `parse` of `words` to one of `pieces`. Arcs between pieces become roots."""
    if pieces is words:
        return parse
    shift = (pieces.sentence_offsets - words.sentence_offsets)[:, None]
    length = pieces.sentence_lengths[:, None]

    def shift_heads(heads: Ints) -> Ints:
        return np.where((heads > shift) & (heads <= shift + length), heads - shift, 0)

    options = parse.head_options
    if options is not None:
        options = Options(shift_heads(options.values), options.probabilities)
    return replace(parse, heads=shift_heads(parse.heads[:, None])[:, 0], head_options=options)


def join_split_parse(parse: Parse, words: Words, pieces: Words) -> Parse:
    """Convert a `parse` of `pieces` to one of `words`. Later pieces attach to the first's root."""
    if pieces is words:
        return parse
    shift = pieces.sentence_offsets - words.sentence_offsets
    is_root = parse.heads == 0
    root = np.maximum.reduceat(
        np.where(is_root & (shift == 0), words.positions, 0), words.starts[:-1]
    )
    is_piece_root = is_root & (shift > 0)
    heads = np.where(is_root, is_piece_root * np.repeat(root, words.lengths), parse.heads + shift)
    deps = parse.deps.where(~is_piece_root, Column(["dep"], np.zeros(len(words), np.int64)))
    options = parse.head_options
    if options is not None:
        values = np.where(options.values == 0, 0, options.values + shift[:, None])
        options = Options(values, options.probabilities)
    return replace(parse, heads=heads, deps=deps, head_options=options)
