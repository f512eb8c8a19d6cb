"""The total, mean and maximum loss of a fit's rows at one point, under any loss function."""

from dataclasses import dataclass

import numpy as np

from gdexplorer.problems.fit import Fit
from gdexplorer.problems.losses import LOSSES, Loss

_ROWS_PER_CHUNK = 1 << 16  # so that a large table is never copied whole


@dataclass(frozen=True)
class LossSummary:
    """The sum and the maximum of the losses of `row_count` rows."""

    total: float
    maximum: float
    row_count: int

    @property
    def mean(self) -> float:
        """The mean loss per row."""
        return self.total / self.row_count


def compute_row_losses(loss: Loss, h: np.ndarray, y: np.ndarray | float) -> np.ndarray:
    """Return the loss of each model output `h`, for the target `y`."""
    return loss.compute_values(h, y)


def summarize_loss(fit: Fit, loss: Loss, point: np.ndarray, held_out: bool = False) -> LossSummary:
    """Evaluate `loss`, without L2, on the training rows or the held-out rows."""
    x, y = (fit.held_out_x, fit.held_out_y) if held_out else (fit.x, fit.y)
    # A regression on the targets 0 and 1 has its decision threshold at ½, not at 0.
    threshold = 0.5 * (loss.is_classification and not fit.loss.is_classification)
    total = maximum = 0.0
    with np.errstate(all="ignore"):
        for first_row in range(0, len(y), _ROWS_PER_CHUNK):
            rows = slice(first_row, first_row + _ROWS_PER_CHUNK)
            losses = compute_row_losses(loss, fit.predict(point, x[rows]) - threshold, y[rows])
            total, maximum = total + float(losses.sum()), max(maximum, float(losses.max()))
    return LossSummary(total, maximum, len(y))


def compute_accuracy(fit: Fit, point: np.ndarray, held_out: bool = False) -> float:
    """Return the fraction of the training or held-out rows that are classified correctly."""
    return 1 - summarize_loss(fit, LOSSES["accuracy"], point, held_out).mean
