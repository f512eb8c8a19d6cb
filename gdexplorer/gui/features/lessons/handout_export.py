"""The window's command that writes a handout.

The figures are drawn in a helper process, since a printed page needs the light theme at its normal
scale, and the theme is global. The window also stays responsive that way.
"""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from gdexplorer.atomic_file import write_atomically
from gdexplorer.cancellation import CancellationToken
from gdexplorer.errors import InputError
from gdexplorer.gui.features.lessons.handout import render_handout_from_source
from gdexplorer.gui.rendering.progress_row import ProgressRow
from gdexplorer.gui.rendering.steps import Steps, await_task
from gdexplorer.gui.services import Services
from gdexplorer.gui.tasks.runner import TaskRunner
from gdexplorer.helper_process import HelperProcess, HelperProcessError


def prompt_for_handout(
    services: Services,
    parent: QWidget,
    add_row: Callable[[QWidget], object],
    source: str,
    stem: str,
    with_answers: bool,
) -> None:
    """Ask for a path, and write the handout of the lesson whose text is `source`.

    `add_row` receives the widget that shows the progress and the result.
    """

    def start_export(name: str) -> None:
        path = Path(name)
        steps = _write_handout(services, path, source, with_answers)
        row = ProgressRow(steps, f"Exporting “{path.name}”…", f"Exported “{path}”.")
        services.closed.connect(row.dismiss)
        add_row(row)

    dialog = QFileDialog(parent, "Export a handout", "", "PDF (*.pdf)")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix("pdf")
    dialog.selectFile(f"{stem}{'-answers' * with_answers}.pdf")
    dialog.fileSelected.connect(start_export)
    dialog.finished.connect(dialog.deleteLater)
    dialog.open()


def _write_handout(services: Services, path: Path, source: str, with_answers: bool) -> Steps[None]:
    if path.suffix.casefold() != ".pdf":
        raise InputError(f"A handout is a PDF, so end the name “{path.name}” with .pdf.")

    def write_file(token: CancellationToken) -> None:
        arguments = source, services.load_views, with_answers
        try:
            with closing(HelperProcess()) as helper:
                content = helper.call(render_handout_from_source, *arguments, token=token)
        except HelperProcessError as error:
            raise InputError(f"The handout could not be drawn. {error}") from error
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(content)

    tasks = TaskRunner()
    try:
        yield from await_task(tasks, write_file)
    finally:
        tasks.shutdown()
        tasks.deleteLater()
