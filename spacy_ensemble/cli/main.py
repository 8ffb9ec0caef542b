"""The entry point. Commands import their code when they run, so that `--help` is instant."""

import argparse
import gc
import logging
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .. import __version__
from ..errors import InputError
from ..formats.overwrite import check_outputs
from ..limits import GC_THRESHOLD
from . import (
    adapt,
    combine,
    convert,
    distill,
    evaluate,
    label,
    lexicon,
    optimize,
    parse,
    review,
    train,
    warmup,
)
from .options import get_input_paths, get_output_paths

logger = logging.getLogger(__name__)

COMMANDS = {
    "train": train,
    "parse": parse,
    "combine": combine,
    "evaluate": evaluate,
    "convert": convert,
    "review": review,
    "lexicon": lexicon,
    "adapt": adapt,
    "optimize": optimize,
    "distill": distill,
    "label": label,
    "warmup": warmup,
}


def build_parser() -> argparse.ArgumentParser:
    """Return the argument parser, with a subparser for each of `COMMANDS`."""
    parser = argparse.ArgumentParser(
        prog="spacy-ensemble", description="An ensemble dependency parser for spaCy."
    )
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(subparser)
        subparser.set_defaults(run=module.run_command)
    return parser


def _log_warning(message: Warning | str, *args: Any, **kwargs: Any) -> None:
    logger.warning(f"warning: {message}")


@contextmanager
def _configure_process() -> Iterator[None]:
    """Set logging, warnings, SIGTERM and garbage collection for a command, and restore them."""
    package_logger, handler = logging.getLogger("spacy_ensemble"), logging.StreamHandler()
    level, gc_thresholds = package_logger.level, gc.get_threshold()
    package_logger.addHandler(handler)
    package_logger.setLevel(logging.INFO)
    gc.set_threshold(GC_THRESHOLD)
    # Raising lets a terminated command write its checkpoint and remove its unfinished output.
    sigterm_handler = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _log_warning
            yield
    finally:
        signal.signal(signal.SIGTERM, sigterm_handler)
        gc.set_threshold(*gc_thresholds)
        package_logger.setLevel(level)
        package_logger.removeHandler(handler)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command in `arguments`, by default `sys.argv[1:]`. Bad input exits with status 1."""
    options = build_parser().parse_args(arguments)
    with _configure_process():
        try:
            check_outputs(get_output_paths(options), get_input_paths(options))
            options.run(options)
        except KeyboardInterrupt:
            logger.error("interrupted")
            sys.exit(130)
        except BrokenPipeError:  # The reader, such as `head`, has closed the pipe.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(141)
        except (InputError, OSError) as error:
            if isinstance(error, OSError) and error.filename:
                logger.error(f"error: {error.filename}: {error.strerror}")
            else:
                logger.error(f"error: {error}")
            sys.exit(1)
