"""The window's export commands: they take a snapshot, ask for a path, and start the export."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QObject, QStandardPaths
from PySide6.QtWidgets import QFileDialog, QMessageBox

from gdexplorer.cancellation import CancellationToken
from gdexplorer.errors import InputError
from gdexplorer.export.iterates import write_iterates
from gdexplorer.export.output_path import TEXT_SUFFIXES, check_not_source_table, check_output_path
from gdexplorer.export.script import check_scriptable, write_script
from gdexplorer.gui.rendering.progress_row import ProgressRow
from gdexplorer.gui.rendering.replay import Snapshot, select_views
from gdexplorer.gui.rendering.steps import Steps, await_task
from gdexplorer.gui.services import Area, Services
from gdexplorer.gui.tasks.runner import TaskRunner
from gdexplorer.optimizers.formula_rule import FormulaRule
from gdexplorer.scene.defaults import DefaultsPolicy
from gdexplorer.scene.plan import make_plan


class ExportController(QObject):
    """Starts exports, each with its own `ProgressRow`, and cancels them when the window closes."""

    def __init__(self, services: Services, is_landscape_only: Callable[[], bool]) -> None:
        super().__init__(services)
        self._services, self._is_landscape_only = services, is_landscape_only
        documents = QStandardPaths.StandardLocation.DocumentsLocation
        self._output_directory = QStandardPaths.writableLocation(documents)
        services.close_guards.append(self._confirm_close)
        services.closed.connect(self._dismiss_rows)

    def export_figure(self) -> None:
        """Ask for a path, and write the figure at the playhead."""
        self._ask_for_path("a figure", "figure", {"png": "PNG", "svg": "SVG", "pdf": "PDF"})

    def export_animation(self) -> None:
        """Ask for a path, and write the playback of the runs."""
        self._ask_for_path("an animation", "animation", {"gif": "GIF", "webp": "WebP"})

    def export_iterates(self) -> None:
        """Ask for a path, and write the iterates of every run."""
        self._ask_for_path("the iterates", "iterates", {"csv": "CSV"})

    def export_script(self) -> None:
        """Ask for a path, and write a script for the selected run, unless it cannot have one."""
        session = self._services.session
        run = session.scene.selected_run
        try:
            # An optimizer that was chosen automatically is replaced if necessary.
            if session.progress and session.is_current and (run.optimizer or run.path):
                check_scriptable(session.progress.plan, session.selected_index)
        except InputError as error:
            self._start_export(_raise_error(error), "", "")
        else:
            self._ask_for_path("a NumPy script", "descent", {"py": "Python"})

    def copy_figure(self) -> None:
        """Put the figure at the playhead on the clipboard."""
        # Pillow and the SVG and PDF writers load only when needed, so the menu responds at once.
        from gdexplorer.gui.features.export.writers import copy_to_clipboard

        steps = copy_to_clipboard(self.take_snapshot())
        self._start_export(steps, "Copying the figure…", "The figure is on the clipboard.")

    def export_file(self, path: Path, snapshot: Snapshot) -> None:
        """Start writing `snapshot` to `path`, in the format that its suffix names."""
        self._output_directory = str(path.parent)
        steps = _write_file(path, snapshot)
        self._start_export(steps, f"Exporting “{path.name}”…", f"Exported “{path}”.")

    def take_snapshot(self) -> Snapshot:
        """Return what the window shows now."""
        session, workspace = self._services.session, self._services.workspace
        scene, playhead = session.scene, session.playhead
        progress = session.progress if session.is_current else None
        views = {"history": workspace.history, **workspace.get_visible_views()}
        areas = workspace.visible_areas - {Area.OUTCOME}
        if self._is_landscape_only() or not areas:
            areas = frozenset([Area.MAIN])
        return Snapshot(
            scene.with_view(ranges=workspace.landscape.view_ranges) if progress else scene,
            select_views(workspace.views, session.resolved_scene if progress else scene, areas),
            {key: view.get_state() for key, view in views.items()},
            progress if progress and progress.is_finished else None,
            None if playhead.index == playhead.last_index > 0 else playhead.index,
            tuple(session.overlay_tracks),
        )

    def _ask_for_path(self, title: str, stem: str, format_names: dict[str, str]) -> None:
        snapshot = self.take_snapshot()  # playback continues behind the dialog
        filters = {f"{name} (*.{suffix})": suffix for suffix, name in format_names.items()}
        dialog = QFileDialog(self._services.window, f"Export {title}", self._output_directory)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setNameFilters(list(filters))
        dialog.setDefaultSuffix(next(iter(format_names)))
        dialog.selectFile(stem)
        dialog.filterSelected.connect(lambda name: dialog.setDefaultSuffix(filters[name]))
        dialog.fileSelected.connect(lambda name: self.export_file(Path(name), snapshot))
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _start_export(
        self, steps: Steps[str | None], progress_message: str, success_message: str
    ) -> None:
        for row in self._get_rows():
            if not row.is_running:
                row.dismiss()
        row = ProgressRow(steps, progress_message, success_message)
        self._services.workspace.add_status_row(row)

    def _get_rows(self) -> list[ProgressRow]:
        return list(self._services.workspace.findChildren(ProgressRow))

    def _confirm_close(self) -> bool:
        if not any(row.is_running for row in self._get_rows()):
            return True
        buttons, window = QMessageBox.StandardButton, self._services.window
        question = "An export has not finished. Cancel it and close?"
        answer = QMessageBox.question(window, "gdexplorer", question, defaultButton=buttons.No)
        return answer == buttons.Yes

    def _dismiss_rows(self) -> None:
        for row in self._get_rows():
            row.dismiss()


def _raise_error(error: InputError) -> Steps[None]:
    yield 0.0
    raise error


def _write_file(path: Path, snapshot: Snapshot) -> Steps[str | None]:
    check_output_path(path)
    for scene in (snapshot.scene, snapshot.scene.pinned):
        if scene and scene.data is not None and not isinstance(scene.data, str):
            check_not_source_table(path, scene.data.name)
    if path.suffix.lower() not in TEXT_SUFFIXES:
        from gdexplorer.gui.features.export.writers import write_figure  # see copy_figure

        yield from write_figure(path, snapshot)
        return None
    tasks = TaskRunner()
    try:
        return (yield from await_task(tasks, lambda token: _write_text(path, snapshot, token)))
    finally:
        tasks.shutdown()  # waits, so that a cancelled export has removed its temporary file
        tasks.deleteLater()


def _write_text(path: Path, snapshot: Snapshot, token: CancellationToken) -> str | None:
    """Write the iterates or a script. Return a note if the script's optimizer had to change."""
    scene, progress, index = snapshot.scene, snapshot.progress, snapshot.scene.selected_index
    plan = progress.plan if progress else make_plan(scene, DefaultsPolicy.AUTOMATIC, token)
    runs, note = progress.runs if progress else (), None
    if path.suffix.lower() == ".csv":
        write_iterates(path, plan, runs, token)
        return None
    if not isinstance(plan.get_config(index).optimizer_spec.rule, FormulaRule):
        plan, runs = make_plan(scene, DefaultsPolicy.FIRST_ORDER, token), ()
        title = plan.configs[index].optimizer_spec.optimizer.title
        note = f"A script needs a first-order optimizer, so this one uses {title}."
    write_script(path, plan, index, runs[index] if runs else None, token)
    return note
