"""Ways in which code may differ from the assigned run, as another gradient or another rule."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from gdexplorer.engine.config import RunConfig
from gdexplorer.homework.code.program import Program
from gdexplorer.homework.gradient import GradientFunction
from gdexplorer.homework.result import Finding, Mistake
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.parameter_layout import ParameterLayout

_BIAS_CORRECTION = r"/\(1 - beta[12]\^t\)"
# A substitution in a built-in rule's text, and the mistake that it makes.
_RULE_MISTAKES = (
    (_BIAS_CORRECTION, "", Mistake.MISSING_TERM, "the bias correction, 1/(1 − βᵗ), was left out"),
    (r"/\(1 - beta1\^t\)", "", Mistake.MISSING_TERM, "the first moment has no bias correction"),
    (r"/\(1 - beta2\^t\)", "", Mistake.MISSING_TERM, "the second moment has no bias correction"),
    (r"\^t\b", "", Mistake.OTHER, "the bias correction divides by 1 − β, and not by 1 − βᵗ"),
    (r"\^t\b", "^(t + 1)", Mistake.OFF_BY_ONE, "t starts at 2 in the bias correction, not at 1"),
    (r"sqrt\((\w+)\)", r"(\1)", Mistake.MISSING_TERM, "the square root was left out"),
    (
        r"(?m)^(\w+) = (\w+\*)?\1 \+",
        r"\1 =",
        Mistake.OTHER,
        "the running average is reset at every step: create it once, before the loop",
    ),
)
# Other forms that courses teach under the same name.
_RULE_CONVENTIONS = (
    (r"v = momentum\*v \+ g\b", "v = momentum*v + (1 - momentum)*g", "v = βv + (1 − β)g"),
    (r"\(sqrt\((\w+)\) \+ eps\)", r"sqrt(\1 + eps)", "ε inside the square root"),
)


def list_rule_conventions(config: RunConfig) -> Iterator[tuple[RunConfig, str]]:
    """Yield the other correct forms of the optimizer, each with its description."""
    for pattern, replacement, description in _RULE_CONVENTIONS:
        if variant := _substitute_in_rule(config, pattern, replacement):
            yield variant, description


def list_rule_mistakes(config: RunConfig) -> Iterator[tuple[RunConfig, Finding]]:
    """Yield the optimizer with each mistake that its rule allows."""
    if (rule := config.optimizer_spec.format_custom_rule()) and not config.optimizer_spec.is_typed:
        rule = re.sub(r"\bg\b", "total", rule)
        clause = "each step uses the sum of all the gradients so far"
        accumulating = replace(config, optimizer=f"total = total + g\n{rule}")
        yield accumulating, Finding(Mistake.ACCUMULATED_GRADIENT, clause)
    for pattern, replacement, mistake, clause in _RULE_MISTAKES:
        if variant := _substitute_in_rule(config, pattern, replacement):
            yield variant, Finding(mistake, clause)


def find_bias_indices(program: Program, layout: ParameterLayout) -> np.ndarray:
    """Return the indices of the biases. In a plain vector of a Python function, take the first."""
    if layers := layout.group_into_layers():
        return np.array(
            [j for layer in layers for bias in layer[1:] for j in bias.indices.flat], int
        )
    if fit := program.assignment.problem.fit:
        return np.flatnonzero(~fit.model.penalty_mask) if fit.model.layers else np.array([], int)
    return np.array([], int)


def list_bias_mistakes(
    compute_gradient: GradientFunction, biases: np.ndarray
) -> Iterator[tuple[GradientFunction, Finding]]:
    """Yield the gradient with the bias forgotten in the prediction, in the result, or in both."""
    clear: Callable[[np.ndarray], np.ndarray] = partial(clear_entries, indices=biases)
    if not biases.size:
        return
    yield (
        lambda x: clear(compute_gradient(x)),
        Finding(
            Mistake.MISSING_TERM, "the bias was forgotten: its partial derivative is never used"
        ),
    )
    yield (
        lambda x: compute_gradient(clear(x)),
        Finding(Mistake.MISSING_TERM, "the bias was left out of the prediction"),
    )
    yield (
        lambda x: clear(compute_gradient(clear(x))),
        Finding(Mistake.MISSING_TERM, "the bias was left out of the prediction and the gradient"),
    )


def list_model_mistakes(fit: Fit | None) -> Iterator[tuple[GradientFunction, Finding]]:
    """Yield the gradient of logistic regression with the logit in place of the probability."""
    if fit and fit.model.is_linear and fit.loss.is_log_loss and not fit.is_multiclass:
        regression = Fit(fit.inputs, fit.y, "half-mse", sum=fit.sum, l1=fit.l1, l2=fit.l2)
        clause = "the sigmoid was left out of the prediction"
        yield regression.compute_gradients, Finding(Mistake.MISSING_TERM, clause)


def list_block_updates(
    compute_gradient: GradientFunction, biases: np.ndarray, signed_step_size: float
) -> Iterator[tuple[GradientFunction, Finding]]:
    """Yield the steps that update the weights and the bias in turn, each from a new gradient."""

    def compute_sequentially(x: np.ndarray, is_bias_first: bool) -> np.ndarray:
        is_first = np.isin(np.arange(len(x)), biases) == is_bias_first
        first = compute_gradient(x) * is_first
        return np.where(is_first, first, compute_gradient(x - signed_step_size * first))

    for is_bias_first in (False, True) if biases.size else ():
        first, second = (
            ("the weights were", "bias") if not is_bias_first else ("the bias was", "weights")
        )
        clause = (
            f"{first} updated before the gradient for the {second} was computed (compute the "
            "whole gradient first, then update)"
        )
        gradient = partial(compute_sequentially, is_bias_first=is_bias_first)
        yield gradient, Finding(Mistake.SEQUENTIAL_UPDATE, clause)


def clear_entries(vectors: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return a copy of `vectors` that is 0 at `indices` of the last axis."""
    cleared = np.array(vectors)
    cleared[..., indices] = 0.0
    return cleared


def _substitute_in_rule(config: RunConfig, pattern: str, replacement: str) -> RunConfig | None:
    rule = None if config.optimizer_spec.is_typed else config.optimizer_spec.format_custom_rule()
    if rule is None or not re.search(pattern, rule):
        return None
    return replace(config, optimizer=re.sub(pattern, replacement, rule))
