"""Conversion between `Sentence` objects and the `Words` and `Parse` arrays."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from math import inf

import numpy as np

from ..trees.validity import compute_depths
from ..types import ABSENT, Column, Ints, Parse, Words, compute_offsets
from .sentence import EMPTY, Sentence, sort_feats
from .stale import get_arcs, remove_rank_comments, remove_stale_graph

BATCH_WORDS = 20_000


def batch_by_size[Element](
    elements: Iterable[Element],
    get_size: Callable[[Element], int],
    min_size: int,
    max_count: float = inf,
) -> Iterator[list[Element]]:
    """Yield consecutive `elements` in lists that end at a total size of `min_size` or more.

    A list also ends at `max_count` elements. No element is read ahead.
    """
    batch, size = [], 0
    for element in elements:
        batch.append(element)
        size += get_size(element)
        if size >= min_size or len(batch) >= max_count:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def batch_sentences(
    sentences: Iterable[Sentence], size: int = BATCH_WORDS
) -> Iterator[list[Sentence]]:
    """Yield consecutive `sentences` in lists of about `size` words."""
    return batch_by_size(sentences, lambda sentence: len(sentence.words), size)


def _compute_starts(sentences: Sequence[Sentence]) -> Ints:
    return compute_offsets([len(sentence.words) for sentence in sentences])


def read_column(sentences: Sequence[Sentence], name: str, predicted: bool = False) -> Column:
    """Return the column `name` of `sentences`. See `Sentence.get_annotation` for `predicted`."""
    columns = (sentence.get_annotation(name, predicted=predicted) for sentence in sentences)
    return Column.of(chain.from_iterable(columns))


def get_cell_name(field_name: str) -> str:
    """Return the name of the file column that holds the tag column `field_name` of `Words`."""
    return "lemma" if field_name == "lemmas" else field_name


def decode_cell(cell: str) -> str:
    """Return `cell`, or `ABSENT` if it is `_`."""
    return ABSENT if cell == EMPTY else cell


def read_forms(sentences: Sequence[Sentence]) -> Words:
    """Return the words of `sentences` without their tags."""
    forms = read_column(sentences, "form")
    absent = Column.make_absent(len(forms))
    return Words(_compute_starts(sentences), forms, absent, absent, absent)


def read_words(sentences: Sequence[Sentence], *, predicted: bool = False) -> Words:
    """Return the words of `sentences` with their tags and lemmas.

    FEATS of `_` means no features if the word has UPOS, and is `ABSENT` otherwise. `predicted`
    prefers CoNLL-2009's predicted columns.
    """
    forms, lemmas, upos, xpos, feats = (
        read_column(sentences, name, predicted)
        for name in ("form", "lemma", "upos", "xpos", "feats")
    )
    feats = feats.map(sort_feats).where(~upos.match_value(EMPTY), feats.map(decode_cell))
    upos, xpos, lemmas = (column.map(decode_cell) for column in (upos, xpos, lemmas))
    return Words(_compute_starts(sentences), forms, upos, xpos, feats, lemmas=lemmas)


def read_heads(
    sentences: Sequence[Sentence], *, predicted: bool = False, partial: bool = False
) -> Ints:
    """Return the `(word_count,)` 1-based heads of `sentences`, with 0 for the root.

    Args:
        predicted: Read CoNLL-2009's PHEAD instead of HEAD.
        partial: Accept a head of `_`, and return -1 for it.

    Raises:
        InputError: If a head is not a number from 0 to the sentence length.
    """
    lengths = [len(sentence.words) for sentence in sentences]
    cells = read_column(sentences, "head", predicted)
    numbers = [int(cell) if cell.isdecimal() and len(cell) < 10 else -1 for cell in cells.values]
    heads = np.array(numbers)[cells.ids]
    is_invalid = (heads < 0) | (heads > np.repeat(lengths, lengths))
    if partial:
        is_invalid &= ~cells.match_value(EMPTY)
    if is_invalid.any():
        row = int(is_invalid.argmax())
        sentence, word_index = find_word(sentences, row)
        if sentence.header and "head" not in sentence.header.columns:
            raise sentence.make_error("global.columns has no HEAD column", word_index)
        name = (sentence.get_output_column("head") if predicted else "head").upper()
        cell, max_head = cells.values[cells.ids[row]], len(sentence.words)
        cause = f"{name} is {cell}, but it must be a number from 0 to {max_head}"
        raise sentence.make_error(cause, word_index)
    return heads


def read_parse(sentences: Sequence[Sentence], *, predicted: bool = False) -> Parse:
    """Return the arcs, which need not form trees. `predicted` selects CoNLL-2009's PHEAD."""
    heads = read_heads(sentences, predicted=predicted)
    return Parse(heads, read_column(sentences, "deprel", predicted))


def read_gold(sentences: Sequence[Sentence]) -> Parse:
    """Return the gold arcs of `sentences`. Raise `InputError` for a cycle or a missing label."""
    parse = read_parse(sentences)
    starts = _compute_starts(sentences)
    for row in np.flatnonzero(compute_depths(parse.heads, starts) < 0)[:1]:
        sentence, index = find_word(sentences, row)
        heads = parse.heads[row - index :]
        visit_order: dict[int, int] = {}
        while index not in visit_order:
            visit_order[index] = len(visit_order)
            index = heads[index] - 1
        cycle_indices = [*list(visit_order)[visit_order[index] :][:20], index]
        cycle = " → ".join(str(node + 1) for node in cycle_indices)
        raise sentence.make_error(f"HEAD makes a cycle: {cycle}", index)
    for row in np.flatnonzero(parse.deps.match_value(EMPTY))[:1]:
        sentence, index = find_word(sentences, row)
        raise sentence.make_error(f"DEPREL is {EMPTY}, but every word needs a label", index)
    return parse


def find_word(sentences: Sequence[Sentence], row: int) -> tuple[Sentence, int]:
    """Return the sentence that contains batch row `row`, and the word's index in that sentence."""
    starts = _compute_starts(sentences)
    index = int(np.searchsorted(starts, row, side="right")) - 1
    return sentences[index], int(row - starts[index])


def write_parse(
    sentences: Sequence[Sentence], parse: Parse, words: Words, *, keep_deps: bool = False
) -> None:
    """Write the arcs of `parse` into `sentences`, and its tags where `words` have none.

    Annotation of the previous tree is removed; see `remove_stale_graph` for `keep_deps`.
    """
    columns = {"head": list(map(str, parse.heads.tolist())), "deprel": parse.deps.strings()}
    for field_name, tags in parse.tags.items():
        is_missing = words.tags.get(field_name, Column.make_absent(len(words))).match_value(ABSENT)
        if is_missing.any():
            name = get_cell_name(field_name)
            input_tags = read_column(sentences, name, predicted=True)
            predicted_tags = tags.map(lambda tag: tag or EMPTY)
            columns[name] = predicted_tags.where(is_missing, input_tags).strings()
    end = 0
    for sentence in sentences:
        start, end = end, end + len(sentence.words)
        old_arcs = get_arcs(sentence) if keep_deps else None
        for name, values in columns.items():
            sentence.set_column(sentence.get_output_column(name), values[start:end])
        is_changed = old_arcs is None or old_arcs != get_arcs(sentence)
        remove_stale_graph(sentence, is_changed=is_changed, keep_deps=keep_deps)
        remove_rank_comments(sentence)
        sentence.require_columns(("id", "head", "deprel"))
