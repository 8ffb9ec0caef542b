"""Labelling treebanks and text with a teacher, chunk by chunk, in worker processes."""

import hashlib
import logging
import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from spacy.language import Language
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from ..batching import MAX_SENTENCE_LENGTH
from ..errors import InputError
from ..formats.arrays import batch_by_size, batch_sentences, read_gold, read_words
from ..formats.files import STANDARD_STREAM
from ..formats.inputs import convert_text_or_conll
from ..formats.sentence import Sentence
from ..pipes.base import ParserPipe
from ..pipes.doc_reader import DocBatch, read_docs
from ..pipes.english import MODEL_DIRECTORY
from ..pipes.ensemble import EnsembleParser
from ..pipes.loading import as_ensemble, load_pipeline
from ..pipes.plain_text import tokenize_passage
from ..runtime.pools import MAX_JOBS, ProcessPool, WorkerPool
from ..types import Column, Parse, Words
from .checkpoint import compute_fingerprint
from .label_store import (
    LabelStore,
    Shard,
    Surface,
    build_labelled_treebank,
    decode_shard,
    encode_shard,
)
from .options import LabellingOptions
from .soft_targets import check_teacher_scheme, label_words
from .treebanks import read_batches

logger = logging.getLogger(__name__)

CHUNK_CHARACTERS = 100_000
"""A chunk of plain text ends with the passage that reaches this size."""
_DIGEST_LENGTH = 32  # In hexadecimal digits, for file names.
_MIN_PARALLEL_CHUNKS = 3  # Fewer are not worth the start of a process.
_LOG_INTERVAL = 25  # In shards.


class SentenceChunk(NamedTuple):
    """Consecutive sentences of a CoNLL file, with their trees if the file is a treebank."""

    words: Words
    gold: Parse | None = None


class TextChunk(NamedTuple):
    """Consecutive non-blank passages of a plain-text file, whose format is `text` or `lines`."""

    passages: list[str]
    text_format: str


Chunk = TextChunk | SentenceChunk
"""The input of one shard."""


class Teacher(NamedTuple):
    """What a worker needs to load a teacher, and the teacher's content digest and language."""

    model: str
    allow_commands: bool
    digest: str
    lang: str


class StoredLabels(NamedTuple):
    """The non-empty shards of the treebanks and of the text, in input order, and their store."""

    store: LabelStore
    gold_shards: list[Shard]
    text_shards: list[Shard]


def _compute_pipeline_digest(nlp: Language) -> str:
    """Return a digest of the files that `nlp` was loaded from, except meta.json."""
    directory, digests = nlp.path or MODEL_DIRECTORY, {}
    for name in "config.cfg", "tokenizer", "vocab", *nlp.component_names:
        for path in filter(Path.is_file, [directory / name, *(directory / name).rglob("*")]):
            with open(path, "rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            digests[path.relative_to(directory).as_posix()] = digest
    return compute_fingerprint(sorted(digests.items()))[:_DIGEST_LENGTH]


def describe_teacher(options: LabellingOptions) -> Teacher:
    """Return the description of `options.teacher`, or raise `InputError` if it does not load."""
    nlp, _ = load_pipeline(options.teacher)
    lang = nlp.lang or "xx"
    return Teacher(options.teacher, options.allow_commands, _compute_pipeline_digest(nlp), lang)


@lru_cache(maxsize=1)
def _load_teacher(teacher: Teacher) -> EnsembleParser:
    nlp, parser = load_pipeline(teacher.model, should_allow_commands=teacher.allow_commands)
    if _compute_pipeline_digest(nlp) != teacher.digest:
        raise InputError(f"the teacher {teacher.model} changed during this run")
    return as_ensemble(parser)


def _read_surface(doc_batch: DocBatch) -> Surface:
    tokens, word_count = doc_batch.tokens, len(doc_batch.words)
    forms: list[str] = []
    whitespace: list[str] = []
    for doc in tokens.docs:
        for token in doc:
            if token.text.strip():
                forms.append(token.text)
                whitespace.append(token.whitespace_)
            elif whitespace:
                whitespace[-1] += token.text_with_ws
        whitespace[-1] = whitespace[-1] or "\n"  # A passage ends a line.
    first_words, sizes = doc_batch.word_starts[tokens.rows], np.zeros(word_count, np.int64)
    sizes[first_words] = doc_batch.sizes[tokens.rows]
    token_indices, absent = np.cumsum(sizes > 0) - 1, Column.make_absent(word_count)
    return Surface(
        Column.of(forms).take(token_indices).where(sizes > 1, absent),
        Column.of(whitespace).take(token_indices).where(sizes > 0, absent),
        sizes,
    )


def _label_chunk(teacher: Teacher, chunk: Chunk) -> bytes:
    """Return the shard of `chunk`. Sentences longer than `MAX_SENTENCE_LENGTH` are skipped."""
    ensemble, surface = _load_teacher(teacher), None
    with threadpool_limits(1), ensemble.nlp.memory_zone():
        if isinstance(chunk, TextChunk):
            docs = [tokenize_passage(ensemble.nlp, x, chunk.text_format) for x in chunk.passages]
            engines = (x.engine for _, x in ensemble.nlp.pipeline if isinstance(x, ParserPipe))
            engine = next((engine for engine in engines if engine.segmenter), ensemble.engine)
            doc_batch = read_docs(docs, engine.segment)
            chunk = SentenceChunk(doc_batch.words)
            surface = _read_surface(doc_batch) if engine.segmenter else None
        words, gold = chunk
        sentences = np.flatnonzero(words.lengths <= MAX_SENTENCE_LENGTH)
        if not len(sentences):
            return encode_shard(None, skipped_count=len(words))
        rows = words.get_rows(sentences)
        labelled = label_words(
            ensemble, words.select_sentences(sentences), gold and gold.take(rows)
        )
        return encode_shard(labelled, surface and surface.take(rows), len(words) - len(rows))


def _compute_chunk_key(chunk: Chunk) -> str:
    content: list[object] = [*chunk]
    if isinstance(chunk, SentenceChunk):
        words, gold = chunk
        content = [words.starts, words.forms, words.tags, gold and [gold.heads, gold.deps]]
    return compute_fingerprint(content)[:_DIGEST_LENGTH]


def _read_text_chunks(path: str, options: LabellingOptions) -> Iterable[Chunk]:
    """Check that the file `path` exists and has a known format, and return its chunks lazily."""
    if path != STANDARD_STREAM:
        os.stat(path)

    def chunk_paragraphs(paragraphs: Iterable[str]) -> Iterable[Chunk]:
        batches = batch_by_size(filter(str.strip, paragraphs), len, CHUNK_CHARACTERS)
        return (TextChunk(batch, options.text_format or "text") for batch in batches)

    def chunk_sentences(sentences: Iterable[Sentence]) -> Iterable[Chunk]:
        return (SentenceChunk(read_words(batch)) for batch in batch_sentences(sentences))

    return convert_text_or_conll(
        path,
        options.text_format,
        options.encoding,
        convert_paragraphs=chunk_paragraphs,
        convert_sentences=chunk_sentences,
    )


def _label_chunks(
    teacher: Teacher, chunks: Iterator[tuple[str, Chunk]], jobs: int
) -> Generator[tuple[str, bytes]]:
    """Yield (key, shard content) for each (key, chunk) of `chunks`, with up to `jobs` workers."""
    first_chunks = list(islice(chunks, _MIN_PARALLEL_CHUNKS))
    is_parallel = jobs > 1 and len(first_chunks) == _MIN_PARALLEL_CHUNKS
    pool = ProcessPool(jobs) if is_parallel else WorkerPool()
    tasks = ((key, partial(_label_chunk, teacher, x)) for key, x in chain(first_chunks, chunks))
    try:
        yield from pool.map_ordered(tasks)
    finally:
        pool.close()
        _load_teacher.cache_clear()


def store_labels(
    teacher: Teacher,
    train_batches: Sequence[list[Sentence]],
    directory: Path,
    options: LabellingOptions,
) -> StoredLabels:
    """Label those chunks of `train_batches` and `options.text` that `directory` does not have.

    Raises:
        InputError: If an input is invalid, or the teacher and the treebank differ in label scheme.
    """
    jobs = options.jobs or min(os.process_cpu_count() or 1, MAX_JOBS)
    if jobs > MAX_JOBS:
        raise InputError(f"--jobs is over the limit of {MAX_JOBS}")
    texts = [_read_text_chunks(path, options) for path in options.text]
    trees = (SentenceChunk(read_words(batch), read_gold(batch)) for batch in train_batches)
    directory.mkdir(parents=True, exist_ok=True)
    logger.info(f"The teacher's labels are kept in {directory}")
    store, keys = LabelStore(directory, teacher.digest), []
    shards: dict[str, Shard | None] = {}

    def iter_unlabelled_chunks() -> Iterator[tuple[str, Chunk]]:
        for chunk in chain(trees, *texts):
            keys.append(key := _compute_chunk_key(chunk))
            if key not in shards:
                shards[key] = store.find_shard(key)
                if shards[key] is None:
                    yield key, chunk

    new_word_count = 0
    with (
        closing(_label_chunks(teacher, iter_unlabelled_chunks(), jobs)) as results,
        tqdm(desc="Labelled", unit=" words", unit_scale=True, leave=False, disable=None) as bar,
    ):
        for shard_count, (key, content) in enumerate(results, 1):
            if train_batches and key == keys[0] and "heads" in (state := decode_shard(content)):
                check_teacher_scheme(build_labelled_treebank(state))
            store.write_shard(key, content)
            shard = shards[key] = store.find_shard(key)
            assert shard is not None
            new_word_count += shard.word_count
            bar.update(shard.word_count)
            if bar.disable and shard_count % _LOG_INTERVAL == 0:
                logger.info(f"Labelled {new_word_count:,} words so far.")
    if skipped_count := sum(shard.skipped_count for shard in shards.values() if shard):
        logger.warning(
            f"Skipped {skipped_count:,} words in sentences of over {MAX_SENTENCE_LENGTH} words."
        )
    gold_shards, text_shards = (
        [shard for key in part if (shard := shards[key]) and shard.word_count]
        for part in (keys[: len(train_batches)], keys[len(train_batches) :])
    )
    reused_count = sum(shard.word_count for shard in {*gold_shards, *text_shards}) - new_word_count
    logger.info(f"Labelled {new_word_count:,} words, and reused the labels of {reused_count:,}.")
    return StoredLabels(store, gold_shards, text_shards)


def run_labelling(options: LabellingOptions) -> None:
    """Run the `label` command with `options`."""
    if not (options.train or options.text):
        raise InputError("nothing to label: give a TRAIN file or --text")
    assert options.labels is not None
    teacher = describe_teacher(options)
    store_labels(teacher, read_batches(options.train, options), options.labels, options)
