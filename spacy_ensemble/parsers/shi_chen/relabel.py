"""Refined tags and labels, and the prediction of missing tags. None of them reach the output."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from ...relations import strip_subtype
from ...types import ABSENT, Bools, Column, Ints, Parse, Treebank, Words
from .attributes import extract_form, extract_suffix, join_columns, mask_column
from .chinese import is_de

RELABELLINGS = ("valency", "de")
_SEPARATOR = "\t"  # Separates a label from its refinement. No CoNLL field contains a tab.
_VALENCIES = ("intransitive", "transitive", "clausal")
_COMPLEMENTS = {"obj": 1, "dobj": 1, "iobj": 1, "ccomp": 2, "xcomp": 2}


def _append_refinements(column: Column, refinements: Column) -> Column:
    return join_columns(column, refinements).where(~refinements.match_value(""), column)


def _get_neighbor_upos(words: Words, offset: int) -> Column:
    """Return the UPOS of the word at `offset` from each word, or "" outside its sentence."""
    positions = words.positions + offset
    is_inside = (positions > 0) & (positions <= words.sentence_lengths)
    return mask_column(words.upos.take(np.roll(np.arange(len(words)), -offset)), is_inside)


class Valency:
    """A predictor of whether a verb takes an object, a clause or neither.

    It conditions on the verb's form, and backs off to its suffix and to the next word's UPOS.

    Args:
        counts: For each context key, the count of each valency.
    """

    def __init__(self, counts: dict[str, list[int]]) -> None:
        self.counts = counts

    @classmethod
    def train(cls, treebank: Treebank) -> Valency:
        """Count the valencies of the verbs in `treebank`."""
        counts: dict[str, list[int]] = defaultdict(lambda: [0] * len(_VALENCIES))
        valencies = _extract_valencies(treebank)
        for row, keys in _build_verb_keys(treebank.words):
            for key in keys:
                counts[key][valencies[row]] += 1
        return cls(dict(counts))

    def refine_tags(self, words: Words, training_parse: Parse | None = None) -> Words:
        """Return `words` with each verb's predicted valency added to its XPOS.

        Args:
            words: The sentences.
            training_parse: Their gold parse, if they are the training data. Each verb is then
                predicted from the other verbs alone, so that training sees the same errors as
                parsing.
        """
        left_out = np.zeros((len(words), len(_VALENCIES)), np.int64)
        if training_parse is not None:
            left_out[np.arange(len(words)), _extract_valencies(Treebank(words, training_parse))] = 1
        ids, zero_counts = np.zeros(len(words), np.int64), [0] * len(_VALENCIES)
        for row, keys in _build_verb_keys(words):
            probs, deleted = [0.0] * len(_VALENCIES), left_out[row].tolist()
            for key in keys:
                counts = [
                    a - b for a, b in zip(self.counts.get(key, zero_counts), deleted, strict=True)
                ]
                total = sum(counts) + 2
                probs = [(a + 2 * b) / total for a, b in zip(counts, probs, strict=True)]
            ids[row] = 1 + probs.index(max(probs))
        return replace(words, xpos=_append_refinements(words.xpos, Column(["", *_VALENCIES], ids)))


def _extract_valencies(treebank: Treebank) -> list[int]:
    """Return each word's index into `_VALENCIES`."""
    words, gold = treebank
    label_valencies = np.array([_COMPLEMENTS.get(strip_subtype(x), 0) for x in gold.deps.values])
    valencies, rows = np.zeros(len(words), np.int64), np.flatnonzero(gold.heads)
    head_rows = (words.sentence_offsets + gold.heads - 1)[rows]
    np.maximum.at(valencies, head_rows, label_valencies[gold.deps.ids[rows]])
    return valencies.tolist()


def _build_verb_keys(words: Words) -> list[tuple[int, list[str]]]:
    """Return each verb's row and its context keys, from the most general to the most specific."""
    rows = np.flatnonzero(words.upos.match_value("VERB"))
    suffixes, forms = words.compute_cached(extract_suffix), words.compute_cached(extract_form)
    columns = words.xpos, _get_neighbor_upos(words, 1), suffixes, forms
    values = zip(*(column.take(rows).strings() for column in columns), strict=True)
    return [
        (row, [f"{tag} +{next_upos}", f"{tag} -{suffix}", f"{tag} ={form}"])
        for row, (tag, next_upos, suffix, form) in zip(rows.tolist(), values, strict=True)
    ]


def refine_de_tags(words: Words) -> Words:
    """Return `words` with the UPOS of the previous word added to the XPOS of each 的.

    That word ends the phrase that 的 marks.
    """
    refinements = mask_column(_get_neighbor_upos(words, -1), is_de(words))
    return replace(words, xpos=_append_refinements(words.xpos, refinements))


def refine_de_labels(words: Words, parse: Parse) -> Column:
    """Return the labels of `parse`, with the UPOS of its head added to the label of each 的.

    This distinguishes relative clauses from possessors.
    """
    rows = np.flatnonzero(is_de(words) & (parse.heads > 0))
    heads = words.upos.take((words.sentence_offsets + parse.heads - 1)[rows]).strings()
    labels = parse.deps.strings()
    for row, head in zip(rows, heads, strict=True):
        labels[row] += _SEPARATOR + head
    return Column.of(labels)


def strip_refinement(label: str) -> str:
    """Return `label` without its refinement."""
    return label.partition(_SEPARATOR)[0]


def build_label_constraints(words: Words, labels: list[str]) -> tuple[Ints, Bools]:
    """Build the tables with which the search refines labels as `refine_de_labels` does.

    Args:
        words: The sentences.
        labels: The refined labels by id.

    Returns:
        `roles` (word_count + 1, 2): whether a word is 的, and its row of `allowed` as the head of
        a 的. And `allowed` (upos_count + 1, label_count): the labels that an arc may have. Row 0
        is for all other dependents.
    """
    is_plain = np.array([_SEPARATOR not in label for label in labels])
    allowed = [is_plain]
    for upos in words.upos.values:
        refined = {label for label in labels if label.endswith(_SEPARATOR + upos)}
        is_replaced = np.isin(labels, list(map(strip_refinement, refined)))
        allowed.append(np.isin(labels, list(refined)) | (is_plain & ~is_replaced))
    roles = np.column_stack([is_de(words), words.upos.ids + 1])
    return np.pad(roles, [(1, 0), (0, 0)]), np.array(allowed)


class TagGuesser:
    """A predictor of missing XPOS and FEATS, so that input with only UPOS can be parsed.

    It predicts the most frequent value for the word's form, or else for its suffix, or else for its
    UPOS.

    Args:
        state: For each column, its `known` values and the `guesses` by context key.
    """

    def __init__(self, state: dict[str, Any]) -> None:
        self.state = state

    @classmethod
    def train(cls, words: Words) -> TagGuesser:
        """Count the XPOS and FEATS of `words`."""
        state = {}
        for name in "xpos", "feats":
            values = words.tags[name].strings()
            guesses: dict[str, str] = {}
            for keys in _build_tag_keys(words):
                counts = Counter(zip(keys.strings(), values, strict=True))
                guesses |= dict(pair for pair, _ in reversed(counts.most_common()))
            state[name] = {"known": sorted(set(values)), "guesses": guesses}
        return cls(state)

    def fill_tags(self, words: Words) -> Words:
        """Return `words` with predictions for values that are missing or unseen in training."""
        filled = {}
        for name, statistics in self.state.items():
            column, guesses = words.tags[name], statistics["guesses"]
            if not (is_known := column.get_ids_in(statistics["known"]) >= 0).all():
                predicted = Column.make_absent(len(words))
                for keys in _build_tag_keys(words):
                    has_guess = np.array([key in guesses for key in keys.values])[keys.ids]
                    values = Column.of(guesses.get(key, ABSENT) for key in keys.values)
                    predicted = values.take(keys.ids).where(has_guess, predicted)
                filled[name] = column.where(is_known, predicted)
        return words.replace_tags(filled)


def _build_tag_keys(words: Words) -> list[Column]:
    """Return the context keys of each word, from the most general to the most specific."""
    suffixes = words.compute_cached(extract_suffix).map("-{}".format)
    forms = words.compute_cached(extract_form)
    return [words.upos, join_columns(words.upos, suffixes), join_columns(words.upos, forms)]
