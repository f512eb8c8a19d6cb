"""Options that override the table reader's detection, and the error that asks for them."""

import codecs
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from gdexplorer.data.limits import MAX_ROWS
from gdexplorer.errors import InputError

NO_HEADER = 0
_MAX_LISTED_RANGES = 20


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. A field left at its default is detected from the content.

    Row numbers are the file's line numbers or the worksheet's row numbers, from 1.

    Attributes
    ----------
    sheet
        The name or number of a worksheet.
    encoding
        The name of a Python text codec.
    header_row
        The row that holds the column names, or `NO_HEADER`.
    skip_rows
        Rows to ignore.
    keep_rows
        Rows to read as data even if they look like notes or summaries.
    decimal_separator
        "." or ",". It decides how 1.234 and 1,234 are read.
    keeps_source_cells
        Whether each column keeps its cells' text, so that the rows can be copied faithfully.
    """

    sheet: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    skip_rows: frozenset[int] = frozenset()
    keep_rows: frozenset[int] = frozenset()
    decimal_separator: str | None = None
    keeps_source_cells: bool = False


DEFAULT_OPTIONS = ReadOptions()


class Resolution(NamedTuple):
    """One reading of an ambiguous table: its button label and the options that select it."""

    label: str
    options: ReadOptions


class TableFormatError(InputError):
    """A table that other `ReadOptions` may make readable.

    Attributes
    ----------
    problem
        The message without `hint`, which names command-line options.
    resolutions
        The possible readings, if they are known.
    sheets, sheet
        The worksheets of a workbook, and the one that was being read.
    """

    def __init__(self, problem: str, hint: str = "", resolutions: Sequence[Resolution] = ()):
        super().__init__(f"{problem} {hint}".strip(), "data")
        self.problem = problem
        self.resolutions = tuple(resolutions)
        self.sheets: tuple[str, ...] = ()
        self.sheet = ""


def parse_read_options(
    sheet: str | None = None,
    encoding: str | None = None,
    header_row: str | None = None,
    skip_rows: str | None = None,
    keep_rows: str | None = None,
    decimal: str | None = None,
) -> ReadOptions:
    """Build `ReadOptions` from text as typed on the command line or in the table dialog.

    Raises
    ------
    InputError
        If a value is malformed, or if one row is given two roles.
    """
    if decimal and decimal not in (".", ","):
        raise InputError(f"The decimal separator must be “.” or “,”, not “{decimal}”.", "decimal")
    header = _parse_header_row((header_row or "").strip())
    skipped = _parse_row_numbers(skip_rows or "", "skip_rows")
    retained = _parse_row_numbers(keep_rows or "", "keep_rows")
    if conflicts := (skipped & retained) | (skipped & {header}) | (retained & {header}):
        raise InputError(
            f"Row {min(conflicts)} can be only one of: the header row, skipped, kept as data.",
            "skip_rows",
        )
    codec = _parse_encoding(encoding.strip()) if encoding else None
    return ReadOptions(sheet or None, codec, header, skipped, retained, decimal or None)


def format_row_ranges(row_numbers: Iterable[int]) -> list[str]:
    """Return the row numbers in ascending order, with runs of three or more as "5-9"."""
    ranges: list[str] = []
    for _, pairs in groupby(enumerate(sorted(row_numbers)), lambda pair: pair[1] - pair[0]):
        run = [number for _, number in pairs]
        ranges += [f"{run[0]}-{run[-1]}"] if len(run) > 2 else map(str, run)
    return ranges


def describe_rows(row_numbers: Sequence[int], row_noun: str) -> str:
    """Return a phrase such as "line 4" or "lines 1-3 and 9", shortened if it would be long."""
    listed = sorted(row_numbers)[:10_000]
    *others, last = format_row_ranges(listed)
    if len(others) >= _MAX_LISTED_RANGES or len(listed) < len(row_numbers):
        others, last = [*others, last][:_MAX_LISTED_RANGES], f"others ({len(row_numbers):,} in all)"
    text = f"{', '.join(others)} and {last}" if others else last
    return f"{row_noun}{'s' * (len(row_numbers) > 1)} {text}"


def _parse_encoding(name: str) -> str:
    try:
        "".encode(name)  # unlike codecs.lookup, this rejects binary codecs such as base64
    except (LookupError, ValueError):
        raise InputError(
            f"There is no encoding “{name}”. Examples are utf-8, cp1251 and shift_jis.", "encoding"
        ) from None
    return codecs.lookup(name).name


def _parse_header_row(text: str) -> int | None:
    if text.casefold() == "none":
        return NO_HEADER
    if text and not re.fullmatch("[1-9][0-9]{0,6}", text):
        raise InputError(
            f"The header row must be a row number from 1, or “none”, not “{text}”.", "header_row"
        )
    return int(text) if text else None


def _parse_row_numbers(text: str, field: str) -> frozenset[int]:
    numbers: set[int] = set()
    for item in re.findall(r"[^,;\s]+", re.sub(r"\s*[-–]\s*", "-", text)):
        match = re.fullmatch("([0-9]{1,7})(?:-([0-9]{1,7}))?", item)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if not 1 <= first <= last <= 2 * MAX_ROWS:
            raise InputError(f"“{item}” is not a row number from 1, or a range such as 5-9.", field)
        numbers.update(range(first, last + 1))
    return frozenset(numbers)
