"""Parsers' output files as the members of an ensemble: their labels and their dev data."""

from typing import NamedTuple

import numpy as np

from ..combine.labels import check_schemes, reconcile_labels
from ..errors import InputError
from ..formats.files import STANDARD_STREAM
from ..formats.label_map import read_label_map
from ..types import Parse, Treebank, Words
from .files import ConllReader, assign_unique_names
from .options import MemberOptions

_MAX_DEV_WORDS = 200_000
"""Weights and calibration are fitted to an evenly spaced sample of a larger dev file."""


class DevParses(NamedTuple):
    """Each member's parse of a dev treebank, with one label set for all of them."""

    parses: list[Parse]
    treebank: Treebank


class MemberFiles:
    """Validates `MemberOptions`, and applies their label map and dev files.

    Args:
        options: The files.
        gold_path: The gold file that the command also reads, if any.

    Raises:
        InputError: If the dev files do not match the members, or standard input is named twice.
    """

    def __init__(self, options: MemberOptions, gold_path: str | None = None) -> None:
        if len(options.dev_paths) != (len(options.paths) if options.dev_gold_path else 0):
            raise InputError("--dev-gold and --dev go together, with a dev file for each parser")
        input_paths = [*options.paths, *options.dev_paths, options.dev_gold_path, gold_path]
        if input_paths.count(STANDARD_STREAM) > 1:
            raise InputError(f"only one input file can be standard input ({STANDARD_STREAM})")
        self.options, self.paths_by_name = options, assign_unique_names(options.paths)
        self.label_map = read_label_map(options.label_map_path) if options.label_map_path else None
        self.reader = ConllReader(options.format, options.encoding)

    def normalize_labels(self, parses: dict[str, Parse], words: Words | None) -> dict[str, Parse]:
        """Return `parses` with the label map applied, and one spelling for each label.

        Raises:
            InputError: If `words` are given, there is no label map, and the label schemes differ.
        """
        reconciled = reconcile_labels(parses, self.label_map)
        if words is not None and self.label_map is None:
            check_schemes(reconciled, words.forms, "Give --label-map.")
        return reconciled

    def load_dev(self) -> DevParses | None:
        """Return the dev data, sampled to about `_MAX_DEV_WORDS`, or None without dev files."""
        if not (gold_path := self.options.dev_gold_path):
            return None
        (words, gold), parses = self.reader.load_parses(gold_path, self.options.dev_paths)
        parses = {"": gold, **self.normalize_labels(parses, words)}
        gold, *members = reconcile_labels(parses).values()
        if len(words) <= _MAX_DEV_WORDS:
            return DevParses(members, Treebank(words, gold))
        sample_size = max(1, len(words.lengths) * _MAX_DEV_WORDS // len(words))
        sentences = np.arange(sample_size) * len(words.lengths) // sample_size
        members = [member.take(words.get_rows(sentences)) for member in members]
        return DevParses(members, Treebank(words, gold).select_sentences(sentences))
