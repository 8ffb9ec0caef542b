"""Arc confidence in the MISC column.

`ConfidenceArc=1:HHHHHH:LLLL` identifies the arc that `HeadConfidence` and `DepConfidence` were
computed for: the format version, a checksum of the attachment, and a checksum of the relation.
Neither checksum depends on word IDs, so renumbering the words does not invalidate them.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from unicodedata import normalize
from zlib import crc32

import numpy as np

from ..relations import strip_subtype
from ..types import Confidence
from .arrays import read_heads
from .sentence import EMPTY, Sentence

_HEAD_KEY, _DEP_KEY, _ARC_KEY = _KEYS = ("HeadConfidence=", "DepConfidence=", "ConfidenceArc=")
_ARC_VERSION = 1


def _compute_checksum(text: str) -> str:
    return f"{crc32(text.encode(errors='surrogatepass')):08x}"


def _iter_arc_ids(sentence: Sentence, heads: Sequence[int]) -> Iterator[tuple[str, str]]:
    """Yield each word's versioned attachment checksum and its relation checksum.

    The head is identified by its form, and by its signed rank among the words with that form,
    counted outward from the dependent. The relation has no subtype, as in `DepConfidence`.
    """
    forms = [normalize("NFC", form) for form in sentence.get_column("form")]
    indices_by_form = defaultdict(list)
    for index, form in enumerate(forms):
        indices_by_form[form].append(index)
    for index, (head, label) in enumerate(zip(heads, sentence.get_column("deprel"), strict=True)):
        attachment = forms[index]
        if head > 0:
            indices = indices_by_form[forms[head - 1]]
            bisect = bisect_right if head - 1 > index else bisect_left
            rank = bisect(indices, head - 1) - bisect(indices, index)
            attachment += f"\t{forms[head - 1]}\t{rank}"
        attachment_id = f"{_ARC_VERSION}:{_compute_checksum(attachment)[:6]}"
        yield attachment_id, _compute_checksum(strip_subtype(label))[:4]


def _get_attribute(misc: str, key: str) -> str | None:
    _, separator, suffix = f"|{misc}".partition(f"|{key}")
    return suffix.partition("|")[0] if separator else None


def _read_probability(sentence: Sentence, index: int, misc: str, key: str) -> float:
    """Return the value of `key` in `misc`, or NaN if it is absent."""
    if (text := _get_attribute(misc, key)) is None:
        return np.nan
    try:
        probability = float(text)
    except ValueError:
        probability = np.nan
    if not 0 <= probability <= 1:
        raise sentence.make_error(f"{key[:-1]} must be a number from 0 to 1", index)
    return probability


def read_confidence(sentences: Sequence[Sentence]) -> Confidence | None:
    """Return the confidence in MISC, or None if no word has `DepConfidence`.

    A value is NaN if it is absent or was computed for another arc; a changed relation invalidates
    only `dep`. Values without `ConfidenceArc` cannot be verified and are used. `tree` is NaN.
    """
    if not any(_DEP_KEY in misc for sentence in sentences for misc in sentence.get_column("misc")):
        return None
    heads = read_heads(sentences, partial=True).tolist()
    confidence = Confidence(*np.full((3, len(heads)), np.nan))
    end = 0
    for sentence in sentences:
        start, end = end, end + len(sentence.words)
        arc_ids = _iter_arc_ids(sentence, heads[start:end])
        arcs = zip(sentence.get_column("misc"), arc_ids, strict=True)
        for index, (misc, (attachment, relation)) in enumerate(arcs):
            row = start + index
            head_probability = _read_probability(sentence, index, misc, _HEAD_KEY)
            dep_probability = _read_probability(sentence, index, misc, _DEP_KEY)
            arc_id = f"{attachment}:{relation}"
            stored_id = _get_attribute(misc, _ARC_KEY) or arc_id
            if heads[row] >= 0 and stored_id.startswith(f"{attachment}:"):
                confidence.head[row] = head_probability
                if stored_id == arc_id:
                    confidence.dep[row] = dep_probability
    return confidence


def count_unverifiable_arcs(sentences: Sequence[Sentence]) -> int:
    """Return the number of words that have `DepConfidence` but no `ConfidenceArc`."""
    cells = (misc for sentence in sentences for misc in sentence.get_column("misc"))
    return sum(_DEP_KEY in misc and _ARC_KEY not in misc for misc in cells)


def drop_confidence(sentence: Sentence) -> None:
    """Remove a previous parse's confidence attributes from the MISC column of `sentence`."""
    for row in sentence.words if "misc" in sentence.layout.index else ():
        if "Confidence" in row[9]:
            row[9] = "|".join(x for x in row[9].split("|") if not x.startswith(_KEYS)) or EMPTY


def add_confidence(sentence: Sentence, heads: Sequence[float], deps: Sequence[float]) -> None:
    """Append the probabilities `heads` and `deps` of the arcs now in `sentence` to MISC."""
    arc_ids = _iter_arc_ids(sentence, list(map(int, sentence.get_column("head"))))
    for row, head, dep, arc_id in zip(sentence.words, heads, deps, arc_ids, strict=True):
        attributes = f"{_HEAD_KEY}{head:.4f}|{_DEP_KEY}{dep:.4f}|{_ARC_KEY}{':'.join(arc_id)}"
        row[9] = attributes if row[9] == EMPTY else f"{row[9]}|{attributes}"
