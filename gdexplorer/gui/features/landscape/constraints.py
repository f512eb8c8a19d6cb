"""The bounds on the landscape: the draggable box, and the steps before their projection."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QPointF

from gdexplorer.cancellation import CancellationToken
from gdexplorer.gui.model.session import Session
from gdexplorer.gui.plots.base import Z_OVERLAY
from gdexplorer.gui.plots.drawing import MarkerStyle, make_pen
from gdexplorer.gui.plots.feasible_box import FeasibleBox
from gdexplorer.gui.plots.items import ItemGroup
from gdexplorer.gui.plots.landscape import LandscapePlot
from gdexplorer.gui.theme import themes
from gdexplorer.problems.bounds import check_bounds
from gdexplorer.scene import edits

if TYPE_CHECKING:
    from gdexplorer.engine.trajectory import Trajectory

_TASK_KEY = "unprojected steps"
_SHOWN_STEP_COUNT = 12  # the latest, up to the playhead
_MAX_VIEW_GROWTH = 4  # a bound that is farther away, in spans of the view, stays out of view


class ConstraintOverlay:
    """Shows the selected run's bounds on one plot, and edits them when the box is dragged.

    Attributes
    ----------
    unprojected_points
        The update rule's result, by step number, for the steps that have been replayed.
    """

    def __init__(self, session: Session, plot: LandscapePlot) -> None:
        self._session, self._plot = session, plot
        self._axes: list[int] = []
        self._run_id: object = None
        self.unprojected_points: dict[int, np.ndarray] = {}
        self._group = plot.add_group(self._draw_steps, Z_OVERLAY - 1, cached=False)
        plot.annotation_groups.append(self._group)
        plot.box_moved.connect(self._move_box)

    def show_axes(self, axes: tuple[int, ...]) -> None:
        """Follow the run and the playhead along the plotted variables. With none, show nothing."""
        run = self._session.run
        if not (self._axes or (run.box and axes)):
            return
        self._axes = list(axes) if run.box else []
        self._group.invalidate()
        self._plot.overlay.invalidate()
        if not (run.box and axes):
            self._plot.set_box(None)
            return
        x, y, *_ = *((run.box.lower[i], run.box.upper[i]) for i in axes), (-np.inf, np.inf)
        self._plot.set_box(FeasibleBox((x, y)))
        known = self.unprojected_points if run.run_id is self._run_id else {}
        steps = self._get_shown_steps()
        if all(step in known for step in steps):
            return

        def replay_steps(_: CancellationToken) -> dict[int, np.ndarray]:
            assert run.replay_step
            return {t: known[t] if t in known else run.replay_step(t).unprojected_x for t in steps}

        def show_steps(points: dict[int, np.ndarray]) -> None:
            self._run_id, self.unprojected_points = run.run_id, points
            self._group.invalidate()
            self._plot.overlay.invalidate()

        self._session.tasks.submit(_TASK_KEY, replay_steps, show_steps, keep_first=True)

    def _get_shown_steps(self) -> range:
        index = self._session.index
        return range(max(index - _SHOWN_STEP_COUNT, 0) + 1, index + 1)

    def _draw_steps(self, group: ItemGroup) -> None:
        session, theme, transform = self._session, themes.current, group.view_transform
        if not (self._axes and session.scene.selected_run.shown):
            return
        run, color, latest = session.run, theme.get_run_color(session.selected_index), None
        if run.run_id is not self._run_id or run.box is None:
            return
        for step in self._get_shown_steps():
            point = self.unprojected_points.get(step)
            if point is None or (run.box.project_points(point) == point)[self._axes].all():
                continue
            rows = np.array([run.points[step - 1], point, run.points[step]])[:, self._axes]
            y = rows[:, 1] if len(self._axes) == 2 else run.losses[[step - 1, step, step]]
            pixels = transform.to_pixels(rows[:, 0], y)
            if latest is not None and np.abs(pixels[1] - latest).max() < 1:
                continue
            group.add_polyline(pixels[:2], make_pen(color, 1.8, dashed=True))
            for x1, y1, x2, y2 in transform.clip_polyline(pixels[1:])[0].tolist():
                group.add_arrow(QPointF(x1, y1), QPointF(x2, y2), make_pen(theme.muted, 1.5))
            group.add_markers(pixels[1:2], MarkerStyle("circle", 4.5, theme.surface, color))
            latest = pixels[1]
            if transform.contains(pixels[1:2])[0]:
                group.reserve_area(QPointF(*latest), 5)
        if latest is not None and transform.contains(latest[None])[0]:
            group.add_label("before projection", QPointF(*latest), avoid=self._plot.path_mask)

    def _move_box(self, ranges: np.ndarray) -> None:
        session, run = self._session, self._session.run
        if not (run.box and session.scene.bounds and self._axes):
            return
        sides = np.array([run.box.lower, run.box.upper])
        sides[:, self._axes] = ranges[: len(self._axes)].T
        is_finite = np.isfinite(sides)
        sides = np.where(
            is_finite, run.problem.to_original_units(np.where(is_finite, sides, 0)), sides
        )
        pairs = zip(check_bounds(sides.T.tolist()), session.scene.bounds, strict=True)
        bounds = tuple(new if i in self._axes else old for i, (new, old) in enumerate(pairs))
        resolved = session.resolved_scene
        session.edit(lambda scene: edits.move_bounds(scene, resolved, bounds))


def include_box(bounds: np.ndarray, run: Trajectory) -> np.ndarray:
    """Widen `bounds`, a row (low, high) for each variable, to contain the box's nearby sides."""
    if run.box is None:
        return bounds
    sides, centers = np.column_stack([run.box.lower, run.box.upper]), bounds.mean(axis=1)[:, None]
    is_near = np.abs(sides - centers) < _MAX_VIEW_GROWTH * np.diff(bounds)
    sides = np.where(is_near, sides, centers)
    padding = 0.25 * np.maximum(np.diff(sides)[:, 0], np.diff(bounds)[:, 0] / 2)
    low, high = sides.min(axis=1) - padding, sides.max(axis=1) + padding
    return np.column_stack([np.minimum(bounds[:, 0], low), np.maximum(bounds[:, 1], high)])
