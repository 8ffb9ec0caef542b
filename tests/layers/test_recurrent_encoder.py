"""The linear-recurrence encoders: formulas, gradients, int8 inference and batch independence."""

from dataclasses import replace

import numpy as np
import pytest
import spacy

from spacy_ensemble.engine import ParseContext
from spacy_ensemble.errors import InputError
from spacy_ensemble.layers.dropout import Dropout
from spacy_ensemble.layers.recurrence import build_recurrence
from spacy_ensemble.layers.recurrent_encoder import (
    build_recurrent_encoder,
    build_upper_recurrent_encoder,
)
from spacy_ensemble.layers.weights import from_state, to_state
from spacy_ensemble.parsers.graph import GraphParser, build_graph_network
from spacy_ensemble.parsers.shared import SharedEncoder, SharedEncoderGroup
from spacy_ensemble.parsers.transition import TransitionParser, build_transition_network
from spacy_ensemble.pipes.corpus import TreebankCorpus
from spacy_ensemble.pipes.examples import read_segmented
from spacy_ensemble.runtime.onnx_matmul import ZERO_POINT
from spacy_ensemble.runtime.quantization import ACTIVATION_LEVELS
from spacy_ensemble.segment.segmenter import Segmenter
from spacy_ensemble.types import Words

from ..synthetic_treebank import generate_treebank
from .test_gradients import check_gradients


def compute_reference_output(layer, X):
    """Evaluate the formulas in the docstring of `recurrence.py` for one sentence."""
    padded = np.pad(X / np.sqrt((X * X).mean(axis=1, keepdims=True)), ((1, 1), (0, 0)))
    left, center, right = layer.get_param("convolution")
    U = left * padded[:-2] + center * padded[1:-1] + right * padded[2:]
    gates = U @ layer.layers[0].get_param("W").T + layer.layers[0].get_param("b")
    gates = gates.reshape(len(X), 2, 3, -1)
    Y = np.empty_like(gates[:, :, 0])
    for direction, indices in enumerate([range(len(X)), reversed(range(len(X)))]):
        state = 0
        for index in indices:
            f, z, g = gates[index, direction]
            forget_gate = 1 / (1 + np.exp(-f))
            state = forget_gate * state + (1 - forget_gate) * z
            Y[index, direction] = state * g / (1 + np.exp(-g))
    return Y.reshape(X.shape)


def initialize_encoders(words, width):
    np.random.seed(0)
    lower = build_recurrent_encoder(16, width, depth=3, tag_depth=2).initialize(X=words)
    upper = build_upper_recurrent_encoder(width, depth=2)
    upper.set_dim("nI", width)
    return lower, upper.initialize()


def predict_outputs(lower, upper, words):
    outputs = lower.predict((words, None))
    return np.hstack([*outputs, *upper.predict((words, None, outputs[-1]))])


@pytest.mark.parametrize(("is_train", "tolerance"), [(True, 1e-3), (False, 0.06)])
def test_recurrence_matches_reference_formulas(is_train, tolerance):
    np.random.seed(0)
    layer = build_recurrence("layer", 20, use_convolution=True).initialize()
    X, starts = np.random.normal(size=(12, 20)).astype(np.float32), np.array([0, 1, 3, 12])
    expected = [compute_reference_output(layer, rows) for rows in np.split(X, starts[1:-1])]
    actual, _ = layer((X, starts), is_train)
    np.testing.assert_allclose(actual, np.vstack(expected), atol=tolerance)


@pytest.mark.parametrize(("depth", "tag_depth"), [(1, None), (3, 1), (3, 2)])
def test_graph_parser_gradients(depth, tag_depth):
    encoder = build_recurrent_encoder(5, 6, depth, tag_depth)
    check_gradients(GraphParser(build_graph_network(encoder, 4, 4, rounds=0)), generate_treebank(8))


def test_shared_encoder_gradients():
    graph = build_graph_network(build_upper_recurrent_encoder(4, 1), 4, 4, rounds=0)
    swap = build_transition_network(build_upper_recurrent_encoder(8, 2), 5, 4, 4)
    members = {"graph": GraphParser(graph), "swap": TransitionParser(swap, "swap")}
    shared = SharedEncoder(build_recurrent_encoder(5, 6, 2, use_tags=True), members)
    check_gradients(SharedEncoderGroup(shared), generate_treebank(8))


def test_segmenter_gradients(synthetic_treebank_directory):
    corpus = TreebankCorpus(synthetic_treebank_directory / "train.conllu", raw=True, limit=15)
    examples = corpus(spacy.blank("it"))
    check_gradients(Segmenter(build_recurrent_encoder(5, 6, 2)), read_segmented(list(examples)))


def test_clipped_output_has_zero_gradient():
    words = generate_treebank(8).words
    _, upper = initialize_encoders(words, 64)
    upper.layers[0].get_param("b")[0] = 1000  # Channel 0 normalizes to 8, above the limit of 4.
    X = np.zeros((len(words), 64), np.float32)
    (Y,), backprop = upper.begin_update((words, Dropout(), X))
    dY = np.zeros_like(Y)
    dY[:, 0] = 1
    assert (Y[:, 0] == 1).all()
    assert not backprop([dY]).any()


def test_int8_outputs_approximate_float_outputs():
    words = generate_treebank(60).words
    lower, upper = initialize_encoders(words, 64)
    (_, tag_input, top), _ = lower.begin_update((words, Dropout()))
    expected = np.hstack([tag_input, top, *upper.begin_update((words, Dropout(), top))[0]])
    actual = (
        predict_outputs(lower, upper, words).astype(np.float32) - ZERO_POINT
    ) / ACTIVATION_LEVELS
    assert np.linalg.norm(actual - expected) < 0.1 * np.linalg.norm(expected)


@pytest.mark.parametrize("width", [6, 74, 192])
def test_sentence_output_is_identical_in_any_batch(width):
    words = generate_treebank(60).words
    words = replace(words, starts=np.insert(words.starts, 1, 1))  # A sentence of one word.
    lower, upper = initialize_encoders(words, width)
    assert lower.embedding.deduplicate_inputs(words) is not None
    sentences = [words.select_sentences(np.array([index])) for index in range(len(words.lengths))]
    expected = np.vstack([predict_outputs(lower, upper, sentence) for sentence in sentences])
    np.testing.assert_array_equal(predict_outputs(lower, upper, words), expected)


def test_restored_weights_give_identical_outputs():
    words = generate_treebank(20).words
    lower, _ = initialize_encoders(words, 32)
    restored = build_recurrent_encoder(16, 32, depth=3, tag_depth=2)
    from_state(restored, to_state(lower))
    np.testing.assert_array_equal(restored.predict((words, None)), lower.predict((words, None)))


def test_directional_output_does_not_depend_on_predicted_neighbour():
    sentences = [["a", "b", "c", "d", "e"], ["a", "b", "a", "d", "e"]]
    encoder, _ = initialize_encoders(Words.from_forms(sentences * 2), 8)
    original, changed = (
        encoder.begin_update((Words.from_forms([x]), Dropout()))[0][0] for x in sentences
    )
    is_changed = (original != changed).reshape(5, 2, 4).any(axis=2)
    assert is_changed[:, 0].tolist() == [False, False, True, True, True]
    assert is_changed[:, 1].tolist() == [True, True, True, False, False]


def test_pipeline_with_v2_encoders_trains_and_loads(
    train_synthetic_model, synthetic_treebank_directory, tmp_path
):
    config = spacy.util.load_config(synthetic_treebank_directory / "narrow.cfg")
    component = config["components"]["ensemble_parser"]
    encoder = {"@architectures": "spacy_ensemble.Encoder.v2", "embed_width": 32, "width": 32}
    upper_encoder = {"@architectures": "spacy_ensemble.UpperEncoder.v2", "width": 32}
    component["shared"] = encoder | {"depth": 2}
    component["segmenter"] = {"@misc": "spacy_ensemble.Segmenter.v1", "encoder": encoder}
    for member in component["members"].values():
        member["model"]["encoder"] = upper_encoder
    config.to_disk(tmp_path / "v2.cfg", interpolate=False)
    options = "--preset", tmp_path / "v2.cfg", "--epochs", 15
    nlp = spacy.load(train_synthetic_model(tmp_path / "model", *options))
    words, gold = generate_treebank(20, 3)
    parses = nlp.get_pipe("ensemble_parser").engine.run_members(words, ParseContext())
    assert list(parses) == ["graph", "swap", "attardi"]
    assert all((parse.heads == gold.heads).mean() > 0.9 for parse in parses.values())
    assert len(list(nlp("Anna vede il gatto. Anna vede il gatto.").sents)) == 2


@pytest.mark.parametrize(
    ("name", "value"),
    [("width", 7), ("width", 0), ("depth", 0), ("embed_width", 0), ("tag_depth", 99)],
)
def test_invalid_size_raises_input_error(name, value):
    with pytest.raises(InputError, match=f"Encoder {name} .* got {value}"):
        build_recurrent_encoder(**{name: value})
