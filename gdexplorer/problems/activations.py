"""Activation functions: the built-in ones, and any formula in z."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from gdexplorer.errors import InputError, make_unknown_name_error
from gdexplorer.formula.differentiate import build_gradient
from gdexplorer.formula.evaluate import evaluate_nodes
from gdexplorer.formula.parse import parse_formula
from gdexplorer.formula.properties import compute_degree
from gdexplorer.formula.tree import Node, find_symbol_names, make_symbol

ACTIVATIONS = {
    "tanh": "tanh(z)",
    "sigmoid": "sigmoid(z)",
    "relu": "relu(z)",
    "softplus": "softplus(z)",
    "leaky-relu": "where(z > 0, z, 0.01z)",
    "silu": "z*sigmoid(z)",
    "linear": "z",
}


@dataclass(frozen=True)
class Activation:
    """A function of the pre-activation z. `name` is a key of `ACTIVATIONS`, or the typed text."""

    name: str
    tree: Node

    @property
    def is_custom(self) -> bool:
        """Whether the user typed the formula."""
        return self.name not in ACTIVATIONS

    @cached_property
    def derivative(self) -> Node:
        """The derivative of `tree` in z."""
        return build_gradient(self.tree, [make_symbol("z")])[0]

    @property
    def is_linear(self) -> bool:
        """Whether the function is a straight line, so that the network is a linear model."""
        return compute_degree(self.tree, ("z",)) <= 1

    def apply(self, z: np.ndarray) -> np.ndarray:
        """Return the function's value at each element of `z`."""
        return np.broadcast_to(evaluate_nodes([self.tree], {"z": z})[0], z.shape)

    def compute_slopes(self, z: np.ndarray) -> np.ndarray:
        """Return the derivative at each element of `z`."""
        return np.broadcast_to(evaluate_nodes([self.derivative], {"z": z})[0], z.shape)


@lru_cache(maxsize=32)
def parse_activation(text: str) -> Activation:
    """Return the activation that `text` names or gives as a formula in z, or raise `InputError`."""
    name = re.sub(r"[ _]", "-", text.strip().casefold())
    if name in ACTIVATIONS:
        return Activation(name, parse_formula(ACTIVATIONS[name], ("z",)).tree)
    if re.fullmatch(r"[a-y][a-y-]+[0-9]?|", name):
        raise make_unknown_name_error("activation", text, ACTIVATIONS, "activation")
    try:
        tree = parse_formula(text, ("z",)).tree
    except InputError as error:
        raise InputError(f"In the activation: {error}", "activation") from None
    if (symbols := find_symbol_names(tree)) != ["z"]:
        others = "".join(f", not in “{symbol}”" for symbol in sorted(set(symbols) - {"z"})[:1])
        raise InputError(
            f"An activation is a formula in z alone, such as z*sigmoid(z){others}.", "activation"
        )
    return Activation(text.strip(), tree)
