"""Validation of an export's output path, which runs before any slow work."""

import os
from collections.abc import Sequence
from pathlib import Path

from gdexplorer.errors import InputError

TEXT_SUFFIXES = (".csv", ".py")
FIGURE_SUFFIXES = (".png", ".svg", ".pdf")
ANIMATION_SUFFIXES = (".gif", ".webp")
SUFFIXES = (*TEXT_SUFFIXES, *FIGURE_SUFFIXES, *ANIMATION_SUFFIXES)


def check_output_path(path: Path, input_paths: Sequence[str] = ()) -> None:
    """Raise `InputError` for an unknown suffix, a missing directory, or one of `input_paths`."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(
            f"Cannot tell which format to write to “{path}”. End its name with one of "
            f"{', '.join(SUFFIXES)}."
        )
    try:
        if not path.parent.is_dir():
            raise InputError(f"There is no directory “{path.parent}”. Create it first.")
        if path.is_dir():
            raise InputError(f"“{path}” is a directory. Name a file in it.")
        if path.exists() and any(Path(f).exists() and path.samefile(f) for f in input_paths):
            raise _make_overwrite_error(path)
    except OSError as error:
        raise InputError(f"Could not write “{path}”: {error.strerror}.") from None


def check_not_source_table(path: Path, table_name: str) -> None:
    """Raise `InputError` if `path` exists and has the table's file name.

    A table in the window or in a saved scene records only its file's name, not its directory.
    """
    names = path.name.casefold(), Path(os.path.realpath(path)).name.casefold()
    if table_name.casefold() in names and path.exists():
        raise _make_overwrite_error(path)


def _make_overwrite_error(path: Path) -> InputError:
    return InputError(
        f"The data was read from “{path.name}”, and exporting would replace it. "
        "Choose another name."
    )
