"""Parsing of `adam:beta1=0.5` or a typed rule into a runnable rule with declared properties."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from gdexplorer.errors import InputError, make_unknown_name_error
from gdexplorer.formula.latex import format_latex, format_name_latex
from gdexplorer.formula.parse import parse_statements
from gdexplorer.formula.tree import Node, make_number, substitute_symbols
from gdexplorer.optimizers.base import Update
from gdexplorer.optimizers.equivalence import find_equivalent_builtin
from gdexplorer.optimizers.formula_rule import FormulaRule
from gdexplorer.optimizers.hyperparameters import format_spec, parse_hyperparameters, split_spec
from gdexplorer.optimizers.line_search import SearchRule
from gdexplorer.optimizers.registry import OPTIMIZERS, Optimizer, OptimizerProperties

CUSTOM_OPTIMIZER = "custom"
_CUSTOM_PROPERTIES = OptimizerProperties(is_custom=True, can_ascend=True)


@dataclass(frozen=True, eq=False)
class OptimizerSpec:
    """An optimizer as the user chose it, with its runnable rule.

    A typed rule that equals a built-in rule reports that rule's `properties`, `hyperparameters`
    and `stability_factor`, so that both are treated alike.
    """

    optimizer: Optimizer
    rule: FormulaRule | SearchRule

    @property
    def name(self) -> str:
        """The registry name, or "custom" for any typed rule."""
        return self.optimizer.name

    @property
    def is_typed(self) -> bool:
        """Whether the user typed the rule, whatever it equals."""
        return self.name == CUSTOM_OPTIMIZER

    @property
    def label(self) -> str:
        """The name, with any hyperparameter that is not at its default."""
        return format_spec(self.name, self.optimizer.hyperparameters, self.rule.hyperparameters)

    @property
    def builtin_name(self) -> str:
        """The name of the built-in optimizer that the rule equals, or "custom" if none does."""
        return self._equivalent[0].name

    @property
    def properties(self) -> OptimizerProperties:
        """What may be assumed about the rule."""
        return self._equivalent[0].properties

    @property
    def hyperparameters(self) -> dict[str, float]:
        """The values of the hyperparameters, under the built-in optimizer's names."""
        return self._equivalent[1]

    @property
    def stability_factor(self) -> float | None:
        """The largest stable step size as a multiple of 2/λmax, if the rule has such a limit."""
        compute_factor = self.properties.compute_stability_factor
        return compute_factor(self.hyperparameters) if compute_factor else None

    @cached_property
    def coordinate_step(self) -> Node | None:
        """The formula of `Optimizer.coordinate_step`, or None if the rule has no proximal form.

        A typed rule has one if it equals a built-in rule whose step does not depend on its state.
        """
        optimizer, hyperparameters = self._equivalent
        if not optimizer.coordinate_step or hyperparameters.get("momentum") == 1:
            return None
        names = ("step", "v_hat", *hyperparameters)
        (statement,) = parse_statements(f"x = {optimizer.coordinate_step}", names)
        if not self.is_typed:
            return statement.tree
        numbers = {name: make_number(value) for name, value in hyperparameters.items()}
        return None if self.properties.is_adaptive else substitute_symbols(statement.tree, numbers)

    @cached_property
    def l1_update(self) -> tuple[Update, np.ndarray]:
        """The update that also gives each coordinate's step, and its constants."""
        if self.coordinate_step is None or not isinstance(self.rule, FormulaRule):
            subject = "This typed rule" if self.is_typed else f"“{self.label}”"
            raise InputError(
                f"{subject} has no proximal form, which L1 needs. Use a built-in rule whose step "
                "is proportional to the gradient, such as gd, momentum, nesterov or adam.",
                "optimizer",
            )
        return self.rule.build_update(self.coordinate_step)

    def get_symbols(self, is_fit: bool) -> dict[str, str]:
        """Return LaTeX for the rule's names. Functions use x and μ; fits use θ and α."""
        inputs = {"x": r"\theta", "step": r"\alpha"} if is_fit else {"x": "x", "step": r"\mu"}
        return inputs | {entry.name: entry.symbol for entry in self.optimizer.hyperparameters}

    def format_latex_lines(self, is_fit: bool = False) -> list[str]:
        """Return the update rule as LaTeX, one statement per line."""
        symbols = self.get_symbols(is_fit)
        if isinstance(self.rule, SearchRule):
            replacements = {"x": symbols["x"], r"\mu": symbols["step"], "f": "J" if is_fit else "f"}
            return [
                re.sub(r"\\mu|\b[xf]\b", lambda match: replacements[match[0]], line)
                for line in self.optimizer.latex
            ]
        return [
            rf"{symbols.get(statement.target) or format_name_latex(statement.target)} \leftarrow "
            + format_latex(statement.tree, symbols)
            for statement in self.rule.statements
        ]

    def format_custom_rule(self) -> str | None:
        """Return the rule as editable text, or None if it is not written as formulas."""
        if not isinstance(self.optimizer.rule, str):
            return None
        assignments = [f"{name} = {value!r}" for name, value in self.rule.hyperparameters.items()]
        return "\n".join([*assignments, self.optimizer.rule])

    @cached_property
    def _equivalent(self) -> tuple[Optimizer, dict[str, float]]:
        if self.is_typed and isinstance(self.rule, FormulaRule):
            return find_equivalent_builtin(self.rule) or (self.optimizer, {})
        return self.optimizer, self.rule.hyperparameters


@lru_cache(maxsize=128)
def parse_optimizer(text: str) -> OptimizerSpec:
    """Parse `NAME[:KEY=VALUE,…]` or a typed rule. Raises InputError if it is invalid."""
    if re.match(r"[^:]*(=|:=|←|<-|\\leftarrow|\\gets)", text):
        optimizer = Optimizer(
            CUSTOM_OPTIMIZER, "Your own rule", text, "A typed rule.", "", (), _CUSTOM_PROPERTIES
        )
        return OptimizerSpec(optimizer, FormulaRule(text, {}))
    name, assignments = split_spec(text)
    if name not in OPTIMIZERS:
        raise make_unknown_name_error("optimizer", name, OPTIMIZERS, "optimizer")
    optimizer = OPTIMIZERS[name]
    values = parse_hyperparameters(assignments, optimizer.hyperparameters, name, "optimizer")
    if isinstance(optimizer.rule, str):
        return OptimizerSpec(optimizer, FormulaRule(optimizer.rule, values))
    return OptimizerSpec(optimizer, SearchRule(optimizer.rule, values))
