"""Export of a class's grades as CSV, in which a user's text stays text."""

import csv
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from gdexplorer.atomic_file import write_atomically
from gdexplorer.errors import InputError
from gdexplorer.homework.submissions import Grade, Status

_COLUMNS = ("file", "result", "mistakes", "first_wrong_step", "explanation", "score")
_ENCODING = "utf-8-sig"  # Excel needs the byte-order mark to read UTF-8


def write_gradebook(path: Path, grades: Sequence[Grade]) -> None:
    """Write a row for each grade, beginning with its student if the grades are an assignment's.

    Raises
    ------
    InputError
        If `path` is one of the submissions or of the assignment's files, or cannot be written.
    """
    scene_paths = [grade.scene_path for grade in grades if grade.scene_path]
    inputs = [grade.file for grade in grades if grade.file] + scene_paths
    inputs += [each.with_name("key.csv") for each in scene_paths[:1]]
    if os.path.realpath(path) in map(os.path.realpath, inputs) and not is_gradebook(path):
        raise InputError(f"“{path.name}” is one of the class's files. Choose another name.")
    rows: list[list[object]] = [["student", *_COLUMNS]]
    for grade in grades:
        result = grade.result
        mistakes = " ".join(result.mistakes) if result.is_readable else ""
        score = None if grade.status is Status.UNMATCHED else round(result.score, 4)
        rows.append([grade.student, grade.name, grade.status, mistakes, result.first_wrong_step])
        rows[-1] += [result.explanation, score]
    write_csv(path, (row[not scene_paths :] for row in rows))


def is_gradebook(path: Path) -> bool:
    """Return whether `path` is an earlier export, which may be replaced."""
    try:
        with path.open(encoding=_ENCODING, errors="replace") as file:
            heading = file.readline(200).replace('"', "").removeprefix("student,")
    except OSError:
        return False
    return heading.startswith(",".join(_COLUMNS[:-1]))


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    """Write `rows` atomically, so that no text is read by a spreadsheet as a formula."""
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding=_ENCODING, errors="replace", newline="") as file,
    ):
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        for row in rows:
            writer.writerow([_escape_cell(each) if isinstance(each, str) else each for each in row])


def unescape_cell(text: str) -> str:
    """Return the text that `write_csv` was given."""
    return text[1:] if text == _escape_cell(text[1:]) else text


def _escape_cell(text: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet would read as a formula, number or date."""
    is_safe = text.lstrip()[:1] not in "=+-@" and any(c.isalpha() and c not in "eE" for c in text)
    return text if is_safe or not text else f"'{text}"
