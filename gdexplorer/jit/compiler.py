"""Compilation of traced functions for the host processor, and the cache of compiled kernels.

Fast-math is disabled and only `Tracer.multiply_add` fuses, so arithmetic rounds as in NumPy.
LLVM is imported inside functions, because the first paint of the window must not load it.
"""

from __future__ import annotations

import ctypes
import sys
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, TypeVarTuple

from gdexplorer.jit.arguments import ArgumentType, pack_argument

if TYPE_CHECKING:
    from gdexplorer.jit.kernel import Kernel

_StaticArguments = TypeVarTuple("_StaticArguments")

_MAX_OPTIMIZED_IR_LENGTH = 600_000  # characters; optimizing more takes longer than it saves
_MAX_CACHED_KERNELS = 96
_compile_lock = threading.RLock()  # reentrant: tracing a kernel compiles those that it calls


class CompiledKernel:
    """Machine code for one traced function. A call releases the GIL.

    Parameters
    ----------
    llvm_ir
        A module that defines the function `kernel`.
    signature
        The type of each argument, by name, in the order of the argument buffer.
    callees
        The kernels that this one calls, which are kept alive with it.
    """

    def __init__(
        self,
        llvm_ir: str,
        signature: Mapping[str, ArgumentType],
        callees: Sequence[object] = (),
    ) -> None:
        import llvmlite.binding as llvm

        _initialize_llvm()
        should_optimize = len(llvm_ir) < _MAX_OPTIMIZED_IR_LENGTH
        machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
            cpu=llvm.get_host_cpu_name(),
            features=llvm.get_host_cpu_features().flatten(),
            opt=2 if should_optimize else 0,
            jit=True,
        )
        module = llvm.parse_assembly(llvm_ir, llvm.create_context())
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        if should_optimize:
            passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(1))
            passes.getModulePassManager().run(module, passes)
        self._engine = llvm.create_mcjit_compiler(module, machine)  # owns the machine code
        self._engine.finalize_object()
        self.address: int = self._engine.get_function_address("kernel")
        self._entry_point = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(self.address)
        self.signature, self._callees = list(signature.items()), callees

    def __call__(self, **arguments: object) -> None:
        """Run the kernel. Arguments that it did not declare are ignored."""
        slots = [pack_argument(name, type_, arguments[name]) for name, type_ in self.signature]
        self._entry_point(b"".join(slots))


def compile_kernel(
    emit: Callable[[Kernel, *_StaticArguments], None], *static_arguments: *_StaticArguments
) -> CompiledKernel:
    """Trace `emit(kernel, *static_arguments)` and compile the result. Safe on any thread.

    The static arguments must be hashable: with `emit`, they are the key of an LRU cache.
    """
    return _get_cache_entry(emit, static_arguments).get_or_compile()


@cache
def has_avx512() -> bool:
    """Return whether the processor has AVX-512, whose registers hold eight float64 values."""
    import llvmlite.binding as llvm

    return bool(llvm.get_host_cpu_features().get("avx512f"))


@cache
def _initialize_llvm() -> None:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    if sys.platform == "win32":
        # Windows commits a stack one page at a time, so LLVM calls __chkstk for a larger frame.
        stack_probe = ctypes.WinDLL("ntdll")["__chkstk"]
        llvm.add_symbol("__chkstk", ctypes.cast(stack_probe, ctypes.c_void_p).value)


class _CacheEntry:
    """Compiles on first use. Threads that need a kernel that is already compiled take no lock."""

    def __init__(self, emit: Callable[..., None], static_arguments: tuple[Hashable, ...]) -> None:
        self._emit, self._static_arguments = emit, static_arguments
        self._compiled: CompiledKernel | None = None

    def get_or_compile(self) -> CompiledKernel:
        if self._compiled is None:
            with _compile_lock:
                self._compiled = self._compiled or self._compile()
        return self._compiled

    def _compile(self) -> CompiledKernel:
        from gdexplorer.jit.kernel import Kernel

        kernel = Kernel()
        self._emit(kernel, *self._static_arguments)
        return CompiledKernel(kernel.finalize(), kernel.signature, kernel.callees)


_get_cache_entry = lru_cache(maxsize=_MAX_CACHED_KERNELS)(_CacheEntry)
