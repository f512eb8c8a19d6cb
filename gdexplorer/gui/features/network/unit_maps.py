"""The picture of each input and unit of a network. They can be computed on any thread."""

import math
import re
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

import numpy as np

from gdexplorer.analysis.landscape.principal_plane import fit_principal_plane
from gdexplorer.data.expansion import build_expansion
from gdexplorer.data.selection import Selection
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.layers import compute_log_softmax
from gdexplorer.scene.notation import format_variable_name, list_feature_symbols

MAX_DRAWN_UNITS = 128  # in one layer
RESOLUTION, ENLARGED_RESOLUTION = 28, 72
_MAX_SAMPLED_ROWS = 400
_MIN_IMAGE_SIDE = 8  # a square number of columns, from this one's up, is drawn as an image
_PEAK_RATIO = 1.6  # a ReLU peaks in a corner, and the rest of its picture would be faint
_PADDING = 0.07  # around the data, as a fraction of its extent
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹", "^")

# By the number of columns: each feature that has a switch, and the degree that includes it.
_OPTIONAL_FEATURES = {
    1: {"x^2": 2, "x^3": 3, "sin(x)": math.inf},
    2: {"x1^2": 2, "x2^2": 2, "x1*x2": 2, "sin(x1)": math.inf, "sin(x2)": math.inf},
}


class MapKind(Enum):
    """What a unit's picture shows. The value describes it."""

    CURVE = "its output against the input"
    PLANE = "its output over the input plane"
    PRINCIPAL_PLANE = "its output over the data's two principal components"
    IMAGE = "its weights as an image, or after layer 1 its covariance with each pixel"


@dataclass(frozen=True)
class InputNode:
    """An input of the diagram.

    Attributes
    ----------
    label, column_name
        Its symbol or formula, and the name of the table's column that it is, if that differs.
    index
        Its index among the model's inputs, or None if it is switched off or is a whole image.
    formula
        The typed feature that its switch adds or removes, or "" if it has no switch.
    """

    label: str
    index: int | None
    formula: str = ""
    column_name: str = ""

    @property
    def is_switched_off(self) -> bool:
        """Whether it is a feature that the model does not have."""
        return bool(self.formula) and self.index is None


class UnitMapper:
    """Draws the units of a fit as square arrays of values from −1 to 1, with the top row first.

    With `offers_features`, the inputs include optional features that are switched off.
    """

    def __init__(self, fit: Fit, selection: Selection, offers_features: bool) -> None:
        self.fit, self.selection, self.offers_features = fit, selection, offers_features
        rows = np.linspace(0, len(selection.x) - 1, min(len(selection.x), _MAX_SAMPLED_ROWS))
        self._sample = selection.x[rows.round().astype(int)]
        self._grids: dict[int, np.ndarray] = {}  # by resolution
        self._input_maps: dict[int, np.ndarray] = {}
        count = selection.x.shape[1]
        self._image_side = math.isqrt(count)
        is_square = self._image_side**2 == count and self._image_side >= _MIN_IMAGE_SIDE
        if is_square and fit.expansion.is_identity:
            self.kind = MapKind.IMAGE
        else:
            self.kind = {1: MapKind.CURVE, 2: MapKind.PLANE}.get(count, MapKind.PRINCIPAL_PLANE)

    @cached_property
    def input_nodes(self) -> tuple[InputNode, ...]:
        """The model's inputs and the optional features. A switch does not change their order."""
        expansion, names = self.fit.expansion, self.fit.feature_names
        if self.kind is MapKind.IMAGE:
            return (InputNode(f"{len(names):,} pixels", None),)
        first_typed, symbols = len(names) - len(expansion.formulas), list_feature_symbols(self.fit)
        nodes = [
            InputNode(symbols[index], index, column_name=name * _is_informative(name))
            for index, name in enumerate(names[:first_typed])
        ]
        typed = {formula: first_typed + j for j, formula in enumerate(expansion.formulas)}
        optional = _OPTIONAL_FEATURES.get(len(expansion.column_names), {})
        offered = [text for text, degree in optional.items() if degree > expansion.degree]
        can_offer = self.offers_features and not any(expansion.levels)
        for formula in dict.fromkeys([*offered * can_offer, *typed]):
            switch = formula if self.offers_features else ""
            nodes.append(InputNode(_format_feature(formula), typed.get(formula), switch))
        return tuple(nodes)

    @property
    def output_labels(self) -> tuple[str, ...]:
        """The name of each output."""
        return self.selection.class_names if self.fit.is_multiclass else ("h",)

    def estimate_cost(self, resolution: int) -> int:
        """Return the number of multiplications that `compute_unit_maps` takes, roughly."""
        counts = {MapKind.IMAGE: 2 * len(self._sample), MapKind.CURVE: resolution}
        return counts.get(self.kind, resolution**2) * self.fit.dimension

    def get_input_maps(self, resolution: int) -> np.ndarray:
        """Return the picture of each of `input_nodes`. An image input shows the first row."""
        if resolution not in self._input_maps:
            self._input_maps[resolution] = self._compute_input_maps(resolution)
        return self._input_maps[resolution]

    def _compute_input_maps(self, resolution: int) -> np.ndarray:
        if self.kind is MapKind.IMAGE:
            return self._to_images(self._sample[:1])
        expansion, columns = self.fit.expansion, self._get_grid(resolution)

        def evaluate_formula(formula: str) -> np.ndarray:
            return build_expansion(expansion.column_names, formulas=[formula]).apply(columns)[:, -1]

        with np.errstate(all="ignore"):
            inputs = self.fit.transform_features(expansion.apply(columns))
            values = [
                evaluate_formula(node.formula) if node.index is None else inputs[:, node.index]
                for node in self.input_nodes[:MAX_DRAWN_UNITS]
            ]
            return self._to_maps(_normalize(np.array(values), 1e-300), resolution)

    def compute_unit_maps(self, point: np.ndarray, resolution: int) -> list[np.ndarray]:
        """Return, for each layer, the pictures of its first `MAX_DRAWN_UNITS` units at `point`.

        A unit's outputs keep their values, clipped to ±1, unless they are much larger than that.
        A classifier's outputs are probabilities, mapped to ±1 for two classes.
        """
        fit, is_image = self.fit, self.kind is MapKind.IMAGE
        with np.errstate(all="ignore"):
            rows = self._sample if is_image else fit.expansion.apply(self._get_grid(resolution))
            layers = fit.compute_layers(point, rows)
            outputs = [values.outputs for values in layers]
            outputs[-1] = self._scale_predictions(outputs[-1])
            units = [each[:, :MAX_DRAWN_UNITS].T for each in outputs]
            if not is_image:
                peak = 1.0 if self.kind is MapKind.CURVE else _PEAK_RATIO  # a curve must not clip
                return [self._to_maps(_normalize(each, 1.0, peak), resolution) for each in units]
            centered = rows - rows.mean(axis=0)
            weights = fit.model.layers[0].get_weights(point)[:MAX_DRAWN_UNITS]
            return [self._to_images(each) for each in (weights, *(u @ centered for u in units[1:]))]

    def _scale_predictions(self, outputs: np.ndarray) -> np.ndarray:
        fit = self.fit
        if fit.is_multiclass:
            return np.asarray(np.exp(compute_log_softmax(outputs)))
        if fit.loss.is_classification:
            return np.asarray(np.tanh(outputs / 2))  # 2σ(h) − 1
        low, high = self._target_range
        return np.asarray((2 * outputs - low - high) / (high - low or 1.0))

    @cached_property
    def _target_range(self) -> tuple[float, float]:
        return float(self.fit.y.min()), float(self.fit.y.max())

    def _get_grid(self, resolution: int) -> np.ndarray:
        if resolution not in self._grids:
            self._grids[resolution] = self._build_grid(resolution)
        return self._grids[resolution]

    def _build_grid(self, resolution: int) -> np.ndarray:
        """Return the values of the table's columns at each pixel of a picture."""
        if self.kind is not MapKind.PRINCIPAL_PLANE:
            return _span_grid(self.selection.x, resolution)
        sample = self._sample
        mean, scales = sample.mean(axis=0), sample.std(axis=0)
        scores = (sample - mean) / np.where(scales > 0, scales, 1)
        directions = fit_principal_plane(scores).directions
        grid = mean + _span_grid(scores @ directions.T, resolution) @ directions * scales
        for column, levels in enumerate(self.fit.expansion.levels):
            if levels:
                grid[:, column] = np.clip(grid[:, column].round(), 0, len(levels) - 1)
        return np.asarray(grid)

    def _to_images(self, rows: np.ndarray) -> np.ndarray:
        return _normalize(rows, 1e-300).reshape(-1, self._image_side, self._image_side)

    def _to_maps(self, values: np.ndarray, resolution: int) -> np.ndarray:
        if self.kind is not MapKind.CURVE:
            return values.reshape(-1, resolution, resolution)
        # The area between the curve and zero, with the covered fraction of each pixel.
        edges = np.linspace(1.1, -1.1, resolution + 1)[:, None]
        heights = values[:, None, :]
        covered = np.clip(heights, edges[1:], edges[:-1]) - np.clip(0, edges[1:], edges[:-1])
        return np.asarray(covered * (0.85 * resolution / 2.2))


def _span_grid(points: np.ndarray, resolution: int) -> np.ndarray:
    """Return a grid over `points`, which have one or two columns, with the top row first."""
    low, high = points.min(axis=0), points.max(axis=0)
    padding = np.where(high > low, _PADDING * (high - low), 1)
    axes = np.linspace(low - padding, high + padding, resolution).T
    if len(axes) == 1:
        return np.asarray(axes.T)
    return np.stack(np.meshgrid(axes[0], axes[1][::-1]), axis=-1).reshape(-1, 2)


def _normalize(rows: np.ndarray, min_scale: float, peak: float = 1.0) -> np.ndarray:
    """Scale each row so that its largest magnitude is `peak`, then clip it to ±1.

    No row is divided by less than `min_scale`. What is not finite becomes 0.
    """
    rows = np.where(np.isfinite(rows), rows, 0)
    rows /= np.maximum(np.abs(rows).max(axis=1, keepdims=True) / peak, min_scale)
    return np.asarray(rows.clip(-1, 1, out=rows))


def _is_informative(name: str) -> bool:
    """Return whether a feature's name says more than its symbol: it is no power, and not x1."""
    return not re.search(r"^x[0-9]*$|[*^]", name)


def _format_feature(text: str) -> str:
    """Write a feature such as `x1^2*x2` as x₁²x₂."""
    text = re.sub(r"\^[0-9]+(?![.0-9])", lambda match: match[0].translate(_SUPERSCRIPTS), text)
    text = re.sub(r"\bx[0-9]+", lambda match: format_variable_name(match[0]), text)
    return re.sub(r"(?<=[₀-₉²³⁴-⁹])\*(?=x[₀-₉])", "", text).replace("*", "·")
