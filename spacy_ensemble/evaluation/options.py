"""Typed options for evaluating and combining files. Importing them does not import NumPy."""

from collections.abc import Sequence
from typing import NamedTuple


class MemberOptions(NamedTuple):
    """Parsers' output files, and how to make an ensemble of them.

    Attributes:
        paths: The output file of each parser.
        dev_gold_path: The gold trees to fit the weights to, or None for uniform weights.
        dev_paths: Each parser's output for `dev_gold_path`, in the order of `paths`.
        label_map_path: A file with an old and a new label on each line, or None.
        format: The name of the files' layout, or None to infer each from its extension.
        encoding: The files' text encoding.
    """

    paths: Sequence[str]
    dev_gold_path: str | None = None
    dev_paths: Sequence[str] = ()
    label_map_path: str | None = None
    format: str | None = None
    encoding: str = "utf-8"


class EvaluateOptions(NamedTuple):
    """The options of the `evaluate` command.

    Attributes:
        gold_path: The gold file.
        systems: The files to score.
        output_path: The file for the tables or the JSON, or None for standard output.
        html_path: The file for the HTML report, or None for no such report.
        relations: The relations that make triples, separated by commas, or None for the default.
        as_json: Whether to write JSON instead of tables.
        include_details: Whether to score triples even for one system, and print the breakdowns.
        scores_only: Whether to omit the analysis.
    """

    gold_path: str
    systems: MemberOptions
    output_path: str | None
    html_path: str | None
    relations: str | None
    as_json: bool
    include_details: bool
    scores_only: bool
