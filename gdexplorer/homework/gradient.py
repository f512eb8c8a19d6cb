"""Numerical check of a gradient at many points, so that any equivalent formula is correct."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from gdexplorer.errors import InputError
from gdexplorer.homework.assignment import Assignment
from gdexplorer.homework.mutated_problem import MutatedProblem
from gdexplorer.homework.mutations import (
    NO_MUTATION,
    Mutation,
    combine_in_pairs,
    list_gradient_mutations,
)
from gdexplorer.homework.result import (
    CheckResult,
    Finding,
    Mistake,
    describe_causes,
    format_mismatch,
    format_point,
)
from gdexplorer.problems.callables import CallableProblem
from gdexplorer.problems.objective import Objective

GradientFunction = Callable[[np.ndarray], np.ndarray]

_POINTS_PER_DISTRIBUTION = 12
_MAX_CALLBACK_STEPS = 2000  # of a path that calls the student's gradient from the engine
_MAX_CALLBACK_NS = 5e7
_MIN_INFERRED_ROW_COUNT = 5
_EXACT_RTOL = 1e-6
_APPROXIMATE_RTOL = 1e-3  # for finite differences and for float32 arithmetic
_FLOAT32_EPSILON = float(np.finfo(np.float32).eps)


@dataclass(frozen=True, eq=False)
class _Sample:
    """A student's gradient, with its value at each test point (row) and variable (column)."""

    function: GradientFunction
    values: np.ndarray
    is_reference_exact: bool

    def match_components(self, expected: np.ndarray) -> np.ndarray:
        """Return whether each component agrees with `expected` over the test points."""
        if not self.is_reference_exact:  # finite differences fail next to a kink or a pole
            return np.asarray(_is_close(expected, self.values, _APPROXIMATE_RTOL).mean(0) >= 0.85)
        with np.errstate(all="ignore"):
            is_float32 = np.array_equal(self.values.astype(np.float32), self.values, equal_nan=True)
        is_close = _is_close(
            expected, self.values, _APPROXIMATE_RTOL if is_float32 else _EXACT_RTOL
        )
        # A correct formula may overflow at a few of the distant points.
        return np.asarray(
            (is_close | ~np.isfinite(self.values)).all(0) & (is_close.mean(0) >= 0.75)
        )


def check_gradient(assignment: Assignment, candidates: Sequence[GradientFunction]) -> CheckResult:
    """Grade a gradient by the most favorable of `candidates`, its possible interpretations."""
    problem, points = assignment.problem, _sample_test_points(assignment)
    samples = [
        _Sample(function, np.array([function(p) for p in points]), problem.has_exact_gradient)
        for function in candidates
    ]

    @cache
    def compute_gradients(objective: Objective | None) -> np.ndarray:
        mutated = MutatedProblem(problem, Mutation(objective=objective), 0.0)
        return np.asarray(problem.sign * mutated.compute_gradients(points))

    expected, singles = compute_gradients(None), list_gradient_mutations(problem)
    inferred = [] if problem.has_exact_gradient else _infer_row_count(expected, samples[0].values)
    # A small penalty is within the tolerance, but shows as an error that is proportional to x.
    # A formula's own terms are exempt, since a rounded coefficient gives the same pattern.
    may_hide_penalty = problem.tree is None
    for mutations in ([NO_MUTATION], singles, inferred, combine_in_pairs(singles)):
        for sample in samples:
            causes = [
                mutation
                for mutation in mutations
                if sample.match_components(
                    mutation.apply(compute_gradients(mutation.objective))
                ).all()
            ]
            if not causes:
                continue
            is_correct = causes[0] is NO_MUTATION
            if is_correct and may_hide_penalty and _fit_penalty(points, expected, sample).any():
                return _explain_by_residual(assignment, points, expected, sample)
            full_batch = make_full_batch_assignment(assignment)
            make_path = full_batch.make_path_factory(causes[0], assignment.config.iterations)
            if is_correct:
                message = f"It equals the true gradient at all {len(points)} points tried."
                return CheckResult([], message, make_path=make_path)
            mistakes, reason = describe_causes([mutation.findings for mutation in causes])
            mismatch = _describe_mismatch(problem.variables, points, expected, sample.values)
            return CheckResult(mistakes, f"{mismatch} {reason}", make_path=make_path)

    closest = max(samples, key=lambda sample: int(sample.match_components(expected).sum()))
    return _explain_by_residual(assignment, points, expected, closest)


def make_full_batch_assignment(
    assignment: Assignment, gradient: GradientFunction | None = None
) -> Assignment:
    """Return `assignment` without mini-batches, and following `gradient` if one is given."""
    original = problem = assignment.problem
    if gradient:
        problem = CallableProblem(
            lambda x: original.sign * original.compute_values(x),
            gradient,
            (assignment.dimension,),
            original.maximize,
        )
    return replace(assignment, problem=problem, config=replace(assignment.config, batch_size=None))


def _sample_test_points(assignment: Assignment) -> np.ndarray:
    """Return seeded points in the domain, at several distances and in the problem's own scale."""
    problem, start = assignment.problem, assignment.start
    magnitudes = np.where(start == 0, 1.0, np.abs(start))
    zeros, ones = np.zeros_like(start), np.ones_like(start)
    # The mean and standard deviation of each normal distribution.
    distributions = [(start, fraction * magnitudes) for fraction in (0.5, 0.01, 3)]
    distributions += [(start, ones), (zeros, 2 * ones)]
    if (fit := problem.fit) and fit.model.is_linear:
        # Far from the data a sigmoid rounds to 1, and a correct formula can give 0/0.
        feature_scales = np.append(1.0, np.abs(fit.inputs).max(axis=0))
        feature_scales = np.tile(feature_scales, fit.model.output_count)
        unit_std = 1 / np.where(feature_scales > 0, feature_scales, 1.0) / np.sqrt(len(start))
        target_scale = max(np.abs(fit.y).max(), 1e-100)
        near_data = [(zeros, scale * unit_std) for scale in (1.0, 4.0, target_scale)]
        distributions = near_data + ([] if fit.loss.is_classification else distributions[:2])
    rng, shape = np.random.RandomState(0), (_POINTS_PER_DISTRIBUTION, len(start))
    points = np.vstack([mean + std * rng.standard_normal(shape) for mean, std in distributions])
    points = np.array([float(f"{value:.4g}") for value in points.flat]).reshape(points.shape)
    has_gradient = np.isfinite(problem.compute_gradients(points)).all(axis=1)
    is_in_domain = np.isfinite(problem.compute_values(points)) & has_gradient
    if is_in_domain.sum() < 3:
        raise InputError(
            "The function is undefined nearly everywhere around the start, so its gradient "
            "cannot be checked. Give a start inside its domain.",
            "start",
        )
    return np.asarray(points[is_in_domain])


def _is_close(expected: np.ndarray, actual: np.ndarray, rtol: float) -> np.ndarray:
    """Compare relatively, with an absolute allowance for cancellation near a zero of `expected`."""
    with np.errstate(all="ignore"):
        magnitudes = np.abs(expected)
        medians = np.median(magnitudes, axis=0)
        scale = magnitudes + 1e-2 * medians + 1e-7 * magnitudes.max(axis=1, keepdims=True)
        # The last term admits data that the student holds as float32.
        return np.asarray(
            np.abs(actual - expected) <= rtol * scale + 4 * _FLOAT32_EPSILON * medians
        )


def _compute_median_ratio(numerators: np.ndarray, denominators: np.ndarray) -> float:
    with np.errstate(all="ignore"):
        ratios = numerators / denominators
    return float(np.median(ratios[np.isfinite(ratios)])) if np.isfinite(ratios).any() else 0.0


def _infer_row_count(expected: np.ndarray, actual: np.ndarray) -> list[Mutation]:
    """Take a large integer factor for a row count, since a Python function hides its data."""
    ratio = _compute_median_ratio(actual, expected)
    row_count = round(max(ratio, 1 / ratio)) if ratio > 1e-9 else 0
    if row_count < _MIN_INFERRED_ROW_COUNT:
        return []
    cause = "large: a sum in place of a mean" if ratio > 1 else "small: a mean in place of a sum"
    clause = f"the gradient is {row_count:,} times too {cause}, if the data has that many rows"
    factor = row_count if ratio > 1 else 1 / row_count
    return [Mutation((Finding(Mistake.SUM_NOT_MEAN, clause),), factor)]


def _fit_penalty(points: np.ndarray, expected: np.ndarray, sample: _Sample) -> np.ndarray:
    """Return c for each component whose error is c·x, as an omitted L2 term gives; otherwise 0."""
    with np.errstate(all="ignore"):
        residuals = expected - sample.values
        coefficients = np.array(list(map(_compute_median_ratio, residuals.T, points.T)))
        terms = coefficients * points
        is_proportional = (np.abs(residuals - terms) <= 0.1 * np.abs(terms)).mean(axis=0) >= 0.75
        exceeds_rounding = (np.abs(terms) > _FLOAT32_EPSILON * np.abs(expected)).mean(
            axis=0
        ) >= 0.25
    return np.where(is_proportional & exceeds_rounding, coefficients, 0.0)


def _explain_by_residual(
    assignment: Assignment, points: np.ndarray, expected: np.ndarray, sample: _Sample
) -> CheckResult:
    """Grade a gradient that matches no mutation, by the form of each component's error."""
    variables, sign = assignment.problem.variables, assignment.problem.sign
    ratios = np.array(list(map(_compute_median_ratio, sample.values.T, expected.T)))
    is_correct = sample.match_components(expected)
    is_scaled = sample.match_components(expected * ratios) & (ratios != 0) & ~is_correct
    coefficients = _fit_penalty(points, expected, sample)
    # In a diagonal quadratic every wrong factor has this form, so the components must agree on c.
    if (
        np.isclose(coefficients, coefficients[-1], rtol=0.01, atol=0).sum() < 2
        or not coefficients[-1]
    ):
        coefficients[is_scaled] = 0.0
    mistake, remarks = Mistake.OTHER, ["None of the usual mistakes explains it."]
    if coefficients.any() and sample.match_components(expected - coefficients * points).all():
        j = int(np.flatnonzero(coefficients)[0])
        term = f"{coefficients[j]:.3g}·{variables[j]}"
        if (sign * coefficients >= 0).all():
            mistake = Mistake.MISSING_TERM
            remarks = [f"It looks as if an L2 penalty was left out: {term} is missing."]
        else:
            remarks.append(f"The partial derivative for {variables[j]} needs {term} added to it.")
    else:
        for j in np.flatnonzero((is_correct | is_scaled)[:6]).tolist():
            status = "right" if is_correct[j] else f"{ratios[j]:.6g} times the true one"
            remarks.append(f"The partial derivative for {variables[j]} is {status}.")
    max_steps = min(_MAX_CALLBACK_STEPS, _MAX_CALLBACK_NS / assignment.problem.objective.cost_ns)
    step_count = int(min(assignment.config.iterations, max_steps))
    followed = make_full_batch_assignment(assignment, sample.function)
    explanation = " ".join(
        [_describe_mismatch(variables, points, expected, sample.values), *remarks]
    )
    make_path = followed.make_path_factory(NO_MUTATION, step_count)
    return CheckResult([mistake], explanation, make_path=make_path)


def _describe_mismatch(
    variables: tuple[str, ...], points: np.ndarray, expected: np.ndarray, actual: np.ndarray
) -> str:
    """Quote both gradients at a test point where they differ, by much if there is one."""
    passes = (_is_close(expected, actual, rtol).all(1) for rtol in (_APPROXIMATE_RTOL, _EXACT_RTOL))
    row = next((int(each.argmin()) for each in passes if not each.all()), 0)
    names = variables[0] if len(variables) == 1 else f"({', '.join(variables)})"
    location = f"{names} = " * (len(variables) <= 4) + format_point(points[row])
    return f"At {location} the gradient {format_mismatch(expected[row], actual[row])}."
