"""Parsing of what a student's program printed: lines such as `Step 3: x = [1.5 2.]`, or arrays."""

import re
from collections import Counter
from itertools import groupby

import numpy as np

from gdexplorer.data.parsing.header import make_unique_names
from gdexplorer.data.table import Column, Table
from gdexplorer.homework.rounding import NUMBER_PATTERN

_SAMPLE_LENGTH = 5000  # the characters that decide whether a text is program output
_LABELLED_NUMBER = re.compile(r"[\w\])] *[=:][ \[(]*[-+]?\.?[0-9]")
_BRACKETED_NUMBER = re.compile(r"(?<!\w)\[ *[-+]?\.?[0-9]|^\W*\([-+]?[0-9][^()]*, ")
_NUMBER = re.compile(rf"(?<![\w.])(?<!\w\[)({NUMBER_PATTERN}|[-+]?inf\b|nan\b)")
_LABEL = re.compile(r"[^\W\d][\w/]*(?:\(\w+\)|\[\w+\])?")
_NUMPY_SCALAR = re.compile(r"np\.float[0-9]+\(([^()]*)\)")
_ARRAY_SYNTAX = re.compile(
    r"(?:np\.)?(?:array|tensor|float64)(?=\()|, (?:dtype|grad_fn|requires_grad)=[^()]*"
)
_NESTED_LIST_NAME = re.compile(  # path = [[…], […]]
    r"^\w[\w\[\]]{0,40} *[=:] *(?=[\[(]+\s*[\[(][\[(\s]*[-+.0-9].*[\])],?\s*[\[(])", re.MULTILINE
)
_STEP_SUBSCRIPT = re.compile(r"(?<=\w)\([0-9]+\)(?= *=)")  # x(3) = …
_ROW_BOUNDARY = re.compile(r"[\])], *(?=[\[(])")


def parse_program_output(text: str, name: str) -> Table | None:
    """Return the numbers of the most common form of line, or None if `text` is not output."""
    sample = _normalize_output(text[:_SAMPLE_LENGTH]).splitlines()
    sample = [line for line in sample if re.search("[0-9]", line)]
    printed = [
        line for line in sample if _LABELLED_NUMBER.search(line) or _BRACKETED_NUMBER.search(line)
    ]
    if "\0" in text or 2 * len(printed) <= len(sample):
        return None
    text = _normalize_output(text)
    if not re.search(r"[0-9]\.", text) and re.search(r"[0-9],[0-9]+;|= *-?[0-9]+,[0-9]", text):
        text = re.sub(r"(?<=[0-9]),(?=[0-9])", ".", text)  # decimal commas
    # Each line becomes alternating text and numbers.
    lines = [parts for line in text.splitlines() if len(parts := _NUMBER.split(line)) > 1]
    if not lines:
        return None
    templates = [(len(parts), re.sub(r"[\W\d]", "", "".join(parts[::2]))) for parts in lines]
    ((most_common, _),) = Counter(templates).most_common(1)
    rows = [parts for parts, each in zip(lines, templates, strict=True) if each == most_common]
    if len(rows) == 1 < len(lines):  # no two lines are alike, as in source code
        return None
    cells = np.array([parts[1::2] for parts in rows], dtype=float)
    names = make_unique_names(_extract_labels(rows[0][:-1:2]), cells.shape[1])
    return Table(name, tuple(map(Column, names, cells.T)))


def strip_type_names(text: str) -> str:
    """Remove the `array`, `tensor`, `np.float64` and `dtype=…` of NumPy's and PyTorch's reprs."""
    return _ARRAY_SYNTAX.sub("", _NUMPY_SCALAR.sub(r"\1", text))


def _normalize_output(text: str) -> str:
    """Put each iterate on a line of its own, with only its labels and numbers."""
    text = re.sub(r"\[[^\[\]]*\]", lambda row: " ".join(row[0].split()), text.replace("−", "-"))
    text = _NESTED_LIST_NAME.sub("", strip_type_names(text))
    return _ROW_BOUNDARY.sub("]\n", _STEP_SUBSCRIPT.sub("", text))


def _extract_labels(texts_before_numbers: list[str]) -> list[str]:
    """Return the last word before each number, numbering repeats: theta 1, theta 2."""
    words = [""]
    for text in texts_before_numbers:
        words.append([words[-1], *_LABEL.findall(text)][-1])
    labels = []
    for word, group in groupby(words[1:]):
        count = len(list(group))
        labels += [f"{word} {n + 1}" if word and count > 1 else word for n in range(count)]
    return labels
