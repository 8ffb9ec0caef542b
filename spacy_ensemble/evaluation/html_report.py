"""The evaluation report as one HTML page that needs no script and no network."""

from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

import numpy as np

from ..relations import match_labeled_arcs
from .rendering import compute_tree_layout, render_template
from .report import Report
from .tables import build_tables, get_scores_by_short_name, get_short_names

MAX_RENDERED_SENTENCES = 30
_MAX_RENDERED_LENGTH = 40  # In words.
_AXIS_WIDTH = 360  # In pixels.
_TICK_STEPS = 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50


def _iter_disagreements(report: Report) -> Iterator[dict[str, Any]]:
    """Yield the tree layouts of the sentences with the largest fraction of disputed words."""
    if report.treebank is None or len(report.members) < 2:
        return
    words, gold = report.treebank
    first_parse, *other_parses = report.members.values()
    is_disputed = ~np.all([match_labeled_arcs(first_parse, x) for x in other_parses], axis=0)
    counts = np.add.reduceat(is_disputed, words.starts[:-1])
    counts[words.lengths > _MAX_RENDERED_LENGTH] = 0
    ranking = np.argsort(-counts / (words.lengths + 3), kind="stable")[:MAX_RENDERED_SENTENCES]
    names = get_short_names(report.results)
    parses = [("gold", gold), *((names[name], parse) for name, parse in report.members.items())]
    for sentence in ranking[counts[ranking] > 0]:
        rows = np.arange(words.starts[sentence], words.starts[sentence + 1])
        forms, trees = words.forms.take(rows).strings(), []
        for name, parse in parses:
            arcs = parse.take(rows)
            is_error = (~match_labeled_arcs(gold.take(rows), arcs)).tolist()
            layout = compute_tree_layout(forms, arcs.heads.tolist(), arcs.deps.strings(), is_error)
            trees.append((name, layout))
        yield {"number": sentence + 1, "text": " ".join(forms), "trees": trees}


def _build_chart(title: str, points: Mapping[str, list[float]], *anchors: float) -> dict[str, Any]:
    """Lay out `points`, each a fraction and its interval, on an axis that also spans `anchors`."""
    values = 100 * np.array(list(points.values()))
    low, high = min([values.min(), *anchors]), max([values.max(), *anchors])
    step = next(step for step in _TICK_STEPS if high - low <= 5 * step)
    ticks = step * np.arange(np.floor(low / step - 0.2), np.ceil(high / step + 0.2) + 1)
    tick_xs = np.linspace(0, _AXIS_WIDTH, len(ticks))
    point_xs = np.interp(values, ticks[[0, -1]], [0, _AXIS_WIDTH]).round(1).tolist()
    return {
        "title": title,
        "ticks": [(x, f"{tick:.4g}") for x, tick in zip(tick_xs, ticks, strict=True)],
        "points": list(zip(points, values[:, 0], point_xs, strict=True)),
    }


def _iter_charts(results: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    scores = {name: [row["las"]] * 3 for name, row in get_scores_by_short_name(results).items()}
    if "gain" not in results:
        yield _build_chart("LAS", scores)
        return
    yield _build_chart("LAS", scores | {"oracle": [results["oracle"]["las"]] * 3})
    best_name = get_short_names(results)[results["best_member"]]
    gains = {method: list(gain.values()) for method, gain in results["gain"].items()}
    yield _build_chart(f"Gain in LAS over {best_name}, with 95% intervals", gains, 0)


def render_page(report: Report, gold_path: str) -> str:
    """Return the HTML page for `report`, titled with the file name in `gold_path`."""
    return render_template(
        "page.html",
        gold=PurePath(gold_path).name,
        charts=_iter_charts(report.results),
        scores=get_scores_by_short_name(report.results),
        tables=build_tables(report.results, include_breakdowns=True),
        sentences=list(_iter_disagreements(report)),
    )
