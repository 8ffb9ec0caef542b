"""Scoring files whose tokens or sentences differ, through the official scorer's alignment."""

from collections.abc import Iterable
from io import StringIO

from ..errors import InputError
from ..formats.arrays import get_cell_name
from ..formats.layouts import CONLLU
from ..formats.sentence import EMPTY, Sentence
from .columns import METRICS

_METRICS = "uas", "las", "clas", *METRICS.values(), "tokens", "sentences", "words"


def score_aligned(
    gold: Iterable[Sentence], system: Iterable[Sentence], paths: tuple[str, str], mismatch: str
) -> dict[str, float | None]:
    """Align `system` with `gold`, and return `udeval`'s F-scores from 0 to 1, by metric.

    Args:
        gold: The sentences of the gold file.
        system: The sentences of the system file.
        paths: The paths of the gold and the system file, for error messages.
        mismatch: A description of the first difference between the files, for error messages.

    Returns:
        The scores. That of a tag column is None if the column is empty or copied from gold.

    Raises:
        InputError: If the `udtools` extra is missing, or `udeval` rejects the files.
    """
    try:
        from udtools import udeval
    except ImportError:
        raise InputError(
            f"{mismatch}. To score different tokenizations, install the udtools extra: "
            f"pip install udtools"
        ) from None
    try:
        files = []
        for sentences, path, predicted in zip((gold, system), paths, (False, True), strict=True):
            text = "".join(str(s.to_layout(CONLLU, predicted=predicted)) for s in sentences)
            files.append(udeval.load_conllu(StringIO(text), path, {}))
        scores = {name.lower(): score for name, score in udeval.evaluate(*files).items()}
    except udeval.UDError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{mismatch}, and the files cannot be aligned: {cause}") from None
    f_scores = {name: scores[name].f1 for name in _METRICS}
    for name, metric in METRICS.items():
        index = CONLLU.index[get_cell_name(name)]
        # `udeval` has replaced each DEPS cell with a list of arcs.
        is_empty = any(
            all(word.columns[index] in (EMPTY, "", []) for word in file.words) for file in files
        )
        if is_empty or scores[metric].correct == scores[metric].aligned_total:
            f_scores[metric] = None
    return f_scores
