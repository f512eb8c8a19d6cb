"""The built-in optimizers. Those that torch.optim also has follow its arithmetic and defaults."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from gdexplorer.optimizers import line_search, second_order
from gdexplorer.optimizers.hyperparameters import (
    HALF_OPEN_UNIT_INTERVAL,
    NON_NEGATIVE,
    OPEN_UNIT_INTERVAL,
    POSITIVE,
    UNIT_INTERVAL,
    Hyperparameter,
)
from gdexplorer.optimizers.line_search import Search


@dataclass(frozen=True)
class OptimizerProperties:
    """What the defaults, the diagnosis and the views may assume about an update rule.

    Attributes
    ----------
    order
        1 if the direction uses only gradients, 2 if it uses or estimates the curvature.
    is_plain
        The rule is x ← x − step·g.
    is_custom
        The rule was typed and equals no built-in rule, so nothing is known about it.
    has_momentum
        The step includes a running sum or average of past gradients.
    is_adaptive
        Each coordinate's step is normalized by the magnitude of its gradients.
    needs_decay
        The steps do not shrink with the gradient, so only a decaying step size stops them.
    grows_steps
        The step length feeds back on itself, so an instability appears only after many steps.
    uses_line_search
        The rule is a `Search`, which chooses a direction and a length.
    is_monotone
        No step raises the objective.
    can_ascend
        The direction itself can point uphill.
    only_shrinks_step
        The line search never tries a length above the step size.
    needs_nonsingular_hessian
        There is no step where the Hessian is singular.
    matrix_symbol
        "H" if the direction comes from the Hessian, "B" if from a stored estimate of its inverse.
    compute_stability_factor
        Maps the hyperparameters to the largest stable step size, as a multiple of 2/λmax.
    """

    order: int = 1
    is_plain: bool = False
    is_custom: bool = False
    has_momentum: bool = False
    is_adaptive: bool = False
    needs_decay: bool = False
    grows_steps: bool = False
    uses_line_search: bool = False
    is_monotone: bool = False
    can_ascend: bool = False
    only_shrinks_step: bool = False
    needs_nonsingular_hessian: bool = False
    matrix_symbol: str | None = None
    compute_stability_factor: Callable[[Mapping[str, float]], float] | None = None


@dataclass(frozen=True, eq=False)
class Optimizer:
    """An entry of the registry.

    `rule` is either formulas or a `Search` that `latex` describes. With no `default_step_size`,
    the step size is estimated for each problem by trial runs.

    `coordinate_step` is the distance that a coordinate moves in one step for each unit of a steady
    gradient, as a formula in the rule's names. L1's threshold is λ times it, which makes the
    minima of the penalized objective the rule's fixed points. A rule without one rejects L1.
    """

    name: str
    title: str
    rule: str | Search
    description: str
    citation: str
    hyperparameters: tuple[Hyperparameter, ...] = ()
    properties: OptimizerProperties = OptimizerProperties()
    default_step_size: float | None = None
    latex: tuple[str, ...] = ()
    coordinate_step: str | None = None


def _make_epsilon(default: float) -> Hyperparameter:
    return Hyperparameter("eps", default, NON_NEGATIVE, r"\epsilon")


def _make_momentum_properties(
    compute_stability_factor: Callable[[Mapping[str, float]], float],
) -> OptimizerProperties:
    return OptimizerProperties(has_momentum=True, compute_stability_factor=compute_stability_factor)


_ADAPTIVE = OptimizerProperties(is_adaptive=True)
_ADAM_PROPERTIES = replace(_ADAPTIVE, has_momentum=True, needs_decay=True)
_MONOTONE_SEARCH = OptimizerProperties(uses_line_search=True, is_monotone=True)
_MOMENTUM = (Hyperparameter("momentum", 0.9, UNIT_INTERVAL, r"\beta"),)
_BETA1 = Hyperparameter("beta1", 0.9, HALF_OPEN_UNIT_INTERVAL, r"\beta_1")
_ADAM_HYPERPARAMETERS = (
    _BETA1,
    Hyperparameter("beta2", 0.999, HALF_OPEN_UNIT_INTERVAL, r"\beta_2"),
    _make_epsilon(1e-8),
)
_AVERAGES = "m = beta1*m + (1 - beta1)*g\nv = beta2*v + (1 - beta2)*g^2\n"
_BIAS_CORRECTED = _AVERAGES + "m_hat = m/(1 - beta1^t)\nv_hat = v/(1 - beta2^t)\n"
_ADAM_STEP = "x = x - step*m_hat/(sqrt(v_hat) + eps)"
_ADAM_COORDINATE_STEP = "step/(sqrt(v_hat) + eps)"
_STEP_LATEX = r"x \leftarrow x + a\,d"
_BFGS_LATEX = (
    r"B \leftarrow \left(I - \frac{s y^T}{y^T s}\right) B "
    r"\left(I - \frac{y s^T}{y^T s}\right) + \frac{s s^T}{y^T s}",
    r"d = {-B g}, \quad a \text{ by a line search from } \mu",
    _STEP_LATEX,
)
_BFGS_PROPERTIES = replace(_MONOTONE_SEARCH, order=2, matrix_symbol="B")

_INTRODUCTORY = (
    Optimizer(
        "gd",
        "Gradient descent",
        "x = x - step*g",
        "Steps against the gradient. It is all you need when the contours are round.",
        "Cauchy (1847)",
        properties=OptimizerProperties(is_plain=True, compute_stability_factor=lambda _: 1.0),
        coordinate_step="step",
    ),
    Optimizer(
        "momentum",
        "Momentum",
        "v = momentum*v + g\nx = x - step*v",
        "Gathers speed along a ravine, while the zigzags across it cancel out.",
        "Polyak (1964)",
        _MOMENTUM,
        properties=_make_momentum_properties(lambda values: 1 + values["momentum"]),
        coordinate_step="step/(1 - momentum)",
    ),
    Optimizer(
        "nesterov",
        "Nesterov momentum",
        "v = momentum*v + g\nx = x - step*(g + momentum*v)",
        "Momentum that looks one step ahead, so it overshoots less.",
        "Nesterov (1983), in the form of Sutskever et al. (2013)",
        _MOMENTUM,
        properties=_make_momentum_properties(
            lambda values: (1 + values["momentum"]) / (1 + 2 * values["momentum"])
        ),
        coordinate_step="step/(1 - momentum)",
    ),
    Optimizer(
        "adagrad",
        "AdaGrad",
        "s = s + g^2\nx = x - step*g/(sqrt(s) + eps)",
        "Gives each variable its own, shrinking step, which helps when their scales differ.",
        "Duchi, Hazan and Singer (2011)",
        (_make_epsilon(1e-10),),
        properties=_ADAPTIVE,
        coordinate_step="step/(sqrt(s) + eps)",
    ),
    Optimizer(
        "rmsprop",
        "RMSprop",
        "s = alpha*s + (1 - alpha)*g^2\nx = x - step*g/(sqrt(s) + eps)",
        "AdaGrad that forgets old gradients, so it keeps moving across a plateau.",
        "Tieleman and Hinton (2012)",
        (Hyperparameter("alpha", 0.99, HALF_OPEN_UNIT_INTERVAL, r"\rho"), _make_epsilon(1e-8)),
        properties=replace(_ADAPTIVE, needs_decay=True),
        coordinate_step="step/(sqrt(s) + eps)",
    ),
    Optimizer(
        "adam",
        "Adam",
        _BIAS_CORRECTED + _ADAM_STEP,
        "Momentum and RMSprop together: the usual first choice for networks and noisy gradients.",
        "Kingma and Ba (2015)",
        _ADAM_HYPERPARAMETERS,
        properties=_ADAM_PROPERTIES,
        coordinate_step=_ADAM_COORDINATE_STEP,
    ),
)

_ADVANCED = (
    Optimizer(
        "qhm",
        "Quasi-hyperbolic momentum",
        "v = beta*v + (1 - beta)*g\nx = x - step*((1 - nu)*g + nu*v)",
        "Blends a plain step with momentum, so it can have a long memory and still react.",
        "Ma and Yarats (2019)",
        (
            Hyperparameter("beta", 0.999, HALF_OPEN_UNIT_INTERVAL, r"\beta"),
            Hyperparameter("nu", 0.7, UNIT_INTERVAL, r"\nu"),
        ),
        properties=_make_momentum_properties(
            lambda values: (1 + values["beta"]) / (1 + values["beta"] * (1 - 2 * values["nu"]))
        ),
        coordinate_step="step",
    ),
    Optimizer(
        "adadelta",
        "Adadelta",
        "s = rho*s + (1 - rho)*g^2\nd = sqrt(u + eps)/sqrt(s + eps)*g\n"
        "u = rho*u + (1 - rho)*d^2\nx = x - step*d",
        "Sizes each step by the steps before it, so it needs little tuning but starts slowly.",
        "Zeiler (2012)",
        (Hyperparameter("rho", 0.9, HALF_OPEN_UNIT_INTERVAL, r"\rho"), _make_epsilon(1e-6)),
        properties=replace(_ADAPTIVE, grows_steps=True),
        coordinate_step="step*sqrt(u + eps)/sqrt(s + eps)",
    ),
    Optimizer(
        "amsgrad",
        "AMSGrad",
        _AVERAGES
        + "w = max(w, v)\nm_hat = m/(1 - beta1^t)\nv_hat = w/(1 - beta2^t)\n"
        + _ADAM_STEP,
        "Adam that remembers its largest gradients, which prevents loss spikes near a minimum.",
        "Reddi, Kale and Kumar (2018)",
        _ADAM_HYPERPARAMETERS,
        properties=replace(_ADAPTIVE, has_momentum=True),
        coordinate_step=_ADAM_COORDINATE_STEP,
    ),
    Optimizer(
        "adamw",
        "AdamW",
        _BIAS_CORRECTED + "x = x*(1 - step*weight_decay) - step*m_hat/(sqrt(v_hat) + eps)",
        "Adam that also shrinks every variable towards 0, to keep a model's weights small.",
        "Loshchilov and Hutter (2019)",
        (*_ADAM_HYPERPARAMETERS, Hyperparameter("weight_decay", 0.01, NON_NEGATIVE, r"\lambda")),
        properties=_ADAM_PROPERTIES,
        coordinate_step=_ADAM_COORDINATE_STEP,
    ),
    Optimizer(
        "nadam",
        "NAdam",
        "start p = 1\n" + _AVERAGES + "b = beta1*(1 - 0.5*0.96^(momentum_decay*t))\n"
        "c = beta1*(1 - 0.5*0.96^(momentum_decay*(t + 1)))\np = p*b\n"
        "m_hat = c*m/(1 - p*c) + (1 - b)*g/(1 - p)\nv_hat = v/(1 - beta2^t)\n" + _ADAM_STEP,
        "Adam with Nesterov's look ahead, for less overshoot.",
        "Dozat (2016)",
        (*_ADAM_HYPERPARAMETERS, Hyperparameter("momentum_decay", 0.004, NON_NEGATIVE, r"\psi")),
        properties=_ADAM_PROPERTIES,
        coordinate_step=_ADAM_COORDINATE_STEP,
    ),
    Optimizer(
        "radam",
        "RAdam",
        _AVERAGES + "m_hat = m/(1 - beta1^t)\nn = 2/(1 - beta2) - 1\n"
        "k = n - 2*t*beta2^t/(1 - beta2^t)\n"
        "r = where(k > 5, sqrt((k - 4)*(k - 2)*n*(1 - beta2^t)/((n - 4)*(n - 2)*k))"
        "/(sqrt(v) + eps), 1)\nx = x - step*r*m_hat",
        "Adam with a built-in warm-up, for when its first steps are too large.",
        "Liu et al. (2020)",
        _ADAM_HYPERPARAMETERS,
        properties=_ADAM_PROPERTIES,
        coordinate_step="step*r",
    ),
    Optimizer(
        "lion",
        "Lion",
        "x = x - step*sign(beta1*m + (1 - beta1)*g)\nm = beta2*m + (1 - beta2)*g",
        "Moves every variable the same distance, whatever the gradient. It needs a decaying step.",
        "Chen et al. (2023)",
        (_BETA1, Hyperparameter("beta2", 0.99, HALF_OPEN_UNIT_INTERVAL, r"\beta_2")),
        properties=_ADAM_PROPERTIES,
    ),
    Optimizer(
        "backtracking",
        "Backtracking line search",
        Search(line_search.search_armijo),
        "Shrinks the step until the loss falls enough, so too large a step size does no harm.",
        "Armijo (1966)",
        (
            Hyperparameter("shrink", 0.5, OPEN_UNIT_INTERVAL, r"\tau"),
            Hyperparameter("c", 1e-4, OPEN_UNIT_INTERVAL, "c"),
        ),
        default_step_size=1.0,
        latex=(
            r"d = {-g}",
            r"a = \mu, \mu\tau, \mu\tau^2, \ldots \text{ until } f(x + a d) \le f(x) - c a |g|^2",
            _STEP_LATEX,
        ),
        properties=replace(_MONOTONE_SEARCH, only_shrinks_step=True),
    ),
    Optimizer(
        "exact-search",
        "Exact line search",
        Search(line_search.search_exact),
        "Goes to the lowest point along the gradient, and shows that even then descent zigzags.",
        "Cauchy (1847)",
        default_step_size=1.0,
        latex=(r"d = {-g}", r"a = \text{argmin}_a\, f(x + a\,d)", _STEP_LATEX),
        properties=_MONOTONE_SEARCH,
    ),
    Optimizer(
        "newton",
        "Newton's method",
        Search(second_order.compute_newton_step, stores_matrix=True),
        "Uses the Hessian to solve a quadratic in one step, but also heads for saddles and maxima.",
        "Newton (1669), Raphson (1690) and Simpson (1740)",
        default_step_size=1.0,
        latex=(r"d = {-H^{-1} g}", r"a = \mu", _STEP_LATEX),
        properties=OptimizerProperties(
            order=2,
            uses_line_search=True,
            can_ascend=True,
            needs_nonsingular_hessian=True,
            matrix_symbol="H",
        ),
    ),
    Optimizer(
        "bfgs",
        "BFGS",
        Search(second_order.compute_bfgs_step, stores_matrix=True),
        "Learns the curvature from its own steps: nearly Newton's speed from gradients alone.",
        "Broyden, Fletcher, Goldfarb and Shanno (1970)",
        default_step_size=1.0,
        latex=_BFGS_LATEX,
        properties=_BFGS_PROPERTIES,
    ),
    Optimizer(
        "nonsmooth-bfgs",
        "Nonsmooth BFGS",
        Search(partial(second_order.compute_bfgs_step, is_strong=False), stores_matrix=True),
        "BFGS with a line search that steps across kinks, for absolute error and hinge loss.",
        "Lewis and Overton (2013)",
        default_step_size=1.0,
        latex=_BFGS_LATEX,
        properties=_BFGS_PROPERTIES,
    ),
    Optimizer(
        "levenberg-marquardt",
        "Levenberg–Marquardt",
        Search(second_order.compute_levenberg_marquardt_step, stores_matrix=True),
        "Newton's method, damped until the loss falls: the standard method for fitting curves.",
        "Levenberg (1944) and Marquardt (1963)",
        (Hyperparameter("damping", 1e-3, POSITIVE, r"\lambda_0"),),
        default_step_size=1.0,
        latex=(
            r"d = {-(G + \lambda D)^{-1} g}",
            r"a = \mu, \text{ with } \lambda \text{ raised until } f \text{ falls}",
            _STEP_LATEX,
        ),
        properties=replace(_MONOTONE_SEARCH, order=2),
    ),
)

PLAIN_DESCENT = "gd"
INTRODUCTORY_OPTIMIZERS = tuple(optimizer.name for optimizer in _INTRODUCTORY)
OPTIMIZERS = {optimizer.name: optimizer for optimizer in _INTRODUCTORY + _ADVANCED}
