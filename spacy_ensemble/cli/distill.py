"""Train a smaller pipeline from an ensemble's probabilities, on a treebank and on raw text."""

import argparse

from ..training.options import DEFAULT_LABEL_DIRECTORY, DistillationOptions
from .options import parse_positive_int
from .training_options import add_labelling_options, add_supervised_options, build_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `distill` to `parser`."""
    add_labelling_options(parser, f"{DEFAULT_LABEL_DIRECTORY}, beside the output")
    parser.add_argument(
        "--gold-repeats",
        type=parse_positive_int,
        metavar="N",
        help="passes over TRAIN in each epoch (default: 1 to 10, by the size of the text)",
    )
    student = parser.add_mutually_exclusive_group()
    student.add_argument("--model", help="fine-tune this pipeline (default: train a new one)")
    student.add_argument(
        "--teach-segmentation",
        action="store_true",
        help="also learn tokens and sentence boundaries from the teacher's analysis of the text",
    )
    add_supervised_options(parser, "fast")


def run_command(arguments: argparse.Namespace) -> None:
    """Run `distill` with the parsed `arguments`."""
    from ..training.distill import run_distillation

    run_distillation(build_options(DistillationOptions, arguments))
