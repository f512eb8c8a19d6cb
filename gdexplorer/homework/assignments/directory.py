"""The files of an assignment: a sheet and a scene for each student, and the key."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from gdexplorer.atomic_file import write_atomically
from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken
from gdexplorer.errors import InputError
from gdexplorer.homework.assignments.roster import (
    Student,
    fold_file_name,
    make_safe_stem,
    name_students,
    read_cells,
)
from gdexplorer.homework.assignments.variants import Variant, generate_variants
from gdexplorer.homework.gradebook import unescape_cell, write_csv
from gdexplorer.scene.file import SUFFIX, load_scene, save_scene
from gdexplorer.scene.plan import make_plan
from gdexplorer.scene.scene import Scene

KEY_NAME, SHEET_SUFFIX = "key.csv", ".pdf"
_KEY_COLUMNS = ("student", "scene", "outcome", "steps", "loss")
_MAX_KEY_VARIABLES = 100

SheetRenderer = Callable[[Variant, CancellationToken], bytes]


def write_assignment(
    directory: Path,
    scene: Scene,
    names: Sequence[str],
    render_sheet: SheetRenderer,
    token: CancellationToken = NEVER_CANCELLED,
) -> list[Variant]:
    """Write the variants of `scene`, from `extract_assigned_scene`, and return them.

    Nothing is written unless every student has a variant. A directory may be written again with
    more students, but a file of another assignment is never replaced.

    Raises
    ------
    InputError
        If a variant cannot be made, or if a file is in the way or cannot be written.
    """
    students, variants = name_students(names), []
    for variant in generate_variants(scene, students, token):
        variants.append(variant)
        token.report_progress(len(variants) / len(students) / 2)
    try:
        directory.mkdir(parents=True, exist_ok=True)
        _check_replaceable(directory, variants)
    except OSError as error:
        raise InputError(
            f"Could not use the directory “{directory}”: {error.strerror}.", "to"
        ) from None
    for count, variant in enumerate(variants, 1):
        sheet = render_sheet(variant, token)
        save_scene(variant.scene, get_scene_path(directory, variant.student))
        with write_atomically(directory / f"{variant.student.stem}{SHEET_SUFFIX}") as path:
            path.write_bytes(sheet)
        token.report_progress(0.5 + count / len(variants) / 2)
    _write_key(directory / KEY_NAME, make_plan(scene).problem.variables, variants)
    return variants


def describe_assignment(directory: Path, variants: Sequence[Variant]) -> str:
    """Say what `write_assignment` wrote, and which students have a name in common."""
    count = len(variants)
    summary = (
        f"Wrote a sheet and a scene for {count:,} student{'s' * (count > 1)}, and {KEY_NAME}, in "
        f"“{directory}”. Keep {KEY_NAME} to yourself: it has the answers."
    )
    students = (each.student for each in variants)
    if renamed := [f"“{stem}”" for name, stem in students if stem != make_safe_stem(name)]:
        summary += f" Names that clash were numbered: {', '.join(renamed[:10])}."
    return summary


def read_students(directory: Path) -> list[Student]:
    """Return the students of the assignment in `directory`, from its key."""
    path = directory / KEY_NAME
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file can raise)
        raise InputError(f"“{directory}” is not an assignment: it has no {KEY_NAME}.", "assignment")
    heading, *rows = read_cells(path) or [[]]
    pairs = [[unescape_cell(cell) for cell in row[:2]] for row in rows]
    is_valid = all(
        len(pair) == 2 and pair[1].endswith(SUFFIX) and not set(pair[1]) & set("/\\:")
        for pair in pairs
    )
    if tuple(heading[:2]) != _KEY_COLUMNS[:2] or not (pairs and is_valid):
        raise InputError(
            f"“{path}” is not an assignment's key. Its first columns must be student and scene, "
            "with the name of a scene file in each row.",
            "assignment",
        )
    return [Student(name, file_name.removesuffix(SUFFIX)) for name, file_name in pairs]


def get_scene_path(directory: Path, student: Student) -> Path:
    """Return the path of a student's variant."""
    return directory / f"{student.stem}{SUFFIX}"


def _check_replaceable(directory: Path, variants: Sequence[Variant]) -> None:
    """Raise InputError unless every file that would be replaced is this same assignment's."""
    existing = {fold_file_name(path.name): path for path in directory.iterdir()}

    def reject(path: Path) -> InputError:
        return InputError(
            f"“{directory}” already has a different “{path.name}”, so nothing was written. "
            "Choose an empty directory.",
            "to",
        )

    for variant in variants:
        names = [variant.student.stem + suffix for suffix in (SUFFIX, SHEET_SUFFIX)]
        paths = [existing.get(fold_file_name(name)) for name in names]
        for path in filter(None, paths):
            is_same = paths[0] and _holds_scene(paths[0], variant.scene)
            if path.is_symlink() or not is_same:
                raise reject(path)
    if key_path := existing.get(KEY_NAME):
        stems = {each.student.stem for each in variants}
        try:
            is_extended = {each.stem for each in read_students(directory)} <= stems
        except InputError:
            is_extended = False
        if key_path.is_symlink() or not is_extended:
            raise reject(key_path)


def _holds_scene(path: Path, scene: Scene) -> bool:
    try:
        return replace(load_scene(path), data=None) == replace(
            scene, data=None
        )  # tables differ by identity
    except InputError:
        return False


def _write_key(path: Path, variables: Sequence[str], variants: Sequence[Variant]) -> None:
    variables = variables[:_MAX_KEY_VARIABLES]
    heading = [
        *_KEY_COLUMNS,
        *(f"{end} {name}" for end in ("start", "final") for name in variables),
    ]
    rows = [
        [
            *(each.student.name, each.student.stem + SUFFIX, each.outcome, each.steps, each.loss),
            *(each.scene.start or ())[: len(variables)],
            *each.final_point[: len(variables)].tolist(),
        ]
        for each in variants
    ]
    write_csv(path, [heading, *rows])
