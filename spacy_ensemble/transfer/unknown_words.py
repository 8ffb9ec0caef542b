"""Guessing the translations of unlisted words: by inflection, compounding, cognates or suffix."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from .lexicon import Lexicon
from .translator import Candidate, strip_diacritics
from .vocabulary import Vocabulary

_MIN_STEM_LENGTH = 4  # The minimum common prefix of two forms of a word.
_SUFFIX_LENGTH = 3  # Of a translation.
_SIMILAR_LETTERS = str.maketrans("kqzxyjwbg", "ccssiivvc", "h")
_REPEATED_LETTER = re.compile(r"(.)\1+")
_MAX_SUFFIX_SAMPLE = 40_000  # The number of lexicon entries from which suffixes are counted.


def _compute_cognate_key(word: str) -> str:
    """Return a simplified spelling, without the final vowels, that cognates have in common."""
    letters = strip_diacritics(word.replace("ph", "f")).translate(_SIMILAR_LETTERS)
    return _REPEATED_LETTER.sub(r"\1", letters).rstrip("s").rstrip("aeiou")


class TranslationGuesser:
    """Guesses words of `vocabulary` for lower-case words that are not in `lexicon`."""

    def __init__(self, lexicon: Lexicon, vocabulary: Vocabulary) -> None:
        self.lexicon = lexicon
        self._headword_by_stem: dict[str, str] = {}
        suffixes: dict[str, Counter[str]] = defaultdict(Counter)
        stride = len(lexicon) // _MAX_SUFFIX_SAMPLE + 1
        for i, (headword, candidates) in enumerate(lexicon.entries.items()):
            word, text = headword.lower(), candidates[0].text.lower()
            if word != text and " " not in text:
                for end in range(max(_MIN_STEM_LENGTH, len(word) - 3), len(word) + 1):
                    self._headword_by_stem.setdefault(word[:end], headword)
                for length in range(2, min(len(word) - 1, 6)) if i % stride == 0 else ():
                    suffixes[word[-length:]][text[-_SUFFIX_LENGTH:]] += 1
        self._suffixes = {key: counts for key, counts in suffixes.items() if counts.total() >= 4}
        self._cognates: dict[str, list[str]] = defaultdict(list)
        self._forms_by_stem: dict[str, list[str]] = defaultdict(list)
        for word in vocabulary.tags:
            if len(word) > _MIN_STEM_LENGTH and vocabulary.capitalization_rates.get(word, 0) < 0.5:
                self._cognates[_compute_cognate_key(word)].append(word)
                for end in range(max(_MIN_STEM_LENGTH, len(word) - 5), len(word)):
                    self._forms_by_stem[word[:end]].append(word)

    def _get_suffix_counts(self, word: str) -> Mapping[str, int]:
        """Return the counts of the suffixes of the translations of words that end like `word`."""
        keys = (word[-length:] for length in range(min(len(word) - 1, 5), 1, -1))
        return next((self._suffixes[key] for key in keys if key in self._suffixes), {})

    def _score_by_suffix(self, word: str, forms: Sequence[str]) -> list[Candidate]:
        counts = self._get_suffix_counts(word)
        return [Candidate(form, counts.get(form[-_SUFFIX_LENGTH:], 0) + 0.1) for form in forms]

    def find_by_inflection(self, word: str) -> list[Candidate]:
        """Return forms of the translation of a headword that has the same stem as `word`."""
        for end in range(len(word), max(_MIN_STEM_LENGTH, len(word) - 4) - 1, -1):
            if headword := self._headword_by_stem.get(word[:end]):
                text = self.lexicon.entries[headword][0].text.lower()
                stem = text[: max(_MIN_STEM_LENGTH, len(text) - 3)]
                return self._score_by_suffix(word, [text, *self._forms_by_stem.get(stem, ())[:20]])
        return []

    def find_by_compound(self, word: str) -> Sequence[Candidate]:
        """Return the translations of the longest headword that `word` ends with."""
        for start in range(max(3, len(word) - 20), len(word) - _MIN_STEM_LENGTH + 1):
            if candidates := self.lexicon.lookup_word(word[start:].capitalize()):
                return candidates
        return []

    def find_by_cognate(self, word: str) -> list[Candidate]:
        """Return the words of the vocabulary whose spelling is similar to that of `word`."""
        return self._score_by_suffix(word, self._cognates.get(_compute_cognate_key(word), ()))

    def replace_suffix(self, word: str) -> str:
        """Return `word` with the most probable suffix of its translation."""
        counts = self._get_suffix_counts(word)
        if not counts or not word.isalpha():
            return word
        return word[: max(2, len(word) - _SUFFIX_LENGTH)] + max(counts, key=counts.__getitem__)
