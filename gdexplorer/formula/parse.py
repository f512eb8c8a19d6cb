"""Parsers for functions, models, gradients and update rules.

They read ordinary mathematical notation, LaTeX, MATLAB and Python. The text is never executed.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from gdexplorer.errors import InputError
from gdexplorer.formula.dialects import translate_text
from gdexplorer.formula.grammar import parse_expression
from gdexplorer.formula.names import WORD, canonicalize_name, get_natural_sort_key
from gdexplorer.formula.primitives import FUNCTIONS, REDUCTIONS
from gdexplorer.formula.tokens import ParseContext
from gdexplorer.formula.tree import Node, apply_op, find_symbol_names, make_symbol

MAX_CHARACTERS = 2000
MAX_GRADIENT_CHARACTERS = 20_000  # a gradient is longer than its function
MAX_VARIABLES = 20

_DEFINITION = re.compile(r"\s*def\s+\w+\s*\((?P<arguments>[^()]*)\)\s*(?:->[^:]*)?:")
_HEADER = re.compile(
    rf"(?:\s*{WORD}\s*(?:\((?P<names>[^()=]*)\)\s*)?(?::?=(?!=)|~)"  # f(x, y) =
    rf"|{_DEFINITION.pattern})?"
    r"\s*(?:return\b)?"
)
_LABEL = re.compile(r"(?:(?P<label>[^=<>;\n]*)=(?!=))?\s*(?:return\b)?\s*")  # dx =, ∂f/∂x =
_ARRAY_CALL = re.compile(r"(?:(?:np|numpy|jnp)\.)?(?:as)?array\s*(?=\()")
_ASSIGNMENT = re.compile(
    rf"\s*(?P<initializer>start\s+)?(?P<target>{WORD})\s*(?:(?P<op>[-−+*/])=|:?=(?!=)|←|<-)"
)
_AUGMENTED_OPS = {"+": "add", "-": "sub", "−": "sub", "*": "mul", "/": "div"}

Span = tuple[int, int]


@dataclass(frozen=True)
class Formula:
    """A function and its variables. `is_declared` is whether a header lists them."""

    tree: Node
    variables: tuple[str, ...]
    is_declared: bool


@dataclass(frozen=True)
class GradientComponent:
    """A partial derivative, and the text before its `=` without whitespace, such as "∂f/∂x"."""

    label: str
    tree: Node


@dataclass(frozen=True)
class Statement:
    """An assignment. An initializer, such as `start p = 1`, runs once before the first step."""

    target: str
    tree: Node
    is_initializer: bool


@lru_cache(maxsize=256)
def parse_formula(text: str, known_names: tuple[str, ...] = ()) -> Formula:
    """Parse a function, with an optional header that names its variables.

    Parameters
    ----------
    known_names
        Names that are never split into products, keep their spelling, and need not be declared.

    Raises
    ------
    InputError
        If the text is malformed, ambiguous or beyond a limit. The same holds for every parser here.
    """
    tree, header = _parse_function(_create_context(text, known_names))
    used = find_symbol_names(tree)
    if not header:
        if not used:
            raise InputError("The formula has no variable. Use one, as in x^2.")
        return _make_undeclared_formula(tree, known_names)
    variables = tuple(
        variable for name in header for variable in _expand_vector(name, used, header)
    )
    for name in used:
        if name not in variables and name not in known_names:
            raise InputError(
                f"“{name}” is not among the function's variables. "
                f"Add it, as in f({', '.join((*header, name))}), or replace it by a number."
            )
    _check_variable_count(variables)
    return Formula(tree, variables, is_declared=variables == header)


@lru_cache(maxsize=256)
def parse_model(
    text: str, known_names: tuple[str, ...] = (), column_names: tuple[str, ...] = ()
) -> Formula:
    """Parse a model. Its header is ignored, since it need not list the parameters.

    Each of `column_names` is a symbol. One that has spaces or punctuation may be written either
    verbatim or with underscores in their place.
    """
    tree, _ = _parse_function(_create_context(text, known_names, column_names))
    return _make_undeclared_formula(tree, known_names + column_names)


@lru_cache(maxsize=256)
def parse_gradient(text: str, known_names: tuple[str, ...] = ()) -> tuple[GradientComponent, ...]:
    """Parse the components of a gradient, which may use `sum()`, `mean()` and `y_hat`."""
    context = _create_context(text, known_names, max_characters=MAX_GRADIENT_CHARACTERS)
    context = _add_known_names(context, ["y_hat"])
    context = replace(context, functions=FUNCTIONS | REDUCTIONS)
    body = _skip_prefix(_DEFINITION, context.text, (0, len(context.text)))
    lines = _split_top_level(context.text, body, r"[;\n]|,(?![0-9])|(?<![0-9]),")
    components = tuple(
        _parse_component(context, span)
        for line in lines
        for span in _split_list(context.text, line)
    )
    if not components:
        raise InputError("The gradient is empty. Type its components, as in 2x; 2y.")
    used = find_symbol_names(*(component.tree for component in components))
    _check_variable_count([name for name in used if name not in context.known_names.values()])
    return components


@lru_cache(maxsize=256)
def parse_statements(text: str, known_names: tuple[str, ...] = ()) -> tuple[Statement, ...]:
    """Parse an update rule, such as `v = 0.9v + g; x = x - step*v`."""
    context = _create_context(text, known_names)
    assignments = []
    for start, end in _split_top_level(context.text, (0, len(context.text)), r"[;\n]"):
        assignment = _ASSIGNMENT.match(context.text, start, end)
        if not assignment:
            raise context.make_error(start, "each line must set a name, as in x = x - step*g.")
        if assignment["target"].lower() in FUNCTIONS:
            message = f"“{assignment['target']}” is a function. Use another name."
            raise context.make_error(start, message)
        assignments.append(assignment)
    if not assignments:
        raise InputError("The rule is empty. Type one, such as x = x - step*g.")
    context = _add_known_names(context, [canonicalize_name(each["target"]) for each in assignments])
    return tuple(_parse_statement(context, assignment) for assignment in assignments)


def _create_context(
    text: str,
    known_names: tuple[str, ...],
    column_names: tuple[str, ...] = (),
    max_characters: int = MAX_CHARACTERS,
) -> ParseContext:
    if len(text) > max_characters:
        raise InputError(
            f"The formula has {len(text):,} characters, and the limit is {max_characters:,}."
        )
    words = _make_column_words(column_names)
    labels = {canonicalize_name(name): name for name in known_names}
    labels |= {canonicalize_name(word): name for name, word in words.items()}
    aliases = {name: word for name, word in words.items() if word != name}
    return ParseContext(translate_text(text, labels, aliases), labels, FUNCTIONS)


def _make_column_words(column_names: Sequence[str]) -> dict[str, str]:
    """Return a distinct word for each column whose name can appear in a formula."""
    words = {name: re.sub(r"\W+", "_", name).strip("_") for name in column_names}
    words = {name: word for name, word in words.items() if re.fullmatch(WORD, word)}
    counts = Counter(map(canonicalize_name, words.values()))
    return {
        name: word if counts[canonicalize_name(word)] == 1 else f"{word}_column{index}"
        for index, (name, word) in enumerate(words.items(), 1)
    }


def _add_known_names(context: ParseContext, names: Iterable[str]) -> ParseContext:
    return replace(context, known_names={**{name: name for name in names}, **context.known_names})


def _parse_function(context: ParseContext) -> tuple[Node, tuple[str, ...]]:
    """Return the body's graph, and the names that the header lists."""
    header = _HEADER.match(context.text)
    assert header is not None  # every part of the pattern is optional
    if equals_sign := re.compile(r"(?<![<>])=").search(context.text, header.end()):
        message = "“=” may only follow the function's name, as in f(x, y) = x^2 + y^2."
        raise context.make_error(equals_sign.start(), message)
    listed = re.sub(r":[^,=]*", "", header["names"] or header["arguments"] or "")  # x: float
    names: list[str] = []
    for word in map(str.strip, re.split("[,;]", listed)) if listed.strip() else ():
        if not re.fullmatch(WORD, word) or word.lower() in FUNCTIONS:
            raise InputError(f"“{word[:40]}” cannot name a variable. Write, say, f(x, y) = ….")
        if canonicalize_name(word) in names:
            raise InputError(f"The variable “{word}” is listed twice. List each variable once.")
        names.append(canonicalize_name(word))
    context = _add_known_names(context, names)
    end = max(len(context.text.rstrip(" \t\r\n;,.")), header.end())  # a statement's or sentence's
    tree = parse_expression(context, header.end(), end)
    return tree, tuple(context.known_names[name] for name in names)


def _expand_vector(name: str, used: Sequence[str], header: Sequence[str]) -> list[str]:
    """Return the elements that `name` stands for, as θ does in `J(θ) = θ0² + θ1²`, or `[name]`."""
    pattern = re.compile(re.escape(name) + "[0-9]+")
    elements = [each for each in used if pattern.fullmatch(each) and each not in header]
    is_vector = elements and name not in used and not name[-1].isdigit()
    return sorted(elements, key=get_natural_sort_key) if is_vector else [name]


def _make_undeclared_formula(tree: Node, known_names: tuple[str, ...]) -> Formula:
    variables = tuple(sorted(find_symbol_names(tree), key=get_natural_sort_key))
    _check_variable_count([name for name in variables if name not in known_names])
    return Formula(tree, variables, is_declared=False)


def _check_variable_count(variables: Sequence[str]) -> None:
    if len(variables) > MAX_VARIABLES:
        raise InputError(
            f"The formula has {len(variables)} variables, and the limit is {MAX_VARIABLES}."
        )


def _parse_statement(context: ParseContext, assignment: re.Match[str]) -> Statement:
    target = context.known_names[canonicalize_name(assignment["target"])]
    tree = parse_expression(context, assignment.end(), assignment.endpos)
    if assignment["op"]:
        tree = apply_op(_AUGMENTED_OPS[assignment["op"]], make_symbol(target), tree)
    return Statement(target, tree, is_initializer=bool(assignment["initializer"]))


def _parse_component(context: ParseContext, span: Span) -> GradientComponent:
    prefix = _LABEL.match(context.text, *span)
    assert prefix is not None  # every part of the pattern is optional
    label = "".join((prefix["label"] or "").split())
    return GradientComponent(label, parse_expression(context, prefix.end(), span[1]))


def _split_list(text: str, line: Span) -> list[Span]:
    """Return the items of `np.array([a, b])`, `[a, b]` or `(a, b)`, or else the line itself."""
    value = _skip_prefix(_LABEL, text, line)
    start, end = _skip_prefix(_ARRAY_CALL, text, value)
    is_array = start > value[0]
    while _is_bracketed(text, (start, end)):
        items = _split_top_level(text, (start + 1, end - 1), "[,;]")
        if len(items) != 1 or (is_array and not _is_bracketed(text, items[0])):
            return items
        start, end = items[0]
    return [line]


def _split_top_level(text: str, span: Span, separator: str) -> list[Span]:
    """Split at each `separator` outside brackets. The parts are trimmed, and none is blank."""
    match_separator = re.compile(separator).match
    cuts = [i for i, depth in _iterate_depths(text, span) if not depth and match_separator(text, i)]
    starts, ends = [span[0], *(cut + 1 for cut in cuts)], [*cuts, span[1]]
    return [
        (end - len(text[start:end].lstrip()), start + len(text[start:end].rstrip()))
        for start, end in zip(starts, ends, strict=True)
        if text[start:end].strip()
    ]


def _iterate_depths(text: str, span: Span) -> Iterator[tuple[int, int]]:
    """Yield each position, with the number of brackets that are open after it."""
    depth = 0
    for position in range(*span):
        depth += (text[position] in "([{") - (text[position] in ")]}")
        yield position, depth


def _skip_prefix(prefix: re.Pattern[str], text: str, span: Span) -> Span:
    match = prefix.match(text, *span)
    return (match.end(), span[1]) if match else span


def _is_bracketed(text: str, span: Span) -> bool:
    start, end = span
    if start == end or text[start] + text[end - 1] not in ("()", "[]"):
        return False
    return next((i for i, depth in _iterate_depths(text, span) if not depth), None) == end - 1
