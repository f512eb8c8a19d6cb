"""The plane of a path's two principal components.

Li, Xu, Taylor, Studer and Goldstein, "Visualizing the loss landscape of neural nets" (2018), use it
because a path in many dimensions is almost orthogonal to any plane that is chosen without it.
"""

from dataclasses import dataclass

import numpy as np

from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken

_MAX_FITTED_POINTS = 400  # bounds the size of the Gram matrix
_MAX_SAMPLED_VALUES = 8_000_000  # iterates × parameters
_MIN_SAMPLED_POINTS = 64
_CHUNK_COUNT = 16  # cancellation is checked between chunks
_RANK_RTOL = 1e-12  # a smaller fraction of the variance is rounding error


@dataclass(frozen=True, eq=False)
class PrincipalPlane:
    """A plane through `origin`, spanned by the two orthonormal rows of `directions`.

    `variance_fraction` is the fraction of the points' variance that lies along `directions`, or
    None if all the points are equal.
    """

    origin: np.ndarray
    directions: np.ndarray
    variance_fraction: float | None

    def project(self, points: np.ndarray) -> np.ndarray:
        """Return the two coordinates of the nearest point of the plane to each of `points`."""
        with np.errstate(all="ignore"):
            return np.asarray((points - self.origin) @ self.directions.T)

    def embed(self, coordinates: np.ndarray) -> np.ndarray:
        """Return the points of the plane that have these `coordinates`."""
        return np.asarray(self.origin + coordinates @ self.directions)


def fit_principal_plane(points: np.ndarray) -> PrincipalPlane:
    """Return the plane through the last of the finite `points`, along their principal components.

    The first direction points from the first point toward the last. Points that span fewer than two
    dimensions are completed with coordinate axes.
    """
    origin = points[-1]
    points = points[_select_evenly(len(points), _MAX_FITTED_POINTS)]
    offsets = points / 2 - origin / 2  # the difference of two halves cannot overflow
    offsets /= np.abs(offsets).max() or 1.0
    centered = offsets - offsets.mean(axis=0)
    variances, scores = np.linalg.eigh(centered @ centered.T)
    total = variances.sum()
    components = [
        scores[:, index] @ centered
        for index in np.argsort(-variances)[:2]
        if variances[index] > _RANK_RTOL * total
    ]
    directions: list[np.ndarray] = []
    for candidate in (*components, *np.eye(3, len(origin))):
        unit = candidate / np.linalg.norm(candidate)
        residual = unit - sum((unit @ each) * each for each in directions)
        if (norm := np.linalg.norm(residual)) > 0.5:
            directions.append(residual / (-norm if residual @ offsets[0] > 0 else norm))
    fraction = min(float(variances[-2:].sum() / total), 1.0) if total > 0 else None
    return PrincipalPlane(origin, np.array(directions[:2]), fraction)


def sample_path(
    path: np.ndarray, length: int, token: CancellationToken = NEVER_CANCELLED
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indexes and rows of evenly spaced points among the first `length` of `path`.

    A small path is returned whole.
    """
    max_count = max(_MAX_SAMPLED_VALUES // path.shape[1], _MIN_SAMPLED_POINTS)
    indexes, chunks = _select_evenly(length, max_count), []
    for chunk in np.array_split(indexes, min(_CHUNK_COUNT, len(indexes))):
        token.raise_if_cancelled()
        chunks.append(path[chunk])
    return indexes, np.concatenate(chunks)


def project_samples(plane: PrincipalPlane, indexes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Project the result of `sample_path`, and interpolate a row for each index that it skipped."""
    coordinates, every_index = plane.project(points), np.arange(indexes[-1] + 1)
    if len(indexes) == len(every_index):
        return coordinates
    return np.column_stack([np.interp(every_index, indexes, column) for column in coordinates.T])


def _select_evenly(length: int, max_count: int) -> np.ndarray:
    return np.linspace(0, length - 1, min(length, max_count)).round().astype(int)
