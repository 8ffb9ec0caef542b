"""Streaming sentences from CoNLL files, with the file, line and cause of anything malformed.

`conllu` reads the fields that have a grammar (IDs, comments, MISC). Rows and comments are kept as
strings, because its own containers do not round-trip a file unchanged.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from conllu.exceptions import ParseException
from conllu.parser import parse_id_value

from ..errors import InputError
from .files import get_display_name, read_lines
from .header import Header, is_header, parse_header
from .layouts import CONLL09, CONLLU, Layout, find_layout
from .quoting import strip_cell_quotes
from .sentence import EMPTY, Row, Sentence

MAX_SENTENCE_ROWS = 1_000_000
"""In one sentence, comments included."""
MAX_SENTENCE_CHARACTERS = 100_000_000
_MAX_ID_LENGTH = 20
_DATE_PATTERN = re.compile(r"\d+[-. ]+[^\W\d]{3,}|[^\W\d]{3,}-\d+|\d+([-/.])\d+\1\d+")
SENTENCE_TOO_LONG_MESSAGE = (
    f"the sentence is over the limit of {MAX_SENTENCE_ROWS:,} rows or "
    f"{MAX_SENTENCE_CHARACTERS:,} characters"
)


def read_conll(
    path: str | Path, format: str | None = None, encoding: str = "utf-8"
) -> Iterator[Sentence]:
    """Yield the sentences of the file `path`, whose `format` defaults to that of its extension."""
    lines = strip_cell_quotes(read_lines(path, encoding))
    return parse_conll(lines, find_layout(path, format), get_display_name(path))


def parse_conll(
    lines: Iterable[str],
    layout: Layout,
    source: str,
    first_line: int = 1,
    header: Header | None = None,
) -> Iterator[Sentence]:
    """Yield the sentences of `lines`, which are in `layout`.

    Args:
        source: The file's name, for error messages.
        first_line: The line number of the first of `lines`.
        header: The CoNLL-U Plus header in effect before `first_line`.

    Raises:
        InputError: At the first malformed line.
    """
    column_count = len(layout.columns)
    sentence = Sentence(layout, [], [], [], source)
    line_number = character_count = 0
    for line_number, line in enumerate(lines, first_line):
        text = line.rstrip(" \t\r\n")
        character_count += len(text)
        try:
            # A sentence with fewer characters than this exceeds neither limit.
            is_large = character_count > MAX_SENTENCE_ROWS and text
            if is_large and (
                character_count > MAX_SENTENCE_CHARACTERS
                or len(sentence.rows) + len(sentence.comments) >= MAX_SENTENCE_ROWS
            ):
                raise ParseException(SENTENCE_TOO_LONG_MESSAGE)
            if not text:
                if sentence.rows:
                    yield _check_sentence(sentence)
                    sentence, character_count = Sentence(layout, [], [], [], source), 0
            elif text[0] == "#" and not (header and _is_row(text, header)):
                if sentence.rows:
                    raise ParseException("a comment inside a sentence; is a blank line missing?")
                # A spreadsheet pads every line to the full number of columns.
                sentence.comments.append(line.rstrip("\r\n").rstrip("\t"))
                if layout is not CONLL09 and is_header(text):
                    header = parse_header(text)
            else:
                row = text.split("\t")
                if header:
                    _check_plus_columns(row, header)
                    row = header.to_memory_order(row, len(sentence.words) + 1)
                elif len(row) != column_count or "" in row:
                    _check_columns(row, layout)
                if not sentence.rows:
                    sentence.line, sentence.header = line_number, header
                if row[0] == str(len(sentence.words) + 1):
                    sentence.words.append(row)
                else:
                    _add_nonword_row(sentence, row)
                sentence.rows.append(row)
        except ParseException as error:
            raise InputError(f"{source}:{line_number}: {error}") from None
    if sentence.rows:
        yield _check_sentence(sentence)
    elif sentence.comments:
        raise InputError(
            f"{source}:{line_number}: the file ends with comments that have no sentence"
        )


def _is_row(text: str, header: Header) -> bool:
    """Return whether `text`, which starts with `#`, is a row (its first cell may be FORM)."""
    return (
        header.columns[0] != "id"
        and text.count("\t") == len(header.columns) - 1
        and not text.startswith("# ")
    )


def _check_plus_columns(row: Row, header: Header) -> None:
    if len(row) != len(header.names):
        raise ParseException(
            f"global.columns names {len(header.names)} columns, but this line has {len(row)}"
        )
    _check_no_empty_cell(row, header.columns)


def _check_no_empty_cell(row: Row, columns: tuple[str, ...]) -> None:
    if "" in row[: len(columns)]:
        name = columns[row.index("")].upper()
        raise ParseException(f"{name} is empty; write {EMPTY} where there is no value")


def _check_columns(row: Row, layout: Layout) -> None:
    """Reject a `row` that `layout` does not allow, and pad a short row that it allows."""
    column_count = len(layout.columns)
    if len(row) < layout.min_column_count or (len(row) > column_count and layout is not CONLL09):
        cause = f"{layout.title} has {column_count} columns between tabs"
        cause += f", but this line has {len(row)}"
        if "\0" in row[0]:
            cause += "; if the file is UTF-16, say so with --encoding"
        elif len(row) > 1 and layout is CONLLU:
            cause += "; other columns need a # global.columns header"
        raise ParseException(cause)
    _check_no_empty_cell(row, layout.columns)
    row += [EMPTY] * (column_count - len(row))


def _add_nonword_row(sentence: Sentence, row: Row) -> None:
    """Accept `row` as a multiword token or an empty node, and reject any other ID."""
    if len(row[0]) > _MAX_ID_LENGTH:
        raise ParseException(f"the ID {row[0][:_MAX_ID_LENGTH]}... is too long")
    if _DATE_PATTERN.fullmatch(row[0]):
        raise ParseException(
            f"the ID {row[0]} is a date; a spreadsheet converts a range such as 1-2 to a date "
            f"unless the column is imported as text"
        )
    parsed_id, word_count = parse_id_value(row[0]), len(sentence.words)
    if not isinstance(parsed_id, tuple) or sentence.layout is CONLL09:
        hint = "; is a blank line missing?" if parsed_id == 1 else ""
        raise ParseException(f"the ID is {row[0]} where {word_count + 1} should come{hint}")
    start_id, separator, end_id = parsed_id
    is_overlapping = _find_last_range_end(sentence) > word_count
    if separator == ".":
        if start_id != word_count:
            raise ParseException(f"the empty node {row[0]} does not follow word {start_id}")
    elif start_id != word_count + 1 or start_id == end_id or is_overlapping:
        raise ParseException(f"the range {row[0]} does not cover the next two or more words alone")
    else:
        sentence.ranges[word_count] = end_id - start_id + 1, row


def _find_last_range_end(sentence: Sentence) -> int:
    """Return the ID of the last word of the last multiword token, or 0."""
    return next((i + size for i, (size, _) in reversed(sentence.ranges.items())), 0)


def _check_sentence(sentence: Sentence) -> Sentence:
    if not sentence.words or _find_last_range_end(sentence) > len(sentence.words):
        cause = "inside a multiword token" if sentence.ranges else "without a word"
        line = sentence.line + len(sentence.rows) - 1
        raise InputError(f"{sentence.source}:{line}: the sentence ends {cause}")
    return sentence
