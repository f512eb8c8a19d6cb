"""`gdexplorer check`, which grades a student's gradient, final point or iterates."""

from __future__ import annotations

import glob
import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from typing_extensions import override

from gdexplorer.cli.options import add_scene_options, build_scene
from gdexplorer.errors import InputError

if TYPE_CHECKING:
    from gdexplorer.homework.submissions import AnswerKind, Grade
    from gdexplorer.scene.scene import Scene

EXIT_MISTAKE_FOUND = 1
_ITERATES_OPTION = "--iterates"


class _MultipleFilesCommand(click.Command):
    """Accepts `--iterates a.csv b.csv`, which a shell makes of `--iterates *.csv`."""

    @override
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        expanded: list[str] = []
        for argument in args:
            follows_file = expanded[-2:-1] == [_ITERATES_OPTION] or (
                bool(expanded) and expanded[-1].startswith(f"{_ITERATES_OPTION}=")
            )
            if follows_file and not argument.startswith("-") and not argument.endswith(".gdscene"):
                expanded.append(_ITERATES_OPTION)
            expanded.append(argument)
        return super().parse_args(ctx, expanded)


@click.command("check", cls=_MultipleFilesCommand)
@add_scene_options
@click.option("--gradient", metavar='"DX; DY"', help="A gradient to check.")
@click.option("--final", metavar="A,B,...", help="A final point to check.")
@click.option(
    _ITERATES_OPTION, metavar="FILE ...", multiple=True, help="Tables of iterates, or directories."
)
@click.option("--assignment", metavar="DIRECTORY", help="Grade each file by its student's variant.")
@click.option("--gradebook", metavar="FILE", help="Also write the grades as CSV.")
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
def check_command(
    gradient: str | None,
    final: str | None,
    iterates: tuple[str, ...],
    assignment: str | None,
    gradebook: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Check a student's work, and name the mistake. Exits with 1 if there is one."""
    # Imported here so that --help and the other commands start without the engine.
    from gdexplorer.homework import submissions
    from gdexplorer.homework.assignments.grading import grade_assignment
    from gdexplorer.homework.gradebook import write_gradebook
    from gdexplorer.homework.submissions import AnswerKind

    texts = {AnswerKind.GRADIENT: gradient, AnswerKind.FINAL_POINT: final}
    answers = {kind: text for kind, text in texts.items() if text is not None}
    if len(answers) + bool(iterates) != 1:
        raise InputError("Give one thing to check: --gradient, --final or --iterates.")
    if assignment is not None and (answers or any(v not in (None, ()) for v in options.values())):
        raise InputError("--assignment holds each student's run, so give only --iterates with it.")
    paths = [path for pattern in iterates for path in _expand_glob(pattern)]
    files = submissions.collect_files(paths) if paths else []
    if assignment is None:
        grades = _grade_against_scene(build_scene(**options), answers, files)
    else:
        grades = list(grade_assignment(Path(assignment), files))
    if gradebook:
        write_gradebook(Path(gradebook), grades)
    if as_json:
        click.echo(_format_json(grades, is_assignment=assignment is not None))
    elif len(grades) == 1:
        click.echo(grades[0].result)
    else:
        click.echo(_format_lines(grades))
        click.echo(f"{submissions.summarize_grades(grades)}.")
    if not all(grade.result.correct for grade in grades if grade.name):
        sys.exit(EXIT_MISTAKE_FOUND)


def _grade_against_scene(
    scene: Scene, answers: dict[AnswerKind, str], files: list[Path]
) -> list[Grade]:
    from gdexplorer.homework.assignment import Assignment
    from gdexplorer.homework.submissions import Grade, grade_files, grade_text
    from gdexplorer.scene.defaults import DefaultsPolicy
    from gdexplorer.scene.plan import make_plan

    plan = make_plan(scene.extract_run(scene.selected_index), DefaultsPolicy.PLAIN)
    assignment = Assignment.from_plan(plan, 0)
    grades = [Grade(kind, grade_text(assignment, kind, text)) for kind, text in answers.items()]
    grades += grade_files(assignment, files)
    if len(grades) == 1 and not grades[0].result.is_readable:
        raise InputError(grades[0].result.explanation)
    return grades


def _format_lines(grades: list[Grade]) -> str:
    names = [grade.student or grade.name for grade in grades]
    # A control character in a name could rewrite the terminal's earlier lines.
    names = ["".join(c if c.isprintable() else "?" for c in name) for name in names]
    width, lines = max(map(len, names)), []
    for name, grade in zip(names, grades, strict=True):
        score = f"{grade.result.score:4.0%}  " * bool(grade.student)
        headline = grade.absence.capitalize() if grade.absence else grade.result.headline
        lines.append(f"{name:{width}}  {score}{headline}. {grade.result.explanation}")
    return "\n".join(lines)


def _expand_glob(pattern: str) -> list[Path]:
    """Expand `*`, as Windows shells do not. A pattern with no match is returned as it is."""
    matches = [] if os.path.exists(pattern) else sorted(glob.glob(pattern))  # noqa: PTH110, PTH207
    return [Path(each) for each in matches or [pattern]]


def _format_json(grades: list[Grade], is_assignment: bool) -> str:
    results = [
        {
            "name": grade.name,
            **({"student": grade.student or None} if is_assignment else {}),
            "correct": grade.result.correct,
            "readable": grade.result.is_readable,
            "mistakes": grade.result.mistakes,
            "first_wrong_step": grade.result.first_wrong_step,
            "score": grade.result.score,
            "explanation": grade.result.explanation,
        }
        for grade in grades
        if grade.name
    ]
    report: dict[str, object] = {"results": results}
    if is_assignment:
        report["missing"] = [grade.student for grade in grades if not grade.name]
        report["unmatched"] = [grade.name for grade in grades if not grade.student]
    return json.dumps(report, ensure_ascii=False)
