"""`RowFilter`, which separates data rows from comments, notes and repeated headers."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from gdexplorer.data.options import ReadOptions, Resolution, TableFormatError
from gdexplorer.data.parsing.cells import classify_cell, quote_cell
from gdexplorer.data.parsing.header import Header
from gdexplorer.data.parsing.layout import NUMBER, TEXT, Layout
from gdexplorer.data.parsing.rows import Dialect, Row, classify_cells, get_nonblank_cells, is_blank
from gdexplorer.data.parsing.summary_rows import LabeledRow, find_statistic
from gdexplorer.data.table import normalize_name

_NOTE_PREFIX = re.compile(r"\s*(sources?|notes?|quelle)\s*:", re.IGNORECASE)
_COMMENT_OR_NOTE_PREFIX = re.compile(rf"\s*[#%/]|{_NOTE_PREFIX.pattern}", re.IGNORECASE)
_MAX_PENDING_ROWS = 200
_MAX_CACHED_LABELS = 10_000
_looks_numeric = re.compile(r"[-+−$ ]*[0-9][-+0-9.,eE%]* *").fullmatch


class RowFilter:
    """Yields the data rows at a fixed width, and records what it did with the other rows.

    Attributes
    ----------
    width
        The number of cells in each row that `filter_rows` yields.
    skipped_lines, padded_lines, truncated_lines
        Rows that were not data, that lacked cells, or that had text past the last column.
    labeled_rows
        Yielded rows with a label such as "Total". Only their numbers can show what they are.
    """

    def __init__(
        self, layout: Layout, header: Header, dialect: Dialect, options: ReadOptions
    ) -> None:
        self.width = len(header.names) or layout.schema.width
        self.skipped_lines: list[int] = []
        self.padded_lines: list[int] = []
        self.truncated_lines: list[int] = []
        self.labeled_rows: list[LabeledRow] = []
        self._schema, self._dialect, self._options = layout.schema, dialect, options
        self._header_rows = [
            list(map(normalize_name, get_nonblank_cells(cells))) for _, cells in header.rows
        ]
        # A label can stand left of the numbers, or in a text column after a row number.
        numeric = [index for index in self._schema.numeric_columns if index < self.width]
        text_columns = [index for index in range(max(numeric, default=0)) if index not in numeric]
        self._label_columns = [i for i in text_columns if i < numeric[0]][:3] or text_columns[:1]
        self._data_labels: set[str] = set()

    def filter_rows(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Yield the data among `rows`; raise `TableFormatError` for a row of the wrong width."""
        width, key = self.width, min(self._schema.numeric_columns, default=0)
        pending_rows: list[Row] = []  # notes if the table ends here, but data if more follows
        last_line = line_spacing = 0
        for row in rows:
            line, cells = row
            is_regular = (
                len(cells) == width > key
                and _looks_numeric(cells[key])
                and not (self._label_columns and self._has_special_label(cells))
            )
            if not is_regular and line not in self._options.keep_rows:
                if is_blank(cells):
                    continue
                if self._is_comment_or_header(cells):
                    self.skipped_lines.append(line)
                    continue
                gap = len(set(range(last_line, line)) - self._options.skip_rows) if last_line else 0
                is_separated = bool(pending_rows) or gap > max(line_spacing, 1)
                if self._parse_labeled_row(row) or self._could_be_note(cells, is_separated):
                    pending_rows.append(row)
                    if len(pending_rows) > _MAX_PENDING_ROWS:
                        yield from self._resolve_pending([pending_rows.pop(0)], is_footer=False)
                    continue
            if pending_rows:
                yield from self._resolve_pending(pending_rows, is_footer=False)
                pending_rows = []
            line_spacing, last_line = line - last_line if last_line else 1, line
            yield row if is_regular else self._fit_to_width(row)
        yield from self._resolve_pending(pending_rows, is_footer=True)

    def _has_special_label(self, cells: list[str]) -> bool:
        for index in self._label_columns:
            if (label := cells[index]) not in self._data_labels:
                if _COMMENT_OR_NOTE_PREFIX.match(label) or find_statistic(label):
                    return True
                if len(self._data_labels) < _MAX_CACHED_LABELS:
                    self._data_labels.add(label)
        return False

    def _is_comment_or_header(self, cells: list[str]) -> bool:
        nonblank = get_nonblank_cells(cells)
        return classify_cell(nonblank[0]) is not NUMBER and (
            self._schema.is_comment(cells)
            or bool(_NOTE_PREFIX.match(nonblank[0]))
            or list(map(normalize_name, nonblank)) in self._header_rows
        )

    def _parse_labeled_row(self, row: Row) -> tuple[LabeledRow, list[str]] | None:
        """If `row` has a statistic's name and numbers, return its label and its cells."""
        line, cells = row
        kinds = classify_cells(cells)
        if TEXT not in kinds or NUMBER not in kinds[kinds.index(TEXT) :]:
            return None
        index, first_number = kinds.index(TEXT), kinds.index(NUMBER)
        if self._dialect.is_aligned and len(cells) != self.width:
            label, numbers = " ".join(cells[:first_number]), cells[first_number:]
            if len(numbers) > self.width or TEXT in kinds[first_number:]:
                return None
            cells, can_be_data = [""] * (self.width - len(numbers)) + numbers, False
        else:
            named = (i for i in self._label_columns if i < len(cells) and find_statistic(cells[i]))
            index = next(named, index)
            label, can_be_data = cells[index], index not in self._schema.numeric_columns
            if not can_be_data:
                cells = [*cells[:index], "", *cells[index + 1 :]]
        statistic = find_statistic(label)
        if statistic is None or self._schema.get_cells(cells, TEXT):
            return None
        return LabeledRow(line, label.strip(), statistic, can_be_data), cells

    def _could_be_note(self, cells: list[str], is_separated: bool) -> bool:
        """Return whether a row is a note if no data follows. A row with a typo is not."""
        schema, nonblank = self._schema, get_nonblank_cells(cells)
        if TEXT not in classify_cells(nonblank):
            return False
        if not schema.numeric_columns:
            return len(nonblank) == 1 < self.width
        if self.width == 1:
            return is_separated or len(" ".join(nonblank).split()) > 2
        if self._dialect.is_aligned and len(cells) != self.width:
            return is_separated or self._is_prose(cells)
        invalid_values = schema.get_cells(cells, TEXT)
        if not invalid_values:
            is_label_only = len(nonblank) == 1 and not schema.get_cells(cells, NUMBER)
            return is_label_only and (is_separated or len(cells) == 1)
        if is_separated:
            return True
        if schema.get_cells(cells, NUMBER) or not re.match(r"\W*[^\W\d]", nonblank[0]):
            return False
        is_sentence = len(invalid_values) == len(nonblank) and len(" ".join(nonblank).split()) > 3
        return is_sentence or len(nonblank) == 1 or len(nonblank) > self.width

    def _is_prose(self, cells: list[str]) -> bool:
        kinds = classify_cells(cells)
        numeric_column_count = max(len(self._schema.numeric_columns), 1)
        return kinds.count(NUMBER) < min(kinds.count(TEXT), numeric_column_count)

    def _resolve_pending(self, rows: list[Row], is_footer: bool) -> Iterator[Row]:
        for row in rows:
            line, cells = row
            is_single_cell = len(get_nonblank_cells(cells)) == 1 < self.width
            is_subheading = is_single_cell and (len(cells) == 1 or self._schema.is_heading(cells))
            is_misaligned = self._dialect.is_aligned and len(cells) != self.width
            if labeled := self._parse_labeled_row(row):
                self.labeled_rows.append(labeled[0])
                yield self._fit_to_width((line, labeled[1]))
            elif is_footer or is_subheading or (is_misaligned and self._is_prose(cells)):
                self.skipped_lines.append(line)
            else:
                yield self._fit_to_width(row)

    def _fit_to_width(self, row: Row) -> Row:
        """Pad or truncate `row`, if it is certain which column each cell belongs to."""
        line, cells = row
        if len(cells) == self.width:
            return row
        if self._dialect.is_aligned:
            fix = "Write NA for a missing value, and quote text with spaces."
            raise self._make_width_error(row, fix)
        if len(cells) < self.width:
            if len(cells) < self._schema.width:
                self.padded_lines.append(line)
            return line, cells + [""] * (self.width - len(cells))
        if extra_cells := get_nonblank_cells(cells[self.width :]):
            numbers = self._schema.get_cells(cells[: self.width], NUMBER)
            is_shifted = classify_cells(cells).count(NUMBER) > len(numbers)
            if is_shifted or self._schema.get_cells(cells, TEXT):
                fix = "Name every column, and quote any cell that holds the separator."
                raise self._make_width_error(row, f"{quote_cell(extra_cells[0])} is extra. {fix}")
            self.truncated_lines.append(line)
        return line, cells[: self.width]

    def _make_width_error(self, row: Row, fix: str) -> TableFormatError:
        (line, cells), options, noun = row, self._options, self._dialect.row_noun
        count = "1 cell" if len(cells) == 1 else f"{len(cells)} cells"
        skipping = replace(
            options, skip_rows=options.skip_rows | {line}, keep_rows=options.keep_rows - {line}
        )
        return TableFormatError(
            f"{noun.capitalize()} {line} has {count}, but the table has {self.width}. {fix}",
            f"If it is not data, use --skip-rows {line}.",
            [Resolution(f"Skip {noun} {line}", skipping)],
        )
