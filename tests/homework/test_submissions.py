"""Iterates as people save them. Each layout is tried on a right run and on a wrong one."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from gdexplorer.errors import InputError
from gdexplorer.export.iterates import write_iterates
from gdexplorer.homework import submissions
from gdexplorer.homework.submissions import (
    AnswerKind,
    collect_files,
    grade_files,
    grade_text,
    summarize_grades,
)
from gdexplorer.scene.plan import make_plan
from gdexplorer.scene.scene import Scene
from tests.homework.students import format_table, make_exercise

EXERCISE = make_exercise("tilted", 3)


def make_line_writer(line, above="", below="", first=0):
    def write(path):
        rows = (
            line.format(i=i + first, x=x, y=y, loss=12.5 - 0.7 * i, point=np.array([x, y]))
            for i, (x, y) in enumerate(path.tolist())
        )
        return above + "\n".join(rows) + "\n" + below

    return write


def with_decimal_commas(write):
    return lambda path: write(path).replace(".", ",")


WRITERS = {
    "bare": make_line_writer("{x},{y}"),
    "savetxt": make_line_writer("{x:.18e} {y:.18e}", "# x y\n"),
    "counter and loss": make_line_writer("{i},{x},{y},{loss}", "iteration,x,y,loss\n"),
    "counted from 1, no header": make_line_writer("{i},{x},{y},{loss}", first=1),
    "loss first, no header": make_line_writer("{loss}\t{x}\t{y}"),
    "names out of order": make_line_writer("{y},{x}", "y,x\n"),
    "a title and other names": make_line_writer("{i},{x},{y},{loss}", "Ada, 2027\n\nn,a,b,cost\n"),
    "an empty column": make_line_writer("{x},,{y}"),
    "semicolons": with_decimal_commas(make_line_writer("{i};{x:.4f};{y:.4f}", "k;x;y\n")),
    "tabs": with_decimal_commas(make_line_writer("{x:.5f}\t{y:.5f}")),
    "pandas": make_line_writer("{i},{x},{y}", ",0,1\n"),
    "markdown": make_line_writer("| {i} | {x:.4f} | {y:.4f} |", "| n | x | y |\n|---|---|---|\n"),
    "an array in a cell": make_line_writer("{i},{point},{loss}", "i,x,loss\n"),
    "log": make_line_writer("Epoch {i}/8: loss = {loss:.3f}, y = {y:.4f}, x = {x:.4f}"),
    "log of arrays": make_line_writer(
        "step {i}: {point}", "Sheet 2, lr = 0.01, 8 steps\n", "Took 0.1 s"
    ),
    "log with a summary": make_line_writer(
        "x={x} y={y}", "lr = 0.01, n = 8\n", "Best: x=2.1 y=-0.8"
    ),
    "log with decimal commas": with_decimal_commas(
        make_line_writer("Schritt {i}: x = {x}; y = {y}")
    ),
    "subscripts": make_line_writer("x_{i} = ({x:.4f}, {y:.4f})"),
    "tensors": make_line_writer("tensor([{x:.4f}, {y:.4f}], requires_grad=True)"),
    "printed array": str,
    "named array": lambda path: f"path = {path!r}",
    "list of arrays": lambda path: str(list(path)),
    "list of NumPy numbers": lambda path: str([list(row) for row in path]),
    "list of tuples": lambda path: str(list(map(tuple, path.tolist()))),
    "json": lambda path: json.dumps(path.tolist(), indent=2),
    "transposed": lambda path: format_table(path.T),
    "printed transposed": lambda path: str(path.T),
    "without the start": lambda path: format_table(path[1:]),
    "every other step": lambda path: format_table(np.column_stack([range(len(path)), path])[::2]),
}


def grade_file(file):
    return next(grade_files(EXERCISE.assignment, [file])).result


@pytest.mark.parametrize("layout", WRITERS)
def test_grade_iterates_each_layout_is_read_from_file_and_text(layout, tmp_path):
    for mistakes_made in ([], ["sign"]):
        text, file = (
            WRITERS[layout](EXERCISE.compute_iterates(*mistakes_made)),
            tmp_path / "run.txt",
        )
        file.write_text(text, "utf-8")
        for result in (
            grade_file(file),
            grade_text(EXERCISE.assignment, AnswerKind.ITERATES, text),
        ):
            assert result.mistakes == mistakes_made, result
            assert "was set" not in result.explanation


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("layout", ["log", "semicolons"])
def test_grade_files_windows_encoding_is_read(layout, encoding, tmp_path):
    text = "Übung\n" + WRITERS[layout](EXERCISE.compute_iterates())
    (tmp_path / "run.txt").write_text(text, encoding, newline="\r\n")
    assert grade_file(tmp_path / "run.txt").correct


def test_grade_files_workbook_is_read(tmp_path):
    book = openpyxl.Workbook()
    for row in [["My descent"], [], ["x", "y"], *EXERCISE.compute_iterates("swapped").tolist()]:
        book.active.append(row)
    book.save(tmp_path / "run.xlsx")
    assert grade_file(tmp_path / "run.xlsx").mistakes == ["swapped"]


def test_grade_files_exported_race_uses_assigned_run(tmp_path):
    scene = Scene(
        EXERCISE.problem.text, start=tuple(EXERCISE.start), iterations=EXERCISE.iterations
    )
    plan = make_plan(scene.with_options(optimizer=["adam", "gd"], step_size=EXERCISE.step_size))
    write_iterates(tmp_path / "run.csv", plan)
    assert grade_file(tmp_path / "run.csv").correct


@pytest.mark.parametrize(
    "write", [str, lambda values: format_table(values[:, None])], ids=["row", "column"]
)
def test_grade_iterates_one_variable_row_or_column_is_read(write):
    exercise = make_exercise("quartic", 0)
    text = write(exercise.compute_iterates("sign").ravel())
    assert grade_text(exercise.assignment, AnswerKind.ITERATES, text).mistakes == ["sign"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("2.26,-2.61", "only the start"),
        ("iteration,loss\n0,12.5\n1,11.8", "a column of numbers for each variable (x, y)"),
        ("x,y\n2.26,low\n2.25,high", "“y” holds text"),
        ("2.26,-2.61\n2.25,\n2.24,-1.93", "Row 2 of the numbers has no value for y"),
        ("2.26,-2.61\n2.25,-2..24\n2.24,-1.93", "On line 2, “-2..24”"),
        (np.array2string(EXERCISE.compute_iterates(), threshold=5), "“...” in place of some rows"),
        ("x = np.array([1.0, 2.0])\nrate = 0.01\nsteps = 10", "a column of numbers"),
        ("%PDF-1.7", "no table"),
    ],
    ids=lambda text: text[:20],
)
def test_grade_files_unreadable_names_the_cause(text, message, tmp_path):
    (tmp_path / "run.csv").write_text(text)
    result = grade_file(tmp_path / "run.csv")
    assert not result.is_readable and not result.correct
    assert message in result.explanation


def test_grade_files_directory_gives_a_grade_per_file(tmp_path):
    contents = {
        "ada/run.csv": format_table(EXERCISE.compute_iterates()).encode(),
        "ben/run.csv": np.random.RandomState(0).bytes(500),
        "cy/run.csv": format_table(EXERCISE.compute_iterates("sign")).encode(),
        "cy/.DS_Store": b"",
    }
    for name, content in contents.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    grades = list(
        grade_files(EXERCISE.assignment, collect_files([tmp_path, tmp_path / "gone.csv"]))
    )
    assert [(grade.name, grade.result.headline) for grade in grades] == [
        ("ada/run.csv", "Correct"),
        ("ben/run.csv", "Could not be checked"),
        ("cy/run.csv", "Mistake: sign"),
        ("gone.csv", "Could not be checked"),
    ]
    assert summarize_grades(grades) == "1 of 4 correct, 2 not checked"


def test_collect_files_none_or_too_many_raises_input_error(tmp_path):
    with pytest.raises(InputError, match="no files"):
        collect_files([tmp_path])
    with pytest.raises(InputError, match="limit of 10,000"):
        collect_files([Path(f"{number}.csv") for number in range(submissions.MAX_FILES + 1)])
