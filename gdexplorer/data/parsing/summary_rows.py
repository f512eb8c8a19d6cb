"""Detection of summary rows, such as totals and means, by recomputing their numbers.

A label only nominates a row: a student may be called Max, and a grade may be "average".
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gdexplorer.data.options import (
    ReadOptions,
    Resolution,
    TableFormatError,
    describe_rows,
    format_row_ranges,
)
from gdexplorer.data.parsing.cells import quote_cell
from gdexplorer.data.table import Column, Table, normalize_name

_MAX_LABEL_LENGTH = 40
_CATEGORY_SAMPLE_SIZE = 20  # occurrences of a label that decide whether it is a category
_MAX_FOOTER_ROWS = 20  # only the last labeled rows are compared with the whole table, for speed
_MAX_UNNAMED_STATISTICS = 4  # more rows than this below a summary are another block of data
_SUM_RTOL = 1e-3  # a spreadsheet adds unrounded values, but exports rounded ones
_MIN_TERMS = 3
_RESOLUTIONS = 10.0 ** -np.arange(13)
_NEGLIGIBLE_PROBABILITY = 1e-5
_BLANK_CELL_PROBABILITY = 0.01  # that a column is complete except in the last row


@dataclass(frozen=True)
class Statistic:
    """A statistic that a summary row can hold.

    Attributes
    ----------
    label_pattern
        A regular expression for the labels that name it.
    compute
        Returns its accepted values for a column, such as the sample and the population form.
    is_rounded
        False if the value is copied or counted, and so must match exactly.
    """

    name: str
    label_pattern: str
    compute: Callable[[np.ndarray], Sequence[float]]
    is_rounded: bool = True


def _compute_variances(values: np.ndarray) -> np.ndarray:
    return np.array([values.var(), values.var(ddof=len(values) > 1)])


SUM = Statistic("sum", r"(grand |sub-?)?totals?|sum|summe|gesamt|somme|suma", lambda v: [v.sum()])
MEAN = Statistic("mean", r"means?|averages?|avg|mittelwert|moyenne", lambda v: [v.mean()])
_STATISTICS = (
    SUM,
    MEAN,
    Statistic("median", "median", lambda v: [float(np.median(v))]),
    Statistic("minimum", "min(imum)?", lambda v: [v.min()], is_rounded=False),
    Statistic("maximum", "max(imum)?", lambda v: [v.max()], is_rounded=False),
    Statistic("count", "count", lambda v: [len(v)], is_rounded=False),
    Statistic("range", "range", lambda v: [np.ptp(v)]),
    Statistic("variance", "var(iance)?", lambda v: list(_compute_variances(v))),
    Statistic(
        "standard deviation",
        r"s\.?d|std|(std?|standard)[. _]*dev(iation)?(\.[sp])?",
        lambda v: list(np.sqrt(_compute_variances(v))),
    ),
    Statistic(
        "standard error",
        r"sem?|(std?|standard)[. _]*err(or)?",
        lambda v: list(np.sqrt(_compute_variances(v) / len(v))),
    ),
)
_EXACT_LABEL = re.compile(
    rf"\W*(?:{'|'.join(f'(?P<s{i}>{s.label_pattern})' for i, s in enumerate(_STATISTICS))})"
    r"\s*(\(.*\))?\W*"
)
_LABEL_WORD = re.compile(rf"\W*(?:(?P<s0>{SUM.label_pattern})|(?P<s1>{MEAN.label_pattern}))\b")


class LabeledRow(NamedTuple):
    """A row whose label names a statistic. It cannot be data if the label replaces a number."""

    line: int
    label: str
    statistic: Statistic
    can_be_data: bool


def find_statistic(label: str) -> Statistic | None:
    """Return the statistic that `label` names, as "Std dev" or "Class average" does."""
    if len(label) > _MAX_LABEL_LENGTH:
        return None
    label = label.casefold()
    match = (
        _EXACT_LABEL.fullmatch(label)
        or _LABEL_WORD.match(label)
        or _LABEL_WORD.match(label, label.rstrip().rfind(" ") + 1)
    )
    return match and next(s for i, s in enumerate(_STATISTICS) if match[f"s{i}"])


def remove_summary_rows(
    table: Table, line_numbers: np.ndarray, labeled_rows: list[LabeledRow], options: ReadOptions
) -> Table:
    """Return `table` without its summary rows, and with a note for each kind removed.

    Raises
    ------
    TableFormatError
        If a row could be either a summary or data, and `options` does not say which.
    """
    detector = _SummaryDetector(table, line_numbers, options)
    with np.errstate(all="ignore"):
        detector.check_labeled_rows(labeled_rows)
        detector.check_last_row()
    table = replace(table, row_numbers=line_numbers, notes=(*table.notes, *detector.notes))
    if detector.is_data.all():
        return table
    columns = tuple(_select_rows(column, detector.is_data) for column in table.columns)
    return replace(table, columns=columns, row_numbers=line_numbers[detector.is_data])


class _SummaryDetector:
    """Clears `is_data` for each summary row of a table, and explains it in `notes`."""

    def __init__(self, table: Table, line_numbers: np.ndarray, options: ReadOptions) -> None:
        self._table, self._line_numbers, self._options = table, line_numbers, options
        self._columns = [column.values for column in table.columns if not column.labels]
        self._flags = bytearray(b"\1" * table.row_count)  # its find() locates blocks of rows
        self.is_data = np.frombuffer(self._flags, dtype=bool)
        self.notes: list[str] = []

    def check_labeled_rows(self, labeled_rows: list[LabeledRow]) -> None:
        indexes = np.searchsorted(self._line_numbers, [row.line for row in labeled_rows]).tolist()
        self.is_data[indexes] = False
        self._footer_start = min(indexes[-_MAX_FOOTER_ROWS:], default=0)
        rows = self._restore_categories(dict(zip(indexes, labeled_rows, strict=True)))
        summary_lines: dict[str, list[int]] = defaultdict(list)
        ambiguous_rows = {}
        # Likely names go first, so that a total counts the student called Max.
        for index, row in sorted(rows.items(), key=lambda item: self._suggests_summary(*item)):
            is_suspect = self._suggests_summary(index, row)
            is_among_data = 0 < index < len(self._flags) - 1 and (
                self._flags[index - 1] and self._flags[index + 1]
            )
            is_name = is_among_data and not is_suspect and row.statistic not in (SUM, MEAN)
            if not is_name and self._is_summary(index, row.statistic):
                summary_lines[row.statistic.name].append(row.line)
            elif is_suspect:
                ambiguous_rows[index] = row
            else:
                self.is_data[index] = True
        if ambiguous_rows:
            index, row = min(ambiguous_rows.items())
            raise self._make_ambiguity_error(
                [other.line for other in ambiguous_rows.values()],
                f"is labelled {quote_cell(row.label)}, but "
                f"{self._describe_mismatch(index, row.statistic)}",
            )
        for name, lines in sorted(summary_lines.items(), key=lambda item: min(item[1])):
            self.notes.append(f"Skipped {self._describe(lines)}: the {name} of other rows.")

    def check_last_row(self) -> None:
        """Check for rows at the end of the table that are summaries without a known label."""
        last_summary = self._flags.rfind(0)
        lines = self._line_numbers[last_summary + 1 :][-_MAX_UNNAMED_STATISTICS - 1 :].tolist()
        lines = [line for line in lines if line not in self._options.keep_rows]
        if not lines or self._line_numbers[-1] != lines[-1]:
            return
        if last_summary >= 0:
            row_count_below = len(self._flags) - last_summary - 1
            block = self._find_block_above(last_summary)
            if row_count_below <= min(_MAX_UNNAMED_STATISTICS, (block.stop - block.start) // 2):
                raise self._make_ambiguity_error(lines, "follows a summary row")
            return
        columns = [values for values in self._columns if not np.isnan(values[-1])]
        has_blank_label = any(
            np.isnan(column.values[-1]) and not np.isnan(column.values[:-1]).any()
            for column in self._table.columns
        )
        for statistic in (SUM, MEAN):
            probabilities = _estimate_match_probabilities(columns, statistic)
            if not probabilities:
                continue
            probability = np.prod(probabilities) * _BLANK_CELL_PROBABILITY**has_blank_label
            evidence = f"the {statistic.name} of the rows above"
            if probability < _NEGLIGIBLE_PROBABILITY:
                self.is_data[-1] = False
                self.notes.append(f"Skipped {self._describe(lines[-1:])}: {evidence}.")
            elif statistic is SUM and (len(probabilities) > 1 or has_blank_label):
                raise self._make_ambiguity_error(lines[-1:], f"equals {evidence}")
            elif statistic is SUM:
                row = self._describe(lines[-1:])
                self.notes.append(f"Kept {row} as data, although it equals {evidence}.")
            return

    def _restore_categories(self, rows: dict[int, LabeledRow]) -> dict[int, LabeledRow]:
        """Mark as data the labels that recur with other numbers; return the remaining rows."""
        indexes_by_label = defaultdict(list)
        for index, row in rows.items():
            if row.can_be_data and row.statistic is not SUM:
                indexes_by_label[normalize_name(row.label)].append(index)
        for indexes in indexes_by_label.values():
            row, sample = rows[indexes[0]], indexes[:_CATEGORY_SAMPLE_SIZE]
            match_count = sum(self._is_summary(index, row.statistic) for index in sample)
            if len(sample) > max(1, 2 * match_count):
                self.is_data[indexes] = True
                if row.statistic is MEAN:
                    lines = self._describe([rows[index].line for index in indexes])
                    self.notes.append(f"Read {quote_cell(row.label)} as a category on {lines}.")
        return {index: row for index, row in rows.items() if not self._flags[index]}

    def _suggests_summary(self, index: int, row: LabeledRow) -> bool:
        """Return whether the row is ambiguous, rather than data, if its numbers do not match."""
        is_last = self._flags.find(1, index + 1) < 0
        is_exact = bool(_EXACT_LABEL.fullmatch(row.label.casefold()))
        return not row.can_be_data or (row.statistic in (SUM, MEAN) and (is_exact or is_last))

    def _find_block_above(self, index: int) -> slice:
        stop = self._flags.rfind(1, 0, index) + 1
        return slice(self._flags.rfind(0, 0, stop) + 1, stop)

    def _iterate_spans(self, index: int, statistic: Statistic) -> Iterator[slice]:
        """Yield the spans of rows that the row at `index` might summarize."""
        yield self._find_block_above(index)
        if index >= self._footer_start:
            yield slice(0, index)
        if statistic in (SUM, MEAN):  # statistical offices print a total above its rows
            stop = self._flags.find(0, index + 1)
            yield slice(index + 1, None if stop < 0 or index == 0 else stop)

    def _is_summary(self, index: int, statistic: Statistic) -> bool:
        columns = [values for values in self._columns if not np.isnan(values[index])]
        return bool(columns) and any(
            all(_matches(v[span][self.is_data[span]], v[index], statistic) for v in columns)
            for span in self._iterate_spans(index, statistic)
        )

    def _describe_mismatch(self, index: int, statistic: Statistic) -> str:
        block = self._find_block_above(index)
        for column in self._table.columns:
            terms, value = column.values[block], column.values[index]
            terms = terms[~np.isnan(terms)]
            is_comparable = not column.labels and len(terms) and not np.isnan(value)
            if is_comparable and not _matches(terms, value, statistic):
                return (
                    f"its “{column.name}” is {value:.10g} and the {statistic.name} of the rows "
                    f"above is {statistic.compute(terms)[0]:.10g}"
                )
        return f"its numbers are not the {statistic.name} of the rows above"

    def _describe(self, lines: list[int]) -> str:
        return describe_rows(lines, self._table.row_noun)

    def _make_ambiguity_error(self, lines: list[int], evidence: str) -> TableFormatError:
        options, rows = self._options, self._describe(lines)
        subject = "it" if len(lines) == 1 else rows
        argument = ",".join(format_row_ranges(lines)[:_MAX_FOOTER_ROWS])
        return TableFormatError(
            f"The row on {self._describe([min(lines)])} {evidence}, so {subject} could be a "
            "summary or data.",
            f"Use --skip-rows {argument} for a summary, or --keep-rows {argument} for data.",
            [
                Resolution("Skip", replace(options, skip_rows=options.skip_rows | {*lines})),
                Resolution(
                    "Keep as data", replace(options, keep_rows=options.keep_rows | {*lines})
                ),
            ],
        )


def _estimate_resolution(values: np.ndarray) -> float:
    """Return the unit of the last decimal that `values` were written with, such as 0.01."""
    scaled = values[:100, None] / _RESOLUTIONS
    is_multiple = (np.abs(scaled - scaled.round()) <= 1e-13 * np.abs(scaled)).all(axis=0)
    return float(_RESOLUTIONS[is_multiple.argmax()]) if is_multiple.any() else 0.0


def _matches(terms: np.ndarray, value: float, statistic: Statistic) -> bool:
    """Return whether `value` is the `statistic` of `terms`, allowing for their rounding."""
    terms = terms[~np.isnan(terms)]
    if len(terms) < (1 if statistic in (SUM, MEAN) else 2):
        return False
    tolerance = 1e-9 * abs(value)
    if statistic.is_rounded:
        resolution = _estimate_resolution(terms)
        term_error = resolution / 2 if resolution < 1 else 0.0  # integers are taken as exact
        tolerance += _estimate_resolution(np.array([value])) / 2
        if statistic is SUM:
            tolerance += max(term_error * len(terms) ** 0.5, _SUM_RTOL * abs(value))
        else:
            tolerance += term_error / len(terms) ** 0.5
    return any(abs(expected - value) <= tolerance for expected in statistic.compute(terms))


def _estimate_match_probabilities(columns: list[np.ndarray], statistic: Statistic) -> list[float]:
    """Estimate the probability that the last value of a column equals `statistic` by accident.

    Returns one probability per linearly independent column that is evidence, since 1, 2, 3, 6
    beside 2, 4, 6, 12 is a single coincidence. The list is empty if any column does not match.
    """
    if len(columns) < 2:
        return []
    evidence = []
    for values in columns:
        terms, last = values[:-1][~np.isnan(values[:-1])], values[-1]
        if len(terms) < _MIN_TERMS:
            return []
        error = abs(statistic.compute(terms)[0] - last)
        resolution = _estimate_resolution(np.append(last, terms[:100]))
        if not error <= (_SUM_RTOL * abs(last) if statistic is SUM else 0.51 * resolution + 1e-12):
            return []
        window, term_count = max(resolution, 2 * error), np.count_nonzero(terms)
        if statistic is MEAN and np.ptp(terms) > 0:
            # Designs and cycles are centered on a value by construction, so one column is weak.
            evidence.append((max(window / np.ptp(terms), 1e-3), values - last))
        elif statistic is SUM and term_count >= _MIN_TERMS and abs(last) > np.abs(terms).max():
            is_doubling = abs(terms[:-1].sum() - terms[-1]) <= _SUM_RTOL * abs(terms[-1])
            if not is_doubling:
                # An exponential variable exceeds the sum of n others with probability 2⁻ⁿ.
                evidence.append((window / abs(last) * 0.5**term_count, values))
    probabilities: list[float] = []
    basis: list[np.ndarray] = []
    for probability, values in sorted(evidence, key=lambda pair: pair[0])[:10]:
        sample = np.nan_to_num(values[-200:])
        vector = sample / (np.abs(sample).max() or 1)
        if np.linalg.matrix_rank([*basis, vector], tol=_SUM_RTOL * len(vector) ** 0.5) > len(basis):
            basis.append(vector)
            probabilities.append(probability)
    return probabilities


def _select_rows(column: Column, mask: np.ndarray) -> Column:
    """Return the rows of `column` in `mask`, without the labels that only other rows had."""
    values = column.values[mask]
    if column.source_cells is not None:
        column = replace(column, source_cells=column.source_cells[mask])
    if not column.labels:
        return replace(column, values=values)
    is_present = ~np.isnan(values)
    used, values[is_present] = np.unique(values[is_present], return_inverse=True)
    return replace(column, values=values, labels=tuple(map(column.format_value, used)))
