"""Raw text: plain files and JSON Lines."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from ..errors import InputError
from .files import normalize_lines

Fields = dict[str, str]
"""The JSON source text of each value of a record, by key."""

SOFT_MAX_PARAGRAPH_LENGTH = 50_000
"""Beyond this many characters, a paragraph ends at the next line that ends like a sentence."""
MAX_PARAGRAPH_LENGTH = 1_000_000
"""Beyond this many characters, a paragraph ends at the next line end."""

_COMMENT = re.compile(r'\s*"?#')  # A spreadsheet quotes a comment that has a comma or a quote.
_PLUS_HEADER = re.compile(r'\s*"?#\s*global\.columns\s*=')
_CONLLU_COMMENT = re.compile(r'\s*"?#\s*(sent_id|text)\s*=')
_FIRST_ID = re.compile(r"\s*(1(-\d+)?|0\.1)\s")
_CONLL_ROW = re.compile(r"\s*\d+([-.]\d+)?((\t[^\t]*){9}|(\t[^\t]+){5}\t\d+\t)")
_MIN_CONLL09_COLUMNS = 13
_SENTENCE_END = re.compile(r"[.!?…。！？][\"'”’»)]*\s*$")
_TOKEN = re.compile(r"\S+(?:[\xa0\u2007\u202f]+\S+)*")
_JSON_SPACE = r"[ \t\r\n]*"
_MEMBER_KEY = re.compile(_JSON_SPACE.join(["", "([{,])", r'("(?:[^"\\]|\\.)*")', ":", ""]))
_OBJECT_END = re.compile(_JSON_SPACE.join(["", "}", ""]))
_SURROGATE = re.compile(r"\\u[dD]|[\ud800-\udfff]")


def read_passages(lines: Iterable[str], source: str, text_format: str) -> Iterator[str]:
    """Yield the passages that concatenate to `lines`, each with its trailing blank lines.

    Args:
        lines: They may have any line ends, and byte-order marks.
        source: The file's name, for error messages.
        text_format: One of `TEXT_FORMATS`. A passage is a paragraph of `text`, and else a line.

    Raises:
        InputError: If the text is binary or CoNLL.
    """
    passage: list[str] = []
    size, is_complete = 0, False
    max_length = MAX_PARAGRAPH_LENGTH if text_format == "text" else 0
    for line_number, exact_line in enumerate(_reject_conll(lines, source), 1):
        line = normalize_lines(exact_line)
        if "\0" in line:
            raise InputError(
                f"{source}:{line_number}: the line has a NUL character, so it is not text; if the "
                f"file is UTF-16, say so with --encoding"
            )
        is_blank = not line.strip()
        if is_complete and not is_blank:
            yield "".join(passage)
            passage, size = [], 0
        passage.append(exact_line)
        size += 0 if is_blank else len(line)
        is_soft_end = size > SOFT_MAX_PARAGRAPH_LENGTH and bool(_SENTENCE_END.search(line[-20:]))
        is_complete = size > 0 and (is_blank or is_soft_end or size > max_length)
    if passage:
        yield "".join(passage)


def ends_paragraph(passage: str) -> bool:
    """Return whether the non-blank `passage` of `lines` or `tokens` ends with a blank line."""
    return normalize_lines(passage).lstrip().count("\n") > 1


def split_tokens(passage: str) -> list[str]:
    """Split `passage` at whitespace. A no-break space is in a token if other spaces divide them."""
    tokens = _TOKEN.findall(passage)
    return tokens if len(tokens) > 1 else passage.split()


def _reject_conll(lines: Iterable[str], source: str) -> Iterator[str]:
    """Yield `lines`, or raise `InputError` if the first non-comment line is a CoNLL row."""
    remaining_lines, has_conllu_comment = iter(lines), False
    for line_number, exact_line in enumerate(remaining_lines, 1):
        line = normalize_lines(exact_line)
        is_row = _CONLL_ROW.match(line) or (has_conllu_comment and _FIRST_ID.match(line))
        if is_row or _PLUS_HEADER.match(line):
            is_conll09 = len(line.strip().split("\t")) >= _MIN_CONLL09_COLUMNS
            name, format = ("CoNLL-2009", "conll09") if is_conll09 else ("CoNLL-U", "conllu")
            raise InputError(
                f"{source}:{line_number}: this is {name}, not plain text; give --format {format}, "
                f"or the extension .{format}"
            )
        yield exact_line
        if line.strip() and not _COMMENT.match(line):
            break
        has_conllu_comment = has_conllu_comment or _CONLLU_COMMENT.match(line) is not None
    yield from remaining_lines


class _DuplicateKeyError(ValueError):
    """A JSON object has the key `args[0]` more than once."""


def _build_object(members: list[tuple[str, Any]]) -> dict[str, Any]:
    json_object = dict(members)
    if len(json_object) < len(members):
        raise _DuplicateKeyError(Counter(key for key, _ in members).most_common(1)[0][0])
    return json_object


_DECODER = json.JSONDecoder(object_pairs_hook=_build_object)


def _decode_record(line: str) -> tuple[dict[str, Any], Fields]:
    """Return the members of the JSON object `line` as values and as source text, in one pass.

    Any other JSON value has no members. Invalid JSON raises `JSONDecodeError`.
    """
    members: list[tuple[str, Any]] = []
    fields, end = {}, 0
    while (match := _MEMBER_KEY.match(line, end)) and match[1] == ("," if members else "{"):
        key = _DECODER.raw_decode(line, match.start(2))[0]
        value, end = _DECODER.raw_decode(line, match.end())
        members.append((key, value))
        fields[key] = line[match.end() : end]
    if not members or not _OBJECT_END.fullmatch(line, end):
        _DECODER.decode(line)  # Reports the position of a syntax error.
    return _build_object(members), fields


def read_json_lines(
    lines: Iterable[str], source: str, first_line: int = 1
) -> Iterator[tuple[str, Fields]]:
    """Yield the `text` and the other fields of each record in `lines`. Blank lines are skipped.

    Raises:
        InputError: For an invalid record, at its line in `source`, counted from `first_line`.
    """
    for line_number, line in enumerate(lines, first_line):
        if not line.strip():
            continue
        try:
            values, fields = _decode_record(line)
            if _SURROGATE.search(line):
                json.dumps(values, ensure_ascii=False).encode()
        except json.JSONDecodeError as error:
            cause = f"the line is not JSON ({error.msg} at column {error.pos + 1})"
        except _DuplicateKeyError as error:
            cause = f"an object has the duplicate key {error.args[0]!r}; keep one of its values"
        except UnicodeEncodeError:
            cause = "a string has half of a surrogate pair"
        except RecursionError, ValueError:
            cause = "the JSON is too deep, or a number too long"
        else:
            if isinstance(values.get("text"), str):
                del fields["text"]
                yield values["text"], fields
                continue
            cause = 'each line must be an object with a string "text"'
        raise InputError(f"{source}:{line_number}: {cause}")
