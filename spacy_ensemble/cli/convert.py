"""Convert a treebank to another format."""

import argparse

from ..formats.layouts import OUTPUT_FORMATS, TREEBANK_FORMATS
from .options import add_input_options, add_output_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `convert` on `parser`."""
    parser.add_argument("input", metavar="INPUT", help="a file, or - for standard input")
    parser.add_argument(
        "--to", choices=OUTPUT_FORMATS, help="output format (default: by -o's extension, or conllu)"
    )
    parser.add_argument(
        "--tree",
        choices=("gold", "predicted"),
        help="read CoNLL-2009's HEAD or PHEAD; required if the file has both and they differ",
    )
    add_input_options(parser, TREEBANK_FORMATS)
    add_output_option(parser)


def run_command(options: argparse.Namespace) -> None:
    """Run `convert` with the parsed `options`."""
    from ..batch.convert import convert_file

    convert_file(
        options.input,
        options.output,
        input_format=options.format,
        output_format=options.to,
        encoding=options.encoding,
        tree=options.tree,
    )
