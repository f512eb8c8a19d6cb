import math

import numpy as np
import pytest

from gdexplorer.formula.primitives import PRIMITIVES
from gdexplorer.jit.compiler import compile_kernel

EDGE_CASES = [
    0.0,
    1.0,
    -1.0,
    0.5,
    1e-300,
    -1e-20,
    37,
    709.7,
    710,
    -745,
    -800,
    1e300,
    np.inf,
    -np.inf,
    np.nan,
]
COMPARISONS = {"lt", "le", "gt", "ge", "eq", "where"}


def emit_elementwise(kernel, compute, arity, lanes):
    for i in kernel.range(0, kernel.declare_int("count")):
        arguments = [kernel.declare_float_array(name, lanes)[i] for name in "uv"[:arity]]
        kernel.declare_float_array("out", lanes)[i] = compute(*arguments)


@pytest.mark.parametrize("lanes", [1, 8])
@pytest.mark.parametrize("op", sorted(set(PRIMITIVES) - COMPARISONS))
def test_compiled_primitive_matches_numpy(op, lanes):
    primitive, random = PRIMITIVES[op], np.random.RandomState(0)
    samples = random.standard_normal(4096 - len(EDGE_CASES)) * 10 ** random.uniform(
        -3, 2.5, 4096 - len(EDGE_CASES)
    )
    u = np.concatenate([EDGE_CASES, samples])
    v, out = random.permutation(u), np.empty_like(u)
    compile_kernel(emit_elementwise, primitive.compute, primitive.arity, lanes)(
        u=u, v=v, out=out, count=len(u) // lanes
    )
    with np.errstate(all="ignore"):
        expected = primitive.compute(*(u, v)[: primitive.arity])
    np.testing.assert_allclose(out, expected, rtol=1e-15, atol=1e-322)


@pytest.mark.parametrize(
    ("function", "reference"), [(np.sin, math.sin), (np.cos, math.cos)], ids=["sin", "cos"]
)
def test_vector_trig_at_zeros_and_huge_angles_matches_libm(function, reference):
    random = np.random.RandomState(1)
    zeros = np.rint(10 ** random.uniform(0, 7, 2048)) * (np.pi / 2)
    angles = random.standard_normal(2048) * 10 ** random.uniform(-1, 20, 2048)
    u = random.permutation(np.concatenate([zeros, -zeros, angles]))
    out = np.empty_like(u)
    compile_kernel(emit_elementwise, function, 1, 16)(u=u, out=out, count=len(u) // 16)
    np.testing.assert_allclose(out, [reference(angle) for angle in u], rtol=1e-15, atol=1e-29)


def test_kernel_loop_with_branch_and_break_gives_expected_sum():
    def emit_sum_of_odd_numbers(kernel):
        total = kernel.allocate_scalar(0.0)
        for i in kernel.range(0, 1000):
            with kernel.if_then(i % 2 == 1):
                total.value += i
            kernel.break_if(total.value >= kernel.declare_float("limit"))
        kernel.declare_float_array("out")[0] = total.value

    out = np.zeros(1)
    compile_kernel(emit_sum_of_odd_numbers)(limit=50.0, out=out)
    assert out[0] == 64


def test_tracer_in_python_if_raises_type_error():
    with pytest.raises(TypeError, match="no value at compile time"):
        compile_kernel(lambda kernel: 1 if kernel.declare_float("x") > 0 else 0)


def emit_scaled_element(kernel):
    element = kernel.declare_float_array("values")[kernel.declare_int("index")]
    kernel.declare_float_array("out")[0] = kernel.declare_float("factor") * element


@pytest.mark.parametrize("factor", [3, 3.0, np.int64(3), np.float32(3)], ids=repr)
def test_compiled_kernel_any_real_number_is_passed_as_float(factor):
    out = np.zeros(1)
    compile_kernel(emit_scaled_element)(
        values=np.array([1.0, 2.5]), index=1, factor=factor, out=out
    )
    assert out[0] == 7.5


@pytest.mark.parametrize(
    "invalid",
    [{"index": 1.0}, {"factor": "3"}, {"values": np.arange(2)}, {"values": np.zeros(4)[::2]}],
    ids=str,
)
def test_compiled_kernel_argument_of_wrong_type_raises_type_error(invalid):
    arguments = {"values": np.zeros(2), "index": 1, "factor": 3.0, "out": np.zeros(1)}
    with pytest.raises(TypeError, match=next(iter(invalid))):
        compile_kernel(emit_scaled_element)(**arguments | invalid)


def test_kernel_argument_declared_with_two_types_raises_type_error():
    with pytest.raises(TypeError, match="declared both"):
        compile_kernel(lambda kernel: kernel.declare_float("n") + kernel.declare_int("n"))


def test_tracer_unsupported_ufunc_raises_type_error():
    with pytest.raises(TypeError, match="logaddexp"):
        compile_kernel(lambda kernel: np.logaddexp(kernel.declare_float("x"), 0.0))
