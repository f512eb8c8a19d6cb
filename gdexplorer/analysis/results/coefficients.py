"""The parameters of a linear model, by feature name."""

import numpy as np

from gdexplorer.data.expansion import make_names_unique
from gdexplorer.problems.fit import Fit

INTERCEPT_NAME = "intercept"

Coefficients = dict[str, float] | dict[str, dict[str, float]]


def tabulate_coefficients(fit: Fit, point: np.ndarray) -> tuple[tuple[str, ...], np.ndarray]:
    """Return the terms of a linear model, and their coefficients in the data's units.

    `point` is in working units. The matrix has a row for each output, and the intercept first.
    """
    names = make_names_unique([*fit.feature_names, INTERCEPT_NAME])
    return (names[-1], *names[:-1]), np.reshape(fit.to_original_units(point), (-1, len(names)))


def get_coefficients(fit: Fit, point: np.ndarray) -> Coefficients | None:
    """Return the coefficients by name, nested by class for a softmax, or None unless linear."""
    if not fit.model.is_linear:
        return None
    names, matrix = tabulate_coefficients(fit, point)
    rows = [dict(zip(names, row, strict=True)) for row in matrix.tolist()]
    return dict(zip(fit.class_names, rows, strict=True)) if fit.is_multiclass else rows[0]
