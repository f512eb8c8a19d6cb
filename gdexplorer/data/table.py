"""`Table` and `Column`: immutable named columns of numbers or text."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from gdexplorer.data.limits import check_shape
from gdexplorer.errors import InputError, make_unknown_name_error

_UNIT_SUFFIX = re.compile(r"(\([^()]*\)|\[[^\[\]]*\]| / .*)$")


def normalize_name(text: str) -> str:
    """Return `text` case-folded and with its whitespace collapsed, for comparing names."""
    return " ".join(text.split()).casefold()


class ColumnErrorKind(Enum):
    """Why a column cannot be used."""

    INVALID_VALUE = auto()  # numbers with a few cells that are malformed or ambiguous
    INFINITE_VALUE = auto()
    FREE_TEXT = auto()  # identifiers or prose, even if many of the cells are numbers


@dataclass(frozen=True, eq=False)
class Column:
    """One column of a table.

    Attributes
    ----------
    values
        Read-only float64 values; NaN is a missing value. In a text column they index `labels`.
    labels
        The distinct values of a text column, sorted. Empty for a numeric column.
    error
        The message for cells that could not be read. It is raised only if the column is used.
    error_kind
        The category of `error`, if there is one.
    source_cells
        The text of each cell as it was written, if the reader was asked to keep it.
    """

    name: str
    values: np.ndarray
    labels: tuple[str, ...] = ()
    error: str = ""
    error_kind: ColumnErrorKind = ColumnErrorKind.INVALID_VALUE
    source_cells: np.ndarray | None = None

    def __post_init__(self) -> None:
        values = np.asarray(self.values, dtype=np.float64).view()
        values.flags.writeable = False
        object.__setattr__(self, "values", values)

    def __reduce__(self) -> tuple[type["Column"], tuple[object, ...]]:
        """Unpickle through the constructor, so that `values` stays read-only."""
        return Column, tuple(vars(self).values())

    def get_cells(self, stop: int | None = None) -> list[float | str | None]:
        """Return the first `stop` cells as numbers or labels, with None for a missing value."""
        return [
            None if math.isnan(value) else self.labels[int(value)] if self.labels else value
            for value in self.values[:stop].tolist()
        ]

    def format_value(self, value: float) -> str:
        """Return the label that `value` indexes, or the number as text."""
        return self.labels[int(value)] if self.labels else f"{value:.15g}"


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length with distinct names. An edit returns a new table.

    Attributes
    ----------
    notes
        What the reader skipped or reinterpreted. They are reported with every result.
    format_description
        The detected separator and header row, for the table dialog.
    sheets, sheet
        The worksheets of a workbook, and the one that was read.
    row_numbers, row_noun
        The position of each row in its file, if known, and what to call it: "line" or "row".
    """

    name: str
    columns: tuple[Column, ...]
    notes: tuple[str, ...] = ()
    format_description: str = ""
    sheets: tuple[str, ...] = ()
    sheet: str = ""
    row_numbers: np.ndarray | None = None
    row_noun: str = "line"

    def __post_init__(self) -> None:
        if len(set(self.column_names)) < len(self.columns):
            raise InputError("Two columns of the table have the same name.", "data")
        if any(column.values.shape != (self.row_count,) for column in self.columns):
            raise InputError("The columns of the table differ in length.", "data")

    @property
    def row_count(self) -> int:
        """The number of data rows."""
        return len(self.columns[0].values) if self.columns else 0

    @property
    def column_names(self) -> tuple[str, ...]:
        """The names of the columns, in order."""
        return tuple(column.name for column in self.columns)

    def get_column(self, key: str | int, field: str = "data") -> Column:
        """Return the column named `key`, or else the one at position `key`, counted from 1.

        A name is matched exactly, then ignoring case and spacing, then without its unit.

        Raises
        ------
        InputError
            With the given `field`, if no column or more than one matches.
        """
        if isinstance(key, str):
            lookups: list[tuple[str, Callable[[str], str]]] = [
                (key, str),
                (normalize_name(key), normalize_name),
                (_normalize_words(key), _normalize_words),
                (_normalize_words(key), lambda name: _normalize_words(_UNIT_SUFFIX.sub("", name))),
            ]
            for name, normalize in lookups:
                matches = [c for c in self.columns if name and normalize(c.name) == name]
                if len(matches) > 1:
                    raise InputError(
                        f"“{key}” could be the column “{matches[0].name}” or “{matches[1].name}”. "
                        "Give its full name or its number.",
                        field,
                    )
                if matches:
                    return matches[0]
            if not re.fullmatch(r"\s*[0-9]{1,9}\s*", key):
                raise make_unknown_name_error("column", key, self.column_names, field)
        if not 1 <= int(key) <= len(self.columns):
            raise InputError(
                f"There is no column {key}. The columns are numbered 1 to {len(self.columns)}.",
                field,
            )
        return self.columns[int(key) - 1]

    def with_cells(self, row: int, cells: Mapping[str, float]) -> "Table":
        """Return a table with `cells` written to row index `row`. Other columns are not copied."""
        columns = list(self.columns)
        for column, value in self._validate_cells(cells).items():
            values = column.values.copy()
            values[row] = value
            columns[columns.index(column)] = replace(column, values=values)
        return replace(self, columns=tuple(columns))

    def with_row(self, cells: Mapping[str, float]) -> "Table":
        """Return a table with one more row, which is missing in the columns not in `cells`."""
        check_shape(self.row_count + 1, len(self.columns))
        new_values = self._validate_cells(cells)
        columns = (
            replace(column, values=np.append(column.values, new_values.get(column, np.nan)))
            for column in self.columns
        )
        return replace(self, columns=tuple(columns), row_numbers=None)

    def without_row(self, row: int) -> "Table":
        """Return a table without the row at index `row`."""
        columns = tuple(replace(c, values=np.delete(c.values, row)) for c in self.columns)
        row_numbers = None if self.row_numbers is None else np.delete(self.row_numbers, row)
        return replace(self, columns=columns, row_numbers=row_numbers)

    def _validate_cells(self, cells: Mapping[str, float]) -> dict[Column, float]:
        values = {self.get_column(name): float(value) for name, value in cells.items()}
        for column, value in values.items():
            is_label = value.is_integer() and 0 <= value < len(column.labels)
            if math.isinf(value) or (column.labels and not (is_label or math.isnan(value))):
                raise InputError(f"The column “{column.name}” cannot hold {value:g}.", "data")
        return values


def _normalize_words(name: str) -> str:
    return normalize_name(name.replace("_", " ").replace("(", " ("))
