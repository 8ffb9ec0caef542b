"""Replacing each word by one word of the treebank's language (Mazzei 2014, section 3)."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..errors import InputError
from ..layers.features import normalize_form
from ..types import ABSENT, Column, Ints, Words
from .lexicon import Lexicon
from .translator import Candidate, Translator
from .unknown_words import TranslationGuesser
from .vocabulary import Vocabulary

COVERAGE_CATEGORIES = (
    "listed",
    "inflected or compound",
    "cognate",
    "unknown",
    "name, number or mark",
)
_LISTED, _DERIVED, _COGNATE, _UNKNOWN, _COPIED = range(len(COVERAGE_CATEGORIES))
MIN_COVERAGE = 0.1
"""The fraction of a text's translatable words that the translator must list."""
_MIN_CHECKED_WORDS, _MAX_CHECKED_WORDS = 20, 1000
_MAX_CACHE_SIZE = 300_000
_REVERSED_LEXICON_MESSAGE = (
    "The lexicon's direction is reversed: {}. It must translate from the text's language into the "
    "model's, so swap its columns."
)

WordContext = tuple[str, str, bool]
"""A form, its UPOS (`ABSENT` if tags are not read), and whether it starts a sentence."""


class Relexicalizer:
    """Chooses among the candidates of `translator`, for the model that has `vocabulary`.

    Attributes:
        coverage: (len(COVERAGE_CATEGORIES),) the number of words so far in each category.

    Raises:
        InputError: `translator` is a lexicon from the model's language.
    """

    def __init__(self, translator: Translator, vocabulary: Vocabulary) -> None:
        self.translator, self.vocabulary = translator, vocabulary
        self.lexicon = translator if isinstance(translator, Lexicon) else Lexicon()
        self.coverage = np.zeros(len(COVERAGE_CATEGORIES), np.int64)
        self._cache: dict[WordContext, tuple[str, int]] = {}
        entries = self.lexicon.entries
        self._translations = {normalize_form(x.text) for rows in entries.values() for x in rows}
        headwords = set(map(normalize_form, entries))
        translation_frequency = sum(map(vocabulary.get_frequency, self._translations - headwords))
        headword_frequency = sum(map(vocabulary.get_frequency, headwords - self._translations))
        if headword_frequency > 2 * translation_frequency + 3:
            cause = "its first column has the model's language"
            raise InputError(_REVERSED_LEXICON_MESSAGE.format(cause))
        self.guesser = TranslationGuesser(self.lexicon, vocabulary)

    @cached_property
    def _capitalizes_nouns(self) -> bool:
        """Whether many capitalized headwords have lower-case translations, as in German."""
        entries = self.lexicon.entries
        is_lower = [entries[word][0].text.islower() for word in entries if word.istitle()]
        return sum(is_lower) > max(len(is_lower) / 2, len(entries) / 50)

    def __call__(self, words: Words, *, use_tags: bool) -> Words:
        """Return `words` with translated `forms`, chosen by UPOS if `use_tags`, and `originals`.

        Raises:
            InputError: The first words show that the lexicon is reversed or for another language.
        """
        tags = words.upos if use_tags else Column.make_absent(len(words))
        is_initial = words.positions == 1
        codes = (words.forms.ids * len(tags.values) + tags.ids) * 2 + is_initial
        _, rows, context_ids = np.unique(codes, return_index=True, return_inverse=True)
        columns = words.forms.take(rows).strings(), tags.take(rows).strings()
        contexts = list(zip(*columns, is_initial[rows].tolist(), strict=True))
        if len(self._cache) > _MAX_CACHE_SIZE:
            self._cache.clear()
        uncached = [context for context in contexts if context not in self._cache]
        forms = list(dict.fromkeys(x for x, tag, _ in uncached if self._is_translatable(x, tag)))
        translations = self.translator.translate(forms) if forms else ()
        candidates = dict(zip(forms, translations, strict=True))
        for context in uncached:
            self._cache[context] = self._translate_word(*context, candidates.get(context[0], ()))
        texts, categories = zip(*map(self._cache.__getitem__, contexts), strict=True)
        self._update_coverage(np.array(categories)[context_ids], words.forms)
        translated = Column.of(texts).take(context_ids)
        lemmas = words.lemmas and translated
        return replace(words, forms=translated, lemmas=lemmas, originals=words.forms, vectors=None)

    def _is_translatable(self, form: str, tag: str) -> bool:
        if not any(map(str.isalpha, form)):
            return bool(self.lexicon) and not self.vocabulary.get_frequency(form)
        return tag != "PROPN" and not any(map(str.isdigit, form))

    def _translate_word(
        self, form: str, tag: str, is_initial: bool, candidates: Sequence[Candidate]
    ) -> tuple[str, int]:
        """Return the translation of `form`, and its index into `COVERAGE_CATEGORIES`."""
        if not any(map(str.isalpha, form)):
            text = candidates[0].text.split()[0] if candidates else self._normalize_quote(form)
            return text, _COPIED
        if not self._is_translatable(form, tag):
            return form, _COPIED
        word, category = normalize_form(form), _LISTED
        is_capitalized = form[0].isupper() and not is_initial
        may_be_name = is_capitalized and tag == ABSENT
        if not candidates and word.strip("-") != word:
            candidates = self.lexicon.lookup_word(word.rstrip("-").rpartition("-")[2])
        if not candidates and not may_be_name:
            candidates, category = self.guesser.find_by_inflection(word), _DERIVED
        if not candidates and self._capitalizes_nouns:
            candidates, category = self.guesser.find_by_compound(word), _DERIVED
        if not candidates and may_be_name:
            return form, _COPIED
        if not candidates:
            candidates, category = self.guesser.find_by_cognate(word), _COGNATE
        if candidates:
            text = self._choose_word(candidates, tag)
        else:
            text = form if form[0].isupper() else self.guesser.replace_suffix(word)
            category = _UNKNOWN
        text = self.vocabulary.apply_closed_class_default(text, tag)
        if is_capitalized and self._capitalizes_nouns:
            if tag != ABSENT:
                return text.lower(), category
            key = normalize_form(text)
            is_capitalized = self.vocabulary.capitalization_rates.get(key, key == word) > 0.5
        if is_capitalized or (is_initial and form[0].isupper()):
            text = text[0].upper() + text[1:]
        return text, category

    def _normalize_quote(self, form: str) -> str:
        """Replace a quotation mark that is not in the vocabulary by the ASCII one."""
        is_quote = len(form) == 1 and "QUOTATION" in unicodedata.name(form, "")
        is_known = self.vocabulary.get_frequency(normalize_form(form))
        return '"' if (is_quote or form in ("``", "''")) and not is_known else form

    def _choose_word(self, candidates: Sequence[Candidate], tag: str) -> str:
        """Return the single word, out of all `candidates`, that best fits `tag` and the model."""
        vocabulary, best_word, best_score = self.vocabulary, "", -1.0

        def rank_content_word(word: str) -> tuple[bool, bool]:
            return len(word) < 4, vocabulary.get_frequency(normalize_form(word)) == 0

        for text, weight, upos in candidates:
            parts = text.split()
            if tag and upos and upos != tag:
                weight /= 3
            if len(parts) > 1:
                weight /= 2
                # A phrase's content word represents the original better than its function words.
                parts = parts if tag else [min(parts, key=rank_content_word)]
            for part in parts:
                words = vocabulary.contractions.get(normalize_form(part), [part])
                for i, word in enumerate(words if tag else words[:1]):
                    score = weight * vocabulary.score_word(normalize_form(word), tag) / (1 + i / 10)
                    if score > best_score:
                        best_word, best_score = word, score
        return best_word

    def _update_coverage(self, categories: Ints, forms: Column) -> None:
        """Add `categories`, one for each of `forms`. Early in the text, validate the lexicon."""
        coverage = self.coverage + np.bincount(categories, minlength=len(COVERAGE_CATEGORIES))
        total = coverage[:_COPIED].sum()
        if self.coverage[:_COPIED].sum() < _MAX_CHECKED_WORDS and total >= _MIN_CHECKED_WORDS:
            fraction = coverage[_LISTED] / total
            words = forms.take(np.flatnonzero(categories != _COPIED)).map(normalize_form).strings()
            reversed_count = sum(word in self._translations for word in words)
            if len(words) >= _MIN_CHECKED_WORDS and reversed_count / len(words) > fraction + 0.2:
                cause = "its translations are in the text's language"
                raise InputError(_REVERSED_LEXICON_MESSAGE.format(cause))
            if fraction < MIN_COVERAGE:
                message = f"The lexicon covers only {fraction:.0%} of the text's words."
                raise InputError(f"{message} Check that it is for the text's language.")
        self.coverage = coverage
