"""Reading word lists (TSV, CSV, MUSE, TEI), and writing this package's lexicon TSV."""

import csv
import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from .bilingual_table import BilingualTable, get_cell
from .entries import Entry, parse_dictionary_entry, parse_upos
from .tei import read_tei_entries
from .translator import Candidate, normalize_text

VERSION = 1
"""The format version of a lexicon, as TSV and as component state."""

_SIGNATURE = "spacy-ensemble lexicon "
_TEI_SUFFIXES = (".tei", ".xml")
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?%?", re.IGNORECASE)
_BOOLEANS = set("true false wahr falsch vrai faux verdadero verdadeiro vero falso".split())


def read_word_list(path: str | Path, encoding: str) -> list[Entry]:
    """Return the entries of the file at `path`, in order. `encoding` does not apply to XML.

    Raises:
        InputError: The file is malformed, or is a lexicon of another version.
    """
    if Path(path).suffix.lower() in _TEI_SUFFIXES:
        return read_tei_entries(path)
    return list(_iter_entries(BilingualTable.from_path(path, ("\t", ";", ",", " "), encoding)))


def write_word_list(entries: Mapping[str, Sequence[Candidate]], file: BinaryIO) -> None:
    """Write `entries`, each word's candidates, to `file` as lexicon TSV that is sorted by word."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow(["word", "translation", "weight", "upos", f"{_SIGNATURE}{VERSION}"])
    writer.writerows(
        (_encode_cell(word), _encode_cell(translation), f"{weight:.4g}", upos)
        for word in sorted(entries)
        for translation, weight, upos in entries[word]
    )
    file.write(text.getvalue().encode())


def _is_convertible(text: str) -> bool:
    """Return whether a spreadsheet might convert `text` to a formula, number, date or boolean."""
    return not text[:1].isalpha() or text.lower() in _BOOLEANS or bool(re.search(r"\d", text))


def _encode_cell(text: str) -> str:
    return f"'{text}" if _is_convertible(text) else text


def _decode_cell(text: str) -> str:
    is_escaped = text[:1] == "'" and text[1:] and _is_convertible(text[1:])
    return normalize_text(text[1:] if is_escaped else text)


def _has_signature(table: BilingualTable) -> bool:
    """Return whether `write_word_list` wrote the header of `table`, and check its version."""
    versions = [x.removeprefix(_SIGNATURE) for x in table.header if x.startswith(_SIGNATURE)]
    if versions and versions[0] != str(VERSION):
        cause = f"the lexicon has version {versions[0]}, and this release reads version {VERSION}"
        raise table.make_error(1, f"{cause}; upgrade spacy-ensemble")
    return bool(versions)


def _iter_entries(table: BilingualTable) -> Iterator[Entry]:
    is_lexicon, (word_column, translation_column) = _has_signature(table), table.find_text_columns()
    weight_column, upos_column = table.find_column("weight"), table.find_column("upos")
    for number, cells in table.rows:
        if len(cells) < 2 and (not table.header or cells[0].endswith('"')):
            raise table.make_error(number, f"{cells[0][:40]!r} is not a word and its translation")
        if table.separator == " " and len(cells) > 2 and not _NUMBER.fullmatch(cells[2]):
            cause = "the line has more than two words; put a tab before the translation"
            raise table.make_error(number, cause)
        upos_text = get_cell(cells, upos_column)
        if table.header:
            if any(cells[len(table.header) :]) and table.separator != "\t":
                raise table.make_error(number, "the row has more cells than the header")
            weight_text, upos = get_cell(cells, weight_column), parse_upos(upos_text)
        else:
            weight_text = next(filter(_NUMBER.fullmatch, cells[translation_column + 1 :]), "")
            upos = next(filter(None, map(parse_upos, cells[translation_column + 1 :])), "")
        if is_lexicon and upos_text not in ("", "_") and not upos:
            raise table.make_error(number, f"{upos_text[:40]!r} is not a UPOS tag")
        weight = _parse_weight(weight_text, table, number) if weight_text else None
        word, translation = get_cell(cells, word_column), get_cell(cells, translation_column)
        if translation and not word:
            raise table.make_error(number, f"the translation {translation[:40]!r} has no word")
        if translation and is_lexicon:
            yield Entry(_decode_cell(word), _decode_cell(translation), weight, upos)
        elif translation:
            yield from parse_dictionary_entry(word, translation, weight, upos)


def _parse_weight(text: str, table: BilingualTable, line_number: int) -> float:
    weight = float(text.replace(",", ".").rstrip("%")) if _NUMBER.fullmatch(text) else math.nan
    if not 0 <= weight < 1e100:
        raise table.make_error(line_number, f"the weight {text[:40]!r} is not a number >= 0")
    return weight / 100 if text.endswith("%") else weight
