"""Rendering of LaTeX to SVG with ziamath, which needs neither TeX nor installed fonts."""

import re
from functools import lru_cache

from gdexplorer.errors import InputError
from gdexplorer.helper_process import HelperProcess, HelperProcessError

# ziamath is pure Python, and would hold the GIL for several frames per formula.
_typesetter = HelperProcess()

_MIN_PART_LENGTH = 12  # characters of LaTeX, so that a short equation is never broken
_TOKEN = re.compile(r"\\[a-zA-Z]+|\\.|.", re.DOTALL)
# Brackets that stretch cannot span lines, and those around one line of text need not stretch.
_LOW_BRACKETS = re.compile(r"\\left\[((?:(?!frac|\\begin|\\binom|\\sum|\\left\[).)*?)\\right\]")
_OPENERS = {"{", "(", r"\left", r"\begin"}
_CLOSERS = {"}", ")", r"\right", r"\end"}
_OPERATORS = {"=", "+", "-", "<", ">", r"\approx", r"\le", r"\ge", r"\leftarrow", r"\to"}
_SEPARATORS = {r"\quad", r"\qquad"}


def split_latex(latex: str) -> list[str]:
    """Split `latex` where a line may break: after outermost wide spaces and binary operators."""
    latex = _LOW_BRACKETS.sub(r"\\text{[}\1\\text{]}", latex)
    parts, depth, previous = [""], 0, ""
    for match in _TOKEN.finditer(latex):
        token = match[0]
        if depth == 0 and token == r"\begin" and previous not in ("^", "_"):
            parts.append("")
        parts[-1] += token
        depth += (token in _OPENERS) - (token in _CLOSERS)
        is_binary = token in _OPERATORS and previous not in {*_OPERATORS, *_SEPARATORS, *"^_,["}
        is_long = min(len(parts[-1]), len(latex) - match.end()) >= _MIN_PART_LENGTH
        if depth == 0 and (token in _SEPARATORS or (is_binary and is_long)):
            parts.append("")
        previous = token.strip() or previous
    return [part.strip() for part in parts if part.strip()] or [latex]


@lru_cache(maxsize=256)
def render_svg(latex: str, size: float = 20, color: str = "#000") -> bytes:
    """Render `latex` as an SVG document whose glyphs are outlines.

    This blocks until the helper process responds, so the GUI thread must not call it.

    Parameters
    ----------
    latex : str
        A math-mode expression, without dollar signs.
    size : float
        The font size in pixels.
    color : str
        A CSS color.

    Raises
    ------
    InputError
        If `latex` cannot be typeset.
    """
    try:
        return _typesetter.call(_render_with_ziamath, latex, size, color)
    except HelperProcessError as error:
        raise InputError(f"The formula could not be typeset. {error}") from error


def _render_with_ziamath(latex: str, size: float, color: str) -> bytes:
    # ziamath is slow to import, and only the helper process needs it.
    from ziamath.config import config
    from ziamath.zmath import Latex

    config.svg2 = False  # Qt reads only SVG 1.
    try:
        return Latex(latex, size=size, color=color).svg().encode()
    except Exception as error:  # ziamath's exceptions have no common base class.
        raise InputError("The formula could not be typeset.") from error
