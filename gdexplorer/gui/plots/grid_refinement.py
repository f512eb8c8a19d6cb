"""Adaptive refinement of a sampled function, which evaluates it only where interpolation fails."""

from collections.abc import Callable, Iterator

import numpy as np

# Interpolation is trusted where it moved the contours by less than this many of the finest cells.
_MAX_CONTOUR_SHIFT = 0.25
_STENCIL_RADIUS = 3  # the new samples on each side that one old sample affects


def refine_grid(
    values: np.ndarray, evaluate: Callable[[np.ndarray], np.ndarray], level_count: int
) -> Iterator[np.ndarray]:
    """Yield `values` with its spacing halved, `level_count` times.

    The first level is evaluated everywhere. Each later one is evaluated only near samples that
    interpolation mispredicted, as at a kink, a jump or a minimum, and is interpolated elsewhere.

    Parameters
    ----------
    values
        Samples on a uniform grid, with at least three along each axis.
    evaluate
        Takes a mask with the shape of a finer grid, and returns the values where it is true.
    """
    is_inaccurate = np.ones(values.shape, dtype=bool)
    for remaining in reversed(range(level_count)):
        with np.errstate(all="ignore"):
            predicted = _subdivide_rows(_subdivide_rows(values).T).T
        mask = np.zeros(predicted.shape, dtype=bool)
        mask[::2, ::2] = is_inaccurate
        mask = _dilate_rows(_dilate_rows(mask).T).T | ~np.isfinite(predicted)
        mask[::2, ::2] = False
        values = predicted.copy()
        values[mask] = evaluate(mask)
        with np.errstate(all="ignore"):
            change_per_cell = np.hypot(*np.gradient(values)) / 2**remaining
            is_inaccurate = ~(np.abs(values - predicted) <= _MAX_CONTOUR_SHIFT * change_per_cell)
        yield values


def _subdivide_rows(rows: np.ndarray) -> np.ndarray:
    """Insert a row between each two, by cubic interpolation (the four-point scheme)."""
    second_differences = np.pad(np.diff(rows, 2, axis=0), ((1, 1), (0, 0)), "edge")
    result = np.repeat(rows, 2, axis=0)[:-1]
    result[1::2] = (rows[:-1] + rows[1:]) / 2
    result[1::2] -= (second_differences[:-1] + second_differences[1:]) / 16
    return result


def _dilate_rows(mask: np.ndarray) -> np.ndarray:
    result = mask.copy()
    for shift in range(1, _STENCIL_RADIUS + 1):
        result[shift:] |= mask[:-shift]
        result[:-shift] |= mask[shift:]
    return result
