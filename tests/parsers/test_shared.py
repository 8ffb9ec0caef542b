import pytest
import spacy

from spacy_ensemble.engine import ParseContext
from spacy_ensemble.errors import InputError

from ..synthetic_treebank import generate_treebank

UPPER = {"@architectures": "spacy_ensemble.UpperEncoder.v1", "hidden_width": 8}


def test_shared_encoder_trains_beside_a_separate_one_and_runs_once(
    train_synthetic_model, synthetic_treebank_directory, tmp_path, monkeypatch
):
    config = spacy.util.load_config(synthetic_treebank_directory / "narrow.cfg")
    component = config["components"]["ensemble_parser"]
    component["shared"] = {**component["members"]["graph"]["model"]["encoder"], "depth": 1}
    for name in "swap", "attardi":
        component["members"][name]["model"]["encoder"] = UPPER | {"hidden_width": 32}
    config.to_disk(tmp_path / "mixed.cfg", interpolate=False)
    model = train_synthetic_model(
        tmp_path / "model", "--preset", tmp_path / "mixed.cfg", "--epochs", 20
    )
    engine, calls = spacy.load(model).get_pipe("ensemble_parser").engine, []
    embedding = engine.embedded.shared.model.encoder.embedding
    forward = embedding._func
    monkeypatch.setattr(embedding, "_func", lambda *x, **y: calls.append(1) or forward(*x, **y))
    words, gold = generate_treebank(20, 3)
    parses = engine.run_members(words, ParseContext())
    assert len(calls) == 1 and list(parses) == ["graph", "swap", "attardi"]
    assert all((parse.heads == gold.heads).mean() > 0.9 for parse in parses.values())


def test_upper_encoder_requires_shared_encoder():
    with pytest.raises(InputError, match="`shared` is an Encoder"):
        spacy.blank("it").add_pipe("graph_parser", config={"model": {"encoder": UPPER}})
