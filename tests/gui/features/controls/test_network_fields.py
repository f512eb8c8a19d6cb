import numpy as np
import pytest

from gdexplorer.scene.scene import Scene


@pytest.fixture
def network(user):
    user.load_scene(Scene(data="spirals", model="network", rows=100))
    user.window.controls.more_button.click()
    return user


def get_fit(user):
    return user.session.progress.plan.problem.fit


def test_network_fields_change_one_setting_and_keep_automatic_others(network):
    config = network.session.progress.plan.configs[0]
    assert network.find_widget("Hidden layers").text() == "8, 8, 8"
    network.type_text("Hidden layers", "3 2")
    model = get_fit(network).model
    assert (model.hidden, model.activation.name) == ((3, 2), "silu")
    assert network.session.progress.plan.configs[0] == config

    network.select_option("Activation", "Formula…")
    network.type_text("Activation formula", "sin(z)")
    assert get_fit(network).model.activation.apply(np.ones(1)) == pytest.approx(np.sin(1))

    network.select_option("Initial weights", "All equal")
    network.type_text("Scale of the initial weights", "0.25")
    assert set(network.session.run.points[0]) == {0, 0.25}


def test_network_fields_too_many_layers_show_limit_beside_field(network):
    network.type_text("Hidden layers", "2," * 13)
    assert "limit of 12" in network.find_widget("Hidden layers message").text()
    assert get_fit(network).model.hidden == (8, 8, 8)


def test_choosing_optimizer_keeps_automatic_architecture(network):
    network.select_option("Optimizer", "Momentum")
    assert network.session.resolved_scene.runs[0].optimizer == "momentum"
    assert get_fit(network).model.hidden == (8, 8, 8)


def test_losses_panel_softmax_shows_log_odds_of_true_class(user):
    scene = Scene(data="iris", x=("petal_width",), y="species", iterations=0)
    user.load_scene(scene.with_view(panel="losses"))
    user.wait_until_idle()
    plot = user.find_widget("Losses plot")
    assert plot.residuals.values == pytest.approx(np.full(150, np.log(1 / 2)))
    assert plot.total.mean == pytest.approx(np.log(3))
