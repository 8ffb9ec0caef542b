"""No path from a saved pipeline to its commands and services avoids the consent check."""

import shutil
import sys

import pytest
import spacy

from spacy_ensemble.cli.main import main
from spacy_ensemble.errors import InputError
from spacy_ensemble.transfer.translator import Candidate
from spacy_ensemble.wrappers.command import allow_commands

CHAIN_PARSER = """
import pathlib, sys
pathlib.Path(sys.argv[1]).touch()
for line in sys.stdin:
    row = line.rstrip("\\n").split("\\t")
    if len(row) == 10:
        row[6:8] = str(int(row[0]) - 1), "dep" if row[0] != "1" else "root"
    print(*row, sep="\\t")
"""


class RemoteTranslator:
    remote = True

    def translate(self, words):
        return [[Candidate("casa", 1.0)] for _ in words]


spacy.registry.misc.register("test_remote_translator.v1", func=RemoteTranslator)


def build_command(marker_path):
    return [sys.executable, "-c", CHAIN_PARSER, str(marker_path)]


def build_pipeline(marker_path, name="command"):
    nlp = spacy.blank("xx")
    nlp.add_pipe("command_parser", name, config={"command": build_command(marker_path)})
    return nlp


def test_pipeline_rebuilt_from_loaded_config_requires_consent(tmp_path):
    marker_path = tmp_path / "marker"
    build_pipeline(marker_path).to_disk(tmp_path / "saved")
    loaded = spacy.load(tmp_path / "saved")
    with pytest.raises(InputError, match="consent"):
        spacy.util.load_model_from_config(loaded.config.copy())("a b")
    assert not marker_path.exists()

    allow_commands(loaded)
    assert spacy.util.load_model_from_config(loaded.config.copy())("a b")[1].dep_ == "dep"
    assert "consent" not in loaded.config


def test_translator_rebuilt_from_loaded_config_requires_consent(model_directory, tmp_path):
    nlp = spacy.load(model_directory)
    translator = {"@misc": "test_remote_translator.v1"}
    nlp.add_pipe("translation_lexicalizer", first=True, config={"translator": translator})
    nlp.to_disk(tmp_path / "saved")
    rebuilt = spacy.util.load_model_from_config(spacy.load(tmp_path / "saved").config.copy())
    with pytest.raises(InputError, match="consent"):
        rebuilt("Haus")


def test_user_configured_command_runs_in_loaded_pipeline(tmp_path):
    build_pipeline(tmp_path / "marker").to_disk(tmp_path / "saved")
    nlp = spacy.load(tmp_path / "saved", disable=["command"])
    nlp.add_pipe("command_parser", config={"command": build_command(tmp_path / "marker")})
    assert nlp("a b")[1].dep_ == "dep"


def test_component_whose_state_is_not_loaded_requires_consent(tmp_path):
    nlp = build_pipeline(tmp_path / "marker", "vocab")
    nlp.to_disk(tmp_path / "saved")
    shutil.rmtree(tmp_path / "saved" / "vocab")  # spaCy then excludes everything of that name.
    with pytest.raises(InputError, match="consent"):
        spacy.load(tmp_path / "saved")("a b")


def test_review_cross_validation_requires_consent(run_cli, synthetic_treebank_directory, tmp_path):
    marker_path, model_path = tmp_path / "marker", tmp_path / "model"
    config = spacy.util.load_config(synthetic_treebank_directory / "narrow.cfg")
    member = {"@misc": "spacy_ensemble.CommandParser.v1", "command": build_command(marker_path)}
    config["components"]["ensemble_parser"]["members"]["command"] = member
    config["components"]["ensemble_parser"]["label_map"] = {"dep": "dep"}
    config.to_disk(tmp_path / "preset.cfg", interpolate=False)
    treebank = str(synthetic_treebank_directory / "dev.conllu")
    options = "--preset", str(tmp_path / "preset.cfg"), "--epochs", "1", "-o", str(model_path)
    main(["train", treebank, *options])
    marker_path.unlink()

    arguments = "review", treebank, "--model", model_path, "--folds", 2, "--epochs", 1
    status, _, error = run_cli(*arguments)
    assert status == 1 and "consent" in error and not marker_path.exists()
    status, _, error = run_cli(*arguments, "--allow-commands")
    assert status == 0 and "Cross-validating" in error and marker_path.exists()
