"""Wrappers for MaltParser, MATE and DeSR, the three parsers of Mazzei (2014)."""

import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..types import Treebank
from .columns import OPTIONAL_COLUMNS, ColumnUsage
from .command import CommandParser
from .malt_model import read_column_usage
from .model_files import ModelFiles, read_files


class JavaParser(CommandParser):
    """A member that runs a parser in a jar file.

    Args:
        jar: The jar's path. The environment variable `jar_variable` overrides it.
        model: The model file. Without one, initializing the pipeline trains a model.
        options: Additional command-line arguments for training.
        java: The command that starts Java.
        timeout: The time limit of one run in seconds.
        ignored_columns: Any of "xpos", "lemma" and "feats". The model is trained without them, so
            its input need not have them.
    """

    runs_in_temporary_directory = True
    format: str
    jar_variable: str
    model_file: str
    jar_arguments: tuple[str, ...]
    """The Java flag that precedes the jar's path, and the main class if one must follow it."""
    parse_arguments: tuple[str, ...]
    train_arguments: tuple[str, ...]

    def __init__(
        self,
        jar: str | None = None,
        model: str | None = None,
        options: Sequence[str] = (),
        java: str | list[str] = "java",
        timeout: float | None = None,
        ignored_columns: Sequence[str] = (),
    ) -> None:
        super().__init__(java, self.format, model, use_tags=True, timeout=timeout)
        self.jar = jar
        self.options = list(options)
        if not set(ignored_columns) <= set(OPTIONAL_COLUMNS):
            raise InputError(
                f"ignored_columns is {ignored_columns!r}, but it must be a list of any of "
                f"{', '.join(OPTIONAL_COLUMNS)}."
            )
        self.ignored_columns = list(ignored_columns)
        self._trained_usage: ColumnUsage | None = None

    def _build_java_command(self) -> list[str]:
        jar = os.environ.get(self.jar_variable) or self.jar
        if not jar or not Path(jar).is_file():
            location = f" at {Path(jar).absolute()}" if jar else ""
            raise InputError(f"cannot find the jar{location}: set `jar`, or {self.jar_variable}")
        flag, *main_class = self.jar_arguments
        jar_path = str(Path(jar).absolute())
        return [*self.command, "-Dfile.encoding=UTF-8", flag, jar_path, *main_class]

    def find_files(self) -> ModelFiles:
        if self.model_path is None:
            raise InputError("there is no model: set `model`, or train one with nlp.initialize()")
        if Path(self.model_path).is_dir():
            raise InputError(f"`model` must be a file, but {self.model_path} is a directory")
        return super().find_files()

    def build_arguments(self) -> list[str]:
        return [*self._build_java_command(), *self.parse_arguments]

    def train(self, treebank: Treebank) -> None:
        """Train a model on `treebank`, unless `model` was configured."""
        if self.model_path is not None:
            return
        command = [*self._build_java_command(), *self.train_arguments, *self.options]
        usage = ColumnUsage.from_training_words(treebank.words, self.ignored_columns)
        words = usage.convert_words(treebank.words)
        with self.run_in_temporary_directory(command, {}, words, treebank.gold) as directory:
            self.set_files(read_files(directory, [f"model/{self.model_file}"]))
        required = [name for name in usage.required if name in self.layout.columns]
        self._trained_usage = replace(usage, required=required)

    def get_column_usage(self) -> ColumnUsage:
        return self._trained_usage or super().get_column_usage()

    def to_state(self) -> dict[str, Any]:
        usage = self._trained_usage
        return {**super().to_state(), "columns": usage and asdict(usage)}

    def from_state(self, state: dict[str, Any]) -> None:
        super().from_state(state)
        self._trained_usage = ColumnUsage(**state["columns"]) if state.get("columns") else None


class MaltParser(JavaParser):
    """A member that runs MaltParser."""

    format = "conllx"
    jar_variable = "SPACY_ENSEMBLE_MALT_JAR"
    model_file = "malt.mco"
    jar_arguments = ("-jar",)
    parse_arguments = ("-w", "model", "-i", "{input}", "-o", "{output}", "-m", "parse")
    train_arguments = ("-w", "model", "-c", "malt", "-i", "{input}", "-m", "learn")

    def build_arguments(self) -> list[str]:
        # A model stores its name, and MaltParser opens it only under that name.
        return [*super().build_arguments(), "-c", Path(next(iter(self.files))).stem]

    def get_column_usage(self) -> ColumnUsage:
        self._build_java_command()  # A missing jar is reported before a missing model.
        model = next(iter(self.files.values()))
        return self.load_once("columns", lambda: read_column_usage(model, self._trained_usage))


class MateParser(JavaParser):
    """A member that runs the MATE graph-based parser."""

    format = "conll09"
    jar_variable = "SPACY_ENSEMBLE_MATE_JAR"
    model_file = "mate.model"
    jar_arguments = ("-cp", "is2.parser.Parser")
    parse_arguments = ("-model", "{model}", "-test", "{input}", "-out", "{output}")
    train_arguments = ("-model", "model/mate.model", "-train", "{input}")


class DesrParser(CommandParser):
    """A member that runs DeSR (`program`) with the file `model`, for at most `timeout` seconds."""

    def __init__(
        self, model: str, program: str | list[str] = "desr", timeout: float | None = None
    ) -> None:
        super().__init__(program, "conllx", model, use_tags=True, timeout=timeout)
        self.command += ["-m", "{model}", "{input}"]
