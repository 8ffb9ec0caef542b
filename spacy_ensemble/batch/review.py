"""The `review` command: ranking the arcs of a CoNLL file, least probable first."""

import json
import logging
from collections.abc import Iterable
from heapq import nsmallest
from pathlib import PurePath
from typing import Any

import numpy as np

from ..errors import InputError
from ..evaluation.files import ConllReader
from ..evaluation.review_queue import build_review_entry, format_review_text, render_review_page
from ..formats.arrays import batch_sentences, find_word
from ..formats.confidence import count_unverifiable_arcs, read_confidence
from ..formats.files import get_display_name, open_atomic_file
from ..formats.sentence import Sentence
from ..training.options import ReviewOptions

logger = logging.getLogger(__name__)


def _select_top_entries(entries: Iterable[dict[str, Any]], count: int) -> list[dict[str, Any]]:
    return nsmallest(count, entries, key=lambda entry: (entry["probability"], entry["line"]))


def _rank_by_stored_confidence(
    sentences: Iterable[Sentence], top: int
) -> list[dict[str, Any]] | None:
    """Return the `top` entries by the confidence in MISC, or None if no word has any."""
    entries = None
    word_count = ranked_count = unverifiable_count = 0
    for batch in batch_sentences(sentences):
        word_count += sum(len(sentence.words) for sentence in batch)
        if (confidence := read_confidence(batch)) is None:
            continue
        valid_count = int(np.count_nonzero(~np.isnan(confidence.dep)))
        rows = np.argsort(confidence.dep, kind="stable")[: min(top, valid_count)]  # NaN sorts last.
        candidates = [
            build_review_entry(*find_word(batch, row), float(confidence.dep[row]), [])
            for row in rows
        ]
        entries = _select_top_entries([*(entries or ()), *candidates], top)
        ranked_count += valid_count
        unverifiable_count += count_unverifiable_arcs(batch)
    if entries is None:
        return None
    logger.info("Ranking by the confidence in the file. Specify --model to list alternative arcs.")
    if ranked_count < word_count:
        logger.info(
            f"Not ranked: {word_count - ranked_count:,} of {word_count:,} arcs, which changed "
            f"after parsing or have no confidence. --model ranks every arc."
        )
    if unverifiable_count:
        logger.info(
            f"{unverifiable_count:,} arcs have no ConfidenceArc in MISC, so changes to them cannot "
            f"be detected. If the file was edited, specify --model."
        )
    return entries


def _rank_arcs(reader: ConllReader, options: ReviewOptions) -> list[dict[str, Any]]:
    if not options.model:
        entries = _rank_by_stored_confidence(reader.read_sentences(options.input), options.top)
        if entries is not None:
            return entries
    # This imports spaCy, which takes longer than ranking by stored confidence does.
    from .review_scoring import score_arcs

    return _select_top_entries(score_arcs(reader, options), options.top)


def run_review(options: ReviewOptions) -> None:
    """Run the `review` command with `options`."""
    if options.folds < 2:
        raise InputError("--folds must be at least 2")
    input_name = get_display_name(options.input)
    reader = ConllReader(options.format, options.encoding)
    if next(iter(reader.read_sentences(options.input)), None) is None:
        raise InputError(f"{input_name}: the file has no sentences")
    with open_atomic_file(options.output) as output_file:
        entries = _rank_arcs(reader, options)
        if options.html:
            with open_atomic_file(options.html) as html_file:
                page = render_review_page(entries, PurePath(input_name).name)
                html_file.write(page.encode(errors="replace"))
        if options.json:
            text = "".join(json.dumps(entry, ensure_ascii=False) + "\n" for entry in entries)
        else:
            text = format_review_text(entries, input_name)
        output_file.write(text.encode(errors="surrogateescape"))
