"""Generates a script's `gradient_descent`: the update rule, and only the options the run uses."""

from gdexplorer.engine.rng import PAGE_SIZE
from gdexplorer.engine.trajectory import Trajectory
from gdexplorer.export.python_code import (
    Definitions,
    format_function,
    format_legend,
    format_list,
    indent_lines,
)
from gdexplorer.formula.evaluate import evaluate_nodes
from gdexplorer.formula.source import (
    format_python_expression,
    format_python_statements,
    make_identifier,
)
from gdexplorer.formula.tree import (
    Node,
    find_symbol_names,
    make_symbol,
    replace_nodes,
    substitute_symbols,
    topological_sort,
)
from gdexplorer.optimizers.formula_rule import INPUT_NAMES, FormulaRule
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.proximal import Box


def generate_loop_definitions(trajectory: Trajectory, rule: FormulaRule) -> Definitions:
    """Generate the loop. `trajectory` is finished, and decides which stopping test is included."""
    return _LoopGenerator(trajectory, rule).generate()


class _LoopGenerator:
    """Collects helper functions, the statements before the loop, and the loop's body."""

    def __init__(self, trajectory: Trajectory, rule: FormulaRule) -> None:
        self.trajectory, self.rule = trajectory, rule
        self.problem, self.config = trajectory.problem, trajectory.get_config()
        self.x = "theta" if self.problem.fit else "x"
        self.helpers: list[str] = []
        self.setup: list[str] = []
        self.body: list[str] = []

    def generate(self) -> Definitions:
        x = result = self.x
        has_proximal_step = self.trajectory.box or self.problem.l1_weights is not None
        if self.problem.standardize:
            self.setup.append(f"{x} = rescale_parameters(initialization, means, stds)")
            result = f"rescale_parameters({x}, -means / stds, 1 / stds)  # in the data's units"
        else:
            self.setup.append(f"{x} = np.array(initialization, dtype=float)")
        if self.trajectory.is_non_finite:
            self.body.append(f"if not np.isfinite([func({x}), *{x}, *gradient({x})]).all():")
            self.body.append("    break  # a number has overflowed, or is undefined")
        self._add_gradient()
        if self.config.clip_norm:
            self.body.append(
                f"clip_factor = min(1.0, {self.config.clip_norm!r} / np.hypot.reduce(np.abs(g)))"
            )
            self.body.append("g = clip_factor * g")
        self._add_update(step=self._add_schedule())
        if self.trajectory.box:
            self._add_projection(self.trajectory.box)
        if self.trajectory.discarded_steps or (self.trajectory.has_stalled and has_proximal_step):
            reason = "no longer changes"
            if self.trajectory.discarded_steps:
                reason = "has the lowest held-out loss, so early stopping keeps it"
            self.body += [f"if t == {self.trajectory.steps}:", f"    break  # {x} {reason}"]
            if not self.trajectory.steps:
                self.body = ["break  # the start has the lowest held-out loss"]
        elif self.trajectory.has_stalled:
            self._add_stopping_test()

        formulas = [*(each.tree for each in self.rule.statements), *self.rule.initializers.values()]
        # A NumPy float gives ∞ or NaN where a Python number would raise an exception.
        steps = "np.arange(1.0, " if "t" in find_symbol_names(*formulas) else "range(1, "
        loop = [f"for t in {steps}iterations + 1):", *indent_lines(self.body)]
        function = format_function(
            "gradient_descent(initialization, step_size, iterations)",
            f"{self.config.optimizer_spec.optimizer.title}. Returns the final point.",
            [*self.setup, *loop, f"return {result}"],
        )
        return Definitions([*self.helpers, function], formulas)

    def _add_gradient(self) -> None:
        problem, seed, batch_size = self.problem, self.config.seed, self.trajectory.batch_size
        gradient = f"{'-' * problem.maximize}gradient({self.x})"
        if batch_size:
            shape = f"({_get_rows_per_page(problem.row_count)}, len(y))"
            body = [
                "for page in itertools.count():",
                f"    keys = np.random.RandomState([seed, 2, page]).random_sample({shape})",
                "    for order in np.argsort(keys):",
                "        yield from np.split(order, range(size, len(y), size))",
            ]
            docstring = "Yield the rows for each step, reshuffled every epoch."
            self.helpers.append(format_function("generate_batches(size, seed)", docstring, body))
            self.setup.append(f"batches = generate_batches(size={batch_size}, seed={seed})")
            gradient = f"gradient({self.x}, next(batches))"
        if self.config.noise:
            shape = f"({_get_rows_per_page(problem.dimension)}, {problem.dimension})"
            body = [
                "for page in itertools.count():",
                f"    yield from np.random.RandomState([seed, 1, page]).standard_normal({shape})",
            ]
            docstring = "Yield standard normal numbers for each step."
            self.helpers.append(format_function("generate_noise(seed)", docstring, body))
            self.setup.append(f"noise = generate_noise(seed={seed})")
            gradient += f" + {float(self.config.noise)!r} * next(noise)"
        self.body.append(f"g = {gradient}" + "  # to maximize f, minimize -f" * problem.maximize)

    def _add_schedule(self) -> str:
        """Return the name of the variable that holds the current step size."""
        schedule = self.config.bound_schedule
        if schedule.is_constant and all(each.target != "step" for each in self.rule.statements):
            return "step_size"
        symbols = {name: repr(value) for name, value in schedule.values.items()}
        symbols |= {"k": "(t - 1)", "N": "iterations"}
        step_size = format_python_expression(make_symbol("step_size") * schedule.formula, symbols)
        self.body.append(f"step = {step_size}  # {schedule.schedule.title.lower()}")
        return "step"

    def _add_update(self, step: str) -> None:
        rule = self.rule
        targets = [each.target for each in rule.statements if each.target not in INPUT_NAMES]
        symbols = {name: make_identifier(name) for name in (*rule.hyperparameters, *targets)}
        if self.config.optimizer_spec.is_typed:  # the user's names could shadow the script's
            symbols = {name: f"u{number}" for number, name in enumerate(symbols, 1)}
            self.setup += format_legend(symbols)
        symbols |= {"x": self.x, "step": step, "g": "g", "t": "t"}

        self.setup += [
            f"{symbols[name]} = {value!r}" for name, value in rule.hyperparameters.items()
        ]
        zeros = f"np.zeros_like({self.x})"
        for name in rule.state_names:
            initializer = rule.initializers.get(name)
            offset = f" + {format_python_expression(initializer, symbols)}" if initializer else ""
            self.setup.append(f"{symbols[name]} = {zeros}{offset}")

        assigned: dict[str, Node] = {}
        powers: dict[Node, Node] = {}
        for statement in rule.statements:
            tree = self._replace_powers_of_t(statement.tree, assigned, powers)
            temporaries, (value,) = format_python_statements([tree], symbols)
            expanded = assigned[statement.target] = substitute_symbols(statement.tree, assigned)
            is_scalar = {"x", "g", *rule.state_names}.isdisjoint(find_symbol_names(expanded))
            if statement.target == "x" and is_scalar:
                value = f"{zeros} + {value}"
            self.body += [*temporaries, f"{symbols[statement.target]} = {value}"]
        if self.problem.fit and self.problem.fit.l1:
            self._add_soft_threshold(self.problem.fit, symbols)

    def _add_soft_threshold(self, fit: Fit, symbols: dict[str, str]) -> None:
        coordinate_step = self.config.optimizer_spec.coordinate_step
        assert coordinate_step, "the run has validated the rule"
        self.setup.append(f"l1 = np.full(len(theta), {fit.l1!r})")
        if fit.model.is_dense:
            self.setup += ["for W in unpack_layers(l1):", "    W[:, 0] = 0  # not the biases"]
        else:
            self.setup.append("l1[0] = 0  # not the intercept")
        factor = "l1 * clip_factor" if self.config.clip_norm else "l1"
        self.body += [
            f"threshold = {factor} * ({format_python_expression(coordinate_step, symbols)})",
            "theta = theta - np.clip(theta, -threshold, threshold)  # the proximal step of L1",
        ]

    def _add_projection(self, box: Box) -> None:
        for name, side in (("lower", box.lower), ("upper", box.upper)):
            self.setup += format_list(
                f"{name} = ", [repr(each).replace("inf", "np.inf") for each in side.tolist()]
            )
        units = ", in standardized units" * self.problem.standardize
        self.body.append(
            f"{self.x} = np.clip({self.x}, lower, upper)  # project onto the bounds{units}"
        )

    def _replace_powers_of_t(
        self, tree: Node, assigned: dict[str, Node], powers: dict[Node, Node]
    ) -> Node:
        """Replace each βᵗ by a running product, which rounds as the engine does.

        `assigned` holds the earlier statements' values. `powers` collects the products by base.
        """
        hyperparameters, replacements = self.rule.hyperparameters, {}
        for node in topological_sort([tree]):
            if node.op != "pow":
                continue
            base, exponent = substitute_symbols(node, assigned).args
            if exponent is not make_symbol("t") or find_symbol_names(base) - hyperparameters.keys():
                continue
            if base not in powers:
                if base.op == "name":
                    label, factor = f"{base.label}_t", make_identifier(base.label)
                else:
                    label = f"power {len(powers) + 1}"
                    factor = repr(float(evaluate_nodes([base], hyperparameters)[0]))
                self.setup.append(f"{make_identifier(label)} = 1.0")
                self.body.append(f"{make_identifier(label)} *= {factor}  # {factor} to the power t")
                powers[base] = make_symbol(label)
            replacements[node] = powers[base]
        return replace_nodes(tree, replacements)

    def _add_stopping_test(self) -> None:
        x = self.x
        required_stall_steps = 2 * self.trajectory.steps_per_epoch - 1 + self.rule.has_momentum
        condition = f"np.all(np.abs({x} - previous) <= {self.config.tolerance!r} * largest)"
        self.setup.append(f"largest = np.abs({x})")
        self.body.insert(0, f"previous = {x}")
        self.body.append(f"largest = np.maximum(largest, np.abs({x}))")
        if required_stall_steps > 1:
            self.setup.append("stall_count = 0")
            self.body.append(f"stall_count = stall_count + 1 if {condition} else 0")
            condition = f"stall_count == {required_stall_steps}"
        self.body += [f"if {condition}:", f"    break  # {x} no longer changes"]


def _get_rows_per_page(width: int) -> int:
    """Return how many rows of `width` random numbers `engine.rng` draws from each seed."""
    return max(1, PAGE_SIZE // width)
