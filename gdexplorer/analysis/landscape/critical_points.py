"""The critical points in a view, and whether the function is convex there.

The search starts from a grid of samples, so it can miss a feature much smaller than a cell.
"""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from itertools import product

import numpy as np

from gdexplorer.analysis.landscape.candidates import (
    classify_candidates,
    find_duplicates,
    find_stationary_points,
    minimize_ellipsoid,
)
from gdexplorer.analysis.landscape.normalized_objective import (
    NormalizedObjective,
    ViewBounds,
    cluster_points,
    compute_norms,
    compute_value_range,
    subsample_rows,
)
from gdexplorer.analysis.point_classifier import ISOLATED_KINDS, PointKind, is_kink
from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken
from gdexplorer.errors import InputError
from gdexplorer.problems.problem import Problem

_GRID_BUDGET_NS, _MAX_GRID_SIDE = 3e7, 160
_MAX_SEEDS = 3_000
_MAX_KINK_SEEDS = 200
_MAX_POLISHED_POINTS = 4  # each Newton step on a whole large table is slow
_MIN_CELLS_PER_POINT = 30  # with fewer, the grid is too coarse for the function
_DUPLICATE_DISTANCE = 2e-4
_VALUE_RTOL = 1e-9  # of the value range
_NEGATED_KINDS = {
    PointKind.MINIMUM: PointKind.MAXIMUM,
    PointKind.MAXIMUM: PointKind.MINIMUM,
    PointKind.VALLEY: PointKind.RIDGE,
    PointKind.RIDGE: PointKind.VALLEY,
}
_CRITICAL_SET_NAMES = {
    PointKind.VALLEY: "a whole valley of minima",
    PointKind.RIDGE: "a whole ridge of maxima",
    PointKind.DEGENERATE_SADDLE: "a whole line of saddles",
}


class CriticalPointKind(StrEnum):
    """The type of an isolated critical point of f as the user wrote it, even when maximizing."""

    MINIMUM = "minimum"  # as low as anything in view
    LOCAL_MINIMUM = "local minimum"
    SADDLE = "saddle"
    MAXIMUM = "maximum"


_SINGULAR_AND_PLURAL = {
    CriticalPointKind.MINIMUM: ("lowest minimum", "lowest minima"),
    CriticalPointKind.LOCAL_MINIMUM: ("local minimum", "local minima"),
    CriticalPointKind.SADDLE: ("saddle", "saddles"),
    CriticalPointKind.MAXIMUM: ("maximum", "maxima"),
}


@dataclass(frozen=True)
class CriticalPoint:
    """An isolated critical point, and the value of f there."""

    kind: CriticalPointKind
    position: tuple[float, ...]
    value: float
    is_kink: bool


@dataclass(frozen=True)
class CriticalPointReport:
    """The result of searching a view.

    Attributes
    ----------
    points
        The isolated critical points.
    critical_sets
        Descriptions of the lines and regions in which every point is critical.
    is_convex
        Whether the minimized function looks convex, or None if it is defined nowhere in view.
    exceeds_resolution
        Whether the function has more detail than the grid can hold.
    is_subsampled
        Whether only some of a table's rows were used.
    """

    points: tuple[CriticalPoint, ...]
    critical_sets: tuple[str, ...]
    is_convex: bool | None
    maximize: bool = False
    is_partly_undefined: bool = False
    exceeds_resolution: bool = False
    is_subsampled: bool = False

    @property
    def summary(self) -> str:
        """The result in a few sentences."""
        if self.is_convex is None:
            return "The function is not defined anywhere in view."
        counts = Counter(point.kind for point in self.points)
        phrases = [
            f"{counts[kind]} {names[counts[kind] > 1]}"
            for kind, names in _SINGULAR_AND_PLURAL.items()
            if counts[kind]
        ]
        listing = ", ".join([*phrases, *self.critical_sets])
        shape = "concave" if self.maximize else "convex"
        domain = ", where it is defined" * self.is_partly_undefined
        return " ".join(
            [
                f"Found in view: {listing}." if listing else "No critical point found in view.",
                *["Zoom in to find more."] * self.exceeds_resolution,
                f"It looks {shape} here{domain}." if self.is_convex else f"It is not {shape} here.",
                *["Judged on a sample of the rows."] * self.is_subsampled,
            ]
        )


def find_critical_points(
    problem: Problem, view: ViewBounds, token: CancellationToken = NEVER_CANCELLED
) -> CriticalPointReport:
    """Search `view` for critical points.

    Raises
    ------
    InputError
        If `problem` has more than two variables.
    """
    if problem.dimension > 2:
        raise InputError(
            f"Critical points need one or two variables, and this has {problem.dimension}."
        )
    full_objective = NormalizedObjective(problem, view)
    objective, dimension = full_objective.subsampled, len(view)
    with np.errstate(all="ignore"):
        grid = objective.make_grid(objective.choose_grid_side(_GRID_BUDGET_NS, _MAX_GRID_SIDE))
        values, gradients = objective.compute_values(grid), objective.compute_gradients(grid)
        if not np.isfinite(values).any():
            return CriticalPointReport((), (), None)
        zero_gradients = _get_neighborhoods((gradients == 0).all(axis=-1), dimension)
        is_flat, value_range = np.asarray(zero_gradients.all(axis=0)), compute_value_range(values)
        seeds = subsample_rows(grid[_may_be_stationary(gradients) & ~is_flat], _MAX_SEEDS)
        candidates = find_stationary_points(objective, seeds)
        points, kinds = _select_critical_points(objective, candidates, value_range)
        for sign in (1.0, -1.0):
            token.raise_if_cancelled()
            kinks = _find_kinks(
                objective, grid, sign * values, points[kinds != PointKind.SADDLE], sign
            )
            points, kinds = _select_critical_points(
                objective, np.vstack([points, kinks]), value_range
            )

        cells = tuple((points * len(grid)).astype(int).clip(0, len(grid) - 1).T[::-1])
        is_beside_flat = np.asarray(zero_gradients.any(axis=0))[cells] & is_flat.any()
        points, kinds = points[~is_beside_flat], kinds[~is_beside_flat]
        if problem.maximize:
            kinds = np.array([_NEGATED_KINDS.get(kind, kind) for kind in kinds], dtype=int)
        is_isolated, values = np.isin(kinds, ISOLATED_KINDS), problem.sign * values
        lowest = float(
            (problem.sign * objective.compute_values(points)).min(initial=np.nanmin(values))
        )
        return CriticalPointReport(
            _describe_points(
                full_objective, points[is_isolated], kinds[is_isolated], lowest, value_range
            ),
            _describe_critical_sets(kinds, values, is_flat),
            _is_convex(objective, grid, value_range),
            problem.maximize,
            is_partly_undefined=bool(np.isnan(values).any()),
            exceeds_resolution=len(points) > values.size / _MIN_CELLS_PER_POINT,
            is_subsampled=objective is not full_objective,
        )


def _get_neighborhoods(samples: np.ndarray, dimension: int) -> np.ndarray:
    """Return a stack of the grid shifted by −1, 0 and 1 along each axis, with its edge repeated."""
    padding = [(1, 1)] * dimension + [(0, 0)] * (samples.ndim - dimension)
    padded = np.pad(samples, padding, mode="edge")
    shifts = [slice(shift, shift + len(samples)) for shift in range(3)]
    return np.array([padded[index] for index in product(shifts, repeat=dimension)])


def _may_be_stationary(gradients: np.ndarray) -> np.ndarray:
    """Return the cells where each partial derivative changes sign, or the gradient is least."""
    neighbors = _get_neighborhoods(gradients, gradients.shape[-1])
    changes_sign = ((neighbors.min(axis=0) <= 0) & (neighbors.max(axis=0) >= 0)).all(axis=-1)
    return np.asarray(changes_sign | _is_grid_minimum(compute_norms(gradients)))


def _is_grid_minimum(samples: np.ndarray) -> np.ndarray:
    neighbors = _get_neighborhoods(samples, samples.ndim)
    return np.asarray((samples <= neighbors.min(axis=0)) & (samples < neighbors.max(axis=0)))


def _find_kinks(
    objective: NormalizedObjective,
    grid: np.ndarray,
    values: np.ndarray,
    known_points: np.ndarray,
    sign: float,
) -> np.ndarray:
    """Refine the grid minima of `values` that none of `known_points` accounts for."""
    cell_size, is_minimum = 1 / len(grid), _is_grid_minimum(values)
    seeds = subsample_rows(grid[is_minimum][np.argsort(values[is_minimum])], _MAX_KINK_SEEDS)
    seeds = seeds[~(compute_norms(seeds[:, None] - known_points) < 2 * cell_size).any(axis=1)]
    # Along a thin crease the lowest sample can be far from the minimum, so search the whole view.
    searches = (seeds, 3 * cell_size), (seeds[:1], 1.5)
    return np.vstack([minimize_ellipsoid(objective, *search, sign) for search in searches])


def _select_critical_points(
    objective: NormalizedObjective, candidates: np.ndarray, value_range: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct critical points in view among `candidates`, and their kinds."""
    points = candidates[(np.abs(candidates - 0.5) <= 0.5 + 1e-9).all(axis=1)]
    points = points[cluster_points(points, _DUPLICATE_DISTANCE)[0]]
    kinds = classify_candidates(objective, points, value_range)
    is_kept = kinds != PointKind.NOT_CRITICAL
    for index in np.flatnonzero(np.isin(kinds, ISOLATED_KINDS)):
        if is_kept[index]:
            later = index + 1 + np.flatnonzero(kinds[index + 1 :] == kinds[index])
            is_kept[later] &= ~find_duplicates(objective, points[later], points[index], value_range)
    return points[is_kept], kinds[is_kept]


def _describe_points(
    full_objective: NormalizedObjective,
    points: np.ndarray,
    kinds: np.ndarray,
    lowest: float,
    value_range: float,
) -> tuple[CriticalPoint, ...]:
    objective, sign = full_objective.subsampled, full_objective.problem.sign
    tolerance = _VALUE_RTOL * value_range + 1e-14 * abs(lowest)
    is_lowest = sign * objective.compute_values(points) <= lowest + tolerance
    names = np.select(
        [kinds == PointKind.SADDLE, kinds == PointKind.MAXIMUM, is_lowest],
        [CriticalPointKind.SADDLE, CriticalPointKind.MAXIMUM, CriticalPointKind.MINIMUM],
        CriticalPointKind.LOCAL_MINIMUM,
    )
    is_sharp = is_kink(objective.problem, objective.denormalize_points(points), objective.spans)
    if objective is not full_objective and (~is_sharp).sum() <= _MAX_POLISHED_POINTS:
        polished = find_stationary_points(full_objective, points[~is_sharp])
        points[~is_sharp] = np.where(np.isnan(polished), points[~is_sharp], polished)
    positions, values = (
        objective.denormalize_points(points),
        sign * full_objective.compute_values(points),
    )
    return tuple(
        CriticalPoint(CriticalPointKind(name), tuple(position.tolist()), float(value), bool(sharp))
        for name, position, value, sharp in zip(names, positions, values, is_sharp, strict=True)
    )


def _describe_critical_sets(
    kinds: np.ndarray, values: np.ndarray, is_flat: np.ndarray
) -> tuple[str, ...]:
    if (is_flat & np.isfinite(values)).any():  # its boundary would pass for a valley or a ridge
        is_lowest = (values[is_flat] <= np.nanmin(values)).any() and not is_flat.all()
        return ("a flat region of minima" if is_lowest else "a plateau",)
    return tuple(
        name for kind, name in _CRITICAL_SET_NAMES.items() if kind in kinds and values.ndim == 2
    )


def _is_convex(objective: NormalizedObjective, grid: np.ndarray, value_range: float) -> bool:
    """Return False only on evidence: a negative eigenvalue, or a sample below a tangent plane."""
    points = grid.reshape(-1, objective.dimension)
    values, gradients = objective.compute_values(points), objective.compute_gradients(points)
    noise = _VALUE_RTOL * value_range + 1e-12 * np.abs(values)
    for shift in (1, -1, len(grid), -len(grid), len(points) // 7, len(points) // 2):
        others = np.roll(np.arange(len(points)), shift)
        tangent_rise = (gradients * (points[others] - points)).sum(axis=1)
        if (
            values[others] < values + tangent_rise - noise - _VALUE_RTOL * np.abs(tangent_rise)
        ).any():
            return False
        midpoint_values = objective.compute_values((points[others] + points) / 2)
        if (np.isnan(midpoint_values) & np.isfinite(values + values[others])).any():
            return False  # the domain is not convex
    hessians = objective.compute_hessians(points[np.isfinite(values)])
    eigenvalues = np.linalg.eigvalsh(hessians[np.isfinite(hessians).all(axis=(1, 2))])
    return not (eigenvalues[:, 0] < -_VALUE_RTOL * (np.abs(eigenvalues[:, -1]) + value_range)).any()
