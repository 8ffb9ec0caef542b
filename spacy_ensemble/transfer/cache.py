"""An SQLite cache of machine translations, so that no word is requested twice."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from ..errors import InputError
from .translator import Candidate

CACHE_DIRECTORY_VARIABLE = "SPACY_ENSEMBLE_CACHE"

_SCHEMA = """CREATE TABLE IF NOT EXISTS translations (
    translator TEXT, word TEXT, candidates TEXT, PRIMARY KEY (translator, word)) WITHOUT ROWID"""


def get_cache_path() -> Path:
    """Return the path of the database.

    Only the environment sets it, because a pipeline's config must not choose where files go.
    """
    directory = os.environ.get(CACHE_DIRECTORY_VARIABLE) or Path(
        os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "spacy_ensemble"
    )
    return Path(directory, "translations-1.sqlite")


class TranslationCache:
    """The rows of `database` that have the key `translator`."""

    def __init__(self, database: sqlite3.Connection, translator: str) -> None:
        self.database, self.translator = database, translator

    def read_translations(self, words: Iterable[str]) -> dict[str, list[Candidate]]:
        """Return the candidates of those of `words` that are cached."""
        query = "SELECT candidates FROM translations WHERE translator = ? AND word = ?"
        return {
            word: [Candidate(*fields) for fields in json.loads(serialized)]
            for word in words
            for (serialized,) in self.database.execute(query, (self.translator, word))
        }

    def add_translations(self, entries: Mapping[str, Sequence[Candidate]]) -> None:
        """Store `entries`, each word's candidates, and commit."""
        rows = [(self.translator, word, json.dumps(x)) for word, x in entries.items()]
        with self.database:
            self.database.executemany("INSERT OR REPLACE INTO translations VALUES (?, ?, ?)", rows)


@contextmanager
def open_cache(translator: str) -> Iterator[TranslationCache]:
    """Open or create the cache, for the key `translator`.

    Raises:
        InputError: The database is corrupt, locked or not writable.
    """
    path = get_cache_path()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            database.execute(_SCHEMA)
            yield TranslationCache(database, translator)
    except sqlite3.Error as error:
        remedy = f"delete it, or set {CACHE_DIRECTORY_VARIABLE}"
        raise InputError(f"{path}: the cache cannot be used ({error}); {remedy}") from None
