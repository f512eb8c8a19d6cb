"""A class's names, and the file name that each of them is given."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gdexplorer.data.read import read_file_text, read_sheet_cells
from gdexplorer.errors import InputError

MAX_STUDENTS = 2000
_MAX_NAME_LENGTH = 200
_MAX_STEM_BYTES = 120
_MAX_TITLE_ROWS = 10
_HEADING = re.compile(
    r"((student|full|first|last|given|family|user|display|vor|nach) ?)?(names?|id|number|no)"
    r"|students?|pupils?|participants?|surname|login|netid|e-?mail( address)?|nom|nombre|nome|naam"
)
_SEPARATOR_DIRECTIVE = re.compile(r"\A\"?sep=(.)\"?[,;\t]*\r?\n")
_FORBIDDEN = re.compile(r'[<>:"/\\|?*]')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\..*)?", re.I)


class Student(NamedTuple):
    """A name as the roster has it, and the name of that student's files without a suffix."""

    name: str
    stem: str


def read_roster(path: Path) -> list[str]:
    """Return the names in the first column of a text file or a workbook, without its heading."""
    rows = read_cells(path)
    headings = (index for index, row in enumerate(rows[:_MAX_TITLE_ROWS]) if _is_heading(row))
    return _clean_names([row[0] for row in rows[next(headings, -1) + 1 :]], f"“{path.name}”")


def parse_roster(text: str) -> list[str]:
    """Return the names in typed or pasted text: a line each, up to any tab."""
    lines = [line.split("\t") for line in text.splitlines() if line.strip()]
    has_heading = bool(lines) and _is_heading(lines[0])
    return _clean_names([cells[0] for cells in lines[has_heading:]], "The roster")


def read_cells(path: Path) -> list[list[str]]:
    """Return the rows that are not blank, as text.

    The table reader would not do: it splits at spaces, and reads 007 as a number.
    """
    text = read_file_text(path)
    try:
        rows = read_sheet_cells(path) if text is None else _split_rows(text)
    except csv.Error as error:
        raise InputError(f"“{path.name}” could not be read as CSV: {error}.", "roster") from None
    rows = [row for row in rows if any(cell.strip() for cell in row)]
    while rows and not any(row[0].strip() for row in rows):  # the table begins in column B
        rows = [row[1:] or [""] for row in rows]
    return rows


def name_students(names: Sequence[str]) -> list[Student]:
    """Give each name a stem that is valid, and unlike the others, on every common file system."""
    students, used = [], set()
    for name in names:
        base = stem = make_safe_stem(name)
        number = 1
        while fold_file_name(stem) in used:
            number += 1
            stem = f"{base} ({number})"
        used.add(fold_file_name(stem))
        students.append(Student(name, stem))
    return students


def make_safe_stem(name: str) -> str:
    """Return `name` as one visible path component that is not a Windows device."""
    visible = "".join(c for c in unicodedata.normalize("NFC", name) if c.isprintable())
    stem = _FORBIDDEN.sub("_", visible).encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
    # A leading dot hides a file, a dash makes an option, and the others make a cell a formula.
    stem = re.sub(r"^[-.~=+@' ]+|[. ]+$", lambda match: "_" * bool(match[0].strip()), stem) or "_"
    return f"_{stem}" if _WINDOWS_DEVICE.fullmatch(stem) else stem


def fold_file_name(name: str) -> str:
    """Return a key that is equal for names which some file system takes for the same."""
    return unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", name).upper().casefold())


def _split_rows(text: str) -> list[list[str]]:
    text = text.removeprefix("\ufeff")
    if directive := _SEPARATOR_DIRECTIVE.match(text):
        separator, text = directive[1], text[directive.end() :]
    else:
        lines = [line for line in re.sub(r'"[^"]*"', "_", text).splitlines() if line.strip()]
        # Under a heading with no comma there is one column, and a comma is part of a name.
        is_one_column = bool(lines) and _is_heading(lines[:1])
        common = (each for each in "\t;," if 2 * sum(each in line for line in lines) > len(lines))
        separator = "\t" if is_one_column else next(common, "\t")
    return list(csv.reader(io.StringIO(text, newline=None), delimiter=separator, strict=False))


def _is_heading(row: Sequence[str]) -> bool:
    return any(
        _HEADING.fullmatch(re.sub(r"[\s_.:#]+", " ", cell).strip().casefold()) for cell in row
    )


def _clean_names(cells: Sequence[str], source: str) -> list[str]:
    names = [name for cell in cells if (name := " ".join(cell.split()))]
    if not names:
        raise InputError(
            f"{source} has no names. Put one on each line, in the first column.", "roster"
        )
    if len(names) > MAX_STUDENTS:
        raise InputError(
            f"{source} has {len(names):,} names: the limit is {MAX_STUDENTS:,}.", "roster"
        )
    if invalid := [name for name in names if len(name) > _MAX_NAME_LENGTH or "\0" in name]:
        raise InputError(f"{source} is not a list of names: it has “{invalid[0][:40]}…”.", "roster")
    return names
