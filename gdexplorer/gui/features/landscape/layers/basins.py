"""The basin map, which colors each start by the minimum that it converges to."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np
from PySide6.QtGui import QColor
from typing_extensions import override

from gdexplorer.analysis.landscape.basin_labels import DIVERGED, NOT_CONVERGED, UNDEFINED
from gdexplorer.analysis.landscape.basins import Basins, iter_refined_basins
from gdexplorer.cancellation import CancellationToken
from gdexplorer.engine.config import RunConfig
from gdexplorer.gui.features.landscape.layers.base import LandscapeLayer, LayerTask
from gdexplorer.gui.features.landscape.view import LandscapeView
from gdexplorer.gui.plots.base import Z_BACKGROUND
from gdexplorer.gui.plots.colors import lookup_colors, to_rgba_array
from gdexplorer.gui.plots.drawing import HAIRLINE, make_pen
from gdexplorer.gui.plots.items import ItemGroup
from gdexplorer.gui.plots.scales import Range
from gdexplorer.gui.theme import themes
from gdexplorer.problems.problem import Problem

# Based on Paul Tol's light scheme, which is color-blind safe and lets the paths stand out.
_COLORS = (
    "#5b9bdc", "#eecb4f", "#3fb896", "#c88fd6", "#ee8866", "#8fd8fa", "#aab82c", "#ffaabb",
    "#8d86e0", "#c79a62", "#7fd68a",
)  # fmt: skip
_SHADE_COUNT = 48
_MAX_KNOWN_MINIMA = 2_000


@dataclass(frozen=True)
class ShadedMap:
    """A basin map, with a shade for each start that is 0 for the fastest, and its summary."""

    basins: Basins
    shades: np.ndarray
    summary: str


def generate_shaded_maps(
    problem: Problem, config: RunConfig, bounds: tuple[Range, ...], token: CancellationToken
) -> Iterator[ShadedMap]:
    """Yield basin maps of increasing resolution."""
    for basins in iter_refined_basins(problem, config, bounds, token):
        yield ShadedMap(basins, _compute_shades(basins), _format_summary(basins, config))


def _compute_shades(basins: Basins) -> np.ndarray:
    """Shade by the logarithm of the step count, with a minimum span that hides small variations."""
    log_steps = np.log1p(basins.estimated_steps, dtype=np.float32)
    converged = np.flatnonzero(basins.labels >= 0)
    if not len(converged):
        return np.zeros(log_steps.shape, dtype=np.intp)
    sample = converged[np.linspace(0, len(converged) - 1, 400).astype(int)]
    low, high = np.quantile(log_steps.flat[sample], [0.02, 0.98])
    is_extrapolated = np.mean(basins.steps.flat[sample] >= basins.iterations) > 0.5
    span = max(high - low, np.log(6 if is_extrapolated else 1.6))
    shades = (log_steps - np.float32((low + high - span) / 2)) * np.float32(_SHADE_COUNT / span)
    return np.fmin(np.fmax(shades, 0), _SHADE_COUNT - 1).astype(np.intp)  # NaN becomes 0


def _format_summary(basins: Basins, config: RunConfig) -> str:
    sentences = [f"{basins.minima_summary.capitalize()} reached"]
    if (basins.labels >= 0).any():
        sentences[0] += ", a colour each; fainter is slower"
    templates = {DIVERGED: "Grey: {} diverge", NOT_CONVERGED: "Blank: {} do not converge"}
    for label, template in templates.items():
        if fraction := basins.compute_fraction(label):
            sentences.append(template.format(f"{fraction:.0%}" if fraction >= 0.01 else "under 1%"))
    if basins.iterations < config.iterations:
        sentences.append(f"Only the first {basins.iterations:,} steps were run")
    return ". ".join(sentences) + "."


def _make_color_table(opacity: float) -> np.ndarray:
    """Return RGBA values indexed by [color, shade]. The negative labels index the last rows."""
    theme = themes.current
    surface, gray, *colors = to_rgba_array([theme.surface, theme.muted, *_COLORS]).astype(float)
    is_light = QColor(theme.surface).lightness() > 128
    weights = np.linspace(*((0.9, 0.3) if is_light else (0.68, 0.22)), _SHADE_COUNT)
    table = np.zeros((len(colors) + 3, _SHADE_COUNT, 4))
    table[: len(colors)] = surface + (np.array(colors) - surface)[:, None] * weights[:, None]
    table[NOT_CONVERGED], table[DIVERGED] = surface, surface + 0.45 * (gray - surface)
    return table * (1, 1, 1, opacity)


class BasinsLayer(LandscapeLayer[ShadedMap]):
    """The basins of attraction of the selected run's optimizer and step size."""

    z_value = Z_BACKGROUND + 10
    tooltip = "Each start has the colour of the minimum that the selected run's optimizer reaches."

    def __init__(self, view: LandscapeView, name: str) -> None:
        super().__init__(view, name)
        self._color_indices = np.empty(0, dtype=int)  # one for each minimum of the result
        self._known_minima = np.empty((0, 2))  # so that a minimum keeps its color between maps
        self._lines_group = view.contour.add_group(self._draw_contour_lines, Z_BACKGROUND + 11)
        view.contour.contours_changed.connect(self._lines_group.invalidate)
        self._groups[1].setZValue(Z_BACKGROUND - 1)  # the curve is in its plot's background

    @override
    def update(self) -> None:
        super().update()
        # While a map is queued, repainting for each new path would only delay it.
        self.session.set_throttled(self.session.tasks.has_pending(self._task_key))

    @override
    def get_inputs(self) -> Hashable:
        return self.bounds, self.session.run.config

    @override
    def create_task(self) -> LayerTask[ShadedMap]:
        assert self.session.progress
        plan, index, bounds = self.session.progress.plan, self.session.selected_index, self.bounds
        # An imported path has no config, and the task's error becomes the layer's note.
        return lambda token: generate_shaded_maps(
            plan.problem, plan.get_config(index), bounds, token
        )

    @override
    def show_result(self) -> str:
        self.session.set_throttled(False)
        self._lines_group.setVisible(self.result is not None)
        if self.result is None or len(self._known_minima) > _MAX_KNOWN_MINIMA:
            self._known_minima = self._known_minima[:0]
        if self.result is None:
            return ""
        minima, spans = self.result.basins.minima, np.diff(self.result.basins.view)[:, 0]
        known = self._known_minima.reshape(-1, len(spans))
        is_new = (np.linalg.norm((minima[:, None] - known) / spans, axis=-1) >= 1e-3).all(axis=1)
        self._known_minima = known = np.vstack([known, minima[is_new]])
        if len(known):
            distances = np.linalg.norm((minima[:, None] - known) / spans, axis=-1)
            self._color_indices = distances.argmin(axis=1) % len(_COLORS)
        return self.result.summary

    @override
    def draw(self, group: ItemGroup, result: ShadedMap) -> None:
        basins, axes = result.basins, self.view.axes
        table = _make_color_table(1.0 if len(axes) == 2 else 0.45)
        rows = [*self._color_indices[: len(basins.minima)], UNDEFINED, NOT_CONVERGED, DIVERGED]
        offsets = np.array(rows) % len(table) * _SHADE_COUNT  # `lookup_colors` does not wrap
        indices = np.atleast_2d(offsets[basins.labels] + result.shades)
        image = lookup_colors(table, (indices.T if axes[0] else indices)[::-1])
        x_range, y_range, *_ = *(basins.view[axis] for axis in axes), group.view_transform.y_range
        group.add_image(image, x_range, y_range, smooth=True)

    def _draw_contour_lines(self, group: ItemGroup) -> None:
        """Repeat the contour lines, which the map covers."""
        self.view.contour.draw_contour_lines(group, make_pen(themes.current.text, HAIRLINE, 0.2))
