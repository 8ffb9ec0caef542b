"""From a parse to `Doc`s: token annotations, and a record for each sentence."""

import gc
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
from spacy import attrs
from spacy.parts_of_speech import IDS as POS_IDS
from spacy.tokens import Doc, MorphAnalysis
from spacy.vocab import Vocab

from ..trees.validity import compute_depths
from ..types import Column, Ints, Parse
from .doc_reader import DocBatch
from .member_records import to_record_columns
from .records import EXISTING_PARSE_KEY, VERSION, make_record_key
from .tokens import TAG_ATTRIBUTES

_SPACY_EDGE_PASSES = 10


def _map_values(column: Column, function: Callable[[str], Any], dtype: type) -> Ints:
    """Return (word_count,) `function` of each string in `column`, called once per value in use."""
    table: Ints = np.empty(len(column.values), dtype)
    used_ids = np.bincount(column.ids).nonzero()[0]
    table[used_ids] = [function(column.values[i]) for i in used_ids.tolist()]
    return table[column.ids]


@lru_cache(maxsize=4096)
def _has_feature_names(feats: str) -> bool:
    return feats == "_" or all(pair.count("=") == 1 for pair in feats.split("|"))


def _get_key_function(vocab: Vocab, column_name: str) -> Callable[[str], int]:
    """Return the function from a tag to spaCy's key: 0 if it is absent or spaCy cannot hold it."""
    if column_name == "upos":
        return lambda value: POS_IDS.get(value, 0)
    if column_name == "feats":
        return lambda value: vocab.morphology.add(value) if _has_feature_names(value) else 0
    return vocab.strings.add


def _select_token_tags(doc_batch: DocBatch, name: str, tags: Column, anchors: Ints) -> Column:
    """Return the tags of the words at `anchors`. A multiword token has all its words' lemmas."""
    token_tags = tags.take(anchors)
    if name != "lemmas" or len(anchors) == len(tags):
        return token_tags
    rows = doc_batch.tokens.rows
    indices = (doc_batch.sizes[rows] > 1).nonzero()[0]
    starts, ends = (doc_batch.word_starts[rows[indices] + k].tolist() for k in (0, 1))
    lemmas = tags.strings()
    joined = Column.of(
        " ".join(filter(None, lemmas[a:b])) for a, b in zip(starts, ends, strict=True)
    )
    token_tags.ids[indices] = len(tags.values) + joined.ids
    return Column([*tags.values, *joined.values], token_tags.ids)


def write_tokens(doc_batch: DocBatch, parse: Parse) -> None:
    """Set the heads and labels of `parse` in `doc_batch`, and its tags where tokens have none."""
    tokens = doc_batch.tokens
    has_whitespace, indices = len(tokens.rows) < len(tokens), np.arange(len(tokens))
    rows = tokens.rows if has_whitespace else slice(None)
    anchors = doc_batch.find_anchor_words(parse.heads)
    heads = _find_whitespace_heads(doc_batch) if has_whitespace else indices.copy()
    heads[rows] = doc_batch.compute_token_heads(parse.heads, anchors)

    tag_names = list(dict.fromkeys(("upos", *parse.tags)))
    tags = {k: _select_token_tags(doc_batch, k, x, anchors) for k, x in parse.tags.items()}
    table: Any = np.zeros((2 + len(tag_names), len(tokens)), np.uint64)
    table[0], new_keys = heads - indices, table[2:]
    if has_whitespace:
        new_keys[0, tokens.is_whitespace] = POS_IDS["SPACE"]
    vocabs = {id(doc.vocab): doc.vocab for doc in tokens.docs}.values()
    for vocab in vocabs:
        table[1] = vocab.strings.add("dep")
        table[1, rows] = _map_values(parse.deps.take(anchors), vocab.strings.add, np.uint64)
        table[1, heads == indices] = vocab.strings.add("ROOT")
        for name, column in tags.items():
            keys = _map_values(column, _get_key_function(vocab, name), np.uint64)
            new_keys[tag_names.index(name), rows] = keys
    old_keys = np.array([tokens.tag_keys[name] for name in tag_names])
    if np.count_nonzero(old_keys):
        is_inconsistent = (old_keys[0] != 0) & (old_keys[0] != new_keys[0])
        np.copyto(new_keys, old_keys, where=(old_keys != 0) | is_inconsistent)

    names = [attrs.HEAD, attrs.DEP]
    if np.count_nonzero(new_keys != old_keys):
        names += [TAG_ATTRIBUTES[name] for name in tag_names]
    if attrs.MORPH in names and len(vocabs) == 1:
        _write_morphology(tokens.docs, table[index := names.index(attrs.MORPH)].tolist())
        table[index], names[index] = table[-1], names[-1]
        del names[-1]
    table, bounds = table[: len(names)].T, tokens.doc_starts.tolist()
    for doc, start, end in zip(tokens.docs, bounds, bounds[1:], strict=False):
        doc.from_array(names, table[start:end])
    _restore_boundaries(doc_batch, parse)


def _write_morphology(docs: list[Doc], keys: list[int]) -> None:
    """Set the tokens of `docs`, which share a vocabulary, to the analyses with `keys`.

    `Doc.from_array` takes twice as long, as it decodes and hashes each token's features.
    """
    analyses = {key: MorphAnalysis.from_id(docs[0].vocab, key) for key in set(keys)}
    for token, key in zip(chain.from_iterable(docs), keys, strict=True):
        token.morph = analyses[key]


def _restore_boundaries(doc_batch: DocBatch, parse: Parse) -> None:
    """Set sentence starts again for trees deeper than the passes in which spaCy derives them."""
    tokens = doc_batch.tokens
    is_deep = compute_depths(parse.heads, doc_batch.words.starts) > _SPACY_EDGE_PASSES
    if not np.count_nonzero(is_deep):
        return
    for i in set(tokens.get_doc_indices(doc_batch.token_of_word[is_deep]).tolist()):
        flags = tokens.sent_start[tokens.doc_starts[i] : tokens.doc_starts[i + 1]]
        tokens.docs[i].from_array([attrs.SENT_START], np.where(flags == 1, 1, -1).astype(np.uint64))


def _find_whitespace_heads(doc_batch: DocBatch) -> Ints:
    """Return (token_count,) the nearest non-whitespace token: before, else after, else itself."""
    is_whitespace, bounds = doc_batch.tokens.is_whitespace, doc_batch.bounds
    indices, lengths = np.arange(len(is_whitespace)), np.diff(bounds)
    before = np.maximum.accumulate(np.where(is_whitespace, -1, indices))
    after = np.minimum.accumulate(np.where(is_whitespace, len(is_whitespace), indices)[::-1])[::-1]
    following = np.where(after < np.repeat(bounds[1:], lengths), after, indices)
    return np.where(before >= np.repeat(bounds[:-1], lengths), before, following)


def _to_tuple(column: Any) -> tuple[Any, ...]:
    """Return the entries of `column`, which is a `Column` or an array."""
    if not isinstance(column, Column):
        return tuple(column.tolist())
    if len(column.values) == 1:
        return (column.values[0],) * len(column)
    if len(column.values) > len(column):
        return tuple(column.strings())
    return tuple(np.fromiter(column.values, object)[column.ids].tolist())


def _split_by_sentence(columns: Mapping[str, Any], slices: list[slice]) -> list[dict[str, Any]]:
    """Divide `columns`, which have an entry per word, into a dict for each of `slices`."""
    sentences: list[dict[str, Any]] = [{} for _ in slices]
    for name, column in columns.items():
        entries = _to_tuple(column)
        for sentence, part in zip(sentences, slices, strict=True):
            sentence[name] = entries[part]
    return sentences


@contextmanager
def _disable_gc() -> Iterator[None]:
    """Suspend collection: records have no cycles, but enough tuples to trigger full collections."""
    if enabled := gc.isenabled():  # Otherwise another thread may be about to enable it.
        gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@_disable_gc()
def write_records(
    doc_batch: DocBatch,
    parse: Parse | None,
    members: Mapping[str, Parse],
    *,
    include_scores: bool = False,
    existing_parse: Parse | None = None,
) -> None:
    """Store a record for each sentence. Parses that other members recorded are kept.

    Args:
        doc_batch: The `Doc`s and their words.
        parse: The final trees, or None to record only the words.
        members: The members' parses by name.
        include_scores: Whether to record the members' scores as well as their arcs.
        existing_parse: The trees of another package's parser, which `parse` replaces.
    """
    words, bounds = doc_batch.words, doc_batch.word_starts[doc_batch.bounds].tolist()
    slices = list(map(slice, bounds, bounds[1:], strict=False))
    columns: dict[str, Any] = {"forms": words.forms, **words.tags}
    sentence_values: dict[str, Any] = {}
    if parse is not None:
        columns |= {"heads": parse.heads, "deps": parse.deps, **parse.tags}
        if parse.translated is not None:
            columns["translated"] = parse.translated
        if parse.calibrated is not None:
            head, dep, tree = parse.calibrated
            columns |= {"head_confidence": head, "dep_confidence": dep}
            sentence_values["parse_confidence"] = tree
        if parse.nbest is not None:
            sentence_values["nbest"] = parse.nbest
    parses = {**members, EXISTING_PARSE_KEY: existing_parse} if existing_parse else members
    member_records = {
        name: _split_by_sentence(to_record_columns(x, include_scores=include_scores), slices)
        for name, x in parses.items()
    }
    sizes, token_bounds = tuple(doc_batch.sizes.tolist()), doc_batch.bounds.tolist()
    locations = doc_batch.tokens.get_sentence_locations(doc_batch.bounds)
    for i, record in enumerate(_split_by_sentence(columns, slices)):
        doc, start_char, end_char, record["tokens"] = locations[i]
        record["version"], record["sizes"] = VERSION, sizes[token_bounds[i] : token_bounds[i + 1]]
        for name, values in sentence_values.items() if bounds[i] < bounds[i + 1] else ():
            record[name] = values.item(bounds[i])
        record["parses"] = {name: sentences[i] for name, sentences in member_records.items()}
        if token_bounds[i] in doc_batch.records:
            record["parses"] = {**doc_batch.records[token_bounds[i]]["parses"], **record["parses"]}
        doc.user_data[make_record_key(start_char, end_char)] = record
