"""`RecentFiles`, the list behind File > Open recent."""

from pathlib import Path

from gdexplorer.gui.model.settings import load_settings, update_settings

_MAX_FILES = 10


class RecentFiles:
    """Recently opened or saved paths. They are held in memory if the settings are not writable."""

    def __init__(self) -> None:
        self._unstored_paths: list[Path] = []

    @property
    def paths(self) -> list[Path]:
        """The paths, newest first."""
        stored_paths = map(Path, load_settings().recent)
        return list(dict.fromkeys([*self._unstored_paths, *stored_paths]))[:_MAX_FILES]

    @property
    def directory(self) -> Path:
        """The directory in which a file dialog starts."""
        return next((path.parent for path in self.paths), Path())

    def add(self, path: Path) -> None:
        """Move `path` to the front of the list."""
        paths = list(dict.fromkeys([path, *self.paths]))[:_MAX_FILES]
        names = tuple(map(str, paths))
        update_settings(recent=names)
        self._unstored_paths = [] if load_settings().recent == names else paths

    def clear(self) -> None:
        """Empty the list."""
        self._unstored_paths = []
        update_settings(recent=())
