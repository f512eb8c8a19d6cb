"""Opening, saving and recovering scenes, and importing tables."""

from pathlib import Path

from PySide6.QtCore import QObject

from gdexplorer.gui.features.files.feature import FilesFeature
from gdexplorer.gui.services import Feature

FEATURE = Feature(install=FilesFeature)


def get_files_feature(window: QObject) -> FilesFeature:
    """Return the files feature that is installed in `window`."""
    files = window.findChild(FilesFeature)
    assert files
    return files


def open_path(window: QObject, path: str | Path) -> None:
    """Open a scene, a table or a lesson in `window`, or tell the user why that failed."""
    get_files_feature(window).opener.open_path(Path(path))
