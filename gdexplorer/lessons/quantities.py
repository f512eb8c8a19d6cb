"""Evaluation of a lesson's expressions, such as `|x - 1|` or `loss < 0.01`, on a trajectory."""

import math
import re
from collections.abc import Callable
from functools import partial

import numpy as np

from gdexplorer.analysis.curvature import compute_curvature
from gdexplorer.engine.trajectory import Trajectory
from gdexplorer.errors import InputError, make_unknown_name_error
from gdexplorer.formula.evaluate import evaluate_nodes
from gdexplorer.formula.parse import parse_formula
from gdexplorer.formula.tree import find_symbol_names
from gdexplorer.problems.fit import Fit

_Quantities = dict[str, Callable[[], float | np.ndarray]]  # lazy, since some need a Hessian

_COMPARISONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
_COMPARISON_OPERATOR = re.compile("([<>]=?)")
_MAX_NAMED_DERIVATIVES = 20


def is_comparison(text: str) -> bool:
    """Return whether `text` is a condition, and not a numeric expression."""
    return bool(_COMPARISON_OPERATOR.search(text))


def evaluate_quantity(trajectory: Trajectory, expression: str, step: int | None = None) -> float:
    """Return the value of `expression` at `step`, or at the end if that is earlier or None."""
    return float(_evaluate_expression(expression, _get_point_quantities(trajectory, step)))


def evaluate_condition(trajectory: Trajectory, condition: str, step: int | None = None) -> bool:
    """Return whether `condition` holds at `step`, or at the end if that is earlier or None."""
    return bool(_evaluate_comparison(condition, _get_point_quantities(trajectory, step)))


def evaluate_left_side(trajectory: Trajectory, condition: str) -> float:
    """Return the final value of the expression before the comparison operator of `condition`."""
    return evaluate_quantity(trajectory, _COMPARISON_OPERATOR.split(condition)[0])


def find_first_lasting_step(trajectory: Trajectory, condition: str) -> int | None:
    """Return the step from which `condition` holds to the end, or None if it fails at the end."""
    holds = _evaluate_comparison(condition, _get_recorded_quantities(trajectory, slice(None)))
    failures = np.flatnonzero(~np.broadcast_to(holds, trajectory.steps + 1))
    step = int(failures[-1]) + 1 if len(failures) else 0
    return step if step <= trajectory.steps else None


def _evaluate_comparison(condition: str, quantities: _Quantities) -> np.ndarray:
    parts = _COMPARISON_OPERATOR.split(condition)
    if len(parts) != 3:
        raise InputError(f"“{condition[:60]}” must be one comparison, such as “loss < 0.01”.")
    left, right = (_evaluate_expression(part, quantities) for part in parts[::2])
    return np.asarray(_COMPARISONS[parts[1]](left, right))


def _evaluate_expression(expression: str, quantities: _Quantities) -> float | np.ndarray:
    try:
        return float(expression)  # parse_formula rejects a formula with no variable
    except ValueError:
        tree = parse_formula(expression, tuple(quantities)).tree
    names = find_symbol_names(tree)
    for name in names:
        if name not in quantities:
            raise make_unknown_name_error("quantity", name, quantities)
    return np.asarray(evaluate_nodes([tree], {name: quantities[name]() for name in names})[0])


def _get_recorded_quantities(trajectory: Trajectory, steps: slice | int) -> _Quantities:
    """Return the quantities that the trajectory holds for every step."""

    def get_coordinate(index: int) -> np.ndarray:
        return trajectory.path[steps, index]

    def compute_values(column: int) -> np.ndarray:
        indexes = np.arange(trajectory.steps + 1)[steps]
        return trajectory.compute_exact_values(indexes.ravel())[:, column].reshape(indexes.shape)

    variables = trajectory.problem.variables
    return {
        "loss": partial(compute_values, 0),
        "gradient_norm": partial(compute_values, 1),
        "step": lambda: np.arange(trajectory.steps + 1.0)[steps],
        "step_size": lambda: trajectory.get_config().step_size,
        **{name: partial(get_coordinate, index) for index, name in enumerate(variables)},
    }


def _get_point_quantities(trajectory: Trajectory, step: int | None) -> _Quantities:
    """Return the recorded quantities at one step, and those that are computed from its iterate."""
    problem = trajectory.problem
    step = trajectory.steps if step is None else min(step, trajectory.steps)
    point = trajectory.points[step]

    def compute_derivative(index: int) -> float:
        return float(problem.sign * problem.compute_gradients(point)[index])

    variables = problem.variables[:_MAX_NAMED_DERIVATIVES]
    quantities: _Quantities = {
        "limit": lambda: compute_curvature(problem, point).stable_step_size or math.nan,
        "condition": lambda: compute_curvature(problem, point).condition_number or math.nan,
        "parameters": lambda: len(point),
        **{f"d{name}": partial(compute_derivative, index) for index, name in enumerate(variables)},
    }
    if isinstance(problem, Fit):
        quantities |= {"rows": lambda: len(problem.y), "largest_y": problem.y.max}
        quantities["zero_weights"] = lambda: np.sum(problem.model.penalty_mask & (point == 0))
        if problem.has_held_out_rows:
            quantities["held_out_loss"] = lambda: problem.compute_held_out_losses(point[None])[0]
        if problem.has_binary_targets or problem.is_multiclass:
            quantities["accuracy"] = lambda: np.array(problem.compute_accuracy(point), dtype=float)
        if problem.model.is_dense:
            quantities |= _get_layer_quantities(problem, trajectory.points[0], point)
    return quantities | _get_recorded_quantities(trajectory, step)


def _get_layer_quantities(fit: Fit, start: np.ndarray, point: np.ndarray) -> _Quantities:
    """Return the counts of hidden layers and classes, and each one's quantities, from 1 up."""
    layer_count, class_count = len(fit.model.layers), fit.class_count * fit.is_multiclass
    compute_norms = fit.model.compute_layer_norms
    vectors: dict[str, tuple[int, Callable[[], np.ndarray]]] = {
        "gradient_norm": (layer_count, lambda: compute_norms(fit.compute_gradients(point))),
        "distance": (layer_count, lambda: compute_norms(point - start)),
        "score": (class_count, lambda: fit.predict(point, fit.x[:1])[0]),
        "probability": (class_count, lambda: fit.predict_probabilities(point, fit.x[:1])[0]),
    }

    def get_element(name: str, index: int) -> float:
        return float(vectors[name][1]()[index])

    counts: _Quantities = {"layers": lambda: layer_count - 1, "classes": lambda: fit.class_count}
    return counts | {
        f"{name}{index + 1}": partial(get_element, name, index)
        for name, (count, _) in vectors.items()
        for index in range(count)
    }
