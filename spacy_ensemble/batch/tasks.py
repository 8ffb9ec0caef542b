"""The tasks that a worker pool runs. The process that submits them does not import spaCy."""

from functools import lru_cache
from threading import Lock
from typing import TYPE_CHECKING

from .job import ChunkResult, JobSettings, WorkerInfo
from .sources import Chunk

if TYPE_CHECKING:
    from .worker import ChunkParser

_pipeline_lock = Lock()  # A worker may have several threads, and a pipeline is not thread-safe.


@lru_cache(maxsize=1)
def _load_chunk_parser(settings: JobSettings) -> ChunkParser:
    from .worker import ChunkParser

    return ChunkParser(settings)


def describe_worker(settings: JobSettings) -> WorkerInfo:
    """Load the pipeline of `settings` in this worker, and return its description."""
    with _pipeline_lock:
        return _load_chunk_parser(settings).info


def parse_chunk(settings: JobSettings, chunk: Chunk) -> ChunkResult:
    """Return the output for `chunk`, loading the pipeline of `settings` on first use."""
    with _pipeline_lock:
        return _load_chunk_parser(settings).parse(chunk)
