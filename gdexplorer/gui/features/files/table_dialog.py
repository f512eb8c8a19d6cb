"""`TableDialog`, which shows how a table was read and previews each column choice."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QHBoxLayout,
    QHeaderView,
    QPushButton,
    QTableView,
    QVBoxLayout,
)
from typing_extensions import override

from gdexplorer.cancellation import CancellationToken
from gdexplorer.data.options import ReadOptions, Resolution, TableFormatError
from gdexplorer.data.table import ColumnErrorKind, Table
from gdexplorer.errors import InputError
from gdexplorer.gui.features.files.column_choice import (
    ColumnChoice,
    FitPreview,
    preview_new_columns,
    preview_new_table,
)
from gdexplorer.gui.features.files.loading import TableImport, import_table
from gdexplorer.gui.features.files.table_form import ColumnForm, ReadOptionsForm
from gdexplorer.gui.features.files.table_preview import TablePreviewModel
from gdexplorer.gui.services import Services
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.basic import MessageLabel, create_button, set_style_property
from gdexplorer.gui.widgets.combo_box import ValueComboBox
from gdexplorer.gui.widgets.fields import Field

_TASK_KEY = "table dialog"
_MAX_LISTED_ERRORS = 2
_MAX_MESSAGE_LENGTH = 600
_MAX_RESIZED_COLUMNS = 40
_CELL_DELAY_MS = 50  # laying out the cells with the rest of the dialog would drop frames


class TableDialog(QDialog):
    """Runs each choice in the window behind it. OK keeps the last as one undo step.

    Parameters
    ----------
    subject
        A `TableImport`, which gets a new scene and can be reread under other options, or the
        `Table` of the current scene.
    """

    def __init__(self, services: Services, subject: TableImport | Table) -> None:
        super().__init__(services.window)
        self.setWindowTitle(f"Choose columns – {subject.name}".replace("[*]", "[*][*]"))
        self.setAccessibleName("Table")
        self._window = services.window
        self._session = session = services.session
        self._import = subject if isinstance(subject, TableImport) else None
        self._table = Table(subject.name, ())
        self._user_choice = ColumnChoice()
        self._resolutions: Sequence[Resolution] = ()
        self._initial_history = session.history.take_snapshot()
        self._initial_ranges = (
            services.workspace.landscape.view_ranges if session.progress else None
        )
        self._initial_playhead = session.playhead.index, session.playhead.is_playing
        self._has_changed_scene = self._is_accept_pending = False
        self._create_widgets()
        self._create_layout()
        if isinstance(subject, TableImport):
            self._options_form.set_options(subject.options)
            self._show_import(subject)
        else:
            self._options_button.hide()
            scene = session.resolved_scene
            choice = ColumnChoice(scene.x, scene.y, scene.positive, session.scene.standardize)
            self._show_table(subject, choice)

    @override
    def done(self, result: int) -> None:
        if result and self._session.tasks.is_busy(_TASK_KEY):
            self._is_accept_pending = True  # accept once the last choice has been previewed
        else:
            self._close_dialog(result)

    def _close_dialog(self, result: int) -> None:
        self._session.tasks.cancel(_TASK_KEY)
        if not result and self._has_changed_scene:
            self._restore_session()
        super().done(result)
        self.deleteLater()

    def _create_widgets(self) -> None:
        self._column_form, self._options_form = ColumnForm(), ReadOptionsForm()
        self._sheet = ValueComboBox("Sheet")
        self._sheet_field = Field("Sheet", self._sheet, inline=True)
        self._model, self._view = TablePreviewModel(), QTableView()
        self._notes = MessageLabel("How it was read", tone="muted")
        self._column_errors = MessageLabel("Unreadable columns", tone="warning")
        self._status = MessageLabel("Rows used")
        self._options_button = create_button("Reading options", style="chip")
        self._options_button.setCheckable(True)
        self._resolution_buttons = [
            create_button("", partial(self._apply_resolution, index)) for index in range(2)
        ]
        self._buttons, roles = QDialogButtonBox(), QDialogButtonBox.ButtonRole
        self._ok_button: QPushButton = self._buttons.addButton("OK", roles.AcceptRole)
        for button in (self._ok_button, self._buttons.addButton("Cancel", roles.RejectRole)):
            button.setAccessibleName(button.text())
        for button in (self._options_button, *self._resolution_buttons):
            button.setAutoDefault(False)
        self._ok_button.setDefault(True)
        for widget in (self._options_form, self._sheet_field, *self._resolution_buttons):
            widget.hide()

        self._buttons.accepted.connect(self.accept)
        self._buttons.rejected.connect(self.reject)
        self._options_button.toggled.connect(self._options_form.setVisible)
        self._options_form.edited.connect(self._reread_table)
        self._sheet.value_selected.connect(self._select_sheet)
        self._column_form.choice_edited.connect(self._handle_choice_edited)

    def _create_layout(self) -> None:
        view, px = self._view, themes.current.px
        view.setAccessibleName("Preview")
        view.setWordWrap(False)
        view.setTabKeyNavigation(False)
        view.setSelectionMode(QTableView.SelectionMode.NoSelection)
        view.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        view.verticalHeader().setDefaultSectionSize(px(24))
        view.horizontalHeader().setMinimumSectionSize(px(84))
        view.horizontalHeader().setResizeContentsPrecision(10)
        self._column_form.setFixedWidth(px(220))
        self._sheet_field.setFixedWidth(px(220))
        table_row, button_row = QHBoxLayout(), QHBoxLayout()
        table_row.setSpacing(14)
        table_row.addWidget(self._column_form)
        table_row.addWidget(view)
        button_row.addWidget(self._options_button)
        button_row.addStretch(1)
        for button in (*self._resolution_buttons, self._buttons):
            button_row.addWidget(button)
        layout = QVBoxLayout(self)
        layout.addWidget(self._sheet_field)
        layout.addLayout(table_row, 1)
        for widget in (self._options_form, self._notes, self._column_errors, self._status):
            layout.addWidget(widget)
        layout.addLayout(button_row)
        self._update_geometry()

    def _apply_resolution(self, index: int) -> None:
        self._options_form.set_options(self._resolutions[index].options)
        self._reread_table()

    def _select_sheet(self) -> None:
        self._options_form.set_options(ReadOptions())  # row numbers refer to the previous sheet
        self._user_choice = ColumnChoice()
        self._reread_table()

    def _reread_table(self) -> None:
        assert self._import
        self._session.tasks.cancel(_TASK_KEY)
        try:
            options = self._options_form.parse_options(self._sheet.value)
        except InputError as error:
            self._show_error(error)
            return
        self._session.tasks.submit(
            _TASK_KEY,
            partial(import_table, self._import.source, options),
            self._show_import,
            self._show_read_error,
            description=f"Reading {self._import.name}…",
        )

    def _show_import(self, table_import: TableImport) -> None:
        result, choice = table_import.result, self._user_choice
        if result.sheets:
            self._sheet.set_options({name: name for name in result.sheets})
            self._sheet.set_value(result.sheet)
            self._sheet_field.setVisible(len(result.sheets) > 1)
        if isinstance(result, TableFormatError):
            self._show_read_error(result)
        else:
            is_applicable = {*choice.x, choice.y} <= set(result.column_names)
            self._show_table(result, choice if is_applicable else ColumnChoice())

    def _show_read_error(self, error: InputError) -> None:
        self._set_table(Table(self._table.name, ()), ColumnChoice())
        self._options_button.setChecked(True)
        self._show_error(error)

    def _show_table(self, table: Table, choice: ColumnChoice) -> None:
        self._set_table(table, choice)
        QTimer.singleShot(_CELL_DELAY_MS, self, self._show_cells)
        self._start_preview(choice)

    def _set_table(self, table: Table, choice: ColumnChoice) -> None:
        self._table = table
        unreadable = (c for c in table.columns if c.error_kind is not ColumnErrorKind.FREE_TEXT)
        errors = [column.error for column in unreadable if column.error]
        if len(errors) > _MAX_LISTED_ERRORS:
            errors[_MAX_LISTED_ERRORS:] = [f"…and {len(errors) - _MAX_LISTED_ERRORS:,} more."]
        self._column_errors.setText(_format_message("\n".join(errors)))
        self._show_choice(choice)
        if self._view.isHidden() == bool(table.columns):
            self._column_form.setVisible(bool(table.columns))
            self._view.setVisible(bool(table.columns))
            QTimer.singleShot(0, self, self._update_geometry)  # once the messages are set

    def _update_geometry(self) -> None:
        """Move to the window's bottom left, which leaves the plots of the preview visible."""
        window, px = self._window, themes.current.px
        width = min(px(760), window.width())
        height = self.heightForWidth(width) if self._view.isHidden() else px(450)
        self.resize(width, min(height, window.height()))
        self.move(window.mapToGlobal(QPoint(12, max(0, window.height() - self.height() - 48))))

    def _show_cells(self) -> None:
        self._view.setModel(self._model)
        for column in range(min(len(self._table.columns), _MAX_RESIZED_COLUMNS)):
            self._view.resizeColumnToContents(column)

    def _show_choice(self, choice: ColumnChoice, preview: FitPreview | None = None) -> None:
        table, plan = self._table, preview.plan if preview else None
        self._column_form.set_choice(table, choice, plan)
        self._model.set_table(table, choice)
        notes = plan.selection.notes if plan and plan.selection else table.notes
        self._notes.setText(_format_message(" ".join([table.format_description, *notes])))

    def _handle_choice_edited(self, choice: ColumnChoice | None) -> None:
        if choice is None:
            self._session.tasks.cancel(_TASK_KEY)
            self._show_error(InputError("Select at least one x column."))
        else:
            self._user_choice = choice
            self._start_preview(choice)

    def _start_preview(self, choice: ColumnChoice) -> None:
        previous, table, is_new = self._initial_history[1], self._table, self._import is not None

        def build_preview(token: CancellationToken) -> FitPreview:
            if is_new:
                return preview_new_table(previous, table, choice, token)
            return preview_new_columns(previous, choice, token)

        def handle_error(error: InputError) -> None:
            self._show_choice(replace(choice, y=choice.y or table.column_names[-1]))
            self._show_error(error)

        self._session.tasks.submit(
            _TASK_KEY, build_preview, self._show_preview, handle_error, description="Fitting…"
        )

    def _show_preview(self, preview: FitPreview) -> None:
        session, selection = self._session, preview.plan.selection
        assert selection
        if preview.scene != session.scene:
            self._has_changed_scene = True
            session.history.restore(self._initial_history)  # all previews are one undo step
            session.load(preview.scene)
        self._show_choice(preview.choice, preview)
        used, dropped = len(selection.row_indexes), selection.dropped_row_count
        text = f"{used:,} row{'s' * (used != 1)} used"
        text += f"; {dropped:,} dropped for a missing value." if dropped else ", none dropped."
        self._set_status(f"{text} {preview.note}".strip(), is_valid=True)
        if self._is_accept_pending:
            self._close_dialog(QDialog.DialogCode.Accepted)

    def _show_error(self, error: InputError) -> None:
        self._is_accept_pending = False
        if isinstance(error, TableFormatError):
            self._set_status(error.problem, is_valid=False, resolutions=error.resolutions)
        else:
            self._set_status(str(error), is_valid=False)

    def _set_status(
        self, text: str, is_valid: bool, resolutions: Sequence[Resolution] = ()
    ) -> None:
        text = _format_message(text)
        self._column_errors.setVisible(self._column_errors.text() not in ("", text))
        self._status.set_tone("plain" if is_valid else "error")
        self._status.setText(text)
        self._ok_button.setEnabled(is_valid)
        set_style_property(self._ok_button, "primary", is_valid)
        self._resolutions = resolutions
        for index, button in enumerate(self._resolution_buttons):
            label = resolutions[index].label if index < len(resolutions) else ""
            button.setText(label)
            button.setAccessibleName(label)
            button.setVisible(bool(label))

    def _restore_session(self) -> None:
        session, (past, scene, future) = self._session, self._initial_history
        index, was_playing = self._initial_playhead
        scene = scene.with_view(ranges=self._initial_ranges)
        session.load(scene, play=False)
        session.history.restore((past, scene, future))

        def restore_playhead() -> None:
            if session.scene is scene:
                session.playhead.seek(index)
                if was_playing:
                    session.playhead.play()

        session.progressed.connect(restore_playhead, Qt.ConnectionType.SingleShotConnection)


def _format_message(text: str) -> str:
    """Truncate `text` and remove hints such as "(--decimal)": the dialog has those controls."""
    return re.sub(r" \(--[a-z-]+\)", "", text).strip()[:_MAX_MESSAGE_LENGTH]
