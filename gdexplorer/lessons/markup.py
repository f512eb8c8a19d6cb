"""Parsing of lesson text, whose markup is paragraphs, lists, **bold**, *italics* and $LaTeX$."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from gdexplorer.errors import InputError

MAX_FORMULA_LENGTH = 300
MAX_FORMULA_DEPTH = 7  # each level doubles the time that typesetting takes
_DEPTH_CHANGES = {"{": 1, r"\left": 1, r"\begin": 1, "}": -1, r"\right": -1, r"\end": -1}
_EMPHASIZED = r"(?:\\[$*]|[^*$]|\$[^$]+\$)++"  # text and whole formulas
_MARKUP = re.compile(
    rf"\\(?P<escaped>[$*])|\*\*(?P<bold>{_EMPHASIZED})\*\*"
    # An asterisk with a letter on its outer side is a product, as in 2*x*y.
    rf"|(?<![\w*)])\*(?!\s)(?P<italic>{_EMPHASIZED})(?<!\s)\*(?![\w(])"
    r"|\$(?P<math>[^$]+)\$(?P<punctuation>[.,:;?!])?"
)
_LIST_ITEM = re.compile(r"\s*(?:[-*]|(?P<number>[0-9]{1,2}\.))\s+(?=\S)")
_DEFINITION = re.compile(r"\\([egx]?def|let|(re)?new[a-z]+|Declare[A-Za-z]+)\b")


class SpanKind(StrEnum):
    """How a span of text is displayed."""

    PLAIN = "plain"
    BOLD = "bold"
    ITALIC = "italic"
    MATH = "math"
    MARKER = "marker"  # the bullet or number that starts a list item


@dataclass(frozen=True)
class Span:
    """A run of text with its markup removed."""

    kind: SpanKind
    text: str


def parse_paragraphs(text: str) -> list[list[Span]]:
    """Return the spans of each paragraph. A blank line or a list item starts a new paragraph."""
    return [
        [Span(SpanKind.MARKER, marker)] * bool(marker) + _parse_spans(" ".join(content.split()))
        for marker, content in _split_paragraphs(text)
        if content.strip()
    ]


def find_formulas(text: str) -> list[str]:
    """Return the LaTeX of each formula in `text`."""
    return [
        span.text
        for spans in parse_paragraphs(text)
        for span in spans
        if span.kind is SpanKind.MATH
    ]


def check_formulas(text: str) -> None:
    """Raise InputError for a formula that could hang the typesetter: long, deep or with macros."""
    for formula in find_formulas(text):
        if len(formula) > MAX_FORMULA_LENGTH:
            raise InputError(
                f"A formula is past the limit of {MAX_FORMULA_LENGTH} characters. "
                "Is a closing $ missing?"
            )
        if _measure_depth(formula) > MAX_FORMULA_DEPTH:
            raise InputError(f"A formula is nested past the limit of {MAX_FORMULA_DEPTH} levels.")
        if match := _DEFINITION.search(formula):
            raise InputError(f"A formula cannot define commands, so leave out “{match[0]}”.")


def _measure_depth(formula: str) -> int:
    depth = max_depth = 0
    for token in re.findall(r"\\[a-z]+|\\.|[{}]", formula):
        depth = max(depth + _DEPTH_CHANGES.get(token, 0), 0)
        max_depth = max(max_depth, depth)
    return max_depth + len(re.findall(r"\\[a-z]+\s*\[", formula.replace(r"\left", "")))


def _split_paragraphs(text: str) -> Iterator[tuple[str, str]]:
    """Yield the list marker, if there is one, and the text of each paragraph."""
    marker = content = ""
    is_numbered = False
    for line in text.splitlines():
        item = _LIST_ITEM.match(line)
        is_in_formula = content.replace(r"\$", "").count("$") % 2
        # A wrapped sentence can put “24. ” first on a line, so a numbered list starts with 1.
        if item and not is_in_formula and (is_numbered or item["number"] in (None, "1.")):
            yield marker, content
            marker, content = item["number"] or "•", line[item.end() :]
            is_numbered = bool(item["number"])
        elif line.strip():
            is_numbered &= bool(content)
            content += f" {line}"
        else:
            yield marker, content
            marker = content = ""
    yield marker, content


def _parse_spans(text: str, kind: SpanKind = SpanKind.PLAIN) -> list[Span]:
    spans, position = [], 0
    for match in _MARKUP.finditer(text):
        spans += [Span(kind, text[position : match.start()]), *_make_spans(match, kind)]
        position = match.end()
    return [span for span in (*spans, Span(kind, text[position:])) if span.text]


def _make_spans(match: re.Match[str], kind: SpanKind) -> list[Span]:
    if match["punctuation"]:  # joined to the formula, so that no line begins with it
        return [Span(SpanKind.MATH, rf"{match['math']}\text{{{match['punctuation']}}}")]
    if match["math"]:
        return [Span(SpanKind.MATH, match["math"])]
    if match["bold"]:
        return _parse_spans(match["bold"], SpanKind.BOLD)
    if match["italic"]:
        return _parse_spans(match["italic"], SpanKind.ITALIC)
    return [Span(kind, match["escaped"])]
