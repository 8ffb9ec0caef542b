import errno
import math
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from spacy_ensemble.errors import InputError
from spacy_ensemble.training import job, labelling, stream
from spacy_ensemble.training.checkpoint import Record, open_checkpoint

from ..synthetic_treebank import generate_conllu, parse_conll_text
from .helpers import read_files

KILL_AT_STEP_5 = """
import os, signal, sys
from spacy_ensemble.cli.main import main
from spacy_ensemble.training import job
job.SAVE_INTERVAL, run_step = 0, job.TrainingJob._run_step
def run_or_kill(self):
    if self.step == 5:
        os.kill(os.getpid(), signal.SIGKILL)
    run_step(self)
job.TrainingJob._run_step = run_or_kill
main(sys.argv[1:])
"""


@pytest.fixture
def run_counting_steps(run_cli, monkeypatch):
    """Run a command, interrupted after `step_limit` steps. Returns status, stderr, step count."""
    run_step = job.TrainingJob._run_step

    def run_command(*arguments, step_limit=None):
        counter = count()

        def count_step(self):
            if next(counter) == step_limit:
                raise KeyboardInterrupt
            run_step(self)

        monkeypatch.setattr(job.TrainingJob, "_run_step", count_step)
        monkeypatch.setattr(job, "SAVE_INTERVAL", math.inf if step_limit is None else 0)
        status, _, messages = run_cli(*arguments)
        return status, messages, next(counter)

    return run_command


@pytest.fixture
def arguments(dev_path, narrow_preset):
    return [dev_path, "--lang", "it", "--preset", narrow_preset, "--epochs", 4]


@pytest.mark.parametrize("command", ["train", "distill", "adapt"])
def test_resumed_command_saves_identical_bytes(
    command, run_counting_steps, arguments, request, tmp_path, monkeypatch
):
    if command == "distill":
        monkeypatch.setattr(stream, "WINDOW_WORDS", 500)
        (text_path := tmp_path / "text.conllu").write_text(generate_conllu(60, 5), "utf-8")
        arguments += ["--teacher", request.getfixturevalue("model_directory"), "--text", text_path]
        arguments += ["--labels", tmp_path / "labels", "--jobs", 1]
    elif command == "adapt":
        text_path, lexicon_path = tmp_path / "text.conllu", tmp_path / "lexicon.tsv"
        text_path.write_text(text := generate_conllu(10), "utf-8")
        forms = [
            form for sentence in parse_conll_text(text) for form in sentence.get_column("form")
        ]
        lexicon_path.write_text("".join(f"{form}\t{form}\n" for form in forms), "utf-8")
        arguments += ["--lexicon", lexicon_path, "--text", text_path, "--rounds", 1]
    expected, actual = tmp_path / "expected", tmp_path / "output" / "model"
    status, messages, step_count = run_counting_steps(command, *arguments, "-o", expected)
    assert status == 0, messages
    step_limit = 2 * step_count // 3
    assert run_counting_steps(command, *arguments, "-o", actual, step_limit=step_limit)[0] == 130
    monkeypatch.delattr(labelling, "_label_chunk")
    status, messages, resumed_count = run_counting_steps(command, *arguments, "-o", actual)
    assert status == 0 and "Resuming" in messages and "restarting" not in messages
    assert resumed_count <= step_count - step_limit
    assert read_files(actual) == read_files(expected)
    assert list(actual.parent.iterdir()) == [actual]


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_train_resumes_after_sigkill(run_counting_steps, arguments, tmp_path):
    expected, actual = tmp_path / "expected", tmp_path / "actual"
    command = [sys.executable, "-c", KILL_AT_STEP_5, "train", *arguments, "-o", actual]
    assert subprocess.run(list(map(str, command))).returncode == -signal.SIGKILL
    status, _, step_count = run_counting_steps("train", *arguments, "-o", expected)
    assert status == 0
    status, _, resumed_count = run_counting_steps("train", *arguments, "-o", actual)
    assert status == 0 and resumed_count <= step_count - 5
    assert read_files(actual) == read_files(expected)
    assert sorted(tmp_path.iterdir()) == [actual, expected]


@pytest.mark.parametrize(("seed", "cause"), [(0, "is damaged"), (1, "other inputs or settings")])
def test_unusable_checkpoint_restarts_training(
    seed, cause, run_counting_steps, arguments, tmp_path
):
    expected, actual = tmp_path / "expected", tmp_path / "actual"
    command = "train", *arguments, "--seed"
    assert run_counting_steps(*command, seed, "-o", actual, step_limit=6)[0] == 130
    if cause == "is damaged":
        for path in tmp_path.glob(".actual.training/*.record"):
            path.write_bytes(path.read_bytes()[:-1])
    status, _, expected_count = run_counting_steps(*command, 0, "-o", expected)
    assert status == 0
    status, messages, actual_count = run_counting_steps(*command, 0, "-o", actual)
    assert status == 0 and cause in messages and actual_count == expected_count
    assert read_files(actual) == read_files(expected)


def test_full_disk_keeps_the_previous_state(tmp_path, monkeypatch):
    def write_partially(path, content):
        path.write_text("partial")
        raise OSError(errno.ENOSPC, "No space left on device")

    record = Record(tmp_path / "job-1.record", "fingerprint")
    record.write_state({"step": 1})
    monkeypatch.setattr(Path, "write_bytes", write_partially)
    with pytest.raises(OSError, match="No space"):
        record.write_state({"step": 2})
    assert record.read_state() == {"step": 1} and list(tmp_path.iterdir()) == [record.path]


def test_second_writer_is_rejected(tmp_path):
    with (
        open_checkpoint(tmp_path / "model", []),
        pytest.raises(InputError, match="another run"),
        open_checkpoint(tmp_path / "model", []),
    ):
        pass
