"""The primitive operations with their derivatives, and the functions that a formula may call.

A primitive is computed by NumPy calls, so one definition serves numbers, arrays and tracers.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from gdexplorer.formula.tree import ONE, ZERO, Node, apply_op, make_number

# A float, an array or a Tracer. NumPy's annotations cannot express dispatch on a Tracer.
Numeric: TypeAlias = Any


@dataclass(frozen=True)
class Primitive:
    """An operation of the expression graph.

    Attributes
    ----------
    compute
        Evaluates the operation on `arity` values.
    vjp
        The vector-Jacobian product. `vjp(d, f, *operands)` takes the adjoint `d` of the result `f`,
        and returns each operand's cotangent, all as nodes.
    """

    compute: Callable[..., Numeric]
    vjp: Callable[..., tuple[Node, ...]]
    arity: int = 1


@dataclass(frozen=True)
class FunctionSpec:
    """A function that a formula may call. `build` makes its node from `arity` argument nodes."""

    build: Callable[..., Node]
    arity: int = 1


def sigmoid(z: Numeric) -> Numeric:
    """Return 1 / (1 + e⁻ᶻ), without overflow."""
    decay = np.exp(-np.abs(z))
    return np.where(z >= 0, 1.0, decay) / (1 + decay)


def softplus(z: Numeric) -> Numeric:
    """Return ln(1 + eᶻ), without overflow."""
    return np.maximum(z, 0.0) + np.log1p(np.exp(-np.abs(z)))


_where, _sqrt = partial(apply_op, "where"), partial(apply_op, "sqrt")


def _differentiate_power(d: Node, f: Node, u: Node, v: Node) -> tuple[Node, Node]:
    decremented = make_number(v.value - 1) if v.op == "number" else v - 1
    # 0^v is constant in v, but the general rule would give 0·ln 0.
    exponent_partial = _where(apply_op("eq", f, 0), 0, f * apply_op("ln", u))
    # Multiplying the factors that are available earliest first shortens the dependency chain.
    base_cotangent = d * (v * u**decremented) if d.args else d * v * u**decremented
    return base_cotangent, d * exponent_partial


def _differentiate_extremum(d: Node, f: Node, u: Node, v: Node) -> tuple[Node, ...]:
    """Pass the adjoint of min or max to the selected operand, or half to each at a tie."""
    is_tie = apply_op("eq", u, v)
    return tuple(_where(is_tie, d * 0.5, _where(apply_op("eq", f, arg), d, 0)) for arg in (u, v))


def _differentiate_piecewise_constant(d: Node, f: Node, *operands: Node) -> tuple[Node, ...]:
    return (ZERO,) * len(operands)


COMPARISON_OPS = ("lt", "le", "gt", "ge", "eq")
PRIMITIVES: dict[str, Primitive] = {
    "add": Primitive(np.add, lambda d, f, u, v: (d, d), 2),
    "sub": Primitive(np.subtract, lambda d, f, u, v: (d, -d), 2),
    "mul": Primitive(np.multiply, lambda d, f, u, v: (d * v, d * u), 2),
    "div": Primitive(np.divide, lambda d, f, u, v: (d / v, -(d / v * f)), 2),
    "pow": Primitive(np.power, _differentiate_power, 2),
    "neg": Primitive(np.negative, lambda d, f, u: (-d,)),
    # A comparison appears only as the condition of a `where`.
    "lt": Primitive(np.less, _differentiate_piecewise_constant, 2),
    "le": Primitive(np.less_equal, _differentiate_piecewise_constant, 2),
    "gt": Primitive(np.greater, _differentiate_piecewise_constant, 2),
    "ge": Primitive(np.greater_equal, _differentiate_piecewise_constant, 2),
    "eq": Primitive(np.equal, _differentiate_piecewise_constant, 2),
    "where": Primitive(np.where, lambda d, f, c, u, v: (ZERO, _where(c, d, 0), _where(c, 0, d)), 3),
    "min": Primitive(np.minimum, _differentiate_extremum, 2),
    "max": Primitive(np.maximum, _differentiate_extremum, 2),
    "abs": Primitive(np.abs, lambda d, f, u: (d * apply_op("sign", u),)),
    "sign": Primitive(np.sign, _differentiate_piecewise_constant),
    "floor": Primitive(np.floor, _differentiate_piecewise_constant),
    "relu": Primitive(
        lambda u: np.maximum(u, 0.0), lambda d, f, u: (_where(apply_op("gt", u, 0), d, 0),)
    ),
    "sigmoid": Primitive(sigmoid, lambda d, f, u: (d * f * apply_op("sigmoid", -u),)),
    "softplus": Primitive(softplus, lambda d, f, u: (d * apply_op("sigmoid", u),)),
    "sqrt": Primitive(np.sqrt, lambda d, f, u: (d * 0.5 / f,)),
    "exp": Primitive(np.exp, lambda d, f, u: (d * f,)),
    "ln": Primitive(np.log, lambda d, f, u: (d / u,)),
    "log10": Primitive(np.log10, lambda d, f, u: (d / math.log(10) / u,)),
    "log2": Primitive(np.log2, lambda d, f, u: (d / math.log(2) / u,)),
    "sin": Primitive(np.sin, lambda d, f, u: (d * apply_op("cos", u),)),
    "cos": Primitive(np.cos, lambda d, f, u: (-d * apply_op("sin", u),)),
    "tan": Primitive(np.tan, lambda d, f, u: (d * (ONE + f**2),)),
    "asin": Primitive(np.arcsin, lambda d, f, u: (d / _sqrt(ONE - u**2),)),
    "acos": Primitive(np.arccos, lambda d, f, u: (-d / _sqrt(ONE - u**2),)),
    "atan": Primitive(np.arctan, lambda d, f, u: (d / (ONE + u**2),)),
    "sinh": Primitive(np.sinh, lambda d, f, u: (d * apply_op("cosh", u),)),
    "cosh": Primitive(np.cosh, lambda d, f, u: (d * apply_op("sinh", u),)),
    "tanh": Primitive(np.tanh, lambda d, f, u: (d * (ONE - f**2),)),
    "asinh": Primitive(np.arcsinh, lambda d, f, u: (d / _sqrt(u**2 + 1),)),
    "acosh": Primitive(np.arccosh, lambda d, f, u: (d / _sqrt(u**2 - 1),)),
    "atanh": Primitive(np.arctanh, lambda d, f, u: (d / (ONE - u**2),)),
}


def build_root(radicand: Node, degree: Node) -> Node:
    """Return the real root of this `degree`. An odd root is defined for a negative `radicand`."""
    exponent = apply_op("div", 1, degree)
    if degree.op == "number" and degree.value % 2 == 1:
        return apply_op("sign", radicand) * apply_op("pow", apply_op("abs", radicand), exponent)
    return apply_op("pow", radicand, exponent)


def _wrap_primitive(op: str) -> FunctionSpec:
    return FunctionSpec(partial(apply_op, op), PRIMITIVES[op].arity)


def _wrap_reciprocal(op: str) -> FunctionSpec:
    return FunctionSpec(lambda u: apply_op("div", 1, apply_op(op, u)))


_TRIGONOMETRIC_OPS = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
_OTHER_OPS = "sqrt exp ln log10 log2 abs sign floor sigmoid softplus relu min max pow where"
_ALIASES = {
    "log": "ln",
    "power": "pow",
    "maximum": "max",
    "minimum": "min",
    "fabs": "abs",
    "absolute": "abs",
    "sgn": "sign",
    "expit": "sigmoid",
}
_RECIPROCALS = {
    "sec": "cos",
    "csc": "sin",
    "cot": "tan",
    "sech": "cosh",
    "csch": "sinh",
    "coth": "tanh",
}

FUNCTIONS: dict[str, FunctionSpec] = {
    **{op: _wrap_primitive(op) for op in (*_TRIGONOMETRIC_OPS, *_OTHER_OPS.split())},
    **{arc + op: _wrap_primitive("a" + op) for op in _TRIGONOMETRIC_OPS for arc in ("a", "arc")},
    **{"ar" + op: _wrap_primitive("a" + op) for op in ("sinh", "cosh", "tanh")},
    **{alias: _wrap_primitive(op) for alias, op in _ALIASES.items()},
    **{name: _wrap_reciprocal(op) for name, op in _RECIPROCALS.items()},
    "square": FunctionSpec(lambda u: apply_op("pow", u, 2)),
    "log1p": FunctionSpec(lambda u: apply_op("ln", apply_op("add", 1, u))),
    "hypot": FunctionSpec(lambda u, v: _sqrt(apply_op("pow", u, 2) + apply_op("pow", v, 2)), 2),
    "cbrt": FunctionSpec(lambda u: build_root(u, make_number(3))),
    "nthroot": FunctionSpec(build_root, 2),
}

# Reductions over the rows of data. Only the gradient of a fit may use them.
REDUCTIONS = {op: FunctionSpec(partial(apply_op, op)) for op in ("sum", "mean")}
