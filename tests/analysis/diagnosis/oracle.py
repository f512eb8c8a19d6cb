"""Generated problems in random units, and a check of their outcomes against SymPy and SciPy.

`python -m tests.analysis.diagnosis.oracle COUNT [FIRST_SEED]` prints every false outcome.
"""

import re
import sys
from collections import Counter
from dataclasses import dataclass
from functools import cache

import numpy as np
import sympy
from scipy import optimize

from gdexplorer.analysis.diagnosis.diagnose import diagnose
from gdexplorer.engine.config import RunConfig
from gdexplorer.engine.descent import Descent
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.problem import FormulaProblem

# Formulas in the variables a, b and c, with random positive constants P and Q. True marks those
# that may decrease for ever.
FUNCTIONS = {
    "(a - P)^2 + Q*(b + 1)^2 + (a - P)*(b + 1)": False,
    "(P - a)^2 + 20*Q*(b - a^2)^2": False,
    "(a^2 - P)^2 + Q*(b - a)^2": False,
    "sin(P*a) + cos(Q*b) + (a^2 + b^2)/10": False,
    "(a*b - P)^2 + Q": False,
    "(a - P)^4 + Q*(b - 1)^2 + (c - a)^2": False,
    "sqrt(1 + (a - P)^2) + Q*ln(1 + (b - 2)^2)": False,
    "a - P*ln(a) + Q*(b - a)^2": False,
    "1 - exp(-(a - P)^2 - Q*b^2)": False,
    "(a - P)^2 - Q*(b - 1)^2": True,
    "exp(-P*a) + Q*(b - 1)^2": True,
    "a^3 - P*a + Q*(b - a)^2": True,
}
MODELS = (
    "a*exp(-b*x) + c",
    "a*(1 - exp(-b*x))",
    "a/(1 + exp(b - c*x))",
    "a*x/(b + x)",
    "a*exp(-(x - b)^2/c^2)",
    "a + b*x + c*x^2",
    "a*x^b",
    "a*b*x + c",
)
REDUNDANT_MODEL = "a*b*x + c"
FORMULAS = (*FUNCTIONS, *MODELS)
OPTIMIZERS = ("gd", "bfgs", "newton", "levenberg-marquardt", "momentum", "adam")


@dataclass
class Reference:
    """An objective in its natural units, evaluated without gdexplorer."""

    compute_value: object
    compute_gradient: object
    compute_hessian: object
    compute_jacobian: object = None
    compute_residuals: object = None
    may_be_unbounded: bool = False
    is_redundant: bool = False
    value_scale: float = 1.0


@cache
def compile_formula(text, names):
    symbols = {name: sympy.Symbol(name) for name in (*names, "x", "P", "Q")}
    expression = sympy.sympify(text, locals=symbols)
    variables = [symbols[name] for name in names]
    gradient = [expression.diff(variable) for variable in variables]
    hessian = [entry.diff(variable) for entry in gradient for variable in variables]
    arguments = list(symbols.values())
    return [sympy.lambdify(arguments, terms) for terms in ([expression], gradient, hessian)]


def make_function_reference(text, names, p, q):
    value, gradient, hessian = compile_formula(text, names)
    return Reference(
        lambda u: value(*u, 0, p, q)[0],
        lambda u: np.array(gradient(*u, 0, p, q), dtype=float),
        lambda u: np.reshape(hessian(*u, 0, p, q), (len(u), len(u))).astype(float),
        may_be_unbounded=FUNCTIONS[text],
    )


def make_fit_reference(text, names, x, y):
    def evaluate(order, u):
        terms = compile_formula(text, names)[order](*u, x, 0, 0)
        return np.array([np.broadcast_to(term, len(x)) for term in terms], dtype=float)

    def compute_residuals(u):
        return evaluate(0, u)[0] - y

    def compute_hessian(u):
        second_order = (evaluate(2, u) @ compute_residuals(u)).reshape(len(u), len(u))
        return 2 * (evaluate(1, u) @ evaluate(1, u).T + second_order) / len(x)

    return Reference(
        lambda u: np.mean(compute_residuals(u) ** 2),
        lambda u: 2 * evaluate(1, u) @ compute_residuals(u) / len(x),
        compute_hessian,
        lambda u: evaluate(1, u).T,
        compute_residuals,
        is_redundant=text == REDUNDANT_MODEL,
        value_scale=y.var(),
    )


def generate_case(seed, formulas=FORMULAS, optimizers=OPTIMIZERS):
    """Return a finished run in random units, its reference objective, and the units."""
    random = np.random.default_rng(seed)
    text, optimizer = str(random.choice(formulas)), str(random.choice(optimizers))
    names = tuple(name for name in "abc" if re.search(rf"\b{name}\b", text))
    # First-order rules get anywhere only if the variables share a unit, so half of the cases do.
    units = 10 ** random.uniform(-8, 8, 1 if random.random() < 0.5 else len(names))
    units = units * (1 + np.arange(len(names)) / 7)
    scaled = text
    for name, unit in zip(names, units.tolist(), strict=True):
        scaled = re.sub(rf"\b{name}\b", f"({name}/{unit!r})", scaled)
    if text in FUNCTIONS:
        p, q = random.uniform(0.5, 3, 2).tolist()
        problem = FormulaProblem(scaled.replace("P", repr(p)).replace("Q", repr(q)))
        reference = make_function_reference(text, names, p, q)
        start = random.uniform(-3, 3, len(names)) * random.choice([1, 1, 1, 10])
    else:
        x, truth = np.sort(random.uniform(0.2, 6, 25)), random.uniform(0.5, 3, len(names))
        y = compile_formula(text, names)[0](*truth, x, 0, 0)[0]
        y = y + random.choice([1e-6, 0.01, 0.1]) * y.std() * random.normal(size=len(x))
        problem, reference = Fit(x, y, "mse", scaled), make_fit_reference(text, names, x, y)
        start = truth * 10 ** (random.uniform(-1, 1, len(names)) * random.choice([0.2, 1.5]))

    step_size, iterations = 1.0, int(random.choice([5, 50, 500]))
    if optimizer == "adam":
        step_size, iterations = units.min() * 10 ** random.uniform(-3, 0), 20 * iterations
    elif optimizer in ("gd", "momentum"):
        curvature = np.abs(reference.compute_hessian(start) / np.outer(units, units)).max()
        curvature = curvature if 1e-100 < curvature < 1e100 else units.min() ** -2
        step_size, iterations = 10 ** random.uniform(-2, 0.5) / curvature, 20 * iterations
    config = RunConfig(float(step_size), iterations, optimizer)
    return Descent(problem, start * units, config).compute_trajectory(), reference, units


def minimize_with_scipy(reference, start):
    """Return the point that SciPy reaches from `start`, or `start` if it fails."""
    scales = np.maximum(np.abs(start), 1e-3)
    try:
        if reference.compute_residuals:
            tolerances = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15, "max_nfev": 300}
            return optimize.least_squares(
                reference.compute_residuals,
                start,
                reference.compute_jacobian,
                x_scale=scales,
                **tolerances,
            ).x
        return optimize.minimize(
            reference.compute_value, start, jac=reference.compute_gradient, options={"gtol": 1e-13}
        ).x
    except (ValueError, np.linalg.LinAlgError):
        return start


def find_contradiction(outcome, trajectory, reference, units):
    """Return why `outcome` is false of `trajectory`, or None if the reference agrees with it."""
    points, values = trajectory.points / units, trajectory.losses
    last_finite = -2 if trajectory.is_non_finite and len(points) > 1 else -1
    if outcome == "undefined":
        return None if trajectory.is_non_finite else "every number is finite"
    if outcome == "no-optimum":
        is_true = reference.may_be_unbounded and values[last_finite] < values.max(
            where=values < np.inf, initial=-np.inf
        )
        return (
            None
            if is_true or (reference.may_be_unbounded and len(points) < 3)
            else "it has an optimum"
        )
    steps = np.diff(points, axis=0)
    if outcome == "diverged":
        has_grown = not (values[-1] <= values[0] and values[last_finite] <= values[0])
        is_amplified = len(steps) > 2 and (np.abs(steps[-1]) > np.abs(steps[-3])).any()
        return None if has_grown or is_amplified else "nothing grows"
    if outcome == "oscillating":
        late = steps[len(steps) // 4 :]
        return None if ((late > 0).any(axis=0) & (late < 0).any(axis=0)).any() else "it never turns"
    if trajectory.is_non_finite:
        return "the last iterate is not finite"

    point = points[-1]
    value, scales = reference.compute_value(point), np.maximum(np.abs(point), 1e-3)
    hessian = np.nan_to_num(reference.compute_hessian(point) * np.outer(scales, scales))
    eigenvalues = np.linalg.eigvalsh(hessian)
    is_strictly_convex = eigenvalues[0] > 1e-12 * max(eigenvalues[-1], reference.value_scale)
    solution = minimize_with_scipy(reference, point)
    distance = np.abs((solution - point) / scales).max()
    if outcome == "unfinished":
        gradient = reference.compute_gradient(point) * scales
        is_there = is_strictly_convex and np.abs(np.linalg.solve(hessian, gradient)).max() < 1e-10
        return "it stopped at a minimum" if is_there and trajectory.has_stalled else None
    if outcome == "stationary":
        slope = np.nan_to_num(np.abs(reference.compute_gradient(point) * scales)).max()
        if slope > 1e-3 * max(abs(value), reference.value_scale, np.abs(eigenvalues).max()):
            return f"the gradient is {slope:.3g}"
        return "it is a strict minimum" if is_strictly_convex and distance < 1e-4 else None

    nearby = minimize_with_scipy(reference, point + 1e-4 * scales * np.cos(np.arange(len(point))))
    gap = value - np.fmin(reference.compute_value(solution), reference.compute_value(nearby))
    if reference.compute_jacobian is None:
        tolerance = 1e-6 * max(min(values[0] - value, 1e3), 1e-3)
        return f"SciPy gets lower by {gap:.3g}" if gap > tolerance else None
    if gap > 1e-4 * value + 1e-11 * reference.value_scale:
        return f"SciPy gets lower by {gap:.3g}, from {value:.3g}"
    singular_values = np.linalg.svd(np.nan_to_num(reference.compute_jacobian(point)) * scales)[1]
    is_saturated = singular_values[-1] < 1e-10 * np.sqrt(reference.value_scale)
    return "the model is saturated" if is_saturated and not reference.is_redundant else None


def check_case(seed, **choices):
    """Return the diagnosis of one generated case, and why it is false, if it is."""
    with np.errstate(all="ignore"):
        trajectory, reference, units = generate_case(seed, **choices)
        diagnosis = diagnose(trajectory)
        return diagnosis, find_contradiction(diagnosis.outcome, trajectory, reference, units)


def main(count, first_seed=0):
    causes, false_count = Counter(), 0
    for seed in range(first_seed, first_seed + count):
        diagnosis, contradiction = check_case(seed)
        causes[f"{diagnosis.outcome}/{diagnosis.cause}"] += 1
        if contradiction:
            false_count += 1
            print(f"seed {seed}: {diagnosis.outcome}, but {contradiction}. {diagnosis.explanation}")
    print(f"{false_count} false outcomes in {count} cases: {dict(sorted(causes.items()))}")
    return bool(false_count)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
