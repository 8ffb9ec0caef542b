"""The record that each parsed sentence keeps in `doc.user_data`.

It is plain data under a span's key, so it survives `DocBin`, `n_process` and `Doc.from_docs`.
docs/storage.md lists its fields. This module loads with spaCy, so it imports nothing heavy.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import ORTH
from spacy.tokens import Doc, Span

from ..errors import InputError

VERSION = 1
EXISTING_PARSE_KEY = "(earlier)"
"""The key, among a record's `parses`, of the tree that another package's parser had set."""
FIXED_ARC_KEY = "ensemble_fixed_arc"
FIXED_POS_KEY = "ensemble_fixed_pos"
Record = dict[str, Any]


def make_record_key(start_char: int, end_char: int) -> Any:
    """Return the `user_data` key of the sentence from `start_char` to `end_char`."""
    return "._.", "ensemble_record", start_char, end_char


def make_fixed_arc_key(char: int) -> Any:
    """Return the `user_data` key of the fixed arc of the token at the offset `char`.

    Its value is the head's distance in characters, and the label.
    """
    return "._.", FIXED_ARC_KEY, char, None


def compute_checksums(orths: NDArray[np.uint64], bounds: NDArray[np.int64]) -> list[int]:
    """Return a checksum of each sentence, which changes when tokens are merged or split.

    Args:
        orths: (token_count,) the hashes of the tokens' texts.
        bounds: (sentence_count + 1,) the token offsets of the sentences.
    """
    starts = bounds[:-1]
    factors = np.arange(1, 2 * len(orths), 2) - (2 * starts).repeat(bounds[1:] - starts)
    sums = np.add.reduceat(orths * factors.view(np.uint64), starts)
    return [total >> 12 for total in sums.tolist()]  # Exact in JSON too.


def get_stored_record(doc: Doc, start_char: int, end_char: int, checksum: int) -> Record | None:
    """Return the record from `start_char` to `end_char` in `doc`, if it has this `checksum`."""
    record = doc.user_data.get(make_record_key(start_char, end_char))
    if record is not None and record["version"] != VERSION:
        raise InputError(
            f"This Doc's parse is stored in format {record['version']}, and this release of "
            f"spacy_ensemble reads format {VERSION}. Upgrade spacy_ensemble."
        )
    return record if record is not None and record["tokens"] == checksum else None


def get_sentence_record(sentence: Span) -> Record | None:
    """Return the record of `sentence`, unless it has none or its tokens have changed."""
    orths = sentence.to_array([ORTH]).ravel()  # type: ignore[attr-defined]
    (checksum,) = compute_checksums(orths, np.array([0, len(orths)]))
    return get_stored_record(sentence.doc, sentence.start_char, sentence.end_char, checksum)
