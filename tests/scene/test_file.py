import json
import subprocess
import sys
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gdexplorer.cli.main import main
from gdexplorer.data.table import Column, Table
from gdexplorer.errors import InputError
from gdexplorer.scene import file
from gdexplorer.scene.file import load_scene, save_scene
from gdexplorer.scene.plan import make_plan
from gdexplorer.scene.scene import CONTROLS, LAYERS, MAIN_VIEWS, PANELS, RunSetup, Scene, View
from gdexplorer.scene.schema import RunRecord, SceneRecord, ViewRecord
from gdexplorer.scene.stream import stream_scene

# Every later version must load this file and give the same results. Never edit it.
FORMAT_1 = Path(__file__).with_name("format-1.gdscene")
FORMAT_1_DOCUMENT = json.loads(FORMAT_1.read_bytes())
DEEPLY_PINNED = '{"format": 2, "pinned": ' + '{"pinned": ' * 900 + "3" + "}" * 901
BOWL = Scene(function="x^2 + y^2")


@pytest.fixture(scope="module")
def scene_path(tmp_path_factory):
    return tmp_path_factory.mktemp("scenes") / "scene_path.gdscene"


def compute_reference_fit(start, step, momentum=0.0, decay=1.0, batch=None):
    """Return the final point of the format-1 fixture's fit, computed in NumPy."""
    dose, site, outcome, _ = (np.array(c["values"]) for c in FORMAT_1_DOCUMENT["data"]["columns"])
    used = np.flatnonzero([value is not None for value in dose])
    used = np.delete(used, np.random.RandomState([7, 3]).permutation(10)[:2])
    x = np.column_stack([dose[used].astype(float), site[used] == "south"])
    y, mean, std = outcome[used] == "cured", x.mean(0), x.std(0)
    z = np.column_stack([np.ones(8), (x - mean) / std])
    noise = 0.01 * np.random.RandomState([7, 1, 0]).standard_normal((12, 3))
    orders = np.random.RandomState([7, 2, 0]).random_sample((6, 8)).argsort()
    theta, velocity = np.array([start[0] + mean @ start[1:], *(std * start[1:])]), 0
    for k in range(12):
        rows = orders.reshape(12, batch)[k] if batch else np.arange(8)
        errors = 1 / (1 + np.exp(-z[rows] @ theta)) - y[rows]
        gradient = z[rows].T @ errors + 2 * 0.125 * theta * [0, 1, 1] + noise[k]
        velocity = momentum * velocity + gradient
        theta = theta - step * decay**k * velocity
    return [theta[0] - mean @ (theta[1:] / std), *(theta[1:] / std)]


def test_load_scene_format_1_fixture_matches_numpy():
    scene = load_scene(FORMAT_1)
    plain, momentum = make_plan(scene).execute()
    assert plain.path[-1] == pytest.approx(
        compute_reference_fit([0.5, -0.25, 1.0], 0.05), rel=1e-10
    )
    assert momentum.path[-1] == pytest.approx(
        compute_reference_fit([0, 0.1, -0.5], 0.02, 0.5, 0.9, 4), rel=1e-10
    )
    [pinned] = make_plan(scene.pinned).execute()
    assert pinned.path.ravel().tolist() == [5, 3, 2, 1.5, 1.25]  # half way to 1 each time
    assert (scene.hidden, scene.activation, scene.runs[1].shown) == ((3,), "relu", False)
    assert json.loads(json.dumps(vars(scene.view))) == vars(View()) | FORMAT_1_DOCUMENT["view"]
    assert scene.data.name == FORMAT_1_DOCUMENT["data"]["name"]
    for column, stored in zip(
        scene.data.columns, FORMAT_1_DOCUMENT["data"]["columns"], strict=True
    ):
        assert (column.name, column.get_cells()) == (stored["name"], stored["values"])
        assert column.error == stored.get("fault", "")


def test_schema_every_field_is_stored_and_documented():
    used = {
        *FORMAT_1_DOCUMENT,
        *FORMAT_1_DOCUMENT["pinned"],
        *FORMAT_1_DOCUMENT["view"],
        *FORMAT_1_DOCUMENT["runs"][0],
    }
    records = (SceneRecord, RunRecord, ViewRecord)
    stored_keys = {key for record in records for key in record.__struct_encode_fields__}
    assert used - {"format"} <= stored_keys
    for in_memory, record in zip((Scene, RunSetup, View), records, strict=True):
        assert {field.name for field in fields(in_memory)} <= set(record.__struct_fields__)
    manual = (Path(__file__).parents[2] / "docs" / "scenes.md").read_text(encoding="utf-8")
    assert [key for key in stored_keys if f"`{key}`" not in manual] == []


numbers = st.floats(-5, 5)
points = st.tuples(numbers, numbers)
names = st.text(min_size=1, max_size=8).filter(str.strip)
runs = st.builds(
    RunSetup,
    st.sampled_from(["gd", "adam:beta1=0.5", "v = 0.9v + g\nx = x - step*v"]),
    st.none() | st.floats(1e-9, 3),
    st.sampled_from(["constant", "cosine"]),
    shown=st.booleans(),
)
views = st.builds(
    View,
    ranges=st.none() | st.tuples(*[st.tuples(st.floats(-1e9, -1), st.floats(0, 1e9))] * 2),
    layers=st.lists(st.sampled_from(LAYERS), unique=True).map(tuple),
    plane=st.sampled_from([None, "slice", "principal"]),
    edges=st.sampled_from(["weights", "gradients"]),
    main=st.none() | st.sampled_from(MAIN_VIEWS),
    panel=st.none() | st.sampled_from(PANELS),
    derivatives=st.booleans(),
    row=st.integers(0, 10**6),
    predict=st.booleans(),
    hidden_controls=st.lists(st.sampled_from(CONTROLS), unique=True).map(tuple),
    selected=st.integers(0, 2),
)


@st.composite
def tables(draw):
    x, y, label = draw(st.lists(names, min_size=3, max_size=3, unique_by=str.casefold))
    values = [draw(st.lists(numbers, min_size=3, max_size=3)) for _ in "xy"]
    columns = (
        Column(x, np.array([*values[0], 6.5, 7, np.nan])),
        Column(y, np.array([*values[1], 6.5, 8.25, 1])),
        Column(label, np.array([0, 0, np.nan, 0, 0, 0]), (draw(names),)),
    )
    return {"data": Table(draw(names), columns), "x": (x,), "y": y}


@st.composite
def scenes(draw, allows_pinned=True):
    problem_settings = draw(
        tables()
        | st.fixed_dictionaries({"data": st.sampled_from(["iris", "noisy-line", "moons"])})
        | st.just({"data": "xor", "model": "network", "hidden": 2})
        | st.fixed_dictionaries(
            {
                "function": st.sampled_from(["himmelblau", "x² − sin(θ)"]),
                "maximize": st.none() | st.booleans(),
                "start": st.none() | points,
            }
        )
    )
    scene = Scene(
        **problem_settings,
        iterations=draw(st.integers(0, 25)),
        tolerance=draw(st.floats(0, 1e-3)),
        noise=draw(st.sampled_from([0, 0.1])),
        seed=draw(st.integers(0, 2**32 - 1)),
        runs=tuple(draw(st.lists(runs, min_size=1, max_size=3))),
        view=draw(views),
        pinned=draw(scenes(False)).extract_run(0)
        if allows_pinned and draw(st.booleans())
        else None,
    )
    if not scene.is_fit:
        return scene.with_run(0, start=draw(st.none() | points))
    scene = scene.with_run(0, batch_size=draw(st.none() | st.integers(1, 3)))
    fractions = st.floats(0, 0.3)
    switches = {key: draw(st.booleans()) for key in ("sum", "standardize")}
    return replace(scene, l2=draw(fractions), holdout=draw(fractions), **switches)


def run_scene(scene):
    return [(run.path.tobytes(), run.losses.tobytes()) for run in make_plan(scene).execute()]


@settings(max_examples=30)
@given(scenes())
def test_save_scene_random_scene_round_trips_exactly(scene_path, scene):
    save_scene(scene, scene_path)
    written, opened = scene_path.read_bytes(), load_scene(scene_path)
    assert opened.view == scene.view
    assert [run.shown for run in opened.runs] == [run.shown for run in scene.runs]
    assert run_scene(opened) == run_scene(scene)
    assert scene.pinned is None or run_scene(opened.pinned) == run_scene(scene.pinned)
    save_scene(opened, scene_path)
    assert scene_path.read_bytes() == written


def iterate_key_paths(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(len(value), 3)):
            yield from iterate_key_paths(value[key], (*path, key))


invalid_values = st.recursive(
    st.sampled_from([None, True, -1, 0, 10**400, 1e308, "", "\ud800", "\0", "../x", "iris"])
    | st.floats()
    | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from([*FORMAT_1_DOCUMENT]), inner)
    ),
    max_leaves=4,
)


def assert_loads_or_raises_input_error(path):
    before = path.read_bytes()
    try:
        stream_scene(load_scene(path))
    except InputError as error:
        assert 10 < len(str(error)) < 1000
    assert path.read_bytes() == before


@settings(max_examples=400)
@given(st.sampled_from(list(iterate_key_paths(FORMAT_1_DOCUMENT))[1:]), invalid_values)
def test_load_scene_invalid_value_loads_or_raises_input_error(scene_path, key_path, value):
    saved = container = json.loads(FORMAT_1.read_bytes())
    for key in key_path[:-1]:
        container = container[key]
    container[key_path[-1]] = value
    scene_path.write_text(json.dumps(saved))
    assert_loads_or_raises_input_error(scene_path)


@settings(max_examples=150)
@given(st.integers(0, 1800), st.integers(0, 40), st.binary(max_size=4))
def test_load_scene_corrupt_bytes_loads_or_raises_input_error(
    scene_path, at, deleted_count, inserted
):
    whole = FORMAT_1.read_bytes()
    scene_path.write_bytes(whole[:at] + inserted + whole[at + deleted_count :])
    assert_loads_or_raises_input_error(scene_path)


@pytest.mark.parametrize(
    "text",
    ["", "[" * 100_000, '{"format": ' + "9" * 9000 + "}", "null", DEEPLY_PINNED],
    ids=["empty", "deep-list", "huge-version", "null", "deep-pins"],
)
def test_load_scene_pathological_json_is_rejected(scene_path, text):
    scene_path.write_text(text)
    with pytest.raises(InputError, match="damaged"):
        load_scene(scene_path)


@pytest.mark.parametrize("name", ["data.csv", "data.json", "data"])
def test_save_scene_over_other_file_is_rejected(tmp_path, capsys, name):
    table = tmp_path / "table.csv"
    for path in (table, tmp_path / name):
        path.write_text("a,b\n1,2\n2,5\n3,7\n")
    with pytest.raises(SystemExit, match="2"):
        main(["run", str(table), "--iterations", "1", "--save", str(tmp_path / name)])
    assert "is not a scene" in capsys.readouterr().err
    assert (tmp_path / name).read_text() == table.read_text()
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a", "a.gdlesson", "A.GDSCENE"])
@pytest.mark.parametrize(
    "problem_settings", [["--function", "x^2"], ["--data", "iris"]], ids=["function", "fit"]
)
def test_save_scene_any_suffix_loads_and_saves_again(tmp_path, capsys, name, problem_settings):
    path, printed = str(tmp_path / name), []
    for source in ([*problem_settings, "--iterations", "3"], [path]):
        with pytest.raises(SystemExit, match="0"):
            main(["run", *source, "--json", "--save", path])
        printed.append(json.loads(capsys.readouterr().out))
    assert printed[0] | {"notes": []} == printed[1]  # a saved scene leaves nothing to choose


def test_save_scene_past_size_limit_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(file, "MAX_FILE_BYTES", 100)
    with pytest.raises(InputError, match="limit"):
        save_scene(BOWL, tmp_path / "large.gdscene")
    assert list(tmp_path.iterdir()) == []


BLOCKED_SAVE_SCRIPT = """
import sys
from gdexplorer.scene import file
from gdexplorer.scene.scene import Scene

def write_then_block(document):
    yield " " * 100_000
    print(flush=True)
    input()

file._iterate_json_chunks = write_then_block
file.save_scene(Scene(function="x^4"), sys.argv[1])
"""


def test_save_scene_killed_midway_keeps_earlier_file(tmp_path):
    path = tmp_path / "mine.gdscene"
    save_scene(BOWL, path)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", BLOCKED_SAVE_SCRIPT, path], **pipes) as process:
        assert process.stdout.readline()
        process.kill()
    assert load_scene(path).function == "x^2 + y^2"
    save_scene(Scene(function="x^6"), path)
    assert load_scene(path).function == "x^6"


def load_document(path, **document):
    path.write_text(json.dumps(document))
    return load_scene(path)


def test_load_scene_format_2_fixture_matches_closed_form():
    scene = load_scene(FORMAT_1.with_name("format-2.gdscene"))
    assert scene.standardize is scene.runs[0].optimizer is scene.pinned.runs[0].optimizer is None
    design, y, theta = np.array([[1, 1], [1, 2], [1, 3]]), np.array([2, 3, 7]), np.zeros(2)
    for _ in range(3):
        theta = theta - 0.0625 * 2 / 3 * design.T @ (design @ theta - y)
    assert make_plan(scene).execute()[0].x == pytest.approx(theta)
    assert make_plan(scene.pinned).execute()[0].path.ravel().tolist() == [8, 4, 2]


def test_load_scene_format_2_derived_features_recover_sine():
    plan = make_plan(load_scene(FORMAT_1.with_name("format-2-features.gdscene")))
    assert plan.table.row_count == 12
    expected = {"intercept": 0, "x": 0, "x^2": 0, "sin(x)": 1}
    assert plan.execute()[0].coefficients == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(
    "settings",
    [{}, {"data": "penguins"}, {"runs": [{}, {"shown": False}]}],
    ids=["empty", "data", "runs"],
)
def test_load_scene_format_1_omitted_keys_mean_plain_unscaled_descent(scene_path, settings):
    scene = load_document(scene_path, format=1, pinned=settings, **settings)
    for each in (scene, scene.pinned):
        assert each.standardize is False
        assert {run.optimizer for run in each.runs} == {"gd"}
    assert load_document(scene_path, format=2) == Scene()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"iteration": 5}, "Did you mean “iterations”"),
        ({"sum": 1}, "“sum” must be true or false"),
        ({"noise": "much"}, "“noise” must be a number"),
        ({"start": [1, "a"]}, "“start” must be a number"),
        ({"start": [float("inf")]}, "“start” must be finite"),
        ({"start": []}, "“start” must have 1 to 100,000 items"),
        ({"runs": []}, "“runs” must have at least one"),
        ({"runs": [{}, {"shown": 0}]}, "Run 2: “shown” must be true or false"),
        ({"view": {"layers": ["basin"]}}, "Did you mean “basins”"),
        ({"view": {"selected": -1}}, "“selected” must count from 0"),
        ({"view": {"ranges": [[1, 0]]}}, "from low to high"),
        ({"data": {"name": "t"}}, "In the table, “columns” is missing"),
        ({"pinned": {"pinned": {}}}, "cannot have one pinned"),
    ],
    ids=str,
)
def test_load_scene_invalid_setting_names_the_key(scene_path, settings, message):
    with pytest.raises(InputError, match=message):
        load_document(scene_path, format=2, **settings)


INVALID_COLUMNS = {
    "null": None,
    "none": [],
    "number": [3],
    "text-for-list": [{"name": "a", "values": "12"}],
    "mixed": [{"name": "a", "values": [1, "b"]}],
    "nested": [{"name": "a", "values": [[1]]}],
    "boolean": [{"name": "a", "values": [True]}],
    "huge": [{"name": "a", "values": [10**400]}],
    "infinite": [{"name": "a", "values": [float("inf")]}],
    "same-name": [{"name": "a", "values": [1]}, {"name": "a", "values": [1]}],
    "ragged": [{"name": "a", "values": [1]}, {"name": "b", "values": []}],
    "too-long": [{"name": "a", "values": [0] * 2_000_001}],
}


@pytest.mark.parametrize("name", INVALID_COLUMNS)
def test_load_scene_invalid_table_is_rejected(scene_path, name):
    with pytest.raises(InputError, match="damaged"):
        load_document(scene_path, format=2, data={"name": "t", "columns": INVALID_COLUMNS[name]})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.gdscene", '{"format": 99, "function": "x^4"}'),
        ("a.gdscene", '{"future": true, "format": 99}'),
        ("a.txt", '{"format": 99, "function": "x^4"}'),
    ],
    ids=["version-first", "version-last", "other-suffix"],
)
def test_save_scene_over_newer_format_is_rejected(tmp_path, capsys, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(SystemExit, match="2"):
        main(["run", "--function", "x^2", "--save", str(tmp_path / name)])
    assert "newer version" in capsys.readouterr().err
    assert (tmp_path / name).read_text() == text


def test_load_scene_format_2_constraints_survive_saving(tmp_path):
    scene = load_scene(FORMAT_1.with_name("format-2-constraints.gdscene"))
    save_scene(scene, tmp_path / "copy.gdscene")
    for each in (scene, load_scene(tmp_path / "copy.gdscene")):
        assert (each.l1, each.clip_norm, each.early_stopping) == (0.01, 5, 50)
        assert each.bounds == ((None, None), (0, 0.25))
        assert make_plan(each).execute()[0].x[1] == 0.25  # the unbounded slope is 0.42


def test_load_scene_format_2_graph_view_keeps_its_settings():
    scene = load_scene(FORMAT_1.with_name("format-2-graph.gdscene"))
    assert scene.view == View(main="graph", derivatives=True, row=149, predict=True)
