from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_ensemble.combine.tree_distribution import TreeDistribution
from spacy_ensemble.combine.weights import Weights
from spacy_ensemble.transfer.projection import (
    find_aligned_rows,
    generate_pseudo_labels,
    project_parse,
)
from spacy_ensemble.trees.validity import are_trees
from spacy_ensemble.types import ABSENT, Column, Confidence, Words

from ..helpers import make_parse, make_words, tree_strategy


def make_tagged_parse(heads, deps=None, upos=None, confidence=1.0):
    probabilities = np.full(len(heads), confidence)
    return replace(
        make_parse(heads, deps),
        tags={"upos": Column.of(upos or ["X"] * len(heads))},
        confidence=probabilities,
        calibrated=Confidence(probabilities, probabilities, probabilities),
    )


def make_distribution(*parses):
    """Return a distribution in which each vote for an arc or label scores 8 / len(parses)."""
    scores = np.tile([8 / len(parses), 0.0], (len(parses), 1))
    weights = Weights(list(range(len(parses))), scores, scores, (1.0, 1.0))
    return TreeDistribution(parses, make_words(len(parses[0].heads)), weights)


@st.composite
def alignment_strategy(draw):
    """A translation's heads, and for each word of a sentence a distinct aligned row, or -1."""
    heads = draw(tree_strategy())
    rows = draw(st.permutations([*range(len(heads)), -1, -1]))
    return heads, np.array(rows[: draw(st.integers(1, len(rows)))])


def test_find_aligned_rows_offsets_each_sentence_pair():
    links = [[(0, 2), (1, 0)], [], [(2, 1)]]
    rows = find_aligned_rows(make_words(2, 1, 3), make_words(3, 4, 2), links)
    assert rows.tolist() == [2, 0, -1, -1, -1, 8]


def test_project_parse_copies_arcs_whose_two_ends_are_aligned():
    words = Words.from_forms([["das", "rote", "Auto", "ja"], ["sehr", "gut"]])
    translations = Words.from_forms([["la", "macchina", "rossa"], ["va", "molto", "bene"]])
    parse = make_tagged_parse(
        [2, 0, 2, 0, 3, 1],
        "det root amod root advmod advmod".split(),
        "DET NOUN ADJ VERB ADV ADV".split(),
        confidence=[0.9, 0.8, 0.7, 0.6, 0.5, 0.4],
    )
    actual = project_parse(words, translations, parse, np.array([0, 2, 1, -1, 4, 5]))
    # "ja" is unaligned, and so is "va", the head of the translation of "gut".
    assert actual.heads.tolist() == [3, 3, 0, 0, 2, 0]
    assert actual.confidence.tolist() == [0.9, 0.7, 0.8, 0, 0.5, 0]
    assert actual.deps.take(np.array([0, 1, 2, 4])).strings() == ["det", "amod", "root", "advmod"]
    assert actual.tags["upos"].strings() == ["DET", "ADJ", "NOUN", ABSENT, "ADV", "ADV"]
    assert actual.translated.strings() == ["la", "rossa", "macchina", ABSENT, "molto", "bene"]


@given(alignment_strategy())
def test_project_parse_matches_the_definition(alignment):
    heads, rows = alignment
    parse = make_tagged_parse(heads)
    actual = project_parse(make_words(len(rows)), make_words(len(heads)), parse, rows)
    positions = {0: 0} | {row + 1: i + 1 for i, row in enumerate(rows) if row >= 0}
    expected = [positions.get(heads[row]) if row >= 0 else None for row in rows]
    assert actual.heads.tolist() == [head or 0 for head in expected]
    assert actual.confidence.tolist() == [head is not None for head in expected]


@given(alignment_strategy(), st.data())
def test_pseudo_labels_are_trees_for_any_projection(alignment, data):
    heads, rows = alignment
    words = make_words(len(rows))
    projected = project_parse(words, make_words(len(heads)), make_tagged_parse(heads), rows)
    member_heads = st.lists(st.integers(0, len(rows)), min_size=len(rows), max_size=len(rows))
    parses = [make_tagged_parse(data.draw(member_heads)) for _ in range(2)]
    treebank = generate_pseudo_labels(make_distribution(*parses), parses[0], projected)
    assert are_trees(treebank.gold.heads, words.starts).all()


def test_pseudo_labels_mask_the_arcs_on_which_members_disagree():
    first = make_tagged_parse([0, 1, 1], upos=["VERB", "NOUN", "ADJ"])
    words, gold = generate_pseudo_labels(
        make_distribution(first, make_parse([0, 1, 2])), first, None
    )
    assert gold.heads.tolist() == [0, 1, 1]
    assert gold.loss_mask.tolist() == [True, True, False]
    assert words.upos.strings() == ["VERB", "NOUN", "ADJ"]


@pytest.mark.parametrize(
    ("confidence", "expected"),
    [
        (1.0, (2, "ADJ", True)),  # The odds of the projected head are exp(4) to 1.
        (0.1, (2, "ADJ", False)),  # They are exp(0.4) to 1, a probability of 0.6.
        (0.0, (1, "ADV", False)),
    ],
)
def test_projected_arc_breaks_a_tie_in_proportion_to_its_confidence(confidence, expected):
    first = make_tagged_parse([0, 1, 1], upos=["VERB", "NOUN", "ADV"])
    projected = make_tagged_parse([0, 1, 2], None, ["VERB", "NOUN", "ADJ"], confidence)
    distribution = make_distribution(first, make_parse([0, 1, 2]))
    words, gold = generate_pseudo_labels(distribution, first, projected)
    assert (gold.heads[2], words.upos.strings()[2], gold.loss_mask[2]) == expected


def test_projected_label_breaks_a_tie_but_does_not_override_unanimous_members():
    first = make_tagged_parse([0, 1, 1, 1], ["root", "obj", "obj", "obj"])
    second = make_parse([0, 1, 1, 1], ["root", "nsubj", "obj", "nsubj"])
    projected = make_tagged_parse([0, 1, 1, 2], ["root", *["nsubj"] * 3], ["X", *["NOUN"] * 3])
    words, gold = generate_pseudo_labels(make_distribution(first, second), first, projected)
    assert gold.heads.tolist() == [0, 1, 1, 1]
    assert gold.deps.strings() == ["root", "nsubj", "obj", "obj"]
    assert words.upos.strings() == ["X", "NOUN", "X", "X"]
