"""The snapshot that an export depicts, and the private session that replays it.

The export has its own session so that the user can keep editing the one in the window.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from typing_extensions import override

from gdexplorer.analysis.landscape.default_bounds import compute_default_bounds
from gdexplorer.errors import InputError
from gdexplorer.gui.model.playhead import Playhead
from gdexplorer.gui.model.session import Session
from gdexplorer.gui.model.styled_trajectory import StyledTrajectory
from gdexplorer.gui.rendering.steps import Steps, await_task
from gdexplorer.gui.services import Area, ViewSpec
from gdexplorer.gui.services.views import choose_view_key
from gdexplorer.scene.scene import Scene
from gdexplorer.scene.stream import Progress


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Everything that an export depends on.

    Attributes
    ----------
    views
        The views in a figure. The first is on the left, and the others are stacked on the right.
    view_states
        What `SessionView.get_state` returned in the window, by the view's key.
    progress
        The finished result of `scene`. If None, the export runs the scene itself.
    index
        The playhead's index, or None for the last.
    shows_gradient
        Whether a contour plot has the gradient's arrow.
    has_exact_ranges
        Whether a contour plot shows just the scene's ranges, and is not widened to equal scales.
    substep
        The playhead's substep, which by default is the last.
    """

    scene: Scene
    views: tuple[ViewSpec, ...]
    view_states: Mapping[str, object] = field(default_factory=dict)
    progress: Progress | None = None
    index: int | None = None
    overlay_tracks: tuple[StyledTrajectory, ...] = ()
    shows_gradient: bool = True
    has_exact_ranges: bool = False
    substep: float = math.inf


def select_views(
    views: Mapping[str, ViewSpec], scene: Scene, areas: Collection[Area]
) -> tuple[ViewSpec, ...]:
    """Return the view that the window displays for `scene` in each of `areas`."""
    keys = {Area.MAIN: scene.view.main, Area.HISTORY: None, Area.PANEL: scene.view.panel}
    ordered = sorted(views.values(), key=lambda spec: spec.position)
    selected = tuple(
        views[choose_view_key([spec for spec in ordered if spec.area is area], scene, key)]
        for area, key in keys.items()
        if area in areas
    )
    return selected[:1] if selected and selected[0].width_percent == 100 else selected


class _ManualPlayhead(Playhead):
    """Moves only on `seek`, but can report that it is playing, since views then draw less text."""

    simulates_playback = False

    @property
    @override
    def is_playing(self) -> bool:
        return self.simulates_playback


class ReplaySession(Session):
    """A session that shows a `Snapshot`, one chosen iterate at a time."""

    playhead: _ManualPlayhead

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot.scene)
        self.playhead = _ManualPlayhead(self)
        self._snapshot = snapshot

    def load_snapshot(self) -> Steps[None]:
        """Take the snapshot's result, or run its scene to the end, and seek to its index."""
        snapshot = self._snapshot
        errors: list[InputError] = []
        self.validation_failed.connect(errors.append)
        self.load(self.scene, play=False)
        if snapshot.progress:
            self.set_progress(snapshot.progress)
        else:
            self.start()
        while not (self.progress and self.progress.is_finished):
            if errors:
                raise errors[0]
            yield 0.0
        if not snapshot.progress:
            # The window frames the first iterates, since it cannot wait. A figure frames them all.
            problem, runs = self.progress.plan.problem, self.progress.runs
            bounds = yield from await_task(
                self.tasks, lambda _: compute_default_bounds(problem, runs)
            )
            self.progress = replace(self.progress, default_bounds=bounds)
        self.set_overlay_tracks(list(snapshot.overlay_tracks))
        self.seek(self.playhead.last_index if snapshot.index is None else snapshot.index)

    def seek(self, index: int, simulate_playback: bool = False) -> None:
        """Show iterate `index` in every view."""
        self.playhead.simulates_playback = simulate_playback
        self.playhead.seek(index, self._snapshot.substep)
        self.playhead_moved.emit()
