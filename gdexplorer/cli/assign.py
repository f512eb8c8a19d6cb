"""`gdexplorer assign`, which makes a variant of a run for each student."""

from pathlib import Path
from typing import Any

import click

from gdexplorer.cli.options import add_scene_options, build_scene


@click.command("assign")
@add_scene_options
@click.option("--roster", required=True, metavar="FILE", help="Names, in the first column.")
@click.option("--to", required=True, metavar="DIRECTORY", help="Where to write the assignment.")
def assign_command(roster: str, to: str, **options: Any) -> None:
    """Write a sheet and a scene for each student, with their own start and data, and a key."""
    # Imported here so that --help and the other commands start without the engine.
    from gdexplorer.homework.assignments.roster import read_roster

    names = read_roster(Path(roster))

    from gdexplorer.gui.features.homework.sheet import render_sheet
    from gdexplorer.gui.rendering.offscreen import ensure_application
    from gdexplorer.homework.assignments.directory import describe_assignment, write_assignment
    from gdexplorer.homework.assignments.variants import extract_assigned_scene
    from gdexplorer.scene.defaults import DefaultsPolicy
    from gdexplorer.scene.plan import make_plan

    scene = build_scene(**options)
    plan = make_plan(scene.extract_run(scene.selected_index), DefaultsPolicy.PLAIN)
    assigned = extract_assigned_scene(plan, 0)
    for note in plan.notes:
        click.echo(f"Note: {note}")
    ensure_application()
    variants = write_assignment(Path(to), assigned, names, render_sheet)
    click.echo(describe_assignment(Path(to), variants))
