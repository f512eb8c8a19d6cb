"""A seeded variant of a run for each student, checked to behave as the original does."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gdexplorer.analysis.diagnosis.outcome import Outcome
from gdexplorer.analysis.run import Run
from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken
from gdexplorer.data.datasets import get_sampling
from gdexplorer.errors import InputError
from gdexplorer.homework.assignments.roster import Student
from gdexplorer.scene.plan import Plan, make_plan
from gdexplorer.scene.scene import Scene, View

_MAX_ATTEMPTS = 60
_ATTEMPTS_PER_RADIUS = 6  # then starts are drawn nearer to the original
_RADIUS = 0.4  # of the distance that the original travels, or of its start
_MIN_DISTINCT_STARTS = 2000
_MIN_STEP_FRACTION = 1 / 3  # of the original's steps, so that no variant is trivially short
_LOSS_RTOL = 1e-9


@dataclass(frozen=True, eq=False)
class Variant:
    """One student's problem, and the facts that the key lists. Points are in the data's units."""

    student: Student
    scene: Scene
    final_point: np.ndarray
    loss: float
    steps: int
    outcome: Outcome


def extract_assigned_scene(plan: Plan, run_index: int) -> Scene:
    """Return one run with every default resolved, or raise InputError if it cannot be assigned."""
    setup, config = plan.resolved.runs[run_index], plan.get_config(run_index)
    if setup.path:
        raise InputError("An imported path cannot be assigned. Select a run of an optimizer.")
    if not isinstance(plan.scene.function, str | None):
        raise InputError("A Python function cannot be assigned. Type it as a formula.", "function")
    if config.is_stochastic:
        raise InputError(
            "A student cannot reproduce a run with mini-batches or noise, so it cannot be graded. "
            "Use the full batch and no noise.",
            "batch_size" if config.batch_size else "noise",
        )
    if not config.iterations:
        raise InputError("An assignment needs at least one iteration.", "iterations")
    scene = plan.resolved.extract_run(run_index).with_run(0, start=None, shown=True)
    return replace(scene, start=setup.start or scene.start, view=View(hide_results=True))


def generate_variants(
    scene: Scene, students: Sequence[Student], token: CancellationToken = NEVER_CANCELLED
) -> Iterator[Variant]:
    """Yield a variant of `scene`, from `extract_assigned_scene`, for each student.

    A variant depends only on the scene and the student's file name, unless an earlier student drew
    the same start. So adding a name to the end of a roster changes nobody else's.

    Raises
    ------
    InputError
        If no start near the original's behaves like it.
    """
    plan = make_plan(scene)
    (original,), used_starts = plan.execute(), {tuple(plan.starts[0].tolist())}
    for student in students:
        for attempt in range(_MAX_ATTEMPTS):
            token.raise_if_cancelled()
            key = f"{scene.seed} {attempt} {student.stem}".encode()
            seed = int.from_bytes(hashlib.sha256(key).digest()[:4]) // 2
            start = tuple(_draw_start(original, seed, attempt).tolist())
            if start not in used_starts and (variant := _try_variant(scene, original, start, seed)):
                break
        else:
            raise InputError(
                f"No variant for {student.name} behaves like this run ({original.outcome}), in "
                f"{_MAX_ATTEMPTS} attempts. Choose a start or a step size that is less sensitive."
            )
        used_starts.add(start)
        varied, run = variant
        yield Variant(student, varied, run.final_point, run.loss, run.iterations, run.outcome)


def is_as_well_behaved(run: Run, original: Run) -> bool:
    """Return whether `run` has the same outcome, is as steady and stable, and is not trivial."""
    has_moved = (run.path[-1] != run.path[0]).any()
    return bool(
        has_moved
        and run.iterations >= _MIN_STEP_FRACTION * original.iterations
        and np.isfinite(run.loss) == np.isfinite(original.loss)
        and _is_monotone(run) >= _is_monotone(original)
        and _has_improved(run) == _has_improved(original)
        and run.outcome == original.outcome
        and _is_stable(run) >= _is_stable(original)
    )


def _try_variant(
    scene: Scene, original: Run, start: tuple[float, ...], seed: int
) -> tuple[Scene, Run] | None:
    """Return the scene with this seed's data and this start, in working units, if it qualifies."""
    scene = replace(scene, seed=seed) if get_sampling(scene.data) else scene
    try:
        point = make_plan(scene).problem.to_original_units(np.array(start))
        plan = make_plan(replace(scene, start=tuple(point.tolist())))
        (run,) = plan.execute()
    except InputError:  # such as a start outside the bounds, or a sample with only one class
        return None
    return (plan.resolved, run) if is_as_well_behaved(run, original) else None


def _draw_start(original: Run, seed: int, attempt: int) -> np.ndarray:
    """Return a point near the original start, in working units, with few decimal digits."""
    trajectory = original.trajectory
    start = np.array(trajectory.points[0])
    # A run that ends no lower than it began says nothing about the size of the problem.
    end = (
        trajectory.points[-1]
        if _has_improved(original) and original.outcome != "no-optimum"
        else start
    )
    scales = np.maximum(np.abs(end - start), 0.5 * np.abs(start))
    if attempt < _ATTEMPTS_PER_RADIUS or not scales.any():
        # Later attempts leave these at 0, as a run along a saddle's ridge needs.
        scales[scales == 0] = scales.max() / 2 or 1.0
    radii = _RADIUS * scales * 0.6 ** (attempt // _ATTEMPTS_PER_RADIUS)
    value_count = max(4, _MIN_DISTINCT_STARTS ** (1 / np.count_nonzero(radii)) / 4)
    offsets = radii * np.random.RandomState(seed).uniform(-1, 1, len(start))
    return np.array(
        [
            round(value, math.ceil(-math.log10(2 * radius / value_count))) + 0.0
            if radius
            else value
            for value, radius in zip((start + offsets).tolist(), radii.tolist(), strict=True)
        ]
    )


def _is_monotone(run: Run) -> bool:
    losses = run.trajectory.problem.sign * np.asarray(run.losses)
    with np.errstate(all="ignore"):
        return bool((np.diff(losses) <= _LOSS_RTOL * np.abs(losses[[0, -1]]).max()).all())


def _has_improved(run: Run) -> bool:
    return bool(run.trajectory.problem.sign * (run.loss - float(run.losses[0])) < 0)


def _is_stable(run: Run) -> bool:
    """Return whether the step size is under the limit at the final point, where one is known."""
    factor = run.trajectory.get_config().optimizer_spec.stability_factor
    limit = run.stable_step_size
    return not (factor and limit) or run.trajectory.get_config().step_size < factor * limit
