"""Statistics of a finished trajectory, taken from a bounded sample of its iterates."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from gdexplorer.analysis.curvature import Curvature, compute_curvature, compute_norm
from gdexplorer.analysis.diagnosis.active_set import ActiveSetProblem
from gdexplorer.engine.solver import ReferenceSolution, solve_reference
from gdexplorer.engine.trajectory import Trajectory
from gdexplorer.optimizers.registry import OptimizerProperties

_MAX_SAMPLES = 512
_MIN_STORED_SAMPLES = 4
_MIN_WINDOW_STEPS = 15
_BLOCK_COUNT = 8
_GOLDEN_RATIO = 0.6180339887  # spaces the samples unevenly, so that no cycle aliases with them
_MAX_PERIOD = 256
_PERIOD_RTOL = 1e-9  # of the cycle's amplitude
_MIN_RELATIVE_DISPLACEMENT = 1e-10  # less is the sum of steps too small to count
_DECAYED_FACTOR = 0.05  # a schedule has run out below this fraction of the step size
_QUADRATIC_RTOL = 1e-8
_MIN_ARC_LENGTH = 7  # in amplitudes; a monotone path has about 2, and each reversal adds 2
_MIN_DRIFT = 0.05  # in amplitudes
_MIN_STRAIGHTNESS = 0.9  # net displacement over arc length


class TrajectoryStatistics:
    """A finished run up to its last finite iterate, `x`.

    Values and gradients are those of the minimized function. A trajectory with no config is
    treated as that of a custom rule with momentum, about which nothing may be assumed. With bounds
    or L1, `problem` is the `ActiveSetProblem` at `x`.
    """

    def __init__(self, trajectory: Trajectory) -> None:
        self.trajectory, self.problem, self.config = (
            trajectory,
            trajectory.problem,
            trajectory.config,
        )
        self.is_non_finite = trajectory.is_non_finite
        self.steps = max(trajectory.steps - self.is_non_finite, 0)
        self.points = trajectory.points[: self.steps + 1]
        self.gradient_norms = trajectory.gradient_norms[: self.steps + 1]
        self.start, self.x = self.points[0], self.points[-1]
        has_proximal_step = trajectory.box or self.problem.l1_weights is not None
        if has_proximal_step and not self.is_non_finite:
            self.problem = ActiveSetProblem(self.problem, trajectory.box, self.x)
        self.initial_value, self.value = map(float, self.get_values([0, self.steps]))
        self.displacement = self.x - self.start
        self.last_step = self.x - self.points[max(self.steps - 1, 0)]

        spec = self.config.optimizer_spec if self.config else None
        self.optimizer = spec.properties if spec else OptimizerProperties(is_custom=True)
        self.hyperparameters: Mapping[str, float] = spec.hyperparameters if spec else {}
        self.stability_factor = spec.stability_factor if spec else None
        self.has_momentum = spec.rule.has_momentum if spec else True
        self.tolerance = self.config.tolerance if self.config else 0.0
        self.is_stochastic = bool(trajectory.batch_size or (self.config and self.config.noise))

    def get_values(self, indices: np.ndarray | list[int] | slice) -> np.ndarray:
        """Return the minimized function at the iterates with these indices."""
        return np.asarray(self.problem.sign * self.trajectory.losses[: self.steps + 1][indices])

    @cached_property
    def gradient(self) -> np.ndarray:
        """The full gradient at `x`."""
        return self.problem.compute_gradients(self.x)

    @cached_property
    def curvature(self) -> Curvature:
        """The Hessian's spectrum at `x`."""
        return compute_curvature(self.problem, self.x)

    @cached_property
    def magnitudes(self) -> np.ndarray:
        """The largest absolute value that each variable took, in a sample of the iterates."""
        interval = self.trajectory.point_interval  # only these iterates need no replay
        sample = self.points[:: (self.steps // interval // _MAX_SAMPLES + 1) * interval]
        return np.asarray(np.maximum(np.abs(sample).max(axis=0), np.abs(self.x)))

    @cached_property
    def relative_displacement(self) -> float:
        """The largest net change in a variable, as a fraction of its magnitude."""
        return float(np.fmax.reduce(np.abs(self.displacement) / self.magnitudes, initial=0.0))

    @cached_property
    def scales(self) -> np.ndarray:
        """A length for each variable, in its own unit, that matches the distance traveled."""
        scales = self.magnitudes * (self.relative_displacement if self.has_moved else 1.0)
        return np.where(scales > 0, scales, scales.max() or 1.0)

    @property
    def length_scale(self) -> float:
        """One Euclidean length that suits the whole problem."""
        return max(compute_norm(self.displacement), compute_norm(self.x)) or 1.0

    @property
    def has_moved(self) -> bool:
        """Whether `x` differs from the start by more than negligible steps add up to."""
        return self.relative_displacement > _MIN_RELATIVE_DISPLACEMENT

    @property
    def has_improved(self) -> bool:
        """Whether the run moved, to a value no higher than the start's."""
        return self.has_moved and self.value <= self.initial_value

    @property
    def has_stopped_early(self) -> bool:
        """Whether early stopping ended the run, and not the end of its iterations."""
        epochs = -(-self.trajectory.discarded_steps // self.trajectory.steps_per_epoch)
        return bool(self.config and epochs >= (self.config.early_stopping or np.inf))

    @cached_property
    def has_stopped(self) -> bool:
        """Whether `x` has stopped changing, with or without a tolerance to end the run."""
        if self.steps == 0 or self.trajectory.has_stalled:
            return self.steps > 0
        if self.last_step.any():
            return self.trajectory.has_stalled
        recent = self.points[-2 * self.trajectory.steps_per_epoch - 1 :]
        return not self.last_step.any() and all((point == self.x).all() for point in recent)

    @cached_property
    def recent_displacement(self) -> np.ndarray:
        """The displacement over the last quarter. An even number of steps cancels a zigzag."""
        recent = self.x - self.points[max(self.steps - 2 * max(self.steps // 8, 1), 0)]
        return np.asarray(recent if recent.any() and not self.is_stochastic else self.displacement)

    @cached_property
    def step_size(self) -> float:
        """The last step's size, after the schedule. NaN if there is no config."""
        if self.config is None:
            return np.nan
        if self.config.bound_schedule.is_constant:
            return self.config.step_size
        index = np.array([max(self.trajectory.steps - 1, 0)], dtype=float)
        return self.config.step_size * float(self.config.bound_schedule.compute_factors(index)[0])

    @cached_property
    def has_decayed(self) -> bool:
        """Whether a schedule has cut the step size to a small fraction of an earlier one."""
        if self.config is None or self.step_size >= _DECAYED_FACTOR * self.config.step_size:
            return False
        initial_factor = float(self.config.bound_schedule.compute_factors(np.zeros(1))[0])
        return self.step_size < initial_factor * self.config.step_size  # a warm-up starts small

    def solve_from(self, starts: np.ndarray, max_iterations: int) -> ReferenceSolution:
        """Run the reference solver on the run's own problem, within its bounds."""
        bounds = self.config.bounds if self.config else None
        return solve_reference(self.trajectory.problem, starts, max_iterations, bounds)

    def compute_stability_limit(self, curvature: Curvature) -> float | None:
        """Return the rule's largest stable step size at `curvature`, if theory gives one."""
        factor, limit = self.stability_factor, curvature.stable_step_size
        return factor * limit if factor and limit else None

    @property
    def stability_limit(self) -> float | None:
        """The rule's largest stable step size at `x`."""
        return self.compute_stability_limit(self.curvature)

    @cached_property
    def is_quadratic(self) -> bool:
        """Whether the Hessian at `x` predicts distant gradients, so that theory is exact."""
        if self.problem.is_quadratic or self.problem.fit:
            return self.problem.is_quadratic
        pattern = self.length_scale * np.cos(np.arange(len(self.x)) + 0.4)
        offsets = np.vstack([np.outer([3, -3, 0.01], pattern), -self.displacement])
        predicted = self.problem.compute_hessian_vector_products(self.x, offsets)
        errors = self.problem.compute_gradients(self.x + offsets) - self.gradient - predicted
        sizes = np.abs(predicted).max(axis=0) + np.abs(self.gradient)
        return bool((np.abs(errors) <= _QUADRATIC_RTOL * sizes).all())

    @cached_property
    def period(self) -> int | None:
        """The number of steps after which the iterates repeat, if they do."""
        recent = self.points[-_MAX_PERIOD - 2 :][::-1]
        if self.is_stochastic or len(recent) < 3:
            return None
        distances = (np.abs(recent - self.x) / self.scales).max(axis=1)
        tolerances = _PERIOD_RTOL * np.maximum.accumulate(distances)
        for period in map(int, np.flatnonzero(distances[2:] < tolerances[2:]) + 2):
            previous = recent[period + 1 : period + 2]  # with momentum, the velocity must repeat
            if not self.has_momentum or (
                len(previous)
                and np.abs((previous - recent[1]) / self.scales).max() < tolerances[period]
            ):
                return period
        return None

    @cached_property
    def late_window(self) -> "TrajectoryWindow":
        """The second half of the run, or more of a short one."""
        length = max(self.steps // 2, min(self.steps, _MIN_WINDOW_STEPS))
        return TrajectoryWindow(self, self.steps - length)

    @cached_property
    def full_window(self) -> "TrajectoryWindow":
        """The whole run."""
        return TrajectoryWindow(self, 0)


class TrajectoryWindow:
    """An ordered sample of the iterates from `first_index` on. A long run is sampled in pairs."""

    def __init__(self, statistics: TrajectoryStatistics, first_index: int) -> None:
        count = statistics.steps + 1 - first_index
        interval = max(statistics.trajectory.point_interval, statistics.trajectory.loss_interval)
        if interval > 1 and count > _MIN_STORED_SAMPLES * interval:  # nothing is interpolated there
            stride = (count // interval // _MAX_SAMPLES + 1 | 1) * interval
            first_sample = -(-first_index // interval) * interval
            self.indices = np.append(
                range(first_sample, statistics.steps, stride), statistics.steps
            )
        elif count <= _MAX_SAMPLES:  # an even count cancels a zigzag
            self.indices = np.arange(first_index + count % 2 * (count > 8), statistics.steps + 1)
        else:
            pairs = np.arange(_MAX_SAMPLES // 2)
            offsets = (pairs + pairs**2 * _GOLDEN_RATIO % 1) * (count - 1) / len(pairs)
            self.indices = (first_index + offsets.astype(int)[:, None] + [0, 1]).ravel()
        self.values = statistics.get_values(self.indices)
        self._all_points = statistics.points

    @cached_property
    def points(self) -> np.ndarray:
        """The sampled iterates."""
        return np.asarray(self._all_points[self.indices])

    @cached_property
    def center(self) -> np.ndarray:
        """The mean of the points."""
        return np.asarray(self.points.mean(axis=0))

    @cached_property
    def amplitudes(self) -> np.ndarray:
        """The largest deviation of each variable from `center`."""
        return np.asarray(np.abs(self.points - self.center).max(axis=0))

    @property
    def has_reversals(self) -> bool:
        """Whether the path crosses the same region several times."""
        return _compute_arc_length(self._deviations) > _MIN_ARC_LENGTH

    @property
    def has_drift(self) -> bool:
        """Whether the center of the oscillation moves steadily in one direction."""
        centers = compute_block_means(self._deviations)
        drift = compute_norm(centers[-1] - centers[0])
        return drift > max(_MIN_DRIFT, _MIN_STRAIGHTNESS * _compute_arc_length(centers))

    @property
    def amplitude_ratio(self) -> float:
        """The standard deviation of the later points over that of the earlier ones."""
        earlier, later = np.array_split(self._deviations, 2)
        return float(np.sqrt(later.var(axis=0).sum() / earlier.var(axis=0).sum()))

    @cached_property
    def _deviations(self) -> np.ndarray:
        """Normalized, so that their squares neither overflow nor underflow."""
        return np.asarray((self.points - self.center) / (self.amplitudes.max() or 1.0))


def compute_block_means(samples: np.ndarray) -> np.ndarray:
    """Return the means of up to eight equal blocks, each of an even number of samples."""
    size = 2 * max(len(samples) // (2 * _BLOCK_COUNT), 1)
    count = min(_BLOCK_COUNT, len(samples) // size)
    return np.asarray(
        samples[-count * size :].reshape(count, size, *samples.shape[1:]).mean(axis=1)
    )


def _compute_arc_length(points: np.ndarray) -> float:
    return float(np.linalg.norm(np.diff(points, axis=0), axis=1).sum())
