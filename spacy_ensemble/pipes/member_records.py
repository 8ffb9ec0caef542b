"""A member's parse as plain data in the records, from which a later ensemble reads it."""

from itertools import pairwise
from typing import Any

import numpy as np

from ..types import Column, Options, Parse
from .doc_reader import DocBatch


def to_record_columns(parse: Parse, *, include_scores: bool) -> dict[str, Any]:
    """Return the arcs of `parse`, and with `include_scores` its scores, with an entry per word."""
    columns: dict[str, Any] = {"heads": parse.heads, "deps": parse.deps}
    if not include_scores:
        return columns
    if parse.confidence is not None:
        columns["confidence"] = parse.confidence
    if parse.head_options is not None:
        columns["head_options"], columns["head_probabilities"] = parse.head_options
    if parse.dep_options is not None:
        columns["dep_options"] = np.array(parse.deps.values, object)[parse.dep_options.values]
        columns["dep_probabilities"] = parse.dep_options.probabilities
    if parse.option_deps is not None:
        ids, probabilities = parse.option_deps
        cells = probabilities.nonzero()
        labels = Column(parse.deps.values, ids[cells]).strings()
        entries = list(
            zip(*(x.tolist() for x in (*cells[1:], probabilities[cells])), labels, strict=True)
        )
        offsets = cells[0].searchsorted(np.arange(len(ids) + 1)).tolist()
        columns["option_deps"] = np.fromiter((entries[a:b] for a, b in pairwise(offsets)), object)
    return columns


def read_member(doc_batch: DocBatch, name: str) -> Parse | None:
    """Return the parse that the member `name` recorded, if every sentence of `doc_batch` has it."""
    sentence_starts = doc_batch.bounds[:-1][
        np.diff(doc_batch.word_starts[doc_batch.bounds]) > 0
    ].tolist()
    sentences = [
        doc_batch.records.get(start, {}).get("parses", {}).get(name) for start in sentence_starts
    ]
    if None in sentences:
        return None
    keys = set(sentences[0]).intersection(*sentences)
    columns = {key: [entry for sentence in sentences for entry in sentence[key]] for key in keys}
    label_strings = [*columns["deps"], *(x for row in columns.get("dep_options", ()) for x in row)]
    option_entries: list[Any] = [
        (word, *x) for word, row in enumerate(columns.get("option_deps", ())) for x in row
    ]
    deps = Column.of([*label_strings, *(entry[-1] for entry in option_entries)])
    word_count = len(columns["deps"])
    confidence = head_options = dep_options = option_deps = None
    if "confidence" in keys:
        confidence = np.array(columns["confidence"], np.float32)
    if "head_options" in keys:
        probabilities = np.array(columns["head_probabilities"], np.float32)
        head_options = Options(np.array(columns["head_options"]), probabilities)
    if "dep_options" in keys:
        probabilities = np.array(columns["dep_probabilities"], np.float32)
        dep_options = Options(
            deps.ids[word_count : len(label_strings)].reshape(word_count, -1), probabilities
        )
    if "option_deps" in keys and head_options and dep_options:
        shape = *head_options.values.shape, dep_options.values.shape[1]
        option_deps = Options(np.zeros(shape, np.int64), np.zeros(shape, np.float32))
        cells = tuple(np.array([entry[:3] for entry in option_entries], np.int64).reshape(-1, 3).T)
        option_deps.values[cells] = deps.ids[len(label_strings) :]
        option_deps.probabilities[cells] = [entry[3] for entry in option_entries]
    heads, labels = np.array(columns["heads"]), Column(deps.values, deps.ids[:word_count])
    return Parse(heads, labels, confidence, head_options, dep_options, option_deps=option_deps)
