import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gdexplorer.analysis.diagnosis.outcome import Cause
from gdexplorer.analysis.diagnosis.separation import find_separation
from gdexplorer.problems.fit import Fit


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 6), st.booleans()), min_size=2, max_size=8))
def test_find_separation_one_feature_follows_class_ranges(rows):
    x, y = np.array(rows, dtype=float).T
    a, b = x[y == 0], x[y == 1]
    gap = max(b.min() - a.max(), a.min() - b.max()) if len(a) and len(b) else 1
    expected = Cause.QUASI_SEPARABLE if gap == 0 and np.ptp(x) > 0 else None
    assert find_separation(Fit(x, y)) is (Cause.SEPARABLE if gap > 0 else expected)


@pytest.mark.parametrize(
    ("gap", "expected"), [(1e-3, Cause.SEPARABLE), (0, Cause.QUASI_SEPARABLE), (-1e-6, None)]
)
@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_find_separation_small_gap_decides_in_any_unit(gap, expected, unit):
    assert find_separation(Fit(unit * np.array([0, 1, 2, 2 + gap, 3]), [0, 0, 0, 1, 1])) is expected


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_find_separation_tiny_gap_has_no_minimum(unit):
    assert find_separation(Fit(unit * np.array([0, 1, 2, 2 + 1e-6, 3]), [0, 0, 0, 1, 1]))


@pytest.mark.parametrize("feature_count", [2, 12])
def test_find_separation_one_mislabeled_row_gives_none(feature_count):
    x = np.random.RandomState(0).standard_normal((20_000, feature_count))
    y = (x.sum(axis=1) > 0.5).astype(float)
    assert find_separation(Fit(x, y)) is Cause.SEPARABLE
    x[1234], y[1234] = x[y == 1].mean(axis=0), 0
    assert find_separation(Fit(x, y)) is None


def test_find_separation_rare_feature_of_one_class_is_quasi_separation():
    random = np.random.RandomState(0)
    x, y = np.column_stack([random.rand(9000), np.zeros(9000)]), random.randint(2, size=9000)
    x[[5, 77], 1], y[[5, 77]] = 1, 1
    assert find_separation(Fit(x, y)) is Cause.QUASI_SEPARABLE
