"""One choice of UPOS and FEATS for several encoders, by their mean logits."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..types import ABSENT, Parse, Words

_MIN_MARGIN = 3.0  # With this gap between its two best logits, the first encoder decides alone.
_CHUNK_WORDS = 2000  # Their scores stay in the CPU cache.


def pool_tags(parses: Mapping[str, Parse], words: Words) -> dict[str, Parse]:
    """Return `parses` with common tags. The first scores every word, and the others only a few.

    Args:
        parses: By name, parses of `words` that have a `tag_scorer` for the same pairs, and no tags.
        words: The sentences.
    """
    first, *peers = (parse.tag_scorer for parse in parses.values())
    scorer, X = replace(first, peers=peers), first.get_input()
    ids, margins = np.empty(len(X), np.int64), np.empty(len(X), np.float32)
    for start in range(0, len(X), _CHUNK_WORDS):
        chunk = slice(start, start + _CHUNK_WORDS)
        scores = first.morphology.score_pairs(X[chunk])
        ids[chunk] = scores.argmax(axis=1)
        best_cells = np.arange(len(scores)), ids[chunk]
        margins[chunk], scores[best_cells] = scores[best_cells], -np.inf
        margins[chunk] -= scores[best_cells[0], scores.argmax(axis=1)]
    tags = {name: column.take(ids[first.rows]) for name, column in first.morphology.pairs.items()}
    is_uncertain = margins[first.rows] < _MIN_MARGIN
    if words.fixed_upos is not None:
        is_uncertain |= ~words.fixed_upos.match_value(ABSENT)
    if len(rows := np.flatnonzero(is_uncertain)):
        fixed = words.fixed_upos and words.fixed_upos.take(rows)
        updates = first.morphology.choose_pairs(scorer.take(rows).score_pairs(fixed), fixed)
        tags = {name: column.put(rows, updates[name]) for name, column in tags.items()}
    return {name: replace(parse, tags=tags, tag_scorer=scorer) for name, parse in parses.items()}
