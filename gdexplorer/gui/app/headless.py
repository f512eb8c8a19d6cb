"""Exports figures, animations and handouts without a window or a display."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QCoreApplication, QEvent, QLoggingCategory
from PySide6.QtWidgets import QApplication

from gdexplorer.atomic_file import write_atomically
from gdexplorer.engine.trajectory import Trajectory
from gdexplorer.export.output_path import ANIMATION_SUFFIXES
from gdexplorer.gui.app.application import get_application
from gdexplorer.gui.app.display import get_display_error
from gdexplorer.gui.app.features import get_views
from gdexplorer.gui.features.export.writers import render_figure, write_figure
from gdexplorer.gui.features.lessons.handout import render_handout
from gdexplorer.gui.features.lessons.page_views import get_history_quantity, get_visible_areas
from gdexplorer.gui.plots.history_chart import HistoryOptions
from gdexplorer.gui.rendering.offscreen import ensure_application
from gdexplorer.gui.rendering.replay import Snapshot, select_views
from gdexplorer.gui.rendering.steps import run_to_completion
from gdexplorer.gui.services import Area
from gdexplorer.lessons.lesson import Lesson, Page
from gdexplorer.scene.plan import make_plan
from gdexplorer.scene.scene import Scene
from gdexplorer.scene.stream import create_final_progress


def export_figure(
    path: Path,
    scene: Scene,
    landscape_only: bool = False,
    dark: bool = False,
    page: Page | None = None,
) -> None:
    """Run `scene`, and write its last step or its playback in the format that `path` names.

    The figure has the views of `page`, if the scene is from a lesson. Otherwise it has the main
    view, the history, and the panel of a fit or of a scene that selects one.
    """
    ensure_application(dark)
    areas = [Area.MAIN, Area.HISTORY, *[Area.PANEL] * bool(scene.is_fit or scene.view.panel)]
    states = {}
    if page:
        areas, states = (
            get_visible_areas(page),
            {"history": HistoryOptions(get_history_quantity(page))},
        )
    # At the end of a run, or with several runs, the gradient's arrow would only cover the paths.
    shows_gradient = path.suffix.lower() in ANIMATION_SUFFIXES and len(scene.runs) == 1
    views = select_views(get_views(), scene, [Area.MAIN] if landscape_only else areas)
    snapshot = Snapshot(scene, views, states, shows_gradient=shows_gradient)
    run_to_completion(write_figure(path, snapshot))


def render_inline_figure(scene: Scene, runs: Sequence[Trajectory], landscape_only: bool) -> bytes:
    """Return the PNG figure of `scene`, in a process that may open a window later.

    `runs`, unless it is empty, has the scene's finished runs, so that they are not run again.
    """
    if QApplication.instance() is None:
        is_offscreen = bool(get_display_error())
        if is_offscreen:
            QLoggingCategory.setFilterRules("*.warning=false")  # Qt warns about the missing desktop
        QApplication(["gdexplorer", *["-platform", "offscreen"] * is_offscreen])
    get_application()
    progress = None
    if runs:
        plan = make_plan(scene)
        runs = [
            plan.imported_runs.get(index) or replace(run, problem=plan.problem)
            for index, run in enumerate(runs)
        ]
        progress = create_final_progress(plan, runs)
    areas = [Area.MAIN, Area.HISTORY, *[Area.PANEL] * (scene.is_fit and len(runs) == 1)]
    views = select_views(get_views(), scene, areas[:1] if landscape_only else areas)
    snapshot = Snapshot(
        scene, views, progress=progress, shows_gradient=False, has_exact_ranges=landscape_only
    )
    try:
        return run_to_completion(render_figure(snapshot, ".png"))
    finally:  # no event loop may ever run to delete the views
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def export_handout(path: Path, lesson: Lesson, with_answers: bool) -> None:
    """Write the PDF handout of `lesson`."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(render_handout(lesson, get_views(), with_answers))
