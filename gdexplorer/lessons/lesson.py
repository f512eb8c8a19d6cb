"""The in-memory types of a lesson. `schema` has their stored form."""

from collections.abc import Mapping
from dataclasses import dataclass

from gdexplorer.scene.scene import MAIN_VIEWS, PANELS, Scene

# What a page may show: a main view, a history chart, and a tab.
# The charts are the members of `Quantity`, in lowercase.
HISTORY_VIEWS = ("loss", "parameters", "gradient_norm", "value_gap", "distance")
PAGE_VIEWS = (*MAIN_VIEWS, *HISTORY_VIEWS, *PANELS)

Settings = Mapping[str, object]  # with a scene file's keys, for `parse_scene_settings`


@dataclass(frozen=True)
class NumericClaim:
    """A number that a page quotes, and the expression that gives it on one run of `scene`.

    A numeric expression is evaluated at `step`, or at the end if that is None. A comparison stands
    for the step from which it holds.
    """

    quoted: str
    expression: str
    step: int | None
    run_index: int
    scene: Scene


@dataclass(frozen=True)
class Goal:
    """A requirement of a challenge: either a `condition` or an `outcome`.

    The condition must hold at `at_step`, or from `within_steps` onward, or else at the end.
    """

    description: str
    condition: str
    outcome: str
    at_step: int | None
    within_steps: int | None


@dataclass(frozen=True)
class Challenge:
    """Goals that the student must meet by changing only `editable_settings`."""

    goals: tuple[Goal, ...]
    editable_settings: tuple[str, ...]
    hint: str
    solution: Scene


@dataclass(frozen=True, eq=False)
class Page:
    """One screen of a lesson.

    `introduction` and `question` are shown before the run, and `explanation` after it or once the
    challenge is passed. `choices` has a drop-down list for each title: settings by option label.
    """

    title: str
    scene: Scene
    introduction: str
    question: str
    explanation: str
    views: tuple[str, ...]
    choices: Mapping[str, Mapping[str, Settings]]
    claims: tuple[NumericClaim, ...]
    challenge: Challenge | None

    @property
    def is_about_one_pass(self) -> bool:
        """Whether the page ends with the computation graph's first backward pass, not the run."""
        return self.scene.view.main == "graph" and self.challenge is None

    @property
    def texts(self) -> list[str]:
        """Every text that the page can show."""
        texts = [self.title, self.introduction, self.question, self.explanation]
        if self.challenge:
            texts += [self.challenge.hint, *(goal.description for goal in self.challenge.goals)]
        return texts


@dataclass(frozen=True, eq=False)
class Lesson:
    """A loaded lesson. `name` is its file's stem, and `source` the file's text."""

    name: str
    title: str
    summary: str
    pages: tuple[Page, ...]
    source: str
