"""A table of words and their weighted translations."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from ..errors import InputError
from ..formats.files import get_display_name
from .entries import Entry
from .translator import Candidate, normalize_text
from .wordlists import VERSION, read_word_list, write_word_list

_IDENTITY_WEIGHT = 0.5
"""The factor for a translation that equals its word. Automatically built lists have many."""


class Lexicon:
    """A `Translator` that maps words of the new language to words of the treebank's language.

    `entries` has each word's candidates, best first.

    >>> Lexicon({"l'": [Candidate("il", 1.0)]}).translate(["L’", "chat"])
    [[Candidate(text='il', weight=1.0, upos='')], []]
    """

    remote = False

    def __init__(self, entries: Mapping[str, Sequence[Candidate]] | None = None) -> None:
        self.entries: dict[str, list[Candidate]] = {
            normalize_text(word): list(rows) for word, rows in (entries or {}).items() if rows
        }

    def __len__(self) -> int:
        return len(self.entries)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lexicon) and self.entries == other.entries

    def lookup_word(self, word: str) -> list[Candidate]:
        """Return the candidates of `word`, or else those of its lower-case form."""
        word = normalize_text(word)
        return self.entries.get(word) or self.entries.get(word.lower(), [])

    def translate(self, words: Sequence[str]) -> list[Sequence[Candidate]]:
        """Return the candidates of each of `words`, best first. An unknown word has none."""
        return [self.lookup_word(word) for word in words]

    @classmethod
    def read(cls, paths: str | Path | Iterable[str | Path], encoding: str = "utf-8") -> Lexicon:
        """Read and merge the word lists and lexicon files at `paths`, which are in `encoding`.

        Raises:
            InputError: A file is malformed, or has no translation.
        """
        lexicons = []
        for path in [paths] if isinstance(paths, str | Path) else paths:
            entries = defaultdict(list)
            for entry in read_word_list(path, encoding):
                entries[entry.word].append(entry)
            lexicons.append(cls({word: _build_candidates(rows) for word, rows in entries.items()}))
            if not lexicons[-1]:
                source = get_display_name(path)
                raise InputError(f"{source}: the file has no word with a translation")
        return cls.from_lexicons(lexicons)

    @classmethod
    def from_lexicons(cls, lexicons: Sequence[Lexicon]) -> Lexicon:
        """Merge `lexicons`, averaging each word's weights over those that have the word."""
        if len(lexicons) == 1:
            return cls(lexicons[0].entries)

        def merge_candidates(word: str) -> list[Candidate]:
            return normalize_candidates(x for part in lexicons for x in part.lookup_word(word))

        words = dict.fromkeys(word for lexicon in lexicons for word in lexicon.entries)
        return cls({word: merge_candidates(word) for word in words})

    def write_tsv(self, file: BinaryIO) -> None:
        """Write the lexicon to `file`, in the versioned format that `read` restores exactly."""
        write_word_list(self.entries, file)

    def to_state(self) -> dict[str, Any]:
        """Return the entries as serializable data."""
        entries = {word: list(map(list, candidates)) for word, candidates in self.entries.items()}
        return {"version": VERSION, "entries": entries}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Lexicon:
        """Restore the `state` that `to_state` returned; raise InputError for a later version."""
        if state["version"] > VERSION:
            raise InputError("a later release saved this lexicon; upgrade spacy-ensemble")
        return cls({word: [Candidate(*x) for x in rows] for word, rows in state["entries"].items()})


class WordList:
    """The registered `Translator` that calls `Lexicon.read(paths, encoding)` on first use."""

    remote = False

    def __init__(self, paths: str | list[str], encoding: str = "utf-8") -> None:
        self.paths, self.encoding = paths, encoding

    @cached_property
    def lexicon(self) -> Lexicon:
        """The merged contents of the files."""
        return Lexicon.read(self.paths, self.encoding)

    def translate(self, words: Sequence[str]) -> list[Sequence[Candidate]]:
        """Return the candidates of each of `words`, best first. An unknown word has none."""
        return self.lexicon.translate(words)


def normalize_candidates(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Merge duplicate `candidates`, scale the weights to sum to 1, and sort. This is idempotent.

    A translation keeps its tags only if they have at least a third of its weight: a dictionary's
    entry for "la" as a musical note must not tag the "la" of running text.
    """
    weights_by_text: dict[str, dict[str, float]] = {}
    ranks: dict[tuple[str, str], int] = {}
    for text, weight, upos in candidates:
        if weight > 0:
            ranks.setdefault((text, upos), len(ranks))
            tag_weights = weights_by_text.setdefault(text, {})
            tag_weights[upos] = tag_weights.get(upos, 0.0) + weight
    total = sum(sum(tag_weights.values()) for tag_weights in weights_by_text.values())
    scale = 1.0 if abs(total - 1) < 0.001 else total  # Rounded weights are not scaled again.
    normalized = []
    for text, tag_weights in weights_by_text.items():
        text_weight = sum(tag_weights.values())
        tag_weights.pop("", None)
        tagged_weight = sum(tag_weights.values())
        if 3 * tagged_weight < text_weight:
            tag_weights, tagged_weight = {"": 1.0}, 1.0
        for upos, tag_weight in tag_weights.items():
            weight = tag_weight / tagged_weight * text_weight / scale
            normalized.append(Candidate(text, float(f"{weight:.4g}"), upos))
    return sorted(normalized, key=lambda x: (-x.weight, ranks[x.text, x.upos]))


def _build_candidates(entries: Sequence[Entry]) -> list[Candidate]:
    """Weight one word's `entries`: by rank if none has a weight; else unweighted ones are first."""
    explicit_weights = [entry.weight for entry in entries if entry.weight is not None]
    weights: dict[tuple[str, str], float] = {}
    for word, text, weight, upos in entries:
        if explicit_weights:
            weight = (2 * sum(explicit_weights) or 1.0) if weight is None else weight
            weights[text, upos] = weights.get((text, upos), 0.0) + weight
        else:
            weight = (_IDENTITY_WEIGHT if text == word else 1.0) / (len(weights) + 1) ** 0.5
            weights.setdefault((text, upos), weight)
    return normalize_candidates(Candidate(text, x, upos) for (text, upos), x in weights.items())
