"""Tests of a run's coefficients, metrics and predictions, against scikit-learn."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import gdexplorer as gd
from gdexplorer.paths import get_resource_path

PENGUINS = pd.read_csv(get_resource_path("data", "penguins.csv")).dropna()
COLUMNS = ["bill_length_mm", "island", "sex"]
DUMMIES = pd.get_dummies(PENGUINS[COLUMNS], drop_first=True, prefix_sep="=", dtype=float)


@pytest.fixture(scope="module")
def regression():
    return gd.gradient_descent(gd.Fit(PENGUINS[COLUMNS], PENGUINS["body_mass_g"], holdout=0.25))


def test_run_regression_matches_scikit_learn(regression):
    is_held_out, y = regression.trajectory.problem.is_held_out, PENGUINS["body_mass_g"]
    reference = LinearRegression().fit(DUMMIES[~is_held_out], y[~is_held_out])
    weights = dict(zip(DUMMIES, reference.coef_, strict=True))
    assert regression.coefficients == pytest.approx({"intercept": reference.intercept_, **weights})
    predicted = reference.predict(DUMMIES)
    assert regression.predict(PENGUINS) == pytest.approx(predicted)
    for key, rows in (("training", ~is_held_out), ("held_out", is_held_out)):
        assert regression.metrics[key] == pytest.approx(
            {
                "row_count": rows.sum(),
                "r2": metrics.r2_score(y[rows], predicted[rows]),
                "rmse": metrics.root_mean_squared_error(y[rows], predicted[rows]),
            }
        )


@pytest.mark.parametrize(("target", "columns"), [("sex", DUMMIES.columns[:3]), ("species", None)])
def test_run_classifier_matches_scikit_learn(target, columns):
    x, y, l2 = DUMMIES if columns is None else DUMMIES[columns], PENGUINS[target], 0.01
    fit = gd.Fit(PENGUINS[[c for c in COLUMNS if c != target]], y, l2=l2, standardize=True)
    run = gd.gradient_descent(fit)
    classifier = LogisticRegression(C=1 / (2 * len(y) * l2), tol=1e-12, solver="newton-cg")
    reference = make_pipeline(StandardScaler(), classifier).fit(x, y)
    assert fit.class_names == tuple(reference.classes_)
    assert run.predict_proba(PENGUINS) == pytest.approx(reference.predict_proba(x), abs=1e-6)
    assert run.predict(PENGUINS).tolist() == reference.predict(x).tolist()
    assert run.metrics == {
        "training": {
            "row_count": len(y),
            "accuracy": reference.score(x, y),
            "confusion_matrix": metrics.confusion_matrix(y, reference.predict(x)).tolist(),
        },
        "held_out": None,
    }
    last_class = run.coefficients["Gentoo"] if target == "species" else run.coefficients
    expected = classifier.coef_[-1] / reference[0].scale_
    assert [last_class[name] for name in x] == pytest.approx(expected, abs=1e-5)


def test_run_standardized_penalized_polynomial_matches_scikit_learn():
    x = np.linspace(-3, 3, 20)
    y, new_x = np.sin(x) + np.cos(7 * x) / 4, [-1.3, 0.4, 3.5]
    run = gd.gradient_descent(gd.Fit(x, y, degree=9, standardize=True, l2=0.01))
    steps = PolynomialFeatures(9, include_bias=False), StandardScaler(), Ridge(alpha=0.01 * len(x))
    expected = make_pipeline(*steps).fit(x[:, None], y).predict(np.c_[new_x])
    assert run.predict(new_x) == pytest.approx(expected, rel=1e-5)


def test_run_deep_network_predicts_by_forward_pass():
    x = np.random.RandomState(0).normal(3, 2, (30, 2))
    options = {"hidden": (3, 2), "activation": "tanh", "standardize": True}
    fit = gd.Fit(x, np.arange(30) % 3 * 5, "log-loss", "network", features=["x1*x2"], **options)
    run = gd.gradient_descent(fit, step_size=0.1, iterations=5)
    values, parameters = np.c_[x, x.prod(axis=1)], run.x
    for width in (3, 2, 3):
        matrix, parameters = np.split(parameters, [width * (values.shape[1] + 1)])
        logits = np.c_[np.ones(30), values] @ matrix.reshape(width, -1).T
        values = np.tanh(logits)
    assert run.predict_proba(x) == pytest.approx(np.exp(logits) / np.exp(logits).sum(1)[:, None])
    assert run.predict(x).tolist() == (5 * logits.argmax(axis=1)).tolist()
    assert run.coefficients is None


ROW = {"sex": "MALE ", "island": "Dream", "bill_length_mm": 40.0}


@pytest.mark.parametrize(
    "rows",
    [
        *(ROW, [ROW], pd.DataFrame([ROW]), pd.Series(ROW), pl.DataFrame([ROW])),
        *([40, "Dream", "male"], [[40, "Dream", "male"]]),
    ],
    ids=lambda rows: type(rows).__name__,
)
def test_predict_any_form_of_one_row_gives_same_value(regression, rows):
    intercept, length, dream, _, male = regression.coefficients.values()
    assert regression.predict(rows) == pytest.approx([intercept + 40 * length + dream + male])


def test_predict_unseen_level_or_missing_value_warns_and_gives_nan(regression):
    rows = [ROW, {**ROW, "island": "Atlantis"}, {**ROW, "bill_length_mm": None}]
    with pytest.warns(UserWarning, match="position 2.*is missing.*position 1.*“Atlantis”"):
        assert np.isnan(regression.predict(rows)).tolist() == [False, True, True]


def test_predict_level_only_in_held_out_rows_is_unseen():
    columns = {"kind": ["a", "b", "c", "d"]}
    fit = gd.Fit(columns, [1.5, 2.5, 4.5, 8.5], holdout=0.25)
    with pytest.warns(UserWarning, match="has not seen"):
        predictions = gd.gradient_descent(fit).predict(columns)
    assert np.isnan(predictions).tolist() == fit.is_held_out.tolist()


def test_predict_outside_feature_domain_warns_and_gives_none():
    fit = gd.Fit([1, 2, 3, 4], ["a", "b", "a", "b"], features=["ln(x)"], l2=1)
    with pytest.warns(UserWarning, match="position 0: a feature or the model is undefined"):
        assert gd.gradient_descent(fit).predict([-1, 50]).tolist() == [None, "b"]


def test_predict_integer_column_names_are_not_positions():
    frame = pd.DataFrame({1: [1.0, 2, 4], 2: [0.0, 1, 1]})
    run = gd.gradient_descent(gd.Fit(frame, [1.5, 2.5, 7]))
    with pytest.raises(gd.InputError, match="lack the columns “1”, “2”"):
        run.predict({"a": [1], "b": [2]})


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            {"bill_length_mm": [40], "island": ["Dream"], "gender": ["male"]},
            "lack the column “sex”",
        ),
        ({**ROW, "bill_length_mm": "long"}, "holds text, such as “long”"),
        ({**ROW, "bill_length_mm": np.inf}, "infinite"),
        (np.ones((2, 2)), "needs 3, and they have 2"),
        (object(), "new_rows must be"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_predict_invalid_rows_raise_error(regression, rows, message):
    with pytest.raises(gd.InputError, match=message):
        regression.predict(rows)


def test_run_without_suitable_model_rejects_prediction(regression):
    with pytest.raises(gd.InputError, match="Only a log loss"):
        regression.predict_proba(ROW)
    run = gd.gradient_descent("x^2", 1, 0.25, 2)
    assert (run.coefficients, run.metrics) == (None, None)
    with pytest.raises(gd.InputError, match="Only the run of a Fit"):
        run.predict([1])


def test_metrics_constant_target_has_no_r2():
    run = gd.gradient_descent(gd.Fit([1, 2, 3], [5, 5, 5]), [2, 0], 0.1, 0)
    assert run.metrics["training"] == {"row_count": 3, "r2": None, "rmse": 3}


@pytest.mark.parametrize(
    ("library", "frame_type"), [(None, pd.DataFrame), ("polars", pl.DataFrame)]
)
def test_to_frame_lists_iterates(library, frame_type):
    frame = gd.gradient_descent("x^2", 8, 0.25, 2).to_frame(library)
    assert isinstance(frame, frame_type)
    assert list(frame.columns) == ["iteration", "x", "loss", "gradient_norm"]
    assert frame.to_numpy().tolist() == [[0, 8, 64, 16], [1, 4, 16, 8], [2, 2, 4, 4]]
