"""Auxiliary losses on an encoder's first output. They improve it, and cost nothing in inference.

Each direction predicts the class of the word that it will read next (Rei 2017), and the two
together predict each word's role: its label, and the side on which its head lies.
"""

from collections import Counter

import numpy as np

from ..layers.base_encoder import Encoder
from ..layers.linear import build_linear, resize_linear
from ..layers.softmax import backprop_scorer
from ..layers.weights import build_container
from ..types import Floats, Ints, Treebank, Words

_MAX_FORM_CLASSES = _MAX_ENDING_CLASSES = 150
_ROLE_WEIGHT = 0.5


def _list_class_candidates(words: Words) -> list[tuple[str, str]]:
    """Return each word's form, and its ending: the UPOS with the last letter."""
    pairs = zip(words.forms.strings(), words.upos.strings(), strict=True)
    return [(form, f"{upos}\t{form[-1:]}") for form, upos in pairs]


class AuxiliaryLosses:
    """The scorers for the auxiliary losses on `encoder`.

    Attributes:
        model: The container of the scorers.
        word_classes: The most frequent forms, then the most frequent endings of other words.
    """

    def __init__(self, encoder: Encoder) -> None:
        names = ["next", "previous", "role"] if encoder.predict_neighbours else ["role"]
        self.model = build_container("side", [build_linear(name) for name in names])
        self.word_classes: list[str] = []
        self._input_width = encoder.get_dim("nO")

    def initialize(self, words: Words, label_count: int) -> None:
        """Collect the classes of `words`, and initialize the scorers for `label_count` labels."""
        candidates = _list_class_candidates(words)
        forms = dict(Counter(form for form, _ in candidates).most_common(_MAX_FORM_CLASSES))
        endings = Counter(ending for form, ending in candidates if form not in forms)
        self.word_classes = [*forms, *dict(endings.most_common(_MAX_ENDING_CLASSES))]
        *neighbour_scorers, role_scorer = self.model.layers
        for scorer in neighbour_scorers:  # Two more classes: other word, and sentence boundary.
            resize_linear(scorer, self._input_width // 2, len(self.word_classes) + 2)
        resize_linear(role_scorer, self._input_width, 2 * label_count)

    def backprop(
        self, X: Floats, batch: Treebank, label_ids: Ints, weight: float
    ) -> tuple[float, Floats]:
        """Accumulate the scorers' gradients. Return the mean loss, and the gradient for `X`.

        Args:
            X: (word_count, width) the encoder's first output, with the forward direction left.
            batch: The sentences that `X` encodes.
            label_ids: (word_count,) each word's label, or -1 if it is unknown.
            weight: A factor for the loss and the gradients.
        """
        words, gold = batch
        class_ids = {name: i for i, name in enumerate(self.word_classes)}
        other_id, boundary_id = len(self.word_classes), len(self.word_classes) + 1
        candidates = _list_class_candidates(words)
        ids = np.array([class_ids.get(x, class_ids.get(end, other_id)) for x, end in candidates])
        is_start, half = words.positions == 1, X.shape[1] // 2
        tasks = {
            "next": (slice(half), np.roll(np.where(is_start, boundary_id, ids), -1), 1.0),
            "previous": (slice(half, None), np.where(is_start, boundary_id, np.roll(ids, 1)), 1.0),
            "role": (slice(None), 2 * label_ids + (gold.heads > words.positions), _ROLE_WEIGHT),
        }
        total_loss, dX = 0.0, np.zeros_like(X)
        for scorer in self.model.layers:
            columns, targets, factor = tasks[scorer.name]
            loss, gradient = backprop_scorer(scorer, X[:, columns], targets, weight=weight * factor)
            total_loss += loss
            dX[:, columns] += gradient
        return total_loss, dX
