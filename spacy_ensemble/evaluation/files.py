"""Reading parsers' output files in parallel with a gold file."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from io import StringIO
from itertools import batched
from typing import Any

import numpy as np

from ..errors import InputError
from ..formats.arrays import get_cell_name, read_column, read_forms, read_gold, read_parse
from ..formats.confidence import read_confidence
from ..formats.files import STANDARD_STREAM, get_display_name, is_stream, read_lines
from ..formats.layouts import find_layout
from ..formats.parallel import WordMismatchError, zip_sentence_batches
from ..formats.quoting import strip_cell_quotes
from ..formats.reader import parse_conll, read_conll
from ..formats.sentence import Sentence
from ..types import Confidence, Parse, Tags, Treebank
from .aligned import score_aligned
from .columns import METRICS
from .scores import AttachmentScorer

_LINES_PER_BLOCK = 10_000


@dataclass
class ConllReader:
    """Reads CoNLL files any number of times, standard input and pipes included.

    Attributes:
        format: The name of the files' layout, or None to infer each from its extension.
        encoding: The files' text encoding.
    """

    format: str | None = None
    encoding: str = "utf-8"
    _stream_blocks: dict[str, list[bytes]] = field(default_factory=dict, init=False, repr=False)
    """The compressed text of each input that can be read only once, by path."""

    def _read_stream_lines(self, path: str) -> Iterator[str]:
        if path not in self._stream_blocks:
            blocks = batched(read_lines(path, self.encoding), _LINES_PER_BLOCK, strict=False)
            self._stream_blocks[path] = [
                zlib.compress("".join(lines).encode(errors="surrogatepass"), 1) for lines in blocks
            ]
        for block in self._stream_blocks[path]:
            yield from StringIO(zlib.decompress(block).decode(errors="surrogatepass"))

    def read_sentences(self, path: str) -> Iterable[Sentence]:
        """Return a lazy iterable over the sentences at `path`, from the first."""
        if path != STANDARD_STREAM and not is_stream(path):
            return read_conll(path, self.format, self.encoding)
        lines = strip_cell_quotes(self._read_stream_lines(path))
        return parse_conll(lines, find_layout(path, self.format), get_display_name(path))

    def _iter_batches(
        self, gold_path: str, paths: Sequence[str]
    ) -> Iterator[tuple[Treebank, list[Parse]]]:
        """Yield each batch of the gold file, with its parse from each of `paths`."""
        streams = {name: self.read_sentences(x) for name, x in assign_unique_names(paths).items()}
        references = None
        for references, *outputs in zip_sentence_batches(self.read_sentences(gold_path), streams):
            tags = _read_tags(references)
            words = replace(read_forms(references), upos=tags["upos"])
            parses = list(map(_read_system_parse, outputs))
            yield Treebank(words, replace(read_gold(references), tags=tags)), parses
        if references is None:
            raise InputError(f"{get_display_name(gold_path)}: the file has no sentences")

    def score_file(self, gold_path: str, system_path: str) -> dict[str, Any]:
        """Return the scores, from 0 to 1, of the file at `system_path` against `gold_path`.

        Files with different words must hold trees over the same text, which `udeval` aligns.
        """
        scorer = AttachmentScorer()
        try:
            for (words, gold), (parse,) in self._iter_batches(gold_path, [system_path]):
                scorer.add_batch(gold, parse, words)
        except WordMismatchError as error:
            references, outputs = self.read_sentences(gold_path), self.read_sentences(system_path)
            return score_aligned(references, outputs, (gold_path, system_path), str(error))
        return scorer.compute_scores()

    def load_parses(
        self, gold_path: str, paths: Sequence[str]
    ) -> tuple[Treebank, dict[str, Parse]]:
        """Return the treebank at `gold_path`, and the parse in each of `paths` by unique name.

        Raises:
            WordMismatchError: If the files have different words or sentences.
        """
        treebanks, batches = zip(*self._iter_batches(gold_path, paths), strict=True)
        parses = map(_concatenate_parses, zip(*batches, strict=True))
        names = assign_unique_names(paths)
        return Treebank.from_parts(treebanks), dict(zip(names, parses, strict=True))


def _read_tags(sentences: Sequence[Sentence], *, predicted: bool = False) -> Tags:
    return {name: read_column(sentences, get_cell_name(name), predicted) for name in METRICS}


def _read_system_parse(sentences: Sequence[Sentence]) -> Parse:
    parse = read_parse(sentences, predicted=True)
    tags = _read_tags(sentences, predicted=True)
    return replace(parse, tags=tags, calibrated=read_confidence(sentences))


def _concatenate_parses(parses: Sequence[Parse]) -> Parse:
    """Concatenate `parses`. If only some have confidence, that of the others is NaN."""
    if any(parse.calibrated for parse in parses):
        parses = [
            replace(x, calibrated=x.calibrated or Confidence(*np.full((3, len(x.heads)), np.nan)))
            for x in parses
        ]
    return Parse.from_parts(parses)


def assign_unique_names(paths: Sequence[str]) -> dict[str, str]:
    """Return `paths` by name: the path itself, with its occurrence number if it is a repeat."""
    return {
        f"{path} ({paths[: index + 1].count(path)})" if path in paths[:index] else path: path
        for index, path in enumerate(paths)
    }
