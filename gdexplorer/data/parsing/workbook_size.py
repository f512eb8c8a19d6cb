"""Size checks for a zipped workbook, made before it is opened.

calamine allocates every cell up to the farthest one, so a small file could exhaust memory.
"""

import io
import re
import zipfile
from typing import IO
from xml.parsers import expat

from gdexplorer.data.limits import check_byte_count, check_shape
from gdexplorer.errors import InputError

MAX_SHEET_CELLS = 20_000_000
_BLOCK_BYTES = 256 * 1024
_CELL_TAG = re.compile(rb"<(?:\w+:)?c[\s>/]")
_STANDARD_CELL_TAG = re.compile(rb'<c r="([A-Z]{1,3})([0-9]{1,7})"(?: [st]="\w+")*+(?:>|(?= ?/>))')


def check_zipped_workbook(content: bytes) -> None:
    """Raise `InputError` unless `content` is an xlsx or ods file within the size limits."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = archive.infolist()
        check_byte_count(sum(member.file_size for member in members))
        if not {"xl/workbook.xml", "content.xml"} & set(archive.namelist()):
            raise InputError("This archive is not an xlsx or ods workbook. Extract it.", "data")
        for member in members:
            with archive.open(member) as stream:
                is_small = _is_certainly_small(stream)  # a full read also verifies `file_size`
            if not is_small or member.filename == "content.xml":
                with archive.open(member) as stream:
                    _ExtentChecker().check_stream(stream)


def _is_certainly_small(stream: IO[bytes]) -> bool:
    """Bound a sheet's extent without parsing XML. False if any cell tag is nonstandard."""
    row_count = column_count = 0
    is_sheet, is_standard, remainder = False, True, b""
    while block := stream.read(_BLOCK_BYTES):
        block = remainder + block
        last_tag = block.rfind(b"<", -200)
        block, remainder = (block[:last_tag], block[last_tag:]) if last_tag >= 0 else (block, b"")
        is_sheet |= b"sheetData" in block
        addresses = _STANDARD_CELL_TAG.findall(block)
        is_standard &= len(addresses) == len(_CELL_TAG.findall(block))
        if addresses:
            letters, numbers = map(set, zip(*addresses, strict=True))
            column_count = max(column_count, *(_parse_column_letters(s.decode()) for s in letters))
            row_count = max(row_count, *map(int, numbers))
    return not is_sheet or (is_standard and row_count * column_count <= MAX_SHEET_CELLS)


def _parse_column_letters(letters: str) -> int:
    number = 0
    for letter in letters.upper():
        number = 26 * number + ord(letter) - ord("A") + 1
    return number


class _ExtentChecker:
    """Tracks the farthest cell with a value in xlsx or ods XML. Style-only cells do not count."""

    def __init__(self) -> None:
        self._row = self._column = 0
        self._row_count = self._column_count = 0
        self._previous_cell_count = 0  # calamine loads all sheets of an ods file at once

    def check_stream(self, stream: IO[bytes]) -> None:
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._handle_start_tag
        while block := stream.read(_BLOCK_BYTES):
            parser.Parse(block)

    def _handle_start_tag(self, tag: str, attributes: dict[str, str]) -> None:
        match tag.rpartition(":")[2]:
            case "table":
                self._previous_cell_count += self._row_count * self._column_count
                self._row = self._row_count = self._column_count = 0
            case "table-row":
                self._row += abs(int(attributes.get("table:number-rows-repeated", 1)))
                self._column = 0
            case "table-cell" | "covered-table-cell":
                self._column += abs(int(attributes.get("table:number-columns-repeated", 1)))
                if any(name.startswith("office:") for name in attributes):
                    self._include_current_cell()
            case "row":
                self._row, self._column = int(attributes.get("r", self._row + 1)), 0
            case "c":
                if address := re.fullmatch(r"([A-Za-z]+)([0-9]+)", attributes.get("r", "")):
                    self._column, self._row = _parse_column_letters(address[1][:9]), int(address[2])
                else:
                    self._column += 1
            case "v" | "is" | "p":
                self._include_current_cell()

    def _include_current_cell(self) -> None:
        rows = self._row_count = max(self._row_count, self._row)
        columns = self._column_count = max(self._column_count, self._column)
        if self._previous_cell_count + rows * columns > MAX_SHEET_CELLS:
            raise InputError(
                f"A sheet extends to row {rows:,} and column {columns:,}, past the limit of "
                "20 million cells. Delete any distant cells, or save the table as CSV.",
                "data",
            )
        check_shape(rows, columns)
