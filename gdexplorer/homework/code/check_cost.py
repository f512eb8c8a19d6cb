"""The check of a student's cost function."""

import math
from collections.abc import Iterator

import numpy as np

from gdexplorer.homework.code import findings
from gdexplorer.homework.code.program import COST, Program
from gdexplorer.homework.code.signature import Form
from gdexplorer.homework.code.variants import clear_entries, find_bias_indices
from gdexplorer.homework.result import (
    CheckResult,
    Finding,
    Mistake,
    describe_causes,
    format_mismatch,
    format_point,
)

_RTOL = 1e-3  # admits float32, and the small constant that courses add inside a logarithm
_MIN_ERROR = 1e-6  # a mistake is named only if the true cost is further off than this
_POINT_MULTIPLES = (1, 3)  # of the distance from the start

_Candidate = tuple[tuple[Finding, ...], np.ndarray]


def check_cost(program: Program) -> CheckResult:
    """Compare the cost with the objective at seeded points, and name the mistake."""
    reference = program.reference
    offsets = reference.points - reference.start
    points = reference.start + np.vstack([multiple * offsets for multiple in _POINT_MULTIPLES])
    points = points[np.isfinite(reference.compute_values(points))]
    expected = reference.compute_values(points)
    actual = np.array([program.evaluate(COST, point)[0] for point in points])

    def measure_error(values: np.ndarray) -> float:
        """Return the relative error, ignoring a few points at which the cost may be clipped."""
        errors = np.abs(actual - values) / (np.abs(values) + 1e-6 * np.abs(values).max())
        return float(np.sort(np.nan_to_num(errors, nan=np.inf))[len(errors) * 3 // 4])

    causes, values = min(_list_candidates(program, points), key=lambda c: measure_error(c[1]))
    # A small omitted penalty is within the tolerance, but its candidate then fits far better.
    is_best = measure_error(expected) <= max(_MIN_ERROR, 10 * measure_error(values))
    if measure_error(expected) <= _RTOL and is_best:
        return CheckResult([], f"It equals the true cost at all {len(points)} points tried.")
    row = int(np.argmax(np.nan_to_num(np.abs(actual - expected), nan=-1)))
    mismatch = format_mismatch(expected[row : row + 1], actual[row : row + 1])
    location = f"At {format_point(points[row], 4)} the cost {mismatch}."
    if measure_error(values) <= _RTOL:
        mistakes, reason = describe_causes([causes])
        return CheckResult(mistakes, f"{location} {reason}")
    observation = program.observe(COST, points[int(np.argmin(np.isfinite(actual)))])
    result = findings.explain_broadcast(observation)
    if result is None and not np.isfinite(actual).all():
        result = findings.explain_overflow(observation)
    if result is None:
        return CheckResult([Mistake.OTHER], f"{location} None of the usual mistakes explains it.")
    return result


def _list_candidates(program: Program, points: np.ndarray) -> Iterator[_Candidate]:
    """Yield the cost at `points` as it should be, and under each mistake."""
    fit, expected = program.assignment.problem.fit, program.reference.compute_values(points)
    biases = find_bias_indices(program, program.convention.get_layout(Form.WHOLE))
    penalty = np.zeros(len(points))
    if fit and fit.l2:
        penalty = fit.l2 * (clear_entries(points, biases) ** 2).sum(axis=1)
    yield (), expected
    for finding, factor in _list_factors(program):
        yield (finding,), factor * expected
        if penalty.any():
            yield (finding,), factor * (expected - penalty) + penalty
    if fit and fit.l2:
        yield (Finding(Mistake.MISSING_TERM, "the L2 penalty was left out"),), expected - penalty
        finding = Finding(Mistake.OTHER, "the bias was penalized too, where only weights should be")
        yield (finding,), expected + fit.l2 * (points[:, biases] ** 2).sum(axis=1)
        for factor, word in ((2, "twice"), (0.5, "half")):
            finding = Finding(Mistake.FACTOR_2, f"the penalty is {word} what it should be")
            yield (finding,), expected + (factor - 1) * penalty
    if biases.size:
        finding = Finding(Mistake.MISSING_TERM, "the bias was left out of the prediction")
        yield (finding,), program.reference.compute_values(clear_entries(points, biases))


def _list_factors(program: Program) -> Iterator[tuple[Finding, float]]:
    fit = program.assignment.problem.fit
    hint = ' (1/m is the loss "mse", and 1/2m is "half-mse")' * bool(
        fit and fit.loss.is_squared_error
    )
    yield Finding(Mistake.SIGN, "the cost has the wrong sign"), -1.0
    for factor, word in ((2.0, "twice"), (0.5, "half")):
        yield Finding(Mistake.FACTOR_2, f"the cost is {word} what it should be{hint}"), factor
    if fit is None:
        return
    summed, averaged = "summed where the loss takes their mean", "averaged where it takes their sum"
    clause = f"the {fit.row_count:,} rows were {averaged if fit.sum else summed}"
    yield Finding(Mistake.SUM_NOT_MEAN, clause), fit.row_count ** (-1 if fit.sum else 1)
    for name, base in (("e", math.e), ("10", 10.0), ("2", 2.0)):
        if fit.loss.log_base not in (None, base):
            finding = Finding(Mistake.LOG_BASE, f"the logarithm was taken in base {name}")
            yield finding, math.log(fit.loss.log_base or base, base)
