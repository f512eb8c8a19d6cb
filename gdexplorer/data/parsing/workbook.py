"""Reading of one worksheet from an xlsx, xls or ods workbook."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from gdexplorer.data.options import ReadOptions, TableFormatError
from gdexplorer.data.parsing.assemble import EmptyTableError, assemble_table
from gdexplorer.data.parsing.rows import Dialect, Row
from gdexplorer.data.parsing.workbook_size import check_zipped_workbook
from gdexplorer.data.table import Table, normalize_name
from gdexplorer.errors import InputError, make_unknown_name_error


def read_workbook(content: bytes, name: str, options: ReadOptions) -> Table:
    """Read `options.sheet`, or else the first visible sheet with two numeric columns.

    If no sheet has two, the largest table is returned.
    """
    workbook = _open_workbook(content, name)
    worksheets = [s for s in workbook.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
    sheets = tuple(sheet.name for sheet in worksheets)
    if options.sheet:
        candidates = [_find_sheet(options.sheet, sheets)]
    else:
        candidates = [s.name for s in worksheets if s.visible == SheetVisibleEnum.Visible]

    tables = []
    for sheet in candidates:
        rows = _iterate_rows(workbook, sheet, name)
        try:
            table = assemble_table(rows, Dialect(row_noun="row"), name, options)
        except EmptyTableError:
            continue
        except TableFormatError as error:
            error.sheets, error.sheet = sheets, sheet
            raise
        notes = [f"Read the sheet “{sheet}”."] * (len(candidates) > 1)
        tables.append(replace(table, sheets=sheets, sheet=sheet, notes=(*notes, *table.notes)))
        if table.row_count > 1 and sum(not column.labels for column in table.columns) > 1:
            return tables[-1]
    if not tables:
        subject = f"The sheet “{candidates[0]}”" if options.sheet else f"“{name}”"
        raise InputError(f"{subject} is empty: it has no rows of data.", "data")
    return max(tables, key=lambda table: table.row_count * len(table.columns))


def read_first_sheet(content: bytes, name: str) -> list[list[str]]:
    """Return the cells of the first visible worksheet that has any, as text."""
    workbook = _open_workbook(content, name)
    for sheet in workbook.sheets_metadata:
        is_visible = (
            sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        )
        if is_visible and (
            rows := [cells for _, cells in _iterate_rows(workbook, sheet.name, name)]
        ):
            return rows
    return []


def _open_workbook(content: bytes, name: str) -> CalamineWorkbook:
    with _translate_errors(name):
        if content.startswith(b"PK"):
            check_zipped_workbook(content)
        return CalamineWorkbook.from_filelike(io.BytesIO(content))


def _find_sheet(key: str, sheets: tuple[str, ...]) -> str:
    by_number = {str(number): sheet for number, sheet in enumerate(sheets, 1)}
    by_name = {normalize_name(sheet): sheet for sheet in sheets}
    if sheet := by_name.get(normalize_name(key)) or by_number.get(key):
        return sheet
    raise make_unknown_name_error("sheet", key, sheets, "data")


def _iterate_rows(workbook: CalamineWorkbook, sheet_name: str, file_name: str) -> Iterator[Row]:
    with _translate_errors(file_name):
        sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=False)
    if sheet.start is None or sheet.end is None:
        return
    for row_number, cells in enumerate(sheet.iter_rows(), 1):
        padding = [""] * (sheet.end[1] + 1 - len(cells))  # so that column 2 is column B
        yield row_number, padding + [_format_cell(cell) for cell in cells]


def _format_cell(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    # A fourth decimal prevents 1.234 from being parsed as thousands.
    return text + "0" if text[-4:-3] == "." and "e" not in text else text


@contextmanager
def _translate_errors(name: str) -> Iterator[None]:
    """Convert the exceptions of the workbook libraries to `InputError`."""
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except PasswordError:
        raise InputError(f"“{name}” has a password. Save a copy without one.", "data") from None
    except BaseException as error:  # a Rust panic in calamine does not derive from Exception
        raise InputError(
            f"“{name}” is corrupt, or is not a workbook. Save it again as xlsx or CSV.", "data"
        ) from error
