"""The stored form of a scene, and the conversions between it and `Scene`.

To store a new field of `Scene`, `RunSetup` or `View`, add a field of the same name to its record.
To rename a field without changing the format, keep its key with `msgspec.field(name="key")`.
"""

import math
import sys
from collections.abc import Collection
from dataclasses import fields, replace
from typing import Annotated, Any, ClassVar, Literal

import msgspec
import numpy as np
from msgspec import UNSET, Meta

from gdexplorer.data.datasets import DATA_SETS, load_data_set
from gdexplorer.data.limits import check_shape
from gdexplorer.data.table import Column, Table, normalize_name
from gdexplorer.engine.imported_path import ImportedPath
from gdexplorer.errors import InputError
from gdexplorer.problems.architecture import MAX_PARAMETERS
from gdexplorer.records import Omittable, Record, RecordT, restrict_to
from gdexplorer.scene.plan import make_plan
from gdexplorer.scene.scene import (
    CONTROLS,
    EDGE_QUANTITIES,
    FIT_FIELDS,
    LAYERS,
    MAIN_VIEWS,
    PANELS,
    PLANES,
    RunSetup,
    Scene,
    View,
)

_MAX_ITEMS = 2000

Number = int | float  # Scene checks each setting's range, and has the better message for it
Finite = Annotated[
    float, Meta(ge=-sys.float_info.max, le=sys.float_info.max, description="must be finite")
]
Index = Annotated[int, Meta(ge=0, lt=10_000, description="must count from 0")]
Point = Annotated[tuple[Finite, ...], Meta(min_length=1, max_length=MAX_PARAMETERS)]
Interval = Annotated[tuple[Finite, ...], Meta(min_length=2, max_length=2)]
Sides = Annotated[tuple[Finite | None, ...], Meta(min_length=2, max_length=2)]
Box = Annotated[tuple[Sides, ...], Meta(max_length=MAX_PARAMETERS)]
Names = Annotated[tuple[str, ...], Meta(max_length=_MAX_ITEMS)]
ControlName = Annotated[str, restrict_to(CONTROLS)]


class ColumnRecord(Record):
    """A column's cells, with null for a missing one. `error` says why it could not be read."""

    name: str
    values: list[Finite | str | None]
    error: str = msgspec.field(default="", name="fault")


class TableRecord(Record):
    """A table that is embedded in a scene."""

    error_prefix: ClassVar[str] = "In the table, "
    name: str
    columns: list[ColumnRecord]


class PathRecord(Record):
    """The stored `ImportedPath`. JSON has no numbers for the last iterate of an overflow."""

    name: str
    points: list[list[Finite | Literal["inf", "-inf", "nan"]]]


class RunRecord(Record):
    """The stored `RunSetup`."""

    error_prefix: ClassVar[str] = "Run {number}: "
    optimizer: Omittable[str | None] = UNSET
    step_size: Omittable[Number | None] = UNSET
    schedule: Omittable[str] = UNSET
    batch_size: Omittable[Number | None] = UNSET
    start: Omittable[Point | None] = UNSET
    shown: Omittable[bool] = UNSET
    path: Omittable[PathRecord | None] = UNSET


class ViewRecord(Record):
    """The stored `View`."""

    ranges: Omittable[Annotated[tuple[Interval, ...], Meta(min_length=1, max_length=2)] | None] = (
        UNSET
    )
    axes: Omittable[Annotated[tuple[Index, ...], Meta(min_length=2, max_length=2)]] = UNSET
    layers: Omittable[tuple[Annotated[str, restrict_to(LAYERS)], ...]] = UNSET
    plane: Omittable[Annotated[str, restrict_to(PLANES)] | None] = UNSET
    edges: Omittable[Annotated[str, restrict_to(EDGE_QUANTITIES)]] = UNSET
    main: Omittable[Annotated[str, restrict_to(MAIN_VIEWS)] | None] = UNSET
    panel: Omittable[Annotated[str, restrict_to((*PANELS, "network"))] | None] = UNSET
    sweep_axis: Omittable[Annotated[str, Meta(max_length=100)] | None] = UNSET
    derivatives: Omittable[bool] = UNSET
    row: Omittable[Annotated[int, Meta(ge=0, description="must count from 0")]] = UNSET
    predict: Omittable[bool] = UNSET
    hidden_controls: Omittable[tuple[ControlName, ...]] = UNSET
    hide_results: Omittable[bool] = UNSET
    selected: Omittable[Index] = UNSET


class SceneRecord(Record):
    """The stored `Scene`, or settings to lay over one. Keys are written in this order."""

    function: Omittable[str | None] = UNSET
    maximize: Omittable[bool | None] = UNSET
    x: Omittable[Names] = UNSET
    y: Omittable[str | None] = UNSET
    positive: Omittable[str | None] = UNSET
    degree: Omittable[Number] = UNSET
    features: Omittable[Names] = UNSET
    model: Omittable[str] = UNSET
    hidden: Omittable[Number | tuple[Number, ...] | None] = UNSET
    activation: Omittable[str | None] = UNSET
    init: Omittable[str] = UNSET
    loss: Omittable[str | None] = UNSET
    sum: Omittable[bool] = UNSET
    standardize: Omittable[bool | None] = UNSET
    l2: Omittable[Number] = UNSET
    l1: Omittable[Number] = UNSET
    holdout: Omittable[Number] = UNSET
    rows: Omittable[Number | None] = UNSET
    data_noise: Omittable[Number | None] = UNSET
    start: Omittable[Point | None] = UNSET
    iterations: Omittable[Number | None] = UNSET
    tolerance: Omittable[Number] = UNSET
    noise: Omittable[Number] = UNSET
    bounds: Omittable[str | Box | None] = UNSET
    clip_norm: Omittable[Number | None] = UNSET
    early_stopping: Omittable[Number | None] = UNSET
    seed: Omittable[Number] = UNSET
    runs: Omittable[tuple[RunRecord, ...]] = UNSET
    pinned: "Omittable[SceneRecord | None]" = UNSET
    view: Omittable[ViewRecord] = UNSET
    data: Omittable[str | TableRecord | None] = UNSET

    # Shorthand for setting every run. A list of optimizers makes one run for each.
    optimizer: Omittable[
        str | Annotated[tuple[str, ...], Meta(min_length=1, max_length=_MAX_ITEMS)] | None
    ] = UNSET
    step_size: Omittable[Number | None] = UNSET
    schedule: Omittable[str] = UNSET
    batch_size: Omittable[Number | None] = UNSET


def migrate_scene_record(record: SceneRecord, base_is_fit: bool | None = None) -> bool:
    """Convert `record` from format 1 to format 2 in place, and return whether it gives a fit.

    An omitted optimizer means "gd" in format 1, and an omitted `standardize` means false. In
    format 2 both mean an automatic choice, so the format-1 values are made explicit.

    Parameters
    ----------
    record
        A validated record. Every format-1 record is also valid in format 2.
    base_is_fit
        Whether the scene that `record` is laid over is a fit, or None if it stands alone.
    """
    inherits_problem = base_is_fit is not None and not record.data
    is_fit = not record.function and (bool(base_is_fit) or not inherits_problem)
    if is_fit and not base_is_fit and record.standardize is UNSET:
        record.standardize = False
    if base_is_fit is None and record.optimizer is UNSET and record.runs is UNSET:
        record.optimizer = "gd"
    for run in record.runs or ():
        if run.optimizer is UNSET:
            run.optimizer = "gd"
    may_be_network = record.model.strip().casefold() == "network" if record.model else base_is_fit
    if may_be_network and record.view and (record.view.ranges or record.view.axes):
        record.view.plane = "slice"  # format 1 has no other plane for them to refer to
    if record.pinned:
        migrate_scene_record(record.pinned)
    return is_fit


def decode_scene(record: SceneRecord, base: Scene | None = None) -> Scene:
    """Return `base`, or the default scene, with the settings of `record` laid over it."""
    options = _get_set_fields(record, SceneRecord)
    if record.optimizer is None or isinstance(record.optimizer, str):
        options["optimizer"] = (options["optimizer"],)
    if record.runs:
        options["runs"] = tuple(map(_decode_run, record.runs))
    elif record.runs is not UNSET:
        raise InputError("“runs” must have at least one item.")
    if record.view:
        if not all(0 < high - low < math.inf for low, high in record.view.ranges or ()):
            raise InputError("Each of “ranges” must run from low to high.")
        view = View(**_get_set_fields(record.view, ViewRecord))
        is_network_panel = view.panel == "network"  # format 1 has the network among the panels
        options["view"] = replace(view, main="network", panel=None) if is_network_panel else view
    if record.pinned:
        if record.pinned.pinned:
            raise InputError("A pinned scene cannot have one pinned to it.")
        options["pinned"] = decode_scene(record.pinned).extract_run(0)
    if isinstance(record.data, TableRecord):
        sampling = {key: options[key] for key in ("seed", "rows", "data_noise") if key in options}
        options["data"] = _decode_data(record.data, Scene(**sampling))
        if isinstance(options["data"], Table):  # the rows in the file take precedence
            options |= {"rows": None, "data_noise": None}
    return (base or Scene()).with_options(**options)


def encode_scene(scene: Scene) -> dict[str, object]:
    """Return the stored keys of `scene` with every default resolved, so that it replays exactly.

    A table's columns are an iterator, since all its cells as Python objects may not fit in memory.
    """
    if not isinstance(scene.function, str | None):
        raise InputError("A Python function cannot be saved in a scene. Type it as a formula.")
    plan = make_plan(scene)
    record = make_scene_record(replace(plan.resolved, view=scene.view))
    document: dict[str, object] = msgspec.to_builtins(record)
    if scene.pinned:
        document["pinned"] = encode_scene(scene.pinned)
    if plan.table:
        document["data"] = encode_table(plan.table)
    return document


def make_scene_record(scene: Scene) -> SceneRecord:
    """Return the settings of `scene` as they are, without its data and its pinned scene."""
    omitted = ("function", "maximize", "data") if scene.is_fit else FIT_FIELDS
    record = _make_record(SceneRecord, scene, omitted)
    record.runs = tuple(map(_encode_run, scene.runs))
    record.view, record.pinned = _make_record(ViewRecord, scene.view), None
    return record


def encode_table(table: Table) -> dict[str, object]:
    """Return the stored keys of `table`, with its columns as an iterator."""
    columns = (msgspec.to_builtins(_encode_column(column)) for column in table.columns)
    return {"name": table.name, "columns": columns}


def _decode_run(record: RunRecord) -> RunSetup:
    settings = _get_set_fields(record, RunRecord)
    if path := record.path:
        if len(set(map(len, path.points))) != 1:
            raise InputError("The “points” of a path must be one or more rows of equal length.")
        name = path.name.encode(errors="replace").decode()
        settings["path"] = ImportedPath.from_points(name, np.array(path.points, dtype=float))
    return RunSetup(**settings)


def _encode_run(run: RunSetup) -> RunRecord:
    if run.path is None:
        return _make_record(RunRecord, run, ("path",))
    rows = run.path.points.tolist()
    rows[-1] = [value if math.isfinite(value) else str(value) for value in rows[-1]]
    return RunRecord(shown=run.shown, path=PathRecord(name=run.path.name, points=rows))


def _make_record(
    record_type: type[RecordT], source: Scene | RunSetup | View, omitted: Collection[str] = ()
) -> RecordT:
    names = (field.name for field in fields(source) if field.name not in omitted)
    return record_type(**{name: getattr(source, name) for name in names})


def _get_set_fields(record: Record, record_type: type[Record]) -> dict[str, Any]:
    """Return the fields of `record_type` that `record` sets, by attribute name."""
    values = {name: getattr(record, name) for name in record_type.__struct_fields__}
    return {name: _replace_surrogates(v) for name, v in values.items() if v is not UNSET}


def _replace_surrogates(value: object) -> object:
    """JSON can escape a lone surrogate, which can be neither printed nor encoded."""
    if isinstance(value, tuple):
        return tuple(map(_replace_surrogates, value))
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def _decode_data(record: TableRecord, scene: Scene) -> str | Table:
    """Return the table, or the name of the bundled set that it equals when `scene` samples it."""
    if not record.columns or not all(column.name.strip() for column in record.columns):
        raise InputError("The table needs one or more columns, each with a name.")
    row_count = max(len(column.values) for column in record.columns)
    check_shape(row_count, len(record.columns))
    if record.name in DATA_SETS:
        bundled_columns = load_data_set(
            record.name, scene.seed, scene.rows, scene.data_noise
        ).columns
        if list(map(_encode_column, bundled_columns)) == record.columns:
            return record.name
    return Table(record.name, tuple(map(_decode_column, record.columns)))


def _encode_column(column: Column) -> ColumnRecord:
    return ColumnRecord(name=column.name, values=column.get_cells(), error=column.error)


def _decode_column(record: ColumnRecord) -> Column:
    cell_types = set(map(type, record.values))
    if str not in cell_types:
        return Column(record.name, np.array(record.values, dtype=float), error=record.error)
    if float in cell_types:
        raise InputError(f"The column “{record.name}” must be all numbers or all text.")
    labels = tuple(sorted(map(str, set(record.values) - {None}), key=normalize_name))
    indexes: dict[object, int] = {label: index for index, label in enumerate(labels)}
    values = np.array([indexes.get(cell) for cell in record.values], dtype=float)
    return Column(record.name, values, labels, error=record.error)
