"""The draft that is open in the editor, with its undo history, its mistakes and its file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from gdexplorer.errors import InputError
from gdexplorer.gui.model.recovery import RecoveryStore
from gdexplorer.gui.tasks.runner import Policy, TaskRunner
from gdexplorer.gui.widgets.fields import Debouncer
from gdexplorer.lessons.draft import Draft, Values
from gdexplorer.lessons.draft_checks import Location, find_draft_errors
from gdexplorer.lessons.file import read_lesson_source, save_lesson_source

_AUTOSAVE_DELAY_MS = 1000
_MAX_UNDO_STEPS = 500
_WRITE_TASK_KEY, _CAPTURE_TASK_KEY = "write lesson", "capture page"


class LessonDocument(QObject):
    """The editor's model.

    Attributes
    ----------
    page_index : int
        The selected page. Undo returns to the page that it changes.
    path : Path or None
        The file that Save writes.
    errors : dict
        The message for each mistake, which trails `draft` by a pause in typing.
    changed : Signal
        `draft`, `page_index`, `path` or `is_modified` has changed.
    checked : Signal
        `errors` has been updated.
    """

    changed = Signal()
    checked = Signal()

    def __init__(self, tasks: TaskRunner, parent: QObject) -> None:
        super().__init__(parent)
        self.draft, self.page_index = Draft(), 0
        self.path: Path | None = None
        self.errors: dict[Location, str] = {}
        self._tasks, self._recovery_store = tasks, RecoveryStore()
        self._saved_source = self._file_source = self.draft.source
        self._undo_stack: list[tuple[Draft, int]] = []
        self._redo_stack: list[tuple[Draft, int]] = []
        self._typing_key: object = None  # Edits of this field join the last undo step.
        self._debouncer = Debouncer(self)
        self._debouncer.triggered.connect(self._check_draft)
        self._autosave_timer = QTimer(self, singleShot=True, interval=_AUTOSAVE_DELAY_MS)
        self._autosave_timer.timeout.connect(self._write_autosave)

    @property
    def is_modified(self) -> bool:
        """Whether closing the draft would lose work."""
        return self.draft.source != self._saved_source

    @property
    def can_undo(self) -> bool:
        """Whether there is an earlier draft."""
        return bool(self._undo_stack)

    @property
    def can_redo(self) -> bool:
        """Whether there is an undone draft."""
        return bool(self._redo_stack)

    @property
    def is_checked(self) -> bool:
        """Whether `errors` are those of `draft`."""
        return not (self._debouncer.is_pending or self._tasks.is_busy("check lesson"))

    def load(self, source: str, path: Path | None, is_recovered: bool = False) -> None:
        """Replace the draft and its history with the lesson in `source`, or raise InputError."""
        draft = Draft.from_source(source, path.name if path else "this lesson")
        self.path, self.errors, self._undo_stack, self._redo_stack = path, {}, [], []
        self._saved_source, self._file_source = "" if is_recovered else draft.source, source
        self._set_state(draft, 0)
        self._debouncer.flush()

    def select_page(self, page_index: int) -> None:
        """Make `page_index` the selected page."""
        self.page_index, self._typing_key = page_index, None
        self.changed.emit()

    def set_values(self, page_index: int | None, changes: Values, is_typing: bool = False) -> None:
        """Set keys of a page or of the header. Typing makes one undo step until it pauses."""
        key = (page_index, *changes) if is_typing else None
        self.apply_edit(self.draft.with_values(page_index, changes), self.page_index, key)

    def apply_edit(self, draft: Draft, page_index: int, typing_key: object = None) -> None:
        """Make `draft` current, as an undo step, and select `page_index`."""
        if draft == self.draft:
            return
        if typing_key is None or typing_key != self._typing_key:
            self._undo_stack = [*self._undo_stack, (self.draft, self.page_index)][-_MAX_UNDO_STEPS:]
        self._redo_stack = []
        self._set_state(draft, page_index)
        self._typing_key = typing_key
        if typing_key is None:
            self._debouncer.flush()

    def apply_slow_edit(
        self, edit: Callable[[Draft], tuple[Draft, int]], on_error: Callable[[InputError], object]
    ) -> None:
        """Run `edit`, which returns a draft and a page index, in the background, and apply it."""
        draft = self.draft

        def apply_result(result: tuple[Draft, int]) -> None:
            self.apply_edit(*result)

        self._tasks.submit(_CAPTURE_TASK_KEY, lambda _: edit(draft), apply_result, on_error)
        # Input is blocked meanwhile, since an edit made now would be overwritten.
        self._tasks.wait_until_idle(_CAPTURE_TASK_KEY, "Capturing the screen…")

    def undo(self) -> None:
        """Return to the previous draft, if there is one."""
        self._move_history(self._undo_stack, self._redo_stack)

    def redo(self) -> None:
        """Return to the draft that was last undone, if there is one."""
        self._move_history(self._redo_stack, self._undo_stack)

    def has_external_changes(self) -> bool:
        """Return whether another program has changed the file since it was read or saved."""
        try:
            return self.path is not None and read_lesson_source(self.path) != self._file_source
        except InputError:
            return self.path is not None and self.path.exists()

    def save(self, path: Path) -> None:
        """Write the draft to `path` and wait for that, or raise InputError."""
        source, errors = self.draft.source, list[InputError]()
        self._submit_write(partial(save_lesson_source, source, path), errors.append)
        self._tasks.wait_until_idle(_WRITE_TASK_KEY, "Saving…")
        if errors:
            raise errors[0]
        self.path, self._saved_source, self._file_source = path, source, source
        self._write_autosave()
        self.changed.emit()

    def close(self) -> None:
        """Discard the draft and its recovery file."""
        self.load(Draft().source, None)
        self._autosave_timer.stop()
        self._tasks.cancel("check lesson")
        self._submit_write(self._recovery_store.close, lambda _: None)

    def _move_history(
        self, source: list[tuple[Draft, int]], target: list[tuple[Draft, int]]
    ) -> None:
        if source:
            target.append((self.draft, self.page_index))
            self._set_state(*source.pop())
            self._debouncer.flush()

    def _set_state(self, draft: Draft, page_index: int) -> None:
        self.draft, self._typing_key = draft, None
        self.page_index = max(min(page_index, len(draft.pages) - 1), 0)
        self._tasks.cancel("check lesson")
        self._debouncer.restart()
        if not self._autosave_timer.isActive():  # Continuous typing must still be saved.
            self._autosave_timer.start()
        self.changed.emit()

    def _check_draft(self) -> None:
        def set_errors(errors: dict[Location, str]) -> None:
            self.errors = errors
            self.checked.emit()

        self._typing_key = None
        self._tasks.submit(
            "check lesson",
            partial(find_draft_errors, self.draft),
            set_errors,
            lambda error: set_errors({Location(None, "page"): str(error)}),
        )

    def _write_autosave(self) -> None:
        store, title = self._recovery_store, str(self.draft.header.get("title", ""))
        write = partial(store.write_lesson_autosave, title, self.draft.source)
        # If this fails, closing the editor still asks about the draft.
        self._submit_write(write if self.is_modified else store.delete_autosave, lambda _: None)

    def _submit_write(
        self, write: Callable[[], None], on_error: Callable[[InputError], object]
    ) -> None:
        self._tasks.submit(
            _WRITE_TASK_KEY, lambda _: write(), on_error=on_error, policy=Policy.FIFO
        )
