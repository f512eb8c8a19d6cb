"""`ColumnParser`, which converts the cells of one column to numbers or labels, chunk by chunk."""

import re
import unicodedata
from array import array
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gdexplorer.data.parsing.cells import (
    AMBIGUOUS_NUMBER_PATTERN,
    MISSING_MARKERS,
    NUMERIC_MISSING_MARKERS,
    OPPOSITE_SEPARATOR,
    normalize_whitespace,
    parse_number,
    quote_cell,
)
from gdexplorer.data.table import Column, ColumnErrorKind, normalize_name

_MISSING_TO_NAN = {
    form: "nan" for cell in MISSING_MARKERS if "." not in cell for form in (cell, cell.upper())
}
_UNAMBIGUOUS_DECIMAL = re.compile(
    rf"^(?![ \t]*{AMBIGUOUS_NUMBER_PATTERN}[ \t]*$).*[.,]", re.MULTILINE
)
# Each cell has a tag: one of these, or the index of its label.
_RESOLVED_TAG = -1
_AMBIGUOUS_TAGS = {".": -2, ",": -3}
_DECIMAL_HINT = "Set the decimal separator (--decimal)"


def normalize_label(text: str) -> str:
    """Return the key by which two cells of a text column count as the same label."""
    return normalize_name(unicodedata.normalize("NFKC", text))


class _Cell(NamedTuple):
    line: int
    text: str


class ColumnParser:
    """Accumulates one column. Whether it is numeric or text is decided by `build_column`.

    Parameters
    ----------
    name, row_noun
        What messages call the column and a row.
    max_label_count
        The number of distinct labels after which the column is free text, which bounds memory.
    keeps_source_cells
        Whether the column gets `source_cells`.

    Attributes
    ----------
    notes
        The reinterpretations that `build_column` made.
    decimal_separators
        The first cell that proves each decimal separator.
    """

    def __init__(
        self, name: str, row_noun: str, max_label_count: int, keeps_source_cells: bool = False
    ) -> None:
        self.name = name
        self.notes: list[str] = []
        self.decimal_separators: dict[str, _Cell] = {}
        self._row_noun = row_noun
        self._max_label_count = max_label_count
        self._values = array("d")  # grows in place; concatenating chunks would need a copy
        self._tags: dict[int, np.ndarray] = {}  # keyed by a chunk's first row; most have none
        self._source_chunks: list[np.ndarray] | None = [] if keeps_source_cells else None
        self._label_indexes: dict[str, int] = {}
        self._label_cells: list[_Cell] = []
        self._ambiguous_cells: dict[str, _Cell] = {}
        self._unit_cells: dict[str, _Cell] = {}
        self._has_grouped_digits = False
        self._infinite_cell: _Cell | None = None

    @property
    def has_commas(self) -> bool:
        """Whether any number has a comma that may be a decimal separator."""
        return "," in self.decimal_separators or "," in self._ambiguous_cells

    def add_cells(self, cells: Sequence[str], lines: Sequence[int]) -> None:
        """Parse a chunk of `cells`, whose line numbers are `lines`."""
        if self._source_chunks is not None:
            self._source_chunks.append(np.array(cells, dtype=np.dtypes.StringDType()))
        if len(self._label_indexes) > self._max_label_count:
            values, tags = np.full(len(cells), np.nan), np.full(len(cells), self._max_label_count)
        else:
            values, tags = self._parse_uniform(cells, lines) or self._parse_each(cells, lines)
        if np.isinf(values).any():
            index = int(np.isinf(values).argmax())
            self._infinite_cell = self._infinite_cell or _Cell(lines[index], cells[index])
            values[np.isinf(values)] = np.nan
        if (tags != _RESOLVED_TAG).any():
            self._tags[len(self._values)] = tags.astype(np.int16)
        self._values.frombytes(values.tobytes())

    def build_column(self, decimal_separator: str, is_explicit: bool) -> Column:
        """Return the finished column.

        Parameters
        ----------
        decimal_separator
            The decimal separator of the table as a whole, or "" if it is unknown.
        is_explicit
            Whether the user set `decimal_separator`.
        """
        column = self._resolve_cells(decimal_separator, is_explicit)
        chunks = self._source_chunks
        return replace(column, source_cells=np.concatenate(chunks)) if chunks else column

    def _resolve_cells(self, decimal_separator: str, is_explicit: bool) -> Column:
        values = np.frombuffer(self._values)
        tags = np.full(len(values), _RESOLVED_TAG, dtype=np.int16)
        for start, chunk in self._tags.items():
            tags[start : start + len(chunk)] = chunk
        self._values, self._tags = array("d"), {}
        text_tags = [i for k, i in self._label_indexes.items() if k not in NUMERIC_MISSING_MARKERS]
        fix = "Correct it, leave the cell empty, or skip the row (--skip-rows)"
        kind = ColumnErrorKind.INVALID_VALUE
        if text_tags:
            text_count, numbers = int(np.isin(tags, text_tags).sum()), values[~np.isnan(values)]
            has_fractions = (numbers != np.round(numbers)).any()
            if text_count > len(numbers) * (10 if has_fractions else 1):
                return self._build_text_column(values, tags)
            if len(text_tags) > 2 and 10 * text_count > len(numbers):  # too many to be typos
                kind = ColumnErrorKind.FREE_TEXT
                fix = f"The column mixes numbers with {text_count:,} cells of text"
            error = self._format_error(self._label_cells[text_tags[0]], f"is not a number. {fix}")
        elif self._infinite_cell:
            error = self._format_error(self._infinite_cell, f"is infinite. {fix}")
            kind = ColumnErrorKind.INFINITE_VALUE
        else:
            error = self._resolve_thousands(values, tags, decimal_separator, is_explicit)
            error = error or self._resolve_units(values)
        return Column(self.name, values, error=error, error_kind=kind)

    def _parse_uniform(
        self, cells: Sequence[str], lines: Sequence[int]
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """Return values and tags if every cell is missing or a number in one plain format.

        This is the fast path: it works on the joined text, with no Python code per cell.
        """
        original = "\n".join(cells)
        unit = next((symbol for symbol in "$€£%" if symbol in original), "")
        text = original.replace("−", "-")
        if unit:
            text = f"\n{text}\n".replace(f"\n{unit}", "\n").replace(f"{unit}\n", "\n")[1:-1]
        separator = "," if "," in text else "."
        if "_" in text or OPPOSITE_SEPARATOR[separator] in text or text.count("\n") >= len(cells):
            return None
        normalized = text.replace(",", ".")
        values = _parse_floats(cells if normalized == original else normalized.split("\n"))
        if values is None or (unit and original.count(unit) != (~np.isnan(values)).sum()):
            return None
        tags = np.full(len(cells), _RESOLVED_TAG)
        if not np.isnan(values).all():
            index = int(np.isnan(values).argmin())
            self._unit_cells.setdefault(unit, _Cell(lines[index], cells[index]))
        if separator in text and separator not in self.decimal_separators:
            if match := _UNAMBIGUOUS_DECIMAL.search(text):
                index = text.count("\n", 0, match.start())
                self.decimal_separators[separator] = _Cell(lines[index], cells[index])
            else:
                tags[[separator in cell for cell in cells]] = _AMBIGUOUS_TAGS[separator]
                index = int(tags.argmin())
                self._ambiguous_cells.setdefault(separator, _Cell(lines[index], cells[index]))
        return values, tags

    def _parse_each(
        self, cells: Sequence[str], lines: Sequence[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return values and tags, parsing each distinct cell once."""
        indexes: dict[str, int] = {}
        results: list[tuple[float, int]] = []
        for line, cell in zip(lines, cells, strict=True):
            if cell not in indexes:
                indexes[cell] = len(results)
                results.append(self._parse_cell(_Cell(line, normalize_whitespace(cell))))
        values, tags = np.array(results).T[:, list(map(indexes.__getitem__, cells))]
        return values, tags

    def _parse_cell(self, cell: _Cell) -> tuple[float, int]:
        if cell.text.casefold() in MISSING_MARKERS:
            return np.nan, _RESOLVED_TAG
        if number := parse_number(cell.text):
            self._unit_cells.setdefault(number.unit, cell)
            self._has_grouped_digits |= number.is_grouped
            if number.is_ambiguous:
                self._ambiguous_cells.setdefault(number.decimal_separator, cell)
                return number.value, _AMBIGUOUS_TAGS[number.decimal_separator]
            if number.decimal_separator:
                self.decimal_separators.setdefault(number.decimal_separator, cell)
            return number.value, _RESOLVED_TAG
        label, indexes = normalize_label(cell.text), self._label_indexes
        if label not in indexes and len(indexes) <= self._max_label_count:
            indexes[label] = len(indexes)
            self._label_cells.append(cell)
        return np.nan, indexes.get(label, self._max_label_count)

    def _build_text_column(self, values: np.ndarray, tags: np.ndarray) -> Column:
        labels = [cell.text for cell in self._label_cells]
        is_number = ~np.isnan(values)
        numbers, number_indexes = np.unique(values[is_number], return_inverse=True)
        indexes = tags.astype(np.intp)
        error = ""
        if len(labels) + len(numbers) > self._max_label_count:
            error = f"The column “{self.name}” holds text, with too many different values to use."
            labels[self._max_label_count :] = ["…"]
            indexes[is_number] = len(labels) - 1
        else:
            indexes[is_number] = len(labels) + number_indexes
            labels += [f"{number:.15g}" for number in numbers]
        order = sorted(range(len(labels)), key=lambda index: labels[index].casefold())
        ranks = np.append(np.argsort(order), np.nan)  # a missing cell's tag, -1, selects the NaN
        sorted_labels = tuple(labels[index] for index in order)
        return Column(self.name, ranks[indexes], sorted_labels, error, ColumnErrorKind.FREE_TEXT)

    def _resolve_thousands(
        self, values: np.ndarray, tags: np.ndarray, table_separator: str, is_explicit: bool
    ) -> str:
        """Scale cells such as 1,234 that are proven to be thousands; return any error message."""
        proven = self.decimal_separators
        if len(proven) > 1:
            return self._format_conflict(proven, "Use one decimal separator throughout")
        if is_explicit and (cell := proven.get(OPPOSITE_SEPARATOR[table_separator])):
            return self._format_error(cell, f"lacks the decimal separator “{table_separator}”")
        decimal = next(iter(proven), table_separator)
        if not (proven or is_explicit) and self._unit_cells.keys() & {"$", "£"}:
            decimal = "."
        for separator, cell in self._ambiguous_cells.items():
            is_ambiguous = tags == _AMBIGUOUS_TAGS[separator]
            if separator == decimal:
                is_inconsistent = not proven and _fits_thousands_better(values, is_ambiguous)
            else:
                is_inconsistent = not self._has_grouped_digits and bool(
                    proven
                    or len(self._ambiguous_cells) > 1
                    or (np.abs(values[~is_ambiguous]) >= 1000).any()
                )
            if not decimal or (is_inconsistent and not is_explicit):
                cause = f"could have a decimal or a thousands separator. {_DECIMAL_HINT}"
                return self._format_error(cell, cause)
            if separator != decimal:
                values[is_ambiguous] = np.round(values[is_ambiguous] * 1000)
                self.notes.append(
                    f"In “{self.name}”, {quote_cell(cell.text)} is read as thousands."
                )
            elif not (proven or is_explicit) and _are_round_hundreds(values[is_ambiguous]):
                self.notes.append(
                    f"In “{self.name}”, {quote_cell(cell.text)} is read as a decimal. "
                    f"{_DECIMAL_HINT} if it means thousands."
                )
        return ""

    def _resolve_units(self, values: np.ndarray) -> str:
        """Convert percentages to fractions; return an error message if units are mixed."""
        # A bare number among prices is a price, but among percentages it is ambiguous.
        has_percentages = "%" in self._unit_cells
        units = {unit: cell for unit, cell in self._unit_cells.items() if unit or has_percentages}
        if len(units) > 1:
            return self._format_conflict(units, "Use one unit throughout")
        if has_percentages:
            values /= 100
            self.notes.append(f"In “{self.name}”, percentages are read as fractions: 50% is 0.5.")
        return ""

    def _format_conflict(self, cells: dict[str, _Cell], fix: str) -> str:
        first, second, *_ = sorted(cells.values())
        other = f"{quote_cell(first.text)} on {self._row_noun} {first.line}"
        return self._format_error(second, f"has a different format from {other}. {fix}")

    def _format_error(self, cell: _Cell, cause: str) -> str:
        row = f"{self._row_noun} {cell.line}"
        return f"On {row}, {quote_cell(cell.text)} in the column “{self.name}” {cause}."


def _fits_thousands_better(values: np.ndarray, is_ambiguous: np.ndarray) -> bool:
    """Return whether reading thousands narrows the column's range, as for 950 beside 1.200."""
    is_used = np.abs(values) > 0
    exponents, scaled = np.log10(np.abs(values[is_used])), is_ambiguous[is_used]
    if scaled.all() or exponents[~scaled].max() >= 3:
        return False
    return bool(np.ptp(exponents + 3 * scaled) < np.ptp(exponents))


def _are_round_hundreds(values: np.ndarray) -> bool:
    """Return whether every value was written like 1.200, as rounded thousands usually are."""
    return bool(np.allclose(values, values.round(1), 0, 1e-9))


def _parse_floats(cells: Sequence[str]) -> np.ndarray | None:
    for texts in (cells, map(_MISSING_TO_NAN.get, cells, cells)):
        try:
            return np.fromiter(map(float, texts), np.float64, len(cells))
        except ValueError:
            continue
    return None
