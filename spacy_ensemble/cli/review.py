"""List the least probable arcs of a treebank or a parse, with their alternatives."""

import argparse

from ..training.options import ReviewOptions
from .options import add_output_option, parse_positive_int
from .training_options import add_training_options, build_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `review` to `parser`."""
    parser.add_argument("input", metavar="INPUT", help="a CoNLL file with trees")
    parser.add_argument("--model", help="score with this pipeline, or en (default: cross-validate)")
    parser.add_argument(
        "--top", type=parse_positive_int, default=50, help="number of arcs (default: 50)"
    )
    parser.add_argument(
        "--folds", type=parse_positive_int, default=4, help="cross-validation folds (default: 4)"
    )
    parser.add_argument("--json", action="store_true", help="print JSON Lines")
    parser.add_argument("--html", metavar="FILE", help="also write an HTML page with the trees")
    add_training_options(parser, None)
    add_output_option(parser)


def run_command(arguments: argparse.Namespace) -> None:
    """Run `review` with the parsed `arguments`."""
    from ..batch.review import run_review

    run_review(build_options(ReviewOptions, arguments))
