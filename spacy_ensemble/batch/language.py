"""Detecting input that is clearly not English, which the default model would misparse.

A lack of English function words is no evidence: headlines, lists and tables have few. A text is
rejected only if it is in another script, or is rich in the stop words of another language.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module
from pathlib import Path

from ..errors import InputError
from ..formats.layouts import LAYOUTS
from ..formats.texts import read_json_lines
from .docbins import deserialize_docs
from .sources import Chunk

SAMPLE_WORD_COUNT = 3000
"""Approximately how many words are read from the start of each input."""
MIN_LETTER_COUNT = 200
"""A shorter text is not classified. An East Asian wide character counts as `_WIDE_WEIGHT`."""
_MAX_SAMPLE_LENGTH = 30_000
_WIDE_WEIGHT = 3
_MIN_NON_LATIN_FRACTION = 0.6
_MIN_FOREIGN_FRACTION = 0.12
_MIN_FOREIGN_TYPE_COUNT = 6
_MIN_FOREIGN_TO_ENGLISH_RATIO = 2
_MIN_ENGLISH_FRACTION = 0.15
"""With this fraction of `_ENGLISH_WORDS`, a text is accepted without loading any stop words."""
_ENGLISH_WORDS = frozenset(
    """the of and to is that it for with you this are be have not from at by they we he she his her
    but or what which were has had been would there their my your can will how who its our if does
    did than them these those about when where""".split()
)
_WORD_PATTERN = re.compile(r"[^\W\d_]+")


def check_english(samples: Iterable[tuple[str, str]]) -> None:
    """Raise `InputError` for the first (source, text) pair whose text is clearly not English.

    Texts that are too short to classify are concatenated and classified together.
    """
    short_texts: list[str] = []
    first_short_source = ""
    for source, text in samples:
        if _count_letters(text).total() < MIN_LETTER_COUNT:
            first_short_source = first_short_source if short_texts else source
            short_texts += [text] if text and len(short_texts) < SAMPLE_WORD_COUNT else []
        elif is_foreign(text):
            raise _build_error(source)
    if is_foreign("\n".join(short_texts)):
        raise _build_error(f"{first_short_source} and {len(short_texts) - 1} other short input(s)")


def _build_error(source: str) -> InputError:
    return InputError(
        f"{source}: the text is not English, and the default model parses only English; give "
        f"--model with a model of its language, or --model en to parse it as English"
    )


def extract_sample(chunks: Iterable[Chunk]) -> str:
    """Return the text of `chunks`, truncated to `_MAX_SAMPLE_LENGTH` characters."""
    texts, length = [], 0
    for text in (text for chunk in chunks for text in _extract_texts(chunk)):
        texts.append(text[: _MAX_SAMPLE_LENGTH - length])
        length += len(text)
        if length >= _MAX_SAMPLE_LENGTH:
            break
    return "\n".join(texts)


def _extract_texts(chunk: Chunk) -> Iterator[str]:
    if isinstance(chunk.parts, bytes):
        yield from (doc.text for doc in deserialize_docs(chunk.parts))
    elif chunk.format in LAYOUTS:
        yield from (" ".join(sentence.get_column("form")) for sentence in chunk.read_sentences())
    elif chunk.format == "jsonl":
        yield from (text for text, _ in read_json_lines(chunk.parts, chunk.source, chunk.line))
    else:
        yield from chunk.parts


def is_foreign(text: str) -> bool:
    """Return whether `text` is long enough to classify, and is clearly not English."""
    text = unicodedata.normalize("NFKC", text)
    letter_counts = _count_letters(text)
    if letter_counts.total() < MIN_LETTER_COUNT:
        return False
    if letter_counts["other"] >= _MIN_NON_LATIN_FRACTION * letter_counts.total():
        return True
    # Single letters and two-letter codes, such as DE or LA, match stop words by chance.
    word_counts = Counter(
        word.lower()
        for word in _WORD_PATTERN.findall(text)
        if len(word) > 2 or (len(word) == 2 and not word.isupper())
    )
    english_count = sum(word_counts[word] for word in _ENGLISH_WORDS)
    if english_count >= _MIN_ENGLISH_FRACTION * word_counts.total():
        return False
    min_count = max(
        _MIN_FOREIGN_FRACTION * word_counts.total(), _MIN_FOREIGN_TO_ENGLISH_RATIO * english_count
    )
    for stop_words in _load_foreign_stop_words():
        matches = word_counts.keys() & stop_words
        match_count = sum(word_counts[word] for word in matches)
        if len(matches) >= _MIN_FOREIGN_TYPE_COUNT and match_count >= min_count:
            return True
    return False


def _count_letters(text: str) -> Counter[str]:
    """Return the weighted number of letters by script: "latin" or "other"."""
    counts: Counter[str] = Counter()
    for character, count in Counter(text).items():
        if character.isalpha():
            script = "latin" if "LATIN" in unicodedata.name(character, "") else "other"
            is_wide = unicodedata.east_asian_width(character) == "W"
            counts[script] += count * (_WIDE_WEIGHT if is_wide else 1)
    return counts


@cache
def _load_foreign_stop_words() -> list[set[str]]:
    """Return spaCy's stop words for each other language, without those that English has too."""
    directory = Path(import_module("spacy.lang").__path__[0])
    stop_words = {
        path.parent.name: set(import_module(f"spacy.lang.{path.parent.name}.stop_words").STOP_WORDS)
        for path in directory.glob("*/stop_words.py")
    }
    english_words = stop_words.pop("en")
    return [words - english_words for words in stop_words.values()]
