import numpy as np
import pytest

from gdexplorer.analysis.inspection.per_sample_gradients import PerSampleGradients
from gdexplorer.engine.config import RunConfig
from gdexplorer.engine.descent import Descent
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.losses import LOSSES, Loss

X = np.random.RandomState(0).normal(3, 2, (23, 2))
Y = (X @ [1, -1] + np.random.RandomState(1).normal(size=23) > 0).astype(float)


def break_down_step(fit, t=3, start=None, **options):
    start = fit.default_start + 0.1 if start is None else np.array(start, float)
    descent = Descent(fit, start, RunConfig(0.003, 6, tolerance=0, **options))
    descent.run_to_completion()
    return PerSampleGradients(fit, descent.replay_step(t), range(len(fit.variables)))


def test_compute_rows_linear_regression_matches_closed_form():
    rows = break_down_step(Fit([1, 2], [2, 7], "mse"), t=1, start=(1, 2)).compute_rows(0, 99)
    assert rows.predictions.tolist() == [3, 5]
    assert rows.errors.tolist() == [1, -2]
    assert rows.contributions.tolist() == [[1, 1], [-2, -4]]


def test_compute_rows_log_loss_gives_probabilities():
    rows = break_down_step(Fit([1, 2], [0, 1], "log-loss"), t=1, start=(0, np.log(3))).compute_rows(
        0, 2
    )
    assert rows.predictions == pytest.approx([0.75, 0.9])
    assert rows.errors == pytest.approx([0.75, -0.1])


@pytest.mark.parametrize(
    ("fit", "config_options"),
    [
        *(({"loss": loss}, {}) for loss in LOSSES),
        ({"loss": "mse", "l2": 0.3, "standardize": True}, {"noise": 0.2}),
        ({"sum": True, "l2": 0.1, "holdout": 0.2}, {"batch_size": 8}),
        ({"model": "network", "hidden": 2, "l2": 0.1}, {"batch_size": 10}),
        ({"model": "a*x1 + sin(b*x2)", "loss": "mse"}, {}),
    ],
    ids=str,
)
def test_contributions_and_extra_terms_sum_to_step_gradient(fit, config_options):
    gradients = break_down_step(Fit(X, Y, **fit), **config_options)
    total = gradients.compute_rows(0, 99).contributions.sum(axis=0) + sum(
        gradients.extra_terms.values()
    )
    assert total == pytest.approx(gradients.total)


def test_compute_rows_with_batch_and_holdout_keeps_table_row_numbers():
    rows = break_down_step(Fit(X, Y, holdout=0.3), batch_size=5).compute_rows(1, 99)
    assert len(rows.row_numbers) == 4
    assert (rows.inputs == X[rows.row_numbers - 1]).all()


def test_compute_rows_regression_loss_named_log_gives_raw_predictions(monkeypatch):
    monkeypatch.setitem(LOSSES, "log-cosh", Loss("log-cosh", "Log-cosh", "ln(cosh(h - y))", ""))
    rows = break_down_step(Fit([1, 2], [2, 7], "log-cosh"), t=1, start=(1, 2)).compute_rows(0, 2)
    assert rows.predictions.tolist() == [3, 5]
    assert rows.errors.tolist() == [1, -2]
