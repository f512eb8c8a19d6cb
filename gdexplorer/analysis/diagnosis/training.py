"""What training did to a model, beyond where the optimizer ended: one finding, from measurements.

A finding is independent of the outcome. A polynomial can converge and overfit, and a network can
learn its data although its loss has no minimum.
"""

from enum import StrEnum
from functools import cached_property

import numpy as np

from gdexplorer.analysis.diagnosis.fit_quality import FitQuality, sample_row_indexes
from gdexplorer.analysis.diagnosis.outcome import Cause, Outcome
from gdexplorer.analysis.diagnosis.statistics import TrajectoryStatistics
from gdexplorer.analysis.inspection.layer_statistics import (
    LayerStatistics,
    compute_layer_statistics,
)
from gdexplorer.problems.fit import Fit

_MAX_ROWS = 512  # for the measurements of the layers
_HELD_OUT_SAMPLES = (4, 60)  # iterates; the budget decides between these
_HELD_OUT_BUDGET_NS = 5e7
_LEVEL_RTOL = 0.1  # the loss has leveled off if the second half of the run removed less of it
_NO_BETTER_THAN_CONSTANT = 0.8  # the loss over a constant prediction's
_CONSTANT_LOSS = 0.95  # the same, for a model that has learned next to nothing
_MIN_TRAINED_CHANGE = 0.1  # weights that changed by less, relative to their norm, barely moved
_VANISHING_GAIN, _EXPLODING_GAIN = 0.02, 30  # of the gradient, from the output to the first layer
_EXPLOSION_FACTOR = 100  # of the gradient norm over the run
_INACTIVE_FRACTION = 0.5  # of a layer's units
_COLLAPSED_NORM = 0.1  # of the weights' initial norm
_EQUAL_WEIGHT_RTOL = 1e-9
_ROWS_PER_PARAMETER = 50  # with more, a gap between the two losses is not from fitting noise
_MIN_PARAMETERS = 4
# The held-out loss is overfitted if it rose from its best, or is far above the training loss. Each
# test has a ratio, and a difference as a fraction of a constant prediction's loss.
_RISE_RATIO, _RISE_FRACTION = 1.3, 0.05
_GAP_RATIO, _GAP_FRACTION = 4, 0.3


class Finding(StrEnum):
    """What the measurements of a trained model show. The values are the strings that users see."""

    LEARNED = "learned"
    OVERFITTING = "overfitting"
    UNDERFITTING = "underfitting"
    VANISHING_GRADIENTS = "vanishing-gradients"
    EXPLODING_GRADIENTS = "exploding-gradients"
    DEAD_UNITS = "dead-units"
    SATURATED_UNITS = "saturated-units"
    SYMMETRIC_INITIALIZATION = "symmetric-initialization"

    @property
    def heading(self) -> str:
        """The heading of the explanation."""
        return self.value.replace("-", " ").capitalize()

    def __repr__(self) -> str:
        return repr(self.value)


class TrainingAnalysis:
    """Measurements of a fit's run, each computed on first use."""

    def __init__(self, fit: Fit, run: TrajectoryStatistics) -> None:
        self.fit, self.run = fit, run
        self.training = FitQuality.from_training_rows(fit, run.x)
        self.held_out = FitQuality.from_held_out_rows(fit, run.x)

    def find_finding(self, cause: Cause) -> Finding | None:
        """Return the finding that matters most for a run that ended for `cause`, if any holds."""
        fit, run = self.fit, self.run
        is_network = fit.model.is_network
        if not (is_network or self.held_out) or fit.loss.is_piecewise_constant:
            return None
        if cause.outcome in (Outcome.DIVERGED, Outcome.UNDEFINED):
            may_explode = cause not in (Cause.ASCENT, Cause.UNDEFINED_START)
            is_explosion = is_network and self.has_gradient_exploded
            return Finding.EXPLODING_GRADIENTS if is_explosion and may_explode else None
        if not run.trajectory.steps + run.trajectory.discarded_steps or not np.ptp(fit.y):
            return None
        is_learned = self.training.is_learned
        if not (is_learned and self.held_out and self.held_out.is_accurate) and self.is_overfitted:
            return Finding.OVERFITTING
        if is_learned:
            return Finding.LEARNED if is_network else None
        if is_network and self._fits_poorly and (finding := self._inspect_layers()):
            return finding
        # An optimizer that oscillates or has barely moved says nothing about the model's capacity.
        has_arrived = cause.outcome is Outcome.CONVERGED or (
            self._has_leveled_off
            and self.compute_change(slice(None)) > _MIN_TRAINED_CHANGE
            and self.training.loss < run.initial_value
            and cause not in (Cause.CYCLE, Cause.APERIODIC_OSCILLATION, Cause.EARLY_STOPPED)
        )
        return Finding.UNDERFITTING if has_arrived and self.training.has_residual_pattern else None

    @cached_property
    def best_held_out(self) -> tuple[int, float]:
        """The step with the lowest held-out loss among a sample of the iterates, and that loss."""
        within_budget = _HELD_OUT_BUDGET_NS / self.fit.held_out_objective.cost_ns
        count, last = int(np.clip(within_budget, *_HELD_OUT_SAMPLES)), self.run.steps
        samples = [np.linspace(0, last, count // 3), np.geomspace(1, last + 1, count * 2 // 3) - 1]
        interval = self.run.trajectory.point_interval  # other iterates would have to be replayed
        steps = np.unique(np.concatenate(samples).round().astype(int) // interval * interval)
        losses = np.nan_to_num(self.fit.compute_held_out_losses(self.run.points[steps]), nan=np.inf)
        return int(steps[losses.argmin()]), float(losses.min())

    @cached_property
    def has_held_out_risen(self) -> bool:
        """Whether the held-out loss rose clearly from its best, while the training loss fell."""
        assert self.held_out
        (step, best), final = self.best_held_out, self.held_out.loss
        has_risen = final > max(_RISE_RATIO * best, best + _RISE_FRACTION * self._loss_scale)
        return has_risen and self.run.value < self.run.get_values([step])[0]

    @property
    def is_overfitted(self) -> bool:
        """Whether the model does much worse on the held-out rows than on its own."""
        fit, held_out, training = self.fit, self.held_out, self.training
        min_parameters = max(_MIN_PARAMETERS, fit.row_count / _ROWS_PER_PARAMETER)
        if held_out is None or fit.dimension < min_parameters:
            return False
        if not held_out.loss > _RISE_RATIO * training.loss:
            return False
        gap_bound = max(
            _GAP_RATIO * training.loss, training.loss + _GAP_FRACTION * self._loss_scale
        )
        return held_out.loss > gap_bound or self.has_held_out_risen

    @property
    def is_gradient_amplified(self) -> bool:
        """Whether the initial weights make the gradient grow from layer to layer."""
        return self.initial_gain > _EXPLODING_GAIN

    @property
    def has_gradient_exploded(self) -> bool:
        """Whether the gradient was amplified, or its norm grew by orders of magnitude."""
        norms = self.run.trajectory.gradient_norms
        return self.is_gradient_amplified or bool(
            np.fmax.reduce(norms) > _EXPLOSION_FACTOR * norms[0]
        )

    @cached_property
    def initial_gain(self) -> float:
        """The factor by which backpropagation scales the gradient at the start."""
        return self._compute_gain(self.run.start)

    @cached_property
    def final_gain(self) -> float:
        """The factor by which backpropagation scales the gradient at the last iterate."""
        return self._compute_gain(self.run.x)

    @cached_property
    def initial_layers(self) -> tuple[LayerStatistics, ...]:
        """The hidden layers at the start."""
        return self._measure_layers(self.run.start)

    @cached_property
    def layers(self) -> tuple[LayerStatistics, ...]:
        """The hidden layers at the last iterate."""
        return self._measure_layers(self.run.x)

    @cached_property
    def symmetric_layers(self) -> list[int]:
        """The indexes of the hidden layers whose units began identical, and still are."""

        def is_symmetric(matrix: np.ndarray) -> bool:
            spread = np.ptp(matrix, axis=0).max()
            return len(matrix) > 1 and spread <= _EQUAL_WEIGHT_RTOL * np.abs(matrix).max()

        return [
            index
            for index, layer in enumerate(self.fit.model.layers[:-1])
            if all(is_symmetric(layer.get_matrix(each)) for each in (self.run.start, self.run.x))
        ]

    @cached_property
    def has_penalty_collapsed_weights(self) -> bool:
        """Whether L1 or L2 has shrunk the weights to a small fraction of their initial norm."""
        mask, run = self.fit.model.penalty_mask, self.run
        before, after = np.linalg.norm(run.start[mask]), np.linalg.norm(run.x[mask])
        return bool(self.fit.has_penalty and after < _COLLAPSED_NORM * before)

    def compute_change(self, indices: slice) -> float:
        """Return how far these parameters moved, relative to their initial norm."""
        distance = np.linalg.norm(self.run.displacement[indices])
        return float(distance and distance / np.linalg.norm(self.run.start[indices]))

    def _inspect_layers(self) -> Finding | None:
        """Return what in the hidden layers keeps a network from fitting its data."""
        if (
            self.run.value > _EXPLOSION_FACTOR * self.run.initial_value
            and self.has_gradient_exploded
        ):
            return Finding.EXPLODING_GRADIENTS
        if self.symmetric_layers:
            return Finding.SYMMETRIC_INITIALIZATION
        if self.has_penalty_collapsed_weights:
            return Finding.UNDERFITTING
        if min(self.initial_gain, self.final_gain) > _EXPLODING_GAIN:
            return Finding.EXPLODING_GRADIENTS
        if self._has_leveled_off:
            if max(layer.dead_fraction for layer in self.layers) >= _INACTIVE_FRACTION:
                return Finding.DEAD_UNITS
            # Units that training has saturated to draw sharp boundaries are doing their job.
            is_harmful = has_saturated_layer(self.initial_layers) or (
                self.training.loss > _CONSTANT_LOSS * self.training.baseline_loss
            )
            if is_harmful and has_saturated_layer(self.layers):
                return Finding.SATURATED_UNITS
        is_faint = max(self.initial_gain, self.final_gain) < _VANISHING_GAIN
        is_untrained = self.training.loss > _NO_BETTER_THAN_CONSTANT * self.training.baseline_loss
        first_layer_change = self.compute_change(self.fit.model.layers[0].indices)
        if is_faint and (is_untrained or first_layer_change < _MIN_TRAINED_CHANGE):
            return Finding.VANISHING_GRADIENTS
        return None

    @property
    def _fits_poorly(self) -> bool:
        """Whether the errors are more than the noise that no model could remove."""
        training = self.training
        is_constant = not training.loss < _NO_BETTER_THAN_CONSTANT * training.baseline_loss
        return is_constant or not training.can_show_pattern or training.has_residual_pattern

    @property
    def _has_leveled_off(self) -> bool:
        run = self.run
        third, fourth = np.array_split(run.get_values(slice(run.steps // 2, None)), 2)
        if run.has_stopped or not len(fourth):
            return True
        return bool(np.median(third) - np.median(fourth) < _LEVEL_RTOL / 2 * run.value)

    @property
    def _loss_scale(self) -> float:
        return self.training.baseline_loss

    @cached_property
    def _rows(self) -> np.ndarray:
        return sample_row_indexes(self.fit.row_count, _MAX_ROWS)

    def _compute_gain(self, point: np.ndarray) -> float:
        """Return ‖∂loss/∂z‖ in the first hidden layer over that in the output layer."""
        deltas = self.fit.backpropagate(point, self.fit.x[self._rows], self.fit.y[self._rows])
        return float(np.linalg.norm(deltas[0]) / np.linalg.norm(deltas[-1]))

    def _measure_layers(self, point: np.ndarray) -> tuple[LayerStatistics, ...]:
        no_gradient = np.zeros_like(point)  # only the units are used
        return compute_layer_statistics(self.fit, point, no_gradient, _MAX_ROWS)[:-1]


def has_saturated_layer(layers: tuple[LayerStatistics, ...]) -> bool:
    """Return whether at least half of the units of some layer are saturated."""
    return max(layer.saturated_fraction for layer in layers) >= _INACTIVE_FRACTION
