import os
from pathlib import Path

import pytest
import spacy
from hypothesis import settings

from spacy_ensemble.cli.main import main
from spacy_ensemble.runtime.interpretation import disable_interpretation

from .helpers import PROJECT_ROOT
from .synthetic_treebank import generate_conllu

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")
disable_interpretation()  # Tests run the machine code, whatever the cache holds.


@pytest.fixture(scope="session")
def data_directory():
    """The directory of real treebanks and parser outputs."""
    if not os.environ.get("SPACY_ENSEMBLE_DATA"):
        pytest.skip("SPACY_ENSEMBLE_DATA is not set")
    return Path(os.environ["SPACY_ENSEMBLE_DATA"])


@pytest.fixture(scope="session")
def synthetic_treebank_directory(tmp_path_factory):
    """A directory with train.conllu, dev.conllu, and narrow.cfg: a narrow default preset."""
    directory = tmp_path_factory.mktemp("synthetic")
    (directory / "train.conllu").write_text(generate_conllu(300), "utf-8")
    (directory / "dev.conllu").write_text(generate_conllu(60, seed=1), "utf-8")
    config = spacy.util.load_config(PROJECT_ROOT / "configs" / "default.cfg")
    config["vars"].update(embed_width=32, hidden_width=32, recurrence_width=48, recurrence_depth=2)
    config.to_disk(directory / "narrow.cfg", interpolate=False)
    return directory


@pytest.fixture(scope="session")
def train_synthetic_model(synthetic_treebank_directory):
    def train_model(output, *options):
        arguments = [
            synthetic_treebank_directory / "train.conllu",
            "--lang",
            "it",
            "--preset",
            synthetic_treebank_directory / "narrow.cfg",
        ]
        main(["train", *map(str, [*arguments, "-o", output, *options])])
        return output

    return train_model


@pytest.fixture(scope="session")
def model_directory(synthetic_treebank_directory, train_synthetic_model):
    return train_synthetic_model(
        synthetic_treebank_directory / "model",
        "--dev",
        synthetic_treebank_directory / "dev.conllu",
        "--epochs",
        30,
    )


@pytest.fixture(scope="session")
def nlp(model_directory):
    return spacy.load(model_directory)


@pytest.fixture
def run_cli(capfd):
    """Run a command in this process, and return its exit status, stdout and stderr."""

    def run_command(*arguments):
        status = 0
        capfd.readouterr()
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as exit_signal:
            status = exit_signal.code
        return status, *capfd.readouterr()

    return run_command
