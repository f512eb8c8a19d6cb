"""The notes under the controls, which never make the controls scroll."""

from collections.abc import Sequence
from textwrap import shorten

from PySide6.QtWidgets import QWidget

from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.basic import MessageLabel, create_button
from gdexplorer.gui.widgets.fields import create_column_layout
from gdexplorer.gui.widgets.message_boxes import show_message

_MAX_NOTE_LENGTH = 300  # A note can quote a table's cells.
_FONT_SIZE, _SPACING = 12, 4


class NotesBox(QWidget):
    """Shows the first notes that fit, and a button that opens all of them if some do not."""

    def __init__(self) -> None:
        super().__init__()
        self._notes: list[str] = []
        self._label = MessageLabel("Notes", tone="muted")
        self._button = create_button("", self._open_notes, "chip", "All notes")
        create_column_layout(self, [self._label, self._button], _SPACING)
        self.hide()
        themes.changed.connect(self._apply_theme)
        self._apply_theme()

    def set_notes(self, notes: Sequence[str], width: int, max_height: float) -> None:
        """Show as many of `notes` as fit in `width` by `max_height` pixels."""
        self._notes = [shorten(note, _MAX_NOTE_LENGTH) for note in notes]
        self._button.setText(
            f"Show all {len(notes)} notes…" if len(notes) > 1 else "Show the note…"
        )
        for count in range(len(notes), -1, -1):
            self._label.setText("\n".join(f"• {note}" for note in self._notes[:count]))
            button_height = (self._button.sizeHint().height() + _SPACING) * (count < len(notes))
            if self._label.heightForWidth(width) + button_height <= max_height:
                break
        self._button.setVisible(count < len(notes))
        self.setVisible(bool(notes))

    def _open_notes(self) -> None:
        show_message(self.window(), "Notes", "\n\n".join(self._notes))

    def _apply_theme(self) -> None:
        self._label.setStyleSheet(f"font-size: {themes.current.px(_FONT_SIZE)}px;")
