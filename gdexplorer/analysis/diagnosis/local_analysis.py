"""Tests of whether a stationary point lies within tolerance of a run's last iterate."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gdexplorer.analysis.curvature import (
    ROUNDING_RTOL,
    QuadraticModel,
    compute_curvature,
    compute_norm,
    subsample_for_hessian,
)
from gdexplorer.analysis.diagnosis.nnls import find_minimum_norm_point
from gdexplorer.analysis.diagnosis.statistics import TrajectoryStatistics
from gdexplorer.analysis.point_classifier import PointKind, classify_by_curvature, get_directions

CONVERGENCE_RTOL = 1e-6
"""The distance left to a minimum, as a fraction of the distance traveled, that counts as zero."""

_STOPPED_RTOL = 1e-3  # the same for a run that stopped by itself, and can get no closer
_LOOSE_RTOL = 0.02  # the same at most, under a loose tolerance or decayed noise
_TOLERANCE_FACTOR = 20  # a rate of 0.95 per step leaves 20 times the last step to go
_POSITION_RTOL = {False: 1e-13, True: 1e-9}  # of |x| itself, by whether the run has stopped
_LOSS_RTOL = 1e-5  # a fit's loss must also be this close to the minimum's, however far it came
_MIN_LOSS_SCALE = 1e-8  # of the baseline loss, for a run that starts at an exact fit
_FLAT_LOSS_RTOL = 1e-10  # a fit that stopped this close to a stationary loss is there
_NOISE_LOSS_RTOL = 1e-3  # of the whole decrease, once the noise has decayed
_SLOW_STEP_FACTOR = 10  # a last step within this many tolerances is not passing through
_MAX_REFINEMENTS = 8
_MIN_PROBE_FRACTION = 1e-6  # of a variable's scale, so that the probe does not underflow with x
_UNSCALED_PROBE = 1e-30  # for a variable that was always 0, whose scale is unknown
_KINK_RADII = (1e-6, 1e-3, 1.0)  # in tolerances
_KINK_MISFIT = 0.1  # of the gradient change that the Hessian predicts
_MIN_GRADIENT_JUMP = 1e-3  # of the gradient
_MIN_JUMP_RATIO = 0.15  # at a quarter of the distance, a smooth misfit is 1/16 or less
_SUBGRADIENT_RTOL = 1e-5  # of the gradient
_MAX_KINK_DIMENSION = 200  # the hull test takes O(n⁴) operations


@dataclass(frozen=True)
class StationaryPoint:
    """A stationary point within tolerance of the last iterate.

    Attributes
    ----------
    model
        The quadratic model at the best estimate of the point.
    kind
        The result of the second-derivative test; NOT_CRITICAL if that did not decide.
    position_error
        How far the estimate may be from the point, as a fraction of the run's `scales`.
    is_kink
        Whether the point is stationary only in the sense that 0 is a subgradient.
    """

    model: QuadraticModel
    kind: PointKind = PointKind.NOT_CRITICAL
    position_error: float = 0.0
    is_kink: bool = False


class LocalAnalysis:
    """The objective around a run's last finite iterate. No test depends on a variable's unit."""

    def __init__(self, run: TrajectoryStatistics) -> None:
        self.run, self.problem, self.fit = run, run.problem, run.problem.fit
        self.requested_rtol = min(
            max(_TOLERANCE_FACTOR * run.tolerance, CONVERGENCE_RTOL), _LOOSE_RTOL
        )
        if not run.has_stopped or run.has_decayed:
            self.requested_rtol = self.rtol = CONVERGENCE_RTOL
        else:
            self.rtol = max(self.requested_rtol, _STOPPED_RTOL)
        # A run that only got worse earns no tolerance from the distance that it traveled.
        self.has_traveled = run.has_improved or (run.has_moved and run.optimizer.uses_line_search)

    @cached_property
    def model(self) -> QuadraticModel:
        """The quadratic model at the last iterate."""
        run = self.run
        return QuadraticModel.from_curvature(
            run.x, run.gradient, run.curvature, self._residual_norm
        )

    @cached_property
    def baseline_loss(self) -> float:
        """A fit's loss for a constant prediction: the scale against which a loss is negligible."""
        if self.fit is None or not np.ptp(self.fit.y):
            return abs(self.run.initial_value)
        fit, y, loss = self.fit, self.fit.y, self.fit.loss
        shape = (len(y), fit.class_count) if fit.is_multiclass else len(y)
        outputs = np.broadcast_to(0.0 if loss.is_classification else y.mean(), shape)
        return float(fit.row_weight * np.sum(loss.compute_values(outputs, y)))

    @cached_property
    def loss_tolerance(self) -> float:
        """How far a fit's loss may be above a stationary value. It is ∞ for a function."""
        if self.fit is None:
            return np.inf
        baseline, rtol = self.baseline_loss, self.requested_rtol
        scale = min(max(self.run.initial_value, _MIN_LOSS_SCALE * baseline), baseline)
        return max(_LOSS_RTOL, rtol) * self.run.value + rtol**2 * scale

    @cached_property
    def is_passing_through(self) -> bool:
        """Whether momentum or noise will carry the iterate on, whatever the gradient here."""
        run = self.run
        is_driven = run.is_stochastic or run.has_momentum
        return bool(is_driven and not self._is_slow and run.gradient_norms[max(run.steps - 1, 0)])

    @cached_property
    def stationary_point(self) -> StationaryPoint | None:
        """The stationary point within tolerance of the last iterate, if one is found."""
        run, model = self.run, self.model
        if not run.gradient.any() or self.is_within_tolerance(model, self.rtol):
            point = self._refine(model)
            if point.kind or not run.gradient.any() or not self.is_near_kink:
                return point
        elif run.has_stopped and self._is_flat_to_rounding:
            point = StationaryPoint(model, self._classify(model))
            # A line search compares values, so it cannot resolve what their rounding hides.
            if self.fit or run.optimizer.is_monotone or not point.kind:
                return point
        may_be_on_kink = self._is_slow or not (run.period or self.problem.is_smooth)
        if may_be_on_kink and len(run.x) <= _MAX_KINK_DIMENSION and self.is_near_kink:
            for radius in self._radius * np.array(_KINK_RADII):
                if self._has_zero_subgradient(radius):
                    return StationaryPoint(model, position_error=radius, is_kink=True)
        return None

    @cached_property
    def is_near_kink(self) -> bool:
        """Whether the gradient jumps within tolerance, by more than the Hessian explains."""
        run = self.run
        if self.fit and self.problem.is_smooth:
            return False
        offsets = self._radius * run.scales * get_directions(len(run.x))[-16:]
        predicted = self.problem.compute_hessian_vector_products(run.x, offsets)
        misfits = [
            self.problem.compute_gradients(run.x + factor * offsets)
            - run.gradient
            - factor * predicted
            for factor in (1, 4)
        ]
        jump, outer_jump, smooth_change, size = (
            np.fmax.reduce(np.abs(terms * run.scales), axis=None, initial=0.0)
            for terms in (*misfits, predicted, run.gradient)
        )
        is_unexplained = jump > max(_KINK_MISFIT * smooth_change, _MIN_GRADIENT_JUMP * size)
        return bool(is_unexplained and jump > _MIN_JUMP_RATIO * outer_jump)

    @property
    def has_noise_decayed_at_minimum(self) -> bool:
        """Whether a stochastic run, which never stops, is as close as its decayed step allows."""
        run, model = self.run, self.model
        return bool(
            run.is_stochastic
            and run.has_decayed
            and self._is_negligible(model.newton_step, _LOOSE_RTOL)
            and model.predicted_decrease <= _NOISE_LOSS_RTOL * (run.initial_value - run.value)
            and self._classify(model) == PointKind.MINIMUM
        )

    @property
    def _residual_norm(self) -> float:
        return float(np.sqrt(self.run.value)) if self.fit else 0.0

    @property
    def _radius(self) -> float:
        """The tolerance, as a fraction of the run's `scales`."""
        run = self.run
        position_rtol = _POSITION_RTOL[run.has_stopped] * np.abs(run.x / run.scales).max()
        return float(max(self.rtol * self.has_traveled, position_rtol))

    @cached_property
    def _is_slow(self) -> bool:
        run = self.run
        return run.has_stopped or self._is_negligible(run.last_step, _SLOW_STEP_FACTOR * self.rtol)

    @property
    def _is_flat_to_rounding(self) -> bool:
        """Whether the decrease that is left is too small to measure, whatever its distance."""
        run, model = self.run, self.model
        linear_terms = np.abs(run.gradient * run.scales)[model.weights == 0]
        decrease = model.predicted_decrease + linear_terms.sum()
        rtol = _FLAT_LOSS_RTOL if self.fit else 4 * ROUNDING_RTOL
        return bool(decrease <= rtol * abs(run.value))

    def is_within_tolerance(self, model: QuadraticModel, rtol: float) -> bool:
        """Return whether the stationary point of `model` is close to the last iterate."""
        step = model.point - self.run.x + model.newton_step
        is_close_in_loss = not model.predicted_decrease > self.loss_tolerance * (rtol / self.rtol)
        return is_close_in_loss and self._is_negligible(step, rtol)

    def _is_negligible(self, step: np.ndarray, rtol: float) -> bool:
        """Return whether `step` is at most `rtol` of the displacement, in two unit-free norms.

        One weights each variable by its curvature. The other weights it by its magnitude, so that
        a variable with little effect on the value must have arrived too.
        """
        run, weights = self.run, np.nan_to_num(self.model.weights, posinf=0.0)
        step = np.where(np.abs(step) <= _POSITION_RTOL[run.has_stopped] * np.abs(run.x), 0.0, step)
        if not (step.any() and self.has_traveled and np.isfinite(step).all()):
            return not step.any()
        bound = rtol * compute_norm(weights * run.displacement)
        if compute_norm(weights * step) > bound:
            return False
        # A variable whose optimum is 0 may have only rounding error for a magnitude.
        is_relevant = (np.abs(weights * step) > CONVERGENCE_RTOL * bound) | (weights == 0)
        relative_step = np.where(is_relevant & (step != 0), step / run.magnitudes, 0.0)
        return bool(np.abs(relative_step).max() <= rtol * run.relative_displacement)

    def _classify(self, model: QuadraticModel) -> PointKind:
        if self.problem.is_convex and model.is_positive_definite:
            return PointKind.MINIMUM
        run = self.run
        scales = np.clip(np.abs(run.x), _MIN_PROBE_FRACTION * run.scales, run.scales)
        scales = np.where(run.magnitudes > 0, scales, _UNSCALED_PROBE)
        return PointKind(
            int(classify_by_curvature(subsample_for_hessian(self.problem), model, scales))
        )

    def _refine(self, model: QuadraticModel) -> StationaryPoint:
        """Take Newton steps within tolerance until the second-derivative test decides.

        An ill-conditioned Hessian can be indefinite at a tiny distance from a minimum.
        """
        for _ in range(_MAX_REFINEMENTS):
            if kind := self._classify(model):
                return StationaryPoint(model, kind)
            point = model.point + model.newton_step
            if (
                self.problem.is_convex
                or not np.isfinite(point).all()
                or (point == model.point).all()
            ):
                break
            gradient = self.problem.compute_gradients(point)
            curvature = compute_curvature(self.problem, point)
            refined = QuadraticModel.from_curvature(point, gradient, curvature, self._residual_norm)
            if not self.is_within_tolerance(refined, self.rtol):
                break
            model = refined
        error = np.abs(np.nan_to_num(model.newton_step) / self.run.scales).max()
        return StationaryPoint(model, position_error=float(min(2 * error, self.rtol)))

    def _has_zero_subgradient(self, radius: float) -> bool:
        """Return whether the gradients within `radius` have 0 in their hull (Goldstein, 1977)."""
        run = self.run
        size = np.abs(run.gradient * run.scales).max()
        if self.fit and radius * size > _SLOW_STEP_FACTOR * self.rtol * (
            run.value + self.baseline_loss
        ):
            return False
        sampled = [run.gradient * run.scales / size]

        def sample_gradients(directions: np.ndarray) -> None:
            gradients = self.problem.compute_gradients(run.x + radius * run.scales * directions)
            sampled.extend(gradients[np.isfinite(gradients).all(axis=1)] * run.scales / size)

        def select_gradient(direction: np.ndarray) -> np.ndarray:
            if direction.any():
                sample_gradients(-direction[None] / compute_norm(direction))
            return np.asarray(sampled[np.argmin(sampled @ direction)])

        sample_gradients(get_directions(len(run.x))[-16:])
        nearest = find_minimum_norm_point(len(run.x), select_gradient)
        return compute_norm(nearest) < _SUBGRADIENT_RTOL
