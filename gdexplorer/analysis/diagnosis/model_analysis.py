"""Evidence from a fit's model: saturated or redundant parameters, and degenerate hidden units."""

from dataclasses import dataclass

import numpy as np

from gdexplorer.analysis.diagnosis.local_analysis import LocalAnalysis
from gdexplorer.analysis.diagnosis.outcome import Cause
from gdexplorer.analysis.diagnosis.statistics import TrajectoryStatistics
from gdexplorer.formula.differentiate import build_gradient
from gdexplorer.formula.tree import make_symbol
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.losses import compute_margins

_MAX_ROWS = 2000
_EFFECT_RTOL = 1e-7  # about √ε: a smaller effect on the predictions is lost in the loss's rounding
_NEARBY_PERTURBATION = 0.02
_CONSTANT_RTOL = 1e-6  # of the targets' range
_CONFIDENT_LOGIT = 3.0  # a row with this margin has a probability of 95% for its own class
_EQUAL_LOGIT_ATOL = 0.1
_STUCK_LOSS_FRACTION = 0.95  # of the loss, held by the rows that are not told apart
_MAX_LATE_DECREASE = 0.05  # over the second half, of the loss and of its whole decrease


@dataclass(frozen=True)
class JacobianAnalysis:
    """The rank of the predictions' Jacobian near a point, compared with its rank elsewhere.

    Attributes
    ----------
    is_saturated
        The rank is lower here than elsewhere, as when `exp(-k*x)` has underflowed.
    is_redundant
        The rank is deficient here. Without saturation it is so everywhere, as for `a*b*x`.
    inactive_parameters
        The names of the parameters that have no effect here, but have one elsewhere.
    """

    is_saturated: bool
    is_redundant: bool
    inactive_parameters: tuple[str, ...] = ()


def analyze_jacobian(fit: Fit, run: TrajectoryStatistics) -> JacobianAnalysis:
    """Compare the Jacobian near the last iterate with that at the start and at generic points."""
    x, dimension = run.x, len(run.x)
    derivatives = build_gradient(
        fit.model.prediction, [make_symbol(name) for name in fit.variables]
    )
    rows = _sample_rows(fit)
    threshold = _EFFECT_RTOL * (1.0 if fit.loss.is_classification else fit.y.std() or abs(fit.y[0]))

    def compute_jacobian(point: np.ndarray) -> np.ndarray:
        columns = np.array(fit.evaluate_per_row(derivatives, point, rows))
        return np.where(np.isfinite(columns), columns, 0.0)

    def compute_rank(jacobian: np.ndarray, scales: np.ndarray) -> tuple[int, np.ndarray]:
        sizes = np.abs(jacobian).max(axis=1)
        is_active = sizes * scales > threshold
        if not is_active.any():
            return 0, is_active
        singular_values = np.linalg.svd(
            jacobian[is_active] / sizes[is_active, None], compute_uv=False
        )
        return int((singular_values > _EFFECT_RTOL * singular_values[0]).sum()), is_active

    # A small perturbation restores a rank that is lost only by coincidence, as at a saddle.
    uneven = np.cos(np.arange(1, dimension + 1) ** 2)
    nearby = compute_jacobian(x + _NEARBY_PERTURBATION * uneven * np.where(x != 0, x, run.scales))
    generic_points = [
        run.start,
        *np.outer(10.0 ** -np.arange(1, 9), x),
        *(x * np.where(np.eye(dimension), 1e-2, 1)),
        *(x * np.where(np.eye(dimension), 1e2, 1)),
        *np.outer(10.0 ** -np.arange(4), 1 + uneven / 4),
    ]
    for point in generic_points:
        scales = np.maximum(np.abs(x), np.abs(point))
        rank, is_active = compute_rank(nearby, scales)
        generic_rank, is_active_elsewhere = compute_rank(compute_jacobian(point), scales)
        if rank < generic_rank:
            inactive = np.flatnonzero(is_active_elsewhere & ~is_active)
            return JacobianAnalysis(True, True, tuple(fit.variables[index] for index in inactive))
    return JacobianAnalysis(False, compute_rank(nearby, np.full(dimension, np.inf))[0] < dimension)


def has_identical_units(fit: Fit, point: np.ndarray) -> bool:
    """Return whether a hidden layer has two units with equal weights, or has only zero weights."""
    for layer in fit.model.layers[:-1]:
        weights = layer.get_matrix(point)
        if not weights.any() or len(np.unique(weights, axis=0)) < layer.unit_count:
            return True
    return False


def has_constant_predictions(fit: Fit, point: np.ndarray) -> bool:
    """Return whether a network predicts the same value for every row, though the targets differ."""
    if not fit.model.is_network:
        return False
    variation = np.ptp(fit.predict(point, _sample_rows(fit)), axis=0).max()
    return bool(variation < _CONSTANT_RTOL * np.ptp(fit.y))


def classify_network_plateau(fit: Fit, local: LocalAnalysis) -> Cause | None:
    """Return the cause if a network's loss has leveled off for a reason found in its units."""
    run = local.run
    late_decrease = run.late_window.values[0] - run.value
    reference = min(run.value, run.initial_value - run.value)
    if not run.has_improved or abs(late_decrease) > _MAX_LATE_DECREASE * reference:
        return None
    has_learned = run.value < _STUCK_LOSS_FRACTION * local.baseline_loss
    if not has_learned and has_identical_units(fit, run.x):
        return Cause.SYMMETRY
    if fit.loss.is_log_loss and count_indistinguishable_rows(fit, run.x):
        return Cause.INDISTINGUISHABLE_ROWS
    return None


def count_indistinguishable_rows(fit: Fit, point: np.ndarray) -> int:
    """Return the number of rows that hold a classifier's log loss at a plateau, or else 0.

    They are rows of both classes that get one prediction, when all the other rows are classified
    with confidence. Two such rows of XOR give a loss of ln(2)/2.
    """
    logits = fit.predict(point, fit.x)
    is_stuck = compute_margins(logits, fit.y) < _CONFIDENT_LOGIT
    losses = fit.loss.compute_values(logits, fit.y)
    if is_stuck.all() or len(np.unique(fit.y[is_stuck])) < 2:
        return 0
    is_one_prediction = np.ptp(logits[is_stuck], axis=0).max() <= _EQUAL_LOGIT_ATOL
    holds_the_loss = losses[is_stuck].sum() >= _STUCK_LOSS_FRACTION * losses.sum()
    has_distinct_inputs = np.ptp(fit.x[is_stuck], axis=0).any()  # or else no model could do better
    return (
        int(is_stuck.sum()) if is_one_prediction and holds_the_loss and has_distinct_inputs else 0
    )


def _sample_rows(fit: Fit) -> np.ndarray:
    return fit.x[:: -(-len(fit.x) // _MAX_ROWS)]
