"""The built-in English ensemble."""

import pickle

import pytest
import spacy
import srsly
from spacy.training import Example
from thinc.api import Adam

from spacy_ensemble.pipes import english

from ..helpers import PROJECT_ROOT, assert_passes_udvalidate, assert_valid_trees, get_token_arcs

TEXT = "Ann sold the old car to Bob Smith. He didn't like her brother's boat."
CHUNKS = ["Ann", "the old car", "Bob Smith", "He", "her brother's boat"]


def create_pipeline():
    nlp = spacy.blank("en")
    nlp.add_pipe("ensemble_parser")
    return nlp


@pytest.fixture(scope="module")
def nlp():
    return create_pipeline()


def test_builtin_model_parses_without_training(nlp):
    doc = nlp("Ann saw men with hats.")
    assert [token.dep_ for token in doc[:4]] == ["nsubj", "ROOT", "obj", "case"]
    assert [token.pos_ for token in doc] == ["PROPN", "VERB", "NOUN", "ADP", "NOUN", "PUNCT"]
    assert len(doc._.parses) == 3


def test_builtin_model_size_and_licence():
    assert sum(path.stat().st_size for path in english.MODEL_DIRECTORY.rglob("*")) < 20e6
    assert "Attribution-ShareAlike 4.0" in (english.MODEL_DIRECTORY / "LICENSE.txt").read_text(
        "utf-8"
    )


@pytest.mark.parametrize("n_process", [1, 2])
def test_noun_chunks_read_ud_labels(nlp, n_process):
    for doc in nlp.pipe([TEXT] * 2, n_process=n_process):
        assert [chunk.text for chunk in doc.noun_chunks] == CHUNKS
        assert [chunk.text for chunk in list(doc.sents)[1].noun_chunks] == CHUNKS[3:]


def test_bom_and_curly_quotes_preserve_parse(nlp):
    assert get_token_arcs(nlp("\ufeff" + TEXT.replace("'", "’"))) == get_token_arcs(nlp(TEXT))


def test_long_texts_give_valid_trees(nlp):
    doc = nlp((TEXT + "\n") * 500)
    assert_valid_trees(doc)
    assert len(list(doc.sents)) == 1000
    assert_valid_trees(nlp("and the cat saw a dog with " * 500))


def test_saved_pipeline_contains_builtin_weights(nlp, tmp_path, monkeypatch):
    fresh = create_pipeline()
    fresh.initialize()
    create_pipeline().to_disk(tmp_path)
    unused = pickle.loads(srsly.pickle_dumps(create_pipeline()))
    assert get_token_arcs(unused(TEXT)) == get_token_arcs(fresh(TEXT)) == get_token_arcs(nlp(TEXT))
    monkeypatch.setattr(english, "MODEL_DIRECTORY", tmp_path / "gone")
    assert get_token_arcs(spacy.load(tmp_path)(TEXT)) == get_token_arcs(
        create_pipeline().from_bytes(nlp.to_bytes())(TEXT)
    )


def test_update_fine_tunes_builtin_model():
    nlp, optimizer = create_pipeline(), Adam(0.003)
    tree = {"heads": [1, 1, 1], "deps": ["vocative", "ROOT", "iobj"]}
    for _ in range(20):
        nlp.update([Example.from_dict(nlp.make_doc("Ann met Bob"), tree)], sgd=optimizer)
    assert [token.dep_ for token in nlp("Ann met Bob")] == tree["deps"]


def test_host_pipeline_keeps_annotations_except_tree():
    nlp = pytest.importorskip("en_core_web_sm").load()

    def get_host_annotations(doc):
        tokens = [(t.lemma_, t.tag_, t.pos_, str(t.morph), t.is_sent_start) for t in doc]
        return tokens, [(entity.text, entity.label_) for entity in doc.ents]

    stock = nlp(TEXT)
    nlp.add_pipe("ensemble_parser")
    doc = nlp(TEXT)
    assert get_host_annotations(doc) == get_host_annotations(stock)
    assert (stock[4].dep_, doc[4].dep_) == ("dobj", "obj")
    assert [chunk.text for chunk in doc.noun_chunks] == CHUNKS
    with nlp.select_pipes(disable="ensemble_parser"):
        assert [c.text for c in nlp(TEXT).noun_chunks] == [c.text for c in stock.noun_chunks]


def test_parse_command_defaults_to_builtin_model(run_cli, tmp_path):
    assert (
        run_cli("parse", PROJECT_ROOT / "assets" / "sample.txt", "-o", tmp_path / "out.conllu")[0]
        == 0
    )
    assert_passes_udvalidate(tmp_path / "out.conllu")
    assert (tmp_path / "out.conllu").read_text("utf-8").count("\troot\t") == 2
