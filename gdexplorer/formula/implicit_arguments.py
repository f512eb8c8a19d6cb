r"""Adds the brackets that LaTeX leaves out of a function call, as in `\sin 2\pi x`.

By convention, the argument is the product of the symbols that follow, up to the next operator or
function. Text that readers would group in different ways is rejected.
"""

import re

from gdexplorer.formula.tokens import E, Kind, ParseContext, Token

_OPENING, _CLOSING = (Kind.OPEN, Kind.BAR_OPEN), (Kind.CLOSE, Kind.BAR_CLOSE)
_FACTOR_STARTS = (Kind.VALUE, Kind.FRACTION, Kind.RADICAL, Kind.ROOT, *_OPENING)
_SELF_DELIMITING_FUNCTIONS = ("sqrt", "abs", "floor")  # typeset as symbols, not as names
_EXPLICIT_SPACE = re.compile(r"\\[,;: ]|\\q?quad")


def bracket_implicit_arguments(context: ParseContext, tokens: list[Token]) -> list[Token]:
    """Return `tokens` with brackets around the argument of every LaTeX function."""
    tokens = [*tokens, Token(Kind.COMMA, "", 0, 0)]  # a sentinel, at which every scan stops
    for index in reversed(range(len(tokens))):  # a nested call is bracketed before the outer one
        function = tokens[index]
        if function.kind is not Kind.FUNCTION or context.text[function.start] != "\\":
            continue
        first = _skip_exponents(tokens, index + 1)
        if tokens[first].kind is Kind.OPEN:
            continue
        stop = _find_argument_end(context, tokens, first)
        if stop == first or _is_ambiguous_end(tokens, stop):
            message = f"the argument of “{function.text}” is ambiguous. Put brackets around it."
            raise context.make_error(function.start, message)
        start, end = tokens[first].start, tokens[stop - 1].end
        tokens.insert(stop, Token(Kind.CLOSE, ")", end, end))
        tokens.insert(first, Token(Kind.OPEN, "(", start, start))
    return tokens[:-1]


def _find_argument_end(context: ParseContext, tokens: list[Token], first: int) -> int:
    stop = _skip_exponents(tokens, _skip_atom(tokens, first))
    if tokens[first].kind in (Kind.FUNCTION, Kind.BAR_OPEN):
        return stop
    while (node := tokens[stop].node) and node.op != "number" and node is not E:
        gap = context.source.get_original(tokens[stop - 1].end - 1, tokens[stop].start)
        if _EXPLICIT_SPACE.search(gap):  # as in \cos\theta \, x
            break
        stop = _skip_exponents(tokens, stop + 1)
    return stop


def _is_ambiguous_end(tokens: list[Token], index: int) -> bool:
    """Return whether the token at `index` might still belong to the argument."""
    if tokens[index].kind is Kind.DIVIDE:
        following = tokens[index + 1]
        return following.kind is not Kind.FUNCTION or following.text in _SELF_DELIMITING_FUNCTIONS
    if tokens[index].kind is Kind.FUNCTION:
        return tokens[index].text in _SELF_DELIMITING_FUNCTIONS
    return tokens[index].kind in _FACTOR_STARTS


def _skip_atom(tokens: list[Token], index: int) -> int:
    kind = tokens[index].kind
    if kind in (Kind.FRACTION, Kind.RADICAL):
        return _skip_group(tokens, _skip_group(tokens, index + 1))
    if kind is Kind.FUNCTION:
        return _skip_group(tokens, _skip_exponents(tokens, index + 1))
    return index + 1 if kind is Kind.VALUE else _skip_group(tokens, index)


def _skip_exponents(tokens: list[Token], index: int) -> int:
    while tokens[index].kind is Kind.POWER:
        index += 1 + (tokens[index + 1].kind is Kind.MINUS)
        index = index + 1 if tokens[index].kind is Kind.VALUE else _skip_group(tokens, index)
    return index


def _skip_group(tokens: list[Token], index: int) -> int:
    """Return the index after the bracketed group at `index`, or `index` if none starts there."""
    depth = 0
    while depth or tokens[index].kind in _OPENING:
        depth += (tokens[index].kind in _OPENING) - (tokens[index].kind in _CLOSING)
        index += 1
        if not depth:
            break
    return index
