"""Dense layers: their position in a parameter vector, and their forward pass in NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gdexplorer.jit.arguments import Count
from gdexplorer.problems.activations import Activation

# The blocking of the compiled passes, which `dense_kernel` describes.
TILE = 4  # the number of units whose totals are in registers together
CHUNK_ROWS = 64  # few enough that a layer's inputs and outputs stay in the cache


def count_planes(is_product: bool) -> int:
    """Return how many numbers the compiled passes hold for each unit and row."""
    return 5 if is_product else 2


def pad_to_tile(count: Count) -> Count:
    """Round `count` up to a multiple of `TILE`."""
    return (count + TILE - 1) // TILE * TILE


@dataclass(frozen=True)
class Layer:
    """A dense layer. Its parameters go unit by unit from `offset`, each bias before its weights.

    The `get_*` methods return writable views of `vector`, a point or a gradient. Its last axis runs
    over the model's parameters.
    """

    offset: int
    input_count: int
    unit_count: int

    @property
    def indices(self) -> slice:
        """The layer's part of a parameter vector."""
        return slice(self.offset, self.offset + self.unit_count * (1 + self.input_count))

    def get_index(self, unit: int, source: int | None = None) -> int:
        """Return the index of the weight from input `source` to `unit`, or of the unit's bias."""
        return self.offset + unit * (1 + self.input_count) + (0 if source is None else 1 + source)

    def get_matrix(self, vector: np.ndarray) -> np.ndarray:
        """Return a row for each unit: its bias, then its weights."""
        shape = *vector.shape[:-1], self.unit_count, 1 + self.input_count
        return vector[..., self.indices].reshape(shape)

    def get_biases(self, vector: np.ndarray) -> np.ndarray:
        """Return each unit's bias."""
        return self.get_matrix(vector)[..., 0]

    def get_weights(self, vector: np.ndarray) -> np.ndarray:
        """Return a row of weights for each unit."""
        return self.get_matrix(vector)[..., 1:]


@dataclass(frozen=True, eq=False)
class LayerValues:
    """One layer's part of a forward pass. Each array has a row per sample."""

    inputs: np.ndarray
    pre_activations: np.ndarray
    outputs: np.ndarray


def stack_layers(widths: Sequence[int]) -> tuple[Layer, ...]:
    """Return the layers between `widths`: the inputs, each hidden layer, and the outputs."""
    layers: list[Layer] = []
    for input_count, unit_count in pairwise(widths):
        layers.append(Layer(layers[-1].indices.stop if layers else 0, input_count, unit_count))
    return tuple(layers)


def run_forward_pass(
    layers: Sequence[Layer], activation: Activation | None, point: np.ndarray, inputs: np.ndarray
) -> list[LayerValues]:
    """Return the values of every layer. The last layer has no activation."""
    values = []
    with np.errstate(all="ignore"):
        for layer in layers:
            z = inputs @ layer.get_weights(point).T
            z += layer.get_biases(point)
            outputs = activation.apply(z) if activation and layer is not layers[-1] else z
            values.append(LayerValues(inputs, z, outputs))
            inputs = outputs
    return values


def compute_log_softmax(logits: np.ndarray) -> np.ndarray:
    """Return the logarithm of each class's probability, for a row of logits per sample."""
    with np.errstate(all="ignore"):
        shifted = logits - logits.max(axis=-1, keepdims=True)
        return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))
