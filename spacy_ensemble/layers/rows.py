"""Sums of table rows, which embed both words and parser states."""

import numpy as np

from ..runtime.compiler import compile_without_refcounts
from ..types import Floats, Ints


def sum_rows(table: Floats, rows: Ints, scales: Floats | None = None) -> Floats:
    """Return `table[rows].sum(axis=1)`, of shape (n, width).

    Args:
        table: (row_count, width) floats, or the codes of a `QuantizedMatrix`.
        rows: (n, k) row indices, of which -1 is skipped.
        scales: (row_count,) the scales, if `table` is quantized.
    """
    sums = np.zeros((len(rows), table.shape[1]), (table if scales is None else scales).dtype)
    _add_rows(table, rows, scales, sums)
    return sums


@compile_without_refcounts
def _add_rows(table: Floats, rows: Ints, scales: Floats | None, sums: Floats) -> None:
    for i in range(rows.shape[0]):
        for k in range(rows.shape[1]):
            row = rows[i, k]
            if row >= 0:
                scale = np.float32(1) if scales is None else scales[row]
                for j in range(table.shape[1]):
                    sums[i, j] += scale * table[row, j]


@compile_without_refcounts
def backprop_sum_rows(d_table: Floats, rows: Ints, d_sums: Floats) -> None:
    """Add to `d_table` the gradient of `sum_rows(table, rows)`, given `d_sums` (n, width)."""
    for i in range(rows.shape[0]):
        for k in range(rows.shape[1]):
            row = rows[i, k]
            if row >= 0:
                for j in range(d_table.shape[1]):
                    d_table[row, j] += d_sums[i, j]
