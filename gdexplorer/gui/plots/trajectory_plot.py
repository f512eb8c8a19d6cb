"""The base class of plots that show runs up to a playhead."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, QTimer
from PySide6.QtGui import QPainter
from typing_extensions import override

from gdexplorer.gui.model.styled_trajectory import StyledTrajectory
from gdexplorer.gui.plots.base import Z_DATA, Z_OVERLAY, Plot
from gdexplorer.gui.plots.decimation import MinMaxDecimator
from gdexplorer.gui.plots.items import ItemGroup
from gdexplorer.gui.plots.path_mask import PathMask
from gdexplorer.gui.plots.trajectory_item import Series, TrajectoryPath, make_head_marker
from gdexplorer.gui.theme import themes


def _get_priority(trajectory: StyledTrajectory) -> tuple[bool, bool]:
    """Return a sort key that puts a highlighted run first and faded runs last."""
    return not trajectory.highlighted, trajectory.faded


class TrajectoryPlot(Plot):
    """A plot of runs, opaque up to iterate `index` and translucent after it.

    The opaque part is painted by hand, so that a frame adds only its new steps to a cached image.
    A PlotCurveItem would redraw the whole path in every frame. Noisy paths have an image of their
    own, under the other paths, which their later steps would otherwise cover.
    """

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.trajectories: list[StyledTrajectory] = []
        self.paths: list[TrajectoryPath] = []  # in painting order, so the most prominent is last
        self.index = 0
        self.is_revealed = True
        self._head_pixels: np.ndarray | None = None
        self._path_mask: PathMask | None = None
        self._decimator = MinMaxDecimator()
        self._decimation_timer = QTimer(self, interval=16, singleShot=True)
        self._decimation_timer.timeout.connect(self._continue_decimation)
        self._preview = self.add_group(self._draw_preview, Z_DATA)
        self._steps = {
            is_noisy: self.add_painter_item(partial(self._paint_steps, is_noisy), z_value)
            for is_noisy, z_value in ((True, Z_DATA + 0.5), (False, Z_DATA + 1))
        }
        # This is repainted with the changed area of `_steps`, which includes it.
        self.add_painter_item(self._paint_head_segments, Z_DATA + 2, cached=False)
        self.overlay = self.add_group(self._draw_overlay, Z_OVERLAY, cached=False)
        self.view_changed.connect(self.project_paths)

    @property
    def primary_trajectory(self) -> StyledTrajectory | None:
        """The run that labels refer to: the highlighted one, or else the first unfaded one."""
        return min(self.trajectories, key=_get_priority, default=None)

    @property
    def head_pixels(self) -> np.ndarray:
        """The pixel of each path's iterate at the playhead."""
        if self._head_pixels is None:
            indices = [min(self.index, path.last_index) for path in self.paths]
            rows = [
                [column[index] for column in path.columns]
                for path, index in zip(self.paths, indices, strict=True)
            ]
            self._head_pixels = np.empty((0, 2))
            if rows:
                self._head_pixels = self.to_pixels(np.array(indices), list(np.array(rows).T))
        return self._head_pixels

    @property
    def path_mask(self) -> PathMask:
        """The area of the paths, for labels to avoid."""
        if self._path_mask is None:
            segments = np.vstack([np.empty((0, 4)), *(path.segments for path in self.paths)])
            self._path_mask = PathMask(self.view_transform, segments)
        return self._path_mask

    def is_showing(self, trajectories: Sequence[StyledTrajectory]) -> bool:
        """Return whether these runs are the ones shown, as when only their diagnoses are new."""
        return len(trajectories) == len(self.trajectories) and all(
            map(StyledTrajectory.is_equivalent, trajectories, self.trajectories)
        )

    def set_trajectories(self, trajectories: Sequence[StyledTrajectory]) -> None:
        """Show these runs without copying them. Longer views of the same arrays are cheap."""
        self.trajectories = [trajectory for trajectory in trajectories if len(trajectory.points)]
        self.rebuild_paths()

    def set_index(self, index: int) -> None:
        """Move the playhead to iterate `index`."""
        if index == self.index:
            return
        is_incremental = index > self.index and self.paths and self.isVisible()
        previous_heads = self.head_pixels if is_incremental else None
        previous, self.index = self.index, index
        self._invalidate_heads()
        if previous_heads is None:
            self._invalidate_steps()
            return
        vertices = [path.get_vertices(previous, index) for path in self.paths]
        pixels = np.concatenate([previous_heads, self.head_pixels, *vertices])
        area = self.view_transform.compute_bounds(pixels, themes.current.px(10))
        for is_noisy, item in self._steps.items():
            if item.isVisible():
                paint = partial(self._paint_steps, is_noisy, previous_index=previous)
                item.paint_incrementally(paint, area)

    def set_revealed(self, is_revealed: bool) -> None:
        """Show the whole runs, or only their starts so that a class can predict the rest."""
        if is_revealed != self.is_revealed:
            self.is_revealed = is_revealed
            self.rebuild_paths()

    def get_series(self) -> list[Series]:
        """Return the lines to draw for `trajectories`."""
        raise NotImplementedError

    def to_pixels(self, indices: np.ndarray, values: list[np.ndarray]) -> np.ndarray:
        """Return the pixels of the iterates at `indices`, given a series' columns there."""
        return self.view_transform.to_pixels(*values)

    def rebuild_paths(self) -> None:
        """Decimate the series again, after a change of the data."""
        self.paths = [TrajectoryPath(*pair) for pair in self._decimate_series()]
        self.project_paths()

    def project_paths(self) -> None:
        """Compute the paths' pixels again, after a change of the view."""
        for path in self.paths:
            pixels = self.to_pixels(path.indices, path.values)
            path.project(self.view_transform, pixels, len(self.paths))
        self._path_mask = None
        self._steps[True].setVisible(any(path.is_noisy for path in self.paths))
        self._preview.invalidate()
        self._invalidate_steps()
        self._invalidate_heads()

    def draw_annotations(self, group: ItemGroup) -> None:
        """Add the items that follow the playhead. They are drawn under the runs' markers."""

    @override
    def finish_pending_work(self) -> None:
        while self._decimator.has_pending_rows:
            self.rebuild_paths()

    def _decimate_series(self) -> list[tuple[Series, np.ndarray]]:
        """Make one pass of the decimator, and return each series with its indices to draw."""
        all_series = sorted(self.get_series(), key=lambda series: _get_priority(series.trajectory))
        bucket_count = 128 if len(all_series) <= 3 else 64 if len(all_series) <= 6 else 16
        self._decimator.begin_pass()
        pairs = []
        for series in reversed(all_series):
            if not self.is_revealed:
                series = series._replace(columns=[column[:1] for column in series.columns])
            pairs.append((series, self._decimator.select_indices(series.columns, bucket_count)))
        if self._decimator.has_pending_rows:
            self._decimation_timer.start()
        else:
            self._decimation_timer.stop()
        return pairs

    def _continue_decimation(self) -> None:
        """Redraw only after the last pass, since painting a long path costs more than a pass."""
        self._decimate_series()
        if not self._decimator.has_pending_rows:
            self.rebuild_paths()

    def _invalidate_steps(self) -> None:
        for item in self._steps.values():
            item.invalidate()

    def _invalidate_heads(self) -> None:
        self._head_pixels = None
        has_steps_ahead = any(self.index < path.last_index for path in self.paths)
        if has_steps_ahead != self._preview.isVisible():
            self._preview.setVisible(has_steps_ahead)
        self.overlay.invalidate()

    def _draw_preview(self, group: ItemGroup) -> None:
        for path in self.paths:
            path.draw_preview(group)

    def _paint_steps(self, is_noisy: bool, painter: QPainter, previous_index: int = -1) -> None:
        paths = [path for path in self.paths if path.is_noisy == is_noisy]
        for path in sorted(paths, key=lambda path: -path.length) if is_noisy else paths:
            path.paint_steps(painter, previous_index, self.index)

    def _paint_head_segments(self, painter: QPainter) -> None:
        for path, head in zip(self.paths, self.head_pixels, strict=True):
            path.paint_head_segment(painter, self.index, head)

    def _draw_overlay(self, group: ItemGroup) -> None:
        heads = self.head_pixels
        for x, y in heads[self.view_transform.contains(heads)].tolist():
            group.reserve_area(QPointF(x, y), 6)
        self.draw_annotations(group)
        group.add_markers(heads, [make_head_marker(p.trajectory, p.style) for p in self.paths])
