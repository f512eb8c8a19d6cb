"""The recovery directory: autosaves of running instances, and an archive of unsaved work.

Each instance holds a lock file while it runs, so an autosave with a free lock is left by a crash.
"""

import re
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QLockFile

from gdexplorer.atomic_file import write_atomically
from gdexplorer.errors import InputError
from gdexplorer.gui.model.documents import DocumentState, has_same_content
from gdexplorer.paths import get_user_directory
from gdexplorer.scene.scene import Scene

AUTOSAVE_DIRECTORY, ARCHIVE_DIRECTORY = "running", "kept"
# The limits apply to each kind of scene, so that small edits never evict a user's table.
MAX_ARCHIVED_FILES = 12
_MAX_ARCHIVED_BYTES = 10**9
_TEMPORARY_FILE_TIMEOUT_SECONDS = 3600
_FILE_NAME = re.compile(
    r"(?P<owner_id>[0-9a-f]{12})-(?P<kind>table|scene|lesson)-(?P<title>.*)\.gd(?:scene|lesson)"
)


@dataclass(frozen=True)
class RecoveryFile:
    """A recoverable file. `kind` is "lesson", "scene", or "table" for a scene with a table."""

    path: Path
    modification_time: float
    byte_count: int
    owner_id: str
    kind: str
    title: str


def list_recovery_files(directory_name: str = ARCHIVE_DIRECTORY) -> list[RecoveryFile]:
    """List the files in a recovery directory, newest first, without reading them."""
    files = []
    for path in _find_paths(directory_name, "*.gd*"):
        with suppress(OSError):  # another instance may have just deleted it
            if match := _FILE_NAME.fullmatch(path.name):
                status = path.stat()
                files.append(RecoveryFile(path, status.st_mtime, status.st_size, *match.groups()))
    return sorted(files, key=lambda file: file.modification_time, reverse=True)


def recover_orphaned_files() -> list[RecoveryFile]:
    """Move the autosaves of crashed instances to the archive, and list them, newest first."""
    recovered_paths = set()
    for file in list_recovery_files(AUTOSAVE_DIRECTORY):
        lock = _create_lock(file.path.parent, file.owner_id)
        if lock.tryLock(0):
            with suppress(OSError, InputError):
                archive = _create_directory(ARCHIVE_DIRECTORY)
                recovered_paths.add(file.path.replace(archive / file.path.name))
            lock.unlock()
    for path in _find_paths(AUTOSAVE_DIRECTORY, "*.lock"):
        if (lock := _create_lock(path.parent, path.stem)).tryLock(0):
            lock.unlock()  # deletes the stale lock file
    _prune_files()
    return [file for file in list_recovery_files() if file.path in recovered_paths]


class RecoveryStore:
    """One autosave in the recovery directory, and access to its archive.

    Only one thread at a time may use it. Its methods raise `InputError` if a write fails.
    """

    def __init__(self) -> None:
        self._owner_id = _generate_id()
        self._lock: QLockFile | None = None
        self._autosave_path: Path | None = None
        self._autosaved_scene: Scene | None = None

    def write_autosave(self, state: DocumentState) -> None:
        """Replace this instance's autosave with `state`."""
        if has_same_content(state.scene, self._autosaved_scene):
            return
        path = self._lock_directory() / _format_file_name(self._owner_id, state)
        _write_scene(state.scene, path)
        self._replace_autosave(path, state.scene)

    def write_lesson_autosave(self, title: str, source: str) -> None:
        """Replace this store's autosave with the TOML text of a lesson."""
        path = self._lock_directory() / f"{self._owner_id}-lesson-{_sanitize_title(title)}.gdlesson"
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(source, encoding="utf-8", newline="")
        self._replace_autosave(path, None)

    def archive(self, state: DocumentState) -> None:
        """Add `state` to the archive that File > Recover lists."""
        path = _create_directory(ARCHIVE_DIRECTORY) / _format_file_name(_generate_id(), state)
        if self._autosave_path and has_same_content(state.scene, self._autosaved_scene):
            with suppress(OSError):  # a rename is instant and needs no disk space
                self._autosave_path.replace(path).touch()
                self._autosave_path = self._autosaved_scene = None
        if not path.exists():
            _write_scene(state.scene, path)
        _prune_files()

    def delete_autosave(self) -> None:
        """Delete this instance's autosave, if it has one."""
        if self._autosave_path:
            with suppress(OSError):
                self._autosave_path.unlink()
        self._autosave_path = self._autosaved_scene = None

    def close(self) -> None:
        """Delete the autosave and release the lock."""
        self.delete_autosave()
        if self._lock:
            self._lock.unlock()
        self._lock = None

    def _lock_directory(self) -> Path:
        directory = _create_directory(AUTOSAVE_DIRECTORY)
        if self._lock is None:
            lock = _create_lock(directory, self._owner_id)
            if not lock.tryLock(0):
                raise InputError(f"The recovery directory “{directory}” is not writable.")
            self._lock = lock
        return directory

    def _replace_autosave(self, path: Path, scene: Scene | None) -> None:
        if path != self._autosave_path:
            self.delete_autosave()
        self._autosave_path, self._autosaved_scene = path, scene


def _write_scene(scene: Scene, path: Path) -> None:
    from gdexplorer.scene.file import save_scene  # imported here to keep start-up fast

    save_scene(scene.with_view(ranges=None), path)


def _prune_files() -> None:
    """Delete the oldest archived files past the limits, and abandoned temporary files."""
    files = list_recovery_files()
    for kind in ("table", "scene", "lesson"):
        byte_count = 0
        for index, file in enumerate(file for file in files if file.kind == kind):
            byte_count += file.byte_count
            if index >= MAX_ARCHIVED_FILES or byte_count > _MAX_ARCHIVED_BYTES:
                with suppress(OSError):
                    file.path.unlink()
    for directory_name in (AUTOSAVE_DIRECTORY, ARCHIVE_DIRECTORY):
        for path in _find_paths(directory_name, ".*.part.*"):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _TEMPORARY_FILE_TIMEOUT_SECONDS:
                    path.unlink()


def _create_directory(name: str) -> Path:
    return get_user_directory("recovery", name, create=True)


def _find_paths(directory_name: str, pattern: str) -> list[Path]:
    try:
        return list(get_user_directory("recovery", directory_name).glob(pattern))
    except (OSError, InputError):
        return []


def _create_lock(directory: Path, owner_id: str) -> QLockFile:
    lock = QLockFile(str(directory / f"{owner_id}.lock"))
    lock.setStaleLockTime(0)  # stale only once its process has exited, regardless of age
    return lock


def _format_file_name(owner_id: str, state: DocumentState) -> str:
    title = _sanitize_title(state.title.removesuffix(".gdscene"))
    return f"{owner_id}-{'table' if state.table else 'scene'}-{title}.gdscene"


def _sanitize_title(title: str) -> str:
    return re.sub(r"[^\w .,()^+=-]", " ", title)[:50]


def _generate_id() -> str:
    return uuid.uuid4().hex[:12]
