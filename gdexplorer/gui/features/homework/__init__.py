"""The homework check and assignments, in the window."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from gdexplorer.gui.services import Feature, Menu, Services

if TYPE_CHECKING:
    from gdexplorer.gui.features.homework.assign_dialog import AssignDialog
    from gdexplorer.gui.features.homework.dock import HomeworkDock
    from gdexplorer.gui.features.homework.grade_dialog import GradeDialog


def _install(services: Services) -> None:
    @cache
    def get_dock() -> HomeworkDock:
        # Imported on first use, to keep start-up fast.
        from gdexplorer.gui.features.homework.dock import HomeworkDock

        return HomeworkDock(services)

    @cache
    def get_grade_dialog() -> GradeDialog:
        from gdexplorer.gui.features.homework.grade_dialog import GradeDialog

        dialog = GradeDialog(services)
        dialog.submission_requested.connect(lambda *file: get_dock().show_submission(*file))
        return dialog

    @cache
    def get_assign_dialog() -> AssignDialog:
        from gdexplorer.gui.features.homework.assign_dialog import AssignDialog

        dialog = AssignDialog(services)
        dialog.assigned.connect(lambda directory: get_grade_dialog().set_assignment(directory))
        return dialog

    services.commands.add(Menu.CLASS, "Check homework", lambda: get_dock().open(), "Ctrl+K")
    services.commands.add(
        Menu.CLASS, "Mark a class's files…", lambda: get_dock().open_class_files()
    )
    services.commands.add(Menu.CLASS, "Set an assignment…", lambda: get_assign_dialog().present())
    services.commands.add(Menu.CLASS, "Grade an assignment…", lambda: get_grade_dialog().present())


FEATURE = Feature(install=_install)
