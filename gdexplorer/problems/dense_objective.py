"""The objective of a network or a softmax model, as loops over dense layers.

Only the activation and the loss are compiled. The widths are kernel arguments, so adding a unit or
a layer compiles nothing.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from typing_extensions import override

from gdexplorer.data.transforms import Standardization
from gdexplorer.formula.evaluate import extract_constants
from gdexplorer.formula.tree import ZERO
from gdexplorer.jit.compiler import compile_kernel
from gdexplorer.problems.layers import CHUNK_ROWS, count_planes, pad_to_tile
from gdexplorer.problems.losses import Loss
from gdexplorer.problems.models import Model
from gdexplorer.problems.objective import (
    L2_SYMBOL,
    ROW_LANES,
    Batch,
    Objective,
    ObjectiveGraph,
    Quantity,
    estimate_cost_ns,
)

if TYPE_CHECKING:  # the first paint loads no compiler
    from gdexplorer.jit.kernel import Array, Kernel


@dataclass(frozen=True)
class DenseGraph(ObjectiveGraph):
    """Dense layers of any widths. `formula` is the activation, and `row_formula` is the loss.

    Attributes
    ----------
    softmax_scale
        The factor of the softmax cross-entropy that replaces `row_formula`, or 0 for one output.
    """

    softmax_scale: float = 0.0

    @property
    @override
    def is_dense(self) -> bool:
        return True

    @override
    def trace(
        self,
        kernel: Kernel,
        quantity: Quantity,
        x: Array,
        out: Array,
        direction: Array | None = None,
        batch: Batch | None = None,
    ) -> None:
        """Emit a call, so that every optimizer and every use shares one compilation."""
        from gdexplorer.problems.dense_kernel import emit_dense_objective

        cell_count = (
            count_planes(quantity.is_product) * CHUNK_ROWS * kernel.declare_int("block_length")
        )
        workspace = kernel.allocate_array(cell_count + kernel.declare_int("sum_count"))
        callee = compile_kernel(emit_dense_objective, self, self.softmax_scale, quantity)
        arrays = {"x": x, "out": out, "direction": direction or x, "workspace": workspace}
        if batch:
            rows, count, weight = batch.order, batch.count, batch.weight
            kernel.call(callee, **arrays, row_order=rows, row_count=count, row_weight=weight)
        else:
            kernel.call(callee, **arrays)


class DenseObjective(Objective):
    """`weight` times the sum of the rows' losses, plus `l2` times the sum of the squared weights.

    The kernel reads `x` in place and applies any `standardization`, so no table is copied.
    """

    def __init__(
        self,
        model: Model,
        loss: Loss,
        x: np.ndarray,
        y: np.ndarray,
        standardization: Standardization | None,
        l2: float,
        weight: float,
    ) -> None:
        tree = model.activation.tree if model.activation else ZERO
        (activation,), constants = extract_constants([tree], ("z",))
        softmax_scale = 1 / math.log(loss.log_base or math.e) if model.output_count > 1 else 0.0
        names = L2_SYMBOL, *constants
        self.graph = DenseGraph((), activation, names, loss.tree, ("x", "y"), None, softmax_scale)
        self.constants = np.array([l2, *constants.values()])
        self.table, self.weight = np.ascontiguousarray(x), weight
        self.dimension, self.row_count, self._model = len(model.parameters), len(y), model

        layout, first_input, first_sum = [], 0, 0
        for layer in model.layers:
            inputs_padded, units_padded = map(pad_to_tile, (layer.input_count, layer.unit_count))
            first_unit, widths = first_input + inputs_padded, (layer.input_count, layer.unit_count)
            layout.append((*widths, first_input, first_unit, layer.offset, first_sum))
            first_input, first_sum = first_unit, first_sum + units_padded * (1 + inputs_padded)
        self._arguments = {
            "dimension": self.dimension,
            "layout": np.array(layout, dtype=np.int64),
            "layer_count": len(layout),
            "block_length": first_input + pad_to_tile(model.output_count),
            "sum_count": first_sum,
            "shifts": standardization.shifts if standardization else np.zeros(x.shape[1]),
            "factors": 1 / standardization.scales if standardization else np.ones(x.shape[1]),
            "targets": np.ascontiguousarray(y),
            "row_order": np.arange(len(y), dtype=np.int64),
        }

    @property
    @override
    def arguments(self) -> dict[str, object]:
        return super().arguments | self._arguments

    @property
    @override
    def cost_ns(self) -> float:
        activation_cost = sum(self._model.hidden) * estimate_cost_ns(self.graph.formula)
        loss_cost = self._model.output_count * estimate_cost_ns(self.graph.row_formula)
        row_cost = 2 * self.dimension + activation_cost + loss_cost
        return self.dimension + self.row_count * row_cost / ROW_LANES
