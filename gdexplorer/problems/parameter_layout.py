"""Conversion between a user's container of parameters and the engine's flat vector.

PyTorch is never imported here: a value can be a tensor only if the user has imported it.
"""

from __future__ import annotations

import copy
import math
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeGuard

import numpy as np

from gdexplorer.errors import InputError

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True, eq=False)
class Block:
    """One array of a container. `indices` has its shape, and gives each entry's vector index."""

    name: str
    indices: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the array."""
        return self.indices.shape

    @property
    def is_matrix(self) -> bool:
        """Whether the array has two or more axes that are longer than 1."""
        return self.indices.squeeze().ndim > 1


@dataclass(frozen=True, eq=False)
class ParameterLayout:
    """The structure of a user's parameters.

    They are a number, an array, a tensor, a `torch.nn.Module`, or nested dicts, lists and tuples
    of those. A list that holds only numbers is one array.

    Attributes
    ----------
    template
        A value with that structure, which `unflatten` imitates.
    blocks
        Its arrays, in the order of `iterate_leaves`. A lone array has the name "".
    """

    template: object
    blocks: tuple[Block, ...]

    @staticmethod
    def from_value(value: object) -> ParameterLayout:
        """Return the layout of `value`, or raise InputError unless it holds only numbers."""
        blocks, offset = [], 0
        for name, leaf in iterate_leaves(value):
            if (array := to_array(leaf)) is None:
                subject = f"initialization's “{name}”" if name else "initialization"
                raise InputError(f"The start must consist of numbers: check {subject}.", "start")
            blocks.append(Block(name, offset + np.arange(array.size).reshape(array.shape)))
            offset += array.size
        return ParameterLayout(value, tuple(blocks))

    @cached_property
    def size(self) -> int:
        """The number of parameters."""
        return sum(block.indices.size for block in self.blocks)

    @property
    def is_container(self) -> bool:
        """Whether the parameters are a collection of arrays, and not a lone one."""
        return any(block.name for block in self.blocks)

    @cached_property
    def leaves(self) -> list[object]:
        """The template's arrays, one for each block."""
        return [leaf for _, leaf in iterate_leaves(self.template)]

    @cached_property
    def tensors(self) -> list[torch.Tensor]:
        """The template's tensors."""
        return [leaf for leaf in self.leaves if is_tensor(leaf)]

    @property
    def has_integers(self) -> bool:
        """Whether some array of the template has an integer dtype."""
        return any(map(_is_integer, self.leaves))

    @cached_property
    def epsilon(self) -> float:
        """The machine epsilon of the values that `unflatten` returns."""
        floats = [tensor.dtype for tensor in self.tensors if tensor.is_floating_point()]
        epsilons = [sys.modules["torch"].finfo(dtype).eps for dtype in floats]
        return float(max(epsilons, default=sys.float_info.epsilon))

    @cached_property
    def variable_names(self) -> tuple[str, ...]:
        """A distinct name for each entry: W1_0, W1_1, … in a dict, and otherwise x0, x1, …."""
        names = tuple(
            f"{block.name}_{index}" if block.indices.size > 1 else block.name
            for block in self.blocks
            for index in range(block.indices.size)
        )
        if len(set(names)) == self.size and all(each.name.isidentifier() for each in self.blocks):
            return names
        return ("x",) if self.size == 1 else tuple(f"x{index}" for index in range(self.size))

    def match_leaves(self, value: object) -> list[object] | None:
        """Return the array of `value` for each block: by key, as dW1 is for W1, or in order."""
        if not self.is_container:
            return [value]
        leaves = dict(iterate_leaves(value))
        if all(block.name in leaves for block in self.blocks):
            return [leaves[block.name] for block in self.blocks]
        if isinstance(value, Mapping):
            keys = [_find_block_key(block.name, leaves) for block in self.blocks]
            leaves = {key: leaves[key] for key in keys if key is not None}
        return list(leaves.values()) if len(leaves) == len(self.blocks) else None

    def flatten(self, value: object) -> np.ndarray | None:
        """Return `value` as a vector, or None if it does not have this layout's arrays.

        An array may have any shape with the right size, and one vector may stand for them all.
        """
        if (leaves := self.match_leaves(value)) is None:
            if (joined := to_array(value)) is None:
                return None
            ends = np.cumsum([block.indices.size for block in self.blocks])
            leaves = list(np.split(joined.ravel(), ends[:-1]))
        vector = np.empty(self.size)
        for block, leaf in zip(self.blocks, leaves, strict=True):
            if (array := to_array(leaf)) is None or array.size != block.indices.size:
                return None
            vector[block.indices.ravel()] = array.ravel()
        return vector

    def unflatten(self, vector: np.ndarray, keeps_integers: bool = False) -> object:
        """Return a new container that holds `vector`, and shares no memory with anything.

        Arrays are float64, and floating-point tensors keep their dtype. With `keeps_integers`,
        those that are integers in the template are integers too.
        """
        blocks = iter(self.blocks)

        def convert(leaf: object) -> object:
            array = np.array(vector[next(blocks).indices], dtype=float)
            if is_tensor(leaf):
                torch = sys.modules["torch"]
                keeps_dtype = keeps_integers or leaf.is_floating_point()
                dtype = leaf.dtype if keeps_dtype else torch.float64
                tensor = torch.tensor(array, dtype=dtype, device=leaf.device)
                return tensor.requires_grad_(leaf.requires_grad)
            if keeps_integers and _is_integer(leaf):
                return array.astype(int) if array.ndim else int(array)
            return array[()] if array.ndim == 0 else array

        return _map_leaves(self.template, convert)

    def group_into_layers(self) -> list[list[Block]]:
        """Return each weight matrix with its bias, in order, or [] if this is no dense network."""
        blocks = list(self.blocks)
        if len(blocks) > 2 and not any(block.shape for block in blocks):
            return []
        if len(blocks) > 1 and all(block.is_matrix for block in blocks[:-1]):
            is_last_a_bias = len(blocks) == 2 and _is_bias_name(blocks[1].name)
            return [blocks] if is_last_a_bias else [[block] for block in blocks]
        count = len(blocks) // 2
        biases = [block for block in blocks if _is_bias_name(block.name)]
        if len(biases) != count:  # unnamed: interleaved, or all of one kind first
            options = (blocks[1::2], blocks[::2], blocks[count:], blocks[:count])
            biases = min(options, key=lambda each: sum(block.indices.size for block in each))
        weights = [block for block in blocks if block not in biases]
        if len(weights) != len(biases) or any(block.is_matrix for block in biases):
            return []
        return [list(pair) for pair in zip(weights, biases, strict=True)]

    def align_with_network(self, feature_count: int) -> ParameterLayout:
        """Return the layout in a model's order: by layer and unit, with each bias first.

        A weight matrix may have a row for each input or for each unit. A lone array, or a container
        that is not such a network, keeps its order.
        """
        layers = self.group_into_layers()
        if not layers or any(len(layer) != 2 for layer in layers):
            return self
        has_unit_rows = any(
            weights.indices.ndim == 2 and weights.shape[0] == bias.indices.size != weights.shape[1]
            for weights, bias in layers
        )
        aligned, offset, input_count = {}, 0, feature_count
        for weights, bias in layers:
            unit_count = bias.indices.size
            if weights.indices.size != unit_count * input_count:
                return self
            rows = offset + np.arange(unit_count * (1 + input_count)).reshape(unit_count, -1)
            matrix = rows[:, 1:] if has_unit_rows or self._is_module else rows[:, 1:].T
            aligned[weights] = replace(weights, indices=matrix.reshape(weights.shape))
            aligned[bias] = replace(bias, indices=rows[:, 0].reshape(bias.shape))
            offset, input_count = offset + rows.size, unit_count
        return replace(self, blocks=tuple(aligned[block] for block in self.blocks))

    @property
    def _is_module(self) -> bool:
        return is_module(self.template)


def is_tensor(value: object) -> TypeGuard[torch.Tensor]:
    """Return whether `value` is a PyTorch tensor."""
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def is_module(value: object) -> TypeGuard[torch.nn.Module]:
    """Return whether `value` is a `torch.nn.Module`."""
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].nn.Module)


def to_array(value: object) -> np.ndarray | None:
    """Copy a number, an array, a tensor or nested lists of them to floats; otherwise give None."""

    def detach(item: object) -> object:
        if isinstance(item, list | tuple) and "torch" in sys.modules:
            return list(map(detach, item))
        return item.detach().cpu().double().numpy() if is_tensor(item) else item

    try:
        array = np.array(detach(value))
        is_numeric = array.dtype.kind in "biuf" or (
            array.dtype.kind == "O" and all(hasattr(item, "__float__") for item in array.flat)
        )
        return array.astype(float) if is_numeric else None
    except (TypeError, ValueError, OverflowError):
        return None


def iterate_leaves(value: object, name: str = "") -> Iterator[tuple[str, object]]:
    """Yield each array of a container, with a name such as "W1", "[0]" or "layer1.bias"."""
    if is_module(value):
        value = dict(value.named_parameters())
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from iterate_leaves(item, f"{name}.{key}" if name else str(key))
    elif _is_sequence_of_arrays(value):
        fields = getattr(value, "_fields", ())
        for index, item in enumerate(value):
            suffix = f".{fields[index]}" if fields else f"[{index}]"
            yield from iterate_leaves(item, f"{name}{suffix}".removeprefix("."))
    else:
        yield name, value


def _find_block_key(name: str, keys: Mapping[str, object]) -> str | None:
    """Return the key for the block `name` or for its gradient, such as dW1 or W1_grad for W1."""
    prefixes = ("d", "d_", "grad_", "grad", "g", "g_", "dJ_d", "dL_d", "nabla_")
    forms = [*(prefix + name for prefix in prefixes), f"{name}_grad", name]
    by_case = {key.casefold(): key for key in keys}
    exact = (form for form in forms if form in keys)
    return next(exact, None) or next(filter(None, (by_case.get(f.casefold()) for f in forms)), None)


def _is_integer(leaf: object) -> bool:
    return not leaf.is_floating_point() if is_tensor(leaf) else np.asarray(leaf).dtype.kind in "iu"


def _is_bias_name(name: str) -> bool:
    stems = name.casefold().replace("[", ".").replace("]", "").split(".")
    return any(stem.rstrip("0123456789_") in ("b", "bs") or "bias" in stem for stem in stems)


def _is_sequence_of_arrays(value: object) -> TypeGuard[list[object] | tuple[object, ...]]:
    """Return whether `value` is a list or a tuple that is not simply one array's numbers."""
    if not isinstance(value, list | tuple):
        return False
    has_array = any(
        is_tensor(item)
        or is_module(item)
        or isinstance(item, Mapping)
        or getattr(item, "ndim", 0)
        or _is_sequence_of_arrays(item)
        for item in value
    )
    is_ragged = len({len(item) if isinstance(item, list | tuple) else -1 for item in value}) > 1
    return has_array or is_ragged or hasattr(value, "_fields")


def _map_leaves(value: object, convert: Callable[[object], object]) -> object:
    if is_module(value):
        module = copy.deepcopy(value)
        for parameter in module.parameters():
            converted = convert(parameter)
            assert is_tensor(converted)
            parameter.data, parameter.grad = converted.detach(), None
        return module
    if isinstance(value, Mapping):
        return {key: _map_leaves(item, convert) for key, item in value.items()}
    if _is_sequence_of_arrays(value):
        items = [_map_leaves(item, convert) for item in value]
        return getattr(type(value), "_make", type(value))(items)
    return convert(value)


def read_initialization(
    value: object, feature_count: int = 0
) -> tuple[ParameterLayout, np.ndarray]:
    """Return the layout of a user's start, and its numbers. Raise InputError if any is not finite.

    For a fit with `feature_count` features, weights and biases are put in the model's order.
    """
    if isinstance(value, Iterator):  # such as model.parameters()
        value = list(value)
    layout = ParameterLayout.from_value(value)
    if feature_count:
        layout = layout.align_with_network(feature_count)
    vector = layout.flatten(value)
    assert vector is not None
    if not all(map(math.isfinite, vector)):
        raise InputError("The start must consist of finite numbers, not NaN or ∞.", "start")
    return layout, vector
