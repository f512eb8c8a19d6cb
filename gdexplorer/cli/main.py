"""The `gdexplorer` command. Subcommands import their dependencies lazily, to start quickly."""

import gc
import io
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from typing_extensions import override

from gdexplorer.cli.assign import assign_command
from gdexplorer.cli.check import check_command
from gdexplorer.cli.export import export_command
from gdexplorer.cli.gradient import gradient_command
from gdexplorer.cli.listing import list_command
from gdexplorer.cli.options import READ_OPTION_NAMES, add_scene_options, build_scene
from gdexplorer.cli.predict import predict_command
from gdexplorer.cli.self_test import self_test_command
from gdexplorer.errors import InputError

EXIT_INVALID_INPUT = 2


class _DefaultToOpenGroup(click.Group):
    """A group that runs `open` if the arguments name no command."""

    @override
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or args[0] not in (*self.commands, "--help", "-h", "--version"):
            args = ["open", *args]
        return super().parse_args(ctx, args)


@click.group(cls=_DefaultToOpenGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="gdexplorer", prog_name="gdexplorer")
def commands() -> None:
    """See how gradient descent works.

    With no command, `gdexplorer [FILE] [OPTIONS]` opens the window. See `gdexplorer run --help`
    for the options.
    """


@commands.command("open")
@add_scene_options
def open_command(**options: Any) -> None:
    """Open the window, on a scene, a lesson, a table or the options given."""
    from gdexplorer.gui.app.display import get_display_error

    if reason := get_display_error():
        raise InputError(reason)

    gc.disable()  # until the window is up: loading makes many objects and no garbage
    from gdexplorer.data.options import parse_read_options
    from gdexplorer.gui.app.application import run_application
    from gdexplorer.gui.features.files.loading import load_file

    option_names = {key for key, value in options.items() if value not in (None, ())}
    if option_names - set(READ_OPTION_NAMES) == {"file"} and os.path.isfile(options["file"]):  # noqa: PTH113
        read_options = parse_read_options(*(options[name] for name in READ_OPTION_NAMES))
        sys.exit(run_application(None, load_file(Path(options["file"]), read_options)))
    scene = None
    if option_names:
        from gdexplorer.scene.defaults import DefaultsPolicy
        from gdexplorer.scene.plan import make_plan

        scene = build_scene(**options)
        make_plan(scene, DefaultsPolicy.PLAIN)  # reject invalid options before a window opens
    sys.exit(run_application(scene))


@commands.command("run")
@add_scene_options
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@click.option("--save", metavar="SCENE", help="Also save the set-up as a .gdscene file.")
def run_command(as_json: bool, save: str | None, **options: Any) -> None:
    """Run with no window, and print the result."""
    from gdexplorer.scene.file import save_scene
    from gdexplorer.scene.plan import make_plan
    from gdexplorer.scene.report import build_report, format_summary

    scene = build_scene(**options)
    plan = make_plan(scene)
    runs = plan.execute()
    if save:
        save_scene(scene, save)
    if as_json:
        click.echo(json.dumps(build_report(plan, runs), ensure_ascii=False, allow_nan=False))
    else:
        click.echo(format_summary(plan, runs))


commands.add_command(predict_command)
commands.add_command(export_command)
commands.add_command(check_command)
commands.add_command(assign_command)
commands.add_command(gradient_command)
commands.add_command(list_command)
commands.add_command(self_test_command)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command. Invalid input prints a message and exits with status 2."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # θ and μ must survive a pipe on Windows
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        commands.main(arguments, prog_name="gdexplorer", windows_expand_args=False)
    except InputError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(EXIT_INVALID_INPUT)
