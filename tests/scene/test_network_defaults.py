"""The automatic architecture and training of networks."""

from pathlib import Path

import numpy as np
import pytest

import gdexplorer as gd
from gdexplorer.scene import edits
from gdexplorer.scene.file import load_scene, save_scene
from gdexplorer.scene.plan import make_plan
from gdexplorer.scene.scene import Scene

SPIRALS = Scene(data="spirals", model="network", holdout=0.25)


@pytest.mark.parametrize("data", ["spirals", "digits"])
def test_default_network_reaches_95_percent_on_held_out_rows_for_9_seeds_in_10(data):
    accuracies = []
    for seed in range(10):
        plan = make_plan(SPIRALS.with_options(data=data, seed=seed))
        fit, point = plan.problem, plan.execute()[0].trajectory.points[-1]
        accuracies.append(np.mean(fit.predict_classes(point, fit.held_out_x) == fit.held_out_y))
    assert sorted(accuracies)[1] >= 0.95


@pytest.mark.parametrize(
    "options",
    [{"iterations": 5}, {"step_size": 0.1}, {"optimizer": ["adam"]}, {"activation": "tanh"}],
    ids=str,
)
def test_default_network_with_any_setting_given_has_eight_tanh_units(options):
    resolved = make_plan(SPIRALS.with_options(**options)).resolved
    assert (resolved.hidden, resolved.activation) == ((8,), "tanh")


def test_default_network_choices_are_noted_and_survive_saving_and_edits(tmp_path):
    plan = make_plan(SPIRALS)
    assert any("8, 8, 8 silu" in note for note in plan.notes)
    save_scene(SPIRALS, tmp_path / "a.gdscene")
    kept = edits.keep_automatic_choices(SPIRALS, plan.resolved)
    for scene in (load_scene(tmp_path / "a.gdscene"), kept):
        other = make_plan(scene)
        assert other.configs == plan.configs
        assert other.starts[0].tolist() == plan.starts[0].tolist()


def test_default_network_large_table_uses_mini_batches():
    x = np.random.RandomState(0).standard_normal((12_000, 60))
    plan = make_plan(Scene(function=gd.Fit(x, x[:, 0] > 0, model="network")))
    assert plan.resolved.runs[0].batch_size == 64
    assert any("mini-batches of 64" in note for note in plan.notes)


def test_default_network_regression_adapts_step_size_to_target_units():
    x = np.linspace(-3, 3, 200)
    run = gd.gradient_descent(gd.Fit(x, 5e4 * np.sin(x), model="network"))
    assert run.loss < 0.02 * np.var(5e4 * np.sin(x))


def test_load_scene_format_2_network_fixture_has_its_layers_and_initialization():
    plan = make_plan(load_scene(Path(__file__).with_name("format-2-network.gdscene")))
    first, second, output = [0, 0.5] * 2, [0, 0.5, 0.5], [0, 0.5] * 3
    assert plan.starts[0].tolist() == first + second + output
    assert plan.problem.model.activation.apply(np.ones(1)) == pytest.approx(np.sin(1))
