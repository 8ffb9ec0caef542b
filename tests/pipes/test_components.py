"""Members as separate components, trained through spaCy's API."""

import pickle

import pytest
import spacy
import srsly
from spacy.tokens import Doc
from spacy.training import Example
from thinc.api import Adam, fix_random_seed

from spacy_ensemble.errors import InputError
from spacy_ensemble.pipes.corpus import TreebankCorpus
from spacy_ensemble.pipes.ensemble import EnsembleParser, build_ensemble_engine
from spacy_ensemble.pipes.examples import read_treebank
from spacy_ensemble.training.trainer import Trainer

from ..helpers import assert_valid_trees, get_token_arcs, make_parse, make_sentence_doc

SMALL_MODEL = {"model": {"encoder": {"embed_width": 24, "hidden_width": 24, "depth": 1}}}
TEXT = "Anna vede il gatto al Colosseo. Marco vuole trovarlo!"


@pytest.fixture(scope="module")
def component_pipeline(synthetic_treebank_directory):
    fix_random_seed(0)
    nlp = spacy.blank("it")
    nlp.add_pipe("graph_parser", config=SMALL_MODEL)
    nlp.add_pipe("transition_parser", config={**SMALL_MODEL, "segmenter": None})
    settings = {**SMALL_MODEL, "system": "attardi", "direction": "backward", "segmenter": None}
    nlp.add_pipe("transition_parser", "desr", config=settings)
    nlp.add_pipe("ensemble_parser")
    examples = list(TreebankCorpus(synthetic_treebank_directory / "train.conllu", raw=True)(nlp))
    nlp.initialize(lambda: examples)
    optimizer = Adam(0.01)
    for batch in spacy.util.minibatch(examples * 8, 20):
        nlp.update(batch, sgd=optimizer, drop=0.1)
    return nlp


def test_ensemble_combines_earlier_member_components(
    component_pipeline, synthetic_treebank_directory
):
    doc = component_pipeline(TEXT)
    assert_valid_trees(doc)
    assert list(doc._.parses) == ["graph_parser", "transition_parser", "desr"]
    assert len(list(doc.sents)) == 2 and len(doc[4]._.syntactic_words) == 2
    scores = component_pipeline.evaluate(
        list(TreebankCorpus(synthetic_treebank_directory / "dev.conllu")(component_pipeline))
    )
    assert scores["dep_las"] == scores["ensemble_parser_las"] > 0.97
    assert 0.9 < scores["transition_parser_las"] < scores["desr_las"]  # Arc-eager cannot cross.


def test_embedded_members_match_member_components(component_pipeline):
    names = component_pipeline.pipe_names[:-1]
    members = {name: component_pipeline.get_pipe(name).member for name in names}
    engine = build_ensemble_engine(
        "e", members, segmenter=component_pipeline.get_pipe(names[0]).engine.segmenter
    )
    embedded = EnsembleParser(component_pipeline, "e", engine, Trainer)
    for text in TEXT, " ".join(reversed(TEXT.split())), "porta la porta il 7 della al " * 9:
        actual, expected = embedded(component_pipeline.make_doc(text)), component_pipeline(text)
        assert (
            get_token_arcs(actual) == get_token_arcs(expected)
            and actual._.parses == expected._.parses
        )


def test_fit_updates_and_serializes_weights(
    component_pipeline, synthetic_treebank_directory, tmp_path
):
    nlp = pickle.loads(srsly.pickle_dumps(component_pipeline))
    ensemble, dev = (
        nlp.get_pipe("ensemble_parser"),
        list(TreebankCorpus(synthetic_treebank_directory / "dev.conllu")(nlp)),
    )
    nlp.evaluate(dev)
    assert ensemble.best_member == "graph_parser"
    assert (ensemble.weights.heads == ensemble.weights.heads[0]).all()
    ensemble.fit(dev)
    assert ensemble.weights.ranking[-1] == 1
    nlp.to_disk(tmp_path)
    loaded = spacy.load(tmp_path)
    assert loaded.get_pipe("ensemble_parser").weights.to_state() == ensemble.weights.to_state()
    assert get_token_arcs(loaded(TEXT)) == get_token_arcs(nlp(TEXT))
    with pytest.raises(InputError, match="'desr'"):
        spacy.load(tmp_path, exclude=["desr"])(TEXT)


def test_single_member_component_sets_tree(component_pipeline):
    with component_pipeline.select_pipes(enable="desr"):
        doc = component_pipeline("Anna vede il gatto.")
    assert [token.head.i for token in doc] == [1, 1, 3, 1, 1]


def test_update_steps_only_with_an_optimizer(component_pipeline, synthetic_treebank_directory):
    nlp = pickle.loads(srsly.pickle_dumps(component_pipeline))
    member, examples = (
        nlp.get_pipe("desr"),
        list(TreebankCorpus(synthetic_treebank_directory / "dev.conllu")(nlp)),
    )
    before = member.to_bytes()
    assert member.update(examples, drop=0.3)["desr"] > 0 and member.to_bytes() == before
    member.finish_update(Adam(0.01))
    assert member.to_bytes() != before


def test_use_params_swaps_and_restores_weights(component_pipeline):
    member = component_pipeline.get_pipe("graph_parser")
    layers = list(member.member.model.walk())
    flipped = {(x.id, name): -x.get_param(name) for x in layers for name in x.param_names}
    before = component_pipeline(TEXT)._.parses["graph_parser"]
    with component_pipeline.use_params(flipped):
        assert component_pipeline(TEXT)._.parses["graph_parser"] != before
    assert component_pipeline(TEXT)._.parses["graph_parser"] == before


def test_training_skips_examples_without_trees():
    nlp = spacy.blank("en")
    nlp.add_pipe("graph_parser", config=SMALL_MODEL)
    tree = {"heads": [1, 1, 1], "deps": ["nsubj", "ROOT", "obj"]}
    examples = [
        Example.from_dict(nlp.make_doc("Ann met Bob"), tree),
        Example.from_dict(nlp.make_doc("No tree here"), {}),
        Example.from_dict(nlp.make_doc(""), {}),
    ]
    with pytest.raises(InputError, match="cannot be initialized"):
        nlp.initialize(lambda: examples[1:])
    nlp.initialize(lambda: examples)
    optimizer = Adam(0.01)
    for _ in range(40):
        nlp.update(examples, sgd=optimizer)
    assert get_token_arcs(nlp("Ann met Bob")) == [(1, "nsubj"), (1, "ROOT"), (1, "obj")]


def test_token_edits_override_record_in_training_data(nlp):
    doc = nlp("Anna vede il gatto al Colosseo.")
    doc[5].head, doc[5].dep_ = doc[3], "nmod"
    words, gold = read_treebank([Example(nlp.make_doc(doc.text), doc)])
    assert words.forms.strings()[4:7] == ["a", "il", "Colosseo"]
    assert gold.heads.tolist() == [2, 0, 4, 2, 7, 7, 4, 2]
    assert gold.deps.strings()[4:7] == ["case", "det", "nmod"]


class ConstantParser:
    def __init__(self, heads):
        self.heads = heads

    def parse(self, words):
        return make_parse(self.heads)


spacy.registry.misc.register("tests.Fixed.v1", func=ConstantParser)


def test_member_with_invalid_tree_still_votes():
    nlp = spacy.blank("xx")
    parses = {"cycle": [2, 3, 1], "roots": [0, 3, 0], "tree": [0, 1, 1]}
    members = {name: {"@misc": "tests.Fixed.v1", "heads": heads} for name, heads in parses.items()}
    nlp.add_pipe("ensemble_parser", config={"members": members})
    doc = nlp(make_sentence_doc(nlp, ["a", "b", "c"]))
    assert [token.head.i for token in doc] == [0, 2, 0]
    assert {name: sentences[0].heads for name, sentences in doc._.parses.items()} == parses


def test_out_of_range_member_heads_raise():
    nlp = spacy.blank("xx")
    members = {"wrong": {"@misc": "tests.Fixed.v1", "heads": [0, 3]}}
    nlp.add_pipe("ensemble_parser", config={"members": members})
    with pytest.raises(InputError, match=r"ConstantParser\.parse must"):
        nlp("a b")


def test_ensemble_without_members_names_train_command():
    nlp = spacy.blank("it")
    nlp.add_pipe("ensemble_parser")
    with pytest.raises(InputError, match=r"spacy-ensemble train .* --lang it"):
        nlp(Doc(nlp.vocab, words=["Ciao"]))
