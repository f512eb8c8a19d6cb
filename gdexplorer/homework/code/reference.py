"""The true values and partial derivatives at a few points, at a cost that a network can afford."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gdexplorer.problems.callables import CallableProblem
from gdexplorer.problems.parameter_layout import Block, ParameterLayout
from gdexplorer.problems.problem import Problem

_POINT_COUNT = 5
_MAX_DIFFERENCED_COORDINATES = 240
_MAX_SHRINK_COUNT = 8
_TRACE_SAMPLE_COUNT, _TRACE_STEP = 16, 0.02
_DIFFERENCE_STEP, _FLOAT32_DIFFERENCE_STEP = 1e-6, 5e-3  # small, so as seldom to cross a kink
_RTOL, _FLOAT32_RTOL, _FLOAT32_DIFFERENCE_RTOL = 1e-4, 2e-3, 3e-2


@dataclass(frozen=True, eq=False)
class Reference:
    """The user's f, which is not negated when maximizing, at seeded points near `start`.

    `layout` is the structure of the user's start, and `func` their Python function, if any.
    """

    problem: Problem
    start: np.ndarray
    layout: ParameterLayout | None
    func: Callable[..., object] | None = None

    @cached_property
    def points(self) -> np.ndarray:
        """Points in the domain, a row each. They are generic even if the start is all zeros."""
        noise = np.random.RandomState(0).standard_normal((_POINT_COUNT, len(self.start)))
        offsets = self._scales * noise
        for _ in range(_MAX_SHRINK_COUNT):
            offsets[~np.isfinite(self.problem.compute_values(self.start + offsets))] /= 5
        return np.asarray(self.start + offsets)

    @cached_property
    def values(self) -> np.ndarray:
        """The value at each point."""
        return self.compute_values(self.points)

    @cached_property
    def gradients(self) -> np.ndarray:
        """The gradient at each point. Coordinates that were not sampled are NaN."""
        return np.array([self.compute_gradient(point) for point in self.points])

    @cached_property
    def uses_differences(self) -> bool:
        """Whether each partial derivative costs its own calls of a Python function."""
        if isinstance(self.problem, CallableProblem) and self.problem.uses_autograd:
            self.problem.compute_gradients(self.start)  # finds out whether autograd can follow it
            return not self.problem.uses_autograd
        return not self.problem.has_exact_gradient

    @cached_property
    def is_float32(self) -> bool:
        """Whether the function is computed in single precision."""
        with np.errstate(all="ignore"):
            is_representable = np.array_equal(self.values.astype(np.float32), self.values)
        return is_representable and not self.problem.has_exact_gradient

    @property
    def rtol(self) -> float:
        """The relative error that the partial derivatives may have."""
        if not self.is_float32:
            return _RTOL
        return _FLOAT32_DIFFERENCE_RTOL if self.uses_differences else _FLOAT32_RTOL

    def compute_values(self, points: np.ndarray) -> np.ndarray:
        """Return f at each point."""
        return np.asarray(self.problem.sign * self.problem.compute_values(points))

    def compute_gradient(self, point: np.ndarray, indices: np.ndarray | None = None) -> np.ndarray:
        """Return the gradient, in which only `indices`, or a sample of each array, is certain."""
        if not self.uses_differences:
            return np.asarray(self.problem.sign * self.problem.compute_gradients(point))
        gradient = np.full(len(point), np.nan)
        for index in self._sampled_indices if indices is None else indices:
            direction = np.eye(1, len(point), index)[0]
            gradient[index] = self.compute_directional_derivative(point, direction)
        return gradient

    def compute_directional_derivative(self, point: np.ndarray, direction: np.ndarray) -> float:
        """Return the central difference of f along the unit vector `direction`."""
        step = _FLOAT32_DIFFERENCE_STEP if self.is_float32 else _DIFFERENCE_STEP
        step *= max(1.0, float(np.abs(point * direction).max()))
        ahead, behind = self.compute_values(point + np.outer([step, -step], direction)).tolist()
        return float(ahead - behind) / (2 * step)

    def estimate_hessian_trace(self) -> float:
        """Estimate the Hessian's trace from a few values of f, as Hutchinson (1989) does."""
        signs = np.random.RandomState(0).choice([-1, 1], (_TRACE_SAMPLE_COUNT, len(self.start)))
        ahead, behind = (
            self.compute_values(self.start + h * signs) for h in (_TRACE_STEP, -_TRACE_STEP)
        )
        curvatures = (ahead - 2 * self.compute_values(self.start) + behind) / _TRACE_STEP**2
        return float(np.abs(np.nan_to_num(curvatures)).mean())

    @cached_property
    def _blocks(self) -> tuple[Block, ...]:
        return self.layout.blocks if self.layout else (Block("", np.arange(len(self.start))),)

    @cached_property
    def _sampled_indices(self) -> np.ndarray:
        """Every index of a small problem, or evenly spaced ones from each array."""
        count = max(2, _MAX_DIFFERENCED_COORDINATES // len(self._blocks))
        if len(self.start) <= _MAX_DIFFERENCED_COORDINATES:
            return np.arange(len(self.start))
        flat = [block.indices.ravel() for block in self._blocks]
        samples = [each[np.linspace(0, len(each) - 1, count).astype(int)] for each in flat]
        return np.unique(np.concatenate(samples))

    @cached_property
    def _scales(self) -> np.ndarray:
        """Standard deviations that keep a unit's input of order 1, so that it does not saturate."""
        fit = self.problem.fit
        if fit and fit.model.is_linear:
            magnitudes = np.append(1.0, np.abs(fit.inputs).max(axis=0))
            scales = 1 / np.where(magnitudes > 0, magnitudes, 1.0) / np.sqrt(len(magnitudes))
            return np.tile(scales, fit.model.output_count)
        if fit and fit.model.is_custom:
            return np.where(self.start == 0, 0.1, 0.1 * np.abs(self.start))
        scales = np.empty(len(self.start))
        for block in self._blocks:
            scales[block.indices] = 0.7 / np.sqrt(max(block.shape, default=1))
        return scales
