"""Tests of the recognition of typed rules as built-in ones."""

import pytest

from gdexplorer.optimizers.registry import OPTIMIZERS
from gdexplorer.optimizers.spec import parse_optimizer

FORMULA_RULES = [name for name, entry in OPTIMIZERS.items() if isinstance(entry.rule, str)]
ADAM = (
    "a = 0.8a + 0.2g; b = 0.95b + 0.05g^2; x = x - lr*a/(1 - 0.8^t)/(sqrt(b/(1 - 0.95^t)) + 1e-6)"
)


@pytest.mark.parametrize("name", FORMULA_RULES)
def test_builtin_rule_as_text_has_builtin_properties(name):
    builtin = parse_optimizer(name)
    typed = parse_optimizer(builtin.format_custom_rule())
    assert (typed.name, typed.builtin_name, typed.is_typed) == ("custom", name, True)
    assert typed.properties is builtin.properties
    assert typed.hyperparameters == builtin.hyperparameters


@pytest.mark.parametrize(
    ("text", "name", "hyperparameters", "stability_factor"),
    [
        ("x = x - grad*lr", "gd", {}, 1),
        ("u = 0.7u + g; x = x - step*u", "momentum", {"momentum": 0.7}, 1.7),
        ("v = 0.5v - step*g; x = x + v", "momentum", {"momentum": 0.5}, 1.5),
        (
            "start old = x; new = x - lr*g + 0.8(x - old); old = x; x = new",
            "momentum",
            {"momentum": 0.8},
            1.8,
        ),
        ("v = 0.5v + g; x = x - step*g - 0.5step*v", "nesterov", {"momentum": 0.5}, 0.75),
        ("s = s + g*g; x = x - step*g/sqrt(s)", "adagrad", {"eps": 0}, None),
        (ADAM, "adam", {"beta1": 0.8, "beta2": 0.95, "eps": 1e-6}, None),
    ],
    ids=["gd", "renamed-state", "velocity", "heavy-ball", "nesterov", "no-epsilon", "adam"],
)
def test_rewritten_rule_is_recognized(text, name, hyperparameters, stability_factor):
    spec = parse_optimizer(text)
    assert spec.builtin_name == name
    assert spec.hyperparameters == pytest.approx(hyperparameters)
    assert spec.stability_factor == pytest.approx(stability_factor)


@pytest.mark.parametrize(
    "text",
    [
        "x = x + step*g",
        "x = x - 2step*g",
        "x = x - 0.1g",
        "x = min(1000, max(-1000, x - step*g))",
        "x = x - step*max(-1e6, min(1e6, g))",
        "x = x - where(t < 5000, step, 0)*g",
        "x = x - step*ln(g)",
    ],
)
def test_different_rule_stays_custom(text):
    spec = parse_optimizer(text)
    assert spec.properties.is_custom
    assert (spec.builtin_name, spec.stability_factor) == ("custom", None)
