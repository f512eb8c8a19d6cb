"""`assemble_table`, which runs the parsing stages on rows of cells and collects their notes."""

from array import array
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from gdexplorer.data.limits import check_shape
from gdexplorer.data.options import NO_HEADER, ReadOptions, TableFormatError, describe_rows
from gdexplorer.data.parsing.columns import ColumnParser
from gdexplorer.data.parsing.header import (
    ROW_NAME_COLUMN,
    Header,
    extract_names,
    find_header,
    make_unique_names,
)
from gdexplorer.data.parsing.layout import Layout, find_layout
from gdexplorer.data.parsing.row_filter import RowFilter
from gdexplorer.data.parsing.rows import Dialect, Row, is_blank, read_sample
from gdexplorer.data.parsing.summary_rows import remove_summary_rows
from gdexplorer.data.table import Table
from gdexplorer.errors import InputError

_CELLS_PER_CHUNK = 20_000
_SEPARATOR_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}


class EmptyTableError(InputError):
    """The input has no data rows at all."""


def assemble_table(rows: Iterator[Row], dialect: Dialect, name: str, options: ReadOptions) -> Table:
    """Build the table called `name` from `rows`.

    Raises
    ------
    EmptyTableError
        If there are no data rows.
    TableFormatError
        If a row is ambiguous or has the wrong width.
    """
    excluded_rows: list[Row] = []
    if options.skip_rows or options.header_row:
        rows = _exclude_rows(rows, options, excluded_rows)
    sample = read_sample(rows)
    layout = find_layout(sample, dialect)
    if options.header_row and not any(line == options.header_row for line, _ in excluded_rows):
        row = f"{dialect.row_noun} {options.header_row}"
        raise TableFormatError(f"The header row, {row}, is blank or past the end of “{name}”.")
    if layout is None:
        raise EmptyTableError(f"“{name}” is empty: it has no rows of data.", "data")
    layout, header = _select_header(sample, layout, excluded_rows, dialect, options)
    header_lines = [line for line, _ in header.rows]
    preamble_lines = {line for line, _ in layout.preamble} - options.keep_rows
    non_data_lines = preamble_lines.union(header_lines)
    row_filter = RowFilter(layout, header, dialect, options)
    data = row_filter.filter_rows(chain((r for r in sample if r[0] not in non_data_lines), rows))
    names = make_unique_names(header.names, row_filter.width)
    parsers, line_numbers = _parse_columns(data, names, dialect, options.keeps_source_cells)
    if not len(line_numbers):
        raise EmptyTableError(f"“{name}” has no rows of data, only a header or notes.", "data")

    separator = options.decimal_separator or _detect_decimal_separator(parsers, dialect)
    columns = [p.build_column(separator, bool(options.decimal_separator)) for p in parsers]
    min_width = max((n for n, cell in enumerate(header.names, 1) if cell.strip()), default=1)
    while len(columns) > min_width and not columns[-1].error and np.isnan(columns[-1].values).all():
        columns.pop()  # produced by a separator at the end of each line

    excluded_lines = {line for line, _ in excluded_rows}
    preamble_lines |= excluded_lines - options.skip_rows
    if len(preamble_lines) > 5:  # include the blank lines, so that the note has a single range
        preamble_lines = set(range(min(preamble_lines), max(preamble_lines) + 1))
    preamble_lines -= options.keep_rows.union(header_lines)
    has_numeric_header = bool(header.rows and layout.body and header.rows[0] is layout.body[0])
    lines_by_note = {
        "Read the numbers on {} as column names.": header_lines * has_numeric_header,
        "Skipped {} above the data.": list(preamble_lines),
        "Skipped {} as requested.": list(excluded_lines & options.skip_rows),
        "Skipped {} as a comment, a note or a heading.": row_filter.skipped_lines,
        "Cells are missing at the end of {}.": row_filter.padded_lines,
        "Ignored the text past the last column on {}.": row_filter.truncated_lines,
    }
    notes = [
        note.format(describe_rows(lines, dialect.row_noun))
        for note, lines in lines_by_note.items()
        if lines
    ]
    notes += [note for parser in parsers for note in parser.notes]
    description = " ".join(_describe_format(header, parsers, dialect))
    table = Table(name, tuple(columns), tuple(notes), description, row_noun=dialect.row_noun)
    return remove_summary_rows(table, line_numbers, row_filter.labeled_rows, options)


def _exclude_rows(rows: Iterator[Row], options: ReadOptions, excluded: list[Row]) -> Iterator[Row]:
    """Move the rows in `skip_rows`, and those up to `header_row`, from `rows` to `excluded`."""
    for row in rows:
        if row[0] not in options.skip_rows and row[0] > (options.header_row or -1):
            yield row
        elif not is_blank(row[1]):
            excluded.append(row if row[0] == options.header_row else (row[0], []))


def _select_header(
    sample: list[Row], layout: Layout, excluded: list[Row], dialect: Dialect, options: ReadOptions
) -> tuple[Layout, Header]:
    """Return the header that `options` sets or that is detected, and the layout around it."""
    if options.header_row:
        row = next(row for row in excluded if row[0] == options.header_row)
        layout = replace(layout, preamble=[], body=sample)
        return layout, Header(extract_names(row[1], layout, dialect) or row[1], [row])
    header = find_header(layout, dialect, options)
    if options.header_row == NO_HEADER or any(row[0] in options.keep_rows for row in header.rows):
        preamble = [row for row in layout.preamble if row not in header.rows]
        return replace(layout, preamble=preamble), Header([], [])
    return layout, header


def _parse_columns(
    rows: Iterator[Row], names: list[str], dialect: Dialect, keeps_source_cells: bool
) -> tuple[list[ColumnParser], np.ndarray]:
    """Feed `rows` to one parser per column; return the parsers and the rows' line numbers."""
    max_label_count = min(20_000, 2_000_000 // len(names))
    parsers = [
        ColumnParser(name, dialect.row_noun, max_label_count, keeps_source_cells) for name in names
    ]
    line_numbers = array("i")
    while chunk := list(islice(rows, max(100, _CELLS_PER_CHUNK // len(names)))):
        lines, cell_rows = zip(*chunk, strict=True)
        line_numbers.extend(lines)
        check_shape(len(line_numbers), len(names))
        for parser, cells in zip(parsers, zip(*cell_rows, strict=True), strict=True):
            parser.add_cells(cells, lines)
    return parsers, np.array(line_numbers)


def _detect_decimal_separator(parsers: list[ColumnParser], dialect: Dialect) -> str:
    """Return the table's decimal separator, or "" if neither cells nor dialect imply one."""
    separators = {separator for parser in parsers for separator in parser.decimal_separators}
    if len(separators) == 1:
        return separators.pop()
    if dialect.separator == ",":
        return "."
    return "" if dialect.separator == ";" or any(p.has_commas for p in parsers) else "."


def _describe_format(
    header: Header, parsers: list[ColumnParser], dialect: Dialect
) -> Iterator[str]:
    if dialect.separator and len(parsers) > 1:
        separator = _SEPARATOR_NAMES.get(dialect.separator, f"“{dialect.separator}”")
        yield f"Columns are separated by {separator}."
    if any("," in parser.decimal_separators for parser in parsers):
        yield "Numbers have a decimal comma."
    if not header.rows:
        yield "There are no column names, so the columns are numbered."
    elif lines := [line for line, _ in header.rows if line]:  # the names of lists are row 0
        yield f"The column names are on {describe_rows(lines, dialect.row_noun)}."
    if header.names[:1] == [ROW_NAME_COLUMN]:
        yield "The first column holds row names."
