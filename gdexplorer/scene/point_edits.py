"""Adding, moving and deleting a fit's data points. The scene gets an edited copy of the table."""

from collections.abc import Sequence
from dataclasses import replace

from gdexplorer.data.table import Table
from gdexplorer.errors import InputError
from gdexplorer.scene.edits import freeze_step_sizes, keep_automatic_choices, use_plain_descent
from gdexplorer.scene.plan import Plan
from gdexplorer.scene.scene import Scene

MAX_EDITABLE_CELLS = 1_000_000  # each edit copies the table, and undo keeps the copies
_DATA_DEPENDENT_FIELDS = ("rows", "data_noise", "x", "y", "positive", "loss")
_FROZEN_FIELDS = ("runs", "standardize", "start", "iterations")


def is_editable(table: Table) -> bool:
    """Return whether the table is small enough for its points to be edited."""
    return table.row_count * len(table.columns) <= MAX_EDITABLE_CELLS


def set_point(plan: Plan, index: int | None, values: Sequence[float]) -> Table:
    """Return the table with point `index` of the selection changed, or with None, a point added.

    `values` holds the x columns and then y. A class or a level of text is given by its index.
    """
    table, selection = plan.table, plan.selection
    assert table and selection
    names = (*selection.x_names, selection.y_name)
    if len(values) != len(names):
        raise InputError(f"A point needs {len(names)} numbers, separated by commas.", "data")
    previous = [None] * len(names) if index is None else [*selection.x[index], selection.y[index]]
    cells = {}
    for name, value, previous_value in zip(names, values, previous, strict=True):
        if value == previous_value:
            continue  # so that a row of “not virginica” keeps its own species
        coding = get_label_values(plan, name)
        if coding and value not in range(len(coding)):
            choices = "0 or 1" if len(coding) == 2 else f"an integer from 0 to {len(coding) - 1}"
            raise InputError(f"“{name}” has {len(coding)} classes: give {choices}.", "data")
        cells[name] = coding[int(value)] if coding else value
    if index is None:
        return table.with_row(cells)
    return table.with_cells(int(selection.row_indexes[index]), cells) if cells else table


def remove_point(plan: Plan, index: int) -> Table:
    """Return the table without point `index` of the selection."""
    assert plan.table and plan.selection
    if len(plan.selection.row_indexes) == 1:
        raise InputError("This is the last point, and a fit needs at least one.", "data")
    return plan.table.without_row(int(plan.selection.row_indexes[index]))


def get_label_values(plan: Plan, name: str) -> tuple[float, ...] | None:
    """Return the table's value for each class or level of column `name`, if it has any."""
    assert plan.table and plan.selection
    if name == plan.selection.y_name:
        return plan.selection.class_values if plan.selection.is_classification else None
    column = plan.table.get_column(name)
    levels = plan.selection.x_levels[plan.selection.x_names.index(name)]
    return tuple(map(column.labels.index, levels)) or None


def replace_table(scene: Scene, plan: Plan, table: Table) -> Scene:
    """Use an edited table. The columns and the loss become explicit, so that they stay the same."""
    source = plan.scene if table is plan.table else plan.resolved.with_options(data=table)
    return replace(
        scene, **{key: getattr(source, key) for key in ("data", *_DATA_DEPENDENT_FIELDS)}
    )


def freeze_for_drag(scene: Scene, plan: Plan) -> Scene:
    """Freeze the settings whose trial runs are too slow to repeat for each move of a point."""
    if not plan.problem.curvature_bound:
        return freeze_step_sizes(scene, plan.resolved)
    # A step size from the curvature bound is cheap, and must follow the point to stay stable.
    scene = keep_automatic_choices(scene, plan.resolved)
    return use_plain_descent(scene)


def unfreeze_after_drag(scene: Scene, original: Scene, plan: Plan) -> Scene:
    """Undo `freeze_for_drag`, unless the user changed those settings during the drag."""
    unfrozen = replace(scene, **{key: getattr(original, key) for key in _FROZEN_FIELDS})
    return unfrozen if freeze_for_drag(unfrozen, plan) == scene else scene
