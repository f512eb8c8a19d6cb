"""Formatting of the functions, comments and lists in an exported script."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from gdexplorer.formula.tree import Node

LINE_WIDTH = 96


@dataclass(frozen=True)
class Definitions:
    """Top-level blocks of a script, and the formulas in them, which decide the helpers it needs."""

    blocks: list[str]
    formulas: list[Node]


def indent_lines(lines: Iterable[str]) -> list[str]:
    """Indent `lines` by one level."""
    return textwrap.indent("\n".join(lines), "    ").splitlines()


def format_function(signature: str, docstring: str, body: Iterable[str]) -> str:
    """Return a function definition."""
    return "\n".join([f"def {signature}:", *indent_lines([f'"""{docstring}"""', *body])])


def format_comment(text: str) -> list[str]:
    """Wrap `text` as comment lines. Users' text appears only here, and cannot end the comment."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    return [f"# {line}" for line in textwrap.wrap(printable, LINE_WIDTH - 6)]


def format_legend(symbols: Mapping[str, str]) -> list[str]:
    """Return a comment that says which of the user's names each expression stands for."""
    return format_comment(", ".join(f"{code} is {name}" for name, code in symbols.items()))


def format_list(prefix: str, items: Sequence[str], suffix: str = "") -> list[str]:
    """Return a list display: on one line if it fits, or else with a line for each item."""
    line = f"{prefix}[{', '.join(items)}]{suffix}"
    if len(line) <= LINE_WIDTH - 4:
        return [line]
    return [f"{prefix}[", *indent_lines(f"{item}," for item in items), f"]{suffix}"]
