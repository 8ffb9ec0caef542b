"""The layout of dependency trees in SVG, and the rendering of this package's HTML templates."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple
from unicodedata import east_asian_width

import numpy as np
from jinja2 import Environment, PackageLoader

_LEVEL_HEIGHT = 17  # Pixels between nested arcs.


class _ArcLayout(NamedTuple):
    head_x: int
    dependent_x: int
    height: int
    label: str
    is_highlighted: bool


def compute_tree_layout(
    forms: Sequence[str], heads: Sequence[int | None], deps: Sequence[str], mask: Sequence[bool]
) -> dict[str, Any]:
    """Position a sentence's words and arcs. An arc is above the shorter arcs that it overlaps.

    Args:
        forms: The words.
        heads: Each word's 1-based head, 0 for the root, or None for no arc.
        deps: Each word's label.
        mask: Whether each word's arc is highlighted.

    Returns:
        The `words`, `arcs`, `width` and `height` that tree.html draws, in pixels.
    """
    widths = [max(58, 14 + sum(14 if east_asian_width(c) in "WF" else 8 for c in x)) for x in forms]
    xs = [(left + right) // 2 for left, right in pairwise(accumulate(widths, initial=0))]
    # A root's arc is vertical, and is placed last, above all other arcs.
    spans = [
        (abs(head - 1 - word), word, head - 1) if head else (len(forms), word, word)
        for word, head in enumerate(heads)
        if head is not None
    ]
    levels = np.zeros(len(forms), int)  # Of the highest arc over the gap after each word.
    arcs = []
    for _, word, head in sorted(spans):
        gaps = slice(min(word, head), max(word, head))
        levels[gaps] = level = 1 + int((levels[gaps] if heads[word] else levels).max(initial=0))
        head_x = xs[head] + 5 * int(np.sign(word - head))
        arcs.append(_ArcLayout(head_x, xs[word], _LEVEL_HEIGHT * level, deps[word], mask[word]))
    words, height = zip(xs, forms, strict=True), _LEVEL_HEIGHT * (int(levels.max()) + 2)
    return {"words": words, "arcs": arcs, "width": sum(widths), "height": height}


def render_template(template_name: str, **variables: Any) -> str:
    """Return the HTML of the template `template_name`, with `variables` escaped."""
    loader = PackageLoader(str(__package__), ".")
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return environment.get_template(template_name).render(**variables)
