import pytest
from PySide6.QtCore import Qt

from gdexplorer.gui.app import window as window_module
from gdexplorer.gui.app.features import FEATURES, get_views
from gdexplorer.gui.services import Area, Feature, Menu, ViewSpec
from gdexplorer.gui.widgets.session_view import SessionView
from gdexplorer.scene.scene import MAIN_VIEWS, PANELS, Scene


class IndexView(SessionView):
    def show_index(self):
        self.setAccessibleName(f"Index {self.session.playhead.index}")


@pytest.fixture
def added_feature(monkeypatch):
    """Add a feature with a main view for networks, and a command."""

    def is_network(scene):
        return scene.model == "network"

    def install(services):
        services.commands.add(Menu.PLAY, "Third", lambda: services.session.playhead.seek(3), "F8")

    spec = ViewSpec("index", "Index", Area.MAIN, lambda: IndexView, 1, is_network, is_network)
    monkeypatch.setattr(window_module, "FEATURES", (*FEATURES, Feature((spec,), install)))
    monkeypatch.setattr(window_module, "get_views", lambda: get_views() | {spec.key: spec})


def test_feature_with_main_view_and_command_needs_only_registration(added_feature, user):
    workspace = user.window.services.workspace
    assert "index" not in workspace.get_visible_views()
    user.load_scene(Scene(data="xor", model="network", iterations=20))
    user.press_key(Qt.Key.Key_F8)
    assert workspace.get_visible_views()["index"] is user.find_widget("Index 3")
    bar = user.find_widget("Main views")
    user.qtbot.mouseClick(bar, Qt.MouseButton.LeftButton, pos=bar.tabRect(0).center())
    assert set(workspace.get_visible_views()) == {"landscape", "history", "data"}


def test_get_visible_views_omits_hidden_areas(user):
    workspace = user.window.services.workspace
    workspace.set_visible_areas([Area.HISTORY, Area.OUTCOME])
    assert workspace.get_visible_views() == {"history": user.window.history}


def test_view_keys_match_those_that_scenes_store():
    assert {key for key, spec in get_views().items() if spec.area is Area.PANEL} == set(PANELS)
    assert {key for key, spec in get_views().items() if spec.area is Area.MAIN} == set(MAIN_VIEWS)
