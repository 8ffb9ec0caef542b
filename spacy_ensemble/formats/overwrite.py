"""Rejecting outputs that would overwrite inputs, under any name."""

import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..errors import InputError
from .files import STANDARD_STREAM

_STDIN_DESCRIPTOR, _STDOUT_DESCRIPTOR = 0, 1
_PIPELINE_FILES = ("config.cfg", "meta.json", "tokenizer")

FileIdentity = tuple[int, int]
"""A device and an inode, which all the names of a file share."""


def get_file_identity(file: str | Path | int) -> FileIdentity | None:
    """Return the identity of a path or a descriptor, or None for a pipe, a device or no file."""
    try:
        status = os.stat(file)
    except OSError, ValueError:
        return None
    is_stored = stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)
    return (status.st_dev, status.st_ino) if is_stored else None


def is_pipeline_directory(path: str | Path) -> bool:
    """Return whether `path` has the two files that every saved spaCy pipeline has."""
    return Path(path, "config.cfg").is_file() and Path(path, "meta.json").is_file()


def _iter_input_files(path: str) -> Iterator[str | Path | int]:
    """Yield the input itself and, for a pipeline's directory, the files that loading it reads."""
    yield _STDIN_DESCRIPTOR if path == STANDARD_STREAM else path
    if os.path.isdir(path) and is_pipeline_directory(path):
        yield from (Path(path, name) for name in _PIPELINE_FILES)
        for pattern in "vocab/*", "*/model", "*/fit", "*/cfg", "*/moves":
            yield from Path(path).glob(pattern)


def check_outputs(outputs: Iterable[str], inputs: Iterable[str]) -> None:
    """Raise `InputError` if writing one of `outputs` would destroy an input or another output.

    Args:
        outputs: Files or pipeline directories to write. `-` is standard output.
        inputs: Files or pipeline directories to read. `-` is standard input. Strings that name no
            file are ignored.
    """
    input_paths = {
        get_file_identity(file): path for path in inputs for file in _iter_input_files(path)
    }
    input_paths.pop(None, None)
    output_paths: dict[FileIdentity | str, str] = {}
    for path in outputs:
        is_stdout = path == STANDARD_STREAM
        name = "standard output" if is_stdout else f"the output {path}"
        target = os.path.realpath(path)  # Also through directories that do not exist yet.
        identity = get_file_identity(_STDOUT_DESCRIPTOR if is_stdout else target)
        replaced = [identity, *(get_file_identity(Path(target, x)) for x in _PIPELINE_FILES)]
        for input_path in (input_paths[key] for key in replaced if key in input_paths):
            source = "standard input" if input_path == STANDARD_STREAM else input_path
            raise InputError(f"{name} would overwrite the input {source}: choose another output")
        if identity or not (is_stdout or os.path.exists(path)):
            key = identity or os.path.normcase(target)
            if key in output_paths:
                raise InputError(f"{name} and {output_paths[key]} are the same file")
            output_paths[key] = name
