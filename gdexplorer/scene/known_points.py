"""The points of a problem that are known without a search, for marking on the landscape."""

import numpy as np

from gdexplorer.problems.problem import Problem

_MAX_LABELS = 5  # with more points, only the first of each kind has a label


def get_known_points(
    problem: Problem, axes: tuple[int, ...]
) -> list[tuple[str, float, float, str]]:
    """Return (kind, x, y, label) for each point, on the plot of the variables in `axes`.

    With one axis, y is the value of the objective.
    """
    points: list[tuple[str, np.ndarray, str]] = []
    if problem.landscape:
        kinds = [point.kind for point in problem.landscape.points]
        for index, point in enumerate(problem.landscape.points):
            has_label = len(kinds) <= _MAX_LABELS or kinds.index(point.kind) == index
            points.append((point.kind, np.array(point.coordinates), point.kind * has_label))
    elif (fit := problem.fit) and fit.least_squares_solution is not None:
        kind = "minimum" if fit.is_least_squares and not fit.has_penalty else "reference"
        points.append((kind, fit.least_squares_solution, "least squares"))

    def compute_y(point: np.ndarray) -> float:
        if len(axes) == 2:
            return float(point[axes[1]])
        return problem.sign * float(problem.compute_values(point))

    return [(kind, float(point[axes[0]]), compute_y(point), label) for kind, point, label in points]
