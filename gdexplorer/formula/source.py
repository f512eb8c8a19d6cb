"""Formatting of formulas as NumPy code, for exported scripts. The app itself never executes it."""

import keyword
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from types import MappingProxyType

from gdexplorer.formula.names import GREEK_LETTERS
from gdexplorer.formula.tree import Node, topological_sort

_MAX_REPEATED_LENGTH = 24  # characters: a longer subexpression that is used twice gets a name
_MAX_EXPRESSION_LENGTH = (
    160  # characters: this also keeps within the nesting limit of Python's parser
)

_HELPERS = {
    "sigmoid": (
        "def sigmoid(z):\n"
        "    decay = np.exp(-np.abs(z))  # never overflows\n"
        "    return np.where(z >= 0, 1.0, decay) / (1 + decay)\n"
    ),
    "softplus": (
        "def softplus(z):\n    return np.maximum(z, 0.0) + np.log1p(np.exp(-np.abs(z)))\n"
    ),
    "relu": "def relu(z):\n    return np.maximum(z, 0.0)\n",
}
_NUMPY_NAMES = {
    "ln": "log",
    "min": "minimum",
    "max": "maximum",
    **{"a" + op: "arc" + op for op in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
}
_CONSTANT_NAMES = {math.pi: "np.pi", math.e: "np.e", math.inf: "np.inf"}
_GREEK_TO_ASCII = str.maketrans({letter: word for word, letter in GREEK_LETTERS.items()})


class _Precedence(IntEnum):
    """Python's operator precedence."""

    COMPARISON = 0
    SUM = 1
    PRODUCT = 2
    UNARY = 3
    POWER = 4
    ATOM = 5


_INFIX_OPERATORS = {
    "add": (" + ", _Precedence.SUM),
    "sub": (" - ", _Precedence.SUM),
    "mul": (" * ", _Precedence.PRODUCT),
    "div": (" / ", _Precedence.PRODUCT),
    "pow": ("**", _Precedence.POWER),
    "lt": (" < ", _Precedence.COMPARISON),
    "le": (" <= ", _Precedence.COMPARISON),
    "gt": (" > ", _Precedence.COMPARISON),
    "ge": (" >= ", _Precedence.COMPARISON),
    "eq": (" == ", _Precedence.COMPARISON),
}


@dataclass(frozen=True)
class _Code:
    text: str
    precedence: _Precedence = _Precedence.ATOM

    def parenthesize_below(self, precedence: int) -> str:
        return self.text if self.precedence >= precedence else f"({self.text})"


def make_identifier(label: str) -> str:
    """Convert any name to a safe ASCII identifier: θ0 becomes theta0, and λ becomes lambda_."""
    word = label.translate(_GREEK_TO_ASCII).replace(" ", "_")
    word = re.sub(r"[^A-Za-z0-9_]", lambda match: f"u{ord(match[0]):x}", word)
    if not word[:1].isalpha():
        word = "v" + word
    stem = word.rstrip("_")
    return word + "_" if keyword.iskeyword(stem) or stem in ("np", *_HELPERS) else word


def format_python_expression(tree: Node, symbols: Mapping[str, str] = MappingProxyType({})) -> str:
    """Format a formula as one expression. `symbols` maps names to code, such as `x[0]`.

    Shared nodes are repeated, so use `format_python_statements` for a derived formula.
    """
    codes: dict[Node, _Code] = {}
    for node in topological_sort([tree]):
        codes[node] = _format_node(node, codes, symbols)
    return codes[tree].text


def format_python_statements(
    roots: Sequence[Node], symbols: Mapping[str, str] = MappingProxyType({})
) -> tuple[list[str], list[str]]:
    """Return assignments for the long and the repeated subexpressions, and each root's code."""
    order = topological_sort(roots)
    use_counts = Counter(arg for node in order for arg in node.args) + Counter(roots)
    used_names = [
        *symbols.values(),
        *(make_identifier(node.label) for node in order if node.op == "name"),
    ]
    prefix = "part"  # extended until it collides with no name
    while any(prefix in text for text in used_names):
        prefix += "_"

    assignments: list[str] = []
    codes: dict[Node, _Code] = {}
    for node in order:
        code = codes[node] = _format_node(node, codes, symbols)
        max_length = _MAX_REPEATED_LENGTH if use_counts[node] > 1 else _MAX_EXPRESSION_LENGTH
        if node.args and len(code.text) > max_length:
            codes[node] = _Code(f"{prefix}{len(assignments) + 1}")
            assignments.append(f"{codes[node].text} = {code.text}")
    return assignments, [codes[root].text for root in roots]


def get_helper_definitions(roots: Sequence[Node]) -> str:
    """Return the source of the functions that `roots` use and NumPy lacks."""
    used = {node.op for node in topological_sort(roots)}
    return "\n\n".join(definition for op, definition in _HELPERS.items() if op in used)


def _format_node(node: Node, codes: Mapping[Node, _Code], symbols: Mapping[str, str]) -> _Code:
    if node.op == "name":
        return _Code(symbols.get(node.label) or make_identifier(node.label))
    if not node.args:
        return _format_number(node.value)
    operands = [codes[arg] for arg in node.args]
    if node.op == "neg":
        return _Code("-" + operands[0].parenthesize_below(_Precedence.POWER), _Precedence.UNARY)
    if node.op in _INFIX_OPERATORS:
        return _format_infix(node.op, *operands)
    function = node.op if node.op in _HELPERS else "np." + _NUMPY_NAMES.get(node.op, node.op)
    return _Code(f"{function}({', '.join(operand.text for operand in operands)})")


def _format_number(value: float) -> _Code:
    magnitude = _CONSTANT_NAMES.get(abs(value)) or repr(abs(value)).replace("nan", "np.nan")
    return _Code("-" + magnitude, _Precedence.UNARY) if value < 0 else _Code(magnitude)


def _format_infix(op: str, left: _Code, right: _Code) -> _Code:
    """Parenthesize so as to keep the order of operations, and hence the engine's rounding."""
    operator, precedence = _INFIX_OPERATORS[op]
    if op == "pow":
        texts = [
            left.parenthesize_below(_Precedence.ATOM),
            right.parenthesize_below(_Precedence.UNARY),
        ]
    else:
        texts = [left.parenthesize_below(precedence), right.parenthesize_below(precedence + 1)]
    # 2 reads better than 2.0, but one operand stays a float: integers follow other rules.
    integer_indices = [
        i for i, text in enumerate(texts) if re.fullmatch(r"\(?-?[0-9]+\.0\)?", text)
    ]
    if integer_indices:
        texts[integer_indices[-1]] = texts[integer_indices[-1]].replace(".0", "")
    return _Code(operator.join(texts), precedence)
