"""The session: the scene that controls edit, and the results that views display."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QObject, QSignalBlocker, Signal

from gdexplorer.engine.lazy_rows import approximate_rows
from gdexplorer.errors import InputError
from gdexplorer.gui.model.playhead import Playhead
from gdexplorer.gui.model.requests import Load, Request, RequestState
from gdexplorer.gui.model.styled_trajectory import StyledTrajectory
from gdexplorer.gui.tasks.runner import TaskRunner
from gdexplorer.gui.tasks.worker import DescentWorker
from gdexplorer.scene.edits import keep_architecture
from gdexplorer.scene.scene import Scene, View
from gdexplorer.scene.undo import UndoHistory

if TYPE_CHECKING:
    from gdexplorer.engine.trajectory import Trajectory
    from gdexplorer.scene.stream import Progress

PINNED_STYLE = -1


class Session(QObject):
    """The model of one window. Only the GUI thread may use it.

    Each change of `scene` is sent to the descent worker. If the worker rejects it, `scene` reverts
    to the last one that ran.

    Attributes
    ----------
    progress : Progress or None
        The latest result, which trails `scene` unless `is_current`.
    overlay_tracks : list of StyledTrajectory
        Paths that the scene did not produce, such as a student's.
    scene_changed : Signal
        Emitted at once, before the result exists.
    loaded : Signal
        The first result of a scene given to `load` has arrived. `plan_changed` follows.
    plan_changed : Signal
        The first result of any new plan has arrived. `progressed` follows.
    progressed : Signal
        There are new iterates or diagnoses, or `scene.view` or the visible runs have changed.
    playhead_moved : Signal
        The playhead's index or `is_revealed` has changed.
    validation_failed : Signal(InputError)
        An edit was rejected.
    overlay_arrows_changed : Signal(str, list of Arrow)
        Any view may emit this to replace the named group of arrows on the landscape.
    """

    scene_changed = Signal()
    loaded = Signal()
    plan_changed = Signal()
    progressed = Signal()
    playhead_moved = Signal()
    validation_failed = Signal(object)
    overlay_arrows_changed = Signal(str, object)

    def __init__(self, scene: Scene | None = None, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.tasks, self.playhead = TaskRunner(self), Playhead(self)
        self.history = UndoHistory(scene or Scene())
        self.is_started = self.is_dragging = False
        self.progress: Progress | None = None
        self.overlay_tracks: list[StyledTrajectory] = []
        self._requests = RequestState()
        self._last_valid_history = self.history.take_snapshot()
        self._worker = DescentWorker(self)
        self._worker.progressed.connect(self._receive_progress)
        self._worker.failed.connect(self._receive_error)
        self.playhead.index_changed.connect(self.playhead_moved)
        self.playhead.playing_changed.connect(self.playhead_moved)

    def start(self) -> None:
        """Start the worker, which imports the engine, and play the scene if none was loaded."""
        if not self.is_started:
            self.is_started = True
            self._worker.start()
            if self._requests.latest is None:
                self.load(self.scene)

    def shutdown(self) -> None:
        """Stop all background work for good, and discard results that are still queued."""
        self.is_started = True
        self._requests = RequestState()
        self.playhead.pause()
        self._worker.stop()
        self.tasks.shutdown()

    # Changing the scene

    @property
    def scene(self) -> Scene:
        """The scene that the user asked for last."""
        return self.history.scene

    def load(self, scene: Scene, play: bool = True) -> None:
        """Switch to an unrelated scene, as one undo step. The views and the playhead reset."""
        self.history.push(scene)
        self._run_scene(Load(play and not scene.view.hide_results))

    def set_progress(self, progress: Progress) -> None:
        """Take `progress`, computed elsewhere, as the result of the scene that was just loaded."""
        assert self._requests.latest
        self._receive_progress(self._requests.latest, progress)

    def edit(self, change: Scene | Callable[[Scene], Scene]) -> None:
        """Change the scene as one undo step, keeping the views and the playhead.

        Parameters
        ----------
        change : Scene or callable
            The new scene, or a function of the current one. An `InputError` that the function
            raises is emitted as `validation_failed`.
        """
        try:
            scene = change if isinstance(change, Scene) else change(self.scene)
        except InputError as error:
            self.validation_failed.emit(error)
            return
        is_same_data = self.progress and scene.data is self.scene.data
        if is_same_data and scene != self.scene:  # choosing an optimizer must not resize a network
            scene = keep_architecture(scene, self.resolved_scene)
        if scene != self.scene:
            self.history.push(scene)
            self._run_scene()

    def set_view(self, **changes: object) -> None:
        """Change fields of `scene.view`, without a new run or an undo step."""
        scene = self.scene.with_view(**changes)
        if scene != self.scene:
            self.history.amend(scene)
            self._run_scene()

    def begin_drag(self) -> None:
        """Group the edits until `end_drag` into one undo step."""
        self.is_dragging = True
        self.history.begin_group()

    def end_drag(self) -> None:
        """End the undo step that `begin_drag` started."""
        self.is_dragging = False
        self.history.end_group()

    def undo(self) -> None:
        """Return to the previous scene, if there is one."""
        self.history.undo()
        self._run_scene()

    def redo(self) -> None:
        """Return to the scene that was last undone, if there is one."""
        self.history.redo()
        self._run_scene()

    def cancel_run(self) -> None:
        """End the runs where they are. If they have yet to start, return to the previous scene."""
        self._worker.cancel()

    def run_again(self) -> None:
        """Run the scene from its start, as after `cancel_run`."""
        self._run_scene(force=True)

    def set_overlay_tracks(self, tracks: list[StyledTrajectory]) -> None:
        """Show `tracks`, in working units, until the problem changes."""
        self.overlay_tracks = tracks
        self.progressed.emit()

    def set_throttled(self, is_throttled: bool) -> None:
        """Deliver results less often, so that a costly view can keep up during a drag."""
        self._worker.set_throttled(is_throttled)

    # Reading the result

    @property
    def is_current(self) -> bool:
        """Whether `progress` is the result of `scene`."""
        return self._requests.is_current

    @property
    def resolved_scene(self) -> Scene:
        """The last scene that ran, with every default filled in, and the current view."""
        scene = self.progress.plan.resolved if self.progress else self.scene
        return replace(scene, view=self.scene.view)

    @property
    def is_idle(self) -> bool:
        """Whether the runs of `scene` have ended and no task is left."""
        is_finished = self.progress is not None and self.progress.is_finished
        return self.is_current and is_finished and self.tasks.is_idle

    @property
    def is_revealed(self) -> bool:
        """False while paused at step 0, so that a class can predict what will happen."""
        playhead = self.playhead
        has_no_steps = playhead.is_final and playhead.last_index == 0
        return playhead.is_playing or playhead.index > 0 or has_no_steps

    @property
    def selected_index(self) -> int:
        """The index of the run that the controls edit and the detail views follow."""
        return min(self.scene.selected_index, len(self.progress.runs) - 1) if self.progress else 0

    @property
    def run(self) -> Trajectory:
        """The selected run."""
        assert self.progress
        return self.progress.runs[self.selected_index]

    @property
    def index(self) -> int:
        """The index of the selected run's last finite iterate at or before the playhead."""
        return self.run.clamp_to_finite(self.playhead.index)

    @property
    def point(self) -> np.ndarray:
        """The selected run's iterate at `index`, in working units."""
        return self.run.points[self.index]

    def get_tracks(self, original_units: bool = False) -> list[StyledTrajectory]:
        """Return the visible runs, styled by their index, then the pinned run and the overlays."""
        progress = self.progress
        if progress is None:
            return []
        hidden = {index for index, run in enumerate(self.scene.runs) if not run.shown}
        labels = progress.plan.labels
        tracks = [
            StyledTrajectory(
                labels[index],
                index,
                approximate_rows(run.path if original_units else run.points),
                run.losses,
                run.gradient_norms,
                highlighted=index == self.selected_index and len(progress.runs) > 1,
                exact_interval=max(run.loss_interval, run.point_interval),
            )
            for index, run in enumerate(progress.runs)
            if index not in hidden
        ]
        if pinned := progress.pinned:
            points = pinned.run.path if original_units else progress.pinned_points
            if points is not None:
                points = approximate_rows(points)
                losses, norms = pinned.run.losses, pinned.run.gradient_norms
                tracks.append(
                    StyledTrajectory("pinned", PINNED_STYLE, points, losses, norms, faded=True)
                )
        return tracks + self.overlay_tracks

    def _run_scene(self, load: Load | None = None, force: bool = False) -> None:
        """Announce `scene`, and send it to the worker unless only its display has changed."""
        scene = replace(self.scene.with_every_run(shown=True), view=View())
        latest = self._requests.latest
        needs_run = force or load is not None or latest is None or scene != latest.scene
        if needs_run:
            self._worker.request(self._requests.begin(scene, load), scene)
        elif self.is_current:
            self._last_valid_history = self.history.take_snapshot()
        self.scene_changed.emit()
        if not needs_run and self.progress:
            self.progressed.emit()

    def _receive_progress(self, request: Request, progress: Progress) -> None:
        if not self._requests.accepts(request):
            return
        load = self._requests.pending_load
        previous, self.progress, self._requests.displayed = self.progress, progress, request
        is_new_plan = previous is None or previous.plan is not progress.plan
        if is_new_plan and self.is_current:
            self._last_valid_history = self.history.take_snapshot()
        if previous and previous.plan.problem is not progress.plan.problem:
            self.overlay_tracks = []

        with QSignalBlocker(self):  # Views must get the new plan before an index into it.
            if load:
                self.playhead.reset()
            runs = [*progress.runs, *([progress.pinned.run] if progress.pinned else [])]
            self.playhead.set_length(max(run.steps for run in runs), progress.is_finished)
            if load and load.should_play:
                self.playhead.play()
        if load:
            self.loaded.emit()
        if is_new_plan:
            self.plan_changed.emit()
        self.progressed.emit()

    def _receive_error(self, request: Request, error: Exception) -> None:
        if request is self._requests.latest:
            self.history.restore(self._last_valid_history)
            if self.progress:
                # The displayed run's results were being discarded during a load, so repeat it.
                is_incomplete = bool(self._requests.pending_load) and not self.progress.is_finished
                self._requests.roll_back()
                self._run_scene(force=is_incomplete)
            if isinstance(error, InputError):
                self.validation_failed.emit(error)
        if not isinstance(error, InputError | CancelledError):
            raise error
