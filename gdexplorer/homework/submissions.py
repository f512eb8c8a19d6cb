"""The entry points for the window and the command: grading typed text, or a class's files."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import islice
from pathlib import Path

from gdexplorer.errors import InputError
from gdexplorer.homework.assignment import Assignment
from gdexplorer.homework.gradient import check_gradient
from gdexplorer.homework.gradient_formula import parse_gradient_candidates
from gdexplorer.homework.iterate_table import parse_iterate_text, read_iterate_file
from gdexplorer.homework.iterates import check_final_point, check_iterate_table
from gdexplorer.homework.result import CheckResult, make_unreadable_result

MAX_FILES = 10_000
_IGNORED_PREFIXES = (".", "~$", "__MACOSX", "Thumbs.db", "desktop.ini")


class AnswerKind(StrEnum):
    """What a typed answer holds. The values name its result in the command's output."""

    GRADIENT = "gradient"
    FINAL_POINT = "final"
    ITERATES = "iterates"


class Status(StrEnum):
    """The state of a row of grades. The values are those of the gradebook's `result` column."""

    CORRECT = "correct"
    WRONG = "wrong"
    NOT_CHECKED = "not checked"
    MISSING = "missing"
    UNMATCHED = "unmatched"


@dataclass(frozen=True)
class Grade:
    """A result, with the name of the file or answer that it is for.

    Attributes
    ----------
    student, scene_path
        In an assignment, the student whom the file matches, and their variant.
    absence
        MISSING for a student with no file, or UNMATCHED for a file with no student.
    """

    name: str
    result: CheckResult
    file: Path | None = None
    student: str = ""
    scene_path: Path | None = None
    absence: Status | None = None

    @property
    def status(self) -> Status:
        """Whether the work is right, wrong, unreadable or absent."""
        if not self.result.is_readable:
            return self.absence or Status.NOT_CHECKED
        return Status.CORRECT if self.result.correct else Status.WRONG


def grade_text(assignment: Assignment, kind: AnswerKind, text: str) -> CheckResult:
    """Grade a typed or pasted answer, or raise InputError if it cannot be parsed."""
    match kind:
        case AnswerKind.GRADIENT:
            return check_gradient(assignment, parse_gradient_candidates(text, assignment.problem))
        case AnswerKind.FINAL_POINT:
            return check_final_point(assignment, text)
        case AnswerKind.ITERATES:
            return check_iterate_table(assignment, parse_iterate_text(assignment, text))


def collect_files(paths: Sequence[Path]) -> list[Path]:
    """Return the distinct files of `paths`, with each directory expanded to its visible files."""
    # Unlike Path.is_dir, os.path.isdir never raises, so an invalid path gets a grade of its own.
    expanded = (_walk_files(path) if os.path.isdir(path) else [path] for path in paths)  # noqa: PTH112
    files = list(islice((file for each in expanded for file in each), MAX_FILES + 1))
    if len(files) > MAX_FILES:
        raise InputError(f"That is more than the limit of {MAX_FILES:,} files.", "iterates")
    if not files:
        raise InputError(f"There are no files in “{paths[0]}”.", "iterates")
    return list(dict.fromkeys(files))


def grade_files(assignment: Assignment, files: Sequence[Path]) -> Iterator[Grade]:
    """Yield a grade for each file of iterates, including those that cannot be read."""
    for name, file in zip(get_relative_names(files), files, strict=True):
        yield Grade(name, grade_file(assignment, file), file)


def grade_file(assignment: Assignment, file: Path) -> CheckResult:
    """Grade a file of iterates. The result says so if it cannot be read."""
    try:
        return check_iterate_table(assignment, read_iterate_file(assignment, file))
    except InputError as error:
        return make_unreadable_result(str(error))


def summarize_grades(grades: Sequence[Grade]) -> str:
    """Return a count such as "12 of 30 correct, 1 not checked, 2 missing"."""
    counts = Counter(grade.status for grade in grades)
    others = (Status.NOT_CHECKED, Status.MISSING, Status.UNMATCHED)
    suffix = "".join(f", {counts[status]:,} {status}" for status in others if counts[status])
    return (
        f"{counts[Status.CORRECT]:,} of {len(grades) - counts[Status.UNMATCHED]:,} correct{suffix}"
    )


def _walk_files(directory: Path) -> Iterator[Path]:
    for parent, subdirectories, names in os.walk(directory):
        subdirectories[:] = sorted(n for n in subdirectories if not n.startswith(_IGNORED_PREFIXES))
        files = (Path(parent, n) for n in sorted(names) if not n.startswith(_IGNORED_PREFIXES))
        yield from filter(os.path.isfile, files)


def get_relative_names(files: Sequence[Path]) -> list[str]:
    """Return each path from the common directory, since each student may have a subdirectory."""
    parts = [file.absolute().parts for file in files]
    common_length = len(os.path.commonprefix([each[:-1] for each in parts]))  # noqa: RUF071
    return ["/".join(each[common_length:]) for each in parts]
