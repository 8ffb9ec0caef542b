"""A component's scores align the words of two tokenizations by their character spans."""

import pytest
import spacy
from spacy.tokens import Doc
from spacy.training import Example
from spacy.vocab import Vocab

from spacy_ensemble.evaluation.scores import AttachmentScorer
from spacy_ensemble.formats.arrays import read_gold, read_words
from spacy_ensemble.formats.layouts import CONLLU
from spacy_ensemble.formats.reader import parse_conll
from spacy_ensemble.pipes.base import ParserPipe
from spacy_ensemble.pipes.corpus import build_annotated_docs
from spacy_ensemble.pipes.scoring import find_foreign_score_keys, score_examples

from ..helpers import make_parse
from ..synthetic_treebank import format_conllu


def make_doc(vocab, text):
    """Return the `Doc` for tokens written as form/head/label, with 0-based heads."""
    forms, heads, deps = zip(*(token.split("/") for token in text.split()), strict=True)
    return Doc(vocab, list(forms), heads=list(map(int, heads)), deps=list(deps))


@pytest.mark.parametrize(
    ("predicted", "expected_uas", "expected_las"),
    [
        ("ab/1/nsubj:pass c/1/ROOT d/1/obj e/2/amod", 1, 1),
        ("ab/1/obj c/1/ROOT d/1/obj e/1/amod", 3 / 4, 2 / 4),
        ("a/2/nsubj b/2/nsubj c/2/ROOT d/2/obj e/3/amod", 6 / 9, 6 / 9),
        ("ab/1/nsubj cd/1/ROOT e/1/amod", 0, 0),
        ("ab/1/nsubj c/1/ROOT d/2/ROOT e/2/amod", 3 / 4, 3 / 4),
        ("abcde/0/ROOT", 0, 0),
    ],
    ids=["equal", "errors", "split token", "merged head", "split sentence", "no aligned word"],
)
def test_score_examples_aligns_words(predicted, expected_uas, expected_las):
    vocab = Vocab()
    reference = make_doc(vocab, "ab/1/nsubj c/1/ROOT d/1/obj e/2/amod")
    scores = score_examples([Example(make_doc(vocab, predicted), reference)], "member")
    assert (scores["dep_uas"], scores["dep_las"]) == (expected_uas, expected_las)
    assert (scores["member_uas"], scores["member_las"]) == (expected_uas, expected_las)


def test_tokens_sentences_and_labels_have_spacy_keys():
    vocab = Vocab()
    reference = make_doc(vocab, "ab/1/nsubj c/1/ROOT d/2/ROOT e/2/obj")
    predicted = make_doc(vocab, "a/2/nsubj b/2/nsubj c/2/ROOT d/3/ROOT e/4/ROOT")
    scores = score_examples([Example(predicted, reference)], "member")
    assert (scores["token_p"], scores["token_r"], scores["token_f"]) == (3 / 5, 3 / 4, 6 / 9)
    assert (scores["sents_p"], scores["sents_r"], scores["sents_f"]) == (1 / 3, 1 / 2, 2 / 5)
    assert scores["dep_las_per_type"] == {
        "root": {"p": 2 / 3, "r": 1, "f": 4 / 5},
        "nsubj": {"p": 0, "r": 0, "f": 0},
        "obj": {"p": 0, "r": 0, "f": 0},
    }
    assert not scores.keys() & {"pos_acc", "morph_acc", "tag_acc", "lemma_acc"}


def test_tags_are_scored_over_words_with_a_gold_value():
    vocab = Vocab()
    text = format_conllu(
        "1-2 don't _ _ _ _ _ _", "1 do do AUX VBP Mood=Ind 3 aux", "2 n't not PART RB _ 3 advmod",
        "3 go _ VERB VB _ 0 root",
    )  # fmt: skip
    sentences = list(parse_conll(text.splitlines(keepends=True), CONLLU, "test"))
    (reference,) = build_annotated_docs(
        vocab, sentences, read_words(sentences), read_gold(sentences)
    )
    predicted = make_doc(vocab, "do/2/aux n't/2/advmod go/2/ROOT")
    for token, pos, lemma in zip(
        predicted, ["AUX", "ADV", "VERB"], ["do", "n't", "go"], strict=True
    ):
        token.pos_, token.lemma_ = pos, lemma
    scores = score_examples([Example(predicted, reference)], "member")
    assert (scores["dep_las"], scores["pos_acc"], scores["lemma_acc"]) == (1, 2 / 3, 1 / 2)
    assert "tag_acc" not in scores

    predicted[1].pos_ = "PART"
    assert score_examples([Example(predicted, reference)], "member")["pos_acc"] == 1
    scores = score_examples([Example(predicted, reference)], "member", use_tags=True)
    assert "pos_acc" not in scores and scores["lemma_acc"] == 1 / 2


def test_keys_of_other_components_are_foreign():
    nlp = spacy.blank("en")
    nlp.add_pipe("tagger")
    nlp.add_pipe("parser")
    keys = find_foreign_score_keys(nlp, ParserPipe)
    assert {"token_f", "tag_acc", "sents_f"} <= keys and not keys & {"dep_las", "pos_acc"}


def test_unaligned_content_words_count_against_clas():
    gold = make_parse([0, 1, 1], ["root", "obj", "punct"])
    system = make_parse([0, 1], ["root", "det"])
    scores = AttachmentScorer().add_aligned(gold, system, [0], [0]).compute_scores()
    assert scores == {"uas": 2 / 5, "las": 2 / 5, "clas": 2 / 3}
