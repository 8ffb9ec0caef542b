"""The guideline rules that one treebank keeps."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches
from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np

from ..relations import UNIVERSAL_TAGS
from ..types import ABSENT, Column, Ints, Parse, Tags, Treebank, Words
from .guidelines import KINDS, RELATIONS, encode_bits, get_relation, list_guideline_rules
from .kernels import RELATION_COLUMN, AnnotatedTrees, count_violations

_MAX_VIOLATION_RATE = 0.001  # Of a relation's arcs. A few violations are annotation errors.
_MAX_NEW_LEMMA_RATE = 0.01
_TAG_BITS = encode_bits(UNIVERSAL_TAGS)
_LEMMA_PROPERTIES = "lemma", "unlisted_auxiliary", "unlisted_copula"
_LEMMA_BITS = encode_bits(_LEMMA_PROPERTIES)
_FEATS_BITS = encode_bits(["negator", "possessive", "no_typo", "no_extpos", "feats"])


class RuleSet:
    """Rules for the tags and trees of a pipeline.

    Args:
        rules: Some of the result of `list_guideline_rules`.
        auxiliaries: The lemmas that an AUX may have, most frequent first. If empty, any is allowed.
        copulas: The same for a word with the relation `cop`.
    """

    def __init__(
        self,
        rules: Iterable[Sequence[str]],
        auxiliaries: Sequence[str] = (),
        copulas: Sequence[str] = (),
    ) -> None:
        self.rules = [tuple(rule) for rule in rules]
        self.auxiliaries, self.copulas = list(auxiliaries), list(copulas)
        # The last row is for labels that are not UD's, which have no rules.
        self._table = np.zeros((len(RELATIONS) + 1, RELATION_COLUMN + 1), np.int64)
        self._table[:-1, RELATION_COLUMN] = 1 << np.arange(len(RELATIONS))
        for relation, kind, value in self.rules:
            cell = RELATIONS.index(relation), list(KINDS).index(kind)
            self._table[cell] |= encode_bits([value], KINDS[kind])
        lists = {"unlisted_auxiliary": self.auxiliaries, "unlisted_copula": self.copulas}
        self._default_lemma_mask = ~encode_bits(k for k, lemmas in lists.items() if not lemmas)
        self._lemma_masks = {
            lemma: self._default_lemma_mask & ~encode_bits(k for k in lists if lemma in lists[k])
            for lemma in [*auxiliaries, *copulas]
        } | dict.fromkeys([ABSENT, "_"], ~_LEMMA_BITS)

    @classmethod
    def learn(cls, treebank: Treebank) -> RuleSet:
        """Return the rules that `treebank` keeps, for the relations that it uses."""
        words, gold = treebank
        relations = gold.deps.map(get_relation)
        lemmas = words.lemmas or Column.make_absent(len(words))
        lemma_lists = [
            _list_closed_class(lemmas.take(np.flatnonzero(mask)).strings())
            for mask in (words.upos.match_value("AUX"), relations.match_value("cop"))
        ]
        trees = cls([], *lemma_lists).encode_trees(words, gold, words.tags)
        arc_counts, kept_rules = Counter(relations.strings()), []
        candidates = [rule for rule in list_guideline_rules() if rule[0] in arc_counts]
        # The rules of different relations are tested in one pass.
        for _, group in groupby(sorted(candidates, key=lambda x: x[1:]), key=lambda x: x[1:]):
            rule_set = cls(group)
            table = rule_set.build_table(gold.deps.values)
            violations, _ = count_violations(trees._replace(table=table))
            counts = np.bincount(relations.ids, violations, len(relations.values))
            kept_rules += [
                rule
                for rule in rule_set.rules
                if counts[relations.values.index(rule[0])]
                <= _MAX_VIOLATION_RATE * arc_counts[rule[0]]
            ]
        return cls(sorted(kept_rules), *lemma_lists)

    def build_table(self, labels: Sequence[str]) -> Ints:
        """Return the `AnnotatedTrees.table` for `labels`."""
        return self._table[_index_relations(tuple(labels))]

    def encode_tags(self, tags: Tags) -> Ints:
        """Return each word's bit set over `PROPERTIES`. An absent tag breaks no rule."""
        upos, feats, lemmas = tags["upos"], tags.get("feats"), tags.get("lemmas")
        bits = _encode_upos_values(tuple(upos.values))[upos.ids]
        if feats is None:
            bits &= ~_FEATS_BITS
        else:
            masks, extpos_bits = _encode_feats_values(tuple(feats.values)).take(feats.ids, axis=1)
            bits = bits & masks | extpos_bits
        if lemmas is None:
            return bits & ~_LEMMA_BITS
        lemma_masks = [self._lemma_masks.get(x, self._default_lemma_mask) for x in lemmas.values]
        return bits & np.array(lemma_masks)[lemmas.ids]

    def encode_trees(self, words: Words, parse: Parse, tags: Tags) -> AnnotatedTrees:
        """Return the `parse` of `words` with `tags`, and these rules, for the kernels."""
        return AnnotatedTrees(
            words.starts,
            np.where(parse.heads > 0, words.sentence_offsets + parse.heads - 1, -1),
            parse.deps.ids.astype(np.int64),
            self.encode_tags(tags),
            self.build_table(parse.deps.values),
        )

    def list_lemma_corrections(self, upos: str, lemma: str) -> tuple[str, str]:
        """Return two lemmas that may suit a word with `upos` better than `lemma`, or repeat it."""
        if upos == "X":
            return ABSENT, lemma
        if upos != "AUX" or lemma == ABSENT:
            return lemma, lemma
        is_listed = lemma in self.auxiliaries
        nearest = [] if is_listed else get_close_matches(lemma[:100], self.auxiliaries, 1, 0)
        return [*nearest, lemma][0], [*self.copulas, lemma][0]

    def to_state(self) -> dict[str, Any]:
        """Return the constructor's arguments as plain data."""
        return {"rules": self.rules, "auxiliaries": self.auxiliaries, "copulas": self.copulas}


def _list_closed_class(lemmas: Collection[str]) -> list[str]:
    """Return the distinct `lemmas` by frequency, or none if new text is likely to have others."""
    counts = Counter(lemma for lemma in lemmas if lemma != ABSENT)
    singleton_count = sum(count == 1 for count in counts.values())
    is_closed = singleton_count <= _MAX_NEW_LEMMA_RATE * counts.total()
    return [lemma for lemma, _ in counts.most_common()] if is_closed else []


@lru_cache(maxsize=16)
def _index_relations(labels: tuple[str, ...]) -> Ints:
    return Column.of(map(get_relation, labels)).get_ids_in(RELATIONS)


def _encode_upos(upos: str) -> int:
    """Return the properties that a word with `upos` has, unless its FEATS or lemma deny them."""
    conditions = {
        "nominal": upos in ("NOUN", "PROPN", "PRON"),
        "not_x": upos not in ("X", ABSENT),
        "negator": upos in ("PART", "ADV"),
        "unlisted_auxiliary": upos == "AUX",
    }
    denied_bits = encode_bits(name for name, is_true in conditions.items() if not is_true)
    return ~_TAG_BITS & ~denied_bits | encode_bits([upos]) & _TAG_BITS


def _encode_feats(feats: str) -> tuple[int, int]:
    """Return a mask of the properties that `feats` permit, and the bit of their ExtPos."""
    values = dict(pair.partition("=")[::2] for pair in feats.split("|"))
    extpos_bit = encode_bits([values.get("ExtPos", ABSENT)]) & _TAG_BITS
    conditions = {
        "negator": values.get("Polarity") == "Neg",
        "possessive": values.get("Poss") == "Yes",
        "no_typo": feats != ABSENT and "Typo" not in values,
        "no_extpos": feats != ABSENT and not extpos_bit,
        "feats": feats not in (ABSENT, "_"),
    }
    denied_bits = encode_bits(name for name, is_true in conditions.items() if not is_true)
    return ~denied_bits & ~(_TAG_BITS if extpos_bit else 0), extpos_bit


@lru_cache(maxsize=16)
def _encode_upos_values(values: tuple[str, ...]) -> Ints:
    return np.array(list(map(_encode_upos, values)), np.int64)


@lru_cache(maxsize=16)
def _encode_feats_values(values: tuple[str, ...]) -> Ints:
    return np.array(list(map(_encode_feats, values)), np.int64).T.copy()
