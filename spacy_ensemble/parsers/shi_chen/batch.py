"""A grammar applied to a batch of words: n-best search, and the scoring of given trees."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...batching import split_into_batches
from ...relations import strip_subtype
from ...types import Column, Floats, Ints, Words
from .grammar import Grammar
from .network import NetworkCosts
from .prefixes import trace_search
from .relabel import build_label_constraints, strip_refinement
from .scorer import Scorer, add_values, compute_headless_values
from .search import BeamWorkspace, SearchModel, run_beam_search
from .trees import Trees
from .weights import BeamHistory

BATCH_WORDS = 2000


class SearchResult(NamedTuple):
    """A sentence's best trees, best first."""

    heads: Ints  # (tree_count, word_count)
    labels: Ints  # (tree_count, word_count): indices into `Grammar.labels`
    scores: Floats  # (tree_count,)


def split_sentence_indices(words: Words) -> list[Ints]:
    """Split the sentence indices of `words` into batches of about `BATCH_WORDS` words."""
    return split_into_batches(np.arange(len(words.lengths)), words.lengths, BATCH_WORDS)


class Batch:
    """A batch of `words`, with the attributes and network costs that `grammar` gives them."""

    def __init__(self, grammar: Grammar, words: Words) -> None:
        # A slice of a large batch keeps all of its strings, and each attribute would map them all.
        lemmas = words.lemmas and Column.of(words.lemmas.strings())
        words = replace(words, forms=Column.of(words.forms.strings()), lemmas=lemmas)
        self.grammar, self.words = grammar, words
        self.tags, self.table = grammar.extract_attributes(words)
        self.costs = NetworkCosts.make_empty()
        if grammar.network:
            plain_labels = list(map(strip_refinement, grammar.labels))
            tagged_words = grammar.guesser.fill_tags(words)
            self.costs = grammar.network.compute_costs(tagged_words, plain_labels)
        levels = grammar.plan.headless_levels
        self.headless_values = compute_headless_values(self._create_scorer(), levels)

    def _create_scorer(self) -> Scorer:
        return Scorer.from_plan(self.grammar.plan, self.grammar.slots, self.table)

    def _compute_coarse_values(self) -> Floats:
        """Return (word_count + 1, weight_count) estimates for the arc of an unattached word."""
        head_gaps, default = self.grammar.head_gaps, self.grammar.head_gaps.get("", [0.0])
        means = np.array([head_gaps.get(tag, default) for tag in self.tags.values])
        values = self.headless_values + means[self.tags.ids]
        if self.grammar.network:
            values = np.column_stack([values, np.outer(self.costs.unattached, [0, 1, 0])])
        return np.pad(values, [(1, 0), (0, 0)])

    def _iter_searches(self, n: int) -> Iterator[tuple[int, SearchResult, BeamWorkspace, int]]:
        """Yield each sentence's start row, trees, workspace and step count."""
        grammar, words = self.grammar, self.words
        coarse = self._compute_coarse_values() @ grammar.weights + grammar.unattached_bias
        constraints = build_label_constraints(words, grammar.labels[:-1])
        workspace = BeamWorkspace.allocate_buffers(n, words.lengths.max(), *constraints, self.costs)
        model = SearchModel(self._create_scorer(), self.costs, grammar.weights, coarse)
        for start, length in zip(words.starts.tolist(), words.lengths, strict=False):
            heads, labels = np.empty((2, n, length), np.int64)
            scores = np.empty(n)
            count, step_count = run_beam_search(workspace, model, start, heads, labels, scores)
            trees = SearchResult(heads[:count], labels[:count], scores[:count])
            yield start, trees, workspace, step_count

    def search_nbest(self, n: int) -> Iterator[SearchResult]:
        """Yield up to `n` best trees for each sentence."""
        return (trees for _, trees, _, _ in self._iter_searches(n))

    def collect_beams(self, n: int, gold: Trees) -> Iterator[BeamHistory]:
        """Yield each sentence's beams of size `n`, with their errors against `gold`.

        The values have one extra column, between those of the functions and those of the network:
        the number of unattached words.
        """
        relations = Column.of(strip_subtype(strip_refinement(x)) for x in self.grammar.labels).ids
        is_gold_label = relations[gold.labels, None] == relations
        coarse = np.insert(self._compute_coarse_values(), len(self.grammar.functions), 1, axis=1)
        model = SearchModel(self._create_scorer(), self.costs, self.grammar.weights, coarse)
        for start, trees, workspace, step_count in self._iter_searches(n):
            rows = slice(start, start + trees.heads.shape[1])
            pushed_words, errors, values = trace_search(
                workspace, model, start, step_count, gold.heads[rows], is_gold_label[rows]
            )
            is_push = pushed_words > 0
            yield BeamHistory(np.bincount(pushed_words)[1:], errors[is_push], values[is_push])

    def compute_feature_values(self, trees: Trees) -> Floats:
        """Return (sentence_count, weight_count) the summed log probabilities of `trees`.

        Their dot product with the weights is the tree's score.
        """
        derivation = trees.derive_moves()
        values = np.zeros((len(self.words.lengths), len(self.grammar.functions)))
        add_values(self._create_scorer(), *trees.extract_events(derivation.moves), values)
        if not self.grammar.network:
            return values
        return np.hstack([values, self.costs.compute_feature_values(trees, derivation)])

    def compute_head_gaps(self, trees: Trees) -> Floats:
        """Return (word_count, function_count) the head's contribution to each arc's values."""
        rows, values = np.arange(len(self.words)), -self.headless_values
        events, _ = trees.extract_events(trees.derive_moves().moves)
        add_values(self._create_scorer(), events[rows], rows, values)
        return values
