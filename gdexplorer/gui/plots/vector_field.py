"""The layout of a vector field's arrows and streamlines. It runs on a worker thread."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from gdexplorer.cancellation import CancellationToken
from gdexplorer.gui.plots.transform import ViewTransform

FieldFunction = Callable[[np.ndarray], np.ndarray]  # maps rows of points to rows of vectors

_STEP_LENGTH = 4.0  # pixels
_MAX_STEPS = 160


@dataclass(frozen=True)
class VectorField:
    """Polylines as rows of (x, y) in data coordinates, with a row of NaN after each."""

    arrows: np.ndarray
    streamlines: np.ndarray


def generate_field_2d(
    function: FieldFunction, transform: ViewTransform, spacing: float, token: CancellationToken
) -> Iterator[VectorField]:
    """Yield a grid of arrows `spacing` pixels apart, and then the same with streamlines."""
    origin, size, pixel_size = _get_geometry(transform)

    def evaluate(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the field's unit directions on screen, and its norms."""
        vectors = function(origin + pixels * pixel_size)
        norms = np.hypot(*vectors.T)
        directions = vectors / norms[:, None] / pixel_size
        return directions / np.hypot(*directions.T)[:, None], norms

    with np.errstate(all="ignore"):
        centers = _make_grid(size, spacing)
        arrows = origin + _make_arrows(centers, *evaluate(centers), spacing) * pixel_size
    yield VectorField(arrows, np.empty((0, 2)))
    with np.errstate(all="ignore"):
        seeds = _make_grid(size, 1.7 * spacing)
        backward = _integrate(lambda pixels: -evaluate(pixels)[0], seeds, size, token)
        forward = _integrate(lambda pixels: evaluate(pixels)[0], seeds, size, token)
        lines = np.concatenate([backward[:, :0:-1], forward], axis=1)
    yield VectorField(arrows, origin + _remove_overlaps(lines, 0.55 * spacing) * pixel_size)


def generate_field_1d(
    function: FieldFunction, transform: ViewTransform, spacing: float, token: CancellationToken
) -> Iterator[VectorField]:
    """Yield a row of arrows along the bottom of the view, for a field of one variable."""
    origin, size, pixel_size = _get_geometry(transform)
    centers = _make_grid(np.array([size[0], spacing * 2 / 3]), spacing)
    values = function((origin + centers * pixel_size)[:, :1])[:, 0]
    directions = np.column_stack([np.sign(values), np.zeros(len(values))])
    arrows = _make_arrows(centers, directions, np.abs(values), spacing)
    yield VectorField(origin + arrows * pixel_size, np.empty((0, 2)))


def _get_geometry(transform: ViewTransform) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the view's lower left corner, its size in pixels, and a pixel's size in data units."""
    origin = np.array([transform.x_range[0], transform.y_range[0]])
    return origin, np.array([transform.width, transform.height]), 1 / abs(transform.pixels_per_unit)


def _make_grid(size: np.ndarray, spacing: float) -> np.ndarray:
    counts = np.maximum(np.round(size / spacing), 1)
    axes = [(np.arange(n) + 0.5) * length / n for n, length in zip(counts, size, strict=True)]
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)


def _make_arrows(
    centers: np.ndarray, directions: np.ndarray, norms: np.ndarray, spacing: float
) -> np.ndarray:
    """Return arrows whose length grows with the rank of their norm, as norms span many decades."""
    is_valid = np.isfinite(directions).all(axis=1) & (norms > 0) & np.isfinite(norms)
    centers, directions = centers[is_valid], directions[is_valid]
    log_norms = np.log(norms[is_valid]).round(6)
    ranks = np.searchsorted(np.sort(log_norms), log_norms, side="right") / max(len(log_norms), 1)
    half_shafts = directions * (spacing * (0.12 + 0.22 * ranks))[:, None]
    tips = centers + half_shafts
    necks, barbs = (
        tips - 0.14 * spacing * directions,
        0.08 * spacing * directions[:, ::-1] * (1, -1),
    )
    gaps = np.full_like(tips, np.nan)
    vertices = [centers - half_shafts, tips, gaps, necks + barbs, tips, necks - barbs, gaps]
    return np.stack(vertices, axis=1).reshape(-1, 2)


def _integrate(
    get_directions: FieldFunction, seeds: np.ndarray, size: np.ndarray, token: CancellationToken
) -> np.ndarray:
    """Trace streamlines by the midpoint method, until each reverses or leaves the view.

    The result has shape (seed, step, 2), and is NaN after the end of a line.
    """
    lines = np.full((len(seeds), _MAX_STEPS + 1, 2), np.nan)
    lines[:, 0] = seeds
    active, previous = np.arange(len(seeds)), get_directions(seeds)
    for step in range(_MAX_STEPS):
        token.raise_if_cancelled()
        if not len(active):
            break
        directions = get_directions(lines[active, step] + previous * _STEP_LENGTH / 2)
        points = lines[active, step] + directions * _STEP_LENGTH
        is_inside = ((points >= 0) & (points <= size)).all(axis=1)
        continues = is_inside & ((directions * previous).sum(axis=1) > 0.3)
        active, previous = active[continues], directions[continues]
        lines[active, step + 1] = points[continues]
    return lines


def _remove_overlaps(lines: np.ndarray, cell_size: float) -> np.ndarray:
    """Truncate each line where it enters a grid cell that a longer line occupies."""
    occupied: set[complex] = set()
    parts = [np.empty((0, 2))]
    for line in sorted((line[np.isfinite(line[:, 0])] for line in lines), key=len, reverse=True):
        cells = (np.floor(line / cell_size) @ (1, 1j)).tolist()
        count = next((index for index, cell in enumerate(cells) if cell in occupied), len(cells))
        if count * _STEP_LENGTH > 2 * cell_size:
            occupied.update(cells[:count])
            parts += [line[:count], np.full((1, 2), np.nan)]
    return np.concatenate(parts)
