"""Resolving the format of an input or output file, and reading files of either text or CoNLL."""

from collections.abc import Callable, Iterable
from pathlib import Path

from ..errors import InputError
from .files import STANDARD_STREAM, get_display_name, read_lines, strip_compression_suffix
from .layouts import CONLLU, FORMAT_OF_SUFFIX, LAYOUTS, OUTPUT_FORMATS, TEXT_FORMATS
from .reader import read_conll
from .sentence import EMPTY, Sentence, as_cell
from .texts import read_passages, split_tokens

_FORMAT_BY_SUFFIX = {
    **FORMAT_OF_SUFFIX,
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".spacy": "spacy",
    ".txt": "text",
}


def infer_format(path: str | Path) -> str | None:
    """Return the format that the suffix of `path` implies, ignoring compression, or None."""
    return _FORMAT_BY_SUFFIX.get(strip_compression_suffix(path).suffix.lower())


def resolve_input_format(
    path: str, requested_format: str | None, choices: Iterable[str], stdin_format: str
) -> str:
    """Return `requested_format`, or else the format that `path` implies.

    Args:
        path: A file, or `-` for standard input.
        requested_format: The value of `--format`, if any.
        choices: The formats that the caller can read.
        stdin_format: The default for standard input.

    Raises:
        InputError: If the format is unknown or not in `choices`.
    """
    format = requested_format or (stdin_format if path == STANDARD_STREAM else infer_format(path))
    if format is None or format not in choices:
        Path(path).stat()  # Report a missing file first: a mistyped path is the likelier error.
        raise InputError(f"{path}: specify the format with --format, one of {', '.join(choices)}")
    return format


def resolve_output_format(path: str | None, requested_format: str | None, default: str) -> str:
    """Return `requested_format`, or else that of `path`; `default` if it is no output format."""
    format = requested_format or infer_format(path or STANDARD_STREAM) or default
    return format if format in OUTPUT_FORMATS else default


def convert_text_or_conll[T](
    path: str,
    requested_format: str | None,
    encoding: str,
    *,
    convert_paragraphs: Callable[[Iterable[str]], T],
    convert_sentences: Callable[[Iterable[Sentence]], T],
) -> T:
    """Stream a file to the converter for its format, and return that converter's result.

    Args:
        path: A plain-text or CoNLL file, or `-` for standard input, which is text by default.
        requested_format: The value of `--format`, if any.
        encoding: The file's character encoding.
        convert_paragraphs: Receives the paragraphs of `text`, or the sentences of `lines`.
        convert_sentences: Receives the sentences of a CoNLL file or of `tokens`.
    """
    format = resolve_input_format(path, requested_format, (*LAYOUTS, *TEXT_FORMATS), "text")
    if format in LAYOUTS:
        return convert_sentences(read_conll(path, format, encoding))
    passages = read_passages(read_lines(path, encoding), get_display_name(path), format)
    if format == "tokens":
        return convert_sentences(map(_build_sentence, filter(None, map(split_tokens, passages))))
    return convert_paragraphs(passages)


def _build_sentence(forms: list[str]) -> Sentence:
    rows = [[str(number), as_cell(form), *[EMPTY] * 8] for number, form in enumerate(forms, 1)]
    return Sentence(CONLLU, [], rows, rows)
