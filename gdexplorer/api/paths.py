"""`diagnose`, which turns the iterates of a user's own code into a run."""

from collections.abc import Iterable, Mapping

import numpy as np

from gdexplorer.api.descent import ProblemLike, UserFunction, create_problem, read_start
from gdexplorer.api.progress import ProgressLine
from gdexplorer.api.run import Run
from gdexplorer.cancellation import CancellationToken
from gdexplorer.engine.imported_path import ImportedPath
from gdexplorer.errors import InputError
from gdexplorer.problems.parameter_layout import ParameterLayout, is_tensor, iterate_leaves
from gdexplorer.ranges import check_types

_COPY_ADVICE = "If the loop updates it in place, record x.copy(), or x.detach().clone() in PyTorch."


def diagnose(
    func: ProblemLike,
    path: object,
    *,
    gradient: UserFunction | None = None,
    maximize: bool | None = None,
    name: str = "path",
) -> Run:
    """Report how a descent by other code ended, from its iterates alone.

    The explanation never refers to a step size or an optimizer, which a path does not record.

    Parameters
    ----------
    func
        A landscape's name, a formula, a `Fit` or a Python function.
    path
        The iterates, beginning with the start: an array or a tensor with one in each row, or a
        list of numbers, arrays, tensors, or dicts or lists of those. It may also be a SciPy result
        that has `allvecs`, or a list of the results that SciPy passes to a callback.
    gradient, maximize
        As in `gradient_descent`.
    name
        The run's label in figures and in the window.

    Returns
    -------
    Run
        Its `step_size` is None, and its `optimizer` is `name`.

    Raises
    ------
    InputError
        If an argument is invalid.

    Examples
    --------
    >>> diagnose("x^2", [1, -2, 4, -8, 16, -32]).outcome
    'diverged'
    """
    check_types(name=name)
    iterates = _list_iterates(path)
    try:
        layout, _ = read_start(func, iterates[0])
    except InputError:
        raise InputError("path must begin with an iterate of finite numbers.", "path") from None
    assert layout
    problem = create_problem(func, layout, gradient, maximize)
    imported = ImportedPath.from_points(name, _flatten_iterates(iterates, layout))
    token = CancellationToken()
    with ProgressLine(lambda: f"Evaluating the path: {token.progress:.0%}"):
        trajectory = imported.evaluate(problem, token)
    notes = []
    if trajectory.steps < len(iterates) - 1:
        notes.append(f"The path was cut at step {trajectory.steps:,}, which has no finite value.")
    elif trajectory.steps and (imported.points == imported.points[0]).all():
        notes.append(f"Every iterate is the same point. {_COPY_ADVICE}")
    return Run(trajectory, layout, notes, imported.name)


def _list_iterates(path: object) -> list[object] | np.ndarray:
    if isinstance(path, Mapping) and "x" in path:  # a SciPy result
        if "allvecs" not in path:
            raise InputError(
                "path is a SciPy result, which holds only the last iterate. Record the iterates "
                'with a callback, or pass options={"return_all": True} to minimize.',
                "path",
            )
        path = path["allvecs"]
    elif hasattr(path, "to_numpy"):  # iterating over a data frame would give its columns
        path = path.to_numpy()
    is_scalar = getattr(path, "ndim", None) == 0
    if is_scalar or isinstance(path, str | bytes | Mapping) or not isinstance(path, Iterable):
        raise InputError(f"path must be a sequence of iterates, not {type(path).__name__}.", "path")
    if isinstance(path, np.ndarray) and path.dtype.kind in "fiu" and len(path):
        return path
    iterates = [each["x"] if isinstance(each, Mapping) and "fun" in each else each for each in path]
    if not iterates or iterates[0] is None:
        raise InputError("path must have at least one iterate: the start.", "path")
    addresses = [_list_addresses(each) for each in iterates[-2:]]
    if (
        len(iterates) > 2
        and addresses[0]
        and addresses[0] == addresses[1] == _list_addresses(iterates[1])
    ):
        raise InputError(
            f"The iterates in path are all one and the same array. {_COPY_ADVICE}", "path"
        )
    return iterates


def _list_addresses(iterate: object) -> list[int]:
    """Return the memory address of each array and tensor in `iterate`."""
    leaves = [leaf for _, leaf in iterate_leaves(iterate)]
    tensors = [leaf.data_ptr() for leaf in leaves if is_tensor(leaf)]
    return tensors + [leaf.ctypes.data for leaf in leaves if isinstance(leaf, np.ndarray)]


def _flatten_iterates(iterates: list[object] | np.ndarray, layout: ParameterLayout) -> np.ndarray:
    if isinstance(iterates, np.ndarray):
        return iterates.reshape(len(iterates), layout.size)
    points = np.empty((len(iterates), layout.size))
    for index, iterate in enumerate(iterates):
        if (vector := layout.flatten(iterate)) is None:
            raise InputError(
                f"path[{index}] must have the same {layout.size:,} numbers as path[0], in the same "
                "arrays.",
                "path",
            )
        points[index] = vector
    return points
