"""A smooth problem with the same local minima as one that has bounds or an L1 penalty.

The diagnosis applies its usual tests to it, so one set of evidence serves every run.
"""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import override

from gdexplorer.problems.problem import Problem
from gdexplorer.problems.proximal import Box

if TYPE_CHECKING:
    from gdexplorer.problems.fit import Fit

_SHARED_PROPERTIES = (
    *("variables", "objective", "maximize", "standardize", "lower_bound", "is_convex"),
    *("has_exact_gradient", "has_user_gradient", "tree", "l1_weights"),
)


class ActiveSetProblem(Problem):
    """f(P(x)) + c‖x − P(x)‖²/2, where P projects onto the box and fixes the active variables.

    A variable is active at `anchor` if a bound blocks its descent, or if L1 holds it at 0. Moving
    it then raises f to first order, so `anchor` is a minimum if it is one in the other variables.

    Attributes
    ----------
    original
        The problem that was solved.
    is_at_bound, is_held_at_zero
        For each variable, whether a bound or the L1 penalty makes it active.
    """

    def __init__(self, original: Problem, box: Box | None, anchor: np.ndarray) -> None:
        for name in _SHARED_PROPERTIES:
            setattr(self, name, getattr(original, name))
        fit = original.fit
        self.is_smooth = fit.loss.is_smooth and fit.model.is_smooth if fit else original.is_smooth
        self.original, self._box, self._anchor = original, box, anchor

        gradient = original.compute_gradients(anchor)
        feasible_gradient = box.project_gradients(gradient, anchor) if box else gradient
        self.is_at_bound = (feasible_gradient == 0) & (gradient != 0)
        self.is_held_at_zero = np.zeros(len(anchor), dtype=bool)
        if self.l1_weights is not None:
            self.is_held_at_zero = (self.l1_weights > 0) & (anchor == 0) & (gradient == 0)
        self._is_active = self.is_at_bound | self.is_held_at_zero

        # A Rayleigh quotient of the free variables, so that c changes no stability limit.
        probe = np.where(self._is_active, 0.0, np.cos(np.arange(1, len(anchor) + 1) ** 2))
        product = original.compute_hessian_vector_products(anchor, probe)
        quotient = abs(probe @ np.where(self._is_active, 0.0, product)) / (probe @ probe)
        self._stiffness = float(quotient) if 0 < quotient < np.inf else 1.0

    @property
    @override
    def fit(self) -> "Fit | None":
        return self.original.fit

    @property
    @override
    def row_count(self) -> int:
        return self.original.row_count

    @override
    def compute_accuracy(self, point: np.ndarray) -> float | None:
        return self.original.compute_accuracy(point)

    @override
    def to_original_units(self, points: np.ndarray) -> np.ndarray:
        return self.original.to_original_units(points)

    @override
    def compute_values(self, points: ArrayLike) -> np.ndarray:
        projected, offsets, _ = self._project_points(points)
        penalty = self._stiffness * (offsets**2).sum(axis=-1) / 2
        return np.asarray(self.original.compute_values(projected) + penalty)

    @override
    def compute_values_and_gradients(self, points: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        projected, offsets, is_free = self._project_points(points)
        values, gradients = self.original.compute_values_and_gradients(projected)
        values = values + self._stiffness * (offsets**2).sum(axis=-1) / 2
        return values, np.where(is_free, gradients, self._stiffness * offsets)

    @override
    def compute_hessian_vector_products(
        self, points: ArrayLike, directions: ArrayLike
    ) -> np.ndarray:
        projected, _, is_free = self._project_points(points)
        vectors = np.asarray(directions, float)
        products = self.original.compute_hessian_vector_products(projected, is_free * vectors)
        return np.where(is_free, products, self._stiffness * vectors)

    def _project_points(self, points: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return P(x), x − P(x), and the mask of the coordinates that P passes through."""
        points = np.asarray(points, float)
        feasible = self._box.project_points(points) if self._box else points
        projected = np.where(self._is_active, self._anchor, feasible)
        return projected, points - projected, (projected == points) & ~self._is_active
