import numpy as np
import pytest

import gdexplorer as gd
from gdexplorer.scene.from_run import create_scene_from_run
from gdexplorer.scene.plan import make_plan

U, V = np.array([1.0, 2.0, 4.0]), np.array([3.0, 5.0, 6.0])
A, B = 0.5, 1.5


def create_fit(model, names):
    return gd.Fit(np.column_stack([U, V])[:, : len(names)], U + V, model=model, feature_names=names)


@pytest.mark.parametrize(
    ("model", "names", "expected"),
    [
        ("a*TV^b", ["TV"], A * U**B),
        ("Sales ~ a*Radio + bTV", ["TV", "Radio"], A * V + B * U),
        (r"y = a\,\mathrm{TV}^{b}", ["TV"], A * U**B),
        ("a*exp(-b*t)", ["t"], A * np.exp(-B * U)),
        ("a*cost + b*e", ["cost", "e"], A * U + B * V),
        ("a*exp(b*exp)", ["exp"], A * np.exp(B * U)),
        ("a*Sepal.Length + b*Sepal_Width", ["Sepal.Length", "Sepal Width"], A * U + B * V),
        ("a*Price ($) + b*Price (€)", ["Price (€)", "Price ($)"], A * V + B * U),
        ("a*y + b", ["y"], A * U + B),
        ("a*x2 + b*x3", ["x2", "x3"], A * U + B * V),
        ("a*x + b*t", ["t", "x"], A * V + B * U),
        ("a*x1 + b", ["x2", "x1"], A * U + B),
        ("a*x + b", ["a"], A * U + B),
        ("a*x1 + b*x2", ["2019", "2020"], A * U + B * V),
        ("lambda x, a, b: a*np.exp(b*x)", ["t"], A * np.exp(B * U)),
        ("@(p, x) p(1)*x(:,1) + p(2)*x(:,2)", ["u", "v"], A * U + B * V),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_custom_model_column_reference_reads_that_column(model, names, expected):
    fit = create_fit(model, names)
    assert fit.predict(np.array([A, B]), fit.x) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("model", "names", "message"),
    [
        ("a*t^b", ["TV"], "no data.*“TV”"),
        ("a + b", ["x"], "no data"),
        ("a*TV + b*radio", ["TV", "Radio"], "Did you mean “Radio”"),
        ("a*x3", ["TV", "Radio"], "x1 to x2"),
        ("a*x1 + b*x3", ["x2", "x3"], "no column “x1”"),
        ("2*TV", ["TV"], "no parameter"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_custom_model_invalid_data_reference_raises_input_error(model, names, message):
    with pytest.raises(gd.InputError, match=message) as error:
        create_fit(model, names)
    assert error.value.field == "model"


def test_custom_model_column_names_survive_conversion_to_scene():
    run = gd.gradient_descent(create_fit("a*TV + b*y", ["TV", "y"]), [0, 0], 0.01, 5)
    (repeated,) = make_plan(create_scene_from_run(run)).execute()
    assert repeated.x.tolist() == run.x.tolist()


@pytest.mark.parametrize(
    ("y", "options", "expected"),
    [
        ([0, 1, 0], {"hidden": 2}, "b1 w1_1 b2 w2_1 c v1 v2"),
        ([0, 1, 0], {"hidden": [2, 1]}, "b1_1 w1_1_1 b1_2 w1_2_1 b2_1 w2_1_1 w2_1_2 c v1"),
        ([0, 1, 2], {"hidden": 1}, "b1 w1_1 c1 v1_1 c2 v2_1 c3 v3_1"),
        ([0, 1, 2], {"model": "linear"}, "θ1_0 θ1_1 θ2_0 θ2_1 θ3_0 θ3_1"),
    ],
)
def test_parameter_names_go_unit_by_unit_with_unpenalized_bias_first(y, options, expected):
    model = gd.Fit([1, 2, 3], y, "log-loss", **{"model": "network", **options}).model
    assert model.parameters == tuple(expected.split())
    is_bias = [name[0] in "bc" or name.endswith("_0") for name in expected.split()]
    assert (~model.penalty_mask).tolist() == is_bias
