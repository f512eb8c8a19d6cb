"""The `self-test` command, which checks each part of an installed copy.

Each check imports what it tests. That keeps the start-up of the other commands fast, and reports a
missing module as the failure of one check.
"""

import io
import math
import os
import sys
from collections.abc import Callable
from contextlib import closing, redirect_stdout
from pathlib import Path

import click

import gdexplorer as gd


def _expect(condition: object, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def _check_versions(directory: Path) -> None:
    from gdexplorer import credits

    for name, version in credits.get_versions().items():
        click.echo(f"     {name} {version}")
    _expect(all(credits.read_licenses().values()), "a licence is missing")


def _check_formula(directory: Path) -> None:
    run = gd.gradient_descent("(x - 1)^2 + exp(y) - y", [4, 1], 0.1, 2000)
    _expect(
        math.dist(run.final_point, (1, 0)) < 1e-9 and run.outcome == "converged",
        f"the result was {run}",
    )
    imported = gd.diagnose("(x - 1)^2 + exp(y) - y", run.path)
    _expect(imported.outcome == "converged", f"its path alone gave {imported}")


def _check_large_stack_frame(directory: Path) -> None:
    from concurrent.futures import ThreadPoolExecutor

    import numpy as np

    from gdexplorer.jit.compiler import compile_kernel
    from gdexplorer.jit.kernel import Kernel

    length = 2**15  # 256 kB; without stack probes, Windows ends the process at once

    def emit_reversal(kernel: Kernel) -> None:
        values, copy = kernel.declare_float_array("values"), kernel.allocate_array(length)
        count = kernel.declare_int("count")
        for index in kernel.range(0, count):
            copy[index] = values[count - 1 - index]
        for index in kernel.range(0, count):
            values[index] = copy[index]

    values = np.arange(float(length))
    with ThreadPoolExecutor(1) as executor:
        executor.submit(compile_kernel(emit_reversal), values=values, count=length).result()
    _expect(values.tolist() == list(range(length))[::-1], "the kernel's result was wrong")


def _check_iris_line(directory: Path) -> None:
    from gdexplorer.scene.edits import OPENING_SCENE
    from gdexplorer.scene.plan import make_plan

    (run,) = make_plan(OPENING_SCENE).execute()
    _expect(math.dist(run.final_point, (-0.363076, 0.415755)) < 1e-6, f"the result was {run}")


def _check_network(directory: Path) -> None:
    fit = gd.Fit([0, 1, 2], [0, 1, 2], "log-loss", "network", hidden=[5, 4])
    run = gd.gradient_descent(fit, None, 0.05, 300, optimizer="adam", batch_size=2)
    _expect(run.accuracy == 1 and run.loss < 0.01, f"the loss was {run.loss}")


def _check_bundled_problems(directory: Path) -> None:
    from gdexplorer.data.datasets import DATA_SETS
    from gdexplorer.problems.landscapes import LANDSCAPES
    from gdexplorer.scene.plan import make_plan
    from gdexplorer.scene.scene import Scene

    scenes = {name: Scene(data=name) for name in DATA_SETS}
    for name, scene in (scenes | {name: Scene(function=name) for name in LANDSCAPES}).items():
        plan = make_plan(scene)
        _expect(math.isfinite(plan.problem.compute_values(plan.starts[0])), f"{name} has no value")


def _check_tables(directory: Path) -> None:
    import zipfile

    from gdexplorer.data.read import read_table

    (directory / "table.csv").write_text("Größe;Punkte\n1,5;2\n2,5;4\n", encoding="cp1252")
    with zipfile.ZipFile(directory / "table.ods", "w") as workbook:
        row = '<table:table-cell office:value-type="float" office:value="{}"/>' * 2
        rows = "".join(
            f"<table:table-row>{row.format(*values)}</table:table-row>"
            for values in ((1.5, 2), (2.5, 4))
        )
        workbook.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        workbook.writestr("META-INF/manifest.xml", "<manifest/>")
        workbook.writestr("content.xml", f'<table:table table:name="Sheet">{rows}</table:table>')
    for name in ("table.csv", "table.ods"):
        _expect(
            read_table(directory / name).get_column(1).get_cells() == [1.5, 2.5],
            f"{name} was misread",
        )


def _check_predictions(directory: Path) -> None:
    from gdexplorer.data.options import ReadOptions
    from gdexplorer.data.read import read_text
    from gdexplorer.export.predictions import write_predictions

    fit = gd.Fit({"kind": ["a", "b", "c"]}, [1.0, 2.0, 4.0])
    table = read_text("id,kind\n007,c\n", options=ReadOptions(keeps_source_cells=True))
    write_predictions(directory / "predictions.csv", gd.gradient_descent(fit), table)
    *cells, prediction = (directory / "predictions.csv").read_text("utf-8").split()[-1].split(",")
    _expect(cells == ["007", "c"] and abs(float(prediction) - 4) < 1e-6, f"it gave {prediction}")


def _check_scenes_and_lessons(directory: Path) -> None:
    from gdexplorer.lessons.file import load_lesson
    from gdexplorer.lessons.registry import get_bundled_lessons
    from gdexplorer.scene.edits import OPENING_SCENE
    from gdexplorer.scene.file import load_scene, save_scene
    from gdexplorer.scene.plan import make_plan

    save_scene(OPENING_SCENE, directory / "scene.gdscene")
    _expect(
        load_scene(directory / "scene.gdscene").runs == make_plan(OPENING_SCENE).resolved.runs,
        "a saved scene loaded with different runs",
    )
    numbers = [entry.number for entry in get_bundled_lessons().values()]
    _expect(numbers[:21] == list(range(1, 22)), "a lesson is missing")
    for entry in get_bundled_lessons().values():
        load_lesson(entry.path)


def _check_imported_path(directory: Path) -> None:
    from gdexplorer.engine.imported_path import ImportedPath
    from gdexplorer.homework.assignment import Assignment
    from gdexplorer.homework.iterate_table import read_iterate_file
    from gdexplorer.scene.comparison import add_imported_path
    from gdexplorer.scene.file import load_scene, save_scene
    from gdexplorer.scene.plan import make_plan
    from gdexplorer.scene.scene import Scene

    plan = make_plan(Scene("x^2", start=(4.0,), bounds=((1.0, None),)))
    (directory / "path.csv").write_text("step,x\n0,4\n1,3\n2,2\n")
    assignment = Assignment(plan.problem, plan.starts[0], plan.configs[0])
    points = read_iterate_file(assignment, directory / "path.csv").points
    scene = add_imported_path(plan.scene, ImportedPath.from_points("path", points))
    save_scene(scene, directory / "path.gdscene")
    losses = [run.loss for run in make_plan(load_scene(directory / "path.gdscene")).execute()]
    _expect(losses == [1, 4], f"the final losses were {losses}")


def _check_homework(directory: Path) -> None:
    result = gd.check(lambda x: x @ x, lambda x: -2 * x, initialization=[1.0, 2.0])
    _expect("sign" in result.mistakes, "a wrong sign was not detected")


def _check_helper_process(directory: Path) -> None:
    from gdexplorer.formula.typeset import render_svg
    from gdexplorer.helper_process import HelperProcess

    with closing(HelperProcess()) as helper:
        _expect(helper.call(os.getpid) != os.getpid(), "the call ran in the main process")
    _expect(b"<path" in render_svg(r"\frac{\partial f}{\partial x}"), "the formula has no glyphs")


def _check_window(directory: Path) -> None:
    from gdexplorer.gui.app.display import get_display_error

    if get_display_error():
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    os.environ["QT_LOGGING_RULES"] = "*.warning=false"  # They concern the missing desktop.
    os.environ["GDEXPLORER_HOME"] = str(directory)  # Leave the user's settings untouched.
    from gdexplorer.gui.app.smoke_test import run_smoke_test

    run_smoke_test()


def _check_exports(directory: Path) -> None:
    from gdexplorer.cli.export import export_command

    for suffix in ("csv", "py", "png", "svg", "pdf", "gif", "webp"):
        output_path = directory / f"run.{suffix}"
        export_command.main(
            ["--step-size", "0.01", "--iterations", "2", "--to", str(output_path)],
            standalone_mode=False,
        )
        _expect(output_path.stat().st_size > 100, f"the {suffix} file is empty")


def _check_authoring(directory: Path) -> None:
    from gdexplorer.gui.app.features import get_views
    from gdexplorer.gui.features.lessons.handout import render_handout_from_source
    from gdexplorer.helper_process import HelperProcess
    from gdexplorer.lessons.capture import add_page
    from gdexplorer.lessons.draft import Draft
    from gdexplorer.scene.scene import Scene

    source = add_page(Draft(), 0, Scene("x^2", iterations=2), ["landscape"]).source
    with closing(HelperProcess()) as helper:
        handout = helper.call(render_handout_from_source, source, get_views, True)
    _expect(handout.startswith(b"%PDF") and b"/Image" in handout, "the handout has no figure")


def _check_assignment(directory: Path) -> None:
    from gdexplorer.cli.assign import assign_command
    from gdexplorer.homework.assignments.grading import grade_assignment
    from gdexplorer.scene.file import load_scene

    roster, output, submission = (directory / name for name in ("roster.csv", "hw", "zoe.csv"))
    roster.write_text("Zoë\n", encoding="utf-8")
    options = ["--function", "x^2", "--step-size", "0.25", "--iterations", "2"]
    with redirect_stdout(io.StringIO()):
        arguments = [*options, "--roster", str(roster), "--to", str(output)]
        assign_command.main(arguments, standalone_mode=False)
    (start,) = load_scene(output / "Zoë.gdscene").start or ()
    submission.write_text(f"{start}\n{start / 2}\n{start / 4}\n")
    (grade,) = grade_assignment(output, [submission])
    _expect(grade.result.correct, f"a correct submission got: {grade.result.explanation}")


_CHECKS: dict[str, Callable[[Path], None]] = {
    "versions and licences": _check_versions,
    "a typed formula, compiled": _check_formula,
    "a large stack frame, on a worker thread": _check_large_stack_frame,
    "the iris line": _check_iris_line,
    "a network": _check_network,
    "data sets and landscapes": _check_bundled_problems,
    "reading tables": _check_tables,
    "predictions": _check_predictions,
    "scenes and lessons": _check_scenes_and_lessons,
    "bounds and an imported path": _check_imported_path,
    "the homework check": _check_homework,
    "typesetting in a helper process": _check_helper_process,
    "the window, its fonts, icons and help": _check_window,
    "exports": _check_exports,
    "an assignment": _check_assignment,
    "a written lesson and its handout": _check_authoring,
}


@click.command("self-test")
def self_test_command() -> None:
    """Check that this copy is complete and works on this computer."""
    from tempfile import TemporaryDirectory

    failed = []
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        for title, check in _CHECKS.items():
            try:
                check(Path(directory))
            except Exception as error:
                failed.append(title)
                click.echo(f"FAIL {title}: {type(error).__name__}: {error}", err=True)
            else:
                click.echo(f"ok   {title}")
    click.echo(f"{len(_CHECKS) - len(failed)} passed, {len(failed)} failed")
    sys.exit(bool(failed))
