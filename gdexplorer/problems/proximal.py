"""The feasible box in working units, onto which the proximal step projects each iterate."""

from dataclasses import dataclass

import numpy as np

from gdexplorer.errors import InputError
from gdexplorer.number_text import format_number
from gdexplorer.problems.bounds import Bounds
from gdexplorer.problems.problem import Problem
from gdexplorer.problems.subgradients import clip_values, project_gradient


@dataclass(frozen=True, eq=False)
class Box:
    """The feasible region in working units. An open side is infinite."""

    lower: np.ndarray
    upper: np.ndarray

    def project_points(self, points: np.ndarray) -> np.ndarray:
        """Return the nearest feasible point to each of `points`."""
        return clip_values(points, self.lower, self.upper)

    def project_gradients(self, gradients: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Return the part of each gradient that descent can follow, which is 0 at a minimum."""
        return project_gradient(gradients, points, self.lower, self.upper)


def create_box(problem: Problem, bounds: Bounds | None) -> Box | None:
    """Convert `bounds` from the user's units, or return None if there are none.

    Raises
    ------
    InputError
        If there is not one range for each variable, or the region is no box in working units.
    """
    if bounds is None:
        return None
    if len(bounds) != problem.dimension:
        names = ", ".join(problem.variables[:12]) + (", …" if problem.dimension > 12 else "")
        raise InputError(
            f"The bounds need one range for each variable ({names}): {problem.dimension}, not "
            f"{len(bounds)}. A range with no limits is a colon alone.",
            "bounds",
        )
    sides = np.array(bounds, dtype=float).T
    sides = np.where(np.isnan(sides), [[-np.inf], [np.inf]], sides)
    if not (problem.fit and problem.standardize):
        return Box(*sides.copy())
    is_bounded = np.isfinite(sides)
    if problem.fit.model.layers[0].get_biases(is_bounded.any(axis=0)).any():
        raise InputError(
            "A bounded intercept cannot be standardized, because standardizing mixes it with the "
            "weights. Leave its range open, or turn standardization off.",
            "bounds",
        )
    scaled = problem.to_standardized(np.where(is_bounded, sides, 0.0))
    # A bound that would be reported a rounding error outside its range is moved inward.
    is_outside = (problem.to_original_units(scaled) - sides) * [[-1], [1]] > 0
    inward = np.nextafter(scaled, [[np.inf], [-np.inf]])
    scaled = np.where(is_outside & (sides[0] < sides[1]), inward, scaled)
    return Box(*np.where(is_bounded, scaled, sides).copy())


def check_start_is_feasible(problem: Problem, start: tuple[float, ...], bounds: Bounds) -> None:
    """Raise `InputError` if `start`, in the user's units, is outside `bounds`."""
    for name, value, (low, high) in zip(problem.variables, start, bounds, strict=True):
        is_below = low is not None and value < low
        if is_below or (high is not None and value > high):
            side, bound = ("below its lower", low) if is_below else ("above its upper", high)
            raise InputError(
                f"The start is outside the bounds: {name} = {format_number(value, 6)} is {side} "
                f"bound of {format_number(bound or 0.0, 6)}.",
                "start",
            )
