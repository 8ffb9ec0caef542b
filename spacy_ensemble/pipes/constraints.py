"""Converting the arcs and tags that a user fixed on tokens to constraints on words."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from ..combine.constraints import (
    find_constraint_conflicts,
    find_unknown_labels,
    normalize_constraints,
)
from ..errors import InputError
from ..types import ABSENT, Column, Parse, Words
from .doc_reader import DocBatch


def with_fixed_arcs(
    words: Words, unconstrained: Parse, doc_batch: DocBatch, known_labels: Collection[str]
) -> Words:
    """Return `words` with `fixed` and `fixed_upos` set from their tokens' constraints.

    Args:
        words: The words of `doc_batch`.
        unconstrained: Their parse without constraints, which supplies the arcs within multiword
            tokens.
        doc_batch: The tokens.
        known_labels: The members' labels.

    Raises:
        InputError: If a label is unknown, or no tree has all the arcs.
    """
    tokens, token_of_word = doc_batch.tokens, doc_batch.token_of_word
    anchors = np.zeros(len(tokens), np.int64)
    anchors[tokens.rows] = doc_batch.find_anchor_words(unconstrained.heads)
    heads, deps = np.full(len(words), -1), [ABSENT] * len(words)
    for token, (head, dep) in tokens.fixed.items():
        endpoints = [token] if head is None else [token, head]
        arc_text = " ← ".join(repr(tokens.forms.values[tokens.forms.ids[end]]) for end in endpoints)
        if tokens.is_whitespace[endpoints].any():
            raise InputError(f"The fixed arc {arc_text} cannot be in a tree: it has whitespace.")
        sentence_offset, labeled_word = words.sentence_offsets[anchors[token]], anchors[token]
        if head is not None:
            if words.sentence_offsets[anchors[head]] != sentence_offset:
                raise InputError(
                    f"The fixed arc {arc_text} cannot be in a tree: it joins sentences."
                )
            rows = np.arange(doc_batch.word_starts[token], doc_batch.word_starts[token + 1])
            is_internal = (unconstrained.heads[rows] > 0) & (
                token_of_word[sentence_offset + unconstrained.heads[rows] - 1] == token
            )
            heads[rows] = np.where(
                is_internal, unconstrained.heads[rows], anchors[head] - sentence_offset + 1
            )
            if head == token:
                heads[labeled_word] = 0
            else:
                labeled_word = rows[is_internal.argmin()]
        deps[labeled_word] = "root" if dep == "ROOT" else dep or ABSENT
    fixed = normalize_constraints(Parse(heads, Column.of(deps)))
    for row, cause in find_unknown_labels(fixed, known_labels):
        raise InputError(f"For {words.forms.values[words.forms.ids[row]]!r}, {cause}.")
    for _, cause in find_constraint_conflicts(words, fixed):
        raise InputError(f"No tree is possible, because {cause}.")
    tags = {anchors[token]: tag for token, tag in tokens.fixed_pos.items()}
    fixed_upos = Column.of(tags.get(row, ABSENT) for row in range(len(words))) if tags else None
    words = replace(words, fixed=fixed, fixed_upos=fixed_upos)
    return _release_tags(words, unconstrained, doc_batch)


def _release_tags(words: Words, unconstrained: Parse, doc_batch: DocBatch) -> Words:
    """Let the result overwrite tags that contradict `fixed_upos`, or that an earlier parse set.

    A word has tags from an earlier parse if its sentence has a record, and they are those of
    `unconstrained`. They are released only in sentences with constraints.

    Returns:
        `words` without the earlier parse's tags. The tokens' `tag_keys` are set to 0 in place.
    """
    tokens, token_of_word = doc_batch.tokens, doc_batch.token_of_word
    sentence_starts = doc_batch.bounds[
        doc_batch.bounds.searchsorted(list(tokens.fixed), "right") - 1
    ]
    word_sentences = doc_batch.bounds[doc_batch.bounds.searchsorted(token_of_word, "right") - 1]
    is_stale = np.isin(word_sentences, list(doc_batch.records.keys() & sentence_starts.tolist()))
    absent = Column.make_absent(len(words))
    predicted = unconstrained.tags if unconstrained.tag_scorer is not None else {}
    for name, column in predicted.items():
        is_stale &= column.match_column(words.tags.get(name, absent))
    is_released = is_stale
    if (fixed := words.fixed_upos) is not None:
        is_released = is_stale | ~(fixed.match_value(ABSENT) | fixed.match_column(words.upos))
        tokens.tag_keys["upos"][list(tokens.fixed_pos)] = 0
    for name in predicted:
        tokens.tag_keys[name][token_of_word[is_released]] = 0
    return words.replace_tags(
        {x: absent.where(is_stale, words.tags.get(x, absent)) for x in predicted}
    )
