"""Undo and redo, as stacks of scenes."""

from gdexplorer.scene.scene import Scene

HistorySnapshot = tuple[tuple[Scene, ...], Scene, tuple[Scene, ...]]

_MAX_UNDO_STEPS = 200


class UndoHistory:
    """The current `scene`, with those before and after it."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self._undo_stack: tuple[Scene, ...] = ()
        self._redo_stack: tuple[Scene, ...] = ()
        self._is_grouping = self._group_has_step = False

    @property
    def can_undo(self) -> bool:
        """Whether there is an earlier scene."""
        return bool(self._undo_stack)

    @property
    def can_redo(self) -> bool:
        """Whether there is an undone scene."""
        return bool(self._redo_stack)

    def push(self, scene: Scene) -> None:
        """Make `scene` current, as a new undo step or as part of the open group's step."""
        if not self._group_has_step and scene != self.scene:
            self._undo_stack = (*self._undo_stack, self.scene)[-_MAX_UNDO_STEPS:]
            self._group_has_step = self._is_grouping
        self.scene, self._redo_stack = scene, ()

    def amend(self, scene: Scene) -> None:
        """Replace the current scene without adding an undo step."""
        self.scene = scene

    def begin_group(self) -> None:
        """Merge the following pushes, such as those of a drag, into one undo step."""
        self._is_grouping, self._group_has_step = True, False

    def end_group(self) -> None:
        """Make each push its own undo step again."""
        self._is_grouping = self._group_has_step = False

    def undo(self) -> None:
        """Return to the previous scene, if there is one."""
        if stack := self._undo_stack:
            self.restore((stack[:-1], stack[-1], (self.scene, *self._redo_stack)))

    def redo(self) -> None:
        """Return to the last undone scene, if there is one."""
        if stack := self._redo_stack:
            self.restore(((*self._undo_stack, self.scene), stack[0], stack[1:]))

    def take_snapshot(self) -> HistorySnapshot:
        """Return the whole history, for `restore`."""
        return self._undo_stack, self.scene, self._redo_stack

    def restore(self, snapshot: HistorySnapshot) -> None:
        """Replace the whole history with `snapshot`."""
        self._undo_stack, self.scene, self._redo_stack = snapshot
        self._group_has_step = False
