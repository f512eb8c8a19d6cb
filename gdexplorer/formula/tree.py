"""`Node`, the expression graph that represents a formula, and traversal and substitution on it.

Nodes are interned (hash-consed): equal subexpressions are one object, so they are evaluated once,
and comparison and hashing take constant time.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from weakref import WeakValueDictionary


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """An immutable node. Create one with `make_number`, `make_symbol` or `apply_op`.

    The arithmetic operators are for derived formulas: they simplify `+ 0`, `* 1` and the like.

    Attributes
    ----------
    op
        "number", "constant", "name" (a symbol), or a key of `PRIMITIVES`.
    args
        The operands of a primitive.
    value
        The value of a number or a constant.
    label
        The name of a symbol or a constant.
    """

    op: str
    args: tuple[Node, ...] = ()
    value: float = 0.0
    label: str = ""

    def __add__(self, other: Node | float) -> Node:
        other = _to_node(other)
        return other if self is ZERO else self if other is ZERO else apply_op("add", self, other)

    def __sub__(self, other: Node | float) -> Node:
        other = _to_node(other)
        return self if other is ZERO else -other if self is ZERO else apply_op("sub", self, other)

    def __mul__(self, other: Node | float) -> Node:
        other = _to_node(other)
        if ZERO in (self, other):
            return ZERO
        return other if self is ONE else self if other is ONE else apply_op("mul", self, other)

    def __truediv__(self, other: Node | float) -> Node:
        other = _to_node(other)
        return self if self is ZERO or other is ONE else apply_op("div", self, other)

    def __pow__(self, other: Node | float) -> Node:
        other = _to_node(other)
        return ONE if other is ZERO else self if other is ONE else apply_op("pow", self, other)

    def __neg__(self) -> Node:
        return self if self is ZERO else self.args[0] if self.op == "neg" else apply_op("neg", self)


_interned_nodes: WeakValueDictionary[object, Node] = WeakValueDictionary()
_intern_lock = threading.Lock()


def _intern_node(op: str, args: tuple[Node, ...] = (), value: float = 0.0, label: str = "") -> Node:
    key = (op, args, value, label)
    with _intern_lock:
        node = _interned_nodes.get(key)
        if node is None:
            node = _interned_nodes[key] = Node(*key)
    return node


def _to_node(operand: Node | float) -> Node:
    return operand if isinstance(operand, Node) else make_number(operand)


def make_number(value: float) -> Node:
    """Return the node for a numeric literal."""
    return _intern_node("number", value=float(value))


def make_constant(label: str, value: float) -> Node:
    """Return the node for a number that is shown by its name, such as π."""
    return _intern_node("constant", value=value, label=label)


def make_symbol(label: str) -> Node:
    """Return the node for a variable."""
    return _intern_node("name", label=label)


def apply_op(op: str, *args: Node | float) -> Node:
    """Return the node that applies `op` to `args`, with no simplification."""
    return _intern_node(op, tuple(_to_node(arg) for arg in args))


ZERO, ONE = make_number(0), make_number(1)


def topological_sort(roots: Iterable[Node]) -> list[Node]:
    """Return every node once, each after its operands. It is iterative, so depth is no limit."""
    order: list[Node] = []
    visited: set[Node] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, is_expanded = stack.pop()
        if is_expanded:
            order.append(node)
        elif node not in visited:
            visited.add(node)
            stack.append((node, True))
            stack.extend((arg, False) for arg in reversed(node.args))
    return order


def find_symbol_names(*roots: Node) -> list[str]:
    """Return the names of the symbols in `roots`, in order of first use."""
    return [node.label for node in topological_sort(roots) if node.op == "name"]


def substitute_symbols(root: Node, replacements: Mapping[str, Node]) -> Node:
    """Replace symbols by name, all at the same time."""
    return replace_nodes(root, {make_symbol(label): new for label, new in replacements.items()})


def replace_nodes(root: Node, replacements: Mapping[Node, Node]) -> Node:
    """Replace subexpressions, all at the same time."""
    rebuilt = dict(replacements)
    for node in topological_sort([root]):
        if node not in rebuilt:
            args = [rebuilt[arg] for arg in node.args]
            rebuilt[node] = apply_op(node.op, *args) if args else node
    return rebuilt[root]
