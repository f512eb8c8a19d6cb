from concurrent.futures import CancelledError

import numpy as np
import pytest

from gdexplorer.analysis.landscape.sweep import (
    BandKind,
    compute_sweep_range,
    iter_refined_sweeps,
)
from gdexplorer.cancellation import CancellationToken
from gdexplorer.engine.config import RunConfig
from gdexplorer.errors import InputError
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.problem import FormulaProblem


def run_sweep(problem, start, iterations=200, **options):
    problem = FormulaProblem(problem) if isinstance(problem, str) else problem
    start, config = np.array(start, dtype=float), RunConfig(0.01, iterations, **options)
    *_, finest = iter_refined_sweeps(
        problem, start, config, compute_sweep_range(problem, start, config)
    )
    return finest


def get_bands(sweep):
    return {band.kind: band for band in sweep.bands}


def test_sweep_parabola_matches_closed_form():
    sweep = run_sweep("x^2", [3], 20, tolerance=0)
    np.testing.assert_allclose(sweep.losses, 9 * (1 - 2 * sweep.step_sizes) ** 40, rtol=1e-9)
    bands = get_bands(sweep)
    assert list(bands) == [BandKind.SLOW, BandKind.GOOD, BandKind.OSCILLATING, BandKind.DIVERGING]
    assert bands[BandKind.GOOD].low < 0.5 < bands[BandKind.GOOD].high
    assert bands[BandKind.DIVERGING].low == pytest.approx(1, rel=2e-3)


def test_sweep_line_fit_diverges_past_stability_limit():
    x, y = np.arange(6.0), np.array([1, 3, 4, 8, 9, 9.0])
    columns = np.column_stack([np.ones(6), x])
    limit = 2 / np.linalg.eigvalsh(2 * columns.T @ columns / 6)[-1]
    assert get_bands(run_sweep(Fit(x, y), [0, 0], 2000))[BandKind.DIVERGING].low == pytest.approx(
        limit, rel=2e-3
    )


def test_sweep_maximizing_reports_original_sign():
    sweep = run_sweep(FormulaProblem("3 - (x - 1)^2", maximize=True), [4])
    assert sweep.initial_loss == -6 and np.nanmax(sweep.losses) == pytest.approx(3)


def test_sweep_bounded_oscillation_has_no_diverging_band():
    assert list(get_bands(run_sweep("|x| + 2|y|", [2.3, 1.7]))) == [
        BandKind.SLOW,
        BandKind.GOOD,
        BandKind.OSCILLATING,
    ]


def test_sweep_local_minimum_of_unbounded_function_has_good_band():
    bands = get_bands(run_sweep("x^3 - 3x", [1.5]))
    assert (
        bands[BandKind.GOOD].low < 1 / 6 < bands[BandKind.GOOD].high < 1 / 3
    )  # the curvature at 1 is 6


def test_sweep_unbounded_or_stationary_start_has_no_bands():
    unbounded, stationary = run_sweep("x^2 - y^2", [1, 1], 2000), run_sweep("x^2", [0])
    assert (unbounded.bands, unbounded.is_unbounded_below) == ((), True)
    assert (stationary.bands, stationary.is_unbounded_below) == ((), False)


def test_sweep_with_noise_has_good_band():
    good = get_bands(run_sweep("x^2", [3], noise=0.5))[BandKind.GOOD]
    assert good.low < 0.03 < good.high < 1


def test_sweep_undefined_start_raises():
    with pytest.raises(InputError, match="gradient is undefined at this start"):
        run_sweep("ln(x)", [-1])


def test_sweep_cancelled_raises():
    token = CancellationToken()
    token.cancel()
    with pytest.raises(CancelledError):
        list(
            iter_refined_sweeps(
                FormulaProblem("x^2"), np.ones(1), RunConfig(1, 10**7), (1e-9, 1), token
            )
        )
