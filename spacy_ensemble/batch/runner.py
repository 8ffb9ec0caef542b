"""Running the chunks of all sources through a worker pool, into atomically written outputs."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from math import ceil
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from ..errors import InputError
from ..formats import files
from ..formats.header import add_header, is_header_required
from ..formats.layouts import CONLLU
from ..formats.stale import is_fully_annotated
from ..runtime.pools import WorkerPool
from .checkpoint import CheckpointStore
from .docbins import merge_docbins
from .job import JobSettings
from .language import SAMPLE_WORD_COUNT, check_english, extract_sample
from .outputs import Outputs
from .sources import Chunk, Source, iter_chunks
from .tasks import describe_worker, parse_chunk

logger = logging.getLogger(__name__)


class ChunkInfo(NamedTuple):
    """The metadata that is needed to write a chunk's result."""

    output_index: int
    digest: str
    size: int
    starts_with_plus: bool
    """Whether a CoNLL-U Plus header of an earlier chunk is in effect at its start."""
    ends_with_plus: bool


def _is_sequential(path: str) -> bool:
    """Return whether `path` is a standard stream, a pipe or a device."""
    return path == files.STANDARD_STREAM or files.is_stream(path)


def _make_progress_bar(sources: Sequence[Source]) -> tqdm:
    """Return a byte counter, which has no total if a source is compressed or is a stream."""
    paths = [Path(source.path) for source in sources]
    is_sized = all(x.is_file() and files.strip_compression_suffix(x) == x for x in paths)
    total = sum(map(os.path.getsize, paths)) if is_sized else None
    return tqdm(total=total, unit="B", unit_scale=True, leave=False, delay=1, disable=None)


class BatchRunner:
    """One run of `parse`. Constructing it loads the model in each worker of `pool`.

    Args:
        encoding: The text encoding of `sources`.

    Attributes:
        coverage: The lexicon's word counts by category, over the chunks that this run parsed.

    Raises:
        InputError: If the model cannot be loaded, or the default model gets non-English text.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        outputs: Outputs,
        encoding: str,
        settings: JobSettings,
        pool: WorkerPool,
    ) -> None:
        self.sources, self.outputs, self.encoding = sources, outputs, encoding
        self.settings, self.pool = settings, pool
        # One task per worker makes all of them load the model concurrently.
        tasks = [partial(describe_worker, settings)] * max(1, pool.prefetch_count // 2)
        self.worker_info = dict(pool.map_ordered(enumerate(tasks)))[0]
        self.coverage: Counter[str] = Counter()
        self._sentence_counts: Counter[int] = Counter()  # By output index.
        # By output index: whether standard columns must be declared before they are written.
        is_conllu = settings.output_format == CONLLU.name
        self._needs_header = [is_conllu and is_header_required(path) for path in outputs.paths]
        # By source index: the chunks of a stream that has been sampled and cannot be reopened.
        self._open_streams: dict[int, Iterator[Chunk]] = {}
        if settings.model is None and not settings.lexicon:
            check_english(map(self._sample_source, range(len(sources))))
        self._progress = _make_progress_bar(sources)

    def write_outputs(self) -> None:
        """Parse all sources and write the outputs, resuming from a checkpoint if there is one."""
        paths = self.outputs.paths
        with self._progress:
            if self.outputs.directory:
                self.outputs.directory.mkdir(parents=True, exist_ok=True)
            elif _is_sequential(paths[0]):
                results = self._parse_chunks(self._iter_chunks())
                self._write_file((data for _, _, data in results), paths[0])
                return
            suffixes = sorted({Path(path).suffix for path in paths})
            job_key = f"{self.settings} {self.worker_info} {suffixes}"
            with CheckpointStore(self.outputs.base_path, job_key) as store:
                self._write_through_checkpoint(store)

    def _write_through_checkpoint(self, store: CheckpointStore) -> None:
        if store.is_stale:
            logger.info("Discarding the checkpoint: the model or the settings have changed.")
        is_docbin = self.settings.output_format == "spacy"  # DocBins cannot be concatenated.
        for info, sentence_count, data in self._parse_chunks(self._skip_restored_chunks(store)):
            if not is_docbin:
                data = files.compress_for_path(data, self.outputs.paths[info.output_index])
            store.add_chunk(info.output_index, info.digest, sentence_count, data)
        for output_index, path in enumerate(self.outputs.paths):
            if is_docbin:
                self._write_file(store.iter_chunks(output_index), path)
            else:
                store.finish_output(output_index, Path(path))

    def _write_file(self, parts: Iterable[bytes], path: str) -> None:
        with files.open_atomic_file(path) as file:
            for data in [merge_docbins(parts)] if self.settings.output_format == "spacy" else parts:
                file.write(data)

    def _sample_source(self, index: int) -> tuple[str, str]:
        """Return the name of source `index` and the text at its start, without consuming it."""
        source, chunk_words = self.sources[index], self.worker_info.chunk_words
        if _is_sequential(source.path):
            stream = iter_chunks(source, self.encoding, chunk_words)
            first_chunks = list(islice(stream, ceil(SAMPLE_WORD_COUNT / chunk_words)))
            self._open_streams[index] = chain(first_chunks, stream)
        else:
            first_chunks = [next(iter_chunks(source, self.encoding, SAMPLE_WORD_COUNT))]
        return files.get_display_name(source.path), extract_sample(first_chunks)

    def _iter_chunks(self) -> Iterator[tuple[ChunkInfo, Chunk]]:
        keep_deps: dict[int, bool] = {}  # By output index. Its first chunk with sentences decides.
        may_keep_deps = self.settings.keep_arcs and not self.settings.enhanced
        for index, source in enumerate(self.sources):
            output_index = index if self.outputs.directory else 0
            keeps_header = self.settings.output_format in (CONLLU.name, source.format)
            stream = self._open_streams.pop(index, None)
            for chunk in stream or iter_chunks(source, self.encoding, self.worker_info.chunk_words):
                is_undecided = may_keep_deps and output_index not in keep_deps
                if is_undecided and (sentences := list(chunk.read_sentences())):
                    keep_deps[output_index] = any(map(is_fully_annotated, sentences))
                chunk = chunk._replace(
                    keep_deps=keep_deps.get(output_index, False),
                    is_last_source=bool(self.outputs.directory) or index == len(self.sources) - 1,
                )
                info = ChunkInfo(
                    output_index,
                    chunk.compute_digest(has_offsets=self.settings.offsets),
                    chunk.size,
                    starts_with_plus=keeps_header and chunk.header is not None,
                    ends_with_plus=keeps_header and chunk.final_header is not None,
                )
                yield info, chunk

    def _skip_restored_chunks(self, store: CheckpointStore) -> Iterator[tuple[ChunkInfo, Chunk]]:
        """Yield the chunks from the first one that `store` cannot restore."""
        chunks = self._iter_chunks()
        for info, chunk in chunks:
            if (sentence_count := store.restore_chunk(info.output_index, info.digest)) is not None:
                self._record_chunk(info, sentence_count)
                continue
            if store.chunk_count or store.has_input_changed:
                cause = "the input has changed" if store.has_input_changed else "a run was stopped"
                position = f"after {store.chunk_count:,} chunk(s), in {chunk.source}"
                logger.info(f"Resuming {position}: {cause}.")
            yield info, chunk
            yield from chunks

    def _parse_chunks(
        self, chunks: Iterable[tuple[ChunkInfo, Chunk]]
    ) -> Iterator[tuple[ChunkInfo, int, bytes]]:
        """Yield the metadata, the sentence count and the uncompressed output of each chunk."""
        tasks = ((info, partial(parse_chunk, self.settings, chunk)) for info, chunk in chunks)
        for info, result in self.pool.map_ordered(tasks):
            if result.model_digest != self.worker_info.model_digest:
                raise InputError("the model has changed during the run, or differs between workers")
            data = result.with_sentence_numbers(self._sentence_counts[info.output_index] + 1)
            if self._needs_header[info.output_index] and not info.starts_with_plus:
                data = add_header(data)
            self.coverage += result.coverage
            self._record_chunk(info, result.sentence_count)
            yield info, result.sentence_count, data

    def _record_chunk(self, info: ChunkInfo, sentence_count: int) -> None:
        self._sentence_counts[info.output_index] += sentence_count
        if sentence_count:
            self._needs_header[info.output_index] = info.ends_with_plus
        self._progress.update(info.size)
