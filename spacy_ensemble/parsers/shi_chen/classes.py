"""Word-class files, which substitute for a FrameNet or a thesaurus."""

from pathlib import Path

from ...errors import InputError
from ...formats.delimited import read_delimited_file
from ...layers.features import normalize_form
from ...types import Column, Words


def read_classes(path: str | Path) -> dict[str, str]:
    """Return the class of each normalized word in the TSV file at `path`. Its first row applies.

    Raises:
        InputError: The file is unreadable or empty, or a row is not a word and a class.
    """
    try:
        file = read_delimited_file(path, ["\t"])
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    classes: dict[str, str] = {}
    for line_number, cells in file.rows:
        if len(cells) < 2 or not (cells[0] and cells[1]) or any(cells[2:]):
            line = "\t".join(cells)[:60]
            raise file.make_error(line_number, f"expected a word, a tab and a class, not {line!r}")
        classes.setdefault(normalize_form(cells[0]), cells[1])
    if not classes:
        raise InputError(f"{path}: the file has no words")
    return classes


def classify_words(words: Words, classes: dict[str, str]) -> Column:
    """Return the entry in `classes` for each word's form, or else for its lemma, or else ""."""

    def lookup_class(word: str) -> str:
        return classes.get(normalize_form(word), "")

    form_classes = words.forms.map(lookup_class)
    if words.lemmas is None:
        return form_classes
    return form_classes.where(~form_classes.match_value(""), words.lemmas.map(lookup_class))
