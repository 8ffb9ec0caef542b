from dataclasses import replace

import numpy as np
import pytest

from spacy_ensemble.training.substitution import SubtreeSampler, add_substitution

from ..helpers import is_tree
from ..synthetic_treebank import generate_treebank


def list_arcs(treebank):
    """Return each arc's dependent form, label, side and head UPOS."""
    words, gold = treebank
    upos = words.upos.take(words.sentence_offsets + gold.heads - 1).strings()
    head_tags = [tag if head else None for tag, head in zip(upos, gold.heads, strict=True)]
    sides = gold.heads > words.positions
    return set(zip(words.forms.strings(), gold.deps.strings(), sides, head_tags, strict=True))


def list_sentences(words):
    forms = words.forms.strings()
    return [tuple(forms[a:b]) for a, b in zip(words.starts, words.starts[1:], strict=False)]


@pytest.mark.parametrize("rate", [0.3, 1.0])
def test_substitution_gives_new_trees_with_attested_arcs(rate):
    treebank = generate_treebank(200)
    window = SubtreeSampler(treebank, rate, [0]).load_window(0)
    assert len(window.words.lengths) == 200
    assert all(map(is_tree, np.split(window.gold.heads, window.words.starts[1:-1])))
    assert list_arcs(window) <= list_arcs(treebank)
    assert len(set(list_sentences(window.words)) - set(list_sentences(treebank.words))) > 40
    assert (window.words.lengths != treebank.words.lengths).any()


def test_window_depends_only_on_seed_and_index():
    sampler = SubtreeSampler(generate_treebank(20), 0.5, [0])
    first, second, repeated = (list_sentences(sampler.load_window(i).words) for i in (0, 1, 0))
    assert first == repeated != second


def test_untagged_treebank_is_unchanged():
    treebank = generate_treebank(20)
    treebank = treebank._replace(words=treebank.words.remove_tags())
    window = SubtreeSampler(treebank, 1, [0]).load_window(0)
    assert list_sentences(window.words) == list_sentences(treebank.words)
    assert (window.gold.heads == treebank.gold.heads).all()


def test_partial_trees_and_contextual_features_are_not_augmented():
    words, gold = treebank = generate_treebank(5)
    assert isinstance(add_substitution(treebank, 0.1, [0]), SubtreeSampler)
    masked = treebank._replace(gold=replace(gold, loss_mask=np.arange(len(words)) > 0))
    contextual = treebank._replace(words=replace(words, context=np.zeros((len(words), 4), "i1")))
    for data in masked, contextual:
        assert add_substitution(data, 0.1, [0]) is data
