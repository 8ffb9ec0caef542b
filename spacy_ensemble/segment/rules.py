"""Rules that split a multiword token into its words, learned from examples.

A rule rewrites the token's affixes and keeps its stem, so the rule learned from "darglielo" also
splits "dirglielo". Contractions such as "della" and "au" have no stem, and match only themselves.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np

from ..layers.features import normalize_form
from ..types import Ints

MAX_CANDIDATE_RULES = 4
"""The maximum number of rules that are scored for one token."""
_MIN_LEARNED_STEM_LENGTH = 3
_MIN_MATCHED_STEM_LENGTH = 2
_MIN_CONTRACTION_COUNT = 5  # A rule this frequent, always with one stem, is a contraction.
_MAX_CACHED_TOKENS = 50_000
_NO_CANDIDATES = array("q", [-1] * MAX_CANDIDATE_RULES).tobytes()


class SplitRule(NamedTuple):
    """Rewrites `prefix + stem + suffix` as the words `*before, stem.join(around), *after`.

    For a contraction, `around` is empty: the token is `prefix`, and its words are `before`.
    """

    prefix: str
    suffix: str
    before: tuple[str, ...]
    around: tuple[str, ...]
    after: tuple[str, ...]

    @classmethod
    def from_contraction(cls, token: str, words: Sequence[str]) -> SplitRule:
        """Return the rule that splits only `token`, into `words`."""
        return cls(token, "", tuple(words), (), ())

    @classmethod
    def from_example(cls, token: str, words: tuple[str, ...], host_index: int) -> SplitRule:
        """Return the rule from normalized `token` to `words`. `words[host_index]` has the stem."""
        host = words[host_index]
        token_start, host_start, length = SequenceMatcher(None, token, host).find_longest_match()
        if length < _MIN_LEARNED_STEM_LENGTH or length == len(token):
            return cls.from_contraction(token, words)
        prefix, suffix = token[:token_start], token[token_start + length :]
        around = host[:host_start], host[host_start + length :]
        return cls(prefix, suffix, words[:host_index], around, words[host_index + 1 :])

    def apply(self, token: str) -> tuple[str, ...]:
        """Return the words of `token`, in upper case or capitalized if `token` is."""
        words = list(self.before)
        if self.around:
            form = token if len(normalize_form(token)) == len(token) else normalize_form(token)
            stem = form[len(self.prefix) : len(form) - len(self.suffix)]
            words += [stem.join(self.around), *self.after]
        if token.isupper():
            return tuple(word.upper() for word in words)
        if token[0].isupper():
            words[0] = words[0][:1].upper() + words[0][1:]
        return tuple(words)


def _group_by_character(affixes: Iterable[str], index: int) -> dict[str, tuple[str, ...]]:
    groups: dict[str, tuple[str, ...]] = defaultdict(tuple)
    for affix in affixes:
        groups[affix[index]] += (affix,)
    return groups


class SplitRules:
    """A list of `rules`, indexed by the tokens and affixes that they match."""

    def __init__(self, rules: Sequence[SplitRule] = ()) -> None:
        self.rules = list(rules)
        self._rows_by_token: dict[str, bytes] = {}
        self._by_token: dict[str, list[int]] = defaultdict(list)
        self._by_affixes: dict[tuple[str, str], list[int]] = defaultdict(list)
        for rule_id, rule in enumerate(self.rules):
            if rule.around:
                self._by_affixes[rule.prefix, rule.suffix].append(rule_id)
            else:
                self._by_token[rule.prefix].append(rule_id)
        # By a token's last character, the (prefix, suffix) lengths to try, in descending total.
        lengths: dict[str, set[tuple[int, int]]] = {"": set()}
        for prefix, suffix in self._by_affixes:
            lengths.setdefault(suffix[-1:], set()).add((len(prefix), len(suffix)))
        self._affix_lengths = {
            character: sorted(pairs | lengths[""], key=lambda pair: (-sum(pair), pair))
            for character, pairs in lengths.items()
        }
        affixes = self._by_affixes.keys()
        self._suffixes = _group_by_character({suffix for _, suffix in affixes if suffix}, -1)
        self._prefixes = _group_by_character({x for x, suffix in affixes if not suffix}, 0)

    @classmethod
    def from_examples(cls, examples: Iterable[tuple[str, Sequence[str]]]) -> SplitRules:
        """Learn rules from the (token, words) pairs `examples`, in descending frequency."""
        counts = Counter(
            (normalize_form(token), tuple(map(normalize_form, words))) for token, words in examples
        )
        examples_by_rule: dict[SplitRule, list[tuple[str, tuple[str, ...]]]] = defaultdict(list)
        token_counts = Counter(word for _, words in counts for word in words)
        for token, words in counts:
            # A clitic occurs in many distinct tokens, and its host in few.
            host = min(words, key=lambda word: (token_counts[word], -len(word)))
            rule = SplitRule.from_example(token, words, words.index(host))
            examples_by_rule[rule].append((token, words))
        rule_counts: Counter[SplitRule] = Counter()
        for rule, sources in examples_by_rule.items():
            count = sum(counts[example] for example in sources)
            is_contraction = len(sources) == 1 and count >= _MIN_CONTRACTION_COUNT
            rule_counts[rule.from_contraction(*sources[0]) if is_contraction else rule] += count
        return cls([rule for rule, _ in rule_counts.most_common()])

    def find_candidates(self, tokens: Sequence[str]) -> Ints:
        """Find the rules that match each of `tokens`, most specific first.

        Returns:
            (token_count, MAX_CANDIDATE_RULES) indices into `rules`, padded with -1.
        """
        rows = [self._rows_by_token.get(token) or self._match_token(token) for token in tokens]
        return np.frombuffer(b"".join(rows), np.int64).reshape(-1, MAX_CANDIDATE_RULES)

    def _match_token(self, form: str) -> bytes:
        """Return the row of `find_candidates` for `form` as bytes, and cache it."""
        token = normalize_form(form)
        rule_ids = self._by_token.get(token, [])
        suffixes = self._suffixes.get(token[-1:], ())
        if token.endswith(suffixes) or token.startswith(self._prefixes.get(token[:1], ())):
            lengths = self._affix_lengths.get(token[-1], self._affix_lengths[""])
            for prefix_length, suffix_length in lengths:
                stem_end = len(token) - suffix_length
                if stem_end - prefix_length >= _MIN_MATCHED_STEM_LENGTH:
                    affixes = token[:prefix_length], token[stem_end:]
                    rule_ids = rule_ids + self._by_affixes.get(affixes, [])
        row = array("q", rule_ids).tobytes() + _NO_CANDIDATES
        if len(self._rows_by_token) >= _MAX_CACHED_TOKENS:
            self._rows_by_token.clear()
        self._rows_by_token[form] = row = row[: len(_NO_CANDIDATES)]
        return row
