"""Opening an output, and writing CoNLL sentences to it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, BinaryIO, cast

from ..enhanced.conllu import add_graphs
from ..enhanced.graph import Conventions
from ..formats.files import open_atomic_file
from ..formats.header import add_header, is_header_required
from ..formats.layouts import CONLLU, Layout
from ..formats.sentence import Sentence

if TYPE_CHECKING:
    from ..types import Parse


def write_sentences(sentences: Iterable[Sentence], file: BinaryIO) -> None:
    """Write `sentences` to `file` as UTF-8."""
    for sentence in sentences:
        file.write(str(sentence).encode(errors="surrogateescape"))


@contextmanager
def open_output(path: str | None, output_format: str) -> Iterator[BinaryIO]:
    """Open `path` like `open_atomic_file`. CoNLL-U in a `.conllup` file gets a header."""
    with open_atomic_file(path) as file:
        needs_header = output_format == CONLLU.name and is_header_required(path)
        yield cast(BinaryIO, _HeaderWriter(file)) if needs_header else file


class _HeaderWriter:
    """A writer of whole sentences that adds the standard header to the first if it has none."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._is_empty = True

    def write(self, data: bytes) -> None:
        self._file.write(add_header(data) if self._is_empty else data)
        self._is_empty = self._is_empty and not data


def write_parsed(
    sentences: Sequence[Sentence],
    parse: Parse,
    layout: Layout,
    file: BinaryIO,
    sent_ids: Iterable[int | str],
    *,
    confidence: bool = False,
    conventions: Conventions | None = None,
) -> None:
    """Write `sentences`, which already contain the arcs of `parse`, to `file` in `layout`.

    If `parse` has n-best lists, a sentence is written once for each of its trees.

    Args:
        sent_ids: An ID for each sentence, which is used if it has no `sent_id` comment.
        confidence: Add the calibrated confidence of `parse`, if any, to MISC.
        conventions: Fill DEPS by these conventions.
    """

    # These import NumPy, which would double the start-up time of `convert`.
    from ..formats.confidence import add_confidence, drop_confidence
    from ..formats.nbest import iter_nbest_sentences

    calibrated = parse.calibrated if confidence else None
    probabilities = [calibrated.head.tolist(), calibrated.dep.tolist()] if calibrated else []
    end = 0
    for sent_id, sentence in zip(sent_ids, sentences, strict=False):
        start, end = end, end + len(sentence.words)
        drop_confidence(sentence)
        sentence = sentence.to_layout(layout, predicted=True, keep_header=True)
        sentence.add_required_comments(sent_id)
        if probabilities:
            sentence.require_columns(("misc",))
            add_confidence(sentence, *(values[start:end] for values in probabilities))
        trees: Iterable[Sentence] = [sentence]
        if conventions is not None:
            sentence.require_columns(("deps",))
        if parse.nbest is not None:
            trees = iter_nbest_sentences(sentence, parse.nbest[start])
        write_sentences(add_graphs(trees, conventions), file)
