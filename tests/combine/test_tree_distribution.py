"""N-best lists, fixed arcs and confidence, on synthetic parses."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_ensemble.combine.combiner import Combiner, build_tree_distribution
from spacy_ensemble.combine.confidence import fit_logistic_regression
from spacy_ensemble.combine.constraints import find_constraint_conflicts
from spacy_ensemble.combine.methods import find_method
from spacy_ensemble.evaluation.calibration import compute_calibration_metrics
from spacy_ensemble.trees.spanning import build_score_matrix
from spacy_ensemble.types import Column, Options, Parse, Treebank

from ..helpers import enumerate_trees, is_tree, make_parse, make_words, tree_strategy


def generate_member_parses(seed, length, count=3):
    rng = np.random.default_rng(seed)
    parses = []
    for _ in range(count):
        heads = [rng.choice([h for h in range(length + 1) if h != w + 1]) for w in range(length)]
        parses.append(
            make_parse(heads, [rng.choice(["a", "a:x", "b"]) if h else "root" for h in heads])
        )
    return parses


def iter_nbest_trees(parse, start=0, end=None):
    """Yield (heads, labels, probability) for the n-best list of the sentence at `start:end`."""
    for probability, changes in parse.nbest[start]:
        heads, deps = parse.heads[start:end].tolist(), parse.deps.strings()[start:end]
        for word, head, dep in changes:
            heads[word], deps[word] = head, dep
        yield tuple(heads), tuple(deps), probability


@given(st.integers(0, 10**6), st.integers(1, 4), st.sampled_from([1, 5, 1000]))
def test_nbest_matches_enumeration(seed, length, k):
    members, words, combiner = (
        generate_member_parses(seed, length),
        make_words(length),
        Combiner.make_uniform(3),
    )
    distribution = build_tree_distribution(members, words, combiner.weights)
    matrix, odds = (
        build_score_matrix(distribution.candidates, distribution.scores, distribution.fixed),
        {},
    )
    for heads in enumerate_trees(length):
        names, ids, scores = distribution.score_labels(np.array(heads))
        options = [
            [
                (names[i], s - row_scores[0])
                for i, s in zip(row, row_scores, strict=True)
                if s > -np.inf
            ]
            for row, row_scores in zip(ids, scores, strict=True)
        ]
        for labels in itertools.product(*options):
            score = matrix[range(1, length + 1), heads].sum() + sum(s for _, s in labels)
            odds[heads, tuple(name for name, _ in labels)] = np.exp(score)
    total = sum(odds.values())
    parse = combiner.combine_parses(members, words, nbest=k)
    trees = list(iter_nbest_trees(parse))
    assert parse.nbest[0][0][1] == []
    assert len({tree[:2] for tree in trees}) == len(trees) == min(k, len(odds))
    assert [p for *_, p in trees] == pytest.approx([odds[tree[:2]] / total for tree in trees])
    assert [p * total for *_, p in trees] == pytest.approx(sorted(odds.values())[::-1][:k])


def test_nbest_of_split_sentence_has_distinct_trees():
    members = [make_parse([*range(1100), 0, 1]), make_parse([0, *[1] * 1099, 2, 0])]
    parse = Combiner.make_uniform(2).combine_parses(members, make_words(1100, 2), nbest=4)
    for start, end, count in (0, 1100, 4), (1100, None, 2):
        trees = list(iter_nbest_trees(parse, start, end))
        assert len({tree[:2] for tree in trees}) == count
        assert all(is_tree(heads) for heads, _, _ in trees)
    assert parse.calibrated.tree[0] == 0 < parse.calibrated.tree[-1]


@given(tree_strategy(7), st.integers(0, 10**6), st.sampled_from(["vote", "switch", "reparse"]))
def test_fixed_arcs_are_in_every_tree(heads, seed, method):
    is_fixed = np.random.default_rng(seed).random(len(heads)) < 0.4
    fixed = Parse(np.where(is_fixed, heads, -1), Column.of("custom" if x else "" for x in is_fixed))
    words = replace(make_words(len(heads)), fixed=fixed)
    assert not list(find_constraint_conflicts(words, fixed))
    members = generate_member_parses(seed, len(heads))
    parse = Combiner.make_uniform(3).combine_parses(members, words, find_method(method), nbest=5)
    for actual_heads, deps, _ in [(parse.heads, parse.deps.strings(), 1), *iter_nbest_trees(parse)]:
        assert is_tree(list(actual_heads))
        assert (np.array(actual_heads) == heads)[is_fixed].all()
        assert ((np.array(deps) == "custom") == is_fixed).all()
    assert (parse.calibrated.dep[is_fixed] == 1).all()


@pytest.mark.parametrize(
    ("heads", "cause"),
    [
        ([2, 1, -1], "cycle: 1 'w0' ← 2 'w1', 2 'w1' ← 1 'w0'"),
        ([-1, 2, -1], "cycle: 2 'w1' ← 2 'w1'"),
        ([0, -1, 0], "several roots: 1 'w0' ← root, 3 'w2' ← root"),
    ],
)
def test_constraint_conflict_message_names_arcs(heads, cause):
    assert (
        cause
        in next(
            find_constraint_conflicts(make_words(3), Parse(np.array(heads), Column.make_absent(3)))
        )[1]
    )


def test_label_disagreement_lowers_dep_confidence_only():
    members = [make_parse([0, 1, 1], ["root", "obj", x]) for x in ("obl", "obl", "nmod")]
    head, dep, tree = Combiner.make_uniform(3).combine_parses(members, make_words(3)).calibrated
    assert head[2] == pytest.approx(head[1], abs=0.02)
    assert tree[0] <= dep[2] < dep[1] <= head[1] < 1


def test_votes_are_calibrated_on_held_out_sentences():
    def generate_sample(seed):
        rng, gold = np.random.default_rng(seed), np.tile(np.arange(8), 600)
        is_ambiguous = rng.random(len(gold)) < 0.3
        error_masks = [rng.random(len(gold)) < np.where(is_ambiguous, 0.5, 0.02) for _ in range(3)]
        members = [
            make_parse(np.where(x, rng.integers(0, 9, len(gold)), gold).tolist())
            for x in error_masks
        ]
        return members, Treebank(make_words(*[8] * 600), make_parse(gold.tolist()))

    combiner, (members, test) = Combiner.fit(*generate_sample(0)), generate_sample(1)
    parse = Combiner.from_state(combiner.to_state()).combine_parses(members, test.words)
    is_correct = parse.heads == test.gold.heads
    scores = compute_calibration_metrics(parse.calibrated.head, is_correct)
    assert scores["calibration_error"] < 0.02 and scores["auc"] > 0.9
    assert parse.calibrated.tree.mean() == pytest.approx(
        is_correct.reshape(-1, 8).all(1).mean(), abs=0.05
    )


def test_logistic_regression_reaches_zero_gradient():
    rng = np.random.default_rng(0)
    X, prior = rng.normal(size=(200, 3)), np.array([5.0, 0, -5])
    targets = X[:, 1] + rng.normal(size=200) > 0
    w = fit_logistic_regression(X, targets, prior, 2.0)
    assert X.T @ (1 / (1 + np.exp(-X @ w)) - targets) + 2 * (w - prior) == pytest.approx(
        0, abs=0.01
    )


@given(st.lists(st.tuples(st.sampled_from([0.05, 0.5, 0.55, 1.0]), st.booleans()), min_size=1))
def test_calibration_metrics_match_their_definitions(words):
    scores = compute_calibration_metrics(*map(np.array, zip(*words, strict=True)))
    pairs = [(a > b) + (a == b) / 2 for a, x in words if x for b, y in words if not y]
    assert scores["auc"] == (pytest.approx(np.mean(pairs)) if pairs else None)
    gaps = [
        sum(p - is_correct for p, is_correct in words if p in bin_values)
        for bin_values in ([0.05], [0.5, 0.55], [1])
    ]
    assert scores["calibration_error"] == pytest.approx(sum(map(abs, gaps)) / len(words))


def test_unlikely_subtypes_do_not_outweigh_likely_relation():
    options = Options(np.array([[0, 0, 0], [1, 2, 3]]), np.float32([[1, 0, 0], [0.7, 0.2, 0.1]]))
    deps = Column(["root", "cop", "aux", "aux:pass"], np.array([0, 1]))
    member = Parse(np.array([0, 1]), deps, dep_options=options)
    assert Combiner.make_uniform(1).combine_parses([member], make_words(2)).deps.strings() == [
        "root",
        "cop",
    ]
