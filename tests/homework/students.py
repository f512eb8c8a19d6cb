"""Seeded exercises with gradients derived analytically, and the loops that students write."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gdexplorer.engine.config import RunConfig
from gdexplorer.homework.assignment import Assignment
from gdexplorer.homework.submissions import AnswerKind, grade_text
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.problem import FormulaProblem, Problem


@dataclass
class Exercise:
    """`gradient(x, log)` is that of the minimized function, if its logarithms were `log`."""

    problem: Problem
    gradient: Callable
    start: np.ndarray
    step_size: float
    iterations: int
    row_count: int = 0
    has_log: bool = False

    @property
    def assignment(self):
        return Assignment(self.problem, self.start, RunConfig(self.step_size, self.iterations))

    @property
    def mistakes(self):
        """The mistakes that this make_exercise allows."""
        names = ["sign", "factor-2", "off-by-one", "step-size"]
        names += ["swapped", "sequential-update"] * (len(self.start) > 1)
        return names + ["sum-not-mean"] * bool(self.row_count) + ["log-base"] * self.has_log

    def compute_iterates(self, *mistakes):
        step_size = self.step_size * (0.3 if "step-size" in mistakes else 1)
        x, path = self.start.copy(), [self.start.copy()]
        with np.errstate(all="ignore"):
            for _ in range(self.iterations - ("off-by-one" in mistakes)):
                if "sequential-update" in mistakes:
                    for j in range(len(x)):
                        x[j] -= step_size * self.compute_gradient(x, mistakes)[j]
                else:
                    x -= step_size * self.compute_gradient(x, mistakes)
                path.append(x.copy())
        return np.array(path)

    def grade_table(self, points, number_format="%.17g"):
        return grade_text(self.assignment, AnswerKind.ITERATES, format_table(points, number_format))

    def compute_gradient(self, x, mistakes):
        gradient = self.gradient(x, np.log10 if "log-base" in mistakes else np.log)
        if "swapped" in mistakes:
            gradient[:2] = gradient[1], gradient[0]
        factors = {"sign": -1, "factor-2": 0.5, "sum-not-mean": self.row_count}
        return gradient * np.prod([factors.get(name, 1) for name in mistakes])


def format_table(points, number_format="%.17g", separator=","):
    return "\n".join(separator.join(number_format % value for value in row) for row in points)


def make_quartic(a, b, c):
    return FormulaProblem(f"{a}x^4/4 - {b}x"), lambda v, log: a * v**3 - b, [1.6 + c]


def make_tilted(a, b, c):
    def gradient(v, log):
        x, y = v
        return np.array([2 * a * x + c * y + np.cos(x), c * x + 6 * b * y])

    return FormulaProblem(f"{a}x^2 + {c}x*y + 3*{b}y^2 + sin(x)"), gradient, [1 + b, -2 - c]


def make_entropy(a, b, c):
    def gradient(v, log):
        p, q = v
        return np.array([a * (log(p) + log(np.e)) + c * q, c * p + 2 * b * q])

    return FormulaProblem(f"{a}p*ln(p) + {c}p*q + {b}q^2"), gradient, [4 + a, 1 + c]


def make_hill(a, b, c):
    def gradient(v, log):
        u, v, w = v
        return np.array([2 * a * u - v, 4 * b * v - u + c * w, np.exp(w) + c * v])

    formula = f"u*v - {a}u^2 - 2*{b}v^2 - exp(w) - {c}v*w"
    return FormulaProblem(formula, maximize=True), gradient, [2 + a, -1 - b, c]


FUNCTIONS = {
    each.__name__.removeprefix("make_"): each
    for each in (make_quartic, make_tilted, make_entropy, make_hill)
}
# The derivative of one row's loss by the model's output, and the number of feature_count.
FITS = {
    "mse": (lambda h, y, log: 2 * (h - y), 1),
    "half-mse": (lambda h, y, log: h - y, 3),
    "huber": (lambda h, y, log: np.clip(h - y, -1, 1), 1),
    "log-loss": (lambda h, y, log: (1 / (1 + np.exp(-h)) - y) * log(np.e), 2),
}
KINDS = [*FUNCTIONS, *FITS]


def make_exercise(kind, seed):
    rng = np.random.RandomState(seed)
    iterations = int(rng.randint(6, 13))
    if kind in FUNCTIONS:
        problem, gradient, start = FUNCTIONS[kind](*rng.uniform(0.5, 1.4, 3).round(2))
        step_size = float(rng.choice([0.01, 0.02, 0.04]))
        return Exercise(
            problem, gradient, np.round(start, 2), step_size, iterations, 0, kind == "entropy"
        )
    loss_derivative, feature_count = FITS[kind]
    row_count = int(rng.randint(7, 30))
    x = rng.normal(1, 1, (row_count, feature_count))
    y = x.sum(axis=1) + rng.normal(3, 1, row_count)
    y = 1.0 * (y > np.median(y)) if kind == "log-loss" else y
    design = np.column_stack([np.ones(row_count), x])

    def gradient(theta, log):
        return design.T @ loss_derivative(design @ theta, y, log) / row_count

    start = rng.uniform(0.5, 1.5, feature_count + 1).round(1)
    step_size = float(rng.choice([0.05, 0.1]))
    return Exercise(
        Fit(x, y, kind), gradient, start, step_size, iterations, row_count, kind == "log-loss"
    )
