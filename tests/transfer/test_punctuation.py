from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_ensemble.batching import MAX_SENTENCE_LENGTH
from spacy_ensemble.transfer.punctuation import attach_punctuation, has_ud_punctuation
from spacy_ensemble.trees.validity import are_trees
from spacy_ensemble.types import Treebank, Words

from ..helpers import make_parse, tree_strategy

FORMS = ["w", "w", "w", ",", ".", "(", ")", '"', "``", "''"]


def make_treebank(forms, heads):
    """Return one sentence in which each form that is not alphabetic has the label `punct`."""
    deps = ["dep" if form.isalpha() else "punct" for form in forms]
    return Treebank(Words.from_forms([forms]), make_parse(heads, deps))


@st.composite
def treebank_strategy(draw):
    heads = draw(tree_strategy())
    return make_treebank([draw(st.sampled_from(FORMS)) for _ in heads], heads)


@pytest.mark.parametrize(
    ("text", "heads", "expected"),
    [
        pytest.param("- she saw it .", [2, 3, 0, 3, 4], [3, 3, 0, 3, 3], id="sentence edges"),
        pytest.param("if so , we go", [2, 5, 5, 5, 0], [2, 5, 2, 5, 0], id="fronted clause"),
        pytest.param("ham , fried eggs", [0, 1, 4, 1], [0, 4, 4, 1], id="next conjunct"),
        pytest.param("a , b , c", [0, 1, 1, 1, 1], [0, 3, 1, 5, 1], id="siblings after head"),
        pytest.param(
            "Al , my boss , left", [6, 6, 4, 1, 6, 0], [6, 4, 4, 1, 1, 0], id="apposition"
        ),
        pytest.param("Al ( my boss ) left", [6, 6, 4, 1, 6, 0], [6, 4, 4, 1, 4, 0], id="brackets"),
        pytest.param('say " go home "', [0, 1, 1, 3, 1], [0, 3, 1, 3, 3], id="quotation"),
        pytest.param("go ( a b )", [0, 1, 1, 1, 1], [0, 3, 1, 1, 4], id="two enclosed phrases"),
        pytest.param("a ( b [ c ] )", [0, 1, 1, 1, 3, 1, 1], [0, 3, 1, 5, 3, 5, 3], id="nesting"),
        pytest.param("a b - c", [0, 1, 1, 3], [0, 1, 1, 3], id="mark with a dependent"),
        pytest.param("! ?", [0, 1], [0, 1], id="mark as root"),
    ],
)
def test_attach_punctuation_follows_ud_guidelines(text, heads, expected):
    assert attach_punctuation(make_treebank(text.split(), heads)).gold.heads.tolist() == expected


@given(st.lists(treebank_strategy(), min_size=1, max_size=3))
def test_attach_punctuation_moves_only_leaf_marks_and_yields_trees(sentences):
    treebank = Treebank.from_parts(sentences)
    words, gold = treebank
    original_heads = gold.heads.copy()
    attached = attach_punctuation(treebank)
    heads = attached.gold.heads
    assert are_trees(heads, words.starts).all()
    assert attached.gold.deps.strings() == gold.deps.strings()
    assert (gold.heads == original_heads).all()

    is_movable = gold.deps.match_value("punct") & (gold.heads > 0)
    is_movable[(words.sentence_offsets + gold.heads - 1)[gold.heads > 0]] = False
    assert (heads == gold.heads)[~is_movable].all()
    assert not is_movable[(words.sentence_offsets + heads - 1)[heads > 0]].any()
    assert heads.tolist() == [x for y in sentences for x in attach_punctuation(y).gold.heads]


def test_attach_punctuation_recognizes_subtypes():
    gold = make_parse([0, 1, 2], ["root", "obj", "punct:final"])
    treebank = Treebank(Words.from_forms([["eat", "it", "."]]), gold)
    assert attach_punctuation(treebank).gold.heads.tolist() == [0, 1, 1]


@pytest.mark.parametrize(("excess_length", "expected"), [(0, 1), (1, 2)])
def test_attach_punctuation_skips_sentences_over_the_length_limit(excess_length, expected):
    word_count = MAX_SENTENCE_LENGTH + excess_length - 1
    treebank = make_treebank(["w"] * word_count + ["."], [0] + [1] * (word_count - 1) + [2])
    assert attach_punctuation(treebank).gold.heads[-1] == expected


def test_attach_punctuation_adds_marks_to_an_existing_loss_mask():
    words, gold = treebank = make_treebank(["eat", "it", "."], [0, 1, 2])
    assert attach_punctuation(treebank).gold.loss_mask is None
    masked = Treebank(words, replace(gold, loss_mask=np.array([True, False, False])))
    assert attach_punctuation(masked).gold.loss_mask.tolist() == [True, False, True]


@pytest.mark.parametrize(("ud_count", "expected"), [(0, False), (4, False), (5, True)])
def test_has_ud_punctuation_requires_over_80_percent_agreement(ud_count, expected):
    ud_sentence, other = (make_treebank(["eat", "it", "."], [0, 1, head]) for head in (1, 2))
    assert has_ud_punctuation(Treebank.from_parts([ud_sentence] * ud_count + [other])) == expected
