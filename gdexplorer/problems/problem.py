"""`Problem`, the interface of everything that can be optimized, and `FormulaProblem`."""

from __future__ import annotations

from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from gdexplorer.cancellation import MAX_UNINTERRUPTED_NS, call_interruptibly
from gdexplorer.errors import InputError
from gdexplorer.formula.evaluate import extract_constants
from gdexplorer.formula.parse import parse_formula
from gdexplorer.formula.properties import compute_degree, has_piecewise_op
from gdexplorer.formula.tree import Node
from gdexplorer.problems.landscapes import Landscape, find_landscape
from gdexplorer.problems.objective import (
    HESSIAN_VECTOR_PRODUCT,
    VALUE,
    VALUE_AND_GRADIENT,
    Objective,
    ObjectiveGraph,
    Quantity,
)
from gdexplorer.problems.subgradients import add_l1_subgradient

if TYPE_CHECKING:
    from gdexplorer.problems.fit import Fit

MIN_KRYLOV_DIMENSION, MAX_KRYLOV_DIMENSION = 24, 128
_HESSIAN_BUDGET_NS = 2e8
_START_SCALES = (2, 1, 0.5, 0.1, -0.5, -2, 10, -10, 1e3, -1e3, 1e-3)


class Problem:
    """An objective with named variables and declared properties.

    Values, derivatives and properties refer to the minimized function, which is −f when maximizing.
    Points are in the coordinates that descent works in: see `to_original_units`. The last axis of
    an array of points runs over the variables. A property that is not known is False.

    Attributes
    ----------
    lower_bound
        A value that the objective is known never to go below.
    is_convex, is_quadratic
        Whether the objective is convex, and whether its Hessian is constant.
    is_smooth
        Whether no piecewise operation, such as abs or max, can make the gradient discontinuous.
    is_least_squares
        Whether the problem is a linear model under a squared loss.
    has_exact_gradient
        Whether the derivatives come from an expression graph, not from a user's Python code.
    has_user_gradient
        Whether the gradient is a function that the user supplied, which may be wrong.
    is_thread_safe
        Whether several threads may evaluate the objective at once.
    allows_auto_standardization
        Whether the user left standardization open, and it would leave the minimizer unchanged.
    l1_weights
        Each variable's factor in an L1 penalty, if there is one. `objective` leaves the penalty
        out, because descent applies it by a proximal step. The `compute_*` methods include it.
    tree, landscape
        The formula of f and its built-in landscape, if the problem has them.
    value_symbol
        The letter by which the objective is shown.
    """

    variables: tuple[str, ...]
    objective: Objective
    maximize = False
    standardize = False
    default_iterations = 10_000

    lower_bound = -np.inf
    is_convex = False
    is_quadratic = False
    is_smooth = False
    is_least_squares = False
    has_exact_gradient = True
    has_user_gradient = False
    is_thread_safe = True
    has_held_out_rows = False
    allows_auto_standardization = False
    l1_weights: np.ndarray | None = None
    tree: Node | None = None
    landscape: Landscape | None = None
    value_symbol = "f"

    @property
    def dimension(self) -> int:
        """The number of variables."""
        return len(self.variables)

    @property
    def sign(self) -> float:
        """The factor between f and the minimized function: −1 when maximizing, and otherwise 1."""
        return -1.0 if self.maximize else 1.0

    @property
    def fit(self) -> Fit | None:
        """The data, the model and the loss, or None if the problem is not a fit."""
        return None

    @property
    def row_count(self) -> int:
        """The number of training rows, or 0 if the problem has no data."""
        return 0

    @cached_property
    def curvature_bound(self) -> float | None:
        """An upper bound on the Hessian's eigenvalues at every point, if one is known."""
        return None

    def subsample(self, row_count: int) -> Problem:
        """Return an approximation that uses at most `row_count` rows of data."""
        return self

    def compute_accuracy(self, point: np.ndarray) -> float | None:
        """Return the training accuracy, or None if the problem has no classes."""
        return None

    def compute_values(self, points: ArrayLike) -> np.ndarray:
        """Return the objective at each point."""
        values = self._compute(VALUE, points)[..., 0]
        return values if self.l1_weights is None else values + np.abs(points) @ self.l1_weights

    def compute_gradients(self, points: ArrayLike) -> np.ndarray:
        """Return the gradient at each point: at a kink of L1, the subgradient of least norm."""
        return self.compute_values_and_gradients(points)[1]

    def compute_values_and_gradients(self, points: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Return the results of `compute_values` and `compute_gradients`, from one evaluation."""
        outputs, weights = self._compute(VALUE_AND_GRADIENT, points), self.l1_weights
        values, gradients = outputs[..., 0], outputs[..., 1:]
        if weights is None:
            return values, gradients
        points = np.asarray(points, float)
        return values + np.abs(points) @ weights, add_l1_subgradient(gradients, points, weights)

    def compute_hessians(self, points: ArrayLike) -> np.ndarray:
        """Return the Hessian matrix at each point."""
        repeated = np.repeat(np.asarray(points, float)[..., None, :], self.dimension, axis=-2)
        return self.compute_hessian_vector_products(repeated, np.eye(self.dimension))

    def compute_hessian_vector_products(
        self, points: ArrayLike, directions: ArrayLike
    ) -> np.ndarray:
        """Return H(point)·direction, broadcasting `points` against `directions`."""
        points, directions = np.broadcast_arrays(points, np.asarray(directions, float))
        return self._compute(HESSIAN_VECTOR_PRODUCT, points, directions.reshape(-1, self.dimension))

    def compute_hessian_eigenpairs(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the Hessian's eigenvalues in ascending order, and its eigenvectors as columns.

        If the whole Hessian would be slow to compute, these are Ritz pairs of a Krylov subspace,
        which approximate the extreme eigenpairs. An undefined Hessian gives NaN eigenvalues.
        """
        orthogonalization_ns = 2 * MAX_KRYLOV_DIMENSION * self.dimension
        within_budget = _HESSIAN_BUDGET_NS / (self.objective.cost_ns + orthogonalization_ns)
        max_products = int(np.clip(within_budget, MIN_KRYLOV_DIMENSION, MAX_KRYLOV_DIMENSION))
        if self.dimension <= max_products:
            basis, products = np.eye(self.dimension), self.compute_hessians(point)
        else:
            basis, products = self._build_krylov_basis(point, max_products)
        if not np.isfinite(products).all():
            return np.full(len(basis), np.nan), basis.T
        eigenvalues, eigenvectors = np.linalg.eigh(products @ basis.T)
        return eigenvalues, basis.T @ eigenvectors

    def to_standardized(self, points: np.ndarray) -> np.ndarray:
        """Convert points from the user's units to the coordinates that descent works in."""
        return points

    def to_original_units(self, points: np.ndarray) -> np.ndarray:
        """Convert points from the coordinates that descent works in to the user's units."""
        return points

    @cached_property
    def default_start(self) -> np.ndarray:
        """The first of a few fixed points whose gradient is finite and, if possible, not zero."""
        candidates = np.outer(_START_SCALES, 1 + np.arange(self.dimension) / 2)
        outputs = self._compute(VALUE_AND_GRADIENT, candidates)
        is_finite = np.isfinite(outputs).all(axis=1)
        return np.array(candidates[np.argmax(is_finite * (1 + outputs[:, 1:].any(axis=1)))])

    def resolve_start(self, start: ArrayLike | None) -> np.ndarray:
        """Validate a start in the user's units, or take the default, and convert it for descent."""
        if start is None:
            # The round trip gives the same rounding as a start that is read from a saved scene.
            start = self.to_original_units(self.default_start)
        point = to_finite_array(start, "start").ravel()
        if len(point) != self.dimension:
            names = ", ".join(self.variables[:12]) + (", …" if self.dimension > 12 else "")
            raise InputError(
                f"The start needs one number for each variable ({names}): "
                f"{self.dimension}, not {len(point)}.",
                "start",
            )
        return self.to_standardized(point)

    def _compute(
        self, quantity: Quantity, points: ArrayLike, directions: np.ndarray | None = None
    ) -> np.ndarray:
        points = np.asarray(points, dtype=float)
        rows, cost_ns = points.reshape(-1, self.dimension), self.objective.cost_ns
        if len(rows) * cost_ns < MAX_UNINTERRUPTED_NS or not self.is_thread_safe:
            outputs = self.objective.compute(quantity, rows, directions)
        else:  # in chunks, between which Ctrl+C can act
            size, chunks = int(MAX_UNINTERRUPTED_NS / cost_ns) or 1, []
            for first in range(0, len(rows), size):
                chunk = slice(first, first + size)
                vectors = None if directions is None else directions[chunk]
                compute = partial(self.objective.compute, quantity, rows[chunk], vectors)
                chunks.append(call_interruptibly(compute, cost_ns))
            outputs = np.concatenate(chunks)
        return outputs.reshape(*points.shape[:-1], outputs.shape[-1])

    def _build_krylov_basis(self, point: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Return orthonormal rows that span v, Hv, H²v, …, and H times each row.

        This is the Lanczos iteration (1950), with full reorthogonalization.
        """
        basis, products = np.zeros((2, size, len(point)))
        direction = np.cos(np.arange(1, len(point) + 1) ** 2)
        for index in range(size):
            with np.errstate(all="ignore"):
                initial_norm = np.linalg.norm(direction)
                for _ in range(2):  # the second pass removes the rounding error of the first
                    direction = direction - basis.T @ (basis @ direction)
                if not np.linalg.norm(direction) > 1e-10 * initial_norm:  # an invariant subspace
                    return basis[:index], products[:index]
            basis[index] = direction / np.linalg.norm(direction)
            direction = products[index] = self.compute_hessian_vector_products(point, basis[index])
        return basis, products


class FormulaProblem(Problem):
    """A problem given by the name of a built-in landscape, or by a formula.

    If `maximize` is None, a landscape decides, and a formula is minimized.
    """

    tree: Node

    def __init__(self, text: str, maximize: bool | None = None) -> None:
        self.text = text
        self.landscape = landscape = find_landscape(text)
        try:
            formula = parse_formula(landscape.formula if landscape else text)
        except InputError as error:
            raise InputError(str(error), "function") from None
        self.tree, self.variables = formula.tree, formula.variables
        self.value_symbol = next((each for each in "fLF" if each not in self.variables), "Φ")
        self.maximize = bool(landscape and landscape.maximize) if maximize is None else maximize
        graph, constants, self.is_smooth, self.is_quadratic = _analyze_formula(
            self.tree, self.variables, self.maximize
        )
        self.objective = Objective(graph, constants)
        if landscape:
            self.default_start = np.array(landscape.start, dtype=float)
            self.default_iterations = landscape.iterations

    @cached_property
    def is_convex(self) -> bool:  # type: ignore[override]
        """Whether the objective is a quadratic with a positive semidefinite Hessian."""
        if not self.is_quadratic:
            return False
        hessian = self.compute_hessians(np.zeros(self.dimension))
        # Scaling to a unit diagonal makes the test independent of the variables' units.
        with np.errstate(all="ignore"):
            scales = np.sqrt(np.diag(hessian))
            scaled = np.where(hessian == 0, 0.0, hessian / scales / scales[:, None])
        return bool(np.isfinite(scaled).all() and np.linalg.eigvalsh(scaled)[0] > -1e-14)


@lru_cache(maxsize=64)
def _analyze_formula(
    tree: Node, variables: tuple[str, ...], maximize: bool
) -> tuple[ObjectiveGraph, tuple[float, ...], bool, bool]:
    """Return the graph to minimize, its constants, and whether it is smooth and is quadratic."""
    (root,), constants = extract_constants([tree], variables)
    graph = ObjectiveGraph(variables, -root if maximize else root, tuple(constants))
    is_smooth = not has_piecewise_op(tree, variables)
    return graph, tuple(constants.values()), is_smooth, compute_degree(tree, variables) <= 2


def to_finite_array(values: ArrayLike, field: str) -> np.ndarray:
    """Copy `values` to a float array, or raise `InputError` for `field` unless all are finite."""
    try:
        array = np.array(values, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"The {field} must consist of numbers.", field) from None
    if not np.isfinite(array).all():
        raise InputError(f"The {field} must consist of finite numbers, not NaN or ∞.", field)
    return array
