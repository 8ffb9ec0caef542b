"""Checkpoints from which an interrupted training command resumes.

A resumed command runs again from its start, with the same seed. Each job has a record in a hidden
directory beside the output, and continues from that record. A record is used only if its checksum
and the fingerprint of its inputs match.
"""

import hashlib
import logging
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import srsly
from filelock import FileLock, Timeout
from spacy.language import Language

from .. import __version__
from ..errors import InputError
from ..formats.files import replace_atomically

logger = logging.getLogger(__name__)

VERSION = 2
_CHECKSUM_SIZE = hashlib.sha256().digest_size


def _iter_buffers(value: Any) -> Iterator[Any]:
    """Yield the contents of `value` as buffers, without private dataclass fields (caches)."""
    if isinstance(value, np.ndarray) and value.dtype.hasobject:
        yield repr(value.tolist()).encode()
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}".encode()
        yield np.ascontiguousarray(value)
    elif isinstance(value, Language):
        yield value.to_bytes(exclude=["vocab", "tokenizer"])
        yield value.vocab.vectors.to_bytes(exclude=["strings"])
    elif isinstance(value, bytes):
        yield value
    elif is_dataclass(value):
        names = [field.name for field in fields(value) if not field.name.startswith("_")]
        yield from _iter_buffers([getattr(value, name) for name in names])
    elif isinstance(value, Mapping):
        yield from _iter_buffers(list(value.items()))
    elif isinstance(value, list | tuple) and not all(isinstance(item, str) for item in value):
        yield f"[{len(value)}]".encode()
        for item in value:
            yield from _iter_buffers(item)
    else:
        yield f"{value!r},".encode()


def compute_fingerprint(value: Any) -> str:
    """Return a digest of `value`: nested arrays, dataclasses, containers, pipelines or scalars."""
    digest = hashlib.sha256()
    for buffer in _iter_buffers(value):
        digest.update(buffer)
    return digest.hexdigest()


@dataclass
class Record:
    """One file of a checkpoint: a SHA-256 checksum, then MessagePack data."""

    path: Path
    fingerprint: str

    def read_state(self) -> dict[str, Any] | None:
        """Return the stored state, or None if it is missing, damaged or has another fingerprint."""
        if not self.path.exists():
            return None
        file_bytes = self.path.read_bytes()
        checksum, payload = file_bytes[:_CHECKSUM_SIZE], file_bytes[_CHECKSUM_SIZE:]
        if hashlib.sha256(payload).digest() != checksum:
            logger.warning(f"The checkpoint {self.path} is damaged: restarting.")
            return None
        content = srsly.msgpack_loads(payload)
        if content["fingerprint"] != self.fingerprint:
            logger.warning(f"The checkpoint {self.path} has other inputs or settings: restarting.")
            return None
        return content["state"]

    def write_state(self, state: dict[str, Any]) -> None:
        """Store `state` atomically, so that a failed write leaves the previous state."""
        payload = srsly.msgpack_dumps({"fingerprint": self.fingerprint, "state": state})
        temporary_path = self.path.with_suffix(".tmp")
        try:
            temporary_path.write_bytes(hashlib.sha256(payload).digest() + payload)
            replace_atomically(temporary_path, self.path)
        finally:
            temporary_path.unlink(missing_ok=True)


class _Checkpoint:
    """The records of one command, numbered in the order in which it opens them."""

    def __init__(self, directory: Path, inputs: Any) -> None:
        self.directory = directory
        self.fingerprint = compute_fingerprint([VERSION, __version__, inputs])
        self.record_counts: Counter[str] = Counter()
        header = Record(directory / "header", self.fingerprint)
        record_paths = list(directory.glob("*.record"))
        if header.read_state() is None:
            for path in record_paths:
                path.unlink()
            header.write_state({"version": VERSION})
        elif record_paths:
            logger.info(f"Resuming from the checkpoint in {directory}.")


_active_checkpoint: ContextVar[_Checkpoint | None] = ContextVar("checkpoint", default=None)


def open_record(kind: str, get_inputs: Callable[[], Any]) -> Record | None:
    """Return the next record of `kind`, or None outside `open_checkpoint`.

    Args:
        kind: The prefix of the record's file name.
        get_inputs: Returns the values that the record's state is computed from.
    """
    checkpoint = _active_checkpoint.get()
    if checkpoint is None:
        return None
    checkpoint.record_counts[kind] += 1
    path = checkpoint.directory / f"{kind}-{checkpoint.record_counts[kind]}.record"
    return Record(path, compute_fingerprint([checkpoint.fingerprint, get_inputs()]))


@contextmanager
def open_checkpoint(output: Path, inputs: Any) -> Iterator[None]:
    """Lock `output`, and checkpoint the training in the block. Success deletes the checkpoint.

    Args:
        output: The pipeline directory that the block writes.
        inputs: The data, settings and models that determine the result.

    Raises:
        InputError: If another process holds the lock.
    """
    target = output.resolve()
    directory = target.with_name(f".{target.name}.training")
    directory.mkdir(parents=True, exist_ok=True)
    lock = FileLock(directory / "lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"another run is writing {output}") from None
    has_succeeded = False
    try:
        with _active_checkpoint.set(_Checkpoint(directory, inputs)):
            yield
        has_succeeded = True
    finally:
        lock.release()
        if has_succeeded or not any(directory.glob("*.record")):
            shutil.rmtree(directory)
