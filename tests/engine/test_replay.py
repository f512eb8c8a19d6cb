"""Runs of networks that store some of their iterates, or defer the full objective."""

import numpy as np
import pytest

import gdexplorer as gd
from gdexplorer.engine import descent as descent_module
from gdexplorer.engine import loss_samples
from gdexplorer.engine.batched import BatchedDescent
from gdexplorer.engine.config import RunConfig
from gdexplorer.engine.descent import Descent
from gdexplorer.engine.lazy_rows import approximate_rows


def create_fit(**options):
    rng = np.random.RandomState(0)
    x = rng.normal(3, 2, (45, 2))
    return gd.Fit(x, x[:, 0] * x[:, 1] / 10, model="network", hidden=[5, 3], **options)


def run_in_chunks(fit, config):
    descent = Descent(fit, fit.default_start, config)
    while not descent.is_finished:
        descent.advance(17)
    return descent.get_trajectory()


def limit_storage(monkeypatch):
    for name, value in {"MAX_DENSE_TRACE_BYTES": 0, "THINNED_TRACE_BYTES": 0}.items():
        monkeypatch.setattr(descent_module, f"_{name}", value)
    monkeypatch.setattr(descent_module, "_MAX_CHECKPOINTS", 8)
    for name in ("_BUDGET_NS", "_SMOOTH_CURVE_BUDGET_NS"):
        monkeypatch.setattr(loss_samples, name, 0)


@pytest.mark.parametrize(
    "options", [{}, {"batch_size": 8, "schedule": "cosine"}, {"early_stopping": 30}], ids=str
)
def test_descent_thinned_trace_replays_every_iterate_exactly(monkeypatch, options):
    fit = create_fit(standardize=True, holdout=0.2)
    config = RunConfig(0.02, 1000, "adam", **options)
    expected = run_in_chunks(fit, config)
    limit_storage(monkeypatch)
    actual = run_in_chunks(fit, config)
    assert (expected.point_interval, actual.point_interval) == (1, 11)
    assert np.array_equal(actual.points, expected.points)
    steps = np.random.RandomState(0).randint(actual.steps, size=20)
    for key in (-1, 5, steps, (steps, 3), (slice(None), [4, 1]), (7, 2), slice(3, 60, 7)):
        assert np.array_equal(actual.path[key], expected.path[key])
    assert np.array_equal(actual.replay_step(40).next_x, expected.points[40])
    assert np.array_equal(approximate_rows(actual.points)[::11, 0], expected.points[::11, 0])


def test_descent_mini_batches_match_numpy_and_evaluate_losses_on_request(monkeypatch):
    limit_storage(monkeypatch)
    fit = create_fit(l1=0.01)
    run = gd.gradient_descent(fit, None, 0.01, 300, batch_size=8)
    trajectory, step = run.trajectory, run.trajectory.replay_step(6)
    batch = gd.Fit(fit.x[step.batch], fit.y[step.batch], model="network", hidden=[5, 3])
    assert len(step.batch) == 5
    assert step.gradient == pytest.approx(batch.compute_gradients(step.x), rel=1e-12)

    penalties = 0.01 * np.abs(run.path) @ fit.model.penalty_mask
    expected = [np.mean((fit.predict(point, fit.x) - fit.y) ** 2) for point in run.path] + penalties
    assert trajectory.loss_interval == 30
    assert trajectory.losses[::30] == pytest.approx(expected[::30], rel=1e-12)
    assert trajectory.losses[15] == pytest.approx((expected[0] + expected[30]) / 2)
    assert run.losses == pytest.approx(expected, rel=1e-12)
    assert run.loss == pytest.approx(expected[-1], rel=1e-12)


def test_descent_diverging_mini_batches_end_at_first_non_finite_loss():
    fit = create_fit(activation="linear")
    run = gd.gradient_descent(fit, None, 1.0, 300, batch_size=8)
    assert np.isfinite(fit.compute_values(run.path)).tolist() == [True] * run.iterations + [False]
    assert run.outcome == "diverged"


def test_batched_descent_mini_batches_end_with_full_objective():
    fit, config = create_fit(), RunConfig(0.01, 50, batch_size=8)
    descent = BatchedDescent(
        fit, np.tile(fit.default_start, (2, 1)), config, np.array([0.01, 0.02])
    )
    descent.run_to_completion()
    expected = [np.mean((fit.predict(each, fit.x) - fit.y) ** 2) for each in descent.final_points]
    assert descent.final_values == pytest.approx(expected, rel=1e-12)
