"""Arguments that several commands share."""

import argparse
import json
import os
from collections.abc import Iterator, Sequence
from typing import Any

from ..formats.files import STANDARD_STREAM
from ..formats.layouts import LAYOUTS, TEXT_FORMATS

INPUT_OPTIONS = frozenset(
    """input inputs files gold systems train source dev dev_gold label_map lexicon text parallel
    trees dictionary words model teacher vectors""".split()
)
"""The destinations of all arguments whose values are paths to read."""


def get_input_paths(options: argparse.Namespace) -> Iterator[str]:
    """Yield every string in `options` that may name a file or a directory to read."""
    for name, value in vars(options).items():
        if name in INPUT_OPTIONS and value:
            yield from map(str, value if isinstance(value, list) else [value])
        elif name == "preset" and value and os.path.isfile(value):
            yield value
        elif name == "set":
            yield from (text for _, text in value if os.path.isfile(text))


def get_output_paths(options: argparse.Namespace) -> list[str]:
    """Return the paths that the command writes, with `-` for standard output."""
    if "output" not in options:
        return []
    html_path = vars(options).get("html")
    return [str(options.output or STANDARD_STREAM), *([html_path] if html_path else [])]


def _parse_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"unknown encoding {name!r}") from None
    return name


def parse_positive_int(text: str) -> int:
    """Convert the argument `text` to an integer of at least 1."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def add_input_options(
    parser: argparse.ArgumentParser, formats: Sequence[str] = tuple(LAYOUTS)
) -> None:
    """Add `--format`, with the choices `formats`, and `--encoding` to `parser`."""
    parser.add_argument("--format", choices=formats, help="input format (default: by extension)")
    parser.add_argument(
        "--encoding", type=_parse_encoding, default="utf-8", help="input encoding (default: utf-8)"
    )


def add_text_format_option(parser: argparse.ArgumentParser) -> None:
    """Add `--text-format` to a `parser` whose `--format` is that of its treebanks."""
    parser.add_argument(
        "--text-format",
        choices=(*LAYOUTS, *TEXT_FORMATS),
        help="the format of the --text files (default: by extension)",
    )


def add_output_option(parser: argparse.ArgumentParser) -> None:
    """Add `--output` to `parser`."""
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="output file (default: standard output)"
    )


def add_consent_option(parser: argparse.ArgumentParser) -> None:
    """Add `--allow-commands` to `parser`."""
    parser.add_argument(
        "--allow-commands",
        action="store_true",
        help="run the programs, and call the services, that the model names",
    )


def parse_key_value(text: str) -> tuple[str, str]:
    """Split the argument `text` at its first `=`."""
    key, separator, value = text.partition("=")
    if not separator:
        raise argparse.ArgumentTypeError("must be KEY=VALUE")
    return key, value


def parse_json_or_text(text: str) -> Any:
    """Return the JSON value of `text`, or `text` itself if it is not JSON."""
    try:
        return json.loads(text)
    except ValueError:
        return text
