"""Binding of a student's function to roles, by the names of its arguments."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from inspect import Parameter

from gdexplorer.errors import InputError
from gdexplorer.formula.names import canonicalize_name
from gdexplorer.problems.parameter_layout import ParameterLayout
from gdexplorer.problems.problem import Problem

UserFunction = Callable[..., object]


class Role(Enum):
    """What an argument receives."""

    DATA = auto()
    TARGETS = auto()
    ROWS = auto()  # the features and the target in one array
    PREDICTIONS = auto()
    PARAMETERS = auto()
    STEP_SIZE = auto()
    COUNT = auto()
    COST = auto()
    GRADIENT = auto()
    ROW_COUNT = auto()
    PENALTY = auto()
    CONSTANT = auto()


class Form(Enum):
    """How a function takes the parameters."""

    NONE = auto()  # it has its own start, or takes predictions
    WHOLE = auto()
    BLOCKS = auto()  # an argument for each array of the user's container
    VARIABLES = auto()
    WEIGHTS_AND_BIAS = auto()


# Patterns match a normalized name. Of several arguments that match, the earliest pattern wins.
_TARGETS = (
    "ys?|yy|y(vals|values|vector|actual|onehot|hot|oh|enc|encoded)",
    "targets?|(class)?labels?|outputs?|response|actual",
    "t",
)
_DATA = (
    "xs?|xx|x(b|bias|aug|mat|matrix|vals|values|norm|scaled)|tx|phi|design(matrix)?",
    "(input)?features?(matrix)?|inputs?|data(set|mat|matrix)?(in)?|samples|examples",
)
_ROWS = ("points|data(set)?|rows|train|samples|examples",)
_PREDICTIONS = ("y(hat|pred|predicted|prob)|pred(s|icted|ictions?)?|probs?|h|al",)
_STEP_SIZE = (
    "lr|l(earn(ing)?)?rate|learningstep|step(size|length)",
    "alpha|eta|rate",
    "gamma|step|mu|l",
)
_COUNT = (
    "(n|no|nb|nr|num|number|max|total)?(of)?(iters?|itrs?|iterations?|epochs?|steps|its?|cycles)",
    "(step|iteration|epoch)count|iternum|maxiter.*|count|repeats|rounds",
    "n|k|t",
)
_COST = ("(compute|get|calc)?(cost|loss|objective)(f|fn|fun|func|function)?|f|fn|fun|func|j",)
_GRADIENT = (
    "(compute|get|calc)?(grad|gradients?|deriv|derivative)(f|fn|fun|func|function)?",
    "df|dj|fprime|fgrad|jac",
)
_WEIGHTS = ("ws?|weights?|coefs?|coeffs?|coefficients|slope", "thetas?|beta", "m|k|a")
_BIAS = ("b|bias(es)?|intercept", "c|(theta|w|beta)0")
_PARAMETERS = (
    "thetas?|param(s|eters)?|initialization|init(ial)?|start|guess|model|net(work)?|point",
    "ws?|weights?|coefs?|coeffs?|coefficients|(theta|w|x|beta)0",
    "betas?|x|v|b",
)
_PENALTY = (
    "la?mb?da?|lam|lambd|l2(reg|penalty|lambda)?|reg(strength|param|lambda)?|regularization",
)
_ROW_COUNT = ("m|n|(n|num)(samples|examples|rows|train)|batch(size)?|minibatchsize",)
_TOLERANCE = ("tol(erance)?|precision|threshold|stoppingthreshold|eps(ilon)?",)
_HYPERPARAMETERS = {
    "momentum": "momentum|beta|gamma|mu|rho",
    "beta1": "b(eta)?1|rho1",
    "beta2": "b(eta)?2|rho2",
    "alpha": "alpha|beta2?|rho|gamma|decay(rate)?",
    "eps": "eps(ilon)?",
}
_PREFIX = re.compile(r"^(init(ial)?|start(ing)?|curr(ent)?|old|train(ing)?)_(?=.)")
_SUFFIX = re.compile(r"(?<=.)_(in|init(ial)?|start|train|curr(ent)?|now|old|data|vec|arr|true)$")
_INDEXED = re.compile(r"(theta|w|beta|b|t|a)([0-9]+)")
_LOOP_ROLES = (Role.PARAMETERS, Role.STEP_SIZE, Role.COUNT)


@dataclass(frozen=True)
class Binding:
    """An argument and its role. `index` selects one of several arguments for the parameters."""

    parameter: Parameter
    role: Role
    index: int = 0
    value: object = None  # of a constant


@dataclass(frozen=True)
class BindingContext:
    """What the arguments can be bound to.

    Attributes
    ----------
    problem
        The objective, or None while the objective itself is being bound.
    layout
        The structure of the user's start, if one was given.
    constants
        Values that the user gave by argument name.
    hyperparameters
        Those of the optimizer that a loop must follow.
    """

    problem: Problem | None
    layout: ParameterLayout | None
    constants: Mapping[str, object]
    hyperparameters: Mapping[str, float]


@dataclass(frozen=True, eq=False)
class StudentFunction:
    """A function, under its name in `gd.check`, with a role for each argument that it is passed.

    Attributes
    ----------
    positional_count
        The number of leading bindings that are passed by position.
    guessed_names
        The arguments that were taken for the data or the targets only because none else could be.
    """

    name: str
    function: UserFunction
    bindings: tuple[Binding, ...]
    form: Form
    positional_count: int
    guessed_names: list[str]

    def has_role(self, *roles: Role) -> bool:
        """Return whether some argument has one of `roles`."""
        return any(binding.role in roles for binding in self.bindings)

    @property
    def takes_data(self) -> bool:
        """Whether the function is passed a fit's features or targets."""
        return self.has_role(Role.DATA, Role.TARGETS, Role.ROWS)

    def call(self, values: Sequence[object]) -> object:
        """Call the function with a value for each binding."""
        pairs = list(zip(self.bindings, values, strict=True))[self.positional_count :]
        keywords = {binding.parameter.name: value for binding, value in pairs}
        return self.function(*values[: self.positional_count], **keywords)


def bind_function(name: str, function: UserFunction, context: BindingContext) -> StudentFunction:
    """Give a role to the arguments of `function`, or raise InputError for one that has none.

    A class stands for constructing it and calling its `fit`. Optional arguments with no role keep
    their defaults.
    """
    is_loop = name == "gradient_descent"
    if is_loop and inspect.isclass(function):
        function = _wrap_estimator(function)
    parameters = _list_parameters(function, len(_LOOP_ROLES) if is_loop else 1)
    binder = _Binder(parameters, context)
    binder.bind_constants()
    binder.bind_named_parts()
    if context.problem and context.problem.fit:
        binder.bind_data(is_loop)
    if is_loop:
        binder.bind_loop_settings()
    binder.bind_parameters()
    binder.bind_extras(is_loop)
    if context.problem and context.problem.fit:
        binder.guess_data(is_loop)
    binder.bind_by_position(is_loop)
    if binder.required:
        raise make_unbound_error(name, [each.name for each in binder.required], context)
    bindings = sorted(binder.bindings, key=lambda binding: parameters.index(binding.parameter))
    positional_count = sum(
        binding.parameter is parameter and parameter.kind is not Parameter.KEYWORD_ONLY
        for binding, parameter in zip(bindings, parameters, strict=False)
    )
    student_function = StudentFunction(
        name, function, tuple(bindings), binder.form, positional_count, binder.guessed_names
    )
    if not (is_loop or student_function.has_role(Role.PARAMETERS, Role.PREDICTIONS)):
        raise InputError(
            f"No argument of {name} could be bound to the parameters. Wrap it in a function of "
            f"them, as in {name}=lambda theta: ….",
            name,
        )
    return student_function


def is_bias_name(name: str) -> bool:
    """Return whether `name` is a usual name of a linear model's bias."""
    return bool(re.fullmatch(_BIAS[0], _normalize(name)))


def _normalize(name: str) -> str:
    name = name.casefold().translate({ord("θ"): "theta", ord("α"): "alpha", ord("η"): "eta"})
    name = name.translate({ord("β"): "beta", ord("λ"): "lambda", ord("μ"): "mu", ord("γ"): "gamma"})
    return _SUFFIX.sub("", _PREFIX.sub("", name.strip("_"))).replace("_", "")


class _Binder:
    """Assigns roles in order of certainty. Each method takes its arguments out of `unbound`."""

    def __init__(self, parameters: list[Parameter], context: BindingContext) -> None:
        self.unbound, self.context = list(parameters), context
        self.bindings: list[Binding] = []
        self.form = Form.NONE
        self.guessed_names: list[str] = []

    @property
    def required(self) -> list[Parameter]:
        return [each for each in self.unbound if each.default is Parameter.empty]

    def bind_constants(self) -> None:
        for parameter in list(self.unbound):
            if parameter.name in self.context.constants:
                self._bind(parameter, Role.CONSTANT, value=self.context.constants[parameter.name])

    def bind_named_parts(self) -> None:
        """Bind arguments that are named as every array of the start, or as every variable."""
        problem, layout = self.context.problem, self.context.layout
        if layout and layout.is_container:
            self._bind_parts([block.name for block in layout.blocks], Form.BLOCKS)
        if self.form is Form.NONE and problem and problem.dimension > 1:
            self._bind_parts(problem.variables, Form.VARIABLES)

    def bind_data(self, is_loop: bool) -> None:
        if not is_loop:
            self._bind(self._find(_PREDICTIONS), Role.PREDICTIONS)
        if targets := self._find(_TARGETS if self._find(_DATA) else _TARGETS[:2]):
            self._bind(targets, Role.TARGETS)
            self._bind(self._find(_DATA), Role.DATA)
        elif (matrix := self._find(["a"])) and matrix.name == "A" and self._find(["b"]):  # Ax = b
            self._bind(matrix, Role.DATA)
            self._bind(self._find(["b"]), Role.TARGETS)
        else:
            self._bind(self._find(_ROWS), Role.ROWS)

    def bind_loop_settings(self) -> None:
        self._bind(self._find(_STEP_SIZE), Role.STEP_SIZE)
        self._bind(self._find(_COUNT), Role.COUNT)
        self._bind(self._find(_COST), Role.COST)
        self._bind(self._find(_GRADIENT), Role.GRADIENT)

    def bind_parameters(self) -> None:
        problem = self.context.problem
        if self.form is Form.NONE and problem and problem.fit and problem.fit.model.is_linear:
            self._bind_linear_model(problem.dimension)
        if self.form is not Form.NONE or self._bind_unnamed_parts():
            return
        # An optional argument is the start only if no required argument could be.
        is_open = not self.required or self._has_role(Role.DATA, Role.TARGETS, Role.ROWS)
        parameter = self._find(_PARAMETERS, self.required)
        if parameter := parameter or self._find(_PARAMETERS[:2] * is_open):
            self._bind(parameter, Role.PARAMETERS)
            self.form = Form.WHOLE

    def bind_extras(self, is_loop: bool) -> None:
        for name, value in self.context.hyperparameters.items() if is_loop else ():
            parameter = self._find([_HYPERPARAMETERS.get(name, _normalize(name))])
            self._bind(parameter, Role.CONSTANT, value=value)
        if self._has_role(Role.COUNT):  # so that the loop takes every step
            self._bind(self._find(_TOLERANCE), Role.CONSTANT, value=0.0)
        if self.context.problem and self.context.problem.fit:
            self._bind(self._find(_PENALTY), Role.PENALTY)
            while parameter := self._find(_ROW_COUNT):
                self._bind(parameter, Role.ROW_COUNT)

    def guess_data(self, is_loop: bool) -> None:
        """Take the last unknown arguments for the data and the targets, if those are missing."""
        roles = [role for role in (Role.DATA, Role.TARGETS) if not self._has_role(role, Role.ROWS)]
        is_complete = (
            self._has_role(Role.STEP_SIZE, Role.COUNT)
            if is_loop
            else self._has_role(Role.PARAMETERS)
        )
        if (
            is_complete
            and len(self.required) == len(roles)
            and not self._has_role(Role.PREDICTIONS)
        ):
            for parameter, role in zip(self.required, roles, strict=True):
                self.guessed_names.append(parameter.name)
                self._bind(parameter, role)

    def bind_by_position(self, is_loop: bool) -> None:
        """Read the remaining arguments as (initialization, step_size, iterations), if they fit."""
        if is_loop and self._has_role(Role.DATA, Role.TARGETS, Role.ROWS):
            return  # such a loop may have its own start, so an unknown name could be anything
        roles = [role for role in _LOOP_ROLES[: 3 if is_loop else 1] if not self._has_role(role)]
        candidates = (
            self.required if len(self.required) >= len(roles) else self.unbound[: len(roles)]
        )
        if len(candidates) == len(roles) and not self._has_role(Role.PREDICTIONS):
            for parameter, role in zip(candidates, roles, strict=True):
                self._bind(parameter, role)
                self.form = Form.WHOLE if role is Role.PARAMETERS else self.form

    def _bind_linear_model(self, dimension: int) -> None:
        matches = [(_INDEXED.fullmatch(_normalize(each.name)), each) for each in self.unbound]
        for stem in dict.fromkeys(match[1] for match, _ in matches if match):
            by_index = {
                int(match[2]): each for match, each in matches if match and match[1] == stem
            }
            if sorted(by_index) == list(range(dimension)):
                self._bind_in_order([by_index[index] for index in range(dimension)], Form.VARIABLES)
                return
        bias, weights = self._find(_BIAS), self._find(_WEIGHTS)
        if bias and weights:
            self._bind_in_order([weights, bias], Form.WEIGHTS_AND_BIAS)

    def _bind_parts(self, names: Sequence[str], form: Form) -> None:
        by_name = {canonicalize_name(each.name): each for each in self.unbound}
        by_name |= {each.name: each for each in self.unbound}
        if len(names) <= len(by_name) and all(name in by_name for name in names):
            self._bind_in_order([by_name[name] for name in names], form)

    def _bind_unnamed_parts(self) -> bool:
        """Bind f(x, y) or f(w, b) in order, if the start has as many numbers or arrays."""
        layout, required = self.context.layout, self.required
        if not layout or len(required) < 2 or self._find([_PARAMETERS[0], "X"], required):
            return False
        has_data = self._find(_TARGETS[:2]) and self._find(_PARAMETERS[1:2])
        if has_data or len(required) != (
            len(layout.blocks) if layout.is_container else layout.size
        ):
            return False
        if self._find(_PARAMETERS, required) and self._find([*_PENALTY, *_ROW_COUNT], required):
            return False
        self._bind_in_order(required, Form.BLOCKS if layout.is_container else Form.VARIABLES)
        return True

    def _bind_in_order(self, parameters: list[Parameter], form: Form) -> None:
        for index, parameter in enumerate(parameters):
            self._bind(parameter, Role.PARAMETERS, index)
        self.form = form

    def _bind(
        self, parameter: Parameter | None, role: Role, index: int = 0, value: object = None
    ) -> None:
        if parameter is not None:
            self.unbound.remove(parameter)
            self.bindings.append(Binding(parameter, role, index, value))

    def _find(
        self, patterns: Sequence[str], parameters: list[Parameter] | None = None
    ) -> Parameter | None:
        matches = (
            each
            for pattern in patterns
            for each in (self.unbound if parameters is None else parameters)
            if re.fullmatch(pattern, _normalize(each.name)) or pattern == each.name
        )
        return next(matches, None)

    def _has_role(self, *roles: Role) -> bool:
        return any(binding.role in roles for binding in self.bindings)


def _list_parameters(function: UserFunction, default_count: int) -> list[Parameter]:
    """Return the named arguments, or `default_count` positional ones if there are none to read."""
    positional = [Parameter(f"_{i}", Parameter.POSITIONAL_ONLY) for i in range(default_count)]
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # a builtin
        return positional
    fixed = function.keywords if isinstance(function, partial) else {}
    variadic = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    named = [each for each in parameters if each.kind not in variadic and each.name not in fixed]
    is_variadic = bool(parameters) and parameters[0].kind is Parameter.VAR_POSITIONAL
    return positional if is_variadic else named


def _wrap_estimator(estimator_class: type) -> UserFunction:
    """Return a function that constructs an estimator, fits it, and returns its attributes."""
    method_name = next((name for name in ("fit", "train") if hasattr(estimator_class, name)), None)
    if method_name is None:
        message = "gradient_descent must be a function, or a class with a fit method."
        raise InputError(message, "gradient_descent")
    init_parameters = _list_parameters(estimator_class, 0)
    fit_parameters = _list_parameters(getattr(estimator_class, method_name), 0)[1:]

    def fit_estimator(**keywords: object) -> object:
        init_keywords, fit_keywords = (
            {each.name: keywords[each.name] for each in parameters if each.name in keywords}
            for parameters in (init_parameters, fit_parameters)
        )
        estimator = estimator_class(**init_keywords)
        getattr(estimator, method_name)(**fit_keywords)
        return {name: value for name, value in vars(estimator).items() if name not in keywords}

    merged = {each.name: each for each in (*init_parameters, *fit_parameters)}.values()
    signature = inspect.Signature([each.replace(kind=Parameter.KEYWORD_ONLY) for each in merged])
    fit_estimator.__dict__["__signature__"] = signature
    return fit_estimator


def make_unbound_error(name: str, unbound: list[str], context: BindingContext) -> InputError:
    """Return the error that says how to bind the arguments `unbound` of the function `name`."""
    quoted = " and ".join(f"`{each}`" for each in unbound)
    example = ", ".join(f'"{each}": …' for each in unbound)
    advice = "rename it as X, y, theta, w, b, alpha or num_iters if it is one of those"
    if not (context.problem and context.problem.fit):
        advice = "for a model's data, make the first argument of check a gd.Fit(x, y)"
    return InputError(
        f"The check does not know what to pass to {name} as {quoted}. "
        f"Add arguments={{{example}}} to the call of check, or {advice}.",
        name,
    )
