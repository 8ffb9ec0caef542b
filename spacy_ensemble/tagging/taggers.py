"""The `Tagger` protocol, and the list of taggers that every encoder gets."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol

from thinc.api import Model

from ..layers.base_encoder import Encoder
from ..types import Floats, Tags, Words
from .lexical import LexicalTagger
from .morphology import MorphologyTagger


class Tagger(Protocol):
    """Predicts tag columns from an encoder's output `X`, of shape (word_count, width).

    Attributes:
        layers: The models that join the parser's network, which updates and stores their weights.
            Those of a disabled tagger have no weights.
        is_active: Whether the tagger has an inventory, and so has columns to predict.
    """

    layers: list[Model]
    is_active: bool

    def initialize(self, words: Words) -> None:
        """Collect the tag inventory from the training `words`, and initialize the weights."""

    def predict(self, X: Floats, words: Words) -> Tags:
        """Return the predicted columns for `words` by name; none if disabled.

        For all but the first tagger, `words` have their final UPOS and FEATS.
        A word's result depends only on its row.
        """

    def backprop(self, X: Floats, words: Words, weight: float) -> tuple[float, Floats | float]:
        """Learn the tags of `words`. Return `weight` times the mean loss, and the gradient for `X`.

        Both are 0.0 if the tagger is disabled.
        """

    def to_state(self) -> dict[str, Any]:
        """Return the inventory as entries for the parser's state, under keys of this tagger."""

    def from_state(self, state: dict[str, Any]) -> None:
        """Restore the inventory from the parser's `state`."""


TAGGER_FACTORIES: list[Callable[[Encoder], Tagger]] = [MorphologyTagger, LexicalTagger]


def disable_lexical_tagger(taggers: Iterable[Tagger]) -> None:
    """Stop the `LexicalTagger` among `taggers` from learning lemmas and XPOS when initialized."""
    for tagger in taggers:
        if isinstance(tagger, LexicalTagger):
            tagger.is_enabled = False
