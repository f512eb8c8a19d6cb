"""The search for the simplest set of mistakes that reproduces a student's iterates."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gdexplorer.homework.assignment import Assignment
from gdexplorer.homework.interpretation import Interpretation
from gdexplorer.homework.mutations import NO_MUTATION, Mutation, combine_in_pairs
from gdexplorer.homework.result import (
    CheckResult,
    Mistake,
    describe_causes,
    format_mismatch,
    format_point,
    format_step_count,
    sort_mistakes,
)
from gdexplorer.homework.step_size import find_step_size_mutation

_Cause = tuple[Interpretation, Mutation]
_SCALE_MISTAKES = (Mistake.FACTOR_2, Mistake.SUM_NOT_MEAN, Mistake.LOG_BASE)
_MIN_DIGITS_FOR_PAIRS = 4  # with fewer, some pair of mistakes is likely to match by coincidence
_CONVERGED_RTOL = 1e-6  # of the distance travelled: a loop may stop once less than this remains
_UNEXPLAINED = "None of the usual mistakes explains it."
_STOCHASTIC = "This run is random, so only the same noise and batches would give the same numbers."


def grade_iterates(assignment: Assignment, interpretations: list[Interpretation]) -> CheckResult:
    """Grade one submission, given its possible interpretations with the most likely first."""
    causes = next(filter(None, _search_causes(assignment, interpretations)), [])
    interpretation, mutation = causes[0] if causes else (interpretations[0], None)
    literal, iterations = interpretation.literal or interpretation, assignment.config.iterations
    last_step = int(literal.steps[-1])
    is_incomplete = _is_incomplete(assignment, interpretation, mutation or NO_MUTATION)

    if mutation and not (interpretation.findings or mutation.findings):
        result = CheckResult([], _describe_success(assignment, interpretation, is_incomplete))
    else:
        mistakes, reason = (
            [Mistake.OTHER],
            _STOCHASTIC if assignment.config.is_stochastic else _UNEXPLAINED,
        )
        if causes:
            causes += list(_find_equivalent_step_sizes(assignment, causes))
            mistakes, reason = describe_causes([m.findings + i.findings for i, m in causes])
        step, location = _locate_first_error(assignment, literal)
        result = CheckResult(mistakes, f"{location} {reason}", step)
    if is_incomplete:
        note = f"It ends at step {last_step:,}, but {format_step_count(iterations)} were required."
        mistakes = sort_mistakes([*result.mistakes, Mistake.INCOMPLETE])
        result = replace(result, mistakes=mistakes, explanation=f"{result.explanation} {note}")
    if not result.correct:
        credit = _compute_partial_credit(assignment, literal, bool(causes), is_incomplete)
        result = replace(result, partial_credit=credit)
    return _attach_path(result, assignment, interpretation, mutation)


def _compute_partial_credit(
    assignment: Assignment, literal: Interpretation, is_systematic: bool, is_incomplete: bool
) -> float:
    """Return the fraction of the steps whose iterate is right.

    A row stands for every step since the row before it. After a systematic mistake nothing counts,
    since a wrong method may converge to the right point; after a slip, the right rows still do.
    """
    steps, iterations = literal.steps, assignment.config.iterations
    is_right = np.arange(len(steps)) < literal.count_matching_rows(assignment, NO_MUTATION, True)
    if not is_systematic:
        is_right |= literal.match_rows(assignment)
    last_step = int(steps[-1])
    required = max(last_step, iterations if is_incomplete or last_step == iterations - 1 else 1)
    right_count = np.diff(np.minimum(steps, iterations), prepend=0)[is_right].sum()
    return float(min(right_count, required - 1) / required)


def _search_causes(
    assignment: Assignment, interpretations: list[Interpretation]
) -> Iterator[list[_Cause]]:
    """Yield the matching causes in rounds: fewer mistakes and stricter matches come first."""

    def select(mistake_count: int, mutations: list[Mutation]) -> Iterator[_Cause]:
        for interpretation in interpretations:
            for mutation in mutations:
                if len(interpretation.findings) + len(mutation.findings) == mistake_count:
                    yield interpretation, mutation

    def match(mistake_count: int, mutations: list[Mutation], is_lenient: bool) -> list[_Cause]:
        causes = select(mistake_count, mutations)
        return [(i, m) for i, m in causes if i.matches(assignment, m, is_lenient)]

    def match_with_step_size(other_count: int, mutations: list[Mutation]) -> list[_Cause]:
        for interpretation, mutation in select(other_count, mutations):
            # One point cannot distinguish a step size and a second mistake from coincidence.
            if other_count and (len(interpretation.steps) == 1 or interpretation.steps[0] > 1):
                continue
            if fitted := find_step_size_mutation(assignment, interpretation, mutation):
                return [(interpretation, fitted)]
        return []

    singles = assignment.mutations
    for is_lenient in (False, True):
        yield match(0, [NO_MUTATION], is_lenient)[:1]
        yield match(1, [NO_MUTATION, *singles], is_lenient)
    allows_pairs = interpretations[0].count_informative_digits(assignment) >= _MIN_DIGITS_FOR_PAIRS
    if allows_pairs:  # two wrong factors also match a wrong step size, so they are tried before it
        scalings = [each for each in singles if each.findings[0].mistake in _SCALE_MISTAKES]
        yield match(2, combine_in_pairs(scalings), True)
    yield match_with_step_size(0, [NO_MUTATION])
    for is_lenient in (False, True) if allows_pairs else ():
        yield match(2, [NO_MUTATION, *singles, *assignment.mutation_pairs], is_lenient)
    unscaled = [each for each in singles if each.component is None and each.factor in (1, -1)]
    yield match_with_step_size(1, [NO_MUTATION, *unscaled])


def _find_equivalent_step_sizes(assignment: Assignment, causes: list[_Cause]) -> Iterator[_Cause]:
    """Yield each cause that scales the gradient as one that scales the step size instead."""
    step_size = assignment.config.step_size
    for interpretation, mutation in causes:
        if abs(mutation.factor) != 1:
            findings = tuple(f for f in mutation.findings if f.mistake not in _SCALE_MISTAKES)
            sign = np.sign(mutation.factor)
            unscaled = replace(mutation, findings=findings, factor=sign, objective=None)
            equivalent = unscaled.with_step_size(step_size * abs(mutation.factor), step_size)
            if interpretation.matches(assignment, equivalent, is_lenient=True):
                yield interpretation, equivalent


def _is_incomplete(
    assignment: Assignment, interpretation: Interpretation, mutation: Mutation
) -> bool:
    """Return whether two or more required rows are missing, from a run that had not stopped."""
    steps, iterations = interpretation.steps, assignment.config.iterations
    stride = steps[-1] - steps[-2] if len(steps) > 1 else 1  # a log may list every 100th step
    if not assignment.requires_all_steps or iterations - steps[-1] < 2 * stride:
        return False
    with np.errstate(all="ignore"):
        path = assignment.compute_path(mutation, iterations)
        path = interpretation.to_student_units(assignment, path)
        last = path[min(steps[-1], len(path) - 1)]
        tolerances = interpretation.compute_tolerances(assignment)[-1]
        tolerances = tolerances + _CONVERGED_RTOL * np.abs(last - path[0]).max()
        return not (np.abs(path[steps[-1] + 1 :] - last) <= tolerances).all()


def _locate_first_error(
    assignment: Assignment, interpretation: Interpretation
) -> tuple[int | None, str]:
    """Return the first wrong step, if one can be identified, and a sentence about it."""
    steps = interpretation.steps
    row = interpretation.count_matching_rows(assignment, NO_MUTATION, is_lenient=len(steps) > 1)
    if row == len(steps):
        return None, "Each step that is there is right."
    step, expected = int(steps[row]), interpretation.compute_expected(assignment, NO_MUTATION)
    mismatch = format_mismatch(expected[row], interpretation.points[row])
    if len(steps) == 1:
        return None, f"After {format_step_count(step)} the point {mismatch}."
    if not step:
        return 0, f"The start {mismatch}."
    if step == 1 or (row and steps[row - 1] == step - 1):
        return step, f"Step {step:,} is the first that is wrong: the point {mismatch}."
    return step, f"By step {step:,} it has gone wrong: the point {mismatch}."


def _describe_success(
    assignment: Assignment, interpretation: Interpretation, is_incomplete: bool
) -> str:
    last_step, iterations = int(interpretation.steps[-1]), assignment.config.iterations
    end = format_point(interpretation.compute_expected(assignment, NO_MUTATION)[-1])
    if len(interpretation.steps) == 1 and last_step == iterations:
        return f"After {format_step_count(last_step)} the point is {end}, as you say."
    sentences = [f"Every row is right, up to {end} after {format_step_count(last_step)}."]
    if last_step != iterations and not is_incomplete:
        sentences.append(f"The run that was set has {format_step_count(iterations)}.")
    if interpretation.is_standardized:
        sentences.append("The numbers are in standardized units.")
    return " ".join(sentences)


def _attach_path(
    result: CheckResult,
    assignment: Assignment,
    interpretation: Interpretation,
    mutation: Mutation | None,
) -> CheckResult:
    """Add the student's rows as the path or, if they skip steps, the run that reproduces them."""
    literal = interpretation.literal or interpretation
    if mutation and not literal.has_every_step and interpretation.points is literal.points:
        step_count = int(interpretation.steps[-1])
        return replace(result, make_path=assignment.make_path_factory(mutation, step_count))
    with np.errstate(all="ignore"):
        rows = literal.get_standardized_points(assignment)
    path = np.vstack([assignment.start, rows]) if literal.steps[0] else rows
    return replace(result, make_path=lambda _: path, path_skips_steps=not literal.has_every_step)
