"""Train a pipeline for a target language that has no treebank, from a source language's."""

import argparse
from pathlib import Path

from ..training.options import AdaptationOptions
from .options import add_text_format_option, parse_positive_int
from .training_options import add_training_options, build_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `adapt` to `parser`."""
    parser.add_argument("source", metavar="SOURCE", nargs="+", help="source-language treebanks")
    for flag, description in (
        ("--lexicon", "a target-to-source lexicon (default: induced from --parallel)"),
        ("--text", "target-language text, as plain text or the words of a CoNLL file"),
        ("--parallel", "target sentences, each with its source-language translation"),
        ("--trees", "target-language trees to train on"),
    ):
        parser.add_argument(flag, metavar="FILE", action="append", default=[], help=description)
    add_text_format_option(parser)
    parser.add_argument("--dev", metavar="FILE", help="target-language trees to fit confidence to")
    parser.add_argument(
        "--model", action="append", default=[], help="start from this pipeline, trained on SOURCE"
    )
    parser.add_argument(
        "--rounds", type=parse_positive_int, default=2, help="self-training rounds (default: 2)"
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL")
    add_training_options(parser, "transfer")


def run_command(arguments: argparse.Namespace) -> None:
    """Run `adapt` with the parsed `arguments`."""
    from ..training.adapt import run_adaptation

    run_adaptation(build_options(AdaptationOptions, arguments))
