import numpy as np
import pytest
import srsly
from thinc.api import Linear

from spacy_ensemble.batching import MAX_SENTENCE_LENGTH
from spacy_ensemble.engine import Decoding, ParseContext, ParserEngine
from spacy_ensemble.errors import InputError
from spacy_ensemble.layers.dropout import Dropout
from spacy_ensemble.layers.encoder import build_encoder
from spacy_ensemble.parsers import encoder_model
from spacy_ensemble.parsers.graph import GraphParser, build_graph_network
from spacy_ensemble.parsers.group import MemberGroup
from spacy_ensemble.parsers.member import run_member
from spacy_ensemble.parsers.systems import SYSTEMS
from spacy_ensemble.parsers.transition import DIRECTIONS, TransitionParser, build_transition_network
from spacy_ensemble.tagging.taggers import TAGGER_FACTORIES
from spacy_ensemble.training.optimizer import make_lazy_adam
from spacy_ensemble.trees.validity import are_trees, find_non_projective_arcs
from spacy_ensemble.types import Words

from ..synthetic_treebank import generate_treebank

PARSER_TYPES = [
    ("graph", None),
    *((system, direction) for system in SYSTEMS for direction in DIRECTIONS),
]
TREEBANK = generate_treebank(30)


def create_parser(system, direction, hidden_width=24):
    encoder = build_encoder(24, hidden_width, 2)
    if system == "graph":
        return GraphParser(build_graph_network(encoder, 16, 16, 4))
    return TransitionParser(build_transition_network(encoder, 16, 16, 16), system, direction)


@pytest.fixture(scope="module", params=PARSER_TYPES, ids=str)
def trained_parser(request):
    np.random.seed(0)
    member, optimizer = create_parser(*request.param), make_lazy_adam(0.01)
    member.initialize(TREEBANK)
    dropout = Dropout(0.0)
    for _ in range(100):
        member.backprop(TREEBANK, dropout)
        member.model.finish_update(optimizer)
    return request.param, member


def test_parser_fits_trees_tags_and_non_projective_arcs(trained_parser):
    (system, _), member = trained_parser
    words, gold = TREEBANK
    parse, crossing = member.parse(words), find_non_projective_arcs(gold.heads, words.starts)
    assert crossing.any()
    is_correct = parse.heads == gold.heads
    assert is_correct[~crossing].all() and is_correct[crossing].all() == (system != "arc_eager")
    assert (parse.deps.get_ids_in(gold.deps.values) == gold.deps.ids)[is_correct].all()
    assert parse.tags["upos"].strings() == words.upos.strings()
    assert parse.tags["feats"].strings() == words.feats.strings()


def test_scores_are_batch_independent(trained_parser):
    _, member = trained_parser
    words = generate_treebank(200, seed=5).words
    batch_parse = member.parse(words)
    for sentence in np.arange(0, 200, 20)[:, None]:
        actual = member.parse(words.select_sentences(sentence))
        expected = batch_parse.take(words.get_rows(sentence))
        assert (actual.heads == expected.heads).all()
        assert (actual.confidence == expected.confidence).all()
        assert (actual.dep_options.probabilities == expected.dep_options.probabilities).all()


def test_state_round_trip_preserves_scores(trained_parser):
    parser_type, member = trained_parser
    loaded = create_parser(*parser_type)
    loaded.from_state(srsly.msgpack_loads(srsly.msgpack_dumps(member.to_state())))
    words = generate_treebank(20, seed=5).words
    assert (loaded.parse(words).confidence == member.parse(words).confidence).all()
    assert srsly.msgpack_dumps(loaded.to_state()) == srsly.msgpack_dumps(member.to_state())


@pytest.mark.parametrize("parser_type", PARSER_TYPES, ids=str)
def test_random_weights_give_trees_at_any_length(parser_type):
    np.random.seed(0)
    member = create_parser(*parser_type)
    member.initialize(TREEBANK)
    lengths = [*range(1, 30), MAX_SENTENCE_LENGTH, MAX_SENTENCE_LENGTH + 1, 1500]
    words = Words.from_forms([[str(i * n % 17) for i in range(n)] for n in lengths])
    parse = run_member(member, words)
    assert are_trees(parse.heads, words.starts).all()
    assert (parse.deps.match_value("root") == (parse.heads == 0)).all()


class LowercaseLemmatizer:
    is_active = True

    def __init__(self, encoder):
        self.layers, self.word_count = [], 0

    def initialize(self, words):
        pass

    def predict(self, X, words):
        return {"lemmas": words.forms.map(str.lower)}

    def backprop(self, X, words, weight):
        self.word_count += len(X)
        return 0.0, 0.0

    def to_state(self):
        return {"word_count": self.word_count}

    def from_state(self, state):
        self.word_count = state["word_count"]


def test_additional_tagger_is_trained_stored_and_run(monkeypatch):
    monkeypatch.setattr(encoder_model, "TAGGER_FACTORIES", [*TAGGER_FACTORIES, LowercaseLemmatizer])
    member, loaded = create_parser("graph", None), create_parser("graph", None)
    member.initialize(TREEBANK)
    member.backprop(TREEBANK, Dropout())
    loaded.from_state(member.to_state())
    assert loaded.to_state()["word_count"] == len(TREEBANK.words)
    engine = ParserEngine(MemberGroup({"graph": loaded}))
    words = Words.from_forms([["Il", "Gatto"], ["Dorme"]])
    tags = engine.parse(words, ParseContext(), Decoding())[0].tags
    assert list(tags) == ["upos", "feats", "lemmas"]
    assert tags["lemmas"].strings() == ["il", "gatto", "dorme"]


@pytest.mark.parametrize(
    ("build", "message"), [(build_graph_network, "`encoder` must"), (GraphParser, "`model` must")]
)
def test_unsupported_model_raises_input_error(build, message):
    with pytest.raises(InputError, match=message):
        build(Linear(4, 4))


def test_untrained_parser_raises_input_error():
    with pytest.raises(InputError, match="untrained"):
        create_parser("graph", None).parse(TREEBANK.words)


def test_unknown_system_error_lists_valid_systems():
    with pytest.raises(InputError, match="arc_eager, swap, attardi"):
        create_parser("covington", "forward")
