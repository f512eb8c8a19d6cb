"""Edits that add and remove the runs of a race, and the description of a pinned run."""

from collections.abc import Callable
from dataclasses import fields, replace

from gdexplorer.engine.imported_path import ImportedPath
from gdexplorer.optimizers.registry import INTRODUCTORY_OPTIMIZERS, PLAIN_DESCENT
from gdexplorer.problems.architecture import format_hidden
from gdexplorer.problems.bounds import format_bounds
from gdexplorer.ranges import MAX_RUNS
from gdexplorer.scene.edits import keep_automatic_choices
from gdexplorer.scene.plan import Plan
from gdexplorer.scene.scene import RunSetup, Scene

_SEPARATELY_DESCRIBED_FIELDS = ("start", "runs", "pinned", "view")
_MAX_VALUE_LENGTH = 60
_FORMATTERS: dict[str, Callable[..., str]] = {"hidden": format_hidden, "bounds": format_bounds}


def add_run(scene: Scene, optimizer: str) -> Scene:
    """Add and select a run. For a fair race it has the selected run's schedule and batch size."""
    template = scene.selected_run
    return _append_run(scene, RunSetup(optimizer, None, template.schedule, template.batch_size))


def add_imported_path(scene: Scene, path: ImportedPath) -> Scene:
    """Add and select a run that shows `path`."""
    return _append_run(scene, RunSetup(path=path))


def duplicate_selected_run(scene: Scene, resolved: Scene) -> Scene:
    """Add and select a copy of the selected run, with its step size made explicit."""
    scene = keep_automatic_choices(scene, resolved)
    shown = resolved.selected_run
    return _append_run(
        scene,
        replace(
            scene.selected_run, optimizer=shown.optimizer, step_size=shown.step_size, shown=True
        ),
    )


def add_introductory_optimizers(scene: Scene) -> Scene:
    """Add the introductory optimizers that are missing from the race, up to the limit on runs."""
    runs = tuple(replace(run, optimizer=run.optimizer or PLAIN_DESCENT) for run in scene.runs)
    race = replace(scene, runs=runs)
    for optimizer in get_missing_introductory_optimizers(scene)[: MAX_RUNS - len(runs)]:
        race = add_run(race, optimizer)
    return replace(race, view=scene.view)


def get_missing_introductory_optimizers(scene: Scene) -> list[str]:
    """Return the names of the introductory optimizers that no run uses."""
    names = {
        (run.optimizer or PLAIN_DESCENT).partition(":")[0] for run in scene.runs if not run.path
    }
    return [optimizer for optimizer in INTRODUCTORY_OPTIMIZERS if optimizer not in names]


def remove_selected_run(scene: Scene) -> Scene:
    """Remove the selected run. The last run takes its index, so the others keep their colors."""
    *runs, last = scene.runs
    if scene.selected_index < len(runs):
        runs[scene.selected_index] = last
    selected = min(scene.selected_index, len(runs) - 1)
    return replace(scene, runs=tuple(runs)).with_view(selected=selected)


def set_separate_start(scene: Scene, resolved: Scene, is_separate: bool) -> Scene:
    """Give the selected run its own copy of the shared start, or make it share again."""
    return scene.with_run(scene.selected_index, start=resolved.start if is_separate else None)


def describe_pinned(pinned: Plan, current: Scene) -> str:
    """List the pinned run's optimizer, its step size, and how it differs from `current`."""
    if pinned.imported_runs:
        return f"the imported path “{pinned.labels[0]}”"
    scene, config, current_run = pinned.resolved, pinned.configs[0], current.selected_run
    parts = [config.optimizer_spec.label, f"step {config.step_size:g}"]
    if config.schedule != current_run.schedule:
        parts.append(f"{config.schedule} schedule")
    if config.batch_size != current_run.batch_size and scene.is_fit:
        parts.append(f"batch {config.batch_size or 'all'}")
    start = scene.selected_run.start or scene.start or ()
    if start != (current_run.start or current.start):
        coordinates = [f"{value:.4g}" for value in start[:3]] + ["…"] * (len(start) > 3)
        parts.append(f"from ({', '.join(coordinates)})")
    for field in fields(Scene):
        value, current_value = getattr(scene, field.name), getattr(current, field.name)
        if field.name in _SEPARATELY_DESCRIBED_FIELDS or value in (None, ()):
            continue
        if value != (bool(current_value) if isinstance(value, bool) else current_value):
            text = _FORMATTERS.get(field.name, _format_value)(value)
            parts.append(f"{field.name} {text[:_MAX_VALUE_LENGTH]}")
    return ", ".join(parts)


def _format_value(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, float):
        return f"{value:g}"
    if isinstance(value, tuple):
        return " and ".join(value)
    return str(value if isinstance(value, str | int) else getattr(value, "name", "as it was"))


def _append_run(scene: Scene, run: RunSetup) -> Scene:
    return replace(scene, runs=(*scene.runs, run)).with_view(selected=len(scene.runs))
