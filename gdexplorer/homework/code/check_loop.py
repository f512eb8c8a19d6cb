"""The check of a student's descent loop, which is run for several numbers of steps."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gdexplorer.errors import InputError
from gdexplorer.homework.assignment import Assignment
from gdexplorer.homework.code import findings, variants
from gdexplorer.homework.code.outputs import Reader
from gdexplorer.homework.code.program import (
    LOOP,
    Program,
    StudentCodeError,
    describe_output,
    measure_agreement,
)
from gdexplorer.homework.code.signature import Form, Role
from gdexplorer.homework.gradient import GradientFunction, make_full_batch_assignment
from gdexplorer.homework.iterate_table import IterateTable
from gdexplorer.homework.iterates import (
    check_iterate_table,
    check_returned_points,
    interpret_returned_points,
)
from gdexplorer.homework.mutations import NO_MUTATION
from gdexplorer.homework.result import (
    CheckResult,
    Finding,
    Mistake,
    describe_causes,
    sort_mistakes,
)

SHORT_STEP_COUNTS = (1, 2, 3)
_MAX_RESULT_COUNT = 4  # a list of up to this length, for any step count, is several results
_STOPPING_RTOL = 1e-3  # the last step's fraction of the whole decrease, at which a loop may stop
_LOOK_AHEAD = "the gradient taken at the look-ahead point"


@dataclass(frozen=True, eq=False)
class LoopRun:
    """A loop's results for each of `step_counts`, the last of which must succeed."""

    program: Program
    step_counts: tuple[int, ...]
    keeps_integers: bool = False

    @property
    def agreement(self) -> float:
        """The mean of `measure_agreement` over the step counts."""
        return self._best_reading[0]

    @cached_property
    def start(self) -> np.ndarray:
        """The start that the loop was given or, if it has its own, that one."""
        return self._find_start(self._best_reading[1])

    @cached_property
    def table(self) -> IterateTable:
        """The iterates or, if only a final point is returned, those of the short runs too."""
        last = self.step_counts[-1]
        rows = self._readings[self._best_reading[1]]
        # A history is used if it ends at the final point, and so is not, say, one of gradients.
        histories = [
            each[last]
            for each in self._readings.values()
            if len(each[last]) >= last and np.array_equal(each[last][-1], rows[last][-1], True)
        ]
        points = max([rows[last], *histories], key=len)
        has_moved = (points[0] != self.start).any()
        if len(points) > 2 and (points == points[-1]).all() and has_moved:
            raise StudentCodeError(
                "Every iterate that gradient_descent returned is the same point. x is probably "
                "changed in place, so the list holds one array many times: append x.copy()."
            )
        if len(points) > 1:
            return IterateTable(points, is_from_code=True)
        counts = sorted(rows)
        ends = np.array([rows[count][-1] for count in counts])
        if (ends == points).all() and has_moved:  # the loop has its own fixed number of iterations
            return IterateTable(points, np.array([last]))
        return IterateTable(ends, np.array(counts))

    @cached_property
    def _given_start(self) -> np.ndarray:
        assignment = self.program.assignment
        if self.program.functions[LOOP].takes_data:  # the data that it receives is standardized
            return assignment.start
        return assignment.problem.to_original_units(assignment.start)

    def _call(self, step_count: int, step_size: float | None = None) -> object:
        start = self._given_start
        return self.program.call(LOOP, start, step_count, step_size, self.keeps_integers)

    @cached_property
    def _outputs(self) -> dict[int, object]:
        *short_counts, last = self.step_counts
        outputs = {last: self._call(last)}
        for step_count in short_counts:
            with suppress(StudentCodeError):  # `i % (iterations // 10)` fails on a short run
                outputs[step_count] = self._call(step_count)
        return outputs

    @cached_property
    def _unmoved_output(self) -> object:
        """The output with a step size of 0, which shows where a loop with its own start begins."""
        function = self.program.functions[LOOP]
        if function.form is not Form.NONE or not function.has_role(Role.STEP_SIZE):
            return None
        with suppress(StudentCodeError):
            return self._call(self.step_counts[-1], step_size=0.0)
        return None

    def _find_start(self, reader: Reader) -> np.ndarray:
        rows = reader.read_rows(self._unmoved_output)
        is_own = rows is not None and np.isfinite(rows).all()
        return rows[-1] if rows is not None and is_own else self.program.assignment.start

    @cached_property
    def _readings(self) -> dict[Reader, dict[int, np.ndarray]]:
        """The rows that each reader finds, for each step count.

        One output can be ambiguous: after two steps in two variables, a cost history looks like a
        point. So a reader is kept only if it works for every step count.
        """
        outputs, readings = self._outputs, {}
        for reader in self.program.list_readers(LOOP, outputs[self.step_counts[-1]]):
            rows = {
                n: r for n, each in outputs.items() if (r := reader.read_rows(each)) is not None
            }
            lengths = {len(each) for each in rows.values()}
            is_fixed = len(outputs) > 1 and len(lengths) == 1 < max(lengths) <= _MAX_RESULT_COUNT
            is_in_history = len(set(map(reader.count_siblings, outputs.values()))) > 1
            if len(rows) == len(outputs) and not (is_fixed or is_in_history):
                readings[reader] = rows
        if not readings:
            count = self.program.assignment.dimension
            raise StudentCodeError(
                f"gradient_descent returned {describe_output(outputs[self.step_counts[-1]])}. It "
                f"should return the final point ({count} number{'s' * (count > 1)}) or the list of "
                "iterates."
            )
        finals = {reader: rows[self.step_counts[-1]] for reader, rows in readings.items()}
        return {r: rows for r, rows in readings.items() if not self._is_loss(r, finals)} or readings

    @cached_property
    def _best_reading(self) -> tuple[float, Reader]:
        if len(self._readings) == 1 and self.program.assignment.problem.fit is None:
            return 0.0, next(
                iter(self._readings)
            )  # nothing to choose, and the true run may be slow
        scores = []
        for reader, rows in self._readings.items():
            start, counts = self._find_start(reader), sorted(rows)
            assignment = self.program.assignment.with_start(start)
            expected = assignment.compute_points(NO_MUTATION, np.array(counts)) - start
            digits = [
                measure_agreement(rows[count][-1] - start, displacement)
                for count, displacement in zip(counts, expected, strict=True)
            ]
            scores.append((float(np.mean(digits)), reader))
        return max(scores, key=lambda score: score[0])

    def _is_loss(self, reader: Reader, finals: dict[Reader, np.ndarray]) -> bool:
        """Return whether `reader` gives the loss at another's point. In 1-D they look alike."""
        assignment, values = self.program.assignment, finals[reader]
        if assignment.dimension > 1 or np.isclose(values[0], assignment.start).all():
            return False
        points = [point for other, rows in finals.items() if other != reader for point in rows[-2:]]
        pairs = [(values[-1], point) for point in points] + [(values[0], assignment.start)]
        compute_values = self.program.reference.compute_values
        return any(np.isclose(value, compute_values(point), atol=0).all() for value, point in pairs)


def run_loop(program: Program, keeps_integers: bool = False) -> LoopRun:
    """Return the run for the assigned number of steps, with short runs if it takes a count."""
    iterations, takes_count = (
        program.assignment.config.iterations,
        program.functions[LOOP].has_role(Role.COUNT),
    )
    short_counts = [count for count in SHORT_STEP_COUNTS if count < iterations and takes_count]
    return LoopRun(program, (*short_counts, iterations), keeps_integers)


def grade_loop(run: LoopRun, gradient: GradientFunction | None = None) -> CheckResult:
    """Grade a loop against the assigned run, or against the run that follows `gradient`."""
    program, table = run.program, run.table
    assignment = program.assignment.with_start(run.start)
    if gradient:
        assignment = make_full_batch_assignment(assignment, gradient)
    if not _matches(assignment, table):
        for config, description in variants.list_rule_conventions(assignment.config):
            if _matches(variant := replace(assignment, config=config), table):
                return _append_sentence(_grade_table(variant, table), f"It uses {description}.")
        if assignment.problem.fit and assignment.problem.fit.l1:
            variant = make_full_batch_assignment(assignment, assignment.problem.compute_gradients)
            if _matches(variant, table):
                return _append_sentence(_grade_table(variant, table), "It uses the subgradient.")
        if _matches_look_ahead(assignment, table):
            return CheckResult([], f"Every step is right. It uses {_LOOK_AHEAD}.")
    result = _grade_table(assignment, table)
    if not result and (step := _find_convergence_step(assignment, table)):
        explanation = f"Every step is right, and it stops near the minimum after {step:,} steps."
        return CheckResult(
            [], explanation, make_path=assignment.make_path_factory(NO_MUTATION, step)
        )
    if not result.is_unexplained:
        return result
    _check_repeatable(run)
    cause = _find_cause(run, assignment)
    if cause is not None:
        return replace(cause, first_wrong_step=result.first_wrong_step, make_path=result.make_path)
    if hyperparameters := assignment.config.optimizer_spec.hyperparameters:
        values = ",".join(f"{name}={value:g}" for name, value in hyperparameters.items())
        optimizer = f"{assignment.config.optimizer_spec.builtin_name}:{values}"
        return _append_sentence(result, f'It was compared with optimizer="{optimizer}".')
    return result


def check_integer_start(run: LoopRun, result: CheckResult) -> CheckResult:
    """Add to `result` if the user's start has integers, and the loop then gives other points."""
    layout = run.program.convention.user_layout
    if not (layout and layout.has_integers) or run.program.functions[LOOP].form is Form.NONE:
        return result
    location = None
    try:
        points = run_loop(run.program, keeps_integers=True).table.points
        if _are_equal(points, run.table.points):
            return result
        effect = "so values that are stored in it are truncated"
    except StudentCodeError as failure:
        location = failure.location
        effect = f"and the loop fails on {location or 'it'}: it cannot hold floats"
    if not _are_equal(run_loop(run.program).table.points, run.table.points):
        return result  # a loop with its own randomness differs between any two calls
    remainder = "it is right." if result.correct else f"it is still wrong. {result.explanation}"
    return replace(
        result,
        mistakes=sort_mistakes([*result.mistakes, Mistake.INTEGER_DTYPE]),
        explanation=f"The start is an array of integers, {effect}. Convert the start first: "
        f"x = np.array(initialization, dtype=float). From a float start {remainder}",
        line=location.line if location else result.line,
    )


def _are_equal(first: np.ndarray, second: np.ndarray) -> bool:
    return first.shape == second.shape and np.allclose(first, second, 1e-9, 0, equal_nan=True)


def _check_repeatable(run: LoopRun) -> None:
    """Raise InputError if the loop draws a start that the check can neither set nor find."""
    is_own_start = run.program.functions[LOOP].form is Form.NONE
    if is_own_start and not np.allclose(run_loop(run.program).start, run.start):
        raise InputError(
            "gradient_descent draws a different start at each call, so it cannot be compared with "
            "a true run. Seed its generator, or give it an argument for the start.",
            LOOP,
        )


def _grade_table(assignment: Assignment, table: IterateTable) -> CheckResult:
    if table.steps is None:
        return check_iterate_table(assignment, table)
    return check_returned_points(assignment, table.points, table.steps)


def _get_steps(assignment: Assignment, table: IterateTable) -> np.ndarray:
    """Return each row's step, taking a history to begin with the start if its first row is that."""
    if table.steps is not None:
        return table.steps
    return np.arange(len(table.points)) + (
        not np.allclose(table.points[0], assignment.start, 1e-7, 0)
    )


def _matches(assignment: Assignment, table: IterateTable) -> bool:
    interpretation = interpret_returned_points(table.points, _get_steps(assignment, table))
    return interpretation.matches(assignment, NO_MUTATION)


def _find_convergence_step(assignment: Assignment, table: IterateTable) -> int | None:
    """Return the step at which a correct loop ended by a stopping test of its own, if it did."""
    steps, iterations = _get_steps(assignment, table), assignment.config.iterations
    if len(steps) < 2 or not _matches(assignment, IterateTable(table.points[:-1], steps[:-1])):
        return None
    path = assignment.compute_path(NO_MUTATION, iterations)
    step = int(np.nan_to_num(np.linalg.norm(path - table.points[-1], axis=1), nan=np.inf).argmin())
    if not (steps[-2] < step < iterations - 1):
        return None
    first, before, after = assignment.problem.compute_values(path[[0, step - 1, step]])
    is_flat = abs(before - after) <= _STOPPING_RTOL * (first - after)
    is_exact = _matches(assignment, IterateTable(table.points[-1:], np.array([step])))
    return step if is_flat and is_exact else None


def _matches_look_ahead(assignment: Assignment, table: IterateTable) -> bool:
    """Match Nesterov's own form, whose iterates are a plain step from each of the engine's."""
    config, steps = assignment.config, _get_steps(assignment, table)
    if config.optimizer_spec.builtin_name != "nesterov" or steps[-1] != config.iterations:
        return False
    previous = assignment.compute_points(NO_MUTATION, steps[steps > 0] - 1)
    expected = previous - config.step_size * assignment.problem.compute_gradients(previous)
    return np.allclose(table.points[steps > 0], expected, 1e-5, 1e-6 * np.abs(expected).max())


def _find_cause(run: LoopRun, assignment: Assignment) -> CheckResult | None:
    """Look for the mistakes that only code can make, in a loop that is wrong."""
    program, points = run.program, run.table.points
    observation = program.observe(LOOP, assignment.start, assignment.config.iterations)
    if (result := findings.explain_broadcast(observation)) is not None:
        return result
    if (result := findings.explain_truncation(observation, points)) is not None:
        return result
    for variant, finding in _list_variants(run, assignment):
        if not _matches(variant, run.table):
            continue
        if finding.mistake is Mistake.ACCUMULATED_GRADIENT:
            return findings.explain_accumulation(observation, finding.clause)
        return CheckResult(*describe_causes([[finding]]))
    if np.isfinite(points).all():
        return None
    is_first_step = not np.isfinite(points[_get_steps(assignment, run.table) <= 1]).all()
    divisions = [
        location for kind, location in observation.float_errors if kind == "divide by zero"
    ]
    if is_first_step and divisions and "beta2" in assignment.config.optimizer_spec.hyperparameters:
        explanation = (
            f"The first step divides by zero on {divisions[0]}. In the bias correction 1 − βᵗ, t "
            "must start at 1, not at 0."
        )
        return findings.make_result(Mistake.OFF_BY_ONE, explanation, divisions[0])
    return findings.explain_overflow(observation)


def _list_variants(run: LoopRun, assignment: Assignment) -> Iterator[tuple[Assignment, Finding]]:
    config, problem = assignment.config, assignment.problem
    for variant, finding in variants.list_rule_mistakes(config):
        yield replace(assignment, config=variant), finding

    def compute_gradient(point: np.ndarray) -> np.ndarray:
        return np.asarray(problem.sign * problem.compute_gradients(point))

    biases = variants.find_bias_indices(run.program, run.program.convention.get_layout(Form.WHOLE))
    gradients = list(variants.list_bias_mistakes(compute_gradient, biases))
    gradients += variants.list_model_mistakes(problem.fit)
    if assignment.is_plain_descent:
        step_size = problem.sign * config.step_size
        gradients += variants.list_block_updates(compute_gradient, biases, step_size)
    for gradient, finding in gradients:
        yield make_full_batch_assignment(assignment, gradient), finding


def _append_sentence(result: CheckResult, sentence: str) -> CheckResult:
    return replace(result, explanation=f"{result.explanation} {sentence}")
