"""Default starting points for networks and custom models."""

import math
import re
from dataclasses import dataclass
from enum import Enum

import numpy as np

from gdexplorer.errors import InputError, make_unknown_name_error
from gdexplorer.number_text import try_parse_number
from gdexplorer.problems.models import Model
from gdexplorer.problems.problem import Problem

_CANDIDATE_SCALES = (1, 0.1, 0.01, 1e-3, 1e-4, 10, -1, -0.1)
_MAX_SCALE = 1e6
_RECTIFIER_TEST_POINTS = np.array([-5.0, 5.0])


class Scheme(Enum):
    """A way to draw a network's initial weights."""

    AUTO = "auto"
    HE = "he"
    XAVIER = "xavier"
    ZEROS = "zeros"
    NORMAL = "normal"
    CONSTANT = "constant"


SCALE_KEYS = {Scheme.NORMAL: "std", Scheme.CONSTANT: "value"}


@dataclass(frozen=True)
class Initialization:
    """A scheme, with the standard deviation of `NORMAL` or the value of `CONSTANT` as `scale`."""

    scheme: Scheme
    scale: float = 1.0


def parse_initialization(text: str) -> Initialization:
    """Parse a scheme's name, `normal:std=S` or `constant:value=C`, or raise `InputError`."""
    name, _, assignment = re.sub(r"\s", "", text).casefold().partition(":")
    if name not in (names := [scheme.value for scheme in Scheme]):
        raise make_unknown_name_error("initialization", name, names, "init")
    scheme = Scheme(name)
    if not assignment:
        return Initialization(scheme)
    if scheme not in SCALE_KEYS:
        raise InputError(f"“{name}” has no settings, so leave out “{assignment[:40]}”.", "init")
    key, _, number = assignment.partition("=")
    scale, minimum = try_parse_number(number), 0 if scheme is Scheme.NORMAL else -_MAX_SCALE
    if key != SCALE_KEYS[scheme] or scale is None or not minimum <= scale <= _MAX_SCALE:
        raise InputError(
            f"Write this initialization as {name}:{SCALE_KEYS[scheme]}=0.1, with a number from "
            f"{minimum:,.0f} to {_MAX_SCALE:,.0f}.",
            "init",
        )
    return Initialization(scheme, scale)


def initialize_network(model: Model, initialization: Initialization, seed: int) -> np.ndarray:
    """Draw a network's initial parameters.

    The weights' variance is 2 / fan-in for `HE` (He et al., 2015), and 2 / (fan-in + fan-out) for
    `XAVIER` (Glorot and Bengio, 2010). The biases are 0, except under `AUTO`.
    """
    start = np.random.RandomState(seed).standard_normal(len(model.parameters))
    scheme = initialization.scheme
    if scheme is Scheme.AUTO:
        return _scale_automatically(model, start)
    for layer in model.layers:
        scale = {
            Scheme.HE: math.sqrt(2 / layer.input_count),
            Scheme.XAVIER: math.sqrt(2 / (layer.input_count + layer.unit_count)),
            Scheme.ZEROS: 0.0,
        }.get(scheme, initialization.scale)
        weights = layer.get_weights(start)
        weights[:] = scale * weights if scale and scheme is not Scheme.CONSTANT else scale
        layer.get_biases(start)[:] = 0.0
    return start


def _scale_automatically(model: Model, start: np.ndarray) -> np.ndarray:
    """Scale standard normal values in place, for a network whose features are standardized.

    The first layer's biases are random, so that its units' transitions are spread over the data.
    Later layers preserve the variance, which takes a gain of 2 if the activation is a rectifier.
    """
    assert model.activation
    first, *middle, output = model.layers
    negative_slope, positive_slope = model.activation.compute_slopes(_RECTIFIER_TEST_POINTS)
    gain = 2 if abs(negative_slope) < 0.5 < positive_slope else 1
    first.get_biases(start)[:] *= 0.5
    first.get_weights(start)[:] *= math.sqrt(2 / first.input_count)
    for layer in middle:
        layer.get_weights(start)[:] *= math.sqrt(gain / layer.input_count)
    output.get_weights(start)[:] *= 0.5 / math.sqrt(output.input_count)
    for layer in (*middle, output):
        layer.get_biases(start)[:] = 0.0
    return start


def search_custom_start(problem: Problem) -> np.ndarray:
    """Return the lowest of a few fixed points whose partial derivatives are finite and not 0."""
    # Unequal coordinates break the symmetry between interchangeable terms.
    candidates = np.outer(_CANDIDATE_SCALES, 1 + np.arange(problem.dimension) / 10)
    gradients = problem.compute_gradients(candidates)
    is_usable = np.isfinite(gradients).all(axis=1) & gradients.all(axis=1)
    values = np.nan_to_num(problem.compute_values(candidates), nan=np.inf)
    return np.array(candidates[np.argmin(np.where(is_usable, values, np.inf))])
