"""The files of a wrapped model, which are stored inside the saved pipeline."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError

ModelFiles = dict[str, bytes]
"""Contents by relative path."""


def read_files(root: Path, entries: Sequence[str]) -> ModelFiles:
    """Return the files that are, or are under, the relative paths `entries` in `root`.

    Raises:
        InputError: If an entry does not exist.
    """
    files = {}
    for entry in entries:
        if not (root / entry).exists():
            raise InputError(f"cannot find the model: {(root / entry).absolute()}")
        for path in [root / entry, *sorted((root / entry).rglob("*"))]:
            if path.is_file():
                files[path.relative_to(root).as_posix()] = path.read_bytes()
    return files


@contextmanager
def extract_to_temporary_directory(files: ModelFiles) -> Iterator[Path]:
    """Write `files` to a temporary directory, and yield its path.

    Raises:
        InputError: If a file's path leads outside that directory.
    """
    with tempfile.TemporaryDirectory(prefix="spacy-ensemble-") as name:
        root = Path(name).resolve()
        for relative_path, content in files.items():
            path = (root / relative_path).resolve()
            if root not in path.parents:
                raise InputError(
                    f"the stored file {relative_path!r} is outside the model directory"
                )
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        yield root
