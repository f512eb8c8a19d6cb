"""The `Row` and `Dialect` types, and predicates for blank and comment rows."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from gdexplorer.data.limits import check_shape
from gdexplorer.data.parsing.cells import MISSING_MARKERS, CellKind, classify_cell

Row = tuple[int, list[str]]  # the line number, from 1, and the cells

_COMMENT_PREFIX = re.compile(r"\s*(#|%|//)")
_HORIZONTAL_RULE = re.compile(r"(?=.*[-=_─━═]{3})[-=_+:|*~─━═┼\s]+|```\w*")
_SAMPLE_ROWS, _SAMPLE_CELLS, _SAMPLE_COMMENTS = 200, 50_000, 500


class Dialect(NamedTuple):
    """How rows were split into cells.

    Attributes
    ----------
    separator
        The cell separator: a space for aligned text, and "" for a worksheet.
    row_noun
        What messages call a row.
    """

    separator: str = ""
    row_noun: str = "line"

    @property
    def is_aligned(self) -> bool:
        """Whether whitespace separates the cells, so that an empty cell cannot be written."""
        return self.separator == " "


def get_nonblank_cells(cells: list[str]) -> list[str]:
    """Return the cells that hold more than whitespace."""
    return [cell for cell in cells if cell.strip()]


def is_blank(cells: list[str]) -> bool:
    """Return whether the row is empty, a horizontal rule or a Markdown code fence."""
    text = "".join(cells).strip()
    return not text or bool(_HORIZONTAL_RULE.fullmatch(text))


def has_comment_prefix(cells: list[str]) -> bool:
    """Return whether the row starts with #, % or //, other than in an error such as #N/A."""
    has_prefix = bool(cells and _COMMENT_PREFIX.match(cells[0]))
    return has_prefix and cells[0].strip().casefold() not in MISSING_MARKERS


def is_unambiguous_comment(cells: list[str]) -> bool:
    """Return whether the row is a comment in any table, unlike one with the label "#1"."""
    return has_comment_prefix(cells) and not re.match(r"\s*(#|%|//)\w", cells[0])


def classify_cells(cells: list[str]) -> tuple[CellKind, ...]:
    """Return the kind of each cell."""
    return tuple(map(classify_cell, cells))


def read_sample(rows: Iterable[Row]) -> list[Row]:
    """Consume and return enough nonblank rows to detect the layout. Comments do not count."""
    sample: list[Row] = []
    row_count = cell_count = 0
    for row in rows:
        check_shape(1, len(row[1]))
        if is_blank(row[1]):
            continue
        if not is_unambiguous_comment(row[1]):
            row_count += 1
            cell_count += len(row[1])
        elif len(sample) > _SAMPLE_COMMENTS and is_unambiguous_comment(sample[-1][1]):
            sample.pop()
        sample.append(row)
        if row_count >= _SAMPLE_ROWS or (cell_count > _SAMPLE_CELLS and row_count > 10):
            break
    return sample
