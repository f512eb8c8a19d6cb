"""Validation of a fit's features and targets, and the split into training and held-out rows."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from gdexplorer.data.classes import check_class_count
from gdexplorer.data.expansion import Levels
from gdexplorer.data.frames import check_feature_names, is_tabular, select_frame_columns
from gdexplorer.data.selection import MAX_FEATURES, Selection
from gdexplorer.errors import InputError
from gdexplorer.formula.names import make_feature_names
from gdexplorer.problems.losses import Loss, find_loss
from gdexplorer.problems.problem import to_finite_array

_MAX_MAGNITUDE = 1e100  # sums of squares and of products stay far from overflow
_HOLDOUT_STREAM = 3  # noise and mini-batches draw streams 1 and 2 from the same seed


class Samples(NamedTuple):
    """A fit's data as arrays. The fields are those of `Selection`, which it may come from.

    `class_names` is empty unless the targets are classes whatever the loss, and `has_names` is
    false if `column_names` were generated.
    """

    x: np.ndarray
    y: np.ndarray
    column_names: tuple[str, ...]
    has_names: bool
    class_names: tuple[str, ...]
    levels: Levels = ()
    selection: Selection | None = None


def read_samples(
    x: object, y: object, names: Sequence[str] | None, positive: object, classes: bool | None
) -> Samples:
    """Read the data arguments of `Fit`. If `x` is a `Selection`, the others are ignored."""
    if not isinstance(x, Selection) and (is_tabular(x) or is_tabular(y) or positive is not None):
        label = None if positive is None else str(positive)
        x = select_frame_columns(x, y, names, label, classes)
    if isinstance(x, Selection):
        class_names = x.class_names if x.is_classification else ()
        return Samples(*_check_samples(x.x, x.y), x.x_names, True, class_names, x.x_levels, x)
    columns = to_finite_array(cast(ArrayLike, x), "x")
    columns, targets = _check_samples(columns, to_finite_array(cast(ArrayLike, y), "y").ravel())
    column_names = make_feature_names(columns.shape[1]) if names is None else names
    check_feature_names(column_names, columns.shape[1])
    class_names = ("0", "1") if is_binary(targets) else ()
    return Samples(columns, targets, tuple(map(str, column_names)), names is not None, class_names)


def requires_classes(loss: str | None, model: str) -> bool | None:
    """Return whether the loss or the model requires classes, or None if the data decides."""
    if loss:
        return find_loss(loss).is_classification
    return True if model.casefold() == "logistic" else None


def _check_samples(features: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `features` as a matrix, and `targets`, with no copy, or raise `InputError`."""
    features = features[:, None] if features.ndim == 1 else features
    if features.ndim != 2 or len(features) != len(targets) or not features.size:
        raise InputError(
            f"x needs a row for each of the {len(targets)} values of y, and at least one. "
            f"Its shape is {features.shape}.",
            "x",
        )
    if features.shape[1] > MAX_FEATURES:
        raise InputError(
            f"A model can have at most {MAX_FEATURES:,} features, and x has {features.shape[1]:,}.",
            "x",
        )
    if max(features.max(), -features.min(), targets.max(), -targets.min()) > _MAX_MAGNITUDE:
        raise InputError(
            "The data has numbers beyond 10¹⁰⁰, which are too large to square.", "data"
        )
    return features, targets


def encode_targets(y: np.ndarray, loss: Loss) -> tuple[np.ndarray, np.ndarray]:
    """Return the targets as class indexes, and the sorted classes. A regression has no classes.

    Raises
    ------
    InputError
        If `loss` is a classification loss, and does not apply to these targets.
    """
    if not loss.is_classification:
        return y, np.empty(0)
    if is_binary(y):
        return y, np.arange(2.0)
    classes, indexes = np.unique(y, return_inverse=True)
    count = len(classes)
    if count == 1 or (count > 2 and (classes % 1).any()):
        raise InputError(
            f"{loss.title} needs y to be two classes, or whole numbers for more. "
            f"It has {count:,} different value{'s' * (count > 1)}.",
            "loss",
        )
    check_class_count("y", count)
    if count > 2 and not loss.is_log_loss:
        raise InputError(
            f"{loss.title} needs y to be two classes, not {count}. Choose a positive class to "
            "separate from the rest, or use log loss.",
            "positive",
        )
    return indexes.astype(float), classes


def is_binary(y: np.ndarray) -> bool:
    """Return whether every target is 0 or 1."""
    return bool(((y == 0) | (y == 1)).all())


def draw_holdout_mask(row_count: int, fraction: float, seed: int) -> np.ndarray:
    """Return a seeded mask of held-out rows. If `fraction` > 0, each side has at least one row."""
    mask = np.zeros(row_count, dtype=bool)
    if fraction:
        if row_count < 2:
            raise InputError("Holding rows out needs at least two rows.", "holdout")
        count = min(max(round(fraction * row_count), 1), row_count - 1)
        mask[np.random.RandomState([seed, _HOLDOUT_STREAM]).permutation(row_count)[:count]] = True
    return mask
