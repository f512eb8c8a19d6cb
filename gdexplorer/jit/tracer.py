"""`Tracer`, a symbolic scalar or SIMD vector whose arithmetic emits LLVM instructions.

It implements NumPy's `__array_ufunc__` and `__array_function__` protocols, so code that is written
for arrays, with ufuncs and `np.where`, can be traced unchanged.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from llvmlite import ir

from gdexplorer.jit import series

FLOAT64, INT64, BOOL = ir.DoubleType(), ir.IntType(64), ir.IntType(1)

Operand: TypeAlias = "Tracer | float"

# Each table is keyed by the name of a NumPy ufunc.
_INSTRUCTIONS = {  # the IRBuilder method for floats, and that for integers and booleans
    "add": (ir.IRBuilder.fadd, ir.IRBuilder.add),
    "subtract": (ir.IRBuilder.fsub, ir.IRBuilder.sub),
    "multiply": (ir.IRBuilder.fmul, ir.IRBuilder.mul),
    "divide": (ir.IRBuilder.fdiv, None),
    "negative": (ir.IRBuilder.fneg, ir.IRBuilder.neg),
    "floor_divide": (None, ir.IRBuilder.udiv),  # unsigned: for indices and counts only
    "remainder": (None, ir.IRBuilder.urem),
    "bitwise_and": (None, ir.IRBuilder.and_),
    "bitwise_or": (None, ir.IRBuilder.or_),
    "invert": (None, ir.IRBuilder.not_),
}
_COMPARISONS = {
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "equal": "==",
}
_INTRINSICS = {"absolute": "fabs", "sqrt": "sqrt", "rint": "rint", "floor": "floor"}
_LIBM_FUNCTIONS = {
    **{name: name for name in ("exp", "expm1", "log", "log2", "log10", "log1p", "hypot")},
    **{name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{"arc" + name: "a" + name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "power": "pow",
}
_COMPOSITES: dict[str, Callable[..., Tracer]] = {
    "fmax": lambda a, b: (a > b).select(a, b),
    "fmin": lambda a, b: (a < b).select(a, b),
    "maximum": lambda a, b: ((a > b) | np.isnan(a)).select(a, b),
    "minimum": lambda a, b: ((a < b) | np.isnan(a)).select(a, b),
    "sign": lambda a: (a > 0).select(1.0, (a < 0).select(-1.0, a)),
    "isfinite": lambda a: abs(a) < np.inf,
    "isnan": lambda a: a != a,
    "not_equal": lambda a, b: ~np.equal(a, b),
}
_VECTOR_SERIES = {"exp": series.exp, "tanh": series.tanh, "log1p": series.log1p}
_VECTOR_TRIG_SERIES = {"sin": series.sin, "cos": series.cos}


def get_vector_type(dtype: ir.Type, lanes: int) -> ir.Type:
    """Return the LLVM type of `lanes` values of `dtype`: a scalar type if `lanes` is 1."""
    return dtype if lanes == 1 else ir.VectorType(dtype, lanes)


def _make_operator(name: str, is_reflected: bool = False) -> Callable[[Tracer, Operand], Tracer]:
    def apply_operator(self: Tracer, other: Operand) -> Tracer:
        return self._emit_ufunc(name, (other, self) if is_reflected else (self, other))

    return apply_operator


class Tracer:
    """A value that is known only at run time: `lanes` numbers of type `dtype`.

    Operators and ufuncs return new tracers. Integers are promoted to float64, and scalars are
    broadcast to vectors, as in NumPy.
    """

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder, self.value = builder, value
        is_vector = isinstance(value.type, ir.VectorType)
        self.dtype: ir.Type = value.type.element if is_vector else value.type
        self.lanes: int = value.type.count if is_vector else 1

    __add__ = _make_operator("add")
    __radd__ = _make_operator("add", is_reflected=True)
    __sub__ = _make_operator("subtract")
    __rsub__ = _make_operator("subtract", is_reflected=True)
    __mul__ = _make_operator("multiply")
    __rmul__ = _make_operator("multiply", is_reflected=True)
    __truediv__ = _make_operator("divide")
    __rtruediv__ = _make_operator("divide", is_reflected=True)
    __pow__ = _make_operator("power")
    __rpow__ = _make_operator("power", is_reflected=True)
    __floordiv__ = _make_operator("floor_divide")
    __mod__ = _make_operator("remainder")
    __and__ = __rand__ = _make_operator("bitwise_and")
    __or__ = __ror__ = _make_operator("bitwise_or")
    __lt__ = _make_operator("less")
    __le__ = _make_operator("less_equal")
    __gt__ = _make_operator("greater")
    __ge__ = _make_operator("greater_equal")
    __eq__ = _make_operator("equal")  # type: ignore[assignment]
    __ne__ = _make_operator("not_equal")  # type: ignore[assignment]
    # NumPy's annotations for binary ufuncs reject a Tracer, so these two are methods as well.
    fmin = _make_operator("fmin")
    fmax = _make_operator("fmax")

    def __neg__(self) -> Tracer:
        return self._emit_ufunc("negative", (self,))

    def __abs__(self) -> Tracer:
        return self._emit_ufunc("absolute", (self,))

    def __invert__(self) -> Tracer:
        return self._emit_ufunc("invert", (self,))

    def __bool__(self) -> bool:
        raise TypeError("A Tracer has no value at compile time: use Kernel.if_then or select.")

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *operands: Operand, **options: object
    ) -> Tracer:
        return self._emit_ufunc(ufunc.__name__, operands)

    def __array_function__(
        self, function: object, types: object, operands: Sequence[Operand], options: object
    ) -> object:
        return _emit_select(self.builder, *operands) if function is np.where else NotImplemented

    def select(self, if_true: Operand, if_false: Operand) -> Tracer:
        """Choose between two values, lane by lane: `np.where(self, if_true, if_false)`, typed."""
        return _emit_select(self.builder, self, if_true, if_false)

    def any(self) -> Tracer:
        """Return a scalar that is true if any lane of this boolean is."""
        mask = self.builder.bitcast(self.value, ir.IntType(self.lanes))
        return Tracer(self.builder, self.builder.icmp_unsigned("!=", mask, mask.type(0)))

    def reduce_sum(self) -> Tracer:
        """Sum the lanes pairwise, in an order that does not depend on the processor."""
        if self.lanes == 1:
            return self
        half = self.lanes // 2
        return (self._extract_lanes(0, half) + self._extract_lanes(half, half)).reduce_sum()

    def multiply_add(self, factor: Operand, addend: Operand) -> Tracer:
        """Return self·factor + addend, rounded once if the processor has fused multiply-add."""
        return _emit_multiply_add(self.builder, self, factor, addend)

    def add_product(self, left: Operand, right: Operand) -> Tracer:
        """Return self + left·right, rounded as by `multiply_add`."""
        return _emit_multiply_add(self.builder, left, right, self)

    def shuffle(self, other: Tracer, lanes: Sequence[int]) -> Tracer:
        """Return these `lanes` of the concatenation of this vector and `other`."""
        mask = ir.VectorType(ir.IntType(32), len(lanes))(list(lanes))
        return Tracer(self.builder, self.builder.shuffle_vector(self.value, other.value, mask))

    def compute_power_of_two(self) -> Tracer:
        """Return 2**self, for an integral float from −1022 to 1023, from its exponent bits."""
        biased = self.builder.bitcast(
            (self + (2.0**52 + 1023)).value, get_vector_type(INT64, self.lanes)
        )
        bits = self.builder.shl(biased, convert_operand(self.builder, 52, INT64, self.lanes))
        return Tracer(self.builder, self.builder.bitcast(bits, self.value.type))

    def _emit_ufunc(self, name: str, operands: Sequence[Operand]) -> Tracer:
        if name in _COMPOSITES:
            return _COMPOSITES[name](*operands)
        if self.lanes > 1 and name in _VECTOR_SERIES:
            return _VECTOR_SERIES[name](self)
        if self.lanes > 1 and name in _VECTOR_TRIG_SERIES:
            return self._emit_trig(name)
        builder, lanes = self.builder, _get_max_lanes(operands)
        requires_float = name == "divide" or name in _INTRINSICS or name in _LIBM_FUNCTIONS
        dtype = FLOAT64 if requires_float else _promote_types(operands)
        values = [convert_operand(builder, operand, dtype, lanes) for operand in operands]
        if name in _INSTRUCTIONS and (instruction := _INSTRUCTIONS[name][dtype != FLOAT64]):
            result = instruction(builder, *values)
        elif name in _COMPARISONS:
            compare = builder.fcmp_ordered if dtype == FLOAT64 else builder.icmp_signed
            result = compare(_COMPARISONS[name], *values)
        elif name in _INTRINSICS:
            result = _emit_intrinsic(builder, _INTRINSICS[name], values, lanes)
        elif name in _LIBM_FUNCTIONS:
            result = _emit_libm_call(builder, _LIBM_FUNCTIONS[name], values)
        else:
            raise TypeError(f"np.{name} cannot be traced for operands of type {dtype}.")
        return Tracer(builder, result)

    def _emit_trig(self, name: str) -> Tracer:
        """Emit the series for sin or cos, with a branch to libm for angles beyond its range."""
        builder, approximation = self.builder, _VECTOR_TRIG_SERIES[name](self)
        is_out_of_range = abs(self) > series.MAX_ANGLE
        series_block = builder.block
        with builder.if_then(is_out_of_range.any().value, likely=False):
            exact = Tracer(builder, _emit_libm_call(builder, name, [self.value]))
            corrected = is_out_of_range.select(exact, approximation)
            libm_block = builder.block
        result = builder.phi(self.value.type)
        result.add_incoming(approximation.value, series_block)
        result.add_incoming(corrected.value, libm_block)
        return Tracer(builder, result)

    def _extract_lanes(self, first: int, count: int) -> Tracer:
        if count == 1:
            return Tracer(self.builder, self.builder.extract_element(self.value, INT64(first)))
        return self.shuffle(self, range(first, first + count))


def pack_vector(scalars: Sequence[Tracer]) -> Tracer:
    """Return a vector with one of `scalars` in each lane."""
    builder = scalars[0].builder
    vector = get_vector_type(scalars[0].dtype, len(scalars))(ir.Undefined)
    for lane, scalar in enumerate(scalars):
        vector = builder.insert_element(vector, scalar.value, INT64(lane))
    return Tracer(builder, vector)


def convert_operand(
    builder: ir.IRBuilder, operand: Operand, dtype: ir.Type, lanes: int
) -> ir.Value:
    """Cast a tracer or a Python number to `dtype`, and broadcast it to `lanes` lanes."""
    if isinstance(operand, Tracer):
        value = operand.value
        if operand.dtype == FLOAT64 and dtype == BOOL:  # a constant condition, passed as a float
            value = builder.fcmp_unordered("!=", value, value.type(None))
        elif operand.dtype == FLOAT64 and dtype == INT64:
            value = builder.fptosi(value, get_vector_type(dtype, operand.lanes))
        elif operand.dtype == BOOL and dtype == FLOAT64:
            value = builder.uitofp(value, get_vector_type(dtype, operand.lanes))
        elif operand.dtype != dtype:
            value = builder.sitofp(value, get_vector_type(dtype, operand.lanes))
        if operand.lanes == lanes:
            return value
    else:
        value = dtype(float(operand) if dtype == FLOAT64 else int(operand))
        if lanes == 1:
            return value
    vector = builder.insert_element(get_vector_type(dtype, lanes)(ir.Undefined), value, INT64(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), lanes)(None))


def _emit_select(builder: ir.IRBuilder, condition: Operand, *choices: Operand) -> Tracer:
    lanes, dtype = _get_max_lanes((condition, *choices)), _promote_types(choices)
    mask = convert_operand(builder, condition, BOOL, lanes)
    values = [convert_operand(builder, choice, dtype, lanes) for choice in choices]
    return Tracer(builder, builder.select(mask, *values))


def _emit_multiply_add(builder: ir.IRBuilder, *operands: Operand) -> Tracer:
    lanes = _get_max_lanes(operands)
    values = [convert_operand(builder, operand, FLOAT64, lanes) for operand in operands]
    return Tracer(builder, _emit_intrinsic(builder, "fmuladd", values, lanes))


def _get_max_lanes(operands: Sequence[Operand]) -> int:
    return max((operand.lanes for operand in operands if isinstance(operand, Tracer)), default=1)


def _promote_types(operands: Sequence[Operand]) -> ir.Type:
    dtypes = [
        each.dtype if isinstance(each, Tracer) else INT64 if isinstance(each, int) else FLOAT64
        for each in operands
    ]
    return FLOAT64 if FLOAT64 in dtypes else BOOL if BOOL in dtypes else INT64


def _emit_call(builder: ir.IRBuilder, name: str, arguments: list[ir.Value]) -> ir.Value:
    """Call the pure function `name`, declaring it if the module does not have it yet."""
    function = builder.module.globals.get(name)
    if function is None:
        function = _declare_function(builder.module, name, arguments)
        function.attributes.add("readnone")  # allows common subexpression elimination
        function.attributes.add("nounwind")
    return builder.call(function, arguments)


def _emit_intrinsic(
    builder: ir.IRBuilder, name: str, arguments: list[ir.Value], lanes: int
) -> ir.Value:
    return _emit_call(builder, f"llvm.{name}.{'f64' if lanes == 1 else f'v{lanes}f64'}", arguments)


def _emit_libm_call(builder: ir.IRBuilder, name: str, arguments: list[ir.Value]) -> ir.Value:
    """Call a C math function. Vectors go through one wrapper per module, to keep the code short."""
    if arguments[0].type == FLOAT64:
        return _emit_call(builder, name, arguments)
    lanes = arguments[0].type.count
    wrapper_name = f"{name}.lanes{lanes}"
    if wrapper_name not in builder.module.globals:
        wrapper = _declare_function(builder.module, wrapper_name, arguments)
        wrapper.linkage = "internal"
        wrapper.attributes.add("noinline")
        body = ir.IRBuilder(wrapper.append_basic_block())
        results = [
            _emit_call(body, name, [body.extract_element(arg, INT64(lane)) for arg in wrapper.args])
            for lane in range(lanes)
        ]
        body.ret(pack_vector([Tracer(body, result) for result in results]).value)
    return _emit_call(builder, wrapper_name, arguments)


def _declare_function(module: ir.Module, name: str, arguments: list[ir.Value]) -> ir.Function:
    """Declare a function that takes `arguments` and returns the type of the first."""
    function_type = ir.FunctionType(arguments[0].type, [argument.type for argument in arguments])
    return ir.Function(module, function_type, name)
