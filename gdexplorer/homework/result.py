"""The result of a check, the names of the mistakes, and the wording that explanations have."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from gdexplorer.cancellation import CancellationToken
from gdexplorer.problems.problem import Problem

_MAX_SHOWN_COORDINATES = 6

PathFactory = Callable[[CancellationToken], np.ndarray]


class Mistake(StrEnum):
    """A kind of mistake. The values are public names, and are reported in this order."""

    SIGN = "sign"
    FACTOR_2 = "factor-2"
    SUM_NOT_MEAN = "sum-not-mean"
    LOG_BASE = "log-base"
    MISSING_TERM = "missing-term"
    ACTIVATION_DERIVATIVE = "activation-derivative"
    SHAPE = "shape"
    SWAPPED = "swapped"
    SEQUENTIAL_UPDATE = "sequential-update"
    ACCUMULATED_GRADIENT = "accumulated-gradient"
    INTEGER_DTYPE = "integer-dtype"
    OVERFLOW = "overflow"
    OFF_BY_ONE = "off-by-one"
    INCOMPLETE = "incomplete"
    STEP_SIZE = "step-size"
    OTHER = "other"

    def __repr__(self) -> str:
        """Show as a plain string, which is how users compare it."""
        return repr(self.value)


@dataclass(frozen=True)
class Finding:
    """A mistake, with a clause that completes the sentence "It looks as if …"."""

    mistake: Mistake
    clause: str


@dataclass(frozen=True, repr=False)
class CheckResult:
    """The grade of one submission. It is true if the submission is correct.

    Attributes
    ----------
    mistakes
        Every mistake that explains the submission; empty if it is correct.
    explanation
        Feedback for the student.
    first_wrong_step
        The first step whose iterate is wrong, if one can be identified. The start is step 0.
    is_readable
        False if the submission could not be parsed or run.
    make_path
        Returns the student's iterates in standardized units. Any thread may call it.
    path_skips_steps
        Whether consecutive rows of that path are more than one step apart.
    partial_credit
        The fraction of the steps that are right, in a table that has a mistake.
    wrong_parameters
        The parameters whose gradient is wrong: a container's arrays, or else the variables.
    parameter_errors
        The relative error of the gradient, for each of the parameters.
    line
        The line of the student's code at which the mistake was found, if one was.
    problem, make_reference_path
        In a check of code, the objective, and the counterpart of `make_path` for the true run.
    """

    mistakes: list[Mistake]
    explanation: str
    first_wrong_step: int | None = None
    is_readable: bool = True
    make_path: PathFactory | None = field(default=None, compare=False)
    path_skips_steps: bool = False
    partial_credit: float = 0.0
    wrong_parameters: list[str] = field(default_factory=list)
    parameter_errors: dict[str, float] = field(default_factory=dict)
    line: int | None = None
    problem: Problem | None = field(default=None, compare=False)
    make_reference_path: PathFactory | None = field(default=None, compare=False)

    @property
    def score(self) -> float:
        """The credit, from 0 to 1. Only a correct submission has 1."""
        return 1.0 if self.correct else self.partial_credit

    @property
    def correct(self) -> bool:
        """Whether no mistake was found."""
        return not self.mistakes

    @property
    def is_unexplained(self) -> bool:
        """Whether something is wrong that no known mistake explains."""
        return Mistake.OTHER in self.mistakes

    @property
    def headline(self) -> str:
        """The grade in a few words."""
        if not self.is_readable:
            return "Could not be checked"
        return "Correct" if self.correct else f"Mistake: {', '.join(self.mistakes)}"

    def __bool__(self) -> bool:
        """Return `correct`."""
        return self.correct

    def __repr__(self) -> str:
        """Return the headline and the wrapped explanation."""
        return f"{self.headline}\n{textwrap.fill(self.explanation, 88)}"


def make_unreadable_result(explanation: str) -> CheckResult:
    """Return the result for a submission that could not be parsed or run."""
    return CheckResult([Mistake.OTHER], explanation, is_readable=False)


def sort_mistakes(mistakes: Iterable[Mistake]) -> list[Mistake]:
    """Return the distinct mistakes in reporting order."""
    return sorted(set(mistakes), key=list(Mistake).index)


def describe_causes(causes: Sequence[Sequence[Finding]]) -> tuple[list[Mistake], str]:
    """Return the mistakes and the explanation for equally good causes, each of 1 or 2 findings."""
    clauses: dict[frozenset[Mistake], str] = {}
    for cause in causes:
        mistakes = frozenset(finding.mistake for finding in cause)
        clauses.setdefault(mistakes, ", and ".join(finding.clause for finding in cause))
    first, *others = clauses.values()
    sentences = [f"It looks as if {first}.", *(f"It fits as well that {each}." for each in others)]
    return sort_mistakes(each for mistakes in clauses for each in mistakes), " ".join(sentences)


def format_point(point: np.ndarray, digits: int = 6) -> str:
    """Format the first few coordinates of `point` to `digits` significant digits."""
    numbers = [f"{value + 0.0:.{digits}g}" for value in point[:_MAX_SHOWN_COORDINATES]]
    text = ", ".join(numbers + ["…"] * (len(point) > _MAX_SHOWN_COORDINATES))
    return text if len(point) == 1 else f"({text})"


def format_mismatch(expected: np.ndarray, actual: np.ndarray) -> str:
    """Return "should be …, but yours is …", with enough digits to distinguish the two points."""
    if not np.isfinite(expected).all():
        return f"should have overflowed or left the domain, but yours is {format_point(actual)}"
    digits = next(
        (d for d in (6, 9, 12) if format_point(expected, d) != format_point(actual, d)), 6
    )
    return (
        f"should be {format_point(expected, digits)}, but yours is {format_point(actual, digits)}"
    )


def format_step_count(step_count: int) -> str:
    """Return "1 step" or "2 steps"."""
    return f"{step_count:,} step{'s' * (step_count != 1)}"
