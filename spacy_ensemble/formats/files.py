"""Reading possibly compressed input, and writing files and directories atomically."""

import bz2
import gzip
import lzma
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import IO, Any, BinaryIO

from ..errors import InputError

STANDARD_STREAM = "-"
MAX_LINE_LENGTH = 10_000_000
"""In characters."""
_CODECS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
DECOMPRESSION_ERRORS = (EOFError, lzma.LZMAError, zlib.error)
"""The errors that a corrupt compressed file raises, besides `OSError`."""


def _get_codec(path: str | Path) -> Any:
    """Return the compression module for the extension of `path`, or None."""
    return _CODECS.get(Path(path).suffix.lower())


def _open_with_codec(path: str | Path, mode: str, **options: Any) -> Any:
    codec = _get_codec(path)
    return (codec.open if codec else open)(path, mode, **options)


def strip_compression_suffix(path: str | Path) -> Path:
    """Return `path` without a final `.gz`, `.bz2` or `.xz`."""
    return Path(path).with_suffix("") if _get_codec(path) else Path(path)


def open_input(path: str | Path, mode: str, **options: Any) -> IO[Any]:
    """Open `path` like `open`, decompressing it by its extension. `-` is standard input."""
    if str(path) == STANDARD_STREAM:
        return open(sys.stdin.fileno(), mode, closefd=False, **options)
    return _open_with_codec(path, mode, **options)


def compress_for_path(data: bytes, path: str) -> bytes:
    """Compress `data` by the extension of `path`. Results can be concatenated, and are undated."""
    codec = _get_codec(path)
    if codec is gzip:
        return gzip.compress(data, 6, mtime=0)
    return codec.compress(data) if codec else data


def get_display_name(path: str | Path) -> str:
    """Return the name of the input `path` for error messages."""
    return "<stdin>" if str(path) == STANDARD_STREAM else str(path)


def normalize_lines(text: str) -> str:
    """Return `text` with every line end as `\\n`, and no byte-order mark at a line's start."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.removeprefix("\ufeff").replace("\n\ufeff", "\n")


def read_lines(path: str | Path, encoding: str = "utf-8", *, exact: bool = False) -> Iterator[str]:
    """Yield the lines of `path`, without byte-order marks, and with every line end as `\\n`.

    With `exact`, they keep their line ends and marks, until `normalize_lines` is applied.

    Raises:
        InputError: If the file is not in `encoding`, is corrupt, or has a line that is longer than
            `MAX_LINE_LENGTH`.
    """
    name, line_number = get_display_name(path), 0
    with open_input(path, "rt", encoding=encoding, newline="" if exact else None) as file:
        try:
            while line := file.readline(MAX_LINE_LENGTH + 1):
                line_number += 1
                if len(line) > MAX_LINE_LENGTH:
                    raise InputError(
                        f"{name}:{line_number}: the line is longer than the limit of "
                        f"{MAX_LINE_LENGTH:,} characters"
                    )
                # Concatenated files have a byte-order mark each.
                yield line if exact else line.removeprefix("\ufeff")
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line_number += error.object[: error.start].count(b"\n")
            raise InputError(
                f"{name}:{line_number + 1}: the text is not {encoding.upper()}; "
                f"save it as UTF-8, or name its encoding where there is an --encoding"
            ) from None
        except (OSError, *DECOMPRESSION_ERRORS) as error:
            raise InputError(f"{name}:{line_number + 1}: cannot read the file: {error}") from None


def is_stream(path: str | Path) -> bool:
    """Return whether `path` is a pipe or a device, which cannot be replaced."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def _flush_to_disk(path: Path) -> None:
    with open(path, "ab") as file:
        os.fsync(file.fileno())


def replace_atomically(source: Path, target: Path) -> None:
    """Flush `source` to disk and rename it to `target`, whose permissions are preserved."""
    _flush_to_disk(source)
    if target.exists():
        shutil.copymode(target, source)
    source.replace(target)


@contextmanager
def open_atomic_file(path: str | Path | None) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` if the block succeeds.

    The file is compressed by the extension of `path`. A pipe, a device and standard output (None
    or `-`) are written directly.
    """
    if path is None or str(path) == STANDARD_STREAM:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif is_stream(path) or os.path.isdir(path):  # A directory raises before any work is done.
        with open(path, "wb") as stream:
            yield stream
    else:
        target = Path(path).resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        # A rename is atomic only within one file system.
        with tempfile.TemporaryDirectory(prefix=".spacy-ensemble-", dir=target.parent) as directory:
            temporary_path = Path(directory, Path(path).name)
            with _open_with_codec(temporary_path, "wb") as file:
                yield file
            replace_atomically(temporary_path, target)


def _is_real_directory(path: Path) -> bool:
    return path.is_dir(follow_symlinks=False)


def _merge_directory(source: Path, target: Path) -> None:
    """Move every entry of `source` into `target`. A name that is in use gets a numeric suffix."""
    for entry in list(source.iterdir()):
        destination = target / entry.name
        if _is_real_directory(entry) and _is_real_directory(destination):
            _merge_directory(entry, destination)
            continue
        suffixes = count(1)
        while os.path.lexists(destination):
            destination = target / f"{entry.name}.{next(suffixes)}"
        entry.rename(destination)
    source.rmdir()


def _finish_replacement(
    staging_directory: Path, target: Path, list_generated: Callable[[Path], Iterable[Path]]
) -> None:
    """Complete or roll back a replacement of `target`, at whichever step it stopped."""
    old_directory, new_directory = staging_directory / "old", staging_directory / "new"
    if old_directory.exists() and not target.exists():
        old_directory.rename(target)
    elif old_directory.exists():
        for path in list_generated(old_directory):
            is_inside = path.resolve() == path  # It crosses no symlink and no "..".
            if is_inside and path.is_relative_to(old_directory) and path.is_file():
                path.unlink()
                if path.parent != old_directory and not any(path.parent.iterdir()):
                    path.parent.rmdir()
        _merge_directory(old_directory, target)
    if new_directory.exists():
        shutil.rmtree(new_directory)
    if staging_directory.exists():
        staging_directory.rmdir()


@contextmanager
def open_atomic_directory(
    path: Path, list_generated: Callable[[Path], Iterable[Path]]
) -> Iterator[Path]:
    """Create an empty directory that replaces `path` if the block succeeds.

    The caller must be the only writer of `path`. If the process is killed during the replacement,
    the next call completes it or rolls it back.

    Args:
        path: The output directory.
        list_generated: Lists the files of a previous output in a directory. They are deleted, in
            that order. Every other entry, at any depth, moves to the new directory.
    """
    target = path.resolve()
    staging_directory = target.with_name(f".{target.name}.replacing")
    _finish_replacement(staging_directory, target, list_generated)
    new_directory = staging_directory / "new"
    new_directory.mkdir(parents=True)
    try:
        yield new_directory
        for file_path in filter(Path.is_file, new_directory.rglob("*")):
            _flush_to_disk(file_path)
        if target.exists():
            shutil.copymode(target, new_directory)
            target.rename(staging_directory / "old")
        new_directory.rename(target)
    finally:
        _finish_replacement(staging_directory, target, list_generated)
