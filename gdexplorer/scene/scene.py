"""`Scene`, the frozen value that holds everything the user has set.

Controls, the command line, lessons and files only build a Scene. A setting that is None is
automatic: `make_plan` gives it a value that suits the problem.
"""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

from gdexplorer.errors import InputError
from gdexplorer.problems.architecture import check_hidden
from gdexplorer.problems.bounds import Bounds, check_bounds
from gdexplorer.ranges import DEFAULT_TOLERANCE, MAX_RUNS, check_fields

if TYPE_CHECKING:
    from gdexplorer.data.table import Table
    from gdexplorer.engine.imported_path import ImportedPath
    from gdexplorer.problems.problem import Problem

LAYERS = ("critical-points", "gradient-field", "curvature", "basins", "surface")
MAIN_VIEWS = ("landscape", "network", "graph")
PANELS = ("data", "step", "race", "losses", "sweep", "fit")
PLANES = ("slice", "principal")
EDGE_QUANTITIES = ("weights", "gradients")
CONTROLS = ("function", "loss", "step_size", "iterations", "more")
FIT_FIELDS = (
    *("data", "x", "y", "positive", "model", "hidden", "activation", "init"),
    *("rows", "data_noise", "degree", "features"),
    *("loss", "sum", "standardize", "l2", "l1", "holdout"),
)
_RUN_OPTIONS = ("step_size", "schedule", "batch_size")


@dataclass(frozen=True)
class RunSetup:
    """The settings of one run. With no `start` of its own, it uses the scene's.

    A run with a `path` shows those iterates, and every other field except `shown` is reset.
    """

    optimizer: str | None = None
    step_size: float | None = None
    schedule: str = "constant"
    batch_size: int | None = None
    start: tuple[float, ...] | None = None
    shown: bool = True
    path: ImportedPath | None = None

    def __post_init__(self) -> None:
        check_fields(self)
        if self.path:  # no plan validates these fields, so they must not reach the controls
            for name in ("optimizer", "start", *_RUN_OPTIONS):
                object.__setattr__(self, name, getattr(RunSetup, name))


@dataclass(frozen=True)
class View:
    """What is on screen. None of it affects a run."""

    ranges: tuple[tuple[float, float], ...] | None = None  # of the main plot's x and y axes
    axes: tuple[int, int] = (0, 1)  # the indexes of the two plotted variables
    plane: str | None = None  # one of PLANES, or None for the principal plane of a network only
    layers: tuple[str, ...] = ()
    edges: str = "weights"  # what the edges of a network show: one of EDGE_QUANTITIES
    main: str | None = None  # one of MAIN_VIEWS, or None for the one that suits the problem
    panel: str | None = None
    sweep_axis: str | None = None  # the name of the setting that is swept beside the step size
    derivatives: bool = False  # whether the gradient's formulas are shown under the objective
    row: int = 0  # the index of the training row in the computation graph
    predict: bool = False  # whether the computation graph asks for each number first
    hidden_controls: tuple[str, ...] = ()
    hide_results: bool = False  # whether the scene opens paused at step 0, and so unrevealed
    selected: int = 0  # the index of the run that the controls edit


@dataclass(frozen=True)
class Scene:
    """A problem, its runs and the view. The fields mean what the command's options mean.

    Either `function` is set, or the scene is a fit to `data`, a data set's name or a table.
    """

    function: str | Problem | None = None
    maximize: bool | None = None

    data: str | Table | None = None
    rows: int | None = None  # of a synthetic data set, like `data_noise`
    data_noise: float | None = None
    x: tuple[str, ...] = ()
    y: str | None = None
    positive: str | None = None
    degree: int = 1
    features: tuple[str, ...] = ()
    model: str = "linear"
    hidden: tuple[int, ...] | None = None
    activation: str | None = None
    init: str = "auto"
    loss: str | None = None
    sum: bool = False
    standardize: bool | None = None
    l2: float = 0.0
    l1: float = 0.0
    holdout: float = 0.0

    start: tuple[float, ...] | None = None
    iterations: int | None = None
    tolerance: float = DEFAULT_TOLERANCE
    noise: float = 0.0
    bounds: Bounds | None = None
    clip_norm: float | None = None
    early_stopping: int | None = None
    seed: int = 0
    runs: tuple[RunSetup, ...] = (RunSetup(),)

    pinned: Scene | None = None
    view: View = View()

    def __post_init__(self) -> None:
        check_fields(self)
        if self.hidden is not None:
            object.__setattr__(self, "hidden", check_hidden(self.hidden))
        if self.bounds is not None:
            object.__setattr__(self, "bounds", check_bounds(self.bounds))
        if not 1 <= len(self.runs) <= MAX_RUNS:
            raise InputError(f"A race needs 1 to {MAX_RUNS} runs: that is the limit.", "optimizer")
        if self.is_fit:
            if self.maximize:
                raise InputError("Only a function can be maximized. A fit minimizes.", "maximize")
            return
        if self.standardize is False:  # a function has no features, so False is the default
            object.__setattr__(self, "standardize", None)
        for field, default in _FIT_DEFAULTS.items():
            if getattr(self, field) != default:
                raise InputError(
                    f"“{field}” is for fitting a model to data, and does not apply to a function. "
                    "Give either a function or data.",
                    field,
                )

    @property
    def is_fit(self) -> bool:
        """Whether the scene fits a model to `data`."""
        return self.function is None

    @property
    def selected_index(self) -> int:
        """The index of the run that the controls edit."""
        return min(self.view.selected, len(self.runs) - 1)

    @property
    def selected_run(self) -> RunSetup:
        """The run that the controls edit."""
        return self.runs[self.selected_index]

    def with_run(self, index: int, **changes: Any) -> Scene:
        """Return a copy with these fields of one run changed."""
        runs = list(self.runs)
        runs[index] = replace(runs[index], **changes)
        return replace(self, runs=tuple(runs))

    def with_every_run(self, **changes: Any) -> Scene:
        """Return a copy with these fields of every run changed."""
        return replace(self, runs=tuple(replace(run, **changes) for run in self.runs))

    def with_view(self, **changes: Any) -> Scene:
        """Return a copy with these fields of the view changed."""
        return replace(self, view=replace(self.view, **changes))

    def with_start(self, index: int, start: tuple[float, ...] | None) -> Scene:
        """Return a copy with this run's own start changed, or the shared one if it has none."""
        if path := self.runs[index].path:
            message = f"“{path.name}” is an imported path, so its start cannot be moved."
            raise InputError(f"{message} Select or add another run in Compare.", "start")
        if self.runs[index].start is None:
            return replace(self, start=start)
        return self.with_run(index, start=start)

    def extract_run(self, index: int) -> Scene:
        """Return a scene of only this run, with nothing pinned and the default view."""
        return replace(self, runs=(self.runs[index],), pinned=None, view=View())

    def with_options(self, **options: Any) -> Scene:
        """Return a copy overridden by options that are named as on the command line.

        A run's options apply to every run. `optimizer` is a sequence, with one item per run.
        """
        runs = self.runs
        if "start" in options:
            runs = tuple(replace(run, start=None) for run in runs)
        if options.get("function") is not None:
            options = _FIT_DEFAULTS | {"early_stopping": None} | options
            runs = tuple(replace(run, batch_size=None) for run in runs)
        elif options.get("data") is not None:
            options = {"function": None, "maximize": None} | options
            if options["data"] != self.data:
                options = {"rows": None, "data_noise": None} | options
        runs = options.pop("runs", runs)
        if names := options.pop("optimizer", ()):
            runs = tuple(replace(run, path=None) for run in runs)
            existing = {run.optimizer: run for run in runs}
            runs = tuple(existing.get(name, replace(runs[0], optimizer=name)) for name in names)
        run_options = {key: options.pop(key) for key in _RUN_OPTIONS if key in options}
        return replace(self, runs=tuple(replace(run, **run_options) for run in runs), **options)


_FIT_DEFAULTS = {field.name: field.default for field in fields(Scene) if field.name in FIT_FIELDS}
