"""The terms and formatted numbers that the explanations are built from."""

import math
from functools import cached_property

import numpy as np

from gdexplorer.analysis.curvature import compute_norm
from gdexplorer.analysis.diagnosis.conditioning import compare_condition_numbers
from gdexplorer.analysis.diagnosis.domain import find_domain_error
from gdexplorer.analysis.diagnosis.local_analysis import CONVERGENCE_RTOL, LocalAnalysis
from gdexplorer.number_text import format_number

_MAX_COORDINATES = 4
_ZERO_VALUE_RTOL = 1e-15  # of the initial value
_FEW_STEPS = 100  # a run that stops sooner has no use for standardization
_MAX_STEP_ESTIMATE = 1e15
_OPERATION_PHRASES = {"div": "a division by", "pow": "a power of", "sqrt": "the square root of"}


class MessageFields:
    """Phrases for one run: f and x for a function, the loss and θ for a fit.

    The terms are swapped when maximizing. Costly phrases are properties, computed only if used.
    """

    def __init__(self, local: LocalAnalysis) -> None:
        run, problem = local.run, local.problem
        self.local, self.run, self.trajectory = local, run, run.trajectory
        self.objective, self.subject = ("the loss", "The loss") if local.fit else ("f", "f")
        self.variable = "θ" if local.fit else problem.variables[0] if len(run.x) == 1 else "x"
        self.minimum, self.maximum, self.low, self.lower, self.falling, self.uphill = (
            ("maximum", "minimum", "high", "higher", "rising", "downhill")
            if problem.maximize
            else ("minimum", "maximum", "low", "lower", "falling", "uphill")
        )
        self.downhill = "uphill" if problem.maximize else "downhill"
        self.step_count = format_count(run.steps, "step")
        self.step_size = format_number(run.step_size) if run.config else None
        self.steps = f"steps of size {self.step_size}" if run.config else "these steps"
        self.gradient_norm = format_number(run.gradient_norms[-1], 3)
        has_moved = run.has_improved or (run.is_non_finite and self.trajectory.steps)
        self.reached = "reached" if has_moved else "is already at"
        self.duration = f" in {format_count(self.trajectory.steps, 'step')}" if has_moved else ""
        self.is_newton = run.optimizer.needs_nonsingular_hessian

    @property
    def position(self) -> str:
        """The last finite iterate. A coordinate within tolerance of 0 is shown as 0."""
        run = self.run
        is_zero = np.abs(run.x) <= CONVERGENCE_RTOL * np.abs(run.start)
        return self.format_point(np.where(is_zero & (self.local.fit is None), 0.0, run.x))

    @property
    def final_position(self) -> str:
        """The last iterate, even if its value or gradient is not finite."""
        return self.format_point(self.trajectory.points[-1])

    @property
    def value(self) -> str:
        """A clause that states the last finite value."""
        losses = self.trajectory.losses
        value = losses[-1] if np.isfinite(losses[-1]) else losses[self.run.steps]
        if self.local.fit:
            return f"the loss is {format_number(value)}"
        is_zero = 0 < abs(value) < _ZERO_VALUE_RTOL * abs(self.run.initial_value)
        return "f ≈ 0" if is_zero else f"f = {format_number(value)}"

    @property
    def progress(self) -> str:
        """A sentence, without its full stop, that gives the first and last values."""
        first, last = format_distinctly(*self.trajectory.losses[[0, self.run.steps]])
        change = f"stayed at {last}" if first == last else f"went from {first} to {last}"
        return f"In {self.step_count} {self.objective} {change}"

    @property
    def value_range(self) -> str:
        """The range of the values over the second half of the run."""
        values = self.run.problem.sign * self.run.late_window.values
        low, high = format_distinctly(values.min(), values.max())
        return f"{self.objective} " + (f"at {low}" if low == high else f"between {low} and {high}")

    @property
    def ending(self) -> str:
        """The end of a sentence about unbounded change: the overflow, or else `progress`."""
        if self.run.is_non_finite:
            return f", and the numbers overflowed at step {self.trajectory.steps:,}."
        return f". {self.progress}."

    @property
    def accuracy(self) -> str:
        """The training accuracy, with enough digits to tell it from 100%."""
        fraction = self.run.problem.compute_accuracy(self.run.x) or 0.0
        return format_distinctly(100 * fraction, 100, digits=3)[0] + "%"

    @property
    def limit_owner(self) -> str:
        """Whose stability limit is quoted."""
        config = self.run.config
        if config and not self.run.optimizer.is_plain:
            return f"{config.optimizer_spec.builtin_name}'s"
        return "this problem's" if self.run.is_quadratic else "the local"

    @property
    def remaining_steps(self) -> str | None:
        """The steps left on a quadratic, where each error component shrinks geometrically."""
        run, curvature = self.run, self.run.curvature
        is_plain = run.config and run.optimizer.is_plain and run.config.bound_schedule.is_constant
        if not (
            is_plain
            and not run.is_stochastic
            and curvature.is_positive_definite
            and run.is_quadratic
        ):
            return None
        step = self.local.model.newton_step
        tolerance = CONVERGENCE_RTOL * compute_norm(run.displacement + step)
        excess = np.abs(step @ curvature.eigenvectors) / tolerance
        rates = -np.log(np.abs(1 - run.step_size * curvature.eigenvalues))
        count = (np.log(excess) / rates)[excess > 1].max(initial=1)
        return format_number(math.ceil(count), 2) if count < _MAX_STEP_ESTIMATE else None

    @property
    def standardization_hint(self) -> str:
        """A sentence, after a space, that suggests standardization if it would help."""
        run = self.run
        is_fast = run.steps < _FEW_STEPS and run.has_stopped and run.has_improved
        if is_fast or run.optimizer.order == 2:
            return ""
        if not (numbers := compare_condition_numbers(run.problem, run.curvature)):
            return ""
        before, after = (format_number(number, 3) for number in numbers)
        return f" Standardizing would cut the condition number from {before} to {after}."

    @property
    def damping_hint(self) -> str:
        """A sentence, after a space, for a rule that cannot damp its own oscillation."""
        if self.run.optimizer.needs_decay:
            return " This rule's steps do not shrink with the gradient, so it needs a schedule."
        if self.run.hyperparameters.get("momentum") == 1:
            return " With momentum 1, nothing damps the oscillation."
        return ""

    @property
    def undefined_quantity(self) -> str:
        """What is not finite at the last iterate."""
        return "the gradient" if np.isfinite(self.trajectory.losses[-1]) else self.objective

    @cached_property
    def domain_error(self) -> str:
        """A clause, after a colon, that names the undefined operation at the last iterate."""
        error = find_domain_error(self.run.problem, self.trajectory.points[-1])
        if error is None:
            return ""
        operation = _OPERATION_PHRASES.get(error.operation, f"{error.operation} of")
        return f": it needs {operation} {format_number(error.argument)}"

    def format_limit(self, min_ratio: float, max_ratio: float) -> str | None:
        """Return the stability limit, if the step size divided by it is within the two ratios."""
        limit, step_size = self.run.stability_limit, self.run.step_size
        if not limit or not min_ratio < step_size / limit <= max_ratio:
            return None
        return format_distinctly(step_size, limit, digits=3, max_digits=9)[1]

    def format_point(self, point: np.ndarray) -> str:
        """Return `point` in the original units, or a noun phrase if it has many coordinates."""
        problem, fit = self.run.problem, self.local.fit
        if len(point) > _MAX_COORDINATES:
            return "these weights" if fit else "this point"
        numbers = ", ".join(map(format_number, problem.to_original_units(point)))
        if len(point) == 1:
            return f"{problem.variables[0]} = {numbers}"
        return f"θ = ({numbers})" if fit and fit.model.is_linear else f"({numbers})"


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by the singular or plural of `noun`."""
    return f"{count:,} {noun}" + "s" * (count != 1)


def format_distinctly(a: float, b: float, digits: int = 4, max_digits: int = 8) -> tuple[str, str]:
    """Format two numbers, with more than `digits` digits if they would otherwise look equal."""
    for count in range(digits, max_digits + 1):
        if (texts := (format_number(a, count), format_number(b, count)))[0] != texts[1]:
            return texts
    return format_number(a, digits), format_number(b, digits)
