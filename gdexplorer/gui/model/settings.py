"""The schema of settings.json, and functions that read and update it without ever raising."""

import json
import threading
from contextlib import suppress
from typing import Annotated

import msgspec

from gdexplorer.atomic_file import write_atomically
from gdexplorer.errors import InputError
from gdexplorer.paths import get_user_directory

_FILE_NAME = "settings.json"
_MAX_BYTES = 10**6
_update_lock = threading.Lock()


class LessonProgress(msgspec.Struct, frozen=True):
    """The last page viewed of a lesson, from 0, and whether its challenge was solved."""

    page: Annotated[int, msgspec.Meta(ge=0)] = 0
    is_solved: bool = False


class Settings(msgspec.Struct, frozen=True):
    """What persists between launches. The field names are the stored keys.

    Attributes
    ----------
    recent
        The paths of recently used files, newest first.
    lessons
        The progress of each lesson, by file name.
    """

    theme: str = "system"
    recent: tuple[Annotated[str, msgspec.Meta(pattern=r"\A[^\0]*\Z")], ...] = ()
    lessons: dict[str, LessonProgress] = msgspec.field(default_factory=dict)


def load_settings() -> Settings:
    """Read the settings. An invalid value or item is ignored, and the others are kept."""
    document = {}
    for key, value in _read_document().items():
        if isinstance(value, list):
            value = [item for item in value if _is_valid(key, [item])]
        elif isinstance(value, dict):
            value = {name: item for name, item in value.items() if _is_valid(key, {name: item})}
        if _is_valid(key, value):
            document[key] = value
    return msgspec.convert(document, Settings)


def update_settings(**changes: object) -> None:
    """Store `changes`, which are fields of `Settings`. Any thread may call this.

    The file is reread first, which keeps the changes of other instances and the keys of newer
    versions.
    """
    with (
        _update_lock,
        suppress(InputError),
        write_atomically(get_user_directory(create=True) / _FILE_NAME) as temporary_path,
    ):
        document = _read_document() | msgspec.to_builtins(changes)
        # Unlike msgspec's encoder, this one accepts the surrogates of an undecodable file name.
        temporary_path.write_text(json.dumps(document, indent=2), encoding="ascii")


def _is_valid(key: str, value: object) -> bool:
    try:
        msgspec.convert({key: value}, Settings)
    except (msgspec.ValidationError, UnicodeError):
        return False
    return True


def _read_document() -> dict[str, object]:
    try:
        with (get_user_directory() / _FILE_NAME).open("rb") as file:
            document = json.loads(file.read(_MAX_BYTES))
    except (OSError, ValueError, RecursionError):
        return {}
    return document if isinstance(document, dict) else {}
