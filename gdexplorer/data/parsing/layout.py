"""Layout detection: where the data starts in a sample of rows, and which columns are numeric."""

import re
from collections import Counter
from dataclasses import dataclass

from gdexplorer.data.parsing.cells import CellKind, classify_cell
from gdexplorer.data.parsing.rows import (
    Dialect,
    Row,
    classify_cells,
    get_nonblank_cells,
    has_comment_prefix,
    is_unambiguous_comment,
)

NUMBER, TEXT = CellKind.NUMBER, CellKind.TEXT
Pattern = tuple[CellKind, ...]

UNIT = re.compile(
    r"[(\[].*[)\]]|in .*|.*[/°%$€£²³].*|-|[kcmµμn]?(m|g|s|l|L|V|A|W|N|J|Pa|Hz|mol)|K|h|hrs?|min|sec"
    r"|ft|in|lbs?|mph|ppm|pts|USD|EUR|GBP|deg|units?|(year|day|hour|minute|second|point)s"
)
_STARTS_LIKE_NUMBER = re.compile(r"[-+<>≤≥~≈=.,\s]*[0-9]")
_MAX_METADATA_ROWS = 12


@dataclass(frozen=True)
class RowSchema:
    """The cell count of a data row, and the indexes of its numeric columns."""

    width: int
    numeric_columns: tuple[int, ...]

    def get_cells(self, cells: list[str], kind: CellKind) -> list[str]:
        """Return the cells of `kind` that lie in numeric columns."""
        numeric = (cells[index] for index in self.numeric_columns if index < len(cells))
        return [cell for cell in numeric if classify_cell(cell) is kind]

    def is_comment(self, cells: list[str]) -> bool:
        """Return whether the row is a comment, and not data with a label such as "#1"."""
        if not has_comment_prefix(cells):
            return False
        has_label = 0 not in self.numeric_columns and self.get_cells(cells, NUMBER)
        return is_unambiguous_comment(cells) or not has_label

    def is_heading(self, cells: list[str]) -> bool:
        """Return whether the row has text in the numeric columns, and no number there."""
        return bool(self.get_cells(cells, TEXT)) and not self.get_cells(cells, NUMBER)

    def is_full_heading(self, cells: list[str]) -> bool:
        """Return whether the row is a heading with a cell for every column."""
        return self.is_heading(cells) and len(get_nonblank_cells(cells)) >= self.width


@dataclass(frozen=True)
class Layout:
    """A sample of rows, split into the `preamble` (titles and header) and the `body` (data)."""

    schema: RowSchema
    preamble: list[Row]
    body: list[Row]

    @property
    def full_rows(self) -> list[list[str]]:
        """The cells of the body rows that have the schema's width."""
        return [cells for _, cells in self.body if len(cells) == self.schema.width]


def find_layout(sample: list[Row], dialect: Dialect) -> Layout | None:
    """Detect the layout of `sample`; return None if it holds only comments."""
    rows = [row for row in sample if not is_unambiguous_comment(row[1])]
    if not rows:
        return None
    patterns = [classify_cells(cells) for _, cells in rows]
    if typical := _find_typical_pattern(patterns):
        start = patterns.index(typical)
        schema = RowSchema(len(typical), _find_numeric_columns(patterns[start:], len(typical)))
        start = _skip_metadata(rows, patterns, start, schema)
        start = _find_first_data_row(rows, start, schema, dialect)
    else:  # only text: the first full row is the header
        widths = [len(get_nonblank_cells(cells)) for _, cells in rows]
        schema = RowSchema(Counter(widths).most_common(1)[0][0], ())
        start = widths.index(schema.width) + 1
    body = [row for row in rows[start:] if not schema.is_comment(row[1])]
    return Layout(schema, [row for row in sample if not body or row[0] < body[0][0]], body)


def _find_typical_pattern(patterns: list[Pattern]) -> Pattern:
    """Return the most frequent pattern of cell kinds, weighted against prose with a number."""
    counts = Counter(pattern for pattern in patterns if NUMBER in pattern)

    def compute_weight(pattern: Pattern) -> float:
        number_count, text_count = pattern.count(NUMBER), pattern.count(TEXT)
        may_be_dated_title = text_count and counts[pattern] == 1
        frequency = 0.25 if may_be_dated_title else counts[pattern]
        return frequency * number_count**2 / (number_count + text_count)

    return max(counts, key=compute_weight, default=())


def _find_numeric_columns(patterns: list[Pattern], width: int) -> tuple[int, ...]:
    full = [pattern for pattern in patterns if len(pattern) == width and NUMBER in pattern]
    return tuple(
        index
        for index, kinds in enumerate(zip(*full, strict=True))
        if kinds.count(NUMBER) >= max(1, kinds.count(TEXT))
    )


def _skip_metadata(rows: list[Row], patterns: list[Pattern], start: int, schema: RowSchema) -> int:
    """Move `start` past rows such as "Samples,12", which look like data but precede the header."""
    typical = patterns[start]
    if typical[0] is not TEXT:
        return start
    headings = [
        index
        for index, (_, cells) in enumerate(rows[: start + _MAX_METADATA_ROWS])
        if schema.is_full_heading(cells)
    ]
    if headings and headings[-1] > start:
        last = headings[-1]
        is_repeated = any(rows[index][1] == rows[last][1] for index in headings[:-1])
        is_separated = headings[0] > start or rows[last][0] - rows[last - 1][0] > 1
        has_more_data_below = patterns[last:].count(typical) > patterns[:last].count(typical)
        if is_separated and has_more_data_below and not is_repeated:
            return patterns.index(typical, last)
    return start


def _find_first_data_row(rows: list[Row], start: int, schema: RowSchema, dialect: Dialect) -> int:
    """Move `start` up over data rows that are atypical because of a missing value or a typo."""
    if not start:
        return 0
    heading = next((i for i, (_, cells) in enumerate(rows) if schema.is_full_heading(cells)), start)
    while start > 0:
        (line, cells), (next_line, _) = rows[start - 1 : start + 1]
        is_irregular = len(cells) != schema.width or bool(schema.get_cells(cells, TEXT))
        is_single_cell = len(get_nonblank_cells(cells)) == 1
        is_title = is_single_cell and (len(cells) == 1 or TEXT in classify_cells(cells))
        is_metadata = (is_title and schema.width > 1) or (is_irregular and next_line - line > 1)
        if schema.is_heading(cells) and not schema.is_comment(cells):
            if not _is_data_with_typo(rows, start - 1, schema):
                break
        elif (is_metadata and heading >= start) or not _could_be_data(cells, schema, dialect):
            break
        start -= 1
    return start


def _is_data_with_typo(rows: list[Row], index: int, schema: RowSchema) -> bool:
    """Return whether `rows[index]`, which has no valid number, is data and not a heading."""
    line, cells = rows[index]
    invalid_values = schema.get_cells(cells, TEXT)
    starts_like_number = all(map(_STARTS_LIKE_NUMBER.match, invalid_values))
    has_digits = all(re.search("[0-9]", cell) for cell in invalid_values)
    has_known_label = any(
        column not in schema.numeric_columns
        and classify_cell(cell) is TEXT
        and any(below[column : column + 1] == [cell] for _, below in rows[index + 1 :])
        for column, cell in enumerate(cells)
    )
    above = rows[index - 1][1] if index else []
    is_below_header = (
        len(get_nonblank_cells(above)) == schema.width
        and schema.is_heading(above)
        and not above[0].rstrip().endswith(":")
        and line - rows[index - 1][0] <= rows[index + 1][0] - line
    )
    if not is_below_header:
        return has_known_label and has_digits and cells not in (row[1] for row in rows[index + 1 :])
    if not (has_known_label or starts_like_number) and any(map(UNIT.fullmatch, invalid_values)):
        return False
    if schema.width == 1:
        return starts_like_number or (has_digits and len(cells[0].split()) == 2)
    is_single_typo = len(invalid_values) == 1 < len(get_nonblank_cells(cells))
    return starts_like_number or (is_single_typo and len(cells) == schema.width)


def _could_be_data(cells: list[str], schema: RowSchema, dialect: Dialect) -> bool:
    kinds = classify_cells(cells)
    if schema.is_comment(cells):
        return True
    if set(get_nonblank_cells(cells)) == {"-"}:  # a units row for dimensionless columns
        return False
    if len(cells) != schema.width and dialect.is_aligned:
        has_split_label = len(cells) > schema.width and 0 not in schema.numeric_columns
        return kinds.count(NUMBER) > kinds.count(TEXT) or (has_split_label and kinds[-1] is NUMBER)
    return TEXT not in kinds or len(cells) > 1
