"""A traced call of a student's code, which records where broadcasting or overflow happens."""

from __future__ import annotations

import dis
import linecache
import math
import re
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Literal

import numpy as np
from typing_extensions import override

from gdexplorer.problems.callables import is_domain_error
from gdexplorer.problems.parameter_layout import is_tensor, iterate_leaves, to_array

if TYPE_CHECKING:
    from _typeshed import TraceFunction

_LIBRARY_PREFIXES = (
    *(str(Path(__file__).parents[2]), str(Path(np.__file__).parents[1])),
    *(sysconfig.get_path("stdlib"), "<frozen"),
)
_MAX_TRACED_LINES = 3_000
_MAX_BROADCAST_SIZE = 10**6  # a larger outer broadcast is recorded and then stopped
_MAX_RECORDED_SIZE = 10**5
_ELEMENTWISE_TORCH_NAME = re.compile(r"_*(r?sub|r?add|r?mul|(true_?)?div|\w+_loss)_*")


@dataclass(frozen=True)
class Location:
    """A line of the student's code."""

    filename: str
    line: int

    def __str__(self) -> str:
        """Return "line 4", followed by its source if that is available."""
        source = linecache.getline(self.filename, self.line).strip()
        return f"line {self.line}" + (f" (`{source}`)" if source else "")


@dataclass(frozen=True)
class Broadcast:
    """An elementwise operation that paired every entry of a vector with every entry of another."""

    location: Location | None
    shapes: tuple[tuple[int, ...], tuple[int, ...]]

    def __str__(self) -> str:
        """Name the line, both shapes and the shape of the result."""
        first, second = self.shapes
        return (
            f"{self.location or 'an operation'} combines arrays of shapes {first} and {second}, "
            f"which broadcast to {np.broadcast_shapes(first, second)}"
        )


@dataclass(frozen=True)
class Store:
    """A value that a line stored in a local variable, or returned."""

    location: Location
    value: np.ndarray
    is_integer_array: bool


@dataclass
class Observation:
    """What happened in one call. Each list is in the order of execution.

    Attributes
    ----------
    float_errors
        NumPy's "overflow", "divide by zero" or "invalid value", with the line that caused it.
    """

    broadcasts: list[Broadcast] = field(default_factory=list)
    float_errors: list[tuple[str, Location]] = field(default_factory=list)
    stores: list[Store] = field(default_factory=list)
    codes: dict[CodeType, None] = field(default_factory=dict)

    def find_store(self, predicate: Callable[[Store], object]) -> Location | None:
        """Return the first line whose stored value satisfies `predicate`."""
        return next((store.location for store in self.stores if predicate(store)), None)

    def find_instruction(self, operand: str) -> Location | None:
        """Return the first line that has an operator such as "+=", or a name such as "backward"."""
        return next(self._iterate_lines(operand), None)

    def has_name(self, location: Location, name: str) -> bool:
        """Return whether the line at `location` uses `name`, even if its source is unavailable."""
        return location in self._iterate_lines(name)

    def _iterate_lines(self, operand: str) -> Iterator[Location]:
        for code in self.codes:
            for each in dis.get_instructions(code):
                if operand in (each.argrepr, each.argval) and each.positions:
                    yield Location(code.co_filename, each.positions.lineno or code.co_firstlineno)


_observation: ContextVar[Observation | None] = ContextVar("observation", default=None)


class _WatchedArray(np.ndarray):
    """An array that reports outer broadcasts, as do the arrays that are computed from it."""

    @override
    def __array_ufunc__(
        self,
        ufunc: np.ufunc,
        method: Literal["__call__", "reduce", "reduceat", "accumulate", "outer", "at"],
        *inputs: object,
        **keywords: object,
    ) -> object:
        if method == "__call__" and len(inputs) == 2 and ufunc.signature is None:
            _record_broadcast(*(getattr(each, "shape", ()) for each in inputs))
        if isinstance(outputs := keywords.get("out"), tuple):
            keywords["out"] = tuple(map(_unwatch, outputs))
        return watch_arrays(getattr(ufunc, method)(*map(_unwatch, inputs), **keywords))


def watch_arrays(value: object) -> object:
    """Return `value` with each array as a view that stops a very large outer broadcast."""
    if type(value) is np.ndarray:
        return value.view(_WatchedArray)
    if type(value) is dict:
        return {key: watch_arrays(item) for key, item in value.items()}
    return list(map(watch_arrays, value)) if type(value) is list else value


def observe_call(call: Callable[[], object]) -> Observation:
    """Make `call` with tracing, and return what happened up to its end or its exception."""
    observation = Observation()

    def record_float_error(kind: str, _flag: int) -> None:
        if len(observation.float_errors) < _MAX_TRACED_LINES and (location := _locate_caller()):
            observation.float_errors.append((kind, location))

    token = _observation.set(observation)
    try:
        errors = np.errstate(all="call", under="ignore", call=record_float_error)
        with errors, watch_tensors(), _trace_lines(observation):
            call()
    except Exception as error:  # the math module raises where NumPy only sets a flag
        cause = error.__context__ or error
        if is_domain_error(cause) and (location := locate_exception(cause)):
            kind = "overflow" if isinstance(cause, OverflowError) else "divide by zero"
            observation.float_errors.append((kind, location))
    finally:
        _observation.reset(token)
    return observation


def locate_exception(error: BaseException) -> Location | None:
    """Return the innermost line of the student's code in the traceback of `error`."""
    frames = [each for each in traceback.walk_tb(error.__traceback__) if _is_student_frame(each[0])]
    return Location(frames[-1][0].f_code.co_filename, frames[-1][1]) if frames else None


def _is_student_frame(frame: FrameType) -> bool:
    return not frame.f_code.co_filename.startswith(_LIBRARY_PREFIXES)


def _locate_caller() -> Location | None:
    frames = (each for each in traceback.walk_stack(sys._getframe()) if _is_student_frame(each[0]))
    return next((Location(frame.f_code.co_filename, line) for frame, line in frames), None)


def _unwatch(value: object) -> object:
    return value.view(np.ndarray) if isinstance(value, _WatchedArray) else value


def _record_broadcast(first: tuple[int, ...], second: tuple[int, ...]) -> None:
    size = math.prod(first)
    if first == second or not 1 < size == math.prod(second) == max(first) == max(second):
        return
    if math.prod(np.broadcast_shapes(first, second)) == size:
        return
    broadcast = Broadcast(_locate_caller(), (tuple(first), tuple(second)))
    if observation := _observation.get():
        observation.broadcasts.append(broadcast)
    if size**2 > _MAX_BROADCAST_SIZE:
        raise MemoryError(str(broadcast))


def watch_tensors() -> AbstractContextManager[object]:
    """Return a context in which tensors are watched, as the arrays of `watch_arrays` are."""
    if "torch" not in sys.modules:
        return nullcontext()

    def intercept(
        _mode: object,
        function: Callable[..., object],
        _types: object,
        args: tuple[object, ...] = (),
        kwargs: Mapping[str, object] | None = None,
    ) -> object:
        shapes = [tuple(each.shape) for each in args[:2] if is_tensor(each)]
        if len(shapes) == 2 and _ELEMENTWISE_TORCH_NAME.fullmatch(function.__name__):
            _record_broadcast(*shapes)
        return function(*args, **(kwargs or {}))

    base = sys.modules["torch"].overrides.TorchFunctionMode
    mode: AbstractContextManager[object] = type(
        "Mode", (base,), {"__torch_function__": intercept}
    )()
    return mode


@contextmanager
def _trace_lines(observation: Observation) -> Iterator[None]:
    """Record each change of a local variable, and watch each local array."""
    line_count = 0

    def trace_frame(frame: FrameType, _event: str, _argument: object) -> TraceFunction | None:
        if not _is_student_frame(frame) or line_count > _MAX_TRACED_LINES:
            return None
        observation.codes[frame.f_code] = None
        values: dict[str, bytes] = {}
        previous: Location | None = None

        def trace_line(frame: FrameType, event: str, argument: object) -> TraceFunction | None:
            nonlocal line_count, previous
            line_count += 1
            variables = frame.f_locals
            named = list(variables.items())
            for name, value in named:
                # Replacing a free variable would change the student's enclosing function.
                if type(value) is np.ndarray and name not in frame.f_code.co_freevars:
                    variables[name] = watch_arrays(value)
            if event == "return":
                named += iterate_leaves(argument, "return")
            for name, value in named:
                is_array = isinstance(value, np.ndarray) and value.size <= _MAX_RECORDED_SIZE
                if not (is_array or isinstance(value, float)) or (array := to_array(value)) is None:
                    continue
                if values.get(name) != (content := array.tobytes()) and previous:
                    is_integer = is_array and value.dtype.kind in "iu"
                    observation.stores.append(Store(previous, array, is_integer))
                values[name] = content
            previous = Location(frame.f_code.co_filename, frame.f_lineno)
            if line_count > _MAX_TRACED_LINES:
                sys.settrace(None)
            return trace_line

        return trace_line

    debugger = sys.gettrace()
    sys.settrace(trace_frame)
    try:
        yield
    finally:
        sys.settrace(debugger)
