"""Language-independent tokenization that approximates that of Universal Dependencies."""

import re
import unicodedata
from functools import cache

from .translator import normalize_text

_VOWEL = "[aeiouyhàâäæèéêëìíîïòóôöœùúûü\\d]"
_FIXED_EXPRESSIONS = "aujourd'hui|quelqu'une?|c'est-à-dire|rendez-vous"
_PRONOUN = (
    "(?:t-)?(?:ils?|elles?|on)|je|tu|nous|vous|ce|moi|toi|lui|leur|les?|y|en|là"  # French
    "|[mts]e|lhes?|[ln]?[oa]s?|vos"  # Portuguese
)
_ELIDED = re.compile(rf"(?!(?:{_FIXED_EXPRESSIONS})$)[^']+'(?={_VOWEL})", re.IGNORECASE)
_ENCLITIC = re.compile(rf"(?:-(?:{_PRONOUN})|n't|'(?:s|d|m|ll|re|ve))$", re.IGNORECASE)
_FIXED_EXPRESSION = re.compile(_FIXED_EXPRESSIONS, re.IGNORECASE)
_OPENING_QUOTE = re.compile(r"(?<!\w)['‚]")
_MAX_WORD_LENGTH = 100


@cache
def _compile_token_pattern(has_single_quotes: bool) -> re.Pattern[str]:
    """Unless `has_single_quotes`, a trailing apostrophe is part of its word, as in "po'"."""
    # `\w` leaves out combining marks, such as the vowels of Indic scripts, and the joiners.
    marks = "".join(x for x in map(chr, range(0x300, 0x20000)) if unicodedata.category(x)[0] == "M")
    letters = rf"[\w{marks}\u200c\u200d]+"
    word = rf"{letters}(?:(?:['·-]|(?<=\d)[.,:](?=\d)){letters})*"
    return re.compile(word + ("" if has_single_quotes else "'?") + r"|\.{2,}|-{2,}|\S")


def split_into_tokens(text: str) -> list[str]:
    """Split `text` at whitespace, punctuation, elisions and enclitics, but not in contractions.

    >>> split_into_tokens("Qu’a-t-il dit de l'après-midi?")
    ["Qu'", 'a', '-t-il', 'dit', 'de', "l'", 'après-midi', '?']
    """
    text, tokens = normalize_text(text), []
    for word in _compile_token_pattern(bool(_OPENING_QUOTE.search(text))).findall(text):
        enclitics: list[str] = []
        if ("'" in word or "-" in word) and len(word) <= _MAX_WORD_LENGTH:
            while match := _ELIDED.match(word):
                tokens.append(match[0])
                word = word[match.end() :]
            while not _FIXED_EXPRESSION.fullmatch(word) and (match := _ENCLITIC.search(word, 1)):
                enclitics.insert(0, match[0])
                word = word[: match.start()]
        tokens += [word, *enclitics]
    return tokens
