"""Parse CoNLL files, plain text, JSON Lines or DocBins."""

import argparse

from ..batch.job import JobSettings
from ..formats.layouts import INPUT_FORMATS, OUTPUT_FORMATS
from .options import add_consent_option, add_input_options, parse_positive_int


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `parse` on `parser`."""
    parser.add_argument(
        "inputs", metavar="INPUT", nargs="+", help="files, directories, or - for standard input"
    )
    parser.add_argument("--model", help="pipeline directory or name (default: built-in English)")
    parser.add_argument("--method", help="vote, switch or reparse (default: the model's)")
    parser.add_argument("--member", help="write this member's parse (CoNLL input and output only)")
    parser.add_argument("--confidence", action="store_true", help="write each arc's confidence")
    parser.add_argument(
        "--nbest", type=parse_positive_int, metavar="K", help="write the K best trees"
    )
    parser.add_argument(
        "--keep-arcs", action="store_true", help="use the input's HEAD and DEPREL as constraints"
    )
    parser.add_argument(
        "--use-tags", action="store_true", help="use the input's UPOS as evidence for the tree"
    )
    parser.add_argument("--enhanced", action="store_true", help="write the enhanced graph in DEPS")
    parser.add_argument(
        "--no-case-markers",
        dest="case_markers",
        action="store_false",
        help="with --enhanced, write obl instead of obl:in",
    )
    parser.add_argument(
        "--offsets", action="store_true", help="write TokenRange and the exact spacing in MISC"
    )
    parser.add_argument(
        "--retag",
        action="store_const",
        const="required",
        help="predict LEMMA, UPOS, XPOS and FEATS even where the input has them",
    )
    parser.add_argument(
        "--retag-if-supported",
        dest="retag",
        action="store_const",
        const="if_supported",
        help="like --retag, but a model that was trained with --use-tags gets the input's tags",
    )
    parser.add_argument(
        "--lexicon",
        action="append",
        default=[],
        metavar="FILE",
        help="translate the words into the model's language with this lexicon (repeatable)",
    )
    workers = parser.add_mutually_exclusive_group()
    workers.add_argument(
        "--jobs", type=parse_positive_int, default=1, metavar="N", help="number of worker processes"
    )
    workers.add_argument("--scheduler", metavar="ADDRESS", help="use this Dask cluster's workers")
    parser.add_argument(
        "--to",
        choices=OUTPUT_FORMATS,
        help="output format (default: by -o's extension, or the input's CoNLL format, or conllu)",
    )
    add_consent_option(parser)
    add_input_options(parser, INPUT_FORMATS)
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="output file, or DIRECTORY/ for one file per input (default: standard output)",
    )


def run_command(options: argparse.Namespace) -> None:
    """Run `parse` with the parsed `options`."""
    from ..batch.parse import parse_files

    settings = JobSettings(
        output_format=options.to or "",
        model=options.model,
        method=options.method,
        member=options.member,
        confidence=options.confidence,
        nbest=options.nbest,
        keep_arcs=options.keep_arcs,
        retag=options.retag,
        use_tags=options.use_tags,
        enhanced=options.enhanced,
        case_markers=options.case_markers,
        offsets=options.offsets,
        lexicon=tuple(options.lexicon),
        allow_commands=options.allow_commands,
    )
    parse_files(
        options.inputs,
        options.output,
        settings,
        input_format=options.format,
        encoding=options.encoding,
        jobs=options.jobs,
        scheduler=options.scheduler,
    )
