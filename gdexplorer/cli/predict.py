"""The `predict` command."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from gdexplorer.cli.options import READ_OPTION_NAMES, add_scene_options, build_scene
from gdexplorer.errors import InputError

_READ_FLAGS = {name: name.replace("_", "-") for name in READ_OPTION_NAMES}
_READ_FLAG_PATTERN = re.compile(rf"--(?=({'|'.join(_READ_FLAGS.values())})\b)")


def _add_new_table_options(command: Callable[..., None]) -> Callable[..., None]:
    for flag in reversed(_READ_FLAGS.values()):
        command = click.option(f"--new-{flag}", help=f"As --{flag}, for the new rows.")(command)
    return command


@click.command("predict")
@add_scene_options
@click.option("--rows-from", required=True, metavar="TABLE", help="The new rows to predict.")
@click.option("--to", required=True, metavar="FILE.csv", help="Where to write them.")
@_add_new_table_options
def predict_command(rows_from: str, to: str, **options: str | None) -> None:
    """Fit a model, then copy a table's rows with a prediction for each."""
    # Imports are deferred to keep start-up fast.
    from gdexplorer.data.new_rows import read_new_table
    from gdexplorer.data.options import parse_read_options
    from gdexplorer.export.output_path import check_not_source_table
    from gdexplorer.export.predictions import check_predictions_path, write_predictions
    from gdexplorer.scene.file import is_scene_file
    from gdexplorer.scene.plan import make_plan
    from gdexplorer.scene.report import format_summary

    path, data_paths = Path(to), [name for name in (options["file"], options["data"]) if name]
    check_predictions_path(path, [*data_paths, rows_from])
    read_options = {name: options.pop(f"new_{name}") for name in READ_OPTION_NAMES}
    is_same_file = Path(rows_from).resolve() in [Path(name).resolve() for name in data_paths]
    if is_same_file and not read_options["sheet"]:
        read_options = {name: value or options[name] for name, value in read_options.items()}
    scene = build_scene(**options)
    if not scene.is_fit:
        raise InputError("Only a fit can predict. Give a table with --data, not a function.")
    if not isinstance(scene.data, str | None) and all(map(is_scene_file, data_paths)):
        check_not_source_table(path, scene.data.name)
    plan = make_plan(scene)
    with _name_new_table(rows_from):
        table = read_new_table(Path(rows_from), parse_read_options(**read_options), plan.resolved.x)

    runs = plan.execute()
    click.echo(format_summary(plan, runs) + "\n")
    with _name_new_table(rows_from):
        summary, *notes = write_predictions(path, runs[scene.selected_index], table)
    if len(runs) > 1:
        notes.insert(0, f"The predictions are those of {plan.labels[scene.selected_index]}.")
    click.echo("\n".join([summary, *(f"Note: {_rename_flags(note)}" for note in notes)]))


@contextmanager
def _name_new_table(name: str) -> Iterator[None]:
    """Make an error about the new rows name their file and their options."""
    try:
        yield
    except InputError as error:
        if error.field not in ("rows", "data", *READ_OPTION_NAMES):
            raise
        raise InputError(f"--rows-from {name}: {_rename_flags(str(error))}") from None


def _rename_flags(message: str) -> str:
    return _READ_FLAG_PATTERN.sub("--new-", message)
