"""The properties of characters that the learned tokenizer reads.

Stored tokenizers hold hashes of these values, so any change to them is a new format version.
"""

import sys
import unicodedata

import numpy as np

from ..layers.features import normalize_form
from ..types import Ints

SPACE, PUNCTUATION, SYMBOL, JOINER, REGIONAL, MARK, DIGIT = range(1, 8)
LOWER, UPPER, CASELESS, HANGUL, UNSPACED, HAN, HIRAGANA, KATAKANA = range(8, 16)
"""Classes from `MARK` are parts of words. Those from `UNSPACED` are written without spaces."""
CLASS_SHIFT = 24
"""A character's properties are its class, shifted by this, plus its normalized code point."""

_SCRIPT_CLASSES = {
    "HANGUL": HANGUL,
    "HIRAGANA": HIRAGANA,
    **dict.fromkeys(["KATAKANA", "KATAKANA-HIRAGANA"], KATAKANA),
    **dict.fromkeys(["CJK", "IDEOGRAPHIC"], HAN),
    **dict.fromkeys(["THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN"], UNSPACED),
}
_PROPERTIES = np.zeros(sys.maxunicode + 1, np.uint32)
"""By code point. An entry is 0 until the character first occurs."""


def classify_character(character: str) -> int:
    """Return the class of `character`."""
    category, name = unicodedata.category(character), unicodedata.name(character, "")
    if character.isspace():
        return SPACE
    if character == "\N{ZERO WIDTH JOINER}":
        return JOINER
    if name.startswith("REGIONAL INDICATOR"):
        return REGIONAL
    if category[0] == "M" or category == "Cf" or name.startswith("EMOJI MODIFIER"):
        return MARK
    if category[0] == "L":
        case_class = UPPER if character.isupper() else LOWER if character.islower() else CASELESS
        return _SCRIPT_CLASSES.get(name.removeprefix("HALFWIDTH ").split(" ")[0], case_class)
    return DIGIT if category == "Nd" else PUNCTUATION if category[0] == "P" else SYMBOL


def _compute_properties(character: str) -> int:
    character_class = classify_character(character)
    folded = unicodedata.normalize("NFKC", character)
    normalized = normalize_form(folded if len(folded) == 1 else character) or character
    code = {SPACE: " ", DIGIT: "0"}.get(character_class, normalized[0])
    return character_class << CLASS_SHIFT | ord(code)


def encode_characters(text: str) -> tuple[Ints, Ints]:
    """Return (len(text),) the code points of `text`, and (len(text),) their properties."""
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
    properties = _PROPERTIES.take(codes)
    if np.count_nonzero(properties) < len(codes):
        for code in set(codes[properties == 0].tolist()):
            _PROPERTIES[code] = _compute_properties(chr(code))
        properties = _PROPERTIES.take(codes)
    return codes, properties


def is_unspaced_script(text: str) -> bool:
    """Return whether most letters of `text` are of scripts that have no spaces between words."""
    classes = encode_characters(text)[1] >> CLASS_SHIFT
    return bool(2 * np.count_nonzero(classes >= UNSPACED) > np.count_nonzero(classes >= LOWER))
