"""Compare every parameter's gradient with finite differences of each model's total loss."""

from dataclasses import replace

import numpy as np
import pytest
import spacy

from spacy_ensemble.layers.dropout import Dropout
from spacy_ensemble.layers.encoder import build_encoder, build_upper_encoder
from spacy_ensemble.parsers.graph import GraphParser, build_graph_network
from spacy_ensemble.parsers.shared import SharedEncoder, SharedEncoderGroup
from spacy_ensemble.parsers.transition import TransitionParser, build_transition_network
from spacy_ensemble.pipes.corpus import TreebankCorpus
from spacy_ensemble.pipes.examples import read_segmented
from spacy_ensemble.segment.segmenter import Segmenter

from ..synthetic_treebank import generate_treebank


def check_gradients(learner, batch):
    np.random.seed(0)
    rng = np.random.default_rng(0)
    learner.initialize(batch)
    params = [(layer, name) for layer in learner.model.walk() for name in layer.param_names]
    for layer, name in params:
        weights = layer.get_param(name)
        layer.set_param(name, weights + rng.normal(0, 0.2, weights.shape))  # Now float64.

    def compute_loss():
        return learner.backprop(batch, Dropout(0.25, np.random.default_rng(1)))

    compute_loss()
    gradients = [layer.get_grad(name).copy() for layer, name in params]
    for (layer, name), gradient in zip(params, gradients, strict=True):
        weights = layer.get_param(name)
        assert gradient.any(), (layer.name, name)
        for _ in range(2):
            direction = rng.normal(size=weights.shape)
            losses = []
            for sign in 1, -1, 0:
                layer.set_param(name, weights + sign * 1e-6 * direction)
                losses.append(compute_loss())
            expected = (losses[0] - losses[1]) / 2e-6
            actual = (gradient * direction).sum()
            assert actual == pytest.approx(expected, rel=2e-3, abs=2e-6), (layer.name, name)


@pytest.mark.parametrize("rounds", [0, 2])
def test_graph_parser_gradients(rounds):
    network = build_graph_network(build_encoder(6, 5, 2), 4, 4, rank=3, rounds=rounds)
    check_gradients(GraphParser(network), generate_treebank(8))


def test_transition_parser_gradients_with_tags_and_vectors():
    encoder = build_encoder(6, 5, 1, use_tags=True, use_vectors=True)
    batch = generate_treebank(8)
    vectors = np.random.default_rng(0).normal(size=(len(batch.words.forms.values), 3))
    parser = TransitionParser(build_transition_network(encoder, 5, 4, 4), "swap", "backward")
    check_gradients(parser, batch._replace(words=replace(batch.words, vectors=vectors)))


def test_encoder_without_predict_neighbours_has_only_role_scorer():
    encoder = build_encoder(6, 5, 1, predict_neighbours=False)
    parser = GraphParser(build_graph_network(encoder, 4, 4, rounds=0))
    check_gradients(parser, generate_treebank(8))
    assert [name for name in parser.to_state()["weights"] if name.startswith("side/")] == [
        "side/role/W",
        "side/role/b",
    ]


def test_shared_encoder_gradients_with_tree_loss():
    graph = build_graph_network(build_upper_encoder(4), 4, 4, rank=3)
    swap = build_transition_network(build_upper_encoder(3, depth=2), 5, 4, 4)
    members = {"graph": GraphParser(graph, tree_share=0.5), "swap": TransitionParser(swap, "swap")}
    check_gradients(
        SharedEncoderGroup(SharedEncoder(build_encoder(6, 5, 1), members)), generate_treebank(8)
    )


def test_segmenter_gradients(synthetic_treebank_directory):
    examples = TreebankCorpus(synthetic_treebank_directory / "train.conllu", raw=True, limit=15)(
        spacy.blank("it")
    )
    check_gradients(Segmenter(build_encoder(6, 5, 1)), read_segmented(list(examples)))
