"""Operations on predicted tag columns that hold for any set of column names."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ..types import ABSENT, Column, Ints, Parse, Tags, Words, merge_column_values
from .scorer import update_dependent_tags

_ALWAYS_REPORTED = "upos", "feats"


def add_member_tags(combined: Parse, parses: Iterable[Parse], words: Words) -> Parse:
    """Return `combined` with the `tag_scorer` and the further columns of one of `parses`.

    That is the first of those with the most taggers, as only one encoder predicts lemmas.
    """
    sources = (parse for parse in parses if parse.tag_scorer is not None)
    source = max(sources, key=lambda parse: len(parse.tag_scorer.other_taggers), default=None)
    if source is None or "feats" not in (tags := combined.tags):
        return combined
    if source.tag_scorer.other_taggers:
        tags = source.tag_scorer.predict_dependent_tags(words.replace_tags(tags)) | tags
    return replace(combined, tags=tags, tag_scorer=source.tag_scorer)


def merge_given_tags(words: Words, parse: Parse, translated: Words) -> Tags:
    """Return the tags of `words`, completed with those of `parse`.

    Where the given UPOS is not the predicted one, `parse.tag_scorer` predicts lemmas and XPOS
    again, from the `translated` words. Other columns stay absent there, for consistency.
    """
    input_tags, predicted = words.tags, parse.tags
    merged = {name: input_tags[name] for name in _ALWAYS_REPORTED}
    if not predicted or all(column.values == [ABSENT] for column in input_tags.values()):
        return merged | predicted
    absent = Column.make_absent(len(words))

    def fill_column(name: str, fallback: Column) -> None:
        column = input_tags.get(name, absent)
        merged[name] = column.where(~column.match_value(ABSENT), fallback)

    fill_column("upos", predicted["upos"])
    has_predicted_upos = merged["upos"].match_column(predicted["upos"])
    for name in predicted.keys() - {"upos"}:
        fill_column(name, predicted[name].where(has_predicted_upos, absent))
    if parse.tag_scorer is not None:
        for name, column in update_dependent_tags(parse, merged, translated).items():
            fill_column(name, column)
    return merged


def apply_fixed_tags(words: Words) -> Words:
    """Return `words` with `fixed_upos` as their UPOS, and without tags given for another UPOS."""
    if (fixed := words.fixed_upos) is None:
        return words
    is_free, absent = fixed.match_value(ABSENT), Column.make_absent(len(words))
    is_kept = is_free | words.upos.match_value(ABSENT) | words.upos.match_column(fixed)
    tags = {name: column.where(is_kept, absent) for name, column in words.tags.items()}
    return words.replace_tags(tags | {"upos": words.upos.where(is_free, fixed)})


def stack_columns(columns: Sequence[Column]) -> tuple[Sequence[str], Ints]:
    """Return the values of all `columns`, and (column_count, word_count) indices into them."""
    values = merge_column_values(columns)
    return values, np.array([column.get_ids_in(values) for column in columns])


def find_plurality(votes: Ints) -> Ints:
    """Return, for `votes` (voter_count, word_count), each word's first voter with a modal vote."""
    return (votes[:, None] == votes).sum(axis=1).argmax(axis=0)


def select_plurality_tags(candidates: Sequence[Tags]) -> Tags:
    """Return each word's most frequent combination of tags.

    Args:
        candidates: Each member's tags, best member first; it breaks ties. Members with no tags
            are skipped, and the columns that all others have are voted on.
    """
    voters = [tags for tags in candidates if tags]
    if all(tags is voters[0] for tags in voters):  # Members of a shared encoder have its tags.
        return voters[0] if voters else {}
    names = [name for name in voters[0] if all(name in tags for tags in voters)]
    stacks = {name: stack_columns([tags[name] for tags in voters]) for name in names}
    combinations = np.zeros_like(stacks["upos"][1])
    for values, ids in stacks.values():
        combinations = combinations * len(values) + ids
    winners = find_plurality(combinations), np.arange(combinations.shape[1])
    return {name: Column(values, ids[winners]) for name, (values, ids) in stacks.items()}
