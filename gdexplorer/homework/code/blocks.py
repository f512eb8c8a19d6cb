"""The error of a gradient in each array of parameters, and the layer where it first goes wrong."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from gdexplorer.homework.code.program import GRADIENT, Program
from gdexplorer.homework.result import Finding, Mistake
from gdexplorer.problems.parameter_layout import Block, ParameterLayout

_MIN_ROW_COUNT = 5  # a smaller integer factor is not taken for a sum over rows
_MIN_PENALTY_ERROR = 1e-7
_PROBE_WEIGHT_SCALE = 1e-4
_PROBE_BIASES = (0.6, -0.9, 1.1, -0.4)
_MAX_PROBED_ENTRIES = 24
_ACTIVATION_RTOL = 2e-2
# Each activation's derivative, as a function of the pre-activation z and as code.
_DERIVATIVES: dict[str, tuple[Callable[[np.ndarray], np.ndarray], str]] = {
    "tanh": (lambda z: 1 - np.tanh(z) ** 2, "1 - a**2"),
    "the sigmoid": (lambda z: 0.25 / np.cosh(z / 2) ** 2, "a * (1 - a)"),
    "ReLU": (lambda z: np.heaviside(z, 0.5), "(z > 0)"),
    "softplus": (lambda z: 1 / (1 + np.exp(-z)), "sigmoid(z)"),
}


@dataclass(frozen=True, eq=False)
class BlockComparison:
    """A student's gradient against the reference, for each array of `layout`.

    The arrays of a lone vector are its variables, unless there are too many to list.
    """

    program: Program
    layout: ParameterLayout

    @cached_property
    def actual(self) -> np.ndarray:
        """The student's gradient at each of the reference's points."""
        return np.array([self.program.evaluate(GRADIENT, p) for p in self.program.reference.points])

    @cached_property
    def errors(self) -> dict[Block, float]:
        """Each array's relative error: the median over the points, since one may be at a kink."""
        expected = self.program.reference.gradients
        errors = {block: self.measure_error(block, expected) for block in self.layout.blocks}
        for block in self.layout.blocks:
            if np.isnan(expected[:, block.indices.ravel()]).any():
                errors[block] = max(errors[block], self._measure_directional_error(block))
        return errors

    @cached_property
    def wrong_blocks(self) -> list[Block]:
        """The arrays whose gradient is wrong, in the layout's order."""
        return [
            block
            for block, error in self.errors.items()
            if error > self._rtol or (error > _MIN_PENALTY_ERROR and self._fit_penalty(block))
        ]

    def measure_error(self, block: Block, expected: np.ndarray) -> float:
        """Return ‖actual − expected‖ / (‖actual‖ + ‖expected‖) for one array."""
        indices = block.indices.ravel()
        is_known = np.isfinite(expected[:, indices])
        actual, true = (np.where(is_known, g[:, indices], 0) for g in (self.actual, expected))
        scale = np.linalg.norm(actual, axis=1) + np.linalg.norm(true, axis=1) + self._noise_floor
        errors = np.linalg.norm(actual - true, axis=1) / scale
        return float(np.median(np.nan_to_num(errors, nan=1.0)))

    def explain_block(self, block: Block) -> Finding | None:
        """Return the mistake that the form of one array's error shows, if any."""
        indices, expected = block.indices.ravel(), self.program.reference.gradients
        actual, subject = self.actual[:, indices], f"the gradient for {block.name or 'it'}"
        if not actual.any():
            return Finding(Mistake.MISSING_TERM, f"{block.name} was forgotten: its gradient is 0")
        ratio = _compute_ratio(actual, expected[:, indices])
        if ratio and self.measure_error(block, ratio * expected) <= self._rtol < abs(ratio - 1):
            return _explain_factor(subject, ratio)
        if coefficient := self._fit_penalty(block):
            if coefficient * self.program.assignment.problem.sign > 0:
                clause = f"an L2 penalty was left out: {coefficient:.3g}·{block.name} is missing"
                return Finding(Mistake.MISSING_TERM, clause)
            return Finding(Mistake.OTHER, f"{subject} has an extra {-coefficient:.3g}·{block.name}")
        return None

    def find_missing_derivative(self, layer: list[Block]) -> Finding | None:
        """Test whether the student's gradient for `layer` lacks the activation's derivative.

        With the layer's weights near zero, a unit's pre-activation z is its bias in every row. The
        unit's true gradient is then f′(z) times the student's, if they left f′ out.
        """
        reference, weights = self.program.reference, layer[0]
        block = next(each for each in reversed(layer) if each in self.wrong_blocks)
        point, biases = reference.points[0].copy(), np.zeros(1)
        point[weights.indices] *= _PROBE_WEIGHT_SCALE if len(layer) > 1 else 0.0
        if len(layer) > 1:
            biases = point[layer[1].indices.ravel()] = np.resize(
                _PROBE_BIASES, layer[1].indices.size
            )
        indices = block.indices.ravel()[:_MAX_PROBED_ENTRIES]
        expected = reference.compute_gradient(point, indices)[indices]
        actual = self.program.evaluate(GRADIENT, point)[indices]
        # Each entry's z, if a matrix has a column for each unit and if it has a row for each.
        repeat_count = block.indices.size // len(biases)
        layouts = (np.tile(biases, repeat_count), np.repeat(biases, repeat_count))
        for (name, (compute_derivative, code)), z in product(_DERIVATIVES.items(), layouts):
            residual = np.linalg.norm(
                actual * compute_derivative(np.resize(z, len(indices))) - expected
            )
            if residual < _ACTIVATION_RTOL * np.linalg.norm(expected):
                clause = f"the derivative of the activation, {name}, is missing: multiply by {code}"
                if len(layer) == 1 and name == "tanh":  # any rule with f′(0) = 1 agrees at z = 0
                    clause = "the derivative of the activation is missing or wrong"
                return Finding(Mistake.ACTIVATION_DERIVATIVE, clause)
        return None

    @cached_property
    def _rtol(self) -> float:
        is_float32 = np.array_equal(self.actual.astype(np.float32), self.actual, equal_nan=True)
        return max(self.program.reference.rtol, 1e-3 * is_float32)

    @cached_property
    def _noise_floor(self) -> np.ndarray:
        """A scale under which an array's gradient is rounding error, as a softmax's bias may be."""
        reference = self.program.reference
        norms = np.linalg.norm(np.nan_to_num(reference.gradients), axis=1)
        return np.asarray(
            1e-3 * norms + 1e-4 * np.abs(reference.values) * reference.uses_differences + 1e-300
        )

    def _measure_directional_error(self, block: Block) -> float:
        """Compare along a random direction, which involves the entries that were not sampled."""
        reference, indices, errors = self.program.reference, block.indices.ravel(), []
        rng = np.random.RandomState(0)
        for point, actual, floor in zip(
            reference.points, self.actual, self._noise_floor, strict=True
        ):
            direction = np.zeros(len(point))
            direction[indices] = rng.choice([-1, 1], len(indices)) / np.sqrt(len(indices))
            error = actual @ direction - reference.compute_directional_derivative(point, direction)
            errors.append(abs(error) / (2 * np.linalg.norm(actual[indices]) + floor))
        return float(np.median(np.nan_to_num(errors, nan=1.0)))

    def _fit_penalty(self, block: Block) -> float:
        """Return c if the array's error is c times the array, as an L2 term gives; otherwise 0."""
        reference, indices = self.program.reference, block.indices.ravel()
        residuals, points = (
            (reference.gradients - self.actual)[:, indices],
            reference.points[:, indices],
        )
        coefficient = _compute_ratio(residuals, points)
        is_close = np.abs(residuals - coefficient * points) <= 0.05 * np.abs(coefficient * points)
        return coefficient if is_close[np.isfinite(residuals)].mean() >= 0.7 else 0.0


def _compute_ratio(numerators: np.ndarray, denominators: np.ndarray) -> float:
    ratios = numerators / denominators
    is_valid = np.isfinite(ratios) & (np.abs(denominators) > 1e-6 * np.nanmax(np.abs(denominators)))
    return float(np.median(ratios[is_valid])) if is_valid.any() else 0.0


def _explain_factor(subject: str, ratio: float) -> Finding:
    size = max(abs(ratio), 1 / abs(ratio))
    if np.isclose(ratio, -1, rtol=1e-2):
        return Finding(Mistake.SIGN, f"{subject} has the wrong sign")
    if ratio > 0 and np.isclose(size, 2, rtol=1e-2):
        clause = f"{subject} is {'twice' if ratio > 1 else 'half'} what it should be"
        return Finding(Mistake.FACTOR_2, clause)
    if ratio > 0 and round(size) >= _MIN_ROW_COUNT and abs(size - round(size)) < 1e-3 * size:
        cause = (
            "large: a sum in place of a mean" if ratio > 1 else "small: a mean in place of a sum"
        )
        return Finding(Mistake.SUM_NOT_MEAN, f"{subject} is {round(size):,} times too {cause}")
    return Finding(Mistake.OTHER, f"{subject} is {ratio:.4g} times what it should be")
