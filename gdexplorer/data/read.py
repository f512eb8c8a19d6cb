"""Entry points that read a table from a file or from pasted text."""

import codecs
import locale
import os
from dataclasses import replace
from pathlib import Path

from gdexplorer.data.limits import MAX_BYTES, check_byte_count
from gdexplorer.data.options import DEFAULT_OPTIONS, ReadOptions, TableFormatError
from gdexplorer.data.parsing.assemble import assemble_table
from gdexplorer.data.parsing.text import split_text
from gdexplorer.data.table import Table
from gdexplorer.errors import InputError

PASTED_TABLE_NAME = "Pasted table"
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # ZIP (xlsx, ods) and OLE (xls)
_DOCUMENT_SIGNATURES = ("<?xml", "<!", "<html", "%PDF")


def read_table(path: str | os.PathLike[str], options: ReadOptions = DEFAULT_OPTIONS) -> Table:
    """Read a text file or a workbook. The content decides which it is, not the file name.

    Raises
    ------
    TableFormatError
        If the table is ambiguous or malformed, and other `options` may resolve that.
    InputError
        If the file is missing, too large or not a table.
    """
    path = Path(path)
    content = _read_bytes(path)
    if content.startswith(_WORKBOOK_SIGNATURES):
        # Imported here to keep start-up fast.
        from gdexplorer.data.parsing.workbook import read_workbook

        return read_workbook(content, path.name, options)
    text, encoding = _decode_text(content, path.name, options.encoding)
    del content  # up to 200 MB
    table = read_text(text, path.name, options)
    if encoding.startswith("utf") or text.isascii():
        return table
    hint = "" if options.encoding else " If letters look wrong, set the encoding (--encoding)."
    return replace(table, notes=(f"The file was decoded as {encoding}.{hint}", *table.notes))


def read_text(
    text: str, name: str = PASTED_TABLE_NAME, options: ReadOptions = DEFAULT_OPTIONS
) -> Table:
    """Read a table from `text`, and call it `name`. Raises the same errors as `read_table`."""
    check_byte_count(len(text))
    prefix = text[:2000]
    if prefix.count("\0") > len(prefix) / 4 or prefix.lstrip().startswith(_DOCUMENT_SIGNATURES):
        raise InputError(
            f"“{name}” holds no table that can be read. Save it as CSV (UTF-8), xlsx or ods.",
            "data",
        )
    rows, dialect = split_text(text.removeprefix("\ufeff"), options)
    return assemble_table(rows, dialect, name, options)


def read_file_text(path: Path) -> str | None:
    """Return the text of a file, decoded as `read_table` decodes it, or None for a workbook."""
    content = _read_bytes(path)
    is_workbook = content.startswith(_WORKBOOK_SIGNATURES)
    return None if is_workbook else _decode_text(content, path.name, None)[0]


def read_sheet_cells(path: Path) -> list[list[str]]:
    """Return the cells of a workbook's first sheet as text, with no header or types inferred."""
    # Imported here to keep start-up fast.
    from gdexplorer.data.parsing.workbook import read_first_sheet

    return read_first_sheet(_read_bytes(path), path.name)


def _read_bytes(path: Path) -> bytes:
    try:
        if path.is_dir():
            raise InputError(f"“{path}” is a directory. Choose a file in it.", "data")
        check_byte_count(path.stat().st_size)
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)  # stat() reports no size for a pipe
    except FileNotFoundError:
        raise InputError(f"There is no file “{path}”.", "data") from None
    except OSError as error:
        raise InputError(f"“{path}” could not be opened: {error.strerror}.", "data") from None
    check_byte_count(len(content))
    return content


def _decode_text(content: bytes, name: str, encoding: str | None) -> tuple[str, str]:
    """Return the text and the name of its encoding."""
    from charset_normalizer import from_bytes  # imported here to keep start-up fast

    encodings = [encoding] if encoding else ["utf-8", "utf-16", _get_system_code_page()]
    # The library scores text as prose, and a table scores as noise. These arguments disable the
    # scoring, so that the result is the first encoding that decodes every byte.
    match = from_bytes(
        content,
        cp_isolation=encodings,
        steps=1,
        chunk_size=1,
        threshold=100,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise TableFormatError(
            f"“{name}” holds no table that can be read as {' or '.join(encodings)} text.",
            "Name its encoding with --encoding, or save it as CSV (UTF-8), xlsx or ods.",
        )
    return str(match), match.encoding


def _get_system_code_page() -> str:
    """Return the locale's legacy encoding, or Windows-1252 if the locale has none."""
    encoding = codecs.lookup(locale.getencoding()).name
    return "cp1252" if encoding in ("utf-8", "ascii") else encoding
