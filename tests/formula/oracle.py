"""Conversion of formulas to SymPy, and a Hypothesis strategy for random formulas."""

import operator

import sympy as sp
from hypothesis import strategies as st

from gdexplorer.formula.primitives import PRIMITIVES
from gdexplorer.formula.tree import apply_op, make_number, make_symbol, topological_sort


def _make_piecewise(condition, then, otherwise):
    return sp.Piecewise((then, condition), (otherwise, True))


_SYMPY_FUNCTIONS = {
    **{op: getattr(operator, op) for op in ["add", "sub", "mul", "pow", "neg"]},
    **{op: getattr(operator, op) for op in ["lt", "le", "gt", "ge"]},
    "div": operator.truediv,
    "eq": sp.Eq,
    "where": _make_piecewise,
    "min": lambda u, v: _make_piecewise(u < v, u, v),
    "max": lambda u, v: _make_piecewise(u > v, u, v),
    "abs": lambda u: _make_piecewise(u > 0, u, -u),
    "sign": lambda u: _make_piecewise(u > 0, 1, -1),
    "floor": lambda u: _make_piecewise(u < 1, 0, 1),  # enough for 0 ≤ u < 2
    "relu": lambda u: _make_piecewise(u > 0, u, 0),
    "sigmoid": lambda u: 1 / (1 + sp.exp(-u)),
    "softplus": lambda u: sp.log(1 + sp.exp(u)),
    "log10": lambda u: sp.log(u, 10),
    "log2": lambda u: sp.log(u, 2),
}
COMPARISONS = ("lt", "le", "gt", "ge", "eq")
NUMERIC_OPS = [op for op in PRIMITIVES if op not in (*COMPARISONS, "where")]


def to_sympy(tree):
    converted = {}
    for node in topological_sort([tree]):
        if node.op == "name":
            converted[node] = sp.Symbol(node.label)
        elif not node.args:
            converted[node] = sp.Rational(repr(node.value))
        else:
            function = _SYMPY_FUNCTIONS.get(node.op) or getattr(sp, node.op)
            converted[node] = function(*(converted[arg] for arg in node.args))
    return converted[tree]


def generate_trees(ops=NUMERIC_OPS):
    def extend(subtrees):
        def generate_application(op):
            return st.tuples(*[subtrees] * PRIMITIVES[op].arity).map(
                lambda args: apply_op(op, *args)
            )

        return st.sampled_from(ops).flatmap(generate_application)

    leaves = [
        make_symbol("x"),
        make_symbol("y"),
        make_symbol("x"),
        make_number(2),
        make_number(0.5),
        make_number(3),
    ]
    return st.recursive(st.sampled_from(leaves), extend, max_leaves=12)
