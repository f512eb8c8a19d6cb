"""A problem whose gradient includes a mutation, so that the engine's own loop makes the mistake."""

from dataclasses import dataclass, field

import numpy as np
from typing_extensions import override

from gdexplorer.formula.tree import ZERO
from gdexplorer.homework.mutations import Mutation
from gdexplorer.jit.kernel import Array, Kernel
from gdexplorer.problems.objective import (
    VALUE_AND_GRADIENT,
    Batch,
    Objective,
    ObjectiveGraph,
    Quantity,
)
from gdexplorer.problems.problem import Problem


class MutatedProblem(Problem):
    """`problem` under `mutation`. The mutation is a kernel argument, so it compiles nothing new."""

    def __init__(self, problem: Problem, mutation: Mutation, step_size: float) -> None:
        self.variables, self.l1_weights = problem.variables, problem.l1_weights
        inner = mutation.objective or problem.objective
        self.objective = _MutatedObjective(inner, mutation, step_size)


class _MutatedObjective(Objective):
    def __init__(self, inner: Objective, mutation: Mutation, step_size: float) -> None:
        self.graph = _MutatedGraph(inner.graph.variables, ZERO, inner=inner.graph)
        self.dimension = inner.dimension
        self._inner, self._mutation, self._step_size = inner, mutation, step_size

    @property
    @override
    def arguments(self) -> dict[str, object]:
        mutation, dimension = self._mutation, self.dimension
        return self._inner.arguments | {
            "mutation_factors": mutation.get_factors(dimension),
            "mutation_permutation": np.array(mutation.permutation or range(dimension), np.int64),
            "mutation_order": np.array(mutation.update_order or range(dimension), np.int64),
            "mutation_evaluations": dimension if mutation.update_order else 1,
            "mutation_step_size": self._step_size,
        }

    @property
    @override
    def cost_ns(self) -> float:
        return self._inner.cost_ns * max(1, len(self._mutation.update_order))

    @override
    def compute(
        self, quantity: Quantity, points: np.ndarray, directions: np.ndarray | None = None
    ) -> np.ndarray:
        """Apply the mutation's factors and permutation. Its update order affects only a descent."""
        outputs = self._inner.compute(quantity, points, directions)
        if quantity == VALUE_AND_GRADIENT:
            outputs[:, 1:] = self._mutation.apply(outputs[:, 1:])
        return outputs

    @override
    def raise_pending_exception(self) -> None:
        self._inner.raise_pending_exception()


@dataclass(frozen=True)
class _MutatedGraph(ObjectiveGraph):
    inner: ObjectiveGraph = field(kw_only=True)

    @property
    @override
    def is_vectorizable(self) -> bool:
        return False

    @property
    @override
    def is_dense(self) -> bool:
        return self.inner.is_dense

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
        if quantity != VALUE_AND_GRADIENT:
            self.inner.trace(kernel, quantity, x, out, direction, batch)
            return
        dimension = self.declare_dimension(kernel)
        point, inner_out = kernel.allocate_array(dimension), kernel.allocate_array(1 + dimension)
        for j in kernel.unrolled_range(dimension):
            point[j] = x[j]
        # A sequential update evaluates the gradient after each coordinate moves; others only once.
        for position in kernel.range(0, dimension):
            with kernel.if_then(position < kernel.declare_int("mutation_evaluations")):
                self.inner.trace(kernel, quantity, point, inner_out, batch=batch)
            with kernel.if_then(position < 1):
                out[0] = inner_out[0]
            j = kernel.declare_int_array("mutation_order")[position]
            source = kernel.declare_int_array("mutation_permutation")[j]
            derivative = kernel.declare_float_array("mutation_factors")[j] * inner_out[1 + source]
            out[1 + j] = derivative
            point[j] -= kernel.declare_float("mutation_step_size") * derivative
