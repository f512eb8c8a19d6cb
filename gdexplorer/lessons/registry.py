"""The bundled lessons, in course order."""

import tomllib
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from gdexplorer.paths import get_resource_path

SUFFIX = ".gdlesson"


@dataclass(frozen=True)
class LessonEntry:
    """What a list of lessons shows, without loading the pages."""

    number: int
    title: str
    summary: str
    chapter: str
    path: Path


@cache
def get_bundled_lessons() -> dict[str, LessonEntry]:
    """Return the entries by name, in order: `02-step-size.gdlesson` is “step-size”."""
    entries = {}
    for path in sorted(get_resource_path("lessons").glob(f"*{SUFFIX}")):
        number, _, name = path.stem.partition("-")
        document = tomllib.loads(path.read_text(encoding="utf-8"))
        title, summary, chapter = (
            document["title"],
            document["summary"],
            document.get("chapter", ""),
        )
        entries[name] = LessonEntry(int(number), title, summary, chapter, path)
    return entries


def find_lesson_path(text: str | Path) -> Path | None:
    """Return the path for a `.gdlesson` file name or a bundled lesson's name, or else None."""
    path = Path(text)
    if path.suffix.casefold() == SUFFIX:
        return path
    entry = None if path.suffix else get_bundled_lessons().get(str(text).casefold())
    return entry.path if entry and not path.is_file() else None


def is_bundled(path: Path) -> bool:
    """Return whether `path` is one of the application's own lessons."""
    return path.resolve().parent == get_resource_path("lessons").resolve()


def find_next_lesson(path: Path) -> Path | None:
    """Return the path of the next bundled lesson, or None if `path` is the last or not bundled."""
    return dict(pairwise(entry.path for entry in get_bundled_lessons().values())).get(path)
