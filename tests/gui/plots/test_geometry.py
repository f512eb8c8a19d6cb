"""Tests of the plots' numerical parts: transforms, scales, decimation and sampling."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gdexplorer.cancellation import NEVER_CANCELLED
from gdexplorer.gui.plots.contour_data import compute_levels, generate_contours
from gdexplorer.gui.plots.curve import sample_curve
from gdexplorer.gui.plots.decimation import MinMaxDecimator
from gdexplorer.gui.plots.scales import fit_scale
from gdexplorer.gui.plots.transform import ViewTransform
from gdexplorer.number_text import format_number

TRANSFORM = ViewTransform((-2, 2), (-1, 1), 400, 200)
FINITE_FLOATS = st.floats(allow_nan=False, allow_infinity=False)


def compute_final_contours(function):
    return list(generate_contours(function, 1, TRANSFORM, 1, NEVER_CANCELLED))[-1]


@pytest.mark.parametrize(
    ("value", "expected"),
    [(0, "0"), (-0.5, "−0.5"), (12345.6, "12,350"), (2.5e-7, "2.5×10⁻⁷"), (1e308, "10³⁰⁸")],
    ids=["0", "-0.5", "12345.6", "2.5e-7", "1e308"],
)
def test_format_number_uses_typographic_notation(value, expected):
    assert format_number(value) == expected


@given(st.lists(st.tuples(st.floats(), st.floats()), min_size=1, max_size=8))
def test_clip_polyline_any_points_stays_near_view(points):
    segments, _ = TRANSFORM.clip_polyline(TRANSFORM.to_pixels(*np.array(points).T))
    assert (np.abs(segments) < 420).all()


def test_clip_polyline_huge_endpoint_keeps_direction():
    segments, _ = TRANSFORM.clip_polyline(TRANSFORM.to_pixels([0, 1e308], [0, 1e308]))
    assert segments[0] == pytest.approx([200, 100, 308, -8])


@given(st.lists(FINITE_FLOATS, min_size=1, max_size=5), st.booleans())
def test_fit_scale_any_values_covers_maximum_and_ticks(values, log):
    scale = fit_scale(np.array(values), log, abs(values[0]) or 1.0)
    assert -1e-9 <= scale.normalize(max(values)) <= 1 + 1e-9
    assert all(-1e-6 <= position <= 1 + 1e-6 for position, _ in scale.compute_ticks(5))


def test_decimator_growing_column_keeps_every_spike():
    column = np.zeros((2_000_000, 2))[:, 0]
    spikes = [777, 54_321, 1_234_567, 1_999_990]
    column[spikes] = [1, -1, 1, -1]
    decimator = MinMaxDecimator()
    for length in [1000, 60_000, *[len(column)] * 6]:
        decimator.begin_pass()
        indices = decimator.select_indices([column[:length]], 64)
        assert indices[-1] == length - 1
    assert not decimator.has_pending_rows
    assert set(spikes) <= set(indices)
    assert len(indices) < 2500


@given(st.lists(st.floats(-1e300, 1e300) | st.just(np.nan), min_size=1, max_size=60))
def test_compute_levels_any_values_are_finite_and_increasing(values):
    levels = compute_levels(np.array(values))
    assert np.isfinite(levels).all()
    assert (np.diff(levels) > 0).all()


@pytest.mark.parametrize(
    ("function", "low", "high"),
    [(lambda x, y: -np.exp(-9 * (x**2 + y**2)), -0.9, -0.1), (lambda x, y: 1 / (x * y), -20, 20)],
    ids=["narrow minimum in a plateau", "poles"],
)
def test_generate_contours_skewed_values_puts_most_levels_on_the_shape(function, low, high):
    levels = compute_final_contours(function).levels
    assert ((low < levels) & (levels < high)).sum() >= 9


def test_generate_contours_paraboloid_gives_circles_at_levels():
    contours = compute_final_contours(lambda x, y: x**2 + y**2)
    values = (contours.lines**2).sum(axis=1)
    values = values[~np.isnan(values)]
    assert np.abs(values[:, None] - contours.levels).min(axis=1).max() < 1e-3
    assert contours.interpolate_value(1, 0.5) == pytest.approx(1.25, abs=1e-3)


@pytest.mark.parametrize(
    ("function", "max_sampled_fraction"),
    [
        (lambda x, y: np.logaddexp(0, 9 * x + 4 * y) + np.logaddexp(0, 3 * y - 7 * x) - y, 0.1),
        (lambda x, y: np.abs(x - 0.31 * y) + np.abs(y + 0.123), 0.3),
        (lambda x, y: (x > 0.37 * y) + 0.1 * (x * x + y * y > 0.5), 0.3),
        (lambda x, y: np.sqrt(x + 1.5) + y * y, 0.4),
        (lambda x, y: np.sin(40 * x) * np.cos(50 * y), 1.1),
    ],
    ids=["smooth", "kinks", "jumps", "undefined", "oscillating"],
)
def test_generate_contours_expensive_function_matches_exhaustive_sampling(
    function, max_sampled_fraction
):
    sample_counts = []

    def count_samples(x, y):
        sample_counts.append(len(x))
        return function(x, y)

    *_, contours = generate_contours(count_samples, 20_000, TRANSFORM, 1, NEVER_CANCELLED)
    count = len(contours.values)
    with np.errstate(all="ignore"):
        expected = function(
            *np.meshgrid(np.linspace(-2, 2, count), np.linspace(-1, 1, count)[::-1])
        )
    assert count >= 400
    assert sum(sample_counts) < max_sampled_fraction * count**2
    assert np.array_equal(np.isnan(contours.values), np.isnan(expected))
    change_per_cell = np.hypot(*np.gradient(expected))
    assert not (np.abs(contours.values - expected) > 0.5 * change_per_cell + 1e-12).any()


@pytest.mark.parametrize(
    ("function", "break_count"), [(np.tan, 2), (np.floor, 6), (np.abs, 0), (np.exp, 0)]
)
def test_sample_curve_breaks_only_at_poles_and_jumps(function, break_count):
    *_, (_, values) = sample_curve(function, 1, (-2.9, 3.3), NEVER_CANCELLED)
    assert np.isnan(values).sum() == break_count
