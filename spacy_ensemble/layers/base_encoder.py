"""The interface between an encoder of any architecture and the parsers that read it."""

from collections.abc import Callable, Sequence
from typing import Any

from thinc.api import Model

from .embed import Embedding
from .weights import Layer


class Encoder(Layer):
    """A model that maps words to a list of (word_count, width) outputs, with values in [-1, 1].

    The input is `(words, dropout)`. An upper encoder, which has no `embedding`, takes
    `(words, dropout, X)`, where `X` is (word_count, nI), the shared encoder's top output.

    Parsers read the last output. Taggers read the one before it, or the only one. In training,
    the auxiliary losses read the first: with `predict_neighbours`, its left half must not depend
    on later words, nor its right half on earlier ones.

    In training, the outputs have had dropout. The backprop callback takes a gradient for each
    (0.0 if it is unused), and that of an upper encoder returns the gradient for `X`. In inference,
    `dropout` is None, and an output may be uint8 codes, as `Int8Affine` takes them.

    Args:
        forward: Thinc's forward function.
        init: Thinc's init function, which gets the training words as `X`.
        width: The number of columns in each output, and the dimension `nO`.
        embedding: The input layer, or None for an upper encoder. It becomes `layers[0]`.
        layers: The other layers.
        predict_neighbours: Whether training also predicts each word's neighbours.
        **options: The other arguments of `Layer`.
    """

    def __init__(
        self,
        forward: Callable,
        init: Callable,
        width: int,
        embedding: Embedding | None,
        layers: Sequence[Model],
        predict_neighbours: bool = False,
        **options: Any,
    ) -> None:
        layers = [embedding, *layers] if embedding else layers
        dims = {"nI": None, "nO": width}
        super().__init__("encoder", forward, init=init, dims=dims, layers=layers, **options)
        self.embedding, self.predict_neighbours = embedding, predict_neighbours
