"""The messages between the parent process of `parse` and its workers."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple
from uuid import uuid4

SENTENCE_NUMBER_TEMPLATE = "\udcff{}\udcff"
"""A placeholder for a sentence's index in its chunk, between two bytes that UTF-8 never has."""
_SENTENCE_NUMBER_PATTERN = re.compile(rb"\xff(\d+)\xff")


@dataclass(frozen=True)
class JobSettings:
    """The options of `parse` that determine its output. The `repr` identifies a checkpoint."""

    output_format: str = ""
    """If empty, `parse_files` infers it."""
    model: str | None = None
    method: str | None = None
    member: str | None = None
    confidence: bool = False
    nbest: int | None = None
    keep_arcs: bool = False
    retag: Literal["required", "if_supported"] | None = None
    use_tags: bool = False
    enhanced: bool = False
    case_markers: bool = True
    offsets: bool = False
    lexicon: tuple[str, ...] = ()
    allow_commands: bool = field(default=False, repr=False)
    run_id: str = field(default_factory=lambda: uuid4().hex, repr=False)
    """Makes a worker that outlives a run reload the model for the next run."""


class WorkerInfo(NamedTuple):
    """A digest of the files that a worker has loaded, and its preferred words per chunk."""

    model_digest: str
    chunk_words: int


class ChunkResult(NamedTuple):
    """The serialized output of one chunk, with placeholders for its sentence numbers."""

    data: bytes
    sentence_count: int
    """The number of CoNLL sentences in `data`, which is 0 in other formats."""
    model_digest: str
    coverage: Counter[str]

    def with_sentence_numbers(self, start: int) -> bytes:
        """Return `data` with its sentences numbered from `start`."""
        if not self.sentence_count:
            return self.data
        return _SENTENCE_NUMBER_PATTERN.sub(lambda x: b"%d" % (start + int(x[1])), self.data)
