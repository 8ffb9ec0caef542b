"""Finding the input files, and splitting them into chunks that can be parsed independently."""

import hashlib
import logging
import os
import stat
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from textwrap import shorten
from typing import NamedTuple

from conllu.exceptions import ParseException

from ..errors import InputError
from ..formats.arrays import batch_by_size
from ..formats.files import STANDARD_STREAM, get_display_name, read_lines, strip_compression_suffix
from ..formats.header import Header, is_header, is_header_required, parse_header
from ..formats.inputs import infer_format, resolve_input_format
from ..formats.layouts import CONLL09, CONLLU, INPUT_FORMATS, LAYOUTS, PLUS_SUFFIX, TEXT_FORMATS
from ..formats.quoting import strip_cell_quotes
from ..formats.reader import (
    MAX_SENTENCE_CHARACTERS,
    MAX_SENTENCE_ROWS,
    SENTENCE_TOO_LONG_MESSAGE,
    parse_conll,
)
from ..formats.sentence import Sentence
from ..formats.texts import ends_paragraph, read_passages
from .docbins import split_docbin

logger = logging.getLogger(__name__)

MANIFEST_SUFFIX = ".parsed"
"""The suffix of the hidden file in which `Outputs` lists what `parse` wrote."""
_CHARACTERS_PER_WORD = 6
_CHARACTERS_PER_ROW = 60


class Source(NamedTuple):
    """An input file, or `-` for standard input."""

    path: str
    format: str
    name: Path
    """The path relative to the input directory, or the file name if there is no directory."""


class InputFiles(NamedTuple):
    """What a search of the input arguments has found."""

    sources: list[Source]
    directories: list[Path]
    """The resolved input directories."""
    link_targets: set[Path]
    """The resolved targets of all symbolic links in `directories`."""


class Chunk(NamedTuple):
    """A self-contained part of the input file that is named `source`."""

    source: str
    format: str
    line: int
    """The number of its first line."""
    parts: Sequence[str] | bytes
    """The lines, the exact passages of plain text, or a serialized DocBin."""
    header: Header | None = None
    """The CoNLL-U Plus header in effect before its first line."""
    final_header: Header | None = None
    """The header in effect after its last line."""
    keep_deps: bool = False
    """Whether its output has the enhanced graph in DEPS."""
    offset: int = 0
    """The number of characters of plain text before it."""
    starts_paragraph: bool = True
    """Whether plain text starts a paragraph here."""
    is_last_source: bool = True
    """Whether its source is the last one of its output."""

    def read_sentences(self) -> Iterator[Sentence]:
        """Yield the sentences of a chunk in a CoNLL format."""
        assert not isinstance(self.parts, bytes)
        return parse_conll(self.parts, LAYOUTS[self.format], self.source, self.line, self.header)

    def compute_digest(self, *, has_offsets: bool) -> str:
        """Return a SHA-256 digest of all that affects the output, which may have `--offsets`."""
        position = has_offsets and (self.source, self.offset, self.is_last_source)
        metadata = self.format, self.header, self.keep_deps, self.starts_paragraph, position
        digest = hashlib.sha256(f"{metadata}\n".encode())
        if isinstance(self.parts, bytes):
            digest.update(self.parts)
        else:
            digest.update("".join(self.parts).encode(errors="surrogatepass"))
        return digest.hexdigest()

    @property
    def size(self) -> int:
        """The length in characters, or in bytes for a DocBin."""
        return len(self.parts) if isinstance(self.parts, bytes) else sum(map(len, self.parts))


def find_sources(inputs: Sequence[str], format: str | None, output: str | None) -> InputFiles:
    """Return the files that `inputs` name, in order, searching directories recursively.

    Args:
        format: The format of all inputs, or None to infer each from its extension.
        output: The output file or directory, which is never a source.
    """
    if list(inputs).count(STANDARD_STREAM) > 1:
        raise InputError("standard input (-) can be given only once")
    files = InputFiles([], [], set())
    for path in inputs:
        if path != STANDARD_STREAM and stat.S_ISDIR(os.stat(path).st_mode):
            _search_directory(path, format, Path(output).resolve() if output else None, files)
        else:
            source_format = resolve_input_format(path, format, INPUT_FORMATS, "text")
            files.sources.append(Source(path, source_format, Path(Path(path).name)))
    return files


def _search_directory(
    directory: str, format: str | None, output: Path | None, files: InputFiles
) -> None:
    """Add what `directory` holds to `files`, and log the number of skipped files by cause."""
    files.directories.append(Path(directory).resolve())
    sources = []
    skip_counts: Counter[str] = Counter()
    is_inside_output = output is not None and files.directories[-1].is_relative_to(output)
    for path in sorted(Path(directory).rglob("*")):
        name, real_path = path.relative_to(directory), path.resolve()
        if path.is_symlink():
            files.link_targets.add(real_path)
        is_manifest = path.name[0] == "." and path.suffix == MANIFEST_SUFFIX
        if real_path == output or is_manifest or path.is_dir(follow_symlinks=False):
            continue
        if output in real_path.parents and not is_inside_output:
            skip_counts["in the output directory"] += 1
        elif any(part[0] == "." for part in name.parts):
            skip_counts["hidden"] += 1
        elif not path.is_file():
            skip_counts["not regular (a broken link, a link to a directory or a pipe)"] += 1
        else:
            source_format = infer_format(path) or ""
            if source_format == "text" and format in TEXT_FORMATS:
                source_format = format
            sources.append(Source(str(path), source_format, name))
    formats = sorted({source.format for source in sources} - {""})
    if format is None and len(formats) > 1:
        raise InputError(f"{directory} has {' and '.join(formats)} files: choose with --format")
    if format is not None and format not in formats:
        sources = [source._replace(format=format) for source in sources]
    suffixes = [strip_compression_suffix(x.name).suffix or "none" for x in sources if not x.format]
    if suffixes:
        summary = shorten(", ".join(sorted(set(suffixes))), 60, placeholder=" ...")
        skip_counts[f"with an extension that names no format ({summary})"] = len(suffixes)
    selected = []
    for source in sources:
        if source.format and format in (None, source.format):
            selected.append(source)
        elif source.format:
            skip_counts[f"in the format {source.format}, not --format {format}"] += 1
    if not selected:
        raise InputError(f"{directory} has no file with the extension of a format; give --format")
    if skip_counts:
        causes = "; ".join(f"{count:,} {cause}" for cause, count in skip_counts.items())
        logger.info(f"Skipped {skip_counts.total():,} file(s) in {directory}: {causes}.")
    files.sources.extend(selected)


def get_output_name(source: Source, suffix: str) -> Path:
    """Return the relative output path of `source`, with `suffix` and the same compression."""
    base_name = strip_compression_suffix(source.name)
    if suffix == CONLLU.suffixes[0] and is_header_required(base_name):
        suffix = PLUS_SUFFIX
    stem = base_name.stem if infer_format(base_name) else base_name.name
    return base_name.with_name(stem + suffix + source.name.name.removeprefix(base_name.name))


def iter_chunks(source: Source, encoding: str, word_count: int) -> Iterator[Chunk]:
    """Yield `source` as one or more chunks of about `word_count` words each.

    A chunk has only complete sentences, paragraphs, records or `Doc`s.
    """
    name = get_display_name(source.path)
    if source.format == "spacy":
        yield from (Chunk(name, "spacy", 1, data) for data in split_docbin(source.path, word_count))
        return
    is_text = source.format in TEXT_FORMATS
    lines = read_lines(source.path, encoding, exact=is_text)
    if source.format in LAYOUTS:
        batches = _batch_conll_lines(strip_cell_quotes(lines), word_count, name)
    else:
        texts = read_passages(lines, name, source.format) if is_text else lines
        batches = batch_by_size(texts, len, word_count * _CHARACTERS_PER_WORD)
    header, line_number, offset, starts_paragraph = None, 1, 0, True
    for parts in chain([next(batches, [])], batches):
        chunk = Chunk(name, source.format, line_number, parts, header)
        if is_text and parts:
            chunk = chunk._replace(offset=offset, starts_paragraph=starts_paragraph)
            offset += chunk.size
            starts_paragraph = source.format == "text" or ends_paragraph(parts[-1])
        if source.format in LAYOUTS and source.format != CONLL09.name:
            for header_line in filter(is_header, parts):
                with suppress(ParseException):  # The chunk's reader reports it, with its line.
                    header = parse_header(header_line)
        yield chunk._replace(final_header=header)
        line_number += len(parts)


def _is_at_sentence_end(lines: Sequence[str]) -> bool:
    return len(lines) > 1 and lines[-1].isspace() and lines[-2].strip()[:1] not in ("", "#")


def _batch_conll_lines(lines: Iterator[str], row_count: int, name: str) -> Iterator[list[str]]:
    """Yield `lines` in batches of about `row_count`, each extended to the end of a sentence."""
    line_offset = 0
    for batch in batch_by_size(lines, len, row_count * _CHARACTERS_PER_ROW):
        added_size, base_count = 0, len(batch)
        while not _is_at_sentence_end(batch) and (line := next(lines, None)) is not None:
            batch.append(line)
            added_size += len(line)
            if added_size > MAX_SENTENCE_CHARACTERS or len(batch) - base_count > MAX_SENTENCE_ROWS:
                cause = f"{SENTENCE_TOO_LONG_MESSAGE}; are blank lines missing?"
                raise InputError(f"{name}:{line_offset + base_count}: {cause}")
        line_offset += len(batch)
        yield batch
