"""The entries of the review queue, and their rendering as text and as HTML."""

import re
from collections.abc import Sequence
from typing import Any

from ..formats.sentence import EMPTY, Sentence
from .rendering import compute_tree_layout, render_template
from .review import CandidateArc

_CONTEXT_WORDS = 12  # On each side of the dependent.
_MAX_RENDERED_ENTRIES = 200
_MAX_RENDERED_LENGTH = 120  # In words.
_CAPTIONS = "In the file", "The likeliest other reading"
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def build_review_entry(
    sentence: Sentence, word: int, probability: float, candidate_arcs: Sequence[CandidateArc]
) -> dict[str, Any]:
    """Return the record that `review --json` prints for one arc.

    Args:
        sentence: The sentence that has the arc.
        word: The dependent's 0-based index in `sentence`.
        probability: The probability that the arc is correct.
        candidate_arcs: The alternatives, in descending probability.
    """
    head_cells = sentence.get_annotation("head", predicted=sentence.has_prediction)
    heads = [None if cell == EMPTY else int(cell) for cell in head_cells]
    deps = sentence.get_annotation("deprel", predicted=sentence.has_prediction)
    return {
        "line": sentence.get_line_number(word),
        "sent_id": sentence.metadata.get("sent_id"),
        "id": word + 1,
        "form": sentence.words[word][1],
        **CandidateArc(int(head_cells[word]), deps[word], probability)._asdict(),
        "readings": [arc._asdict() for arc in candidate_arcs],
        "sentence": {"forms": sentence.get_column("form"), "heads": heads, "deps": deps},
    }


def _add_descriptions(entry: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of `entry` with its context, and `arcs`: the file's, then the alternatives."""
    forms, word = entry["sentence"]["forms"], entry["id"] - 1
    arcs = []
    for arc in entry, *entry["readings"]:
        head = f" of {forms[arc['head'] - 1]} ({arc['head']})" if arc["head"] else ""
        arcs.append({**arc, "text": f"{arc['dep']}{head} {arc['probability']:.1%}"})
    left_context = " ".join(forms[:word][-_CONTEXT_WORDS:])
    right_context = " ".join(forms[word + 1 :][:_CONTEXT_WORDS])
    return {**entry, "arcs": arcs, "left_context": left_context, "right_context": right_context}


def format_review_text(entries: Sequence[dict[str, Any]], source: str) -> str:
    """Return the review `entries` of the file named `source` as text for a terminal."""
    lines = []
    for rank, entry in enumerate(map(_add_descriptions, entries), 1):
        file_arc, *candidate_arcs = (arc["text"] for arc in entry["arcs"])
        lines += [
            f"{rank}. {source}:{entry['line']}  {entry['form']} ({entry['id']})",
            f"   {entry['left_context']} [{entry['form']}] {entry['right_context']}".rstrip(),
            f"   in the file: {file_arc}",
            *(f"   or:          {text}" for text in candidate_arcs),
            "",
        ]
    # A form must not inject terminal escape sequences.
    return "".join(_CONTROL_CHARACTERS.sub("�", line) + "\n" for line in lines)


def render_review_page(entries: Sequence[dict[str, Any]], source: str) -> str:
    """Return the review `entries` of the file named `source` as an HTML page with trees."""
    entries = list(map(_add_descriptions, entries))
    for entry in entries[:_MAX_RENDERED_ENTRIES]:
        forms, heads, deps = map(list, entry["sentence"].values())
        word, entry["trees"] = entry["id"] - 1, []
        mask = [index == word for index in range(len(forms))]
        captions = _CAPTIONS if len(forms) <= _MAX_RENDERED_LENGTH else ()
        for caption, arc in zip(captions, entry["arcs"], strict=False):
            heads[word], deps[word] = arc["head"], arc["dep"]
            entry["trees"].append((caption, compute_tree_layout(forms, heads, deps, mask)))
    return render_template("review.html", source=source, entries=entries)
