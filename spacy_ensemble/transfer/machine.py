"""The base class of machine translators, which batches and caches their requests."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..errors import InputError
from .cache import open_cache
from .lexicon import normalize_candidates
from .translator import Candidate, normalize_text

MAX_WORD_LENGTH = 100
"""The maximum length of a translated word, in characters."""


class MachineTranslator(ABC):
    """A `Translator` whose subclasses implement `identity`, `connect` and `request`.

    Args:
        batch_size: The maximum number of words in a request.
        batch_characters: The maximum total length of the words in a request.

    Attributes:
        title: The translator's name in error messages and in the cache key.
        remote: Whether `request` sends words off this machine.
        max_word_length: Longer words are not translated.
    """

    title: str
    remote: bool
    max_word_length = MAX_WORD_LENGTH

    def __init__(self, batch_size: int, batch_characters: int) -> None:
        require_count("batch_size", batch_size)
        require_count("batch_characters", batch_characters, MAX_WORD_LENGTH)
        self.batch_size, self.batch_characters = batch_size, batch_characters
        self._client: Any = None

    @abstractmethod
    def identity(self) -> list[Any]:
        """Return every setting that affects the translations. It is stored, so omit secrets."""

    @abstractmethod
    def connect(self) -> Any:
        """Return the client for `request`. This is called at the first cache miss."""

    @abstractmethod
    def request(self, client: Any, words: list[str]) -> Sequence[Sequence[Candidate]]:
        """Return the candidates of each of `words`, using the `client` from `connect`."""

    def translate(self, words: Sequence[str]) -> list[Sequence[Candidate]]:
        """Return the candidates of each of `words`. One that is too long or has no letter has none.

        Raises:
            InputError: A request failed. The earlier batches stay in the cache.
        """
        words = list(map(normalize_text, words))
        short_words = (word for word in dict.fromkeys(words) if len(word) <= self.max_word_length)
        queries = [word for word in short_words if any(map(str.isalpha, word))]
        with open_cache(json.dumps([self.title, *self.identity()])) as cache:
            translations = cache.read_translations(queries)
            for batch in self._iter_batches([word for word in queries if word not in translations]):
                if self._client is None:
                    self._client = self.connect()
                reply = self.request(self._client, batch)
                if len(reply) != len(batch):
                    raise self.make_error(f"got {len(reply)} translation(s) for {len(batch)} words")
                entries = {word: _clean_candidates(word, reply[i]) for i, word in enumerate(batch)}
                cache.add_translations(entries)
                translations |= entries
        return [translations.get(word, []) for word in words]

    def make_error(self, cause: object) -> InputError:
        """Return a one-line error with `title` and the start of `cause`."""
        return InputError(f"{self.title}: {normalize_text(str(cause))[:400]}")

    def _iter_batches(self, words: Iterable[str]) -> Iterator[list[str]]:
        batch: list[str] = []
        for word in words:
            character_count = sum(map(len, batch)) + len(word)
            if len(batch) == self.batch_size or character_count > self.batch_characters:
                yield batch
                batch = []
            batch.append(word)
        if batch:
            yield batch

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_client": None}  # The client may hold an API key.


def require_count(name: str, value: int, minimum: int = 1) -> None:
    """Raise InputError unless `value`, the setting `name`, is an integer of at least `minimum`."""
    if not isinstance(value, int) or value < minimum:
        raise InputError(f"{name} must be an integer of at least {minimum}, not {value!r}")


def _clean_candidates(word: str, candidates: Iterable[Candidate]) -> list[Candidate]:
    """Strip the final punctuation that systems trained on sentences add to a single word."""
    terminators = "" if word[-1] in ".!?" else ".!? "
    cleaned = (x._replace(text=normalize_text(x.text).rstrip(terminators)) for x in candidates)
    return normalize_candidates(x for x in cleaned if x.text)
