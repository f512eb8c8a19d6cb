"""Grading of a class's submissions, each against its own student's variant."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken
from gdexplorer.errors import InputError
from gdexplorer.homework.assignment import Assignment
from gdexplorer.homework.assignments.directory import (
    KEY_NAME,
    SHEET_SUFFIX,
    get_scene_path,
    read_students,
)
from gdexplorer.homework.assignments.matching import StudentMatcher
from gdexplorer.homework.assignments.roster import Student
from gdexplorer.homework.gradebook import is_gradebook
from gdexplorer.homework.result import CheckResult, make_unreadable_result
from gdexplorer.homework.submissions import Grade, Status, get_relative_names, grade_file
from gdexplorer.scene.file import SUFFIX, load_scene
from gdexplorer.scene.plan import make_plan

_MISSING = "No file has this student's name."
_UNMATCHED = "Its name matches no student. Rename it after the student's sheet."


def grade_assignment(
    directory: Path, files: Sequence[Path], token: CancellationToken = NEVER_CANCELLED
) -> Iterator[Grade]:
    """Yield a grade for each file and each missing student in roster order, then unmatched files.

    Raises
    ------
    InputError
        If `directory` holds no assignment.
    """
    students = read_students(directory)
    files = [file for file in files if not (_is_handout(directory, file) or is_gradebook(file))]
    matcher, name_counts = StudentMatcher(students), Counter(each.name for each in students)
    submissions: dict[Student, list[tuple[str, Path]]] = {student: [] for student in students}
    unmatched = []
    for name, file in zip(get_relative_names(files), files, strict=True):
        matches = matcher.find_students(name)
        if not matches and len(files) == 1:  # its relative name has lost its directory
            matches = matcher.find_students(f"{file.absolute().parent.name}/{name}")
        if len(matches) == 1:
            submissions[matches[0]].append((name, file))
            continue
        candidates = " and ".join(f"“{student.stem}”" for student in matches)
        reason = f"Its name matches {candidates}. Rename it after one." if matches else _UNMATCHED
        unmatched.append(
            Grade(name, make_unreadable_result(reason), file, absence=Status.UNMATCHED)
        )
    for index, (student, own_files) in enumerate(submissions.items()):
        token.report_progress(index / len(students))
        label = student.name if name_counts[student.name] == 1 else student.stem
        scene_path = get_scene_path(directory, student)
        if not own_files:
            result = make_unreadable_result(_MISSING)
            yield Grade("", result, None, label, scene_path, Status.MISSING)
        for name, file in own_files:
            result = _grade_against_scene(scene_path, file, token)
            if len(own_files) > 1:
                note = f"This student has {len(own_files)} files."
                result = replace(result, explanation=f"{result.explanation} {note}")
            yield Grade(name, result, file, label, scene_path)
    yield from unmatched


def _grade_against_scene(scene_path: Path, file: Path, token: CancellationToken) -> CheckResult:
    try:
        assignment = Assignment.from_plan(make_plan(load_scene(scene_path)), 0, token)
    except InputError as error:
        return make_unreadable_result(f"The student's variant could not be opened. {error}")
    # A path would keep the variant's data in memory, for every student.
    return replace(grade_file(assignment, file), make_path=None)


def _is_handout(directory: Path, file: Path) -> bool:
    """Return whether `file` is one of the assignment's own, as when submissions are kept there."""
    is_inside = os.path.realpath(file.parent) == os.path.realpath(directory)
    return is_inside and (file.name == KEY_NAME or file.suffix in (SUFFIX, SHEET_SUFFIX))
