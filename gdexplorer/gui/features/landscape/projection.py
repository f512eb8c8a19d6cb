"""The runs of a session in the principal plane of the selected run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from gdexplorer.analysis.landscape.principal_plane import (
    PrincipalPlane,
    fit_principal_plane,
    project_samples,
    sample_path,
)
from gdexplorer.cancellation import CancellationToken
from gdexplorer.engine.lazy_rows import approximate_rows
from gdexplorer.gui.model.styled_trajectory import StyledTrajectory

if TYPE_CHECKING:
    from gdexplorer.engine.trajectory import Trajectory
    from gdexplorer.problems.problem import Problem

AXIS_LABELS = ("PC1", "PC2")

_PADDING = 0.2  # as a fraction of the path's extent
_MIN_ASPECT_RATIO = 0.3  # of the shorter range to the longer


@dataclass(frozen=True, eq=False)
class Projection:
    """A plane, and in its coordinates the selected run's finite `points` and every track."""

    problem: Problem
    plane: PrincipalPlane
    points: np.ndarray
    tracks: list[StyledTrajectory]

    @property
    def bounds(self) -> np.ndarray:
        """A row (low, high) for each coordinate, which contains `points`."""
        points = np.clip(np.nan_to_num(self.points), -1e100, 1e100)
        low, high = points.min(axis=0), points.max(axis=0)
        extents = np.maximum(high - low, _MIN_ASPECT_RATIO * (high - low).max() or 1.0)
        return ((low + high) / 2)[:, None] + extents[:, None] * (0.5 + _PADDING) * np.array([-1, 1])

    def format_note(self) -> str:
        """Return how much of the path the plane holds, to follow the name of the plane."""
        fraction = self.plane.variance_fraction
        if fraction is None:
            return "The path is one point, so this plane is arbitrary."
        return f"This plane holds {fraction:.1%} of the path's variance."


def project_runs(
    run: Trajectory,
    tracks: Sequence[StyledTrajectory],
    plane: PrincipalPlane | None,
    token: CancellationToken,
) -> Projection:
    """Project `run` and `tracks` onto `plane`, or onto the principal plane of `run` if None."""
    indexes, samples = sample_path(
        approximate_rows(run.points), run.clamp_to_finite(run.steps) + 1, token
    )
    plane = plane or fit_principal_plane(samples)
    points, projected = project_samples(plane, indexes, samples), []
    for track in tracks:
        coordinates = points
        if track.points is not run.points or len(points) < len(track.points):
            samples_of_track = sample_path(track.points, len(track.points), token)
            coordinates = project_samples(plane, *samples_of_track)
        projected.append(replace(track, points=coordinates))
    return Projection(run.problem, plane, points, projected)
