"""`gradient_descent`, the main function of the Python interface."""

from collections.abc import Callable, Sequence

import numpy as np

from gdexplorer.api.progress import ProgressLine
from gdexplorer.api.run import Run
from gdexplorer.errors import InputError
from gdexplorer.problems.bounds import check_bounds
from gdexplorer.problems.callables import CallableProblem
from gdexplorer.problems.parameter_layout import ParameterLayout, read_initialization
from gdexplorer.problems.problem import FormulaProblem, Problem
from gdexplorer.ranges import DEFAULT_TOLERANCE, check_types
from gdexplorer.scene.plan import make_plan
from gdexplorer.scene.scene import RunSetup, Scene

PointLike = object  # anything that a ParameterLayout describes
UserFunction = Callable[..., object]
ProblemLike = str | Problem | UserFunction


def gradient_descent(
    func: ProblemLike,
    initialization: PointLike | None = None,
    step_size: float | None = None,
    iterations: int | None = None,
    *,
    gradient: UserFunction | None = None,
    maximize: bool | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
    optimizer: str | None = None,
    schedule: str = "constant",
    batch_size: int | None = None,
    noise: float = 0.0,
    seed: int = 0,
    bounds: str | Sequence[Sequence[float | None]] | None = None,
    clip_norm: float | None = None,
    early_stopping: int | None = None,
) -> Run:
    """Minimize a function, or fit a model, and report how the run ended.

    Parameters
    ----------
    func
        A landscape's name, a formula, a `Fit` or a Python function.
    initialization
        The start: a number, an array, a PyTorch tensor or module, or a dict or list of those. A
        Python function requires one, and receives its argument in the same form.
    step_size, iterations
        The step size (learning rate) and the maximum number of steps.
    gradient
        The gradient of a Python function. By default it is estimated by finite differences.
    maximize
        Whether to maximize the function. By default only a landscape that is meant for it is.
    tolerance
        The run stops once no coordinate changes by more than this fraction of its largest
        magnitude so far. With 0 it takes every step.
    optimizer
        A name with optional hyperparameters, such as "adam:beta1=0.8", or an update rule. By
        default it is plain descent; but a fit with no step size and no iterations gets a method
        that converges.
    schedule
        How the step size changes, such as "cosine" or "step:gamma=0.5,every=20".
    batch_size
        The number of rows in each mini-batch of a fit.
    noise
        The standard deviation of normal noise that is added to each partial derivative.
    seed
        The seed of the noise, the mini-batches and the search for a custom model's start.
    bounds
        (low, high) for each variable, with None for an open side. Each step is projected onto them.
    clip_norm
        A longer gradient is rescaled to this norm.
    early_stopping
        Stop after this many epochs with no lower held-out loss, and end at the best iterate.

    Returns
    -------
    Run
        The iterates and the outcome. `notes` lists what was chosen for the arguments left out.

    Raises
    ------
    InputError
        If an argument is invalid. It is a ValueError.

    Examples
    --------
    >>> gradient_descent("(x - 3)^2", 0, step_size=0.25).outcome
    'converged'
    """
    check_types(step_size=step_size, iterations=iterations, tolerance=tolerance, noise=noise)
    check_types(optimizer=optimizer, schedule=schedule, batch_size=batch_size, seed=seed)
    check_types(clip_norm=clip_norm, early_stopping=early_stopping)
    layout, start = read_start(func, initialization)
    problem = create_problem(func, layout, gradient, maximize)
    scene = Scene(
        function=problem,
        start=None if start is None else tuple(start.tolist()),
        iterations=iterations,
        tolerance=tolerance,
        noise=noise,
        seed=seed,
        bounds=None if bounds is None else check_bounds(bounds),
        clip_norm=clip_norm,
        early_stopping=early_stopping,
        runs=(RunSetup(optimizer, step_size, schedule, batch_size),),
    )
    with ProgressLine(lambda: "Choosing the settings") as line:
        plan = make_plan(scene)
        descent, total = plan.create_descent(0), plan.configs[0].iterations
        line.get_text = lambda: f"Step {max(descent.steps, 0):,} of {total:,}"
        return Run(descent.compute_trajectory(), layout, plan.notes)


def read_start(
    func: ProblemLike, initialization: PointLike | None
) -> tuple[ParameterLayout | None, np.ndarray | None]:
    """Return the layout of `initialization` and its numbers, in the order of `func`'s variables."""
    if initialization is None:
        return None, None
    fit = func.fit if isinstance(func, Problem) else None
    has_layers = fit is not None and not fit.model.is_custom
    return read_initialization(initialization, len(fit.feature_names) if fit and has_layers else 0)


def create_problem(
    func: ProblemLike,
    layout: ParameterLayout | None = None,
    gradient: UserFunction | None = None,
    maximize: bool | None = None,
) -> Problem:
    """Return the problem that the arguments of `gradient_descent` describe."""
    check_types(maximize=maximize)
    if callable(func):
        if not (gradient is None or callable(gradient)):
            actual = type(gradient).__name__
            raise InputError(f"gradient must be a function, not {actual}.", "gradient")
        if layout is None or not layout.size:
            raise InputError("A Python function needs an initialization: its start.", "start")
        return CallableProblem(func, gradient, layout, bool(maximize))
    if gradient is not None:
        raise InputError("Only a Python function takes a gradient; a formula's is exact.")
    if isinstance(func, str):
        return FormulaProblem(func, maximize)
    if not isinstance(func, Problem):
        raise InputError(
            "func must be a landscape's name, a formula, a Fit or a Python function, not "
            f"{type(func).__name__}.",
            "func",
        )
    if maximize:
        raise InputError("Only a function can be maximized. A fit minimizes.", "maximize")
    return func
