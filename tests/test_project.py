"""End-to-end tests of the built wheel, the project workflows and the manual's examples."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from functools import partial
from itertools import product

import pytest

from spacy_ensemble.formats.layouts import CONLLX

from .helpers import PROJECT_ROOT, run_module
from .synthetic_treebank import generate_conllu, parse_conll_text

FAKE_SEARCH_CLOCK = """
import types
from spacy_ensemble.training import hyperparameter_search
search_class, scores = hyperparameter_search.HyperparameterSearch, []
score_trial = search_class._score
search_class._score = lambda *arguments: scores.append(score_trial(*arguments)) or scores[-1]
hyperparameter_search.time = types.SimpleNamespace(monotonic=lambda: len(scores))
"""
"""Source code after which each trial of a hyperparameter search takes exactly one second."""


@pytest.fixture(scope="module")
def site_directory(tmp_path_factory):
    """A directory in which the project's wheel is unpacked, as if it were installed."""
    directory = tmp_path_factory.mktemp("site")
    source = tmp_path_factory.mktemp("source")
    for name in "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(PROJECT_ROOT / name, source)
    for name in "spacy_ensemble", "configs":
        shutil.copytree(PROJECT_ROOT / name, source / name)
    run_module("build", "--wheel", "--no-isolation", "--outdir", directory, source)
    zipfile.ZipFile(next(directory.glob("*.whl"))).extractall(directory)
    return directory


@pytest.fixture
def run_installed(site_directory, tmp_path):
    """Run a module from the wheel, in a directory with project.yml and the sample treebank."""
    shutil.copy(PROJECT_ROOT / "project.yml", tmp_path)
    shutil.copytree(PROJECT_ROOT / "configs", tmp_path / "configs")
    shutil.copytree(PROJECT_ROOT / "assets" / "sample", tmp_path / "my treebank")
    return partial(run_module, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(site_directory)})


def build_workflow_command(name, **variables):
    variables |= {"folder": "my treebank", "treebank": "en_sample", "lang": "en"}
    variables["set"] = "vars.hidden_width=32"
    overrides = [part for key, value in variables.items() for part in (f"--vars.{key}", value)]
    return "spacy", "project", "run", name, ".", *overrides


def test_wheel_parses_trains_and_evaluates(run_installed, site_directory, tmp_path):
    for path in PROJECT_ROOT.glob("spacy_ensemble/**/*.py"):
        assert (site_directory / path.relative_to(PROJECT_ROOT)).is_file()
    assert run_installed("spacy_ensemble", "parse", "-", input="We left.").count("\troot\t") == 1
    test_path = "my treebank/en_sample-ud-test.conllu"
    assert "reparse" in run_installed(
        "spacy_ensemble", "train", test_path, "--epochs", 1, "-o", "model"
    )
    run_installed("spacy_ensemble", "evaluate", test_path, test_path, "--html", "page.html")
    assert "100.00" in (tmp_path / "page.html").read_text("utf-8")


def test_all_workflow_trains_evaluates_and_packages(run_installed, site_directory, tmp_path):
    run_installed(*build_workflow_command("all"))
    results = json.loads((tmp_path / "metrics" / "en_sample.json").read_text())
    assert next(iter(results["systems"].values()))["las"] > 30
    assert "rarity = 2.0" in (tmp_path / "training" / "en_sample" / "config.cfg").read_text()

    zipfile.ZipFile(next(tmp_path.glob("packages/*/dist/*.whl"))).extractall(site_directory)
    metadata = next(site_directory.glob("en_ensemble*/METADATA")).read_text("utf-8")
    assert re.search("Requires-Dist: spacy.ensemble", metadata)
    output = run_installed(
        "spacy_ensemble", "parse", "-", "--model", "en_ensemble", input="We left."
    )
    assert output.count("\troot\t") == 1


def test_dpie_workflow_writes_dev_and_test_tables(run_installed, tmp_path):
    run_installed(*build_workflow_command("dpie"))
    for split in "dev", "test":
        tables = (tmp_path / "metrics" / "dpie" / f"{split}.txt").read_text("utf-8")
        assert all(part in tables for part in ("com1", "graph = attardi = swap", "triples"))


def test_clap_workflow_writes_two_baselines_and_the_system(run_installed, tmp_path):
    pytest.importorskip("optuna")
    shutil.copytree(PROJECT_ROOT / "benchmarks", tmp_path / "benchmarks")
    script_path = tmp_path / "benchmarks" / "clap.py"
    script_path.rename(script_path.with_name("original_clap.py"))
    script_path.write_text(FAKE_SEARCH_CLOCK + "import original_clap; original_clap.main()")
    directory = tmp_path / "my treebank"
    sentences = [sentence.to_layout(CONLLX) for sentence in parse_conll_text(generate_conllu(24))]
    for index, (lang, split) in enumerate(product(["it", "xx"], ["dev", "test"])):
        text = "".join(map(str, sentences[index::4]))
        (directory / f"{lang}-universal-{split}.conll").write_text(text)
    forms = {form for sentence in sentences for form in sentence.get_column("form")}
    entries = [f"{form}\t{form}\n" for form in sorted(forms) if form.isalpha()]
    (directory / "xx.tsv").write_text("".join(entries))
    variables = {"clap_folder": directory.name, "lexicons": directory.name, "clap_languages": "xx"}
    run_installed(*build_workflow_command("clap", **variables, minutes=0.03))
    rows = (tmp_path / "metrics" / "clap" / "table.txt").read_text().splitlines()[2:]
    assert [row.rsplit(None, 1)[0] for row in rows] == ["baseline 1", "baseline 2", "system"]


@pytest.mark.parametrize(
    ("page", "expected_text"),
    [
        ("README.md", "nsubj"),
        ("docs/components.md", "attardi"),
        ("docs/guide-apps.md", "hats is obl of saw"),
        ("docs/guide-treebanks.md", "in the file:"),
        ("docs/guide-transfer.md", "('sah', 'saw',"),
        ("docs/plugins.md", "habits"),
    ],
)
def test_documentation_examples_run(page, expected_text, site_directory, tmp_path):
    for name in "assets/sample", "configs", "examples":
        shutil.copytree(PROJECT_ROOT / name, tmp_path / name)
    shutil.copy(PROJECT_ROOT / "assets" / "sample.txt", tmp_path / "assets")
    if page == "docs/plugins.md":
        run_module("build", "-wn", "--outdir", tmp_path, tmp_path / "examples" / "plugin")
        zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "plugin")
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = {
        **os.environ,
        "PATH": path,
        "PYTHONPATH": os.pathsep.join([str(site_directory), "plugin"]),
    }
    text, output = (PROJECT_ROOT / page).read_text("utf-8"), ""
    for language, command in ("sh", ["sh", "-e"]), ("python", [sys.executable]):
        blocks = re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)
        if (page, language) == ("README.md", "sh"):
            continue  # These commands install packages, or name files that the reader supplies.
        program = "\n".join(block for block in blocks if "en_core_web_sm" not in block)
        process = subprocess.run(
            [*command, "-c", program], capture_output=True, text=True, cwd=tmp_path, env=environment
        )
        assert process.returncode == 0, process.stderr
        output += process.stdout
    assert expected_text in output
