"""The tokens of a batch of `Doc`s as flat arrays."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from spacy import attrs
from spacy.tokens import Doc

from ..errors import InputError
from ..formats.sentence import sort_feats
from ..types import (
    ABSENT,
    Bools,
    Column,
    Ints,
    Words,
    compute_offsets,
    deduplicate_sorted,
    index_distinct_values,
)
from .records import FIXED_ARC_KEY, FIXED_POS_KEY, Record, compute_checksums, get_stored_record

TAG_ATTRIBUTES = {"upos": attrs.POS, "xpos": attrs.TAG, "feats": attrs.MORPH, "lemmas": attrs.LEMMA}
"""The token attribute that holds each tag column."""
_ATTRS = [attrs.ORTH, attrs.SPACY, attrs.SENT_START, attrs.IDX, attrs.DEP, *TAG_ATTRIBUTES.values()]


class TokenBatch:
    """Every token of `docs`, whitespace included. At least one `Doc` must have a token."""

    def __init__(self, docs: Sequence[Doc]) -> None:
        self.docs = [doc for doc in docs if len(doc)]
        self.vocab = self.docs[0].vocab
        self.doc_starts = compute_offsets([len(doc) for doc in self.docs])
        table = np.concatenate([doc.to_array(_ATTRS) for doc in self.docs]).T
        self.orths, spaces, flags, chars, self.dep, *tag_keys = table
        self.tag_keys = dict(zip(TAG_ATTRIBUTES, tag_keys, strict=True))
        self.chars = chars.astype(np.int64)
        self.sent_start = flags.astype(np.int64)
        """1 where a sentence is known to start, -1 where none does, and 0 where it is unknown."""
        self.sent_start[self.doc_starts[:-1]] = 1
        self.forms = self.lookup_strings(self.orths)
        is_whitespace_form = np.array([not form.strip() for form in self.forms.values])
        self.is_whitespace: Bools = is_whitespace_form[self.forms.ids]
        self.spaces: Bools = spaces > 0
        self.spaces[:-1] |= self.is_whitespace[1:]
        self.rows: Ints = (~self.is_whitespace).nonzero()[0]
        """The indices of the non-whitespace tokens."""

    def __len__(self) -> int:
        return len(self.orths)

    def lookup_strings(self, keys: Ints) -> Column:
        """Return the strings for `keys` (token_count,), each from its own `Doc`'s vocabulary."""
        if not np.count_nonzero(keys):
            return Column.make_absent(len(keys))
        if all(doc.vocab is self.vocab for doc in self.docs):
            distinct_keys, ids = index_distinct_values(keys.tolist())
            return Column(list(map(self.vocab.strings.__getitem__, distinct_keys)), ids)
        parts = zip(self.docs, np.split(keys, self.doc_starts[1:-1]), strict=True)
        return Column.of(doc.vocab.strings[key] for doc, part in parts for key in part.tolist())

    def get_doc_indices(self, tokens: Ints) -> Ints:
        """Return the index in `docs` for each of the token indices `tokens`."""
        return self.doc_starts.searchsorted(tokens, side="right") - 1

    def _iter_token_data(self, name: str) -> Iterator[tuple[int, Any, dict[int, int]]]:
        """Yield the offset and value of each `user_data` entry `name`, and the tokens by offset."""
        for doc, start in zip(self.docs, self.doc_starts.tolist(), strict=False):
            keys: list[Any] = [
                key for key in doc.user_data if isinstance(key, tuple) and key[1:2] == (name,)
            ]
            token_indices = {token.idx: start + token.i for token in doc} if keys else {}
            yield from ((key[2], doc.user_data[key], token_indices) for key in keys)

    @cached_property
    def fixed_pos(self) -> dict[int, str]:
        """The UPOS that the user has fixed, by token index."""
        tags = {}
        for char, tag, token_indices in self._iter_token_data(FIXED_POS_KEY):
            if char not in token_indices:
                raise InputError(f"The token with fixed_pos at character {char} no longer exists.")
            tags[token_indices[char]] = tag
        return tags

    @cached_property
    def fixed(self) -> dict[int, tuple[int | None, str | None]]:
        """The fixed head token and label, by the index of each token that has any constraint."""
        arcs: dict[int, Any] = dict.fromkeys(self.fixed_pos, (None, None))
        for char, (offset, dep), token_indices in self._iter_token_data(FIXED_ARC_KEY):
            if char not in token_indices or char + (offset or 0) not in token_indices:
                raise InputError(f"A token of the fixed arc at character {char} no longer exists.")
            head = None if offset is None else token_indices[char + offset]
            arcs[token_indices[char]] = head, dep
        return arcs

    def get_sentence_bounds(self) -> Ints:
        """Return the token offsets of the known sentence starts, and of the end."""
        return np.concatenate([self.sent_start == 1, [True]]).nonzero()[0]

    def as_words(self, bounds: Ints) -> Words:
        """Return the non-whitespace tokens with their tags, divided at token offsets `bounds`."""
        tags = {
            name: self.lookup_strings(keys).take(self.rows)
            for name, keys in self.tag_keys.items()
            if np.count_nonzero(keys)
        }
        if "feats" in tags:
            tags["feats"] = tags["feats"].map(lambda x: x if x == ABSENT else sort_feats(x))
        absent = Column.make_absent(len(self.rows))
        if self.fixed_pos:  # Members that require tags need these for the unconstrained parse.
            fixed = Column.of(self.fixed_pos.get(row, ABSENT) for row in self.rows.tolist())
            given = tags.get("upos", absent)
            tags["upos"] = fixed.where(given.match_value(ABSENT), given)
        upos, xpos, feats = (tags.get(name, absent) for name in ("upos", "xpos", "feats"))
        starts = deduplicate_sorted(self.rows.searchsorted(bounds))
        forms, spaces = self.forms.take(self.rows), self.spaces[self.rows]
        return Words(starts, forms, upos, xpos, feats, spaces, lemmas=tags.get("lemmas"))

    @cached_property
    def _lengths(self) -> Ints:
        return np.array([len(form) for form in self.forms.values])[self.forms.ids]

    def get_sentence_locations(self, bounds: Ints) -> list[tuple[Doc, int, int, int]]:
        """Return the `Doc`, character offsets and checksum of each sentence in `bounds`."""
        doc_indices = self.get_doc_indices(bounds[:-1])
        docs = [self.docs[i] for i in doc_indices.tolist()]
        ends = (self.chars + self._lengths)[bounds[1:] - 1].tolist()
        starts = self.chars[bounds[:-1]].tolist()
        return list(zip(docs, starts, ends, compute_checksums(self.orths, bounds), strict=True))

    def get_records(self, bounds: Ints) -> dict[int, Record]:
        """Return the valid records of the sentences in `bounds`, by their first token."""
        if not any(doc.user_data for doc in self.docs):
            return {}
        locations = zip(bounds.tolist(), self.get_sentence_locations(bounds), strict=False)
        return {start: record for start, x in locations if (record := get_stored_record(*x))}
