"""Lessons in the window: the chooser, the page panel, and the keys that turn pages."""

from gdexplorer.gui.features.lessons.actions import LessonActions
from gdexplorer.gui.services import Feature

FEATURE = Feature(install=LessonActions)
