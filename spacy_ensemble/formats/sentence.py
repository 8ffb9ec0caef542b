"""One sentence of a CoNLL file, with its rows and comments preserved exactly."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from conllu.parser import parse_comment_line, parse_dict_value

from ..errors import InputError
from ..relations import normalize_root_label
from .header import Header, is_header
from .layouts import CONLL09, CONLLU, Layout

EMPTY = "_"
Row = list[str]


class Token(NamedTuple):
    """A surface token, which may contain several syntactic words."""

    form: str
    size: int
    """Its number of syntactic words."""
    space_after: bool


@dataclass
class Sentence:
    """A sentence's comments and rows. `str(sentence)` is its text in the file."""

    layout: Layout
    comments: list[str]
    rows: list[Row]
    """Every row in order: words, multiword tokens and empty nodes."""
    words: list[Row]
    """The elements of `rows` that are syntactic words."""
    source: str = ""
    line: int = 0
    """The line of the first row."""
    ranges: dict[int, tuple[int, Row]] = field(default_factory=dict)
    """The size and the row of each multiword token, by the index of its first word."""
    header: Header | None = None
    """The file's CoNLL-U Plus columns, unless they are the standard ten."""

    def make_error(self, cause: str, word_index: int = 0) -> InputError:
        """Return an error that reports `cause` at the line of word `word_index`."""
        return InputError(f"{self.source}:{self.get_line_number(word_index)}: {cause}")

    def get_line_number(self, word_index: int) -> int:
        """Return the line number of word `word_index` in the source file."""
        return self.line + list(map(id, self.rows)).index(id(self.words[word_index]))

    def __str__(self) -> str:
        rows = map(self.header.to_file_order, self.rows) if self.header else self.rows
        return "\n".join([*self.comments, *map("\t".join, rows), "\n"])

    def require_columns(self, columns: Iterable[str]) -> None:
        """Add the standard `columns` to the CoNLL-U Plus header, if it lacks them."""
        if self.header and (header := self.header.with_columns(columns)) is not self.header:
            self.header = header
            self.comments = [str(header) if is_header(x) else x for x in self.comments]

    def get_column(self, name: str) -> list[str]:
        """Return each word's cell in the column `name`, or `_` if the layout lacks that column."""
        i = self.layout.index.get(name)
        if i is None:
            return [EMPTY] * len(self.words)
        return [row[i] for row in self.words]

    def set_column(self, name: str, values: Iterable[str]) -> None:
        """Write `values`, one per word, into the column `name`."""
        i = self.layout.index[name]
        for row, value in zip(self.words, values, strict=True):
            row[i] = value

    def get_annotation(self, name: str, *, predicted: bool = False) -> list[str]:
        """Return the column `name`, choosing between CoNLL-2009's gold and predicted columns.

        HEAD and DEPREL come only from the side that `predicted` selects. Any other column falls
        back to the other side if all its cells are `_`.
        """
        if self.layout is not CONLL09 or f"p{name}" not in CONLL09.index:
            return self.get_column(name)
        preferred_name, fallback_name = (f"p{name}", name) if predicted else (name, f"p{name}")
        values = self.get_column(preferred_name)
        if name in ("head", "deprel") or set(values) != {EMPTY}:
            return values
        return self.get_column(fallback_name)

    @property
    def has_prediction(self) -> bool:
        """Whether CoNLL-2009's PHEAD is filled in."""
        return set(self.get_column("phead")) != {EMPTY}

    @property
    def has_projective_tree(self) -> bool:
        """Whether the last two columns are CoNLL-X's PHEAD and PDEPREL, and not DEPS and MISC."""
        return self.layout is not CONLL09 and self.words[0][8].isdigit()

    def get_output_column(self, name: str) -> str:
        """Return the name of the column in which a parser writes `name`."""
        return f"p{name}" if self.layout is CONLL09 else name

    @property
    def metadata(self) -> dict[str, str | None]:
        """The `key = value` comments."""
        return dict(pair for comment in self.comments for pair in parse_comment_line(comment))

    @property
    def tokens(self) -> list[Token]:
        """The surface tokens, in order."""
        misc_index = self.layout.index.get("misc")
        tokens, i = [], 0
        while i < len(self.words):
            size, row = self.ranges.get(i) or (1, self.words[i])
            cell = row[misc_index] if misc_index else EMPTY
            misc = None if cell == EMPTY else parse_dict_value(cell)
            tokens.append(Token(row[1], size, not misc or misc.get("SpaceAfter") != "No"))
            i += size
        return tokens

    def add_required_comments(self, sent_id: int | str) -> None:
        """Add the `sent_id` and `text` comments that CoNLL-U requires, if they are missing."""
        if self.layout is not CONLLU:
            return
        # Comments in the canonical form are recognized without the slower `metadata`.
        keys = {comment[2:].partition(" = ")[0] for comment in self.comments if comment[1:2] == " "}
        if self.comments and not keys >= {"sent_id", "text"}:
            keys = set(self.metadata)
        if "sent_id" not in keys:
            self.comments.append(f"# sent_id = {sent_id}")
        if "text" not in keys:
            text = "".join(token.form + " " * token.space_after for token in self.tokens)
            self.comments.append(f"# text = {text.strip()}")

    def to_layout(
        self, layout: Layout, *, predicted: bool = False, keep_header: bool = False
    ) -> Sentence:
        """Return the sentence in `layout`, without the annotation that `layout` cannot store.

        Args:
            predicted: Read CoNLL-2009's predicted columns instead of the gold ones.
            keep_header: Keep CoNLL-U Plus columns instead of converting to the standard ten.
        """
        if self.header and not keep_header:
            return self._to_standard_columns().to_layout(layout, predicted=predicted)
        if layout is self.layout:
            return self
        header = None
        is_conllx_to_conllu = layout is CONLLU and self.layout is not CONLL09
        if is_conllx_to_conllu and (self.header or not self.has_projective_tree):
            rows, words, ranges, header = self.rows, self.words, self.ranges, self.header
        else:
            columns = [self._convert_column(name, predicted) for name in layout.columns]
            rows = words = [list(row) for row in zip(*columns, strict=True)]
            ranges = {}
        comments = list(self.comments) if layout is CONLLU else []
        converted = Sentence(layout, comments, rows, words, self.source, self.line, ranges, header)
        if layout is CONLLU:
            for name, normalize in ("deprel", normalize_root_label), ("feats", sort_feats):
                converted.set_column(name, map(normalize, converted.get_column(name)))
        return converted

    def _to_standard_columns(self) -> Sentence:
        copies = {id(row): row[: len(CONLLU.columns)] for row in self.rows}
        return replace(
            self,
            comments=[comment for comment in self.comments if not is_header(comment)],
            rows=list(copies.values()),
            words=[copies[id(row)] for row in self.words],
            ranges={i: (size, copies[id(row)]) for i, (size, row) in self.ranges.items()},
            header=None,
        )

    def _convert_column(self, name: str, predicted: bool) -> Sequence[str]:
        if name in ("deps", "misc", "fillpred", "pred"):
            return [EMPTY] * len(self.words)
        return self.get_annotation(name.removeprefix("p"), predicted=predicted)


def as_cell(value: str) -> str:
    """Return `value` as a valid cell: not empty, and with no whitespace but single spaces."""
    return " ".join(value.split()) or EMPTY


def sort_feats(feats: str) -> str:
    """Return `feats` in CoNLL-U's order, which ignores case, unlike spaCy's."""
    if "|" not in feats and "," not in feats:
        return feats or EMPTY
    pairs = [pair.partition("=") for pair in feats.split("|")]
    if not all(equals for _, equals, _ in pairs):
        return feats  # An older scheme, in which position may have a meaning.
    parts = (f"{k}={','.join(sorted(v.split(','), key=str.lower))}" for k, _, v in pairs)
    return "|".join(sorted(parts, key=str.lower))
