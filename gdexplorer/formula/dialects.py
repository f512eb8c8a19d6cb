"""Rewrites LaTeX, MATLAB and Python notation into the syntax that the tokenizer reads.

The result keeps the original position of every character, so errors point into the user's text.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from gdexplorer.errors import InputError
from gdexplorer.formula.names import GREEK_LETTERS, WORD, canonicalize_name, normalize_spelling
from gdexplorer.formula.primitives import FUNCTIONS, REDUCTIONS

# Literal strings, and the numbers of the groups to copy from the match.
Template = Sequence[str | int]
Replacement = Template | Callable[[re.Match[str]], Template]


@dataclass(frozen=True)
class SourceText:
    """A rewritten `text`. `offsets` maps each position in it, and its end, to one in `original`."""

    original: str
    text: str
    offsets: Sequence[int]
    is_matlab: bool = False

    def rewrite(self, pattern: str, replacement: Replacement) -> SourceText:
        """Replace every match of `pattern`. Inserted text takes the position of its match."""
        matches = list(re.finditer(pattern, self.text))
        if not matches:
            return self
        pieces: list[str] = []
        offsets: list[int] = []

        def copy_span(start: int, end: int) -> None:
            pieces.append(self.text[start:end])
            offsets.extend(self.offsets[start:end])

        position = 0
        for match in matches:
            copy_span(position, match.start())
            for item in replacement(match) if callable(replacement) else replacement:
                if isinstance(item, int):
                    copy_span(*match.span(item))
                else:
                    pieces.append(item)
                    offsets.extend([self.offsets[match.start()]] * len(item))
            position = match.end()
        copy_span(position, len(self.text))
        return replace(self, text="".join(pieces), offsets=[*offsets, self.offsets[-1]])

    def get_original(self, start: int, end: int) -> str:
        """Return the user's text from position `start` of `text` up to position `end`."""
        return self.original[self.offsets[start] : self.offsets[end]]

    def make_error(self, position: int, message: str) -> InputError:
        """Return an error whose message begins with the original line and column of `position`."""
        offset = self.offsets[position]
        column = offset - self.original.rfind("\n", 0, offset)
        line = self.original.count("\n", 0, offset) + 1
        location = f"line {line}, position" if "\n" in self.original.strip() else "position"
        return InputError(f"At {location} {column}: {message}")


_ASSIGNMENT = r"\A\s*(?:\w+\s*=\s*)?"
_PROGRAM_RULES: list[tuple[str, Replacement]] = [
    (r"#.*|(?<=;)[ \t]*%.*|`", []),  # comments, and the backticks of Markdown
    (r"(?:\.\.\.|(?<!\\)\\)\r?\n", [" "]),  # line continuations
    (r"\.(?=[*/^])", []),  # element-wise operators
    (rf"{_ASSIGNMENT}lambda\s([^:()]*):", ["def f(", 1, "):"]),
    (rf"{_ASSIGNMENT}@\s*\(([^()]*)\)", ["def f(", 1, "):"]),
    (
        r"(?s)\A\s*function\s+(\w+)\s*=\s*\w+\s*\(([^()]*)\)\s*\1\s*=(.*?)(?:\bend\s*)?\Z",
        ["def f(", 2, "):", 3],
    ),
]

_LATEX_SYMBOLS = {
    **{name: f" {letter} " for name, letter in GREEK_LETTERS.items()},
    **{f"var{name}": f" {GREEK_LETTERS[name]} " for name in ("epsilon", "theta", "phi", "rho")},
    **dict.fromkeys(("cdot", "times", "ast"), "*"),
    **dict.fromkeys(("le", "leq", "leqslant"), "<="),
    **dict.fromkeys(("ge", "geq", "geqslant"), ">="),
    **dict.fromkeys(("leftarrow", "gets"), "←"),
    **dict.fromkeys(("frac", "dfrac", "tfrac", "cfrac"), r" \frac "),
    **dict.fromkeys(("rvert", "rfloor"), ")"),
    **dict.fromkeys(("quad", "qquad", "displaystyle", "textstyle", "nonumber"), " "),
    **{"div": "/", "lt": "<", "gt": ">", "coloneqq": "=", "partial": "∂", "nabla": "∇"},
    **{"lvert": r" \abs(", "lfloor": r" \floor(", "vert": "|", "ell": " l "},
}
_END = r"(?![A-Za-z])"  # of a command's name
_FONT = r"\\(?:operatorname|text(?:rm|it|bf)?|math(?:rm|it|bf|sf|cal|op)|boldsymbol|bm)"
_LATEX_RULES: list[tuple[str, Replacement]] = [
    (r"(?s)\A\s*\{\\displaystyle(.*)\}\s*\Z", [1]),  # as copied from Wikipedia
    # Layout: cases, column vectors, alignment, delimiters and spacing.
    (rf",\s*(?=&|\\\\)|{_FONT}\s*\{{\s*(?:if|for)\s*\}}", [" "]),
    (
        r"\\begin\{d?cases\}([^&]*)&([^&]*?)\\\\([^&]*)&[^&]*(?:otherwise|else)[^&]*?\\end\{d?cases\}",
        [r" \where(", 2, ", ", 1, ", ", 3, ")"],
    ),
    (r"\\\\(?=[^&]*\\end\{[pb]matrix\})", [";"]),
    (r"\\(begin|end)\{[pb]matrix\}", lambda match: ["[" if match[1] == "begin" else "]"]),
    (r"\\\\", ["\n"]),
    (
        r"\\(?:begin|end)\{(?:equation|align|aligned|gather|split)\*?\}|\\(?:label|tag)\{.*?\}",
        [" "],
    ),
    (r"[$~]|\\[()\[\],;:! ]|&(?=\s*[-+=])|(?<==)\s*&", [" "]),
    (r"\\(?:left|[bB]igg?l)\s*(?:\||\\vert\b)", [r"\lvert "]),
    (r"\\(?:right|[bB]igg?r)\s*(?:\||\\vert\b)", [r"\rvert "]),
    (rf"\\(?:left|right|[bB]igg?[lr]?){_END}", [" "]),
    (r"\\([{}_])", [1]),
    # Names. Spaces keep a command apart from the letters and digits around it.
    (rf"_(?:\{{{_FONT}\{{(\w+)\}}\}}|{_FONT}\{{(\w+)\}})", ["_{", 1, 2, "}"]),
    (r"\\([A-Za-z]+)", lambda match: [_LATEX_SYMBOLS.get(match[1], f" {match[0]} ")]),
    (
        rf"{_FONT}\s*(?:\{{([^{{}}]*)\}}|(\w))",
        lambda match: [" \\" if (match[1] or "").strip().lower() in FUNCTIONS else " ", 1, 2, " "],
    ),
    (r"\\(?:wide)?hat\s+(?:\{\s*(\w)\s*\}|(\w))", [1, 2, "_hat "]),
    (r"\A\s*\\min\s*_\s*(?:\{[^{}]*\}|\w)", []),  # the problem is to minimize anyway
    (r"\\log\s*_\s*(?:\{\s*([0-9]+)\s*\}|([0-9]))", [r"\log", 1, 2, " "]),
    (r"\{\s*([^\W\d])\s*\}(?=\s*_)", [1]),
    (r"\s*(\^(?:\w|\{[^{}]*\}))(_(?:\w|\{\w+\}))", [2, 1]),  # x^2_1
    (r"\s*_\s*", ["_"]),
    (r"_[A-Za-z](?=[A-Za-z]_)", [0, " "]),  # w_ix_i
    (r"_\{([\w\s,]+)\}", lambda match: ["_{" + re.sub(r"[\s,]", "", match[1]) + "} "]),
    # An argument of one character needs no braces, as in \frac12 and \sqrt x.
    (r"(\\frac|\\sqrt(?:\s*\[[^\]]*\])?)\s*([^\W_](?:_\w|_\{\w+\})?)", [1, "{", 2, "}"]),
    (r"(\\frac\s*\{[^{}]*\})\s*([^\W_](?:_\w|_\{\w+\})?)", [1, "{", 2, "}"]),
    (r"\\frac\s*\{([^{}]*)\}\s*\{(\s*[∂d](?:[^{}]|\{\w*\})*)\}(?=\s*=)", [1, "/", 2]),  # a label
]
_LATEX_HINTS = {
    **dict.fromkeys(("sum", "prod"), "Write the terms out, or in a fit's gradient use sum(…)."),
    **dict.fromkeys(("|", "lVert", "Vert"), "Write the norm out, as in x^2 + y^2."),
    "begin": "Write cases as where(x < 0, a, b), and a vector as [a, b].",
}

_PARENTHESIZED_INDEX = rf"(?<![^\W\d])({WORD})\s*\(\s*(?::\s*,\s*)?([0-9]{{1,9}}|end)\s*\)(?!\s*=)"
_HEADER_ARGUMENTS = r"[^=:()]*\(([^()]*)\)\s*[:=]"


def translate_text(
    text: str, known_names: Collection[str], aliases: Mapping[str, str]
) -> SourceText:
    """Rewrite `text` in the tokenizer's syntax.

    Parameters
    ----------
    known_names
        The canonical names that have a meaning in the text.
    aliases
        Literal strings, such as column names with spaces, and the word that replaces each.

    Raises
    ------
    InputError
        For an unsupported LaTeX command, or an `x(2)` that may be an index or a product.
    """
    source = SourceText(text, text, range(len(text) + 1), bool(re.search(r"\.\^|@", text)))
    if aliases:
        literals = "|".join(map(re.escape, sorted(aliases, key=len, reverse=True)))
        pattern = rf"(?<![^\W\d])(?:{literals})(?!\w)"
        source = source.rewrite(pattern, lambda match: [f" {aliases[match[0]]} "])
    for pattern, replacement in _PROGRAM_RULES:
        source = source.rewrite(pattern, replacement)
    if "\\" in source.text or "$" in source.text:
        source = _translate_latex(source)
    return _translate_indices(source, known_names)


def _translate_latex(source: SourceText) -> SourceText:
    r"""Leave only \frac and functions, such as \sin, as commands."""
    for pattern, replacement in _LATEX_RULES:
        source = source.rewrite(pattern, replacement)
    if derivative := re.search(r"\\frac\s*\{\s*(?:∂|d\s*\w?\s*\}\s*\{\s*d\s*\w)", source.text):
        message = "a derivative is not supported here. Write its result instead."
        raise source.make_error(derivative.start(), message)
    for match in re.finditer(r"\\([A-Za-z]+[0-9]*|.?)(_?)", source.text):
        name = match[1]
        if match[2] or (name != "frac" and name.lower() not in FUNCTIONS):
            hint = _LATEX_HINTS.get(name, "Write that part with ordinary operators and functions.")
            message = f"the LaTeX command “{match[0][:40]}” is not supported. {hint}"
            raise source.make_error(match.start(), message)
    return source


def _translate_indices(source: SourceText, known_names: Collection[str]) -> SourceText:
    """Rewrite MATLAB's `x(1)` as `x[1]` where x is evidently a vector. It is never a product."""
    indices: defaultdict[str, set[str]] = defaultdict(set)
    for word, index in re.findall(_PARENTHESIZED_INDEX, source.text):
        indices[word].add(index)
    header = re.match(_HEADER_ARGUMENTS, source.text)
    declared = re.findall(WORD, header[1]) if header else []

    def translate_index(match: re.Match[str]) -> Template:
        word, index = match.groups()
        if normalize_spelling(word).lower() in (*FUNCTIONS, *REDUCTIONS, "e", "pi", "π"):
            return [0]
        if index == "end":
            raise source.make_error(match.start(2), f"an index must be a number, as in {word}(2).")
        first = int("0" not in indices[word])
        is_sequence = indices[word] == {str(first + i) for i in range(len(indices[word]))}
        is_also_scalar = re.search(rf"(?<![^\W\d]){re.escape(word)}(?!\w|\s*[(\[])", source.text)
        is_vector = word in declared or (len(canonicalize_name(word)) == 1 and not is_also_scalar)
        is_known = canonicalize_name(word + index) in known_names and not word[-1].isdigit()
        if is_known or (is_vector and is_sequence):
            return [1, "[", 2, "]"]
        raise source.make_error(
            match.start(),
            f"“{word[:40]}({index})” could be an element of a vector or a product. "
            f"Write {word[:40]}[{index}] or {word[:40]}*{index}.",
        )

    return source.rewrite(_PARENTHESIZED_INDEX, translate_index)
