import io
import logging
import re
from threading import Event

import pytest
from thinc.api import noop

from spacy_ensemble.errors import InputError
from spacy_ensemble.layers.dropout import Dropout
from spacy_ensemble.training.checkpoint import Record
from spacy_ensemble.training.job import TrainingJob
from spacy_ensemble.training.loop import run_jobs, start_jobs
from spacy_ensemble.training.optimizer import make_lazy_adam

from ..synthetic_treebank import generate_treebank


class FakePart:
    """A trainable part whose only weight is its step count, and whose best step is the seventh."""

    def __init__(self, loss):
        self.model, self.step_count, self.loss = noop(), 0, loss

    def backprop(self, batch, dropout):
        self.step_count += 1
        return self.loss

    def compute_accuracy(self, treebank):
        return 1 - abs(self.step_count - 7) / 100

    def to_state(self):
        return {"step_count": self.step_count}

    def from_state(self, state):
        self.step_count = state["step_count"]


def make_job(*, has_dev=True, step_count=20, loss=1.0):
    train = generate_treebank(10)
    dev = train if has_dev else None
    optimizer = make_lazy_adam()
    return TrainingJob("fake", FakePart(loss), train, dev, optimizer, Dropout(), step_count, 50)


def test_job_keeps_best_weights_with_dev_data_and_last_weights_without():
    jobs = [make_job(), make_job(has_dev=False)]
    run_jobs(jobs)
    assert [(job.step, job.part.step_count) for job in jobs] == [(20, 7), (20, 20)]


def test_stopped_job_saves_its_step_and_best_state(tmp_path):
    stop, record = Event(), Record(tmp_path / "job", "fingerprint")
    stopped, resumed = make_job(), make_job()
    stop.is_set = lambda: stopped.step == 12
    stopped.run_steps(stop, record)
    resumed.restore_state(record.read_state())
    assert (resumed.step, resumed.part.step_count) == (12, 12)
    resumed.run_steps(Event())
    assert (resumed.step, resumed.part.step_count) == (20, 7)


def test_leaving_start_jobs_stops_unfinished_jobs():
    job = make_job(has_dev=False, step_count=10**6)
    with start_jobs([job]):
        pass
    assert job.step < job.step_count


def test_diverging_job_raises():
    with pytest.raises(InputError, match="Training fake diverged"):
        run_jobs([make_job(), make_job(loss=float("nan"))])


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_goes_to_a_bar_on_terminals_and_otherwise_to_the_log(
    is_terminal, monkeypatch, caplog
):
    stderr = io.StringIO()
    stderr.isatty = lambda: is_terminal
    monkeypatch.setattr("sys.stderr", stderr)
    with caplog.at_level(logging.INFO, "spacy_ensemble"):
        run_jobs([make_job()])
    outputs = stderr.getvalue(), caplog.text
    used, unused = outputs if is_terminal else outputs[::-1]
    assert re.search(r"100% \[.*\] best on dev: fake 100\.0\b", used) and unused == ""
