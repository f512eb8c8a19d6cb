"""Tests of single and batched descent."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gdexplorer as gd
from gdexplorer.engine.batched import BatchedDescent
from gdexplorer.engine.config import RunConfig
from gdexplorer.engine.descent import Descent
from gdexplorer.formula.evaluate import evaluate_nodes
from gdexplorer.jit import compiler
from gdexplorer.problems.landscapes import LANDSCAPES
from gdexplorer.problems.problem import FormulaProblem

X = np.linspace(-1, 2, 11)
Y = np.sin(3 * X)


@given(st.floats(-9, 9), st.floats(-9, 9), st.floats(1e-3, 0.3), st.integers(0, 60))
def test_descent_quadratic_follows_closed_form(x, y, step, count):
    run = gd.gradient_descent("x^2 + 3y^2", [x, y], step, count, tolerance=0)
    k = np.arange(count + 1)[:, None]
    expected = [x, y] * np.array([1 - 2 * step, 1 - 6 * step]) ** k
    np.testing.assert_allclose(run.path, expected, rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(run.losses, expected**2 @ [1, 3], rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(run.gradient_norms, np.hypot(*(expected * [2, 6]).T), atol=1e-10)


@pytest.mark.parametrize("name", LANDSCAPES)
def test_descent_first_step_matches_finite_differences(name):
    problem = FormulaProblem(name)
    start = np.array(problem.landscape.start) + 0.0123

    def evaluate(point):
        return evaluate_nodes([problem.tree], dict(zip(problem.variables, point, strict=True)))[0]

    partials = [
        (evaluate(start + h) - evaluate(start - h)) / 2e-6 for h in 1e-6 * np.eye(len(start))
    ]
    run = gd.gradient_descent(name, start, 1.0, 1)
    assert problem.sign * (start - run.x) == pytest.approx(partials, rel=1e-6, abs=1e-8)


def test_descent_change_below_tolerance_stops():
    # The displacement in step k is 3/2^k, and x is nearly 3: so below 1e-12 of x from k = 40.
    assert gd.gradient_descent("(x-3)^2", 0, 0.25, 1000).iterations == 40
    assert gd.gradient_descent("(x-3)^2", 0, 0.25, 1000, tolerance=0).iterations == 1000


def test_descent_momentum_zero_velocity_continues():
    # With momentum 1 and step ½, x² goes 1, 0, −1, −1, 0, 1: x repeats once, then changes again.
    run = gd.gradient_descent("x^2", 1, 0.5, 6, optimizer="momentum:momentum=1")
    assert run.path[:, 0].tolist() == [1, 0, -1, -1, 0, 1, 1]


def test_descent_overflow_or_nan_stops():
    overflowed = gd.gradient_descent("x^2", 10, 1.5, 10**6, tolerance=0)
    assert overflowed.iterations == math.ceil(512 - math.log2(10))
    assert np.isfinite(overflowed.losses[:-1]).all()
    assert gd.gradient_descent("x - ln(x)", 3, 10, 50).iterations == 1


def test_gradient_norm_extreme_scale_is_accurate():
    for scale in (1e200, 1e-200):
        run = gd.gradient_descent(f"{scale}(3x + 4y)", [0, 0], 1, 0)
        assert run.gradient_norms[0] == pytest.approx(5 * scale, rel=1e-14, abs=0)


def test_descent_maximize_reports_unnegated_value():
    run = gd.gradient_descent("3 - (x-1)^2", 4, 0.1, 1000, maximize=True)
    assert (run.x[0], run.loss, run.losses[0]) == pytest.approx((1, 3, -6))


@given(st.lists(st.integers(1, 3000), min_size=1, max_size=6))
def test_advance_any_chunking_gives_same_path(chunks):
    fit = gd.Fit(X, Y, "huber")
    config = RunConfig(0.05, sum(chunks), "adam", "cosine", 0, batch_size=4, noise=0.1, seed=7)
    single_call, chunked = (Descent(fit, np.zeros(2), config) for _ in range(2))
    single_call.advance(config.iterations)
    for chunk in chunks:
        chunked.advance(chunk)
    assert np.array_equal(single_call.points, chunked.points)
    t = chunks[0] // 2 + 1
    assert np.array_equal(chunked.replay_step(t).next_x, single_call.points[t])


@pytest.mark.parametrize("is_sum", [False, True])
def test_descent_mini_batches_cover_each_epoch_and_record_full_loss(is_sum):
    run = gd.gradient_descent(gd.Fit(X, Y, sum=is_sum), [0, 0], 0.01, 9, batch_size=4, seed=3)
    batches = [run.trajectory.replay_step(t).batch for t in range(1, 10)]
    epochs = [np.concatenate(batches[first : first + 3]).tolist() for first in (0, 3, 6)]
    assert all(sorted(epoch) == list(range(11)) for epoch in epochs)
    assert epochs[0] != epochs[1]
    combine, theta = np.sum if is_sum else np.mean, np.zeros(2)
    for rows in batches:
        errors = theta[0] + theta[1] * X[rows] - Y[rows]
        theta = theta - 0.02 * np.array([combine(errors), combine(errors * X[rows])])
    assert run.x == pytest.approx(theta)
    assert run.loss == pytest.approx(combine((theta[0] + theta[1] * X - Y) ** 2))


def test_descent_noise_has_requested_std_and_follows_seed():
    def get_displacements(seed):
        return np.diff(gd.gradient_descent("0x", 0, 1, 20_000, noise=3, seed=seed).path[:, 0])

    assert get_displacements(1).std() == pytest.approx(3, rel=0.02)
    assert np.array_equal(get_displacements(1), get_displacements(1))
    assert abs(np.corrcoef(get_displacements(1), get_displacements(2))[0, 1]) < 0.03


@pytest.mark.parametrize("has_avx512", [False, True])
@pytest.mark.parametrize("optimizer", ["gd", "adam", "bfgs"])
def test_batched_descent_matches_single_runs(optimizer, has_avx512, monkeypatch):
    monkeypatch.setattr("gdexplorer.engine.batched.has_avx512", lambda: has_avx512)
    starts = np.random.RandomState(0).uniform(-8, 8, (37, 2))
    batched = BatchedDescent(FormulaProblem("himmelblau"), starts, RunConfig(0.012, 300, optimizer))
    batched.run_to_completion()
    single_runs = [
        gd.gradient_descent("himmelblau", s, 0.012, 300, optimizer=optimizer) for s in starts
    ]
    np.testing.assert_array_equal(batched.final_points, [run.x for run in single_runs])
    assert batched.step_counts.tolist() == [run.iterations for run in single_runs]


def test_descent_changed_constant_compiles_nothing():
    gd.gradient_descent("1.5x^2 + 2.5xy + 7y^4", [1, 1], 0.01, 5, optimizer="adam")
    compile_count = compiler._get_cache_entry.cache_info().misses
    gd.gradient_descent("1.6x^2 + 0.3xy + 9y^4", [2, 1], 0.02, 9, optimizer="adam:beta1=0.7")
    assert compiler._get_cache_entry.cache_info().misses == compile_count


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"step_size": -0.1}, "step_size"),
        ({"step_size": 0}, "step_size"),
        ({"step_size": math.nan}, "step_size"),
        ({"step_size": "big"}, "step_size"),
        ({"iterations": 10**7 + 1}, "iterations"),
        ({"iterations": 2.5}, "iterations"),
        ({"initialization": [1, 2]}, "start"),
        ({"initialization": [math.inf]}, "start"),
        ({"batch_size": 4}, "batch_size"),
        ({"schedule": "cosin"}, "schedule"),
        ({"seed": -1}, "seed"),
    ],
    ids=str,
)
def test_gradient_descent_invalid_setting_names_field(options, field):
    with pytest.raises(gd.InputError) as error:
        gd.gradient_descent("x^2", **options)
    assert error.value.field == field


def test_descent_trace_above_limit_raises():
    with pytest.raises(gd.InputError, match="1 GB"):
        gd.gradient_descent("+".join(f"x{i}^2" for i in range(20)), step_size=0.1, iterations=10**7)
