"""The changes to a scene that are worth a trial, for each cause of a failed run."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from gdexplorer.analysis.diagnosis.conditioning import compare_condition_numbers
from gdexplorer.analysis.diagnosis.diagnose import Diagnosis
from gdexplorer.analysis.diagnosis.outcome import Cause, Outcome
from gdexplorer.engine.descent import get_max_iterations
from gdexplorer.engine.step_size import estimate_step_size
from gdexplorer.errors import InputError
from gdexplorer.number_text import format_number
from gdexplorer.problems.initialization import initialize_network, parse_initialization
from gdexplorer.ranges import DEFAULT_TOLERANCE, MAX_ITERATIONS
from gdexplorer.scene.edits import freeze_step_sizes, set_bounds
from gdexplorer.scene.plan import Plan, make_plan
from gdexplorer.scene.scene import Scene

_MIN_STEP_RATIO = 1.25  # a step size closer to the current one is no change worth a trial
_MIN_LIMIT_FRACTION = 1e-3  # a far smaller limit belongs to where a diverged run ended
_PERTURBATIONS = (0.01, -0.01, 0.1, -0.1)  # of the largest coordinate
_L2_STRENGTHS = (0.01, 0.1)  # per row
_SEED_COUNT = 16  # two ReLU units solve XOR from only a minority of starts
_MAX_LABELED_COORDINATES = 3


@dataclass(frozen=True)
class CandidateFix:
    """A changed scene that has not been tried yet, and the text of its button."""

    label: str
    scene: Scene


def generate_candidate_fixes(
    plan: Plan, index: int, diagnosis: Diagnosis
) -> Iterator[Iterable[CandidateFix]]:
    """Yield the variants of each kind of fix for run `index` of `plan`, the mildest first."""
    candidates = Candidates(plan, index, diagnosis)
    strategies = _STRATEGIES_BY_CAUSE.get(
        diagnosis.cause, _STRATEGIES_BY_OUTCOME[diagnosis.outcome]
    )
    return (strategy(candidates) for strategy in strategies)


class Candidates:
    """Each public method yields the variants of one kind of fix."""

    def __init__(self, plan: Plan, index: int, diagnosis: Diagnosis) -> None:
        self._index, self._curvature = index, diagnosis.curvature
        self._problem, self._start, self._config = (
            plan.problem,
            plan.starts[index],
            plan.configs[index],
        )
        self._optimizer = self._config.optimizer_spec.properties
        self._final_point = diagnosis.trajectory.points[-1]
        # Automatic settings would be chosen again, and a fix would change more than it says.
        scene = freeze_step_sizes(plan.scene, plan.resolved)
        self._scene = replace(scene, iterations=self._config.iterations)

    def decrease_step_size(self) -> Iterator[CandidateFix]:
        """Try half the stability limit, the default, and fractions of the step size."""
        current, limit = self._config.step_size, self._curvature.stable_step_size
        sizes = [limit / 2] if limit and limit > _MIN_LIMIT_FRACTION * current else []
        sizes += [self._estimate_step_size(), *(current / factor for factor in (3, 10, 100, 1000))]
        return self._set_step_sizes(size for size in sizes if size < current / _MIN_STEP_RATIO)

    def increase_step_size(self) -> Iterator[CandidateFix]:
        """Try the optimal step size, the default, and multiples of the step size."""
        current, optimal = self._config.step_size, self._curvature.optimal_step_size
        sizes = [optimal] if optimal and self._optimizer.is_plain else []
        sizes += [self._estimate_step_size(), *(current * factor for factor in (3, 10, 100))]
        return self._set_step_sizes(size for size in sizes if size > current * _MIN_STEP_RATIO)

    def add_iterations(self) -> Iterator[CandidateFix]:
        """Try 10, 100 and 1,000 times as many iterations."""
        limit = min(MAX_ITERATIONS, get_max_iterations(self._problem, len(self._scene.runs)))
        for factor in (10, 100, 1000):
            if (count := factor * max(self._config.iterations, 10)) <= limit:
                yield CandidateFix(
                    f"Run {count:,} iterations", replace(self._scene, iterations=count)
                )

    def standardize_features(self) -> Iterator[CandidateFix]:
        """Standardize, if that would cut the condition number."""
        if compare_condition_numbers(self._problem, self._curvature):
            yield from self._vary_step_size("Standardize", replace(self._scene, standardize=True))

    def add_momentum(self) -> Iterator[CandidateFix]:
        """Add momentum to plain descent."""
        if self._optimizer.is_plain:
            yield CandidateFix(
                "Add momentum", self._scene.with_run(self._index, optimizer="momentum")
            )
            scene = self._scene.with_run(self._index, optimizer="momentum:momentum=0.5")
            yield CandidateFix("Add momentum of 0.5", scene)

    def add_schedule(self) -> Iterator[CandidateFix]:
        """Let a constant step size decay."""
        if self._config.bound_schedule.is_constant:
            for schedule in ("cosine", "exponential"):
                scene = self._scene.with_run(self._index, schedule=schedule)
                yield CandidateFix("Let the step decay", scene)

    def remove_schedule(self) -> Iterator[CandidateFix]:
        """Keep the step size constant."""
        scene = self._scene.with_run(self._index, schedule="constant")
        yield CandidateFix("Keep the step constant", scene)

    def tighten_tolerance(self) -> Iterator[CandidateFix]:
        """Restore the default tolerance."""
        yield CandidateFix(
            "Tighten the tolerance", replace(self._scene, tolerance=DEFAULT_TOLERANCE)
        )

    def remove_weight_decay(self) -> Iterator[CandidateFix]:
        """Replace AdamW with Adam."""
        hyperparameters = self._config.optimizer_spec.label.partition(":")[2].split(",")
        others = ",".join(pair for pair in hyperparameters if pair and "weight_decay" not in pair)
        scene = self._scene.with_run(self._index, optimizer=f"adam:{others}".rstrip(":"))
        yield CandidateFix("Drop the weight decay", scene)

    def replace_newton(self) -> Iterator[CandidateFix]:
        """Replace Newton's method with BFGS, which always descends."""
        if self._optimizer.needs_nonsingular_hessian:
            yield CandidateFix("Use BFGS", self._scene.with_run(self._index, optimizer="bfgs"))

    def use_levenberg_marquardt(self) -> Iterator[CandidateFix]:
        """Only for a custom model, which cannot be standardized."""
        fit = self._problem.fit
        if fit and fit.model.is_custom and not self._config.is_stochastic:
            scene = self._scene.with_run(
                self._index, optimizer="levenberg-marquardt", step_size=1.0, schedule="constant"
            )
            yield CandidateFix("Use Levenberg–Marquardt", scene)

    def use_plain_descent_with_decay(self) -> Iterator[CandidateFix]:
        """Replace a line search, which a kink can trap, with decaying steps."""
        scene = self._scene.with_run(self._index, optimizer="gd", schedule="cosine")
        return self._vary_step_size("Use plain descent with decay", scene)

    def perturb_start(self) -> Iterator[CandidateFix]:
        """Move along the eigenvector of least curvature, which descends from a saddle."""
        size = np.abs([self._start, self._final_point]).max() or 1.0
        direction = np.round(self._curvature.eigenvectors[:, 0], 2)
        for fraction in _PERTURBATIONS:
            offset = [truncate_digits(component, 1) for component in fraction * size * direction]
            yield CandidateFix("Nudge the start", self._set_start(self._start + offset))

    def use_default_start(self) -> Iterator[CandidateFix]:
        """Return to the default start."""
        start = self._problem.default_start
        if not np.array_equal(start, self._start):
            text = ", ".join(map(format_number, self._problem.to_original_units(start)))
            label = f"Start from ({text})" if len(start) > 1 else f"Start from {text}"
            is_short = len(start) <= _MAX_LABELED_COORDINATES
            yield CandidateFix(
                label if is_short else "Use the default start", self._set_start(start)
            )

    def reinitialize_network(self) -> Iterator[CandidateFix]:
        """Draw other initial weights. The scene's own seed would also redraw the data."""
        fit = self._problem.fit
        if fit and fit.model.is_network:
            is_random = not np.array_equal(fit.draw_start(0), fit.draw_start(1))
            for seed in range(fit.seed + 1, fit.seed + 1 + _SEED_COUNT):
                if is_random:
                    start = fit.draw_start(seed)
                else:
                    start = initialize_network(fit.model, parse_initialization("xavier"), seed)
                yield CandidateFix("Start from new weights", self._set_start(start))

    def use_log_loss(self) -> Iterator[CandidateFix]:
        """Replace a loss that has no gradient."""
        return self._vary_step_size("Use log loss", replace(self._scene, loss="log-loss"))

    def add_l2(self) -> Iterator[CandidateFix]:
        """Not for a network: one that separates its classes has done what it was for."""
        fit = self._problem.fit
        if fit and fit.model.is_linear:
            for strength in _L2_STRENGTHS:
                l2 = truncate_digits(strength * fit.row_count * fit.row_weight, 1)
                yield from self._vary_step_size(f"Add L2 of {l2:g}", replace(self._scene, l2=l2))

    def reverse_objective(self) -> Iterator[CandidateFix]:
        """Minimizing a concave function, or maximizing a convex one, is usually a mistake."""
        maximize = self._problem.maximize
        if isinstance(self._scene.function, str) and (self._curvature.eigenvalues < 0).all():
            label = "Minimize instead" if maximize else "Maximize instead"
            yield CandidateFix(label, replace(self._scene, maximize=not maximize))

    def _estimate_step_size(self) -> float:
        return estimate_step_size(self._problem, self._start, self._config)

    def _set_step_sizes(self, sizes: Iterable[float]) -> Iterator[CandidateFix]:
        for size in dict.fromkeys(
            truncate_digits(size, 2) for size in sizes if 0 < size < math.inf
        ):
            scene = self._scene.with_run(self._index, step_size=size)
            yield CandidateFix(f"Use step {format_number(size)}", scene)

    def _vary_step_size(self, label: str, scene: Scene) -> Iterator[CandidateFix]:
        """Yield `scene`, then the same with a step size estimated for its changed objective."""
        try:
            plan = make_plan(scene.extract_run(self._index))
        except InputError:
            return
        yield CandidateFix(label, scene)
        size = estimate_step_size(plan.problem, plan.starts[0], plan.configs[0])
        if size != self._config.step_size:
            scene = scene.with_run(self._index, step_size=size)
            yield CandidateFix(f"{label}, with step {format_number(size)}", scene)

    def _set_start(self, point: np.ndarray) -> Scene:
        start = tuple(self._problem.to_original_units(point).tolist())
        return set_bounds(self._scene.with_start(self._index, start), self._scene.bounds)


def truncate_digits(number: float, digits: int) -> float:
    """Round towards zero to `digits` significant digits, so that a stable step stays stable."""
    mantissa, exponent = f"{number:.9e}".split("e")
    return float(f"{mantissa[: digits + 1 + (number < 0)]}e{exponent}")


_Strategies = tuple[Callable[[Candidates], Iterable[CandidateFix]], ...]
_ACCELERATE: _Strategies = (
    Candidates.standardize_features,
    Candidates.add_iterations,
    Candidates.add_momentum,
    Candidates.use_levenberg_marquardt,
)
_LEAVE_PLATEAU: _Strategies = (
    Candidates.decrease_step_size,
    Candidates.use_default_start,
    Candidates.standardize_features,
)

_STRATEGIES_BY_OUTCOME: dict[Outcome, _Strategies] = {
    Outcome.CONVERGED: (),
    Outcome.UNFINISHED: (Candidates.increase_step_size, *_ACCELERATE),
    Outcome.DIVERGED: (
        Candidates.decrease_step_size,
        Candidates.standardize_features,
        Candidates.replace_newton,
        Candidates.add_momentum,
        Candidates.use_levenberg_marquardt,
    ),
    Outcome.UNDEFINED: (
        Candidates.decrease_step_size,
        Candidates.replace_newton,
        Candidates.use_levenberg_marquardt,
    ),
    Outcome.STATIONARY: (Candidates.replace_newton, Candidates.perturb_start),
    Outcome.OSCILLATING: (
        Candidates.decrease_step_size,
        Candidates.add_schedule,
        Candidates.standardize_features,
        Candidates.replace_newton,
    ),
    Outcome.NO_OPTIMUM: (Candidates.reverse_objective,),
}
_STRATEGIES_BY_CAUSE: dict[Cause, _Strategies] = {
    Cause.NO_STEPS: (Candidates.add_iterations,),
    Cause.ZIGZAG: (Candidates.decrease_step_size, *_ACCELERATE),
    Cause.MOMENTUM_OVERSHOOT: (
        Candidates.add_iterations,
        Candidates.decrease_step_size,
        Candidates.increase_step_size,
        Candidates.standardize_features,
    ),
    Cause.WORSE_THAN_START: (
        Candidates.decrease_step_size,
        Candidates.add_iterations,
        Candidates.replace_newton,
    ),
    Cause.NEAR_INFLECTION: (Candidates.add_momentum, Candidates.perturb_start),
    Cause.DOMAIN_BOUNDARY: (),
    Cause.LOOSE_TOLERANCE: (Candidates.tighten_tolerance, Candidates.increase_step_size),
    Cause.SCHEDULE_DECAYED: (
        Candidates.remove_schedule,
        Candidates.increase_step_size,
        Candidates.standardize_features,
        Candidates.add_iterations,
    ),
    Cause.WEIGHT_DECAY: (Candidates.remove_weight_decay,),
    Cause.SINGULAR_HESSIAN: (
        Candidates.replace_newton,
        Candidates.increase_step_size,
        Candidates.use_levenberg_marquardt,
    ),
    Cause.LINE_SEARCH_FAILED: (
        Candidates.use_plain_descent_with_decay,
        Candidates.standardize_features,
        Candidates.increase_step_size,
        Candidates.use_levenberg_marquardt,
    ),
    Cause.RULE_STOPPED: (),
    Cause.EARLY_STOPPED: (),
    Cause.WRONG_GRADIENT: (),
    Cause.DIVERGED_WITH_WRONG_GRADIENT: (),
    Cause.UNDEFINED_START: (Candidates.use_default_start,),
    Cause.PLATEAU: _LEAVE_PLATEAU,
    Cause.SATURATION: (*_LEAVE_PLATEAU, Candidates.use_levenberg_marquardt),
    Cause.DEAD_UNITS: (*_LEAVE_PLATEAU, Candidates.reinitialize_network),
    Cause.SYMMETRY: (Candidates.reinitialize_network,),
    Cause.INDISTINGUISHABLE_ROWS: (Candidates.reinitialize_network,),
    Cause.PIECEWISE_CONSTANT: (Candidates.use_log_loss,),
    Cause.NOISE: (
        Candidates.add_schedule,
        Candidates.decrease_step_size,
        Candidates.standardize_features,
    ),
    Cause.SEPARABLE: (Candidates.add_l2,),
    Cause.QUASI_SEPARABLE: (Candidates.add_l2,),
    Cause.SEPARATED: (Candidates.add_l2,),
}
