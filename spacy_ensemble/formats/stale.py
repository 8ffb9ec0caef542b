"""The annotation that belongs to one tree, and that a new parse makes stale."""

import re

from ..relations import normalize_root_label
from .layouts import CONLL09
from .sentence import EMPTY, Row, Sentence

_RANK, _PROBABILITY, _ID_SUFFIX = "# rank = ", "# probability = ", "-rank"
_RANK_COMMENT = re.compile(rf"{_RANK}(\d+)\s*")
_PROBABILITY_COMMENT = re.compile(rf"{_PROBABILITY}[\d.e+-]+\s*")
_SENT_ID_COMMENT = re.compile(r"#\s*sent_id\s*=")
_FIRST_COPY_COMMENTS = ("# newdoc", "# newpar", "# global.columns")


def get_arcs(sentence: Sentence) -> list[tuple[str, str]]:
    """Return the HEAD and DEPREL cells of each word, with the root label normalized."""
    labels = map(normalize_root_label, sentence.get_column("deprel"))
    return list(zip(sentence.get_column("head"), labels, strict=True))


def has_enhanced_graph(sentence: Sentence) -> bool:
    """Return whether every word of `sentence` has DEPS."""
    return not sentence.has_projective_tree and EMPTY not in sentence.get_column("deps")


def is_fully_annotated(sentence: Sentence) -> bool:
    """Return whether every word of `sentence` has HEAD, DEPREL and DEPS."""
    return has_enhanced_graph(sentence) and not any(EMPTY in arc for arc in get_arcs(sentence))


def format_basic_deps(row: Row) -> str:
    """Return the DEPS value that has only the row's basic arc."""
    return f"{row[6]}:{normalize_root_label(row[7])}"


def remove_stale_graph(sentence: Sentence, *, is_changed: bool, keep_deps: bool) -> None:
    """Remove DEPS, empty nodes and CoNLL-X's projective tree after the arcs were written.

    A valid file has DEPS in all sentences or in none, so `keep_deps` must be the same for a whole
    output. With it, an unchanged sentence keeps its graph, and any other gets its basic arcs.
    """
    if sentence.layout is CONLL09:
        return
    if keep_deps and not is_changed and has_enhanced_graph(sentence):
        return
    if sentence.has_projective_tree:
        sentence.set_column("misc", [EMPTY] * len(sentence.words))
    for row in sentence.words:
        row[8] = format_basic_deps(row) if keep_deps else EMPTY
    if len(sentence.rows) > len(sentence.words) + len(sentence.ranges):
        sentence.rows = [row for row in sentence.rows if "." not in row[0]]


def build_rank_comments(comments: list[str], rank: int, probability: float) -> list[str]:
    """Return a sentence's `comments` for its tree with the 1-based `rank` and `probability`."""
    comments = [x for x in comments if not x.startswith((_RANK, _PROBABILITY))]
    if rank > 1:  # CoNLL-U requires a unique `sent_id`.
        comments = [
            f"{comment.rstrip()}{_ID_SUFFIX}{rank}" if _SENT_ID_COMMENT.match(comment) else comment
            for comment in comments
            if not comment.startswith(_FIRST_COPY_COMMENTS)
        ]
    return [*comments, f"{_RANK}{rank}", f"{_PROBABILITY}{probability:.6g}"]


def remove_rank_comments(sentence: Sentence) -> None:
    """Remove the `rank` and `probability` of an earlier n-best list.

    The `sent_id` suffix `-rankN` becomes `-copyN`, because the sentence's copies need unique IDs.
    """
    ranks = [match[1] for x in sentence.comments if (match := _RANK_COMMENT.fullmatch(x))]
    sentence.comments = [
        comment
        for comment in sentence.comments
        if not (_RANK_COMMENT.fullmatch(comment) or _PROBABILITY_COMMENT.fullmatch(comment))
    ]
    for index, comment in enumerate(sentence.comments):
        if ranks and _SENT_ID_COMMENT.match(comment):
            sentence.comments[index] = re.sub(rf"{_ID_SUFFIX}({ranks[0]})\s*$", r"-copy\1", comment)


def clear_tags(sentence: Sentence, *, keep_gold: bool) -> None:
    """Set LEMMA, UPOS, XPOS and FEATS to `_`. `keep_gold` keeps CoNLL-2009's gold columns."""
    for name in "lemma", "upos", "xpos", "feats":
        columns = {sentence.get_output_column(name), *(() if keep_gold else (name,))}
        for column in columns & sentence.layout.index.keys():
            sentence.set_column(column, [EMPTY] * len(sentence.words))
