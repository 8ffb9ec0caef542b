"""Compile and cache the kernels that parsing uses, so that no later parse compiles any."""

import argparse

from .options import add_consent_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `warmup` to `parser`."""
    parser.add_argument(
        "--model",
        action="append",
        default=[],
        help="compile only for this pipeline, or en (repeatable; default: for the built-in English "
        "ensemble, and every preset without a pretrained encoder)",
    )
    add_consent_option(parser)


def run_command(arguments: argparse.Namespace) -> None:
    """Run `warmup` with the parsed `arguments`."""
    from ..batch.warmup import run_warmup

    run_warmup(arguments.model, should_allow_commands=arguments.allow_commands)
