"""The kernel builder: arguments, memory, loops and branches for traced code.

A traced function is ordinary Python that runs once, with a `Kernel`, and emits LLVM instructions.
A Python `if` therefore decides at compile time, and `Kernel.if_then` decides at run time.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

from llvmlite import ir

from gdexplorer.jit.arguments import ArgumentType
from gdexplorer.jit.tracer import (
    BOOL,
    FLOAT64,
    INT64,
    Operand,
    Tracer,
    convert_operand,
    get_vector_type,
)

SPAN_LANES = 8
MAX_UNROLL_COUNT = 8
MAX_PROMOTED_LENGTH = 96

Index = Tracer | int

_SLOT_TYPES = {
    ArgumentType.FLOAT: FLOAT64,
    ArgumentType.INT: INT64,
    ArgumentType.FLOAT_ARRAY: ir.PointerType(),
    ArgumentType.INT_ARRAY: ir.PointerType(),
    ArgumentType.CALLBACK: INT64,
}


class Callee(Protocol):
    """A compiled kernel: the address of its code, and its arguments in order."""

    address: int
    signature: list[tuple[str, ArgumentType]]


@dataclass(frozen=True)
class Span:
    """An index of `SPAN_LANES` consecutive elements of an array, which are accessed as a vector."""

    start: Tracer


class Array:
    """A traced pointer, without bounds checks. Each element is `lanes` consecutive numbers."""

    def __init__(
        self, builder: ir.IRBuilder, address: ir.Value, dtype: ir.Type = FLOAT64, lanes: int = 1
    ) -> None:
        self._builder, self.address, self._dtype, self.lanes = builder, address, dtype, lanes
        self._element_type = get_vector_type(dtype, lanes)
        self.is_invariant = False

    def __getitem__(self, index: Index | Span) -> Tracer:
        if isinstance(index, Span):
            return self.offset(index.start).with_lanes(SPAN_LANES)[0]
        value = self._builder.load(self._get_address(index), typ=self._element_type, align=8)
        if self.is_invariant:
            value.set_metadata("invariant.load", self._builder.module.add_metadata([]))
        return Tracer(self._builder, value)

    def __setitem__(self, index: Index | Span, operand: Operand) -> None:
        if isinstance(index, Span):
            self.offset(index.start).with_lanes(SPAN_LANES)[0] = operand
            return
        value = convert_operand(self._builder, operand, self._dtype, self.lanes)
        self._builder.store(value, self._get_address(index), align=8)

    def offset(self, index: Index) -> Array:
        """Return a view of the same memory that begins at element `index`."""
        return Array(self._builder, self._get_address(index), self._dtype, self.lanes)

    def with_lanes(self, lanes: int) -> Array:
        """Return a view of the same memory whose elements have `lanes` numbers each."""
        return Array(self._builder, self.address, self._dtype, lanes)

    def prefetch(self, index: Index) -> None:
        """Hint that the cache line of element `index` will be read. Any index is safe."""
        builder, int32 = self._builder, ir.IntType(32)
        indices = [convert_operand(builder, index, INT64, 1)]
        address = builder.gep(self.address, indices, source_etype=self._element_type)
        name, module = "llvm.prefetch.p0", builder.module
        function_type = ir.FunctionType(ir.VoidType(), [ir.PointerType(), int32, int32, int32])
        function = module.globals.get(name) or ir.Function(module, function_type, name)
        builder.call(function, [address, int32(0), int32(3), int32(1)])  # read, keep, data

    def _get_address(self, index: Index) -> ir.Value:
        indices = [convert_operand(self._builder, index, INT64, 1)]
        return self._builder.gep(
            self.address, indices, inbounds=True, source_etype=self._element_type
        )


class MutableScalar:
    """A float64 variable that keeps its value across loop iterations and branches."""

    def __init__(self, storage: Array) -> None:
        self._storage = storage

    @property
    def value(self) -> Tracer:
        """The current value. Reading emits a load, and assigning emits a store."""
        return self._storage[0]

    @value.setter
    def value(self, operand: Operand) -> None:
        self._storage[0] = operand


class Accumulator:
    """A sum of terms with `lanes` lanes each. Wider terms, read at a `Span`, add every lane."""

    def __init__(self, kernel: Kernel, initial_value: Operand, lanes: int) -> None:
        self._total, self._lanes = kernel.allocate_scalar(initial_value, lanes), lanes
        self._span_total = kernel.allocate_scalar(0.0, SPAN_LANES)
        self._has_spans = False

    def add(self, term: Tracer) -> None:
        """Emit the addition of `term`."""
        is_span = term.lanes > self._lanes
        self._has_spans |= is_span
        (self._span_total if is_span else self._total).value += term

    @property
    def value(self) -> Tracer:
        """The sum of the terms so far."""
        total = self._total.value
        return total + self._span_total.value.reduce_sum() if self._has_spans else total


class Kernel:
    """A function under construction.

    The `declare_*` methods add an argument to `signature` and return its traced value. They may be
    called repeatedly with one name, provided that the type is the same.
    """

    def __init__(self) -> None:
        self.module = ir.Module()
        self.signature: dict[str, ArgumentType] = {}
        function_type = ir.FunctionType(ir.VoidType(), [ir.PointerType()])
        self._function = ir.Function(self.module, function_type, "kernel")
        self._function.attributes.alignstack = 64  # no spilled vector straddles two cache lines
        self._entry_builder = ir.IRBuilder(self._function.append_basic_block())
        self._body_block = self._function.append_basic_block()
        self._builder = ir.IRBuilder(self._body_block)
        self._loop_exits: list[ir.Block] = []
        self._heap_slots: list[ir.Value] = []
        self.callees: list[Callee] = []

    def finalize(self) -> str:
        """Terminate the function and return the module as LLVM IR."""
        self._entry_builder.branch(self._body_block)
        for slot in self._heap_slots:
            self._call_allocator("free", ir.VoidType(), self._builder.load(slot, typ=INT64))
        self._builder.ret_void()
        return str(self.module)

    def declare_float(self, name: str) -> Tracer:
        """Declare a float64 argument."""
        return Tracer(self._builder, self._load_argument(name, ArgumentType.FLOAT))

    def declare_int(self, name: str) -> Tracer:
        """Declare an int64 argument."""
        return Tracer(self._builder, self._load_argument(name, ArgumentType.INT))

    def declare_float_array(self, name: str, lanes: int = 1) -> Array:
        """Declare a float64 array argument, accessed `lanes` numbers at a time."""
        address = self._load_argument(name, ArgumentType.FLOAT_ARRAY)
        return Array(self._builder, address, FLOAT64, lanes)

    def declare_int_array(self, name: str) -> Array:
        """Declare an int64 array argument."""
        return Array(self._builder, self._load_argument(name, ArgumentType.INT_ARRAY), INT64)

    def declare_constant_array(self, name: str) -> Array:
        """Declare a read-only float64 array argument, whose loads LLVM may hoist out of loops."""
        array = self.declare_float_array(name)
        array.is_invariant = True
        return array

    def invoke_callback(self, name: str) -> None:
        """Declare a `Callback` argument and emit a call to it."""
        address = self._load_argument(name, ArgumentType.CALLBACK)
        pointer_type = ir.FunctionType(ir.VoidType(), []).as_pointer()
        self._builder.call(self._builder.inttoptr(address, pointer_type), [])

    def call(self, callee: Callee, **arguments: Array | Operand) -> None:
        """Emit a call to `callee`. Its other arguments become arguments of this kernel."""
        self.callees.append(callee)
        builder, buffer = self._builder, self.allocate_array(len(callee.signature))
        for index, (name, argument_type) in enumerate(callee.signature):
            if name not in arguments:
                value = self._load_argument(name, argument_type)
            elif isinstance(argument := arguments[name], Array):
                value = argument.address
            else:
                value = convert_operand(builder, argument, _SLOT_TYPES[argument_type], 1)
            builder.store(value, buffer.offset(index).address)
        pointer_type = ir.FunctionType(ir.VoidType(), [ir.PointerType()]).as_pointer()
        builder.call(builder.inttoptr(INT64(callee.address), pointer_type), [buffer.address])

    def allocate_array(self, length: Index, lanes: int = 1) -> Array:
        """Allocate an uninitialized float64 array on the stack.

        An array with a traced `length` is on the heap instead, until the kernel returns. That
        length must not change during a call.
        """
        if isinstance(length, Tracer):
            return Array(self._builder, self._allocate_on_heap(8 * lanes * length), FLOAT64, lanes)
        array_type = ir.ArrayType(get_vector_type(FLOAT64, lanes), max(length, 1))
        address = self._entry_builder.alloca(array_type)
        address.type = ir.PointerType()
        return Array(self._builder, address, FLOAT64, lanes)

    def allocate_scalar(self, initial_value: Operand, lanes: int = 1) -> MutableScalar:
        """Allocate a float64 variable on the stack."""
        scalar = MutableScalar(self.allocate_array(1, lanes))
        scalar.value = initial_value
        return scalar

    def allocate_sum(self, initial_value: Operand = 0.0, lanes: int = 1) -> Accumulator:
        """Allocate the sum of a loop over `elementwise_range`."""
        return Accumulator(self, initial_value, lanes)

    @contextmanager
    def promote_to_registers(self, memory: Array, length: Index) -> Iterator[Array]:
        """Yield a stack copy of `memory`, which LLVM can keep in registers, and write it back.

        An array whose length is traced, or above `MAX_PROMOTED_LENGTH`, is used in place.
        """
        if isinstance(length, Tracer) or length > MAX_PROMOTED_LENGTH:
            yield memory
            return
        copy = self.allocate_array(length, memory.lanes)
        for index in range(length):
            copy[index] = memory[index]
        yield copy
        for index in range(length):
            memory[index] = copy[index]

    def range(self, start: Index, stop: Index, step: int = 1) -> Iterator[Tracer]:
        """Emit a run-time loop. The body of `for i in kernel.range(...)` is traced once."""
        builder = self._builder
        first_index, preheader = convert_operand(builder, start, INT64, 1), builder.block
        header, body, exit_block = (self._function.append_basic_block() for _ in range(3))
        builder.branch(header)
        builder.position_at_end(header)
        counter = builder.phi(INT64)
        counter.add_incoming(first_index, preheader)
        index = Tracer(builder, counter)
        builder.cbranch((index < stop).value, body, exit_block)
        builder.position_at_end(body)
        self._loop_exits.append(exit_block)
        yield index
        self._loop_exits.pop()
        counter.add_incoming((index + step).value, builder.block)
        builder.branch(header)
        builder.position_at_end(exit_block)

    def unrolled_range(self, count: Index) -> Iterator[Index]:
        """Emit a loop over `range(count)`, unrolled if `count` is at most `MAX_UNROLL_COUNT`."""
        if isinstance(count, Tracer) or count > MAX_UNROLL_COUNT:
            return self.range(0, count)
        return iter(range(count))

    def elementwise_range(self, count: Index) -> Iterator[Index | Span]:
        """Emit a loop whose iterations are independent, and use the index only as a subscript.

        With a traced `count`, the body is traced twice: for whole spans, then for the remainder.
        """
        if not isinstance(count, Tracer):
            yield from self.unrolled_range(count)
            return
        span_end = count - count % SPAN_LANES
        yield from map(Span, self.range(0, span_end, SPAN_LANES))
        yield from self.range(span_end, count)

    @contextmanager
    def if_then(self, condition: Operand, likely: bool | None = None) -> Iterator[None]:
        """Emit a block that runs only if the scalar `condition` holds. `likely` is a hint."""
        with self._builder.if_then(convert_operand(self._builder, condition, BOOL, 1), likely):
            yield

    def break_if(self, condition: Tracer) -> None:
        """Exit the innermost `range` loop if the scalar `condition` holds."""
        next_block = self._function.append_basic_block()
        self._builder.cbranch(condition.value, self._loop_exits[-1], next_block)
        self._builder.position_at_end(next_block)

    def _allocate_on_heap(self, byte_count: Tracer) -> ir.Value:
        """Return an address on a cache line. Memory is allocated the first time that this runs."""
        builder, slot = self._builder, self._entry_builder.alloca(INT64)
        self._entry_builder.store(INT64(0), slot)
        self._heap_slots.append(slot)
        with self.if_then(Tracer(builder, builder.load(slot, typ=INT64)) == 0, likely=False):
            builder.store(self._call_allocator("malloc", INT64, (byte_count + 64).value), slot)
        aligned = (Tracer(builder, builder.load(slot, typ=INT64)) + 63) & -64
        return builder.inttoptr(aligned.value, ir.PointerType())

    def _call_allocator(self, name: str, result_type: ir.Type, argument: ir.Value) -> ir.Value:
        """Call the C library's `malloc` or `free`, with an address as an integer."""
        function = self.module.globals.get(name)
        function = function or ir.Function(self.module, ir.FunctionType(result_type, [INT64]), name)
        return self._builder.call(function, [argument])

    def _load_argument(self, name: str, argument_type: ArgumentType) -> ir.Value:
        if self.signature.setdefault(name, argument_type) is not argument_type:
            raise TypeError(
                f"Kernel argument {name!r} is declared both as {self.signature[name].value} "
                f"and as {argument_type.value}."
            )
        slot = INT64(list(self.signature).index(name))
        address = self._entry_builder.gep(self._function.args[0], [slot], source_etype=INT64)
        return self._entry_builder.load(address, typ=_SLOT_TYPES[argument_type])
