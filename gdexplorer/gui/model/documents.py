"""Tracking of the file that the current scene belongs to, and of its unsaved changes."""

from dataclasses import dataclass, replace
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from gdexplorer.data.datasets import DATA_SETS
from gdexplorer.data.table import Table
from gdexplorer.gui.model.session import Session
from gdexplorer.problems.landscapes import LANDSCAPES
from gdexplorer.scene.scene import Scene, View


@dataclass(eq=False)
class Document:
    """The identity shared by a scene that was opened and all later edits of it.

    Attributes
    ----------
    saved_scene
        The scene as its source holds it, or None if it has no source, as for a pasted table.
    path
        The scene file that Save writes.
    modification_time_ns
        That file's modification time when this window last read or wrote it.
    recovery_scene
        The scene as File > Recover holds it.
    """

    saved_scene: Scene | None = None
    path: Path | None = None
    modification_time_ns: int | None = None
    recovery_scene: Scene | None = None


@dataclass(frozen=True)
class DocumentState:
    """A document together with one version of its scene."""

    document: Document
    scene: Scene

    @property
    def is_modified(self) -> bool:
        """Whether the scene differs from the document's source."""
        return not has_same_content(self.scene, self.document.saved_scene)

    @property
    def needs_recovery_file(self) -> bool:
        """Whether the scene can be saved, and is in neither its own file nor a recovery file."""
        return (
            isinstance(self.scene.function, str | None)
            and self.is_modified
            and not has_same_content(self.scene, self.document.recovery_scene)
        )

    @property
    def table(self) -> Table | None:
        """The user's own table. An edited copy of a bundled data set does not count."""
        data = self.scene.data
        return data if isinstance(data, Table) and data.name not in DATA_SETS else None

    @property
    def requires_confirmation(self) -> bool:
        """Whether closing must ask: a scene file has changes, or a table was pasted or edited."""
        saved = self.document.saved_scene
        has_new_data = self.table is not None and (saved is None or saved.data is not self.table)
        return has_new_data or (self.document.path is not None and self.is_modified)

    @property
    def title(self) -> str:
        """The file name, or else the name of the function or the table."""
        if self.document.path:
            return self.document.path.name
        subject = self.scene.function or self.scene.data or "iris"
        return subject if isinstance(subject, str) else getattr(subject, "name", "Python function")


def has_same_content(scene: Scene, other: Scene | None) -> bool:
    """Compare scenes, ignoring navigation: the zoom, the tab, the slice and the selected run."""
    if other is None:
        return False
    first, second = (replace(each, view=View(layers=each.view.layers)) for each in (scene, other))
    return first == second


def _has_custom_formula(scene: Scene) -> bool:
    return isinstance(scene.function, str) and scene.function not in LANDSCAPES


class DocumentTracker(QObject):
    """Maps each scene in the undo history to its document.

    After an Open is undone, Save therefore cannot write the earlier scene to the later file.

    Attributes
    ----------
    current : DocumentState
        The state of the session's scene.
    changed : Signal
        `current` or its document has changed.
    abandoned : Signal(DocumentState)
        A state with unsaved edits has been replaced by another document or problem.
    """

    changed = Signal()
    abandoned = Signal(object)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.current = self._last_run_state = DocumentState(Document(session.scene), session.scene)
        self._loaded_scene = session.scene
        self._states_by_scene_id = {id(session.scene): self.current}
        self._is_paused = False
        session.scene_changed.connect(self._update_current)
        session.loaded.connect(self._handle_load)
        session.progressed.connect(self._record_run)

    def load(self, scene: Scene, document: Document) -> None:
        """Load `scene` into the session as the first state of `document`."""
        scene = replace(scene)  # a copy, because states are keyed by the scene's identity
        self._states_by_scene_id[id(scene)] = DocumentState(document, scene)
        self._session.load(scene)

    def pause(self) -> None:
        """Stop tracking until `resume`, so that previewed scenes belong to no document."""
        self._is_paused = True

    def resume(self, document: Document | None = None) -> None:
        """Resume tracking, with the session's scene in `document` or else in the previous one."""
        self._is_paused = False
        state = DocumentState(document or self.current.document, self._session.scene)
        self._states_by_scene_id[id(state.scene)] = state
        self._update_current()
        self._record_run()

    def _update_current(self) -> None:
        if self._is_paused:
            return
        past, scene, future = self._session.history.take_snapshot()
        states = self._states_by_scene_id
        self.current = states.setdefault(id(scene), DocumentState(self.current.document, scene))
        scene_ids = map(id, (*past, scene, *future))
        self._states_by_scene_id = {key: states[key] for key in scene_ids if key in states}
        if self.current.document is not self._last_run_state.document:
            self._abandon_last_run()
        self.changed.emit()

    def _record_run(self) -> None:
        if self._session.is_current and not self._is_paused:
            self._last_run_state = self.current

    def _handle_load(self) -> None:
        """Abandon the previous problem if it held edits, a user's table or a custom formula."""
        previous, scene = self._last_run_state, self.current.scene
        if self._is_paused or has_same_content(previous.scene, scene):
            return
        loses_formula = _has_custom_formula(previous.scene) and not _has_custom_formula(scene)
        is_edited = not has_same_content(previous.scene, self._loaded_scene)
        if is_edited or previous.table or loses_formula:
            self._abandon_last_run()
        self._loaded_scene = scene

    def _abandon_last_run(self) -> None:
        previous = self._last_run_state
        self._last_run_state, self._loaded_scene = self.current, self.current.scene
        if previous.needs_recovery_file:
            self.abandoned.emit(previous)
