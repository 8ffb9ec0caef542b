"""Confidence, n-best trees and fixed arcs on `Doc`s."""

import pytest
import spacy
from spacy.tokens import Doc, DocBin

from spacy_ensemble.errors import InputError

from ..helpers import assert_valid_trees, get_token_arcs, is_tree


@pytest.fixture(scope="module")
def english():
    nlp = spacy.blank("en")
    nlp.add_pipe("ensemble_parser", config={"nbest": 5})
    return nlp


def get_scores(doc):
    tokens = [(token._.head_confidence, token._.dep_confidence) for token in doc]
    return tokens, [(sentence._.parse_confidence, sentence._.nbest) for sentence in doc.sents]


def test_nbest_contains_both_attachments_and_applies_to_doc(english):
    doc = english("We left. Ann saw  men with hats")
    before, sentence = (get_token_arcs(doc), get_scores(doc)), list(doc.sents)[1]
    best = sentence._.nbest
    assert len({(*tree.heads, *tree.deps) for tree in best}) == 5
    assert {(3, "nmod"), (2, "obl")} <= {(tree.heads[4], tree.deps[4]) for tree in best}
    probabilities = [tree.probability for tree in best]
    assert probabilities == sorted(probabilities, reverse=True) and sum(probabilities) < 1
    for tree in best[::-1]:
        tree.apply(sentence)
        assert_valid_trees(doc)
        words = [token for token in sentence if not token.is_space]
        assert [0 if t.head == t else words.index(t.head) + 1 for t in words] == tree.heads
        assert [t._.syntactic_words[0].dep for t in words] == tree.deps
        assert (sentence._.parse_confidence is None) == (tree is not best[0])
    assert (get_token_arcs(doc), get_scores(doc)) == before
    with pytest.raises(InputError, match="not one of"):
        best[0].apply(next(doc.sents))


def test_confidence_is_ordered_and_survives_storage(english):
    texts = ["Ann saw men with hats.", "Rain \n\n Colourless green ideas sleep furiously."]
    docs = list(english.pipe(texts))
    assert get_scores(docs[0]) == get_scores(english(texts[0]))
    for token in docs[1]:
        if token.is_space:
            assert token._.head_confidence is None
        else:
            assert (
                0
                < token.sent._.parse_confidence
                <= token._.dep_confidence
                <= token._.head_confidence
                < 1
            )
    stored = DocBin(store_user_data=True).from_bytes(
        DocBin(docs=docs, store_user_data=True).to_bytes()
    )
    assert list(map(get_scores, stored.get_docs(english.vocab))) == list(map(get_scores, docs))
    assert list(map(get_scores, english.pipe(texts, n_process=2))) == list(map(get_scores, docs))
    assert get_scores(Doc.from_docs(docs))[1] == get_scores(docs[0])[1] + get_scores(docs[1])[1]
    with docs[0].retokenize() as retokenizer:
        retokenizer.merge(docs[0][3:5])
    assert get_scores(docs[0]) == ([(None, None)] * 5, [(None, None)])


def test_default_nbest_is_the_parse(nlp):
    (sentence,) = nlp("Anna vede il gatto al mare.").sents
    (tree,) = sentence._.nbest
    assert is_tree(tree.heads) and len(tree.heads) == 8
    assert tree.probability == sentence._.parse_confidence


@pytest.mark.parametrize("count", [0, 1001])
def test_out_of_range_nbest_raises(count):
    with pytest.raises(InputError, match="from 1 to 1,000"):
        spacy.blank("en").add_pipe("ensemble_parser", config={"nbest": count})


def test_fixed_arcs_are_kept_and_prevent_sentence_boundaries(english):
    doc = english.make_doc("Ann saw men with hats. They left.")
    doc[4]._.fixed_head = doc[1]
    doc[7]._.fixed_head, doc[7]._.fixed_dep = doc[1], "parataxis"
    doc = english(Doc(english.vocab).from_bytes(doc.to_bytes()))
    assert_valid_trees(doc)
    assert doc[4]._.fixed_head == doc[1] and len(list(doc.sents)) == 1
    assert (get_token_arcs(doc)[4], get_token_arcs(doc)[7]) == ((1, "obl"), (1, "parataxis"))
    assert doc[4]._.head_confidence == 1 > doc[4]._.dep_confidence
    assert all(tree.heads[4] == 2 for tree in doc[:]._.nbest)


def test_a_multiword_token_can_be_either_end_of_a_fixed_arc(nlp):
    doc = nlp.make_doc("Anna vuole vederlo al mare.")
    doc[3]._.fixed_head, doc[3]._.fixed_dep, doc[0]._.fixed_head = doc[1], "obl", doc[2]
    assert_valid_trees(nlp(doc))
    assert len(doc[3]._.syntactic_words) == 2
    assert get_token_arcs(doc)[3] == (1, "obl") and doc[0].head == doc[2]


@pytest.mark.parametrize(
    ("pairs", "cause"),
    [
        ([(0, 1), (1, 0)], "cycle: 1 'Ann' ← 2 'left', 2 'left' ← 1 'Ann'"),
        ([(0, 0), (1, 1)], "several roots: 1 'Ann' ← root, 2 'left' ← root"),
        ([(0, 3)], "'Ann' ← 'Bob' cannot be in a tree: it joins sentences"),
    ],
)
def test_conflicting_fixed_arcs_raise(english, pairs, cause):
    doc = Doc(english.vocab, words=["Ann", "left", ".", "Bob"], sent_starts=[1, -1, -1, 1])
    for token, head in pairs:
        doc[token]._.fixed_head = doc[head]
    with pytest.raises(InputError, match=cause):
        english(doc)
