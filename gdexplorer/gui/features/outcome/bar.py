"""The outcome bar."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from html import escape
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QHBoxLayout, QLabel, QSizePolicy
from typing_extensions import override

from gdexplorer.analysis.diagnosis.outcome import Outcome
from gdexplorer.gui.model.session import Session
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.basic import create_button, set_style_property
from gdexplorer.gui.widgets.session_view import SessionView

if TYPE_CHECKING:
    from gdexplorer.scene.fixes import Fix

_TONES = {Outcome.DIVERGED: "error", Outcome.UNDEFINED: "error"}
_MAX_FIXES = 2
_FIX_SEARCH_DELAY_MS = 200  # Keeps the trial runs from slowing a series of edits.
_CANCEL_DELAY_MS = 700  # A shorter run would only make the button flash.


class OutcomeBar(SessionView):
    """Shows the selected run's diagnosis, and a button for each fix that improved a trial run."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.title = QLabel(textFormat=Qt.TextFormat.PlainText)
        self.title.setAccessibleName("Outcome")
        self.title.setProperty("heading", True)
        self.explanation = QLabel(textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        self.explanation.setAccessibleName("Explanation")
        self.explanation.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        row = QHBoxLayout(self)
        row.setContentsMargins(14, 0, 12, 4)
        row.setSpacing(10)
        row.addWidget(self.title)
        row.addWidget(self.explanation, 1)
        self.fix_buttons = [
            create_button("", partial(self._apply_fix, index)) for index in range(_MAX_FIXES)
        ]
        self._cancel_button = create_button("Cancel", session.cancel_run, name="Cancel the run")
        self._rerun_button = create_button("Run to the end", session.run_again)
        for button in (*self.fix_buttons, self._cancel_button, self._rerun_button):
            button.hide()
            row.addWidget(button)
        self._fixes: list[Fix] = []
        self._diagnosis: object = None
        self._is_revealed = False
        self._search_timer = QTimer(self, interval=_FIX_SEARCH_DELAY_MS, singleShot=True)
        self._search_timer.timeout.connect(self._search_for_fixes)
        self._cancel_timer = QTimer(self, interval=_CANCEL_DELAY_MS, singleShot=True)
        self._cancel_timer.timeout.connect(self._offer_cancel)
        session.scene_changed.connect(self._update_cancel_button)
        session.scene_changed.connect(self._cancel_stale_search)
        themes.changed.connect(self._apply_theme)
        self._apply_theme()

    @override
    def show_runs(self) -> None:
        progress = self.session.progress
        assert progress
        diagnosis = (
            progress.diagnoses[self.session.selected_index] if progress.is_finished else None
        )
        if diagnosis is not self._diagnosis or diagnosis is None:
            self._diagnosis, self._fixes = diagnosis, []
            self.session.tasks.cancel("fixes")
            if (
                diagnosis
                and (diagnosis.finding or diagnosis.outcome is not Outcome.CONVERGED)
                and not progress.is_cancelled
            ):
                self._search_timer.start()
        self._rerun_button.setVisible(progress.is_cancelled)
        self._update_cancel_button()
        self._show_outcome()

    @override
    def show_index(self) -> None:
        if self.session.is_revealed != self._is_revealed:
            self._show_outcome()

    def _show_outcome(self) -> None:
        session, progress = self.session, self.session.progress
        assert progress
        self._is_revealed = session.is_revealed
        iterations = progress.plan.resolved.iterations
        if progress.is_cancelled:
            text = f"It stopped after {session.run.steps:,} of {iterations:,} steps."
            self._set_message("Cancelled", "muted", text)
        elif not session.is_revealed:
            self._set_message(
                "Predict", "plain", "Where will it go? Press Play or Step to find out."
            )
        elif progress.is_finished:
            diagnosis = progress.diagnoses[session.selected_index]
            label = progress.plan.labels[session.selected_index]
            text = f"{label}: " * (len(progress.runs) > 1) + diagnosis.explanation
            tone = "good" if diagnosis.is_success else _TONES.get(diagnosis.outcome, "warning")
            self._set_message(diagnosis.title, tone, text)
        elif not all(run.is_finished for run in progress.runs):
            self._set_message(
                "Running", "muted", f"{session.run.steps:,} of {iterations:,} steps so far."
            )
        for index, button in enumerate(self.fix_buttons):
            button.setVisible(session.is_revealed and index < len(self._fixes))

    @property
    def _is_running(self) -> bool:
        session, progress = self.session, self.session.progress
        if progress is None:  # There is no earlier scene to return to.
            return False
        return not (session.is_current and all(run.is_finished for run in progress.runs))

    def _update_cancel_button(self) -> None:
        if not self._is_running:
            self._cancel_timer.stop()
            self._cancel_button.hide()
        elif not self._cancel_timer.isActive() and self._cancel_button.isHidden():
            self._cancel_timer.start()

    def _offer_cancel(self) -> None:
        if self.session.is_dragging:
            self._cancel_timer.start()
            return
        self._cancel_button.show()
        if not self.session.is_current:
            self._set_message("Preparing", "muted", "Reading the data and choosing the settings.")

    def _cancel_stale_search(self) -> None:
        """Stop looking for fixes as soon as an edit needs the processor for its own run."""
        if not self.session.is_current:
            self._search_timer.stop()
            self.session.tasks.cancel("fixes")
            self._diagnosis = None  # If the edit is rejected, the search starts again.

    def _set_message(self, title: str, tone: str, explanation: str) -> None:
        self.title.setText(title)
        set_style_property(self.title, "tone", tone)
        self.explanation.setText(explanation)

    def _search_for_fixes(self) -> None:
        from gdexplorer.scene.fixes import find_fixes  # Also loads the engine.

        progress, index = self.session.progress, self.session.selected_index
        if self.session.is_dragging:
            self._search_timer.start()
        elif progress and progress.is_finished:
            search = partial(find_fixes, progress.plan, index, progress.diagnoses[index])
            self.session.tasks.submit("fixes", search, self._set_fixes)

    def _set_fixes(self, fixes: list[Fix]) -> None:
        self._fixes = fixes
        for button, fix in zip(self.fix_buttons, fixes, strict=False):
            button.setText(fix.label)
            button.setAccessibleName(fix.label)
            button.setToolTip(f"<p>{escape(fix.result)}</p>")
        self._show_outcome()

    def _apply_fix(self, index: int) -> None:
        if index >= len(self._fixes) or not self.session.is_current:
            return
        fixed, current = self._fixes[index].scene, self.session.scene
        runs = (
            replace(new, shown=old.shown) for new, old in zip(fixed.runs, current.runs, strict=True)
        )
        self.session.edit(replace(fixed, runs=tuple(runs), view=current.view))

    def _apply_theme(self) -> None:
        self.setMinimumHeight(
            themes.current.px(42)
        )  # Two lines, so that the plots keep their size.
