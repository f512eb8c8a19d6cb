"""The assigned run, with a cache of its path under each mutation."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken
from gdexplorer.engine.batched import BatchedDescent
from gdexplorer.engine.config import RunConfig
from gdexplorer.engine.descent import Descent, get_max_iterations
from gdexplorer.errors import InputError
from gdexplorer.homework.mutated_problem import MutatedProblem
from gdexplorer.homework.mutations import (
    Mutation,
    combine_in_pairs,
    list_gradient_mutations,
    list_sequential_mutations,
)
from gdexplorer.homework.result import PathFactory
from gdexplorer.problems.bounds import check_bounds
from gdexplorer.problems.problem import Problem
from gdexplorer.problems.proximal import create_box
from gdexplorer.ranges import MAX_ITERATIONS
from gdexplorer.scene.plan import Plan

CHUNK_BUDGET_NS = 1e7  # the work between checks for cancellation
_MAX_CACHED_FLOATS = 3e7
_MAX_CACHED_RUNS = 512
# A sequential step takes a gradient for each variable. The key is whether gradients are compiled.
_MAX_SEQUENTIAL_DIMENSION = {True: 200, False: 12}


@dataclass(frozen=True, eq=False)
class Assignment:
    """The run that submissions are compared with. One instance grades a whole class, on one thread.

    Attributes
    ----------
    problem, start, config
        The run. `start` is in standardized units.
    allows_any_start
        Whether the teacher left the start open, so that a table may begin anywhere.
    requires_all_steps
        Whether the teacher set the iterations, so that a shorter table is incomplete.
    token
        Cancels a long simulation, which then raises CancelledError.
    """

    problem: Problem
    start: np.ndarray
    config: RunConfig
    allows_any_start: bool = False
    requires_all_steps: bool = False
    token: CancellationToken = NEVER_CANCELLED

    @staticmethod
    def from_plan(
        plan: Plan, run_index: int, token: CancellationToken = NEVER_CANCELLED
    ) -> Assignment:
        """Return the assignment that one run of `plan` defines."""
        scene, config = plan.scene, plan.get_config(run_index)
        if config.early_stopping:  # a correct table ends at the iterate that it keeps
            if not config.bound_schedule.is_constant:
                raise InputError(
                    "Work cannot be checked against a run with both early stopping and a schedule. "
                    "Turn one of them off.",
                    "early_stopping",
                )
            descent = plan.create_descent(run_index)
            descent.run_to_completion(token)
            config = replace(config, iterations=descent.steps, early_stopping=None)
        return Assignment(
            plan.problem,
            plan.starts[run_index],
            config,
            allows_any_start=scene.start is None and scene.runs[run_index].start is None,
            requires_all_steps=scene.iterations is not None,
            token=token,
        )

    def with_start(self, start: np.ndarray) -> Assignment:
        """Return the same run from `start`. Its cache is shared only if the start is the same."""
        return self if np.array_equal(start, self.start) else replace(self, start=start)

    @property
    def dimension(self) -> int:
        """The number of variables."""
        return self.problem.dimension

    @property
    def max_steps(self) -> int:
        """The length of the longest run that can be simulated."""
        return min(MAX_ITERATIONS, get_max_iterations(self.problem))

    @cached_property
    def is_plain_descent(self) -> bool:
        """Whether every step is x − μ∇f with a constant μ, and so depends on x alone."""
        is_autonomous = self.config.bound_schedule.is_constant and not self.config.is_stochastic
        has_extra_step = any((self.config.bounds, self.config.clip_norm))
        has_extra_step |= self.problem.l1_weights is not None
        return (
            is_autonomous and not has_extra_step and self.config.optimizer_spec.properties.is_plain
        )

    @cached_property
    def mutations(self) -> list[Mutation]:
        """Every single mistake that can be simulated, except a wrong step size or step count."""
        if self.config.batch_size:
            return []
        sequential = list_sequential_mutations(self.problem.variables)
        is_within_budget = (
            self.dimension <= _MAX_SEQUENTIAL_DIMENSION[self.problem.has_exact_gradient]
        )
        sequential *= self.is_plain_descent and is_within_budget
        return list_gradient_mutations(self.problem) + sequential

    @cached_property
    def mutation_pairs(self) -> list[Mutation]:
        """Every combination of two of `mutations`."""
        return combine_in_pairs(self.mutations)

    def compute_path(self, mutation: Mutation, step_count: int) -> np.ndarray:
        """Return the iterates in standardized units, up to convergence, overflow or NaN."""
        descent = self._get_descent(mutation, max(self._step_capacity, step_count))
        while descent.steps < step_count and not descent.is_finished:
            self.token.raise_if_cancelled()
            chunk_size = max(1, int(CHUNK_BUDGET_NS / descent.problem.objective.cost_ns))
            descent.advance(min(chunk_size, step_count - max(descent.steps, 0)))
        return descent.points[: step_count + 1]

    def make_path_factory(self, mutation: Mutation, step_count: int) -> PathFactory:
        """Return a deferred `compute_path`, which neither retains nor uses this cache."""
        uncached = replace(self)
        return lambda token: (
            replace(uncached, token=token).compute_path(mutation, step_count).copy()
        )

    def compute_points(self, mutation: Mutation, steps: np.ndarray) -> np.ndarray:
        """Return the iterate at each of the ascending `steps`; NaN after a non-finite one."""
        path = self.compute_path(mutation, int(steps[-1]))
        points: np.ndarray = path[np.minimum(steps, len(path) - 1)]
        if len(path) <= steps[-1]:
            problem = MutatedProblem(self.problem, mutation, 0.0)
            outputs = [problem.compute_values(path[-1]), *problem.compute_gradients(path[-1])]
            if not np.isfinite(outputs).all():
                points[steps >= len(path)] = np.nan
        return points

    @cached_property
    def get_first_step(self) -> Callable[[Mutation, bool], list[float]]:
        """A cached function that gives a mutation's iterate 1, in standardized units if True."""

        def compute_first_step(mutation: Mutation, is_standardized: bool) -> list[float]:
            point = self.compute_points(mutation, np.array([1]))
            with np.errstate(all="ignore"):
                point = point if is_standardized else self.problem.to_original_units(point)
            return list(point[0].tolist())

        return lru_cache(_MAX_CACHED_RUNS)(compute_first_step)

    def compute_next_points(self, mutation: Mutation, points: np.ndarray) -> np.ndarray:
        """Return the result of one step from each of `points`."""
        problem, config = self._apply_mutation(mutation, 1)
        descent = BatchedDescent(problem, points, config)
        descent.advance(1)
        return descent.final_points

    @cached_property
    def _step_capacity(self) -> int:
        # One extra step covers an off-by-one, unless the schedule depends on the run's length.
        return min(self.config.iterations + self.config.bound_schedule.is_constant, self.max_steps)

    @cached_property
    def _get_descent(self) -> Callable[[Mutation, int], Descent]:
        def create_descent(mutation: Mutation, iterations: int) -> Descent:
            problem, config = self._apply_mutation(mutation, iterations)
            return Descent(problem, self.start, config)

        floats_per_run = (self.dimension + 2) * (self.config.iterations + 1)
        run_count = int(np.clip(_MAX_CACHED_FLOATS / floats_per_run, 1, _MAX_CACHED_RUNS))
        return lru_cache(run_count)(create_descent)

    def _apply_mutation(self, mutation: Mutation, iterations: int) -> tuple[Problem, RunConfig]:
        step_size = mutation.step_size or self.config.step_size
        config = replace(self.config, iterations=iterations, step_size=step_size)
        if config.batch_size:  # the engine draws batches from the Fit itself
            return self.problem, config
        if box := create_box(self.problem, config.bounds):  # a mutated problem has no other units
            config = replace(config, bounds=check_bounds(zip(box.lower, box.upper, strict=True)))
        return MutatedProblem(self.problem, mutation, step_size), config
