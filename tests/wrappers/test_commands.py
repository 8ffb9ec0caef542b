import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pytest
import spacy
import srsly

from spacy_ensemble.consent import CONSENT_VARIABLE
from spacy_ensemble.errors import InputError
from spacy_ensemble.pipes.corpus import TreebankCorpus
from spacy_ensemble.wrappers.command import allow_commands
from spacy_ensemble.wrappers.tools import MaltParser, MateParser

from ..helpers import assert_valid_trees, get_token_arcs, make_sentence_doc
from ..processes import has_exited, wait_until

FAKE_PARSER_COMMAND = [sys.executable, str(Path(__file__).parent / "fake_parser.py")]
SPECIAL_FORMS = ["#", "_", "10 000", "città", "$(x)", "{output}"]


@pytest.fixture(autouse=True)
def temporary_directory(tmp_path, monkeypatch):
    """Assert that the test leaves no temporary file."""
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    yield
    assert not list((tmp_path / "temporary").iterdir())


def build_pipeline(*arguments, **config):
    nlp = spacy.blank("xx")
    nlp.add_pipe(
        "command_parser",
        "external",
        config={"command": [*FAKE_PARSER_COMMAND, *map(str, arguments)], **config},
    )
    return nlp


def assert_processes_exit(pid_path):
    """Wait for each process in `pid_path` to exit. The timeout only ends a failing test."""
    for pid in pid_path.read_text().split():
        wait_until(partial(has_exited, int(pid)))


@pytest.mark.parametrize("format", ["conllu", "conllx", "conll09"])
@pytest.mark.parametrize("files", [[], ["-i", "{input}", "-o", "{output}"]])
def test_special_forms_round_trip_through_each_format(format, files):
    nlp = build_pipeline(*files, format=format)
    doc = nlp(make_sentence_doc(nlp, SPECIAL_FORMS))
    assert get_token_arcs(doc) == [(0, "ROOT"), *((i, "dep") for i in range(5))]


def test_pipe_starts_one_process_for_many_docs(tmp_path):
    docs = list(build_pipeline("--pids", tmp_path / "pids").pipe(["One two. Three!"] * 2500))
    assert [len(list(doc.sents)) for doc in docs] == [2] * 2500
    assert len((tmp_path / "pids").read_text().splitlines()) == 1
    assert_processes_exit(tmp_path / "pids")


def test_command_string_is_not_run_in_a_shell(tmp_path):
    nlp = build_pipeline(
        command=f"{sys.executable} '{FAKE_PARSER_COMMAND[1]}' ; touch {tmp_path / 'made'}"
    )
    assert_valid_trees(nlp("a b"))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("exit", "status 1.*out of heap"),
        ("truncate", r"1 sentence\(s\) for 2"),
        ("uppercase", "'ONE .' is not 'One .'"),
    ],
)
def test_command_failure_names_member_and_kills_processes(tmp_path, fault, message):
    nlp = build_pipeline("--fault", fault, "--pids", tmp_path / "pids")
    with pytest.raises(InputError, match=f"Member 'external': .*{message}"):
        nlp("One. Two.")
    assert_processes_exit(tmp_path / "pids")


def test_timeout_kills_processes_and_reports_log_tail(tmp_path, monkeypatch):
    pid_path, wait = tmp_path / "pids", subprocess.Popen.wait

    def wait_after_startup(process, timeout=None):
        wait_until(lambda: pid_path.exists() and pid_path.read_text().endswith("\n"))
        return wait(process, timeout)

    monkeypatch.setattr(subprocess.Popen, "wait", wait_after_startup)
    nlp = build_pipeline("--fault", "hang", "--pids", pid_path, timeout=0.01)
    with pytest.raises(InputError, match=r"'external': .*timeout of 0\.01 .*loading the model"):
        nlp("One. Two.")
    assert_processes_exit(pid_path)


def test_missing_program_model_jar_or_tags_raise_input_error(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="cannot run 'no-such-parser'"):
        build_pipeline(command="no-such-parser")("a")
    with pytest.raises(InputError, match=r"'external'.*cannot find the model: .*gone\.bin"):
        build_pipeline(model=str(tmp_path / "gone.bin")).to_disk(tmp_path / "saved")
    monkeypatch.delenv(MaltParser.jar_variable, raising=False)
    nlp = spacy.blank("xx")
    nlp.add_pipe("malt_parser", config={"jar": "gone.jar"})
    with pytest.raises(InputError, match=r"cannot find the jar at .*gone\.jar"):
        nlp(make_sentence_doc(nlp, ["a"], pos=["X"]))
    with pytest.raises(InputError, match="needs a UPOS tag"):
        nlp("a")


def test_saved_command_stores_model_and_requires_consent(run_cli, tmp_path, monkeypatch):
    model, pid_path, saved = tmp_path / "model.bin", tmp_path / "pids", tmp_path / "saved"
    model.write_text("stored")
    build_pipeline("-model", "{model}", "--pids", pid_path, model=str(model)).to_disk(saved)
    model.unlink()
    (tmp_path / "in.txt").write_text("a b")

    nlp = spacy.load(saved)
    with pytest.raises(InputError, match=r"consent: .*fake_parser\.py"):
        nlp("a b")
    status, _, error = run_cli("parse", tmp_path / "in.txt", "--model", saved)
    assert status == 1 and "--allow-commands" in error
    assert not pid_path.exists()

    allow_commands(nlp)
    assert nlp("a b")[1].dep_ == "stored"
    status, output, _ = run_cli("parse", tmp_path / "in.txt", "--model", saved, "--allow-commands")
    assert status == 0 and "\tstored\t" in output
    monkeypatch.setenv(CONSENT_VARIABLE, "1")
    assert spacy.load(saved)("a b")[1].dep_ == "stored"


def test_loading_saved_config_runs_no_command(synthetic_treebank_directory, tmp_path):
    nlp = build_pipeline("--pids", tmp_path / "pids")
    nlp.add_pipe("ensemble_parser")
    dev = {
        "@readers": "spacy_ensemble.Treebank.v1",
        "path": str(synthetic_treebank_directory / "dev.conllu"),
    }
    nlp.config["nlp"]["after_pipeline_creation"] = {
        "@callbacks": "spacy_ensemble.fit.v1",
        "dev": dev,
    }
    nlp.to_disk(tmp_path / "saved")
    spacy.load(tmp_path / "saved")
    assert not (tmp_path / "pids").exists()


def test_stored_path_outside_model_directory_is_rejected(tmp_path):
    nlp = build_pipeline()
    state = {"format": 1, "learned": {"member": {"files": {"../escaped": b"x"}}}}
    nlp.get_pipe("external").from_bytes(srsly.msgpack_dumps(state))
    allow_commands(nlp)
    with pytest.raises(InputError, match="outside"):
        nlp("a")


def train_and_score(factory, treebank_directory, tmp_path, **config):
    nlp = spacy.blank("it")
    nlp.add_pipe(factory, config=config)
    nlp.initialize(lambda: TreebankCorpus(treebank_directory / "train.conllu", limit=60)(nlp))
    nlp.to_disk(tmp_path / "saved")
    nlp = spacy.load(tmp_path / "saved")
    allow_commands(nlp)
    doc = nlp(
        make_sentence_doc(
            nlp, SPECIAL_FORMS, pos=["X"] * len(SPECIAL_FORMS), morphs=["_"] * len(SPECIAL_FORMS)
        )
    )
    assert_valid_trees(doc)
    return doc, nlp.evaluate(
        list(TreebankCorpus(treebank_directory / "dev.conllu", tags=True)(nlp))
    )["dep_las"]


@pytest.mark.parametrize("factory", ["malt_parser", "mate_parser"])
def test_java_wrappers_train_and_parse_with_fake_parser(
    factory, synthetic_treebank_directory, tmp_path
):
    doc, _ = train_and_score(
        factory,
        synthetic_treebank_directory,
        tmp_path,
        java=FAKE_PARSER_COMMAND,
        jar=FAKE_PARSER_COMMAND[1],
    )
    assert doc[1].dep_ == "learned"


@pytest.mark.parametrize(
    ("factory", "tool", "options"),
    [
        ("malt_parser", MaltParser, ["-a", "stacklazy"]),
        ("mate_parser", MateParser, ["-i", "2", "-hsize", "500001"]),
    ],
)
def test_java_wrappers_train_and_parse_with_real_jars(
    factory, tool, options, synthetic_treebank_directory, tmp_path
):
    if not os.environ.get(tool.jar_variable):
        pytest.skip(f"{tool.jar_variable} is not set")
    assert (
        train_and_score(factory, synthetic_treebank_directory, tmp_path, options=options)[1] > 0.9
    )


def test_desr_gets_its_documented_arguments(tmp_path):
    (tmp_path / "it.MLP").write_text("desr")
    nlp = spacy.blank("xx")
    nlp.add_pipe(
        "desr_parser", config={"program": FAKE_PARSER_COMMAND, "model": str(tmp_path / "it.MLP")}
    )
    assert nlp(make_sentence_doc(nlp, ["a", "b"], pos=["X", "X"]))[1].dep_ == "desr"
