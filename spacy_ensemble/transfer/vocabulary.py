"""Statistics of a model's training words, for choosing among translations."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..layers.features import normalize_form
from ..types import Column, Words
from .lexicon import Lexicon
from .translator import Translator

_MAX_CLOSED_CLASS_RATIO = 0.03  # The type-token ratio below which a UPOS is a closed class.


@dataclass
class Vocabulary:
    """The words that a model was trained on. All keys are normalized forms.

    Attributes:
        tags: Each word's frequency by UPOS. An unknown UPOS is "".
        capitalization_rates: The fraction of a word's non-initial uses that are capitalized, if
            it is above 0.
        contractions: The words of each multiword token.
    """

    tags: dict[str, dict[str, int]] = field(default_factory=dict)
    capitalization_rates: dict[str, float] = field(default_factory=dict)
    contractions: dict[str, Sequence[str]] = field(default_factory=dict)

    @classmethod
    def from_words(cls, words: Words) -> Vocabulary:
        """Count the tags and the capitalization of `words`."""
        tags: dict[str, Counter[str]] = defaultdict(Counter)
        medial_counts: Counter[str] = Counter()
        capital_counts: Counter[str] = Counter()
        columns = map(Column.strings, (words.forms.map(normalize_form), words.forms, words.upos))
        for key, form, tag, position in zip(*columns, words.positions.tolist(), strict=True):
            tags[key][tag] += 1
            medial_counts[key] += position > 1
            if position > 1 and form[0].isupper():
                capital_counts[key] += 1
        rates = {key: round(count / medial_counts[key], 2) for key, count in capital_counts.items()}
        return cls({key: dict(counts) for key, counts in tags.items()}, rates)

    @classmethod
    def from_forms(cls, forms: Iterable[str]) -> Vocabulary:
        """Return a vocabulary in which each of the normalized `forms` occurs once, untagged."""
        return cls({form: {"": 1} for form in forms})

    def get_frequency(self, word: str) -> int:
        """Return the number of occurrences of the normalized `word`."""
        return sum(self.tags[word].values()) if word in self.tags else 0

    @cached_property
    def _counts_by_tag(self) -> Mapping[str, Counter[str]]:
        counts_by_tag: dict[str, Counter[str]] = defaultdict(Counter)
        for word, counts in self.tags.items():
            for tag in filter(None, counts):
                counts_by_tag[tag][word] = counts[tag]
        return dict(counts_by_tag)

    @cached_property
    def _closed_class_defaults(self) -> Mapping[str, str]:
        """The most frequent word of each closed class."""
        return {
            tag: counts.most_common(1)[0][0]
            for tag, counts in self._counts_by_tag.items()
            if len(counts) < _MAX_CLOSED_CLASS_RATIO * counts.total()
        }

    def apply_closed_class_default(self, form: str, tag: str) -> str:
        """Return `form`, unless `tag` is a closed class and `form` occurs in none.

        In that case, return the most frequent word of `tag`, provided that it is alphabetic.
        """
        defaults = self._closed_class_defaults
        is_open_class = defaults.keys().isdisjoint(self.tags.get(normalize_form(form), ()))
        return defaults[tag] if is_open_class and defaults.get(tag, "").isalpha() else form

    def score_word(self, word: str, tag: str) -> float:
        """Return a score in [0, 1] that grows with the frequency of `word` and with P(`tag`)."""
        count = self.get_frequency(word)
        score = (count + 0.2) / (count + 2)
        if tag not in self._counts_by_tag:
            return score
        return score * (self.tags.get(word, {}).get(tag, 0) + 0.01 * count + 0.3) / (count + 1)

    def to_state(self) -> dict[str, Any]:
        """Return the statistics as serializable data."""
        rates = self.capitalization_rates
        return {"tags": self.tags, "capitals": rates, "fusions": self.contractions}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Vocabulary:
        """Restore the `state` that `to_state` returned."""
        return cls(state["tags"], state["capitals"], state["fusions"])


def get_lexicon_forms(translator: Translator) -> list[str]:
    """Return the sorted, normalized words and translations of `translator`, if it is a lexicon."""
    entries = translator.entries if isinstance(translator, Lexicon) else {}
    translations = (candidate.text for candidates in entries.values() for candidate in candidates)
    return sorted(set(map(normalize_form, [*entries, *translations])))
