"""The base class of the wrappers, and reading a wrapped parser's CoNLL output."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from textwrap import shorten
from typing import Any

from ..errors import InputError
from ..formats.arrays import batch_sentences, read_column, read_parse, read_words
from ..formats.layouts import Layout
from ..formats.reader import parse_conll
from ..formats.sentence import EMPTY, as_cell
from ..parsers.member import require_tags
from ..types import Parse, Words
from .model_files import ModelFiles

_MAX_MESSAGE_LENGTH = 400
_STATE_VERSION = 2
"""A wrapper that was saved with version 1 gives its tool the input's columns unchanged."""


class Wrapper(ABC):
    """A member whose model is a set of files for a third-party parser, loaded on first use.

    Args:
        use_tags: Whether the parser receives the input's tags, which are then required.
    """

    def __init__(self, *, use_tags: bool) -> None:
        self.use_tags = use_tags
        self._files: ModelFiles | None = None
        self._loaded: dict[str, Any] = {}
        self._lock = threading.RLock()
        self._state_version = _STATE_VERSION

    @abstractmethod
    def find_files(self) -> ModelFiles:
        """Read the model's files from the configured location."""

    @abstractmethod
    def run_parser(self, words: Words) -> Parse:
        """Return the wrapped parser's parse of `words`."""

    @property
    def files(self) -> ModelFiles:
        """The model's files: the stored ones, or else those that `find_files` reads."""
        with self._lock:
            if self._files is None:
                with convert_library_errors("read the model", OSError):
                    self._files = self.find_files()
            return self._files

    @property
    def adapts_columns(self) -> bool:
        """Whether XPOS, LEMMA and FEATS that the input lacks are filled in or reported."""
        return self.use_tags and self._state_version > 1

    def load_once[Value](self, key: str, load: Callable[[], Value]) -> Value:
        """Return `load()`, which is called once for each `key`, even by concurrent threads."""
        with self._lock:
            if key not in self._loaded:
                self._loaded[key] = load()
            return self._loaded[key]

    def set_files(self, files: ModelFiles, state_version: int = _STATE_VERSION) -> None:
        """Replace the model with `files`, and discard what was loaded from the previous one."""
        with self._lock:
            self._files, self._loaded, self._state_version = files, {}, state_version

    def parse(self, words: Words) -> Parse:
        """Return the parse of `words`. With `use_tags`, raise `InputError` if one lacks UPOS."""
        if self.use_tags:
            require_tags(words, "The parser reads tags (use_tags)")
        return self.run_parser(words)

    def to_state(self) -> dict[str, Any]:
        """Return the model's files and the state version, for serialization."""
        return {"version": self._state_version, "files": self.files}

    def from_state(self, state: dict[str, Any]) -> None:
        """Restore the model from `state`, a result of `to_state`."""
        version = state["version"]
        if version not in range(1, _STATE_VERSION + 1):
            raise InputError(
                f"The wrapper's state has version {version}, and this release of spacy_ensemble "
                f"reads versions up to {_STATE_VERSION}. Upgrade spacy_ensemble."
            )
        self.set_files(dict(state["files"]), version)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_loaded": {}, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())


@contextmanager
def convert_library_errors(action: str, error_type: type[Exception] = Exception) -> Iterator[None]:
    """Raise an `error_type` from the block as the one-line `InputError` "cannot `action`: ...".

    The block should be one library call that reads the user's data. A damaged model can make a
    library raise any type of exception.
    """
    try:
        yield
    except InputError:
        raise
    except error_type as error:
        message = shorten(str(error), _MAX_MESSAGE_LENGTH, placeholder=" ...")
        raise InputError(f"cannot {action}: {type(error).__name__}: {message}") from error


def read_output(
    lines: Iterable[str], layout: Layout, words: Words, *, include_tags: bool = False
) -> Parse:
    """Return the parse of `words` in `lines`, a wrapped parser's output in `layout`.

    Args:
        include_tags: Also return UPOS and FEATS, if every word has UPOS.

    Raises:
        InputError: If the output is malformed, or does not have exactly the sentences of `words`.
    """
    parses, sentence_count, expected_count = [], 0, len(words.lengths)
    forms = words.forms.map(as_cell).strings()
    for batch in batch_sentences(parse_conll(lines, layout, "the parser's output"), 2000):
        for sentence in batch:
            if sentence_count == expected_count:
                raise sentence.make_error(f"the input has only {expected_count} sentence(s)")
            expected = forms[words.starts[sentence_count] : words.starts[sentence_count + 1]]
            if (actual := sentence.get_column("form")) != expected:
                raise sentence.make_error(
                    f"the sentence {' '.join(actual)[:80]!r} is not {' '.join(expected)[:80]!r}"
                )
            sentence_count += 1
        parse = read_parse(batch, predicted=True)
        if include_tags and not read_column(batch, "upos", True).match_value(EMPTY).any():
            tagged = read_words(batch, predicted=True)
            parse = replace(parse, tags={"upos": tagged.upos, "feats": tagged.feats})
        parses.append(parse)
    if sentence_count < expected_count:
        raise InputError(f"the parser returned {sentence_count} sentence(s) for {expected_count}")
    return Parse.from_parts(parses)
