import numpy as np

from gdexplorer.scene.scene import Scene

BOWL = Scene(function="(x-3)^2 + (y-2)^2 + xy", start=(-4.0, 0.0), iterations=200)


def open_more(user, scene):
    user.load_scene(scene)
    user.click("More")


def test_bounds_field_projects_the_start_and_names_the_active_bounds(user):
    open_more(user, BOWL)
    user.type_text("Bounds", "-1:1, -1:1")
    np.testing.assert_array_equal(user.session.run.path[[0, -1]], [[-1, 0], [1, 1]])
    assert "x ≤ 1 and y ≤ 1 are active" in user.find_widget("Explanation").text()
    user.type_text("Bounds", "")
    np.testing.assert_allclose(user.session.run.path[-1], [8 / 3, 2 / 3], rtol=1e-4)


def test_clip_norm_field_limits_the_step(user):
    open_more(user, BOWL.with_every_run(step_size=0.1))
    user.type_text("Clip norm", "2")
    assert np.isclose(np.linalg.norm(np.diff(user.session.run.path[:2], axis=0)), 0.2)


def test_l1_field_large_strength_zeroes_the_weight(user):
    open_more(user, Scene(data="iris"))
    user.type_text("L1", "100")
    assert user.session.run.path[-1, 1] == 0


def test_early_stopping_field_is_cleared_with_the_holdout(user):
    open_more(user, Scene(data="sine", rows=20, degree=9, holdout=0.5))
    user.type_text("Early stopping", "20")
    assert user.session.run.discarded_steps == 20
    user.type_text("Share held out", "")
    assert user.session.scene.early_stopping is None
