"""`TrainingJob`: the gradient steps of one network, with its own batches and best weights.

Every parse imports this module through `Trainer`, so it imports no checkpoint or progress code.
"""

import math
import time
from dataclasses import dataclass, field
from threading import Event
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from spacy.language import Language
from thinc.api import Optimizer

from ..batching import split_into_batches
from ..errors import InputError
from ..layers.dropout import Dropout
from ..layers.weights import clear_inference_cache
from ..parsers.member import GradientTrainable
from ..segment.segmenter import SegmentationData
from ..types import Ints
from . import snapshots

if TYPE_CHECKING:
    from .checkpoint import Record

EVALUATION_COUNT = 20
"""How many times a job is scored on its dev data."""
SAVE_INTERVAL = 30.0
"""Seconds between two writes of a job's state to its checkpoint record."""


class TrainingSchedule(NamedTuple):
    """The number of gradient steps, and the number of words in each step's batch."""

    step_count: int
    batch_words: int


@runtime_checkable
class WindowedData(Protocol):
    """Training data that is loaded one window at a time."""

    def load_window(self, index: int) -> Any:
        """Return the sentences of the window `index`, which may be any non-negative integer."""


def build_schedule(
    nlp: Language, word_count: int, epochs: int | None, word_budget: float = math.inf
) -> TrainingSchedule:
    """Return the schedule for `epochs` passes over `word_count` words.

    Smaller treebanks get smaller batches and, if `epochs` is None, more epochs. That default is
    limited to `word_budget` words in all, and then multiplied by `vars.epoch_share` from the
    config of `nlp`.
    """
    batch_words = min(max(word_count // 70, 200), 700)
    if epochs is None:
        default_epochs = min(max(round(36 * (275_000 / word_count) ** 0.4), 10), 200)
        affordable_epochs = min(default_epochs, word_budget / word_count)
        epoch_multiplier = nlp.config.get("vars", {}).get("epoch_share", 1.0)
        epochs = max(1, round(epoch_multiplier * affordable_epochs))
    return TrainingSchedule(epochs * max(1, round(word_count / batch_words)), batch_words)


@dataclass
class TrainingJob:
    """The training of one part of an engine.

    Attributes:
        name: The part's display name.
        part: The member, segmenter or shared encoder group to train.
        train: A `Treebank`, a `SegmentationData` for the segmenter, or a `WindowedData` of those.
        dev: Data of the same type that selects the best weights, or None to keep the last.
        optimizer: An optimizer that no other job uses.
        dropout: The dropout rate, and the generator for both dropout and batch order.
        step_count: The total number of steps.
        batch_words: The number of words in a batch.
        step: The number of completed steps.
        best_accuracy: The highest accuracy on `dev` so far.
    """

    name: str
    part: GradientTrainable
    train: Any
    dev: Any
    optimizer: Optimizer
    dropout: Dropout
    step_count: int
    batch_words: int
    step: int = 0
    best_accuracy: float | None = None
    _best_state: dict[str, Any] | None = None
    _pending_batches: list[Ints] = field(default_factory=list)
    """The remaining batches of the current window, with the next batch last."""
    _window_index: int = -1
    _window: Any = None
    """The current window if it is loaded. Data that is in memory has one window for each epoch."""

    def _shuffle_batches(self) -> list[Ints]:
        lengths, rng = self._window.words.lengths, self.dropout.rng
        if isinstance(self._window, SegmentationData):  # It needs consecutive sentences.
            order = np.roll(np.arange(len(lengths)), rng.integers(len(lengths)))
        else:  # Batches of similar lengths need the fewest and largest matrix products.
            order = np.argsort(lengths * np.exp(rng.normal(0, 0.1, len(lengths))))
        batches = split_into_batches(order, lengths, self.batch_words)
        return [batches[i] for i in rng.permutation(len(batches))[::-1]]

    def _pop_batch(self) -> Any:
        if not self._pending_batches:
            self._window_index, self._window = self._window_index + 1, None
        if self._window is None:
            is_windowed = isinstance(self.train, WindowedData)
            self._window = self.train.load_window(self._window_index) if is_windowed else self.train
        self._pending_batches = self._pending_batches or self._shuffle_batches()
        return self._window.select_sentences(self._pending_batches.pop())

    def _run_step(self) -> None:
        if not math.isfinite(self.part.backprop(self._pop_batch(), self.dropout)):
            raise InputError(f"Training {self.name} diverged: lower the learning rate.")
        self.part.model.finish_update(self.optimizer)
        self.optimizer.step_schedules()
        self.step += 1
        evaluation_interval = math.ceil(self.step_count / EVALUATION_COUNT)
        if self.dev is not None and (self.step_count - self.step) % evaluation_interval == 0:
            clear_inference_cache(self.part.model)
            accuracy = self.part.compute_accuracy(self.dev)
            if self.best_accuracy is None or accuracy >= self.best_accuracy:
                self.best_accuracy, self._best_state = accuracy, self.part.to_state()

    def get_inputs(self) -> list[Any]:
        """Return the values that determine the result of a job that has not started."""
        parameters = snapshots.get_parameters(self.part.model)
        return [self.name, self.step_count, self.batch_words, self.train, self.dev, parameters]

    def _dump_state(self) -> dict[str, Any]:
        model, is_finished = self.part.model, self.step == self.step_count
        return {
            "step": self.step,
            "best": self.best_accuracy,
            "best_state": self._best_state,
            "pending_batches": self._pending_batches,
            "window_index": self._window_index,
            "learner": self.part.to_state(),
            "network": snapshots.dump_network(model),
            "optimizer": {} if is_finished else snapshots.dump_optimizer(self.optimizer, model),
            "generator": snapshots.dump_generator(self.dropout.rng),
        }

    def restore_state(self, state: dict[str, Any]) -> None:
        """Resume a job that has not started from the `state` in its checkpoint record."""
        self.step = state["step"]
        self.best_accuracy, self._best_state = state["best"], state["best_state"]
        self._pending_batches = [batch.copy() for batch in state["pending_batches"]]
        self._window_index = state["window_index"]
        # `from_state` loads int8 matrices, which `restore_network` replaces with float32 ones.
        self.part.from_state(state["learner"])
        snapshots.restore_network(self.part.model, state["network"])
        clear_inference_cache(self.part.model)
        snapshots.restore_optimizer(self.optimizer, self.part.model, state["optimizer"], self.step)
        snapshots.restore_generator(self.dropout.rng, state["generator"])

    def run_steps(self, stop: Event, record: Record | None = None) -> None:
        """Run the remaining steps, then load the weights that scored best on `dev`, if any.

        Args:
            stop: When set, the job returns after its current step.
            record: Receives the state every `SAVE_INTERVAL` seconds, on `stop`, and at the end.
        """
        save_time, is_stopped = time.monotonic() + SAVE_INTERVAL, stop.is_set()
        while self.step < self.step_count and not is_stopped:
            self._run_step()
            is_stopped = stop.is_set()
            is_last_step = is_stopped or self.step == self.step_count
            if record and (is_last_step or time.monotonic() >= save_time):
                record.write_state(self._dump_state())
                save_time = time.monotonic() + SAVE_INTERVAL
        if not is_stopped:
            self.part.from_state(self._best_state or self.part.to_state())
