"""The `evaluate` command: files in, tables, JSON or HTML out."""

import json
import logging

from ..enhanced.triples import TRIPLE_RELATIONS
from ..errors import InputError
from ..formats.files import open_atomic_file
from ..formats.parallel import WordMismatchError
from .members import MemberFiles
from .options import EvaluateOptions
from .report import Report, to_percentages
from .tables import build_tables

logger = logging.getLogger(__name__)


def _analyze_files(options: EvaluateOptions, files: MemberFiles) -> Report:
    """Return the full analysis, or only the scores if the files have different words."""
    from .analysis import analyze_systems  # Imports Numba, which plain scoring does not need.

    try:
        treebank, systems = files.reader.load_parses(options.gold_path, options.systems.paths)
    except WordMismatchError as error:
        logger.info(f"Skipping the analysis, because the words differ: {error}")
        return _score_files(options, files)
    try:
        members = files.normalize_labels(systems, treebank.words)
    except InputError as error:
        logger.info(f"Not combining the systems, because {error}")
        members = {}
    relations = set((options.relations or "").lower().replace(",", " ").split()) or TRIPLE_RELATIONS
    results = analyze_systems(treebank, systems, members, files.load_dev(), relations)
    return Report(results, treebank, members)


def _score_files(options: EvaluateOptions, files: MemberFiles) -> Report:
    paths = files.paths_by_name.items()
    scores = {name: files.reader.score_file(options.gold_path, path) for name, path in paths}
    return Report({"systems": scores})


def evaluate_files(options: EvaluateOptions) -> None:
    """Score the system files in `options` against the gold file, and write the report."""
    files = MemberFiles(options.systems, options.gold_path)
    needs_details = options.include_details or options.html_path or options.relations
    should_analyze = (needs_details or len(options.systems.paths) > 1) and not options.scores_only
    report = _analyze_files(options, files) if should_analyze else _score_files(options, files)
    for name, scores in report.results["systems"].items():
        if scores["upos"] is None:
            logger.info(
                f"{name}: UPOS is not scored, because the column is empty or identical to the "
                f"gold file's. `parse --retag` predicts it."
            )
    if options.as_json:
        text = json.dumps(to_percentages(report.results), indent=2) + "\n"
    else:
        tables = build_tables(report.results, include_breakdowns=options.include_details)
        text = "\n".join(map(str, tables))
    with open_atomic_file(options.output_path) as file:
        if options.html_path:
            from .html_report import render_page  # Importing Jinja would slow every other run.

            with open_atomic_file(options.html_path) as html_file:
                html_file.write(render_page(report, options.gold_path).encode(errors="replace"))
        file.write(text.encode(errors="surrogateescape"))
