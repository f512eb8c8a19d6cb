"""The grammar of one expression. It builds the graph exactly as typed, and rejects ambiguity."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

import lark
import numpy as np

from gdexplorer.errors import InputError
from gdexplorer.formula.implicit_arguments import bracket_implicit_arguments
from gdexplorer.formula.names import SUPERSCRIPTS
from gdexplorer.formula.primitives import PRIMITIVES, build_root
from gdexplorer.formula.tokens import E, Kind, ParseContext, Token, tokenize
from gdexplorer.formula.tree import Node, apply_op

MAX_DEPTH = 100

# Each alias after an arrow is a method of _GraphBuilder.
_GRAMMAR = f"""
?start: sum | sum COMPARE sum -> build_comparison
?sum: term | sum (PLUS | MINUS) term -> build_arithmetic
?term: signed
     | term (TIMES | DIVIDE) signed -> build_arithmetic
     | term power -> build_implicit_product
?signed: power | (PLUS | MINUS) signed -> build_signed
?power: atom | atom POWER signed -> build_power | ROOT signed -> build_square_root
?atom: group
     | VALUE -> build_value
     | BAR_OPEN sum BAR_CLOSE -> build_absolute_value
     | FRACTION group group -> build_fraction
     | RADICAL group group -> build_radical
     | FUNCTION OPEN arguments CLOSE -> build_call
     | FUNCTION POWER atom OPEN arguments CLOSE -> build_power_of_call
group: OPEN start CLOSE -> build_group
arguments: start (COMMA start)* -> collect_arguments
%declare {" ".join(Kind.__members__)}
"""
_ARITHMETIC_OPS = {Kind.PLUS: "add", Kind.MINUS: "sub", Kind.TIMES: "mul", Kind.DIVIDE: "div"}
_COMPARISON_OPS = {"<": "lt", "<=": "le", "≤": "le", ">": "gt", ">=": "ge", "≥": "ge"}
_DECIMAL_COMMA = re.compile(r"[0-9]+,[0-9]+")


class _PassThroughLexer(lark.lexer.Lexer):
    """Feeds lark the tokens that `tokenize` made."""

    def __init__(self, _: object) -> None: ...

    def lex(self, tokens: list[Token]) -> Iterator[lark.Token]:  # type: ignore[override]
        return (lark.Token(token.kind.name, token) for token in tokens)


@cache
def _get_parser() -> lark.Lark:
    return lark.Lark(_GRAMMAR, parser="lalr", lexer=_PassThroughLexer)


@dataclass(frozen=True)
class _Expression:
    """A node, its span in the text, and its depth of nesting.

    If the expression ends with a divisor or an exponent that no bracket closes, as 1/2, e^2 and √2
    do, `divisor_start` or `exponent_start` is where that operand begins.
    """

    node: Node
    start: int
    end: int
    depth: int = 0
    divisor_start: int | None = None
    exponent_start: int | None = None
    is_bare_power: bool = False


def parse_expression(context: ParseContext, start: int, end: int) -> Node:
    """Parse `context.text[start:end]`, or raise an `InputError` that names a position."""
    tokens = bracket_implicit_arguments(context, tokenize(context, start, end))
    if not tokens:
        raise context.make_error(start, "a formula is missing here. Type one, such as x^2.")
    try:
        syntax_tree = _get_parser().parse(tokens)
    except lark.UnexpectedToken as error:
        unexpected = None if error.token.type == "$END" else error.token.value
        raise _make_syntax_error(context, tokens, unexpected) from None
    return _GraphBuilder(context).build(syntax_tree)


def _make_syntax_error(
    context: ParseContext, tokens: list[Token], token: Token | None
) -> InputError:
    if token is None:
        last = tokens[-1]
        return context.make_error(last.start, f"an operand is missing after “{last.text}”.")
    if token.kind is Kind.COMMA:
        message = "a comma belongs only between a function's arguments, as in max(x, y)."
        error = _find_decimal_comma(context, token.start - 20, token.end + 20)
        return error or context.make_error(token.start, message)
    if token.kind is Kind.COMPARE:
        return _make_comparison_error(context, token.start)
    preceding = tokens[: tokens.index(token)][-2:]
    if [each.kind for each in preceding] == [Kind.FUNCTION, Kind.POWER]:
        return _make_function_power_error(context, preceding[0])
    if token.kind in (Kind.VALUE, Kind.FUNCTION, Kind.FRACTION):
        return context.make_error(token.start, f"brackets are missing around “{token.text}”.")
    return context.make_error(token.start, f"a number or a name is missing before “{token.text}”.")


def _find_decimal_comma(context: ParseContext, start: int, end: int) -> InputError | None:
    match = _DECIMAL_COMMA.search(context.text, max(start, 0), end)
    if not match:
        return None
    message = f"“{match[0]}” has a decimal comma. Write {match[0].replace(',', '.')}."
    return context.make_error(match.start(), message)


def _make_comparison_error(context: ParseContext, position: int) -> InputError:
    message = "a comparison is allowed only as the first argument of where(x < 0, a, b)."
    return context.make_error(position, message)


def _make_function_power_error(context: ParseContext, function: Token) -> InputError:
    name = function.text
    inverse = f", or arc{name}(x) for the inverse" if f"arc{name}" in context.functions else ""
    message = f"this power of {name} is ambiguous. Write it as in {name}(x)^2{inverse}."
    return context.make_error(function.start, message)


class _GraphBuilder:
    """Turns a syntax tree into a graph, with one method for each rule of the grammar."""

    def __init__(self, context: ParseContext) -> None:
        self.context = context
        self.constant_values: dict[Node, float | None] = {}  # None if the node reads a symbol

    def build(self, syntax_tree: lark.Tree[lark.Token]) -> Node:
        results: dict[int, _Expression] = {}
        for rule in syntax_tree.iter_subtrees():  # bottom-up, without recursion
            children = [
                child.value if isinstance(child, lark.Token) else results[id(child)]
                for child in rule.children
            ]
            method: Callable[..., _Expression] = getattr(self, rule.data)
            results[id(rule)] = method(*children)
        return self._require_numeric(results[id(syntax_tree)])

    def build_value(self, token: Token) -> _Expression:
        assert token.node is not None
        return self._make_expression(token.node, token, token)

    def build_group(self, opening: Token, inner: _Expression, closing: Token) -> _Expression:
        return self._make_expression(inner.node, opening, closing, inner.depth + 1)

    def build_absolute_value(self, left: Token, inner: _Expression, right: Token) -> _Expression:
        return self._make_expression(self._apply_op("abs", inner), left, right, inner.depth + 1)

    def build_comparison(self, left: _Expression, token: Token, right: _Expression) -> _Expression:
        return self._build_binary(_COMPARISON_OPS[token.text], left, right)

    def build_arithmetic(self, left: _Expression, token: Token, right: _Expression) -> _Expression:
        result = self._build_binary(_ARITHMETIC_OPS[token.kind], left, right)
        return replace(result, divisor_start=right.start) if token.kind is Kind.DIVIDE else result

    def build_fraction(self, token: Token, top: _Expression, bottom: _Expression) -> _Expression:
        return replace(self._build_binary("div", top, bottom), start=token.start)

    def build_radical(self, token: Token, degree: _Expression, inner: _Expression) -> _Expression:
        node = build_root(self._require_numeric(inner), self._require_numeric(degree))
        return self._make_expression(node, token, inner, max(degree.depth, inner.depth))

    def build_implicit_product(self, left: _Expression, right: _Expression) -> _Expression:
        context = self.context
        if left.divisor_start is not None:
            raise self._make_ambiguity_error(left, left.divisor_start, right)
        if left.exponent_start is not None and left.end == right.start:
            raise self._make_ambiguity_error(left, left.exponent_start, right)
        if "\n" in context.text[left.end : right.start]:
            raise context.make_error(right.start, "an operator is missing between the lines.")
        if context.text[right.start] in "0123456789.":
            a, b = self._quote(left), self._quote(right)
            message = f"an operator is missing before “{b}”. Write {a}*{b} or {a}^{b}."
            raise context.make_error(right.start, message)
        return self._build_binary("mul", left, right)

    def build_signed(self, sign: Token, operand: _Expression) -> _Expression:
        node = self._apply_op("neg", operand) if sign.kind is Kind.MINUS else operand.node
        result = self._make_expression(node, sign, operand, operand.depth + 1)
        return replace(operand, node=node, start=result.start, depth=result.depth)

    def build_power(self, base: _Expression, token: Token, exponent: _Expression) -> _Expression:
        if exponent.is_bare_power and self.context.source.is_matlab:
            message = "MATLAB reads a^b^c as (a^b)^c, and mathematics as a^(b^c). Add brackets."
            raise self.context.make_error(token.start, message)
        operands = [exponent] if base.node is E else [base, exponent]
        node = self._apply_op("exp" if base.node is E else "pow", *operands)
        result = self._make_expression(node, base, exponent, max(base.depth, exponent.depth + 1))
        result = replace(result, is_bare_power=True)
        # Everyone reads x^2y as x²·y, but e^2x and x^ab have two readings.
        if (
            self._fold_constant(base.node) is None
            and self._fold_constant(exponent.node) is not None
        ):
            return result
        return self._mark_open_exponent(result, exponent)

    def build_square_root(self, token: Token, operand: _Expression) -> _Expression:
        node = self._apply_op("sqrt", operand)
        result = self._make_expression(node, token, operand, operand.depth + 1)
        return self._mark_open_exponent(result, operand)

    def collect_arguments(self, *children: _Expression | Token) -> list[_Expression]:
        return [child for child in children if isinstance(child, _Expression)]

    def build_call(
        self, name: Token, _: Token, arguments: list[_Expression], closing: Token
    ) -> _Expression:
        context, function = self.context, self.context.functions[name.text]
        if len(arguments) != function.arity:
            example = ("x", "x, y", "x < 0, a, b")[function.arity - 1]
            has_too_many = len(arguments) > function.arity
            error = _find_decimal_comma(context, name.end, closing.start) if has_too_many else None
            raise error or context.make_error(
                name.start,
                f"“{name.text}” takes {function.arity} argument{'s' * (function.arity > 1)}, "
                f"not {len(arguments)}, as in {name.text}({example}).",
            )
        conditions = [arguments[0].node] if name.text == "where" else []
        if any(condition.op not in _COMPARISON_OPS.values() for condition in conditions):
            message = "“where” starts with a comparison, as in where(x < 0, a, b)."
            raise context.make_error(name.start, message)
        node = function.build(
            *conditions, *map(self._require_numeric, arguments[len(conditions) :])
        )
        depth = max(argument.depth for argument in arguments) + 1
        return self._make_expression(node, name, closing, depth)

    def build_power_of_call(
        self,
        name: Token,
        _: Token,
        exponent: _Expression,
        opening: Token,
        arguments: list[_Expression],
        closing: Token,
    ) -> _Expression:
        """Read sin²(x) as sin(x)², and reject sin⁻¹(x), which may mean the inverse."""
        if exponent.node.op == "neg" or (self._fold_constant(exponent.node) or 0) < 0:
            raise _make_function_power_error(self.context, name)
        call = self.build_call(name, opening, arguments, closing)
        return self._make_expression(self._apply_op("pow", call, exponent), call, call, call.depth)

    def _build_binary(self, op: str, left: _Expression, right: _Expression) -> _Expression:
        node = self._apply_op(op, left, right)
        result = self._make_expression(node, left, right, max(left.depth, right.depth))
        if op == "div" and self._fold_constant(right.node) == 0:
            raise self.context.make_error(right.start, "this divides by zero. Change the divisor.")
        return replace(result, exponent_start=right.exponent_start)

    def _apply_op(self, op: str, *operands: _Expression) -> Node:
        return apply_op(op, *map(self._require_numeric, operands))

    def _require_numeric(self, expression: _Expression) -> Node:
        if expression.node.op in _COMPARISON_OPS.values():
            raise _make_comparison_error(self.context, expression.start)
        return expression.node

    def _mark_open_exponent(self, power: _Expression, operand: _Expression) -> _Expression:
        is_bracketed = self.context.text[operand.end - 1] in ")]}|" and operand.depth > 0
        is_superscript = self.context.text[operand.start] in SUPERSCRIPTS
        is_closed = is_bracketed or is_superscript
        return power if is_closed else replace(power, exponent_start=operand.start)

    def _make_expression(
        self, node: Node, first: _Expression | Token, last: _Expression | Token, depth: int = 0
    ) -> _Expression:
        """Span `first` to `last`, after checking the depth and that a constant is finite."""
        expression = _Expression(node, first.start, last.end, depth)
        if depth > MAX_DEPTH:
            raise InputError(f"The formula is nested too deeply: the maximum depth is {MAX_DEPTH}.")
        value = self._fold_constant(node)
        if value is not None and not math.isfinite(value):
            reason = "undefined" if math.isnan(value) else "infinite, or too large to compute with"
            message = f"“{self._quote(expression)}” is {reason}. Change it."
            raise self.context.make_error(expression.start, message)
        return expression

    def _fold_constant(self, node: Node) -> float | None:
        """Return the value of a node that reads no symbol. Memoization keeps recursion shallow."""
        if node not in self.constant_values:
            operands = [self._fold_constant(arg) for arg in node.args]
            value = node.value if node.op in ("number", "constant") else None
            if node.op in PRIMITIVES and None not in operands:
                with np.errstate(all="ignore"):
                    value = float(PRIMITIVES[node.op].compute(*operands))
            self.constant_values[node] = value
        return self.constant_values[node]

    def _quote(self, expression: _Expression) -> str:
        return self.context.quote_span(expression.start, expression.end)

    def _make_ambiguity_error(
        self, left: _Expression, operand_start: int, right: _Expression
    ) -> InputError:
        quote = self.context.quote_span
        grouped = f"{quote(left.start, operand_start)}({quote(operand_start, right.end)})"
        separate = f"({self._quote(left)})*{self._quote(right)}"
        return self.context.make_error(
            right.start,
            f"“{quote(left.start, right.end)}” could mean two things. "
            f"Write {grouped} or {separate}.",
        )
