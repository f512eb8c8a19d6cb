"""Algebraic simplification of formulas for display. Nothing that runs is simplified.

A formula becomes a sum of terms, each a rational coefficient times powers of factors. Like terms
and like factors are collected. A sum is expanded or factored only if that makes it shorter, so
2(x − 1) keeps its form. The result equals the original wherever the original is defined.
"""

import math
import sys
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import reduce

from gdexplorer.formula.evaluate import evaluate_nodes
from gdexplorer.formula.names import get_natural_sort_key
from gdexplorer.formula.primitives import COMPARISON_OPS
from gdexplorer.formula.tree import ONE, ZERO, Node, apply_op, make_number, topological_sort

_Monomial = frozenset[tuple[Node, Fraction]]  # each factor with its exponent
_Sum = dict[_Monomial, Fraction]  # each monomial with its coefficient, which is never zero

_CONSTANT_TERM: _Monomial = frozenset()
_UNIT, _HALF = Fraction(1), Fraction(1, 2)
_MAX_EXPANDED_TERMS, _MAX_EXPANDED_EXPONENT = 40, 3
_MAX_WORK = 20_000  # factors in trial expansions, after which sums are left as they are
_MAX_COEFFICIENT_BITS = 256  # a power of a coefficient is not evaluated beyond this size
_MAX_DENOMINATOR = 10_000  # a coefficient with a larger one is written as a decimal
_MIN_FACTORING_GAIN = 2  # in symbols and numbers: 2xy + y² is clearer than y(2x + y)


def simplify_formulas(roots: Sequence[Node], prefers_decimals: bool = False) -> list[Node]:
    """Return a simplified form of each root. `prefers_decimals` chooses 0.5x over x/2."""
    simplifier = _Simplifier(prefers_decimals)
    sums: dict[Node, _Sum] = {}
    for node in topological_sort(roots):
        sums[node] = simplifier.convert_node(node, [sums[arg] for arg in node.args])
    return [simplifier.build_node(simplifier.shorten_sum(sums[root])) for root in roots]


def _make_constant(value: Fraction) -> _Sum:
    return {_CONSTANT_TERM: value} if value else {}


def _add_terms(terms: Iterable[tuple[_Monomial, Fraction]]) -> _Sum:
    total: _Sum = {}
    for monomial, coefficient in terms:
        total[monomial] = total[monomial] + coefficient if monomial in total else coefficient
    return {monomial: coefficient for monomial, coefficient in total.items() if coefficient}


def _multiply_monomials(left: _Monomial, right: _Monomial) -> _Monomial:
    exponents = dict(left)
    for factor, exponent in right:
        exponents[factor] = exponents.get(factor, 0) + exponent
    return frozenset(
        (factor, exponent)
        for factor, exponent in exponents.items()
        if exponent and not (factor.op == "sign" and exponent == 2)
    )


def _multiply_sums(left: _Sum, right: _Sum) -> _Sum:
    pairs = ((a, b) for a in left for b in right)
    return _add_terms((_multiply_monomials(a, b), left[a] * right[b]) for a, b in pairs)


class _Simplifier:
    """Converts nodes to sums and back, and records the factors that it creates."""

    def __init__(self, prefers_decimals: bool) -> None:
        self._prefers_decimals = prefers_decimals
        self._work = 0
        self._sizes: dict[Node, int] = {}  # of each factor, in symbols and numbers
        self._positions: dict[Node, int] = {}  # the order in which the factors first appeared
        self._factor_sums: dict[Node, _Sum] = {}  # the factors that are sums in brackets
        self._sum_factors: dict[frozenset[tuple[_Monomial, Fraction]], Node] = {}

    def convert_node(self, node: Node, operands: list[_Sum]) -> _Sum:
        """Return `node` as a sum, given its operands as sums."""
        if node.op == "number":
            return _make_constant(Fraction(repr(node.value)))
        if not operands:
            return self._make_factor(node, 1)
        if node.op in ("add", "sub"):
            left, right = map(self._remove_brackets, operands)
            sign = 1 if node.op == "add" else -1
            return _add_terms([*left.items(), *((m, sign * c) for m, c in right.items())])
        if node.op == "neg":
            return _multiply_sums(_make_constant(-_UNIT), self._to_term(operands[0]))
        if node.op == "mul":
            return _multiply_sums(*map(self._to_term, operands))
        if node.op == "div":
            reciprocal = self._raise_to_power(operands[1], -_UNIT)
            return _multiply_sums(self._to_term(operands[0]), reciprocal)
        if node.op == "sqrt":
            return self._raise_to_power(operands[0], _HALF)
        if node.op == "pow" and operands[1].keys() <= {_CONSTANT_TERM}:
            return self._raise_to_power(operands[0], operands[1].get(_CONSTANT_TERM, Fraction(0)))
        if node.op == "where" and operands[1] == operands[2]:
            return operands[1]
        return self._apply_function(node.op, list(map(self.shorten_sum, operands)))

    def shorten_sum(self, terms: _Sum) -> _Sum:
        """Return the shortest of `terms`, its expansions and its factorizations."""
        if len(terms) < 2:
            return self._absorb_coefficient(terms)
        if self._work > _MAX_WORK:
            return terms
        expanded = self._expand_sum(terms)
        candidates = [terms, self._expand_sum(terms, is_linear_only=True), expanded]
        best = min([*candidates, self._expand_sum(expanded)], key=self._measure_sum)
        factored = min(
            (self._factor_sum(each, flag) for each in (terms, best) for flag in (False, True)),
            key=self._measure_sum,
        )
        gain = self._measure_sum(best) - self._measure_sum(factored)
        return factored if gain >= _MIN_FACTORING_GAIN else best

    def build_node(self, terms: _Sum) -> Node:
        """Return the formula of `terms`."""
        items = list(terms.items())
        if len(items) == 2 and items[0][1] < 0 < items[1][1]:  # 1 − x, and not −x + 1
            items.reverse()
        total = ZERO
        for monomial, coefficient in items:
            if total is ZERO or coefficient > 0:
                total += self._build_term(monomial, coefficient)
            else:
                total -= self._build_term(monomial, -coefficient)
        return total

    def _make_factor(self, node: Node, size: int, exponent: Fraction = _UNIT) -> _Sum:
        self._sizes.setdefault(node, size)
        self._positions.setdefault(node, len(self._positions))
        return {frozenset([(node, exponent)]): _UNIT}

    def _measure_sum(self, terms: _Sum) -> int:
        return sum(
            (abs(coefficient) != 1 or not monomial)
            + sum(self._sizes[factor] + (abs(exponent) != 1) for factor, exponent in monomial)
            for monomial, coefficient in terms.items()
        )

    def _to_term(self, terms: _Sum) -> _Sum:
        """Return `terms` as at most one term, by putting brackets around it if necessary."""
        terms = self.shorten_sum(terms) if len(terms) > 1 else terms
        if len(terms) < 2:
            return terms
        node = self._sum_factors.setdefault(frozenset(terms.items()), self.build_node(terms))
        self._factor_sums[node] = terms
        return self._make_factor(node, self._measure_sum(terms))

    def _remove_brackets(self, terms: _Sum) -> _Sum:
        """Expand ±(a + b)."""
        is_unit_term = len(terms) == 1 and abs(*terms.values()) == 1
        return self._expand_sum(terms, is_linear_only=True) if is_unit_term else terms

    def _raise_to_power(self, base: _Sum, exponent: Fraction) -> _Sum:
        base = self._to_term(base)
        if not exponent:
            return _make_constant(_UNIT)
        for monomial, coefficient in base.items():
            bit_count = max(coefficient.numerator, coefficient.denominator, key=abs).bit_length()
            powers = frozenset((factor, power * exponent) for factor, power in monomial)
            is_small = (bit_count - 1) * (abs(exponent) - 1) <= _MAX_COEFFICIENT_BITS
            if exponent.denominator == 1 and is_small:
                return {powers: coefficient**exponent.numerator}
            # The exponents of (x²)^½ and (xy)^½ do not multiply, because x may be negative.
            if coefficient == len(monomial) == 1 and next(iter(monomial))[1].numerator % 2:
                return {powers: _UNIT}
        return self._make_factor(self.build_node(base), self._measure_sum(base), exponent)

    def _apply_function(self, op: str, operands: list[_Sum]) -> _Sum:
        node = apply_op(op, *map(self.build_node, operands))
        if op not in COMPARISON_OPS and all(arg.op in ("number", "constant") for arg in node.args):
            value = float(evaluate_nodes([node], {})[0])
            if value.is_integer():  # ln(e) is 1, but ln(2) stays
                return _make_constant(Fraction(value))
        return self._make_factor(node, 1 + sum(map(self._measure_sum, operands)))

    def _absorb_coefficient(self, term: _Sum) -> _Sum:
        """Rewrite ½(2x + 2y) as x + y, and −(y − x) as x − y."""
        for monomial, coefficient in term.items():
            sums = [each for each in monomial if each[0] in self._factor_sums and each[1] == 1]
            if len(sums) == 1:
                inner = _multiply_sums(_make_constant(coefficient), self._factor_sums[sums[0][0]])
                is_integral = all(each.denominator == 1 for each in inner.values())
                is_reversal = coefficient == -1 and max(inner.values()) > 0
                if is_reversal or (is_integral and coefficient.denominator > 1):
                    return _multiply_sums({monomial - {sums[0]}: _UNIT}, self._to_term(inner))
        return term

    def _expand_sum(self, terms: _Sum, is_linear_only: bool = False) -> _Sum:
        """Multiply out one level of brackets, or with `is_linear_only` only those as in 2(…).

        The terms are in order of descending degree.
        """
        expanded: list[tuple[_Monomial, Fraction]] = []
        max_exponent = 1 if is_linear_only else _MAX_EXPANDED_EXPONENT
        for monomial, coefficient in terms.items():
            brackets = [
                (factor, exponent)
                for factor, exponent in self._sort_factors(monomial)
                if factor in self._factor_sums and exponent in range(1, max_exponent + 1)
            ]
            sums = [self._factor_sums[f] for f, exponent in brackets for _ in range(int(exponent))]
            is_skipped = is_linear_only and len(monomial) > 1
            if is_skipped or math.prod(map(len, sums)) > _MAX_EXPANDED_TERMS:
                brackets, sums = [], []
            term = {monomial - set(brackets): coefficient}
            expanded += reduce(_multiply_sums, sums, term).items()
        self._work += sum(1 + len(monomial) for monomial, _ in expanded)
        return _add_terms(sorted(expanded, key=lambda term: -sum(dict(term[0]).values())))

    def _factor_sum(self, terms: _Sum, has_common_denominator: bool) -> _Sum:
        """Extract the factors of every term, and optionally every denominator too."""
        rows = [dict(monomial) for monomial in terms]
        common = {}
        for factor in set().union(*rows):
            lowest = min(row.get(factor, Fraction(0)) for row in rows)
            if all(factor in row for row in rows) or (has_common_denominator and lowest < 0):
                common[factor] = lowest
        if not common or not 1 < len(terms) <= _MAX_EXPANDED_TERMS:
            return terms
        inverse = frozenset((factor, -exponent) for factor, exponent in common.items())
        quotient = _multiply_sums(terms, {inverse: _UNIT})
        quotient = min(self._expand_sum(quotient, True), quotient, key=self._measure_sum)
        content = Fraction(math.gcd(*(each.numerator for each in quotient.values())) or 1)
        if any(each.denominator > 1 for each in quotient.values()):
            content = _UNIT
        if all(each < 0 for each in quotient.values()):
            content = -content
        quotient = _multiply_sums(quotient, _make_constant(1 / content))
        return _multiply_sums({frozenset(common.items()): content}, self._to_term(quotient))

    def _sort_factors(self, monomial: _Monomial) -> list[tuple[Node, Fraction]]:
        """Order factors as in 2π·x·y·(x + 1)·sin(x)."""

        def get_key(item: tuple[Node, Fraction]) -> tuple[object, ...]:
            factor = item[0]
            rank = {"number": 0, "constant": 1, "name": 2}.get(factor.op, 4)
            rank -= factor in self._factor_sums
            return rank, get_natural_sort_key(factor.label), self._positions[factor]

        return sorted(monomial, key=get_key)

    def _build_term(self, monomial: _Monomial, coefficient: Fraction) -> Node:
        products = list(self._split_number(abs(coefficient)))  # the numerator and the denominator
        for factor, exponent in self._sort_factors(monomial):
            if abs(exponent) == _HALF:
                power = apply_op("sqrt", factor)
            else:
                numerator, denominator = self._split_number(abs(exponent))
                power = factor ** (numerator / denominator)
            products[exponent < 0] *= power
        term = products[0] / products[1]
        return -term if coefficient < 0 else term

    def _split_number(self, value: Fraction) -> tuple[Node, Node]:
        is_decimal = self._prefers_decimals and 10**20 % value.denominator == 0
        if is_decimal or value.denominator > _MAX_DENOMINATOR or value > 2**53:
            return make_number(float(value) if value <= sys.float_info.max else math.inf), ONE
        return make_number(value.numerator), make_number(value.denominator)
