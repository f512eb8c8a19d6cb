"""Header detection: the column names, from the rows above the data or from a row of numbers."""

import re
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import zip_longest

import numpy as np

from gdexplorer.data.options import NO_HEADER, ReadOptions, Resolution, TableFormatError
from gdexplorer.data.parsing.cells import (
    classify_cell,
    normalize_whitespace,
    parse_number,
    quote_cell,
)
from gdexplorer.data.parsing.layout import NUMBER, TEXT, UNIT, Layout
from gdexplorer.data.parsing.rows import Dialect, Row, classify_cells, get_nonblank_cells
from gdexplorer.data.table import normalize_name

ROW_NAME_COLUMN = "row name"
_MIN_YEAR, _MAX_YEAR = 1800, 2100


@dataclass(frozen=True)
class Header:
    """The column names, and the `rows` that hold them: none, one, or two with a row of units."""

    names: list[str]
    rows: list[Row]


class _RowRole(Enum):
    DATA = auto()
    HEADER = auto()
    AMBIGUOUS = auto()


def find_header(layout: Layout, dialect: Dialect, options: ReadOptions) -> Header:
    """Detect the header.

    Raises
    ------
    TableFormatError
        If the first row holds numbers that could be either names or data, and `options` does
        not say which.
    """
    if layout.body and options.header_row is None and layout.body[0][0] not in options.keep_rows:
        line, cells = layout.body[0]
        role = _classify_first_row(layout)
        if role is _RowRole.HEADER:
            return Header(cells, layout.body[:1])
        if role is _RowRole.AMBIGUOUS:
            row = f"{dialect.row_noun} {line}"
            raise TableFormatError(
                f"The cells {quote_cell(', '.join(cells))} on {row} could be column names or data.",
                f"Use --header-row {line} for names, or --header-row none for data.",
                [
                    Resolution(f"Use {row} as names", replace(options, header_row=line)),
                    Resolution(f"Use {row} as data", replace(options, header_row=NO_HEADER)),
                ],
            )
    return _find_text_header(layout, dialect)


def make_unique_names(names: list[str], width: int) -> list[str]:
    """Return `width` distinct names, numbering the columns whose names are blank or repeated."""
    unique: dict[str, str] = {}
    for number, cell in zip_longest(range(1, width + 1), names[:width], fillvalue=""):
        name = normalize_whitespace(str(cell)[:200]) or f"column {number}"
        while normalize_name(name) in unique:
            name = f"{name} #{number}"
        unique[normalize_name(name)] = name
    return list(unique.values())


def extract_names(cells: list[str], layout: Layout, dialect: Dialect) -> list[str]:
    """Return the column names in a row, or an empty list if it is a title or a note."""
    width = layout.schema.width
    if dialect.is_aligned:
        cells = _join_split_names(cells, width)
    lacks_one_name = len(cells) == width - 1 and (dialect.is_aligned or width > 2)
    if lacks_one_name and _has_row_names(cells, layout, dialect):
        return [ROW_NAME_COLUMN, *cells]
    if dialect.is_aligned and len(cells) != width:
        return []
    if not cells[0].strip() and any(cells[1:]) and _has_row_names(cells, layout, dialect):
        return [ROW_NAME_COLUMN, *cells[1:]]
    used_width = max((len(get_nonblank_cells(row)) for _, row in layout.body), default=width)
    return cells if len(get_nonblank_cells(cells)) >= min(2, used_width) else []


def _find_text_header(layout: Layout, dialect: Dialect) -> Header:
    schema = layout.schema
    rows = [row for row in layout.preamble if not schema.is_comment(row[1])]
    if rows and layout.body and _is_title(rows[-1], layout) and not dialect.is_aligned:
        rows = []
    lower = extract_names(rows[-1][1], layout, dialect) if rows else []
    upper = extract_names(rows[-2][1], layout, dialect) if len(rows) > 1 else []
    if upper and rows[-1][0] - rows[-2][0] == 1:
        units = lower or ([] if dialect.is_aligned else rows[-1][1])
        if _is_units_row(units, upper):
            pairs = zip_longest(upper, units, fillvalue="")
            return Header([_append_unit(name, unit) for name, unit in pairs], rows[-2:])
    if lower:
        return Header(lower, rows[-1:])
    if upper and len(get_nonblank_cells(rows[-1][1])) == 1:  # a subheading precedes the data
        return Header(upper, rows[-2:-1])
    if layout.preamble and schema.is_comment(layout.preamble[-1][1]):  # np.savetxt's "# x y"
        first, *rest = layout.preamble[-1][1]
        is_prefix_only = dialect.is_aligned and first in ("#", "%", "//")
        names = rest if is_prefix_only else [first.lstrip("#/ ") or first, *rest]
        if len(names) == schema.width and NUMBER not in classify_cells(names):
            return Header(names, layout.preamble[-1:])
    return Header([], [])


def _is_title(row: Row, layout: Layout) -> bool:
    """Return whether `row` is a title with a comma: too few cells, and a blank line below."""
    line, cells = row
    return 1 < len(cells) < layout.schema.width and layout.body[0][0] - line > 1


def _join_split_names(words: list[str], width: int) -> list[str]:
    """Rejoin names such as "time (s)" in aligned text, and drop a prefix such as NIST's "Data:"."""
    if len(words) > width and words[0].endswith(":"):
        words = words[1:]
    if width == 1:
        return [" ".join(words)]
    names: list[str] = []
    for word in words:
        if names and len(words) > width and word.startswith(("(", "[")):
            names[-1] += f" {word}"
        else:
            names.append(word)
    return names


def _has_row_names(header_cells: list[str], layout: Layout, dialect: Dialect) -> bool:
    """Return whether the first column names or numbers the rows, as R and pandas write it."""
    rows = layout.full_rows
    first_cells = [cells[0].strip() for cells in rows]
    if not rows or len(set(first_cells)) < len(first_cells):
        return False
    if 0 not in layout.schema.numeric_columns:
        return all(first_cells)
    may_be_split_decimals = (
        dialect.separator == ","
        and len(header_cells) < layout.schema.width
        and all(cell.lstrip("-").isdecimal() for cells in rows for cell in cells)
    )
    return all(map(str.isdecimal, first_cells)) and not may_be_split_decimals


def _classify_first_row(layout: Layout) -> _RowRole:
    """Decide whether the first body row is data, or a header of years or of pandas' 0, 1, 2."""
    first, *below = (cells for _, cells in layout.body)
    numbers = {i: cell.strip() for i, cell in enumerate(first) if classify_cell(cell) is NUMBER}
    name_count = len(get_nonblank_cells(first))
    has_header = any(len(get_nonblank_cells(cells)) >= name_count for _, cells in layout.preamble)
    are_integers = all(re.fullmatch("0|[1-9][0-9]{0,3}", cell) for cell in numbers.values())
    if has_header or len(first) < 2 or not (below and numbers and are_integers):
        return _RowRole.DATA
    names = np.array(list(map(int, numbers.values())))
    cells_below = [[cells[i] if i < len(cells) else "" for cells in below] for i in numbers]
    parsed = [[parse_number(normalize_whitespace(cell)) for cell in cells] for cells in cells_below]
    columns = [np.array([number.value for number in column if number]) for column in parsed]
    if _are_years(names).all():
        has_text_name = bool(layout.schema.get_cells(first, TEXT))
        return _classify_years(names, columns, has_text_name or not first[0].strip())
    if len(names) > 1 and names.tolist() == list(range(len(names))):
        if list(numbers) == list(range(1, len(first))) and not first[0].strip():
            return _RowRole.HEADER  # the index column has no name
        values = get_nonblank_cells([cell for cells in cells_below for cell in cells])
        if len(names) == name_count and all("." in cell for cell in values):
            return _classify_column_indexes(names, columns, values)
    return _RowRole.DATA


def _are_years(values: np.ndarray) -> np.ndarray:
    return np.asarray((values >= _MIN_YEAR) & (values <= _MAX_YEAR) & (values == values.round()))


def _classify_years(
    years: np.ndarray, columns: list[np.ndarray], has_header_cell: bool
) -> _RowRole:
    """Compare a row of years with the `columns` below them.

    `has_header_cell` says that another cell of the row does not look like data either.
    """
    steps = np.diff(years)
    pairs = [(year, column) for year, column in zip(years, columns, strict=True) if len(column)]
    is_monotonic = (steps > 0).all() or (steps < 0).all()
    if not (is_monotonic and pairs) or all(_are_years(column).all() for _, column in pairs):
        return _RowRole.DATA
    # The factor by which each year lies outside the range of its column; under 1 if inside.
    factors = [max(year / max(column.max(), 1), column.min() / year) for year, column in pairs]
    if len(years) == 1:
        if factors[0] < 2:
            return _RowRole.DATA
        return _RowRole.HEADER if factors[0] >= 10 else _RowRole.AMBIGUOUS
    is_evenly_spaced = len(years) > 2 and len(set(steps)) == 1
    if has_header_cell or is_evenly_spaced or steps[0] == 1 or min(factors) >= 2:
        return _RowRole.HEADER
    return _RowRole.AMBIGUOUS


def _classify_column_indexes(
    indexes: np.ndarray, columns: list[np.ndarray], cells: list[str]
) -> _RowRole:
    """Decide whether 0, 1, … above `columns` of decimals is a data point or pandas' header."""
    steps = [np.diff([index, *column[:5]]) for index, column in zip(indexes, columns, strict=True)]
    continues_series = ((steps[0] > 0).all() or (steps[0] < 0).all()) and all(
        len(step) > 1 and abs(step[0]) <= 3 * np.abs(step[1:]).max() for step in steps
    )
    if continues_series:
        return _RowRole.DATA
    # A program that wrote 2.0 or 17 digits below would have written this row as 0.0, 1.0.
    is_float_repr = any(re.search(r"\.(0\s*$|[0-9]{10})", cell) for cell in cells)
    return _RowRole.HEADER if is_float_repr or len(indexes) > 2 else _RowRole.AMBIGUOUS


def _is_units_row(lower: list[str], upper: list[str]) -> bool:
    """Return whether `lower` holds the units of `upper`, rather than `upper` grouping `lower`."""
    names, units = get_nonblank_cells(upper), get_nonblank_cells(lower)
    if len(set(names)) < max(len(units), 2) or names[0].rstrip().endswith(":"):
        return False
    known_unit_count = sum(bool(UNIT.fullmatch(normalize_whitespace(unit))) for unit in units)
    return 1 < len(units) < len(names) or 2 * known_unit_count > len(units)


def _append_unit(name: str, unit: str) -> str:
    unit = normalize_whitespace(unit).strip("()[]-")
    return f"{name} ({unit})" if unit and name.strip() and name != ROW_NAME_COLUMN else name or unit
