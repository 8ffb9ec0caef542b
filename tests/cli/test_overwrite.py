"""No command writes over one of its inputs."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from spacy_ensemble.cli.main import COMMANDS
from spacy_ensemble.cli.options import INPUT_OPTIONS

OVERWRITING_COMMANDS = [
    "parse gold.conllu -o {alias}",
    "parse other.conllu --lexicon gold.conllu -o {alias}",
    "evaluate gold.conllu other.conllu --html {alias}",
    "evaluate other.conllu gold.conllu -o {alias}",
    "lexicon --parallel gold.conllu -o {alias}",
    "combine other.conllu --dev-gold gold.conllu --dev other.conllu -o {alias}",
    "combine other.conllu --label-map gold.conllu -o {alias}",
    "convert gold.conllu -o {alias}",
    "review gold.conllu --html {alias}",
    "optimize other.conllu --dev gold.conllu -o {alias}",
    "optimize other.conllu --dev other.conllu --preset gold.conllu -o {alias}",
]


@pytest.fixture
def gold_path(synthetic_treebank_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(synthetic_treebank_directory / "dev.conllu", "other.conllu")
    path = shutil.copy(synthetic_treebank_directory / "dev.conllu", tmp_path / "gold.conllu")
    (tmp_path / "symlink.conllu").symlink_to(path)
    (tmp_path / "hardlink.conllu").hardlink_to(path)
    (tmp_path / "directory").mkdir()
    return path


@pytest.mark.parametrize("command", OVERWRITING_COMMANDS)
def test_output_that_is_an_input_is_refused(run_cli, gold_path, command):
    expected = gold_path.read_bytes()
    aliases = "symlink.conllu", "hardlink.conllu", "directory/../gold.conllu", "new/../gold.conllu"
    for alias in "gold.conllu", *aliases:
        status, _, error = run_cli(*command.format(alias=alias).split())
        assert status == 1 and f"{alias} would overwrite the input gold.conllu" in error
        assert gold_path.read_bytes() == expected


@pytest.mark.parametrize(
    "command",
    [
        "parse gold.conllu --model model -o model/ensemble_parser/model",
        "parse gold.conllu --model model -o model/config.cfg",
        "distill gold.conllu --teacher model -o model",
        "adapt gold.conllu --model model/ -o ./model",
        "train gold.conllu --vectors model -o model",
        "train gold.conllu --preset model/config.cfg -o model",
    ],
)
def test_output_that_is_an_input_pipeline_is_refused(run_cli, gold_path, model_directory, command):
    shutil.copytree(model_directory, "model")
    status, _, error = run_cli(*command.split())
    assert status == 1 and "would overwrite the input" in error


def test_two_outputs_with_one_path_are_refused(run_cli, gold_path):
    status, _, error = run_cli("evaluate", gold_path, gold_path, "-o", "out", "--html", "./out")
    assert status == 1 and "are the same file" in error


@pytest.mark.parametrize("stream", ["stdin", "stdout"])
def test_redirected_stream_counts_as_its_file(gold_path, stream):
    expected = gold_path.read_bytes()
    arguments = ["-", "-o", gold_path] if stream == "stdin" else [gold_path]
    with open(gold_path, "rb" if stream == "stdin" else "ab") as file:
        command = [sys.executable, "-m", "spacy_ensemble", "convert", *arguments]
        result = subprocess.run(command, stderr=subprocess.PIPE, text=True, **{stream: file})
    assert result.returncode == 1 and "would overwrite" in result.stderr
    assert gold_path.read_bytes() == expected


@pytest.mark.parametrize("name", COMMANDS)
def test_every_free_text_argument_is_classified(name):
    non_inputs = {"output", "html", "preset", "lang", "method", "member", "relations", "scheduler"}
    parser = argparse.ArgumentParser()
    COMMANDS[name].add_arguments(parser)
    destinations = {x.dest for x in parser._actions if x.nargs != 0 and not (x.type or x.choices)}
    assert destinations <= INPUT_OPTIONS | non_inputs | {"translator"}


@pytest.mark.parametrize("output", ["directory/a.conllu", "gold.conllu", "directory/nested/"])
def test_file_in_an_input_directory_is_not_replaced(run_cli, gold_path, model_directory, output):
    Path("directory/nested").mkdir()
    Path("directory/link.conllu").symlink_to(gold_path)
    copies = [shutil.copy(gold_path, f"directory/{name}.conllu") for name in ("a", "nested/a")]
    expected = gold_path.read_bytes()
    status, _, error = run_cli("parse", "directory", "--model", model_directory, "-o", output)
    assert status == 1 and "would overwrite" in error
    assert all(Path(path).read_bytes() == expected for path in [gold_path, *copies])


@pytest.mark.parametrize("output", ["directory/out.conllu", "directory/out/"])
def test_finished_parse_runs_again_until_its_output_is_edited(
    run_cli, gold_path, model_directory, output
):
    shutil.copy(gold_path, "directory/a.conllu")
    result_path = Path(output, "a.conllu" if output.endswith("/") else "")
    arguments = "parse", "directory", "--model", model_directory, "-o", output
    assert run_cli(*arguments)[0] == 0
    expected = result_path.read_bytes()
    assert run_cli(*arguments)[0] == 0 and result_path.read_bytes() == expected

    result_path.write_bytes(b"# corrected\n" + expected)
    assert run_cli(*arguments)[0] == 1 and result_path.read_bytes().startswith(b"# corrected")
