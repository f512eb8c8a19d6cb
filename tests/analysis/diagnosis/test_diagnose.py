"""Each case's expected outcome was derived analytically."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gdexplorer.analysis.diagnosis.diagnose import diagnose
from gdexplorer.analysis.diagnosis.outcome import OUTCOME_TITLES, Cause, Outcome
from gdexplorer.data.datasets import load_data_set
from gdexplorer.data.selection import select_columns
from gdexplorer.engine.config import RunConfig
from gdexplorer.engine.descent import Descent
from gdexplorer.problems.callables import CallableProblem
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.problem import FormulaProblem

NO_TOLERANCE = {"tolerance": 0}
MAXIMIZE = {"maximize": True}
NEWTON = {"optimizer": "newton"}
BFGS = {"optimizer": "bfgs"}
CLIPPED_RULE = "x = min(1, max(-1, x - step*g))"


def with_optimizer(optimizer, **options):
    return {"optimizer": optimizer, **options}


def diagnose_run(problem, start, step_size, iterations, options=None):
    options = dict(options or {})
    if isinstance(problem, str):
        problem = FormulaProblem(problem, options.pop("maximize", None))
    descent = Descent(
        problem, problem.resolve_start(start), RunConfig(step_size, iterations, **options)
    )
    return diagnose(descent.compute_trajectory())


@cache
def make_iris_fit(x, y, positive=None, loss="mse", **options):
    selection = select_columns(load_data_set("iris"), (x,), y, positive, None)
    return Fit(selection.x, selection.y, loss, **options)


def make_line_fit(loss="mse", **options):
    return make_iris_fit("petal_length", "petal_width", None, loss, **options)


def make_setosa_fit(loss="log-loss", **options):
    return make_iris_fit("petal_length", "species", "setosa", loss, **options)


def make_virginica_fit(loss="log-loss", **options):
    return make_iris_fit("petal_width", "species", "virginica", loss, **options)


def make_xor_fit(loss, **options):
    return Fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0], loss, **options)


def make_touching_fit(overlap=0.0):
    return Fit([0, 1, 2 + overlap, 2, 3], [0, 0, 0, 1, 1])


def make_decay_fit(model="a*exp(-k*x) + c"):
    x = np.linspace(1, 10, 30)
    return Fit(x, 3 * np.exp(-0.4 * x) + 1 + 0.02 * np.cos(7 * x), model=model)


def make_callable(func, gradient=None):
    return CallableProblem(func, gradient, ())


# The expected outcome or cause, then the problem, start, step size, iterations and options.
FUNCTION_CASES = [
    (Cause.MINIMUM, "x^2", [10], 0.2, 1000),
    (Cause.MINIMUM, "x^2", [10], 0.2, 40),
    (Cause.MINIMUM, "x^2", [10], 0.5, 1),
    (Cause.MINIMUM, "x^2", [0], 5, 0),
    (Cause.MINIMUM, "x^2", [10], 0.2, 5000, NO_TOLERANCE),
    (Cause.MINIMUM, "x^2", [10], 0.1, 1000, {"tolerance": 1e-3}),
    (Cause.MINIMUM, "(x - 5000000)^2", [0], 0.25, 1000),
    (Cause.MINIMUM, "x^2 - 2x + 1e12", [3], 0.1, 1000),
    (Cause.MINIMUM, "3 - (x-1)^2", [4], 0.1, 1000, MAXIMIZE),
    (Cause.MINIMUM, "cos(x)", [math.pi], 0.1, 10),
    (Cause.MINIMUM, "x^4", [0], 0.1, 10),
    (Cause.MINIMUM, "x^4", [1], 1, 200, NEWTON),
    (Cause.MINIMUM, "x^4 + y^2", [0, 1], 0.1, 1000),
    (Cause.MINIMUM, "x - ln(x)", [3], 0.5, 1000),
    (Cause.MINIMUM, "rosenbrock", [-1.2, 1], 0.001, 100_000),
    (Cause.MINIMUM, "rosenbrock", [-1.2, 1], 1, 200, BFGS),
    (Cause.MINIMUM, "himmelblau", [1, 1], 1, 500, with_optimizer("exact-search")),
    (
        Cause.MINIMUM,
        "(x-1)^2 + 9(y-x)^2 + 1000",
        [4, 3],
        1,
        5000,
        with_optimizer("backtracking", tolerance=0),
    ),
    (Cause.MINIMUM, "x^2", [10], 0.1, 2000, with_optimizer("momentum")),
    (Cause.MINIMUM, "(x-1)^2", [10], 0.1, 5000, with_optimizer("adam")),
    (Cause.MINIMUM, "x^2 + 100y^2", [1, 0], 0.1, 1000),
    (Cause.VALLEY, "(x+y)^2", [1, 2], 0.1, 1000),
    (Cause.VALLEY, "(x+3y-1)^2", [1, 2], 0.01, 1000, NO_TOLERANCE),
    (Outcome.CONVERGED, "ring", [0.1, 0.05], 0.05, 1000),
    (Outcome.CONVERGED, "(xy - 1)^2", [2, 0.1], 0.05, 1000),
    (Outcome.CONVERGED, "x^2y^2", [1, 0], 0.1, 10),
    (Cause.KINK, "|x|", [1], 0.25, 100),
    (Cause.KINK, "|x|", [1], 0.1, 10),
    (Cause.KINK, "|x| + y^2", [1, 1], 0.25, 100),
    (Cause.KINK, "sqrt(x^2)", [1], 0.25, 100),
    (Cause.KINK, "|x - 2|", [1.03], 0.1, 2000, {"schedule": "exponential:gamma=0.98"}),
    (Cause.KINK, "|x - 2|", [1.03], 1, 200, with_optimizer("backtracking")),
    (Outcome.CONVERGED, "ackley", [0, 0], 0.01, 10),
    (Cause.FLAT_MINIMUM, "relu(x)", [1.03], 0.1, 100),
    (Cause.FLAT_MINIMUM, "relu(x)", [-1], 0.1, 100),
    (Cause.FLAT_MINIMUM, "relu(x)", [1.03], 0.1, 30, with_optimizer("momentum")),
    (Cause.FLAT_MINIMUM, "max(|x| - 1, 0)", [3.03], 0.1, 100),
    (Cause.NOISE_DECAYED, "x^2 + y^2", [4, 3], 0.1, 3000, {"noise": 0.5, "schedule": "cosine"}),
    (Cause.NO_STEPS, "x^2", [10], 0.1, 0),
    *((Cause.ITERATION_LIMIT, "x^2", [10], 0.2, count) for count in (1, 2, 10)),
    (Cause.ITERATION_LIMIT, "x^2", [10], 0.001, 10),
    (Cause.ITERATION_LIMIT, "(x - 1e15)^2", [0], 1e-6, 100),
    (Cause.ITERATION_LIMIT, "|x - 1e6|", [0], 0.1, 100),
    (Cause.ITERATION_LIMIT, "relu(x)", [100], 0.1, 100),
    (Cause.ITERATION_LIMIT, "x^4", [1.1], 0.05, 500),
    (Cause.ITERATION_LIMIT, "exp(-x) + x/1e6", [0], 0.5, 100),
    (Cause.ITERATION_LIMIT, "1 - exp(-x^2)", [2.6], 0.4, 10),
    (Cause.ITERATION_LIMIT, "cos(x)", [1e-9], 0.1, 20),
    (Outcome.UNFINISHED, "rosenbrock", [-1.2, 1], 0.001, 5000),
    (Outcome.UNFINISHED, "x^2 - y^2", [1, 0], 0.1, 10),
    (Outcome.UNFINISHED, "mountain-pass", [1.8, 1e-6], 0.05, 60),
    (Outcome.UNFINISHED, "diamond", [-20.53, 1.03], 0.1, 100),
    (Outcome.UNFINISHED, "x^2", [10], 0.001, 500, {"noise": 1.0}),
    *((Cause.ZIGZAG, "x^2", [10], step, 10) for step in (0.9, 0.9999)),
    (Cause.ZIGZAG, "x^2", [10], 0.9999, 1000),
    (Cause.ZIGZAG, "x^2 + x^4/1000", [1], 0.99, 100),
    (Outcome.UNFINISHED, "x^2", [10], 0.5, 1, with_optimizer("momentum")),
    *(
        (Outcome.UNFINISHED, "x^2", [10], 0.05, n, with_optimizer("momentum"))
        for n in (2, 10, 30, 100)
    ),
    *(
        (Outcome.UNFINISHED, "cosh(x)", [2], 0.05, n, with_optimizer("momentum"))
        for n in (10, 30, 60, 150)
    ),
    *(
        (Outcome.UNFINISHED, "x^2", [3], 0.3, n, with_optimizer("adam"))
        for n in (1, 10, 30, 60, 150)
    ),
    (Cause.WORSE_THAN_START, "x^2", [0.01], 1, 1, with_optimizer("adam")),
    (Cause.WORSE_THAN_START, "cos(x)", [0.5], 1, 1, NEWTON),
    (Cause.NEAR_INFLECTION, "x^3", [1.2], 0.05, 200),
    (Cause.NEAR_INFLECTION, "monkey-saddle", [1.5, 0], 0.05, 200),
    (Cause.ITERATION_LIMIT, "x - ln(x)", [5], 0.02, 10),
    (Cause.ITERATION_LIMIT, "x ln(x)", [5], 0.02, 10),
    (Cause.DOMAIN_BOUNDARY, "sqrt(x)", [4], 0.01, 10),
    (Cause.STEP_TOO_SMALL, "x^2", [10], 1e-18, 1000),
    (Cause.STEP_TOO_SMALL, "x^2", [10], 1e-18, 1000, NO_TOLERANCE),
    (Cause.STEP_TOO_SMALL, "x^2", [10], 1e-14, 1000),
    (Cause.STEP_TOO_SMALL, "-x^2", [10], 1e-18, 1000),
    (Cause.STEP_TOO_SMALL, "x", [10], 1e-18, 1000),
    (Cause.STEP_TOO_SMALL, "|x|", [10], 1e-18, 1000),
    (Cause.STEP_TOO_SMALL, "x^2", [10], 1e-18, 10, with_optimizer("backtracking")),
    (Cause.STALLED, "x^2 + 1e-14y^2", [1, 1], 0.25, 1000),
    (Cause.LOOSE_TOLERANCE, "x^2", [10], 0.01, 1000, {"tolerance": 0.01}),
    (Cause.SCHEDULE_DECAYED, "x^2", [10], 0.05, 1000, {"schedule": "exponential:gamma=0.5"}),
    (Cause.WEIGHT_DECAY, "(x - 50)^2", [0], 0.1, 50_000, with_optimizer("adamw:weight_decay=0.1")),
    (Cause.SINGULAR_HESSIAN, "(x+y)^2", [1, 2], 1, 10, NEWTON),
    (Cause.SINGULAR_HESSIAN, "|x|", [1], 1, 10, NEWTON),
    (Cause.LINE_SEARCH_FAILED, "|x| + 9|y - x|", [3, 1], 1, 500, with_optimizer("backtracking")),
    *((Cause.OVERSHOOT, "x^2", [10], 1.1, n) for n in (1, 2, 10, 30, 100_000)),
    (Cause.OVERSHOOT, "x^2", [10], 1.0001, 100),
    (Cause.OVERSHOOT, "x^2", [10], 1e200, 10),
    (Cause.OVERSHOOT, "x^2 + 100y^2", [10, 1e-9], 0.0101, 50),
    *((Cause.OVERSHOOT, "x^4", [2], 0.2, n) for n in (1, 2, 3, 100)),
    (Cause.OVERSHOOT, "x^4 - 3x^2 + x", [3], 0.5, 100),
    (Cause.OVERSHOOT, "cosh(x)", [3], 2, 100),
    (Cause.OVERSHOOT, "rosenbrock", [-1.2, 1], 0.01, 100),
    (Cause.OVERSHOOT, "-x^2", [1], 1.1, 100, MAXIMIZE),
    (Cause.OVERSHOOT, "x^2", [10], 2, 50, with_optimizer("momentum")),
    (Cause.OVERSHOOT, "x^2", [10], 1.1, 50, {"noise": 1.0}),
    (Cause.OVERSHOOT, "sqrt(1 + x^2)", [2], 1, 100, NEWTON),
    (Cause.OVERSHOOT, "|x|^(4/3)", [2], 1, 20, NEWTON),
    (Cause.OVERSHOOT, "x^2", [1], 3, 20, NEWTON),
    (Cause.ASCENT, "x^2", [1], 0.1, 50, with_optimizer("x = x + step*g")),
    (Cause.ASCENT, "x^2", [1], 0.1, 50_000, with_optimizer("x = x + step*g")),
    (Cause.LEFT_DOMAIN, "x - ln(x)", [3], 10, 50),
    (Cause.LEFT_DOMAIN, "ln(x)", [3], 0.1, 500),
    (Cause.LEFT_DOMAIN, "sqrt(x)", [3], 0.1, 500),
    (Cause.LEFT_DOMAIN, "ln(x)", [1], 1, 5),
    (Cause.LEFT_DOMAIN, "x^1.5", [1], 1, 5),
    (Cause.UNDEFINED_START, "ln(x)", [-1], 0.1, 10),
    (Cause.UNDEFINED_START, "1/x", [0], 0.1, 10),
    (Cause.UNDEFINED_START, "sqrt(x)", [0], 0.1, 10),
    (Cause.UNDEFINED_START, "exp(x)", [1000], 0.1, 10),
    (Cause.UNDEFINED_UPDATE, "x^2 + y^2", [1, 0], 0.1, 10, with_optimizer("adam:eps=0")),
    (Cause.SADDLE, "x^2 - y^2", [1, 0], 0.1, 1000),
    (Cause.SADDLE, "x^2 - y^2", [1, 0], 0.1, 1000, NO_TOLERANCE),
    (Cause.SADDLE, "x^2 - y^2", [1, 1], 1, 10, NEWTON),
    (Cause.SADDLE, "x^2 - 1e-9y^2", [1, 0], 0.1, 1000),
    (Cause.SADDLE, "x^2 - y^4", [1, 0], 0.1, 1000),
    (Cause.SADDLE, "x^2 + y^3", [1, 0], 0.1, 1000),
    (Cause.SADDLE, "monkey-saddle", [0, 0], 0.1, 10),
    (Cause.SADDLE, "xyz", [0, 0, 0], 0.1, 10),
    (Cause.SADDLE, "x^4 + y^4 - 3x^2y^2", [0, 0], 0.1, 10),
    (Cause.SADDLE, "(y - x^2)(y - 2x^2)", [0, 1], 0.1, 1000),
    (Cause.INFLECTION, "x^3", [0], 0.1, 10),
    (Cause.INFLECTION, "x^3 + 1e9", [0], 0.1, 10),
    (Cause.INFLECTION, "x^3", [1], 1, 200, NEWTON),
    (Cause.MAXIMUM, "cos(x)", [0], 0.1, 100),
    (Cause.MAXIMUM, "sin(x)", [math.pi / 2], 0.1, 100),
    (Cause.MAXIMUM, "-x^4", [0], 0.1, 100),
    (Cause.MAXIMUM, "x^2 - |x|", [0], 0.1, 100),
    (Cause.MAXIMUM, "x^2", [0], 0.1, 100, MAXIMIZE),
    (Cause.MAXIMUM, "cos(x)", [0.5], 1, 100, NEWTON),
    *((Cause.PLATEAU, "1 - exp(-x^2)", [x], 0.4, 100) for x in (6, 10, 30)),
    (Cause.PLATEAU, "1 - exp(-x^2)", [0.5], 100, 100),
    (Cause.PLATEAU, "-exp(-x^2 - y^2)", [30, 20], 0.4, 100),
    (Cause.PLATEAU, "tanh(x)", [40], 0.4, 100),
    (Cause.PLATEAU, "min(x^2, 1)", [3], 0.4, 100),
    (Cause.PLATEAU, "sign(x)", [3], 0.4, 100),
    *((Outcome.OSCILLATING, "x^2", [10], 1, n) for n in (1, 2, 10, 1001)),
    (Cause.CYCLE, "x^2 + 0.1y^2", [10, 3], 1, 1000),
    *((Cause.CYCLE, "|x|", [1.03], 0.1, n) for n in (14, 1000)),
    (Cause.CYCLE, "x^4/4 - x^2 + 2x", [0], 1, 50, NEWTON),
    (Outcome.OSCILLATING, "diamond", [-2.53, 1.03], 0.1, 100),
    *((Outcome.OSCILLATING, "sqrt(1 + x^2)", [x], 3, n) for x in (0.1, 3) for n in (40, 1000)),
    *((Outcome.OSCILLATING, "(x^2 - 1)^2", [0.5], s, 1000) for s in (0.27, 0.32, 0.35, 0.4)),
    (Outcome.OSCILLATING, "rastrigin", [2.4, -1.6], 0.02, 1000),
    (Outcome.OSCILLATING, "x^2", [10], 0.1, 1000, with_optimizer("momentum:momentum=1")),
    (Outcome.OSCILLATING, "x^2", [3.03], 0.1, 2000, with_optimizer("lion")),
    (Outcome.OSCILLATING, "rosenbrock", [-1.2, 1], 0.01, 20_000, with_optimizer("rmsprop")),
    (Outcome.OSCILLATING, "|x|", [3], 0.1, 5000, with_optimizer("adam")),
    *((Cause.NOISE, "x^2 + y^2", [4, 3], 0.1, 1000, {"noise": 1.0, "seed": s}) for s in range(5)),
    *((Cause.UNBOUNDED_BELOW, "x", [1], 0.1, n) for n in (1, 1000)),
    *((Cause.UNBOUNDED_BELOW, "-x^2", [1], 0.1, n) for n in (10, 100_000)),
    *((Cause.UNBOUNDED_BELOW, "x^2 - y^2", [1, 1e-6], 0.1, n) for n in (100, 100_000)),
    (Cause.UNBOUNDED_BELOW, "x^2", [1], 0.1, 100, MAXIMIZE),
    (Cause.UNBOUNDED_BELOW, "ln(x)", [1], 0.1, 100, MAXIMIZE),
    (Cause.UNBOUNDED_BELOW, "x^3", [-1], 0.1, 100),
    (Cause.UNBOUNDED_BELOW, "x + y^2", [1, 1], 0.1, 100),
    (Cause.UNBOUNDED_BELOW, "x + (x - y)^2", [1, 3], 0.1, 100),
    (Cause.UNBOUNDED_BELOW, "x + sin(x)/2", [1], 0.1, 1000),
    (Cause.UNBOUNDED_BELOW, "-exp(x)", [1], 0.1, 1000),
    (Cause.UNBOUNDED_BELOW, "x", [1], 0.1, 1000, {"noise": 1.0}),
    (Cause.UNBOUNDED_BELOW, "x", [1], 0.1, 1000, with_optimizer("adam")),
    (Cause.UNBOUNDED_BELOW, "x", [1], 1, 100, BFGS),
    (Cause.UNBOUNDED_BELOW, "-x^2", [1], 1, 100, with_optimizer("exact-search")),
    (Cause.INFIMUM_NOT_ATTAINED, "exp(-x)", [-1.5], 0.3, 300),
    (Cause.INFIMUM_NOT_ATTAINED, "exp(-x) + 5", [0], 1000, 300),
    (Cause.INFIMUM_NOT_ATTAINED, "exp(-x)", [0], 1, 2000, NEWTON),
    (Cause.INFIMUM_NOT_ATTAINED, "exp(-x)", [0], 1, 200, BFGS),
    (Cause.INFIMUM_NOT_ATTAINED, "exp(-x) + y^2", [0, 1], 0.3, 300),
    (
        Cause.INFIMUM_NOT_ATTAINED,
        "exp(-x)",
        [-1.5],
        0.004,
        5000,
        with_optimizer("exact-search", tolerance=0),
    ),
    (Cause.INFIMUM_NOT_ATTAINED, "exp(-x)", [0], 0.04, 1000, {"noise": 0.3}),
    (Cause.UNBOUNDED_BELOW, "x^2 - y^2", [0.3, -0.4], 1.1, 30),
    (Cause.INFIMUM_NOT_ATTAINED, "1/x", [-1], 0.1, 1000),  # after a step across the pole
    (Cause.INFIMUM_NOT_ATTAINED, "1/x", [1], 0.3, 300),
    (Cause.INFIMUM_NOT_ATTAINED, "tanh(x)", [1], 0.3, 300),
    (Cause.INFIMUM_NOT_ATTAINED, "exp(-x^2)", [1], 0.3, 300),
    (Cause.UNBOUNDED_BELOW, "ln(1 + exp(x)) - 2x", [0], 0.5, 10),
    (Cause.UNBOUNDED_BELOW, "ln(1 + exp(x)) - 2x", [0], 0.5, 10_000),
    (Cause.ITERATION_LIMIT, "exp(x - 5000) - x", [0], 0.5, 10),
    (Cause.ITERATION_LIMIT, "|x - 1e15|", [0], 0.1, 100),
    (Cause.INFIMUM_NOT_ATTAINED, "exp(-x) + y^2", [0, 1], 1, 200, NEWTON),
    (Cause.KINK, "-exp(-sqrt(x^2 + y^2))", [3, 2], 1, 1000, BFGS),
    (Cause.INTERMEDIATE_OVERFLOW, "sqrt(x^2) + y^2", [1, 1], 0.25, 1000),
    (Cause.MINIMUM, "(1e8x - 1)^2 + (y/1e8 - 1)^2", [0, 0], 1, 10, NEWTON),
    (Cause.SADDLE, "(1e8x - 1)^2 - (y/1e8 - 1)^2", [0, 0], 1, 10, NEWTON),
    (Cause.SADDLE, "(x - y)^2 + (y - z)^2 - (x + y + z)^4", [0, 0, 0], 0.1, 10),
    (Cause.PLATEAU, "x^2 + 1 - exp(-y^2)", [1, 30], 0.25, 1000),
    (Cause.OVERSHOOT, "x^2 + 100y^2", [10, 1e-9], 0.0101, 50, with_optimizer("x = x - step*g")),
    (Cause.RULE_STOPPED, "(x - 5)^2", [0], 0.1, 100, with_optimizer(CLIPPED_RULE)),
    (Cause.RULE_STOPPED, "x", [0], 0.1, 100, with_optimizer(CLIPPED_RULE)),
    (Cause.POLE, "ln(x)", [3], 0.01, 10),
    (Cause.POLE, "1/x", [-3], 0.01, 10),
]

FIT_CASES = [
    (Cause.MINIMUM, make_line_fit, {}, [100, 0.4158], 0.001, 100_000, NO_TOLERANCE),
    (Cause.MINIMUM, make_line_fit, {"standardize": True}, [0, 0], 0.5, 1),
    (Cause.MINIMUM, make_line_fit, {"loss": "huber"}, [0, 0], 0.05, 10_000),
    (Cause.MINIMUM, make_virginica_fit, {"standardize": True}, [0, 0], 2, 100_000),
    (Cause.MINIMUM, make_setosa_fit, {"l2": 0.01}, [0, 0], 0.3, 100_000),
    (Cause.MINIMUM, make_xor_fit, {"loss": "mse"}, None, 0.1, 10_000),
    (Cause.MINIMUM, make_xor_fit, {"loss": "log-loss"}, None, 0.1, 10),
    (Outcome.CONVERGED, make_line_fit, {"model": "a*b*x"}, [1, 0.5], 0.01, 10_000),
    (Outcome.CONVERGED, make_line_fit, {"model": "a*x^b"}, [1, 0.5], 1, 1000, BFGS),
    (Outcome.CONVERGED, make_xor_fit, {"loss": "mse", "model": "network"}, None, 0.1, 20_000),
    (Cause.FLAT_MINIMUM, make_setosa_fit, {"loss": "hinge"}, [0, 0], 0.1, 10_000),
    (Cause.FLAT_MINIMUM, make_setosa_fit, {"loss": "accuracy"}, [2.5, -1], 0.1, 10),
    (
        Cause.NOISE_DECAYED,
        make_line_fit,
        {},
        [0, 0],
        0.02,
        10_000,
        {"batch_size": 16, "schedule": "cosine"},
    ),
    (Outcome.UNFINISHED, make_line_fit, {}, [100, 0.4158], 0.001, 1000),
    (Outcome.UNFINISHED, make_line_fit, {}, [0, 0], 0.053, 10),
    (Outcome.UNFINISHED, make_line_fit, {}, [100, 0], 0.001, 1000, {"batch_size": 16}),
    (Outcome.UNFINISHED, make_line_fit, {"loss": "mae"}, [20, 0], 0.01, 2000),
    (Outcome.UNFINISHED, make_virginica_fit, {}, [0, 0], 0.5, 500),
    (Outcome.UNFINISHED, make_virginica_fit, {}, [800, -900], 0.1, 3),
    (Outcome.UNFINISHED, make_setosa_fit, {}, [1, 1], 1e-18, 100),
    *((Cause.OVERSHOOT, make_line_fit, {}, [0, 0], 0.056, n) for n in (5, 2000, 100_000)),
    (Cause.OVERSHOOT, make_line_fit, {}, [100, -21.9], 0.056, 20),
    (Cause.OVERSHOOT, make_line_fit, {}, [0, 0], 0.2, 300, {"batch_size": 1}),
    (Outcome.OSCILLATING, make_line_fit, {"loss": "mae"}, [0, 0], 0.01, 10_000),
    (Outcome.OSCILLATING, make_line_fit, {"loss": "huber"}, [0, 0], 0.2, 10_000),
    (Outcome.OSCILLATING, make_virginica_fit, {}, [0, 0], 100, 10_000),
    *((Cause.NOISE, make_line_fit, {}, [0, 0], 0.02, 10_000, {"batch_size": b}) for b in (1, 16)),
    (Cause.PIECEWISE_CONSTANT, make_virginica_fit, {"loss": "accuracy"}, [0.3, 0.2], 0.1, 100),
    (
        Outcome.STATIONARY,
        make_xor_fit,
        {"loss": "mse", "model": "network", "hidden": 2},
        [0] * 9,
        0.1,
        1000,
    ),
    (Cause.MINIMUM, make_decay_fit, {}, [2, 1, 0.5], 1, 1000, BFGS),
    (Cause.SATURATION, make_decay_fit, {}, [1, 1, 80], 0.2, 1000),
    (Cause.SATURATION, make_decay_fit, {}, [1, 1, 5000], 0.2, 1000),
    (Cause.VALLEY, make_decay_fit, {"model": "a*b*x + c"}, [1, -0.5, 1], 0.005, 100_000),
    (Cause.SADDLE, make_decay_fit, {"model": "a*b*c*x"}, [0, 0, 0], 0.01, 10),
    (Cause.KINK, make_line_fit, {"loss": "mae"}, [0, 0], 1, 1000, BFGS),
    (Cause.LEFT_DOMAIN, make_line_fit, {"model": "ln(a*x)"}, [3], 100, 10),
    (Cause.SEPARABLE, make_setosa_fit, {}, [0, 0], 0.01, 3),
    (Cause.SEPARATED, make_setosa_fit, {}, [0, 0], 0.3, 20_000),
    (Cause.SEPARATED, make_setosa_fit, {}, [25_000, -10_000], 0.3, 100),
    (Cause.SEPARATED, make_setosa_fit, {}, [250, -100], 0.3, 100),
    (Cause.QUASI_SEPARABLE, make_touching_fit, {}, [0, 0], 1, 100, NEWTON),
    (Cause.QUASI_SEPARABLE, make_touching_fit, {}, [-100, 50], 1, 100),
    (Cause.MINIMUM, make_touching_fit, {"overlap": 0.01}, [0, 0], 1, 100, NEWTON),
    (Cause.SEPARATED, make_setosa_fit, {}, [0, 0], 1, 100, NEWTON),
    (Outcome.NO_OPTIMUM, make_setosa_fit, {"model": "a + b*x"}, [0, 0], 0.3, 2000),
    (Cause.SEPARATED, make_xor_fit, {"loss": "log-loss", "model": "network"}, None, 0.5, 2000),
]

CALLABLE_CASES = [
    (Cause.MINIMUM, make_callable(lambda x: (x - 3) ** 2), [0], 0.25, 1000),
    (Cause.MINIMUM, make_callable(lambda x: x**4, lambda x: 4 * x**3), [0], 0.25, 10),
    (Cause.OVERSHOOT, make_callable(lambda x: x * x, lambda x: 2 * x), [1], 1.5, 5000),
    (
        Cause.OVERSHOOT,
        make_callable(lambda x: x**4 - x**2, lambda x: 4 * x**3 - 2 * x),
        [3],
        1.5,
        5000,
    ),
    (Cause.LEFT_DOMAIN, make_callable(lambda x: x - math.log(x)), [3], 10, 50),
    (Cause.MAXIMUM, make_callable(math.cos, lambda x: -math.sin(x)), [0], 0.1, 50),
    (Cause.CYCLE, make_callable(abs, np.sign), [1.03], 0.1, 50),
    (
        Cause.FLAT_MINIMUM,
        make_callable(lambda x: max(x, 0), lambda x: float(x > 0)),
        [1.03],
        0.1,
        50,
    ),
    (
        Cause.INFIMUM_NOT_ATTAINED,
        make_callable(lambda x: math.exp(-x), lambda x: -math.exp(-x)),
        [0],
        0.5,
        50,
    ),
    (Cause.UNBOUNDED_BELOW, make_callable(lambda x: 3 * x), [0], 0.5, 50),
]


def assert_diagnosis(expected, diagnosis):
    assert expected in (diagnosis.outcome, diagnosis.cause), diagnosis.explanation
    assert diagnosis.explanation.endswith(".")


def format_case(case):
    parts = (getattr(part, "__name__", part) for part in case[1:])
    return "-".join(str(part) for part in parts if not isinstance(part, CallableProblem))


@pytest.mark.parametrize("case", FUNCTION_CASES + CALLABLE_CASES, ids=format_case)
def test_diagnose_function_gives_analytic_result(case):
    assert_diagnosis(case[0], diagnose_run(*case[1:]))


@pytest.mark.parametrize("case", FIT_CASES, ids=format_case)
def test_diagnose_fit_gives_analytic_result(case):
    expected, make_fit, options, *run = case
    assert_diagnosis(expected, diagnose_run(make_fit(**options), *run))


def test_outcome_titles_cover_every_outcome():
    assert list(OUTCOME_TITLES) == list(Outcome)


def test_explanation_diverged_quotes_step_and_limit():
    explanation = diagnose_run(make_line_fit(), [0, 0], 0.056, 2000).explanation
    assert explanation.startswith("Step 0.056 is past this problem's limit of 0.0554, so each")


def test_explanation_quotes_limit_for_momentum_but_not_adam():
    assert (
        "limit of 1.9," in diagnose_run("x^2", [10], 2, 50, with_optimizer("momentum")).explanation
    )
    assert "limit" not in diagnose_run("x^2", [10], 1e-4, 5, with_optimizer("adam")).explanation


def test_explanation_suggests_standardization_only_if_condition_improves():
    assert "from 105 to 1." in diagnose_run(make_line_fit(), [0, 0], 0.01, 100).explanation
    assert (
        "tandardis" not in diagnose_run(make_line_fit(standardize=True), [0, 0], 0.1, 5).explanation
    )


def test_explanation_uses_original_sign_and_units():
    assert "maximum at x = 1 in" in (text := diagnose_run("hill", [4], 0.1, 1000).explanation)
    assert "f = 3" in text
    assert (
        "(−0.3631, 0.4158)"
        in diagnose_run(make_line_fit(standardize=True), [0, 0], 0.5, 9).explanation
    )


def test_explanation_at_cusp_names_final_point():
    assert "minimum at x = 2 in 4 steps" in diagnose_run("sqrt((x-2)^2)", [3], 0.25, 50).explanation
    assert "minimum at (0, 0) in 2 steps" in diagnose_run("hypot(x, y)", [0, 2], 1, 50).explanation


def test_explanation_left_domain_names_undefined_operation():
    assert "ln of −3.667" in diagnose_run("x - ln(x)", [3], 10, 50).explanation


def test_diagnose_timestamp_feature_is_unfinished():
    seconds = 1.7e9 + 86_400 * np.arange(30)
    fit = Fit(seconds, 5 + np.arange(30.0))
    diagnosis = diagnose_run(fit, [0, 0], 1e-19, 10_000)
    assert diagnosis.outcome == "unfinished"
    assert "Standardizing" in diagnosis.explanation


SCALING_CASES = [
    ("X^2", [10], (0.001, 0.2, 0.5, 0.9, 1, 1.1, 1e-18)),
    ("X^2 - Y^2", [1, 0], (0.125,)),
    ("X^2 - Y^2", [1, 1e-6], (0.125,)),
    ("(X + Y - 1)^2", [1, 2], (0.1, 0.6)),
    ("X^4 - 3X^2 + X", [2], (0.01, 0.15, 0.5)),
    ("X^3", [0], (0.1,)),
    ("X^3", [1.2], (0.05,)),
    ("|X|", [1.03], (0.1,)),
    ("relu(X)", [1.03], (0.1,)),
    ("exp(-X)", [-1], (0.3,)),
    ("X - ln(X)", [3], (0.5, 10)),
    ("1 - exp(-X^2)", [10], (0.4,)),
    ("cos(X)", [0], (0.1,)),
]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.sampled_from(
        [(text, start, step) for text, start, steps in SCALING_CASES for step in steps]
    ),
    st.sampled_from([1, 10, 100, 3000]),
    st.integers(-60, 60),
    st.integers(-40, 40),
    st.sampled_from([0, -7, 1000, 1e6]),
)
def test_diagnose_rescaled_problem_gives_same_outcome(case, iterations, i, j, constant):
    text, start, step = case
    c, s = 2.0**i, 2.0**j  # powers of two, so that the path is the same to the last bit

    def get_outcome(c, s, constant):
        formula = text.replace("X", f"(x/{s!r})").replace("Y", f"(y/{s!r})")
        formula = f"{c!r}*({formula} + {constant})"
        return diagnose_run(formula, np.multiply(start, s), step * s * s / c, iterations).outcome

    assert get_outcome(c, s, constant) == get_outcome(1.0, 1.0, 0)


@pytest.mark.parametrize("activation", ["tanh", "sigmoid", "relu"])
@pytest.mark.parametrize("loss", ["log-loss", "mse"])
def test_diagnose_xor_from_zero_weights_is_symmetry(activation, loss):
    fit = make_xor_fit(loss, model="network", hidden=2, activation=activation)
    assert diagnose_run(fit, [0] * 9, 0.1, 5000).cause is Cause.SYMMETRY


def test_diagnose_relu_units_inactive_on_every_row_are_dead():
    fit = make_xor_fit("log-loss", model="network", hidden=2, activation="relu")
    start = [-5, 1, 1, -4, 1, 2, 0.5, 1, 1]
    assert diagnose_run(fit, start, 0.5, 5000).cause is Cause.DEAD_UNITS


def test_diagnose_xor_at_half_ln_2_is_stationary():
    fit = make_xor_fit("log-loss", model="network", hidden=2, activation="relu")
    # Both units are inactive on (0, 0) and (0, 1), whose classes differ.
    diagnosis = diagnose_run(fit, [-1, 2, -2, -3, 2, 2, 0, 1, -1], 0.1, 3000)
    assert diagnosis.trajectory.losses[-1] == pytest.approx(math.log(2) / 2, rel=0.01)
    assert diagnosis.cause is Cause.INDISTINGUISHABLE_ROWS
    assert "2 of the 4 rows" in diagnosis.explanation


def test_diagnose_badly_scaled_features_give_unique_minimum():
    random = np.random.default_rng(0)
    x = random.uniform(1, 2, (50, 2)) * [1e9, 1e-3]
    fit = Fit(x, x @ [1e-9, 1e3] + random.normal(size=50))
    assert diagnose_run(fit, [0, 0, 0], 1, 20, NEWTON).cause is Cause.MINIMUM


def test_diagnose_collinear_features_give_valley():
    x = np.arange(10.0)
    fit = Fit(np.column_stack([x, 2 * x]), np.sin(x))
    assert diagnose_run(fit, [0, 0, 0], 0.005, 100_000).cause is Cause.VALLEY


def test_diagnose_feature_collinear_only_by_rounding_is_unfinished():
    fit = Fit(1.7e9 + np.arange(30.0), 5 + np.arange(30.0))
    assert diagnose_run(fit, [0, 0], 1e-19, 10_000).outcome is Outcome.UNFINISHED


def test_explanation_overlapping_classes_does_not_claim_separability():
    fit = Fit([[0, 0], [0, 0], [1, 0], [1, 0], [0.5, 1]], [0, 1, 0, 1, 1])
    diagnosis = diagnose_run(fit, [0, 0, 0], 1, 100)
    assert diagnosis.cause is Cause.QUASI_SEPARABLE
    assert "separable" not in diagnosis.explanation


def test_explanation_rule_stopped_quotes_gradient():
    diagnosis = diagnose_run("(x - 5)^2", [0], 0.1, 100, with_optimizer(CLIPPED_RULE))
    assert "at x = 1, where f = 16, though the gradient there is 8" in diagnosis.explanation


def compute_bowl(x):
    return (x[0] - 1) ** 2 + 3 * (x[1] + 2) ** 2


WRONG_GRADIENTS = {
    "shifted": (lambda x: [2 * x[0], 6 * (x[1] + 2)], [4, 3], Cause.WRONG_GRADIENT),
    "one-sign": (lambda x: [2 * (x[0] - 1), -6 * (x[1] - 3)], [4, 3], Cause.WRONG_GRADIENT),
    "negated": (
        lambda x: [-2 * (x[0] - 1), -6 * (x[1] + 2)],
        [4, 3],
        Cause.DIVERGED_WITH_WRONG_GRADIENT,
    ),
    "halved": (lambda x: [x[0] - 1, 3 * (x[1] + 2)], [4, 3], Cause.MINIMUM_DESPITE_WRONG_GRADIENT),
    "right-at-start": (lambda x: [x[0] - 2, 6 * (x[1] + 2)], [0, 0], Cause.WRONG_GRADIENT),
}


@pytest.mark.parametrize("name", WRONG_GRADIENTS)
def test_diagnose_wrong_gradient_is_the_cause(name):
    gradient, start, expected = WRONG_GRADIENTS[name]
    diagnosis = diagnose_run(CallableProblem(compute_bowl, gradient, (2,)), start, 0.1, 500)
    assert diagnosis.cause is expected
    assert "gradient function does not match" in diagnosis.explanation


@pytest.mark.parametrize("dtype", [np.float64, np.float32], ids=["float64", "float32"])
def test_diagnose_correct_gradient_converges(dtype):
    def compute_gradient(x):
        return np.array([2 * (x[0] - 1), 6 * (x[1] + 2)], dtype=dtype)

    problem = CallableProblem(compute_bowl, compute_gradient, (2,))
    assert diagnose_run(problem, [4, 3], 0.1, 500).cause is Cause.MINIMUM


@pytest.mark.parametrize(
    ("step_size", "iterations", "expected"),
    [
        (0.2, 100, "converged"),
        (0.01, 10, "unfinished"),
        (1, 50, "oscillating"),
        (1.1, 50, "diverged"),
    ],
)
def test_diagnose_trajectory_without_config_gives_outcome(step_size, iterations, expected):
    trajectory = diagnose_run("x^2", [10], step_size, iterations).trajectory
    diagnosis = diagnose(replace(trajectory, config=None, replay_step=None, has_stalled=False))
    assert diagnosis.outcome == expected
    assert "None" not in diagnosis.explanation


def test_diagnose_network_with_constant_predictions_is_stationary():
    fit = make_xor_fit("log-loss", model="network", hidden=2, activation="relu")
    # The only active unit has an output weight of 0, and no correlation with the classes.
    diagnosis = diagnose_run(fit, [1, 1, 1, -4, 1, 2, 0, 0, 1], 0.5, 100)
    assert diagnosis.trajectory.losses[-1] == pytest.approx(math.log(2))
    assert diagnosis.cause is Cause.DEAD_UNITS
