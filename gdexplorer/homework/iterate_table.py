"""Extraction of the iterates from a student's table or printed output."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gdexplorer.data.options import TableFormatError
from gdexplorer.data.parsing.cells import quote_cell
from gdexplorer.data.read import PASTED_TABLE_NAME, read_file_text, read_table, read_text
from gdexplorer.data.table import Column, ColumnErrorKind, Table
from gdexplorer.errors import InputError
from gdexplorer.formula.names import canonicalize_name, get_natural_sort_key
from gdexplorer.homework.assignment import Assignment
from gdexplorer.homework.labels import get_parameter_aliases
from gdexplorer.homework.mutations import NO_MUTATION
from gdexplorer.homework.program_output import parse_program_output

_STEP_NAME = re.compile(r"(iter|epoch|step|index|row name)(?!.*(size|length)).*|it|[iknt#]|no\.?")
_METRIC_NAME = re.compile(r".*(loss|cost|grad|norm|error|mse|value|∇|∂).*|[fj](\(.*)?")
_LOSS_NAME = re.compile(r".*(loss|cost).*")
_ELLIPSIS_LINE = re.compile(r"^[ \t]*(\.\.\.|…|⋮)[ \t,;.…⋮]*\r?$", re.MULTILINE)
_DIVERGENCE_THRESHOLD = 1e30
_MAX_OUTPUT_LENGTH = 20_000_000  # a longer text is read only as a table


@dataclass(frozen=True, eq=False)
class IterateTable:
    """A student's iterates.

    Attributes
    ----------
    points
        A row for each iterate and a column for each variable.
    steps
        The step number of each row, if the table has them.
    has_ambiguous_order
        Whether the columns have the student's own names, so that the intercept may be last.
    is_from_code
        Whether the points were returned by a function, and so were not rounded.
    """

    points: np.ndarray
    steps: np.ndarray | None = None
    has_ambiguous_order: bool = False
    is_from_code: bool = False


def read_iterate_file(assignment: Assignment, path: Path) -> IterateTable:
    """Read the iterates from a table or from saved program output, or raise InputError."""
    text = read_file_text(path)
    if text is None:
        return _extract_iterates(assignment, read_table(path), "")
    return parse_iterate_text(assignment, text, path.name)


def parse_iterate_text(
    assignment: Assignment, text: str, name: str = PASTED_TABLE_NAME
) -> IterateTable:
    """Read the iterates from the text of a table or of program output, or raise InputError."""
    table = parse_program_output(text, name) if len(text) <= _MAX_OUTPUT_LENGTH else None
    try:
        return _extract_iterates(assignment, table or read_text(text, name), text)
    except TableFormatError as error:  # the options in its hint apply only to --data
        raise InputError(error.problem, "iterates") from None


def _extract_iterates(assignment: Assignment, table: Table, text: str) -> IterateTable:
    columns = _get_numeric_columns(assignment, table)
    named = _select_by_name(assignment, columns)
    others = [column for column in columns if column not in named]
    has_extra_column = len(columns) > assignment.dimension
    step_column = next((c for c in others if _is_step_column(c, has_extra_column)), None)
    if not named and (transposed := _transpose_if_wide(assignment, columns)):
        selected, step_column = transposed, None
    else:
        others = [column for column in others if column is not step_column]
        selected = named or _select_by_position(assignment, others, table)
    for column in selected:
        if column.error and column.error_kind is not ColumnErrorKind.INFINITE_VALUE:
            raise InputError(column.error, "iterates")  # but an overflow is graded
    points = np.column_stack([column.values for column in selected])
    _check_missing_values(assignment, points)
    if step_column is None and _ELLIPSIS_LINE.search(text):
        raise InputError(
            f"“{table.name}” has “...” in place of some rows, so the later steps are unknown. "
            "Number the rows, or save them all, as np.savetxt does.",
            "iterates",
        )
    names = [column.name for column in selected]
    return IterateTable(
        points,
        step_column.values.astype(np.int64) if step_column else None,
        has_ambiguous_order=not named and names != sorted(names, key=get_natural_sort_key),
    )


def _check_missing_values(assignment: Assignment, points: np.ndarray) -> None:
    """Raise InputError for a NaN, unless the run had diverged or left the domain before it."""
    missing, problem = np.argwhere(np.isnan(points)), assignment.problem
    if not len(missing):
        return
    row, column = missing[0]
    with np.errstate(all="ignore"):
        previous = problem.to_standardized(points[max(row - 1, 0)])
    outputs = [problem.compute_values(previous), *previous, *problem.compute_gradients(previous)]
    if not row or (np.abs(outputs) < _DIVERGENCE_THRESHOLD).all():
        raise InputError(
            f"Row {row + 1:,} of the numbers has no value for {problem.variables[column]}: "
            "it is empty, NaN or infinite. Fill it in, or delete the row.",
            "iterates",
        )


def _get_numeric_columns(assignment: Assignment, table: Table) -> list[Column]:
    """Return the non-empty numeric columns. Of an exported race, keep only the assigned run."""
    rows: slice | np.ndarray = slice(None)
    for column in table.columns:
        if column.name == "optimizer" and column.labels:
            label = assignment.config.optimizer_spec.label
            run = column.labels.index(label) if label in column.labels else column.values[0]
            rows = column.values == run
    return [
        replace(column, values=column.values[rows])
        for column in table.columns
        if not column.labels and (column.error or not np.isnan(column.values).all())
    ]


def _select_by_name(assignment: Assignment, columns: list[Column]) -> list[Column]:
    """Return each variable's column, or no columns unless every variable is named."""

    def normalize(name: str) -> str:
        return canonicalize_name(re.sub(r"_[iknt]$", "", name)).casefold()

    variables = {normalize(name): j for j, name in enumerate(assignment.problem.variables)}
    for indexes in (variables, get_parameter_aliases(assignment.problem)):
        by_index = {indexes[key]: c for c in columns if (key := normalize(c.name)) in indexes}
        if len(by_index) == assignment.dimension:
            return [by_index[index] for index in range(assignment.dimension)]
    return []


def _is_step_column(column: Column, may_be_unnamed: bool) -> bool:
    values, name = column.values, column.name.casefold()
    if not ((values >= 0) & (values < 1e15) & (values == values.round())).all():
        return False
    strides = np.diff(values)
    is_regular = (strides[1:-1] == strides[1:2]).all() and (values[0] <= 1 or len(strides) > 1)
    is_unnamed_counter = may_be_unnamed and name == "column 1" and is_regular
    return bool((strides > 0).all() and (_STEP_NAME.fullmatch(name) or is_unnamed_counter))


def _transpose_if_wide(assignment: Assignment, columns: list[Column]) -> list[Column]:
    """Return the rows as columns if each row is a variable and each column an iterate."""
    dimension = assignment.dimension
    if len(columns) < dimension + 2 or len(columns[0].values) != dimension:
        return []
    cells = np.array([column.values for column in columns])
    as_wide = _compute_start_distances(assignment, cells[:1])
    as_tall = _compute_start_distances(assignment, sliding_window_view(cells[:, 0], dimension))
    if any(column.error for column in columns) or as_wide > as_tall.min():
        return []
    return list(map(Column, assignment.problem.variables, cells.T))


def _select_by_position(
    assignment: Assignment, columns: list[Column], table: Table
) -> list[Column]:
    """Return the adjacent columns whose first row is nearest to the start or to step 1."""
    dimension = assignment.dimension
    candidates = [c for c in columns if not _METRIC_NAME.fullmatch(c.name.casefold())]
    if len(candidates) < dimension:
        candidates = [c for c in columns if not _LOSS_NAME.fullmatch(c.name.casefold())]
    if len(candidates) < dimension:
        text_columns = (column for column in table.columns if column.labels)
        hints = (
            f" “{c.name}” holds text, such as {quote_cell(c.labels[0])}." for c in text_columns
        )
        raise InputError(
            f"“{table.name}” needs a row for each iterate and a column of numbers for each "
            f"variable ({', '.join(assignment.problem.variables[:12])}), but has {len(candidates)}."
            + next(hints, ""),
            "iterates",
        )
    if len(candidates) == dimension:
        return candidates
    windows = sliding_window_view([column.values[0] for column in candidates], dimension)
    offset = int(_compute_start_distances(assignment, windows).argmin())
    return candidates[offset : offset + dimension]


def _compute_start_distances(assignment: Assignment, points: np.ndarray) -> np.ndarray:
    """Return each point's max-norm distance from the nearer of the start and step 1."""
    first_iterates = assignment.compute_points(NO_MUTATION, np.arange(2))
    with np.errstate(all="ignore"):
        offsets = assignment.problem.to_original_units(first_iterates) - points[:, None]
    return np.asarray(np.nan_to_num(np.abs(offsets).max(axis=2), nan=np.inf).min(axis=1))
