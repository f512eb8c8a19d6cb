"""Locations of the bundled resources and of the user's data directory."""

import os
from pathlib import Path

from gdexplorer.errors import InputError

_PACKAGE_DIRECTORY = Path(__file__).resolve().parent


def get_resource_path(*parts: str) -> Path:
    """Return the path of a resource: inside the package if installed, beside it in a checkout."""
    installed = _PACKAGE_DIRECTORY / "resources"
    return (installed if installed.is_dir() else _PACKAGE_DIRECTORY.parent / "resources").joinpath(
        *parts
    )


def get_user_directory(*parts: str, create: bool = False) -> Path:
    """Return a directory under the user's data directory, which GDEXPLORER_HOME overrides.

    Raises
    ------
    InputError
        If the directory cannot be determined or, with `create`, cannot be created.
    """
    from platformdirs import user_data_dir  # imported here to keep start-up fast

    try:
        home = os.environ.get("GDEXPLORER_HOME")
        root = Path(home).absolute() if home else Path(user_data_dir("gdexplorer", False))
        if not root.is_absolute():  # "~" is not expanded for a user with no home directory
            raise OSError("there is no home directory")
        directory = root.joinpath(*parts)
        if create:
            root.mkdir(0o700, parents=True, exist_ok=True)  # private: it holds users' tables
            directory.mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError, KeyError) as error:
        raise InputError(f"The data directory is unavailable: {error}.") from None
    return directory
