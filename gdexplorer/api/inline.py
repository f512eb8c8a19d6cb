"""The HTML that a notebook displays for a result: a figure, and a summary table."""

import base64
import threading
from collections.abc import Callable, Iterable, Sequence
from html import escape

from gdexplorer.analysis.run import Run
from gdexplorer.engine.trajectory import Trajectory
from gdexplorer.errors import InputError
from gdexplorer.scene.from_run import create_scene_from_run, prepare_for_views
from gdexplorer.scene.scene import Scene

Row = tuple[str, Sequence[object]]  # a heading, and a value for each column

_MAX_LISTED_VALUES = 12
_CELL_STYLE = 'style="text-align: left; vertical-align: top"'


def format_table(rows: Iterable[Row]) -> str:
    """Return an HTML table of the rows that have a value. All text is escaped."""
    lines = [
        f"<tr><th {_CELL_STYLE}>{_escape_text(heading)}</th>"
        + "".join(f"<td {_CELL_STYLE}>{_format_value(value)}</td>" for value in values)
        + "</tr>"
        for heading, values in rows
        if any(value not in (None, "") for value in values)
    ]
    return "\n".join(['<table style="max-width: 960px">', *lines, "</table>"])


def format_named_values(values: dict[str, float]) -> str:
    """Return "x = 1, y = 2" for the first few of `values`."""
    parts = [f"{name} = {value:.6g}" for name, value in list(values.items())[:_MAX_LISTED_VALUES]]
    return ", ".join(parts) + f", … ({len(values):,} in all)" * (len(values) > len(parts))


def format_figure(
    create_scene: Callable[[], Scene],
    description: str,
    runs: Sequence[Trajectory] = (),
    landscape_only: bool = False,
) -> str:
    """Return an HTML image of a scene, or "" if Qt cannot load or the scene cannot be drawn.

    `runs` are the scene's finished runs, if they are at hand.
    """
    if threading.current_thread() is not threading.main_thread():  # Qt paints only there
        return ""
    try:
        from gdexplorer.gui.app.headless import render_inline_figure

        png = render_inline_figure(prepare_for_views(create_scene()), runs, landscape_only)
    except (ImportError, InputError):
        return ""
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return f'<img src="{source}" alt="{escape(description)}" width="960" style="max-width: 100%">\n'


def format_runs_figure(runs: Sequence[Run]) -> str:
    """Return the HTML image of a race of `runs`, as `format_figure` does."""
    description = "The path on the objective, and the objective at each step"
    return format_figure(
        lambda: create_scene_from_run(*runs), description, [run.trajectory for run in runs]
    )


def format_runs(runs: Sequence[Run]) -> str:
    """Return the figure of `runs`, and a table with a column for each."""
    is_fit = runs[0].trajectory.problem.fit is not None
    getters: dict[str, Callable[[Run], object]] = {
        "Run": lambda run: run.optimizer,
        "Outcome": lambda run: run.outcome,
        "Finding": lambda run: run.finding,
        "Explanation": lambda run: run.explanation,
        "Final point": lambda run: format_named_values(run.parameters),
        "Loss" if is_fit else "f": lambda run: run.loss,
        "Held-out loss": lambda run: run.held_out_loss,
        "Accuracy": lambda run: run.accuracy,
        "Steps": lambda run: f"{run.iterations:,}",
        "Step size": lambda run: run.step_size,
        "Notes": lambda run: " ".join(run.notes),
    }
    table = format_table((name, list(map(get, runs))) for name, get in getters.items())
    return format_runs_figure(runs) + table


def _format_value(value: object) -> str:
    text = f"{value:.6g}" if isinstance(value, float) else "" if value is None else str(value)
    return _escape_text(text)


def _escape_text(text: str) -> str:
    """Escape HTML, and isolate each $, since a notebook typesets the text between two."""
    return escape(text).replace("$", "<span>$</span>")
