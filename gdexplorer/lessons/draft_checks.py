"""Finds every mistake in a draft, and the key that holds it. `load_lesson` stops at the first."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple, TypeVar

from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken
from gdexplorer.errors import InputError
from gdexplorer.formula.typeset import render_svg
from gdexplorer.lessons.challenge import SETTING_LABELS
from gdexplorer.lessons.draft import Draft, Values
from gdexplorer.lessons.file import decode_edited_scene, decode_lesson_record, decode_page
from gdexplorer.lessons.lesson import Page
from gdexplorer.lessons.markup import check_formulas, find_formulas
from gdexplorer.lessons.validation import find_challenge_errors
from gdexplorer.scene.scene import CONTROLS, Scene

_T = TypeVar("_T")

_MARKUP_KEYS = ("say", "ask", "explain", "hint")
_LOCATION_PREFIX = re.compile(r"^(Page \d+: |The challenge: |Goal \d+: )+")
_MINIMAL_PAGE: Values = {"title": ""}
_MINIMAL_CHALLENGE: Values = {
    "title": "",
    "goal": [{"say": "", "outcome": "converged"}],
    "may_change": ["start"],
    "solution": {},
}
_MISSING_KEY_MESSAGES = {
    "title": "Give it a title.",
    "goal": "Add at least one goal.",
    "may_change": "Choose what the student may change.",
    "solution": "Meet the goals in the main window, then use that screen as the solution.",
}


class Location(NamedTuple):
    """A key of a page, or of the header if `page_index` is None, and for a goal its index."""

    page_index: int | None
    key: str
    goal_index: int | None = None


def find_draft_errors(
    draft: Draft, token: CancellationToken = NEVER_CANCELLED
) -> dict[Location, str]:
    """Return a message for each key that is invalid, or that would spoil the lesson in class."""
    errors = {}
    for key, value in draft.header.items():
        document = {"format": 2, "title": "", "page": [_MINIMAL_PAGE], key: value}
        errors[Location(None, key)] = _get_error(decode_lesson_record, document)
    if not str(draft.header.get("title", "")).strip():
        errors[Location(None, "title")] = _MISSING_KEY_MESSAGES["title"]
    if len(draft.pages) == draft.has_challenge:
        errors[Location(None, "page")] = "A lesson needs at least one page."
    for page_index in range(len(draft.pages)):
        token.raise_if_cancelled()
        for key, goal_index, message in _find_page_errors(draft, page_index):
            location = Location(page_index, key, goal_index)
            errors[location] = errors.get(location) or message
    return {location: message for location, message in errors.items() if message}


def decode_page_scene(draft: Draft, page_index: int | None) -> Scene:
    """Return the scene of a page, or the common settings if `page_index` is None."""
    settings = {} if page_index is None else draft.pages[page_index].get("scene", {})
    record = decode_lesson_record(_make_document(draft, {"title": "", "scene": settings}, False))
    return decode_edited_scene(record.page[0].scene, decode_edited_scene(record.scene, Scene()))


def check_text(text: str) -> None:
    """Raise InputError for a formula in `text` that is unclosed or cannot be typeset."""
    check_formulas(text)
    if text.replace(r"\$", "").count("$") % 2:
        raise InputError(r"A formula has no closing $. For a dollar sign, write \$.")
    for formula in find_formulas(text):
        try:
            render_svg(formula)
        except InputError:
            raise InputError(f"The formula “{formula[:60]}” cannot be typeset.") from None


def _find_page_errors(draft: Draft, page_index: int) -> Iterator[tuple[str, int | None, str]]:
    values, is_challenge = draft.pages[page_index], draft.is_challenge(page_index)
    minimal = _MINIMAL_CHALLENGE if is_challenge else _MINIMAL_PAGE
    goals = values.get("goal")
    goals = goals if isinstance(goals, list) else []
    for key in minimal:
        if not values.get(key):
            yield key, None, _MISSING_KEY_MESSAGES[key]
    for key in _MARKUP_KEYS:
        yield key, None, _get_error(check_text, str(values.get(key, "")))
    for index, goal in enumerate(goals):
        if isinstance(goal, dict):
            text = str(goal.get("say", ""))
            yield "goal", index, _get_error(check_text, text) if text else "Describe the goal."

    def decode(changes: Values) -> Page:
        record = decode_lesson_record(_make_document(draft, {**minimal, **changes}, is_challenge))
        page = record.challenge or record.page[0]
        return decode_page(page, decode_edited_scene(record.scene, Scene()))

    with suppress(InputError):
        page = decode(values)
        if page.challenge and values.get("solution") and values.get("may_change"):
            yield from (
                ("solution", None, _capitalize(each)) for each in find_challenge_errors(page)
            )
            yield "controls", None, _describe_missing_control(page)
        return
    scene = {"scene": values.get("scene", {})}
    if message := _get_error(decode, scene):
        yield "scene", None, message
        return
    for key, value in values.items():
        if key == "goal" and goals:
            for index, goal in enumerate(goals):
                yield key, index, _get_error(decode, scene | {key: [goal]})
        else:
            yield key, None, _get_error(decode, scene | {key: value})


def _describe_missing_control(page: Page) -> str:
    """Return a message if the page offers no way to change an editable setting."""
    assert page.challenge
    choices = {
        key for options in page.choices.values() for each in options.values() for key in each
    }
    for key in page.challenge.editable_settings:
        control = key if key in CONTROLS else "function" if key == "data" else "more"
        if key not in {"start", *choices} and control in page.scene.view.hidden_controls:
            title = control.replace("_", " ").capitalize()
            return f"The student needs “{title}” to change {SETTING_LABELS[key]}."
    return ""


def _make_document(draft: Draft, page: Values, is_challenge: bool) -> dict[str, object]:
    document = {"format": draft.header["format"], "title": "", "scene": draft.common_scene}
    return document | (
        {"page": [_MINIMAL_PAGE], "challenge": page} if is_challenge else {"page": [page]}
    )


def _get_error(check: Callable[[_T], object], value: _T) -> str:
    try:
        check(value)
    except InputError as error:
        return _LOCATION_PREFIX.sub("", str(error))
    return ""


def _capitalize(message: str) -> str:
    return message[0].upper() + message[1:]
