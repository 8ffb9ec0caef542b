"""The annotations that a trained pipeline sets on `Doc`s."""

import numpy as np
import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc, Span

from spacy_ensemble.pipes.member import MemberPipe
from spacy_ensemble.training.trainer import Trainer
from spacy_ensemble.trees.validity import find_non_projective_arcs

from ..helpers import (
    assert_valid_trees,
    get_token_arcs,
    make_parse,
    make_sentence_doc,
    tree_strategy,
)
from ..synthetic_treebank import generate_conllu, parse_conll_text

TEXT = "Anna vede il gatto al Colosseo. Marco vuole trovarlo!"


def get_syntactic_words(doc):
    return [word for token in doc for word in token._.syntactic_words]


def test_raw_text_gets_sentences_trees_and_tags(nlp):
    doc = nlp(TEXT)
    assert_valid_trees(doc)
    assert [s.text for s in doc.sents] == [
        "Anna vede il gatto al Colosseo.",
        "Marco vuole trovarlo!",
    ]
    assert [t.dep_ for t in doc[:7]] == ["nsubj", "ROOT", "det", "obj", "case", "obl", "punct"]
    assert (doc[3].pos_, str(doc[3].morph)) == ("NOUN", "Gender=Masc|Number=Sing")


def test_parses_extension_has_every_member(nlp):
    parses = nlp(TEXT)._.parses
    assert list(parses) == ["graph", "swap", "attardi"]
    for first, second in parses.values():
        assert first.heads == [2, 0, 4, 2, 7, 7, 2, 2]
        assert second.deps == ["nsubj", "root", "xcomp", "obj", "punct"]


def test_a_multiword_token_keeps_its_text_and_entities(nlp):
    doc = nlp.make_doc("Anna vede il gatto al Colosseo.")
    doc.ents = [Span(doc, 5, 6, "LOC")]
    doc = nlp(doc)
    assert [t.text for t in doc[4:6]] == ["al", "Colosseo"]
    assert [(e.text, e.start_char) for e in doc.ents] == [("Colosseo", 22)]
    words = [(w.id, w.text, w.upos, w.head, w.dep) for w in doc[4]._.syntactic_words]
    assert words == [(5, "a", "ADP", 7, "case"), (6, "il", "DET", 7, "det")]


def test_an_unseen_verb_with_clitics_is_split_and_takes_the_verbs_arc(nlp):
    token = nlp("Anna vuole spiegarglielo.")[2]
    assert [word.text for word in token._.syntactic_words] == ["spiegar", "glie", "lo"]
    assert (token.dep_, token.head.text) == ("xcomp", "vuole")


def test_preset_sentence_boundaries_are_kept(nlp):
    doc = nlp(make_sentence_doc(nlp, [token.text for token in nlp.make_doc(TEXT)]))
    assert_valid_trees(doc)
    assert len(list(doc.sents)) == 1
    doc = nlp.make_doc(TEXT)
    doc[2].is_sent_start = True
    assert {0, 2, 7} <= {sentence.start for sentence in nlp(doc).sents}


def test_a_blank_line_ends_a_sentence_and_a_line_break_does_not(nlp):
    doc = nlp("Anna vede\n\nil gatto\nal Colosseo.")
    assert [sentence.text for sentence in doc.sents] == ["Anna vede\n\n", "il gatto\nal Colosseo."]


@pytest.mark.parametrize("space", [" \n ", "  ", "\t", "\r\n", "\u00a0"])
def test_extra_whitespace_preserves_parse(nlp, space):
    text = space + TEXT.replace(" ", space) + space
    doc = nlp(text)
    assert_valid_trees(doc)
    assert doc.text == text and get_syntactic_words(doc) == get_syntactic_words(nlp(TEXT))


@pytest.mark.parametrize(
    "text",
    ["", " ", "\n\n \t", "\ufeffAnna", "👩‍👩‍👧 🙂!", "他来了。 مرحبا", "a\0b", "x" * 5000],
    ids=range(8),
)
def test_unusual_text_gives_valid_trees(nlp, text):
    for doc in [nlp(text), *nlp.pipe([text, "", TEXT, text])]:
        assert_valid_trees(doc)
        assert doc.text in (text, "", TEXT)


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["Anna", "al", "vederlo", ".", " ", "\n\n", "é"]),
            st.sampled_from([None, None, True, False]),
        ),
        max_size=12,
    )
)
def test_any_tokens_and_boundaries_give_valid_trees(nlp, tokens):
    words, starts = [word for word, _ in tokens], [start for _, start in tokens]
    doc = nlp(Doc(nlp.vocab, words=words, sent_starts=starts))
    assert_valid_trees(doc)
    for token, start in zip(doc[1:], starts[1:], strict=True):
        assert start is None or token.is_sent_start == start or token.is_space
    before = get_token_arcs(doc), get_syntactic_words(doc)
    assert (get_token_arcs(nlp(doc)), get_syntactic_words(doc)) == before


class ConstantParser:
    def __init__(self, heads):
        self.heads = heads

    def parse(self, words):
        return make_parse(self.heads)


@given(st.lists(tree_strategy(14), min_size=1, max_size=3))
def test_doc_receives_member_trees_unchanged(sentences):
    heads = [head for sentence in sentences for head in sentence]
    starts = [i == 0 for sentence in sentences for i in range(len(sentence))]
    doc = Doc(spacy.vocab.Vocab(), words=["w"] * len(heads), sent_starts=starts)
    MemberPipe(spacy.blank("xx", vocab=doc.vocab), "fixed", ConstantParser(heads), None, Trainer)(
        doc
    )
    actual = [[0 if t.head == t else t.head.i - s.start + 1 for t in s] for s in doc.sents]
    assert actual == sentences


def test_crossing_arcs_do_not_move_sentence_boundaries():
    rng, nlp = np.random.default_rng(0), spacy.blank("xx")
    crossing = 0
    for length in [*rng.integers(3, 9, 1500), 200]:
        order, heads = rng.permutation(length) + 1, np.zeros(length, int)
        heads[order[1:] - 1] = order[:-1]  # A chain, which zigzags as much as a tree can.
        crossing += find_non_projective_arcs(heads, np.array([0, length])).any()
        starts = [True, *[False] * (length - 1)] * 2
        doc = Doc(nlp.vocab, words=["w"] * 2 * length, sent_starts=starts)
        MemberPipe(nlp, "fixed", ConstantParser(heads.tolist() * 2), None, Trainer)(doc)
        assert [token.is_sent_start for token in doc] == starts, heads
    assert crossing > 1000


def test_parse_is_independent_of_batch(nlp):
    texts = [sentence.metadata["text"][::-1] for sentence in parse_conll_text(generate_conllu(50))]
    assert [get_token_arcs(doc) for doc in nlp.pipe(texts)] == [
        get_token_arcs(nlp(text)) for text in texts
    ]


def test_long_sentence_is_one_tree_and_does_not_affect_batch(nlp):
    short, long, _ = nlp.pipe([TEXT, make_sentence_doc(nlp, ["7"] * 1500), TEXT])
    assert_valid_trees(long)
    assert len(list(long.sents)) == 1 and get_token_arcs(short) == get_token_arcs(nlp(TEXT))


def test_input_tags_are_kept_and_missing_tags_predicted(nlp):
    words, pos = ["Anna", "vede", "il", "gatto"], ["X", "", "DET", "NOUN"]
    doc = make_sentence_doc(nlp, words, pos=pos)
    doc[3].set_morph("Foo=Bar")
    nlp(doc)
    assert [token.pos_ for token in doc] == ["X", "VERB", "DET", "NOUN"]
    assert [str(token.morph) for token in doc] == ["", "", "Gender=Masc|Number=Sing", "Foo=Bar"]


def test_parse_is_independent_of_doc_vocab(nlp):
    docs = [spacy.blank("it")(TEXT), spacy.blank("it")("Luca apre la porta.")]
    for doc in nlp.pipe(docs):
        expected = nlp(doc.text)
        assert get_token_arcs(doc) == get_token_arcs(expected) and str(doc[3].morph) == str(
            expected[3].morph
        )


def test_predict_does_not_modify_doc(nlp):
    doc = nlp.make_doc(TEXT)
    before = doc.to_bytes()
    assert len(nlp.get_pipe("ensemble_parser").predict([doc])[0].parse.heads) == 13
    assert doc.to_bytes() == before
