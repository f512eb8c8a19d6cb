"""How well a model fits its training rows and its held-out rows, at one point."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gdexplorer.problems.fit import Fit

_LEARNED_ACCURACY, _LEARNED_R2 = 0.95, 0.95
_MAX_ERROR_RATIO = 0.25  # to the errors of always predicting the commonest class
_MAX_NEIGHBOR_ROWS = 1_000
_NEIGHBOR_COUNT = 4
_MIN_CORRELATION = 0.4  # the neighbors then explain 16% of a residual's variance
_NOISE_CORRELATION = 0.15
_MAX_TESTABLE_FEATURES = 3
_MAX_UNEXPLAINED = 0.6  # of a constant prediction's loss
_MIN_Z_SCORE = 4.5  # r·√n; neighbors are mutual, so under pure noise its deviation is about 1.3


@dataclass(frozen=True, eq=False)
class FitQuality:
    """The predictions of `fit` at `point` for the rows `x`, against their targets `y`.

    Losses have no penalty, and are on the scale of the training objective.
    """

    fit: Fit
    point: np.ndarray
    x: np.ndarray
    y: np.ndarray

    @staticmethod
    def from_training_rows(fit: Fit, point: np.ndarray) -> "FitQuality":
        """Measure the training rows."""
        return FitQuality(fit, point, fit.x, fit.y)

    @staticmethod
    def from_held_out_rows(fit: Fit, point: np.ndarray) -> "FitQuality | None":
        """Measure the held-out rows, if there are any."""
        if not fit.has_held_out_rows:
            return None
        return FitQuality(fit, point, fit.held_out_x, fit.held_out_y)

    @cached_property
    def loss(self) -> float:
        """The model's loss."""
        return self._compute_loss(self._outputs)

    @cached_property
    def baseline_loss(self) -> float:
        """The loss of predicting the training rows' mean, or their class frequencies."""
        fit = self.fit
        if not fit.loss.is_classification:
            return self._compute_loss(np.full(len(self.y), fit.y.mean()))
        logits = np.log(np.bincount(fit.y.astype(int), minlength=fit.class_count) + 0.5)
        output = logits if fit.is_multiclass else (logits[1] - logits[0]) * fit.loss.is_log_loss
        return self._compute_loss(np.broadcast_to(output, self._outputs.shape))

    @cached_property
    def accuracy(self) -> float | None:
        """The fraction of the rows that are classified correctly, if the targets are classes."""
        if not (self.fit.has_binary_targets or self.fit.is_multiclass):
            return None
        return float(np.mean(self.fit.classify_outputs(self._outputs) == self.y))

    @cached_property
    def r2(self) -> float:
        """The coefficient of determination of a regression."""
        return float(1 - np.mean((self._outputs - self.y) ** 2) / self.y.var())

    @property
    def is_learned(self) -> bool:
        """Whether the model is accurate, or explains much and leaves only noise."""
        if self.is_accurate:
            return True
        # With many features, even the nearest rows are too far apart to reveal a pattern.
        is_testable = self.can_show_pattern and self.x.shape[1] <= _MAX_TESTABLE_FEATURES
        explains_much = self.loss < _MAX_UNEXPLAINED * self.baseline_loss
        return is_testable and explains_much and self._correlation < _NOISE_CORRELATION

    @property
    def is_accurate(self) -> bool:
        """Whether the accuracy, or else R², is at least 95%, and far above a constant's."""
        if self.accuracy is None:
            return self.r2 >= _LEARNED_R2
        majority_error = 1 - np.bincount(self.y.astype(int)).max() / len(self.y)
        is_better = 1 - self.accuracy <= _MAX_ERROR_RATIO * majority_error
        return bool(self.accuracy >= _LEARNED_ACCURACY and is_better)

    @property
    def can_show_pattern(self) -> bool:
        """Whether there are enough rows for `has_residual_pattern` ever to hold."""
        return len(self.y) > _MIN_Z_SCORE**2

    @property
    def has_residual_pattern(self) -> bool:
        """Whether neighboring rows have correlated residuals, which noise does not give."""
        threshold = _MIN_Z_SCORE / min(len(self.y), _MAX_NEIGHBOR_ROWS) ** 0.5
        return self.can_show_pattern and self._correlation > max(_MIN_CORRELATION, threshold)

    @cached_property
    def _correlation(self) -> float:
        """The correlation of each residual with the mean of its neighbors' (after Moran, 1950)."""
        rows = sample_row_indexes(len(self.y), _MAX_NEIGHBOR_ROWS)
        x, y, fit = self.x[rows], self.y[rows], self.fit
        if fit.loss.is_classification:
            targets = y[:, None] == np.arange(fit.class_count)
            residuals = targets - fit.predict_probabilities(self.point, x)
        else:
            residuals = (y - self._outputs[rows])[:, None]
        residuals = residuals - residuals.mean(axis=0)
        features = fit.standardization.apply(x)
        distances = (features**2).sum(axis=1) - 2 * features @ features.T  # less a row's constant
        np.fill_diagonal(distances, np.inf)
        neighbors = np.argpartition(distances, _NEIGHBOR_COUNT, axis=1)[:, :_NEIGHBOR_COUNT]
        predicted = residuals[neighbors].mean(axis=1)
        norms = np.linalg.norm(residuals) * np.linalg.norm(predicted)
        return float(np.sum(residuals * predicted) / norms)

    @cached_property
    def _outputs(self) -> np.ndarray:
        return self.fit.predict(self.point, self.x)

    def _compute_loss(self, outputs: np.ndarray) -> float:
        fit = self.fit
        return float(
            fit.row_weight * fit.row_count * fit.loss.compute_values(outputs, self.y).mean()
        )


def sample_row_indexes(row_count: int, max_count: int) -> np.ndarray:
    """Return at most `max_count` evenly spaced indexes."""
    return np.linspace(0, row_count - 1, min(row_count, max_count)).round().astype(int)
