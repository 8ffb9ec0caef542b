"""Checkpoints of `parse`: the results of finished chunks, stored until the output is complete.

A hidden directory beside the output has a data file for each output, and a journal with a line for
each chunk. A journal entry is used only if the chunk's bytes still match its checksum.
"""

import errno
import json
import os
import shutil
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, Self

from filelock import FileLock, Timeout

from ..errors import InputError
from ..formats.files import replace_atomically

VERSION = 1


class JournalEntry(NamedTuple):
    """The record of one stored chunk: `digest` is of its input, and `checksum` of its result."""

    output_index: int
    digest: str
    sentence_count: int
    byte_count: int
    checksum: int


class CheckpointStore:
    """The locked checkpoint directory of one run. As a context manager, it deletes it on success.

    Args:
        output_path: The path beside which the directory is created.
        job_key: Identifies the model and the settings. Chunks of another job are discarded.

    Attributes:
        chunk_count: The number of chunks that were restored or added.
        is_stale: Whether the chunks of another job were discarded.
        has_input_changed: Whether restoring stopped at a chunk whose input has changed.

    Raises:
        InputError: If another process holds the lock.
    """

    def __init__(self, output_path: Path, job_key: str) -> None:
        self.directory = output_path.with_name(f".{output_path.name}.parsing")
        self.directory.mkdir(parents=True, exist_ok=True)
        self._resources = ExitStack()
        try:
            self._resources.enter_context(FileLock(self.directory / "lock", timeout=0))
        except Timeout:
            raise InputError(f"another run is writing {output_path}") from None
        self._journal_path = self.directory / "journal"
        self._journal_path.touch()
        self._journal = self._resources.enter_context(self._journal_path.open("r+b", buffering=0))
        header = json.dumps({"version": VERSION, "job": job_key}).encode() + b"\n"
        stored_header = self._journal.readline(len(header))
        self.is_stale = stored_header not in (header, b"")
        self._is_restoring = stored_header == header
        if not self._is_restoring:
            self._journal.seek(0)
            self._journal.truncate()
            self._journal.write(header)
        self._output_sizes: Counter[int] = Counter()
        self.chunk_count = 0
        self.has_input_changed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._resources.close()
        if error_type is None or not (self.chunk_count or self._is_restoring):
            shutil.rmtree(self.directory)

    def _get_data_path(self, output_index: int) -> Path:
        return self.directory / str(output_index)

    def _count_entry(self, entry: JournalEntry) -> None:
        self._output_sizes[entry.output_index] += entry.byte_count
        self.chunk_count += 1

    def restore_chunk(self, output_index: int, digest: str) -> int | None:
        """Return the next stored chunk's sentence count, if it is intact and matches the arguments.

        Otherwise discard that chunk and all later ones, and return None.
        """
        if not self._is_restoring:
            return None
        journal_offset = self._journal.tell()
        line = self._journal.readline()
        try:
            entry = JournalEntry(*json.loads(line))
            with open(self._get_data_path(entry.output_index), "rb") as file:
                file.seek(self._output_sizes[output_index])
                checksum = zlib.crc32(file.read(entry.byte_count))
            is_intact = checksum == entry.checksum and line.endswith(b"\n")
            self.has_input_changed = (entry.output_index, entry.digest) != (output_index, digest)
        except ValueError, TypeError, FileNotFoundError:
            is_intact = False
        if is_intact and not self.has_input_changed:
            self._count_entry(entry)
            return entry.sentence_count
        self._journal.seek(journal_offset)
        self._journal.truncate()
        self._is_restoring = False
        return None

    def add_chunk(self, output_index: int, digest: str, sentence_count: int, data: bytes) -> None:
        """Append `data`, the result of the input with this `digest`, to output `output_index`."""
        with open(self._get_data_path(output_index), "ab") as file:
            file.truncate(self._output_sizes[output_index])
            file.write(data)
        entry = JournalEntry(output_index, digest, sentence_count, len(data), zlib.crc32(data))
        line = json.dumps(entry).encode() + b"\n"
        if self._journal.write(line) < len(line):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        self._count_entry(entry)

    def iter_chunks(self, output_index: int) -> Iterator[bytes]:
        """Yield the stored results of output `output_index`, in order."""
        lines = self._journal_path.read_bytes().splitlines()[1 : 1 + self.chunk_count]
        with open(self._get_data_path(output_index), "rb") as file:
            for entry in (JournalEntry(*json.loads(line)) for line in lines):
                if entry.output_index == output_index:
                    yield file.read(entry.byte_count)

    def finish_output(self, output_index: int, target: Path) -> None:
        """Move the concatenated results of output `output_index` to `target`, atomically."""
        os.truncate(self._get_data_path(output_index), self._output_sizes[output_index])
        target.parent.mkdir(parents=True, exist_ok=True)
        replace_atomically(self._get_data_path(output_index), target.resolve())
