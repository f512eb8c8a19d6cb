"""The student's progress in each lesson, stored in the settings."""

from dataclasses import dataclass
from pathlib import Path

from gdexplorer.gui.model.settings import LessonProgress, load_settings, update_settings


@dataclass(frozen=True)
class Bookmark:
    """The index of the current page, and whether the challenge was solved without the solution."""

    page: int = 0
    is_solved: bool = False

    @property
    def note(self) -> str:
        """The progress as text for the list of lessons."""
        return "✓ Solved" if self.is_solved else f"At page {self.page + 1}" * (self.page > 0)


def load_bookmark(path: Path) -> Bookmark:
    """Return the stored progress in the lesson at `path`."""
    progress = load_settings().lessons.get(path.name, LessonProgress())
    return Bookmark(progress.page, progress.is_solved)


def save_bookmark(path: Path, bookmark: Bookmark) -> None:
    """Store the progress in the lesson at `path`."""
    if bookmark != load_bookmark(path):
        progress = LessonProgress(bookmark.page, bookmark.is_solved)
        update_settings(lessons=load_settings().lessons | {path.name: progress})
