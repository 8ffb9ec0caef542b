"""Writing `Words` and a `Parse` as CoNLL rows."""

from collections.abc import Iterator
from itertools import pairwise

from ..types import Bools, Column, Parse, Words
from .layouts import Layout
from .sentence import EMPTY, Row, as_cell


def iter_rows(
    words: Words, layout: Layout, parse: Parse | None = None, has_arc: Bools | None = None
) -> Iterator[Row]:
    """Yield a row in `layout` for each of `words`, with `_` for every missing value.

    Args:
        parse: Supplies HEAD and DEPREL. CoNLL-2009's predicted columns repeat the gold ones.
        has_arc: (word_count,) which arcs of `parse` are written. By default, all are.
    """
    absent = Column.make_absent(len(words))
    numbers = list(map(str, range(words.lengths.max() + 1)))
    columns = {"id": Column(numbers, words.positions), "form": words.forms, **words.tags}
    columns["lemma"] = columns.pop("lemmas", absent)
    if parse is not None:
        for name, column in ("head", Column(numbers, parse.heads)), ("deprel", parse.deps):
            columns[name] = column if has_arc is None else column.where(has_arc, absent)
    cells = {name: column.map(as_cell).strings() for name, column in columns.items()}
    empty_cells = [EMPTY] * len(words)
    ordered_cells = (cells.get(name.removeprefix("p"), empty_cells) for name in layout.columns)
    return map(list, zip(*ordered_cells, strict=True))


def format_conll(words: Words, layout: Layout, parse: Parse | None = None) -> Iterator[str]:
    """Yield the text of each sentence of `words` in `layout`, with the arcs of `parse` if any."""
    lines = list(map("\t".join, iter_rows(words, layout, parse)))
    return ("\n".join(lines[start:end]) + "\n\n" for start, end in pairwise(words.starts.tolist()))
