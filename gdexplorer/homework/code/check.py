"""The check of a whole program: selecting its convention, and combining the grades of its parts."""

import io
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from functools import partial

import numpy as np

from gdexplorer.homework.assignment import Assignment
from gdexplorer.homework.code import findings
from gdexplorer.homework.code.check_cost import check_cost
from gdexplorer.homework.code.check_gradient import (
    MAX_SMALL_DIMENSION,
    check_gradient_function,
    is_accumulating,
)
from gdexplorer.homework.code.check_loop import LoopRun, check_integer_start, grade_loop, run_loop
from gdexplorer.homework.code.conventions import Convention, Orientation, list_conventions
from gdexplorer.homework.code.observation import observe_call, watch_arrays
from gdexplorer.homework.code.program import (
    COST,
    GRADIENT,
    LOOP,
    MAX_DIGITS,
    Program,
    StudentCodeError,
)
from gdexplorer.homework.code.reference import Reference
from gdexplorer.homework.code.signature import Role, StudentFunction
from gdexplorer.homework.gradient import GradientFunction, check_gradient
from gdexplorer.homework.gradient_formula import parse_gradient_candidates
from gdexplorer.homework.mutations import NO_MUTATION
from gdexplorer.homework.result import CheckResult, Mistake, sort_mistakes

_PROBE_STEP_COUNT = 3
_RAISED, _UNREADABLE = -30.0, -20.0  # scores, below any for a result that can be read
_CONVINCING_SCORE = 1.5  # a smaller agreement, or difference in agreement, may be chance
_MAX_GRADED_CONVENTIONS = 3
_OVERFLOWING_LOGIT = 800.0  # exp overflows above 709
# After one of these the gradient is no function of the point, so a loop cannot be graded by it.
_BLOCKING_MISTAKES = (Mistake.SHAPE, Mistake.ACCUMULATED_GRADIENT, Mistake.OVERFLOW)


@contextmanager
def silence_student_code() -> Iterator[None]:
    """Hide the printing and the warnings of functions that are called hundreds of times."""
    with redirect_stdout(io.StringIO()), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


def check_objective(
    reference: Reference, objective: Callable[[object], object]
) -> CheckResult | None:
    """Name an overflow that makes the user's own objective non-finite at the start."""
    if np.isfinite(reference.compute_values(reference.start)):
        return None
    assert reference.layout
    parameters = reference.layout.unflatten(reference.start)
    result = findings.explain_overflow(observe_call(lambda: objective(parameters)))
    if result is None:
        return None
    return replace(result, explanation=f"func is not finite at the start. {result.explanation}")


def attribute_to_objective(
    result: CheckResult, reference: Reference, objective: Callable[[object], object]
) -> CheckResult:
    """Name a broadcast in the user's own objective, against which correct code would look wrong."""
    assert reference.layout
    parameters = reference.layout.unflatten(reference.points[0])
    observation = observe_call(lambda: objective(watch_arrays(parameters)))
    if (cause := findings.explain_broadcast(observation)) is None:
        return result
    if result.is_unexplained and result.is_readable:
        return replace(cause, explanation=f"func: {cause.explanation}")
    note = f"Make sure that this is intended in func: {observation.broadcasts[0]}."
    return replace(result, explanation=f"{result.explanation} {note}")


def check_program(
    assignment: Assignment,
    reference: Reference,
    functions: Mapping[str, StudentFunction],
    gradient_formula: str | None = None,
) -> CheckResult:
    """Grade a cost, a gradient and a loop, or some of them, under the best convention.

    Raises
    ------
    InputError
        If a function needs an argument that the check cannot supply.
    StudentCodeError
        If the objective itself raises an exception.
    """
    grades = []
    for program in _rank_conventions(assignment, reference, functions):
        grades.append((program, result := _grade_program(program, gradient_formula)))
        if not _rank_result(result):
            break
    program, result = min(grades, key=lambda grade: _rank_result(grade[1]))
    notes = _list_notes(program, result)
    return replace(result, explanation=" ".join([result.explanation, *notes]))


def _grade_program(program: Program, gradient_formula: str | None) -> CheckResult:
    functions, assignment = program.functions, program.assignment
    results = {name: _grade_function(program, name) for name in functions if name != LOOP}
    gradient: GradientFunction | None = None
    if gradient_formula is not None:
        candidates = parse_gradient_candidates(gradient_formula, assignment.problem)
        results[GRADIENT], gradient = check_gradient(assignment, candidates), candidates[0]
    elif GRADIENT in functions:
        gradient = partial(program.evaluate, GRADIENT)
    if LOOP in functions:
        results[LOOP] = _grade_loop_with_gradient(program, gradient, results.get(GRADIENT))
    return _combine_results(results)


def _rank_result(result: CheckResult) -> int:
    """Return 0 for a result that needs no second opinion. Broadcasting may be the check's fault."""
    return 2 * (Mistake.SHAPE in result.mistakes) + result.is_unexplained + (not result.is_readable)


def _rank_conventions(
    assignment: Assignment, reference: Reference, functions: Mapping[str, StudentFunction]
) -> list[Program]:
    """Return the first convention that reproduces the true numbers, or else the few closest."""
    problem, listed = assignment.problem, list(functions.values())
    if problem.fit is None or not functions:
        return [Program(functions, Convention(problem, reference.layout), assignment, reference)]
    by_score: dict[float, Program] = {}  # conventions with equal scores give the same numbers
    for group in list_conventions(problem, reference.layout, listed):
        for shapes in group:
            for index, convention in enumerate(shapes.list_value_variants(listed)):
                program = Program(functions, convention, assignment, reference)
                scores = [_score_function(program, name) for name in functions]
                # A gradient that keeps a sum would agree with no convention.
                is_running = GRADIENT in functions and min(scores) >= 0
                if min(scores) >= MAX_DIGITS or (is_running and is_accumulating(program)):
                    return [program]
                if not index or max(scores) >= _CONVINCING_SCORE:
                    by_score.setdefault(round(sum(scores), 3), program)
                if min(scores) < 0 and max(scores) < 1:  # it fails whatever the numbers mean
                    break
        if max(by_score) >= _CONVINCING_SCORE * len(functions):
            break
    close = [score for score in by_score if score > max(by_score) - _CONVINCING_SCORE]
    return [by_score[score] for score in sorted(close, reverse=True)[:_MAX_GRADED_CONVENTIONS]]


def _score_function(program: Program, name: str) -> float:
    """Return the agreement with the true numbers, or a negative score if the call fails."""
    try:
        if name != LOOP:
            return program.measure_agreement(name)
        iterations = program.assignment.config.iterations
        try:
            is_short = (
                program.functions[LOOP].has_role(Role.COUNT) and iterations > _PROBE_STEP_COUNT
            )
            return LoopRun(program, (_PROBE_STEP_COUNT if is_short else iterations,)).agreement
        except StudentCodeError as failure:
            if not isinstance(failure.error, ZeroDivisionError):
                raise
            return LoopRun(program, (iterations,)).agreement
    except StudentCodeError as failure:
        if failure.error is None or isinstance(failure.error, MemoryError):
            return _UNREADABLE
        # An error that is not about shapes is more likely to be the code's own.
        is_about_shapes = isinstance(failure.error, ValueError | IndexError | RuntimeError)
        return _RAISED + (not is_about_shapes and not isinstance(failure.error, AttributeError))


def _grade_function(program: Program, name: str) -> CheckResult:
    try:
        result = check_cost(program) if name == COST else check_gradient_function(program)
        is_open = result.correct or result.is_unexplained
        overflow = _find_overflow(program, name, _list_visited_points(program)) if is_open else None
    except StudentCodeError as failure:
        return findings.explain_failure(failure, program.observe(name, program.reference.points[0]))
    if overflow is None:
        return result
    return replace(
        overflow, explanation=f"Its result is not finite on this run. {overflow.explanation}"
    )


def _list_visited_points(program: Program) -> np.ndarray:
    """Return the start and, where the true run is cheap, a few of its iterates."""
    assignment = program.assignment
    if assignment.problem.fit is None and assignment.dimension > MAX_SMALL_DIMENSION:
        return assignment.start[None]
    steps = np.linspace(0, assignment.config.iterations, 4).astype(int)
    points = assignment.compute_points(NO_MUTATION, steps)
    return np.asarray(points[np.isfinite(assignment.problem.compute_values(points))])


def _find_overflow(program: Program, name: str, points: np.ndarray) -> CheckResult | None:
    for point in points:
        if not np.isfinite(program.evaluate(name, point)).all():
            return findings.explain_overflow(program.observe(name, point))
    return None


def _grade_loop_with_gradient(
    program: Program, gradient: GradientFunction | None, gradient_result: CheckResult | None
) -> CheckResult:
    """Grade the loop so that a mistake in the student's gradient is not blamed on it as well."""
    assignment, run = program.assignment, run_loop(program)
    if gradient_result is not None and (
        not gradient_result.is_readable or set(gradient_result.mistakes) & set(_BLOCKING_MISTAKES)
    ):
        return CheckResult([], "It will be checked once the gradient is fixed.")
    try:
        # Differencing a large function at every step of every candidate run would take minutes.
        # In float32 it would be too inexact.
        needs_gradient = program.reference.uses_differences and (
            assignment.dimension > MAX_SMALL_DIMENSION or program.reference.is_float32
        )
        is_relative = gradient is not None and (needs_gradient or not gradient_result)
        result = grade_loop(run, gradient if is_relative else None)
        if is_relative and not gradient_result and result:
            first_wrong_step = 1 if assignment.config.iterations else None
            result = CheckResult(
                [],
                "Given that gradient, it is right.",
                first_wrong_step,
                make_path=result.make_path,
            )
        elif result.is_unexplained and gradient is not None and not needs_gradient:
            other = grade_loop(run, None if is_relative else gradient)
            result = result if other.is_unexplained else other
        elif is_relative and not result and not needs_gradient:
            absolute = grade_loop(run)  # the loop may compute a correct gradient of its own
            result = absolute if absolute else result
        return check_integer_start(run, result)
    except StudentCodeError as failure:
        observation = program.observe(LOOP, assignment.start, assignment.config.iterations)
        return findings.explain_failure(failure, observation)


def _combine_results(results: Mapping[str, CheckResult]) -> CheckResult:
    parts = list(results.values())
    if len(parts) == 1:
        return parts[0]
    gradient = results.get(GRADIENT, parts[0])
    return CheckResult(
        sort_mistakes(mistake for part in parts for mistake in part.mistakes),
        " ".join(f"{name}: {result.explanation}" for name, result in results.items()),
        parts[-1].first_wrong_step,
        is_readable=all(part.is_readable for part in parts),
        make_path=parts[-1].make_path or gradient.make_path,
        wrong_parameters=gradient.wrong_parameters,
        parameter_errors=gradient.parameter_errors,
        line=next((part.line for part in parts if part.line), None),
    )


def _list_notes(program: Program, result: CheckResult) -> Iterator[str]:
    """Yield how the functions were called, and what would go wrong with other data."""
    names = [name for name, function in program.functions.items() if function.takes_data]
    if not names:
        return
    convention, name = program.convention, GRADIENT if GRADIENT in names else names[-1]
    yield f"The check passed {program.describe_call(name)}."
    if not (result.correct and convention.is_linear_fit):
        return
    point = program.reference.points[0]
    if convention.target_orientation is Orientation.COLUMN and not convention.fit.is_multiclass:
        flat = replace(program, convention=replace(convention, target_orientation=Orientation.FLAT))
        if broadcasts := flat.observe(name, point, 1).broadcasts:
            yield f"Keep the targets a column: with a flat vector, {broadcasts[0]}."
    if convention.fit.loss.is_log_loss:
        logits = convention.fit.predict(point, convention.fit.x)
        far_point = point * _OVERFLOWING_LOGIT / np.abs(logits).max()
        for name in (name for name in names if name != LOOP):
            overflow = _find_overflow(program, name, np.array([far_point, -far_point]))
            if overflow is not None:
                yield f"With far larger weights, {name} is not finite. {overflow.explanation}"
                return
