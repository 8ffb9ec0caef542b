"""The arguments with which `combine` and `evaluate` treat files as the members of an ensemble."""

import argparse
from collections.abc import Sequence

from ..evaluation.options import MemberOptions
from .options import add_input_options


def add_member_options(parser: argparse.ArgumentParser) -> None:
    """Add the dev files, the label map and the input options to `parser`."""
    parser.add_argument("--dev-gold", metavar="FILE", help="gold trees to fit the weights to")
    parser.add_argument(
        "--dev", nargs="+", metavar="FILE", help="each parser's output for --dev-gold, in order"
    )
    parser.add_argument("--label-map", metavar="FILE", help="lines with an old and a new label")
    add_input_options(parser)


def build_member_options(arguments: argparse.Namespace, paths: Sequence[str]) -> MemberOptions:
    """Return the options for the member files at `paths`, from the parsed `arguments`."""
    return MemberOptions(
        paths,
        dev_gold_path=arguments.dev_gold,
        dev_paths=arguments.dev or (),
        label_map_path=arguments.label_map,
        format=arguments.format,
        encoding=arguments.encoding,
    )
