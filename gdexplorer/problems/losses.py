"""The registry of loss functions, each with its formula and its declared properties."""

import math
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

import numpy as np

from gdexplorer.errors import make_unknown_name_error
from gdexplorer.formula.tree import Node, make_symbol


class Task(Enum):
    """The kind of target that a model predicts."""

    REGRESSION = "regression"
    CLASSIFICATION = "classification"


@dataclass(frozen=True)
class Loss:
    """The loss of one row, and the properties that other code may rely on.

    Attributes
    ----------
    formula
        A formula in the model's output `h` and the target `y`. For classification, `h` is the
        logit or score, and `y` is 0 or 1.
    is_convex
        Whether the loss is known to be convex in `h`.
    lower_bound
        The infimum of the loss over `h`.
    max_curvature
        The Lipschitz constant of the derivative in `h`, or None if the loss is not smooth.
    is_squared_error
        Whether the loss is a multiple of (h − y)², which least squares minimizes exactly.
    is_piecewise_constant
        Whether the derivative is zero wherever it exists.
    log_base
        If the loss is the negative log-likelihood of the probability sigmoid(h), the base of its
        logarithm. Otherwise None.
    textbook_formula
        The same function as courses write it, if `formula` is a numerically stable form.
    """

    name: str
    title: str
    formula: str
    description: str
    task: Task = Task.REGRESSION
    is_convex: bool = False
    lower_bound: float = 0.0
    max_curvature: float | None = None
    is_squared_error: bool = False
    is_piecewise_constant: bool = False
    log_base: float | None = None
    textbook_formula: str = ""

    @property
    def is_classification(self) -> bool:
        """Whether the targets are classes."""
        return self.task is Task.CLASSIFICATION

    @property
    def is_smooth(self) -> bool:
        """Whether the derivative in `h` is continuous."""
        return self.max_curvature is not None

    @property
    def is_log_loss(self) -> bool:
        """Whether sigmoid(h) is a probability. Such a loss never attains its lower bound."""
        return self.log_base is not None

    @cached_property
    def tree(self) -> Node:
        """`formula`, parsed."""
        from gdexplorer.formula.parse import parse_formula  # the first paint needs no parser

        return parse_formula(self.formula, ("h", "y")).tree

    @cached_property
    def textbook_tree(self) -> Node:
        """The loss as courses write it, parsed."""
        from gdexplorer.formula.parse import parse_formula  # the first paint needs no parser

        return parse_formula(self.textbook_formula or self.formula, ("h", "y")).tree

    def compute_values(self, h: np.ndarray, y: np.ndarray | float) -> np.ndarray:
        """Return the loss of each output `h`, for the target `y`.

        A matrix `h` has a column of logits for each class. Log loss is then the cross-entropy of
        their softmax. Any other loss receives the margin of the true class over the best other one.
        """
        from gdexplorer.formula.evaluate import evaluate_nodes
        from gdexplorer.problems.layers import compute_log_softmax

        if np.ndim(h) == 2:
            if self.log_base:
                is_target = _encode_one_hot(y, h.shape[1])
                return np.asarray(-compute_log_softmax(h)[is_target] / math.log(self.log_base))
            h, y = compute_margins(h, y), 1.0
        return np.asarray(evaluate_nodes([self.tree], {"h": h, "y": y})[0], dtype=float)

    def compute_slopes(self, h: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return the derivative of each row's loss in `h`. For a softmax it is p − y."""
        from gdexplorer.formula.differentiate import build_gradient
        from gdexplorer.formula.evaluate import evaluate_nodes
        from gdexplorer.problems.layers import compute_log_softmax

        if h.ndim == 2:
            assert self.log_base
            errors = np.exp(compute_log_softmax(h)) - _encode_one_hot(y, h.shape[1])
            return np.asarray(errors / math.log(self.log_base))
        derivative = build_gradient(self.tree, [make_symbol("h")])
        return np.broadcast_to(evaluate_nodes(derivative, {"h": h, "y": y})[0], h.shape)


def compute_margins(logits: np.ndarray, y: np.ndarray | float) -> np.ndarray:
    """Return by how much each row's logit for its class `y` exceeds that of every other class."""
    with np.errstate(all="ignore"):
        if logits.ndim == 1:
            return np.asarray((2 * y - 1) * logits)
        is_target = _encode_one_hot(y, logits.shape[1])
        return np.asarray(logits[is_target] - np.where(is_target, -np.inf, logits).max(axis=1))


def compute_log_odds(logits: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return ln(p / (1 − p)) for each row's class `y`. With two classes this is the margin."""
    if logits.ndim == 1:
        return compute_margins(logits, y)
    is_target = _encode_one_hot(y, logits.shape[1])
    with np.errstate(all="ignore"):
        others = np.logaddexp.reduce(np.where(is_target, -np.inf, logits), axis=1)
        return np.asarray(logits[is_target] - others)


def _encode_one_hot(y: np.ndarray | float, class_count: int) -> np.ndarray:
    return np.asarray(np.reshape(y, (-1, 1)) == np.arange(class_count))


_BUILT_IN_LOSSES = (
    Loss(
        "mse",
        "Mean squared error",
        "(h - y)^2",
        "Squares each error, so large errors count most.",
        is_convex=True,
        max_curvature=2,
        is_squared_error=True,
    ),
    Loss(
        "half-mse",
        "Half mean squared error",
        "(h - y)^2/2",
        "Squared error with 1/2m in front. The same step size moves half as far.",
        is_convex=True,
        max_curvature=1,
        is_squared_error=True,
    ),
    Loss(
        "mae",
        "Mean absolute error",
        "|h - y|",
        "The absolute value of each error, so an outlier adds no more gradient than any other row.",
        is_convex=True,
    ),
    Loss(
        "huber",
        "Huber loss",
        "where(|h - y| <= 1, (h - y)^2/2, |h - y| - 1/2)",
        "Squared for errors up to 1 and absolute beyond: smooth, and robust to outliers.",
        is_convex=True,
        max_curvature=1,
    ),
    Loss(
        "log-loss",
        "Log loss",
        "softplus((1 - 2y) h)",
        "Minus the logarithm of the probability given to the true class.",
        Task.CLASSIFICATION,
        is_convex=True,
        max_curvature=1 / 4,
        log_base=math.e,
        textbook_formula="-(y ln(sigmoid(h)) + (1 - y) ln(1 - sigmoid(h)))",
    ),
    Loss(
        "log10-loss",
        "Log loss, base 10",
        "softplus((1 - 2y) h)/ln(10)",
        "Log loss with logarithms in base 10: smaller by the factor ln 10.",
        Task.CLASSIFICATION,
        is_convex=True,
        max_curvature=1 / 9.21,  # 1 / (4 ln 10), rounded up
        log_base=10.0,
        textbook_formula="-(y log10(sigmoid(h)) + (1 - y) log10(1 - sigmoid(h)))",
    ),
    Loss(
        "hinge",
        "Hinge loss",
        "relu(1 - (2y - 1) h)",
        "Zero once a row is classified correctly with a margin of 1. The loss of an SVM.",
        Task.CLASSIFICATION,
        is_convex=True,
        textbook_formula="max(0, 1 - (2y - 1) h)",
    ),
    Loss(
        "accuracy",
        "Error rate (1 − accuracy)",
        "where(h > 0, 1 - y, y)",
        "Counts the misclassified rows. It is flat between jumps, so its gradient is zero.",
        Task.CLASSIFICATION,
        is_piecewise_constant=True,
    ),
)
LOSSES = {loss.name: loss for loss in _BUILT_IN_LOSSES}


def find_loss(name: str) -> Loss:
    """Return the loss called `name`, ignoring case and separators, or raise `InputError`."""
    key = name.strip().casefold().replace("_", "-").replace(" ", "-")
    if key not in LOSSES:
        raise make_unknown_name_error("loss", name, LOSSES, "loss")
    return LOSSES[key]
