"""Incremental execution of a scene, about one frame at a time, for the window."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gdexplorer.analysis.diagnosis.diagnose import Diagnosis, diagnose
from gdexplorer.analysis.landscape.default_bounds import compute_default_bounds
from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken
from gdexplorer.engine.descent import Descent
from gdexplorer.engine.lazy_rows import transform_rows
from gdexplorer.engine.trajectory import Trajectory
from gdexplorer.problems.fit import Fit
from gdexplorer.scene.plan import Plan, make_plan
from gdexplorer.scene.scene import Scene

_SECONDS_PER_BATCH = 0.012
_MAX_HELD_OUT_POINTS = 400
_HELD_OUT_BUDGET_NS = 2e8


@dataclass(frozen=True, eq=False)
class PinnedRun:
    """The finished run of a scene's `pinned` scene."""

    plan: Plan
    run: Trajectory


@dataclass(frozen=True, eq=False)
class Progress:
    """The state of a plan's runs so far.

    Attributes
    ----------
    default_bounds
        A row (low, high) for each variable, for the default view.
    pinned_points
        The pinned path in this problem's working units, if both have the same variables.
    held_out, diagnoses
        For each run, (iterations, held-out losses) and the diagnosis. Only the last batch has them.
    is_cancelled
        Whether the runs were ended early by their token.
    skips_diagnoses
        Whether this is the last batch although it has no `diagnoses`, as in a notebook's figure.
    """

    plan: Plan
    runs: tuple[Trajectory, ...]
    default_bounds: np.ndarray
    pinned: PinnedRun | None = None
    pinned_points: np.ndarray | None = None
    held_out: tuple[tuple[np.ndarray, np.ndarray], ...] = ()
    diagnoses: tuple[Diagnosis, ...] = ()
    is_cancelled: bool = False
    skips_diagnoses: bool = False

    @property
    def is_finished(self) -> bool:
        """Whether this is the last batch."""
        return bool(self.diagnoses) or self.skips_diagnoses


def stream_scene(
    scene: Scene, cached_pinned: PinnedRun | None = None, token: CancellationToken = NEVER_CANCELLED
) -> Iterator[Progress | None]:
    """Return an iterator over the scene's progress. None is only a chance for the caller to stop.

    `cached_pinned` is reused if the scene still pins that run. Invalid input raises InputError
    here, before the first iteration. Cancelling `token` raises CancelledError until the scene's
    runs have started, and after that ends them where they are.
    """
    plan = make_plan(scene, token=token)
    sources = [plan.open_run(index) for index in range(len(plan.configs))]
    if scene.pinned is None or (cached_pinned and cached_pinned.plan.scene == scene.pinned):
        return _stream_batches(plan, sources, cached_pinned if scene.pinned else None, token)
    pinned_plan = make_plan(scene.pinned, token=token)
    pinned = pinned_plan.open_run(0)

    def stream_after_pinned() -> Iterator[Progress | None]:
        while isinstance(pinned, Descent) and not pinned.is_finished:
            token.raise_if_cancelled()
            pinned.advance_for(_SECONDS_PER_BATCH)
            yield None
        pinned_run = PinnedRun(pinned_plan, _get_trajectory(pinned))
        yield from _stream_batches(plan, sources, pinned_run, token)

    return stream_after_pinned()


def create_final_progress(plan: Plan, runs: Sequence[Trajectory]) -> Progress:
    """Return the last batch of `runs`, which are finished, without their slow diagnoses."""
    fit, bounds = plan.problem.fit, compute_default_bounds(plan.problem, runs)
    held_out = tuple(_sample_held_out(fit, run) for run in runs if fit and fit.has_held_out_rows)
    return Progress(plan, tuple(runs), bounds, held_out=held_out, skips_diagnoses=True)


def _get_trajectory(source: Descent | Trajectory) -> Trajectory:
    return source.get_trajectory() if isinstance(source, Descent) else source


def _stream_batches(
    plan: Plan,
    sources: Sequence[Descent | Trajectory],
    pinned: PinnedRun | None,
    token: CancellationToken,
) -> Iterator[Progress | None]:
    problem, bounds, pinned_points = plan.problem, None, None
    descents = [source for source in sources if isinstance(source, Descent)]
    if pinned and pinned.plan.problem.variables == problem.variables:
        pinned_points = transform_rows(pinned.run.path, problem.to_standardized)
    while True:
        active = [descent for descent in descents if not descent.is_finished]
        for descent in active:
            descent.advance_for(_SECONDS_PER_BATCH / len(active))
        runs = tuple(map(_get_trajectory, sources))
        if bounds is None:
            bounds = compute_default_bounds(problem, runs)
        progress = Progress(plan, runs, bounds, pinned, pinned_points)
        if all(descent.is_finished for descent in descents):
            break
        if token.is_cancelled:
            runs = tuple(replace(run, is_finished=True) for run in runs)
            progress = replace(progress, runs=runs, is_cancelled=True)
            break
        yield progress
    if problem.objective.graph.columns or len(descents) > 3:
        yield progress  # the diagnoses are slow, and the paths need not wait for them
    if (fit := problem.fit) and fit.has_held_out_rows:
        progress = replace(progress, held_out=tuple(_sample_held_out(fit, run) for run in runs))
    diagnoses = [diagnose(runs[0])]
    for run in runs[1:]:
        yield None
        diagnoses.append(diagnose(run))
    yield replace(progress, diagnoses=tuple(diagnoses))


def _sample_held_out(fit: Fit, run: Trajectory) -> tuple[np.ndarray, np.ndarray]:
    """Return iterations and the held-out loss at each.

    They are spaced both linearly and geometrically, and more closely around the lowest loss.
    """
    last = run.clamp_to_finite(run.steps)
    within_budget = _HELD_OUT_BUDGET_NS / fit.held_out_objective.cost_ns
    count = int(np.clip(within_budget, 10, _MAX_HELD_OUT_POINTS)) // 2
    samples = np.concatenate([np.linspace(0, last, count), np.geomspace(1, last + 1, count) - 1])

    def round_to_stored(samples: np.ndarray) -> np.ndarray:
        """Only the stored iterates, and the last, need no replay."""
        steps = samples.round().astype(int)
        return np.unique(np.where(steps == last, last, steps - steps % run.point_interval))

    steps = round_to_stored(samples)
    losses = fit.compute_held_out_losses(run.points[steps])
    best = int(np.nan_to_num(losses, nan=np.inf).argmin())
    low, high = steps[max(best - 1, 0)], steps[min(best + 1, len(steps) - 1)]
    nearby = np.setdiff1d(round_to_stored(np.linspace(low, high, count // 2)), steps)
    if len(nearby):
        positions = np.searchsorted(steps, nearby)
        losses = np.insert(losses, positions, fit.compute_held_out_losses(run.points[nearby]))
        steps = np.insert(steps, positions, nearby)
    return steps, losses
