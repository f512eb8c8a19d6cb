"""Tests for the separation of two classes, under which log loss has no minimum.

The terms are those of Albert and Anderson (Biometrika, 1984). Under complete separation a
hyperplane has every row strictly on its own side. Under quasi-complete separation some rows lie
on the hyperplane, and among those the classes may overlap.
"""

from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np

from gdexplorer.analysis.diagnosis.nnls import RowSelector, find_minimum_norm_point, solve_nnls
from gdexplorer.analysis.diagnosis.outcome import Cause
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.losses import compute_margins

_CHUNK_ROWS = 1000
_MAX_ROUNDS = 12
_MARGIN_ATOL = 1e-9  # in feature ranges; a row with a smaller margin lies on the hyperplane
_MIN_LARGEST_MARGIN = 1e-6  # some row must be clearly off the hyperplane

_cache: WeakKeyDictionary[Fit, Cause | None] = WeakKeyDictionary()


def classifies_every_row(fit: Fit, point: np.ndarray) -> bool:
    """Return whether the model at `point` has every row strictly on its own side."""
    return all(
        (compute_margins(fit.predict(point, fit.x[rows]), fit.y[rows]) > 0).all()
        for rows in (slice(_CHUNK_ROWS), slice(_CHUNK_ROWS, None))  # most fail in the first chunk
        if len(fit.y[rows])
    )


def find_separation(fit: Fit) -> Cause | None:
    """Return SEPARABLE or QUASI_SEPARABLE if a hyperplane that proves it is found, else None."""
    if fit not in _cache:
        # One class that a hyperplane splits from all the others leaves a softmax no minimum.
        positives = range(fit.class_count) if fit.is_multiclass else (1,)
        causes = (_separate_class(fit.x, np.where(fit.y == each, 1.0, -1.0)) for each in positives)
        cause = next(filter(None, causes), None)
        _cache[fit] = Cause.QUASI_SEPARABLE if cause and fit.is_multiclass else cause
    return _cache[fit]


def _separate_class(x: np.ndarray, signs: np.ndarray) -> Cause | None:
    if not _find_hyperplane(x, signs, _solve_weak_separation, -_MARGIN_ATOL):
        return None
    is_complete = _find_hyperplane(x, signs, _solve_strict_separation, _MARGIN_ATOL)
    return Cause.SEPARABLE if is_complete else Cause.QUASI_SEPARABLE


def _solve_weak_separation(rows: np.ndarray) -> np.ndarray:
    """Return the shortest positive sum of `rows`: 0, or a separating normal (Stiemke)."""
    return solve_nnls(rows.mean(axis=0), _make_selector(rows))


def _solve_strict_separation(rows: np.ndarray) -> np.ndarray:
    """Return the normal with the widest margin, which is 0 if no margin is positive (Gordan)."""
    return find_minimum_norm_point(rows.shape[1], _make_selector(rows))


def _make_selector(rows: np.ndarray) -> RowSelector:
    return lambda vector: np.asarray(rows[np.argmin(rows @ vector)])


def _find_hyperplane(
    x: np.ndarray, signs: np.ndarray, solve: Callable[[np.ndarray], np.ndarray], min_margin: float
) -> bool:
    """Separate a sample of the rows, add the rows that violate `min_margin`, and repeat."""
    sample = np.arange(0, len(x), -(-len(x) // _CHUNK_ROWS))
    if len(sample) < len(x):  # include a rare class or a rare feature value
        extremes = [find(column) for column in (signs, *x.T) for find in (np.argmin, np.argmax)]
        sample = np.union1d(sample, extremes)
    center, ranges = x[sample].mean(axis=0), np.ptp(x[sample], axis=0)
    ranges[ranges == 0] = 1
    for _ in range(_MAX_ROUNDS):
        rows = np.column_stack([np.ones(len(sample)), (x[sample] - center) / ranges])
        rows *= signs[sample, None]
        normal = solve(rows)
        normal /= np.linalg.norm(normal) or 1.0
        margins = rows @ normal
        if not margins.min() >= min_margin or margins.max() < _MIN_LARGEST_MARGIN:
            return False
        weights = normal[1:] / ranges
        margins = signs * (x @ weights + (normal[0] - center @ weights))
        margins[sample] = np.inf
        violations = np.flatnonzero(margins < min_margin)
        if not len(violations):
            return True
        sample = np.union1d(sample, violations[np.argsort(margins[violations])[:_CHUNK_ROWS]])
    return False
