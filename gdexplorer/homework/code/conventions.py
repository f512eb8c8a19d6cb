"""The forms in which courses pass a fit's data and parameters."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from itertools import product

import numpy as np

from gdexplorer.homework.code.signature import Form, Role, StudentFunction
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.parameter_layout import Block, ParameterLayout
from gdexplorer.problems.problem import Problem

MAX_UNWATCHED_ROWS = 1000  # beyond this, a wrong convention could broadcast to gigabytes


class Orientation(Enum):
    """The shape of a vector of n numbers. A matrix is n × outputs, or its transpose for ROW."""

    FLAT = (-1,)
    COLUMN = (-1, 1)
    ROW = (1, -1)


class ArrayType(Enum):
    """The type of the arrays."""

    NDARRAY = auto()
    TENSOR = auto()  # float32, with requires_grad on the parameters
    PLAIN_TENSOR = auto()
    MATRIX = auto()
    LIST = auto()
    DATA_FRAME = auto()


_FLAT, _COLUMN, _ROW = Orientation
# The orientations of the parameters and of the targets, with the most common first.
_ORIENTATIONS = (
    *((_FLAT, _FLAT), (_COLUMN, _COLUMN), (_COLUMN, _ROW), (_ROW, _ROW)),
    *((_ROW, _COLUMN), (_COLUMN, _FLAT), (_FLAT, _COLUMN), (_ROW, _FLAT)),
)
_COMMON_ORIENTATIONS = {
    ArrayType.MATRIX: ((_ROW, _COLUMN), (_COLUMN, _COLUMN)),
    ArrayType.LIST: ((_FLAT, _FLAT),),
    ArrayType.DATA_FRAME: ((_FLAT, _FLAT), (_COLUMN, _FLAT)),
}


@dataclass(frozen=True, eq=False)
class Convention:
    """One way to pass a problem's data and parameters.

    Attributes
    ----------
    problem, user_layout
        The objective, and the structure of the user's start, which is kept wherever it can be.
    has_ones
        Whether the data has a column of ones for the bias.
    is_transposed
        Whether the data has a column for each sample.
    is_vector
        Whether the only feature is passed as a vector, with a scalar weight.
    is_bias_last
        Whether the bias is the last of the parameters, and not the first.
    swaps_weights_and_bias
        Whether `a` and `b` mean a + bx, and not ax + b.
    has_signed_labels
        Whether two classes are −1 and 1.
    penalty_factor
        The student's λ as a multiple of the fit's: 2m if their penalty is λ/2m·‖w‖².
    """

    problem: Problem
    user_layout: ParameterLayout | None
    array_type: ArrayType = ArrayType.NDARRAY
    has_ones: bool = False
    is_transposed: bool = False
    is_vector: bool = False
    parameter_orientation: Orientation = _FLAT
    target_orientation: Orientation = _FLAT
    is_bias_last: bool = False
    swaps_weights_and_bias: bool = False
    has_signed_labels: bool = False
    penalty_factor: float = 1.0

    @property
    def fit(self) -> Fit:
        """The problem, which must be a fit."""
        assert self.problem.fit
        return self.problem.fit

    @property
    def is_linear_fit(self) -> bool:
        """Whether the parameters are the weights and biases of a linear model."""
        return bool(self.problem.fit and self.problem.fit.model.is_linear)

    def get_layout(self, form: Form) -> ParameterLayout:
        """Return the structure in which a function of this `form` takes the parameters."""
        if form is Form.VARIABLES:
            return self._variable_layout
        return self._split_layout if form is Form.WEIGHTS_AND_BIAS else self._whole_layout

    def make_data(self, role: Role, point: np.ndarray) -> object:
        """Return a new array of the fit's data for `role`. Predictions are those at `point`."""
        if role is Role.DATA:
            return self._name_columns(self._convert(self._features))
        if role is Role.ROWS:
            rows = self._convert(np.column_stack([self._features, self._targets]))
            return self._name_columns(rows, "y")
        if role is Role.TARGETS:
            is_class_index = self.fit.is_multiclass and self.target_orientation is _FLAT
            return self._convert(self._targets, is_class_index)
        fit, predictions = self.fit, self.fit.predict(point, self.fit.x)
        if fit.loss.is_log_loss:
            probabilities = fit.predict_probabilities(point, fit.x)
            predictions = probabilities if fit.is_multiclass else probabilities[:, 1]
        return self._convert(self._orient(predictions, self.target_orientation))

    def make_parameters(self, form: Form, point: np.ndarray, keeps_integers: bool) -> object:
        """Return `point` in a new container, for a function of this `form`."""
        parameters = self.get_layout(form).unflatten(point, keeps_integers)
        if self.array_type not in (ArrayType.MATRIX, ArrayType.LIST) or self.user_layout:
            return parameters
        if isinstance(parameters, dict):
            return {k: self._convert(v) if np.ndim(v) else v for k, v in parameters.items()}
        return self._convert(np.asarray(parameters))

    def list_value_variants(self, functions: Sequence[StudentFunction]) -> Iterator[Convention]:
        """Yield the conventions that have these shapes, and differ in what the numbers mean."""
        if (fit := self.problem.fit) is None:
            yield self
            return
        names = {binding.parameter.name for each in functions for binding in each.bindings}
        takes_data = any(each.takes_data for each in functions)
        has_penalty = fit.has_penalty and any(each.has_role(Role.PENALTY) for each in functions)
        is_whole = any(each.form in (Form.WHOLE, Form.NONE) for each in functions)
        for is_bias_last, swaps, is_signed, factor in product(
            _list_flags(self.is_linear_fit and takes_data and is_whole),
            _list_flags({"a", "b"} <= names and fit.dimension == 2),
            _list_flags(takes_data and fit.loss.is_classification and not fit.is_multiclass),
            (2 * fit.row_count, 1, 2, fit.row_count) if has_penalty else (1,),
        ):
            yield replace(
                self,
                is_bias_last=is_bias_last,
                swaps_weights_and_bias=swaps,
                has_signed_labels=is_signed,
                penalty_factor=factor,
            )

    @cached_property
    def _features(self) -> np.ndarray:
        features = self.fit.inputs
        if self.has_ones:
            features = np.insert(features, features.shape[1] * self.is_bias_last, 1.0, axis=1)
        return features[:, 0] if self.is_vector else features.T if self.is_transposed else features

    @cached_property
    def _targets(self) -> np.ndarray:
        y = self.fit.y
        if self.fit.is_multiclass and self.target_orientation is not _FLAT:
            y = np.eye(self.fit.class_count)[y.astype(int)]
        return self._orient(2 * y - 1 if self.has_signed_labels else y, self.target_orientation)

    @cached_property
    def _model_indices(self) -> np.ndarray:
        """A linear model's parameter indices: a column for each output, with the bias first."""
        return np.arange(self.problem.dimension).reshape(self.fit.model.output_count, -1).T

    @cached_property
    def _whole_layout(self) -> ParameterLayout:
        layout = self.user_layout
        if layout and (layout.is_container or not self.is_linear_fit):
            return layout
        if not self.is_linear_fit:
            return ParameterLayout.from_value(np.zeros(self.problem.dimension))
        indices = np.roll(self._model_indices, -int(self.is_bias_last), axis=0)
        if layout is None:
            return self._make_layout({"": self._orient(indices, self.parameter_orientation)})
        shape = layout.blocks[0].shape
        indices = indices if shape == indices.shape else indices.T.reshape(shape)
        return replace(layout, blocks=(Block("", indices),))

    @cached_property
    def _split_layout(self) -> ParameterLayout:
        if self.user_layout and (layers := self.user_layout.group_into_layers()):
            leaves = dict(zip(self.user_layout.blocks, self.user_layout.leaves, strict=True))
            return ParameterLayout(
                {each.name: leaves[each] for each in layers[0]}, tuple(layers[0])
            )
        indices = self._model_indices[:: -1 if self.swaps_weights_and_bias else 1]
        weights = self._orient(indices[1:], self.parameter_orientation)
        bias = indices[0, :, None] if self.parameter_orientation is _ROW else indices[0]
        return self._make_layout(
            {
                "w": weights.squeeze() if self.is_vector else weights,
                "b": bias.squeeze() if bias.size == 1 else bias,
            }
        )

    @cached_property
    def _variable_layout(self) -> ParameterLayout:
        return self._make_layout({v: np.array(j) for j, v in enumerate(self.problem.variables)})

    def _make_layout(self, indices: dict[str, np.ndarray]) -> ParameterLayout:
        """Return the layout of arrays by name, or of the lone array whose name is empty."""
        user_leaf = self.user_layout.leaves[0] if self.user_layout else 0.0
        is_integer = isinstance(user_leaf, list | np.ndarray) and np.array(user_leaf).dtype == int
        template: dict[str, object] = {}
        for name, each in indices.items():
            template[name] = np.zeros(each.shape, int if is_integer else float)
            if self.array_type in (ArrayType.TENSOR, ArrayType.PLAIN_TENSOR):
                requires_grad = self.array_type is ArrayType.TENSOR
                template[name] = sys.modules["torch"].zeros(each.shape, requires_grad=requires_grad)
        blocks = tuple(Block(name, each) for name, each in indices.items())
        return ParameterLayout(template.get("", template), blocks)

    def _name_columns(self, table: object, *last_names: str) -> object:
        if self.array_type is not ArrayType.DATA_FRAME:
            return table
        names = list(self.fit.feature_names)
        if self.has_ones:
            names.insert(len(names) * self.is_bias_last, "ones")
        frame = sys.modules["pandas"].DataFrame(table).set_axis([*names, *last_names], axis=1)
        return table if self.is_vector and not last_names else frame

    def _orient(self, array: np.ndarray, orientation: Orientation) -> np.ndarray:
        if array.ndim == 2 and array.shape[1] > 1:
            return array.T if orientation is _ROW else array
        return array.reshape(orientation.value)

    def _convert(self, array: np.ndarray, is_class_index: bool = False) -> object:
        array = np.array(array, int if is_class_index else float, order="C")
        if self.array_type is ArrayType.NDARRAY:
            return array
        if self.array_type is ArrayType.MATRIX:
            return np.atleast_2d(array).view(np.matrix)
        if self.array_type is ArrayType.LIST:
            return array.tolist()
        if self.array_type is ArrayType.DATA_FRAME:
            pandas = sys.modules["pandas"]
            return pandas.Series(array) if array.ndim == 1 else pandas.DataFrame(array)
        torch, tensors = sys.modules["torch"], self.user_layout.tensors if self.user_layout else []
        is_double = any(tensor.dtype == torch.float64 for tensor in tensors)
        return torch.tensor(array, dtype=None if is_class_index or is_double else torch.float32)


def list_conventions(
    problem: Problem, layout: ParameterLayout | None, functions: Sequence[StudentFunction]
) -> Iterator[list[Convention]]:
    """Yield the shapes that `functions` may expect, in a group for each type of array."""
    fit, base = problem.fit, Convention(problem, layout)
    if fit is None:
        yield [base]
        return
    takes_data = any(each.takes_data for each in functions)
    takes_bias = any(each.form not in (Form.WHOLE, Form.NONE) for each in functions)
    has_free_bias = base.is_linear_fit and not (takes_bias or (layout and layout.is_container))
    designs = [
        replace(base, has_ones=has_ones, is_transposed=is_transposed)
        for is_transposed in _list_flags(takes_data)
        for has_ones in _list_flags(takes_data and has_free_bias)[::-1]
    ]
    if fit.inputs.shape[1] == 1:
        designs.insert(int(has_free_bias and takes_data), replace(base, is_vector=True))
    array_types = [ArrayType.NDARRAY]
    if fit.row_count <= MAX_UNWATCHED_ROWS:
        array_types += [ArrayType.MATRIX, ArrayType.LIST]
    if layout and layout.tensors:
        array_types = [ArrayType.TENSOR]
    elif "torch" in sys.modules:
        array_types += [ArrayType.TENSOR, ArrayType.PLAIN_TENSOR]
    if "pandas" in sys.modules and takes_data:
        array_types.append(ArrayType.DATA_FRAME)
    for array_type in array_types:
        yield [
            replace(design, array_type=array_type, parameter_orientation=p, target_orientation=t)
            for p, t in _COMMON_ORIENTATIONS.get(array_type, _ORIENTATIONS)
            for design in designs
            if not (design.is_transposed and array_type in _COMMON_ORIENTATIONS)
            # One column of data times a row of parameters is an outer product, and would not fail.
            if not (
                p is _ROW and has_free_bias and fit.inputs.shape[1] == 1 and not design.has_ones
            )
        ]


def _list_flags(is_open: object) -> tuple[bool, ...]:
    return (False, True) if is_open else (False,)
