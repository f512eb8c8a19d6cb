"""The command that adds a table of iterates to the race."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QFileDialog, QWidget

from gdexplorer.cancellation import CancellationToken
from gdexplorer.gui.model.session import Session
from gdexplorer.gui.widgets.message_boxes import show_message

if TYPE_CHECKING:
    from gdexplorer.engine.imported_path import ImportedPath
    from gdexplorer.scene.plan import Plan

IMPORT_TITLE = "Import a table of iterates…"


def prompt_for_path(parent: QWidget, session: Session) -> None:
    """Ask for a file, read it in the background, and add its iterates as a run."""
    name_filter = "Tables (*.csv *.tsv *.txt *.dat *.xlsx *.ods);;All files (*)"
    name = QFileDialog.getOpenFileName(parent, "Import a table of iterates", "", name_filter)[0]
    if not (name and session.progress):
        return

    def add_path(path: ImportedPath) -> None:
        from gdexplorer.scene.comparison import add_imported_path  # deferred for a fast start-up

        session.edit(lambda scene: add_imported_path(scene, path).with_view(panel="race"))

    session.tasks.submit(
        "import path",
        partial(_read_path, Path(name), session.progress.plan, session.selected_index),
        add_path,
        lambda error: show_message(parent, "Not imported", str(error)),
        description=f"Reading {Path(name).name}…",
    )


def _read_path(file: Path, plan: Plan, index: int, token: CancellationToken) -> ImportedPath:
    """Read the table as a student's is read. Run `index` helps to identify unnamed columns."""
    from gdexplorer.engine.imported_path import ImportedPath  # deferred for a fast start-up
    from gdexplorer.homework.assignment import Assignment
    from gdexplorer.homework.iterate_table import read_iterate_file

    assignment = Assignment(plan.problem, plan.starts[index], plan.configs[index], token=token)
    table = read_iterate_file(assignment, file)
    skips_steps = table.steps is not None and (table.steps[1:] - table.steps[:-1] > 1).any()
    name = f"{file.stem[:40]} (some steps)" if skips_steps else file.stem
    return ImportedPath.from_points(name, table.points)
