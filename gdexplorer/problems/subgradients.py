"""The nonsmooth part of an objective: an L1 penalty and box constraints.

Descent handles both by a proximal step after the update (Parikh and Boyd, Proximal Algorithms,
2014), and measures stationarity by the subgradient of least norm. The functions work on arrays and
on the kernel's tracers alike.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar, cast

import numpy as np

if TYPE_CHECKING:
    from gdexplorer.jit.tracer import Tracer

_Values = TypeVar("_Values", np.ndarray, "Tracer")


def clip_values(values: _Values, lower: _Values, upper: _Values) -> _Values:
    """Return the nearest values within the bounds. NaN stays NaN."""
    return _select(values < lower, lower, _select(values > upper, upper, values))


def soft_threshold(values: _Values, thresholds: _Values) -> _Values:
    """Move each value towards 0 by its threshold, and no further."""
    shrunk: _Values = values - clip_values(values, -thresholds, thresholds)
    return shrunk


def add_l1_subgradient(gradient: _Values, x: _Values, l1_weights: _Values) -> _Values:
    """Return the subgradient of least norm, given the `gradient` of the smooth part."""
    shifted = gradient + _select(x > 0, l1_weights, -l1_weights)
    return _select(x == 0, soft_threshold(gradient, l1_weights), shifted)


def project_gradient(gradient: _Values, x: _Values, lower: _Values, upper: _Values) -> _Values:
    """Return `gradient` with 0 for each coordinate whose descent a bound blocks."""
    is_blocked = ((x <= lower) & (gradient > 0)) | ((x >= upper) & (gradient < 0))
    return _select(is_blocked, 0.0, gradient)


def _select(condition: _Values, if_true: _Values | float, if_false: _Values) -> _Values:
    where = cast("Callable[..., _Values]", np.where)  # its annotations do not admit a tracer
    return where(condition, if_true, if_false)
