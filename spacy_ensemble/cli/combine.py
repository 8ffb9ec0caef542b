"""Combine several parsers' output files into one."""

import argparse

from ..formats.layouts import LAYOUTS
from .member_options import add_member_options, build_member_options
from .options import add_output_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `combine` to `parser`."""
    parser.add_argument(
        "files", metavar="FILE", nargs="+", help="without --dev, the first file breaks ties"
    )
    parser.add_argument("--method", default="reparse", help="vote, switch or reparse (the default)")
    parser.add_argument("--no-repair", action="store_true", help="with vote: keep non-trees (COM1)")
    parser.add_argument("--confidence", action="store_true", help="write arc confidence to MISC")
    parser.add_argument("--to", choices=LAYOUTS, help="output format (default: by -o, or conllu)")
    add_member_options(parser)
    add_output_option(parser)


def run_command(arguments: argparse.Namespace) -> None:
    """Run `combine` with the parsed `arguments`."""
    from ..batch.combine import CombineOptions, combine_files

    options = CombineOptions(
        members=build_member_options(arguments, arguments.files),
        output_path=arguments.output,
        output_format=arguments.to,
        method=arguments.method,
        should_repair=not arguments.no_repair,
        include_confidence=arguments.confidence,
    )
    combine_files(options)
