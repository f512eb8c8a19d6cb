"""R², RMSE, accuracy and the confusion matrix of a model, on its training and held-out rows."""

import math
from typing import NotRequired, TypedDict

import numpy as np

from gdexplorer.problems.fit import Fit


class RowMetrics(TypedDict):
    """The metrics of one set of rows. One that is undefined is None.

    Attributes
    ----------
    r2, rmse
        Under a regression loss: 1 − Σ(h − y)² / Σ(y − ȳ)² with the mean ȳ of these rows, and the
        root of the mean squared error.
    accuracy, confusion_matrix
        If the targets are classes: the fraction classified correctly, and the count of rows by
        actual class (row) and predicted class (column).
    """

    row_count: int
    r2: NotRequired[float | None]
    rmse: NotRequired[float | None]
    accuracy: NotRequired[float | None]
    confusion_matrix: NotRequired[list[list[int]] | None]


class Metrics(TypedDict):
    """The metrics of the training rows, and of the held-out rows if there are any."""

    training: RowMetrics
    held_out: RowMetrics | None


def compute_metrics(fit: Fit, point: np.ndarray) -> Metrics:
    """Evaluate the model at `point`, which is in working units."""
    training, held_out = _evaluate_rows(fit, point, fit.x, fit.y), None
    if fit.has_held_out_rows:
        held_out = _evaluate_rows(fit, point, fit.held_out_x, fit.held_out_y)
    return Metrics(training=training, held_out=held_out)


def _evaluate_rows(fit: Fit, point: np.ndarray, x: np.ndarray, y: np.ndarray) -> RowMetrics:
    metrics = RowMetrics(row_count=len(y))
    with np.errstate(all="ignore"):
        outputs = fit.predict(point, x)
        if not fit.loss.is_classification:
            squared_error = float(np.mean((outputs - y) ** 2))
            r2 = float(1 - squared_error / y.var()) if np.ptp(y) else math.nan
            metrics["r2"] = r2 if math.isfinite(r2) else None
            metrics["rmse"] = math.sqrt(squared_error) if math.isfinite(squared_error) else None
        if count := len(fit.class_names):
            metrics["accuracy"] = metrics["confusion_matrix"] = None
            if np.isfinite(point).all() and not np.isnan(outputs).any():
                cells = y.astype(np.int64) * count + fit.classify_outputs(outputs)
                matrix = np.bincount(cells, minlength=count**2).reshape(count, count)
                metrics["accuracy"] = float(matrix.trace() / len(y))
                metrics["confusion_matrix"] = matrix.tolist()
    return metrics
