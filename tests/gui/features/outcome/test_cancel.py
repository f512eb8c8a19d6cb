import time

import numpy as np
import pytest
from PySide6.QtWidgets import QPushButton

from gdexplorer.gui.features.outcome.bar import OutcomeBar
from gdexplorer.problems.callables import CallableProblem
from gdexplorer.scene import stream
from gdexplorer.scene.scene import Scene


@pytest.fixture
def click_cancel(qtbot, user):
    def click():
        buttons = user.window.findChild(OutcomeBar).findChildren(QPushButton)
        (button,) = (each for each in buttons if each.text() == "Cancel")
        qtbot.waitUntil(button.isVisible, timeout=30_000)
        user.click("Cancel the run")
        assert button.isHidden()

    return click


def test_cancel_during_long_run_keeps_iterates_so_far(qtbot, user, click_cancel):
    def compute_slowly(x):
        time.sleep(0.002)
        return float(x[0])

    problem = CallableProblem(compute_slowly, lambda x: np.ones(1), (1,))
    scene = Scene(function=problem, start=(0.0,), iterations=10**6).with_every_run(step_size=0.5)
    user.session.load(scene, play=False)
    qtbot.waitUntil(lambda: user.session.is_current, timeout=30_000)
    click_cancel()
    run = user.session.run
    assert 0 < run.steps < 10**6 and run.points[-1] == -0.5 * run.steps
    assert user.find_widget("Outcome").text() == "Cancelled"
    assert user.session.scene == scene and user.find_widget("Run to the end")


def test_cancel_while_resolving_defaults_restores_previous_scene(monkeypatch, user, click_cancel):
    previous, make_plan = user.session.scene, stream.make_plan

    def make_plan_slowly(scene, token):
        token.wait(60 * (scene.function == "x^2"))
        return make_plan(scene, token=token)

    monkeypatch.setattr(stream, "make_plan", make_plan_slowly)
    user.session.load(Scene(function="x^2"))
    click_cancel()
    assert user.session.scene == previous
    assert user.find_widget("Outcome").text() not in ("Preparing", "Cancelled")
