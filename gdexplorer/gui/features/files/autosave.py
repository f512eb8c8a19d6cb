"""`Autosave`, which schedules background writes of unsaved scenes to the recovery directory."""

from PySide6.QtCore import QObject, QTimer

from gdexplorer.gui.model.documents import DocumentState
from gdexplorer.gui.model.recovery import RecoveryStore
from gdexplorer.gui.services import Services
from gdexplorer.gui.tasks.runner import Policy
from gdexplorer.gui.widgets.notifications import Toast

_TASK_KEY = "autosave"
_MIN_DELAY_MS = 1000
_CELLS_PER_MS_OF_DELAY = 100  # limits the writing of a large table to about a tenth of the time


class Autosave(QObject):
    """Autosaves the current scene, and archives each abandoned one.

    Attributes
    ----------
    unsaved_states
        Abandoned states that could not be archived, and that closing must ask about.
    """

    def __init__(self, services: Services, toast: Toast) -> None:
        super().__init__(services)
        self.unsaved_states: list[DocumentState] = []
        self._session, self._documents, self._toast = services.session, services.documents, toast
        self._tasks, self._store = services.session.tasks, RecoveryStore()
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._write_if_idle)
        self._documents.changed.connect(self._schedule_write)
        self._documents.abandoned.connect(self._archive_abandoned_state)

    def write_now(self) -> None:
        """Start to write the current scene, or to delete its autosave if it needs none."""
        self._timer.stop()
        state, store = self._documents.current, self._store
        is_needed = state.needs_recovery_file
        self._tasks.submit(
            _TASK_KEY,
            lambda _: store.write_autosave(state) if is_needed else store.delete_autosave(),
            on_error=lambda _: None,  # closing the window then asks about the scene
            policy=Policy.FIFO,
        )

    def archive_and_wait(self, state: DocumentState) -> bool:
        """Add `state` to File > Recover if it needs that; return whether it is now in a file."""
        self._tasks.submit(
            _TASK_KEY, lambda _: self._archive(state), on_error=lambda _: None, policy=Policy.FIFO
        )
        self.wait_until_idle()
        return not state.needs_recovery_file

    def wait_until_idle(self) -> None:
        """Block user input until every pending write has ended."""
        self._tasks.wait_until_idle(_TASK_KEY, "Writing a recovery file…")

    def close(self) -> None:
        """Stop autosaving, and delete this instance's autosave."""
        self._documents.changed.disconnect(self._schedule_write)
        self._timer.stop()
        self.wait_until_idle()
        self._store.close()

    def _schedule_write(self) -> None:
        """Start the timer, but never postpone it: continuous editing must still be saved."""
        table = self._documents.current.table
        cell_count = table.row_count * len(table.columns) if table else 0
        delay_ms = _MIN_DELAY_MS + cell_count // _CELLS_PER_MS_OF_DELAY
        if not 0 <= self._timer.remainingTime() <= delay_ms:
            self._timer.start(delay_ms)

    def _write_if_idle(self) -> None:
        if self._session.is_dragging or self._tasks.is_busy(_TASK_KEY):
            self._timer.start(_MIN_DELAY_MS)
        else:
            self.write_now()

    def _archive(self, state: DocumentState) -> None:
        if state.needs_recovery_file:  # an earlier task may have archived it
            self._store.archive(state)
            state.document.recovery_scene = state.scene

    def _archive_abandoned_state(self, state: DocumentState) -> None:
        def handle_success(_: object) -> None:
            if state.requires_confirmation:
                self._toast.show_message("The previous scene is available under File > Recover.")

        def handle_error(_: object) -> None:
            if state.requires_confirmation:
                others = [s for s in self.unsaved_states if s.document is not state.document]
                self.unsaved_states = [*others, state]

        self._tasks.submit(
            _TASK_KEY,
            lambda _: self._archive(state),
            handle_success,
            handle_error,
            policy=Policy.FIFO,
        )
