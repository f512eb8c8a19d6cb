import datetime
import zipfile

import openpyxl
import pytest

from gdexplorer.data.options import ReadOptions
from gdexplorer.data.read import read_table
from gdexplorer.data.selection import select_columns
from gdexplorer.errors import InputError


def write_xlsx(tmp_path, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


def write_ods(tmp_path, rows):
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {namespaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="One">{rows}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return tmp_path / "book.ods"


def format_ods_row(value, rows=1, columns=2):
    content = "" if value is None else f' office:value-type="float" office:value="{value}"'
    return (
        f'<table:table-row table:number-rows-repeated="{rows}">'
        f'<table:table-cell table:number-columns-repeated="{columns}"{content}/></table:table-row>'
    )


def test_read_table_workbook_selects_sheet_with_table(tmp_path):
    path = write_xlsx(
        tmp_path,
        Blank=[],
        About=[["Read me"], ["Made by Ann"]],
        Data=[["x", "y"], [1, 0.1], [2, 1 / 8]],
        More=[["u", "v"], [5, 6]],
    )
    table = read_table(path)
    assert (table.sheet, table.sheets) == ("Data", ("Blank", "About", "Data", "More"))
    assert table.get_column("y").get_cells() == [0.1, 0.125]
    assert read_table(path, ReadOptions(sheet="more")).column_names == ("u", "v")
    with pytest.raises(InputError, match="Data"):
        read_table(path, ReadOptions(sheet="Date"))
    with pytest.raises(InputError, match="empty"):
        read_table(path, ReadOptions(sheet="Blank"))


def test_read_table_workbook_uses_sheet_row_and_column_numbers(tmp_path):
    rows = [[], [None, "Survey"], [], [None, "x", "y"], [None, 1, 2], [None, 3, "oops"]]
    table = read_table(write_xlsx(tmp_path, Data=[*rows, [None, 5, 6], [None, "Total", 8]]))
    assert table.get_column(2).get_cells() == [1, 3, 5]
    with pytest.raises(InputError, match="row 6, “oops”"):
        select_columns(table)


def test_read_table_workbook_converts_each_cell_type(tmp_path):
    day = datetime.date(2024, 3, 1)
    rows = [["day", "x", "typed", "won"], [day, 1.234, "1,5", True], [day, 2.345, "2,5", False]]
    table = read_table(write_xlsx(tmp_path, Data=[*rows, [day, "#DIV/0!", "3", True]]))
    selection = select_columns(table)
    assert (selection.x.tolist(), selection.y.tolist()) == ([[1.234, 1.5], [2.345, 2.5]], [1, 0])
    assert selection.dropped_row_count == 1


def test_read_table_ods_ignores_empty_trailing_rows(tmp_path):
    path = write_ods(
        tmp_path,
        format_ods_row(1.5) + format_ods_row(2, rows=2) + format_ods_row(None, 1_048_000, 1024),
    )
    assert read_table(path).get_column(2).get_cells() == [1.5, 2, 2]


def test_read_table_workbook_ignores_embedded_image(tmp_path):
    path = write_xlsx(tmp_path, Data=[[1, 2]])
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("xl/media/image1.png", b"\x89PNG <c \xff" + bytes(300))
    assert read_table(path).row_count == 1


def test_read_table_workbook_with_distant_cell_raises_error(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1048576"] = 1
    workbook.save(tmp_path / "far.xlsx")
    for path in (tmp_path / "far.xlsx", write_ods(tmp_path, format_ods_row(1, 1_000_000, 1000))):
        with pytest.raises(InputError, match="20 million cells"):
            read_table(path)


def test_read_table_workbook_unpacking_past_limit_raises_error(tmp_path, monkeypatch):
    path = write_xlsx(tmp_path, Data=[[1, 2]] * 2000)
    monkeypatch.setattr("gdexplorer.data.limits.MAX_BYTES", 2 * path.stat().st_size)
    with pytest.raises(InputError, match="limit"):
        read_table(path)


def test_read_table_corrupt_workbook_raises_error(tmp_path):
    path = write_xlsx(tmp_path, Data=[[1, 2]])
    for content in (path.read_bytes()[:900], b"\xd0\xcf\x11\xe0" + bytes(600)):
        path.write_bytes(content)
        with pytest.raises(InputError, match="corrupt"):
            read_table(path)
