"""Reading delimited text files, as programs and spreadsheets save them."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ..errors import InputError
from .files import get_display_name, read_lines

Row = tuple[int, list[str]]
"""A 1-based line number, and the cells of the row that starts on that line."""

ANY_SEPARATOR = "any"
"""The separator that matches each run of whitespace, commas, semicolons and quotation marks."""
SAMPLE_ROW_COUNT = 200
"""The number of rows from which the layout of a file is detected."""

_CSV_SEPARATORS = (",", ";")
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*)"')
_ENCLOSED_CELL = re.compile(r'\s*"(.*)"\s*')


@dataclass
class DelimitedFile:
    """The `rows` of the file named `source`, with stripped cells and no comments or empty rows."""

    source: str
    separator: str
    rows: list[Row]

    def make_error(self, line_number: int, cause: str) -> InputError:
        """Return an error that names the file, `line_number` and `cause`."""
        return InputError(f"{self.source}:{line_number}: {cause}")


def read_delimited_file(
    path: str | Path,
    separators: Sequence[str],
    encoding: str = "utf-8",
    *,
    allows_punctuation: bool = False,
) -> DelimitedFile:
    """Read the file at `path` in `encoding`.

    Args:
        separators: The candidates, of which the first that most lines contain is used. A comma or
            a semicolon means CSV, and a space matches each run of spaces and tabs.
        allows_punctuation: Whether a cell can start with a literal `#` or `"`. If so, a row is a
            comment only if it cannot be an entry, and only valid CSV quoting is removed.

    Raises:
        InputError: The file is not text in `encoding`, or is invalid CSV.
    """
    source, lines = get_display_name(path), []
    for line_number, line in enumerate(read_lines(path, encoding), 1):
        if "\0" in line:
            raise InputError(
                f"{source}:{line_number}: the line has a NUL character; save the file as UTF-8 "
                f"text, or pass --encoding utf-16 where the command has that option"
            )
        lines.append("\n" if line_number == 1 and line.startswith("sep=") else line)
    file = DelimitedFile(source, _detect_separator(lines, separators), [])
    quoted_cell = _QUOTED_CELL if allows_punctuation else _ENCLOSED_CELL
    for line_number, cells in _split_lines(lines, file, quoted_cell):
        stripped_cells = [cell.strip() for cell in cells]
        if any(stripped_cells) and not _is_comment(cells, file.separator, allows_punctuation):
            file.rows.append((line_number, stripped_cells))
    return file


def _is_comment(cells: Sequence[str], separator: str, allows_punctuation: bool) -> bool:
    """With `allows_punctuation`, `#` and `#tag` are words in a row that has a translation."""
    if not allows_punctuation:
        return cells[0].lstrip().startswith("#")
    if separator == " ":
        return cells[0].startswith("#") and len(cells) != 2
    return cells[0].startswith("# ") or (cells[0].startswith("#") and len(cells) == 1)


def _detect_separator(lines: Sequence[str], separators: Sequence[str]) -> str:
    data_lines = (line for line in lines if line.strip() and not line.startswith("# "))
    sample = list(islice(data_lines, SAMPLE_ROW_COUNT))
    unquoted_sample = [_QUOTED_CELL.sub("", line) for line in sample]
    counts = {}
    for separator in separators:
        searched_lines = unquoted_sample if separator in _CSV_SEPARATORS else sample
        counts[separator] = sum(separator in line for line in searched_lines)
        if 2 * counts[separator] > len(sample):
            return separator
    return max(counts, key=counts.__getitem__)


def _split_lines(
    lines: Sequence[str], file: DelimitedFile, quoted_cell: re.Pattern[str]
) -> Iterator[Row]:
    if file.separator in _CSV_SEPARATORS:
        reader = csv.reader(lines, delimiter=file.separator, skipinitialspace=True, strict=True)
        line_number = 1
        try:
            for cells in reader:
                yield line_number, cells
                line_number = reader.line_num + 1
        except csv.Error as error:
            raise file.make_error(line_number, f"the row is not valid CSV ({error})") from None
    elif file.separator == ANY_SEPARATOR:
        yield from enumerate((re.findall(r'[^\s,;"]+', line) for line in lines), 1)
    elif file.separator == " ":
        yield from enumerate((re.split("[ \t]+", line.strip()) for line in lines), 1)
    else:
        # Most TSV has no quoting, so a quotation mark that does not enclose a cell is text.
        for line_number, line in enumerate(lines, 1):
            cells = line.rstrip("\n").split(file.separator)
            if '"' in line:
                matches = ((cell, quoted_cell.fullmatch(cell)) for cell in cells)
                cells = [match[1].replace('""', '"') if match else cell for cell, match in matches]
            yield line_number, cells
