"""Removing the CSV quoting that a spreadsheet adds when it saves a CoNLL file.

CoNLL has no quoting, so a cell is unquoted only on evidence that a spreadsheet wrote it.
"""

import re
from collections.abc import Iterable, Iterator

_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*+"')
_MAX_LITERAL_CELLS = 2
"""FORM and LEMMA can be a word in quotation marks. More quoted cells in a row are CSV quoting."""


def strip_cell_quotes(lines: Iterable[str]) -> Iterator[str]:
    """Yield one line for each of `lines`, without CSV quoting."""
    is_quoted: bool | None = None  # The latest evidence; None if there is none.
    text_comment = ""
    for line in lines:
        if line[:1] == "#" and line.startswith("# text ="):
            text_comment = line
        if '"' not in line:
            yield line
            continue
        cells = line.rstrip("\r\n").split("\t")
        quoted_cells = [cell for cell in cells if '"' in cell]
        if not all(map(_QUOTED_CELL.fullmatch, quoted_cells)):
            is_quoted = None if line[0] == "#" else False
            yield line
            continue
        if line.startswith('"#') or len(quoted_cells) > _MAX_LITERAL_CELLS:
            is_quoted = True
        is_plausible = all(_is_quoting_required(x) and x not in text_comment for x in quoted_cells)
        if is_quoted or (is_quoted is None and is_plausible):
            line = "\t".join(x[1:-1].replace('""', '"') if '"' in x else x for x in cells) + "\n"
        yield line


def _is_quoting_required(quoted_cell: str) -> bool:
    """Return whether `quoted_cell` contains a character for which a spreadsheet adds quotes."""
    return any(character in quoted_cell[1:-1] for character in '",;')
