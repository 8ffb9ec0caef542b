"""A teacher's labels on disk, in shards that are named by a digest of their input.

The layout is described in docs/distillation.md. A shard is written once and atomically, and nothing
is deleted, so concurrent runs need no lock.
"""

import logging
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import srsly

from ..errors import InputError
from ..formats.files import open_atomic_file
from ..types import Column, Ints, Options, Parse, Treebank, Words, compute_offsets

logger = logging.getLogger(__name__)

VERSION = 1
"""Increment it when the shard format, or the computation of the labels, changes."""
_MAX_PROBABILITY_CODE = 255


class Surface(NamedTuple):
    """The original text of some words. Only a token's first word has its form and whitespace.

    Attributes:
        multiword_forms: The token's form if it has several words, and `ABSENT` otherwise.
        whitespace: The exact whitespace after the token.
        sizes: (word_count,) the number of words in the token, or 0 after its first word.
    """

    multiword_forms: Column
    whitespace: Column
    sizes: Ints

    def take(self, rows: Ints) -> Surface:
        """Return the entries at `rows`, which must be whole tokens."""
        return Surface(
            self.multiword_forms.take(rows), self.whitespace.take(rows), self.sizes[rows]
        )


class Shard(NamedTuple):
    """The index entry of a stored shard.

    Attributes:
        key: The digest of its input.
        word_count: The number of labelled words.
        sentence_count: The number of labelled sentences.
        skipped_count: The number of words of its input that are in overlong sentences.
        has_surface: Whether it has the original text, as the teacher segmented it.
    """

    key: str
    word_count: int
    sentence_count: int
    skipped_count: int
    has_surface: bool


def _encode_indices(indices: Ints) -> Ints:
    return np.ascontiguousarray(indices, np.min_scalar_type(indices.max()))


def drop_unused_values(column: Column) -> Column:
    """Return `column` with only the values that its words have."""
    used_ids, ids = np.unique(column.ids, return_inverse=True)
    return Column([column.values[i] for i in used_ids.tolist()], ids)


def _encode_column(column: Column) -> list[Any]:
    column = drop_unused_values(column)
    return [column.values, _encode_indices(column.ids)]


def _decode_column(values: list[str], ids: Ints) -> Column:
    return Column(values, ids.astype(np.int64))


def _encode_options(options: Options | None) -> list[Any]:
    """Quantize `options`. They are transposed, as the later ranks then compress to runs of 0."""
    assert options is not None
    codes = np.rint(options.probabilities.T * _MAX_PROBABILITY_CODE).astype(np.uint8)
    return [_encode_indices(options.values.T * (codes > 0)), _encode_indices(codes)]


def _decode_options(values: Ints, codes: Ints) -> Options:
    return Options(values.T.astype(np.int64), codes.T / np.float32(_MAX_PROBABILITY_CODE))


def encode_shard(
    labelled: Treebank | None, surface: Surface | None = None, skipped_count: int = 0
) -> bytes:
    """Return the file content for a result of `label_words`, or for no sentences with None."""
    state: dict[str, Any] = {"skipped_count": skipped_count, "lengths": np.zeros(0, np.uint8)}
    if labelled:
        words, parse = labelled
        state |= {
            "lengths": _encode_indices(words.lengths),
            "columns": {
                k: _encode_column(x) for k, x in {"forms": words.forms, **words.tags}.items()
            },
            "heads": _encode_indices(parse.heads),
            "deps": [list(parse.deps.values), _encode_indices(parse.deps.ids)],
            "head_options": _encode_options(parse.head_options),
            "dep_options": _encode_options(parse.dep_options),
        }
    if surface:
        state["surface"] = [*map(_encode_column, surface[:2]), _encode_indices(surface.sizes)]
    return zlib.compress(srsly.msgpack_dumps(state))


def decode_shard(content: bytes) -> dict[str, Any]:
    """Return the fields of a shard's `content`, or raise `zlib.error` if it is damaged."""
    return srsly.msgpack_loads(zlib.decompress(content))


def build_labelled_treebank(state: dict[str, Any]) -> Treebank:
    """Return the labelled sentences in `state`, a non-empty result of `decode_shard`."""
    columns: dict[str, Any] = {k: _decode_column(*x) for k, x in state["columns"].items()}
    parse = Parse(
        state["heads"].astype(np.int64),
        _decode_column(*state["deps"]),
        head_options=_decode_options(*state["head_options"]),
        dep_options=_decode_options(*state["dep_options"]),
    )
    return Treebank(Words(compute_offsets(state["lengths"].astype(np.int64)), **columns), parse)


@dataclass(frozen=True)
class LabelStore:
    """The shards of the teacher with `teacher_digest`, in a subdirectory of `directory`."""

    directory: Path
    teacher_digest: str

    def get_path(self, key: str) -> Path:
        """Return the file of the shard whose input has the digest `key`."""
        return self.directory / f"v{VERSION}-{self.teacher_digest}" / f"{key}.labels"

    def write_shard(self, key: str, content: bytes) -> None:
        """Store `content`, a result of `encode_shard`, under `key`."""
        with open_atomic_file(self.get_path(key)) as file:
            file.write(content)

    def find_shard(self, key: str) -> Shard | None:
        """Return the index entry for `key`, or None if its file is missing or damaged."""
        try:
            state = decode_shard(self.get_path(key).read_bytes())
        except FileNotFoundError:
            return None
        except zlib.error:
            logger.warning(f"The shard {self.get_path(key)} is damaged: labelling it again.")
            return None
        lengths, has_surface = state["lengths"], "surface" in state
        return Shard(key, int(lengths.sum()), len(lengths), state["skipped_count"], has_surface)

    def _read_state(self, shard: Shard) -> dict[str, Any]:
        path = self.get_path(shard.key)
        try:
            return decode_shard(path.read_bytes())
        except FileNotFoundError, zlib.error:
            raise InputError(
                f"{path}: the shard was deleted or damaged during this run; run the same command "
                f"again to label it and resume"
            ) from None

    def read_treebank(self, shard: Shard) -> Treebank:
        """Return the labelled sentences of `shard`."""
        return build_labelled_treebank(self._read_state(shard))

    def read_surface(self, shard: Shard) -> Surface:
        """Return the original text of `shard`, which must have `has_surface` set."""
        forms, whitespace, sizes = self._read_state(shard)["surface"]
        return Surface(_decode_column(*forms), _decode_column(*whitespace), sizes.astype(np.int64))
