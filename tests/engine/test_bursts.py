"""Tests that speculative bursts give the same results as steps that are checked one at a time."""

import numpy as np
import pytest

import gdexplorer as gd
from gdexplorer.analysis.landscape.multistart import run_multistart
from gdexplorer.cancellation import NEVER_CANCELLED
from gdexplorer.engine.batched import BatchedDescent
from gdexplorer.engine.config import RunConfig
from gdexplorer.engine.descent import Descent
from gdexplorer.problems.problem import FormulaProblem

STARTS = np.random.RandomState(0).uniform(-4, 4, (43, 2))


def create_logistic_fit():
    random = np.random.RandomState(1)
    x = random.standard_normal(150)
    return gd.Fit(x, (x + random.standard_normal(150) > 0) * 1.0)


def assert_matches_single_runs(problem, starts, config):
    batched = BatchedDescent(problem, starts, config)
    batched.advance(0)
    for steps in (1, 70, config.iterations):
        batched.advance(steps)
    singles = [Descent(problem, start, config) for start in starts]
    for single in singles:
        single.run_to_completion()
    for name in ("step_counts", "final_points", "final_values", "max_magnitudes", "has_stalled"):
        expected = np.concatenate([getattr(single, name) for single in singles])
        np.testing.assert_array_equal(getattr(batched, name), expected, name)
    return batched


@pytest.mark.parametrize(
    "config",
    [
        RunConfig(0.005, 300),
        RunConfig(0.005, 300, tolerance=0),
        RunConfig(0.005, 300, tolerance=1e-3, schedule="cosine"),
        RunConfig(0.03, 300),
        RunConfig(0.002, 300, "momentum", tolerance=1e-4),
        RunConfig(0.005, 100, noise=0.5, clip_norm=20),
    ],
    ids=["stall", "no tolerance", "schedule", "overflow", "momentum", "noise and clipping"],
)
def test_bursts_on_formula_match_single_runs(config):
    assert_matches_single_runs(FormulaProblem("himmelblau"), STARTS, config)


def test_bursts_value_undefined_for_few_steps_stop_there():
    # The gradient is finite everywhere, and x crosses the interval where the logarithm is not.
    problem = FormulaProblem("x + y + ln(x^2 - 0.01)/1000")
    starts = np.column_stack([np.linspace(1.01, 3.01, 16), np.zeros(16)])
    batched = BatchedDescent(problem, starts, RunConfig(0.1, 100))
    batched.advance(0)
    batched.advance(100)
    assert batched.is_non_finite.all()
    assert (abs(batched.final_points[:, 0]) <= 0.1).all()


def test_bursts_stall_beside_saddle_stops_before_escape():
    starts = np.column_stack([np.full(16, 3.0), 1 + np.geomspace(1e-15, 1e-9, 16)])
    config = RunConfig(0.45, 60, tolerance=1e-6)
    batched = assert_matches_single_runs(FormulaProblem("x^2 - (y - 1)^2"), starts, config)
    assert batched.has_stalled.all()


@pytest.mark.parametrize("step_size", [0.05, 4.0, 1e300])
def test_bursts_on_log_loss_match_single_runs(step_size):
    assert_matches_single_runs(create_logistic_fit(), STARTS[:9], RunConfig(step_size, 200))


def test_multistart_any_worker_count_gives_same_bits(monkeypatch):
    for problem in (FormulaProblem("rastrigin"), create_logistic_fit()):
        results = []
        for worker_count in (1, 3):
            monkeypatch.setattr(
                "gdexplorer.analysis.landscape.multistart.WORKER_COUNT", worker_count
            )
            config = RunConfig(0.004, 120)
            results.append(vars(run_multistart(problem, STARTS, config, 120, NEVER_CANCELLED)))
        np.testing.assert_equal(*results)
