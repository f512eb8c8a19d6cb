"""The common mistakes, each as a change to the gradient or to the update."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from gdexplorer.formula.tree import Node, apply_op, topological_sort
from gdexplorer.homework.result import Finding, Mistake
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.objective import Objective, ObjectiveGraph
from gdexplorer.problems.problem import Problem

_MAX_PER_COMPONENT_DIMENSION = 4  # above this, mistakes in single components are not tried
_LOG_BASES = {"ln": ("e", math.e), "log10": ("10", 10.0), "log2": ("2", 2.0)}


@dataclass(frozen=True)
class Mutation:
    """A mistaken variant of the assigned run. With no field set it is the correct run.

    Attributes
    ----------
    findings
        The mistakes that it represents.
    factor, component
        The gradient is multiplied by `factor`: only that component, if one is given.
    permutation
        The index of the partial derivative that each variable receives.
    update_order
        The variables are updated one at a time in this order, each from a fresh gradient.
    objective
        What is differentiated instead of the problem's objective.
    step_size
        What replaces the assigned step size.
    """

    findings: tuple[Finding, ...] = ()
    factor: float = 1.0
    component: int | None = None
    permutation: tuple[int, ...] = ()
    update_order: tuple[int, ...] = ()
    objective: Objective | None = None
    step_size: float | None = None

    def get_factors(self, dimension: int) -> np.ndarray:
        """Return the factor on each component of the gradient."""
        factors = [self.factor if self.component in (None, j) else 1 for j in range(dimension)]
        return np.array(factors, dtype=float)

    def apply(self, gradients: np.ndarray) -> np.ndarray:
        """Permute and scale `gradients`, which has a row for each point."""
        dimension = gradients.shape[1]
        permuted = gradients[:, list(self.permutation or range(dimension))]
        with np.errstate(all="ignore"):
            return np.asarray(self.get_factors(dimension) * permuted)

    def with_step_size(self, actual: float, expected: float) -> Mutation:
        """Return this mutation with the further mistake of using the step size `actual`."""
        finding = Finding(Mistake.STEP_SIZE, f"the step size was {actual:.6g}, not {expected:.6g}")
        return replace(self, findings=(*self.findings, finding), step_size=actual)


NO_MUTATION = Mutation()


def list_gradient_mutations(problem: Problem) -> list[Mutation]:
    """Return the mistakes that can be made in deriving the gradient of `problem`."""
    dimension = problem.dimension
    components = range(dimension) if 1 < dimension <= _MAX_PER_COMPONENT_DIMENSION else ()
    return [
        *_mutate_sign_and_factor(problem, None),
        *(_mutate_fit(problem.fit) if problem.fit else ()),
        *_mutate_log_base(problem),
        *_mutate_order(problem.variables),
        *(each for component in components for each in _mutate_sign_and_factor(problem, component)),
    ]


def list_sequential_mutations(variables: tuple[str, ...]) -> list[Mutation]:
    """Return the updates that move one variable at a time, forward and in reverse."""
    forward = tuple(range(len(variables)))
    mutations = []
    for order in (forward, forward[::-1]) if len(variables) > 1 else ():
        clause = (
            f"{variables[order[0]]} was updated before the partial derivative for "
            f"{variables[order[1]]} was computed (compute the whole gradient first, then update)"
        )
        mutations.append(
            Mutation((Finding(Mistake.SEQUENTIAL_UPDATE, clause),), update_order=order)
        )
    return mutations


def combine_in_pairs(mutations: list[Mutation]) -> list[Mutation]:
    """Return the composition of every two whole-gradient mutations of different mistakes."""
    return [
        Mutation(
            first.findings + second.findings,
            first.factor * second.factor,
            permutation=first.permutation or second.permutation,
            update_order=first.update_order or second.update_order,
            objective=second.objective or first.objective,
        )
        for first, second in combinations([m for m in mutations if m.component is None], 2)
        if first.findings[0].mistake != second.findings[0].mistake
    ]


def _mutate_sign_and_factor(problem: Problem, component: int | None) -> Iterator[Mutation]:
    subject, hint = "the gradient", ""
    if component is not None:
        subject = f"the partial derivative for {problem.variables[component]}"
    elif problem.fit and problem.fit.loss.is_squared_error:
        hint = " (is the loss written with 1/m or with 1/2m?)"
    direction = "downhill instead of up" if problem.maximize else "uphill instead of down"
    clause = f"{subject} has the wrong sign, so the steps go {direction}"
    yield Mutation((Finding(Mistake.SIGN, clause),), -1.0, component)
    for factor, word in ((2.0, "twice"), (0.5, "half")):
        finding = Finding(Mistake.FACTOR_2, f"{subject} is {word} what it should be{hint}")
        if component is None:
            yield from _mutate_scale(problem, finding, factor)
        else:
            yield Mutation((finding,), factor, component)


def _mutate_fit(fit: Fit) -> Iterator[Mutation]:
    """Yield the mistakes that only a fit allows: the wrong reduction, and an omitted penalty."""
    if (row_count := fit.row_count) > 1:
        summed = f"the {row_count:,} rows were summed where the loss takes their mean"
        averaged = f"the {row_count:,} rows were averaged where the loss takes their sum"
        clause, factor = (averaged, 1 / row_count) if fit.sum else (summed, row_count)
        yield from _mutate_scale(fit, Finding(Mistake.SUM_NOT_MEAN, clause), factor)
    if fit.l2:
        clause = f"the L2 penalty was left out: each weight w needs {2 * fit.l2:.6g}·w added"
        finding = Finding(Mistake.MISSING_TERM, clause)
        yield Mutation((finding,), objective=_build_objective_with_l2(fit, 0.0))


def _mutate_log_base(problem: Problem) -> Iterator[Mutation]:
    if problem.tree is not None:
        operations = {node.op for node in topological_sort([problem.tree])}
        logs = [log for log in _LOG_BASES if log in operations]
    elif problem.fit:
        loss = problem.fit.loss
        logs = [
            log
            for log, (_, base) in _LOG_BASES.items()
            if loss.is_log_loss and base == loss.log_base
        ]
    else:  # a Python function may use either
        logs = ["ln", "log10"]
    for expected in logs:
        for actual in ("log10", "log2") if expected == "ln" else ("ln",):
            expected_name, expected_base = _LOG_BASES[expected]
            actual_name, actual_base = _LOG_BASES[actual]
            clause = f"the logarithm was taken in base {actual_name}, not {expected_name}"
            finding = Finding(Mistake.LOG_BASE, clause)
            if problem.tree is not None:
                tree = _replace_operation(problem.tree, expected, actual) * problem.sign
                objective = Objective(ObjectiveGraph(problem.variables, tree), ())
                yield Mutation((finding,), objective=objective)
            else:
                yield from _mutate_scale(problem, finding, math.log(expected_base, actual_base))


def _replace_operation(root: Node, old: str, new: str) -> Node:
    rebuilt: dict[Node, Node] = {}
    for node in topological_sort([root]):
        op = new if node.op == old else node.op
        rebuilt[node] = apply_op(op, *(rebuilt[arg] for arg in node.args)) if node.args else node
    return rebuilt[root]


def _mutate_scale(problem: Problem, finding: Finding, factor: float) -> Iterator[Mutation]:
    """Yield the gradient scaled: as a whole, and without its L2 penalty if it has one."""
    yield Mutation((finding,), factor)
    if (fit := problem.fit) and fit.l2:
        objective = _build_objective_with_l2(fit, fit.l2 / factor)
        yield Mutation((finding,), factor, objective=objective)


def _build_objective_with_l2(fit: Fit, l2: float) -> Objective:
    return Fit(fit.inputs, fit.y, fit.loss.name, **fit.model_options, sum=fit.sum, l2=l2).objective


def _mutate_order(variables: tuple[str, ...]) -> Iterator[Mutation]:
    indexes = range(len(variables))
    for i, j in combinations(indexes[:_MAX_PER_COMPONENT_DIMENSION], 2):
        clause = f"the partial derivatives for {variables[i]} and {variables[j]} are swapped"
        permutation = tuple({i: j, j: i}.get(index, index) for index in indexes)
        yield Mutation((Finding(Mistake.SWAPPED, clause),), permutation=permutation)
    if len(variables) > 2:
        clause = f"the partial derivative for {variables[0]} comes last, not first"
        yield Mutation((Finding(Mistake.SWAPPED, clause),), permutation=(*indexes[1:], 0))
