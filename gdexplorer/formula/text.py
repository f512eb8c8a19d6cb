"""Formatting of formulas as plain text that the parser reads back, such as `2x(y - 1)^2`."""

import re
from collections.abc import Mapping, Sequence
from enum import IntEnum
from types import MappingProxyType
from typing import NamedTuple

from gdexplorer.formula.tree import Node, topological_sort

_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "="}
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


class _Precedence(IntEnum):
    SUM = 0
    QUOTIENT = 1
    PRODUCT = 2
    POWER = 3
    ATOM = 4


class _Text(NamedTuple):
    text: str
    precedence: _Precedence = _Precedence.ATOM

    def parenthesize_below(self, precedence: _Precedence, is_first: bool = False) -> str:
        """Add parentheses if the text binds too loosely, or has a sign and is not first."""
        is_signed = self.text.startswith(("-", "−")) and not is_first
        return f"({self.text})" if is_signed or self.precedence < precedence else self.text


def format_text(tree: Node, symbols: Mapping[str, str] = MappingProxyType({})) -> str:
    """Format a formula. `symbols` maps names to the text to show: another name, or a value."""
    return format_texts([tree], symbols)[0]


def format_texts(
    roots: Sequence[Node], symbols: Mapping[str, str] = MappingProxyType({})
) -> list[str]:
    """Format several formulas, and each shared subexpression only once."""
    texts: dict[Node, _Text] = {}
    for node in topological_sort(roots):
        if node.args:
            texts[node] = _format_operation(node, [texts[arg] for arg in node.args])
        elif node.op == "number":
            texts[node] = _Text(repr(node.value + 0.0).removesuffix(".0"))
        else:
            text = symbols.get(node.label, node.label)
            is_scientific = "×" in text or "10⁻" in text
            texts[node] = _Text(text, _Precedence.QUOTIENT if is_scientific else _Precedence.ATOM)
    return [texts[root].text for root in roots]


def count_operands(roots: Sequence[Node]) -> int:
    """Return how many symbols and numbers the texts of `roots` have, without formatting them."""
    counts: dict[Node, int] = {}
    for node in topological_sort(roots):
        counts[node] = sum(counts[arg] for arg in node.args) or 1
    return sum(counts[root] for root in roots)


def to_unicode_operators(text: str) -> str:
    """Replace ASCII operators and integer exponents by their typographic forms."""
    text = re.sub(r"\^([0-9]+)(?![0-9.e])", lambda match: match[1].translate(_SUPERSCRIPTS), text)
    return text.replace("*", "·").replace("-", "−").replace("<=", "≤").replace(">=", "≥")


def _format_operation(node: Node, operands: list[_Text]) -> _Text:
    u, v = operands[0], operands[-1]
    if node.op == "neg":
        text = "-" + u.parenthesize_below(_Precedence.QUOTIENT)
        return _Text(text, min(max(u.precedence, _Precedence.QUOTIENT), _Precedence.PRODUCT))
    if node.op in ("add", "sub"):
        operator = "+" if node.op == "add" else "-"
        text = f"{u.text} {operator} {v.parenthesize_below(_Precedence.QUOTIENT)}"
        return _Text(text, _Precedence.SUM)
    if node.op == "mul":
        left = u.parenthesize_below(_Precedence.PRODUCT, is_first=True)
        right = v.parenthesize_below(_Precedence.POWER)
        is_implicit = _allows_implicit_product(node, left, right)
        return _Text(left + "*" * (not is_implicit) + right, _Precedence.PRODUCT)
    if node.op == "div":
        numerator = u.parenthesize_below(_Precedence.PRODUCT, is_first=True)
        return _Text(f"{numerator}/{v.parenthesize_below(_Precedence.POWER)}", _Precedence.QUOTIENT)
    if node.op == "pow":
        text = "^".join(operand.parenthesize_below(_Precedence.ATOM) for operand in operands)
        return _Text(text, _Precedence.POWER)
    if node.op in _COMPARISONS:
        return _Text(f"{u.text} {_COMPARISONS[node.op]} {v.text}", _Precedence.SUM)
    return _Text(f"{node.op}({', '.join(operand.text for operand in operands)})")


def _allows_implicit_product(node: Node, left: str, right: str) -> bool:
    """Allow 2x, 2(x + 1) and x(x + 1), but not 2e1, 2·3 or what would look like a function call."""
    is_number = node.args[0].op == "number" and "e" not in left
    if right.startswith("(") and node.args[1].args:
        return is_number or bool(re.fullmatch(r"-?[0-9.]*[a-z]|[^^]*\)", left))
    return is_number and right[0].isalpha() and not re.match(r"[eE](?!xp)", right)
