"""Checks of a final point or a table of iterates, which enumerate how the numbers may be meant."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gdexplorer.errors import InputError
from gdexplorer.homework.assignment import Assignment
from gdexplorer.homework.grading import grade_iterates
from gdexplorer.homework.interpretation import Interpretation
from gdexplorer.homework.iterate_table import IterateTable
from gdexplorer.homework.labels import bind_labels
from gdexplorer.homework.mutations import NO_MUTATION
from gdexplorer.homework.program_output import strip_type_names
from gdexplorer.homework.result import (
    CheckResult,
    Finding,
    Mistake,
    format_mismatch,
    format_point,
    format_step_count,
)
from gdexplorer.homework.rounding import estimate_resolutions, limit_resolutions, parse_resolutions
from gdexplorer.number_text import parse_point

_NAME = r"(?<![\w.])[^\W\d]\w*(?:\[[0-9]+\])?\*?"
_LABEL = re.compile(rf"({_NAME})['\"]? *[=≈:] *")
_TUPLE_LABEL = re.compile(rf"[\s(\[]*({_NAME}(?: *, *{_NAME})+)[\s)\]]*[=≈:]")  # (w, b) =
_CODE_RTOL = 1e-6  # code may use finite differences, or stop just short of a minimum
_FLOAT32_CODE_RTOL = 1e-4


def check_final_point(assignment: Assignment, text: str) -> CheckResult:
    """Grade a typed final point, whose coordinates may be labelled."""
    labels, text = _split_labels(text)
    point = np.array([parse_point(text, "final point")])
    if point.size != assignment.dimension:
        raise InputError(
            "The final point needs one number for each variable "
            f"({', '.join(assignment.problem.variables[:12])}): "
            f"{assignment.dimension}, not {point.size}.",
            "final",
        )
    resolutions = parse_resolutions(text)[None]
    if resolutions.size != point.size:
        resolutions = estimate_resolutions(point)
    steps = np.array([assignment.config.iterations])
    labels = labels if len(labels) == point.size else [""] * point.size
    interpretations = [
        _interpret_rounded(assignment, point[:, order], steps, resolutions[:, order])
        for order in bind_labels(assignment.problem, labels, "final")
    ]
    return _check_end_points(assignment, interpretations)


def check_returned_points(
    assignment: Assignment, points: np.ndarray, steps: np.ndarray
) -> CheckResult:
    """Grade the final `points` that a student's code returned for each step count in `steps`."""
    return _check_end_points(assignment, [interpret_returned_points(points, steps)])


def interpret_returned_points(points: np.ndarray, steps: np.ndarray) -> Interpretation:
    """Return `points` as unrounded iterates, in the precision that their values show."""
    with np.errstate(all="ignore"):
        is_float32 = np.array_equal(points.astype(np.float32), points, equal_nan=True)
    rtol = _FLOAT32_CODE_RTOL if is_float32 else _CODE_RTOL
    return Interpretation(points, steps, np.zeros_like(points), rtol)


def check_iterate_table(assignment: Assignment, table: IterateTable) -> CheckResult:
    """Grade a table whose first row may be the start, the first step or the final point."""
    steps = np.arange(len(table.points)) if table.steps is None else table.steps
    if steps[-1] >= assignment.max_steps:
        message = f"The table goes past the limit of {assignment.max_steps:,} steps."
        raise InputError(message, "iterates")
    if table.is_from_code:
        literal = interpret_returned_points(table.points, steps)
    else:
        resolutions = estimate_resolutions(table.points)
        literal = _interpret_rounded(assignment, table.points, steps, resolutions)
    if len(steps) == 1 and not steps[0] and assignment.config.iterations:
        if literal.matches(assignment, NO_MUTATION):
            raise InputError("The table holds only the start. Add a row for each step.", "iterates")
        final = replace(literal, steps=np.array([assignment.config.iterations]))
        return _check_end_points(assignment, [final])

    interpretations = [
        _flag_off_by_one(assignment, numbered)
        for arranged in _vary_columns(assignment, literal, table.has_ambiguous_order)
        for numbered in _vary_numbering(arranged)
        if numbered.steps[0] or numbered.take_prefix(1).matches(assignment, NO_MUTATION)
    ]
    interpretations.sort(key=lambda each: (each.literal is not None, each.steps[0] > 0))
    result = grade_iterates(assignment, interpretations)
    if not (result.is_unexplained and interpretations[0].steps[0] == 1 >= steps[0]):
        return result
    if (restarted := _check_from_first_row(assignment, literal)) is not None:
        return restarted
    start = format_point(assignment.problem.to_original_units(assignment.start))
    note = f"The first row is not the start, {start}, so it is taken for step 1."
    return replace(result, explanation=f"{note} {result.explanation}")


def _split_labels(text: str) -> tuple[list[str], str]:
    """Return a label for each number in `text`, empty where it has none, and the bare numbers."""
    text = strip_type_names(text)
    if match := _TUPLE_LABEL.match(text):
        return match[1].split(","), re.sub(r"[][()]", " ", text[match.end() :])
    parts = _LABEL.split(text)
    numbers = [re.sub(r"""[][(){}'"]""", " ", part) for part in parts[::2]]
    labels: list[str] = []
    for label, part in zip(["", *parts[1::2]], numbers, strict=True):
        count = len(parse_resolutions(part + ";" * (";" in text)))
        labels += [label] if count == 1 else [""] * count  # a vector's label names no variable
    return labels, "".join(numbers)


def _check_from_first_row(assignment: Assignment, literal: Interpretation) -> CheckResult | None:
    """Grade a table as a run from its own first row. Return None if that explains nothing."""
    first_row = literal.points[0]
    is_usable = len(literal.steps) > 1 and np.isfinite(first_row).all()
    if not is_usable or literal.take_prefix(1).matches(assignment, NO_MUTATION):
        return None
    restarted = replace(assignment, start=assignment.problem.to_standardized(first_row))
    if literal.count_informative_digits(restarted) < 1:  # any run would match so small a movement
        return None
    result = grade_iterates(
        restarted, [_flag_off_by_one(assignment, next(_vary_numbering(literal)))]
    )
    if assignment.allows_any_start:
        explanation = f"It starts at {format_point(first_row)}. {result.explanation}"
        return replace(result, explanation=explanation)
    if result.is_unexplained:
        return None
    mismatch = format_mismatch(assignment.problem.to_original_units(assignment.start), first_row)
    remainder = "From there on each step is right." if result.correct else result.explanation
    mistakes, explanation = [*result.mistakes, Mistake.OTHER], f"The start {mismatch}. {remainder}"
    return replace(
        result, mistakes=mistakes, explanation=explanation, first_wrong_step=0, partial_credit=0.0
    )


def _interpret_rounded(
    assignment: Assignment, points: np.ndarray, steps: np.ndarray, resolutions: np.ndarray
) -> Interpretation:
    ends = assignment.compute_points(NO_MUTATION, np.array([0, max(steps[-1], 1)]))
    scale = np.nan_to_num(np.abs(assignment.problem.to_original_units(ends)), posinf=0).max()
    return Interpretation(points, steps, limit_resolutions(resolutions, points, scale))


def _check_end_points(assignment: Assignment, literals: list[Interpretation]) -> CheckResult:
    """Grade final points, which may come from a loop that ran one step too many or too few."""
    interpretations = []
    for literal in literals:
        for arranged in _vary_columns(assignment, literal, has_ambiguous_order=False):
            interpretations.append(arranged)
            for excess in (-1, 1):
                steps = literal.steps + excess
                if steps[0] >= 0 and steps[-1] <= assignment.max_steps:
                    shifted = arranged.with_finding(_make_off_by_one_finding(assignment, excess))
                    interpretations.append(replace(shifted, steps=steps))
    return grade_iterates(assignment, interpretations)


def _vary_columns(
    assignment: Assignment, literal: Interpretation, has_ambiguous_order: bool
) -> Iterator[Interpretation]:
    """Yield the columns in each possible unit, as they stand and with the last one first."""
    in_each_unit = [literal]
    if assignment.problem.standardize:
        in_each_unit.append(replace(literal, is_standardized=True))
    yield from in_each_unit
    clause = f"the numbers are in the wrong order, with {assignment.problem.variables[0]} last"
    for each in in_each_unit if assignment.dimension > 1 else ():
        base = each if has_ambiguous_order else each.with_finding(Finding(Mistake.SWAPPED, clause))
        points, resolutions = np.roll([each.points, each.resolutions], 1, axis=2)
        yield replace(base, points=points, resolutions=resolutions)


def _vary_numbering(interpretation: Interpretation) -> Iterator[Interpretation]:
    """Yield a first row that is numbered 0 or 1 as the start, and then as step 1."""
    if interpretation.steps[0] > 1:
        yield interpretation
        return
    for first_step in (0, 1):
        steps = interpretation.steps - interpretation.steps[0] + first_step
        literal = interpretation.literal and replace(interpretation.literal, steps=steps)
        yield replace(interpretation, steps=steps, literal=literal)


def _flag_off_by_one(assignment: Assignment, interpretation: Interpretation) -> Interpretation:
    """Add a finding if the table is exactly one step too long or too short."""
    excess = int(interpretation.steps[-1]) - assignment.config.iterations
    if abs(excess) != 1 or not interpretation.has_every_step:
        return interpretation
    finding = _make_off_by_one_finding(assignment, excess)
    return replace(interpretation, findings=(*interpretation.findings, finding))


def _make_off_by_one_finding(assignment: Assignment, excess: int) -> Finding:
    iterations = assignment.config.iterations
    return Finding(
        Mistake.OFF_BY_ONE,
        f"the loop ran once too {'often' if excess > 0 else 'seldom'}: "
        f"{format_step_count(iterations + excess)}, not {iterations:,} (the start is not a step)",
    )
