"""Tests of the update rules that are written as formulas, and of the schedules."""

import numpy as np
import pytest

import gdexplorer as gd
from gdexplorer.optimizers.registry import OPTIMIZERS
from gdexplorer.optimizers.spec import parse_optimizer

FORMULA, START = "x^4 + 3(y - x)^2 + cos(2z) y + z^2", [1.5, -2, 0.7]

# Where torch.optim 2.13, in float64, is after 80 steps on FORMULA, with each one's step size.
TORCH = {
    "gd": (0.002, [-0.15376823838527762, -0.6665730749586705, 0.2762653872075623]),
    "momentum": (0.002, [-0.5425749324280776, -0.7278493698287756, 0.010507586536804472]),
    "momentum:momentum=0.3": (
        0.002,
        [-0.3146249426010559, -0.5734234303186518, 0.2030307429555718],
    ),
    "nesterov": (0.002, [-0.5941729891215332, -0.7631485225636135, 0.006806376614858178]),
    "adagrad": (0.3, [-0.24872986586331772, -0.3549791592359375, 9.038749076729097e-08]),
    "rmsprop": (0.02, [-0.14697098215505092, -0.3101610842430619, 8.954408735199288e-06]),
    "rmsprop:alpha=0.8,eps=0.01": (
        0.02,
        [0.010909647017725795, -0.4948647387287304, 5.753054795595597e-10],
    ),
    "adadelta": (2.0, [0.9992775460671314, -1.458302486682299, 0.24752098175409917]),
    "adam": (0.2, [-0.6534488798355744, -0.7924774837725654, -0.006275887958090998]),
    "adam:beta1=0.6,beta2=0.8": (
        0.02,
        [0.01631670693244381, -0.5036723856241201, -1.0066296527236049e-05],
    ),
    "amsgrad": (0.2, [-0.6523309183121743, -0.7923663709058114, -0.005948861067338614]),
    "adamw": (0.2, [-0.633189207499, -0.7656085465450019, -0.005442994063381886]),
    "nadam": (0.2, [-0.6178647500005132, -0.7796573552982408, 2.4391840525148542e-08]),
    "radam": (0.02, [-0.5877462477259783, -0.5982735334234042, 0.15778800661727177]),
}
# The same for SGD with momentum 0.9 and step 0.002, under torch's own schedulers.
TORCH_SCHEDULED = {
    "step:every=25,gamma=0.5": [-0.4777945989509841, -0.5927764543440871, -0.03163565795889217],
    "exponential:gamma=0.97": [-0.47373591692559197, -0.6429904789658494, -0.0019139166159918171],
    "cosine": [-0.4186568253954584, -0.6053383568535474, -0.04521143718483876],
    "warm-up:steps=20": [-0.4352318353493805, -0.6143941650159801, 0.01852706109101685],
    "1/t:decay=0.1": [-0.5136987901839122, -0.6125955042356137, 0.06860331237455897],
}
FIRST_ORDER = [name for name, entry in OPTIMIZERS.items() if isinstance(entry.rule, str)]


def compute_gradient(p):
    x, y, z = p
    return np.array(
        [4 * x**3 - 6 * (y - x), 6 * (y - x) + np.cos(2 * z), 2 * z - 2 * np.sin(2 * z) * y]
    )


def run_descent(optimizer, step_size, **options):
    return gd.gradient_descent(
        FORMULA, START, step_size, 80, optimizer=optimizer, tolerance=0, **options
    )


@pytest.mark.parametrize("optimizer", TORCH)
def test_builtin_rule_matches_torch(optimizer):
    step_size, expected = TORCH[optimizer]
    assert run_descent(optimizer, step_size).x == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize("schedule", TORCH_SCHEDULED)
def test_schedule_matches_torch(schedule):
    run = run_descent("momentum", 0.002, schedule=schedule)
    assert run.x == pytest.approx(TORCH_SCHEDULED[schedule], abs=1e-11)


def test_qhm_and_lion_match_published_updates():
    x, v = np.array(START), 0
    for _ in range(80):
        v = 0.999 * v + 0.001 * compute_gradient(x)
        x = x - 0.01 * (0.3 * compute_gradient(x) + 0.7 * v)
    assert run_descent("qhm", 0.01).x == pytest.approx(x, abs=1e-12)
    x, m = np.array(START), 0
    for _ in range(80):
        g = compute_gradient(x)
        x, m = x - 0.01 * np.sign(0.9 * m + 0.1 * g), 0.99 * m + 0.01 * g
    assert run_descent("lion", 0.01).x == pytest.approx(x, abs=1e-12)


@pytest.mark.parametrize("name", FIRST_ORDER)
def test_builtin_rule_as_text_gives_same_path(name):
    text = parse_optimizer(name).format_custom_rule()
    assert np.array_equal(run_descent(text, 0.002).path, run_descent(name, 0.002).path)


def test_typed_rule_with_state_matches_momentum():
    expected = pytest.approx(TORCH["momentum"][1], abs=1e-11)
    assert run_descent("v = 0.9v + g; x = x - step*v", 0.002).x == expected
    heavy_ball = "start old = x; new = x - lr*g + 0.9(x - old); old = x; x = new"
    assert run_descent(heavy_ball, 0.002).x == expected


@pytest.mark.parametrize(
    ("optimizer", "pattern"),
    [
        ("rmsporp", "rmsprop"),
        ("adam:beta=0.5", "beta[12]"),
        ("adam:beta1=1", "below 1"),
        ("adam:beta1=high", "needs a number"),
        ("gd:momentum=0.5", "no settings"),
        ("v = v + g", "never sets x"),
        ("x = x - rate*g", "rate"),
        ("start v = g; v = v + g; x = x - v", "start v"),
        ("x = __import__('os')", "position|character|import"),
    ],
)
def test_parse_optimizer_invalid_text_names_cause(optimizer, pattern):
    with pytest.raises(gd.InputError, match=pattern) as error:
        run_descent(optimizer, 0.1)
    assert error.value.field == "optimizer"


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optimizer_default_step_size_lowers_loss(name):
    run = gd.gradient_descent("(x - 1)^2 + 5(y + 2)^2", [4, 3], iterations=500, optimizer=name)
    assert run.loss < 0.01 * 134


@pytest.mark.parametrize("name", ["momentum", "nesterov", "adam"])
@pytest.mark.parametrize("landscape", ["parabola", "bowl", "ravine", "himmelblau"])
def test_stateful_rule_default_iterations_converge(landscape, name):
    run = gd.gradient_descent(landscape, optimizer=name)
    assert run.outcome == "converged"
    assert run.loss == pytest.approx(0, abs=1e-9)


def test_adadelta_default_step_size_is_stable_in_long_run():
    run = gd.gradient_descent("rosenbrock", optimizer="adadelta")
    assert run.losses[run.iterations // 2 :].max() < run.losses[0]


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_format_latex_lines_renders_as_svg(name):
    from gdexplorer.formula.typeset import render_svg

    lines = parse_optimizer(name).format_latex_lines(is_fit=True)
    assert any(line.startswith(r"\theta \leftarrow") for line in lines)
    assert all(render_svg(line).startswith(b"<svg") for line in lines)
