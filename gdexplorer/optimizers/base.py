"""The interface between the descent kernel and an update rule."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from gdexplorer.jit.arguments import Count

if TYPE_CHECKING:  # the first paint loads no compiler
    from gdexplorer.jit.kernel import Array, Index, Kernel, Span
    from gdexplorer.jit.tracer import Tracer


@dataclass(frozen=True)
class StepContext:
    """The traced inputs of step `t`, counted from 1. The rule updates `x` and `state` in place.

    Attributes
    ----------
    step_size
        The step size after the schedule.
    loss, gradient
        The objective and its gradient at `x`, on the mini-batch and with the noise, if any.
    constants
        The rule's hyperparameters and numeric literals.
    get_stall_threshold
        Maps a coordinate's index to the largest change that the stopping rule treats as no change.
    evaluate_value_and_gradient
        ``(point, out)``: writes the objective at `point`, and then its gradient, to `out`.
    compute_hessian_vector_product, compute_gauss_newton_product
        ``(vector, out)``: writes the product of that matrix at `x` and `vector` to `out`.
    coordinate_steps
        Where a rule that was built for L1 writes each coordinate's step per unit of gradient.
    project_coordinate
        ``(index, value)``: returns the nearest value within the bounds. None if there are none.
    """

    kernel: Kernel
    dimension: Index
    t: Tracer
    step_size: Tracer
    x: Array
    loss: Tracer
    gradient: Array
    state: Array
    constants: Array
    get_stall_threshold: Callable[[Index | Span], Tracer]
    evaluate_value_and_gradient: Callable[[Array, Array], None]
    compute_hessian_vector_product: Callable[[Array, Array], None]
    compute_gauss_newton_product: Callable[[Array, Array], None]
    coordinate_steps: Array
    project_coordinate: Callable[[Index | Span, Tracer], Tracer] | None


class Update(Protocol):
    """The compiled part of a rule. Equal updates share their machine code."""

    @property
    def is_vectorizable(self) -> bool:
        """Whether several starts can be updated together in vector lanes."""

    def get_state_length(self, dimension: Count) -> Count:
        """Return the number of values that persist between steps."""

    def trace(self, context: StepContext) -> None:
        """Emit the code of one step."""
