"""Seeded data for the student programs, and the registry of those programs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

_rng = np.random.RandomState(7)
FEATURES = _rng.normal(0.5, 1.2, (40, 3))
TARGETS = FEATURES @ [1.5, -2.0, 0.7] + 3 + _rng.normal(0, 0.4, 40)
LABELS = 1.0 * (FEATURES @ [1.0, -1.0, 0.5] + _rng.logistic(size=40) > 0.3)
CLASSES = np.argmax(FEATURES + _rng.normal(size=(40, 3)), axis=1)
SIZES = _rng.uniform(1, 4, 25)
PRICES = 40 + 75 * SIZES + _rng.normal(0, 12, 25)
DESIGN = np.column_stack([np.ones(40), FEATURES])


@dataclass(frozen=True)
class StudentProgram:
    """`make_arguments` returns the keywords of `gd.check`. The rest is what it should report."""

    make_arguments: Callable
    mistake: str | None
    quote: str
    wrong_parameters: list | None

    @property
    def name(self):
        return self.make_arguments.__name__


def register(programs, mistake=None, quote="", wrong_parameters=None):
    """Return a decorator that appends a program. `quote` must appear in the explanation."""
    return lambda make: programs.append(StudentProgram(make, mistake, quote, wrong_parameters))


def draw_network(widths, seed=0):
    """Return W1, b1, …, with a row of W for each unit and each b a column."""
    rng, parameters = np.random.RandomState(seed), {}
    for layer in range(1, len(widths)):
        parameters[f"W{layer}"] = rng.randn(widths[layer], widths[layer - 1]) * 0.1
        parameters[f"b{layer}"] = np.zeros((widths[layer], 1))
    return parameters


def sigmoid(z):
    return 1 / (1 + np.exp(-z))
