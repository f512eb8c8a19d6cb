"""Tests of a table of iterates as a run in the window."""

from pathlib import Path

import numpy as np
import pytest
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFileDialog

from gdexplorer.engine.imported_path import ImportedPath
from gdexplorer.errors import InputError
from gdexplorer.scene.file import load_scene, parse_scene_settings, save_scene
from gdexplorer.scene.plan import make_plan
from gdexplorer.scene.scene import LAYERS, MAIN_VIEWS, PANELS, RunSetup, Scene

BOWL = Scene(function="x^2 + y^2", start=(2.0, 1.0), iterations=10).with_every_run(step_size=0.1)
POINTS = np.outer(0.5 ** np.arange(40), [3, -1])


def test_imported_table_joins_race_and_is_saved(user, tmp_path, monkeypatch):
    rows = np.column_stack([np.arange(40), POINTS[:, ::-1]])
    np.savetxt(tmp_path / "mine.csv", rows, delimiter=",", header="step,y,x", comments="")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(tmp_path / "mine.csv"), ""))
    user.load_scene(BOWL)
    actions = user.window.findChildren(QAction)
    next(action for action in actions if action.text().startswith("Import a table of")).trigger()
    user.wait_until_idle()
    assert user.session.progress.plan.labels == ["gd", "mine"]
    assert user.session.run.losses == pytest.approx(10 * 0.25 ** np.arange(40))
    assert user.find_widget("Explanation").text().startswith("mine: It reached a minimum")
    assert not user.window.controls.step_size.isEnabled()
    save_scene(user.session.scene, tmp_path / "race.gdscene")
    assert (load_scene(tmp_path / "race.gdscene").runs[1].path.points == POINTS).all()


@pytest.mark.parametrize("problem", [{"function": "x^2 + y^2"}, {"data": "iris"}])
def test_every_view_accepts_selected_imported_path(user, problem):
    run = RunSetup(path=ImportedPath.from_points("mine", POINTS))
    user.load_scene(Scene(runs=(run,), **problem).with_view(derivatives=True))
    user.click("More")
    changes = [{"panel": name} for name in PANELS] + [{"layers": (name,)} for name in LAYERS]
    for change in changes + [{"main": name} for name in MAIN_VIEWS]:
        user.session.set_view(**change)
        user.wait_until_idle()
    assert (user.session.run.path == POINTS).all()


def test_format_2_scene_with_path_opens():
    scene = load_scene(Path(__file__).parents[3] / "scene" / "format-2-path.gdscene")
    assert scene.view.sweep_axis == "momentum"
    assert make_plan(scene).execute()[1].losses.tolist() == [10, 2.5, np.inf]


def test_path_that_overflows_is_saved_and_diverged(tmp_path):
    points = np.array([[1.0], [-1e50], [1e100], [-1e150], [np.inf], [np.nan]])
    scene = Scene(function="x^2", runs=(RunSetup(path=ImportedPath.from_points("p", points)),))
    save_scene(scene, tmp_path / "a.gdscene")
    loaded = load_scene(tmp_path / "a.gdscene")
    assert loaded.runs == scene.runs
    assert make_plan(loaded).execute()[0].outcome == "diverged"


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ([], "equal length"),
        ([[1, 2], [3]], "equal length"),
        ([["nan", 1]], "finite"),
        ([[1]], "not 1"),
    ],
)
def test_invalid_stored_path_is_rejected(points, message):
    with pytest.raises(InputError, match=message):
        make_plan(parse_scene_settings({"runs": [{"path": {"name": "p", "points": points}}]}, BOWL))
