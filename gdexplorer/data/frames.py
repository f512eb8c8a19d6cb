"""Conversion of data frames, series, dicts and arrays to a `Table`.

pandas and polars are never imported: their objects are recognized by their attributes. Text goes
through the same column parser as a file does.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from gdexplorer.data.limits import check_shape
from gdexplorer.data.parsing.columns import ColumnParser
from gdexplorer.data.parsing.header import make_unique_names
from gdexplorer.data.selection import Selection, select_columns
from gdexplorer.data.table import Column, Table
from gdexplorer.errors import InputError
from gdexplorer.formula.names import make_feature_names

TABLE_NAME = "Your data"
_ROW_NOUN = "row position"  # counted from 0, as in Python
_MAX_LABEL_COUNT = 20_000


@runtime_checkable
class _PolarsFrame(Protocol):
    def to_dict(self) -> Mapping[str, object]: ...
    def get_columns(self) -> object: ...


@runtime_checkable
class _PandasFrame(Protocol):
    def items(self) -> Iterable[tuple[object, object]]: ...
    def itertuples(self) -> object: ...


def is_tabular(data: object) -> bool:
    """Return whether `data` has names or text, so that it is more than an array of numbers."""
    if isinstance(data, Mapping | str) or hasattr(data, "to_numpy"):
        return True
    if isinstance(data, np.ndarray | list | tuple):
        try:
            array = np.asarray(data)
        except (ValueError, TypeError, RuntimeError):  # a ragged list, or tensors
            return False
        if array.dtype.kind == "O":
            return any(isinstance(cell, str | Mapping) for cell in array.flat)
        return array.dtype.kind in "UT"
    return False


def select_frame_columns(
    x: object, y: object, names: Sequence[str] | None, positive: str | None, classes: bool | None
) -> Selection:
    """Select the features `x` and the target `y`, as `select_columns` does for a file.

    If `y` is the name of a column of `x`, the features are chosen automatically. `names` replaces
    the names of the columns of `x`.
    """
    columns = list_columns(x, "x")
    if names is None:
        default_names = make_feature_names(len(columns))
        names = [name or default for (name, _), default in zip(columns, default_names, strict=True)]
    check_feature_names(names, len(columns))
    columns = [(str(name), values) for name, (_, values) in zip(names, columns, strict=True)]
    if isinstance(y, str):
        return select_columns(build_table(columns, "x"), (), y, positive, classes)
    targets = list_columns(y, "y")
    if len(targets) != 1:
        raise InputError(f"y must be one column, not {len(targets):,}.", "y")
    y_name, y_values = targets[0]
    table = build_table([*columns, (y_name or "y", y_values)], "x")
    *features, target = table.columns
    for column in features:
        if column.name == y_name and np.array_equal(column.values, target.values, equal_nan=True):
            raise InputError(f"“{y_name}” is both an x column and y. Leave it out of x.", "x")
    return select_columns(table, table.column_names[:-1], target.name, positive, classes)


def check_feature_names(names: Sequence[str], column_count: int) -> None:
    """Raise `InputError` unless `names` has one name for each column."""
    if isinstance(names, str) or len(names) != column_count:
        message = f"feature_names must be a list of {column_count}, one per column of x."
        raise InputError(message, "x")


def list_columns(data: object, field: str, vector_is_row: bool = False) -> list[tuple[str, object]]:
    """Return the name and the values of each column. A column with no name has the name "".

    Parameters
    ----------
    data
        A data frame, a series, a dict of columns, a dict or a list of dicts for rows, or an array.
    field
        The name of the argument, for error messages.
    vector_is_row
        Whether a one-dimensional input is one row, and not one column.
    """
    if isinstance(data, _PolarsFrame):
        data = data.to_dict()
    elif isinstance(data, list | tuple) and data and all(isinstance(r, Mapping) for r in data):
        keys = dict.fromkeys(key for row in data for key in row)
        data = {key: [row.get(key) for row in data] for key in keys}
    elif vector_is_row and hasattr(data, "to_dict") and getattr(data, "ndim", 0) == 1:
        data = data.to_dict()  # a row of a pandas frame
    if isinstance(data, Mapping | _PandasFrame):
        return [(str(name), values) for name, values in data.items()]
    array = _to_array(data, field)
    if array.ndim == 1 and not vector_is_row:
        name = getattr(data, "name", None)
        return [("" if name is None else str(name), data)]
    if array.ndim > 2:
        raise InputError(f"{field} must be a table, but its shape is {array.shape}.", field)
    return [("", values) for values in np.atleast_2d(array).T]


def build_table(
    columns: Sequence[tuple[str, object]], field: str, keeps_source_cells: bool = False
) -> Table:
    """Build a table from the result of `list_columns`. Blank or repeated names are numbered."""
    names = make_unique_names([name for name, _ in columns], len(columns))
    arrays = [np.atleast_1d(_to_array(values, field)) for _, values in columns]
    if not arrays or not arrays[0].size:
        raise InputError(f"{field} is empty: it needs at least one row and one column.", field)
    row_count = len(arrays[0])
    check_shape(row_count, len(arrays))
    parsed: list[Column] = []
    notes: list[str] = []
    for name, array in zip(names, arrays, strict=True):
        if array.shape != (row_count,):
            raise InputError(
                f"The column “{name}” needs one value for each of the {row_count:,} rows of "
                f"“{names[0]}”, but its shape is {array.shape}.",
                field,
            )
        is_constant_flag = array.dtype.kind == "b" and array.min() == array.max()  # has no levels
        if array.dtype.kind in "iuf" or is_constant_flag:
            parsed.append(Column(name, array.astype(np.float64)))
            continue
        parser = ColumnParser(name, _ROW_NOUN, _MAX_LABEL_COUNT, keeps_source_cells)
        parser.add_cells(list(map(_format_cell, array)), range(row_count))
        parsed.append(parser.build_column(next(iter(parser.decimal_separators), "."), True))
        notes += parser.notes
    row_numbers = np.arange(row_count)
    return Table(
        TABLE_NAME, tuple(parsed), tuple(notes), row_numbers=row_numbers, row_noun=_ROW_NOUN
    )


def _to_array(data: object, field: str) -> np.ndarray:
    try:
        array = np.asarray(data)
        # NumPy converts the numbers of a list that also has text to text, and NaN to "nan".
        array = np.asarray(data, dtype=object) if array.dtype.kind == "U" else array
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{field} could not be read as a table: {error}", field) from None
    if array.ndim == 0 and not (data is None or np.isscalar(array.item())):
        kind = type(data).__name__
        raise InputError(f"{field} must be a data frame, a dict or an array, not {kind}.", field)
    return array


def _format_cell(cell: object) -> str:
    """Return the text that a CSV file would have for `cell`."""
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    text = str(cell)
    return "" if text == "NaT" and not isinstance(cell, str) else text
