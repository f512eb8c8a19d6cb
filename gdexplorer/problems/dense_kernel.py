"""Traced forward and backward passes through dense layers whose widths are run-time arguments.

Rows are processed in chunks of a few blocks, with a block's rows in vector lanes. The workspace has
several *planes*, each laid out as [block, unit, lane], in which the inputs and then every layer's
units follow each other. Widths are padded to a multiple of `TILE`, and a padding unit or row
repeats the last real one, so that no loop needs a remainder.

Hessian-vector products differentiate both passes along a direction (Pearlmutter, 1994). Those
directional derivatives are called tangents.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from gdexplorer.formula.differentiate import build_gradient
from gdexplorer.formula.evaluate import evaluate_nodes
from gdexplorer.formula.tree import Node, make_symbol
from gdexplorer.jit.kernel import Array, Index, Kernel
from gdexplorer.jit.tracer import Tracer, pack_vector
from gdexplorer.problems.layers import CHUNK_ROWS, TILE, count_planes, pad_to_tile
from gdexplorer.problems.objective import (
    GAUSS_NEWTON_PRODUCT,
    ROW_LANES,
    VALUE,
    ObjectiveGraph,
    Quantity,
)


@dataclass(frozen=True)
class _Layer:
    """A traced layer: a row of `DenseObjective`'s layout table, and its position in the stack."""

    index: Tracer
    input_count: Tracer
    unit_count: Tracer
    first_input: Tracer  # in a block of a plane
    first_unit: Tracer
    first_parameter: Tracer
    first_sum: Tracer  # in the padded sums, which hold the biases and then each unit's weights

    def get_unit(self, vector: Array, unit: Index) -> Array:
        """Return the part of a parameter vector that has the unit's bias and then its weights."""
        return vector.offset(self.first_parameter + unit * (1 + self.input_count))

    def get_weight_sums(self, sums: Array, unit: Index) -> Array:
        """Return the part of the padded sums that is for the unit's weights."""
        first_weight = self.first_sum + pad_to_tile(self.unit_count)
        return sums.offset(first_weight + unit * pad_to_tile(self.input_count))


def emit_dense_objective(
    kernel: Kernel, graph: ObjectiveGraph, softmax_scale: float, quantity: Quantity
) -> None:
    """Emit code that writes `quantity` at `x`, for the rows `row_order[:row_count]`, to `out`."""
    row_count, out = kernel.declare_int("row_count"), kernel.declare_float_array("out")
    passes = _Passes(kernel, graph, softmax_scale, quantity)
    for first_row in kernel.range(0, row_count, CHUNK_ROWS):
        passes.emit_chunk(first_row, (row_count - first_row).fmin(CHUNK_ROWS))
    if not quantity.is_product:
        out[0] = kernel.declare_float("row_weight") * passes.total_loss.value.reduce_sum()
    if quantity != VALUE:
        passes.emit_partials(out.offset(int(not quantity.is_product)))
    with kernel.if_then(passes.constants[0] > 0):
        passes.emit_penalty(out)


class _Passes:
    """The traced state of one evaluation. The methods emit its stages."""

    def __init__(
        self, kernel: Kernel, graph: ObjectiveGraph, softmax_scale: float, quantity: Quantity
    ) -> None:
        self._kernel, self._graph, self._quantity = kernel, graph, quantity
        self._softmax_scale = softmax_scale
        self._x = kernel.declare_float_array("x")
        self._direction = kernel.declare_float_array("direction" if quantity.is_product else "x")
        self.constants = kernel.declare_constant_array("constants")
        self._layer_count = kernel.declare_int("layer_count")
        self._block_length = kernel.declare_int("block_length")
        workspace = kernel.declare_float_array("workspace", ROW_LANES)
        plane_length = self._block_length * (CHUNK_ROWS // ROW_LANES)
        planes = [workspace.offset(index * plane_length) for index in range(5)]
        # Until the backward pass reaches a hidden unit, its delta holds the activation's slope, and
        # its delta's tangent holds the slope's tangent. The last three planes are for products.
        self._values, self._deltas, self._value_tangents, self._delta_tangents = planes[:4]
        self._partial_sums = planes[4]
        self._sums = workspace.offset(count_planes(quantity.is_product) * plane_length).with_lanes(
            1
        )
        self.total_loss = kernel.allocate_scalar(0.0, ROW_LANES)

    def emit_chunk(self, first_row: Tracer, row_count: Tracer) -> None:
        """Add the losses of these rows to `total_loss`, and their derivatives to the sums."""
        kernel, last_index = self._kernel, self._layer_count - 1
        self._block_count = (row_count + ROW_LANES - 1) // ROW_LANES
        order = kernel.declare_int_array("row_order").offset(first_row)

        def get_rows(block: Tracer) -> list[Tracer]:
            return [order[(block * ROW_LANES + i).fmin(row_count - 1)] for i in range(ROW_LANES)]

        for block in kernel.range(0, self._block_count):
            self._emit_inputs(block, get_rows(block))
        for layer in self._iterate_layers():
            self._emit_pre_activations(layer)
            with kernel.if_then(layer.index < last_index):
                self._emit_activations(layer)
        for block in kernel.range(0, self._block_count):
            targets = kernel.declare_float_array("targets")
            y = pack_vector([targets[row] for row in get_rows(block)])
            positions = pack_vector([block * float(ROW_LANES) + i for i in range(ROW_LANES)])
            emit_loss = self._emit_softmax_loss if self._softmax_scale else self._emit_loss
            emit_loss(self._get_layer(last_index), block, y, positions < row_count)
        if self._quantity == VALUE:
            return
        for reversed_index in kernel.range(0, self._layer_count):
            layer = self._get_layer(last_index - reversed_index)
            self._emit_sums(layer, first_row > 0)
            with kernel.if_then(layer.index > 0):
                self._emit_input_deltas(layer)

    def emit_partials(self, out: Array) -> None:
        """Write the weighted sums to `out`, in the order of the parameters."""
        weight = self._kernel.declare_float("row_weight")
        for layer in self._iterate_layers():
            for unit in self._kernel.range(0, layer.unit_count):
                partials, sums = layer.get_unit(out, unit), layer.get_weight_sums(self._sums, unit)
                partials[0] = weight * self._sums[layer.first_sum + unit]
                for source in self._kernel.elementwise_range(layer.input_count):
                    partials.offset(1)[source] = weight * sums[source]

    def emit_penalty(self, out: Array) -> None:
        """Add the terms of λ‖w‖² to `out`."""
        kernel, strength, is_product = self._kernel, self.constants[0], self._quantity.is_product
        squares = kernel.allocate_sum()
        for layer in self._iterate_layers():
            for unit in kernel.range(0, layer.unit_count):
                weights = layer.get_unit(self._direction, unit).offset(1)
                partials = layer.get_unit(out, unit).offset(1 if is_product else 2)
                for source in kernel.elementwise_range(layer.input_count):
                    squares.add(weights[source] * weights[source])
                    if self._quantity != VALUE:
                        partials[source] += 2 * strength * weights[source]
        if not is_product:
            out[0] += strength * squares.value

    def _get_layer(self, index: Tracer) -> _Layer:
        row = self._kernel.declare_int_array("layout").offset(6 * index)
        return _Layer(index, *(row[column] for column in range(6)))

    def _iterate_layers(self) -> Iterator[_Layer]:
        return map(self._get_layer, self._kernel.range(0, self._layer_count))

    def _emit_inputs(self, block: Tracer, rows: list[Tracer]) -> None:
        """Standardize the features of `rows`, from the row-major table to the lanes of `block`."""
        count = self._kernel.declare_int_array("layout")[0]
        features = [self._kernel.declare_float_array("table").offset(row * count) for row in rows]
        shifts, factors = map(self._kernel.declare_float_array, ("shifts", "factors"))
        for column in self._kernel.range(0, pad_to_tile(count)):
            source, cell = column.fmin(count - 1), block * self._block_length + column
            centered = pack_vector([row[source] for row in features]) - shifts[source]
            self._values[cell] = centered * factors[source]
            if self._quantity.is_product:
                self._value_tangents[cell] = 0.0

    def _emit_pre_activations(self, layer: _Layer) -> None:
        self._multiply_forward(layer, self._x, self._values, self._values.__setitem__)
        if self._quantity.is_product:
            partial_sums, tangents = self._partial_sums, self._value_tangents

            def store_tangent(cell: Tracer, total: Tracer) -> None:
                tangents[cell] = partial_sums[cell] + total

            self._multiply_forward(layer, self._direction, self._values, partial_sums.__setitem__)
            self._multiply_forward(layer, self._x, tangents, store_tangent, has_bias=False)

    def _emit_activations(self, layer: _Layer) -> None:
        kernel, graph = self._kernel, self._graph
        bindings = {name: self.constants[index] for index, name in enumerate(graph.constants)}
        for block in kernel.range(0, self._block_count):
            first_cell = block * self._block_length + layer.first_unit
            for cell in kernel.range(first_cell, first_cell + pad_to_tile(layer.unit_count)):
                bindings["z"] = self._values[cell]
                self._values[cell], *derivatives = self._differentiate(graph.formula, "z", bindings)
                if self._quantity != VALUE:
                    self._deltas[cell] = derivatives[0]
                if self._quantity.is_product:
                    self._delta_tangents[cell] = derivatives[1] * self._value_tangents[cell]
                    self._value_tangents[cell] *= derivatives[0]

    def _emit_loss(self, layer: _Layer, block: Tracer, y: Tracer, is_valid: Tracer) -> None:
        cell = block * self._block_length + layer.first_unit
        bindings = {"h": self._values[cell], "y": y}
        loss, *derivatives = self._differentiate(self._graph.row_formula, "h", bindings)
        self.total_loss.value += is_valid.select(loss, 0.0)
        if self._quantity != VALUE:
            is_product = self._quantity.is_product
            tangent = derivatives[1] * self._value_tangents[cell] if is_product else None
            self._store_output_delta(cell, is_valid, derivatives[0], tangent)
            self._clear_padding_deltas(layer, cell)

    def _emit_softmax_loss(self, layer: _Layer, block: Tracer, y: Tracer, is_valid: Tracer) -> None:
        kernel, scale, logits = self._kernel, self._softmax_scale, self._values
        first_cell = block * self._block_length + layer.first_unit
        stop_cell, is_product = first_cell + layer.unit_count, self._quantity.is_product
        maximum = kernel.allocate_scalar(-np.inf, ROW_LANES)
        total, target, tangent_sum = (kernel.allocate_scalar(0.0, ROW_LANES) for _ in range(3))
        for cell in kernel.range(first_cell, stop_cell):
            maximum.value = maximum.value.fmax(logits[cell])
            target.value = (y == cell - first_cell).select(logits[cell], target.value)
        for cell in kernel.range(first_cell, stop_cell):
            exponential = logits[cell] = np.exp(logits[cell] - maximum.value)
            total.value += exponential
            if is_product:
                tangent_sum.value += exponential * self._value_tangents[cell]
        loss = np.log(total.value) + (maximum.value - target.value)
        self.total_loss.value += is_valid.select(scale * loss, 0.0)
        if self._quantity == VALUE:
            return
        for cell in kernel.range(first_cell, stop_cell):
            probability, tangent = logits[cell] / total.value, None
            if is_product:
                deviation = self._value_tangents[cell] - tangent_sum.value / total.value
                tangent = scale * probability * deviation
            error = probability - (y == cell - first_cell).select(1.0, 0.0)
            self._store_output_delta(cell, is_valid, scale * error, tangent)
        self._clear_padding_deltas(layer, first_cell)

    def _store_output_delta(
        self, cell: Tracer, is_valid: Tracer, delta: Tracer, tangent: Tracer | None
    ) -> None:
        # The Gauss–Newton matrix omits exactly the terms that are proportional to the delta.
        is_omitted = self._quantity == GAUSS_NEWTON_PRODUCT
        self._deltas[cell] = 0.0 if is_omitted else is_valid.select(delta, 0.0)
        if tangent is not None:
            self._delta_tangents[cell] = is_valid.select(tangent, 0.0)

    def _clear_padding_deltas(self, layer: _Layer, first_cell: Tracer) -> None:
        """Their sums are discarded, but uninitialized memory may hold slow subnormal numbers."""
        for unit in self._kernel.range(layer.unit_count, pad_to_tile(layer.unit_count)):
            self._deltas[first_cell + unit] = 0.0
            if self._quantity.is_product:
                self._delta_tangents[first_cell + unit] = 0.0

    def _emit_input_deltas(self, layer: _Layer) -> None:
        deltas, tangents, partial_sums = self._deltas, self._delta_tangents, self._partial_sums

        def add_partial_sum(cell: Tracer, total: Tracer) -> None:
            partial_sums[cell] += total

        def store_delta(cell: Tracer, total: Tracer) -> None:
            if self._quantity.is_product:
                tangents[cell] = deltas[cell] * partial_sums[cell] + tangents[cell] * total
            deltas[cell] *= total

        if self._quantity.is_product:
            self._multiply_backward(layer, self._direction, deltas, partial_sums.__setitem__)
            self._multiply_backward(layer, self._x, tangents, add_partial_sum)
        self._multiply_backward(layer, self._x, deltas, store_delta)

    def _emit_sums(self, layer: _Layer, is_continued: Tracer) -> None:
        """Sum each delta, and its products with the inputs, over the rows of the chunk."""
        kernel, factors = self._kernel, [(self._deltas, self._values)]
        if self._quantity.is_product:
            factors = [(self._delta_tangents, self._values), (self._deltas, self._value_tangents)]

        def get_vectors(plane: Array, first_cell: Tracer, block: Tracer) -> Array:
            return plane.offset(block * self._block_length + first_cell).with_lanes(TILE)

        def store_sums(destination: Array, totals: list[Tracer]) -> None:
            destination = destination.with_lanes(TILE)
            destination[0] = is_continued.select(destination[0], 0.0) + _reduce_lanes(totals)

        parts = ROW_LANES // TILE
        for unit in kernel.range(0, layer.unit_count, TILE):
            totals = [kernel.allocate_scalar(0.0, TILE) for _ in range(TILE)]
            for block in kernel.range(0, self._block_count):
                deltas = get_vectors(factors[0][0], layer.first_unit + unit, block)
                for index in range(TILE * parts):
                    totals[index // parts].value += deltas[index]
            store_sums(self._sums.offset(layer.first_sum + unit), [each.value for each in totals])

        for unit in kernel.range(0, layer.unit_count, 2):
            for source in kernel.range(0, layer.input_count, TILE):
                tile = [[kernel.allocate_scalar(0.0, TILE) for _ in range(TILE)] for _ in range(2)]
                for block in kernel.range(0, self._block_count):
                    for delta_plane, input_plane in factors:
                        deltas = get_vectors(delta_plane, layer.first_unit + unit, block)
                        inputs = get_vectors(input_plane, layer.first_input + source, block)
                        for part, i, j in np.ndindex(parts, 2, TILE):
                            delta, value = deltas[i * parts + part], inputs[j * parts + part]
                            tile[i][j].value = delta.multiply_add(value, tile[i][j].value)
                for i, totals in enumerate(tile):
                    destination = layer.get_weight_sums(self._sums, unit + i).offset(source)
                    store_sums(destination, [each.value for each in totals])

    def _multiply_forward(
        self,
        layer: _Layer,
        vector: Array,
        plane: Array,
        store: Callable[[Tracer, Tracer], None],
        has_bias: bool = True,
    ) -> None:
        """Pass b + W·a to `store` for each unit, with b and W from `vector` and a from `plane`."""
        for unit in self._kernel.range(0, layer.unit_count, TILE):
            units = [(unit + i).fmin(layer.unit_count - 1) for i in range(TILE)]
            rows = [layer.get_unit(vector, each) for each in units]
            self._multiply_tile(
                [row[0] if has_bias else 0.0 for row in rows],
                [row.offset(1) for row in rows],
                1,
                plane.offset(layer.first_input),
                layer.input_count,
                layer.first_unit + unit,
                store,
            )

    def _multiply_backward(
        self, layer: _Layer, vector: Array, plane: Array, store: Callable[[Tracer, Tracer], None]
    ) -> None:
        """Pass Wᵀ·δ to `store` for each input, with W from `vector` and δ from `plane`."""
        for source in self._kernel.range(0, layer.input_count, TILE):
            sources = [(source + i).fmin(layer.input_count - 1) for i in range(TILE)]
            self._multiply_tile(
                [0.0] * TILE,
                [layer.get_unit(vector, 0).offset(1 + each) for each in sources],
                1 + layer.input_count,
                plane.offset(layer.first_unit),
                layer.unit_count,
                layer.first_input + source,
                store,
            )

    def _multiply_tile(
        self,
        initial_values: list[Tracer | float],
        weights: list[Array],
        weight_stride: Index,
        operands: Array,
        term_count: Tracer,
        first_cell: Tracer,
        store: Callable[[Tracer, Tracer], None],
    ) -> None:
        """Compute `TILE` dot products for each block, with their totals in registers."""
        kernel = self._kernel
        for block in kernel.range(0, self._block_count):
            totals = [kernel.allocate_scalar(value, ROW_LANES) for value in initial_values]
            for term in kernel.range(0, term_count):
                operand = operands[block * self._block_length + term]
                for total, row in zip(totals, weights, strict=True):
                    total.value = operand.multiply_add(row[term * weight_stride], total.value)
            for index, total in enumerate(totals):
                store(block * self._block_length + first_cell + index, total.value)

    def _differentiate(self, formula: Node, name: str, bindings: dict[str, Tracer]) -> list[Tracer]:
        """Return the value of `formula`, and the derivatives in `name` that the quantity needs."""
        formulas = [formula]
        for _ in range((self._quantity != VALUE) + self._quantity.is_product):
            formulas += build_gradient(formulas[-1], [make_symbol(name)])
        return evaluate_nodes(formulas, bindings)


def _reduce_lanes(vectors: list[Tracer]) -> Tracer:
    """Return a vector of the sums of four vectors of four lanes."""
    a, b = (
        left.shuffle(right, (0, 4, 2, 6)) + left.shuffle(right, (1, 5, 3, 7))
        for left, right in (vectors[:2], vectors[2:])
    )
    return a.shuffle(b, (0, 1, 6, 7)) + a.shuffle(b, (2, 3, 4, 5))
