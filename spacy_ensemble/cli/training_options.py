"""The arguments of the commands that train, and their conversion to typed options."""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import Any

from ..training.options import InputOptions
from .options import (
    add_consent_option,
    add_input_options,
    add_text_format_option,
    parse_json_or_text,
    parse_key_value,
    parse_positive_int,
)


def add_training_options(
    parser: argparse.ArgumentParser, default_preset: str | None, *, has_epochs: bool = True
) -> None:
    """Add the arguments for the fields of `TrainingOptions`.

    Args:
        parser: A command's parser.
        default_preset: The default of `--preset`, or None to choose by the treebank's size.
        has_epochs: Whether the command accepts `--epochs`.
    """
    by_size = "by the size of the treebank"
    parser.add_argument("--lang", help="a language code, such as it (default: the config's)")
    parser.add_argument(
        "--preset",
        default=default_preset,
        help=f"a preset name or config file (default: {default_preset or by_size})",
    )
    parser.add_argument("--use-tags", action="store_true", help="use the input's tags as features")
    parser.add_argument("--vectors", metavar="PIPELINE", help="use this spaCy pipeline's vectors")
    parser.set_defaults(epochs=None)
    if has_epochs:
        parser.add_argument("--epochs", type=parse_positive_int, help=f"default: {by_size}")
    parser.add_argument("--seed", type=int, help="default: the config's, 0")
    parser.add_argument(
        "--set",
        type=parse_key_value,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="override a config value, as in vars.hidden_width=128",
    )
    add_consent_option(parser)
    add_input_options(parser)


def add_supervised_options(parser: argparse.ArgumentParser, default_preset: str | None) -> None:
    """Add the arguments of `train` to `parser`, with `default_preset` as the default preset."""
    parser.add_argument("train", metavar="TRAIN", nargs="+", help="one or more CoNLL files")
    dev = parser.add_mutually_exclusive_group()
    dev.add_argument("--dev", help="a CoNLL file (default: hold out a part of TRAIN)")
    dev.add_argument(
        "--no-dev", action="store_true", help="train on all of TRAIN; members get equal weights"
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL")
    add_training_options(parser, default_preset)


def add_labelling_options(parser: argparse.ArgumentParser, default_directory: str | None) -> None:
    """Add the teacher's arguments to `parser`. Without `default_directory`, require `--labels`."""
    parser.add_argument("--teacher", required=True, metavar="MODEL", help="a pipeline, or en")
    parser.add_argument(
        "--text", metavar="FILE", action="append", default=[], help="plain text or CoNLL to label"
    )
    add_text_format_option(parser)
    default_help = f" (default: {default_directory})" if default_directory else ""
    parser.add_argument(
        "--labels",
        type=Path,
        required=not default_directory,
        metavar="DIR",
        help=f"keep the teacher's labels here, and reuse those that are here{default_help}",
    )
    parser.add_argument(
        "--jobs",
        type=parse_positive_int,
        metavar="N",
        help="number of processes that label (default: one for each core)",
    )


def build_options[T: InputOptions](options_class: type[T], arguments: argparse.Namespace) -> T:
    """Return an `options_class` whose fields are the `arguments` of the same names."""
    overrides = {key: parse_json_or_text(text) for key, text in vars(arguments).get("set", ())}
    values: dict[str, Any] = vars(arguments) | {"overrides": overrides}
    return options_class(**{field.name: values[field.name] for field in fields(options_class)})
