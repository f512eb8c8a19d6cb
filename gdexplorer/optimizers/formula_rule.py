"""Update rules written as formulas, such as `v = 0.9v + g; x = x - step*v`.

The statements run in order, for each coordinate independently. A name that is read before it is
assigned is state: it keeps its value from the previous step, and starts at 0.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gdexplorer.errors import InputError
from gdexplorer.formula.evaluate import evaluate_nodes, extract_constants
from gdexplorer.formula.parse import Statement, parse_statements
from gdexplorer.formula.tree import (
    ZERO,
    Node,
    find_symbol_names,
    make_number,
    make_symbol,
    replace_nodes,
    substitute_symbols,
    topological_sort,
)
from gdexplorer.jit.arguments import Count
from gdexplorer.optimizers.base import StepContext, Update

INPUT_NAMES = ("x", "g", "step", "t")
MAX_STATE_VARIABLES = 20
_INPUT_ALIASES = {"μ": "step", "α": "step", "η": "step", "lr": "step", "grad": "g"}
_FLUSH_TO_ZERO = 1e-290  # arithmetic on subnormal numbers is very slow


class FormulaRule:
    """A parsed update rule with values for its hyperparameters.

    Attributes
    ----------
    statements
        The assignments of one step, as written.
    state_names
        The names that persist between steps.
    initializers
        The initial values of the state names that have a `start` statement.
    has_momentum
        Whether the rule has state, so that x may move again after a step that left it unchanged.
    """

    def __init__(self, text: str, hyperparameters: Mapping[str, float]) -> None:
        self.hyperparameters = dict(hyperparameters)
        statements = _parse_rule(text, tuple(hyperparameters))
        self.statements = tuple(each for each in statements if not each.is_initializer)
        self.initializers = {each.target: each.tree for each in statements if each.is_initializer}
        self.state_names = self._find_state_names()
        self.has_momentum = bool(self.state_names)

        self.update, self.constants = self.build_update()

    def build_update(self, coordinate_step: Node | None = None) -> tuple[Update, np.ndarray]:
        """Return the compiled part of the rule, and its constants.

        `coordinate_step` is a formula in the rule's names, to evaluate after the statements.
        """
        bindings = {name: make_number(value) for name, value in self.hyperparameters.items()}
        for statement in self.statements:
            bindings[statement.target] = substitute_symbols(statement.tree, bindings)
        outputs = [bindings[name] for name in ("x", *self.state_names)]
        if coordinate_step is not None:
            outputs.append(substitute_symbols(coordinate_step, bindings))
        results, constants = extract_constants(outputs, INPUT_NAMES + self.state_names)
        update = _FormulaUpdate(self.state_names, tuple(results), tuple(constants))
        return update, np.array(list(constants.values()))

    def create_initial_state(self, starts: np.ndarray) -> np.ndarray:
        """Return a row of state for each row of `starts`."""
        start_count, dimension = starts.shape
        state = np.ones((start_count, self.update.get_state_length(dimension)))
        initializers = [self.initializers.get(name, ZERO) for name in self.state_names]
        values = evaluate_nodes(initializers, {**self.hyperparameters, "x": starts})
        for index, value in enumerate(values):
            state[:, index * dimension : (index + 1) * dimension] = value
        return state

    def unpack_state(self, state: np.ndarray, dimension: int) -> dict[str, np.ndarray]:
        """Return the vector of each state name, from one start's raw state."""
        return {
            name: state[index * dimension : (index + 1) * dimension]
            for index, name in enumerate(self.state_names)
        }

    def _find_state_names(self) -> tuple[str, ...]:
        """Return the names that are read before they are assigned, and validate the rule."""
        targets = [statement.target for statement in self.statements]
        if "x" not in targets:
            raise InputError(
                "The rule never sets x. End it with a line such as x = x - step*g.", "optimizer"
            )
        state_names: list[str] = []
        for index, statement in enumerate(self.statements):
            for name in find_symbol_names(statement.tree):
                if name in (*INPUT_NAMES, *self.hyperparameters, *targets[:index], *state_names):
                    continue
                if name not in targets:
                    raise InputError(
                        f"The rule reads “{name}” but never sets it. Its inputs are x, the "
                        "gradient g, the step size step and the step number t.",
                        "optimizer",
                    )
                state_names.append(name)
        for name, initializer in self.initializers.items():
            other_names = set(find_symbol_names(initializer)) - {"x", *self.hyperparameters}
            if name not in state_names or other_names:
                raise InputError(
                    f"“start {name}” must initialize a state variable (a name that is read before "
                    "it is set), and may use only numbers and x.",
                    "optimizer",
                )
        if len(state_names) > MAX_STATE_VARIABLES:
            raise InputError(
                f"The rule has {len(state_names)} state variables. "
                f"The limit is {MAX_STATE_VARIABLES}.",
                "optimizer",
            )
        return tuple(state_names)


@dataclass(frozen=True)
class _FormulaUpdate:
    """The compiled part of a `FormulaRule`.

    `results` holds the next x, then the next state, and then the coordinate's step if L1 needs it.
    """

    state_names: tuple[str, ...]
    results: tuple[Node, ...]
    constant_names: tuple[str, ...]
    is_vectorizable = True

    @cached_property
    def _powers(self) -> list[Node]:
        """Terms such as βᵗ, kept as state because a multiplication is far faster than pow."""
        return [
            node
            for node in topological_sort(self.results)
            if node.op == "pow"
            and node.args[1] is make_symbol("t")
            and node.args[0].label in self.constant_names
        ]

    def get_state_length(self, dimension: Count) -> Count:
        return len(self.state_names) * dimension + len(self._powers)

    def trace(self, context: StepContext) -> None:
        bindings = {name: context.constants[i] for i, name in enumerate(self.constant_names)}
        bindings |= {"step": context.step_size, "t": context.t * 1.0}

        replacements: dict[Node, Node] = {}
        powers = context.state.offset(len(self.state_names) * context.dimension)
        for index, power in enumerate(self._powers):
            value = powers[index] * bindings[power.args[0].label]
            value = (abs(value) < _FLUSH_TO_ZERO).select(0.0, value)
            bindings[f"power {index}"] = powers[index] = value
            replacements[power] = make_symbol(f"power {index}")
        formulas = [replace_nodes(result, replacements) for result in self.results]

        arrays = {"x": context.x}
        for index, name in enumerate(self.state_names):
            arrays[name] = context.state.offset(index * context.dimension)
        for j in context.kernel.elementwise_range(context.dimension):
            bindings |= {name: array[j] for name, array in arrays.items()}
            bindings["g"] = context.gradient[j]
            results = evaluate_nodes(formulas, bindings)
            targets = [*arrays.values(), context.coordinate_steps]
            for array, result in zip(targets, results, strict=False):
                array[j] = result


def _parse_rule(text: str, hyperparameter_names: tuple[str, ...]) -> list[Statement]:
    """Parse the statements, and replace the aliases of the inputs that they do not assign."""
    try:
        statements = parse_statements(text, (*INPUT_NAMES, "lr", "grad", *hyperparameter_names))
    except InputError as error:
        raise InputError(str(error), "optimizer") from None
    targets = {statement.target for statement in statements}
    aliases = {
        alias: make_symbol(name) for alias, name in _INPUT_ALIASES.items() if alias not in targets
    }
    return [
        Statement(each.target, substitute_symbols(each.tree, aliases), each.is_initializer)
        for each in statements
    ]
