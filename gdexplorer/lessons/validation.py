"""Validation of a lesson against the engine: every number that it quotes, and its challenge."""

import math
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import cache

from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken
from gdexplorer.engine.trajectory import Trajectory
from gdexplorer.lessons.challenge import run_challenge
from gdexplorer.lessons.lesson import Lesson, NumericClaim, Page
from gdexplorer.lessons.quantities import evaluate_quantity, find_first_lasting_step, is_comparison
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.landscapes import LANDSCAPES
from gdexplorer.scene.plan import make_plan
from gdexplorer.scene.scene import Scene

_NUMBER_WORDS = (
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
)
_POWER_OF_TEN = re.compile(r"(?:([0-9.]+)\s*\\times\s*)?\b10\^\{(-?[0-9]+)\}")
_NOTATION = re.compile(r"[_^](\{[^{}]*\}|[0-9])|\\frac\{1\}")  # θ_0, x^2 and 1/m are not claims
_NUMERAL = re.compile(r"(?<![\w.])-?[0-9]+(?:,[0-9]{3}\b)*(?:\.[0-9]+)?(?:e-?[0-9]{1,3}\b)?")


def validate_lesson(lesson: Lesson, token: CancellationToken = NEVER_CANCELLED) -> list[str]:
    """Return a message for each false or unchecked number, and for each flaw in the challenge."""

    @cache
    def compute_trajectory(scene: Scene, run_index: int) -> Trajectory:
        descent = make_plan(scene).create_descent(run_index)
        while not descent.is_finished:
            token.raise_if_cancelled()
            descent.advance_for(0.02)
        return descent.get_trajectory()

    return [
        f"Page {number}: {error}"
        for number, page in enumerate(lesson.pages, start=1)
        for error in (*_find_number_errors(page, compute_trajectory), *find_challenge_errors(page))
    ]


def extract_numbers(text: str) -> set[Decimal]:
    """Return the values of numerals, of LaTeX powers of ten, and of the words three to twelve."""
    text = _POWER_OF_TEN.sub(lambda match: f"{match[1] or 1}e{match[2]}", text.replace("−", "-"))
    numerals = _NUMERAL.findall(_NOTATION.sub(" ", text))
    words = set(re.findall("[a-z]+", text.casefold()))
    return {Decimal(numeral.replace(",", "")) for numeral in numerals} | {
        Decimal(value) for value, word in enumerate(_NUMBER_WORDS, start=3) if word in words
    }


def _find_number_errors(
    page: Page, compute_trajectory: Callable[[Scene, int], Trajectory]
) -> Iterator[str]:
    quoted = extract_numbers("\n".join(page.texts))
    for claim in page.claims:
        value = _measure_claim(claim, compute_trajectory(claim.scene, claim.run_index))
        if not _rounds_to(value, Decimal(claim.quoted)):
            yield f"it quotes {claim.quoted}, but the run gives {value:.7g}."
        if Decimal(claim.quoted) not in quoted:
            yield f"{claim.quoted} is among the figures, but not in the text."
    checked = {Decimal(claim.quoted) for claim in page.claims} | _extract_setting_numbers(page)
    for number in sorted(quoted - checked):
        yield f"it quotes {number}, which is neither in the set-up nor among the figures."


def _measure_claim(claim: NumericClaim, trajectory: Trajectory) -> float:
    if not is_comparison(claim.expression):
        return evaluate_quantity(trajectory, claim.expression, claim.step)
    step = find_first_lasting_step(trajectory, claim.expression)
    return math.nan if step is None else step


def _rounds_to(value: float, quoted: Decimal) -> bool:
    """Compare to the digits of `quoted`. An integer is held to 5%, so 0.4 does not pass for 0."""
    exponent = int(quoted.as_tuple().exponent)
    tolerance = float(Decimal("0.5000001").scaleb(exponent))
    if exponent == 0:
        tolerance = min(tolerance, max(abs(float(quoted)), 0.02) / 20)
    return abs(value - float(quoted)) <= tolerance


def _extract_setting_numbers(page: Page) -> set[Decimal]:
    """Return the numbers in the page's own settings, which its text may quote without a claim."""
    settings: list[object] = []
    for scene in (page.scene, *([page.challenge.solution] if page.challenge else [])):
        plan = make_plan(scene)
        if isinstance(plan.problem, Fit):
            settings += [plan.problem.loss.formula, plan.problem.model.hidden, scene.init]
        else:
            landscape = LANDSCAPES.get(str(scene.function))
            settings.append(landscape.formula if landscape else scene.function)
        settings += [plan.resolved.iterations, scene.start, scene.bounds, scene.clip_norm]
        settings += [scene.rows, scene.early_stopping, scene.l1 or None, scene.l2 or None]
        settings += [scene.degree] * (scene.degree > 1)
        for run in plan.resolved.runs:
            settings += [run.step_size, run.optimizer, run.schedule, run.batch_size, run.start]
    for claim in page.claims:  # in "under 0.01 after 52 steps", one claim checks both numbers
        settings += [run.step_size for run in claim.scene.runs]
        settings += [claim.expression] * is_comparison(claim.expression)
    for goal in page.challenge.goals if page.challenge else ():
        settings += [goal.condition, goal.at_step, goal.within_steps]
    return extract_numbers(" ".join(map(str, settings)).replace("^", " "))


def find_challenge_errors(page: Page) -> Iterator[str]:
    """Yield a message if the challenge is won at once, or its solution does not win it."""
    if challenge := page.challenge:
        if run_challenge(challenge, page.scene, page.scene).is_passed:
            yield "the challenge is won without changing anything."
        result = run_challenge(challenge, page.scene, challenge.solution)
        if not result.is_passed:
            yield f"the solution does not win. {result.violation}".strip()
