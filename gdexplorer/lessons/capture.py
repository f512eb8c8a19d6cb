"""Turns the scene on screen into the fewest settings that give it again on a lesson's page."""

import hashlib
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace

import msgspec

from gdexplorer.data.table import Table
from gdexplorer.errors import InputError
from gdexplorer.lessons.challenge import find_changed_settings
from gdexplorer.lessons.draft import Draft, Values
from gdexplorer.lessons.draft_checks import decode_page_scene
from gdexplorer.lessons.file import parse_lesson_toml
from gdexplorer.lessons.schema import MAX_PAGES
from gdexplorer.scene.file import parse_scene_settings
from gdexplorer.scene.plan import make_plan
from gdexplorer.scene.scene import CONTROLS, Scene
from gdexplorer.scene.schema import encode_table, make_scene_record

MAX_EMBEDDED_CELLS = 20_000  # a lesson's file is limited to 1 MB
_RANGE_DIGITS = 3  # of an axis's span


def add_page(draft: Draft, page_index: int, scene: Scene, views: list[str]) -> Draft:
    """Insert a page that shows `scene` in `views`, with the controls that the scene shows."""
    if len(draft.pages) - draft.has_challenge >= MAX_PAGES:
        raise InputError(f"A lesson is limited to {MAX_PAGES} pages.")
    values = {"title": "A new page", **_get_screen_values(scene, views)}
    return set_page_scene(draft.with_page(page_index, values), page_index, scene)


def add_challenge(draft: Draft, scene: Scene, views: list[str]) -> Draft:
    """Add a challenge that starts from `scene`. It still needs a solution."""
    goal = {"say": "Make the run converge.", "outcome": "converged"}
    values = {"title": "Your turn", **_get_screen_values(scene, views), "goal": [goal]}
    return set_page_scene(draft.with_challenge(values), len(draft.pages), scene)


def set_page_scene(draft: Draft, page_index: int, scene: Scene) -> Draft:
    """Make `scene` the scene of a page."""
    others = [page for index, page in enumerate(draft.pages) if index != page_index]
    if (
        isinstance(scene.data, Table)
        and not draft.common_scene
        and all(map(_names_problem, others))
    ):
        # The first table is stored once, for all the pages that use it.
        draft = draft.with_common_scene({"data": _encode_embedded_table(scene.data)})
    settings = _encode_overlay(scene, decode_page_scene(draft, None), draft)
    return _check_size(draft.with_values(page_index, {"scene": settings}))


def set_solution(draft: Draft, scene: Scene) -> Draft:
    """Make `scene` the challenge's solution, and let the student change what it changes."""
    page_index = len(draft.pages) - 1
    base, editable = decode_page_scene(draft, page_index), draft.pages[-1].get("may_change")
    scene = replace(scene, view=base.view)
    keys = [*(editable if isinstance(editable, list) else []), *find_changed_settings(base, scene)]
    changes = {
        "may_change": list(dict.fromkeys(keys)),
        "solution": _encode_overlay(scene, base, draft),
    }
    return _check_size(draft.with_values(page_index, changes))


def _get_screen_values(scene: Scene, views: list[str]) -> Values:
    controls = [name for name in CONTROLS if name not in scene.view.hidden_controls]
    return {"show": views, "controls": controls}


def _names_problem(page: Values) -> bool:
    settings = page.get("scene")
    return isinstance(settings, dict) and bool(settings.keys() & {"function", "data"})


def _check_size(draft: Draft) -> Draft:
    parse_lesson_toml(draft.source, "this lesson")
    return draft


def _encode_overlay(scene: Scene, base: Scene, draft: Draft) -> dict[str, object]:
    """Return the settings that turn `base` into `scene`, with automatic choices made explicit."""
    tables: dict[str, object] = {}
    target, base = _replace_tables(_resolve_scene(scene), tables), _replace_tables(base, tables)
    settings = _encode_settings(target)
    target = parse_scene_settings(settings)

    def gives_target(candidate: Mapping[str, object], start: Scene) -> bool:
        try:
            return parse_scene_settings(candidate, start) == target
        except InputError:
            return False

    # TOML has no null, so a page cannot unset what the common settings have set.
    inherits = gives_target(settings, base)
    start = base if inherits else Scene()
    runs = settings["runs"]
    assert isinstance(runs, list)
    shorthand = {key: value for key, value in settings.items() if key != "runs"} | runs[0]
    if gives_target(shorthand, start):
        settings = shorthand
    # Format 1 has other defaults for these, so an older lesson must state them.
    required = ("optimizer", "standardize") if draft.header["format"] == 1 else ()
    for key in [key for key in settings if key not in required]:
        candidate = {name: value for name, value in settings.items() if name != key}
        if gives_target(candidate, start):
            settings = candidate
    return ({} if inherits else {"inherit": False}) | _restore_tables(settings, tables)


def _resolve_scene(scene: Scene) -> Scene:
    """Resolve all but an automatic start, which must follow a student's change of the model."""
    if not isinstance(scene.function, str | None):
        raise InputError("A Python function cannot be saved in a lesson. Type it as a formula.")
    ranges = scene.view.ranges and tuple(map(_round_range, scene.view.ranges))
    view = replace(scene.view, ranges=ranges, main=None, panel=None, hidden_controls=())
    pinned = scene.pinned and _resolve_scene(scene.pinned)
    resolved = make_plan(scene).resolved
    return replace(resolved, start=scene.start, maximize=scene.maximize, view=view, pinned=pinned)


def _round_range(interval: tuple[float, float]) -> tuple[float, float]:
    digits = _RANGE_DIGITS - math.floor(math.log10(interval[1] - interval[0]))
    return round(interval[0], digits), round(interval[1], digits)


def _encode_settings(scene: Scene) -> dict[str, object]:
    """Return every setting that TOML can hold. Those of runs and the view omit their defaults."""
    settings = _to_toml_values(make_scene_record(scene))
    assert isinstance(settings, dict)
    defaults = _to_toml_values(make_scene_record(Scene()))
    assert isinstance(defaults, dict)
    settings["view"] = _drop_defaults(settings["view"], defaults["view"])
    settings["runs"] = [_drop_defaults(run, defaults["runs"][0]) for run in settings["runs"]]
    if scene.is_fit:
        settings = {"data": scene.data} | settings
    if scene.bounds:  # Only the text form can have an open side without null.
        sides = (("" if side is None else repr(side) for side in pair) for pair in scene.bounds)
        settings["bounds"] = ", ".join(map(":".join, sides))
    if scene.pinned:
        settings["pinned"] = _drop_defaults(_encode_settings(scene.pinned), defaults)
    return settings


def _drop_defaults(values: Values, defaults: Values) -> dict[str, object]:
    return {key: value for key, value in values.items() if value != defaults.get(key)}


def _to_toml_values(value: object) -> object:
    """Omit null from tables, and write it as nan in lists."""
    if isinstance(value, msgspec.Struct):
        value = msgspec.to_builtins(value)
    if isinstance(value, dict):
        return {key: _to_toml_values(item) for key, item in value.items() if item is not None}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [math.nan if item is None else _to_toml_values(item) for item in value]
    return value


def _encode_embedded_table(table: Table) -> object:
    if table.row_count * len(table.columns) > MAX_EMBEDDED_CELLS:
        raise InputError(
            f"A lesson holds its own copy of a table, up to {MAX_EMBEDDED_CELLS:,} cells. "
            f"“{table.name}” has {table.row_count * len(table.columns):,}."
        )
    return _to_toml_values(encode_table(table))


def _replace_tables(scene: Scene, tables: dict[str, object]) -> Scene:
    """Replace each table with a hash of its cells, so that scenes compare quickly and by value."""
    data = scene.data
    if isinstance(data, Table):
        encoded = _encode_embedded_table(data)
        data = hashlib.sha256(repr(encoded).encode(errors="replace")).hexdigest()
        tables[data] = encoded
    return replace(scene, data=data, pinned=scene.pinned and _replace_tables(scene.pinned, tables))


def _restore_tables(settings: Values, tables: Values) -> dict[str, object]:
    restored = dict(settings)
    if isinstance(data := settings.get("data"), str):
        restored["data"] = tables.get(data, data)
    if isinstance(pinned := settings.get("pinned"), dict):
        restored["pinned"] = _restore_tables(pinned, tables)
    return restored
