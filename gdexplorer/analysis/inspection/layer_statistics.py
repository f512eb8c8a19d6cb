"""The gradient norm and the dead and saturated units of each layer of a network."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gdexplorer.problems.activations import Activation
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.layers import LayerValues

DEFAULT_MAX_ROWS = 512
_FLAT_SLOPE_RATIO = 0.05  # of the activation's largest slope: |z| > 2.2 for tanh
_SATURATED_ROW_FRACTION = 0.9  # a sharp boundary still has a few rows on its slope
_PROBE_POINTS = np.linspace(-4, 4, 81)  # where the activation's largest slope is sought


@dataclass(frozen=True, eq=False)
class LayerStatistics:
    """One layer at one point.

    Attributes
    ----------
    gradient_norm
        The Euclidean norm of the objective's gradient in the layer's weights and biases.
    dead
        Whether each unit's output and slope are 0 on every row, so that it gets no gradient.
    saturated
        Whether each other unit is on a nearly flat part of its activation on 90% of the rows.
    """

    gradient_norm: float
    dead: np.ndarray
    saturated: np.ndarray

    @property
    def unit_count(self) -> int:
        """The number of units."""
        return len(self.dead)

    @property
    def dead_fraction(self) -> float:
        """The fraction of the units that are dead."""
        return float(self.dead.mean())

    @property
    def saturated_fraction(self) -> float:
        """The fraction of the units that are saturated."""
        return float(self.saturated.mean())


def compute_layer_statistics(
    fit: Fit,
    point: np.ndarray,
    gradient: np.ndarray | None = None,
    max_rows: int = DEFAULT_MAX_ROWS,
) -> tuple[LayerStatistics, ...]:
    """Return the statistics of each layer, from the first to the output.

    Parameters
    ----------
    fit, point
        A model with layers, and its parameters in working units.
    gradient
        The objective's gradient at `point`, if it is already known.
    max_rows
        The units are tested on at most this many training rows, evenly spaced.
    """
    model = fit.model
    norms = model.compute_layer_norms(
        fit.compute_gradients(point) if gradient is None else gradient
    )
    rows = np.linspace(0, fit.row_count - 1, min(fit.row_count, max_rows)).round().astype(int)
    *hidden, _ = fit.compute_layers(point, fit.x[rows])
    masks = [_classify_units(model.activation, values) for values in hidden if model.activation]
    no_outputs = np.zeros(model.output_count, dtype=bool)
    masks.append((no_outputs, no_outputs))
    return tuple(
        LayerStatistics(norm, *pair) for norm, pair in zip(norms.tolist(), masks, strict=True)
    )


def _classify_units(activation: Activation, values: LayerValues) -> tuple[np.ndarray, np.ndarray]:
    """Return the masks of the dead units and of the saturated ones."""
    with np.errstate(all="ignore"):
        slopes = np.abs(activation.compute_slopes(values.pre_activations))
        is_off = (slopes == 0) & (values.outputs == 0)
        is_flat = (slopes < _FLAT_SLOPE_RATIO * _find_largest_slope(activation)) & ~is_off
    return is_off.all(axis=0), is_flat.mean(axis=0) >= _SATURATED_ROW_FRACTION


@lru_cache(maxsize=32)
def _find_largest_slope(activation: Activation) -> float:
    slopes = np.abs(activation.compute_slopes(_PROBE_POINTS))
    return float(slopes[np.isfinite(slopes)].max(initial=0))
