"""The arithmetic of one step, in numbers that a student can check on a calculator."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gdexplorer.analysis.curvature import compute_norm
from gdexplorer.engine.trajectory import Trajectory
from gdexplorer.formula.evaluate import evaluate_nodes
from gdexplorer.formula.parse import Statement
from gdexplorer.formula.tree import Node, apply_op, find_symbol_names, make_symbol
from gdexplorer.optimizers.formula_rule import FormulaRule
from gdexplorer.optimizers.line_search import get_stored_matrix

_SIGNIFICANT_DIGITS = (6, 8, 10)  # more are shown only where a subtraction would cancel them
_CALCULATOR_RTOL = 5e-5  # between a shown result and the one computed from the shown inputs
_MAX_MATRIX_DIMENSION, _MAX_TRIALS = 3, 4  # nobody would check more by hand
_LINE_SEARCH_UPDATE = Statement("x", make_symbol("x") + make_symbol("a") * make_symbol("d"), False)

# LaTeX for the constants of clipping and the proximal step. No rule's name can contain a space.
CONSTANT_SYMBOLS = {
    "clip norm": "C",
    "gradient norm": r"\|g\|",
    "l1 threshold": r"\tau",
    "lower bound": r"\text{low}",
    "upper bound": r"\text{high}",
}


@dataclass(frozen=True)
class EvaluatedStatement:
    """A statement of the update rule, with the value of each of its symbols and its result."""

    target: str
    tree: Node
    inputs: dict[str, float]
    result: float


@dataclass(frozen=True)
class CoordinateUpdate:
    """The update of one variable. Every number is rounded for display."""

    bindings: dict[str, float]  # x, g, step, t, hyperparameters and state; for a search, d and a
    partial: float  # g without its noise
    noise: float | None
    lines: tuple[EvaluatedStatement, ...]
    displacement: float
    displacement_terms: dict[str, float]
    next_value: float


@dataclass(frozen=True)
class LineSearchTrial:
    """A step size that backtracking tried, its loss, and the highest loss that Armijo accepts."""

    step_size: float
    loss: float
    armijo_bound: float


class StepBreakdown:
    """The step that leaves iterate `index`, for the minimized function in descent's coordinates."""

    def __init__(self, trajectory: Trajectory, index: int) -> None:
        assert trajectory.replay_step, "only the engine's own runs can be replayed"
        self.step = step = trajectory.replay_step(index + 1)
        self.problem, self.config = trajectory.problem, trajectory.get_config()
        self.rule = rule = self.config.optimizer_spec.rule
        self._properties = self.config.optimizer_spec.properties
        self.uses_line_search = self._properties.uses_line_search
        self.lines = rule.statements if isinstance(rule, FormulaRule) else (_LINE_SEARCH_UPDATE,)
        self._scalars = {**rule.hyperparameters, "t": float(step.t)}  # never rounded
        step_sizes = np.full_like(step.x, step.step_size)
        self._vectors = {"x": step.x, "g": step.gradient, "step": step_sizes}
        self._vectors |= step.next_state if self.uses_line_search else step.state
        self._box = trajectory.box
        with np.errstate(all="ignore"):
            self.displacement = step.next_x - step.x

    @cached_property
    def displacement_terms(self) -> dict[str, np.ndarray]:
        """The displacement as a sum of terms, or {} if it all comes from the current gradient.

        "proximal" is what L1 and the bounds change after the rule's own step.
        "drift", such as weight decay, is the displacement with a zero gradient and the initial
        state. "momentum" is what the current state adds to that, and "gradient" is the rest.
        """
        if self.uses_line_search:
            return {}
        x = self.step.x
        zero_gradient = {"g": np.zeros_like(x)}
        initial_state = self.rule.unpack_state(self.rule.create_initial_state(x[None])[0], len(x))
        with np.errstate(all="ignore"):
            without_gradient = self._compute_displacement(zero_gradient)
            drift = self._compute_displacement(zero_gradient | initial_state)
            terms = {"momentum": without_gradient - drift, "drift": drift}
            terms = {name: term for name, term in terms.items() if term.any()}
            proximal = self.step.next_x - self.step.unprojected_x
            if not (terms or proximal.any()):
                return {}
            terms["gradient"] = self.step.unprojected_x - x - without_gradient
            return terms | ({"proximal": proximal} if proximal.any() else {})

    @cached_property
    def matrices(self) -> dict[str, np.ndarray]:
        """The matrix that gave the direction: the Hessian H, or B, an estimate of its inverse."""
        step, symbol = self.step, self._properties.matrix_symbol
        if symbol is None or len(step.x) > _MAX_MATRIX_DIMENSION:
            return {}
        if symbol == "B":
            return {symbol: get_stored_matrix(step.next_raw_state, len(step.x))}
        return {symbol: self.problem.compute_hessians(step.x)} if step.batch is None else {}

    @cached_property
    def trials(self) -> list[LineSearchTrial]:
        """The last few trials of a backtracking line search, which accepted the final one."""
        step, hyperparameters = self.step, self.rule.hyperparameters
        if not self._properties.only_shrinks_step or step.batch is not None:
            return []
        accepted, direction = float(step.next_state["a"][0]), step.next_state["d"]
        if not accepted:
            return []
        step_sizes = [step.step_size]
        while step_sizes[-1] > accepted:
            step_sizes.append(step_sizes[-1] * hyperparameters["shrink"])
        shown = np.array([0.0, *step_sizes[-_MAX_TRIALS:]])
        with np.errstate(all="ignore"):
            points = step.x + np.outer(shown, direction)
            points = self._box.project_points(points) if self._box else points
            losses = self.problem.compute_values(points)
            bounds = losses[0] + hyperparameters["c"] * (points - step.x) @ step.gradient
        rows = np.column_stack([shown, losses, bounds])[1:].tolist()
        return [LineSearchTrial(*row) for row in rows]

    def compute_coordinate_update(self, variable: int) -> CoordinateUpdate:
        """Evaluate the rule for one variable, with the fewest digits that reproduce each result."""
        coordinates = {name: float(vector[variable]) for name, vector in self._vectors.items()}
        exact_lines, (statements, constants) = [], self._list_statements(variable)
        bindings = self._scalars | coordinates | constants
        for line in statements:
            inputs = {name: bindings[name] for name in find_symbol_names(line.tree)}
            result = bindings[line.target] = _evaluate_scalar(line.tree, inputs)
            exact_lines.append(EvaluatedStatement(line.target, line.tree, inputs, result))

        for digits in _SIGNIFICANT_DIGITS:
            lines = tuple(self._round_statement(line, digits) for line in exact_lines)
            if all(map(_is_reproducible, lines)):
                break
        noise = None if self.step.noise is None else float(self.step.noise[variable])
        rounded = {name: _round(value, digits) for name, value in (coordinates | constants).items()}
        terms = {name: _round(t[variable], digits) for name, t in self.displacement_terms.items()}
        return CoordinateUpdate(
            bindings=self._scalars | rounded,
            partial=_round(coordinates["g"] - (noise or 0.0), digits),
            noise=noise and _round(noise, digits),
            lines=lines,
            displacement=_round(self.displacement[variable], digits),
            displacement_terms=terms,
            next_value=_round(self.step.next_x[variable], digits),
        )

    def _list_statements(self, variable: int) -> tuple[list[Statement], dict[str, float]]:
        """Return the rule with any clipping, L1 shrinkage and projection, and their constants."""
        step, x, statements, constants = self.step, make_symbol("x"), list(self.lines), {}
        if step.clip_factor < 1:
            constants["clip norm"] = self.config.clip_norm or 0.0
            constants["gradient norm"] = compute_norm(step.gradient)
            factor = make_symbol("clip norm") / make_symbol("gradient norm")
            statements.insert(0, Statement("g", factor * make_symbol("g"), False))
        if step.thresholds is not None and step.thresholds[variable]:
            constants["l1 threshold"] = float(step.thresholds[variable])
            size = apply_op("max", apply_op("abs", x) - make_symbol("l1 threshold"), 0)
            statements.append(Statement("x", apply_op("sign", x) * size, False))
        if self._box:
            tree = x
            sides = ("max", "lower bound", self._box.lower), ("min", "upper bound", self._box.upper)
            for op, name, values in sides:
                if np.isfinite(values[variable]):
                    constants[name] = float(values[variable])
                    tree = apply_op(op, tree, make_symbol(name))
            statements += [Statement("x", tree, False)] * (tree is not x)
        return statements, constants

    def _round_statement(self, line: EvaluatedStatement, digits: int) -> EvaluatedStatement:
        inputs = {
            name: value if value == self._scalars.get(name) else _round(value, digits)
            for name, value in line.inputs.items()
        }
        return replace(line, inputs=inputs, result=_round(line.result, digits))

    def _compute_displacement(self, overrides: Mapping[str, np.ndarray]) -> np.ndarray:
        bindings = {**self._scalars, **self._vectors, **overrides}
        for line in self.lines:
            (bindings[line.target],) = evaluate_nodes([line.tree], bindings)
        displacement = bindings["x"] - self.step.x
        return np.where(np.isfinite(displacement), displacement, 0.0)  # g = 0 can give 0/0


def _evaluate_scalar(tree: Node, inputs: Mapping[str, float]) -> float:
    return float(evaluate_nodes([tree], inputs)[0])


def _round(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def _is_reproducible(line: EvaluatedStatement) -> bool:
    result = _evaluate_scalar(line.tree, line.inputs)
    is_close = math.isclose(result, line.result, rel_tol=_CALCULATOR_RTOL)
    return is_close or not math.isfinite(line.result)
