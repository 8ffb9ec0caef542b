"""Score parsers' output against a gold file, and show whether combining them helps."""

import argparse

from ..evaluation.options import EvaluateOptions
from .member_options import add_member_options, build_member_options
from .options import add_output_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `evaluate` to `parser`."""
    parser.add_argument("gold", metavar="GOLD", help="the gold file")
    parser.add_argument("systems", metavar="SYSTEM", nargs="+", help="several are also combined")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    parser.add_argument("--html", metavar="FILE", help="also write a page with charts and trees")
    detail_group = parser.add_mutually_exclusive_group()
    detail_group.add_argument("--details", action="store_true", help="add triples and breakdowns")
    detail_group.add_argument("--scores-only", action="store_true", help="omit the analysis")
    parser.add_argument("--relations", metavar="A,B,...", help="the relations that make triples")
    add_member_options(parser)
    add_output_option(parser)


def run_command(arguments: argparse.Namespace) -> None:
    """Run `evaluate` with the parsed `arguments`."""
    from ..evaluation.command import evaluate_files

    options = EvaluateOptions(
        gold_path=arguments.gold,
        systems=build_member_options(arguments, arguments.systems),
        output_path=arguments.output,
        html_path=arguments.html,
        relations=arguments.relations,
        as_json=arguments.json,
        include_details=arguments.details,
        scores_only=arguments.scores_only,
    )
    evaluate_files(options)
