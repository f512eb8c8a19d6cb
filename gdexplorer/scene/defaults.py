"""The resolver: the one place that gives a value to each setting that a scene leaves out.

The window, the commands and the Python interface all reach it through `make_plan`. It never
overrides a setting, and its work is bounded by counts, so every machine makes the same choices.
"""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np

from gdexplorer.analysis.diagnosis.diagnose import has_converged
from gdexplorer.cancellation import CancellationToken
from gdexplorer.engine.config import RunConfig
from gdexplorer.engine.descent import Descent, check_trace_size, get_max_iterations
from gdexplorer.engine.solver import estimate_iteration_cost, solve_reference
from gdexplorer.engine.start_search import search_start
from gdexplorer.engine.step_size import estimate_step_size, get_default_iterations
from gdexplorer.optimizers.line_search import MAX_DENSE_DIMENSION
from gdexplorer.optimizers.registry import PLAIN_DESCENT
from gdexplorer.optimizers.schedules import CONSTANT_SCHEDULE
from gdexplorer.problems.architecture import format_hidden
from gdexplorer.problems.bounds import Bounds, project_point
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.problem import Problem
from gdexplorer.problems.proximal import check_start_is_feasible, create_box
from gdexplorer.scene.edits import is_training_automatic
from gdexplorer.scene.network_defaults import select_architecture, select_training
from gdexplorer.scene.scene import RunSetup, Scene

_T = TypeVar("_T")

_MIN_CONDITION_GAIN = 10  # below this, standardizing is not worth changing the picture
_TIED_LOSS_RTOL = 1e-9
_PARAMETER_RTOL = 1e-6
_FIRST_PROGRESS_CHECK = 1_000  # iterations; by then the fast directions have decayed
_SECOND_ORDER_BUDGET_NS = 3e8  # in estimated operations, not measured time
_SECOND_ORDER_ITERATIONS = (30, 100, 300, 1_000, 3_000, 10_000)
# Heavy damping follows the gradient at first, which avoids long jumps onto a plateau.
_LEAST_SQUARES_OPTIMIZERS = ("levenberg-marquardt", "levenberg-marquardt:damping=1000")

# Results are kept for as long as their problem lives, so that an edit repeats no trial run.
_cache: WeakKeyDictionary[Problem, dict[Hashable, object]] = WeakKeyDictionary()


class DefaultsPolicy(Enum):
    """What the resolver may choose for the settings that are left out."""

    AUTOMATIC = auto()  # whatever reaches the optimum
    FIRST_ORDER = auto()  # the same, but only rules that a script can express
    PLAIN = auto()  # plain, unscaled descent, as a student's own code would run it


@dataclass(frozen=True)
class AutomaticChoice:
    """A value that the resolver chose: the name of the setting, and a sentence for the user."""

    field: str
    message: str


@dataclass(frozen=True, eq=False)
class Resolution:
    """The resolver's result.

    Attributes
    ----------
    problem
        The given problem, or its standardized form.
    shared_start
        The start of the runs that have none of their own, in the data's units.
    starts, configs
        The start of each run in working units, and its settings.
    """

    problem: Problem
    shared_start: tuple[float, ...]
    starts: tuple[np.ndarray, ...]
    configs: tuple[RunConfig, ...]
    choices: tuple[AutomaticChoice, ...]


def resolve_defaults(
    problem: Problem, scene: Scene, policy: DefaultsPolicy, token: CancellationToken
) -> Resolution:
    """Choose the scaling, start, optimizers, step sizes and iterations that `scene` leaves out.

    A step size belongs to one scaling and one start. So if any run has one, the problem is not
    rescaled and no start is searched for.
    """
    choices: list[AutomaticChoice] = []
    configs = [_create_config(problem, scene, run) for run in scene.runs]  # validates the settings
    check_trace_size(problem, scene.iterations or 0, len(scene.runs))
    fit = problem.fit if policy is not DefaultsPolicy.PLAIN else None
    has_step_size = any(run.step_size for run in scene.runs)
    if fit and fit.allows_auto_architecture and is_training_automatic(scene):
        problem = fit = _resize_network(fit)
        assert fit.model.activation
        message = (
            f"A network with hidden layers of {format_hidden(fit.model.hidden)} "
            f"{fit.model.activation.name} units was chosen to suit the size of the data."
        )
        choices.append(AutomaticChoice("hidden", message))
    if fit and not has_step_size and scene.bounds is None and _should_standardize(fit):
        problem = fit = fit.standardized
        message = (
            "The features were standardized, because their means or scales would slow descent "
            "down. The parameters are reported in the data's own units."
        )
        choices.append(AutomaticChoice("standardize", message))

    shared_start, loss_bound = scene.start, math.inf
    if shared_start is None:
        default_start = problem.default_start
        if fit and fit.model.is_custom and not has_step_size:
            search = _memoize(fit, scene.seed, lambda: search_start(fit, scene.seed, token))
            default_start, loss_bound = search.start, search.loss_bound
            values = zip(fit.variables, default_start, strict=True)
            message = (
                f"The start ({', '.join(f'{name} = {value:.15g}' for name, value in values)}) is "
                "the best result of a multi-start search, rounded."
            )
            choices.append(AutomaticChoice("start", message))
        shared_start = tuple(problem.to_original_units(default_start).tolist())
    if scene.bounds is not None:
        shared_start = _constrain_starts(problem, scene, scene.bounds, shared_start)
    starts = tuple(problem.resolve_start(run.start or shared_start) for run in scene.runs)

    for index, (run, start) in enumerate(zip(scene.runs, starts, strict=True)):
        if run.step_size is not None:
            continue
        if fit and run.optimizer is None and scene.iterations is None:
            if fit.model.is_network:
                configs[index], message = _select_network_training(fit, start, configs[index])
                choices.append(AutomaticChoice("optimizer", message))
                continue
            bound = math.inf if run.start else loss_bound
            configs[index], message = _select_optimizer(
                fit, start, configs[index], policy, bound, token
            )
            choices.append(AutomaticChoice("optimizer", message))
        configs[index] = _add_step_size(problem, start, configs[index])

    iterations = max(config.iterations for config in configs)  # the runs share one playhead
    resolved = tuple(
        config if config.iterations == iterations else replace(config, iterations=iterations)
        for config in configs
    )
    return Resolution(problem, shared_start, starts, resolved, tuple(dict.fromkeys(choices)))


def _constrain_starts(
    problem: Problem, scene: Scene, bounds: Bounds, shared_start: tuple[float, ...]
) -> tuple[float, ...]:
    """Reject a given start that is outside `bounds`, and return the shared start within them."""
    create_box(problem, bounds)  # validates the bounds
    for run in scene.runs:
        if start := run.start or scene.start:
            problem.resolve_start(start)  # validates the length
            check_start_is_feasible(problem, start, bounds)
    return project_point(shared_start, bounds)


def _create_config(problem: Problem, scene: Scene, run: RunSetup) -> RunConfig:
    """Return the run's settings, with plain descent and a step size of 1 as placeholders."""
    config = RunConfig(
        step_size=run.step_size or 1.0,
        iterations=scene.iterations or 0,
        optimizer=PLAIN_DESCENT if run.optimizer is None else run.optimizer,
        schedule=run.schedule,
        tolerance=scene.tolerance,
        batch_size=run.batch_size,
        noise=scene.noise,
        seed=scene.seed,
        bounds=scene.bounds,
        clip_norm=scene.clip_norm,
        early_stopping=scene.early_stopping,
    )
    if problem.l1_weights is not None:
        _ = config.optimizer_spec.l1_update  # raises InputError if the rule has no proximal form
    if scene.iterations is not None:
        return config
    iterations = get_default_iterations(problem, config.optimizer_spec)
    max_iterations = get_max_iterations(problem, len(scene.runs))
    return replace(config, iterations=min(iterations, max_iterations))


def _should_standardize(fit: Fit) -> bool:
    """Return whether standardizing is allowed, and could cut the condition number tenfold.

    The gain is bounded by the squared condition number of the map between the two sets of
    parameters, which is estimated here from the features' means and standard deviations.
    """
    return fit.allows_auto_standardization and _is_badly_scaled(fit)


def _is_badly_scaled(fit: Fit) -> bool:
    means, stds = fit.standardization.shifts, fit.standardization.scales
    with np.errstate(all="ignore"):
        squared_norm = max(1 + means @ means, stds.max() ** 2)
        inverse_squared_norm = max(1 + np.sum((means / stds) ** 2), stds.min() ** -2)
        return bool(squared_norm * inverse_squared_norm >= _MIN_CONDITION_GAIN)


def _resize_network(fit: Fit) -> Fit:
    architecture = select_architecture(fit)
    return _memoize(fit, architecture, lambda: fit.with_architecture(*architecture))


def _select_network_training(
    fit: Fit, start: np.ndarray, plain: RunConfig
) -> tuple[RunConfig, str]:
    """Return the settings for a network, and why. Trials fit the step to the data's units."""
    config = select_training(fit, plain)
    if not fit.loss.is_classification or (not fit.standardize and _is_badly_scaled(fit)):
        config = _add_step_size(fit, start, config)
    batches = f", on mini-batches of {config.batch_size}" * (config.batch_size != plain.batch_size)
    return config, f"Adam was chosen{batches}, because it trains most networks without tuning."


def _add_step_size(problem: Problem, start: np.ndarray, config: RunConfig) -> RunConfig:
    key = start.tobytes(), replace(config, step_size=1.0, iterations=1, schedule=CONSTANT_SCHEDULE)
    step_size = _memoize(problem, key, lambda: estimate_step_size(problem, start, config))
    return replace(config, step_size=step_size)


def _select_optimizer(
    fit: Fit,
    start: np.ndarray,
    plain: RunConfig,
    policy: DefaultsPolicy,
    loss_bound: float,
    token: CancellationToken,
) -> tuple[RunConfig, str]:
    """Return the first candidate that converges below `loss_bound`, or else the lowest, and why."""

    def run_trials() -> tuple[RunConfig, str]:
        descents: list[Descent] = []
        for candidate in _list_candidates(fit, plain, policy):
            trial = replace(_add_step_size(fit, start, candidate), early_stopping=None)
            descent = Descent(fit, start, trial)
            _run_while_promising(descent, token)
            if descent.losses[-1] <= loss_bound and _has_reached_minimum(descent):
                if not descents:
                    return candidate, "Plain gradient descent was chosen, because it converges."
                return candidate, (
                    f"{candidate.optimizer_spec.optimizer.title} was chosen, because plain "
                    "gradient descent would not reach the minimum in "
                    f"{plain.iterations:,} iterations."
                )
            descents.append(descent)

        for descent in descents:
            descent.run_to_completion(token)
        losses = np.nan_to_num([descent.losses[-1] for descent in descents], nan=np.inf)
        is_lowest = losses <= losses.min() * (1 + _TIED_LOSS_RTOL)
        best = descents[int(np.argmax(is_lowest))].config
        best = replace(best, early_stopping=plain.early_stopping)
        return best, (
            f"{best.optimizer_spec.optimizer.title} was chosen, because no other method that was "
            "tried reaches a lower loss."
        )

    return _memoize(fit, (start.tobytes(), plain, policy, loss_bound), run_trials)


def _list_candidates(fit: Fit, plain: RunConfig, policy: DefaultsPolicy) -> list[RunConfig]:
    """Return the configurations to try, in order of preference."""
    if (
        policy is DefaultsPolicy.FIRST_ORDER
        or plain.is_stochastic
        or any((fit.l1, plain.bounds, plain.clip_norm, plain.early_stopping))
        or not plain.bound_schedule.is_constant
        or fit.dimension > MAX_DENSE_DIMENSION
    ):
        return [plain, *(replace(plain, optimizer=name) for name in ("nesterov", "adam"))]
    limit = min(plain.iterations, _SECOND_ORDER_BUDGET_NS / estimate_iteration_cost(fit))
    iterations = max(count for count in _SECOND_ORDER_ITERATIONS if count <= max(limit, 30))
    uses_gauss_newton = fit.loss.is_smooth  # a kinked loss has no Gauss–Newton matrix
    names = (
        *_LEAST_SQUARES_OPTIMIZERS * uses_gauss_newton,
        "bfgs" if fit.is_smooth else "nonsmooth-bfgs",
    )
    second_order = [replace(plain, optimizer=name, iterations=iterations) for name in names]
    return [plain, *second_order, replace(plain, optimizer="adam")]


def _run_while_promising(descent: Descent, token: CancellationToken) -> None:
    """Run to completion, but pause plain descent once it is clearly too slow to converge.

    It is too slow if, at its recent rate, all the remaining iterations would not shrink the
    gradient by a factor of e.
    """
    if descent.config.optimizer_spec.properties.is_plain and not descent.config.is_stochastic:
        while not descent.is_finished and descent.config.iterations > _FIRST_PROGRESS_CHECK:
            token.raise_if_cancelled()
            descent.advance(max(descent.steps, _FIRST_PROGRESS_CHECK))
            earlier, latest = descent.gradient_norms[[descent.steps // 2, -1]].tolist()
            remaining_halves = 2 * (descent.config.iterations / max(descent.steps, 1) - 1)
            if 0 < latest <= earlier and remaining_halves * math.log(earlier / latest) < 1:
                return
    descent.run_to_completion(token)


def _has_reached_minimum(descent: Descent) -> bool:
    """Return whether the run has converged, with about six correct digits in each parameter.

    Convergence is judged against the whole distance travelled. So when the iterations run out, a
    small parameter can still be inaccurate.
    """
    if not has_converged(descent.get_trajectory()):
        return False
    if descent.has_stalled[0] or descent.config.is_stochastic:
        return True
    point = descent.points[-1]
    minimum = solve_reference(descent.problem, point[None], bounds=descent.config.bounds).points[0]
    return np.allclose(point, minimum, _PARAMETER_RTOL, 1e-12 * np.abs(minimum).max())


def _memoize(problem: Problem, key: Hashable, compute: Callable[[], _T]) -> _T:
    results = _cache.setdefault(problem, {})
    if key not in results:
        results[key] = compute()
    return cast(_T, results[key])
