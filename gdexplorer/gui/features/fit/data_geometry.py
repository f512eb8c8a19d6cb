"""The coordinates of everything in the data plot. They can be computed on any thread."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

import numpy as np

from gdexplorer.analysis.inspection.loss_summary import compute_accuracy
from gdexplorer.formula.primitives import sigmoid
from gdexplorer.gui.features.fit.base import sample_rows
from gdexplorer.gui.plots.scales import Range
from gdexplorer.number_text import format_number
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.layers import compute_log_softmax
from gdexplorer.scene.notation import format_variable_name, list_feature_symbols
from gdexplorer.scene.plan import Plan
from gdexplorer.scene.point_edits import is_editable

_CURVE_SAMPLE_COUNT = 240
_GRID_COLUMNS, _GRID_ROWS = 64, 44
_MAX_EQUATION_TERMS = 8
_RTOL = 1e-6  # a converged run leaves relative errors up to this size
_GOLDEN_RATIO_CONJUGATE = 0.6180339887  # its multiples modulo 1 are a low-discrepancy sequence


class PlotKind(Enum):
    """What the axes of the data plot are."""

    CURVE = auto()  # the target against the only feature
    DECISION_REGIONS = auto()  # the two features of a classifier
    PREDICTED_VS_ACTUAL = auto()  # a regression with several features
    CLASS_STRIPS = auto()  # the class against a predicted probability, for other classifiers


class ScatterData:
    """The rows of a plan that are drawn. `indexes` locates them in `selection`."""

    def __init__(self, plan: Plan, fit: Fit) -> None:
        assert plan.table and plan.selection
        self.plan, self.fit, self.selection = plan, fit, plan.selection
        selection = self.selection
        self.is_editable = is_editable(plan.table)
        self.is_classification = selection.is_classification
        # Identifies the table and its columns. Editing a point does not change it.
        columns = selection.x_names, selection.y_name
        self.source_key = plan.table.name, columns, self.is_classification
        self.indexes = sample_rows(selection, fit)
        self.x, self.y = selection.x[self.indexes], selection.y[self.indexes]
        self.is_held_out = fit.is_held_out[self.indexes]
        feature_count = self.x.shape[1]
        if feature_count == 1 and not fit.is_multiclass:
            self.kind = PlotKind.CURVE
        elif self.is_classification:
            self.kind = PlotKind.DECISION_REGIONS if feature_count == 2 else PlotKind.CLASS_STRIPS
        else:
            self.kind = PlotKind.PREDICTED_VS_ACTUAL

    @property
    def has_fixed_positions(self) -> bool:
        """Whether the positions of the rows are independent of the model."""
        return self.kind in (PlotKind.CURVE, PlotKind.DECISION_REGIONS)

    @property
    def axis_titles(self) -> tuple[str, str]:
        """The titles of the x and y axes."""
        x_names, y_name, loss = self.selection.x_names, self.selection.y_name, self.fit.loss
        if self.fit.is_multiclass:
            output = "P(true class)"
        elif loss.is_log_loss:
            output = f"P({self.class_titles[1]})"
        else:
            output = "σ(h)" if loss.is_classification else f"predicted {y_name}"
        return {
            PlotKind.CURVE: (x_names[0], output if loss.is_log_loss else y_name),
            PlotKind.DECISION_REGIONS: (x_names[0], x_names[-1]),
            PlotKind.PREDICTED_VS_ACTUAL: (f"actual {y_name}", "predicted"),
            PlotKind.CLASS_STRIPS: (output, "true class"),
        }[self.kind]

    @property
    def class_titles(self) -> list[str]:
        """The name of each class, with the target column's name if it is only a number."""
        y_name, names = self.selection.y_name, self.selection.class_names
        return [name if name[:1].isalpha() else f"{y_name} = {name}" for name in names]

    @property
    def bounds(self) -> tuple[Range, Range]:
        """The x and y ranges that contain every drawn row."""
        columns = self.x[:, 0], self.x[:, -1], self.y
        first, last, y = ((float(column.min()), float(column.max())) for column in columns)
        return {
            PlotKind.CURVE: (first, (-0.06, 1.06) if self.is_classification else y),
            PlotKind.DECISION_REGIONS: (first, last),
            PlotKind.PREDICTED_VS_ACTUAL: (y, y),
            PlotKind.CLASS_STRIPS: ((0.0, 1.0), (-0.35, len(self.class_titles) - 0.65)),
        }[self.kind]

    @property
    def evaluations_per_model(self) -> int:
        """The number of inputs at which a model is evaluated in order to draw it."""
        if self.kind is PlotKind.DECISION_REGIONS:
            return _GRID_COLUMNS * _GRID_ROWS
        return _CURVE_SAMPLE_COUNT if self.kind is PlotKind.CURVE else len(self.y)

    def get_row_values(self, index: int) -> list[float]:
        """Return the features and then the target of drawn row `index`."""
        return [*self.x[index].tolist(), float(self.y[index])]

    def compute_positions(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the x and y of each row. Class labels are jittered so that equal rows show."""
        if self.kind is PlotKind.DECISION_REGIONS:
            return self.x[:, 0], self.x[:, -1]
        if not self.is_classification:
            return (self.x[:, 0], self.y) if self.kind is PlotKind.CURVE else (self.y, outputs)
        jitter = self.selection.row_indexes[self.indexes] * _GOLDEN_RATIO_CONJUGATE % 1 - 0.5
        if self.kind is PlotKind.CURVE:
            return self.x[:, 0], self.y + 0.1 * jitter
        return outputs, self.y + 0.7 * jitter


@dataclass(frozen=True, eq=False)
class ModelSnapshot:
    """A model at iterate `index` of `points`, drawn in the color of run `style`."""

    style: int
    fit: Fit
    points: np.ndarray
    index: int = 0

    @cached_property
    def point(self) -> np.ndarray:
        """The iterate. It is read on first use, because a long run may have to replay steps."""
        return np.asarray(self.points[self.index])

    def compute_outputs(self, x: np.ndarray) -> np.ndarray:
        """Return predictions on the target's scale, so that a decision boundary is at 0.5."""
        predictions = self.fit.predict(self.point, self.fit.expansion.apply(x))
        return sigmoid(predictions) if self.fit.loss.is_classification else predictions

    def compute_row_outputs(self, data: ScatterData) -> np.ndarray:
        """Return each drawn row's output, which for a softmax is its own class's probability."""
        if not self.fit.is_multiclass:
            return self.compute_outputs(data.x)
        probabilities = self.fit.predict_probabilities(self.point, self.fit.expansion.apply(data.x))
        return np.asarray(probabilities[np.arange(len(data.y)), data.y.astype(int)])

    def compute_accuracies(self) -> list[float]:
        """Return the accuracy on the training rows and, if there are any, on the held-out rows."""
        subsets = (False, True) if self.fit.holdout else (False,)
        return [compute_accuracy(self.fit, self.point, is_held_out) for is_held_out in subsets]


@dataclass(eq=False)
class FitGeometry:
    """One frame of the data plot, in data coordinates.

    Attributes
    ----------
    selected_model
        The selected run's model, or None if that run is hidden.
    outputs
        The selected run's output for each drawn row.
    model_points
        By run style, with the selected run last: its curve, its decision boundary, or its position
        of each row. Each is an array of (x, y) rows, in which NaN breaks a line.
    least_squares_points
        The same for the least-squares solution, if there is one.
    output_grid
        The selected model's probability of each class over `view_range`, with the top row first.
    """

    data: ScatterData
    view_range: tuple[Range, Range]
    selected_model: ModelSnapshot | None
    outputs: np.ndarray
    model_points: dict[int, np.ndarray] = field(default_factory=dict)
    least_squares_points: np.ndarray | None = None
    output_grid: np.ndarray | None = None

    @property
    def is_undecided(self) -> bool:
        """Whether a classifier favors no class in any row, so that rounding decides its score."""
        uniform = 1 / max(len(self.data.class_titles), 2)
        return self.data.is_classification and bool((np.abs(self.outputs - uniform) < _RTOL).all())


def compute_geometry(
    data: ScatterData,
    view_range: tuple[Range, Range],
    selected: ModelSnapshot,
    visible: Sequence[ModelSnapshot],
    previous: FitGeometry | None,
) -> FitGeometry:
    """Evaluate the `visible` models over `view_range`, and the `selected` one on the rows.

    The least-squares solution is reused from `previous` if the data and the range are the same.
    """
    with np.errstate(all="ignore"):
        outputs = selected.compute_row_outputs(data)
        geometry = FitGeometry(data, view_range, selected if selected in visible else None, outputs)
        for model in sorted(visible, key=lambda model: model is selected):
            if data.kind is PlotKind.DECISION_REGIONS:
                geometry.model_points[model.style], grid = _trace_boundary(model, view_range)
                geometry.output_grid = grid if model is selected else None
            else:
                geometry.model_points[model.style] = _sample_model(data, model, view_range)
        if previous and (previous.data, previous.view_range) == (data, view_range):
            geometry.least_squares_points = previous.least_squares_points
        elif not data.is_classification and data.fit.least_squares_solution is not None:
            solution = ModelSnapshot(0, data.fit, data.fit.least_squares_solution[None])
            geometry.least_squares_points = _sample_model(data, solution, view_range)
    return geometry


def format_model(snapshot: ModelSnapshot, data: ScatterData) -> str:
    """Return a model's equation or parameters in the original units, or a network's size."""
    model = snapshot.fit.model
    if model.is_network:
        assert model.activation
        unit_count = sum(model.hidden)
        return f"{unit_count:,} {model.activation.name} unit{'s' * (unit_count > 1)}"
    if model.is_dense:
        return f"softmax over {model.output_count} classes"
    values = snapshot.fit.to_original_units(snapshot.point)[:_MAX_EQUATION_TERMS]
    digits, ellipsis = 4 if len(values) < 4 else 3, " …" * (len(snapshot.point) > len(values))
    if model.is_custom:
        pairs = zip(map(format_variable_name, model.parameters), values.tolist(), strict=False)
        return ",  ".join(f"{name} = {format_number(v, digits)}" for name, v in pairs) + ellipsis
    with np.errstate(all="ignore"):  # A term with a negligible effect on the drawn rows reads 0.
        features = snapshot.fit.expansion.apply(data.x)[:, : len(values) - 1]
        effects = np.abs(values) * [1, *np.abs(features).max(axis=0)]
        is_negligible = effects < _RTOL * min(effects.max(), np.ptp(data.y))
    intercept, *weights = np.where(is_negligible, 0, values).tolist()
    terms = [
        f"{'−' if weight < 0 else '+'} {format_number(abs(weight), digits)} {name}"
        for weight, name in zip(weights, list_feature_symbols(snapshot.fit), strict=False)
    ]
    return " ".join([f"h = {format_number(intercept, digits)}", *terms]) + ellipsis


def _sample_model(
    data: ScatterData, model: ModelSnapshot, view_range: tuple[Range, Range]
) -> np.ndarray:
    if data.kind is not PlotKind.CURVE:
        return np.column_stack(data.compute_positions(model.compute_row_outputs(data)))
    is_classifier = model.fit.loss.is_classification
    is_straight = (
        model.fit.model.is_linear and model.fit.expansion.is_identity and not is_classifier
    )
    x = np.linspace(*view_range[0], 2 if is_straight else _CURVE_SAMPLE_COUNT)
    y = model.compute_outputs(x[:, None])
    if is_straight:
        return np.column_stack([x, y])
    if is_classifier and not data.fit.loss.is_log_loss:
        # The outputs are not probabilities, so draw the predicted class as a step function.
        edges = np.concatenate([x[:1], x[:-1] / 2 + x[1:] / 2, x[-1:]])
        return np.column_stack([np.repeat(edges, 2)[1:-1], np.repeat(y > 0.5, 2)])
    side = np.sign(y - np.clip(y, *view_range[1]))
    poles = np.flatnonzero(side[1:] * side[:-1] < 0) + 1  # jumps from above the view to below it
    return np.insert(np.column_stack([x, y]), poles, np.nan, axis=0)


def _trace_boundary(
    model: ModelSnapshot, view_range: tuple[Range, Range]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the decision boundary, and the grid of class probabilities with its top row first."""
    import contourpy  # here, to keep start-up fast: the opening scene shows this panel

    fit = model.fit
    x, y = np.linspace(*view_range[0], _GRID_COLUMNS), np.linspace(*view_range[1], _GRID_ROWS)
    inputs = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
    predictions = fit.predict(model.point, fit.expansion.apply(inputs)).reshape(len(y), len(x), -1)
    # A margin between logits interpolates smoothly across a steep boundary, unlike a probability.
    if fit.is_multiclass:
        probabilities = np.exp(compute_log_softmax(predictions))
        second, first = np.split(np.sort(predictions)[..., -2:], 2, axis=-1)
        margins = predictions - np.where(predictions == first, second, first)
    else:
        is_logit = fit.loss.is_classification
        outputs = sigmoid(predictions) if is_logit else predictions
        probabilities = np.concatenate([1 - outputs, outputs], axis=-1)
        margins = predictions if is_logit else predictions - 0.5
    lines = [np.empty((0, 2))]
    for margin in np.moveaxis(np.clip(margins, -1e100, 1e100), -1, 0):
        if np.nanmax(margin, initial=0) > _RTOL:  # a class that never leads has no boundary
            generator = contourpy.contour_generator(x, y, margin, line_type="ChunkCombinedNan")
            if (line := generator.lines(0)[0][0]) is not None:
                lines += [np.asarray(line), np.full((1, 2), np.nan)]
    return np.concatenate(lines[:-1] or lines), probabilities[::-1]
