"""The sparse matrix of stem pairs that co-occur in a sentence pair."""

from collections.abc import Sequence

import numpy as np

from ..runtime.compiler import compile_kernel
from ..types import Floats, Ints, compute_offsets


class Cooccurrences:
    """Indexes the distinct (left stem, right stem) pairs in 4 bytes per cell and 8 per pair.

    A cell is a left token with a right token of the same sentence pair. Each argument has the left
    side's array, then the right's: each token's stem id, and the sentences' token offsets.

    Attributes:
        rows, columns: Each distinct pair's left and right stem id, sorted by row, then column.
        cells: Each cell's index into `rows` and `columns`; a row-major matrix per sentence pair.
        cell_starts: The offsets of those matrices in `cells`.
    """

    def __init__(self, stem_ids: tuple[Ints, Ints], starts: tuple[Ints, Ints]) -> None:
        left_ids, right_ids = stem_ids
        left_lengths, right_lengths = map(np.diff, starts)
        self.shape = int(left_ids.max()) + 1, int(right_ids.max()) + 1
        self.cell_starts = compute_offsets(left_lengths * right_lengths)
        self.cells = np.empty(self.cell_starts[-1], np.int32)
        self.columns, row_lengths = _index_cells(
            left_ids.argsort(kind="stable"),
            compute_offsets(np.bincount(left_ids)),
            compute_offsets(right_lengths.repeat(left_lengths)),
            starts[1][:-1].repeat(left_lengths),
            right_ids,
            self.shape[1],
            self.cells,
        )
        self.rows = np.arange(self.shape[0], dtype=np.int32).repeat(row_lengths)

    def find_indices(self, stem_pairs: Sequence[tuple[int, int]]) -> Ints:
        """Return the distinct indices of those (row, column) in `stem_pairs` that co-occur."""
        keys = np.multiply(self.rows, self.shape[1], dtype=np.int64)
        keys += self.columns
        queries = np.array([row * self.shape[1] + column for row, column in stem_pairs], np.int64)
        indices = keys.searchsorted(queries).clip(max=len(keys) - 1)
        return np.unique(indices[keys[indices] == queries])

    def sum_by_stem(self, counts: Floats) -> tuple[Floats, Floats]:
        """Sum `counts`, which has a value per distinct pair, by left stem and by right stem."""
        row_sums = _sum_by_index(self.rows, counts, self.shape[0])
        return row_sums, _sum_by_index(self.columns, counts, self.shape[1])


@compile_kernel
def _sum_by_index(indices: Ints, values: Floats, length: int) -> Floats:
    """Compute `np.bincount` without its int64 copy of `indices`."""
    sums = np.zeros(length)
    for i in range(len(indices)):
        sums[indices[i]] += values[i]
    return sums


@compile_kernel
def _index_cells(
    tokens: Ints,
    stem_starts: Ints,
    cell_starts: Ints,
    right_starts: Ints,
    right_ids: Ints,
    column_count: int,
    cells: Ints,
) -> tuple[Ints, Ints]:
    """Fill `cells` one left stem at a time. Return the pairs' columns, and each row's length.

    `tokens` has the left tokens grouped by stem, at the offsets `stem_starts`. For each left token,
    `cell_starts` has the offset of its cells, and `right_starts` that of its right sentence.
    """
    columns = np.empty(len(cells), np.int32)  # Pages past the last pair are never touched.
    row_lengths = np.empty(len(stem_starts) - 1, np.int64)
    last_rows, pair_indices = np.full(column_count, -1), np.empty(column_count, np.int32)
    pair_count = 0
    for row in range(len(row_lengths)):
        row_start, row_tokens = pair_count, tokens[stem_starts[row] : stem_starts[row + 1]]
        for token in row_tokens:
            for j in range(cell_starts[token + 1] - cell_starts[token]):
                column = right_ids[right_starts[token] + j]
                if last_rows[column] != row:
                    last_rows[column], columns[pair_count] = row, column
                    pair_count += 1
        columns[row_start:pair_count].sort()
        for index in range(row_start, pair_count):
            pair_indices[columns[index]] = index
        for token in row_tokens:
            for j in range(cell_starts[token + 1] - cell_starts[token]):
                cells[cell_starts[token] + j] = pair_indices[right_ids[right_starts[token] + j]]
        row_lengths[row] = pair_count - row_start
    return columns[:pair_count].copy(), row_lengths
