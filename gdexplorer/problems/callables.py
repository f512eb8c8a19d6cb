"""`CallableProblem`: an objective given as Python functions, which the compiled loop calls back."""

from __future__ import annotations

import sys
import threading
import timeit
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gdexplorer.errors import InputError
from gdexplorer.formula.tree import ZERO
from gdexplorer.jit.arguments import Callback
from gdexplorer.problems.objective import VALUE, Batch, Objective, ObjectiveGraph, Quantity
from gdexplorer.problems.parameter_layout import ParameterLayout, is_tensor, iterate_leaves
from gdexplorer.problems.problem import Problem

if TYPE_CHECKING:
    from gdexplorer.jit.kernel import Array, Kernel

_VectorFunction = Callable[[np.ndarray], np.ndarray]

_RELATIVE_STEP = 2e-4  # near ε^(1/5), which balances truncation and rounding at fourth order
_MIN_STEP_SCALE = 1e-2  # stands in for |x| near 0
_FLOAT32_RELATIVE_STEP, _FLOAT32_MIN_STEP_SCALE = 2e-2, 0.5
_SCALAR_LAYOUT = ParameterLayout.from_value(0.0)
_CALL_COST_NS = 10_000.0
_VIEW_COST_FACTOR = 6  # views sample less densely, because Python calls compete for the GIL


class CallableProblem(Problem):
    """A problem given by a user's Python functions.

    Parameters
    ----------
    func
        Returns the value of f.
    gradient
        Returns the gradient of f. With None, it comes from autograd if the parameters are
        tensors, and is otherwise estimated by finite differences.
    layout
        The container that both functions receive, or the shape of an array; () means a scalar.
    maximize
        Whether f is maximized.
    """

    has_exact_gradient = is_thread_safe = False

    def __init__(
        self,
        func: Callable[..., object],
        gradient: Callable[..., object] | None,
        layout: ParameterLayout | tuple[int, ...],
        maximize: bool = False,
    ) -> None:
        if isinstance(layout, tuple):
            layout = ParameterLayout.from_value(np.zeros(layout))
        self._func, self._gradient, self.layout = func, gradient, layout
        self.variables = layout.variable_names
        self.maximize, self.has_user_gradient = maximize, gradient is not None
        self.uses_autograd = bool(layout.tensors)
        graph = _CallbackGraph(self.variables, ZERO)
        self.objective = _CallbackObjective(
            graph, self._compute_value, self._compute_gradient, layout.epsilon
        )

    def copy_for_sampling(self) -> CallableProblem:
        """Return a copy that may be evaluated anywhere, from any thread.

        Its functions run one at a time, and are undefined wherever they raise an exception.
        """
        lock = threading.Lock()

        def guard_function(function: Callable[..., object]) -> Callable[..., object]:
            def call_function(parameters: object) -> object:
                try:
                    with lock:
                        return function(parameters)
                except OverflowError:
                    raise
                except Exception as error:
                    raise ArithmeticError from error

            return call_function

        gradient = guard_function(self._gradient) if self._gradient else None
        return CallableProblem(guard_function(self._func), gradient, self.layout, self.maximize)

    def measure_cost(self, point: np.ndarray) -> None:
        """Set the objective's cost, which sizes a view's grid, from a timed call at `point`."""
        seconds = min(timeit.repeat(lambda: self._compute_value(point), number=1, repeat=3))
        assert isinstance(self.objective, _CallbackObjective)
        self.objective.call_cost_ns = _VIEW_COST_FACTOR * max(1e9 * seconds, _CALL_COST_NS)

    def _compute_value(self, x: np.ndarray) -> np.ndarray:
        return self._call_user_function(self._func, "func", _SCALAR_LAYOUT, x)

    def _compute_gradient(self, x: np.ndarray) -> np.ndarray:
        if self._gradient is not None:
            return self._call_user_function(self._gradient, "gradient", self.layout, x)
        if self.uses_autograd and (gradient := self._backpropagate(x)) is not None:
            return np.asarray(self.sign * gradient)
        self.uses_autograd = False
        directions = (np.eye(1, len(x), index)[0] for index in range(len(x)))
        return np.concatenate(
            [
                _estimate_derivative(self._compute_value, x, e, self.layout.epsilon)
                for e in directions
            ]
        )

    def _backpropagate(self, x: np.ndarray) -> np.ndarray | None:
        """Return PyTorch's gradient of `func`, or None if autograd cannot follow it."""
        torch, parameters = sys.modules["torch"], self.layout.unflatten(x)
        tensors = [leaf for _, leaf in iterate_leaves(parameters) if is_tensor(leaf)]
        for tensor in tensors:
            tensor.requires_grad_()
        try:
            with torch.enable_grad():
                value = self._func(parameters)
                gradients = torch.autograd.grad(value, tensors, materialize_grads=True)
        except Exception:  # such as .item() or .numpy(); a real error recurs without autograd
            return None
        return self.layout.flatten(list(gradients))

    def _call_user_function(
        self, function: Callable[..., object], name: str, output: ParameterLayout, x: np.ndarray
    ) -> np.ndarray:
        """Return `sign * function(x)` as a vector, with ∞ or NaN for an arithmetic error."""
        try:
            with np.errstate(all="ignore"):
                result = function(self.layout.unflatten(x))
        except (ArithmeticError, ValueError) as error:
            if not is_domain_error(error):
                raise
            return np.full(output.size, np.inf if isinstance(error, OverflowError) else np.nan)
        if (vector := output.flatten(result)) is None:
            expected = "one number" if output.size == 1 else f"{output.size} numbers"
            expected += ", in the same arrays as initialization" * output.is_container
            raise InputError(
                f"`{name}` must return {expected}, but returned {result!s:.200}.", name
            )
        return np.asarray(self.sign * vector)


def is_domain_error(error: BaseException) -> bool:
    """Return whether Python's arithmetic raised `error` where NumPy would give ∞ or NaN."""
    is_from_math_module = str(error).startswith(("math domain error", "expected a "))
    return isinstance(error, ArithmeticError) or (
        isinstance(error, ValueError) and is_from_math_module
    )


def _estimate_derivative(
    function: _VectorFunction, x: np.ndarray, direction: np.ndarray, epsilon: float
) -> np.ndarray:
    """Estimate a directional derivative with the five-point central difference."""
    relative_step, min_scale = _RELATIVE_STEP, _MIN_STEP_SCALE
    if epsilon > sys.float_info.epsilon:
        relative_step, min_scale = _FLOAT32_RELATIVE_STEP, _FLOAT32_MIN_STEP_SCALE
    with np.errstate(all="ignore"):
        h = relative_step * max(float(np.abs(x * direction).max()), min_scale)
        inner = function(x + h * direction) - function(x - h * direction)
        outer = function(x + 2 * h * direction) - function(x - 2 * h * direction)
        return np.asarray((8 * inner - outer) / (12 * h))


@dataclass(frozen=True)
class _CallbackGraph(ObjectiveGraph):
    """Writes [quantity, x, direction] to a buffer, calls Python, and reads the outputs from it."""

    @property
    def is_vectorizable(self) -> bool:
        return False

    def trace(
        self,
        kernel: Kernel,
        quantity: Quantity,
        x: Array,
        out: Array,
        direction: Array | None = None,
        batch: Batch | None = None,
    ) -> None:
        dimension, buffer = len(self.variables), kernel.declare_float_array("callback_buffer")
        buffer[0] = quantity
        for index in kernel.unrolled_range(dimension):
            buffer[1 + index] = x[index]
            buffer[1 + dimension + index] = 0.0 if direction is None else direction[index]
        kernel.invoke_callback("callback")
        for index in kernel.unrolled_range(quantity.count_outputs(dimension)):
            out[index] = buffer[index]


class _CallbackObjective(Objective):
    def __init__(
        self,
        graph: ObjectiveGraph,
        compute_value: _VectorFunction,
        compute_gradient: _VectorFunction,
        epsilon: float,
    ) -> None:
        super().__init__(graph, ())
        self._epsilon, self.call_cost_ns = epsilon, _CALL_COST_NS
        self._compute_value, self._compute_gradient = compute_value, compute_gradient
        self._pending_exception: BaseException | None = None

    @property
    def cost_ns(self) -> float:
        return self.call_cost_ns

    @property
    def arguments(self) -> dict[str, object]:
        buffer = np.zeros(1 + 2 * len(self.graph.variables))

        def handle_calls() -> Generator[None]:
            # An exception cannot cross machine code: NaN ends the run, and it is raised afterward.
            # A generator resumes inside its `try`, so Ctrl+C cannot be raised outside it.
            while True:
                try:
                    while True:
                        yield
                        if self._pending_exception is None:
                            x, direction = buffer[1:].reshape(2, -1).copy()
                            outputs = self._compute_at(Quantity(int(buffer[0])), x, direction)
                            buffer[: len(outputs)] = outputs
                        else:
                            buffer[:] = np.nan
                except GeneratorExit:
                    raise
                except BaseException as exception:
                    self._pending_exception = exception
                    buffer[:] = np.nan

        handler = handle_calls()
        next(handler)
        return {"callback_buffer": buffer, "callback": Callback(handler.__next__)}

    def compute(
        self, quantity: Quantity, points: np.ndarray, directions: np.ndarray | None = None
    ) -> np.ndarray:
        pairs = zip(points, points if directions is None else directions, strict=True)
        outputs = [self._compute_at(quantity, x, direction) for x, direction in pairs]
        return np.reshape(outputs, (len(points), quantity.count_outputs(len(self.graph.variables))))

    def raise_pending_exception(self) -> None:
        exception, self._pending_exception = self._pending_exception, None
        if exception is not None:
            raise exception

    def _compute_at(self, quantity: Quantity, x: np.ndarray, direction: np.ndarray) -> np.ndarray:
        if quantity.is_product:
            return _estimate_derivative(self._compute_gradient, x, direction, self._epsilon)
        value = self._compute_value(x)
        return value if quantity == VALUE else np.concatenate([value, self._compute_gradient(x)])
