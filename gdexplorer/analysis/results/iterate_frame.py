"""The iterates of a run as a data frame. Neither pandas nor polars is a dependency."""

from importlib import import_module
from importlib.util import find_spec

import numpy as np

from gdexplorer.data.expansion import make_names_unique
from gdexplorer.engine.trajectory import Trajectory
from gdexplorer.errors import InputError

_LIBRARIES = ("pandas", "polars")


def create_iterate_frame(trajectory: Trajectory, library: str | None) -> object:
    """Return a frame of `library`, or of the first of pandas and polars that is installed."""
    if library not in (None, *_LIBRARIES):
        raise InputError(f"library must be “pandas” or “polars”, not {library!r}.", "library")
    candidates = (library,) if library else _LIBRARIES
    name = next(filter(find_spec, candidates), None)
    if name is None:
        raise ImportError(f"to_frame needs {' or '.join(candidates)}. Install it with pip.")
    measures = {"loss": trajectory.losses, "gradient_norm": trajectory.gradient_norms}
    variables = make_names_unique(trajectory.problem.variables, ["iteration", *measures])
    path = np.asarray(trajectory.path)
    columns = {"iteration": np.arange(len(path)), **dict(zip(variables, path.T, strict=True))}
    frame: object = import_module(name).DataFrame(columns | measures)
    return frame
