"""Train a pipeline from a treebank."""

import argparse

from ..training.options import SupervisedOptions
from .training_options import add_supervised_options, build_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `train` to `parser`."""
    add_supervised_options(parser, None)


def run_command(arguments: argparse.Namespace) -> None:
    """Run `train` with the parsed `arguments`."""
    from ..training.train import run_training

    run_training(build_options(SupervisedOptions, arguments))
