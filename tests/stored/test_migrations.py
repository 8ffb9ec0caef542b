"""Each earlier component format is upgraded to the current one."""

import numpy as np

from spacy_ensemble.combine.confidence import FEATURE_COUNT
from spacy_ensemble.storage.migrations import FORMAT_VERSION, migrate_state


def test_format_1_calibration_is_padded_with_zeros():
    calibration = {"arcs": [[1.0, 2.0]] * 13}
    state = migrate_state({"format": 1, "fit": {"combiner": {"calibration": calibration}}})
    assert state["format"] == FORMAT_VERSION
    assert calibration["arcs"] == [[1.0, 2.0]] * 13 + [[0.0, 0.0]] * (FEATURE_COUNT - 13)


def test_format_2_pretrained_encoder_gets_neutral_settings():
    matrix = {"codes": np.zeros((3, 2), np.int8), "scales": np.ones(3, np.float32)}
    encoder = {"weights": {"dense.weight": matrix, "dense.bias": np.zeros(3)}}
    migrate_state({"format": 2, "learned": {"(pretrained)": encoder}})
    assert (encoder["space"], encoder["word_prefix"]) == (None, "")
    assert matrix["columns"].shape == (0,) and matrix["exact"].shape == (3, 0)


def test_format_3_versions_only_wrapper_states():
    parts = {"wrapper": {"files": {"model": b"x"}}, "plugin": {"arcs": {}}, "(pretrained)": {}}
    migrate_state({"format": 3, "learned": parts})
    assert parts["wrapper"] == {"files": {"model": b"x"}, "version": 1}
    assert parts["plugin"] == {"arcs": {}} and parts["(pretrained)"] == {}


def test_format_4_encoders_get_no_dictionary():
    parts = {"(shared)": {"tags": [], "word_classes": [], "weights": {}}, "plugin": {"tags": []}}
    migrate_state({"format": 4, "learned": parts})
    assert parts["(shared)"]["dictionary"] is None and parts["plugin"] == {"tags": []}
