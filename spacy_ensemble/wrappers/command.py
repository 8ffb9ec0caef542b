"""A wrapper for any program that reads and writes a CoNLL format."""

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from spacy.language import Language

from ..consent import Consent, ConsentHolder
from ..errors import InputError
from ..formats.files import read_lines
from ..formats.layouts import CONLLX, find_layout
from ..formats.writer import format_conll
from ..types import Parse, Words
from .base import Wrapper, read_output
from .columns import ColumnUsage
from .model_files import ModelFiles, extract_to_temporary_directory, read_files
from .process import read_log_tail, run_program, split_command

_BASE_TIMEOUT_SECONDS, _TIMEOUT_SECONDS_PER_WORD = 300.0, 0.05
_TRAINING_TIMEOUT_FACTOR = 30
"""Training takes some tens of times as long as parsing the treebank."""


class CommandParser(Wrapper):
    """A member that runs an external program once for each large batch.

    Args:
        command: The program and its arguments, in which `{input}` and `{output}` are replaced by
            file paths, and `{model}` by the path of a copy of `model`. Without the first two, the
            program reads standard input and writes standard output.
        format: The CoNLL format of the program's input and output.
        model: A file or directory that is saved with the pipeline.
        use_tags: Whether the input must have tags.
        timeout: The time limit of one run in seconds. The default grows with the word count.
    """

    batch_words = 1_000_000
    """The preferred batch size, which amortizes the program's start-up time."""
    runs_in_temporary_directory = False

    def __init__(
        self,
        command: str | list[str],
        format: str = "conllu",
        model: str | None = None,
        use_tags: bool = False,
        timeout: float | None = None,
    ) -> None:
        super().__init__(use_tags=use_tags)
        self.command = split_command(command) if isinstance(command, str) else list(command)
        if not self.command:
            raise InputError("A command_parser needs a command.")
        self.layout = find_layout("command_parser", format)
        self.model_path = model
        self.timeout = timeout
        self.consent = Consent()
        """Replaced by the `Consent` of the component that holds this member."""

    def find_files(self) -> ModelFiles:
        if self.model_path is None:
            return {}
        path = Path(self.model_path).absolute()
        files = read_files(path.parent, [path.name])
        return {f"model/{name}": content for name, content in files.items()}

    def from_state(self, state: dict[str, Any]) -> None:
        super().from_state(state)
        self.consent.mark_revoked()

    def build_arguments(self) -> list[str]:
        """Return the command line for parsing, with its placeholders."""
        return self.command

    @contextmanager
    def run_in_temporary_directory(
        self, command: Sequence[str], files: ModelFiles, words: Words, gold: Parse | None = None
    ) -> Iterator[Path]:
        """Run `command` on `words`, and yield the temporary directory with `files` and the output.

        Args:
            gold: The arcs to write into the input file, for training.

        Raises:
            InputError: Without consent, or if the command fails. The tail of the command's log is
                appended, also to an `InputError` that the block raises.
        """
        self.consent.require_granted(f"the member would run {shlex.join(command)!r}")
        with extract_to_temporary_directory(files) as directory:
            paths = {name: directory / name for name in ("input", "output", "log", "model")}
            paths["model"].mkdir(exist_ok=True)
            paths["model"] = next(paths["model"].iterdir(), paths["model"])
            with open(paths["input"], "w", encoding="utf-8", newline="\n") as file:
                file.writelines(format_conll(words, self.layout, gold))
            arguments = list(command)
            for name in "input", "output", "model":
                arguments = [text.replace(f"{{{name}}}", str(paths[name])) for text in arguments]
            reads_stdin = "{input}" not in " ".join(command)
            writes_stdout = "{output}" not in " ".join(command) and gold is None
            word_count = len(words) * (1 if gold is None else _TRAINING_TIMEOUT_FACTOR)
            default_timeout = _BASE_TIMEOUT_SECONDS + _TIMEOUT_SECONDS_PER_WORD * word_count
            try:
                run_program(
                    arguments,
                    stdin=paths["input"] if reads_stdin else Path(os.devnull),
                    stdout=paths["output" if writes_stdout else "log"],
                    log=paths["log"],
                    timeout=self.timeout or default_timeout,
                    cwd=directory if self.runs_in_temporary_directory else None,
                )
                yield directory
            except InputError as error:
                log_tail = read_log_tail(paths["log"])
                raise InputError(f"{error}. Log tail: {log_tail}" if log_tail else error) from None

    def get_column_usage(self) -> ColumnUsage:
        """Return how the model uses XPOS, LEMMA and FEATS, as far as that is known."""
        # In CoNLL-X, POSTAG repeats the coarse tag if there is no fine one.
        return ColumnUsage(fills_xpos=self.layout is CONLLX and self._state_version > 1)

    def run_parser(self, words: Words) -> Parse:
        usage = self.get_column_usage()
        usage.check_words(words)
        command, words = self.build_arguments(), usage.convert_words(words)
        with self.run_in_temporary_directory(command, self.files, words) as directory:
            if not (directory / "output").is_file():
                raise InputError(f"the command {command[0]!r} wrote no output file")
            return read_output(read_lines(directory / "output"), self.layout, words)


def allow_commands(nlp: Language) -> None:
    """Allow the components of the loaded pipeline `nlp` to run commands and call services."""
    for _, component in nlp.components:
        if isinstance(component, ConsentHolder):
            component.consent.mark_granted()
