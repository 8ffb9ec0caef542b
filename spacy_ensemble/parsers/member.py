"""The protocols that members implement, and the function that runs one."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol, runtime_checkable

import numpy as np
from thinc.api import Model

from ..batching import join_split_parse, split_long_sentences
from ..errors import InputError
from ..layers.dropout import Dropout
from ..types import ABSENT, Parse, Treebank, Words


@runtime_checkable
class Member(Protocol):
    """Anything that maps words to a parse. Its sentences need not be trees."""

    def parse(self, words: Words) -> Parse:
        """Return a head and a label for each of `words`."""


@runtime_checkable
class LabelledMember(Protocol):
    """A member that lists the labels that it can predict, with the root's label first."""

    @property
    def labels(self) -> Sequence[str]:
        """The labels, with the root's first."""


@runtime_checkable
class LabelLoader(Protocol):
    """A member that must load its model to list its labels."""

    def load_labels(self) -> Collection[str]:
        """Return the labels that the member can predict."""


@runtime_checkable
class TagReader(Protocol):
    """A member that needs the input's tags if `use_tags` is set."""

    use_tags: bool


@runtime_checkable
class BatchSizeMember(Protocol):
    """A member with a high fixed cost per call, which requests batches of `batch_words` words."""

    batch_words: int


@runtime_checkable
class Serializable(Protocol):
    """A member, or the segmenter, that is saved with its pipeline as MessagePack data."""

    def to_state(self) -> dict[str, Any]:
        """Return everything that was learned, as MessagePack data."""

    def from_state(self, state: dict[str, Any]) -> None:
        """Restore a `state` that `to_state` returned."""


@runtime_checkable
class OfflineTrainable(Protocol):
    """A member that learns from the whole treebank when its pipeline is initialized."""

    def train(self, treebank: Treebank) -> None:
        """Train on `treebank`."""


@runtime_checkable
class GradientTrainable(Serializable, Protocol):
    """A member, or the segmenter, that learns batch by batch."""

    model: Model

    def initialize(self, data: Any) -> None:
        """Collect the inventories of the training `data`, and initialize the weights randomly."""

    def backprop(self, batch: Any, dropout: Dropout) -> float:
        """Accumulate the gradient of the mean loss of `batch` under `dropout`. Return the loss."""

    def compute_accuracy(self, data: Any) -> float:
        """Return the score on held-out `data`, from 0 to 1, which selects the best checkpoint."""


@contextmanager
def prefix_member_errors(name: str) -> Iterator[None]:
    """Prefix an `InputError` with the member's `name`. Other errors keep their traceback."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Member {name!r}: {error}") from None
    except Exception as error:
        error.add_note(f"Raised in member {name!r}.")
        raise


def require_tags(words: Words, reason: str) -> None:
    """Raise an `InputError` that starts with `reason` if any of `words` has no UPOS tag."""
    if (is_untagged := words.upos.match_value(ABSENT)).any():
        row = is_untagged.argmax()
        context = words.forms.take(np.arange(words.sentence_offsets[row], row + 1)[-8:]).strings()
        raise InputError(
            f"{reason}, so every word needs a UPOS tag, but {context[-1]!r} has none "
            f"(in {' '.join(context)!r}). Use tagged input, or add a tagger before the parser."
        )


def run_member(member: Member, words: Words) -> Parse:
    """Return the parse of `words` by `member`, splitting sentences that are too long.

    Raises:
        InputError: The member returned a parse of the wrong length, or a head out of range.
    """
    pieces = split_long_sentences(words)
    parse = member.parse(pieces)
    heads, lengths = parse.heads, pieces.sentence_lengths
    if not len(heads) == len(parse.deps) == len(words) or ((heads < 0) | (heads > lengths)).any():
        raise InputError(
            f"{type(member).__name__}.parse must give each word a label, and a head that is 0 or "
            f"the number of a word in its sentence."
        )
    return join_split_parse(parse, words, pieces)
