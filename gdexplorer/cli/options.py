"""The options that describe a scene, shared by every command that takes one.

Functions import their dependencies lazily, so that `--help` and the window start quickly.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gdexplorer.errors import InputError, make_unknown_name_error
from gdexplorer.number_text import parse_point, parse_setting
from gdexplorer.problems.architecture import parse_hidden

if TYPE_CHECKING:
    from gdexplorer.data.table import Table
    from gdexplorer.scene.scene import Scene

_Command = Callable[..., None]
_Decorator = Callable[[_Command], _Command]

READ_OPTION_NAMES = ("sheet", "encoding", "header_row", "skip_rows", "keep_rows", "decimal")
_NUMERIC_OPTIONS = (
    *("l1", "clip_norm", "early_stopping"),
    *("l2", "holdout", "step_size", "iterations"),
    *("tolerance", "batch_size", "noise", "seed"),
    *("rows", "data_noise", "degree"),
)


def _make_option(name: str, metavar: str, help_text: str, multiple: bool = False) -> _Decorator:
    return click.option(f"--{name}", metavar=metavar, help=help_text, multiple=multiple)


def _make_flag(name: str, opposite: str, help_text: str) -> _Decorator:
    return click.option(f"--{name}/--{opposite}", default=None, help=help_text)


def _resolve_file(
    _context: click.Context, _parameter: click.Parameter, text: str | None
) -> str | None:
    """Replace a bundled lesson's name with its path."""
    from gdexplorer.lessons.registry import find_lesson_path

    return text and str(find_lesson_path(text) or text)


_OPTIONS = (
    click.argument("file", required=False, callback=_resolve_file),
    _make_option(
        "function", "NAME|FORMULA", "A built-in landscape, or a formula such as 'x^2 + 5y^2'."
    ),
    _make_flag("maximize", "minimize", "Maximize the function."),
    _make_option("data", "NAME|FILE", "A bundled data set, or your own table."),
    _make_option("rows", "N", "The size of a synthetic data set."),
    _make_option("data-noise", "SD", "The noise in a synthetic data set."),
    _make_option("sheet", "NAME", "Which sheet of a workbook."),
    _make_option("encoding", "NAME", "The table's text encoding, such as cp1251."),
    _make_option("header-row", "N|none", "The line that holds the column names."),
    _make_option("skip-rows", "N,...", "Lines of the table to ignore, such as 1,8-10."),
    _make_option(
        "keep-rows", "N,...", "Lines that are data, although they look like totals or notes."
    ),
    _make_option(
        "decimal", ".|,", "The table's decimal separator, which decides what 1.234 means."
    ),
    _make_option("x", "COL", "A feature column, by name or number from 1. Repeat for more.", True),
    _make_option("y", "COL", "The column to predict."),
    _make_option("degree", "N", "Use every product of up to N x columns as a feature (1)."),
    click.option(
        "--feature",
        "features",
        metavar="FORMULA",
        multiple=True,
        help="One more feature, such as 'sin(x1)'. Repeat for more.",
    ),
    _make_option("positive", "LABEL", "The class that counts as 1."),
    _make_option(
        "model", "linear|network|FORMULA", "Linear by default; or type one: 'a*exp(-b*x)'."
    ),
    _make_option("hidden", "N,...", "The widths of a network's hidden layers, such as 8,8,4."),
    _make_option(
        "activation",
        "NAME|FORMULA",
        "tanh, sigmoid, relu, leaky-relu, silu, softplus, linear, or a formula in z.",
    ),
    _make_option(
        "init", "NAME", "Initial weights: auto, he, xavier, zeros, normal:std=S, constant:value=C."
    ),
    _make_option("loss", "NAME", "log-loss for classes, else mse. See 'list losses'."),
    _make_flag("sum", "mean", "Sum the rows' losses instead of averaging them."),
    _make_flag("standardize", "no-standardize", "Standardize the features. Automatic by default."),
    _make_option("l2", "STRENGTH", "Add this times the sum of the squared weights."),
    _make_option("l1", "STRENGTH", "Add this times the sum of the absolute weights."),
    _make_option(
        "holdout", "FRACTION", "Keep this fraction of the rows out of training, such as 0.2."
    ),
    _make_option("start", "A,B,...", "The initial point."),
    _make_option("bounds", "LOW:HIGH,...", "A range for each variable. An empty side is open."),
    _make_option("step-size", "STEP", "The step size, or learning rate."),
    _make_option("iterations", "N", "The maximum number of steps."),
    _make_option("tolerance", "T", "Stop below this relative change in x (1e-12). 0: never."),
    _make_option(
        "optimizer", "NAME[:KEY=VALUE,...]", "Or a rule of your own. Repeat to race.", True
    ),
    _make_option("batch-size", "N", "Rows in a mini-batch."),
    _make_option("noise", "SD", "Add normal noise to the gradient."),
    _make_option(
        "schedule", "NAME[:KEY=VALUE,...]", "How the step size changes. See 'list schedules'."
    ),
    _make_option("clip-norm", "C", "Rescale a longer gradient to this norm."),
    _make_option(
        "early-stopping", "N", "Stop after N epochs with no lower held-out loss, and keep the best."
    ),
    _make_option("seed", "N", "The same seed gives the same run (0)."),
)


def add_scene_options(command: _Command) -> _Command:
    """Add FILE and the scene options to a command, which passes them to `build_scene`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def build_scene(file: str | None, **options: Any) -> "Scene":
    """Return the scene, first lesson page or table fit in `file`, overridden by `options`."""
    from gdexplorer.lessons.registry import find_lesson_path
    from gdexplorer.scene.file import is_scene_file, load_scene
    from gdexplorer.scene.scene import Scene

    overrides = {key: value for key, value in options.items() if value not in (None, ())}
    read_options = {key: overrides.pop(key) for key in READ_OPTION_NAMES if key in overrides}
    scene = Scene()
    if file and is_scene_file(file):
        scene = load_scene(file)
    elif file and (lesson := find_lesson_path(file)):
        from gdexplorer.lessons.file import load_lesson

        scene = load_lesson(lesson).pages[0].scene.with_view(hidden_controls=())
    elif file:
        if "data" in overrides:
            raise InputError(f"Both “{file}” and --data give a table. Leave one out.")
        overrides["data"] = file
    if "data" in overrides:
        overrides["data"] = _load_data(overrides["data"], read_options)
    if read_options and isinstance(overrides.get("data"), str | None):
        name = next(iter(read_options)).replace("_", "-")
        raise InputError(f"--{name} applies only to a table file. Name one with --data.")
    if "hidden" in overrides:
        overrides["hidden"] = parse_hidden(overrides["hidden"])
    if "start" in overrides:
        overrides["start"] = parse_point(overrides["start"], "start")
    overrides |= {
        key: parse_setting(overrides[key], key) for key in _NUMERIC_OPTIONS if key in overrides
    }
    return scene.with_options(**overrides)


def _load_data(text: str, read_options: dict[str, str]) -> "str | Table":
    """Return the name of a bundled data set, or else the table in the file `text`."""
    from gdexplorer.data.datasets import DATA_SETS

    if text.casefold() in DATA_SETS:
        return text.casefold()
    if re.fullmatch(r"[\w-]*", text) and not Path(text).is_file():
        raise make_unknown_name_error("file or data set", text, DATA_SETS, "data")
    from gdexplorer.data.options import parse_read_options
    from gdexplorer.data.read import read_table

    return read_table(Path(text), parse_read_options(**read_options))
