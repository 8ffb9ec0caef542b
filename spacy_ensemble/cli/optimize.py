"""Search for the best members for a treebank, and write them as a config."""

import argparse
from pathlib import Path

from ..training.options import SearchOptions
from .options import parse_positive_int
from .training_options import add_training_options, build_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `optimize` to `parser`."""
    parser.add_argument("train", metavar="TRAIN", nargs="+", help="one or more CoNLL files")
    parser.add_argument("--dev", required=True, help="the trees that score each trial")
    for flag, description in (
        ("--lexicon", "a lexicon that translates --dev and --trees"),
        ("--trees", "additional training trees, in the language of --dev"),
    ):
        parser.add_argument(flag, metavar="FILE", action="append", default=[], help=description)
    parser.add_argument(
        "--minutes", type=float, default=30, help="time budget of all runs together (default: 30)"
    )
    parser.add_argument(
        "--members", type=parse_positive_int, default=3, help="members in the config (default: 3)"
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="CONFIG")
    add_training_options(parser, "default", has_epochs=False)


def run_command(arguments: argparse.Namespace) -> None:
    """Run `optimize` with the parsed `arguments`."""
    from ..training.hyperparameter_search import run_search

    run_search(build_options(SearchOptions, arguments))
