"""Finding the header and the two text columns of a word list or of parallel text."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

from ..errors import InputError
from ..formats.delimited import SAMPLE_ROW_COUNT, DelimitedFile, read_delimited_file

_MAX_HEADER_ROW = 10
_METADATA_ROLES = {
    "weight": "weight score probability prob count frequency freq",
    "upos": "upos pos tag part_of_speech word_class wortart",
    "other": "id nr # index note notes comment comments example gender",
}
_TEXT_ROLES = {
    "word": "word source src headword term lemma form original source_word wort mot palabra "
    "palavra parola",
    "translation": "translation translations target tgt trg target_word meaning übersetzung "
    "traduction traducción tradução traduzione",
    "de": "de deu german deutsch allemand alemán alemão tedesco",
    "en": "en eng english englisch anglais inglés inglês inglese",
    "es": "es spa spanish spanisch espagnol español espanhol spagnolo",
    "fr": "fr fra french französisch français francés francês francese",
    "it": "it ita italian italienisch italien italiano",
    "pt": "pt portuguese portugiesisch portugais portugués português portoghese",
}
_ROLE_BY_NAME = {
    name: role for role, names in (_METADATA_ROLES | _TEXT_ROLES).items() for name in names.split()
}


@dataclass
class BilingualTable(DelimitedFile):
    """A delimited file whose `rows` exclude its titles and its `header`, which may be empty."""

    header: list[str]

    @classmethod
    def from_path(cls, path: str | Path, separators: Sequence[str], encoding: str) -> Self:
        """Read a table. The parameters are those of `read_delimited_file`."""
        file = read_delimited_file(path, separators, encoding, allows_punctuation=True)
        follows_titles = True  # Whether every row above has only one cell.
        for index, (_, cells) in enumerate(file.rows[:_MAX_HEADER_ROW]):
            roles = set(map(_get_role, cells)) - {""}
            names_columns = len(roles) > 1 and not roles.isdisjoint(_TEXT_ROLES)
            if {"word", "translation"} <= roles or (follows_titles and names_columns):
                rows = [row for row in file.rows[index + 1 :] if row[1] != cells]
                return cls(file.source, file.separator, rows, cells)
            follows_titles = follows_titles and sum(map(bool, cells)) < 2
        return cls(file.source, file.separator, file.rows, [])

    def find_column(self, role: str) -> int | None:
        """Return the index of the first column whose header has `role`: `weight` or `upos`."""
        return next((i for i, name in enumerate(self.header) if _get_role(name) == role), None)

    def find_text_columns(self) -> tuple[int, int]:
        """Return the indices of the columns of the original text and of its translation.

        Raises:
            InputError: The header names more than two text columns, or there are fewer than two.
        """
        roles = list(map(_get_role, self.header))
        if "word" in roles and "translation" in roles:
            return roles.index("word"), roles.index("translation")
        columns = [i for i, role in enumerate(roles) if role in _TEXT_ROLES]
        if len(columns) > 2:
            names = ", ".join(self.header[i] for i in columns)
            raise InputError(f"{self.source}: rename two of {names} to 'word' and 'translation'")
        if len(columns) < 2:
            width = max((len(cells) for _, cells in self.rows[:SAMPLE_ROW_COUNT]), default=0)
            metadata_columns = {i for i, role in enumerate(roles) if role in _METADATA_ROLES}
            candidates = (i for i in range(width) if i not in metadata_columns)
            columns = list(islice(filter(self._has_text, candidates), 2))
            if len(columns) < 2 <= width:
                raise self.make_error(self.rows[0][0], "the table needs two columns of text")
        return (columns[0], columns[1]) if len(columns) == 2 else (0, 1)

    def _has_text(self, column: int) -> bool:
        """Return whether `column` has a cell that is neither empty nor an integer."""
        texts = (get_cell(cells, column) for _, cells in self.rows)
        return any(text and not text.isdecimal() for text in texts)


def get_cell(cells: Sequence[str], column: int | None) -> str:
    """Return `cells[column]`, or "" if there is no such cell."""
    return cells[column] if column is not None and column < len(cells) else ""


def _get_role(column_name: str) -> str:
    return _ROLE_BY_NAME.get("_".join(column_name.lower().split()), "")
