"""Integration with spaCy's serialization, multiprocessing and matchers."""

import pickle
import subprocess
import sys

import pytest
import spacy
import srsly
from spacy.matcher import DependencyMatcher
from spacy.tokens import Doc, DocBin

from spacy_ensemble.errors import InputError

from ..helpers import assert_valid_trees, get_token_arcs

TEXTS = ["Anna vede il gatto al Colosseo. Marco vuole trovarlo!", "Luca apre la porta della torre."]


def get_annotations(doc):
    tokens = [(token.pos_, str(token.morph), token._.syntactic_words) for token in doc]
    return get_token_arcs(doc), tokens, doc._.parses


def test_docbin_keeps_trees_and_extensions(nlp):
    docs = list(nlp.pipe(TEXTS))
    stored = DocBin(docs=docs, store_user_data=True).to_bytes()
    loaded = DocBin(store_user_data=True).from_bytes(stored).get_docs(spacy.blank("it").vocab)
    assert list(map(get_annotations, loaded)) == list(map(get_annotations, docs))
    assert get_annotations(pickle.loads(pickle.dumps(docs[0]))) == get_annotations(docs[0])


@pytest.mark.parametrize("start_method", ["fork", "forkserver", "spawn"])
def test_multiprocessing_matches_single_process(model_directory, start_method):
    program = f"""
import multiprocessing, spacy
multiprocessing.set_start_method({start_method!r})
nlp, texts = spacy.load({str(model_directory)!r}), {TEXTS!r} * 3
def results(**options):
    docs = nlp.pipe(texts, batch_size=2, **options)
    return [(d.to_json(), d._.parses, [t._.syntactic_words for t in d]) for d in docs]
assert results() == results(n_process=2)
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=300)


def test_records_survive_from_docs_and_as_doc(nlp):
    first, second = nlp.pipe(TEXTS)
    joined = Doc.from_docs([first, second])
    assert_valid_trees(joined)
    assert joined._.parses["graph"] == first._.parses["graph"] + second._.parses["graph"]
    last = list(joined.sents)[-1].as_doc(copy_user_data=True)
    assert get_annotations(last) == get_annotations(second)


def test_retokenization_invalidates_only_its_sentence(nlp):
    doc = nlp(TEXTS[0])
    with doc.retokenize() as retokenizer:
        retokenizer.merge(doc[2:4])
    assert doc[0]._.syntactic_words is None and doc[-1]._.syntactic_words[0].text == "!"
    assert [parse is None for parse in doc._.parses["graph"]] == [True, False]
    assert_valid_trees(nlp(doc))
    assert doc[2]._.syntactic_words[0].text == "il gatto"


def test_an_unparsed_doc_has_no_extensions(nlp):
    doc = nlp.make_doc(TEXTS[0])
    assert doc._.parses is None and doc[0]._.syntactic_words is None


def test_matcher_and_displacy_read_the_tree(nlp):
    doc, matcher = nlp(TEXTS[0]), DependencyMatcher(nlp.vocab)
    subject = {"LEFT_ID": "verb", "REL_OP": ">", "RIGHT_ID": "s", "RIGHT_ATTRS": {"DEP": "nsubj"}}
    matcher.add("clause", [[{"RIGHT_ID": "verb", "RIGHT_ATTRS": {"POS": "VERB"}}, subject]])
    assert [doc[ids[1]].text for _, ids in matcher(doc)] == ["Anna", "Marco"]
    assert "xcomp" in spacy.displacy.render(doc)


def test_a_pipeline_survives_bytes_pickle_and_sourcing(nlp):
    from_bytes = spacy.util.load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())
    sourced = spacy.blank("it")
    sourced.add_pipe("ensemble_parser", source=nlp)
    for copy in from_bytes, pickle.loads(srsly.pickle_dumps(nlp)), sourced:
        assert get_annotations(copy(TEXTS[0])) == get_annotations(nlp(TEXTS[0]))


def test_memory_zone_preserves_annotations(model_directory):
    nlp = spacy.load(model_directory)
    with nlp.memory_zone():
        in_zone = get_annotations(nlp(TEXTS[0]))
    assert get_annotations(nlp(TEXTS[0])) == in_zone


def test_newer_or_damaged_storage_is_refused(nlp):
    component = nlp.get_pipe("ensemble_parser")
    with pytest.raises(InputError, match="format 99"):
        component.from_bytes(srsly.msgpack_dumps({"format": 99}))
    with pytest.raises(InputError, match="damaged"):
        component.from_bytes(component.to_bytes()[:1000])
    doc = nlp(TEXTS[1])
    next(iter(doc.user_data.values()))["version"] = 99
    with pytest.raises(InputError, match="format 99"):
        _ = doc._.parses


def test_blank_pipeline_does_not_import_runtime_libraries():
    program = """
import sys, spacy
assert spacy.blank("en").has_factory("ensemble_parser")
assert not {"numba", "onnxruntime", "conllu"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
