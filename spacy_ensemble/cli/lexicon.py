"""Make a lexicon from word lists, parallel text and machine translation."""

import argparse

from ..formats.layouts import LAYOUTS, TEXT_FORMATS
from .options import add_input_options, add_output_option, parse_key_value


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `lexicon` on `parser`."""
    for name, help_text in (
        ("--parallel", "sentences of the new language, each with its translation"),
        ("--dictionary", "a word list: TSV, CSV, MUSE, FreeDict's TEI, or a lexicon"),
        ("--words", "text or CoNLL; its words that the other files lack go to --translator"),
    ):
        parser.add_argument(
            name, metavar="FILE", action="extend", nargs="+", default=[], help=help_text
        )
    translator_help = "google, libretranslate, huggingface, or a registered name"
    parser.add_argument("--translator", metavar="NAME", help=translator_help)
    parser.add_argument(
        "--set",
        type=parse_key_value,
        metavar="KEY=VALUE",
        action="extend",
        nargs="+",
        default=[],
        help="the translator's settings, such as source=de target=it",
    )
    add_input_options(parser, (*LAYOUTS, *TEXT_FORMATS))
    add_output_option(parser)


def run_command(options: argparse.Namespace) -> None:
    """Run `lexicon` with the parsed `options`."""
    from ..transfer.lexicon_builder import build_lexicon_file

    build_lexicon_file(
        options.output,
        parallel_paths=options.parallel,
        dictionary_paths=options.dictionary,
        word_paths=options.words,
        translator_name=options.translator,
        settings=dict(options.set),
        word_format=options.format,
        encoding=options.encoding,
    )
