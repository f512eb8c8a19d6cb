"""Formatting of formulas as LaTeX, with only the brackets that show how they were parsed."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from types import MappingProxyType

from gdexplorer.formula.names import GREEK_LETTERS, canonicalize_name
from gdexplorer.formula.tree import Node, make_symbol, topological_sort

# The typesetter lays out the contents of brackets twice, so its cost doubles with each level of
# nesting. Beyond these limits the rest becomes an ellipsis: it would take minutes to typeset.
_TOTAL_COST_BUDGET = 3000
_MIN_NODE_COST, _MAX_NODE_COST = 10, 200
_COST_FACTORS = {"add": 1.4, "sub": 1.4, "mul": 1.4, "div": 1.4, "neg": 1.4, "where": 5}
_MAX_TEXT_LENGTH = 60

_GREEK_COMMANDS = {
    letter: "\\" + name
    for name, letter in GREEK_LETTERS.items()
    if letter not in "οΑΒΕΖΗΙΚΜΝΟΡΤΧ"  # LaTeX has no commands for those that look Latin
} | {"ε": r"\varepsilon"}
_COMPARISONS = {"lt": "<", "le": r"\le", "gt": ">", "ge": r"\ge", "eq": "="}
_FUNCTIONS = {
    **{op: "\\" + op for op in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{op: "\\" + op for op in ("exp", "ln", "min", "max")},
    **{"a" + op: r"\arc" + op for op in ("sin", "cos", "tan")},
    **{"a" + op: rf"\operatorname{{ar{op}}}" for op in ("sinh", "cosh", "tanh")},
    "log10": r"\log_{10}",
    "log2": r"\log_{2}",
}
# Text passes through LaTeX and then MathML. Only character references survive both.
_ESCAPES = {ord(character): f"&#{ord(character)};" for character in "\\{}$%#^~&<>|="}
_NUMBER = re.compile(r"[-−]?(?:[0-9.]+|\\infty)(?P<scale>(?: ?\\times ?10)?\^\{?-?[0-9]+\}?)?")


def format_latex(tree: Node, symbols: Mapping[str, str] = MappingProxyType({})) -> str:
    """Format a formula. `symbols` maps names to the LaTeX to show: another symbol, or a value."""
    has_variable_e = make_symbol("e") in topological_sort([tree])
    return _Formatter(symbols, has_variable_e).format_node(tree, 1).text


def format_number_latex(value: float, digits: int = 6) -> str:
    """Format a number to `digits` significant digits, with a power of ten where it needs one."""
    if not math.isfinite(value):
        return r"\text{undefined}" if math.isnan(value) else "-" * (value < 0) + r"\infty"
    mantissa, _, exponent = f"{value + 0.0:.{digits}g}".partition("e")
    if not exponent:
        return mantissa
    factor = mantissa.removesuffix("1") if mantissa in ("1", "-1") else mantissa + r" \times "
    return f"{factor}10^{{{int(exponent)}}}"


def format_text_latex(text: str) -> str:
    """Format any text upright, on one line, escaped so that nothing in it is a command."""
    text = "".join(character for character in " ".join(text.split()) if character.isprintable())
    if len(text) > _MAX_TEXT_LENGTH:
        text = text[: _MAX_TEXT_LENGTH - 1] + "…"
    return rf"\text{{{text.translate(_ESCAPES)}}}" if text else "{}"


def format_name_latex(label: str) -> str:
    """Format a variable's name: θ0 gets a subscript, m_hat a hat, and a longer word is upright."""
    match = re.fullmatch(
        r"([A-Za-zΑ-Ωα-ω])([0-9]{0,9})(_hat)?(?:_?([A-Za-z0-9]{1,9})(?<=[0-9])|_([A-Za-z]{1,9}))?",
        canonicalize_name(label) if label.isidentifier() else label,
    )
    if not match or (match[4] and not match[4].isdigit()):
        return format_text_latex(unicodedata.normalize("NFC", label))
    letter, first_index, hat, second_index, word = match.groups("")
    base = _GREEK_COMMANDS.get(letter, letter)
    base = rf"\hat{{{base}}}" if hat else base
    indices = (first_index, second_index, format_text_latex(word) if len(word) > 1 else word)
    subscript = ",".join(filter(None, indices))
    return base + (f"_{{{subscript}}}" if len(subscript) > 1 else subscript and f"_{subscript}")


class _Precedence(IntEnum):
    CASES = -1
    SUM = 0
    PRODUCT = 1
    POWER = 2
    ATOM = 3


@dataclass(frozen=True)
class _Fragment:
    text: str
    precedence: _Precedence = _Precedence.ATOM
    needs_dot: bool = False  # whether it would merge with an adjacent factor, as numbers do

    @property
    def is_negative(self) -> bool:
        return self.text.startswith(("-", "−"))

    def parenthesize_below(self, precedence: _Precedence) -> _Fragment:
        """Add parentheses if the fragment is negative, or binds less tightly than `precedence`."""
        if self.precedence >= precedence and not self.is_negative:
            return self
        return _Fragment(_delimit("(", self.text, ")"), needs_dot=self.needs_dot)


_ELLIPSIS = _Fragment(r"\cdots")


def _delimit(opening: str, text: str, closing: str) -> str:
    if text.startswith("-"):
        text = f"{{{text}}}"  # otherwise the minus is spaced as a subtraction
    return rf"\left{opening}{text}\right{closing}"


def _make_leaf(text: str) -> _Fragment:
    """Infer the precedence of the LaTeX for a symbol or a number."""
    if number := _NUMBER.fullmatch(text):
        return _Fragment(text, _Precedence.PRODUCT if number["scale"] else _Precedence.ATOM, True)
    precedence = _Precedence.POWER if "^" in text else _Precedence.ATOM
    return _Fragment(text, precedence, needs_dot=text.startswith(r"\text"))


def _flatten_chain(node: Node, ops: tuple[str, ...]) -> tuple[Node, list[Node]]:
    """Return the first operand of a chain such as a + b − c, and then each operation."""
    operations = []
    while node.op in ops:
        operations.append(node)
        node = node.args[0]
    return node, operations[::-1]


class _Formatter:
    """Formats sums and products iteratively. `_MAX_NODE_COST` bounds the other recursion."""

    def __init__(self, symbols: Mapping[str, str], has_variable_e: bool) -> None:
        self.symbols, self.has_variable_e = symbols, has_variable_e
        self.budget: float = _TOTAL_COST_BUDGET

    def format_node(self, node: Node, cost: float) -> _Fragment:
        self.budget -= max(cost, _MIN_NODE_COST)
        if node.op == "number":
            leaf = _make_leaf(format_number_latex(node.value, digits=12))
            return _Fragment(leaf.text, leaf.precedence)
        if node.op == "constant":
            return _make_leaf(format_name_latex(node.label))
        if node.op == "name":
            return _make_leaf(self.symbols.get(node.label) or format_name_latex(node.label))
        if cost > _MAX_NODE_COST or self.budget < 0:
            return _ELLIPSIS
        cost *= _COST_FACTORS.get(node.op, 2)
        if node.op in ("add", "sub"):
            return self._format_sum(node, cost)
        if node.op == "mul":
            return self._format_product(node, cost)
        return self._format_operation(node.op, [self.format_node(arg, cost) for arg in node.args])

    def _format_sum(self, node: Node, cost: float) -> _Fragment:
        first, operations = _flatten_chain(node, ("add", "sub"))
        term = self.format_node(first, cost)
        text = term.text if term.is_negative else term.parenthesize_below(_Precedence.SUM).text
        for operation in operations:
            if self.budget < 0:
                return _Fragment(f"{text} + {_ELLIPSIS.text}", _Precedence.SUM)
            term = self.format_node(operation.args[1], cost)
            if operation.op == "add":
                text += f" + {term.parenthesize_below(_Precedence.SUM).text}"
            else:
                text += f" - {term.parenthesize_below(_Precedence.PRODUCT).text}"
        return _Fragment(text, _Precedence.SUM)

    def _format_product(self, node: Node, cost: float) -> _Fragment:
        first, operations = _flatten_chain(node, ("mul",))
        left = self.format_node(first, cost)
        if left.precedence < _Precedence.PRODUCT or (left.is_negative and left.needs_dot):
            left = left.parenthesize_below(_Precedence.PRODUCT)
        text, needs_dot = left.text, left.needs_dot
        for operation in operations:
            if self.budget < 0:
                return _Fragment(f"{text} {_ELLIPSIS.text}", _Precedence.PRODUCT)
            right = self.format_node(operation.args[1], cost)
            # 2·3 is not 23, 2·½ is not 2½, and x·(−y) is not a function of −y.
            has_dot = re.match(r"[-0-9.]|\\frac", right.text) or left.needs_dot or right.needs_dot
            text += r" \cdot " if has_dot or right.text == left.text else " "
            text += right.parenthesize_below(_Precedence.PRODUCT).text
            left, needs_dot = right, needs_dot or right.needs_dot
        return _Fragment(text, _Precedence.PRODUCT, needs_dot and not text.startswith("-"))

    def _format_operation(self, op: str, operands: list[_Fragment]) -> _Fragment:
        u, texts = operands[0], [operand.text for operand in operands]
        if op == "neg":
            text = "-" + u.parenthesize_below(_Precedence.PRODUCT).text
            return _Fragment(text, _Precedence.PRODUCT)
        if op == "div":
            return _Fragment(rf"\frac{{{texts[0]}}}{{{texts[1]}}}", _Precedence.POWER)
        if op == "pow":
            text = f"{u.parenthesize_below(_Precedence.ATOM).text}^{{{texts[1]}}}"
            return _Fragment(text, _Precedence.POWER, u.needs_dot)
        if op == "exp" and not (self.has_variable_e or re.search(r"\\(frac|sqrt|begin)", u.text)):
            return _Fragment(f"e^{{{u.text}}}", _Precedence.POWER)
        if op == "sqrt":
            return _Fragment(rf"\sqrt{{{u.text}}}", _Precedence.POWER)
        if op == "abs":
            return _Fragment(_delimit("|", u.text, "|"))
        if op == "floor":
            return _Fragment(_delimit(r"\lfloor ", u.text, r"\rfloor"))
        if op in _COMPARISONS:
            return _Fragment(f" {_COMPARISONS[op]} ".join(texts), _Precedence.SUM)
        if op == "where":
            rows = rf"{texts[1]} & \; \text{{if }} {u.text} \\ {texts[2]} & \; \text{{otherwise}}"
            return _Fragment(rf"\begin{{cases}} {rows} \end{{cases}}", _Precedence.CASES)
        function = _FUNCTIONS.get(op, rf"\operatorname{{{op}}}")
        return _Fragment(function + _delimit("(", ", ".join(texts), ")"))
