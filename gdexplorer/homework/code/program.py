"""A student's functions under one convention, as functions of the engine's flat points."""

from __future__ import annotations

import copy
import random
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gdexplorer.errors import InputError
from gdexplorer.homework.assignment import Assignment
from gdexplorer.homework.code.conventions import MAX_UNWATCHED_ROWS, Convention
from gdexplorer.homework.code.observation import (
    Observation,
    locate_exception,
    observe_call,
    watch_arrays,
    watch_tensors,
)
from gdexplorer.homework.code.outputs import SCALAR_LAYOUT, Reader, list_readers
from gdexplorer.homework.code.reference import Reference
from gdexplorer.homework.code.signature import Binding, Form, Role, StudentFunction
from gdexplorer.problems.callables import is_domain_error
from gdexplorer.problems.parameter_layout import (
    ParameterLayout,
    is_tensor,
    iterate_leaves,
    to_array,
)

COST, GRADIENT, LOOP = "cost", "gradient", "gradient_descent"
MAX_DIGITS = 9.0
_PROBE_POINT_COUNT = 2
_DATA_ROLES = (Role.DATA, Role.TARGETS, Role.ROWS, Role.PREDICTIONS)


class StudentCodeError(Exception):
    """A function raised `error`, or returned a value that cannot be graded."""

    def __init__(self, message: str, error: Exception | None = None) -> None:
        super().__init__(message)
        self.error = error
        self.location = locate_exception(error) if error else None

    @staticmethod
    def from_exception(name: str, error: Exception) -> StudentCodeError:
        """Return the error that says where the function called `name` raised `error`."""
        location = locate_exception(error)
        where = f" on {location}" if location else ""
        return StudentCodeError(
            f"{name} stopped{where} with {type(error).__name__}: {str(error).rstrip('.')}.", error
        )


@dataclass(frozen=True, eq=False)
class Program:
    """Calls a student's functions with flat points. Every call gets new copies of every array.

    Attributes
    ----------
    functions
        The functions by name: `COST`, `GRADIENT` and `LOOP`, or some of them.
    """

    functions: Mapping[str, StudentFunction]
    convention: Convention
    assignment: Assignment
    reference: Reference

    def call(
        self,
        name: str,
        point: np.ndarray,
        step_count: int = 0,
        step_size: float | None = None,
        keeps_integers: bool = False,
        is_observed: bool = False,
    ) -> object:
        """Return a function's output at `point`, or raise StudentCodeError if it raises."""
        function = self.functions[name]
        parameters = self.convention.make_parameters(function.form, point, keeps_integers)
        is_large = self.assignment.problem.row_count > MAX_UNWATCHED_ROWS
        if is_observed or is_large:
            parameters, convert = watch_arrays(parameters), watch_arrays
        else:
            convert = _identity
        step_size = self.assignment.config.step_size if step_size is None else step_size
        settings = {Role.STEP_SIZE: step_size, Role.COUNT: step_count}
        values = [
            get_parameter_argument(function, binding, parameters)
            if binding.role is Role.PARAMETERS
            else convert(self._make_argument(binding, point, settings))
            for binding in function.bindings
        ]
        try:
            with (
                _seed_generators() if name == LOOP else nullcontext(),
                watch_tensors() if is_large else nullcontext(),
            ):
                output = function.call(values)
        except InputError:
            raise
        except Exception as error:
            raise StudentCodeError.from_exception(name, error) from None
        if output is None and name == LOOP and function.form is not Form.NONE:
            updated = self.convention.get_layout(function.form).flatten(parameters)
            is_in_place = updated is not None and not np.allclose(updated, point, 1e-6, 0)
            return parameters if is_in_place else None
        return output

    def observe(self, name: str, point: np.ndarray, step_count: int = 0) -> Observation:
        """Call a function with tracing."""
        return observe_call(lambda: self.call(name, point, step_count, is_observed=True))

    def list_readers(self, name: str, output: object) -> list[Reader]:
        """Return the ways in which the function's result might be held in `output`."""
        if name == COST:
            return list(list_readers(output, SCALAR_LAYOUT, is_order_free=False))
        return [
            reader
            for form in self._list_output_forms(self.functions[name])
            for reader in list_readers(
                output, self.convention.get_layout(form), form is not Form.VARIABLES
            )
        ]

    def evaluate(self, name: str, point: np.ndarray) -> np.ndarray:
        """Return the cost or the gradient as a vector, with NaN for an arithmetic error."""
        reader = self.get_reader(name)
        try:
            output = self.call(name, point)
        except StudentCodeError as failure:
            if failure.error and is_domain_error(failure.error):
                return np.full(reader.layout.size, np.nan)
            raise
        if (vector := reader.read_point(output)) is None:
            raise self._make_output_error(name, output)
        return vector

    def get_reader(self, name: str) -> Reader:
        """Return the reader of the cost or the gradient, or raise StudentCodeError."""
        return self._get_best_reader(name)[1]

    def measure_agreement(self, name: str) -> float:
        """Return `measure_agreement` for the cost or the gradient, or raise StudentCodeError."""
        return self._get_best_reader(name)[0]

    def describe_call(self, name: str) -> str:
        """Return a clause that lists the arrays which a function was passed."""
        function, start, convention = self.functions[name], self.assignment.start, self.convention
        parameters = convention.make_parameters(function.form, start, False)
        remarks = {
            Role.DATA: " with a column of ones" * convention.has_ones,
            Role.TARGETS: " with classes −1 and 1" * convention.has_signed_labels,
            Role.PARAMETERS: " with the bias last" * convention.is_bias_last,
        }
        clauses = []
        for binding in function.bindings:
            label = binding.parameter.name
            if binding.role is Role.PENALTY:
                clauses.append(f"{label} = {self._make_argument(binding, start, {}):.6g}")
            elif binding.role in (*_DATA_ROLES, Role.PARAMETERS):
                value = (
                    get_parameter_argument(function, binding, parameters)
                    if binding.role is Role.PARAMETERS
                    else convention.make_data(binding.role, start)
                )
                if (array := to_array(value)) is not None and (shape := array.shape):
                    clauses.append(f"{label} of shape {shape}{remarks.get(binding.role, '')}")
        return ", ".join(clauses)

    @cached_property
    def _best_readers(self) -> dict[str, tuple[float, Reader]]:
        return {}

    def _get_best_reader(self, name: str) -> tuple[float, Reader]:
        if name not in self._best_readers:
            reference = self.reference
            points = reference.points[:_PROBE_POINT_COUNT]
            expected = (reference.values if name == COST else reference.gradients)[: len(points)]
            # A gradient that is kept in one buffer would be overwritten by the next call.
            outputs = [_copy_argument(self.call(name, point)) for point in points]
            candidates = []
            for reader in self.list_readers(name, outputs[0]):
                vectors = [v for each in outputs if (v := reader.read_point(each)) is not None]
                is_entry = name == COST and reader.paths != ((),) and isinstance(outputs[0], list)
                if len(vectors) == len(outputs) and not is_entry:
                    candidates.append((measure_agreement(np.array(vectors), expected), reader))
            if not candidates:
                raise self._make_output_error(name, outputs[0])
            self._best_readers[name] = max(candidates, key=lambda candidate: candidate[0])
        return self._best_readers[name]

    def _list_output_forms(self, function: StudentFunction) -> list[Form]:
        if self.convention.is_linear_fit and function.form in (Form.NONE, Form.WEIGHTS_AND_BIAS):
            return [Form.WEIGHTS_AND_BIAS, Form.WHOLE][:: -1 if self.convention.has_ones else 1]
        return [function.form]

    def _make_argument(
        self, binding: Binding, point: np.ndarray, settings: Mapping[Role, float]
    ) -> object:
        role, convention = binding.role, self.convention
        if role in settings:
            return settings[role]
        if role in _DATA_ROLES:
            return convention.make_data(role, point)
        if role is Role.ROW_COUNT:
            return convention.fit.row_count
        if role is Role.PENALTY:
            return (convention.fit.l2 or convention.fit.l1) * convention.penalty_factor
        if role in (Role.COST, Role.GRADIENT):
            return self._get_helper(COST if role is Role.COST else GRADIENT, binding)
        return _copy_argument(binding.value)

    def _get_helper(self, name: str, binding: Binding) -> object:
        """Return the student's own helper, the argument's default, or else the true function."""
        if name in self.functions:
            return self.functions[name].function
        if binding.parameter.default is not binding.parameter.empty:
            return binding.parameter.default
        if name == COST and (func := self.reference.func):
            return func
        layout, problem = self.convention.get_layout(Form.WHOLE), self.assignment.problem

        def compute_true_result(*arguments: object) -> object:
            if len(arguments) != 1 or (point := layout.flatten(arguments[0])) is None:
                raise InputError(
                    f"The check does not know what to pass to {LOOP} as "
                    f"`{binding.parameter.name}`. Add {name}=… to the call of check.",
                    name,
                )
            if name == COST:
                return float(self.reference.compute_values(point))
            return layout.unflatten(problem.sign * problem.compute_gradients(point))

        return compute_true_result

    def _make_output_error(self, name: str, output: object) -> StudentCodeError:
        count = 1 if name == COST else self.assignment.dimension
        expected = "one number" if count == 1 else f"{count:,} numbers"
        return StudentCodeError(
            f"`{name}` must return {expected}, but returned {describe_output(output)}."
        )


def get_parameter_argument(
    function: StudentFunction, binding: Binding, parameters: object
) -> object:
    """Return the whole container `parameters`, or the part of it that `binding` takes."""
    if function.form is Form.WHOLE:
        return parameters
    leaves = [leaf for _, leaf in iterate_leaves(parameters)]
    if function.form is Form.VARIABLES and (
        isinstance(parameters, np.ndarray) or is_tensor(parameters)
    ):
        return parameters.ravel()[binding.index]
    return leaves[binding.index]


def wrap_objective(function: StudentFunction) -> Callable[[object], object]:
    """Return the user's `func` as a function of its parameters alone, which reports exceptions."""

    def compute_value(parameters: object) -> object:
        values = [
            get_parameter_argument(function, binding, parameters)
            if binding.role is Role.PARAMETERS
            else _copy_argument(binding.value)
            for binding in function.bindings
        ]
        try:
            output = function.call(values)
        except Exception as error:
            if is_domain_error(error):  # the engine takes it as ∞ or NaN
                raise
            raise StudentCodeError.from_exception(function.name, error) from None
        return output[0] if isinstance(output, tuple) and output else output  # as in `loss, cache`

    return compute_value


def measure_agreement(actual: np.ndarray, expected: np.ndarray) -> float:
    """Return the number of correct digits, or a lower score for being merely parallel.

    A wrong sign or factor thus still ranks the right convention above the others. Entries in which
    `expected` is NaN are ignored.
    """
    is_known = np.isfinite(np.ravel(expected))
    actual, expected = np.ravel(actual)[is_known], np.ravel(expected)[is_known]
    with np.errstate(all="ignore"):
        actual_norm, expected_norm = np.linalg.norm(actual), np.linalg.norm(expected)
        error = np.linalg.norm(actual - expected) / (expected_norm + 1e-300)
        sine = np.sqrt(abs(1 - (actual @ expected / actual_norm / expected_norm) ** 2))
        digits = np.nan_to_num(-np.log10([error, sine]), nan=0).clip(0, [MAX_DIGITS, 4])
    return float(max(digits[0], digits[1] / 2))


def describe_output(output: object) -> str:
    """Describe a returned value by the shapes of its arrays, or quote it if it is short."""
    if isinstance(output, tuple) and len(output) <= 6:
        return f"({', '.join(map(describe_output, output))})"
    shape = tuple(getattr(output, "shape", ()))
    return f"an array of shape {shape}" if shape else f"{output!s:.80}"


def list_shapes(layout: ParameterLayout, value: object) -> list[tuple[int, ...]] | None:
    """Return the shape of the array in `value` for each block, or None if they do not pair up."""
    leaves = layout.match_leaves(value)
    if leaves is None:
        return None
    return [tuple(getattr(leaf, "shape", ())) for leaf in leaves]


def _identity(value: object) -> object:
    return value


def _copy_argument(value: object) -> object:
    """Copy the arrays in `value`, so that the code being checked cannot change the user's own."""
    if is_tensor(value):
        return value.detach().clone().requires_grad_(value.requires_grad)
    if type(value) is dict:
        return {key: _copy_argument(item) for key, item in value.items()}
    if type(value) is list or type(value) is tuple:
        return type(value)(map(_copy_argument, value))
    return copy.copy(value) if hasattr(value, "__array__") else value


@contextmanager
def _seed_generators() -> Iterator[None]:
    """Make a loop's random start the same in every call, and restore the user's generators."""
    numpy_state, python_state = np.random.get_state(), random.getstate()
    generator = sys.modules["torch"].default_generator if "torch" in sys.modules else None
    torch_state = generator.get_state() if generator else None
    np.random.seed(0)
    random.seed(0)
    if generator:
        generator.manual_seed(0)
    try:
        yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)
        if generator:
            generator.set_state(torch_state)
