"""Non-negative least squares, and the point of a convex hull that is nearest to the origin."""

from collections.abc import Callable

import numpy as np

_OPTIMALITY_RTOL = 1e-12
_ZERO_RESIDUAL_RTOL = 1e-14

RowSelector = Callable[[np.ndarray], np.ndarray]
"""Maps a vector to the available row that has the smallest inner product with it."""


def solve_nnls(offset: np.ndarray, select_row: RowSelector) -> np.ndarray:
    """Return the shortest vector `offset + weights @ rows` that has no negative weight.

    This is the active-set method of Lawson and Hanson (Solving Least Squares Problems, 1974). The
    rows are reached only through `select_row`, so they may be generated on demand.
    """
    active, weights, residual = np.zeros((0, len(offset))), np.zeros(0), offset
    for _ in range(10 + 5 * len(offset)):
        row, norm = select_row(residual), np.linalg.norm(residual)
        is_optimal = not row @ residual < -_OPTIMALITY_RTOL * norm or (active == row).all(1).any()
        if is_optimal or norm <= _ZERO_RESIDUAL_RTOL * np.linalg.norm(offset):
            break
        active, weights = np.vstack([active, row]), np.append(weights, 0.0)
        while len(active):
            solution = np.linalg.lstsq(active.T, -offset, rcond=None)[0]
            if (solution > 0).all():
                weights = solution
                break
            # Move towards the unconstrained solution until a weight reaches zero, and drop its row.
            steps = np.where(solution > 0, np.inf, weights / np.maximum(weights - solution, 1e-300))
            is_kept = np.arange(len(active)) != np.argmin(steps)
            weights = (weights + steps.min() * (solution - weights))[is_kept]
            active = active[is_kept]
        residual = offset + weights @ active
    return residual


def find_minimum_norm_point(dimension: int, select_row: RowSelector) -> np.ndarray:
    """Return the shortest convex combination of the rows, which should have norms near 1."""
    residual = solve_nnls(
        np.append(np.zeros(dimension), -1.0), lambda vector: np.append(select_row(vector[:-1]), 1.0)
    )
    return np.asarray(residual[:-1] / (1 + residual[-1]))
