"""Detection of class columns, and their encoding as class indexes."""

from dataclasses import dataclass

import numpy as np

from gdexplorer.data.table import Column, normalize_name
from gdexplorer.errors import InputError, make_unknown_name_error

MAX_CLASSES = 100
_MAX_EVIDENT_CLASSES = 30  # a column of more whole numbers holds classes only on request


@dataclass(frozen=True)
class ClassEncoding:
    """The name of each class and its value in the column, by index. Of two, index 1 is positive."""

    names: tuple[str, ...]
    values: tuple[float, ...]

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Return the class index of each of the column's `values`, as a float."""
        is_binary = len(self.values) == 2
        indexes = values == self.values[1] if is_binary else np.searchsorted(self.values, values)
        return np.asarray(indexes, dtype=float)


def find_class_encoding(
    column: Column, values: np.ndarray, positive: str | None, requires_classes: bool | None
) -> ClassEncoding | None:
    """Return the encoding of a target column as class indexes, or None for a regression target.

    Parameters
    ----------
    values
        The column's values in the rows that are used.
    positive
        The name of a class to encode as 1, with all others as 0. By default, the classes are
        numbered in sorted order.
    requires_classes
        True for a classification loss, False for a regression loss, and None to infer the task.

    Raises
    ------
    InputError
        If classes are required and the column is continuous or has one class or too many, or if
        `positive` is unknown or is needed to fit three or more labels under a regression loss.
    """
    is_requested = requires_classes or positive is not None
    if not (is_requested or column.labels or _is_binary(values, requires_classes)):
        return None
    distinct = np.unique(values).tolist()
    if _is_continuous(column, distinct):
        raise InputError(
            f"“{column.name}” is continuous, with {len(distinct):,} different values, but "
            f"classification needs text or whole numbers, up to the limit of {MAX_CLASSES} "
            "classes. Choose another y, or a loss such as mse.",
            "y",
        )
    if len(distinct) == 1:
        name = column.format_value(distinct[0])
        raise InputError(f"“{column.name}” has only one class, “{name}”. It needs two.", "y")
    if positive is None and len(distinct) > 2 and requires_classes is not False:
        check_class_count(f"“{column.name}”", len(distinct))
        return ClassEncoding(tuple(map(column.format_value, distinct)), tuple(distinct))
    positive_value = _choose_positive_value(column, distinct, positive)
    negative_value = next(value for value in distinct if value != positive_value)
    name = column.format_value(positive_value)
    negative_name = column.format_value(negative_value) if len(distinct) == 2 else f"not {name}"
    return ClassEncoding((negative_name, name), (negative_value, positive_value))


def check_class_count(target_name: str, count: int) -> None:
    """Raise `InputError` if `count` exceeds `MAX_CLASSES`."""
    if count > MAX_CLASSES:
        raise InputError(
            f"{target_name} has {count:,} classes, and the limit is {MAX_CLASSES}. Choose another "
            "y, or a positive class to separate from the rest.",
            "y",
        )


def list_class_names(column: Column) -> list[str]:
    """Return the sorted class names: none if `column` is continuous or has too many values."""
    return list(map(column.format_value, _list_class_values(column)))


def count_classes(column: Column) -> int:
    """Return the number of classes: 0 if `column` is continuous or has too many values."""
    return len(_list_class_values(column))


def has_class(column: Column, name: str) -> bool:
    """Return whether `column` holds classes, one of which is called `name`."""
    return _find_class_value(column, _list_class_values(column), name) is not None


def _list_class_values(column: Column) -> list[float]:
    values = column.values[~np.isnan(column.values)]
    limit = MAX_CLASSES if column.labels else _MAX_EVIDENT_CLASSES
    if len(np.unique(values[:1000])) > limit:  # avoids sorting a large continuous column
        return []
    distinct: list[float] = np.unique(values).tolist()
    return [] if len(distinct) > limit or _is_continuous(column, distinct) else distinct


def _is_binary(values: np.ndarray, requires_classes: bool | None) -> bool:
    low, high = float(values.min()), float(values.max())
    if low == high or not ((values == low) | (values == high)).all():
        return False
    if requires_classes is False:
        return (low, high) == (0, 1)  # any other pair would be changed by the encoding
    return (low, high) in ((0, 1), (-1, 1)) or (
        len(values) > 3 and low.is_integer() and high.is_integer()
    )


def _is_continuous(column: Column, distinct: list[float]) -> bool:
    if column.labels or len(distinct) <= 2:
        return False
    return len(distinct) > MAX_CLASSES or not all(value.is_integer() for value in distinct)


def _choose_positive_value(column: Column, distinct: list[float], positive: str | None) -> float:
    names = list(map(column.format_value, distinct[: MAX_CLASSES + 1]))
    if positive is not None:
        if (value := _find_class_value(column, distinct, positive)) is None:
            raise make_unknown_name_error("class", positive, names, "positive")
        return value
    if len(distinct) > 2:
        examples = ", ".join(names[:10]) + (", …" if len(distinct) > 10 else "")
        raise InputError(
            f"“{column.name}” has {len(distinct):,} classes: {examples}. "
            "Choose a positive class to separate from the rest, or use log loss.",
            "positive",
        )
    return distinct[-1]


def _find_class_value(column: Column, distinct: list[float], name: str) -> float | None:
    if column.labels:
        key = normalize_name(name)
        return next((v for v in distinct if normalize_name(column.format_value(v)) == key), None)
    try:
        number = float(name.replace("−", "-"))
    except ValueError:
        return None
    return number if number in distinct else None
