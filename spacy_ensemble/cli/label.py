"""Store a teacher's labels for treebanks and raw text, for later runs of distill."""

import argparse

from ..training.options import LabellingOptions
from .options import add_consent_option, add_input_options
from .training_options import add_labelling_options, build_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `label` to `parser`."""
    parser.add_argument("train", metavar="TRAIN", nargs="*", help="CoNLL files with gold trees")
    add_labelling_options(parser, None)
    add_consent_option(parser)
    add_input_options(parser)


def run_command(arguments: argparse.Namespace) -> None:
    """Run `label` with the parsed `arguments`."""
    from ..training.labelling import run_labelling

    run_labelling(build_options(LabellingOptions, arguments))
