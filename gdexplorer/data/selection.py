"""Column selection: from a table to the x columns and the target vector of a fit."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from gdexplorer.data.classes import (
    ClassEncoding,
    count_classes,
    find_class_encoding,
    has_class,
)
from gdexplorer.data.options import describe_rows
from gdexplorer.data.table import Column, ColumnErrorKind, Table, normalize_name
from gdexplorer.errors import InputError

MAX_FEATURES = 1000
MAX_LEVELS = 100
_MAX_LISTED_COLUMNS = 8
_MAX_SUGGESTED_CLASSES = 12
_TARGET_NAMES = {"y", "target", "label", "class"}
_IDENTIFIER_NAME = re.compile(
    r"(?i:row ?names?|row|index|idx|id|no\.?|nr\.?|#|obs|unnamed: 0|.*[ _]id)|.*[a-z]I[Dd]"
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE_OR_TIME = re.compile(
    r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}(\b|T\d)|\d{4}[-/]\d\d$|\d{1,2}:\d\d"
    rf"|(\d{{1,2}}[-. ]+)?{_MONTH}[-, ]+\d",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Selection:
    """The data of a fit.

    Attributes
    ----------
    x, y
        The matrix of the x columns and the target vector, read-only.
    x_levels
        The sorted labels of each text column of `x`, whose values index them. A numeric column has
        none.
    table, positive
        The table that the data was selected from, and the positive class that was requested.
    is_classification
        Whether `y` holds class indexes. Of two classes, 1 is the positive one.
    class_names, class_values
        The name of each class, and its value in the table's column, by index.
    row_indexes
        The rows of the table that are used.
    dropped_row_count
        The number of rows that lack a selected value.
    notes
        Everything that was skipped, encoded or chosen between the file and these arrays.
    """

    x: np.ndarray
    y: np.ndarray
    x_names: tuple[str, ...]
    x_levels: tuple[tuple[str, ...], ...]
    y_name: str
    table: Table
    positive: str | None
    is_classification: bool
    class_names: tuple[str, ...]
    class_values: tuple[float, ...]
    row_indexes: np.ndarray
    dropped_row_count: int
    notes: tuple[str, ...] = ()

    @property
    def is_multiclass(self) -> bool:
        """Whether there are three or more classes."""
        return len(self.class_names) > 2


def select_columns(
    table: Table,
    x: Sequence[str] = (),
    y: str | None = None,
    positive: str | None = None,
    classes: bool | None = None,
) -> Selection:
    """Select the features and the target, and drop the rows that lack one of their values.

    Parameters
    ----------
    x, y
        Column names or positions. Whichever is omitted is chosen automatically.
    positive
        The class of `y` to encode as 1.
    classes
        True for a classification loss, False for a regression loss, and None to infer the task.

    Raises
    ------
    InputError
        If a column is unknown or unusable, or if no row is complete.
    """
    features = [table.get_column(key, "x") for key in x]
    target = table.get_column(y, "y") if y else _choose_target(table, features, positive, classes)
    _validate_column(target, "y")
    features = features or _choose_features(table, target)
    _validate_features(features, target)

    is_complete = ~np.isnan(target.values)
    for column in features:
        is_complete &= ~np.isnan(column.values)
    if not is_complete.any():
        raise InputError("No row has a value in all of the chosen columns. Choose fewer.", "data")
    row_indexes = np.flatnonzero(is_complete)
    x_values = np.empty((len(row_indexes), len(features)))
    x_levels = []
    for index, column in enumerate(features):
        x_values[:, index], levels = _encode_levels(column, column.values[row_indexes])
        x_levels.append(levels)
    y_values = target.values[row_indexes]
    encoding = find_class_encoding(target, y_values, positive, classes)
    if encoding:
        y_values = encoding.encode(y_values)
    for array in (x_values, y_values, row_indexes):
        array.flags.writeable = False
    return Selection(
        x=x_values,
        y=y_values,
        x_names=tuple(column.name for column in features),
        x_levels=tuple(x_levels),
        y_name=target.name,
        table=table,
        positive=positive,
        is_classification=encoding is not None,
        class_names=encoding.names if encoding else ("", ""),
        class_values=encoding.values if encoding else (0.0, 1.0),
        row_indexes=row_indexes,
        dropped_row_count=table.row_count - len(row_indexes),
        notes=(
            *table.notes,
            *([] if y else [f"Chose “{target.name}” as y."]),
            *([] if x else _describe_unused_columns(table, [*features, target])),
            *_describe_dropped_rows(table, is_complete),
            *_describe_encodings(features, x_levels, target, encoding),
            *([] if encoding or classes is False else _suggest_classification(target)),
        ),
    )


def _choose_target(
    table: Table, features: list[Column], positive: str | None, requires_classes: bool | None
) -> Column:
    """Return the column that suits the loss, preferring a name such as "y", then the last.

    A numeric column with a typo stays a candidate, so that the typo is reported: predicting
    another column instead would solve a different problem.
    """
    unused = [column for column in reversed(table.columns) if column not in features]
    usable = [c for c in unused if not (c.error and c.error_kind is ColumnErrorKind.FREE_TEXT)]
    candidates = [c for c in usable if _is_informative(c) and not _holds_dates(c)]
    candidates.sort(key=lambda column: normalize_name(column.name) not in _TARGET_NAMES)
    by_preference = chain(
        (c for c in candidates if positive is not None and has_class(c, positive)),
        (c for c in candidates if requires_classes and count_classes(c) == 2),
        (c for c in candidates if requires_classes and count_classes(c)),
        (c for c in candidates if not c.labels or count_classes(c) == 2),
        (c for c in candidates if count_classes(c)),
        (c for c in unused if not c.labels and _has_values(c)),
    )
    for column in by_preference:
        if features or len(unused) == 1 or _list_feature_candidates(table, column):
            return column
    message = "A fit needs a column of numbers for x, and another column for y."
    raise InputError(message + _describe_date_column(table), "y")


def _choose_features(table: Table, target: Column) -> list[Column]:
    """Return the feature candidates, except any that would leave no complete row."""
    candidates = _list_feature_candidates(table, target)[:MAX_FEATURES]
    if not candidates:
        raise InputError(
            f"The table has no other column of numbers to predict “{target.name}” from. "
            f"A fit needs at least two columns.{_describe_date_column(table)}",
            "x",
        )
    features, is_complete = [], ~np.isnan(target.values)
    for column in candidates:
        if (remaining := is_complete & ~np.isnan(column.values)).any():
            features.append(column)
            is_complete = remaining
    return features or candidates


def _list_feature_candidates(table: Table, target: Column) -> list[Column]:
    """List the default features. An unreadable column is listed only to report its error."""
    others = [column for column in table.columns if column is not target]
    numeric = [column for column in others if not column.labels and _has_values(column)]
    informative = list(filter(_is_informative, numeric))
    return (
        [c for c in informative if not c.error]
        or [c for c in informative if c.error_kind is not ColumnErrorKind.FREE_TEXT]
        or [c for c in numeric if not c.error][-1:]
        or [c for c in others if not c.error and count_classes(c) == 2]
        or numeric[-1:]
    )


def _has_values(column: Column) -> bool:
    return bool(column.error) or not np.isnan(column.values).all()


def _is_informative(column: Column) -> bool:
    """Return False for a column that is an identifier, mostly missing or constant."""
    if _IDENTIFIER_NAME.fullmatch(" ".join(column.name.split())):
        return False
    if column.error:
        return True
    values = column.values[~np.isnan(column.values)]
    return bool(2 * len(values) > len(column.values) and values.min() < values.max())


def _holds_dates(column: Column) -> bool:
    labels = column.labels[:20]
    return 2 * sum(bool(_DATE_OR_TIME.match(label)) for label in labels) > len(labels)


def _validate_column(column: Column, field: str) -> None:
    if _holds_dates(column) and count_classes(column) != 2:
        raise InputError(_format_date_error(column), field)
    if column.error:
        raise InputError(column.error, field)
    if not _has_values(column):
        raise InputError(f"The column “{column.name}” is empty. Choose another.", field)
    if np.isinf(column.values).any():
        raise InputError(f"The column “{column.name}” holds an infinite number.", field)


def _validate_features(features: list[Column], target: Column) -> None:
    if len(features) > MAX_FEATURES:
        raise InputError(f"A model can have at most {MAX_FEATURES:,} x columns.", "x")
    for column in features:
        _validate_column(column, "x")
        if column is target:
            raise InputError(f"“{column.name}” is both an x column and y. Choose another.", "x")
        if features.count(column) > 1:
            raise InputError(f"The x column “{column.name}” is chosen twice.", "x")


def _encode_levels(column: Column, values: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """Renumber a text column's `values` by the labels that occur in them, and return those too."""
    if not column.labels:
        return values, ()
    distinct = np.unique(values)
    if len(distinct) == 1:  # a constant feature, if other rows have another label
        distinct = np.unique(column.values[~np.isnan(column.values)])
    levels = tuple(map(column.format_value, distinct.tolist()))
    if not 2 <= len(levels) <= MAX_LEVELS:
        raise InputError(
            f"The column “{column.name}” holds text with {len(levels):,} different "
            f"label{'s' * (len(levels) > 1)}, such as “{levels[0][:40]}”. A text column of x needs "
            f"from 2 levels to the limit of {MAX_LEVELS}.",
            "x",
        )
    return np.searchsorted(distinct, values), levels


def _format_date_error(column: Column) -> str:
    return (
        f"The column “{column.name}” holds dates or times, such as “{column.labels[0][:40]}”. "
        "Convert them to numbers, such as days since the first date."
    )


def _describe_date_column(table: Table) -> str:
    return next((f" {_format_date_error(c)}" for c in table.columns if _holds_dates(c)), "")


def _describe_unused_columns(table: Table, used: list[Column]) -> Iterator[str]:
    unused = [column for column in table.columns if column not in used and _has_values(column)]
    if unused:
        names = ", ".join(f"“{column.name}”" for column in unused[:_MAX_LISTED_COLUMNS])
        remainder = len(unused) - _MAX_LISTED_COLUMNS
        yield f"Left out of x: {names}{f' and {remainder:,} more' * (remainder > 0)}."
    for column in [column for column in unused if column.error][:_MAX_LISTED_COLUMNS]:
        if column.error_kind is not ColumnErrorKind.FREE_TEXT:
            yield f"“{column.name}” was left out because it is unreadable. {column.error}"


def _describe_dropped_rows(table: Table, is_complete: np.ndarray) -> Iterator[str]:
    if count := len(is_complete) - np.count_nonzero(is_complete):
        note = f"Dropped {count:,} row{'s' * int(count > 1)} with a missing value"
        if table.row_numbers is not None:
            note += f": {describe_rows(table.row_numbers[~is_complete].tolist(), table.row_noun)}"
        yield f"{note}."


def _describe_encodings(
    features: list[Column],
    x_levels: list[tuple[str, ...]],
    target: Column,
    encoding: ClassEncoding | None,
) -> Iterator[str]:
    encoded = [pair for pair in zip(features, x_levels, strict=True) if pair[1]]
    if encoding and len(encoding.names) == 2 and encoding.names != ("0", "1"):
        encoded.append((target, encoding.names))
    for column, (first, *others) in encoded:
        if len(others) == 1:
            yield f"In “{column.name}”, “{others[0]}” is coded as 1 and “{first}” as 0."
        else:
            yield (
                f"“{column.name}” is coded as {len(others)} indicator features, one for each level "
                f"but the first, “{first}”."
            )


def _suggest_classification(target: Column) -> Iterator[str]:
    count = count_classes(target)
    if 2 < count <= min(_MAX_SUGGESTED_CLASSES, len(target.values) / 2):
        yield (
            f"“{target.name}” has only {count} different whole numbers, and is fitted as a "
            "regression. If they are classes, choose the loss log-loss for a classification."
        )
