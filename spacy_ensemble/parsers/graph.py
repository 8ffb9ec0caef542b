"""The second-order graph-based parser: MATE's family (Carreras 2007; Bohnet 2010)."""

import numpy as np
from thinc.api import Model

from ..layers.arcs import build_arc_scorer
from ..trees.spanning import decode_mst
from ..types import Floats, Ints, Options, Words
from .neural import NeuralParser, build_parser_network


def build_graph_network(
    encoder: Model, arc_width: int = 96, label_width: int = 96, rank: int = 24, rounds: int = 2
) -> Model:
    """Return the network of a `GraphParser`.

    Args:
        encoder: An `Encoder` or an `UpperEncoder`.
        arc_width: The size of the dependent and head projections.
        label_width: The size of the label scorer's hidden layer.
        rank: The rank of the sibling and grandparent factors.
        rounds: The number of mean-field iterations. With 0, there are no such factors.
    """
    arc_scorer = build_arc_scorer(arc_width, rank=rank, rounds=rounds)
    return build_parser_network(encoder, label_width, arc_scorer)


class GraphParser(NeuralParser):
    """Decodes the best non-projective tree under the mean-field arc probabilities."""

    def find_heads(
        self, X: Floats, words: Words, arcs: Floats, options: Options
    ) -> tuple[Ints, Floats]:
        heads = decode_mst(options.values, options.compute_log_scores(), words.starts)
        return heads, arcs[np.arange(len(heads)), heads]
