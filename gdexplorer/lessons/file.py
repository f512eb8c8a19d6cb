"""Loading `.gdlesson` files, which are TOML. `schema` defines their keys."""

import math
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import msgspec

from gdexplorer.analysis.diagnosis.outcome import OUTCOME_TITLES
from gdexplorer.atomic_file import write_atomically
from gdexplorer.errors import InputError, make_unknown_name_error
from gdexplorer.lessons.lesson import Challenge, Goal, Lesson, NumericClaim, Page
from gdexplorer.lessons.markup import check_formulas
from gdexplorer.lessons.quantities import evaluate_condition, find_first_lasting_step
from gdexplorer.lessons.schema import (
    BasePageRecord,
    ChallengeRecord,
    ClaimRecord,
    GoalRecord,
    LessonRecord,
    LessonSceneRecord,
    PageRecord,
    migrate_lesson_record,
)
from gdexplorer.records import decode_record, read_format_version
from gdexplorer.scene.plan import make_plan
from gdexplorer.scene.scene import CONTROLS, MAIN_VIEWS, PANELS, Scene
from gdexplorer.scene.schema import decode_scene

FORMAT_VERSION = 2
MAX_FILE_BYTES = 10**6
_MAX_LINE_LENGTH = 10_000  # tomllib takes quadratic time on a very long dotted key
_QUOTED_NUMBER = re.compile(r"-?[0-9]{1,20}(\.[0-9]{1,20})?(e-?[0-9]{1,3})?")


def load_lesson(path: str | Path) -> Lesson:
    """Read a lesson of any released format, or raise InputError naming the page and the cause.

    Every page is planned here, so that an error shows on opening and not in front of a class.
    """
    return parse_lesson(read_lesson_source(Path(path)), Path(path).name)


def parse_lesson(source: str, file_name: str) -> Lesson:
    """Return the lesson whose TOML text is `source`, as `load_lesson` does for a file."""
    document = parse_lesson_toml(source, file_name)
    with _prefix_errors(f"The lesson “{file_name}” has a mistake. "):
        return _decode_lesson(decode_lesson_record(document), Path(file_name).stem, source)


def save_lesson_source(source: str, path: str | Path) -> None:
    """Write a lesson's TOML text atomically, or raise InputError if it could not be read back."""
    parse_lesson_toml(source, Path(path).name)
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(source, encoding="utf-8", newline="")


def read_lesson_source(path: Path) -> str:
    """Return the text of the lesson file at `path`."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        _check_size(content, path.name)
        return content.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"Could not read “{path}”: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"“{path.name}” is not a lesson, or is not saved as UTF-8.") from None


def parse_lesson_toml(source: str, file_name: str) -> dict[str, object]:
    """Return the parsed `source`, whose size and format number are all that is validated."""
    _check_size(source.encode(errors="replace"), file_name)
    try:
        document = tomllib.loads(source)
    except (ValueError, RecursionError) as error:
        hint = " Put text with backslashes in 'single quotes'." * ("Unescaped" in str(error))
        raise InputError(f"“{file_name}” is damaged or not a lesson. {error}.{hint}") from None
    read_format_version(document, FORMAT_VERSION, file_name, "lesson")
    return document


def decode_lesson_record(document: dict[str, object]) -> LessonRecord:
    """Validate a parsed lesson against the schema, and migrate it to the current format."""
    try:
        record = decode_record(_restore_missing_cells(document), LessonRecord)
    except RecursionError:
        raise InputError("The settings are nested too deeply.") from None
    if record.format == 1:
        migrate_lesson_record(record)
    return record


def _restore_missing_cells(value: object, key: str = "") -> object:
    """Replace nan with None in the `values` of a table's columns, since TOML has no null."""
    if isinstance(value, dict):
        return {name: _restore_missing_cells(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_restore_missing_cells(item, key) for item in value]
    return None if key == "values" and isinstance(value, float) and math.isnan(value) else value


def _check_size(content: bytes, file_name: str) -> None:
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"“{file_name}” is past the limit of 1 MB for a lesson.")
    if max(map(len, content.split(b"\n"))) > _MAX_LINE_LENGTH:
        limit = f"{_MAX_LINE_LENGTH:,} characters"
        raise InputError(f"“{file_name}” has a line past the limit of {limit}.")


@contextmanager
def _prefix_errors(prefix: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None


def _decode_lesson(record: LessonRecord, name: str, source: str) -> Lesson:
    base = decode_edited_scene(record.scene, Scene())
    pages = []
    page_records: list[BasePageRecord | None] = [*record.page, record.challenge]
    for number, page_record in enumerate(filter(None, page_records), start=1):
        with _prefix_errors(page_record.error_prefix.format(number=number)):
            pages.append(decode_page(page_record, base))
    title, summary = _decode_text(record.title), _decode_text(record.summary)
    return Lesson(name, title, summary, tuple(pages), source)


def _decode_text(text: str) -> str:
    check_formulas(text)
    return text.strip()


def decode_edited_scene(record: LessonSceneRecord | None, base: Scene) -> Scene:
    """Return `base` with the settings and the cell edits of `record`."""
    if record is None:
        return base
    scene = decode_scene(record, base if record.inherit else None)
    for edit in record.edit:
        if not scene.is_fit:
            raise InputError("“edit” changes a table, and this scene has none.")
        plan = make_plan(scene)
        cells = dict(edit)
        row = cells.pop("row", 0.0)
        if plan.table is None or not (row.is_integer() and 1 <= row <= plan.table.row_count):
            raise InputError("Each “edit” needs a “row” of the table, counted from 1.")
        # An edited table is no longer the bundled set, so it takes the resolved columns and loss.
        unresolved = {name: getattr(scene, name) for name in ("start", "runs", "standardize")}
        scene = replace(
            plan.resolved, data=plan.table.with_cells(int(row) - 1, cells), **unresolved
        )
    return scene


def decode_page(record: BasePageRecord, base: Scene) -> Page:
    """Return the page of `record`, in a lesson whose common settings are `base`."""
    scene = decode_edited_scene(record.scene, base)
    make_plan(scene)
    views = record.show or ("landscape",)
    scene = scene.with_view(
        hidden_controls=tuple(name for name in CONTROLS if name not in record.controls),
        main=next((name for name in views if name in MAIN_VIEWS), None),
        panel=next((name for name in views if name in PANELS), None),
    )
    for options in record.choices.values():
        for settings in options.values():
            decode_scene(settings, scene)
    return Page(
        title=_decode_text(record.title),
        scene=scene,
        introduction=_decode_text(record.say),
        question=_decode_text(record.ask) if isinstance(record, PageRecord) else "",
        explanation=_decode_text(record.explain),
        views=views,
        choices=msgspec.to_builtins(record.choices),
        claims=tuple(_decode_claim(*item, scene) for item in record.figures.items()),
        challenge=_decode_challenge(record, scene) if isinstance(record, ChallengeRecord) else None,
    )


def _decode_claim(quoted: str, record: str | ClaimRecord, base: Scene) -> NumericClaim:
    if not _QUOTED_NUMBER.fullmatch(quoted):
        raise InputError(f'“{quoted[:40]}” must be a number in quotes, such as "0.25".')
    if isinstance(record, str):
        record = ClaimRecord(of=record)
    scene = decode_edited_scene(record.scene, base)
    if record.run > len(scene.runs):
        raise InputError(f"The figure {quoted} is of run {record.run}, and there is no such run.")
    return NumericClaim(quoted, record.of.strip(), record.at, record.run - 1, scene)


def _decode_challenge(record: ChallengeRecord, scene: Scene) -> Challenge:
    goals = tuple(map(_decode_goal, record.goal))
    # Evaluating each condition on a one-step run finds a misspelt name now.
    trial = make_plan(replace(scene, iterations=1)).create_descent(scene.selected_index)
    trajectory = trial.compute_trajectory()
    for goal in goals:
        if goal.condition:
            evaluate = evaluate_condition if goal.within_steps is None else find_first_lasting_step
            evaluate(trajectory, goal.condition)
    solution = decode_edited_scene(record.solution, scene)
    make_plan(solution)
    return Challenge(goals, record.may_change, _decode_text(record.hint), solution)


def _decode_goal(record: GoalRecord) -> Goal:
    condition, outcome = record.test.strip(), record.outcome.strip()
    if bool(condition) == bool(outcome):
        raise InputError("A goal needs either a “test” or an “outcome”.")
    if outcome and outcome not in OUTCOME_TITLES:
        raise make_unknown_name_error("outcome", outcome[:40], OUTCOME_TITLES)
    if bool(outcome) + (record.at is not None) + (record.within is not None) > 1:
        raise InputError("A goal can have only one of “outcome”, “at” and “within”.")
    return Goal(_decode_text(record.say), condition, outcome, record.at, record.within)
