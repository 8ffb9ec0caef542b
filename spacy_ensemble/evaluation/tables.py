"""Evaluation results as tables, for the terminal and for the HTML report."""

from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any, NamedTuple

from .report import to_percentages

MAX_AGREEMENT_PATTERNS = 15
_METRIC_HEADINGS = {
    "ufeats": "UFeats",
    "lemmas": "Lemmas",
    "las_full": "LAS full",
    "uas_no_punct": "UAS -punct",
    "las_no_punct": "LAS -punct",
    "non_trees": "non-trees",
}
_CONFIDENCE_HEADINGS = {
    "calibration_error": "calibration error",
    "auc": "error-finding AUC",
    "errors_in_lowest_tenth": "errors in lowest 10%",
}
_BREAKDOWNS = {
    "by_label": ("F by relation", "f"),
    "by_arc_length": ("LAS by length of the gold arc", "las"),
    "by_sentence_length": ("LAS by sentence length", "las"),
}

Rows = Mapping[str, Mapping[str, Any]]


class ScoreTable(NamedTuple):
    """A table of numbers, which `str` formats as aligned text.

    Attributes:
        title: The line above the table, or empty for none.
        row_heading: The heading of the column of row names.
        rows: The values by row name and column heading. A float is a fraction, which is shown as
            a percentage, and an int is a count.
    """

    title: str
    row_heading: str
    rows: Rows

    def format_cells(self) -> list[list[str]]:
        """Return the text of each cell, row by row, starting with the headings."""
        headings = list(dict.fromkeys(heading for row in self.rows.values() for heading in row))
        body = [[name, *map(_format_cell, map(x.get, headings))] for name, x in self.rows.items()]
        return [[self.row_heading, *headings], *body]

    def __str__(self) -> str:
        cells = self.format_cells()
        name_width, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
        lines = [self.title] if self.title else []
        for name, *values in cells:
            padded_values = map(str.rjust, values, widths, strict=True)
            lines.append("  ".join([name.ljust(name_width), *padded_values]))
        return "\n".join(lines) + "\n"


def _format_cell(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{to_percentages(value):.2f}" if isinstance(value, float) else f"{value:,}"


def _format_headings(scores: Mapping[str, Any], metrics: set[str]) -> dict[str, Any]:
    """Return the scalar values of `metrics` in `scores`, keyed by column heading."""
    scalars = ((key, x) for key, x in scores.items() if key in metrics and not isinstance(x, dict))
    return {_METRIC_HEADINGS.get(key, key.upper()): value for key, value in scalars}


def build_score_table(row_heading: str, rows: Rows, title: str = "") -> ScoreTable:
    """Return a `ScoreTable` of the scalar scores in `rows`, which are keyed by name and metric.

    A metric other than UPOS is omitted if no row has a value for it.
    """
    metrics = {key for row in rows.values() for key, value in row.items() if value is not None}
    cells = {name: _format_headings(row, metrics | {"upos"}) for name, row in rows.items()}
    return ScoreTable(title, row_heading, cells)


def get_short_names(results: Mapping[str, Any]) -> dict[str, str]:
    """Return the display name of each system and combination in `results`.

    Several systems in one directory are named by their file stems, if those are unambiguous.
    """
    paths, methods = list(results["systems"]), list(results.get("combinations", ()))
    names = [PurePath(path).stem for path in paths] + methods
    is_one_directory = len({PurePath(path).parent for path in paths}) == 1
    if len(paths) == 1 or not is_one_directory or len(set(names)) < len(names):
        names = paths + methods
    return dict(zip(paths + methods, names, strict=True))


def get_scores_by_short_name(results: Mapping[str, Any]) -> Rows:
    """Return the scores of each system and combination in `results`, by display name."""
    names, scores = get_short_names(results), results["systems"] | results.get("combinations", {})
    return {names[name]: row for name, row in scores.items()}


def _build_confidence_tables(rows: Rows) -> Iterator[ScoreTable]:
    confidences = {name: row["confidence"] for name, row in rows.items() if "confidence" in row}
    summary = {
        f"{name}, {kind}": {heading: metrics[key] for key, heading in _CONFIDENCE_HEADINGS.items()}
        for name, confidence in confidences.items()
        for kind, metrics in confidence.items()
    }
    if summary:
        yield ScoreTable("Confidence, in percent", "system", summary)
    for name, confidence in confidences.items():
        bins = {}
        for row in confidence["dep"]["reliability"]:
            bar = f"{row['confidence']:6.1%} " + "#" * round(20 * row["accuracy"])
            bins[bar] = {"right": row["accuracy"], "words": row["words"]}
        yield ScoreTable(f"Reliability of {name}'s arcs", "confidence, and share right", bins)


def _build_ensemble_tables(results: Mapping[str, Any]) -> Iterator[ScoreTable]:
    names = get_short_names(results)
    gains = {
        method: {"LAS": gain["las"], "95% from": gain["low"], "to": gain["high"]}
        for method, gain in results["gain"].items()
    }
    yield ScoreTable(f"Gain over the best member, {names[results['best_member']]}", "method", gains)
    yield build_score_table("", {"oracle": results["oracle"]}, "Oracle: any member that is right")
    deltas = {names[name]: {"LAS": results["worth"][name]} for name in results["ranking"]}
    title = "What reparse loses without each member, in the order that breaks ties"
    yield ScoreTable(title, "member", deltas)
    patterns = {}
    for row in results["agreement"][:MAX_AGREEMENT_PATTERNS]:
        pattern = " ≠ ".join(" = ".join(names[name] for name in group) for group in row["groups"])
        member_scores = {names[name]: las for name, las in row["las"].items()}
        patterns[pattern] = {"% of words": row["share"], **member_scores}
    omitted_count = len(results["agreement"]) - len(patterns)
    note = f" ({omitted_count} rarer patterns are in --json)" if omitted_count else ""
    yield ScoreTable(f"Agreement, and each member's LAS within it{note}", "pattern", patterns)


def build_tables(results: Mapping[str, Any], *, include_breakdowns: bool) -> Iterator[ScoreTable]:
    """Yield the tables for `results`; those by label and length only if `include_breakdowns`."""
    rows = get_scores_by_short_name(results)
    is_analyzed = all("triples" in row for row in rows.values())
    yield build_score_table("system", rows, "Attachment scores" if is_analyzed else "")
    yield from _build_confidence_tables(rows)
    if "agreement" in results:
        yield from _build_ensemble_tables(results)
    if not is_analyzed:
        return
    triples = {
        name: {metric.capitalize(): score for metric, score in row["triples"].items()}
        for name, row in rows.items()
    }
    yield ScoreTable("Collapsed, propagated triples", "system", triples)
    for key, (title, metric) in _BREAKDOWNS.items() if include_breakdowns else ():
        buckets: dict[str, dict[str, Any]] = {}
        for name, row in rows.items():
            for bucket, scores in row[key].items():
                buckets.setdefault(bucket, {"words": scores["words"]})[name] = scores[metric]
        yield ScoreTable(title, "", buckets)
