"""`Fit`, the problem J(θ) = mean over rows of loss(model(x, θ), y) + λ‖w‖²."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike

from gdexplorer.data.expansion import build_expansion
from gdexplorer.data.transforms import FeatureTransform, Standardization
from gdexplorer.errors import InputError
from gdexplorer.formula.evaluate import evaluate_nodes, extract_constants
from gdexplorer.formula.primitives import sigmoid
from gdexplorer.formula.tree import ZERO, Node, make_symbol, substitute_symbols
from gdexplorer.problems import least_squares
from gdexplorer.problems.architecture import DEFAULT_ACTIVATION, DEFAULT_HIDDEN, check_hidden
from gdexplorer.problems.dense_objective import DenseObjective
from gdexplorer.problems.initialization import (
    Scheme,
    initialize_network,
    parse_initialization,
    search_custom_start,
)
from gdexplorer.problems.layers import LayerValues, compute_log_softmax
from gdexplorer.problems.losses import Loss, find_loss
from gdexplorer.problems.models import Model, build_model, is_formula_model
from gdexplorer.problems.objective import L2_SYMBOL, VALUE, Objective, ObjectiveGraph
from gdexplorer.problems.problem import Problem
from gdexplorer.problems.samples import (
    draw_holdout_mask,
    encode_targets,
    is_binary,
    read_samples,
    requires_classes,
)
from gdexplorer.ranges import check_range, check_types

_VALUES_PER_CHUNK = 2**16
_MAX_UNROLLED_FEATURES = 100  # a wider linear model is too slow to compile as one formula
_DEFAULT_RUN_BUDGET_NS = 3e8


class ModelOptions(TypedDict):
    """The keyword arguments of `Fit` that choose its model."""

    model: str
    hidden: tuple[int, ...]
    activation: str
    init: str


class Fit(Problem):
    """The problem of fitting a model to data.

    Parameters
    ----------
    x
        The columns to predict from, with a row for each sample. A vector is one column. A pandas
        or polars frame, a dict of columns, or an array with text is read as a file is: it keeps
        its names, text becomes indicator features, and rows with a missing value are dropped.
    y
        The target of each sample, or the name of a column of the frame `x`.
    loss
        The name of a loss. The default is "log-loss" if the targets are classes, or else "mse".
        With three or more classes, log loss is the cross-entropy of a softmax.
    model
        "linear", "network", or a formula such as "a*exp(-k*x) + c".
    degree
        Every product of up to this many columns is a feature.
    features
        Formulas of the columns, such as "sin(x1)", each of which is one more feature.
    positive
        The class of `y` that counts as 1, with all others as 0.
    hidden, activation
        The width of a network's hidden layer or a sequence of widths, and the name of their
        activation or a formula in z. The defaults are 8 and "tanh". If both are left out, with the
        start, step size, iterations and optimizer, they are chosen to suit the data.
    init
        A network's initialization: "auto", "he", "xavier", "zeros", "normal:std=S" or
        "constant:value=C".
    sum
        Whether the rows' losses are summed rather than averaged.
    standardize
        Whether descent works on standardized features. With None, it does if no step size is given
        and standardizing helps. Results are always reported in the data's units.
    l2, l1
        The strengths λ of the penalties λ‖w‖² and λ‖w‖₁, which leave out the biases.
    holdout
        The fraction of rows that is kept out of training.
    seed
        The seed for the held-out rows and a network's initial weights.
    feature_names
        A name for each column of `x`, by which a formula may refer to it.

    Attributes
    ----------
    x, y, held_out_x, held_out_y
        The features and targets of the training rows and the held-out rows, in the data's units.
    expansion
        The transform from the given columns to the features.
    feature_names
        The name of each feature.
    selection
        How the data was taken from a table, unless it was given as arrays of numbers.
    class_names
        The name of each class. Targets that are all 0 or 1 have classes under any loss.
    classes
        The sorted classes, which `y` holds indexes into. It is empty for a regression.
    row_weight
        The factor of each row's loss in the objective: 1 for a sum, or 1/m for a mean.

    Raises
    ------
    InputError
        If the data or an option is invalid.
    """

    value_symbol = "J"

    def __init__(
        self,
        x: object,
        y: object,
        loss: str | None = None,
        model: str = "linear",
        *,
        degree: int = 1,
        features: Sequence[str] = (),
        positive: object = None,
        hidden: int | Sequence[int] | None = None,
        activation: str | None = None,
        init: str = "auto",
        sum: bool = False,
        standardize: bool | None = None,
        l2: float = 0.0,
        l1: float = 0.0,
        holdout: float = 0.0,
        seed: int = 0,
        feature_names: Sequence[str] | None = None,
    ) -> None:
        check_types(loss=loss, model=model, activation=activation, init=init, features=features)
        check_types(sum=sum, standardize=standardize, feature_names=feature_names, seed=seed)
        check_types(degree=degree, l2=l2, l1=l1, holdout=holdout)
        samples = read_samples(x, y, feature_names, positive, requires_classes(loss, model))
        self.selection, self.has_column_names = samples.selection, samples.has_names
        self.loss = find_loss(loss or ("log-loss" if samples.class_names else "mse"))
        y, self.classes = encode_targets(samples.y, self.loss)
        self.class_names = samples.class_names or tuple(f"{each:.15g}" for each in self.classes)
        degree = int(check_range("degree", degree))
        self.expansion = build_expansion(samples.column_names, samples.levels, degree, features)
        self.feature_names = self.expansion.feature_names
        self.initialization = parse_initialization(init)
        self.l1 = check_range("l1", l1)
        widths = DEFAULT_HIDDEN if hidden is None else check_hidden(hidden)
        function = DEFAULT_ACTIVATION if activation is None else activation
        self._set_model(ModelOptions(model=model, hidden=widths, activation=function, init=init))
        is_unspecified = hidden is None and activation is None
        self.allows_auto_architecture = self.model.is_network and is_unspecified
        self.sum, self.standardize = sum, bool(standardize)
        self.l2, self.seed = check_range("l2", l2), int(check_range("seed", seed))
        self.has_penalty = bool(l1 or l2)
        if self.model.is_custom and (standardize or self.has_penalty):
            raise InputError(
                "Standardization, L1 and L2 apply to linear models and networks, not to a formula.",
                "standardize" if standardize else "l2" if l2 else "l1",
            )
        is_scale_free = not (self.model.is_custom or self.has_penalty)
        self.allows_auto_standardization = standardize is None and is_scale_free

        x = self.expansion.expand_samples(samples.x)
        self.holdout = check_range("holdout", holdout)
        self.is_held_out = draw_holdout_mask(len(y), self.holdout, self.seed)
        self.held_out_x, self.held_out_y = x[self.is_held_out], y[self.is_held_out]
        training_rows = ~self.is_held_out if holdout else slice(None)
        self.x, self.y = x[training_rows], y[training_rows]
        self.row_weight = 1.0 if sum else 1 / len(self.y)

        self.has_held_out_rows = bool(holdout)
        self.lower_bound = self.loss.lower_bound * (len(self.y) if sum else 1)
        self.is_least_squares = self.model.is_linear and self.loss.is_squared_error
        self.is_convex = self.loss.is_convex and self.model.is_linear_in_parameters
        self.is_quadratic = (
            self.loss.is_squared_error and self.model.is_linear_in_parameters and not l1
        )

    @property
    def fit(self) -> Fit:
        """The problem itself."""
        return self

    @property
    def row_count(self) -> int:
        """The number of training rows."""
        return len(self.y)

    @cached_property
    def has_binary_targets(self) -> bool:
        """Whether every training target is 0 or 1, whatever the loss."""
        return not self.is_multiclass and is_binary(self.y)

    @cached_property
    def l1_weights(self) -> np.ndarray | None:  # type: ignore[override]
        """λ for each weight and 0 for each bias, or None without an L1 penalty."""
        return self.l1 * self.model.penalty_mask if self.l1 else None

    @property
    def class_count(self) -> int:
        """The number of classes, or 0 under a regression loss."""
        return len(self.classes)

    @property
    def is_multiclass(self) -> bool:
        """Whether there are three or more classes, with an output for each and a softmax."""
        return self.class_count > 2

    def with_architecture(self, hidden: tuple[int, ...], activation: str) -> Fit:
        """Return the same fit of a network, with other hidden layers."""
        fit = self._copy_without_caches()
        fit.standardization = self.standardization
        fit._set_model({**self.model_options, "hidden": hidden, "activation": activation})
        fit.allows_auto_architecture = False
        return fit

    @cached_property
    def standardized(self) -> Fit:
        """The same fit with `standardize=True`."""
        fit = self._copy_without_caches()
        fit.standardize, fit.allows_auto_standardization = True, False
        return fit

    def subsample(self, row_count: int) -> Fit:
        """Approximate the fit by at most `row_count` rows, drawn with replacement."""
        if self.row_count <= row_count:
            return self
        rows = np.random.RandomState(0).randint(self.row_count, size=row_count)
        fit = self._copy_without_caches()
        fit.x, fit.y, fit.standardization = self.x[rows], self.y[rows], self.standardization
        fit.row_weight = self.row_weight * self.row_count / row_count
        return fit

    @cached_property
    def standardization(self) -> Standardization:
        """The standardization of the training rows, whether or not the fit applies it."""
        return Standardization.from_features(self.x)

    @property
    def transforms(self) -> tuple[FeatureTransform, ...]:
        """The transforms that turn `x` into the model's inputs, in order."""
        return (self.standardization,) if self.standardize else ()

    @cached_property
    def inputs(self) -> np.ndarray:
        """The transformed features of the training rows."""
        return self.transform_features(self.x)

    def transform_features(self, x: np.ndarray) -> np.ndarray:
        """Apply `transforms` to rows that are in the data's units."""
        for transform in self.transforms:
            x = transform.apply(x)
        return x

    def to_standardized(self, points: np.ndarray) -> np.ndarray:
        """Convert parameters for the data's units to the coordinates that descent works in."""
        if not self.standardize:
            return points
        return self.model.transform_parameters(points, self.standardization)

    def to_original_units(self, points: np.ndarray) -> np.ndarray:
        """Convert points from the coordinates that descent works in to the data's units."""
        if not self.standardize:
            return points
        return self.model.transform_parameters(points, self.standardization.invert())

    @cached_property
    def objective(self) -> Objective:  # type: ignore[override]
        """The training objective, compressed by QR factorization if it is least squares."""
        if not self.is_least_squares or self._uses_dense_kernel:
            return self.row_objective
        r = self._r_factor * math.sqrt(self.row_weight)
        penalty = _build_row_graph(self.model, self.loss, bool(self.l2))[0].formula
        return least_squares.build_objective(self.variables, self.loss.tree, penalty, self.l2, r)

    @cached_property
    def row_objective(self) -> Objective:
        """The training objective as a sum over rows, which mini-batches need."""
        return self._build_row_objective(self.x, self.y, self.l2, self.row_weight)

    @cached_property
    def held_out_objective(self) -> Objective:
        """The loss of the held-out rows, on the scale of the training loss and without L2."""
        weight = self.row_weight * self.row_count / len(self.held_out_y)
        return self._build_row_objective(self.held_out_x, self.held_out_y, 0.0, weight)

    @property
    def row_loss(self) -> Node:
        """The loss of one row, as a formula in the parameters, the features and y.

        It exists only for a model with one output.
        """
        return substitute_symbols(self.loss.tree, {"h": self.model.prediction})

    def evaluate_per_row(
        self, formulas: Sequence[Node], point: np.ndarray, x: np.ndarray, y: ArrayLike = 0.0
    ) -> list[np.ndarray]:
        """Evaluate formulas in the parameters, features and y, for rows in the data's units."""
        bindings = dict(zip(self.variables, point, strict=True))
        bindings.update(zip(self.model.features, self.transform_features(x).T, strict=True), y=y)
        return [np.broadcast_to(value, len(x)) for value in evaluate_nodes(formulas, bindings)]

    def predict(self, point: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Return the model's output for each row: the logit, under a classification loss.

        With three or more classes, the result has a column of logits for each.
        """
        if not self.model.is_dense:
            return self.evaluate_per_row([self.model.prediction], point, x)[0]
        # In chunks, so that the hidden layers' values for a large table are never all in memory.
        width = x.shape[1] + sum(self.model.hidden)
        chunks = np.array_split(x, 1 + len(x) * width // _VALUES_PER_CHUNK)
        outputs = np.concatenate([self.compute_layers(point, rows)[-1].outputs for rows in chunks])
        return outputs if self.is_multiclass else outputs[:, 0]

    def predict_probabilities(self, point: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Return the probability of each class for each row: the softmax, or σ(−h) and σ(h)."""
        logits = self.predict(point, x)
        if self.is_multiclass:
            return np.asarray(np.exp(compute_log_softmax(logits)))
        return np.column_stack([sigmoid(-logits), sigmoid(logits)])

    def predict_classes(self, point: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Return each row's class index."""
        return self.classify_outputs(self.predict(point, x))

    def classify_outputs(self, outputs: np.ndarray) -> np.ndarray:
        """Return each output's class index. A regression on 0 and 1 has its threshold at ½."""
        if self.is_multiclass:
            return np.asarray(outputs.argmax(axis=1))
        return (outputs > (0.0 if self.loss.is_classification else 0.5)).astype(np.int64)

    def compute_layers(self, point: np.ndarray, x: np.ndarray) -> list[LayerValues]:
        """Return every layer's pre-activations and outputs, for rows in the data's units."""
        return self.model.compute_layers(point, self.transform_features(x))

    def compute_row_losses(self, point: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return the loss of each row."""
        return self.loss.compute_values(self.predict(point, x), y)

    def backpropagate(self, point: np.ndarray, x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
        """Return, for each layer, the derivative of each row's loss in each pre-activation.

        A weight's partial derivative for a row is its unit's derivative times its input.
        """
        values, activation = self.compute_layers(point, x), self.model.activation
        outputs = values[-1].outputs
        slopes = self.loss.compute_slopes(outputs if self.is_multiclass else outputs[:, 0], y)
        deltas = [slopes.reshape(outputs.shape)]
        with np.errstate(all="ignore"):
            for layer, below in zip(self.model.layers[:0:-1], values[-2::-1], strict=True):
                assert activation
                upstream = deltas[0] @ layer.get_weights(point)
                deltas.insert(0, upstream * activation.compute_slopes(below.pre_activations))
        return deltas

    def compute_accuracy(self, point: np.ndarray) -> float | None:
        """Return the training accuracy, or None unless y holds classes and `point` is finite."""
        if not (self.has_binary_targets or self.is_multiclass) or not np.isfinite(point).all():
            return None
        return float(np.mean(self.predict_classes(point, self.x) == self.y))

    def compute_held_out_losses(self, points: np.ndarray) -> np.ndarray:
        """Return the value of `held_out_objective` at each row of `points`."""
        return self.held_out_objective.compute(VALUE, points)[:, 0]

    @cached_property
    def least_squares_solution(self) -> np.ndarray | None:
        """The ordinary least-squares parameters of a linear regression, whatever its loss or L2."""
        if not self.model.is_linear or self.loss.is_classification:
            return None
        return least_squares.solve_least_squares(self._r_factor)

    @cached_property
    def curvature_bound(self) -> float | None:
        """The Lipschitz constant of the gradient, for a linear model under a smooth loss."""
        if not self.model.is_linear or self.loss.max_curvature is None:
            return None
        squared_norm = np.linalg.norm(self._r_factor[:, :-1], 2) ** 2
        curvature = self.loss.max_curvature * (2 if self.is_multiclass else 1)  # Böhning (1992)
        return float(curvature * self.row_weight * squared_norm + 2 * self.l2)

    @cached_property
    def default_start(self) -> np.ndarray:
        """Zero for a linear model, seeded weights for a network, or a search for a custom model."""
        if self.model.is_linear:
            return np.zeros(self.dimension)
        if self.model.is_custom:
            return search_custom_start(self)
        return self.draw_start(self.seed)

    def draw_start(self, seed: int) -> np.ndarray:
        """Return a network's initial parameters for `seed`, in working units."""
        start = initialize_network(self.model, self.initialization, seed)
        if self.initialization.scheme is not Scheme.AUTO:
            return start
        if not self.loss.is_classification:
            self.model.layers[-1].get_biases(start)[:] = self.y.mean()
        if self.standardize:
            return start
        return self.model.transform_parameters(start, self.standardization.invert())

    @cached_property
    def default_iterations(self) -> int:  # type: ignore[override]
        """The power of ten nearest to a fixed budget of work, within limits."""
        max_iterations = 5_000 if self.model.is_network else 100_000
        within_budget = _DEFAULT_RUN_BUDGET_NS / self.objective.cost_ns
        return min(max_iterations, max(100, int(10 ** int(math.log10(within_budget) + 0.5))))

    @cached_property
    def _r_factor(self) -> np.ndarray:
        return least_squares.compute_r_factor(self.inputs, self.y)

    def _set_model(self, options: ModelOptions) -> None:
        output_count = self.class_count if self.is_multiclass else 1
        architecture = options["hidden"], options["activation"], output_count
        if is_formula_model(options["model"]):
            self.expansion.check_identity()
        names = self.expansion.column_names if self.expansion.is_identity else self.feature_names
        self.model = build_model(options["model"], names, *architecture)
        self.model_options, self.variables = options, self.model.parameters
        self.is_smooth = self.loss.is_smooth and self.model.is_smooth and not self.l1

    @property
    def _uses_dense_kernel(self) -> bool:
        is_wide = self.model.is_linear and len(self.model.features) > _MAX_UNROLLED_FEATURES
        return self.model.is_dense or is_wide

    def _build_row_objective(
        self, x: np.ndarray, y: np.ndarray, l2: float, weight: float
    ) -> Objective:
        if self._uses_dense_kernel:
            scaling = self.standardization if self.standardize else None
            return DenseObjective(self.model, self.loss, x, y, scaling, l2, weight)
        inputs = self.inputs if x is self.x else self.transform_features(x)
        graph, constants = _build_row_graph(self.model, self.loss, bool(self.l2))
        return Objective(graph, [l2, *constants], [*inputs.T, y], weight)

    def _copy_without_caches(self) -> Fit:
        fit = copy.copy(self)
        # All the cached properties, except the one that depends only on the rows.
        for name in vars(Fit).keys() & vars(fit).keys() - {"standardization"}:
            delattr(fit, name)
        return fit


@lru_cache(maxsize=64)
def _build_row_graph(
    model: Model, loss: Loss, has_penalty: bool
) -> tuple[ObjectiveGraph, tuple[float, ...]]:
    """Return the graph of a fit's objective, and the values of the constants that follow λ."""
    symbols = model.parameters + model.features
    (prediction,), constants = extract_constants([model.prediction], symbols)
    penalized = np.flatnonzero(model.penalty_mask & has_penalty)
    squares = (make_symbol(symbols[index]) ** 2 for index in penalized)
    graph = ObjectiveGraph(
        model.parameters,
        formula=make_symbol(L2_SYMBOL) * sum(squares, ZERO),
        constants=(L2_SYMBOL, *constants),
        row_formula=substitute_symbols(loss.tree, {"h": prediction}),
        columns=(*model.features, "y"),
        prediction=prediction,
    )
    return graph, tuple(constants.values())
