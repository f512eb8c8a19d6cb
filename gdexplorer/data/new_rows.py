"""The features of new rows, which a fitted model is to predict."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gdexplorer.data.expansion import FeatureExpansion
from gdexplorer.data.options import ReadOptions, describe_rows
from gdexplorer.data.parsing.cells import MISSING_MARKERS, normalize_whitespace, quote_cell
from gdexplorer.data.parsing.columns import normalize_label
from gdexplorer.data.read import read_table
from gdexplorer.data.table import Column, Table
from gdexplorer.errors import InputError

_GENERATED_NAME = re.compile(r"column [0-9]+")
_FLAG_VALUES = {"false": 0.0, "true": 1.0}
_MAX_LISTED_NAMES = 5
_UNSEEN_LEVEL = -1.0


@dataclass(frozen=True, eq=False)
class NewRows:
    """The chosen columns of a new table, coded as they were for the fit.

    Attributes
    ----------
    columns
        A row for each row of the table.
    is_usable
        Whether each row has every value, and only levels that the fit has seen.
    column_notes, skip_notes
        How the columns were matched if not by name, and why rows are not usable.
    """

    columns: np.ndarray
    is_usable: np.ndarray
    column_notes: tuple[str, ...]
    skip_notes: tuple[str, ...]


def read_new_table(path: Path, options: ReadOptions, column_names: tuple[str, ...]) -> Table:
    """Read the file of new rows for a fit with these x columns, keeping its cells' text."""
    options = replace(options, keeps_source_cells=True)
    table, name = read_table(path, options), column_names[0]
    if len(column_names) == 1 and not (options.decimal_separator or _find_column(table, name)):
        # One column with decimal commas looks like a title above two columns.
        with suppress(InputError):
            single = read_table(path, replace(options, decimal_separator=","))
            return single if _find_column(single, name) else table
    return table


def encode_new_rows(
    table: Table, expansion: FeatureExpansion, has_names: bool, seen_levels: Sequence[np.ndarray]
) -> NewRows:
    """Find the columns of `expansion` in `table`, and code their values.

    Columns are matched by name. If either side has no names, which for the fit `has_names` says,
    and both have the same number of columns, they are matched by position. `seen_levels` has, for
    each column, the indexes of the levels that occur in the training rows.

    Raises
    ------
    InputError
        If a column is absent or unreadable, or holds text in place of numbers.
    """
    notes = []
    columns, column_notes = _match_columns(table, expansion.column_names, has_names)
    values = np.empty((table.row_count, len(columns)))
    is_usable = np.ones(table.row_count, dtype=bool)
    for column, levels, seen, target in zip(
        columns, expansion.levels, seen_levels, values.T, strict=True
    ):
        target[:] = _encode_levels(column, levels) if levels else _get_numbers(column)
        is_unseen = bool(levels) & is_usable & ~(np.isnan(target) | np.isin(target, seen))
        if is_unseen.any():
            unseen = list(dict.fromkeys(_get_texts(column)[is_unseen].tolist()))
            cause = f"the fit has not seen {_format_list(unseen)} in “{column.name}”"
            notes.append(describe_skipped_rows(table, is_unseen, cause))
        is_missing = np.isnan(target) & is_usable
        if is_missing.any():
            notes.append(describe_skipped_rows(table, is_missing, f"“{column.name}” is missing"))
        is_usable &= ~(is_unseen | is_missing)
    return NewRows(values, is_usable, tuple(column_notes), tuple(notes))


def describe_skipped_rows(table: Table, mask: np.ndarray, cause: str) -> str:
    """Return the note for the rows in `mask`, which get no prediction because of `cause`."""
    numbers = np.flatnonzero(mask) + 1 if table.row_numbers is None else table.row_numbers[mask]
    return f"No prediction for {describe_rows(numbers.tolist(), table.row_noun)}: {cause}."


def _match_columns(
    table: Table, names: tuple[str, ...], has_names: bool
) -> tuple[list[Column], list[str]]:
    matches = {name: _find_column(table, name) for name in names}
    columns = [column for column in matches.values() if column]
    if len(set(columns)) == len(names):
        return columns, []
    is_named = has_names and not any(
        all(map(_GENERATED_NAME.fullmatch, side)) for side in (names, table.column_names)
    )
    if not is_named and len(table.columns) == len(names):
        return list(table.columns), [f"The columns were taken in order, as {_format_list(names)}."]
    absent = [name for name, column in matches.items() if not column or columns.count(column) > 1]
    raise InputError(
        f"The new rows lack the column{'s' * (len(absent) > 1)} {_format_list(absent)}. The fit "
        f"needs {len(names):,}, and they have {len(table.columns):,}: "
        f"{_format_list(table.column_names)}.",
        "rows",
    )


def _find_column(table: Table, name: str) -> Column | None:
    try:
        column = table.get_column(name)
    except InputError:
        return None
    return None if name.isdecimal() and column.name != name else column  # it is not a position


def _get_numbers(column: Column) -> np.ndarray:
    if column.labels and all(label.casefold() in _FLAG_VALUES for label in column.labels):
        flags = [_FLAG_VALUES[label.casefold()] for label in column.labels]
        indexes = np.nan_to_num(column.values, nan=-1).astype(np.intp)
        return np.asarray(np.take([*flags, np.nan], indexes))
    if column.labels:
        raise InputError(
            f"The column “{column.name}” holds text, such as {quote_cell(column.labels[-1])}, "
            "but the fit used numbers.",
            "rows",
        )
    if column.error:
        raise InputError(column.error, "rows")
    if np.isinf(column.values).any():
        raise InputError(f"The column “{column.name}” holds an infinite number.", "rows")
    return column.values


def _get_texts(column: Column) -> np.ndarray:
    if column.source_cells is not None:
        return column.source_cells
    return np.array(["" if np.isnan(v) else column.format_value(v) for v in column.values])


def _encode_levels(column: Column, levels: tuple[str, ...]) -> np.ndarray:
    """Match the cells' own text: a few rows of a text column may look like a numeric one."""
    indexes = {normalize_label(level): float(index) for index, level in enumerate(levels)}
    texts = _get_texts(column).tolist()
    codes: dict[str, float] = {}
    for text, value in zip(texts, column.values.tolist(), strict=True):
        if text not in codes:
            key = normalize_label(normalize_whitespace(text))
            # The reader stores a number in a text column in a standard form: 007 as 7.
            parsed = "" if np.isnan(value) else normalize_label(column.format_value(value))
            fallback = np.nan if key in MISSING_MARKERS else indexes.get(parsed, _UNSEEN_LEVEL)
            codes[text] = indexes.get(key, fallback)
    return np.array([codes[text] for text in texts])


def _format_list(names: list[str] | tuple[str, ...]) -> str:
    remainder = len(names) - _MAX_LISTED_NAMES
    listed = ", ".join(map(quote_cell, names[:_MAX_LISTED_NAMES]))
    return listed + f" and {remainder:,} more" * (remainder > 0)
