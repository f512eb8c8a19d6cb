"""`Plan`: a scene with its problem built and every automatic setting resolved."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from gdexplorer.analysis.run import Run
from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken
from gdexplorer.data.datasets import DATA_SETS, DataSet, get_sampling, load_data_set
from gdexplorer.data.selection import Selection, select_columns
from gdexplorer.data.table import Table
from gdexplorer.engine.config import RunConfig
from gdexplorer.engine.descent import Descent
from gdexplorer.engine.imported_path import ImportedPath
from gdexplorer.engine.trajectory import Trajectory
from gdexplorer.errors import InputError
from gdexplorer.optimizers.registry import PLAIN_DESCENT
from gdexplorer.problems.architecture import DEFAULT_ACTIVATION, DEFAULT_HIDDEN
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.problem import FormulaProblem, Problem
from gdexplorer.problems.samples import requires_classes
from gdexplorer.ranges import MAX_RUNS
from gdexplorer.scene.defaults import AutomaticChoice, DefaultsPolicy, resolve_defaults
from gdexplorer.scene.scene import FIT_FIELDS, RunSetup, Scene

_DEFAULT_DATA_SET = "iris"
_LABEL_DETAILS: tuple[Callable[[RunConfig], str], ...] = (
    lambda config: f"step {config.step_size:g}",
    lambda config: config.schedule,
    lambda config: f"batch {config.batch_size or 'all'}",
)


@dataclass(frozen=True, eq=False)
class Plan:
    """Everything that is needed to run a scene.

    Attributes
    ----------
    scene, resolved
        The scene as given, and the same scene with a value for every automatic setting.
    table, selection
        The data of a fit, and the rows and columns that are used.
    starts, configs
        The start of each run in working units, and its settings. The settings of an imported run
        are placeholders.
    imported_runs
        The evaluated path of each run that has one, by its index.
    automatic_choices
        What the resolver chose, and why.
    """

    scene: Scene
    resolved: Scene
    problem: Problem
    table: Table | None
    selection: Selection | None
    starts: tuple[np.ndarray, ...]
    configs: tuple[RunConfig, ...]
    automatic_choices: tuple[AutomaticChoice, ...]
    imported_runs: Mapping[int, Trajectory]

    @property
    def notes(self) -> tuple[str, ...]:
        """How the data was read, then the automatic choices."""
        selection = self.problem.fit.selection if self.problem.fit else None
        data_notes = selection.notes if selection else ()
        return (*data_notes, *(choice.message for choice in self.automatic_choices))

    @property
    def departs_from_plain_descent(self) -> bool:
        """Whether the resolver standardized the features or chose another optimizer."""
        return (self.scene.standardize is None and bool(self.resolved.standardize)) or any(
            not (run.optimizer or run.path) and not config.optimizer_spec.properties.is_plain
            for run, config in zip(self.scene.runs, self.configs, strict=True)
        )

    @cached_property
    def labels(self) -> list[str]:
        """A distinct name for each run: its optimizer, and any settings that distinguish it."""
        labels = []
        computed = [c for index, c in enumerate(self.configs) if index not in self.imported_runs]
        for run, config in zip(self.scene.runs, self.configs, strict=True):
            if run.path:
                labels.append(run.path.name)
                continue
            name = config.optimizer_spec.label
            peers = [other for other in computed if other.optimizer_spec.label == name]
            details = [each(config) for each in _LABEL_DETAILS if len(set(map(each, peers))) > 1]
            labels.append(", ".join([name, *details]))
        return [
            f"{label} #{index + 1}" if labels.count(label) > 1 else label
            for index, label in enumerate(labels)
        ]

    def get_config(self, index: int) -> RunConfig:
        """Return the settings of run `index`, or raise InputError if it is an imported path."""
        if index in self.imported_runs:
            raise InputError(
                f"“{self.labels[index]}” is an imported path, so its optimizer and step size are "
                "unknown. Select another run."
            )
        return self.configs[index]

    def create_descent(self, index: int) -> Descent:
        """Return run `index`, not yet started. It must not be an imported path."""
        return Descent(self.problem, self.starts[index], self.get_config(index))

    def open_run(self, index: int) -> Descent | Trajectory:
        """Return the imported path of run `index`, or else its descent, not yet started."""
        return self.imported_runs.get(index) or self.create_descent(index)

    def execute(self) -> list[Run]:
        """Run every run to completion."""
        sources = [self.open_run(index) for index in range(len(self.configs))]
        runs = [
            each.compute_trajectory() if isinstance(each, Descent) else each for each in sources
        ]
        return [
            Run(run, None, self.notes, name) for run, name in zip(runs, self.labels, strict=True)
        ]


def make_plan(
    scene: Scene,
    policy: DefaultsPolicy = DefaultsPolicy.AUTOMATIC,
    token: CancellationToken = NEVER_CANCELLED,
) -> Plan:
    """Build the scene's problem, and resolve the settings that it leaves out.

    Resolving may take trial runs, so the window calls this on a worker thread.

    Raises
    ------
    InputError
        If the scene cannot run. The error names the field.
    """
    table = selection = None
    if isinstance(scene.function, Problem):
        problem = scene.function
    else:
        fit_fields = {field: getattr(scene, field) for field in FIT_FIELDS}
        key = Scene(scene.function, scene.maximize, seed=scene.seed * scene.is_fit, **fit_fields)
        problem, table, selection = _build_problem(key)
    computed = tuple(run for run in scene.runs if not run.path) or (RunSetup(PLAIN_DESCENT, 1.0),)
    computed_scene = scene if computed == scene.runs else replace(scene, runs=computed)
    resolution = resolve_defaults(problem, computed_scene, policy, token)
    problem, starts, configs = resolution.problem, resolution.starts, resolution.configs
    imported = {
        i: _evaluate_path(run.path, problem) for i, run in enumerate(scene.runs) if run.path
    }
    starts, configs = (starts, configs) if len(imported) < len(scene.runs) else ((), ())
    for index, trajectory in imported.items():
        starts = (*starts[:index], trajectory.points[0], *starts[index:])
        configs = (*configs[:index], resolution.configs[0], *configs[index:])

    runs = tuple(
        run
        if run.path
        else replace(
            run,
            optimizer=config.optimizer,
            step_size=config.step_size,
            batch_size=config.batch_size,
        )
        for run, config in zip(scene.runs, configs, strict=True)
    )
    resolved = replace(
        scene, start=resolution.shared_start, iterations=configs[0].iterations, runs=runs
    )
    if problem.fit and selection:
        resolved = replace(
            resolved,
            data=scene.data or _DEFAULT_DATA_SET,
            x=selection.x_names,
            y=selection.y_name,
            positive=selection.positive,
            loss=problem.fit.loss.name,
            standardize=problem.standardize,
        )
        model = problem.fit.model
        if model.activation:
            resolved = replace(resolved, hidden=model.hidden, activation=model.activation.name)
    else:
        resolved = replace(resolved, maximize=problem.maximize)
    return Plan(
        scene, resolved, problem, table, selection, starts, configs, resolution.choices, imported
    )


@lru_cache(maxsize=MAX_RUNS)  # so that an edit of another run does not repeat it
def _evaluate_path(path: ImportedPath, problem: Problem) -> Trajectory:
    return path.evaluate(problem)


@lru_cache(maxsize=4)  # the scene, its data, a pinned one and a trial; a problem can be large
def _build_problem(scene: Scene) -> tuple[Problem, Table | None, Selection | None]:
    if isinstance(scene.function, str):
        return FormulaProblem(scene.function, scene.maximize), None, None
    if scene.model.casefold() == "network" and (scene.hidden, scene.activation) != (None, None):
        # Networks of every size share one copy of the data.
        problem, table, selection = _build_problem(replace(scene, hidden=None, activation=None))
        assert problem.fit
        activation = DEFAULT_ACTIVATION if scene.activation is None else scene.activation
        fit = problem.fit.with_architecture(scene.hidden or DEFAULT_HIDDEN, activation)
        return fit, table, selection
    table = _load_table(scene)
    x, y, positive = _get_requested_columns(scene)
    classes, data_set = requires_classes(scene.loss, scene.model), _get_data_set(scene)
    if classes is None and data_set and data_set.has_class_target and y == data_set.y:
        classes = True
    selection = select_columns(table, x, y, positive, classes)
    fit = Fit(
        selection,
        None,
        scene.loss,
        scene.model,
        degree=scene.degree,
        features=scene.features,
        init=scene.init,
        sum=scene.sum,
        standardize=scene.standardize,
        l2=scene.l2,
        l1=scene.l1,
        holdout=scene.holdout,
        seed=scene.seed,
    )
    return fit, table, selection


def _load_table(scene: Scene) -> Table:
    data = scene.data or _DEFAULT_DATA_SET
    if isinstance(data, str):
        table = load_data_set(data, scene.seed, scene.rows, scene.data_noise)
    else:
        table = data
    if (scene.rows, scene.data_noise) != (None, None) and not get_sampling(data):
        field = "rows" if scene.rows else "data_noise"
        raise InputError(
            f"“{field}” applies only to a synthetic data set, such as spirals or sine, and not to "
            f"“{table.name}”.",
            field,
        )
    return table


def _get_data_set(scene: Scene) -> DataSet | None:
    data = scene.data or _DEFAULT_DATA_SET
    return DATA_SETS.get(data) if isinstance(data, str) else None


def _get_requested_columns(scene: Scene) -> tuple[tuple[str, ...], str | None, str | None]:
    """Return x, y and the positive class. A bundled data set has defaults for them."""
    data_set = _get_data_set(scene)
    if data_set is None or scene.x or scene.y:
        return scene.x, scene.y, scene.positive
    x, y, positive = data_set.x, data_set.y, data_set.positive
    is_classifier = requires_classes(scene.loss, scene.model) or scene.positive
    if data_set.classification_columns and is_classifier:
        x, y, positive = data_set.classification_columns
    return x, y, scene.positive or positive
