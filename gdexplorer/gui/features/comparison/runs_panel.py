"""The Compare panel: the table of runs, and the buttons that add, remove and pin runs."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QHBoxLayout, QMenu, QToolButton, QVBoxLayout, QWidget
from typing_extensions import override

from gdexplorer.analysis.diagnosis.diagnose import Diagnosis, diagnose
from gdexplorer.engine.trajectory import Trajectory
from gdexplorer.gui.features.comparison.path_import import IMPORT_TITLE, prompt_for_path
from gdexplorer.gui.features.comparison.pin import toggle_pin
from gdexplorer.gui.features.comparison.runs_table import RunRow, RunsTable
from gdexplorer.gui.focus import set_keyboard_focus_only
from gdexplorer.gui.model.session import PINNED_STYLE, Session
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.basic import MessageLabel
from gdexplorer.gui.widgets.session_view import SessionView
from gdexplorer.optimizers.registry import INTRODUCTORY_OPTIMIZERS, OPTIMIZERS
from gdexplorer.ranges import MAX_RUNS
from gdexplorer.scene import comparison
from gdexplorer.scene.scene import Scene
from gdexplorer.scene.stream import PinnedRun

_THROTTLE_MS = 80  # the minimum interval between updates of the table during playback
_SINGLE_RUN_HINT = (
    "Add a run to race another optimizer or step size against this one. "
    "Or pin this run, change anything, and compare."
)


class RunsPanel(SessionView):
    """Lists the scene's runs with their losses at the playhead, and edits the set of runs."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.table = RunsTable()
        self.table.run_selected.connect(lambda index: session.set_view(selected=index))
        self.table.visibility_changed.connect(self._set_run_shown)
        self.table.sort_column_changed.connect(self._update_table)
        self.note = MessageLabel("Race note", "muted")
        self._buttons = QWidget()
        self._button_row = QHBoxLayout(self._buttons)
        self._button_row.setContentsMargins(0, 0, 0, 0)
        self.add_button = self._add_button("Add a run", f"Race up to {MAX_RUNS} runs at once")
        self.add_button.setMenu(self._create_add_menu())
        self.add_button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.add_button.setStyleSheet("QToolButton::menu-indicator { image: none; }")
        self._six_button = self._add_button("Race the first six", "A first course's optimizers")
        self._six_button.clicked.connect(self._add_introductory_optimizers)
        self.remove_button = self._add_button("Remove", "Take the selected run out of the race")
        self.remove_button.clicked.connect(self._remove_selected_run)
        self._start_button = self._add_button("Own start", "Start the selected run somewhere else")
        self._start_button.setCheckable(True)
        self._start_button.clicked.connect(self._set_separate_start)
        self._pin_button = self._add_button("Pin", "Keep the selected run in grey, to compare with")
        self._pin_button.clicked.connect(self._toggle_pin)
        self._button_row.addStretch()
        column = QVBoxLayout(self)
        column.setContentsMargins(8, 2, 6, 6)
        column.setSpacing(4)
        column.addWidget(self.table, 1)
        column.addWidget(self.note)
        column.addWidget(self._buttons)

        self._rows: list[tuple[RunRow, Trajectory]] = []
        self._pinned: PinnedRun | None = None
        self._pinned_diagnosis: Diagnosis | None = None
        self._edit_message: tuple[Scene | None, str] = None, ""  # shown until that scene changes
        self._throttle_timer = QTimer(self, singleShot=True, interval=_THROTTLE_MS)
        self._throttle_timer.timeout.connect(self._update_table)
        themes.changed.connect(self._update_table)

    @override
    def show_plan(self) -> None:
        assert self.session.progress
        pinned = self.session.progress.pinned
        if pinned is not self._pinned:
            self._pinned, self._pinned_diagnosis = pinned, None
            if pinned:
                self.session.tasks.submit(
                    "pinned diagnosis",
                    lambda _: diagnose(pinned.run),
                    self._set_pinned_diagnosis,
                )

    @override
    def show_runs(self) -> None:
        session, scene, progress = self.session, self.session.scene, self.session.progress
        assert progress
        hidden = {index for index, run in enumerate(scene.runs) if not run.shown}
        self._rows = []
        for index, (label, run) in enumerate(zip(progress.plan.labels, progress.runs, strict=True)):
            tooltip = f"{label} — an imported path"
            if config := run.config:
                title = config.optimizer_spec.optimizer.title
                tooltip = f"{label} — {title}, step size {config.step_size:g}"
            diagnosis = progress.diagnoses[index] if progress.is_finished else None
            self._add_row(run, RunRow(index, label, tooltip, index not in hidden, diagnosis))
        notes = [self._edit_message[1]] if self._edit_message[0] == scene else []
        if pinned := progress.pinned:
            tooltip = f"Pinned: {comparison.describe_pinned(pinned.plan, session.resolved_scene)}."
            row = RunRow(PINNED_STYLE, "pinned", tooltip, True, self._pinned_diagnosis)
            self._add_row(pinned.run, row)
            notes.append(tooltip)
        is_single_run, has_own_start = len(scene.runs) == 1, scene.selected_run.start is not None
        self.note.setText(" ".join(notes) or _SINGLE_RUN_HINT * is_single_run)

        self._buttons.setVisible("more" not in scene.view.hidden_controls)
        self.add_button.setEnabled(len(scene.runs) < MAX_RUNS)
        self._six_action.setEnabled(bool(comparison.get_missing_introductory_optimizers(scene)))
        self._six_button.setVisible(is_single_run)
        self.remove_button.setVisible(not is_single_run)
        is_movable = scene.selected_run.path is None
        self._start_button.setVisible(is_movable and (has_own_start or not is_single_run))
        self._start_button.setChecked(has_own_start)
        self._pin_button.setText("Unpin" if scene.pinned else "Pin")
        self._pin_button.setAccessibleName(f"{self._pin_button.text()} this run")

    @override
    def show_index(self) -> None:
        if not self.session.playhead.is_playing:
            self._update_table()
        elif not self._throttle_timer.isActive():
            self._throttle_timer.start()

    def _add_row(self, run: Trajectory, row: RunRow) -> None:
        row = replace(row, step_count=run.steps, evaluation_count=run.gradient_evaluations)
        self._rows.append((row, run))

    def _update_table(self) -> None:
        session, playhead = self.session, self.session.playhead
        if not (session.progress and self._rows and self.isVisible()):
            return
        self.table.set_rows(
            [
                replace(
                    row,
                    loss=float(run.losses[min(playhead.index, run.steps)]),
                    is_loss_exact=run.is_loss_exact(playhead.index),
                )
                for row, run in self._rows
            ],
            session.selected_index,
            sign=session.progress.plan.problem.sign,
            is_revealed=session.is_revealed,
            keep_order=playhead.is_playing and self.table.viewport().underMouse(),
        )

    def _set_pinned_diagnosis(self, diagnosis: Diagnosis) -> None:
        self._pinned_diagnosis = diagnosis
        self.refresh()

    def _edit_scene(self, change: Callable[[Scene], Scene], message: str = "") -> None:
        """Apply `change` and show `message`. This panel stays open, whatever the new default."""
        self.session.edit(lambda scene: change(scene).with_view(panel="race"))
        self._edit_message = self.session.scene, message
        self.refresh()

    def _set_run_shown(self, index: int, is_shown: bool) -> None:
        if index < len(self.session.scene.runs):  # a removed run keeps its row until the rerun
            self.session.edit(lambda scene: scene.with_run(index, shown=is_shown))

    def _add_run(self, optimizer: str) -> None:
        self._edit_scene(lambda scene: comparison.add_run(scene, optimizer))

    def _duplicate_selected_run(self) -> None:
        self._edit_scene(
            lambda scene: comparison.duplicate_selected_run(scene, self.session.resolved_scene),
            "The copy is selected. Change a setting to tell the two apart.",
        )

    def _add_introductory_optimizers(self) -> None:
        self._edit_scene(comparison.add_introductory_optimizers)

    def _remove_selected_run(self) -> None:
        scene = self.session.scene
        is_last = scene.selected_index == len(scene.runs) - 1
        message = "The last run, now selected, has taken the removed one's colour and marker."
        self._edit_scene(comparison.remove_selected_run, "" if is_last else message)

    def _set_separate_start(self, is_separate: bool) -> None:
        resolved = self.session.resolved_scene
        self._edit_scene(
            lambda scene: comparison.set_separate_start(scene, resolved, is_separate),
            "Drag the start, or type one: only this run follows." * is_separate,
        )

    def _toggle_pin(self) -> None:
        self._edit_scene(lambda scene: toggle_pin(scene, self.session.resolved_scene))

    def _create_add_menu(self) -> QMenu:
        menu = QMenu(self, toolTipsVisible=True)
        submenu = QMenu("More optimizers", menu, toolTipsVisible=True)
        for name, optimizer in OPTIMIZERS.items():
            parent_menu = menu if name in INTRODUCTORY_OPTIMIZERS else submenu
            action = parent_menu.addAction(optimizer.title)
            action.setToolTip(optimizer.description)
            action.triggered.connect(lambda _=False, name=name: self._add_run(name))
        menu.addMenu(submenu)
        menu.addSeparator()
        menu.addAction("A copy of the selected run").triggered.connect(self._duplicate_selected_run)
        self._six_action = menu.addAction("All of the first six")
        self._six_action.triggered.connect(self._add_introductory_optimizers)
        menu.addSeparator()
        menu.addAction(IMPORT_TITLE).triggered.connect(lambda: prompt_for_path(self, self.session))
        return menu

    def _add_button(self, title: str, tooltip: str) -> QToolButton:
        button = QToolButton()
        button.setText(title)
        button.setAccessibleName(title)
        button.setToolTip(tooltip)
        button.setProperty("chip", True)
        set_keyboard_focus_only(button)
        self._button_row.addWidget(button)
        return button
