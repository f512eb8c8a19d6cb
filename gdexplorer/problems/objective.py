"""The function that descent minimizes: a formula, plus another summed over the rows of a table.

Only an objective's graph is compiled. Its constants and its table are kernel arguments, so changing
them compiles nothing.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from gdexplorer.formula.differentiate import (
    build_gauss_newton_product,
    build_gradient,
    build_hessian_vector_product,
)
from gdexplorer.formula.evaluate import evaluate_nodes
from gdexplorer.formula.tree import ONE, ZERO, Node, make_symbol, replace_nodes, topological_sort
from gdexplorer.jit.arguments import Count
from gdexplorer.jit.compiler import compile_kernel

if TYPE_CHECKING:
    from gdexplorer.jit.kernel import Array, Index, Kernel
    from gdexplorer.jit.tracer import Tracer

ROW_LANES = 8  # fixed, so that sums over rows round identically on every processor
L2_SYMBOL = "L2 strength"  # the space prevents a collision with a parameter's name

_CHEAP_OPS = ("add", "sub", "mul", "neg", "abs", "pow")
_EXPENSIVE_OP_COST_NS = 12
_SERIES_OPS = ("sigmoid", "softplus")
_TILE_BLOCKS = 16  # of ROW_LANES rows; a tile stays in the first-level cache between its loops


class Quantity(IntEnum):
    """What an objective computes at a point.

    The Gauss–Newton product omits the model's second derivatives from the Hessian. For an objective
    with no model, it equals the Hessian-vector product.
    """

    VALUE = 0
    VALUE_AND_GRADIENT = 1
    HESSIAN_VECTOR_PRODUCT = 2
    GAUSS_NEWTON_PRODUCT = 3

    @property
    def is_product(self) -> bool:
        """Whether this is a matrix times a direction, which must then be supplied."""
        return self >= Quantity.HESSIAN_VECTOR_PRODUCT

    def count_outputs(self, dimension: Count) -> Count:
        """Return how many numbers the quantity consists of, for `dimension` variables."""
        return int(self != Quantity.VALUE) * dimension + int(not self.is_product)


VALUE, VALUE_AND_GRADIENT, HESSIAN_VECTOR_PRODUCT, GAUSS_NEWTON_PRODUCT = Quantity


@dataclass(frozen=True)
class Batch:
    """A traced mini-batch: the rows `order[:count]`, whose sum is multiplied by `weight`."""

    order: Array
    count: Tracer
    weight: Tracer


@dataclass(frozen=True)
class ObjectiveGraph:
    """The structure of an objective. Equal graphs share their machine code.

    Attributes
    ----------
    variables, constants, columns
        The names of the symbols, in the order of a point, of the constants and of a table's row.
    formula
        The term that does not depend on the table.
    row_formula
        The term that is summed over the rows.
    prediction
        The node of `row_formula` that is the model's output, if there is one.
    """

    variables: tuple[str, ...]
    formula: Node
    constants: tuple[str, ...] = ()
    row_formula: Node = ZERO
    columns: tuple[str, ...] = ()
    prediction: Node | None = None

    @property
    def is_vectorizable(self) -> bool:
        """Whether SIMD lanes can hold several points. A table uses the lanes for its rows."""
        return not self.columns

    @property
    def has_costly_value(self) -> bool:
        """Whether the value needs a logarithm for each row that the gradient does not need."""
        return any(node.op == "softplus" for node in topological_sort([self.row_formula]))

    @property
    def directions(self) -> tuple[str, ...]:
        """The names of the symbols for the direction of a matrix-vector product."""
        return tuple(f"direction {variable}" for variable in self.variables)

    @property
    def is_dense(self) -> bool:
        """Whether the graph is dense layers, whose widths and dimension are kernel arguments."""
        return False

    def declare_dimension(self, kernel: Kernel) -> Index:
        """Return the number of variables, for traced code."""
        return kernel.declare_int("dimension") if self.is_dense else len(self.variables)

    def trace(
        self,
        kernel: Kernel,
        quantity: Quantity,
        x: Array,
        out: Array,
        direction: Array | None = None,
        batch: Batch | None = None,
    ) -> None:
        """Emit code that writes `quantity` at `x` to `out`, with any value before the gradient.

        A product needs `direction`. With `batch`, only those rows are summed.
        """
        constants = kernel.declare_constant_array("batch_constants" if batch else "constants")
        scopes = [_ArrayBindings(self.constants, constants), _ArrayBindings(self.variables, x)]
        if direction is not None:
            scopes.append(_ArrayBindings(self.directions, direction))
        outputs = _build_outputs(self, self.formula, None, quantity)
        for index, value in enumerate(evaluate_nodes(outputs, _merge_scopes(scopes))):
            out[index] = value
        if self.columns:
            terms = _build_outputs(self, self.row_formula, self.prediction, quantity)
            self._emit_row_sums(kernel, terms, scopes, out, batch)

    def _emit_row_sums(
        self,
        kernel: Kernel,
        terms: Sequence[Node],
        scopes: Sequence[_ArrayBindings],
        out: Array,
        batch: Batch | None,
    ) -> None:
        """Add the weighted sum of each term over the rows to `out`, `ROW_LANES` rows at a time.

        The steps of a series depend on each other, and a processor overlaps them for successive
        rows only in a short loop. So each stage of `_split_stages` has its own loop over a tile of
        rows (loop fission). This changes no result.
        """
        from gdexplorer.jit.tracer import pack_vector  # the first paint loads no compiler

        width = len(self.columns)
        row_count = batch.count if batch else kernel.declare_int("row_count")
        block_count = (row_count + ROW_LANES - 1) // ROW_LANES
        # Each term is a product of two factors, for a fused multiply-add.
        factors = [node for term in terms for node in _get_factors(term)]
        stages = [] if batch else _split_stages(factors)
        buffers = {node: kernel.allocate_array(_TILE_BLOCKS, ROW_LANES) for node in chain(*stages)}
        sums = kernel.allocate_array(len(terms), ROW_LANES)
        for index in kernel.unrolled_range(len(terms)):
            sums[index] = 0.0
        lane_indices = pack_vector([row_count * 0.0 + lane for lane in range(ROW_LANES)])

        def load_cells(block: Tracer) -> Array:
            if not batch:
                return kernel.declare_float_array("table", ROW_LANES).offset(block * width)
            indices = [(block * ROW_LANES + i).fmin(row_count - 1) for i in range(ROW_LANES)]
            rows = [batch.order[index] for index in indices]
            offsets = [row // ROW_LANES * (width * ROW_LANES) + row % ROW_LANES for row in rows]
            table = kernel.declare_float_array("batch_table")
            cells = kernel.allocate_array(width, ROW_LANES)
            for column in kernel.unrolled_range(width):
                cells[column] = pack_vector([table[i + column * ROW_LANES] for i in offsets])
            return cells

        def evaluate_block(roots: Sequence[Node], block: Tracer, stage: int) -> list[Tracer]:
            stored = list(chain(*stages[:stage]))
            symbols = {node: make_symbol(f"stage output {i}") for i, node in enumerate(stored)}
            bindings = {symbols[node].label: buffers[node][block % _TILE_BLOCKS] for node in stored}
            cells = _ArrayBindings(self.columns, load_cells(block))
            formulas = [replace_nodes(root, symbols) for root in roots] if stored else roots
            return evaluate_nodes(formulas, _merge_scopes([bindings, cells, *scopes]))

        def add_block(block: Tracer) -> None:
            values = evaluate_block(factors, block, len(stages))
            products = list(enumerate(zip(values[::2], values[1::2], strict=True)))
            remaining_rows = row_count - block * ROW_LANES
            with kernel.if_then(remaining_rows >= ROW_LANES, likely=True):
                for index, (left, right) in products:
                    sums[index] = sums[index].add_product(left, right)
            with kernel.if_then(remaining_rows < ROW_LANES):  # the last block is padded
                is_valid = lane_indices < remaining_rows
                for index, (left, right) in products:
                    sums[index] = is_valid.select(sums[index] + left * right, sums[index])

        for first in kernel.range(0, block_count, _TILE_BLOCKS):
            stop = block_count.fmin(first + _TILE_BLOCKS)
            for stage, nodes in enumerate(stages):
                for block in kernel.range(first, stop):
                    for node, value in zip(nodes, evaluate_block(nodes, block, stage), strict=True):
                        buffers[node][block % _TILE_BLOCKS] = value
                    if nodes is stages[-1]:  # the series read no rows, so fetch the next tile
                        for column in range(width):
                            load_cells(block).prefetch(_TILE_BLOCKS * width + column)
            for block in kernel.range(first, stop):
                add_block(block)

        weight = batch.weight if batch else kernel.declare_float("row_weight")
        for index in kernel.unrolled_range(len(terms)):
            out[index] += weight * sums[index].reduce_sum()


class Objective:
    """A graph together with its numbers.

    Parameters
    ----------
    graph
        The structure.
    constants
        A value for each of `graph.constants`.
    table
        An array for each of `graph.columns`.
    weight
        The factor of the sum over rows.
    """

    def __init__(
        self,
        graph: ObjectiveGraph,
        constants: Sequence[float] | np.ndarray,
        table: Sequence[np.ndarray] = (),
        weight: float = 1.0,
    ) -> None:
        self.graph, self.weight, self.dimension = graph, weight, len(graph.variables)
        self.constants = np.array(constants, dtype=float)
        self.row_count = len(table[0]) if graph.columns else 0
        self.table = _pack_blocks(table, self.row_count)

    @property
    def arguments(self) -> dict[str, object]:
        """The kernel arguments that `graph.trace` declares."""
        return {
            "constants": self.constants,
            "table": self.table,
            "row_count": self.row_count,
            "row_weight": self.weight,
        }

    @property
    def cost_ns(self) -> float:
        """An estimate, from operation counts, of the nanoseconds that one value takes."""
        row_cost = estimate_cost_ns(self.graph.row_formula)
        return estimate_cost_ns(self.graph.formula) + self.row_count * row_cost / ROW_LANES

    def compute(
        self, quantity: Quantity, points: np.ndarray, directions: np.ndarray | None = None
    ) -> np.ndarray:
        """Return a row of outputs for each row of `points` (and of `directions`, for a product)."""
        graph = self.graph
        out = np.empty((len(points), quantity.count_outputs(self.dimension)))
        if graph.columns:
            compile_kernel(_emit_point_loop, graph, quantity)(
                points=np.ascontiguousarray(points, dtype=float),
                directions=None if directions is None else np.ascontiguousarray(directions, float),
                point_count=len(points),
                out=out,
                **self.arguments,
            )
            return out
        # Without a table, NumPy is fast enough and avoids a compilation.
        bindings = dict(zip(graph.constants, self.constants, strict=True))
        bindings.update(zip(graph.variables, points.T, strict=True))
        if directions is not None:
            bindings.update(zip(graph.directions, directions.T, strict=True))
        outputs = _build_outputs(graph, graph.formula, None, quantity)
        for index, value in enumerate(evaluate_nodes(outputs, bindings)):
            out[:, index] = value
        return out

    def raise_pending_exception(self) -> None:
        """Raise any exception that a Python callback stored while a kernel ran."""


class _ArrayBindings(Mapping[str, "Tracer"]):
    """Names for the elements of a traced array. An element is loaded only when it is looked up."""

    def __init__(self, names: Sequence[str], array: Array) -> None:
        self._indices, self._array = {name: index for index, name in enumerate(names)}, array

    def __getitem__(self, name: str) -> Tracer:
        return self._array[self._indices[name]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._indices)

    def __len__(self) -> int:
        return len(self._indices)


def _get_factors(term: Node) -> tuple[Node, ...]:
    return term.args if term.op == "mul" else (term, ONE)


def _split_stages(roots: Sequence[Node]) -> list[list[Node]]:
    """Return the nodes to compute in earlier loops: the operand of the series, then the series.

    There are no stages unless every series has the same operand, as those of log loss do.
    """
    series = [node for node in topological_sort(roots) if node.op in _SERIES_OPS]
    operands = list({node.args[0] for node in series})
    return [operands, series] if len(operands) == 1 else []


def _merge_scopes(scopes: Sequence[Mapping[str, Tracer]]) -> Mapping[str, Tracer]:
    return ChainMap(*scopes)  # type: ignore[arg-type]  # never written to


@lru_cache(maxsize=128)
def _build_outputs(
    graph: ObjectiveGraph, formula: Node, prediction: Node | None, quantity: Quantity
) -> tuple[Node, ...]:
    variables = [make_symbol(name) for name in graph.variables]
    if not quantity.is_product:
        return (formula,) if quantity == VALUE else (formula, *build_gradient(formula, variables))
    direction = [make_symbol(name) for name in graph.directions]
    if quantity == GAUSS_NEWTON_PRODUCT and prediction is not None:
        return build_gauss_newton_product(formula, prediction, variables, direction)
    return build_hessian_vector_product(formula, variables, direction)


@lru_cache(maxsize=128)
def estimate_cost_ns(formula: Node) -> int:
    """Return the nanoseconds that evaluating `formula` takes, from its operation counts."""
    operations = [node.op for node in topological_sort([formula]) if node.args]
    return 1 + sum(1 if op in _CHEAP_OPS else _EXPENSIVE_OP_COST_NS for op in operations)


def _emit_point_loop(kernel: Kernel, graph: ObjectiveGraph, quantity: Quantity) -> None:
    dimension = graph.declare_dimension(kernel)
    output_count = quantity.count_outputs(dimension)
    for index in kernel.range(0, kernel.declare_int("point_count")):
        x = kernel.declare_float_array("points").offset(index * dimension)
        out = kernel.declare_float_array("out").offset(index * output_count)
        direction = None
        if quantity.is_product:
            direction = kernel.declare_float_array("directions").offset(index * dimension)
        graph.trace(kernel, quantity, x, out, direction)


def _pack_blocks(columns: Sequence[np.ndarray], row_count: int) -> np.ndarray:
    """Lay the table out as [block, column, lane], so that a pass reads memory sequentially."""
    full_blocks, remainder = divmod(row_count, ROW_LANES)
    blocks = np.zeros((full_blocks + 1, len(columns), ROW_LANES))
    split = row_count - remainder
    for index, column in enumerate(columns):
        blocks[:full_blocks, index] = column[:split].reshape(full_blocks, ROW_LANES)
        blocks[full_blocks, index, :remainder] = column[split:]
    return blocks
