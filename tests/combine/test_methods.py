"""The combination methods and the estimation of their weights."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_ensemble.combine.candidate_features import CandidateFeatures
from spacy_ensemble.combine.combiner import combine_without_confidence
from spacy_ensemble.combine.methods import compute_majority_vote, find_method
from spacy_ensemble.combine.weights import Weights, fit_conditional_logit
from spacy_ensemble.errors import InputError
from spacy_ensemble.evaluation.scores import AttachmentScorer
from spacy_ensemble.formats.arrays import read_gold, read_parse, read_words
from spacy_ensemble.formats.reader import read_conll
from spacy_ensemble.trees.validity import are_trees
from spacy_ensemble.types import Treebank

from ..helpers import enumerate_trees, is_tree, make_parse, make_words

METHODS = ["vote", "switch", "reparse"]
TREES = {n: np.array(list(enumerate_trees(n))) for n in range(1, 6)}
member_heads_strategy = st.integers(1, 5).flatmap(
    lambda n: st.lists(st.lists(st.integers(0, n), min_size=n, max_size=n), min_size=1, max_size=5)
)


def combine_sentence(method, members, weights=None):
    parses = [make_parse(member) if isinstance(member, list) else member for member in members]
    words = make_words(len(parses[0].heads))
    return combine_without_confidence(
        parses, words, weights or Weights.make_uniform(len(parses)), find_method(method)
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "members",
    [
        [[0, 1], [2, 0], [0, 0]],
        [[2, 3, 0], [0, 1, 2], [3, 1, 0], [2, 0, 1], [2, 0, 2]],
        [[2, 1], [2, 1]],
        [[0] * 1200, list(range(1200))],
    ],
)
def test_conflicting_members_give_tree(method, members):
    assert is_tree(combine_sentence(method, members).heads)


@given(member_heads_strategy, st.sampled_from(METHODS))
def test_result_is_tree_with_root_label_on_root(members, method):
    combined = combine_sentence(method, members)
    assert is_tree(combined.heads)
    assert (combined.deps.match_value("root") == (combined.heads == 0)).all()


@given(member_heads_strategy)
def test_vote_repair_minimizes_changed_heads(members):
    voted = compute_majority_vote(
        [make_parse(heads) for heads in members], Weights.make_uniform(len(members))
    ).heads
    min_changes = (TREES[len(voted)] != voted).sum(axis=1).min()
    assert (combine_sentence("vote", members).heads != voted).sum() == min_changes


@given(member_heads_strategy)
def test_reparse_maximizes_vote_count(members):
    votes = (TREES[len(members[0])][:, None] == np.array(members)).sum(axis=(1, 2))
    assert (combine_sentence("reparse", members).heads == np.array(members)).sum() == votes.max()


def test_com1_counts_head_and_label_jointly():
    first = make_parse([0, 1, 1], ["root", "a", "a"])
    second, third = (
        make_parse([0, 3, 1], ["root", "b", "b"]),
        make_parse([0, 3, 1], ["root", "c", "b"]),
    )
    combined = combine_sentence("vote", [first, second, third])
    assert (combined.heads.tolist(), combined.deps.strings()) == ([0, 1, 1], ["root", "a", "b"])


def test_com2_uses_best_member_if_vote_is_not_tree():
    members = [[0, 1, 2], [2, 0, 1], [0, 0, 1]]
    assert combine_sentence("switch", members).heads.tolist() == members[0]
    assert combine_sentence("vote", members).heads[2] == 1


@pytest.mark.parametrize("method", METHODS)
def test_best_member_breaks_ties(method):
    members = [make_parse([0, 1, 1], ["root", "a", "a"]), make_parse([0, 1, 2], ["root", "b", "b"])]
    uniform = Weights.make_uniform(2)
    for best, weights in (0, uniform), (1, Weights([1, 0], uniform.heads, uniform.labels)):
        combined = combine_sentence(method, members, weights)
        assert combined.heads.tolist() == members[best].heads.tolist()
        assert combined.deps.strings() == members[best].deps.strings()


def test_unknown_method_error_lists_registered_methods():
    with pytest.raises(InputError, match="vote, switch, reparse"):
        find_method("guess")


def test_conditional_logit_recovers_generating_weights():
    rng, weights, word_count = np.random.default_rng(0), np.array([[2.0, 0.5]]), 40_000
    features = CandidateFeatures(
        rng.integers(4, size=(word_count, 2)), rng.random((word_count, 2)) * 2, np.arange(2)
    )
    scores = np.zeros((word_count, 4))
    np.add.at(
        scores,
        (np.arange(word_count)[:, None], features.candidates),
        features.compute_scores(weights),
    )
    targets = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    votes = np.tile([0, 1, 1, 2, 3], (word_count, 1))
    assert fit_conditional_logit(features, targets, votes, np.ones((1, 2)), 1.0) == pytest.approx(
        weights, abs=0.06
    )


def test_duplicates_of_weak_member_do_not_outvote_strong_member():
    rng, words = np.random.default_rng(0), make_words(*[6] * 400)
    gold = make_parse([0, 1, 2, 3, 4, 5] * 400)

    def generate_member_parse(error_rate):
        is_error = (rng.random(len(words)) < error_rate) & (gold.heads > 1)
        return make_parse(np.where(is_error, 1, gold.heads).tolist())

    weak, strong = generate_member_parse(0.4), generate_member_parse(0.05)
    parses = [weak, weak, weak, strong]
    weights = Weights.fit(parses, Treebank(words, gold))
    assert weights.ranking[0] == 3
    assert (
        combine_without_confidence(parses, words, weights, find_method("reparse")).heads
        == strong.heads
    ).all()


@pytest.mark.parametrize(
    ("split", "com1", "non_tree_count", "com2"),
    [("dev", 88.64, 3, 88.57), ("test", 89.51, 8, 89.73)],
)
def test_com1_and_com2_scores_on_real_parser_outputs(
    data_directory, split, com1, non_tree_count, com2
):
    gold = list(
        read_conll(data_directory / "treebanks" / "it_partut" / f"it_partut-ud-{split}.conllu")
    )
    names = f"mate-{split}.conll09", f"udpipe-{split}.conllu", f"malt-eager-{split}.conll"
    parses = [
        read_parse(list(read_conll(data_directory / "parser-outputs" / n)), predicted=True)
        for n in names
    ]
    words, weights = read_words(gold), Weights.make_uniform(3)

    def compute_las(parse):
        return 100 * AttachmentScorer().add_batch(read_gold(gold), parse).compute_scores()["las"]

    voted = compute_majority_vote(parses, weights)
    assert round(compute_las(voted), 2) == com1
    assert (~are_trees(voted.heads, words.starts)).sum() == non_tree_count
    switched = combine_without_confidence(parses, words, weights, find_method("switch"))
    assert compute_las(switched) == pytest.approx(
        com2, abs=0.06
    )  # MATE's one non-tree is repaired.
