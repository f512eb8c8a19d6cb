"""CSV export, with a row for each iterate of each run."""

import csv
from collections.abc import Sequence
from itertools import repeat, zip_longest
from pathlib import Path

import numpy as np

from gdexplorer.atomic_file import write_atomically
from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken
from gdexplorer.engine.trajectory import Trajectory
from gdexplorer.export.progress import CELLS_PER_CHUNK, complete_trajectory
from gdexplorer.formula.source import make_identifier
from gdexplorer.scene.plan import Plan

_LEADING_COLUMNS, _TRAILING_COLUMNS = ("optimizer", "iteration"), ("loss", "gradient_norm")


def write_iterates(
    path: Path,
    plan: Plan,
    trajectories: Sequence[Trajectory] = (),
    token: CancellationToken = NEVER_CANCELLED,
) -> None:
    """Write the runs of `plan` to `path`, atomically. A non-finite value is an empty cell.

    A run is executed if its entry in `trajectories` is missing or unfinished.
    """
    variable_columns = make_column_names(plan.problem.variables)
    rows_per_chunk = max(1, CELLS_PER_CHUNK // (len(variable_columns) + 2))
    with write_atomically(path) as temp, temp.open("w", encoding="ascii", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*_LEADING_COLUMNS, *variable_columns, *_TRAILING_COLUMNS])
        for index, (label, cached) in enumerate(zip_longest(plan.labels, trajectories)):
            run = complete_trajectory(plan, index, cached, token)
            row_count = run.steps + 1
            ascii_label = label.encode("ascii", "backslashreplace").decode()
            for first in range(0, row_count, rows_per_chunk):
                token.report_progress((index + first / row_count) / len(plan.labels))
                steps = np.arange(first, min(first + rows_per_chunk, row_count))
                chunk = np.column_stack([run.path[steps], run.compute_exact_values(steps)])
                cells = chunk.astype(object)
                cells[~np.isfinite(chunk)] = ""
                iterations = range(first, row_count)
                writer.writerows(zip(repeat(ascii_label), iterations, *cells.T.tolist()))


def make_column_names(variables: Sequence[str]) -> list[str]:
    """Return distinct ASCII identifiers, such as theta0, which no spreadsheet runs as a formula.

    Excel reads θ only after a byte-order mark, which Python's csv module would take for part of the
    first column's name. ASCII works in both.
    """
    names: list[str] = []
    for variable in variables:
        name = make_identifier(variable).rstrip("_")
        while name in (*_LEADING_COLUMNS, *_TRAILING_COLUMNS, *names):
            name += "_"
        names.append(name)
    return names
