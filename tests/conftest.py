import os
import uuid

import pytest
from hypothesis import settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def app_home(tmp_path_factory, monkeypatch):
    """Give each test its own application data directory."""
    directory = tmp_path_factory.getbasetemp() / "homes" / uuid.uuid4().hex
    monkeypatch.setenv("GDEXPLORER_HOME", str(directory))
    return directory


@pytest.fixture(scope="session")
def qapp_cls():
    """Make pytest-qt create the app's own class, whichever test needs an application first."""
    from gdexplorer.gui.app.application import Application  # slow, and most tests need no window

    return Application
