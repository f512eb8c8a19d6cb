"""The Hessian at a point: its spectrum, and a quadratic model that does not depend on units."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gdexplorer.problems.problem import MAX_KRYLOV_DIMENSION, Problem

ROUNDING_RTOL = 2e-15
"""The relative rounding error of a short computation: about ten times the machine epsilon."""

_EIGENVALUE_RTOL = 1e-15  # an eigenvalue below this fraction of the largest is rounding error
_RANK_RTOL = 1e-13  # the same, with room for the error of a sum over many rows
_HESSIAN_BUDGET_NS = 5e7
_MIN_HESSIAN_PRODUCTS = 24  # enough Lanczos vectors for the extreme eigenvalues
_RUIZ_SWEEPS = 4


@dataclass(frozen=True, eq=False)
class Curvature:
    """The spectrum of the minimized function's Hessian, in the units that the optimizer uses.

    Attributes
    ----------
    eigenvalues
        In ascending order, or NaN if the Hessian is undefined.
    eigenvectors
        One column for each eigenvalue.
    hessian
        The matrix. None if it is too large, in which case only some eigenpairs are known.
    """

    eigenvalues: np.ndarray
    eigenvectors: np.ndarray
    hessian: np.ndarray | None = None

    @property
    def is_positive_definite(self) -> bool:
        """Whether every eigenvalue is positive by more than rounding error."""
        return bool(self.eigenvalues[0] > _EIGENVALUE_RTOL * abs(self.eigenvalues[-1]))

    @property
    def stable_step_size(self) -> float | None:
        """2/λmax, above which gradient descent diverges on a quadratic."""
        largest = float(self.eigenvalues[-1])
        is_positive = largest > _EIGENVALUE_RTOL * abs(self.eigenvalues[0])
        return _keep_if_finite(2 / largest) if is_positive else None

    @property
    def optimal_step_size(self) -> float | None:
        """2/(λmin + λmax), the fixed step size that converges fastest on a quadratic."""
        smallest, largest = map(float, self.eigenvalues[[0, -1]])
        return _keep_if_finite(2 / (smallest + largest)) if self.is_positive_definite else None

    @property
    def condition_number(self) -> float | None:
        """λmax/λmin, if the Hessian is positive definite."""
        if not self.is_positive_definite:
            return None
        return float(self.eigenvalues[-1] / self.eigenvalues[0])


def compute_curvature(problem: Problem, point: np.ndarray) -> Curvature:
    """Return the Hessian's spectrum at `point`. A very large table is subsampled."""
    problem, point = subsample_for_hessian(problem), np.asarray(point, dtype=float)
    with np.errstate(all="ignore"):
        if len(point) > MAX_KRYLOV_DIMENSION:
            return Curvature(*problem.compute_hessian_eigenpairs(point))
        hessian = problem.compute_hessians(point)
        return Curvature(*_compute_eigenpairs(hessian), hessian)


def subsample_for_hessian(problem: Problem) -> Problem:
    """Return `problem`, or the same fit on fewer rows if its Hessian would exceed the budget."""
    cost_ns = problem.objective.cost_ns * min(problem.dimension, _MIN_HESSIAN_PRODUCTS)
    if cost_ns > _HESSIAN_BUDGET_NS:
        return problem.subsample(int(problem.row_count * _HESSIAN_BUDGET_NS / cost_ns))
    return problem


@dataclass(frozen=True, eq=False)
class QuadraticModel:
    """The second-order Taylor model at a point, or at each of a stack of points.

    The Hessian is equilibrated, as H = D V Λ Vᵀ D with D diagonal. Changing the unit of a variable
    changes only D, so tests of Λ's rank and signs do not depend on units.

    Attributes
    ----------
    point, gradient
        Where the model was built, and the gradient there.
    weights
        The diagonal of D. It is 0 for a variable whose row of the Hessian is zero.
    eigenvalues, eigenvectors
        Λ in ascending order (NaN if the Hessian is undefined), and the columns of V.
    residual_norm
        For a fit, the square root of the loss, which adds to the gradient's rounding error.
    """

    point: np.ndarray
    gradient: np.ndarray
    weights: np.ndarray
    eigenvalues: np.ndarray
    eigenvectors: np.ndarray
    residual_norm: float = 0.0

    @staticmethod
    def from_hessian(
        point: np.ndarray, gradient: np.ndarray, hessian: np.ndarray, residual_norm: float = 0.0
    ) -> "QuadraticModel":
        """Equilibrate and diagonalize `hessian`."""
        weights = _compute_weights(hessian)
        eigenpairs = _compute_eigenpairs(_scale_symmetrically(hessian, weights))
        return QuadraticModel(point, gradient, weights, *eigenpairs, residual_norm)

    @staticmethod
    def from_curvature(
        point: np.ndarray, gradient: np.ndarray, curvature: Curvature, residual_norm: float = 0.0
    ) -> "QuadraticModel":
        """Build the model from `curvature`. A partial spectrum is not equilibrated."""
        if curvature.hessian is not None:
            return QuadraticModel.from_hessian(point, gradient, curvature.hessian, residual_norm)
        eigenpairs = curvature.eigenvalues, curvature.eigenvectors
        return QuadraticModel(point, gradient, np.ones(len(point)), *eigenpairs, residual_norm)

    @cached_property
    def spectral_radius(self) -> np.ndarray:
        """The largest magnitude in Λ."""
        return np.asarray(np.abs(self.eigenvalues).max(axis=-1))

    @cached_property
    def is_nonsingular(self) -> np.ndarray:
        """Whether the whole spectrum is known, and no eigenvalue is within rounding error of 0."""
        is_complete = self.eigenvalues.shape == self.point.shape
        smallest = np.abs(self.eigenvalues).min(axis=-1)
        return np.asarray(is_complete & (smallest > _RANK_RTOL * self.spectral_radius))

    @property
    def is_positive_definite(self) -> np.ndarray:
        """Whether the Hessian is nonsingular and has no negative eigenvalue."""
        return np.asarray(self.is_nonsingular & (self.eigenvalues[..., 0] > 0))

    @cached_property
    def gradient_error(self) -> np.ndarray:
        """The rounding error of D⁻¹g, for each variable."""
        scaled_vectors = self.eigenvectors * self.eigenvalues[..., None, :]
        transposed, magnitudes = self._transposed_eigenvectors, self.weights * np.abs(self.point)
        if self.eigenvalues.shape == self.point.shape:
            coordinate_error = _multiply(np.abs(scaled_vectors @ transposed), magnitudes)
        else:  # an upper bound that avoids the square matrix, which can take gigabytes
            components = _multiply(np.abs(transposed), magnitudes)
            coordinate_error = _multiply(np.abs(scaled_vectors), components)
        return np.asarray(2 * ROUNDING_RTOL * (coordinate_error + self.residual_norm))

    @cached_property
    def newton_step(self) -> np.ndarray:
        """The step to the model's stationary point. It is ∞ along a slope with no curvature."""
        step = -self._solve_in_eigenbasis(self._gradient_components)
        if self.eigenvalues.shape != self.point.shape:  # the unknown eigenvalues may be as small
            remainder = self.gradient - _multiply(
                self.eigenvectors, self.to_eigenbasis(self.gradient)
            )
            is_resolved = np.abs(remainder) > self.gradient_error
            step -= is_resolved * remainder / np.abs(self._floored_eigenvalues).min()
        unbounded = np.where(self.gradient == 0, 0.0, -self.gradient * np.inf)
        return np.where(self.weights == 0, unbounded, step)

    @cached_property
    def predicted_decrease(self) -> np.ndarray:
        """½ gᵀ|H|⁻¹g: the change in value over the Newton step, where there is curvature."""
        terms = self._gradient_components**2 / np.abs(self._floored_eigenvalues)
        return np.asarray(terms.sum(axis=-1) / 2)

    @property
    def directions(self) -> np.ndarray:
        """D⁻¹V: the eigenvectors in the variables' own units, as columns."""
        return np.asarray(self.eigenvectors / _replace_zeros(self.weights)[..., None])

    def solve(self, vector: np.ndarray) -> np.ndarray:
        """Return H⁻¹ times `vector`."""
        return self._solve_in_eigenbasis(self.to_eigenbasis(vector))

    def to_eigenbasis(self, gradient: np.ndarray) -> np.ndarray:
        """Return VᵀD⁻¹ times `gradient`, ignoring the variables that have no curvature."""
        scaled = np.where(self.weights == 0, 0.0, gradient / _replace_zeros(self.weights))
        return _multiply(self._transposed_eigenvectors, scaled)

    @property
    def _transposed_eigenvectors(self) -> np.ndarray:
        return np.swapaxes(self.eigenvectors, -1, -2)

    @cached_property
    def _floored_eigenvalues(self) -> np.ndarray:
        floor = _EIGENVALUE_RTOL * _replace_zeros(self.spectral_radius)[..., None]
        return np.where(np.abs(self.eigenvalues) < floor, floor, self.eigenvalues)

    @cached_property
    def _gradient_components(self) -> np.ndarray:
        """The gradient in the eigenbasis, without the components that rounding explains."""
        components = self.to_eigenbasis(self.gradient)
        error = _multiply(np.abs(self._transposed_eigenvectors), self.gradient_error)
        return np.where(np.abs(components) <= error, 0.0, components)

    def _solve_in_eigenbasis(self, components: np.ndarray) -> np.ndarray:
        return _multiply(self.directions, components / self._floored_eigenvalues)


def compute_norm(vector: np.ndarray) -> float:
    """Return the Euclidean norm of `vector`, without overflow or underflow."""
    return math.hypot(*vector.tolist())


def _compute_weights(hessian: np.ndarray) -> np.ndarray:
    """Return the diagonal of a D for which each nonzero row of D⁻¹HD⁻¹ has a maximum near 1.

    Jacobi scaling suffices for a semidefinite matrix. Ruiz's sweeps (2001), which divide by the
    square root of each row's norm, handle a zero or small diagonal, as in x·y.
    """
    magnitudes = np.abs(hessian)
    weights = np.sqrt(np.diagonal(magnitudes, axis1=-2, axis2=-1))
    if not weights.all():
        coupling = (magnitudes / np.where(weights > 0, weights, np.inf)[..., None, :]).max(axis=-1)
        coupling = np.where(coupling > 0, coupling, np.sqrt(magnitudes.max(axis=-1)))
        weights = np.where(weights > 0, weights, coupling)
    for _ in range(_RUIZ_SWEEPS):
        row_norms = _scale_symmetrically(magnitudes, weights).max(axis=-1)
        if not (row_norms > 2).any():
            break
        weights = weights * np.sqrt(row_norms)
    return np.asarray(weights)


def _scale_symmetrically(matrix: np.ndarray, weights: np.ndarray) -> np.ndarray:
    divisors = _replace_zeros(weights)
    return np.asarray(matrix / divisors[..., None] / divisors[..., None, :])


def _compute_eigenpairs(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Diagonalize a symmetric matrix, or a stack of them. One with ∞ or NaN has NaN eigenvalues."""
    is_finite = np.isfinite(matrix).all(axis=(-2, -1))[..., None]
    eigenvalues, eigenvectors = np.linalg.eigh(np.where(is_finite[..., None], matrix, 0.0))
    return np.where(is_finite, eigenvalues, np.nan), eigenvectors


def _multiply(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    return np.asarray((matrix @ vector[..., None])[..., 0])


def _replace_zeros(divisors: np.ndarray) -> np.ndarray:
    return np.where(divisors == 0, 1.0, divisors)


def _keep_if_finite(step_size: float) -> float | None:
    return step_size if 0 < step_size < np.inf else None
