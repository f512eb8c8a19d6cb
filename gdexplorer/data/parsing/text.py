"""Separator detection, and splitting of text into rows of cells."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain

from gdexplorer.data.limits import MAX_ROWS, check_shape
from gdexplorer.data.options import ReadOptions
from gdexplorer.data.parsing.cells import classify_cell
from gdexplorer.data.parsing.layout import NUMBER, TEXT, Layout, find_layout
from gdexplorer.data.parsing.rows import (
    Dialect,
    Row,
    classify_cells,
    get_nonblank_cells,
    read_sample,
)
from gdexplorer.errors import InputError

_BLOCK_LENGTH = 100_000
_MAX_LINE_LENGTH = 1_000_000
_MAX_NON_DATA_LINES = 1000  # allowed around a table that is at the row limit
_LINE_END = re.compile(r"\r*\n|\r")
_SEPARATOR_DIRECTIVE = re.compile(r'"?sep=([^\w\r\n"])"?[,;\t ]*(?=[\r\n])', re.IGNORECASE)
_PRINTED_ARRAY_ROW = re.compile(r"\[ *[-+]?\.?[0-9]|^\W*\([-+]?[0-9][^()]*, ")
_ARRAY_SYNTAX = re.compile(r"(?:np\.)?(?:array|tensor|float64|float32)\(|[\[\]()]+(?:, *$)?", re.M)
# One list in Python, NumPy, MATLAB or R syntax; or a line of source code that holds no data.
_LIST_ASSIGNMENT = re.compile(
    r"\s*+(?:(?P<name>\w++) *(?:=|<-|:) *(?:[\w.]++\( *\[|\[|c?\()(?P<items>[^\[\]()]*+)[\])]+'?;?"
    r"|(?:#|%|import |from ).*)"
)
_QUOTED_OR_BARE_WORD = re.compile(r'"([^"]*)"|(\S+)')
_ONE_COLUMN_OF_DECIMALS = re.compile(r"[^,;|\t\r\n]++(?:[\r\n]++[-−]?[0-9.]*+,?[0-9]*+)++")
_WIDE_GAP = re.compile(r"\s{2,}|\t")


def split_text(text: str, options: ReadOptions) -> tuple[Iterator[Row], Dialect]:
    """Detect the dialect of `text`; return a lazy iterator over its rows, and the dialect."""
    _check_line_count(text)
    if rows := _split_named_lists(text):
        return iter(rows), Dialect(row_noun="item")
    iterate_lines = partial(_iterate_lines, text, _is_printed_array(text[:5000]))
    if directive := _SEPARATOR_DIRECTIVE.match(text):
        remaining_rows = _split_lines(iterate_lines(), directive[1])
        next(remaining_rows)
        return remaining_rows, Dialect(directive[1])
    if options.decimal_separator == "," and _ONE_COLUMN_OF_DECIMALS.fullmatch(text[:5000]):
        return _split_lines(iterate_lines(), ";"), Dialect(";")
    candidates = [separator for separator in "\t;|" if separator in text] + [",", " "]
    separator, layout = _detect_separator(iterate_lines, candidates, options)
    if separator == " " or (separator == "\t" and layout and _is_aligned_with_tabs(layout)):
        full_rows = layout.full_rows if layout else []
        width = max((len(get_nonblank_cells(cells)) for cells in full_rows), default=0)
        return _split_aligned(iterate_lines(), width), Dialect(" ")
    return _split_lines(iterate_lines(), separator), Dialect(separator)


def _check_line_count(text: str) -> None:
    """Reject an oversized table before any parsing."""
    line_end = "\n" if "\n" in text[:_MAX_LINE_LENGTH] else "\r"
    line_count = 0
    for start in range(0, len(text), 50 * _BLOCK_LENGTH):
        line_count += text.count(line_end, start, start + 50 * _BLOCK_LENGTH)
        check_shape(line_count if line_count > MAX_ROWS + _MAX_NON_DATA_LINES else 0)


def _split_named_lists(text: str) -> list[Row]:
    """Transpose `x = [1, 2]` and `y = [3, 4]` into rows; return [] for any other text."""
    lists: dict[str, list[str]] = {}
    position = 0
    while len(text) < _MAX_LINE_LENGTH and (match := _LIST_ASSIGNMENT.match(text, position)):
        position = match.end()
        if match["name"] in lists:  # a log that prints one variable at each step
            return []
        if match["name"]:
            separator = "," if "," in match["items"] else r"[\s;]+"
            items = re.split(separator, match["items"].strip().removesuffix(","))
            lists[match["name"]] = [item.strip().strip("'\"") for item in items]
    if len(lists) < 2 or text[position:].strip():
        return []
    if len({len(items) for items in lists.values()}) > 1:
        lengths = ", ".join(f"“{name}” has {len(items):,}" for name, items in lists.items())
        raise InputError(f"The lists must have the same number of items, but {lengths}.", "data")
    return list(enumerate([list(lists), *map(list, zip(*lists.values(), strict=True))]))


def _is_printed_array(prefix: str) -> bool:
    """Return whether most rows are printed Python lists, tuples or arrays."""
    lines = [line for line in prefix.splitlines() if re.search("[0-9]", line)]
    match_count = sum(bool(_PRINTED_ARRAY_ROW.search(line)) and '"' not in line for line in lines)
    return 2 * match_count > len(lines)


def _iterate_lines(text: str, remove_array_syntax: bool) -> Iterator[str]:
    def iterate_blocks() -> Iterator[str]:
        start = 0
        while start < len(text):
            line_end = _LINE_END.search(text, start + _BLOCK_LENGTH, start + _MAX_LINE_LENGTH)
            stop = line_end.end() if line_end else len(text)
            if stop - start > _MAX_LINE_LENGTH:
                raise InputError("A line exceeds the limit of a million characters.", "data")
            block = text[start:stop].replace("\r\r\n", "\n").replace("\r\n", "\n")
            if remove_array_syntax:
                block = _ARRAY_SYNTAX.sub(" ", re.sub(r"[\])], *(?=[\[(]|array)", "\n", block))
            yield block
            start = stop

    return chain.from_iterable(io.StringIO(block, newline=None) for block in iterate_blocks())


def _detect_separator(
    iterate_lines: Callable[[], Iterator[str]], candidates: list[str], options: ReadOptions
) -> tuple[str, Layout | None]:
    """Return the separator that parses the most digits, and the layout under it.

    Commas and spaces also occur inside cells, so the other separators take precedence.
    """
    layouts: dict[str, Layout | None] = {}
    for separator in candidates:
        rows = (
            row
            for row in _split_lines(iterate_lines(), separator)
            if row[0] not in options.skip_rows and row[0] >= (options.header_row or 0)
        )
        try:
            layout = find_layout(read_sample(rows), Dialect(separator))
        except InputError:
            if separator == ",":
                return separator, None  # the caller's own pass raises the error again
            continue
        if separator == " " or (layout and layout.schema.width > 1):
            layouts[separator] = layout
    scores = {separator: _count_parsed_digits(layout) for separator, layout in layouts.items()}
    max_score = max(scores.values(), default=0)
    best = [separator for separator in layouts if scores[separator] == max_score]
    ranked = (
        [s for s in layouts if s in "\t;|" and 2 * scores[s] >= max_score]
        or [separator for separator in (",", *best) if _has_header(layouts.get(separator))]
        or best
        or [" "]
    )
    return ranked[0], layouts.get(ranked[0])


def _has_header(layout: Layout | None) -> bool:
    """Return whether the line above the data splits into one name per column."""
    if not (layout and layout.preamble and layout.schema.numeric_columns):
        return False
    names = layout.preamble[-1][1]
    has_number = NUMBER in classify_cells(" ".join(names).split())
    return len(names) == layout.schema.width > 1 and not has_number


def _count_parsed_digits(layout: Layout | None) -> float:
    """Count the digits that belong to numbers in full rows; a single sentence counts less."""
    rows = layout.full_rows if layout else []
    numbers = [cell for cells in rows for cell in cells if classify_cell(cell) is NUMBER]
    is_single_sentence = len(rows) == 1 and TEXT in classify_cells(rows[0])
    return sum(map(str.isdigit, "".join(numbers))) * (0.1 if is_single_sentence else 1)


def _is_aligned_with_tabs(layout: Layout) -> bool:
    """Return whether runs of tabs align the columns, rather than delimit empty cells."""
    rows = [cells for _, cells in layout.preamble[-1:] if len(get_nonblank_cells(cells)) > 1]
    rows += [cells for _, cells in layout.body if NUMBER in classify_cells(cells)]
    indexes = {tuple(i for i, cell in enumerate(cells) if cell.strip()) for cells in rows}
    return len(indexes) > 1 and len(set(map(len, indexes))) == 1 and len(set(map(len, rows))) > 1


def _split_lines(lines: Iterable[str], separator: str) -> Iterator[Row]:
    if separator == " ":
        return _split_aligned(lines, width=0)
    if separator == "|":
        lines = (line.strip().removeprefix("|").removesuffix("|") for line in lines)
    return _split_delimited(lines, separator)


def _split_delimited(lines: Iterable[str], separator: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if reader.line_num > line and _has_unclosed_quote(cells, separator):
                raise _make_quote_error(line)
            yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        if reader.line_num > line:
            raise _make_quote_error(line) from None
        raise InputError(f"Line {line} has a cell too long for a table.", "data") from None


def _has_unclosed_quote(cells: list[str], separator: str) -> bool:
    """Return whether a multi-line quoted cell contains lines that look like data rows."""
    return any(
        len(parts) >= max(2, len(cells)) and NUMBER in classify_cells(parts)
        for cell in cells
        for parts in (line.split(separator) for line in cell.split("\n")[1:])
    ) or (len(cells) == 1 and cells[0].endswith("\n"))


def _make_quote_error(line: int) -> InputError:
    return InputError(f'Line {line} opens a quote (") that it does not close.', "data")


def _split_aligned(lines: Iterable[str], width: int) -> Iterator[Row]:
    """Split at whitespace, or only at wide gaps if that gives `width` cells (0 if unknown)."""
    for line_number, line in enumerate(lines, 1):
        if '"' in line:
            cells = [quoted or bare for quoted, bare in _QUOTED_OR_BARE_WORD.findall(line)]
        elif len(cells := line.split()) != width:
            wide_cells = _WIDE_GAP.split(line.strip())
            has_width = len(wide_cells) == width if width else len(wide_cells) > 1
            if has_width and all(re.search(r"[^\W\deE]", c) for c in wide_cells if " " in c):
                cells = wide_cells
        yield line_number, cells
