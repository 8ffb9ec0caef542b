"""Fixed tags as evidence for the tree, and fixed arcs as evidence for the tags."""

from dataclasses import replace

import numpy as np
import pytest
import spacy
from spacy.tokens import DocBin

from spacy_ensemble.errors import InputError
from spacy_ensemble.rules.kernels import count_violations
from spacy_ensemble.types import Column, Words

from ..helpers import get_token_arcs, make_sentence_doc

WORDS = "Anna vede la porta .".split()


def run_graph_member(nlp, words):
    return nlp.get_pipe("ensemble_parser").parse_words(words)[1]["graph"]


def test_fixed_tags_change_the_scores_and_given_tags_do_not(nlp):
    words, tags = Words.from_forms([WORDS]), Column.of(["", "NOUN", "", "VERB", ""])
    free, given, fixed = (
        run_graph_member(nlp, replace(words, **fields)).head_options.probabilities
        for fields in ({}, {"upos": tags}, {"fixed_upos": tags})
    )
    assert np.array_equal(free, given) and not np.array_equal(free, fixed)


@pytest.mark.parametrize("tag", ["VERB", "INTJ"], ids=["in treebank", "not in treebank"])
@pytest.mark.parametrize("is_parsed", [False, True])
def test_fixed_tag_replaces_the_predicted_tags(nlp, tag, is_parsed):
    doc = make_sentence_doc(nlp, WORDS)
    doc = nlp(doc) if is_parsed else doc
    doc[3]._.fixed_pos = tag
    token = nlp(doc)[3]
    assert token.pos_ == token._.syntactic_words[0].upos == tag
    assert not token.morph.get("Gender")


@pytest.mark.parametrize("is_parsed", [False, True])
def test_fixed_label_changes_the_tag(nlp, is_parsed):
    doc = make_sentence_doc(nlp, WORDS)
    doc = nlp(doc) if is_parsed else doc
    doc[0]._.fixed_dep = "punct"
    assert nlp(doc)[0].pos_ == "PUNCT"


def test_fixed_label_keeps_a_given_tag(nlp):
    doc = make_sentence_doc(nlp, WORDS, pos=["PROPN", "", "", "", ""])
    doc[0]._.fixed_dep = "punct"
    assert nlp(doc)[0].pos_ == "PROPN"


def test_output_keeps_the_rules_on_shuffled_text(nlp):
    rng, parser = np.random.default_rng(0), nlp.get_pipe("ensemble_parser")
    forms = [*WORDS, "Marco", "il", "treno", "di", "oggi", "!"]
    words = Words.from_forms([rng.permutation(forms).tolist() for _ in range(50)])
    (parse, members), rules = parser.parse_words(words), parser.engine.rules
    before, after = (rules.encode_trees(words, x, x.tags) for x in (members["graph"], parse))
    assert count_violations(before)[0].any() and not count_violations(after)[0].any()


def test_fixed_tag_survives_docbin_and_retokenization_and_affects_one_doc(nlp):
    doc = nlp.make_doc("Anna Maria vede la porta.")
    doc[4]._.fixed_pos = "VERB"
    with doc.retokenize() as retokenizer:
        retokenizer.merge(doc[:2])
    stored = DocBin(docs=[doc], store_user_data=True).to_bytes()
    (doc,) = DocBin().from_bytes(stored).get_docs(nlp.vocab)
    fixed, free = nlp.pipe([doc, "Anna vede la porta."])
    assert fixed[3].pos_ == "VERB" and free[3].pos_ == "NOUN"
    assert get_token_arcs(free) == get_token_arcs(nlp("Anna vede la porta."))


def test_merging_away_a_fixed_token_is_an_error(nlp):
    doc = make_sentence_doc(nlp, WORDS)
    doc[3]._.fixed_pos = "VERB"
    with doc.retokenize() as retokenizer:
        retokenizer.merge(doc[2:4])
    with pytest.raises(InputError, match="fixed_pos at character 13 no longer exists"):
        nlp(doc)


@pytest.mark.parametrize("value", ["verb", "VB", "SPACE", 100, ["VERB"]])
def test_invalid_tag_is_rejected(nlp, value):
    with pytest.raises(InputError, match="not None or one of ADJ, ADP"):
        nlp.make_doc("Anna")[0]._.fixed_pos = value


def test_builtin_pipeline_writes_the_fixed_tag():
    nlp = spacy.blank("en")
    nlp.add_pipe("ensemble_parser")
    doc = nlp.make_doc("The book is red.")
    doc[1]._.fixed_pos = "PROPN"
    assert [token.pos_ for token in nlp(doc)] == ["DET", "PROPN", "AUX", "ADJ", "PUNCT"]


def test_pooled_tags_are_the_best_under_the_members_mean_logits(nlp, monkeypatch):
    rng, forms = np.random.default_rng(0), [*WORDS, "xyz", "Qqo", "lo", "di"]
    words = Words.from_forms([rng.choice(forms, length).tolist() for length in range(20, 0, -1)])
    monkeypatch.setattr("spacy_ensemble.tagging.pooling._MIN_MARGIN", np.inf)
    parse = run_graph_member(nlp, words)
    scorers = [replace(parse.tag_scorer, peers=()), *parse.tag_scorer.peers]
    best_ids = sum(scorer.score_pairs(None) for scorer in scorers).argmax(axis=1)
    assert len(scorers) == 3
    for name, column in scorers[0].morphology.pairs.items():
        assert parse.tags[name].strings() == column.take(best_ids).strings()


def test_fixed_tag_survives_multiprocessing(nlp):
    doc = nlp.make_doc("Anna vede la porta.")
    doc[3]._.fixed_pos = "VERB"
    (parsed,) = nlp.pipe([doc], n_process=2)
    assert parsed[3].pos_ == parsed[3]._.fixed_pos == "VERB"
