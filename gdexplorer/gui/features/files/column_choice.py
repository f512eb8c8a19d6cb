"""Conversion of the table dialog's column choice into a runnable scene."""

from dataclasses import dataclass, replace
from itertools import product

from gdexplorer.cancellation import CancellationToken
from gdexplorer.data.selection import select_columns
from gdexplorer.data.table import Table
from gdexplorer.errors import InputError
from gdexplorer.gui.features.files.loading import check_runnable
from gdexplorer.problems.losses import find_loss
from gdexplorer.scene import edits
from gdexplorer.scene.plan import Plan, make_plan
from gdexplorer.scene.scene import Scene


@dataclass(frozen=True)
class ColumnChoice:
    """The `Scene` fields that the table dialog sets. A default means an automatic choice."""

    x: tuple[str, ...] = ()
    y: str | None = None
    positive: str | None = None
    standardize: bool | None = None


@dataclass(frozen=True)
class FitPreview:
    """A runnable scene, its plan, and its `choice` with the columns filled in."""

    scene: Scene
    plan: Plan
    choice: ColumnChoice
    note: str = ""


def preview_new_table(
    previous: Scene, table: Table, choice: ColumnChoice, token: CancellationToken
) -> FitPreview:
    """Fit a linear model to `table`, with the optimizers and the view of `previous`."""
    choice, _ = _complete_choice(table, choice)
    return _plan_preview(
        edits.switch_problem(previous, Scene(data=table, **vars(choice))), choice, token
    )


def preview_new_columns(
    previous: Scene, choice: ColumnChoice, token: CancellationToken
) -> FitPreview:
    """Apply `choice` to the data of `previous`, keeping its model and loss if they still apply."""
    plan = make_plan(previous, token=token)
    assert plan.table and plan.selection
    resolved = plan.resolved
    if (choice.x, choice.y, choice.positive) == (resolved.x, resolved.y, resolved.positive):
        if choice.standardize != previous.standardize:
            previous = edits.change_scaling(previous, standardize=choice.standardize)
        return _plan_preview(previous, choice, token)

    keeps_classes = plan.selection.is_multiclass and choice.y == resolved.y
    choice, is_classification = _complete_choice(plan.table, choice, keeps_classes or None)
    scene = edits.change_model(previous, **vars(choice))
    if choice.x != resolved.x:  # x1 would mean another column
        scene = replace(scene, features=())
    is_loss_invalid = find_loss(resolved.loss or "mse").is_classification and not is_classification
    if is_classification != plan.selection.is_classification or is_loss_invalid:
        scene = replace(scene, loss=None, iterations=None)
    errors = []
    for model, loss in dict.fromkeys(product((scene.model, "linear"), (scene.loss, None))):
        try:
            preview = _plan_preview(replace(scene, model=model, loss=loss), choice, token)
        except InputError as error:
            errors.append(error)
        else:
            note = "The model does not apply to these columns, so it is now linear."
            return replace(preview, note=note if model != previous.model else "")
    raise errors[-1]


def _complete_choice(
    table: Table, choice: ColumnChoice, requires_classes: bool | None = None
) -> tuple[ColumnChoice, bool]:
    """Return `choice` with its columns filled in, and whether the task is classification."""
    selection = select_columns(table, choice.x, choice.y, choice.positive, requires_classes)
    return replace(choice, x=selection.x_names, y=selection.y_name), selection.is_classification


def _plan_preview(scene: Scene, choice: ColumnChoice, token: CancellationToken) -> FitPreview:
    check_runnable(scene, token)
    return FitPreview(scene, make_plan(scene, token=token), choice)
