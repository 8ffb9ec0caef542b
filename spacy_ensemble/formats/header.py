"""The `# global.columns` header of CoNLL-U Plus.

In memory, a row has CoNLL-U's ten columns in their standard order, followed by the extra columns.
The header permutes a row when it is read and when it is written.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from conllu.exceptions import ParseException

from .files import strip_compression_suffix
from .layouts import CONLLU, PLUS_SUFFIX

_HEADER_PATTERN = re.compile(r"#\s*global\.columns\s*=")


@dataclass(frozen=True)
class Header:
    """The columns that a `# global.columns` comment declares."""

    names: tuple[str, ...]
    """The column names in file order, as written."""

    def __str__(self) -> str:
        return f"# global.columns = {' '.join(self.names)}"

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """`names` in lower case, as in `Layout.columns`. UPOSTAG and XPOSTAG are UD 1's names."""
        aliases = {"upostag": "upos", "xpostag": "xpos"}
        return tuple(aliases.get(name, name) for name in map(str.lower, self.names))

    @cached_property
    def _memory_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*CONLLU.columns, *self.columns)))

    @cached_property
    def _memory_indices(self) -> list[int]:
        indices = {name: index for index, name in enumerate(self._memory_columns)}
        return [indices[name] for name in self.columns]

    def to_memory_order(self, cells: Sequence[str], default_id: int) -> list[str]:
        """Return the row for a line's `cells`. A missing column is `_`, or `default_id` for ID."""
        row = [str(default_id), *["_"] * (len(self._memory_columns) - 1)]
        for index, cell in zip(self._memory_indices, cells, strict=True):
            row[index] = cell
        return row

    def to_file_order(self, row: Sequence[str]) -> list[str]:
        """Return the cells of the in-memory `row` in the order of `names`."""
        return [row[index] for index in self._memory_indices]

    def with_columns(self, columns: Iterable[str]) -> Header:
        """Return a header that also has these standard `columns`: ID first, any others last."""
        missing = [name.upper() for name in columns if name not in self.columns]
        if not missing:
            return self
        return Header(
            tuple(sorted((*self.names, *missing), key=lambda x: x != "ID" or x not in missing))
        )


STANDARD_HEADER = Header(tuple(map(str.upper, CONLLU.columns)))


def is_header(line: str) -> bool:
    """Return whether `line` is a `# global.columns` comment."""
    return _HEADER_PATTERN.match(line) is not None


def parse_header(line: str) -> Header | None:
    """Return the header that `line` declares, or None if it declares the standard ten columns."""
    header = Header(tuple(line.partition("=")[2].split()))
    if "form" not in header.columns:
        raise ParseException("global.columns has no FORM column")
    if len(set(header.columns)) < len(header.columns):
        raise ParseException("global.columns has a duplicate column name")
    return None if header.columns == CONLLU.columns else header


def is_header_required(path: str | Path | None) -> bool:
    """Return whether `path` has the CoNLL-U Plus extension, which requires a header."""
    return path is not None and strip_compression_suffix(path).suffix.lower() == PLUS_SUFFIX


def add_header(data: bytes) -> bytes:
    """Return serialized sentences with the standard header, unless they start with a header."""
    if not data or is_header(data.partition(b"\n")[0].decode(errors="replace")):
        return data
    return f"{STANDARD_HEADER}\n".encode() + data
