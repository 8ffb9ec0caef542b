import shutil

import pytest
import spacy

from spacy_ensemble.cli.main import build_parser
from spacy_ensemble.cli.training_options import build_options
from spacy_ensemble.formats.files import open_atomic_directory
from spacy_ensemble.training.journal import open_journal_backend
from spacy_ensemble.training.options import TrainingOptions
from spacy_ensemble.training.output import list_pipeline_files
from spacy_ensemble.training.setup import create_pipeline_from_options


def test_train_keeps_user_files_and_deletes_stale_ones(
    model_directory, train_synthetic_model, tmp_path
):
    output = shutil.copytree(model_directory, tmp_path / "model")
    with open(output / "config.cfg", "a") as file:
        file.write('\n[components.stale]\nfactory = "graph_parser"\n')
    user_files = ["vocab/user.txt", "ensemble_parser/notes/a.txt"]
    for name in [*user_files, "stale/model"]:
        (output / name).parent.mkdir(exist_ok=True)
        (output / name).write_text(name)
    (output / "vocab" / "link").symlink_to("missing")
    train_synthetic_model(output, "--epochs", 1)
    assert [(output / name).read_text() for name in user_files] == user_files
    assert (output / "vocab" / "link").is_symlink() and not (output / "stale").exists()
    assert not list(output.rglob("*.1")) and list(tmp_path.iterdir()) == [output]


@pytest.mark.parametrize("components", [[], ["sentencizer"], ["sentencizer", "graph_parser"]])
def test_foreign_pipeline_is_rejected_before_reading_input(components, run_cli, tmp_path):
    nlp = spacy.blank("xx")
    for name in components:
        nlp.add_pipe(name)
    nlp.config.to_disk(tmp_path / "config.cfg")
    (tmp_path / "meta.json").write_text("{}")
    status, _, messages = run_cli("train", "missing.conllu", "-o", tmp_path)
    assert status == 1 and "did not train" in messages


@pytest.mark.parametrize("new_directory", [".model.replacing/new", "model"])
def test_interrupted_replacement_loses_no_user_file(new_directory, tmp_path):
    for name in ".model.replacing/old/vocab/user.txt", f"{new_directory}/vocab/strings.json":
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("content")
    with open_atomic_directory(tmp_path / "model", list_pipeline_files):
        assert (tmp_path / "model/vocab/user.txt").exists()
    assert (tmp_path / "model/vocab/user.txt").read_text() == "content"
    assert list(tmp_path.iterdir()) == [tmp_path / "model"]


def test_journal_resumes_after_a_stale_lock_and_a_partial_line(tmp_path):
    optuna, path = pytest.importorskip("optuna"), tmp_path / "x.cfg.trials"
    path.write_text('{"a":1}\n{"b"')
    (tmp_path / "x.cfg.trials.lock").symlink_to(path)
    backend = open_journal_backend(optuna, path)
    backend.append_logs([{"c": 3}])
    assert list(backend.read_logs(0)) == [{"a": 1}, {"c": 3}]


@pytest.mark.parametrize("flags", [[], ["--allow-commands"]])
def test_preset_of_a_saved_pipeline_needs_consent(flags, model_directory):
    arguments = ["train", "x", "-o", "y", "--preset", str(model_directory / "config.cfg"), *flags]
    options = build_options(TrainingOptions, build_parser().parse_args(arguments))
    nlp = create_pipeline_from_options(options)
    assert ("consent" in nlp.config) == (not flags)
