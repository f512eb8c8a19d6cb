"""Sampling of the objective along rays from a point, in one batched evaluation."""

from typing import NamedTuple

import numpy as np

from gdexplorer.analysis.curvature import compute_norm
from gdexplorer.problems.problem import Problem

_SAMPLING_BUDGET_NS = 1e7
_MIN_SAMPLES, _MAX_SAMPLES = 3, 240  # per ray


class RaySamples(NamedTuple):
    """Arrays indexed [ray, distance]. `slopes` are the outward directional derivatives."""

    values: np.ndarray
    slopes: np.ndarray
    gradients: np.ndarray


def sample_rays(
    problem: Problem, origin: np.ndarray, rays: np.ndarray, distances: np.ndarray
) -> RaySamples:
    """Evaluate `problem` at `origin + distance * ray`, for every ray (a row) and distance."""
    points = origin + rays[:, None] * distances[:, None]
    values, gradients = problem.compute_values_and_gradients(points)
    return RaySamples(values, (gradients * rays[:, None]).sum(axis=-1), gradients)


def normalize_rays(*vectors: np.ndarray) -> np.ndarray:
    """Return `vectors` as rows of length 1, without those that are zero or not finite."""
    rays = [vector / norm for vector in vectors if 0 < (norm := compute_norm(vector)) < np.inf]
    return np.reshape(rays, (-1, len(vectors[0])))


def get_geometric_sequence(
    problem: Problem, first: float, last: float, ratio: float, ray_count: int
) -> np.ndarray:
    """Return distances from `first` to `last` that grow by `ratio`, or faster to fit the budget."""
    low, high = np.log(np.clip([first, last], 1e-300, 1e300))
    max_within_budget = _SAMPLING_BUDGET_NS / (problem.objective.cost_ns * max(ray_count, 1))
    count = max(min((high - low) / np.log(ratio), max_within_budget, _MAX_SAMPLES), _MIN_SAMPLES)
    return np.exp(np.linspace(low, high, int(count + 0.3) + 1))
