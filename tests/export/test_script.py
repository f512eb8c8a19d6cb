import ast
import contextlib
import io
import runpy
import subprocess
import sys

import numpy as np
import pytest

from gdexplorer.data.read import read_text
from gdexplorer.errors import InputError
from gdexplorer.export.script import write_script
from gdexplorer.optimizers.registry import OPTIMIZERS
from gdexplorer.optimizers.schedules import SCHEDULES
from gdexplorer.problems.activations import ACTIVATIONS
from gdexplorer.problems.landscapes import LANDSCAPES
from gdexplorer.problems.losses import LOSSES
from gdexplorer.scene.plan import make_plan
from gdexplorer.scene.scene import Scene

FIRST_ORDER = [name for name, each in OPTIMIZERS.items() if isinstance(each.rule, str)]
ROSENBROCK = {"function": "rosenbrock", "start": (-1.2, 1), "step_size": 1e-4, "iterations": 200}
IRIS = {"data": "iris", "step_size": 0.01, "iterations": 60}


@pytest.fixture
def check_script(tmp_path):
    """Export a run, check that the script ends where the engine does, and return its text."""

    def export(rtol=1e-9, optimizer="gd", **options):
        plan = make_plan(Scene().with_options(optimizer=[optimizer], **options))
        trajectory, path = plan.create_descent(0).compute_trajectory(), tmp_path / "run.py"
        write_script(path, plan, 0, trajectory)
        with contextlib.redirect_stdout(io.StringIO()) as stdout, np.errstate():
            runpy.run_path(str(path), run_name="__main__")
            script = runpy.run_path(str(path))
            start = trajectory.points[0]
            assert script["func"](start) == pytest.approx(trajectory.losses[0], nan_ok=True)
        final = [float(number) for number in stdout.getvalue().strip("[]\n").split(",")]
        np.testing.assert_allclose(final, trajectory.path[-1], rtol=rtol, atol=rtol / 1000)
        return path.read_text("utf-8")

    return export


@pytest.mark.parametrize("optimizer", FIRST_ORDER)
def test_script_each_first_order_rule_matches_engine(check_script, optimizer):
    check_script(1e-13 if optimizer == "nadam" else 0, optimizer, **ROSENBROCK)
    check_script(optimizer=optimizer, **IRIS)


@pytest.mark.parametrize("landscape", LANDSCAPES)
def test_script_each_landscape_matches_engine(check_script, landscape):
    check_script(function=landscape, step_size=1e-4, iterations=20)


@pytest.mark.parametrize("loss", LOSSES)
def test_script_each_loss_matches_engine(check_script, loss):
    check_script(loss=loss, start=None, **IRIS)
    check_script(loss=loss, sum=True, l2=0.3, standardize=True, **IRIS | {"step_size": 1e-4})


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_script_network_matches_engine(check_script, activation):
    network = {"model": "network", "hidden": 3, "activation": activation, **IRIS}
    check_script(**network)
    check_script(
        **network, x=("1", "2"), y="3", standardize=True, l2=0.01, batch_size=32, holdout=0.2
    )


@pytest.mark.parametrize(
    "model",
    [
        {"model": "linear", "loss": "log10-loss"},
        {"model": "network", "hidden": (4, 3, 2), "activation": "z*tanh(softplus(z))"},
    ],
    ids=str,
)
def test_script_softmax_matches_engine(check_script, model):
    options = {**IRIS, "x": ("1", "3"), "y": "species", "start": None, **model}
    check_script(**options)
    check_script(**options, standardize=True, l2=0.01, l1=0.01, batch_size=32, sum=True)


@pytest.mark.parametrize("model", ["a*exp(b*x/10) + c", "a*petal_length^b", "max(a*x, b)"])
def test_script_custom_model_matches_engine(check_script, model):
    check_script(model=model, **IRIS)
    check_script(model=model, batch_size=7, loss="huber", **IRIS)


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_script_each_schedule_matches_engine(check_script, schedule):
    check_script(schedule=schedule, **ROSENBROCK)


@pytest.mark.parametrize(
    "rule",
    [
        "v = 0.9v + g; x = x - step*v",
        "b = 0.8; start m = x; m = b*m + g; step = step/(1 - b^t); x = x - step*m",
        "gradient = sigmoid(g) - 1/2; np = 2^(-t); x = x - step*gradient*np",
        "x = 1/t",
        "x = x - step*g/(t - 3)",
        "radam:beta2=0.6",
    ],
)
def test_script_custom_or_tuned_rule_matches_engine(check_script, rule):
    check_script(optimizer=rule, **ROSENBROCK)


def test_script_random_streams_beyond_first_page_match_engine(check_script):
    check_script(0, function="x^2 + y^2", noise=0.5, seed=7, step_size=0.1, iterations=4500)
    check_script(batch_size=64, noise=0.1, seed=3, **IRIS | {"iterations": 400})


def test_script_chaotic_run_matches_exactly(check_script):
    check_script(0, function="x^4/4 - x^2/2", start=(0.3,), step_size=1.9, iterations=3000)


def test_script_maximized_function_matches_engine(check_script):
    check_script(0, function="3 - (a-1)^2 - b^2", maximize=True, step_size=0.1, iterations=30)


@pytest.mark.parametrize("optimizer", ["gd", "momentum"])
def test_script_converged_or_overflowed_run_stops_with_engine(check_script, optimizer):
    bowl = {"function": "(x-1)^2", "start": (4,), "optimizer": optimizer}
    assert "no longer" in check_script(0, **bowl, step_size=0.1, tolerance=1e-3)
    assert "overflowed" in check_script(0, **bowl, step_size=30)


def test_script_outside_domain_stops_with_engine(check_script):
    check_script(0, function="ln(x)", start=(1,), step_size=0.3)


def test_script_plain_run_is_short_and_standalone(check_script, tmp_path):
    text = check_script(**ROSENBROCK)
    assert len(text.splitlines()) < 40
    assert not any(word in text for word in ("noise", "batch", "break", "import gd", "itertools"))
    process = subprocess.run([sys.executable, "-I", tmp_path / "run.py"], capture_output=True)
    assert (process.returncode, process.stderr) == (0, b"")


def test_script_user_names_appear_only_in_comments(check_script):
    table = read_text('"marker""""""\nb\\",marker()\n1,2\n2,3\n4,4\n')
    texts = [
        check_script(data=table, step_size=0.01, iterations=5),
        check_script(data=table, model="marker*x", step_size=0.01, iterations=5),
        check_script(
            optimizer="marker = g; x = x - step*marker", **ROSENBROCK | {"function": "marker*w"}
        ),
    ]
    for text in texts:
        assert "marker" in text
        assert "marker" not in ast.dump(ast.parse(text))


def test_script_constant_feature_is_only_centered(check_script):
    table = read_text("a,b,y\n1,5,2\n2,5,3\n4,5,4\n")
    check_script(data=table, x=("a", "b"), y="y", standardize=True, step_size=0.1, iterations=9)


@pytest.mark.parametrize("optimizer", sorted(OPTIMIZERS.keys() - FIRST_ORDER))
def test_write_script_line_search_raises_input_error(check_script, optimizer, tmp_path):
    with pytest.raises(InputError, match="first-order"):
        check_script(optimizer=optimizer, **ROSENBROCK)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("optimizer", [name for name in FIRST_ORDER if name != "lion"])
def test_script_with_l1_bounds_and_clipping_matches_engine(check_script, optimizer):
    options = {"l1": 0.3, "clip_norm": 2, "bounds": ((-0.05, None), (None, 0.2))}
    check_script(optimizer=optimizer, **IRIS, **options)


def test_script_with_proximal_step_or_early_stopping_ends_where_the_engine_does(check_script):
    check_script(optimizer="momentum", function="(x-0.9)^2", start=(-9,), bounds=((None, 1),))
    check_script(data="xor", model="network", l1=0.01, l2=0.01, step_size=0.1, iterations=50)
    check_script(data="iris", standardize=True, bounds=((None, None), (None, 0.3)))
    check_script(data="sine", rows=20, degree=9, holdout=0.5, early_stopping=20)
