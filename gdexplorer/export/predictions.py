"""CSV export of a table's rows with their predictions."""

import csv
import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gdexplorer.analysis.diagnosis.outcome import Outcome
from gdexplorer.analysis.results.predictions import Predictions
from gdexplorer.analysis.run import Run
from gdexplorer.atomic_file import write_atomically
from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken
from gdexplorer.data.parsing.header import make_unique_names
from gdexplorer.data.table import Column, Table
from gdexplorer.errors import InputError
from gdexplorer.export.output_path import check_output_path
from gdexplorer.export.progress import CELLS_PER_CHUNK

_PLAIN_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_FORMULA = re.compile(r"\s*[-=+@]\s*\S")


def check_predictions_path(path: Path, input_paths: Sequence[str]) -> None:
    """Raise `InputError` unless `path` names a CSV file that is none of `input_paths`."""
    if path.suffix.lower() != ".csv":
        raise InputError(f"Predictions are written as CSV, so “{path}” must end in .csv.")
    check_output_path(path, input_paths)


def write_predictions(
    path: Path, run: Run, table: Table, token: CancellationToken = NEVER_CANCELLED
) -> list[str]:
    """Write the rows of `table` with the predictions of `run` to `path`, atomically.

    `table` must have been read with `keeps_source_cells`.

    Returns
    -------
    list of str
        A sentence on what was written, and then notes.

    Raises
    ------
    InputError
        If the run diverged, if `table` does not suit the fit, or if no row has a prediction.
    """
    if run.outcome is Outcome.DIVERGED:
        raise InputError(f"The run diverged, so its predictions mean nothing. {run.explanation}")
    predictions = run.predict_table(table, token)
    count = table.row_count - predictions.skipped_count
    if not count:
        raise InputError(" ".join(["No row can be predicted.", *predictions.skip_notes]), "rows")
    added_names = ["prediction"]
    if predictions.probabilities is not None:
        added_names += [f"probability_{name}" for name in predictions.class_names]
    names = [*table.column_names, *added_names]
    names = make_unique_names(names, len(names))
    # Excel reads UTF-8 only after a byte-order mark, which other programs may take for text.
    is_ascii = "".join([*names, *predictions.class_names]).isascii() and all(
        all(map(str.isascii, column.source_cells))
        for column in table.columns
        if column.source_cells is not None and (column.labels or column.error)
    )
    encoding, chunk_size = "utf-8" if is_ascii else "utf-8-sig", 1 + CELLS_PER_CHUNK // len(names)
    with write_atomically(path) as temp, temp.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_escape_formula, names))
        for first in range(0, table.row_count, chunk_size):
            token.report_progress(first / table.row_count)
            rows = slice(first, first + chunk_size)
            copied = [_copy_cells(column, rows) for column in table.columns]
            writer.writerows(zip(*copied, *_format_predictions(predictions, rows), strict=True))
    total = f"{table.row_count:,} row{'s' * (table.row_count > 1)}"
    summary = f"Predicted {f'{count:,} of ' * (count < table.row_count)}{total}, in “{path}”."
    renamed = [
        f"The table has a column “{name}” already, so the new one is “{unique}”."
        for name, unique in zip(added_names, names[len(table.columns) :], strict=True)
        if name != unique
    ]
    return [summary, *predictions.skip_notes, *predictions.column_notes, *table.notes, *renamed]


def _copy_cells(column: Column, rows: slice) -> list[str]:
    """Return text as it was written, and numbers with a decimal point and no unit."""
    assert column.source_cells is not None
    texts = column.source_cells[rows].tolist()
    if column.labels or column.error:
        return list(map(_escape_formula, texts))
    return [  # The original digits keep leading zeros, and identifiers too long for a float.
        text if _PLAIN_NUMBER.fullmatch(text) and float(text) == value else _format_number(value)
        for text, value in zip(map(str.strip, texts), column.values[rows].tolist(), strict=True)
    ]


def _format_predictions(predictions: Predictions, rows: slice) -> list[list[str]]:
    if predictions.class_names:
        labels = [*map(_escape_formula, predictions.class_names), ""]
        indexes = np.nan_to_num(predictions.values[rows], nan=-1).astype(np.intp)
        columns = [[labels[index] for index in indexes.tolist()]]
    else:
        columns = [list(map(_format_number, predictions.values[rows].tolist()))]
    if predictions.probabilities is not None:
        columns += [
            list(map(_format_number, p)) for p in predictions.probabilities[rows].T.tolist()
        ]
    return columns


def _format_number(value: float) -> str:
    return "" if math.isnan(value) else repr(value).removesuffix(".0")


def _escape_formula(text: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet would run as a formula."""
    is_formula = _FORMULA.match(text) and not _PLAIN_NUMBER.fullmatch(text.strip())
    return f"'{text}" if is_formula else text
