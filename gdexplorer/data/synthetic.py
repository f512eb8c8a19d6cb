"""Generators of synthetic data sets.

Each takes a random number generator, a row count and the standard deviation of the noise. They use
`RandomState`, whose stream is frozen, so a seed gives the same rows in every NumPy.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import RandomState

Columns = dict[str, np.ndarray]
Curve = Callable[[np.ndarray], np.ndarray]  # from positions in (0, 1) to a row of x1 and one of x2

DECIMALS = 3  # so that a student can retype the rows
_SPIRAL_REVOLUTIONS = 1.75
_SPIRAL_RADII = (0.3, 5.0)  # the two arms would meet at a radius of 0


def _generate_noisy_line(rng: RandomState, row_count: int, noise: float) -> Columns:
    x = np.sort(rng.uniform(0, 5, row_count))
    if not noise:  # rounding x afterward would move the points off the line
        x = x.round(DECIMALS)
    return {"x": x, "y": 1 + 2 * x + rng.normal(0, noise, row_count)}


def _generate_outliers(rng: RandomState, row_count: int, noise: float) -> Columns:
    columns, count = _generate_noisy_line(rng, row_count, noise), max(row_count // 10, 1)
    indexes = rng.choice(3 * count, count, replace=False)  # at small x, to change the slope
    columns["y"][indexes] += rng.uniform(10, 16, count)
    return columns


def _generate_sine(rng: RandomState, row_count: int, noise: float) -> Columns:
    x = np.sort(rng.uniform(-np.pi, np.pi, row_count)).round(DECIMALS)
    return {"x": x, "y": np.sin(x) + rng.normal(0, noise, row_count)}


def _generate_xor(rng: RandomState, row_count: int, noise: float) -> Columns:
    first, second = np.divmod(np.arange(row_count) % 4, 2)
    x1, x2 = rng.normal([first, second], noise)
    return {"x1": x1, "x2": x2, "y": first ^ second}


def _generate_blobs(rng: RandomState, row_count: int, noise: float) -> Columns:
    return _sample_two_classes(rng, row_count, noise, lambda t: np.tile([[-0.9], [-0.7]], len(t)))


def _generate_circles(rng: RandomState, row_count: int, noise: float) -> Columns:
    return _sample_two_classes(rng, row_count, noise, lambda t: _to_circle(2 * np.pi * t), 0.4)


def _generate_moons(rng: RandomState, row_count: int, noise: float) -> Columns:
    center = np.array([[0.5], [0.25]])
    return _sample_two_classes(rng, row_count, noise, lambda t: _to_circle(np.pi * t) - center)


def _generate_spirals(rng: RandomState, row_count: int, noise: float) -> Columns:
    def compute_arm(t: np.ndarray) -> np.ndarray:
        radii = np.interp(t, (0, 1), _SPIRAL_RADII)
        return np.asarray(radii * _to_circle(2 * np.pi * _SPIRAL_REVOLUTIONS * t))

    return _sample_two_classes(rng, row_count, noise, compute_arm)


def _to_circle(angles: np.ndarray) -> np.ndarray:
    return np.array([np.cos(angles), np.sin(angles)])


def _sample_two_classes(
    rng: RandomState, row_count: int, noise: float, curve: Curve, scale: float = -1.0
) -> Columns:
    """Scatter class 0 evenly along `curve`, and class 1 along `scale` times `curve`."""
    counts = (row_count + 1) // 2, row_count // 2
    negative, positive = (curve((np.arange(count) + 0.5) / count) for count in counts)
    x1, x2 = rng.normal(np.hstack([negative, scale * positive]), noise)
    return {"x1": x1, "x2": x2, "y": np.repeat([0, 1], counts)}


GENERATORS: dict[str, Callable[[RandomState, int, float], Columns]] = {
    "noisy-line": _generate_noisy_line,
    "outliers": _generate_outliers,
    "sine": _generate_sine,
    "blobs": _generate_blobs,
    "xor": _generate_xor,
    "circles": _generate_circles,
    "moons": _generate_moons,
    "spirals": _generate_spirals,
}
