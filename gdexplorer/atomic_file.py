"""Atomic file replacement: a write either completes or leaves the earlier file intact."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gdexplorer.errors import InputError


@contextmanager
def write_atomically(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block exits without an exception.

    A symbolic link is followed. Any OSError is raised as an InputError that names `path`.
    """
    target = Path(os.path.realpath(path))
    temporary_path = target.with_name(f".{uuid.uuid4().hex[:12]}.part{target.suffix}")
    try:
        try:
            if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
                raise PermissionError(0, "it is read-only, or not a file")
            temporary_path.touch(exist_ok=False)
            yield temporary_path
            with temporary_path.open("rb+") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, temporary_path)
            temporary_path.replace(target)
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Could not write “{path}”: {error.strerror or error}.") from None
