"""What the network diagram shows at one iterate, and the text that describes its parts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gdexplorer.analysis.inspection.layer_statistics import (
    LayerStatistics,
    compute_layer_statistics,
)
from gdexplorer.gui.features.network.unit_maps import (
    ENLARGED_RESOLUTION,
    RESOLUTION,
    UnitMapper,
)
from gdexplorer.number_text import format_number
from gdexplorer.problems.fit import Fit
from gdexplorer.scene.notation import format_variable_name

_MAX_ESTIMATE_ROWS = 2000


class Target(NamedTuple):
    """A node of the diagram, or with `source` the weight into it from that input of its layer.

    Column 0 holds the inputs, and column k the units of layer k.
    """

    column: int
    row: int
    source: int | None = None

    def get_parameter(self, fit: Fit) -> int | None:
        """Return the index of the weight or of the unit's bias, or None for an input."""
        if self.column == 0:
            return None
        return fit.model.layers[self.column - 1].get_index(self.row, self.source)


@dataclass(frozen=True, eq=False)
class NetworkState:
    """One iterate in working units, with the pictures of each column's nodes.

    `enlarged_maps` has the same pictures at a higher resolution, if they were asked for.
    """

    mapper: UnitMapper
    step: int
    initial_point: np.ndarray
    point: np.ndarray
    maps: list[np.ndarray]
    enlarged_maps: list[np.ndarray] | None

    @property
    def fit(self) -> Fit:
        """The network's problem."""
        return self.mapper.fit


@dataclass(frozen=True, eq=False)
class GradientState:
    """The objective's gradient at one iterate, and each layer's statistics."""

    fit: Fit
    gradient: np.ndarray
    layers: tuple[LayerStatistics, ...]


def compute_network_state(
    mapper: UnitMapper, step: int, initial_point: np.ndarray, point: np.ndarray, is_enlarged: bool
) -> NetworkState:
    """Compute the pictures of the network at `point`."""

    def compute_maps(resolution: int) -> list[np.ndarray]:
        return [mapper.get_input_maps(resolution), *mapper.compute_unit_maps(point, resolution)]

    enlarged_maps = compute_maps(ENLARGED_RESOLUTION) if is_enlarged else None
    return NetworkState(mapper, step, initial_point, point, compute_maps(RESOLUTION), enlarged_maps)


def compute_gradient_state(fit: Fit, point: np.ndarray, is_estimate: bool) -> GradientState:
    """Run backpropagation at `point`, over every training row or, if `is_estimate`, a sample."""
    gradient = (fit.subsample(_MAX_ESTIMATE_ROWS) if is_estimate else fit).compute_gradients(point)
    return GradientState(fit, gradient, compute_layer_statistics(fit, point, gradient))


def format_node_title(state: NetworkState, gradients: GradientState | None, target: Target) -> str:
    """Return the name of the target's node, and whether it is dead or saturated."""
    column, row, _ = target
    if column == 0:
        node = state.mapper.input_nodes[row]
        return f"Input {node.label}" + f": {node.column_name}" * bool(node.column_name)
    if column == len(state.fit.model.layers):
        return f"Output {state.mapper.output_labels[row]}"
    title = f"Layer {column}, unit {row + 1}"
    if gradients is None:
        return title
    layer = gradients.layers[column - 1]
    return title + " (dead)" * int(layer.dead[row]) + " (saturated)" * int(layer.saturated[row])


def format_readout(state: NetworkState, gradients: GradientState | None, target: Target) -> str:
    """Return the value of the target's parameter, and the chain rule for its partial derivative."""
    fit, parameter = state.fit, target.get_parameter(state.fit)
    if parameter is None:
        node, title = state.mapper.input_nodes[target.row], format_node_title(state, None, target)
        action = (
            f". Click it, or press Enter, to switch it {'on' if node.is_switched_off else 'off'}"
        )
        return title + action * bool(node.formula)
    name = format_variable_name(fit.variables[parameter])
    role = "bias" if target.source is None else "weight"
    text = f"{role} {name} = {format_number(state.point[parameter])}"
    if gradients is None:
        return text
    factors = ["∂J/∂h", f"∂h/∂{name}"]
    if target.column < len(fit.model.layers):
        unit = format_variable_name(f"a{target.row + 1}")
        factors[1:] = f"∂h/∂{unit}", f"∂{unit}/∂{name}"
    penalty = f" + 2λ{name}" if fit.l2 and target.source is not None else ""
    value = format_number(gradients.gradient[parameter])
    return f"{text}    ∂J/∂{name} = Σ {' · '.join(factors)}{penalty} = {value}"
