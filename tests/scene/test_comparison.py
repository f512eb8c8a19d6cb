"""Tests of pinned and imported runs together with the settings of a fit."""

from dataclasses import replace

import numpy as np
import pytest

from gdexplorer.engine.imported_path import ImportedPath
from gdexplorer.errors import InputError
from gdexplorer.export.script import write_script
from gdexplorer.scene.comparison import add_imported_path, add_run, describe_pinned
from gdexplorer.scene.plan import make_plan
from gdexplorer.scene.scene import Scene

BOWL = Scene("x^2 + y^2", iterations=3).with_every_run(step_size=0.1)
NETWORK = Scene(data="xor", model="network", iterations=3).with_every_run(step_size=0.1)


@pytest.mark.parametrize(
    ("scene", "changes", "expected"),
    [
        (NETWORK, {"hidden": (3, 2)}, "hidden 3, 2"),
        (BOWL, {"bounds": "-1:1,0:"}, "bounds -1:1, 0:"),
    ],
)
def test_describe_pinned_numeric_tuple_is_written_as_typed(scene, changes, expected):
    assert expected in describe_pinned(
        make_plan(replace(scene, **changes)), make_plan(scene).resolved
    )


def test_write_script_imported_path_raises_input_error(tmp_path):
    scene = add_imported_path(BOWL, ImportedPath.from_points("mine", np.eye(2)))
    with pytest.raises(InputError, match="“mine” is an imported path"):
        write_script(tmp_path / "run.py", make_plan(scene), 1)


def test_make_plan_l1_with_no_proximal_form_raises_input_error():
    scene = add_run(Scene(data="iris", l1=0.1), "newton").with_every_run(step_size=0.1)
    with pytest.raises(InputError, match="no proximal form"):
        make_plan(scene)


def test_with_run_imported_path_discards_settings():
    scene = add_imported_path(BOWL, ImportedPath.from_points("mine", np.eye(2)))
    assert scene.with_run(1, schedule="constant:gamma=1", optimizer="unknown") == scene
