"""`gd.check`, which grades a student's own cost, gradient and descent loop."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from gdexplorer.api.check_result import CheckResult, make_displayable
from gdexplorer.api.descent import PointLike, ProblemLike, UserFunction, create_problem, read_start
from gdexplorer.engine.config import RunConfig
from gdexplorer.engine.step_size import estimate_step_size
from gdexplorer.errors import InputError
from gdexplorer.homework.assignment import Assignment
from gdexplorer.homework.code.check import (
    attribute_to_objective,
    check_objective,
    check_program,
    silence_student_code,
)
from gdexplorer.homework.code.program import COST, GRADIENT, LOOP, StudentCodeError, wrap_objective
from gdexplorer.homework.code.reference import Reference
from gdexplorer.homework.code.signature import (
    BindingContext,
    Role,
    StudentFunction,
    bind_function,
    make_unbound_error,
)
from gdexplorer.homework.mutations import NO_MUTATION
from gdexplorer.homework.result import make_unreadable_result
from gdexplorer.optimizers.registry import PLAIN_DESCENT
from gdexplorer.problems.fit import Fit
from gdexplorer.ranges import check_types

_DEFAULT_ITERATIONS = 20  # few enough that convergence has not yet hidden a mistake
_STEP_SIZE_MARGIN = 4  # so that a doubled gradient does not diverge
_MAX_TRIAL_DIMENSION = 2  # of a Python function whose step size is found by trial runs
_MAX_STEP_SIZE, _ADAPTIVE_STEP_SIZE = 1.0, 0.01
_MAX_DIFFERENCED_LOOP_DIMENSION = 200


def check(
    func: ProblemLike,
    gradient: UserFunction | str | None = None,
    gradient_descent: UserFunction | None = None,
    initialization: PointLike | None = None,
    step_size: float | None = None,
    iterations: int | None = None,
    *,
    cost: UserFunction | None = None,
    optimizer: str | None = None,
    arguments: Mapping[str, object] | None = None,
    maximize: bool | None = None,
) -> CheckResult:
    """Check a cost, a gradient and a descent loop, or some of them, and name the mistake.

    Arguments are bound by their usual names, such as X, y, theta, w, b, alpha and num_iters. The
    usual shapes are tried, and the code is correct if one convention explains all of it.

    Parameters
    ----------
    func
        The objective: a Python function, a formula, a landscape's name or a `Fit`. A `Fit` also
        supplies the data to functions that take it.
    gradient
        A function such as `gradient(x)` or `compute_gradient(X, y, w, b)`, or a formula such as
        ``"2x; 6y"``.
    gradient_descent
        A function such as `gradient_descent(X, y, theta, alpha, num_iters)`, or a class with a
        `fit` method. It returns the final point or the iterates, with or without other values.
    initialization
        The start, which is required if `func` is a Python function: an array, a tensor, a module,
        or a dict or list of them. Functions receive copies in the same form. An integer dtype
        reaches only `gradient_descent`.
    step_size
        By default, a small one that is stable even if the gradient is doubled.
    iterations
        By default 20.
    cost
        A function such as `compute_cost(X, y, theta)`, which should equal `func`.
    optimizer
        The method that `gradient_descent` implements, such as "adam". By default, plain descent.
    arguments
        Values, by name, for arguments that the check cannot bind or should not choose.
    maximize
        Whether the loop is to climb `func`.

    Returns
    -------
    CheckResult
        It has `correct`, `mistakes`, `explanation`, `first_wrong_step`, `line`, `wrong_parameters`
        and `parameter_errors`. An exception in the code being checked is reported there.

    Raises
    ------
    InputError
        If an argument is invalid, or if an argument of the code cannot be bound.

    Examples
    --------
    >>> check("x^2 + 3y^2", lambda v: [2 * v[0], -6 * v[1]]).mistakes
    ['sign']
    """
    check_types(step_size=step_size, iterations=iterations)
    formula = gradient if isinstance(gradient, str) else None
    code = _collect_functions(cost, gradient, gradient_descent)
    if not isinstance(arguments, Mapping | None):
        raise InputError('arguments must be a dict, such as {"lambda_": 0.1}.', "arguments")
    if not isinstance(optimizer, str | None):
        raise InputError('optimizer must be a name, such as "adam".', "optimizer")
    step_count = _DEFAULT_ITERATIONS if iterations is None else iterations
    config = RunConfig(
        1.0 if step_size is None else step_size, step_count, optimizer or PLAIN_DESCENT
    )
    func = _drop_column_of_ones(func) if isinstance(func, Fit) else func
    layout, vector = read_start(func, initialization)
    context = BindingContext(None, layout, arguments or {}, config.optimizer_spec.hyperparameters)
    bound_func = bind_function("func", func, context) if callable(func) and layout else None
    objective = wrap_objective(bound_func) if bound_func else None
    problem = create_problem(objective or func, layout, None, maximize)
    context = replace(context, problem=problem)
    functions = {name: bind_function(name, function, context) for name, function in code.items()}
    _check_arguments_used(context, [bound_func, *functions.values()])
    if loop := functions.get(LOOP):
        _check_loop_settings(loop, step_size, iterations)
    start = problem.resolve_start(vector)
    reference = Reference(problem, start, layout, func if callable(func) else None)
    try:
        with silence_student_code():
            if objective and (overflow := check_objective(reference, objective)) is not None:
                return make_displayable(overflow)
            if loop and gradient is None:
                _check_differenced_dimension(reference)
            if step_size is None:
                config = replace(config, step_size=_choose_step_size(reference, config))
            is_count_set = iterations is not None
            assignment = Assignment(problem, start, config, requires_all_steps=is_count_set)
            result = check_program(assignment, reference, functions, formula)
            if objective:
                result = attribute_to_objective(result, reference, objective)
    except StudentCodeError as error:
        return make_displayable(make_unreadable_result(str(error)))
    for function in functions.values():
        if function.guessed_names and result.is_unexplained:  # the guess may be what is wrong
            raise make_unbound_error(function.name, function.guessed_names, context)
    if reference.uses_differences and problem.dimension > _MAX_DIFFERENCED_LOOP_DIMENSION:
        return make_displayable(replace(result, problem=problem))
    make_reference_path = assignment.make_path_factory(NO_MUTATION, config.iterations)
    return make_displayable(
        replace(result, problem=problem, make_reference_path=make_reference_path)
    )


def _collect_functions(cost: object, gradient: object, loop: object) -> dict[str, UserFunction]:
    """Return the functions that were given by name, or raise InputError for anything else."""
    if cost is None and gradient is None and loop is None:
        raise InputError("Give a cost, a gradient or a gradient_descent to check.")
    functions: dict[str, UserFunction] = {}
    for name, value in ((COST, cost), (GRADIENT, gradient), (LOOP, loop)):
        if callable(value):
            functions[name] = value
        elif value is not None and not (name == GRADIENT and isinstance(value, str)):
            raise InputError(
                f"{name} must be a function, not {type(value).__name__}. Pass the function itself, "
                "with no call, and name a start: initialization=….",
                name,
            )
    return functions


def _drop_column_of_ones(fit: Fit) -> Fit:
    """Take a first column of ones for the bias, since students pass their design matrix."""
    if not (fit.model.is_linear and fit.x.shape[1] > 1 and (fit.x[:, 0] == 1).all()):
        return fit
    return Fit(fit.inputs[:, 1:], fit.y, fit.loss.name, sum=fit.sum, l1=fit.l1, l2=fit.l2)


def _check_arguments_used(context: BindingContext, functions: list[StudentFunction | None]) -> None:
    names = {binding.parameter.name for each in functions if each for binding in each.bindings}
    if unused := [name for name in context.constants if name not in names]:
        raise InputError(f"arguments has “{unused[0]}”, which no function takes.", "arguments")


def _check_loop_settings(
    loop: StudentFunction, step_size: float | None, iterations: int | None
) -> None:
    for role, name, value in (
        (Role.STEP_SIZE, "step_size", step_size),
        (Role.COUNT, "iterations", iterations),
    ):
        if value is None and not loop.has_role(role):
            raise InputError(
                f"No argument of gradient_descent could be bound to {name}, so the check cannot "
                f"set it. Add {name}=… to the call of check, with the value that the loop uses.",
                name,
            )


def _check_differenced_dimension(reference: Reference) -> None:
    dimension = reference.problem.dimension
    if dimension > _MAX_DIFFERENCED_LOOP_DIMENSION and reference.uses_differences:
        raise InputError(
            f"With {dimension:,} parameters, finite differences are too slow for a whole run: the "
            f"limit is {_MAX_DIFFERENCED_LOOP_DIMENSION}. Add gradient=… to the call of check.",
            GRADIENT,
        )


def _choose_step_size(reference: Reference, config: RunConfig) -> float:
    problem = reference.problem
    is_cheap = problem.dimension <= _MAX_TRIAL_DIMENSION and not reference.is_float32
    if config.optimizer_spec.properties.is_adaptive:
        return _ADAPTIVE_STEP_SIZE
    if problem.has_exact_gradient or is_cheap:
        stable = estimate_step_size(problem, reference.start, config)
    else:  # the trace bounds the largest eigenvalue of a convex function
        stable = min(_MAX_STEP_SIZE, float(np.divide(1, reference.estimate_hessian_trace())))
    return float(f"{stable / _STEP_SIZE_MARGIN:.1g}")
