"""The base class of the widgets that display a session."""

from dataclasses import dataclass

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget
from typing_extensions import override

from gdexplorer.gui.model.session import Session


@dataclass(frozen=True)
class ViewFigure:
    """The part of a view that an exported figure contains.

    Attributes
    ----------
    plot : QWidget
        The plot that the view is displaying.
    title, note : str
        Text for above and below the plot.
    """

    plot: QWidget
    title: str = ""
    note: str = ""


class SessionView(QWidget):
    """A widget that follows a session, and does no work while it is hidden.

    Subclasses override the hooks `show_plan`, `show_runs` and `show_index`. A call of one hook is
    followed by calls of the later ones, and `session.progress` is not None during any of them.
    """

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self._displayed_plan: object = None
        session.progressed.connect(self.refresh)
        session.playhead_moved.connect(self._follow_playhead)

    def show_plan(self) -> None:
        """Update after the scene has been run again."""

    def show_runs(self) -> None:
        """Update after new iterates or diagnoses, or a change of the selected or visible runs."""

    def show_index(self) -> None:
        """Update after a change of the playhead's index or of `session.is_revealed`."""

    def get_figure(self) -> ViewFigure | None:
        """Return what an export of this view draws, or None if it cannot be exported."""
        return None

    def get_state(self) -> object:
        """Return the display settings that the scene does not hold, such as a camera angle."""
        return None

    def set_state(self, state: object) -> None:
        """Apply `state`, which `get_state` returned for another view of the same class."""

    def refresh(self) -> None:
        """Call the hooks that are due, unless the view is hidden."""
        progress = self.session.progress
        if progress is None or not self.isVisible():
            self._displayed_plan = None
            return
        if progress.plan is not self._displayed_plan:
            self._displayed_plan = progress.plan
            self.show_plan()
        self.show_runs()
        self.show_index()

    @override
    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()
        super().showEvent(event)

    def _follow_playhead(self) -> None:
        progress = self.session.progress
        if progress and progress.plan is self._displayed_plan and self.isVisible():
            self.show_index()
