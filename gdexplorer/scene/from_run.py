"""Conversion of runs made in Python into the scene that repeats them."""

from dataclasses import replace

import numpy as np

from gdexplorer.analysis.run import Run
from gdexplorer.data.expansion import make_names_unique
from gdexplorer.data.frames import TABLE_NAME
from gdexplorer.data.table import Column, Table
from gdexplorer.engine.config import RunConfig
from gdexplorer.engine.imported_path import ImportedPath
from gdexplorer.errors import InputError
from gdexplorer.optimizers.schedules import CONSTANT_SCHEDULE
from gdexplorer.problems.callables import CallableProblem
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.problem import FormulaProblem, Problem
from gdexplorer.scene.scene import RunSetup, Scene

_SAME_OBJECTIVE_RTOL = 1e-5  # allows for float32


def create_scene_from_run(run: Run, *other_runs: Run) -> Scene:
    """Return a scene of these runs, with no automatic settings.

    A scene's runs share settings such as the iterations and the scaling. A run that differs in
    them from the first, or that has no settings, becomes an imported path.

    Raises
    ------
    InputError
        If the runs have different objectives.
    """
    runs = (run, *other_runs)
    base = next((each for each in runs if each.trajectory.config), run)
    problem, config = base.trajectory.problem, base.trajectory.config or RunConfig(1.0, 0)
    scene = create_scene(problem, config, base.path[0])
    setups = []
    for each in runs:
        if each is not base:
            _check_same_objective(base, each)
        own, start = each.trajectory.config, tuple(each.path[0].ravel().tolist())
        is_same_scale = each.trajectory.problem.standardize == problem.standardize
        if own and is_same_scale and _get_shared_settings(own) == _get_shared_settings(config):
            own_start = None if start == scene.start else start
            setup = RunSetup(own.optimizer, own.step_size, own.schedule, own.batch_size, own_start)
        else:
            points = np.reshape(each.path[:], (len(each.path), -1))
            setup = RunSetup(path=ImportedPath.from_points(each.optimizer, points))
        setups.append(setup)
    iterations = config.iterations if base.trajectory.config else None
    return replace(scene, runs=tuple(setups), iterations=iterations)


def create_scene(problem: Problem, config: RunConfig, start: np.ndarray) -> Scene:
    """Return the scene of one run from `start`, which is in the user's units."""
    scene = Scene(
        start=tuple(start.ravel().tolist()),
        iterations=config.iterations,
        tolerance=config.tolerance,
        noise=config.noise,
        bounds=config.bounds,
        clip_norm=config.clip_norm,
        seed=config.seed,
        runs=(RunSetup(config.optimizer, config.step_size, config.schedule, config.batch_size),),
    )
    if isinstance(problem, FormulaProblem):
        return scene.with_options(function=problem.text, maximize=problem.maximize)
    if (fit := problem.fit) is None:
        shown = problem.copy_for_sampling() if isinstance(problem, CallableProblem) else problem
        return scene.with_options(function=shown)
    # A scene has one seed. If the fit held rows out by another, only its training rows are kept.
    if not config.is_stochastic:
        scene = scene.with_options(seed=fit.seed)
    holdout = fit.holdout * (fit.seed == scene.seed)
    return _set_data(scene, fit, is_complete=holdout == fit.holdout).with_options(
        loss=fit.loss.name,
        sum=fit.sum,
        standardize=fit.standardize,
        l2=fit.l2,
        l1=fit.l1,
        holdout=holdout,
        early_stopping=config.early_stopping if holdout else None,
        **fit.model_options,
    )


def prepare_for_views(scene: Scene) -> Scene:
    """Time the scene's Python function, if it has one, so that a slow one is sampled coarsely."""
    if isinstance(scene.function, CallableProblem):
        scene.function.measure_cost(np.array(scene.start))
    return scene


def _get_shared_settings(config: RunConfig) -> RunConfig:
    return replace(
        config, optimizer="gd", step_size=1.0, schedule=CONSTANT_SCHEDULE, batch_size=None
    )


def _check_same_objective(base: Run, other: Run) -> None:
    """Raise InputError unless the objective of `base` gives the losses that `other` recorded."""
    problem, trajectory = base.trajectory.problem, other.trajectory
    if (
        problem.dimension == trajectory.problem.dimension
        and problem.sign == trajectory.problem.sign
    ):
        indexes = np.linspace(0, trajectory.clamp_to_finite(trajectory.steps), 4).astype(int)
        losses = trajectory.losses[indexes]
        with np.errstate(all="ignore"):
            values = problem.compute_values(problem.to_standardized(trajectory.path[indexes]))
            atol = _SAME_OBJECTIVE_RTOL * np.nan_to_num(abs(losses[0]))
            if np.allclose(problem.sign * values, losses, _SAME_OBJECTIVE_RTOL, atol, True):
                return
    raise InputError(
        f"The runs “{base.optimizer}” and “{other.optimizer}” have different objectives, so they "
        "cannot share a landscape. Show them one at a time.",
        "run",
    )


def _set_data(scene: Scene, fit: Fit, is_complete: bool) -> Scene:
    """Give `scene` the rows of `fit`: all of them if `is_complete`, or else the training rows."""
    expansion, selection = fit.expansion, fit.selection
    derived = {"degree": expansion.degree, "features": expansion.formulas}
    if selection and is_complete:
        x, y, positive = selection.x_names, selection.y_name, selection.positive
        return scene.with_options(data=selection.table, x=x, y=y, positive=positive, **derived)
    names = expansion.column_names  # the first features are these columns, unless one is text
    if any(len(levels) > 2 for levels in expansion.levels):
        names, derived = fit.feature_names, {}
    rows = np.column_stack([fit.x[:, : len(names)], fit.y])
    if is_complete and fit.holdout:
        training_rows, rows = rows, np.empty((len(fit.is_held_out), rows.shape[1]))
        rows[~fit.is_held_out] = training_rows
        rows[fit.is_held_out] = np.column_stack([fit.held_out_x[:, : len(names)], fit.held_out_y])
    *x_names, y_name = make_names_unique([*names, "y"])
    table = Table(TABLE_NAME, tuple(map(Column, (*x_names, y_name), rows.T)))
    return scene.with_options(data=table, x=tuple(x_names), y=y_name, **derived)
