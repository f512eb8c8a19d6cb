"""The stored form of a lesson. `msgspec.to_builtins` turns a record back into TOML's values."""

from typing import Annotated, ClassVar

from msgspec import Meta, field

from gdexplorer.lessons.challenge import SETTING_LABELS
from gdexplorer.lessons.lesson import PAGE_VIEWS
from gdexplorer.records import Record, restrict_to
from gdexplorer.scene.schema import ControlName, Finite, SceneRecord, migrate_scene_record

MAX_PAGES = 50
MAX_GOALS = 6
MAX_TEXT_LENGTH = 2000
_ITEM_LIMIT = Meta(max_length=30)

Title = Annotated[str, Meta(max_length=80)]
Text = Annotated[str, Meta(max_length=MAX_TEXT_LENGTH)]
Step = Annotated[int, Meta(ge=0, le=10**9, description="must count from 0")]
RunNumber = Annotated[int, Meta(ge=1, description="must count from 1")]
CellEdit = Annotated[dict[str, Finite], _ITEM_LIMIT]  # "row", and a value for each column name
Options = Annotated[dict[str, SceneRecord], _ITEM_LIMIT]
SettingName = Annotated[str, restrict_to(SETTING_LABELS)]


class LessonSceneRecord(SceneRecord):
    """Scene settings, and edits to cells of the scene's table."""

    inherit: bool = True  # whether they override the enclosing scene, or else stand alone
    edit: Annotated[tuple[CellEdit, ...], _ITEM_LIMIT] = ()


class ClaimRecord(Record):
    """The stored `NumericClaim`. A plain string in its position stands for `of` alone."""

    of: Text
    at: Step | None = None
    run: RunNumber = 1
    scene: LessonSceneRecord | None = None


class GoalRecord(Record):
    """The stored `Goal`."""

    error_prefix: ClassVar[str] = "Goal {number}: "
    say: Text
    test: Text = ""
    outcome: Text = ""
    at: Step | None = None
    within: Step | None = None


class BasePageRecord(Record, kw_only=True):
    """The keys that a page and the challenge have in common."""

    title: Title
    scene: LessonSceneRecord | None = None
    say: Text = ""
    explain: Text = ""
    controls: tuple[ControlName, ...] = ()
    show: tuple[Annotated[str, restrict_to(PAGE_VIEWS)], ...] = ()
    choices: Annotated[dict[str, Options], _ITEM_LIMIT] = field(default_factory=dict)
    figures: Annotated[dict[str, Text | ClaimRecord], _ITEM_LIMIT] = field(default_factory=dict)


class PageRecord(BasePageRecord, kw_only=True):
    """The stored `Page`."""

    error_prefix: ClassVar[str] = "Page {number}: "
    ask: Text = ""


class ChallengeRecord(BasePageRecord, kw_only=True):
    """The stored last page, with its `Challenge`."""

    error_prefix: ClassVar[str] = "The challenge: "
    goal: Annotated[tuple[GoalRecord, ...], Meta(min_length=1, max_length=MAX_GOALS)]
    may_change: Annotated[tuple[SettingName, ...], Meta(min_length=1, max_length=30)]
    hint: Text = ""
    solution: LessonSceneRecord


class LessonRecord(Record, kw_only=True):
    """The stored `Lesson`."""

    format: int
    title: Title
    chapter: Title = ""
    summary: Annotated[str, Meta(max_length=200)] = ""
    scene: LessonSceneRecord = field(default_factory=LessonSceneRecord)
    page: Annotated[tuple[PageRecord, ...], Meta(min_length=1, max_length=MAX_PAGES)]
    challenge: ChallengeRecord | None = None


def migrate_lesson_record(record: LessonRecord) -> None:
    """Convert `record` from format 1 to format 2 in place. Mainly its scene settings differ."""
    lesson_is_fit = migrate_scene_record(record.scene)
    pages: list[BasePageRecord | None] = [*record.page, record.challenge]
    for page in filter(None, pages):
        if "network" in page.show:  # a panel in format 1, and now a main view like the landscape
            page.show = tuple(name for name in page.show if name != "landscape")
        is_fit = migrate_scene_record(page.scene, lesson_is_fit) if page.scene else lesson_is_fit
        overlays: list[SceneRecord | None] = [
            *(settings for options in page.choices.values() for settings in options.values()),
            *(claim.scene for claim in page.figures.values() if isinstance(claim, ClaimRecord)),
            page.solution if isinstance(page, ChallengeRecord) else None,
        ]
        for overlay in filter(None, overlays):
            migrate_scene_record(overlay, is_fit)
    record.format = 2
