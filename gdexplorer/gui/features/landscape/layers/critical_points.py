"""The layer that marks the critical points in view."""

from collections.abc import Hashable
from functools import partial

from typing_extensions import override

from gdexplorer.analysis.landscape.critical_points import (
    CriticalPoint,
    CriticalPointReport,
    find_critical_points,
)
from gdexplorer.gui.features.landscape.layers.base import LandscapeLayer, LayerTask
from gdexplorer.gui.plots.landscape import Landmark

_MAX_MARKERS = 150
_MAX_LABELS = 5  # with more points than this, only the first of each kind is labeled


class CriticalPointsLayer(LandscapeLayer[CriticalPointReport]):
    """The minima, maxima and saddles that a search of the view finds."""

    tooltip = "Only the visible region is searched, and very small features can be missed."

    @override
    def get_inputs(self) -> Hashable:
        return self.bounds

    @override
    def create_task(self) -> LayerTask[CriticalPointReport]:
        return partial(find_critical_points, self.view.problem, self.bounds)

    @override
    def show_result(self) -> str:
        if self.result is None:
            self.view.set_detected_landmarks(None)
            return ""
        points, summary = list(self.result.points), self.result.summary
        if len(points) > _MAX_MARKERS:
            sign = self.view.problem.sign
            optima = [
                each for each in points if ("minimum" if sign > 0 else "maximum") in each.kind
            ]
            points = sorted(optima, key=lambda point: sign * point.value)[:_MAX_MARKERS]
            summary += f" Only the best {len(points)} are marked."
        self.view.set_detected_landmarks(self._make_landmarks(points))
        return summary

    def _make_landmarks(self, points: list[CriticalPoint]) -> list[Landmark]:
        """Return the landmarks of `points`, with the labeled ones first."""
        landmarks, labeled_kinds = [], set()
        for point in points:
            x, y, *_ = *(point.position[axis] for axis in self.view.axes), point.value
            label = ""
            if len(points) <= _MAX_LABELS or point.kind not in labeled_kinds:
                labeled_kinds.add(point.kind)
                label = "lowest minimum" if point.kind == "minimum" else point.kind
                label += " (kink)" if point.is_kink else ""
            landmarks.append((point.kind, x, y, label))
        return sorted(landmarks, key=lambda landmark: not landmark[3])
