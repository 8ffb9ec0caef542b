"""Character offsets and exact spacing in MISC, in UDPipe's notation."""

import re

from ..errors import InputError
from .sentence import EMPTY, Row, Sentence

_GAP = re.compile(r"\ufeff?\s*(?:(?<=[\r\n])\ufeff\s*)*")
_ESCAPES = {" ": r"\s", "\t": r"\t", "\r": r"\r", "\n": r"\n", "|": r"\p", "\\": "\\\\"}
# Some readers end a line at these, and NFC would replace the last two.
_ESCAPES |= {x: rf"\u{ord(x):04X}" for x in "\v\f\x1c\x1d\x1e\x85\u2028\u2029\u2000\u2001"}
_ESCAPE_TABLE = str.maketrans(_ESCAPES)


class OffsetWriter:
    """Locates the consecutive sentences of `text`, and adds their tokens' positions to MISC.

    Args:
        text: The input's characters, with its original line ends and byte-order marks.
        offset: The number of characters of the document before `text`.
        location: The input's name, for error messages.
        is_last: Whether no other document follows in the output. CoNLL-U forbids `SpaceAfter=No`
            before one, so an empty `SpacesAfter` is written there.
    """

    def __init__(self, text: str, offset: int, location: str, *, is_last: bool = False) -> None:
        self._text, self._offset, self._location, self._is_last = text, offset, location, is_last
        self._previous_end = 0

    def add_offsets(self, sentence: Sentence) -> None:
        """Replace MISC in the token rows of `sentence`, which is the next one in the text."""
        index = 0
        while index < len(sentence.words):
            size, row = sentence.ranges.get(index) or (1, sentence.words[index])
            row[9] = "|".join(self._compute_attributes(row)) or EMPTY
            index += size

    def _find_piece(self, piece: str, start: int) -> int:
        if (index := self._text.find(piece, start)) < 0:
            raise InputError(
                f"{self._location}: the tokenizer has changed the text at character "
                f"{self._offset + start}, so the token {piece!r} has no offset; omit --offsets"
            )
        return index

    def _compute_attributes(self, row: Row) -> list[str]:
        text, attributes = self._text, []
        start = end = self._find_piece(row[1].partition(" ")[0], self._previous_end)
        for piece in row[1].split(" "):
            end = self._find_piece(piece, end) + len(piece)
        before = "" if self._previous_end else text[:start].replace("\ufeff", "")
        after = _GAP.match(text, end)[0].replace("\ufeff", "")  # type: ignore[index]
        self._previous_end = end
        if not after and (end < len(text) or self._is_last):
            attributes.append("SpaceAfter=No")
        elif after != " ":
            attributes.append(f"SpacesAfter={after.translate(_ESCAPE_TABLE)}")
        if before:
            attributes.append(f"SpacesBefore={before.translate(_ESCAPE_TABLE)}")
        if text[start:end] != row[1]:
            attributes.append(f"SpacesInToken={text[start:end].translate(_ESCAPE_TABLE)}")
        return [*attributes, f"TokenRange={self._offset + start}:{self._offset + end}"]
