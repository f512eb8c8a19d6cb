"""Models, which map parameters and features to predictions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from gdexplorer.data.transforms import Standardization
from gdexplorer.errors import InputError, make_unknown_name_error
from gdexplorer.formula.names import make_feature_names
from gdexplorer.formula.parse import parse_model
from gdexplorer.formula.properties import compute_degree, has_piecewise_op
from gdexplorer.formula.tree import Node, make_symbol, substitute_symbols
from gdexplorer.problems.activations import Activation, parse_activation
from gdexplorer.problems.architecture import MAX_PARAMETERS
from gdexplorer.problems.layers import Layer, LayerValues, run_forward_pass, stack_layers

_POSITIONAL_FEATURE = re.compile(r"x[0-9]*")


@dataclass(frozen=True, eq=False)
class Model:
    """A stack of dense layers, or a typed formula.

    Attributes
    ----------
    parameters, features
        The names of the model's symbols, in the order of a point and of a row of data.
    layers
        The dense layers, from the one that reads the features to the output. A custom model has
        none.
    activation
        The hidden layers' activation, or None if there is no hidden layer.
    formula
        The prediction of a custom model.
    column_names
        The name of each feature, if a custom model's text refers to the data by column name.
    """

    parameters: tuple[str, ...]
    features: tuple[str, ...]
    layers: tuple[Layer, ...] = ()
    activation: Activation | None = None
    formula: Node | None = None
    column_names: tuple[str, ...] = ()

    @property
    def is_linear(self) -> bool:
        """Whether each output is θ0 + θ1·x1 + …: one layer, with no activation."""
        return len(self.layers) == 1

    @property
    def is_network(self) -> bool:
        """Whether the model has a hidden layer."""
        return len(self.layers) > 1

    @property
    def is_custom(self) -> bool:
        """Whether the model has no layers, so that neither standardization nor L2 applies."""
        return not self.layers

    @property
    def is_dense(self) -> bool:
        """Whether the model is computed by matrix products, and not from a scalar formula."""
        return self.is_network or self.output_count > 1

    @cached_property
    def is_linear_in_parameters(self) -> bool:
        """Whether the prediction is affine in the parameters, as `a + b*x^2` is."""
        if self.formula is None:
            return self.is_linear
        return compute_degree(self.formula, self.parameters) <= 1

    @cached_property
    def is_smooth(self) -> bool:
        """Whether no piecewise operation, such as relu, depends on a parameter."""
        if self.activation:
            return not has_piecewise_op(self.activation.tree, ("z",))
        return self.formula is None or not has_piecewise_op(self.formula, self.parameters)

    @property
    def hidden(self) -> tuple[int, ...]:
        """The width of each hidden layer."""
        return tuple(layer.unit_count for layer in self.layers[:-1])

    @property
    def output_count(self) -> int:
        """The number of values predicted for each row."""
        return self.layers[-1].unit_count if self.layers else 1

    @cached_property
    def outputs(self) -> tuple[Node, ...]:
        """A scalar formula for each output. It has a node per weight, so it suits small models."""
        if self.formula is not None:
            return (self.formula,)
        symbols = np.array(list(map(make_symbol, self.parameters)))
        nodes = list(map(make_symbol, self.features))
        for layer in self.layers:
            nodes = [
                sum((weight * x for weight, x in zip(weights, nodes, strict=True)), bias)
                for bias, *weights in layer.get_matrix(symbols)
            ]
            if self.activation and layer is not self.layers[-1]:
                nodes = [substitute_symbols(self.activation.tree, {"z": z}) for z in nodes]
        return tuple(nodes)

    @property
    def prediction(self) -> Node:
        """The formula of a model with one output."""
        (output,) = self.outputs
        return output

    @cached_property
    def penalty_mask(self) -> np.ndarray:
        """Whether each parameter is a layer's weight. Penalties apply to those, not to biases."""
        mask = np.zeros(len(self.parameters), dtype=bool)
        for layer in self.layers:
            layer.get_weights(mask)[:] = True
        mask.flags.writeable = False
        return mask

    def locate_parameter(self, index: int) -> tuple[int, int, int | None]:
        """Return the indexes of a parameter's layer, unit and input. A bias has None as input."""
        number = sum(layer.indices.stop <= index for layer in self.layers)
        unit, column = divmod(
            index - self.layers[number].offset, 1 + self.layers[number].input_count
        )
        return number, unit, column - 1 if column else None

    def compute_layers(self, point: np.ndarray, inputs: np.ndarray) -> list[LayerValues]:
        """Return every layer's pre-activations and outputs, for rows of transformed features."""
        return run_forward_pass(self.layers, self.activation, point, inputs)

    def compute_layer_norms(self, vector: np.ndarray) -> np.ndarray:
        """Return the Euclidean norm of each layer's part of `vector`, such as a gradient."""
        with np.errstate(all="ignore"):
            norms = [np.linalg.norm(vector[..., layer.indices], axis=-1) for layer in self.layers]
        return np.stack(norms, axis=-1)

    def transform_parameters(self, points: np.ndarray, transform: Standardization) -> np.ndarray:
        """Return the parameters that give the same predictions from `transform.apply(x)`."""
        result, layer = np.array(points, dtype=float, order="C"), self.layers[0]
        biases, weights = layer.get_biases(result), layer.get_weights(result)
        with np.errstate(all="ignore"):
            biases += (weights * transform.shifts).sum(-1)
            weights *= transform.scales
        return result


def is_formula_model(text: str) -> bool:
    """Return whether `text` is a formula, and not the name of a model."""
    return not re.fullmatch(r"[a-z]{4,}", text.strip().casefold())


def build_model(
    text: str,
    column_names: tuple[str, ...],
    hidden: tuple[int, ...],
    activation: str,
    output_count: int = 1,
) -> Model:
    """Build the model that `text` names ("linear", "logistic" or "network") or gives as a formula.

    `column_names` has a name for each feature. `hidden` and `activation` apply to a network.
    """
    name = text.strip().casefold()
    if name in ("linear", "logistic"):
        return build_layered_model((len(column_names), output_count))
    if name == "network":
        widths = len(column_names), *hidden, output_count
        return build_layered_model(widths, parse_activation(activation))
    if not is_formula_model(text):
        raise make_unknown_name_error("model", text, ("linear", "network"), "model")
    if output_count > 1:
        raise InputError(
            f"A typed model has one output, and y has {output_count} classes. Choose a positive "
            "class to separate from the rest, or a linear model or a network.",
            "positive",
        )
    try:
        return build_custom_model(text, column_names)
    except InputError as error:
        raise InputError(str(error), "model") from None


@lru_cache(maxsize=32)
def build_layered_model(widths: tuple[int, ...], activation: Activation | None = None) -> Model:
    """Build a linear model or a network. `widths` counts the features, then each layer's units.

    Raises
    ------
    InputError
        If the model would have more than `MAX_PARAMETERS` parameters.
    """
    layers = stack_layers(widths)
    if (count := layers[-1].indices.stop) > MAX_PARAMETERS:
        raise InputError(
            f"The layers {'-'.join(map(str, widths))} have {count:,} parameters, and the limit is "
            f"{MAX_PARAMETERS:,}. Use fewer {'units' if activation else 'features or classes'}.",
            "hidden" if activation else "x",
        )
    parameters = tuple(
        name
        for number, layer in enumerate(layers, 1)
        for unit in range(1, layer.unit_count + 1)
        for name in _name_unit_parameters(layers, number, unit)
    )
    return Model(parameters, make_feature_names(widths[0]), layers, activation)


@lru_cache(maxsize=32)
def build_custom_model(text: str, column_names: tuple[str, ...]) -> Model:
    """Parse a formula whose data is x or x1, x2, …, or else the columns by name.

    Every other symbol is a parameter.

    Raises
    ------
    InputError
        If `text` is not a formula, or uses no data, no parameter, or a feature that does not exist.
    """
    features = make_feature_names(len(column_names))
    by_position = {"x1": features[0], **{feature: feature for feature in features}}
    known_names = tuple(sorted({"x", *by_position}))
    formula = parse_model(text, known_names, column_names)
    positional = set(filter(_POSITIONAL_FEATURE.fullmatch, formula.variables))
    if invalid := sorted(positional - by_position.keys() - set(column_names)):
        count = len(features)
        available = "one x column, x" if count == 1 else f"{count} x columns, x1 to x{count}"
        raise InputError(f"The model uses “{invalid[0]}”, but the data has {available}.")
    # Columns that are themselves called x2 and x3, or x and t, can only be meant by name.
    uses_column_names = not positional or not positional <= by_position.keys()
    if uses_column_names:
        bindings = dict(zip(column_names, features, strict=True))
        _check_column_usage(text, formula.variables, column_names)
    else:
        bindings, formula = by_position, parse_model(text, known_names)
    parameters = tuple(label for label in formula.variables if label not in bindings)
    if "y" in parameters:
        raise InputError("The model predicts y, so y cannot be a parameter. Rename it.")
    if not parameters:
        raise InputError("The model has no parameter to fit. Add some, as in a*x + b.")
    symbols = {label: make_symbol(feature) for label, feature in bindings.items()}
    prediction = substitute_symbols(formula.tree, symbols)
    names = column_names * uses_column_names
    return Model(parameters, features, formula=prediction, column_names=names)


def _check_column_usage(text: str, symbols: Sequence[str], column_names: Sequence[str]) -> None:
    """Reject a model that reads no column, or that would fit a mistyped column as a parameter."""
    unused = [name for name in column_names if name not in symbols]
    for name in unused:
        match = re.search(rf"(?i)(?<!\w){re.escape(name)}(?![\w(])", text)
        if match and len(name) > 1 and match[0] not in (name, *column_names):
            raise InputError(f"There is no column “{match[0]}”. Did you mean “{name}”?")
    if len(unused) == len(column_names):
        features = make_feature_names(len(column_names))
        choices = [
            feature if feature == name else f"{feature} or “{name}”"
            for feature, name in zip(features[:3], column_names, strict=False)
        ]
        raise InputError(
            "The model uses no data, so its prediction is the same for every row. "
            f"For the data, write {'; '.join(choices)}{'; and so on' * (len(features) > 3)}."
        )
    if mixed := next(filter(_POSITIONAL_FEATURE.fullmatch, set(symbols) - set(column_names)), None):
        raise InputError(f"The model uses columns by name, and there is no column “{mixed}”.")


def _name_unit_parameters(layers: Sequence[Layer], number: int, unit: int) -> list[str]:
    """Return the names of the bias and weights of `unit` in layer `number`, both counted from 1.

    A linear model has θ, hidden units have b and w, and a network's outputs have c and v. The
    subscripts are the layer, the unit and the input. A sole hidden layer or output is not numbered.
    """
    layer, is_output = layers[number - 1], number == len(layers)
    if is_output:
        subscripts = [unit] * (layer.unit_count > 1)
    else:
        subscripts = [number] * (len(layers) > 2) + [unit]
    prefix, sources = "".join(f"{each}_" for each in subscripts), range(1, layer.input_count + 1)
    if len(layers) == 1:
        return [f"θ{prefix}{source}" for source in (0, *sources)]
    bias, weight = "cv" if is_output else "bw"
    return [bias + prefix[:-1], *(f"{weight}{prefix}{source}" for source in sources)]
