"""The protocol that every source of translations implements."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple, Protocol

_APOSTROPHES = str.maketrans("’‘ʼ", "'''")


class Candidate(NamedTuple):
    """One translation of a word. The weights of a word's candidates sum to about 1."""

    text: str
    """One word, or several with spaces between them."""
    weight: float
    upos: str = ""
    """Empty unless a word list gives the part of speech."""


class Translator(Protocol):
    """A source of translations. It must not read, load or send anything before `translate`."""

    remote: bool
    """Whether `translate` sends words off this machine."""

    def translate(self, words: Sequence[str]) -> list[Sequence[Candidate]]:
        """Return the candidates of each of `words`, best first. An unknown word has none."""


def normalize_text(text: str) -> str:
    """Return `text` in NFC, with ASCII apostrophes and single spaces between its words."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_APOSTROPHES)
    return " ".join(text.split())


def strip_diacritics(text: str) -> str:
    """Return `text` in NFD, without its combining characters."""
    return "".join(x for x in unicodedata.normalize("NFD", text) if not unicodedata.combining(x))
