"""Incremental min–max decimation, which selects the few iterates that look like all of them.

A column is divided into buckets whose width doubles along it, since a run moves most in its first
steps. Each bucket contributes its minimum and its maximum, so no spike or oscillation is lost.
The bucket boundaries do not depend on the column's length, so a growing run is read only once.
"""

from dataclasses import dataclass, field

import numpy as np

_MAX_ROWS_PER_PASS = 400_000  # takes a few milliseconds


@dataclass
class _ColumnSummary:
    """The extrema of the first `row_count` rows of a column."""

    column: np.ndarray  # referenced so that another array cannot reuse its address
    row_count: int
    indices: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=np.intp))
    values: np.ndarray = field(default_factory=lambda: np.empty(0))

    def matches(self, column: np.ndarray) -> bool:
        is_long_enough = len(column) >= self.row_count
        return is_long_enough and column[self.indices].tobytes() == self.values.tobytes()


class MinMaxDecimator:
    """A decimator that reads a bounded number of new rows in each pass.

    While `has_pending_rows` is true, the selection is approximate and another pass refines it.
    """

    def __init__(self) -> None:
        self.has_pending_rows = False
        self._row_budget = _MAX_ROWS_PER_PASS
        self._summaries: dict[tuple[object, ...], _ColumnSummary] = {}
        self._previous_summaries: dict[tuple[object, ...], _ColumnSummary] = {}

    def begin_pass(self) -> None:
        """Reset the row budget, and discard the columns that the last pass did not use."""
        self._previous_summaries, self._summaries = self._summaries, {}
        self._row_budget = _MAX_ROWS_PER_PASS
        self.has_pending_rows = False

    def select_indices(self, columns: list[np.ndarray], bucket_count: int) -> np.ndarray:
        """Return the sorted indices of the rows to draw.

        They are the first 2 × `bucket_count` rows, the last two, and each column's extrema in
        `bucket_count` buckets per doubling of the index.
        """
        length = min(len(column) for column in columns)
        if length <= 2 * bucket_count:
            return np.arange(length)
        parts = [np.arange(2 * bucket_count), np.array([length - 2, length - 1])]
        for column in columns:
            parts += self._find_extrema(column[:length], bucket_count)
        indices = np.sort(np.concatenate(parts))
        return indices[np.diff(indices, prepend=-1) > 0]

    def _find_extrema(self, column: np.ndarray, bucket_count: int) -> list[np.ndarray]:
        key = (column.ctypes.data, column.strides, bucket_count)
        summary = self._summaries.get(key) or self._previous_summaries.pop(key, None)
        if summary is None or not summary.matches(column):
            summary = _ColumnSummary(column, row_count=2 * bucket_count)
        self._summaries[key] = summary
        parts = [summary.indices]
        while True:
            start = summary.row_count
            width = 1 << ((start // bucket_count).bit_length() - 1)
            budget_stop = start + max(self._row_budget, 0) + width - 1
            count = (min(2 * bucket_count * width, len(column), budget_stop) - start) // width
            if count <= 0:
                break
            summary.row_count += count * width
            self._row_budget -= count * width
            buckets = np.ascontiguousarray(column[start : summary.row_count]).reshape(count, width)
            offsets = np.arange(start, summary.row_count, width)
            parts += [offsets + buckets.argmin(axis=1), offsets + buckets.argmax(axis=1)]
        summary.indices = np.concatenate(parts)
        summary.values = column[summary.indices]
        remainder = column[summary.row_count :]
        if len(remainder) >= width:  # the budget is spent, so sample the rest until the next pass
            self.has_pending_rows = True
            sample = np.geomspace(summary.row_count, len(column) - 1, 2 * bucket_count)
            return [summary.indices, sample.astype(np.intp)]
        extrema = [remainder.argmin(), remainder.argmax()] if len(remainder) else []
        return [summary.indices, summary.row_count + np.array(extrema, dtype=np.intp)]
