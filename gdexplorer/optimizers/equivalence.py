"""Recognition of a typed update rule as a built-in one, by comparing their steps.

The rules are compared by behavior, not by text, so that renamed state and algebraically equal
forms (such as the heavy-ball form of momentum) are recognized too.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import product

import numpy as np

from gdexplorer.formula.evaluate import evaluate_nodes
from gdexplorer.formula.tree import ZERO, topological_sort
from gdexplorer.optimizers.formula_rule import FormulaRule
from gdexplorer.optimizers.registry import OPTIMIZERS, Optimizer

# Each probe is an initial x, a gradient scale and a step size. The tiny gradient reveals eps, and
# the extreme values reveal clipping of x or g.
_INITIAL_X, _GRADIENT_SCALES, _STEP_SIZES = np.array(
    [(1.3, 1.0, 0.1), (0.0, 1e-9, 0.3), (-1e12, 1e12, 0.7), (1e12, -1e12, 2e-3)]
).T
_STEP_NUMBERS = (1, 2, 3, 4, 5, 6, 7, 50, 10**3, 10**5, 10**7)
_MAX_LITERALS = 8  # bounds the search; no built-in rule is written with more


def find_equivalent_builtin(rule: FormulaRule) -> tuple[Optimizer, dict[str, float]] | None:
    """Return the first built-in optimizer, with its hyperparameters, that steps as `rule` does."""
    expected_path = list(_simulate_steps(rule, {}))
    nodes = topological_sort(statement.tree for statement in rule.statements)
    literals = list(dict.fromkeys(node.value for node in nodes if node.op == "number"))
    literals = literals[:_MAX_LITERALS]
    for optimizer in OPTIMIZERS.values():
        if not isinstance(optimizer.rule, str):
            continue
        # A hyperparameter appears in a typed rule as a literal, or its complement, or not at all.
        candidates = [
            [
                value
                for value in dict.fromkeys(
                    [entry.default or 0.0, *literals, *(1 - each for each in literals), 0.0]
                )
                if entry.valid_range.minimum <= value <= entry.valid_range.maximum
            ]
            for entry in optimizer.hyperparameters
        ]
        names = [entry.name for entry in optimizer.hyperparameters]
        combinations = np.array(list(product(*candidates)))
        values = dict(zip(names, combinations.T[..., None], strict=True))
        actual_path = _simulate_steps(_parse_builtin(optimizer.rule, tuple(names)), values)
        is_match = np.ones(len(combinations), dtype=bool)
        for actual, expected in zip(actual_path, expected_path, strict=True):
            is_match &= np.isclose(actual, expected, rtol=1e-11, atol=0).all(axis=-1)
            if not is_match.any():
                break
        else:
            return optimizer, dict(zip(names, combinations[is_match][0].tolist(), strict=True))
    return None


@cache
def _parse_builtin(text: str, hyperparameter_names: tuple[str, ...]) -> FormulaRule:
    return FormulaRule(text, dict.fromkeys(hyperparameter_names, 0.5))


def _simulate_steps(
    rule: FormulaRule, hyperparameters: Mapping[str, np.ndarray]
) -> Iterator[np.ndarray]:
    """Yield x for each probe after each step of a fixed sequence of gradients."""
    bindings = {**hyperparameters, "x": _INITIAL_X}
    initializers = [rule.initializers.get(name, ZERO) for name in rule.state_names]
    bindings.update(zip(rule.state_names, evaluate_nodes(initializers, bindings), strict=True))
    for index, t in enumerate(_STEP_NUMBERS):
        gradient = _GRADIENT_SCALES * np.cos(index**2) * 0.6 ** (index % 4)
        bindings.update(g=gradient, step=_STEP_SIZES, t=np.array(float(t)))
        for statement in rule.statements:
            (bindings[statement.target],) = evaluate_nodes([statement.tree], bindings)
        yield bindings["x"]
