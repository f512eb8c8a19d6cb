"""Vectorized exp, tanh, log1p, sin and cos, accurate to one or two units in the last place.

The C library evaluates one number per call. These functions evaluate all lanes at once, by argument
reduction (Cody and Waite, 1980) and a truncated Taylor series.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from gdexplorer.jit.tracer import Operand, Tracer

# The leading parts have so few significant bits that their products with an integer are exact.
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_HALF_PI_PARTS = 1.57079632673412561417, 6.07710050630396597660e-11, 2.02226624879595063154e-21
MAX_ANGLE = 1e6  # the products with _HALF_PI_PARTS are exact up to this angle


def exp(x: Tracer) -> Tracer:
    """Return eˣ."""
    exponent, expm1_remainder = _reduce_exponential(x, -750.0, 710.0)
    half: Tracer = np.rint(exponent * 0.5)  # two factors cover subnormal and infinite results
    scaled = (1.0 + expm1_remainder) * half.compute_power_of_two()
    return scaled * (exponent - half).compute_power_of_two()


def tanh(x: Tracer) -> Tracer:
    """Return tanh x."""
    exponent, expm1_remainder = _reduce_exponential(-2.0 * abs(x), -80.0, 0.0)
    scale = exponent.compute_power_of_two()
    expm1 = scale.multiply_add(expm1_remainder, scale - 1.0)
    return (x < 0).select(expm1, -expm1) / (expm1 + 2.0)


def log1p(u: Tracer) -> Tracer:
    """Return ln(1 + u) for 0 ≤ u ≤ 1, which is the range that softplus needs."""
    s = u / (2.0 + u)
    return s * _evaluate_polynomial([2 / odd for odd in range(1, 35, 2)], s * s)


def sin(x: Tracer) -> Tracer:
    """Return sin x for |x| ≤ `MAX_ANGLE`."""
    quadrant, unsigned_sine, _ = _reduce_angle(x)
    return (quadrant >= 2.0).select(-unsigned_sine, unsigned_sine)


def cos(x: Tracer) -> Tracer:
    """Return cos x for |x| ≤ `MAX_ANGLE`."""
    quadrant, _, unsigned_cosine = _reduce_angle(x)
    return (abs(quadrant - 1.5) < 1.0).select(-unsigned_cosine, unsigned_cosine)


def _reduce_angle(x: Tracer) -> tuple[Tracer, Tracer, Tracer]:
    """Return round(x / (π/2)) mod 4, then sin x and cos x up to the sign of that quadrant."""
    n, r = np.rint(x * (2 / math.pi)), x
    for part in _HALF_PI_PARTS:
        r = n.multiply_add(-part, r)
    coefficients = [(-1) ** (k // 2) / math.factorial(k) for k in range(2, 18)]
    sine = r + r * (r * r) * _evaluate_polynomial(coefficients[1::2], r * r)
    cosine = 1.0 + r * r * _evaluate_polynomial(coefficients[::2], r * r)
    quadrant = n - 4.0 * np.floor(n * 0.25)
    is_odd = abs(quadrant - 2.0) == 1.0
    return quadrant, is_odd.select(cosine, sine), is_odd.select(sine, cosine)


def _reduce_exponential(x: Tracer, minimum: float, maximum: float) -> tuple[Tracer, Tracer]:
    """Return n and q such that eˣ = 2ⁿ(1 + q), with x clamped to [`minimum`, `maximum`]."""
    x = (x > maximum).select(maximum, x)  # in this form, NaN passes through
    x = (x < minimum).select(minimum, x)
    n = np.rint(x * (1 / math.log(2)))
    r = n.multiply_add(-_LN2_LOW, n.multiply_add(-_LN2_HIGH, x))
    tail = _evaluate_polynomial([1 / math.factorial(k) for k in range(2, 14)], r)
    return n, (r * r).multiply_add(tail, r)


def _evaluate_polynomial(coefficients: Sequence[Operand], x: Tracer) -> Operand:
    """Evaluate Σ coefficients[k]·xᵏ by Estrin's scheme, which has a short dependency chain."""
    while len(coefficients) > 1:
        pairs = zip(coefficients[::2], coefficients[1::2], strict=False)
        unpaired = coefficients[-1:] if len(coefficients) % 2 else []
        coefficients, x = [*(x.multiply_add(high, low) for low, high in pairs), *unpaired], x * x
    return coefficients[0]
