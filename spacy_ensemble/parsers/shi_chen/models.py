"""The count-based `parsing_cost`, and the models P1 to P4."""

from ...errors import InputError
from . import chinese as chinese  # Registers its functions.
from .functions import Function, models

LABEL = Function(
    "arc", "label", "side dep.upos head.upos, dep.tag head.tag, dep.cue, distance, dep.form"
)
"""Proposes the labels to try on an arc, so it may read only the arc's two words."""

_PAIR = "s0.upos b0.upos s0.label"
PARSING_COST = [
    Function("move", "move", context)
    for context in (
        f"{_PAIR}, s0.tag b0.tag, b0+1.tag, b0+2.tag, b0+1.form",
        f"{_PAIR}, s0.tag b0.tag, b0.cue, s0.form, b0.form",
        f"{_PAIR}, b0.left.previous s0.right.previous, s0.tag b0.tag, s0.left.previous",
    )
]


@models.register("P1")
def build_head_dependent_model() -> list[Function]:
    """Return the functions that predict a dependent from its head."""
    return [
        Function("arc", "label dep.tag", "side head.upos, head.tag, head.suffix, head.form"),
        Function("arc", "dep.form", "dep.tag, side label, head.tag, head.form"),
        Function("arc", "dep.suffix", "dep.tag, side label, head.tag, head.suffix"),
        Function(
            "arc",
            "distance between.punct between.verb",
            "side label, dep.upos head.upos, dep.tag head.tag, dep.form",
        ),
        Function("arc", "dep-1.tag dep+1.tag", "dep.upos, side label, dep.tag head.upos, distance"),
        Function("arc", "dep.feats", "dep.tag, side label head.upos, head.feats"),
    ]


@models.register("P2'")
def build_label_count_model() -> list[Function]:
    """Return the function for how often a head already has a label on a side: 0, 1 or more."""
    return [Function("arc", "repeats", "side label, head.upos, head.tag")]


@models.register("P2")
def build_subcategorization_model() -> list[Function]:
    """Return the functions for a head's labels on each side, as a Markov chain.

    The chain ends in STOP, which is the empty label.
    """
    return [
        Function("arc stop", "label", "side head.upos previous, head.tag, earlier, head.suffix"),
        Function("arc stop", "label", "side head.upos previous, head.tag, head.form"),
        Function(
            "arc stop", "label", "side head.upos previous, head.label, frame, head.left.frame"
        ),
        Function(
            "arc stop",
            "label dep.tag",
            "side head.upos previous, sibling.tag, head.tag, sibling.form",
        ),
        Function(
            "arc",
            "dep.left.previous dep.right.previous",
            "dep.upos, side label, dep.tag head.upos, dep.left.cue",
        ),
        Function("arc", "dep.left.cue", "dep.upos, side label, head.upos, head.form"),
    ]


@models.register("P3")
def build_semantic_frame_model() -> list[Function]:
    """Return the functions that predict dependents from the head's semantic frame."""
    return [
        Function("arc stop", "label", "side head.upos previous, head.semantic_frame"),
        Function("arc", "label dep.cue", "side head.upos, head.semantic_frame"),
    ]


@models.register("P4")
def build_semantic_affinity_model() -> list[Function]:
    """Return the functions that predict a dependent from the head's semantic class."""
    return [
        Function(
            "arc", "dep.semantic_class", "dep.upos, side label, head.upos, head.semantic_class"
        ),
        Function("arc", "label dep.upos", "side head.upos, head.semantic_class"),
    ]


def find_model(name: str, language: str) -> dict[str, list[Function]]:
    """Return the functions of the model `name` by registry key. P5 has all keys of `language`.

    Raises:
        InputError: If `name` is not registered.
    """
    registered = models.get_all()
    if name == "P5":
        prefix = f"P5.{language}."
        return {key: registered[key]() for key in sorted(registered) if key.startswith(prefix)}
    if name not in registered:
        choices = ", ".join(sorted([*registered, "P5"]))
        raise InputError(f"Unknown model {name!r}: choose from {choices}.")
    return {name: registered[name]()}
