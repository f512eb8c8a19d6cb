"""The restriction of a problem to the line or plane that is plotted."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from gdexplorer.analysis.landscape.principal_plane import PrincipalPlane
    from gdexplorer.problems.problem import Problem


@dataclass(frozen=True)
class Slice:
    """The objective along `axes`, with each other variable fixed at its value in `origin`.

    With a `plane`, it is the objective on that plane, and `axes` index the plane's coordinates.
    """

    problem: Problem
    axes: tuple[int, ...]
    origin: tuple[float, ...] = ()  # zero on `axes`, so that all its points give equal slices
    plane: PrincipalPlane | None = None

    @classmethod
    def from_point(cls, problem: Problem, axes: tuple[int, ...], point: np.ndarray) -> Slice:
        """Return the slice that passes through `point`."""
        origin = point.copy()
        origin[list(axes)] = 0
        origin[np.isnan(origin)] = np.inf  # NaN would make the slice unequal to itself
        return cls(problem, axes, tuple(origin.tolist()))

    @property
    def cost_ns(self) -> float:
        """The estimated time to compute one value."""
        return self.problem.objective.cost_ns + 2 * self.problem.dimension

    @property
    def directions(self) -> np.ndarray:
        """The unit vector of each plotted axis, as rows."""
        if self.plane:
            return self.plane.directions
        return np.equal.outer(self.axes, np.arange(self.problem.dimension)).astype(float)

    def project(self, point: np.ndarray) -> np.ndarray:
        """Return the plotted coordinates of `point`."""
        return self.plane.project(point) if self.plane else point[list(self.axes)]

    def project_gradients(self, gradients: np.ndarray) -> np.ndarray:
        """Return the components of `gradients` along the plotted axes."""
        return gradients @ self.directions.T if self.plane else gradients[..., list(self.axes)]

    def compute_values(self, *coordinates: np.ndarray) -> np.ndarray:
        """Return the function with the sign that the user typed, given an array for each axis."""
        points = self._embed(np.stack(coordinates, axis=-1))
        return self.problem.sign * self.problem.compute_values(points)

    def compute_descent_directions(self, coordinates: np.ndarray) -> np.ndarray:
        """Return the negative gradient along `axes` at each row of `coordinates`.

        It is NaN where f is undefined, although a derivative such as that of ln x has a value.
        """
        points = self._embed(coordinates)
        directions = -self.project_gradients(self.problem.compute_gradients(points))
        directions[np.isnan(self.problem.compute_values(points))] = np.nan
        return directions

    def _embed(self, coordinates: np.ndarray) -> np.ndarray:
        if self.plane:
            return self.plane.embed(coordinates)
        points = np.tile(self.origin, (*coordinates.shape[:-1], 1))
        points[..., list(self.axes)] = coordinates
        return points
