"""Running an encoder's taggers, and asking them later for a word's other possible tags."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..types import Column, Floats, Ints, Parse, Tags, Words
from .morphology import MorphologyTagger
from .taggers import Tagger


@dataclass(frozen=True, eq=False)
class TagScorer:
    """An encoder's taggers with their input, from which tags other than the best are computed.

    Attributes:
        morphology: The tagger for UPOS and FEATS.
        other_taggers: The active taggers that read its result. They run after the members' vote.
        get_input: Returns the taggers' input, of shape (any, width).
        rows: (word_count,) each word's row in that input.
        peers: Other encoders' scorers for the same pairs and `rows`, whose logits are averaged in.
    """

    morphology: MorphologyTagger
    other_taggers: Sequence[Tagger]
    get_input: Callable[[], Floats]
    rows: Ints
    peers: Sequence[TagScorer] = ()

    def take(self, rows: Ints) -> TagScorer:
        """Return the scorer for the words at `rows`."""
        return replace(self, rows=self.rows[rows])

    def score_pairs(self, fixed: Column | None) -> Floats:
        """Return (word_count, pair_count) logits, with -inf where the `fixed` UPOS differs."""
        scores = self.morphology.score_pairs(self.get_input().take(self.rows, axis=0), fixed)
        for peer in self.peers:
            scores += peer.morphology.score_pairs(peer.get_input().take(self.rows, axis=0))
        return scores / (1 + len(self.peers))

    def predict_dependent_tags(self, words: Words) -> Tags:
        """Return the columns of `other_taggers`, given the UPOS and FEATS of `words`."""
        X = self.get_input().take(self.rows, axis=0)
        return {k: v for tagger in self.other_taggers for k, v in tagger.predict(X, words).items()}


def update_dependent_tags(source: Parse, tags: Tags, words: Words) -> Tags:
    """Return the columns of `source` other than UPOS and FEATS, predicted again to fit `tags`.

    Args:
        source: A parse of `words` with a `tag_scorer`.
        tags: The final UPOS and FEATS.
        words: The words as the members saw them.
    """
    pair = {name: tags[name] for name in ("upos", "feats")}
    columns = {name: column for name, column in source.tags.items() if name not in pair}
    if not columns:
        return columns
    is_same = np.logical_and(*(source.tags[name].match_column(x) for name, x in pair.items()))
    if len(rows := np.flatnonzero(~is_same)):
        changed_words = words.replace_tags(pair).take(rows, np.array([0, len(rows)]))
        updates = source.tag_scorer.take(rows).predict_dependent_tags(changed_words)
        columns = {name: columns[name].put(rows, x) for name, x in updates.items()}
    return columns
