"""The tokenizer: splits a formula into values, functions and operators, and checks its brackets."""

import math
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from enum import Enum, auto
from functools import cached_property

from gdexplorer.errors import InputError
from gdexplorer.formula.dialects import SourceText
from gdexplorer.formula.names import (
    GREEK_LETTERS,
    SUPERSCRIPTS,
    WORD,
    canonicalize_name,
    normalize_spelling,
)
from gdexplorer.formula.primitives import REDUCTIONS, FunctionSpec
from gdexplorer.formula.tree import Node, make_constant, make_number, make_symbol

E, PI = make_constant("e", math.e), make_constant("π", math.pi)
MAX_IMPLICIT_FACTORS = 3  # `xyz` is x·y·z, and `rate` is one variable


class Kind(Enum):
    """The type of a token. The names are the terminals of the grammar."""

    VALUE = auto()
    FUNCTION = auto()
    FRACTION = auto()  # \frac
    RADICAL = auto()  # \sqrt, with a degree
    ROOT = auto()  # √
    PLUS = auto()
    MINUS = auto()
    TIMES = auto()
    DIVIDE = auto()
    POWER = auto()
    COMPARE = auto()
    COMMA = auto()
    OPEN = auto()
    CLOSE = auto()
    BAR_OPEN = auto()
    BAR_CLOSE = auto()


_TOKEN = re.compile(
    r"(?P<space>[\s\u200b\ufeff]+)"
    r"|(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-−+]?[0-9]+)?)"
    r"|\\frac|\\sqrt(?=\s*\[)"
    rf"|(?P<prefix>(?:np|numpy|math|Math|torch|jnp|tf|sp|sympy)\.|\\)?(?P<word>{WORD})"
    rf"|(?P<superscript>[{SUPERSCRIPTS}]+)"
    r"|(?P<vulgar_fraction>[¼-¾⅐-⅞])"
    r"|\*\*|[<>]=|."
)
_OPERATORS = {
    symbol: kind
    for kind, symbols in {
        Kind.PLUS: "+",
        Kind.MINUS: "- − – —",
        Kind.TIMES: "* · × ⋅ ∙ ∗",
        Kind.DIVIDE: "/ ÷ ∕",
        Kind.POWER: "^ **",
        Kind.ROOT: "√",
        Kind.FRACTION: r"\frac",
        Kind.RADICAL: r"\sqrt",
        Kind.COMMA: ",",
        Kind.OPEN: "( [ {",
        Kind.CLOSE: ") ] }",
        Kind.BAR_OPEN: "|",  # until _match_brackets finds that it closes
        Kind.COMPARE: "< <= ≤ > >= ≥",
    }.items()
    for symbol in symbols.split()
}
_CLOSING_BRACKETS = {"(": ")", "[": "]", "{": "}", "|": "|"}
_LETTERS_AND_INDEX = re.compile(r"([Α-ω]|[^Α-ω0-9]+)([0-9]*)")


@dataclass(frozen=True)
class Token:
    """A token and its span in the rewritten text. A `VALUE` has a `node`."""

    kind: Kind
    text: str
    start: int
    end: int
    node: Node | None = None


@dataclass(frozen=True)
class ParseContext:
    """The whole text being parsed, and the words that have a meaning in it.

    `known_names` maps each canonical spelling to the label that its symbol gets. These names are
    never split into products.
    """

    source: SourceText
    known_names: Mapping[str, str]
    functions: Mapping[str, FunctionSpec]

    @property
    def text(self) -> str:
        """The rewritten text, to which all positions refer."""
        return self.source.text

    @cached_property
    def words(self) -> set[str]:
        """The canonical spelling of every word in the text."""
        return {canonicalize_name(word) for word in re.findall(WORD, self.text)}

    def make_error(self, position: int, message: str) -> InputError:
        """Return an error that names the position in the user's text."""
        return self.source.make_error(position, message)

    def quote_span(self, start: int, end: int) -> str:
        """Return part of the text, shortened for a message."""
        part = " ".join(self.text[start:end].split())
        return part if len(part) <= 40 else f"{part[:18]}…{part[-18:]}"


def tokenize(context: ParseContext, start: int, end: int) -> list[Token]:
    """Return the tokens of `context.text[start:end]`, whose brackets must be balanced."""
    return _match_brackets(context, list(_scan_tokens(context, start, end)))


def _scan_tokens(context: ParseContext, start: int, end: int) -> Iterator[Token]:
    for match in _TOKEN.finditer(context.text, start, end):
        text, span = match[0], match.span()
        if match["number"]:
            yield Token(Kind.VALUE, text, *span, make_number(float(text.replace("−", "-"))))
        elif match["vulgar_fraction"]:
            yield Token(Kind.VALUE, text, *span, make_number(unicodedata.numeric(text)))
        elif match["word"]:
            yield from _scan_word(context, match)
        elif match["superscript"]:
            yield from _scan_superscript(context, *span)
        elif text in _OPERATORS:
            yield Token(_OPERATORS[text], text, *span)
        elif not match["space"]:
            printable = text if text.isprintable() else ascii(text)[1:-1]
            message = f"“{printable}” has no meaning in a formula. Remove it."
            raise context.make_error(span[0], message)


def _scan_superscript(context: ParseContext, start: int, end: int) -> Iterator[Token]:
    """Scan the ⁻² of x⁻² as ^(-2)."""
    if context.text[end:].lstrip().startswith(("^", "**")):
        message = "a power of a power is ambiguous. Add brackets, as in (x²)^3."
        raise context.make_error(end, message)
    text = context.text[:start] + unicodedata.normalize("NFKC", context.text[start:end])
    yield Token(Kind.POWER, context.text[start:end], start, start)
    yield Token(Kind.OPEN, "(", start, start)
    yield from _scan_tokens(replace(context, source=replace(context.source, text=text)), start, end)
    yield Token(Kind.CLOSE, ")", end, end)


def _scan_word(context: ParseContext, match: re.Match[str]) -> Iterator[Token]:
    """Scan a function's name, a constant, a variable, or an implicit product of variables."""
    word, (start, end) = normalize_spelling(match["word"]), match.span()
    rest = context.text[end:]
    is_known = canonicalize_name(word) in context.known_names and not match["prefix"]
    if word.lower() in context.functions and (not is_known or rest.lstrip().startswith("(")):
        if match["prefix"] != "\\" and not re.match(rf"\s*(?:[(\[{{^{SUPERSCRIPTS}]|\*\*)", rest):
            argument = re.findall(r"\A\s*([\w.]{1,20})", rest) or ["x"]
            message = f"“{word}” needs brackets: write {word}({argument[0]})."
            raise context.make_error(start, message)
        yield Token(Kind.FUNCTION, word.lower(), start, end)
        return
    if match["prefix"]:
        if word.lower() not in ("pi", "e"):
            raise _make_unknown_function_error(context, word, start)
        yield Token(Kind.VALUE, match[0], start, end, E if word.lower() == "e" else PI)
        return
    if re.match(r"\[\s*(?:\w|-\w|:.*?)\s*\]", rest) or word[-1:] + rest[:1] == "_{":
        message = f"an index must be an integer from 0, as in {word.rstrip('_')}[0]."
        raise context.make_error(end, message)
    factors = [word] if is_known else _split_factors(context, word)
    if not is_known:
        _reject_function_like_word(context, word, factors, start, end)
    for count, factor in enumerate(factors, 1):
        stop = end if count == len(factors) else _find_factor_end(factor, context.text, start, end)
        yield Token(Kind.VALUE, factor, start, stop, _resolve_name(context, factor))
        start = stop


def _find_factor_end(factor: str, text: str, start: int, end: int) -> int:
    """Return where `factor` ends in `text`, which may spell x1 as x_1."""
    stops = range(start + 1, end)
    return next((stop for stop in stops if normalize_spelling(text[start:stop]) == factor), start)


def _resolve_name(context: ParseContext, word: str) -> Node:
    label = canonicalize_name(word)
    if label in context.known_names:
        return make_symbol(context.known_names[label])
    return E if label == "e" else PI if word.lower() in ("pi", "π") else make_symbol(label)


def _split_factors(context: ParseContext, word: str) -> list[str]:
    """Split an implicit product into names: `x1x2` is x1·x2, and `pix` is π·x."""
    if "_" in word or word == "PI" or not word[:1].isalpha():
        return [word]
    factors: list[str] = []
    for letters, index in _LETTERS_AND_INDEX.findall(word):
        is_known = not context.known_names.keys().isdisjoint([letters, letters + index])
        if is_known or letters in GREEK_LETTERS or len(letters) > MAX_IMPLICIT_FACTORS:
            factors.append(letters + index)
        else:
            pairs = [re.escape(name) for name in ("pi", *context.known_names) if len(name) == 2]
            factors += re.findall("|".join([*pairs, "."]), letters)
            factors[-1] += index
    return factors


def _reject_function_like_word(
    context: ParseContext, word: str, factors: list[str], start: int, end: int
) -> None:
    r"""Raise for words such as `sinx`, `xcos(x)`, `sinus(x)` and `\sigma(z)`."""
    precedes_bracket = context.text[end:].lstrip().startswith("(")
    is_command = context.source.original[context.source.offsets[start]] == "\\"
    if precedes_bracket and is_command and word in ("σ", "Γ", "Φ"):
        function = "sigmoid(…) for the logistic function" if word == "σ" else "the function out"
        message = f"“{word}(…)” is ambiguous. Write {function}, or {word}*(…) for a product."
        raise context.make_error(start, message)
    if len(canonicalize_name(word).rstrip("0123456789")) == 1 or word.lower() == "pi":
        return
    functions = "|".join(sorted(context.functions, key=len, reverse=True))
    if precedes_bracket:
        if _is_product_before_bracket(context, word, factors):
            return
        if parts := re.fullmatch(rf"(?i)(.[0-9]*|.{{2}})({functions})", word):
            message = f"“{word}” is ambiguous. Write {parts[1]}*{parts[2]}(…)."
            raise context.make_error(start, message)
        if not re.match(rf"(?i)(?:{functions})[xyzθ]$", word):
            raise _make_unknown_function_error(context, word, start)
    argument = rf"[0-9]+[a-zα-ω]?|(?:[a-zα-ω]|xy|{'|'.join(GREEK_LETTERS)})[0-9]*"
    if parts := re.fullmatch(rf"(?i)([abkxyz]??)({functions})({argument})", word):
        call = f"{parts[1]}*" * bool(parts[1]) + f"{parts[2]}({parts[3]})"
        raise context.make_error(
            start,
            f"“{word}” could be a function or a variable. Write {call}, or for a variable "
            "choose another name.",
        )
    if word == "if":
        raise context.make_error(start, "“if” is not supported. Write where(x < 0, a, b).")
    if word.lower() in ("inf", "nan", "infinity"):
        raise context.make_error(start, f"“{word}” is not a finite number. Use one that is.")


def _is_product_before_bracket(context: ParseContext, word: str, factors: list[str]) -> bool:
    """Return True for `rx(1-x)` and `ab(a+b)`, and False for `erf(x)`."""
    if len(factors) == 1 or word.lower() in REDUCTIONS:
        return False
    names = context.words | context.known_names.keys() | {"π"}
    ends_with_variable = len(factors) == 2 and factors[-1] in ("x", "y", "z")
    return ends_with_variable or all(canonicalize_name(factor) in names for factor in factors)


def _make_unknown_function_error(context: ParseContext, word: str, start: int) -> InputError:
    if word.lower() in REDUCTIONS:
        message = f"“{word}” works only in a fit's gradient. Write the terms out."
        return context.make_error(start, message)
    closest = get_close_matches(word.lower(), context.functions, n=1)
    hint = f"Did you mean “{closest[0]}”?" if closest else "There are sqrt, exp, ln, sin and more."
    return context.make_error(
        start, f"there is no function “{word[:40]}”. {hint} To multiply, put * before the bracket."
    )


def _match_brackets(context: ParseContext, tokens: list[Token]) -> list[Token]:
    """Check that brackets are balanced, and decide which bars close an absolute value."""
    matched: list[Token] = []
    stack: list[Token] = []
    for token in tokens:
        is_bar_pair = bool(stack) and stack[-1].kind is token.kind is Kind.BAR_OPEN
        if is_bar_pair and matched[-1].kind in (Kind.VALUE, Kind.CLOSE, Kind.BAR_CLOSE):
            token = replace(token, kind=Kind.BAR_CLOSE)
        if token.kind in (Kind.OPEN, Kind.BAR_OPEN):
            stack.append(token)
        elif token.kind in (Kind.CLOSE, Kind.BAR_CLOSE):
            if not stack:
                message = f"the bracket “{token.text}” was never opened. Remove it."
                raise context.make_error(token.start, message)
            if _CLOSING_BRACKETS[stack[-1].text] != token.text:
                break
            stack.pop()
        matched.append(token)
    if stack:
        bracket = stack[-1].text
        hint = f"Add a “{_CLOSING_BRACKETS[bracket]}”" + ", or use abs()" * (bracket == "|")
        message = f"the bracket “{bracket}” is never closed. {hint}."
        raise context.make_error(stack[-1].start, message)
    return matched
