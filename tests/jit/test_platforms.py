"""The app's kernels, cross-compiled for Windows and macOS and inspected as assembly."""

import re

import llvmlite.binding as llvm
import numpy as np
import pytest

import gdexplorer as gd
from gdexplorer.jit import compiler
from gdexplorer.jit.kernel import Kernel

WINDOWS = ("x86_64-pc-windows-msvc-elf", "haswell")  # MCJIT loads only ELF objects on Windows
MACOS = ("arm64-apple-darwin", "apple-m1")
PAGE_BYTES = 4096
# From ISO C, so both the Universal C Runtime and libSystem export them.
C_LIBRARY = {
    *("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "ceil", "cos", "cosh"),
    *("erf", "exp", "exp2", "expm1", "floor", "fma", "fmax", "fmin", "fmod", "hypot", "log"),
    *("log10", "log1p", "log2", "pow", "sin", "sinh", "sqrt", "tan", "tanh"),
    *("free", "malloc", "memcpy", "memmove", "memset"),
}


@pytest.fixture(scope="module")
def kernel_modules():
    """Return the LLVM IR of the kernels of a formula, a wide fit, a network and a basin map."""
    modules, finalize = [], Kernel.finalize

    def record_module(kernel):
        modules.append(finalize(kernel))
        return modules[-1]

    x = np.random.RandomState(0).standard_normal((40, 30))
    compiler._get_cache_entry.cache_clear()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Kernel, "finalize", record_module)
        formula = (
            "sin(x) cos(x) + tan(y) + exp(x y) + ln(x) + x^y + tanh(y) + atan(x) + softplus(y)"
        )
        gd.gradient_descent(formula, [1, 1], 0.01, 2, optimizer="adam")
        gd.gradient_descent(gd.Fit(x, x[:, 0] > 0), None, 1, 2, optimizer="newton")
        gd.gradient_descent(gd.Fit(x, x[:, 0] > 0, model="network"), None, 0.01, 2, batch_size=8)
        gd.basins("rastrigin", step_size=0.001, iterations=5, size=8)
    return modules


def compile_to_assembly(llvm_ir, triple, cpu):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(triple).create_target_machine(cpu=cpu, jit=True)
    module = llvm.parse_assembly(llvm_ir, llvm.create_context())
    module.triple, module.data_layout = triple, str(machine.target_data)
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(1))
    passes.getModulePassManager().run(module, passes)
    return machine.emit_assembly(module)


def find_undefined_symbols(assembly, reference_pattern):
    defined = re.findall(r'^"?([\w.$]+)"?:', assembly, re.MULTILINE)
    return set(re.findall(reference_pattern, assembly)) - set(defined)


def test_kernels_for_windows_probe_large_frames_and_call_only_known_symbols(kernel_modules):
    symbols = set()
    for llvm_ir in kernel_modules:
        assembly = compile_to_assembly(llvm_ir, *WINDOWS)
        unprobed_sizes = re.findall(r"subq\s+\$(\d+), %rsp", assembly)
        assert all(int(size) < PAGE_BYTES for size in unprobed_sizes)
        symbols |= find_undefined_symbols(assembly, r"(?:movabsq\s+\$|callq\s+)([A-Za-z_][\w.]*)")
    assert {"__chkstk", "exp"} <= symbols <= C_LIBRARY | {"__chkstk"}


def test_kernels_for_apple_silicon_call_only_system_symbols(kernel_modules):
    symbols = set()
    for llvm_ir in kernel_modules:
        assembly = compile_to_assembly(llvm_ir, *MACOS)
        symbols |= find_undefined_symbols(assembly, r"(?:\bbl?\s+|adrp\s+\w+, )(_[\w.]+)")
    lib_system = C_LIBRARY | {"__sincos_stret", "bzero", "memset_pattern16"}
    assert {"exp"} <= {symbol[1:] for symbol in symbols} <= lib_system
