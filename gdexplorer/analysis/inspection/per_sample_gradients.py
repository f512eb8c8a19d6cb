"""Each row's prediction, error and contribution to the gradient of a fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gdexplorer.engine.trajectory import StepRecord
from gdexplorer.formula.differentiate import build_gradient
from gdexplorer.formula.primitives import sigmoid
from gdexplorer.formula.tree import Node, make_symbol
from gdexplorer.problems.fit import Fit


@dataclass(frozen=True)
class SampleRows:
    """Consecutive rows of a step's batch. Each array has an entry per row."""

    row_numbers: np.ndarray  # from 1, counting held-out rows too
    inputs: np.ndarray  # after the feature transforms
    targets: np.ndarray
    predictions: np.ndarray
    errors: np.ndarray
    contributions: np.ndarray  # a column for each requested variable


class PerSampleGradients:
    """The gradient of one step, broken down by row, for the `variables` with these indices.

    The rows' contributions and `extra_terms` (L2 and noise) add up to `total`. Rows are computed on
    request, so the cost does not depend on the size of the table.
    """

    def __init__(self, fit: Fit, step: StepRecord, variables: Sequence[int]) -> None:
        self.fit, self.variables, self._point = fit, list(variables), step.x
        self.batch = None if step.batch is None else np.sort(step.batch)
        self.row_count = fit.row_count if self.batch is None else len(self.batch)
        self.total = step.gradient[self.variables]
        self.predicts_probabilities = fit.loss.is_log_loss
        self._names = tuple(fit.variables[index] for index in variables)
        self._table_rows = np.flatnonzero(~fit.is_held_out) if fit.has_held_out_rows else None

        self.extra_terms: dict[str, np.ndarray] = {}
        if fit.l2:
            self.extra_terms["L2"] = (2 * fit.l2 * fit.model.penalty_mask * step.x)[self.variables]
        if step.noise is not None:
            self.extra_terms["Noise"] = step.noise[self.variables]

    def compute_rows(self, first: int, stop: int) -> SampleRows:
        """Compute the rows `first:stop` of the batch."""
        fit, positions = self.fit, np.arange(first, min(stop, self.row_count))
        rows = positions if self.batch is None else self.batch[positions]
        x, y = fit.x[rows], fit.y[rows]
        if fit.is_multiclass:  # the probability of the row's own class, whose target is 1
            probabilities = fit.predict_probabilities(self._point, x)
            predictions = probabilities[np.arange(len(y)), y.astype(int)]
            errors = predictions - 1
        else:
            outputs = fit.predict(self._point, x)
            predictions = sigmoid(outputs) if self.predicts_probabilities else outputs
            is_score = fit.loss.is_classification and not self.predicts_probabilities
            errors = (outputs > 0 if is_score else predictions) - y
        partials = self._compute_partials(x, y)
        return SampleRows(
            row_numbers=1 + (rows if self._table_rows is None else self._table_rows[rows]),
            inputs=fit.transform_features(x),
            targets=y,
            predictions=predictions,
            errors=errors,
            contributions=np.column_stack(partials) / (1 if fit.sum else self.row_count),
        )

    def _compute_partials(self, x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
        fit, point = self.fit, self._point
        if not fit.model.is_dense:
            return fit.evaluate_per_row(_build_partials(fit.row_loss, self._names), point, x, y)
        values, deltas = fit.compute_layers(point, x), fit.backpropagate(point, x, y)
        with np.errstate(all="ignore"):
            return [
                deltas[layer][:, unit] * (1 if source is None else values[layer].inputs[:, source])
                for layer, unit, source in map(fit.model.locate_parameter, self.variables)
            ]


@lru_cache(maxsize=16)
def _build_partials(formula: Node, names: tuple[str, ...]) -> tuple[Node, ...]:
    return build_gradient(formula, [make_symbol(name) for name in names])
