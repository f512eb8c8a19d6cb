"""The `export` command."""

from pathlib import Path
from typing import Any

import click

from gdexplorer.cli.options import add_scene_options, build_scene
from gdexplorer.errors import InputError

_PROBLEM_OPTIONS = {"function", "data", "x", "y", "model", "degree", "features", "standardize"}


@click.command("export")
@add_scene_options
@click.option(
    "--to", required=True, metavar="FILE", help="A .csv, .py, .png, .svg, .pdf, .gif or .webp."
)
@click.option("--landscape-only", is_flag=True, help="Leave the other plots out of a figure.")
@click.option("--dark", is_flag=True, help="Draw a figure in the dark theme.")
@click.option("--answers", is_flag=True, help="Include the explanations in a lesson's handout.")
def export_command(
    to: str, landscape_only: bool, dark: bool, answers: bool, **options: Any
) -> None:
    """Write the iterates, a NumPy script, a figure, an animation or a lesson's PDF handout."""
    # Imports are deferred to keep start-up fast, and so that a bad path is rejected at once.
    from gdexplorer.export.output_path import check_not_source_table, check_output_path

    path, input_paths = Path(to), [name for name in (options["file"], options["data"]) if name]
    check_output_path(path, input_paths)

    from gdexplorer.lessons.file import load_lesson
    from gdexplorer.lessons.registry import find_lesson_path

    lesson_path = find_lesson_path(options["file"]) if options["file"] else None
    overrides = {key for key, value in options.items() if value not in (None, ())} - {"file"}
    if lesson_path and path.suffix.lower() == ".pdf":
        if overrides or landscape_only or dark:
            raise InputError(
                "A lesson's PDF is its handout, which takes only --answers. For a figure of its "
                "first page, export to .svg or .png."
            )
        from gdexplorer.gui.app.headless import export_handout

        export_handout(path, load_lesson(lesson_path), answers)
        return
    if answers:
        raise InputError("--answers is for a handout: give a lesson, and a .pdf for --to.")

    from gdexplorer.export.iterates import write_iterates
    from gdexplorer.export.script import write_script
    from gdexplorer.scene.defaults import DefaultsPolicy
    from gdexplorer.scene.file import is_scene_file
    from gdexplorer.scene.plan import make_plan

    scene = build_scene(**options)
    is_script = path.suffix.lower() == ".py"
    plan = make_plan(scene, DefaultsPolicy.FIRST_ORDER if is_script else DefaultsPolicy.AUTOMATIC)
    for note in plan.notes:
        click.echo(f"Note: {note}")
    if plan.table and input_paths and all(map(is_scene_file, input_paths)):
        check_not_source_table(path, plan.table.name)
    if path.suffix.lower() == ".csv":
        write_iterates(path, plan)
    elif is_script:
        write_script(path, plan, scene.selected_index)
    else:
        from gdexplorer.gui.app.headless import export_figure

        # The resolved scene spares the figure a second search for the automatic choices.
        scene = plan.resolved if plan.automatic_choices else scene
        if overrides & _PROBLEM_OPTIONS:  # The file's axis ranges are for its own problem.
            scene = scene.with_view(ranges=None)
        page = load_lesson(lesson_path).pages[0] if lesson_path else None
        export_figure(path, scene, landscape_only, dark, page)
