"""The entries of a word list, and the conventions that all dictionary formats share."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .translator import normalize_text

_UPOS_ALIASES = {
    "ADJ": "adjective",
    "ADP": "prep preposition postposition",
    "ADV": "adverb",
    "AUX": "auxiliary",
    "DET": "art article determiner possessiveadjective",
    "INTJ": "int interj interjection",
    "NOUN": "n",
    "NUM": "numeral",
    "PART": "particle",
    "PRON": "pronoun possessivepronoun demonstrativepronoun personalpronoun indefinitepronoun",
    "PROPN": "pn",
    "VERB": "v vi vt vti",
} | dict.fromkeys(["CCONJ", "PUNCT", "SCONJ", "SYM", "X"], "")
_UPOS_BY_NAME = {
    name: upos for upos, names in _UPOS_ALIASES.items() for name in (upos.lower(), *names.split())
}
_REMARK = re.compile(r"<[^<>]+>|\{[^{}]+\}|(?<!\S)(\([^()]+\)|\[[^][]+\])(?!\w)")


class Entry(NamedTuple):
    """One translation of a word. If the file lacks them, `weight` is None and `upos` is empty."""

    word: str
    translation: str
    weight: float | None
    upos: str


def parse_upos(text: str) -> str:
    """Return the UPOS tag for the part-of-speech label `text`, such as "n, masc", or else ""."""
    return _UPOS_BY_NAME.get(text.partition(",")[0].strip(" .").lower(), "")


def parse_dictionary_entry(
    word: str, text: str, weight: float | None, upos: str
) -> Iterator[Entry]:
    """Yield an entry of `word` and `upos` for each translation that `text` lists.

    Remarks, as in `Wolf <m>`, are removed, and `weight` is divided equally among the entries.
    """
    word, text = (normalize_text(_REMARK.sub(" ", x)) or normalize_text(x) for x in (word, text))
    parts = [text] if "," in word or ";" in word else re.split(r"(?<=\w) ?[,;] ", text)
    return (Entry(word, part, weight and weight / len(parts), upos) for part in parts)
